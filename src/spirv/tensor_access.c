// The functions that read, write and measure tensors in their buffers. Each element has a guard of
// its own, so a run may cross the end of an axis.
#include "base/numbers.h"
#include "spirv/tensor_rewriter.h"

#define COMPUTE(code, type, ...)                                                                   \
    pum_spv_add(&r->e, SPV_PIECE_FUNCTIONS, SpvOp##code, type, SPV_LIST(__VA_ARGS__))

// One instruction on a tensor, within its function.
typedef struct access {
    const pum_spv_op *op;
    uint32_t types[3], parameters[3];  // The handle, the coordinates, and the value that is written
    int count;                         // or stands for what is out of bounds.
    uint32_t element;
    int64_t run;         // How many elements it moves, or 0 for one that is not in an array.
    uint32_t memory[2];  // A mask of memory operands, and its scope.
} access;

// Where an element lies, and whether that is within the tensor.
typedef struct place {
    uint32_t index, inside;
} place;

// The place of the element that is `ahead` of the coordinates along the last axis.
static place locate(rewriter *r, const access *a, const pum_spv_binding *binding, int64_t ahead)
{
    uint32_t type = pum_spv_part(r->module, a->types[1], 0);
    pum_spv_number number = pum_spv_number_of(r->module, type);
    place at = {word(r, ahead)};
    int64_t stride = 1;
    for (int axis = binding->rank - 1; axis >= 0; stride *= binding->shape[axis--], ahead = 0) {
        uint32_t given = COMPUTE(CompositeExtract, type, a->parameters[1], (uint32_t)axis);
        uint32_t narrow = number.bits == 32  ? given
                          : number.is_signed ? COMPUTE(SConvert, r->uint, given)
                                             : COMPUTE(UConvert, r->uint, given);
        int64_t room = pum_max(binding->shape[axis] - ahead, 0);
        uint32_t inside = number.bits == 64
                              ? COMPUTE(ULessThan, r->boolean, given, constant(r, type, room))
                              : COMPUTE(ULessThan, r->boolean, narrow, word(r, room));
        uint32_t step = COMPUTE(IMul, r->uint, narrow, word(r, stride));
        at.index = COMPUTE(IAdd, r->uint, at.index, step);
        at.inside = at.inside ? COMPUTE(LogicalAnd, r->boolean, at.inside, inside) : inside;
    }
    return at;
}

// Begins the block that runs if `condition` holds, and gives the label of what follows it.
static uint32_t begin_if(rewriter *r, uint32_t condition)
{
    uint32_t then = r->e.bound++, after = r->e.bound++;
    put(r, SPV_PIECE_FUNCTIONS, SpvOpSelectionMerge, SPV_LIST(after, 0));
    put(r, SPV_PIECE_FUNCTIONS, SpvOpBranchConditional, SPV_LIST(condition, then, after));
    put(r, SPV_PIECE_FUNCTIONS, SpvOpLabel, SPV_LIST(then));
    return after;
}

static pum_spv_list memory_operands(const access *a)
{
    return (pum_spv_list){a->memory, (a->memory[0] != 0) + (a->memory[1] != 0)};
}

static uint32_t read_element(rewriter *r, const access *a, const tensor *t, int64_t ahead)
{
    place at = locate(r, a, t->binding, ahead);
    uint32_t zero = word(r, 0), index = COMPUTE(Select, r->uint, at.inside, at.index, zero);
    uint32_t pointer = COMPUTE(AccessChain, t->pointer, t->buffer, zero, index);
    uint32_t value = r->e.bound++;
    pum_spv_put(&r->e, SPV_PIECE_FUNCTIONS, SpvOpLoad, SPV_LIST(t->stored, value, pointer),
                memory_operands(a));
    if (t->stored != a->element) {
        value = COMPUTE(UConvert, r->uint, value);
        value = COMPUTE(INotEqual, r->boolean, value, zero);
    }
    uint32_t outside =
        a->count > 2 ? a->parameters[2] : declare(r, SpvOpConstantNull, a->element, SPV_NOTHING);
    return COMPUTE(Select, a->element, at.inside, value, outside);
}

static void write_element(rewriter *r, const access *a, const tensor *t, int64_t ahead)
{
    uint32_t value = a->parameters[2], zero = word(r, 0);
    if (a->run)
        value = COMPUTE(CompositeExtract, a->element, value, (uint32_t)ahead);
    if (t->stored != a->element) {
        value = COMPUTE(Select, r->uint, value, word(r, 1), zero);
        value = COMPUTE(UConvert, t->stored, value);
    }
    place at = locate(r, a, t->binding, ahead);
    uint32_t after = begin_if(r, at.inside);
    uint32_t pointer = COMPUTE(AccessChain, t->pointer, t->buffer, zero, at.index);
    pum_spv_put(&r->e, SPV_PIECE_FUNCTIONS, SpvOpStore, SPV_LIST(pointer, value),
                memory_operands(a));
    put(r, SPV_PIECE_FUNCTIONS, SpvOpBranch, SPV_LIST(after));
    put(r, SPV_PIECE_FUNCTIONS, SpvOpLabel, SPV_LIST(after));
}

// Does the access to one tensor, and returns.
static void serve(rewriter *r, const access *a, const tensor *t)
{
    const pum_spv_op *op = a->op;
    uint32_t values[MAX_RUN], result;
    r->accesses += (int)pum_max(a->run, 1);
    if (op->code == SPV_OP_TENSOR_WRITE) {
        for (int i = 0; i < pum_max(a->run, 1); i++)
            write_element(r, a, t, i);
        put(r, SPV_PIECE_FUNCTIONS, SpvOpReturn, SPV_NOTHING);
        return;
    }
    if (op->code == SPV_OP_TENSOR_QUERY_SIZE) {
        uint64_t axis = pum_spv_definition(r->module, op->operands[1])->value;
        result = constant(r, op->type, t->binding->shape[axis]);
    } else if (!a->run) {
        result = read_element(r, a, t, 0);
    } else {
        for (int i = 0; i < a->run; i++)
            values[i] = read_element(r, a, t, i);
        result = pum_spv_add(&r->e, SPV_PIECE_FUNCTIONS, SpvOpCompositeConstruct, op->type,
                             (pum_spv_list){values, (int)a->run});
    }
    put(r, SPV_PIECE_FUNCTIONS, SpvOpReturnValue, SPV_LIST(result));
}

// Tensors that the entry point never reads or never writes are left out, so that they stay so.
static bool may_reach(const rewriter *r, const access *a, const tensor *t)
{
    const pum_spv_op *load = pum_spv_definition(r->module, a->op->operands[0]);
    const pum_spv_op *source =
        pum_spv_definition(r->module, load->code == SpvOpLoad ? load->operands[0] : 0);
    if (source->code == SpvOpVariable && source->operands[0] == SpvStorageClassUniformConstant &&
        source->result != t->variable)
        return false;
    return t->type == a->types[0] && (a->op->code != SPV_OP_TENSOR_READ || t->binding->reads) &&
           (a->op->code != SPV_OP_TENSOR_WRITE || t->binding->writes);
}

static uint32_t write_function(rewriter *r, access *a, uint32_t result)
{
    pum_spv_list signature = SPV_LIST(result, a->types[0], a->types[1], a->types[2]);
    signature.count = 1 + a->count;
    uint32_t type = pum_spv_unique_type(&r->e, SPV_PIECE_ADDITIONS, SpvOpTypeFunction, signature);
    uint32_t function = COMPUTE(Function, result, SpvFunctionControlInlineMask, type);
    for (int i = 0; i < a->count; i++)
        a->parameters[i] = pum_spv_add(&r->e, SPV_PIECE_FUNCTIONS, SpvOpFunctionParameter,
                                       a->types[i], SPV_NOTHING);
    pum_spv_add(&r->e, SPV_PIECE_FUNCTIONS, SpvOpLabel, 0, SPV_NOTHING);

    // Each tensor is served if the number is its own, but the last one in any case.
    const tensor *waiting = NULL;
    for (const tensor *t = r->tensors; t < r->tensors + r->count; t++) {
        if (!may_reach(r, a, t))
            continue;
        if (waiting) {
            uint32_t number = COMPUTE(CompositeExtract, r->uint, a->parameters[0], 0);
            uint32_t own = word(r, waiting->variable);
            uint32_t after = begin_if(r, COMPUTE(IEqual, r->boolean, number, own));
            serve(r, a, waiting);
            put(r, SPV_PIECE_FUNCTIONS, SpvOpLabel, SPV_LIST(after));
        }
        waiting = t;
    }
    if (waiting)
        serve(r, a, waiting);
    else
        put(r, SPV_PIECE_FUNCTIONS, SpvOpUnreachable, SPV_NOTHING);
    put(r, SPV_PIECE_FUNCTIONS, SpvOpFunctionEnd, SPV_NOTHING);
    return function;
}

// Fills in what a read or a write has beyond the handle, and the arguments of its call.
static pum_status describe_transfer(const rewriter *r, access *a, uint32_t *arguments,
                                    pum_error *error)
{
    const pum_spv_op *op = a->op;
    bool writes = op->code == SPV_OP_TENSOR_WRITE;
    int next = 2 + writes;
    uint32_t mask = next < op->count ? op->operands[next++] : 0;
    arguments[a->count++] = op->operands[1];
    if (writes || mask & SPV_TENSOR_OUT_OF_BOUNDS_VALUE)
        arguments[a->count++] = op->operands[writes ? 2 : next++];

    int scoped = writes ? SPV_TENSOR_MAKE_AVAILABLE : SPV_TENSOR_MAKE_VISIBLE;
    REQUIRE(op->count - next == !!(mask & scoped), "its scope is of the wrong direction");
    // These have the same order among memory operands, one bit higher.
    uint32_t shared = SPV_TENSOR_MAKE_AVAILABLE | SPV_TENSOR_MAKE_VISIBLE | SPV_TENSOR_NON_PRIVATE;
    a->memory[0] = (mask & shared) << 1;
    a->memory[1] = next < op->count ? op->operands[next] : 0;

    uint32_t moved = writes ? pum_spv_operand_type(r->module, op, 2) : op->type;
    const pum_spv_op *array = pum_spv_definition(r->module, moved);
    a->element = pum_spv_type_of(r->module, op->operands[0])->operands[0];
    if (array->code == SpvOpTypeArray)
        pum_spv_integer(r->module, array->operands[1], &a->run);
    if (a->run > MAX_RUN)
        return pum_fail(error, PUM_UNSUPPORTED, "it moves more than %d elements at once", MAX_RUN);
    return PUM_OK;
}

pum_status pum_spv_replace_access(rewriter *r, const pum_spv_op *op, pum_error *error)
{
    access a = {op, .count = 1};
    uint32_t arguments[3] = {op->operands[0]};
    if (op->code == SPV_OP_TENSOR_QUERY_SIZE) {
        const pum_spv_op *axis = pum_spv_definition(r->module, op->operands[1]);
        uint32_t rank = pum_spv_type_of(r->module, op->operands[0])->operands[1];
        REQUIRE(axis->known && axis->value < pum_spv_definition(r->module, rank)->value,
                "the tensor has no such axis");
    } else {
        PUM_TRY(describe_transfer(r, &a, arguments, error));
    }
    if (r->accesses++ > MAX_ACCESSES)
        return pum_fail(error, PUM_UNSUPPORTED, "the shader has too many accesses to tensors");
    for (int i = 0; i < a.count; i++)
        a.types[i] = pum_spv_definition(r->module, arguments[i])->type;
    uint32_t type = op->type
                        ? op->type
                        : pum_spv_unique_type(&r->e, SPV_PIECE_SCALARS, SpvOpTypeVoid, SPV_NOTHING);
    uint32_t function = write_function(r, &a, type),
             result = op->result ? op->result : r->e.bound++;
    pum_spv_put(&r->e, SPV_PIECE_CODE, SpvOpFunctionCall, SPV_LIST(type, result, function),
                (pum_spv_list){arguments, a.count});
    return PUM_OK;
}
