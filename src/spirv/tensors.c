// A tensor's type becomes a struct that holds a number, and its variable a private one that holds
// its own. So handles are still loaded and passed to functions, and the code around them stays as
// it is. Each instruction on a tensor becomes the call of a new function, which picks a buffer by
// that number. Once a driver has inlined the calls, the number is a constant.
#include "spirv/tensors.h"

#include "spirv/tensor_rewriter.h"

#include <string.h>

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
    if (op->code >= SPV_OP_TENSOR_READ && op->code <= SPV_OP_TENSOR_QUERY_SIZE)
        return pum_spv_replace_access(r, op, error);
    if (op->code == SpvOpEntryPoint) {
        copy_entry_point(r, op);
    } else if (pum_spv_is_note(op) && points_to_tensor(r, pum_spv_operand_type(r->module, op, 0))) {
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
