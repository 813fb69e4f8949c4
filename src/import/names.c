// Open addressing with linear probing, in a table that is at most half full. Its address seeds the
// hash, so that a file cannot be made of names that all collide.
#include "import/names.h"

#include "base/hash.h"

#include <string.h>

#define FIRST_CAPACITY 8  // A power of two.

typedef struct pum_name {
    const char *name;
    int index;
} pum_name;

// The entry that holds `name`, or the free one where it belongs.
static pum_name *probe(const pum_names *names, const char *name)
{
    pum_hash seed = {(uintptr_t)names->entries};
    for (size_t at = pum_hash_bytes(seed, name, strlen(name)).low;; at++) {
        pum_name *entry = &names->entries[at & (names->capacity - 1)];
        if (!entry->name || strcmp(entry->name, name) == 0)
            return entry;
    }
}

int pum_names_find(const pum_names *names, const char *name)
{
    const pum_name *entry = names->count ? probe(names, name) : NULL;
    return entry && entry->name ? entry->index : -1;
}

static bool grow(pum_names *names, pum_arena *arena)
{
    size_t capacity = names->capacity ? 2 * names->capacity : FIRST_CAPACITY;
    pum_names larger = {PUM_NEW(arena, pum_name, capacity), names->count, capacity};
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < names->capacity; i++)
        if (names->entries[i].name)
            *probe(&larger, names->entries[i].name) = names->entries[i];
    *names = larger;
    return true;
}

bool pum_names_put(pum_names *names, pum_arena *arena, const char *name, int index)
{
    if (2 * names->count >= names->capacity && !grow(names, arena))
        return false;
    pum_name *entry = probe(names, name);
    names->count += !entry->name;
    *entry = (pum_name){name, index};
    return true;
}
