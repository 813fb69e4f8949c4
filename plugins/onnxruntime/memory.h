// Memory that is freed all at once, and bytes that grow in it. Running out of it is sticky, so that
// a writer checks once, at the end.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PRINTF(text, first) __attribute__((format(printf, text, first)))

// A zeroed one is ready for use.
typedef struct arena {
    struct block *blocks;
    bool failed;
} arena;

// Zeroed room, or NULL.
void *arena_alloc(arena *memory, int64_t count, size_t size);
#define NEW(memory, type, count) ((type *)arena_alloc(memory, count, sizeof(type)))

// "" if memory has run out.
const char *arena_printf(arena *memory, const char *format, ...) PRINTF(2, 3);
void arena_release(arena *memory);

typedef struct bytes {
    uint8_t *data;
    size_t size, capacity;
} bytes;

void bytes_add(arena *memory, bytes *to, const void *data, size_t size);
