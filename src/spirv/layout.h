// How the values of each type lie in memory, with the specialisation constants as they stand.
// Private to this folder.
#pragma once

#include "spirv/module.h"

typedef struct pum_spv_layout {
    int dtype;        // Of all its scalars, or PUM_SPV_MIXED.
    int64_t scalars;  // Those of one item, if it has a `stride`.
    int alignment;    // Of its largest scalar.
    int depth;

    // As its decorations say: `size` bytes, and then any number of `stride`. If they do not say, or
    // contradict each other, there is a `fault`, which matters only to the type of a block.
    int64_t size, stride;
    const char *fault;

    // By the rules of a storage buffer, which bound what shared memory takes.
    int64_t natural_size, natural_alignment;
} pum_spv_layout;

// One for each instruction, filled in for the types. Sizes stop growing at 2^40.
pum_status pum_spv_lay_out(const pum_spv_module *module, pum_arena *arena, pum_error *error,
                           pum_spv_layout **out);

static inline const pum_spv_layout *pum_spv_layout_of(const pum_spv_module *module,
                                                      const pum_spv_layout *layouts, uint32_t type)
{
    return &layouts[module->definitions[type] - 1];
}

// The layout of a struct's member, whose own decorations say how any matrices in it lie.
pum_spv_layout pum_spv_member_layout(const pum_spv_module *module, const pum_spv_layout *layouts,
                                     const pum_spv_op *structure, int member);
