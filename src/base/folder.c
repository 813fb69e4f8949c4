// Keeps a folder of disposable files within a size.
#include "base/folder.h"

#include "base/file.h"

#include <stdlib.h>
#include <string.h>

typedef struct listing {
    const char *suffix;
    pum_arena arena;
    pum_folder_entry *entries;
    size_t count;
} listing;

// pum_file_replace() adds a dot and numbers to the name of a draft, which a crash leaves behind.
static bool is_of_kind(const char *name, const char *suffix)
{
    const char *found = strstr(name, suffix), *rest = found ? found + strlen(suffix) : NULL;
    return rest && (!*rest || (rest[0] == '.' && rest[1] >= '0' && rest[1] <= '9'));
}

// If memory runs out, the file is left off.
static void list_file(void *context, pum_folder_entry entry)
{
    listing *list = context;
    if (!is_of_kind(entry.name, list->suffix))
        return;
    entry.name = pum_arena_string(&list->arena, entry.name, strlen(entry.name));
    pum_folder_entry *entries =
        pum_arena_grow(&list->arena, list->entries, list->count, sizeof *entries);
    if (entry.name && entries) {
        entries[list->count++] = entry;
        list->entries = entries;
    }
}

static int newest_first(const void *a, const void *b)
{
    const pum_folder_entry *first = a, *second = b;
    return (first->written < second->written) - (first->written > second->written);
}

void pum_folder_trim(const char *folder, const char *suffix, int64_t max_bytes)
{
    listing list = {.suffix = suffix};
    pum_folder_visit(folder, list_file, &list);
    if (list.count)
        qsort(list.entries, list.count, sizeof *list.entries, newest_first);

    int64_t total = 0;
    for (size_t i = 0; i < list.count; i++) {
        total += list.entries[i].size;
        if (total <= max_bytes)
            continue;
        const char *path = pum_arena_printf(&list.arena, "%s/%s", folder, list.entries[i].name);
        if (path)
            pum_file_remove(path);
    }
    pum_arena_release(&list.arena);
}
