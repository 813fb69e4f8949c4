// The SPIR-V emitter. Drivers are tested against what glslang writes, so this follows it even where
// the specification allows something shorter: locals and counters are variables, a loop has five
// blocks, and a signed operation gets signed operands. All other integers are unsigned.
#include "base/numbers.h"
#include "shader/code.h"
#include "shader/spirv_module.h"

#include <spirv/unified1/GLSL.std.450.h>

// SPV_KHR_cooperative_matrix, which Debian 12's headers lack.
enum {
    CAPABILITY_MATRIX = 6022,
    OP_TYPE_MATRIX = 4456,
    OP_MATRIX_LOAD = 4457,
    OP_MATRIX_STORE = 4458,
    OP_MATRIX_MUL_ADD = 4459,
    MATRIX_ROW_MAJOR = 0,
    MATRIX_COLUMN_MAJOR = 1,
    MATRIX_USE_A = 0,
    MATRIX_USE_B = 1,
    MATRIX_USE_SUM = 2,
    MATRIX_ALL_SIGNED = 0xF,
};

enum {
    VERSION_1_0 = 0x10000,
    VERSION_1_3 = 0x10300,
};

// An opcode, with these flags.
enum {
    GLSL = 1 << 16,  // It is one of GLSL.std.450.
    SIGNED = 1 << 17,
    OPCODE_MASK = GLSL - 1,
};

// Operations that are one instruction, by the type of their last operand.
static const struct {
    uint32_t usual, on_floats, on_bools;
} opcodes[IR_OP_COUNT] = {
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
    [IR_GET] = {SpvOpLoad},
};

// In the order of their operations, from IR_GROUP_ID.
static const struct {
    SpvBuiltIn builtin;
    bool has_axes;
} inputs[] = {
    {SpvBuiltInWorkgroupId, true},
    {SpvBuiltInLocalInvocationId, true},
    {SpvBuiltInSubgroupId, false},
    {SpvBuiltInSubgroupLocalInvocationId, false},
};

// The ids that belong to an instruction of the kernel.
typedef struct ids {
    uint32_t result;
    uint32_t merge;                  // Of a loop or a branch.
    uint32_t header, step, counter;  // Of a loop.
} ids;

typedef struct emitter {
    spirv_module module;
    const pum_ir *ir;
    ids *ids;
    uint32_t glsl;
    uint32_t types[IR_MATRIX_SUM + 1];
    uint32_t inputs[PUM_COUNT_OF(inputs)];
    uint32_t slice;  // The push constants of a sliced kernel.
    uint32_t arrays[PUM_IR_MAX_BINDINGS + IR_MAX_SHARED_ARRAYS];
    bool matrices;  // They need the Vulkan memory model.
    bool narrows;   // Through the 16-bit float type.
} emitter;

#define WRITE(e, section, op, ...)                                                                 \
    pum_spirv_write(&(e)->module, section, op, SPIRV_OPERANDS(__VA_ARGS__))
#define DECLARE(e, op, type, ...)                                                                  \
    pum_spirv_declare(&(e)->module, op, type, SPIRV_OPERANDS(__VA_ARGS__))
#define DECORATE(e, ...) WRITE(e, SPIRV_DECORATIONS, SpvOpDecorate, __VA_ARGS__)
#define STATEMENT(e, op, ...) WRITE(e, SPIRV_BODY, op, __VA_ARGS__)
#define VALUE(e, op, type, ...)                                                                    \
    pum_spirv_define(&(e)->module, SPIRV_BODY, op, type, SPIRV_OPERANDS(__VA_ARGS__))

// Types, constants and variables ------------------------------------------------------------------

static uint32_t type_of(emitter *e, ir_type type);

static uint32_t signed_type(emitter *e)
{
    return DECLARE(e, SpvOpTypeInt, 0, 32, 1);
}

static uint32_t vector_type(emitter *e, uint32_t element, uint32_t count)
{
    return DECLARE(e, SpvOpTypeVector, 0, element, count);
}

static uint32_t pointer_type(emitter *e, SpvStorageClass storage, uint32_t type)
{
    return DECLARE(e, SpvOpTypePointer, 0, storage, type);
}

static uint32_t value_of(emitter *e, ir_val value)
{
    if (!ir_is_constant(value))
        return e->ids[value.id].result;
    uint32_t type = type_of(e, value.type);
    if (value.type != IR_BOOL)
        return DECLARE(e, SpvOpConstant, type, (uint32_t)value.i);
    return pum_spirv_declare(&e->module, value.i ? SpvOpConstantTrue : SpvOpConstantFalse, type,
                             SPIRV_NO_OPERANDS);
}

static uint32_t constant(emitter *e, int64_t value)
{
    return value_of(e, ir_int(value));
}

static uint32_t signed_value_of(emitter *e, ir_val value)
{
    uint32_t type = signed_type(e);
    return ir_is_constant(value) ? DECLARE(e, SpvOpConstant, type, (uint32_t)value.i)
                                 : VALUE(e, SpvOpBitcast, type, value_of(e, value));
}

static uint32_t matrix_element(emitter *e, bool of_sums)
{
    if (e->ir->byte_matrices)
        return DECLARE(e, SpvOpTypeInt, 0, of_sums ? 32 : 8, 1);
    return DECLARE(e, SpvOpTypeFloat, 0, of_sums ? 32 : 16);
}

static uint32_t matrix_type(emitter *e, int rows, int columns, int use)
{
    spirv_operands operands = SPIRV_OPERANDS(matrix_element(e, use == MATRIX_USE_SUM));
    const int constants[] = {SpvScopeSubgroup, rows, columns, use};
    for (size_t i = 0; i < PUM_COUNT_OF(constants); i++)
        spirv_push(&operands, constant(e, constants[i]));
    return pum_spirv_declare(&e->module, OP_TYPE_MATRIX, 0, operands);
}

static uint32_t declare_type(emitter *e, ir_type type)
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

static uint32_t type_of(emitter *e, ir_type type)
{
    if (!e->types[type])
        e->types[type] = declare_type(e, type);
    return e->types[type];
}

static uint32_t variable(emitter *e, SpvStorageClass storage, uint32_t type)
{
    spirv_section section = storage == SpvStorageClassFunction ? SPIRV_LOCALS : SPIRV_DECLARATIONS;
    return pum_spirv_define(&e->module, section, SpvOpVariable, pointer_type(e, storage, type),
                            SPIRV_OPERANDS(storage));
}

// SPIR-V 1.0 has no storage class for storage buffers, and marks their structs instead.
static SpvStorageClass storage_of(const emitter *e, const ir_array_info *array)
{
    if (array->shared)
        return SpvStorageClassWorkgroup;
    return e->ir->info.subgroups ? SpvStorageClassStorageBuffer : SpvStorageClassUniform;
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

// Instructions ------------------------------------------------------------------------------------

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
    uint32_t zero = DECLARE(e, SpvOpConstant, matrix_element(e, true), 0);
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

// Points to what a load or a store reaches.
static uint32_t emit_address(emitter *e, const ir_instruction *access)
{
    const ir_array_info *array = &e->ir->arrays[access->operands[0].i];
    spirv_operands path = SPIRV_OPERANDS(e->arrays[access->operands[0].i]);
    if (!array->shared)
        spirv_push(&path, signed_value_of(e, ir_int(0)));
    spirv_push(&path, value_of(e, access->operands[1]));
    if (access->op == IR_LOAD_WORD)
        spirv_push(&path, value_of(e, access->operands[2]));
    uint32_t target = type_of(e, access->op == IR_LOAD_WORD ? IR_INT : array->element);
    return pum_spirv_define(&e->module, SPIRV_BODY, SpvOpAccessChain,
                            pointer_type(e, storage_of(e, array), target), path);
}

static uint32_t emit_access(emitter *e, const ir_instruction *access)
{
    bool stores = access->type == IR_VOID;
    bool matrix = access->op == IR_MATRIX_LOAD || access->op == IR_MATRIX_STORE;
    spirv_operands operands = SPIRV_OPERANDS(emit_address(e, access));
    if (stores)
        spirv_push(&operands, value_of(e, access->operands[matrix ? 3 : 2]));
    if (matrix) {
        int layout = !stores && access->operands[3].i ? MATRIX_COLUMN_MAJOR : MATRIX_ROW_MAJOR;
        spirv_push(&operands, signed_value_of(e, ir_int(layout)));
        spirv_push(&operands, value_of(e, access->operands[2]));
    }
    // In the Vulkan memory model, a barrier orders only the accesses that ask for it.
    if (e->matrices && e->ir->arrays[access->operands[0].i].shared) {
        spirv_push(&operands, SpvMemoryAccessNonPrivatePointerMask |
                                  (stores ? SpvMemoryAccessMakePointerAvailableMask
                                          : SpvMemoryAccessMakePointerVisibleMask));
        spirv_push(&operands, constant(e, SpvScopeWorkgroup));
    } else if (matrix) {
        spirv_push(&operands, SpvMemoryAccessMaskNone);
    }
    if (!stores) {
        return pum_spirv_define(&e->module, SPIRV_BODY, matrix ? OP_MATRIX_LOAD : SpvOpLoad,
                                type_of(e, access->type), operands);
    }
    pum_spirv_write(&e->module, SPIRV_BODY, matrix ? OP_MATRIX_STORE : SpvOpStore, operands);
    return 0;
}

static uint32_t emit_shuffle(emitter *e, const ir_instruction *shuffle)
{
    uint32_t type = type_of(e, shuffle->type);
    uint32_t scope = constant(e, SpvScopeSubgroup);
    return VALUE(e, SpvOpGroupNonUniformShuffleXor, type, scope, value_of(e, shuffle->operands[0]),
                 value_of(e, shuffle->operands[1]));
}

static void emit_barrier(emitter *e)
{
    uint32_t scope = constant(e, SpvScopeWorkgroup);
    uint32_t semantics =
        constant(e, SpvMemorySemanticsAcquireReleaseMask | SpvMemorySemanticsWorkgroupMemoryMask);
    STATEMENT(e, SpvOpControlBarrier, scope, scope, semantics);
}

static uint32_t emit_local(emitter *e, ir_val initial)
{
    uint32_t local = variable(e, SpvStorageClassFunction, type_of(e, initial.type));
    STATEMENT(e, SpvOpStore, local, value_of(e, initial));
    return local;
}

// Control -----------------------------------------------------------------------------------------

static void go_on_at(emitter *e, uint32_t label)
{
    STATEMENT(e, SpvOpBranch, label);
    STATEMENT(e, SpvOpLabel, label);
}

static void go_on_if(emitter *e, uint32_t condition, uint32_t otherwise)
{
    uint32_t label = spirv_new_id(&e->module);
    STATEMENT(e, SpvOpBranchConditional, condition, label, otherwise);
    STATEMENT(e, SpvOpLabel, label);
}

// Kernels unroll in C what they want unrolled, and drivers should not spend time on the rest.
static uint32_t begin_loop(emitter *e, ids *loop, ir_val count)
{
    uint32_t limit = signed_value_of(e, count);
    uint32_t type = signed_type(e);
    loop->counter = variable(e, SpvStorageClassFunction, type);
    loop->header = spirv_new_id(&e->module);
    loop->step = spirv_new_id(&e->module);
    loop->merge = spirv_new_id(&e->module);
    STATEMENT(e, SpvOpStore, loop->counter, signed_value_of(e, ir_int(0)));
    go_on_at(e, loop->header);
    STATEMENT(e, SpvOpLoopMerge, loop->merge, loop->step, SpvLoopControlDontUnrollMask);
    go_on_at(e, spirv_new_id(&e->module));
    uint32_t counter = VALUE(e, SpvOpLoad, type, loop->counter);
    go_on_if(e, VALUE(e, SpvOpSLessThan, type_of(e, IR_BOOL), counter, limit), loop->merge);
    return VALUE(e, SpvOpBitcast, type_of(e, IR_INT), counter);
}

static void begin_branch(emitter *e, ids *branch, ir_val condition)
{
    branch->merge = spirv_new_id(&e->module);
    STATEMENT(e, SpvOpSelectionMerge, branch->merge, SpvSelectionControlMaskNone);
    go_on_if(e, value_of(e, condition), branch->merge);
}

static void end_block(emitter *e, const ids *block)
{
    if (!block->header) {
        go_on_at(e, block->merge);
        return;
    }
    go_on_at(e, block->step);
    uint32_t type = signed_type(e);
    uint32_t counter = VALUE(e, SpvOpLoad, type, block->counter);
    uint32_t next = VALUE(e, SpvOpIAdd, type, counter, signed_value_of(e, ir_int(1)));
    STATEMENT(e, SpvOpStore, block->counter, next);
    STATEMENT(e, SpvOpBranch, block->header);
    STATEMENT(e, SpvOpLabel, block->merge);
}

// The module --------------------------------------------------------------------------------------

// Gives the result, or 0.
static uint32_t emit_instruction(emitter *e, int32_t id)
{
    const ir_instruction *instruction = &e->ir->code[id];
    const ir_val *operands = instruction->operands;
    if (ir_accesses_array(instruction))
        return emit_access(e, instruction);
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
    case IR_SHUFFLE_XOR:
        return emit_shuffle(e, instruction);
    case IR_LOCAL:
        return emit_local(e, operands[0]);
    case IR_LOOP:
        return begin_loop(e, &e->ids[id], operands[0]);
    case IR_BRANCH:
        begin_branch(e, &e->ids[id], operands[0]);
        return 0;
    case IR_END:
        end_block(e, &e->ids[instruction->block]);
        return 0;
    case IR_SET:
        STATEMENT(e, SpvOpStore, value_of(e, operands[0]), value_of(e, operands[1]));
        return 0;
    case IR_BARRIER:
        emit_barrier(e);
        return 0;
    default:
        return emit_function(e, instruction);
    }
}

static uint32_t emit_main(emitter *e)
{
    const pum_ir *ir = e->ir;
    for (int i = 0; i < ir->array_count; i++) {
        const ir_array_info *array = &ir->arrays[i];
        e->arrays[i] = array->shared ? declare_shared(e, array) : declare_buffer(e, array);
    }
    uint32_t nothing = type_of(e, IR_VOID);
    uint32_t type = DECLARE(e, SpvOpTypeFunction, 0, nothing);
    uint32_t function = pum_spirv_define(&e->module, SPIRV_LOCALS, SpvOpFunction, nothing,
                                         SPIRV_OPERANDS(SpvFunctionControlMaskNone, type));
    pum_spirv_define(&e->module, SPIRV_LOCALS, SpvOpLabel, 0, SPIRV_NO_OPERANDS);
    for (int32_t id = 1; id < ir->code_count; id++)
        e->ids[id].result = emit_instruction(e, id);
    pum_spirv_write(&e->module, SPIRV_BODY, SpvOpReturn, SPIRV_NO_OPERANDS);
    pum_spirv_write(&e->module, SPIRV_BODY, SpvOpFunctionEnd, SPIRV_NO_OPERANDS);
    return function;
}

static void write_named(emitter *e, uint32_t op, spirv_operands operands, const char *name)
{
    pum_spirv_push_string(&operands, name);
    pum_spirv_write(&e->module, SPIRV_PREAMBLE, op, operands);
}

static void emit_features(emitter *e, bool rounds)
{
    const struct {
        bool needed;
        uint32_t capability;
        const char *extension;
    } features[] = {
        {true, SpvCapabilityShader},
        {e->narrows || e->matrices, SpvCapabilityFloat16},
        {e->matrices && e->ir->byte_matrices, SpvCapabilityInt8},
        {e->ir->uses[IR_DOT_BYTES], SpvCapabilityDotProductInput4x8BitPacked},
        {e->ir->uses[IR_DOT_BYTES], SpvCapabilityDotProduct, "SPV_KHR_integer_dot_product"},
        {e->ir->info.subgroups, SpvCapabilityGroupNonUniform},
        {e->ir->uses[IR_SHUFFLE_XOR], SpvCapabilityGroupNonUniformShuffle},
        {rounds, SpvCapabilityRoundingModeRTE, "SPV_KHR_float_controls"},
        {e->matrices, SpvCapabilityVulkanMemoryModel, "SPV_KHR_vulkan_memory_model"},
        {e->matrices, CAPABILITY_MATRIX, "SPV_KHR_cooperative_matrix"},
    };
    for (size_t i = 0; i < PUM_COUNT_OF(features); i++) {
        if (features[i].needed)
            WRITE(e, SPIRV_PREAMBLE, SpvOpCapability, features[i].capability);
    }
    for (size_t i = 0; i < PUM_COUNT_OF(features); i++) {
        if (features[i].needed && features[i].extension)
            write_named(e, SpvOpExtension, SPIRV_NO_OPERANDS, features[i].extension);
    }
}

static void emit_preamble(emitter *e, uint32_t function)
{
    bool rounds = e->narrows && e->ir->caps.round_to_even;
    emit_features(e, rounds);
    write_named(e, SpvOpExtInstImport, SPIRV_OPERANDS(e->glsl), "GLSL.std.450");
    WRITE(e, SPIRV_PREAMBLE, SpvOpMemoryModel, SpvAddressingModelLogical,
          e->matrices ? SpvMemoryModelVulkan : SpvMemoryModelGLSL450);

    spirv_operands entry = SPIRV_OPERANDS(SpvExecutionModelGLCompute, function);
    pum_spirv_push_string(&entry, "main");
    for (size_t i = 0; i < PUM_COUNT_OF(inputs); i++) {
        if (e->inputs[i])
            spirv_push(&entry, e->inputs[i]);
    }
    pum_spirv_write(&e->module, SPIRV_PREAMBLE, SpvOpEntryPoint, entry);
    WRITE(e, SPIRV_PREAMBLE, SpvOpExecutionMode, function, SpvExecutionModeLocalSize,
          (uint32_t)e->ir->info.threads, 1, 1);
    if (rounds)
        WRITE(e, SPIRV_PREAMBLE, SpvOpExecutionMode, function, SpvExecutionModeRoundingModeRTE, 16);
}

pum_status pum_ir_emit_spirv(const pum_ir *ir, pum_arena *arena, pum_error *error, pum_spirv *out)
{
    *out = (pum_spirv){0};
    PUM_TRY(pum_ir_check_finished(ir, error));
    emitter e = {
        .ir = ir,
        .matrices = ir_uses_matrices(ir),
        .narrows = ir->uses[IR_PACK_HALVES] && ir->caps.float16,
    };
    e.ids = PUM_NEW(&e.module.arena, ids, ir->code_count);
    if (!e.ids)
        return pum_out_of_memory(error);
    e.glsl = spirv_new_id(&e.module);
    emit_preamble(&e, emit_main(&e));
    return pum_spirv_assemble(&e.module, ir->info.subgroups ? VERSION_1_3 : VERSION_1_0, arena,
                              error, out);
}
