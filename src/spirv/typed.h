// What instructions.c and arithmetic.c share.
#pragma once

#include "spirv/check.h"

// One instruction, with the types of its first operands.
typedef struct typed {
    const pum_spv_module *module;
    const pum_spv_op *op;
    uint32_t types[3];
    pum_spv_number result, in[3];
} typed;

static inline const pum_spv_op *definition(const typed *t, uint32_t id)
{
    return pum_spv_definition(t->module, id);
}

static inline uint32_t storage_of(const typed *t, uint32_t pointer_type)
{
    return definition(t, pointer_type)->operands[0];
}

// True for any instruction without such a rule.
bool pum_spv_fits_types(const typed *t);

// The same for GLSL.std.450. `t` is of the operands after the set and the number.
bool pum_spv_fits_glsl(const typed *t, uint32_t number);
