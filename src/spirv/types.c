// These are asked before a module has been checked, so they follow no id further than one step.
#include "spirv/types.h"

#include "base/numbers.h"

#include <string.h>

enum { BFLOAT16_ENCODING = 0, MAX_ARRAY_DEPTH = 255 };

pum_spv_number pum_spv_number_of(const pum_spv_module *module, uint32_t type)
{
    const pum_spv_op *op = pum_spv_definition(module, type);
    int count = 1;
    if (op->code == SpvOpTypeVector || op->code == SPV_OP_TYPE_MATRIX_TILE) {
        count = op->code == SpvOpTypeVector ? (int)op->operands[1] : PUM_SPV_TILE;
        op = pum_spv_definition(module, op->operands[0]);
    }
    if (op->code == SpvOpTypeBool)
        return (pum_spv_number){op->code, 1, count, false, op->result};
    if (op->code != SpvOpTypeInt && op->code != SpvOpTypeFloat)
        return (pum_spv_number){0};
    bool is_signed = op->code == SpvOpTypeInt && op->operands[1];
    return (pum_spv_number){op->code, (int)op->operands[0], count, is_signed, op->result};
}

int pum_spv_dtype_of(const pum_spv_module *module, uint32_t type)
{
    static const struct {
        int kind, bits;
        pum_dtype plain, with_sign;
    } dtypes[] = {
        {SpvOpTypeBool, 1, PUM_BOOL},
        {SpvOpTypeInt, 8, PUM_UINT8, PUM_INT8},
        {SpvOpTypeInt, 16, PUM_UINT16, PUM_INT16},
        {SpvOpTypeInt, 32, PUM_UINT32, PUM_INT32},
        {SpvOpTypeInt, 64, PUM_UINT64, PUM_INT64},
        {SpvOpTypeFloat, 16, PUM_FLOAT16},
        {SpvOpTypeFloat, 32, PUM_FLOAT32},
        {SpvOpTypeFloat, 64, PUM_FLOAT64},
    };
    pum_spv_number number = pum_spv_number_of(module, type);
    const pum_spv_op *scalar = pum_spv_definition(module, number.scalar);
    if (number.kind == SpvOpTypeFloat && scalar->count > 1)
        return scalar->operands[1] == BFLOAT16_ENCODING ? PUM_BFLOAT16 : -1;
    for (size_t i = 0; i < PUM_COUNT_OF(dtypes); i++)
        if (dtypes[i].kind == number.kind && dtypes[i].bits == number.bits)
            return (int)(number.is_signed ? dtypes[i].with_sign : dtypes[i].plain);
    return -1;
}

uint32_t pum_spv_pointee(const pum_spv_module *module, uint32_t type)
{
    const pum_spv_op *op = pum_spv_definition(module, type);
    return op->code == SpvOpTypePointer ? op->operands[1] : 0;
}

int64_t pum_spv_count_parts(const pum_spv_module *module, uint32_t type)
{
    const pum_spv_op *op = pum_spv_definition(module, type), *length;
    switch (op->code) {
    case SpvOpTypeStruct:
        return op->count;
    case SpvOpTypeVector:
    case SpvOpTypeMatrix:
        return op->operands[1];
    case SpvOpTypeArray:
        length = pum_spv_definition(module, op->operands[1]);
        return length->code == SpvOpConstant ? (int64_t)(length->value & INT64_MAX) : -1;
    case SpvOpTypeRuntimeArray:
    case SPV_OP_TYPE_MATRIX_TILE:
        return -1;
    default:
        return 0;
    }
}

uint32_t pum_spv_part(const pum_spv_module *module, uint32_t type, int64_t index)
{
    const pum_spv_op *op = pum_spv_definition(module, type);
    int64_t count = pum_spv_count_parts(module, type);
    if (count == 0 || (count > 0 && index >= count))
        return 0;
    if (op->code == SpvOpTypeStruct)
        return index < 0 ? 0 : op->operands[index];
    return op->operands[0];
}

const pum_spv_op *pum_spv_innermost(const pum_spv_module *module, uint32_t type)
{
    const pum_spv_op *op = pum_spv_definition(module, type);
    for (int depth = 0; depth < MAX_ARRAY_DEPTH; depth++) {
        if (op->code != SpvOpTypeArray && op->code != SpvOpTypeRuntimeArray)
            break;
        op = pum_spv_definition(module, op->operands[0]);
    }
    return op;
}

bool pum_spv_is_handle(const pum_spv_module *module, uint32_t type)
{
    int code = pum_spv_innermost(module, type)->code;
    return code == SpvOpTypeImage || code == SpvOpTypeSampledImage || code == SpvOpTypeSampler ||
           code == SPV_OP_TYPE_TENSOR;
}

bool pum_spv_is_remark(const pum_spv_module *module, const pum_spv_op *op)
{
    static const char prefix[] = "NonSemantic.";
    if (op->code != SpvOpExtInst && op->code != SPV_OP_EXT_INST_WITH_FORWARD_REFS)
        return false;
    const pum_spv_op *set = pum_spv_definition(module, op->operands[0]);
    return strncmp(pum_spv_string(set, 0), prefix, sizeof prefix - 1) == 0;
}
