// Types, and the constants that a module spells out. Those are trees in which any branch may be
// null, repeated or shared, so they are expanded only as far as the loader's budget goes.
#include "base/numbers.h"
#include "import/vgf/tosa/graph.h"

#include <inttypes.h>
#include <string.h>

enum { ENCODING_BFLOAT16 = 0 };

static pum_dtype read_scalar_type(vgf_loader *loader, const pum_spv_op *type)
{
    if (type->code == SpvOpTypeBool)
        return PUM_BOOL;
    if (!pum_vgf_expect(loader, type->code == SpvOpTypeInt || type->code == SpvOpTypeFloat,
                        "an %s stands where a tensor or a number should",
                        pum_spv_op_name(type->code)))
        return PUM_FLOAT32;
    uint32_t bits = type->operands[0];
    if (type->code == SpvOpTypeInt && (bits == 8 || bits == 16))
        return bits == 8 ? PUM_INT8 : PUM_INT16;
    if (type->code == SpvOpTypeInt && (bits == 32 || bits == 64))
        return bits == 32 ? PUM_INT32 : TOSA_INT48;
    if (type->code == SpvOpTypeFloat && type->count == 1 && (bits == 16 || bits == 32))
        return bits == 16 ? PUM_FLOAT16 : PUM_FLOAT32;
    if (type->code == SpvOpTypeFloat && bits == 16 && type->operands[1] == ENCODING_BFLOAT16)
        return PUM_BFLOAT16;
    pum_vgf_fail(loader, PUM_UNSUPPORTED,
                 "Pumice lacks the type %s%" PRIu32 ". Convert the model with fp16 or int8",
                 type->code == SpvOpTypeInt ? "int" : "fp", bits);
    return PUM_FLOAT32;
}

static bool is_repeated(const pum_spv_op *constant)
{
    return constant->code == SPV_OP_CONSTANT_REPLICATE ||
           constant->code == SPV_OP_SPEC_CONSTANT_REPLICATE;
}

static bool is_composite(const pum_spv_op *constant)
{
    return constant->code == SpvOpConstantComposite || constant->code == SpvOpSpecConstantComposite;
}

// Zero stands for a free dimension, as nothing else can.
static pum_dim read_extent(const pum_spv_module *module, const pum_spv_op *dims, int axis)
{
    int64_t extent = 0;
    pum_spv_integer(module, pum_spv_constant_part(module, dims, (uint32_t)axis)->result, &extent);
    return extent > 0 ? extent : -1;
}

tosa_tensor pum_tosa_read_type(vgf_loader *loader, const pum_spv_module *module, uint32_t id)
{
    const pum_spv_op *type = pum_spv_definition(module, id);
    if (type->code != SPV_OP_TYPE_TENSOR)
        return (tosa_tensor){read_scalar_type(loader, type)};

    tosa_tensor tensor = {read_scalar_type(loader, pum_spv_definition(module, type->operands[0])),
                          {-1}};
    int64_t rank = 0;
    if (type->count < 2 ||
        !pum_vgf_expect(
            loader,
            pum_spv_integer(module, type->operands[1], &rank) && rank >= 0 && rank < PUM_MAX_RANK,
            "a tensor has %" PRId64 " axes, and at most %d are possible", rank, PUM_MAX_RANK - 1))
        return tensor;
    tensor.shape.rank = (int)rank;
    const pum_spv_op *dims = pum_spv_definition(module, type->count > 2 ? type->operands[2] : 0);
    for (int axis = 0; axis < rank; axis++)
        tensor.shape.dims[axis] = read_extent(module, dims, axis);
    return tensor;
}

typedef struct expansion {
    vgf_loader *loader;
    const pum_spv_module *module;
    const pum_shape *shape;
    size_t size;  // Of an element.
} expansion;

// Writes the elements of the axes from `axis` on, into zeros.
static void expand(const expansion *x, uint32_t id, int axis, uint8_t *out)
{
    const pum_spv_op *constant = pum_spv_definition(x->module, id);
    if (constant->code == SpvOpConstantNull)
        return;
    if (axis == x->shape->rank) {
        pum_vgf_expect(x->loader, constant->known, "an element of a constant is no number");
        for (size_t i = 0; i < x->size; i++)
            out[i] = (uint8_t)(constant->value >> 8 * i);
        return;
    }
    pum_dim extent = x->shape->dims[axis];
    size_t step = (size_t)pum_shape_product(x->shape, axis + 1, x->shape->rank) * x->size;
    pum_vgf_expect(
        x->loader, is_repeated(constant) || (is_composite(constant) && constant->count == extent),
        "a constant does not have the shape of its type, %s", pum_shape_format(x->shape).text);
    for (pum_dim i = 0; i < extent && x->loader->status == PUM_OK; i++) {
        if (i > 0 && is_repeated(constant))
            memcpy(out + (size_t)i * step, out, step);
        else
            expand(x, constant->operands[i], axis + 1, out + (size_t)i * step);
    }
}

tosa_tensor pum_tosa_read_constant(vgf_loader *loader, const pum_spv_module *module, uint32_t id)
{
    tosa_tensor tensor = pum_tosa_read_type(loader, module, pum_spv_definition(module, id)->type);
    if (!pum_vgf_expect(loader, pum_shape_is_valid(&tensor.shape), "a constant has no valid shape"))
        return tensor;
    uint32_t inner = id;
    for (int axis = 0; axis < tensor.shape.rank; axis++)
        if (is_repeated(pum_spv_definition(module, inner)))
            inner = pum_spv_definition(module, inner)->operands[0];
    const pum_spv_op *element = pum_spv_definition(module, inner);
    tensor.uniform = element->known || element->code == SpvOpConstantNull;

    pum_shape stored = tensor.uniform ? (pum_shape){0} : tensor.shape;
    expansion x = {loader, module, &stored, pum_dtype_size(tensor.dtype)};
    uint8_t *data = pum_vgf_alloc(loader, pum_shape_count(&stored), x.size);
    if (data)
        expand(&x, tensor.uniform ? inner : id, 0, data);
    tensor.data = data;
    return tensor;
}
