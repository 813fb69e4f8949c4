// A tensor's type becomes a struct that holds a number, and its variable a private one that holds
// its own. So handles are still loaded and passed to functions, and the code around them stays as
// it is. Each instruction on a tensor becomes the call of a new function, which picks a buffer by
// that number. Once a driver has inlined the calls, the number is a constant.
#include "spirv/tensors.h"

#include "base/numbers.h"
#include "spirv/check.h"
#include "spirv/editor.h"

#include <string.h>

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

static uint32_t constant(rewriter *r, uint32_t type, int64_t value)
{
    pum_spv_list words = SPV_LIST((uint32_t)value, 0);
    words.count = pum_spv_number_of(r->module, type).bits == 64 ? 2 : 1;
    return pum_spv_add(&r->e, SPV_PIECE_SCALARS, SpvOpConstant, type, words);
}

static uint32_t word(rewriter *r, int64_t value)
{
    return constant(r, r->uint, value);
}

static uint32_t declare(rewriter *r, int code, uint32_t type, pum_spv_list operands)
{
    return pum_spv_add(&r->e, SPV_PIECE_ADDITIONS, code, type, operands);
}

static void put(rewriter *r, pum_spv_piece piece, int code, pum_spv_list words)
{
    pum_spv_put(&r->e, piece, code, words, SPV_NOTHING);
}

// The new functions -------------------------------------------------------------------------------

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
    a->memory[0] = (mask & ~3u) << 1;  // The upper bits have the same order in both masks.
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

static pum_status replace_access(rewriter *r, const pum_spv_op *op, pum_error *error)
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

// The buffers -------------------------------------------------------------------------------------

static void require_storage(rewriter *r, int bytes)
{
    uint32_t version = r->module->version;
    if (version < 0x10300)
        pum_spv_require_extension(&r->e, "SPV_KHR_storage_buffer_storage_class");
    if (bytes == 2 && version < 0x10300)
        pum_spv_require_extension(&r->e, "SPV_KHR_16bit_storage");
    if (bytes == 1 && version < 0x10500)
        pum_spv_require_extension(&r->e, "SPV_KHR_8bit_storage");
    if (bytes < 4)
        pum_spv_require(&r->e, bytes == 1 ? SpvCapabilityStorageBuffer8BitAccess
                                          : SpvCapabilityStorageBuffer16BitAccess);
}

static void declare_buffer(rewriter *r, tensor *t)
{
    const uint32_t storage = SpvStorageClassStorageBuffer;
    uint32_t element = pum_spv_definition(r->module, t->type)->operands[0];
    int bytes = (pum_spv_number_of(r->module, element).bits + 7) / 8;
    require_storage(r, bytes);
    t->stored = t->binding->dtype == PUM_BOOL
                    ? pum_spv_unique_type(&r->e, SPV_PIECE_SCALARS, SpvOpTypeInt, SPV_LIST(8, 0))
                    : element;
    t->pointer = declare(r, SpvOpTypePointer, 0, SPV_LIST(storage, t->stored));
    uint32_t array = declare(r, SpvOpTypeRuntimeArray, 0, SPV_LIST(t->stored));
    uint32_t block = declare(r, SpvOpTypeStruct, 0, SPV_LIST(array));
    uint32_t pointer = declare(r, SpvOpTypePointer, 0, SPV_LIST(storage, block));
    put(r, SPV_PIECE_ADDITIONS, SpvOpVariable, SPV_LIST(pointer, t->buffer, storage));
    put(r, SPV_PIECE_PREAMBLE, SpvOpDecorate,
        SPV_LIST(array, SpvDecorationArrayStride, (uint32_t)bytes));
    put(r, SPV_PIECE_PREAMBLE, SpvOpDecorate, SPV_LIST(block, SpvDecorationBlock));
    put(r, SPV_PIECE_PREAMBLE, SpvOpMemberDecorate, SPV_LIST(block, 0, SpvDecorationOffset, 0));
}

static bool points_to_tensor(const rewriter *r, uint32_t type)
{
    return pum_spv_innermost(r->module, pum_spv_pointee(r->module, type))->code ==
           SPV_OP_TYPE_TENSOR;
}

static bool is_tensor_variable(const rewriter *r, const pum_spv_op *op)
{
    return op->code == SpvOpVariable && op->operands[0] == SpvStorageClassUniformConstant &&
           points_to_tensor(r, op->type);
}

static pum_status add_tensor(rewriter *r, const pum_spv_kernel *kernel, const pum_spv_op *variable,
                             pum_error *error)
{
    const pum_spv_module *module = r->module;
    const pum_spv_op *type = pum_spv_definition(module, pum_spv_pointee(module, variable->type));
    if (type->code != SPV_OP_TYPE_TENSOR || r->count == MAX_TENSORS)
        return pum_fail(error, PUM_UNSUPPORTED,
                        "Pumice binds up to %d tensors, and no arrays of them", MAX_TENSORS);
    uint32_t set = 0, number = 0;
    pum_spv_decoration(module, variable->result, PUM_SPV_WHOLE, SpvDecorationDescriptorSet, &set);
    pum_spv_decoration(module, variable->result, PUM_SPV_WHOLE, SpvDecorationBinding, &number);
    uint64_t rank = type->count > 1 ? pum_spv_definition(module, type->operands[1])->value : 0;
    for (const pum_spv_binding *b = kernel->bindings; b < kernel->bindings + kernel->binding_count;
         b++)
        if (b->set == set && b->number == number && b->kind == PUM_SPV_TENSOR &&
            (uint64_t)b->rank == rank && b->dtype == pum_spv_dtype_of(module, type->operands[0]))
            r->tensors[r->count++] = (tensor){variable->result, type->result, b, r->e.bound++};
    return PUM_OK;
}

// The module's own instructions -------------------------------------------------------------------

static void copy_entry_point(rewriter *r, const pum_spv_op *op)
{
    uint32_t buffers[MAX_TENSORS];
    int count = r->module->version >= 0x10400 ? r->count : 0;
    for (int i = 0; i < count; i++)
        buffers[i] = r->tensors[i].buffer;
    pum_spv_put(&r->e, SPV_PIECE_PREAMBLE, op->code, pum_spv_words_of(r->module, op),
                (pum_spv_list){buffers, count});
}

// What is said of a tensor's variable goes to its buffer.
static void move_note(rewriter *r, const pum_spv_op *op)
{
    for (const tensor *t = r->tensors; t < r->tensors + r->count; t++)
        if (t->variable == op->operands[0])
            pum_spv_put(&r->e, SPV_PIECE_PREAMBLE, op->code, SPV_LIST(t->buffer),
                        (pum_spv_list){op->operands + 1, op->count - 1});
}

static bool declares_tensors(const pum_spv_op *op)
{
    return (op->code == SpvOpCapability && op->operands[0] >= SPV_CAPABILITY_TENSORS &&
            op->operands[0] <= SPV_CAPABILITY_TENSOR_ARRAY_NON_UNIFORM_INDEXING) ||
           (op->code == SpvOpExtension && strcmp(pum_spv_string(op, 0), "SPV_ARM_tensors") == 0);
}

static pum_spv_piece piece_for(const pum_spv_op *op, bool in_code)
{
    int section = op->form->section;
    if (op->code >= SpvOpTypeVoid && op->code <= SpvOpTypeInt)
        return SPV_PIECE_SCALARS;
    return section == SPV_CAPABILITIES  ? SPV_PIECE_CAPABILITIES
           : section == SPV_EXTENSIONS  ? SPV_PIECE_EXTENSIONS
           : section < SPV_DECLARATIONS ? SPV_PIECE_PREAMBLE
           : in_code                    ? SPV_PIECE_CODE
                                        : SPV_PIECE_DECLARATIONS;
}

static pum_status copy_op(rewriter *r, const pum_spv_op *op, pum_spv_piece piece, pum_error *error)
{
    const uint32_t private = SpvStorageClassPrivate;
    bool is_note = op->form->section == SPV_NAMES || op->form->section == SPV_DECORATIONS;
    if (op->code >= SPV_OP_TENSOR_READ && op->code <= SPV_OP_TENSOR_QUERY_SIZE)
        return replace_access(r, op, error);
    if (op->code == SpvOpEntryPoint) {
        copy_entry_point(r, op);
    } else if (is_note && points_to_tensor(r, pum_spv_operand_type(r->module, op, 0))) {
        move_note(r, op);
    } else if (op->code == SPV_OP_TYPE_TENSOR) {
        put(r, piece, SpvOpTypeStruct, SPV_LIST(op->result, r->uint));
    } else if (op->code == SpvOpTypePointer && op->operands[0] == SpvStorageClassUniformConstant &&
               points_to_tensor(r, op->result)) {
        put(r, piece, op->code, SPV_LIST(op->result, private, op->operands[1]));
    } else if (is_tensor_variable(r, op)) {
        uint32_t handle =
            pum_spv_add(&r->e, piece, SpvOpConstantComposite, pum_spv_pointee(r->module, op->type),
                        SPV_LIST(word(r, op->result)));
        put(r, piece, op->code, SPV_LIST(op->type, op->result, private, handle));
    } else if (!declares_tensors(op) && piece != SPV_PIECE_SCALARS) {
        put(r, piece, op->code, pum_spv_words_of(r->module, op));
    }
    return PUM_OK;
}

static pum_status rewrite(rewriter *r, const pum_spv_kernel *kernel, pum_error *error)
{
    const pum_spv_op *first = r->module->ops, *end = first + r->module->op_count, *op;
    for (op = first; op < end; op++) {
        if (piece_for(op, false) == SPV_PIECE_SCALARS)
            put(r, SPV_PIECE_SCALARS, op->code, pum_spv_words_of(r->module, op));
        if (is_tensor_variable(r, op))
            PUM_TRY(add_tensor(r, kernel, op, error));
    }
    r->uint = pum_spv_unique_type(&r->e, SPV_PIECE_SCALARS, SpvOpTypeInt, SPV_LIST(32, 0));
    r->boolean = pum_spv_unique_type(&r->e, SPV_PIECE_SCALARS, SpvOpTypeBool, SPV_NOTHING);

    for (op = first; op < end && op->code != SpvOpFunction; op++)
        PUM_TRY(pum_spv_locate(copy_op(r, op, piece_for(op, false), error), op, error));
    for (int i = 0; i < r->count; i++)
        declare_buffer(r, &r->tensors[i]);
    for (; op < end; op++)
        PUM_TRY(pum_spv_locate(copy_op(r, op, SPV_PIECE_CODE, error), op, error));
    return PUM_OK;
}

pum_status pum_spv_replace_tensors(const pum_spv_module *module, const pum_spv_kernel *kernel,
                                   pum_arena *arena, pum_error *error, pum_spv_module *out)
{
    rewriter r = {{module, .bound = module->bound}, module};
    pum_status status = rewrite(&r, kernel, error);
    if (status == PUM_OK)
        return pum_spv_finish_editing(&r.e, arena, error, out);
    pum_arena_release(&r.e.arena);
    return status;
}
