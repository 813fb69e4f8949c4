// The rules of memory accesses, composites, calls and subgroups, beyond what their forms say.
#include "spirv/typed.h"

// Memory ------------------------------------------------------------------------------------------

// In the class Uniform, only a BufferBlock can be written.
static bool is_writable(const typed *t)
{
    uint32_t storage = storage_of(t, t->types[0]);
    if (storage != SpvStorageClassUniform)
        return storage != SpvStorageClassUniformConstant && storage != SpvStorageClassInput &&
               storage != SpvStorageClassPushConstant;
    const pum_spv_op *root = definition(t, t->op->operands[0]);
    for (int depth = 0; depth < 8 && root->code == SpvOpAccessChain; depth++)
        root = definition(t, root->operands[0]);
    uint32_t block = pum_spv_innermost(t->module, pum_spv_pointee(t->module, root->type))->result;
    return !pum_spv_is(t->module, block, SpvDecorationBlock);
}

static pum_status check_write(const typed *t, uint32_t written, pum_error *error)
{
    REQUIRE(pum_spv_pointee(t->module, t->types[0]) == written,
            "the value is not of the type that the pointer points to");
    REQUIRE(is_writable(t), "the memory is read-only");
    return PUM_OK;
}

static pum_status check_atomic(const typed *t, pum_error *error)
{
    uint32_t type = pum_spv_pointee(t->module, t->types[0]), storage = storage_of(t, t->types[0]);
    pum_spv_number number = pum_spv_number_of(t->module, type);
    REQUIRE(number.kind == SpvOpTypeFloat || (number.bits >= 32 && number.count == 1),
            "it works on floats, and on integers of 32 or 64 bits");
    REQUIRE(storage != SpvStorageClassFunction && storage != SpvStorageClassPrivate,
            "the memory is not shared");
    if (t->op->code == SpvOpAtomicStore)
        type = pum_spv_operand_type(t->module, t->op, 3);
    return t->op->code == SpvOpAtomicLoad ? PUM_OK : check_write(t, type, error);
}

// Literals that go beyond a composite are malformed, but values merely give no defined result.
static pum_status check_access_chain(const typed *t, pum_error *error)
{
    const pum_spv_op *op = t->op;
    uint32_t type = pum_spv_pointee(t->module, t->types[0]);
    for (int i = op->code == SpvOpPtrAccessChain ? 2 : 1; i < op->count; i++) {
        const pum_spv_op *index = definition(t, op->operands[i]);
        bool selects = definition(t, type)->code == SpvOpTypeStruct && index->code == SpvOpConstant;
        type = pum_spv_part(t->module, type, selects ? (int64_t)(index->value & INT64_MAX) : -1);
        REQUIRE(type, "index %d selects nothing", i);
    }
    REQUIRE(pum_spv_pointee(t->module, op->type) == type &&
                storage_of(t, op->type) == storage_of(t, t->types[0]),
            "its result must point to what the indices select");
    return PUM_OK;
}

static pum_status check_array_length(const typed *t, pum_error *error)
{
    const pum_spv_op *block = definition(t, pum_spv_pointee(t->module, t->types[0]));
    uint32_t member = t->op->operands[1];
    REQUIRE(block->code == SpvOpTypeStruct && member < (uint32_t)block->count &&
                definition(t, block->operands[member])->code == SpvOpTypeRuntimeArray,
            "member %u is no array without a length", member);
    REQUIRE(t->result.bits >= 32 && !t->result.is_signed, "its result must be unsigned");
    return PUM_OK;
}

// Composites --------------------------------------------------------------------------------------

// The indices start at operand `first`, and lead from `whole` to a `part`.
static pum_status check_path(const typed *t, int first, uint32_t whole, uint32_t part,
                             pum_error *error)
{
    for (int i = first; i < t->op->count; i++)
        whole = pum_spv_part(t->module, whole, t->op->operands[i]);
    REQUIRE(whole == part, "its indices select no part of the right type");
    return PUM_OK;
}

static pum_status check_shuffle(const typed *t, pum_error *error)
{
    REQUIRE(t->in[0].count > 1 && t->in[1].count > 1 && t->in[0].scalar == t->result.scalar &&
                t->in[1].scalar == t->result.scalar && t->result.count > 1 &&
                t->result.count == t->op->count - 2,
            "the vectors do not suit its result");
    for (int i = 2; i < t->op->count; i++)
        REQUIRE(t->op->operands[i] < (uint32_t)(t->in[0].count + t->in[1].count) ||
                    t->op->operands[i] == UINT32_MAX,
                "there is no component %u", t->op->operands[i]);
    return PUM_OK;
}

static pum_status check_vector_parts(const typed *t, pum_error *error)
{
    int count = 0;
    for (int i = 0; i < t->op->count; i++) {
        pum_spv_number part =
            pum_spv_number_of(t->module, pum_spv_operand_type(t->module, t->op, i));
        REQUIRE(part.scalar == t->result.scalar && part.count > 0, "part %d has the wrong type", i);
        count += part.count;
    }
    REQUIRE(count == t->result.count && t->op->count > 1, "its parts do not fill the vector");
    return PUM_OK;
}

// Calls and groups --------------------------------------------------------------------------------

static pum_status check_call(const typed *t, pum_error *error)
{
    const pum_spv_op *callee = definition(t, t->op->operands[0]);
    REQUIRE(callee->code == SpvOpFunction, "%%%u is no function", callee->result);
    const pum_spv_op *type = definition(t, callee->operands[1]);
    REQUIRE(callee->type == t->op->type && type->count == t->op->count,
            "its result or the number of its arguments does not suit the function");
    for (int i = 1; i < type->count; i++)
        REQUIRE(pum_spv_operand_type(t->module, t->op, i) == type->operands[i],
                "argument %d has the wrong type", i);
    return PUM_OK;
}

static pum_status check_group_op(const typed *t, pum_error *error)
{
    const pum_spv_op *op = t->op;
    REQUIRE(definition(t, op->operands[0])->value == SpvScopeSubgroup,
            "its scope must be the subgroup");
    REQUIRE(op->count < 2 || op->roles[1] != 'l' ||
                (op->count > 3 ? op->operands[1] == SpvGroupOperationClusteredReduce
                               : op->operands[1] <= SpvGroupOperationExclusiveScan),
            "it has no operation %u with these operands", op->operands[1]);
    return PUM_OK;
}

static typed with_types(const pum_spv_module *module, const pum_spv_op *op)
{
    typed t = {module, op, .result = pum_spv_number_of(module, op->type)};
    for (int i = 0; i < 3 && i < op->count; i++) {
        t.types[i] = pum_spv_is_id(op->roles[i]) ? pum_spv_operand_type(module, op, i) : 0;
        t.in[i] = pum_spv_number_of(module, t.types[i]);
    }
    return t;
}

// `op` as if it had this code, and lacked its first operands.
static pum_spv_op inner_op(const pum_spv_op *op, uint32_t code, int skipped)
{
    pum_spv_op inner = *op;
    inner.code = (int)code;
    inner.operands += skipped;
    inner.roles += skipped;
    inner.count -= skipped;
    return inner;
}

pum_status pum_spv_check_instruction(const pum_spv_module *module, const pum_spv_op *op,
                                     pum_error *error)
{
    pum_spv_op inner;
    typed t = with_types(module, op);
    if (op->count > 2 && op->roles[1] == 'S' && op->code != SpvOpControlBarrier &&
        op->form->section == SPV_CODE)
        return check_atomic(&t, error);
    if (op->code >= SpvOpGroupNonUniformElect && op->code <= SpvOpGroupNonUniformQuadSwap)
        PUM_TRY(check_group_op(&t, error));
    switch (op->code) {
    case SpvOpSpecConstantOp:
        inner = inner_op(op, op->operands[0], 1);
        return pum_spv_check_instruction(module, &inner, error);
    case SpvOpExtInst:
        inner = inner_op(op, SpvOpExtInst, 2);
        t = with_types(module, &inner);
        REQUIRE(op->form->section != SPV_CODE || pum_spv_fits_glsl(&t, op->operands[1]),
                "the types of its result and its operands do not fit");
        return PUM_OK;
    case SpvOpStore:
        return check_write(&t, t.types[1], error);
    case SpvOpCopyMemory:
        return check_write(&t, pum_spv_pointee(module, t.types[1]), error);
    case SpvOpAccessChain:
    case SpvOpInBoundsAccessChain:
    case SpvOpPtrAccessChain:
        return check_access_chain(&t, error);
    case SpvOpArrayLength:
        return check_array_length(&t, error);
    case SpvOpCompositeExtract:
        return check_path(&t, 1, t.types[0], op->type, error);
    case SpvOpCompositeInsert:
        return check_path(&t, 2, op->type, t.types[0], error);
    case SpvOpVectorShuffle:
        return check_shuffle(&t, error);
    case SpvOpCompositeConstruct:
        return t.result.count > 1 ? check_vector_parts(&t, error) : PUM_OK;
    case SpvOpFunctionCall:
        return check_call(&t, error);
    case SpvOpControlBarrier:
        REQUIRE(definition(&t, op->operands[0])->value == SpvScopeWorkgroup ||
                    definition(&t, op->operands[0])->value == SpvScopeSubgroup,
                "its scope must be the workgroup or the subgroup");
        return PUM_OK;
    default:
        REQUIRE(pum_spv_fits_types(&t), "the types of its result and its operands do not fit");
        return PUM_OK;
    }
}
