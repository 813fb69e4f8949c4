// Questions about types and instructions. Any id may be asked about: what is not of the kind in
// question gives zeros.
#pragma once

#include "spirv/module.h"

// The count of a cooperative matrix, which arithmetic treats as it does a vector.
#define PUM_SPV_TILE (-1)

// A scalar or a vector.
typedef struct pum_spv_number {
    int kind;  // SpvOpTypeBool, SpvOpTypeInt or SpvOpTypeFloat.
    int bits, count;
    bool is_signed;
    uint32_t scalar;  // The type of a component.
} pum_spv_number;

pum_spv_number pum_spv_number_of(const pum_spv_module *module, uint32_t type);

// The pum_dtype of those components, or -1.
int pum_spv_dtype_of(const pum_spv_module *module, uint32_t type);

// The type that a pointer's type points to.
uint32_t pum_spv_pointee(const pum_spv_module *module, uint32_t type);

// The type of a composite type's part, or 0 if it has no such part. An index that is not known, and
// so selects no member of a struct, is -1.
uint32_t pum_spv_part(const pum_spv_module *module, uint32_t type, int64_t index);

// How many parts it has, or -1 if that is left open, as by a specialisation constant.
int64_t pum_spv_count_parts(const pum_spv_module *module, uint32_t type);

// The type within any arrays.
const pum_spv_op *pum_spv_innermost(const pum_spv_module *module, uint32_t type);

// Whether that is an image, a sampler or a tensor.
bool pum_spv_is_handle(const pum_spv_module *module, uint32_t type);

// Whether `op` is an extended instruction without meaning, such as debug information.
bool pum_spv_is_remark(const pum_spv_module *module, const pum_spv_op *op);

// Whether an OpSpecConstantOp may have this opcode.
bool pum_spv_can_specialize(uint32_t code);

static inline uint32_t pum_spv_operand_type(const pum_spv_module *module, const pum_spv_op *op,
                                            int operand)
{
    return pum_spv_definition(module, op->operands[operand])->type;
}
