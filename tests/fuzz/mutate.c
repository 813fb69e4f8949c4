// Changes that keep a file's structure, and so reach far past its parser: mostly, one number
// becomes a near one, or one at the edge of a range.
#include "fuzz.h"

#include "base/numbers.h"
#include "import/protobuf.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_VARINT_BYTES 10

size_t fuzz_draw(fuzz_draft *draft, size_t count)
{
    draft->random = draft->random * 6364136223846793005U + 1442695040888963407U;
    return count ? (size_t)(draft->random >> 33) % count : 0;
}

static uint64_t other_number(fuzz_draft *draft, uint64_t old)
{
    static const int64_t edges[] = {
        0, -1, -2, -233, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN, 46341, 0x7F800000, 0x7FC00000,
    };
    switch (fuzz_draw(draft, 6)) {
    case 0:
        return (uint64_t)edges[fuzz_draw(draft, PUM_COUNT_OF(edges))];
    case 1:
        return ((uint64_t)1 << fuzz_draw(draft, 34)) - fuzz_draw(draft, 2);
    case 2:
        return fuzz_draw(draft, 128);
    case 3:
        return fuzz_draw(draft, 9);
    default:
        return old + fuzz_draw(draft, 9) - 4;
    }
}

// Puts `fresh`, which lies elsewhere, in the place of `length` bytes, if there is room.
static void splice(fuzz_draft *draft, size_t at, size_t length, const void *fresh, size_t size)
{
    if (draft->size - length + size > draft->capacity)
        return;
    memmove(draft->data + at + size, draft->data + at + length, draft->size - at - length);
    memcpy(draft->data + at, fresh, size);
    draft->size += size - length;
}

// Applies `mutate` to `length` bytes as if they were all there is, and gives their new length.
static size_t mutate_within(fuzz_draft *draft, size_t at, size_t length, fuzz_mutate_fn *mutate)
{
    size_t rest = draft->size - length, capacity = draft->capacity - rest;
    fuzz_draft inner = {malloc(capacity + 1), length, capacity, draft->random};
    FUZZ_REQUIRE(inner.data);
    memcpy(inner.data, draft->data + at, length);
    mutate(&inner);
    splice(draft, at, length, inner.data, inner.size);
    draft->random = inner.random;
    free(inner.data);
    return inner.size;
}

void fuzz_mutate(const fuzz_target *target, fuzz_mutate_fn *mutate, fuzz_draft *draft)
{
    pum_bytes input = {draft->data, draft->size};
    pum_bytes part = fuzz_part(input, (int)fuzz_draw(draft, 3));
    bool usual = part.size == 0 || fuzz_draw(draft, 4) > 0;
    if (usual)
        part = fuzz_part(input, target->part);
    if (!mutate)
        mutate = usual ? target->mutate : fuzz_mutate_words;
    mutate_within(draft, (size_t)(part.data - input.data), part.size, mutate);
}

// Formats -----------------------------------------------------------------------------------------

// Tables come before weights, so the front is preferred.
void fuzz_mutate_words(fuzz_draft *draft)
{
    size_t size = (size_t[]){1, 2, 4, 4, 4, 8}[fuzz_draw(draft, 6)], count = draft->size / size;
    if (count == 0)
        return;
    size_t first = fuzz_draw(draft, count), second = fuzz_draw(draft, count);
    uint8_t *place = draft->data + size * (first < second ? first : second);
    uint64_t word = 0;
    memcpy(&word, place, size);
    word = other_number(draft, word);
    memcpy(place, &word, size);
}

static bool is_in_number(uint8_t c)
{
    return (c >= '0' && c <= '9') || c == '-' || c == '.';
}

// Replaces a number, or adds one of ncnn's parameters at the end of a line.
void fuzz_mutate_text(fuzz_draft *draft)
{
    bool adds = fuzz_draw(draft, 3) == 0;
    size_t at = fuzz_draw(draft, draft->size), length = 0;
    while (at < draft->size && draft->data[at] != (adds ? '\n' : fuzz_draw(draft, 2) ? '=' : ','))
        at++;
    if (at == draft->size)
        return;
    uint64_t old = 0;
    for (at += !adds; at + length < draft->size && is_in_number(draft->data[at + length]); length++)
        old = old * 10 + draft->data[at + length] - '0';
    char text[48];
    int key = adds ? snprintf(text, sizeof text, " %zu=", fuzz_draw(draft, 32)) : 0;
    snprintf(text + key, sizeof text - (size_t)key, "%" PRId64 "%s",
             (int64_t)other_number(draft, old), fuzz_draw(draft, 8) ? "" : ".5");
    splice(draft, at, length, text, strlen(text));
}

static void put_varint(fuzz_draft *draft, size_t at, size_t length, uint64_t number)
{
    uint8_t bytes[MOST_VARINT_BYTES];
    size_t size = 0;
    for (; number > 0x7F; number >>= 7)
        bytes[size++] = (uint8_t)(number | 0x80);
    bytes[size++] = (uint8_t)number;
    splice(draft, at, length, bytes, size);
}

typedef struct place {
    pum_proto_field field;
    size_t start, value, end;  // Of its tag, of what follows that, and of the next field.
} place;

// One field of a message, by chance; those that hold more are likelier. False if it is no message.
static bool pick_field(fuzz_draft *draft, place *out)
{
    pum_proto_fault fault = PUM_PROTO_SOUND;
    pum_proto message = {{draft->data, draft->size}, &fault};
    size_t total = 0;
    for (place p = {0}; pum_proto_next(&message, &p.field); p.start = p.end) {
        p.end = draft->size - message.rest.size;
        for (p.value = p.start; draft->data[p.value++] & 0x80;)
            ;
        size_t weight = (size_t)pum_min((int64_t)(p.end - p.start), 64);
        total += weight;
        if (fuzz_draw(draft, total) < weight)
            *out = p;
    }
    return total > 0 && fault == PUM_PROTO_SOUND;
}

// Needs no schema: it goes down into whatever reads as a message, and mends the lengths.
void fuzz_mutate_protobuf(fuzz_draft *draft)
{
    place p = {0};
    if (!pick_field(draft, &p)) {
        fuzz_mutate_words(draft);
        return;
    }
    size_t action = fuzz_draw(draft, 24), length = p.field.content.rest.size;
    if (action == 0) {
        splice(draft, p.start, p.end - p.start, "", 0);
    } else if (action == 1) {
        pum_bytes twin = fuzz_copy((pum_bytes){draft->data + p.start, p.end - p.start});
        splice(draft, p.start, 0, twin.data, twin.size);
        free((void *)twin.data);
    } else if (p.field.wire == PUM_WIRE_VARINT) {
        put_varint(draft, p.value, p.end - p.value, other_number(draft, p.field.bits));
    } else if (p.field.wire == PUM_WIRE_BYTES) {
        size_t fresh = mutate_within(draft, p.end - length, length, fuzz_mutate_protobuf);
        put_varint(draft, p.value, p.end - length - p.value, fresh);
    } else {
        mutate_within(draft, p.value, p.end - p.value, fuzz_mutate_words);
    }
}
