// Reads FlatBuffers in place. Nothing is copied or allocated, no read leaves the buffer, and
// nothing has to be aligned. A fault is sticky and shared by all that is read from one buffer: what
// is damaged reads as absent, so a parser looks at it once, when it is done.
//
// Fields are named by their slot in the vtable. A union takes two: a tag of a byte, and a table.
#pragma once

#include "base/file.h"

// Reading may set `damaged`, so each thread needs its own.
typedef struct pum_flat {
    pum_bytes bytes;
    bool damaged;
} pum_flat;

// All the fields of an absent table are absent.
typedef struct pum_flat_table {
    pum_flat *flat;
    size_t at;  // 0 if it is absent.
    size_t vtable;
    int slot_count;
} pum_flat_table;

// An absent vector is empty. All its items lie within the buffer.
typedef struct pum_flat_vector {
    pum_flat *flat;
    const uint8_t *data;  // NULL if it is absent.
    int count;
    size_t item_size;
} pum_flat_vector;

// Whether the four letters at byte 4 are `identifier`.
bool pum_flat_is(pum_bytes bytes, const char *identifier);

// A little-endian number of 1 to 8 bytes, for the headers around a buffer. 0 if it is out of range.
uint64_t pum_flat_read(pum_bytes bytes, size_t at, size_t size);

// `size` bytes from `at` on. False if they are out of range.
bool pum_flat_cut(pum_bytes bytes, uint64_t at, uint64_t size, pum_bytes *out);

pum_flat_table pum_flat_root(pum_flat *flat);

// Fields. `size` is that of the number, in bytes. -------------------------------------------------

int64_t pum_flat_int(pum_flat_table table, int slot, size_t size, int64_t fallback);
uint64_t pum_flat_uint(pum_flat_table table, int slot, size_t size, uint64_t fallback);
double pum_flat_real(pum_flat_table table, int slot, size_t size, double fallback);
pum_flat_table pum_flat_child(pum_flat_table table, int slot);
const char *pum_flat_string(pum_flat_table table, int slot);  // "" if it is absent.
pum_bytes pum_flat_bytes(pum_flat_table table, int slot);
pum_flat_vector pum_flat_numbers(pum_flat_table table, int slot, size_t size);
pum_flat_vector pum_flat_tables(pum_flat_table table, int slot);

// Items. An index out of range is a fault. --------------------------------------------------------

int64_t pum_flat_int_at(pum_flat_vector vector, int64_t index);
uint64_t pum_flat_uint_at(pum_flat_vector vector, int64_t index);
double pum_flat_real_at(pum_flat_vector vector, int64_t index);
const char *pum_flat_string_at(pum_flat_vector vector, int64_t index);
pum_flat_table pum_flat_table_at(pum_flat_vector vector, int64_t index);
