// What tensors.c and tensor_access.c share.
#pragma once

#include "spirv/check.h"
#include "spirv/editor.h"
#include "spirv/reflect.h"

// These bound the size of the result.
enum { MAX_TENSORS = 64, MAX_RUN = 64, MAX_ACCESSES = 1 << 14 };

typedef struct tensor {
    uint32_t variable, type;
    const pum_spv_binding *binding;
    uint32_t buffer, stored, pointer;  // The new variable, the type of its items, a pointer to one.
} tensor;

typedef struct rewriter {
    pum_spv_editor e;
    const pum_spv_module *module;
    tensor tensors[MAX_TENSORS];
    int count, accesses;
    uint32_t uint, boolean;
} rewriter;

static inline uint32_t constant(rewriter *r, uint32_t type, int64_t value)
{
    pum_spv_list words = SPV_LIST((uint32_t)value, 0);
    words.count = pum_spv_number_of(r->module, type).bits == 64 ? 2 : 1;
    return pum_spv_add(&r->e, SPV_PIECE_SCALARS, SpvOpConstant, type, words);
}

static inline uint32_t word(rewriter *r, int64_t value)
{
    return constant(r, r->uint, value);
}

static inline uint32_t declare(rewriter *r, int code, uint32_t type, pum_spv_list operands)
{
    return pum_spv_add(&r->e, SPV_PIECE_ADDITIONS, code, type, operands);
}

static inline void put(rewriter *r, pum_spv_piece piece, int code, pum_spv_list words)
{
    pum_spv_put(&r->e, piece, code, words, SPV_NOTHING);
}

// Writes a function that does what `op` does to a tensor, and its call in place of `op`.
pum_status pum_spv_replace_access(rewriter *r, const pum_spv_op *op, pum_error *error);
