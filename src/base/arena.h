// Memory that is freed all at once. There is an arena for each lifetime: a model, a graph, a plan.
// A zeroed arena is ready for use.
#pragma once

#include "base/error.h"

typedef struct pum_arena {
    struct pum_arena_block *blocks;
} pum_arena;

// Zeroed room for `count` items, aligned to 16 bytes. NULL only if the size overflows or memory has
// run out: an empty request succeeds. The count is wide, since size_t may have only 32 bits.
void *pum_arena_alloc(pum_arena *arena, uint64_t count, size_t size);
#define PUM_NEW(arena, type, n) ((type *)pum_arena_alloc(arena, (uint64_t)(n), sizeof(type)))

void *pum_arena_copy(pum_arena *arena, const void *items, size_t count, size_t size);
char *pum_arena_string(pum_arena *arena, const char *text, size_t length);  // Adds the NUL.
char *pum_arena_printf(pum_arena *arena, const char *format, ...) PUM_PRINTF(2, 3);

// For an array that grows by one item at a time, from NULL and 0, with no stored capacity: returns
// `items` or a larger copy, with a zeroed item at index `count`. NULL if memory has run out.
void *pum_arena_grow(pum_arena *arena, void *items, size_t count, size_t size);

bool pum_arena_owns(const pum_arena *arena, const void *address);

// Leaves the arena empty and ready for use.
void pum_arena_release(pum_arena *arena);
