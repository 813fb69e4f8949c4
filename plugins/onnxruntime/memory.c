#include "memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct block {
    struct block *next;
    max_align_t data[];
} block;

void *arena_alloc(arena *memory, int64_t count, size_t size)
{
    bool fits = (uint64_t)count <= (SIZE_MAX - sizeof(block)) / size;
    block *fresh = fits ? calloc(1, sizeof(block) + (size_t)count * size) : NULL;
    if (!fresh) {
        memory->failed = true;
        return NULL;
    }
    fresh->next = memory->blocks;
    memory->blocks = fresh;
    return fresh->data;
}

const char *arena_printf(arena *memory, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = NEW(memory, char, size);
    if (!text)
        return "";
    va_start(arguments, format);
    vsnprintf(text, (size_t)size, format, arguments);
    va_end(arguments);
    return text;
}

void arena_release(arena *memory)
{
    for (block *at = memory->blocks, *next; at; at = next) {
        next = at->next;
        free(at);
    }
    *memory = (arena){0};
}

void bytes_add(arena *memory, bytes *to, const void *data, size_t size)
{
    if (size == 0)
        return;
    if (size > to->capacity - to->size) {
        size_t capacity = 2 * to->size + size + 64;
        uint8_t *larger = NEW(memory, uint8_t, (int64_t)capacity);
        if (!larger)
            return;
        if (to->data)
            memcpy(larger, to->data, to->size);
        *to = (bytes){larger, to->size, capacity};
    }
    memcpy(to->data + to->size, data, size);
    to->size += size;
}
