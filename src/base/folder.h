// What pum_folder_trim() asks of the operating system.
#pragma once

#include "base/arena.h"

typedef struct pum_folder_entry {
    const char *name;
    int64_t size;
    int64_t written;  // When, in the system's own units.
} pum_folder_entry;

// Calls `visit` for each regular file of `folder`, if that can be read. Links are left out. The
// entry lasts for the call.
void pum_folder_visit(const char *folder, void (*visit)(void *context, pum_folder_entry entry),
                      void *context);

// Does what it can, and reports nothing.
void pum_file_remove(const char *path);
