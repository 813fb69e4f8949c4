// The members of an alias group share no memory here. Reading one after another was written is a
// formula on the latter's elements, which mostly comes to nothing, and fuses where it does not.
#include "import/vgf/compute.h"

#include "base/numbers.h"
#include "graph/dtype.h"
#include "import/formulas.h"
#include "import/spell.h"

#include <inttypes.h>

// Bits --------------------------------------------------------------------------------------------

enum {
    HALF_SIGN = 0x8000,
    HALF_LEAST_NORMAL = 0x400,
    HALF_INFINITY = 0x7C00,
    HALF_SHIFT = 13,          // Between the two mantissas.
    HALF_REBIAS = 112 << 10,  // Between the two exponents. Infinity is twice as far.
};

static pum_id shifted(pum_builder *b, pum_id x, int left)
{
    return left ? pum_spell_with(b, PUM_FN_SHIFT, x, left) : x;
}

static pum_id masked(pum_builder *b, pum_id x, int32_t mask)
{
    return pum_spell_with(b, PUM_FN_AND, x, mask);
}

static pum_id if_below(pum_builder *b, pum_id x, int32_t limit, pum_id yes, pum_id no)
{
    return pum_build_select(b, pum_spell_with(b, PUM_FN_LESS, x, limit), yes, no);
}

static pum_id bitcast(pum_builder *b, pum_id x)
{
    return pum_build_unary(b, PUM_FN_BITCAST, x);
}

static pum_id half_to_bits(pum_builder *b, pum_id half)
{
    pum_id x = pum_build_cast(b, half, PUM_FLOAT32), bits = bitcast(b, x);
    pum_id size = shifted(b, masked(b, bits, INT32_MAX), -HALF_SHIFT);
    pum_id normal = pum_spell_with(b, PUM_FN_SUB, size, HALF_REBIAS);
    pum_id tiny = affine(b, pum_build_unary(b, PUM_FN_ABS, x), 0x1p24f, 0);
    size = if_below(b, normal, HALF_LEAST_NORMAL, pum_build_cast(b, tiny, PUM_INT32),
                    if_below(b, normal, HALF_INFINITY, normal, masked(b, size, HALF_SIGN - 1)));
    return pum_build_binary(b, PUM_FN_OR, size, masked(b, shifted(b, bits, -16), HALF_SIGN));
}

static pum_id half_from_bits(pum_builder *b, pum_id bits)
{
    pum_id size = masked(b, bits, HALF_SIGN - 1);
    pum_id normal = pum_spell_with(b, PUM_FN_ADD, size, HALF_REBIAS);
    pum_id wide = if_below(b, size, HALF_INFINITY, normal,
                           pum_spell_with(b, PUM_FN_ADD, size, 2 * HALF_REBIAS));
    pum_id tiny = affine(b, pum_build_cast(b, size, PUM_FLOAT32), 0x1p-24f, 0);
    wide = if_below(b, size, HALF_LEAST_NORMAL, bitcast(b, tiny), shifted(b, wide, HALF_SHIFT));
    wide = pum_build_binary(b, PUM_FN_OR, wide, shifted(b, masked(b, bits, HALF_SIGN), 16));
    return pum_build_cast(b, bitcast(b, wide), PUM_FLOAT16);
}

// An int32 whose low bits are those of an element of `dtype`.
static pum_id to_bits(pum_builder *b, pum_id x, pum_dtype dtype)
{
    if (dtype == PUM_FLOAT32 || dtype == PUM_BFLOAT16)
        return shifted(b, bitcast(b, x), dtype == PUM_BFLOAT16 ? -16 : 0);
    return dtype == PUM_FLOAT16 ? half_to_bits(b, x) : pum_build_cast(b, x, PUM_INT32);
}

static pum_id from_bits(pum_builder *b, pum_id bits, pum_dtype dtype)
{
    if (dtype == PUM_FLOAT32 || dtype == PUM_BFLOAT16)
        return bitcast(b, shifted(b, bits, dtype == PUM_BFLOAT16 ? 16 : 0));
    return dtype == PUM_FLOAT16
               ? half_from_bits(b, bits)
               : pum_build_cast(b, pum_spell_wrap(b, bits, dtype), pum_dtype_carrier(dtype));
}

// Bytes -------------------------------------------------------------------------------------------

// How many bytes each element of a value stands for: 64 bits are two of them.
static int bytes_of_part(pum_dtype dtype)
{
    return (int)pum_min((int64_t)pum_dtype_size(dtype), 4);
}

static pum_id as_rows(pum_builder *b, pum_id x, int64_t length)
{
    return pum_build_reshape(b, x, PUM_SHAPE(count_of(b, x) / pum_max(length, 1), length));
}

static pum_id to_bytes(pum_builder *b, pum_id x, pum_dtype dtype)
{
    static const int32_t shifts[] = {0, -8, -16, -24};
    pum_id each = pum_build_constant(b, PUM_INT32, PUM_SHAPE(bytes_of_part(dtype)), shifts);
    pum_id bytes = pum_build_binary(b, PUM_FN_SHIFT, as_rows(b, to_bits(b, x, dtype), 1), each);
    return pum_build_cast(b, masked(b, bytes, UINT8_MAX), PUM_UINT8);
}

static pum_id from_bytes(pum_builder *b, pum_id bytes, pum_dtype dtype)
{
    int size = bytes_of_part(dtype);
    pum_id rows = as_rows(b, bytes, size), bits = PUM_NONE;
    for (int i = 0; i < size; i++) {
        pum_id byte = pum_build_cast(b, pum_build_slice(b, rows, 1, i, 1, 1), PUM_INT32);
        bits = i ? pum_build_binary(b, PUM_FN_OR, bits, shifted(b, byte, 8 * i)) : byte;
    }
    return from_bits(b, bits, dtype);
}

// Views -------------------------------------------------------------------------------------------

// A graph holds most types as memory does. Its booleans do too, but a shader's may be any byte.
static bool is_held_as_it_is(pum_dtype dtype)
{
    return dtype != PUM_BOOL &&
           (int)pum_dtype_size(pum_dtype_carrier(dtype)) == bytes_of_part(dtype);
}

static pum_dtype memory_dtype(const vgf_view *view)
{
    pum_dtype dtype = view->resource->dtype;
    return is_held_as_it_is(dtype) ? pum_dtype_carrier(dtype) : PUM_UINT8;
}

static pum_shape shape_of_elements(const vgf_view *view)
{
    pum_value_info info = {0};
    pum_vgf_describe(view->resource->dtype, &view->shape, &info);
    return pum_vgf_declared_shape(&info);
}

// The bytes from one index of `axis` to the next.
static int64_t stride_at(const vgf_view *view, int axis)
{
    int64_t elements = pum_shape_product(&view->shape, axis + 1, view->shape.rank);
    return view->strided ? view->resource->strides[axis]
                         : elements * (int64_t)pum_dtype_size(view->resource->dtype);
}

// How many of those it fills. Axis -1 stands for the whole.
static int64_t filled_at(const vgf_view *view, int axis)
{
    return axis + 1 < view->shape.rank ? view->shape.dims[axis + 1] * stride_at(view, axis + 1)
                                       : (int64_t)pum_dtype_size(view->resource->dtype);
}

int64_t pum_vgf_count_bytes(const vgf_view *view)
{
    return filled_at(view, -1);
}

vgf_view pum_vgf_view_of(const pum_builder *b, const vgf_resource *resource, pum_id value)
{
    vgf_view view = {resource, resource->shape, resource->has_strides};
    pum_shape shape = pum_build_shape(b, value);
    for (int axis = 0; axis < view.shape.rank; axis++)
        if (view.shape.dims[axis] < 0)
            view.shape.dims[axis] = pum_max(shape.dims[axis], 1);
    return view;
}

pum_id pum_vgf_to_memory(pum_builder *b, const vgf_view *view, pum_id elements)
{
    pum_dtype dtype = view->resource->dtype;
    pum_id x = is_held_as_it_is(dtype) ? elements : to_bytes(b, elements, dtype);
    int64_t unit = (int64_t)pum_dtype_size(memory_dtype(view));
    for (int axis = view->shape.rank - 1; view->strided && axis >= 0; axis--) {
        pum_pad_attrs gap = {.after[1] = (stride_at(view, axis) - filled_at(view, axis)) / unit};
        x = pum_build_pad(b, as_rows(b, x, filled_at(view, axis) / unit), &gap);
    }
    return x;
}

pum_tensor pum_vgf_memory_type(const vgf_view *view)
{
    pum_dtype dtype = memory_dtype(view);
    pum_shape shape = PUM_SHAPE(pum_vgf_count_bytes(view) / (int64_t)pum_dtype_size(dtype));
    if (!view->strided && is_held_as_it_is(view->resource->dtype))
        shape = shape_of_elements(view);
    return pum_tensor_of_shape(dtype, &shape, NULL);
}

pum_id pum_vgf_from_memory(pum_builder *b, const vgf_view *view, pum_id memory)
{
    pum_dtype dtype = view->resource->dtype;
    int64_t unit = (int64_t)pum_dtype_size(memory_dtype(view));
    for (int axis = 0; view->strided && axis < view->shape.rank; axis++)
        memory = pum_build_slice(b, as_rows(b, memory, stride_at(view, axis) / unit), 1, 0,
                                 filled_at(view, axis) / unit, 1);
    return pum_build_reshape(b, is_held_as_it_is(dtype) ? memory : from_bytes(b, memory, dtype),
                             shape_of_elements(view));
}

// Alias groups ------------------------------------------------------------------------------------

pum_id pum_vgf_reinterpret(vgf_emitter *e, pum_id value, int from, int to)
{
    pum_builder *b = e->b;
    const vgf_resource *resources = e->model->file.resources;
    vgf_view written = pum_vgf_view_of(b, &resources[from], value);
    vgf_view read = pum_vgf_view_of(b, &resources[to], value);
    if (b->status != PUM_OK || !pum_shape_is_valid(&read.shape) ||
        pum_vgf_count_bytes(&written) != pum_vgf_count_bytes(&read))
        return pum_build_fail(
            b, PUM_BAD_INPUT,
            "resources %d and %d share their memory, but have the shapes %s and %s", from, to,
            pum_shape_format(&written.shape).text, pum_shape_format(&read.shape).text);
    if (written.resource->dtype == read.resource->dtype && !written.strided && !read.strided)
        return pum_build_reshape(b, value, shape_of_elements(&read));

    pum_id memory = pum_vgf_to_memory(b, &written, value);
    if (memory_dtype(&written) != memory_dtype(&read))
        memory = from_bytes(b, to_bytes(b, memory, memory_dtype(&written)), memory_dtype(&read));
    return pum_vgf_from_memory(b, &read, memory);
}

bool pum_vgf_check_strides(vgf_loader *loader, const vgf_resource *resource, int index)
{
    int64_t size = (int64_t)pum_dtype_size(resource->dtype), least = size;
    for (int axis = resource->shape.rank - 1; resource->has_strides && axis >= 0; axis--) {
        int64_t stride = resource->strides[axis];
        if (!pum_vgf_expect(loader, stride >= least && stride % size == 0 && stride <= INT32_MAX,
                            "resource %d has a stride of %" PRId64
                            " bytes along axis %d; it must be "
                            "a multiple of %" PRId64 ", at least %" PRId64 " and below 2^31",
                            index, stride, axis, size, least))
            return false;
        least = stride * pum_max(resource->shape.dims[axis], 1);
    }
    return true;
}

// Free dimensions must be the same ones, and are taken to be 1 here.
static bool check_member(vgf_loader *loader, const vgf_file *file, int index)
{
    int first = file->resources[index].memory;
    vgf_view views[2];
    bool alike = true;
    for (int i = 0; i < 2; i++) {
        const vgf_resource *own = &file->resources[i ? index : first];
        const pum_shape *other = &file->resources[i ? first : index].shape;
        views[i] = (vgf_view){own, own->shape, own->has_strides};
        for (int axis = 0; axis < own->shape.rank; axis++) {
            alike &= own->shape.dims[axis] >= 0 || other->rank == own->shape.rank;
            if (own->shape.dims[axis] < 0)
                views[i].shape.dims[axis] = pum_max(other->dims[axis], 1);
        }
        alike &= pum_shape_is_valid(&views[i].shape);
    }
    int64_t group = views[0].resource->alias_group;
    return pum_vgf_expect(loader,
                          views[0].resource->constant == VGF_NONE &&
                              views[1].resource->constant == VGF_NONE,
                          "alias group %" PRId64 " holds a constant", group) &&
           pum_vgf_expect(
               loader, alike && pum_vgf_count_bytes(&views[0]) == pum_vgf_count_bytes(&views[1]),
               "alias group %" PRId64 " is inconsistent: resource %d is %s of shape %s, and "
               "resource %d is %s of shape %s, which do not take the same number of bytes",
               group, first, pum_dtype_name(views[0].resource->dtype),
               pum_shape_format(&views[0].resource->shape).text, index,
               pum_dtype_name(views[1].resource->dtype),
               pum_shape_format(&views[1].resource->shape).text);
}

static bool check_inputs(vgf_loader *loader, const vgf_file *file)
{
    bool *fed = VGF_NEW(loader, bool, file->resource_count);
    for (int i = 0; fed && i < file->inputs.count; i++) {
        const vgf_resource *resource = &file->resources[file->inputs.items[i].resource];
        pum_vgf_expect(loader, !fed[resource->memory] || resource->alias_group == VGF_NONE,
                       "alias group %" PRId64
                       " is inconsistent: it holds two of the model's inputs",
                       resource->alias_group);
        fed[resource->memory] = true;
    }
    return loader->status == PUM_OK;
}

bool pum_vgf_check_aliases(vgf_loader *loader, const vgf_file *file)
{
    for (int i = 0; i < file->resource_count; i++) {
        const vgf_resource *resource = &file->resources[i];
        if (resource->memory != i &&
            !(pum_vgf_check_strides(loader, &file->resources[resource->memory], resource->memory) &&
              pum_vgf_check_strides(loader, resource, i) && check_member(loader, file, i)))
            return false;
    }
    return check_inputs(loader, file);
}
