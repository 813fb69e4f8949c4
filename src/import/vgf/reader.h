// What the readers of the container's sections share. Private to file.c and sequence.c.
#pragma once

#include "import/flatbuffers.h"
#include "import/vgf/file.h"

#include <inttypes.h>

#define UNSET UINT32_MAX  // The default of an index that may be absent.

typedef struct reader {
    vgf_loader *loader;
    vgf_file *file;
    vgf_resource *resources;
    pum_flat section;
} reader;

static inline uint32_t word(pum_flat_table table, int slot)
{
    return (uint32_t)pum_flat_uint(table, slot, 4, 0);
}

// Gives 0 if it is out of range.
static inline int check_index(reader *r, uint64_t index, int count, const char *what)
{
    bool ok = pum_vgf_expect(r->loader, index < (uint64_t)count,
                             "it names %s %" PRIu64 ", but the file has %d", what, index, count);
    return ok ? (int)index : 0;
}

static inline bool is_sound(const reader *r)
{
    return r->loader->status == PUM_OK && !r->section.damaged;
}

static inline void blame(const reader *r, const char *what, int index)
{
    if (r->loader->status != PUM_OK)
        pum_error_prefix(r->loader->error, "%s %d: ", what, index);
}

void pum_vgf_read_sequence(reader *r);
