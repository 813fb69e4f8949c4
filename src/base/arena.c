// An arena is a list of blocks. Small requests are cut from the first; large ones get their own.
#include "base/arena.h"

#include "base/format.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__SANITIZE_ADDRESS__)
#define SANITIZED true
#elif defined(__has_feature)
#define SANITIZED __has_feature(address_sanitizer)
#else
#define SANITIZED false
#endif

enum {
    ALIGNMENT = 16,
    BLOCK_BYTES = 32 << 10,
    LARGE_BYTES = BLOCK_BYTES / 8,
    FIRST_CAPACITY = 4,  // Of a growing array; a power of two.
};

typedef struct pum_arena_block {
    struct pum_arena_block *next;
    size_t used, capacity;
    alignas(ALIGNMENT) unsigned char bytes[];
} block;

_Static_assert(alignof(max_align_t) >= ALIGNMENT, "calloc must align blocks");

static block *insert_block(block **link, size_t capacity)
{
    block *fresh = calloc(1, sizeof *fresh + capacity);
    if (!fresh)
        return NULL;
    fresh->next = *link;
    fresh->capacity = capacity;
    *link = fresh;
    return fresh;
}

static block *find_room(pum_arena *arena, size_t bytes)
{
    block *first = arena->blocks;
    // AddressSanitizer sees an overrun only at the end of a block.
    if (SANITIZED || bytes >= LARGE_BYTES)
        return insert_block(first ? &first->next : &arena->blocks, bytes);
    if (first && first->used + bytes <= first->capacity)
        return first;
    return insert_block(&arena->blocks, BLOCK_BYTES);
}

void *pum_arena_alloc(pum_arena *arena, uint64_t count, size_t size)
{
    if (size && count > (size_t)PTRDIFF_MAX / 2 / size)
        return NULL;
    size_t bytes = (size_t)count * size;
    block *room = find_room(arena, bytes);
    if (!room)
        return NULL;
    void *items = room->bytes + room->used;
    room->used += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return items;
}

void *pum_arena_copy(pum_arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = pum_arena_alloc(arena, count, size);
    if (copy && count && size)
        memcpy(copy, items, count * size);
    return copy;
}

char *pum_arena_string(pum_arena *arena, const char *text, size_t length)
{
    char *copy = length < SIZE_MAX ? pum_arena_alloc(arena, length + 1, 1) : NULL;
    if (copy && length)
        memcpy(copy, text, length);
    return copy;
}

char *pum_arena_printf(pum_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    char *text = length < 0 ? NULL : pum_arena_alloc(arena, (size_t)length + 1, 1);
    if (!text)
        return NULL;
    va_start(arguments, format);
    pum_format(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

// The capacity doubles, so an array is full exactly when its count is a power of two.
void *pum_arena_grow(pum_arena *arena, void *items, size_t count, size_t size)
{
    if (count == 0)
        return pum_arena_alloc(arena, FIRST_CAPACITY, size);
    if (count < FIRST_CAPACITY || (count & (count - 1))) {
        memset((char *)items + count * size, 0, size);
        return items;
    }
    void *larger = pum_arena_alloc(arena, count, 2 * size);
    return larger ? memcpy(larger, items, count * size) : NULL;
}

bool pum_arena_owns(const pum_arena *arena, const void *address)
{
    for (const block *b = arena->blocks; b; b = b->next)
        if ((uintptr_t)address - (uintptr_t)b->bytes < b->capacity)
            return true;
    return false;
}

void pum_arena_release(pum_arena *arena)
{
    // The arena itself may lie in one of its blocks.
    block *next = arena->blocks;
    arena->blocks = NULL;
    while (next) {
        block *done = next;
        next = done->next;
        free(done);
    }
}
