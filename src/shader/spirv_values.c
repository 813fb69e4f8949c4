// The instructions without effects, in SPIR-V. Most are a line of a table.
#include "shader/spirv_emitter.h"

#include <spirv/unified1/GLSL.std.450.h>

// An opcode, with these flags.
enum {
    GLSL = 1 << 16,  // It is one of GLSL.std.450.
    SIGNED = 1 << 17,
    OPCODE_MASK = GLSL - 1,
};

// Operations that are one instruction, by the type of their last operand.
static const struct {
    uint32_t usual, on_floats, on_bools;
} opcodes[IR_LAST_PURE + 1] = {
    [IR_ADD] = {SpvOpIAdd, SpvOpFAdd},
    [IR_SUB] = {SpvOpISub, SpvOpFSub},
    [IR_MUL] = {SpvOpIMul, SpvOpFMul},
    [IR_DIV] = {SpvOpUDiv, SpvOpFDiv},
    [IR_MOD] = {SpvOpUMod},
    [IR_MIN] = {GLSL | SIGNED | GLSLstd450SMin, GLSL | GLSLstd450FMin},
    [IR_MAX] = {GLSL | SIGNED | GLSLstd450SMax, GLSL | GLSLstd450FMax},
    [IR_LESS] = {SIGNED | SpvOpSLessThan, SpvOpFOrdLessThan},
    [IR_LESS_EQUAL] = {SpvOpFOrdLessThanEqual},
    [IR_EQUAL] = {SpvOpIEqual, SpvOpFOrdEqual},
    [IR_BELOW] = {SpvOpULessThan},
    [IR_MIN_UNSIGNED] = {GLSL | GLSLstd450UMin},
    [IR_SHIFT_LEFT] = {SpvOpShiftLeftLogical},
    [IR_SHIFT_RIGHT] = {SIGNED | SpvOpShiftRightArithmetic},
    [IR_SHIFT_RIGHT_UNSIGNED] = {SpvOpShiftRightLogical},
    [IR_AND] = {SpvOpBitwiseAnd, .on_bools = SpvOpLogicalAnd},
    [IR_OR] = {SpvOpBitwiseOr, .on_bools = SpvOpLogicalOr},
    [IR_NOT] = {SpvOpLogicalNot},
    [IR_NEG] = {SpvOpFNegate},
    [IR_ABS] = {GLSL | SIGNED | GLSLstd450SAbs, GLSL | GLSLstd450FAbs},
    [IR_FLOOR] = {GLSL | GLSLstd450Floor},
    [IR_CEIL] = {GLSL | GLSLstd450Ceil},
    [IR_TRUNC] = {GLSL | GLSLstd450Trunc},
    [IR_ROUND_EVEN] = {GLSL | GLSLstd450RoundEven},
    [IR_SQRT] = {GLSL | GLSLstd450Sqrt},
    [IR_RSQRT] = {GLSL | GLSLstd450InverseSqrt},
    [IR_EXP] = {GLSL | GLSLstd450Exp},
    [IR_LOG] = {GLSL | GLSLstd450Log},
    [IR_FMA] = {GLSL | GLSLstd450Fma},
    [IR_SELECT] = {SpvOpSelect},
    [IR_TO_FLOAT] = {SIGNED | SpvOpConvertSToF},
    [IR_TO_INT] = {SIGNED | SpvOpConvertFToS},
    [IR_AS_FLOAT] = {SpvOpBitcast},
    [IR_AS_INT] = {SpvOpBitcast},
};

// In the order of their operations, from IR_GROUP_ID.
static const struct {
    SpvBuiltIn builtin;
    bool has_axes;
} inputs[SPIRV_INPUTS] = {
    {SpvBuiltInWorkgroupId, true},
    {SpvBuiltInLocalInvocationId, true},
    {SpvBuiltInSubgroupId, false},
    {SpvBuiltInSubgroupLocalInvocationId, false},
};

static uint32_t emit_function(emitter *e, const ir_instruction *instruction)
{
    int count = ir_operand_count(instruction);
    ir_type last = ir_operand_type(instruction);
    uint32_t opcode = last == IR_FLOAT  ? opcodes[instruction->op].on_floats
                      : last == IR_BOOL ? opcodes[instruction->op].on_bools
                                        : 0;
    if (!opcode)
        opcode = opcodes[instruction->op].usual;

    spirv_operands operands =
        opcode & GLSL ? SPIRV_OPERANDS(e->glsl, opcode & OPCODE_MASK) : SPIRV_NO_OPERANDS;
    for (int i = 0; i < count; i++) {
        ir_val operand = instruction->operands[i];
        bool is_signed = opcode & SIGNED && operand.type == IR_INT;
        spirv_push(&operands, is_signed ? signed_value_of(e, operand) : value_of(e, operand));
    }
    uint32_t op = opcode & GLSL ? SpvOpExtInst : opcode & OPCODE_MASK;
    uint32_t type = type_of(e, instruction->type);
    if (!(opcode & SIGNED) || instruction->type != IR_INT)
        return pum_spirv_define(&e->module, SPIRV_BODY, op, type, operands);
    uint32_t result = pum_spirv_define(&e->module, SPIRV_BODY, op, signed_type(e), operands);
    return VALUE(e, SpvOpBitcast, type, result);
}

static uint32_t emit_composite(emitter *e, uint32_t type, const ir_val *parts, int count)
{
    spirv_operands operands = SPIRV_NO_OPERANDS;
    bool constants = true;
    for (int i = 0; i < count; i++) {
        spirv_push(&operands, value_of(e, parts[i]));
        constants &= ir_is_constant(parts[i]);
    }
    if (constants)
        return pum_spirv_declare(&e->module, SpvOpConstantComposite, type, operands);
    return pum_spirv_define(&e->module, SPIRV_BODY, SpvOpCompositeConstruct, type, operands);
}

// Only a conversion obeys the rounding mode; PackHalf2x16 truncates on some drivers.
static uint32_t emit_pack(emitter *e, const ir_val *halves)
{
    uint32_t word = type_of(e, IR_INT);
    uint32_t pair = emit_composite(e, vector_type(e, type_of(e, IR_FLOAT), 2), halves, 2);
    if (!e->narrows)
        return VALUE(e, SpvOpExtInst, word, e->glsl, GLSLstd450PackHalf2x16, pair);
    uint32_t narrow_pair = vector_type(e, DECLARE(e, SpvOpTypeFloat, 0, 16), 2);
    uint32_t narrowed = VALUE(e, SpvOpFConvert, narrow_pair, pair);
    return VALUE(e, SpvOpBitcast, word, narrowed);
}

static uint32_t emit_unpack(emitter *e, ir_val word, uint32_t half)
{
    uint32_t type = type_of(e, IR_FLOAT);
    uint32_t pair = VALUE(e, SpvOpExtInst, vector_type(e, type, 2), e->glsl,
                          GLSLstd450UnpackHalf2x16, value_of(e, word));
    return VALUE(e, SpvOpCompositeExtract, type, pair, half);
}

static uint32_t emit_mul_high(emitter *e, const ir_val *factors)
{
    uint32_t word = signed_type(e), halves = DECLARE(e, SpvOpTypeStruct, 0, word, word);
    uint32_t a = signed_value_of(e, factors[0]), b = signed_value_of(e, factors[1]);
    uint32_t product = VALUE(e, SpvOpSMulExtended, halves, a, b);
    uint32_t high = VALUE(e, SpvOpCompositeExtract, word, product, 1);
    return VALUE(e, SpvOpBitcast, type_of(e, IR_INT), high);
}

static uint32_t emit_byte(emitter *e, const ir_val *operands)
{
    uint32_t type = signed_type(e), word = signed_value_of(e, operands[0]);
    uint32_t bit = signed_value_of(e, operands[1]), count = signed_value_of(e, ir_int(8));
    uint32_t byte = VALUE(e, SpvOpBitFieldSExtract, type, word, bit, count);
    return VALUE(e, SpvOpBitcast, type_of(e, IR_INT), byte);
}

static uint32_t emit_dot(emitter *e, const ir_val *words)
{
    uint32_t type = signed_type(e);
    uint32_t a = signed_value_of(e, words[0]), b = signed_value_of(e, words[1]);
    uint32_t dot = VALUE(e, SpvOpSDot, type, a, b, SpvPackedVectorFormatPackedVectorFormat4x8Bit);
    return VALUE(e, SpvOpBitcast, type_of(e, IR_INT), dot);
}

static uint32_t emit_matrix_zero(emitter *e)
{
    uint32_t zero = DECLARE(e, SpvOpConstant, pum_spirv_matrix_element(e, true), 0);
    return DECLARE(e, SpvOpConstantComposite, type_of(e, IR_MATRIX_SUM), zero);
}

static uint32_t emit_matrix_product(emitter *e, const ir_val *matrices)
{
    spirv_operands operands = SPIRV_NO_OPERANDS;
    for (int i = 0; i < 3; i++)
        spirv_push(&operands, value_of(e, matrices[i]));
    if (e->ir->byte_matrices)
        spirv_push(&operands, MATRIX_ALL_SIGNED);
    return pum_spirv_define(&e->module, SPIRV_BODY, OP_MATRIX_MUL_ADD, type_of(e, IR_MATRIX_SUM),
                            operands);
}

// Not vkCmdDispatchBase(): NVIDIA's driver 580 leaves the flag for that out of the key of its own
// cache, and may then give a pipeline that ignores the base.
static uint32_t emit_first_group(emitter *e)
{
    uint32_t type = type_of(e, IR_INT);
    if (!e->slice) {
        uint32_t block = pum_spirv_define(&e->module, SPIRV_DECLARATIONS, SpvOpTypeStruct, 0,
                                          SPIRV_OPERANDS(type));
        DECORATE(e, block, SpvDecorationBlock);
        WRITE(e, SPIRV_DECORATIONS, SpvOpMemberDecorate, block, 0, SpvDecorationOffset, 0);
        e->slice = variable(e, SpvStorageClassPushConstant, block);
    }
    uint32_t pointer = pointer_type(e, SpvStorageClassPushConstant, type), member = constant(e, 0);
    pointer = VALUE(e, SpvOpAccessChain, pointer, e->slice, member);
    return VALUE(e, SpvOpLoad, type, pointer);
}

static uint32_t emit_input(emitter *e, const ir_instruction *instruction)
{
    int i = instruction->op - IR_GROUP_ID;
    uint32_t type = type_of(e, IR_INT);
    if (!e->inputs[i]) {
        e->inputs[i] =
            variable(e, SpvStorageClassInput, inputs[i].has_axes ? vector_type(e, type, 3) : type);
        DECORATE(e, e->inputs[i], SpvDecorationBuiltIn, inputs[i].builtin);
    }
    uint32_t pointer = e->inputs[i];
    if (inputs[i].has_axes) {
        uint32_t axis = constant(e, instruction->operands[0].i);
        pointer =
            VALUE(e, SpvOpAccessChain, pointer_type(e, SpvStorageClassInput, type), pointer, axis);
    }
    uint32_t value = VALUE(e, SpvOpLoad, type, pointer);
    if (instruction->op != IR_GROUP_ID || instruction->operands[0].i != 0 || e->ir->info.slices < 2)
        return value;
    uint32_t first = emit_first_group(e);
    return VALUE(e, SpvOpIAdd, type, value, first);
}

uint32_t pum_spirv_emit_value(emitter *e, const ir_instruction *instruction)
{
    const ir_val *operands = instruction->operands;
    switch (instruction->op) {
    case IR_MUL_HIGH:
        return emit_mul_high(e, operands);
    case IR_PACK_HALVES:
        return emit_pack(e, operands);
    case IR_LOW_HALF:
    case IR_HIGH_HALF:
        return emit_unpack(e, operands[0], instruction->op == IR_HIGH_HALF);
    case IR_VECTOR2:
    case IR_VECTOR4:
        return emit_composite(e, type_of(e, instruction->type), operands,
                              ir_word_count(instruction->type));
    case IR_MATRIX_ZERO:
        return emit_matrix_zero(e);
    case IR_MATRIX_MAD:
        return emit_matrix_product(e, operands);
    case IR_BYTE:
        return emit_byte(e, operands);
    case IR_DOT_BYTES:
        return emit_dot(e, operands);
    case IR_WORD:
        return VALUE(e, SpvOpCompositeExtract, type_of(e, IR_INT), value_of(e, operands[0]),
                     (uint32_t)operands[1].i);
    case IR_GROUP_ID:
    case IR_THREAD_ID:
    case IR_SUBGROUP_ID:
    case IR_LANE_ID:
        return emit_input(e, instruction);
    default:
        return emit_function(e, instruction);
    }
}
