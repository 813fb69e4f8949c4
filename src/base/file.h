// Files and folders. Paths are UTF-8.
#pragma once

#include "base/arena.h"

typedef struct pum_bytes {
    const uint8_t *data;
    size_t size;
} pum_bytes;

// Maps a regular file for reading; an empty one gives {NULL, 0}. The message names the path.
pum_status pum_file_map(const char *path, pum_error *error, pum_bytes *out);
void pum_file_unmap(pum_bytes *bytes);
// Takes a mapped file out of the process's memory. What is read again comes back from the file.
void pum_file_evict(pum_bytes bytes);

bool pum_file_exists(const char *path);

// Writes the concatenated `parts` so that a reader sees the old file or the new, never a mixture.
// Creates the folders on the way.
pum_status pum_file_replace(const char *path, const pum_bytes *parts, size_t count,
                            pum_error *error);

// Deletes the oldest of the files in `folder` whose names end in `suffix`, and of their drafts,
// until the rest take at most `max_bytes`. Does what it can, and reports nothing.
void pum_folder_trim(const char *folder, const char *suffix, int64_t max_bytes);

// Pumice's folder within the user's cache folder, or NULL if the user has none.
const char *pum_user_cache_folder(pum_arena *arena);
