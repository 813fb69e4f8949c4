// A table starts with the signed distance back to its vtable, which holds its own size, the table's
// size, and then where in the table each field lies. Tables, vectors and strings are reached
// through unsigned distances forwards, so no chain of them can loop.
#include "import/flatbuffers.h"

#include <limits.h>
#include <string.h>

#define LINK_SIZE 4
#define VTABLE_HEADER 4
#define SLOT_SIZE 2

static bool holds(pum_bytes bytes, uint64_t at, uint64_t size)
{
    return at <= bytes.size && size <= bytes.size - at;
}

bool pum_flat_is(pum_bytes bytes, const char *identifier)
{
    return holds(bytes, LINK_SIZE, 4) && memcmp(bytes.data + LINK_SIZE, identifier, 4) == 0;
}

uint64_t pum_flat_read(pum_bytes bytes, size_t at, size_t size)
{
    uint64_t bits = 0;
    if (holds(bytes, at, size))
        for (size_t i = 0; i < size; i++)
            bits |= (uint64_t)bytes.data[at + i] << 8 * i;
    return bits;
}

bool pum_flat_cut(pum_bytes bytes, uint64_t at, uint64_t size, pum_bytes *out)
{
    bool inside = holds(bytes, at, size);
    *out = inside && bytes.data ? (pum_bytes){bytes.data + at, (size_t)size} : (pum_bytes){0};
    return inside;
}

static bool check(pum_flat *flat, bool condition)
{
    flat->damaged |= !condition;
    return condition;
}

static uint64_t read_bits(pum_flat *flat, size_t at, size_t size)
{
    check(flat, holds(flat->bytes, at, size));
    return pum_flat_read(flat->bytes, at, size);
}

static int64_t as_signed(uint64_t bits, size_t size)
{
    uint64_t sign = (uint64_t)1 << (8 * size - 1) % 64;
    return (int64_t)((bits ^ sign) - sign);
}

static double as_real(uint64_t bits, size_t size)
{
    union {
        uint64_t bits64;
        uint32_t bits32;
        double real64;
        float real32;
    } number = {.bits64 = bits};
    if (size == sizeof(double))
        return number.real64;
    number.bits32 = (uint32_t)bits;
    return number.real32;
}

// Where the link at `at` leads, or 0.
static size_t follow(pum_flat *flat, size_t at)
{
    uint64_t distance = read_bits(flat, at, LINK_SIZE);
    return check(flat, distance > 0 && holds(flat->bytes, at + distance, LINK_SIZE))
               ? at + (size_t)distance
               : 0;
}

static pum_flat_table linked_table(pum_flat *flat, size_t link)
{
    size_t at = follow(flat, link);
    int64_t vtable = (int64_t)at - as_signed(read_bits(flat, at, LINK_SIZE), LINK_SIZE);
    uint64_t size = vtable >= 0 ? read_bits(flat, (size_t)vtable, SLOT_SIZE) : 0;
    if (!check(flat, at && size >= VTABLE_HEADER && holds(flat->bytes, (uint64_t)vtable, size)))
        return (pum_flat_table){flat};
    return (pum_flat_table){flat, at, (size_t)vtable, (int)(size - VTABLE_HEADER) / SLOT_SIZE};
}

pum_flat_table pum_flat_root(pum_flat *flat)
{
    return linked_table(flat, 0);
}

// Fields ------------------------------------------------------------------------------------------

// Where a field lies, or 0.
static size_t find_field(pum_flat_table table, int slot)
{
    if (slot >= table.slot_count)
        return 0;
    size_t entry = table.vtable + VTABLE_HEADER + (size_t)slot * SLOT_SIZE;
    size_t offset = (size_t)read_bits(table.flat, entry, SLOT_SIZE);
    return offset ? table.at + offset : 0;
}

uint64_t pum_flat_uint(pum_flat_table table, int slot, size_t size, uint64_t fallback)
{
    size_t at = find_field(table, slot);
    return at ? read_bits(table.flat, at, size) : fallback;
}

int64_t pum_flat_int(pum_flat_table table, int slot, size_t size, int64_t fallback)
{
    size_t at = find_field(table, slot);
    return at ? as_signed(read_bits(table.flat, at, size), size) : fallback;
}

double pum_flat_real(pum_flat_table table, int slot, size_t size, double fallback)
{
    size_t at = find_field(table, slot);
    return at ? as_real(read_bits(table.flat, at, size), size) : fallback;
}

pum_flat_table pum_flat_child(pum_flat_table table, int slot)
{
    size_t at = find_field(table, slot);
    return at ? linked_table(table.flat, at) : (pum_flat_table){table.flat};
}

static pum_flat_vector linked_vector(pum_flat *flat, size_t link, size_t size)
{
    size_t at = link ? follow(flat, link) : 0;
    uint64_t count = at ? read_bits(flat, at, LINK_SIZE) : 0;
    if (!at || !check(flat, count <= INT_MAX && holds(flat->bytes, at + LINK_SIZE, count * size)))
        return (pum_flat_vector){flat, .item_size = size};
    return (pum_flat_vector){flat, flat->bytes.data + at + LINK_SIZE, (int)count, size};
}

static const char *linked_string(pum_flat *flat, size_t link)
{
    pum_flat_vector text = linked_vector(flat, link, 1);
    if (!text.data)
        return "";
    pum_bytes all = flat->bytes;
    size_t end = (size_t)(text.data - all.data) + (size_t)text.count;
    return check(flat, end < all.size && all.data[end] == 0) ? (const char *)text.data : "";
}

pum_flat_vector pum_flat_numbers(pum_flat_table table, int slot, size_t size)
{
    return linked_vector(table.flat, find_field(table, slot), size);
}

pum_flat_vector pum_flat_tables(pum_flat_table table, int slot)
{
    return pum_flat_numbers(table, slot, LINK_SIZE);
}

pum_bytes pum_flat_bytes(pum_flat_table table, int slot)
{
    pum_flat_vector vector = pum_flat_numbers(table, slot, 1);
    return (pum_bytes){vector.data, (size_t)vector.count};
}

const char *pum_flat_string(pum_flat_table table, int slot)
{
    return linked_string(table.flat, find_field(table, slot));
}

// Items -------------------------------------------------------------------------------------------

// Where an item lies, or 0.
static size_t find_item(pum_flat_vector vector, int64_t index)
{
    if (!check(vector.flat, index >= 0 && index < vector.count))
        return 0;
    return (size_t)(vector.data - vector.flat->bytes.data) + (size_t)index * vector.item_size;
}

uint64_t pum_flat_uint_at(pum_flat_vector vector, int64_t index)
{
    size_t at = find_item(vector, index);
    return at ? read_bits(vector.flat, at, vector.item_size) : 0;
}

int64_t pum_flat_int_at(pum_flat_vector vector, int64_t index)
{
    return as_signed(pum_flat_uint_at(vector, index), vector.item_size);
}

double pum_flat_real_at(pum_flat_vector vector, int64_t index)
{
    return as_real(pum_flat_uint_at(vector, index), vector.item_size);
}

const char *pum_flat_string_at(pum_flat_vector vector, int64_t index)
{
    return linked_string(vector.flat, find_item(vector, index));
}

pum_flat_table pum_flat_table_at(pum_flat_vector vector, int64_t index)
{
    size_t at = find_item(vector, index);
    return at ? linked_table(vector.flat, at) : (pum_flat_table){vector.flat};
}
