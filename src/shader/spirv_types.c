// Declares the IR's types and a kernel's arrays in SPIR-V.
#include "base/numbers.h"
#include "shader/spirv_emitter.h"

uint32_t pum_spirv_matrix_element(emitter *e, bool of_sums)
{
    if (e->ir->byte_matrices)
        return DECLARE(e, SpvOpTypeInt, 0, of_sums ? 32 : 8, 1);
    return DECLARE(e, SpvOpTypeFloat, 0, of_sums ? 32 : 16);
}

static uint32_t matrix_type(emitter *e, int rows, int columns, int use)
{
    spirv_operands operands = SPIRV_OPERANDS(pum_spirv_matrix_element(e, use == MATRIX_USE_SUM));
    const int constants[] = {SpvScopeSubgroup, rows, columns, use};
    for (size_t i = 0; i < PUM_COUNT_OF(constants); i++)
        spirv_push(&operands, constant(e, constants[i]));
    return pum_spirv_declare(&e->module, OP_TYPE_MATRIX, 0, operands);
}

uint32_t pum_spirv_declare_type(emitter *e, ir_type type)
{
    int m = e->ir->caps.matrix.m, n = e->ir->caps.matrix.n, k = ir_matrix_depth(e->ir);
    switch (type) {
    case IR_VOID:
        return pum_spirv_declare(&e->module, SpvOpTypeVoid, 0, SPIRV_NO_OPERANDS);
    case IR_BOOL:
        return pum_spirv_declare(&e->module, SpvOpTypeBool, 0, SPIRV_NO_OPERANDS);
    case IR_INT:
        return DECLARE(e, SpvOpTypeInt, 0, 32, 0);
    case IR_FLOAT:
        return DECLARE(e, SpvOpTypeFloat, 0, 32);
    case IR_MATRIX_A:
        return matrix_type(e, m, k, MATRIX_USE_A);
    case IR_MATRIX_B:
        return matrix_type(e, k, n, MATRIX_USE_B);
    case IR_MATRIX_SUM:
        return matrix_type(e, m, n, MATRIX_USE_SUM);
    default:
        return vector_type(e, type_of(e, IR_INT), (uint32_t)ir_word_count(type));
    }
}

static uint32_t declare_buffer(emitter *e, const ir_array_info *array)
{
    uint32_t elements = pum_spirv_define(&e->module, SPIRV_DECLARATIONS, SpvOpTypeRuntimeArray, 0,
                                         SPIRV_OPERANDS(type_of(e, array->element)));
    uint32_t block = pum_spirv_define(&e->module, SPIRV_DECLARATIONS, SpvOpTypeStruct, 0,
                                      SPIRV_OPERANDS(elements));
    uint32_t buffer = variable(e, storage_of(e, array), block);
    DECORATE(e, elements, SpvDecorationArrayStride, 4 * (uint32_t)ir_word_count(array->element));
    DECORATE(e, block, e->ir->info.subgroups ? SpvDecorationBlock : SpvDecorationBufferBlock);
    WRITE(e, SPIRV_DECORATIONS, SpvOpMemberDecorate, block, 0, SpvDecorationOffset, 0);
    WRITE(e, SPIRV_DECORATIONS, SpvOpMemberDecorate, block, 0, SpvDecorationRestrict);
    DECORATE(e, buffer, SpvDecorationRestrict);
    if (!array->writable) {
        WRITE(e, SPIRV_DECORATIONS, SpvOpMemberDecorate, block, 0, SpvDecorationNonWritable);
        DECORATE(e, buffer, SpvDecorationNonWritable);
    }
    DECORATE(e, buffer, SpvDecorationDescriptorSet, 0);
    DECORATE(e, buffer, SpvDecorationBinding, (uint32_t)array->binding);
    return buffer;
}

static uint32_t declare_shared(emitter *e, const ir_array_info *array)
{
    uint32_t element = type_of(e, array->element);
    uint32_t type = DECLARE(e, SpvOpTypeArray, 0, element, constant(e, array->count));
    return variable(e, SpvStorageClassWorkgroup, type);
}

uint32_t pum_spirv_declare_array(emitter *e, const ir_array_info *array)
{
    return array->shared ? declare_shared(e, array) : declare_buffer(e, array);
}
