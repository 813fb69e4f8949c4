// The constants of a file. Wherever its elements are, a tensor is first brought to the form of
// `raw_data`, and from there to its carrier. Data that is fit for use stays where it is mapped.
#include "graph/dtype.h"
#include "import/onnx/load.h"

#include <string.h>

enum {
    TENSOR_DIMS = 1,
    TENSOR_TYPE = 2,
    TENSOR_FLOATS = 4,
    TENSOR_INT32S = 5,
    TENSOR_INT64S = 7,
    TENSOR_NAME = 8,
    TENSOR_RAW = 9,
    TENSOR_DOUBLES = 10,
    TENSOR_UINT64S = 11,
    TENSOR_LOCATION = 14,
};
enum { SPARSE_VALUES = 1, SPARSE_INDICES, SPARSE_DIMS };

// For elements that the file does not hold as they are needed. Tensors may share their bytes in
// another file, or be sparse, so the file's size does not bound these.
static void *derive(onnx_loader *loader, const onnx_tensor *tensor)
{
    int64_t bytes = pum_shape_count(&tensor->shape) * (int64_t)pum_dtype_size(tensor->dtype);
    return pum_onnx_load_spend(loader, PUM_QUOTA_CONSTANTS, bytes) ? ONNX_NEW(loader, char, bytes)
                                                                   : NULL;
}

static bool parse_shape(onnx_loader *loader, pum_proto message, int number, onnx_tensor *tensor)
{
    pum_proto_list dims = {message, (uint64_t)number, PUM_WIRE_VARINT};
    pum_shape shape = {0};
    for (uint64_t dim; pum_proto_next_item(&dims, &dim); shape.rank++) {
        if (shape.rank == PUM_MAX_RANK)
            return pum_onnx_load_refuse(loader, "the tensor '%s' has more than %d axes",
                                        tensor->name, PUM_MAX_RANK);
        shape.dims[shape.rank] = (int64_t)dim;
    }
    if (!pum_shape_is_valid(&shape))
        return pum_onnx_load_fail(loader, PUM_BAD_MODEL,
                                  "the tensor '%s' has the shape %s; no dimension may be negative, "
                                  "and a tensor has fewer than 2^31 elements",
                                  tensor->name, pum_shape_format(&shape).text);
    tensor->shape = shape;
    return true;
}

// The field that lists the elements of `type`, each in the low bits of an item.
static pum_proto_list typed_field(pum_proto message, onnx_type type)
{
    switch (type) {
    case ONNX_FLOAT:
        return (pum_proto_list){message, TENSOR_FLOATS, PUM_WIRE_FIXED32};
    case ONNX_DOUBLE:
        return (pum_proto_list){message, TENSOR_DOUBLES, PUM_WIRE_FIXED64};
    case ONNX_INT64:
        return (pum_proto_list){message, TENSOR_INT64S, PUM_WIRE_VARINT};
    case ONNX_UINT32:
    case ONNX_UINT64:
        return (pum_proto_list){message, TENSOR_UINT64S, PUM_WIRE_VARINT};
    default:
        return (pum_proto_list){message, TENSOR_INT32S, PUM_WIRE_VARINT};
    }
}

static const uint8_t *find_raw(onnx_loader *loader, pum_proto message, const onnx_tensor *tensor,
                               size_t count, size_t size)
{
    if (pum_proto_find(message, TENSOR_LOCATION).bits)
        return pum_onnx_find_external(loader, message, tensor->name, count * size);

    // Packed floats are raw data by another name.
    pum_proto_list list = typed_field(message, tensor->type);
    pum_bytes raw = pum_proto_find(message, TENSOR_RAW).content.rest;
    pum_bytes packed = pum_proto_find(message, list.number).content.rest;
    if (raw.size == count * size)
        return raw.data;
    if (raw.size == 0 && list.wire != PUM_WIRE_VARINT && packed.size == count * size)
        return packed.data;

    size_t found = raw.size ? raw.size : pum_proto_count_items(list) * size;
    if (found != count * size) {
        pum_onnx_load_fail(loader, PUM_BAD_MODEL, "the tensor '%s' needs %zu bytes, but has %zu",
                           tensor->name, count * size, found);
        return NULL;
    }
    uint8_t *bytes = ONNX_NEW(loader, uint8_t, found);
    uint64_t item;
    for (size_t at = 0; bytes && pum_proto_next_item(&list, &item); at += size)
        memcpy(bytes + at, &item, size);
    return bytes;
}

static void unpack_nibbles(const uint8_t *raw, size_t count, bool is_signed, uint8_t *out)
{
    int sign = is_signed ? 8 : 0;
    for (size_t i = 0; i < count; i++)
        out[i] = (uint8_t)(((raw[i / 2] >> 4 * (i % 2) & 15) ^ sign) - sign);
}

static const void *convert(onnx_loader *loader, const onnx_tensor *tensor, pum_dtype stored,
                           const uint8_t *raw)
{
    size_t count = (size_t)pum_shape_count(&tensor->shape), size = pum_dtype_size(tensor->dtype);
    bool packed = onnx_is_4_bit(tensor->type);
    if (stored == tensor->dtype && stored != PUM_BOOL && !packed && (uintptr_t)raw % size == 0)
        return raw;
    uint8_t *data = derive(loader, tensor);
    if (!data)
        return NULL;
    if (packed)
        unpack_nibbles(raw, count, tensor->type == ONNX_INT4, data);
    else
        pum_dtype_to_carrier(stored, raw, (int64_t)count, data);
    for (size_t i = 0; stored == PUM_BOOL && i < count; i++)
        data[i] = data[i] != 0;
    return data;
}

// Without `data` afterwards, the tensor has been refused or loading has failed.
void pum_onnx_parse_tensor(onnx_loader *loader, pum_proto message, onnx_tensor *out)
{
    static const int32_t nothing = 0;
    pum_dtype stored;
    *out = (onnx_tensor){.name = pum_onnx_load_text(loader, pum_proto_find(message, TENSOR_NAME)),
                         .type = (onnx_type)pum_proto_find(message, TENSOR_TYPE).bits};
    if (!pum_onnx_dtype_of(out->type, &stored)) {
        pum_onnx_load_refuse(loader, "the tensor '%s' has the type %s, which Pumice lacks",
                             out->name, pum_onnx_type_name(out->type));
        return;
    }
    out->dtype = pum_dtype_carrier(stored);
    if (!parse_shape(loader, message, TENSOR_DIMS, out))
        return;
    size_t count = (size_t)pum_shape_count(&out->shape);
    if (count == 0) {
        out->data = &nothing;
        return;
    }
    size_t items = onnx_is_4_bit(out->type) ? (count + 1) / 2 : count;
    const uint8_t *raw = find_raw(loader, message, out, items, pum_dtype_size(stored));
    out->data = raw ? convert(loader, out, stored, raw) : NULL;
}

// Sparse tensors ----------------------------------------------------------------------------------

// Each row of `indices` is one index into the flattened tensor, or one for each axis. -1 if it lies
// outside.
static int64_t sparse_position(const onnx_tensor *indices, int64_t row, const pum_shape *shape)
{
    pum_shape flat = PUM_SHAPE(pum_shape_count(shape));
    const pum_shape *bounds = indices->shape.rank == 1 ? &flat : shape;
    const int32_t *index = (const int32_t *)indices->data + row * bounds->rank;
    int64_t position = 0;
    for (int axis = 0; axis < bounds->rank; axis++) {
        if (index[axis] < 0 || index[axis] >= bounds->dims[axis])
            return -1;
        position = position * bounds->dims[axis] + index[axis];
    }
    return position;
}

static bool scatter(const onnx_tensor *values, const onnx_tensor *indices, const pum_shape *shape,
                    char *dense)
{
    int64_t count = pum_shape_count(&values->shape), size = (int64_t)pum_dtype_size(values->dtype);
    pum_shape expected =
        indices->shape.rank == 1 ? PUM_SHAPE(count) : PUM_SHAPE(count, shape->rank);
    if (indices->dtype != PUM_INT32 || !pum_shape_equal(&indices->shape, &expected))
        return false;
    for (int64_t i = 0; i < count; i++) {
        int64_t position = sparse_position(indices, i, shape);
        if (position < 0)
            return false;
        memcpy(dense + position * size, (const char *)values->data + i * size, (size_t)size);
    }
    return true;
}

void pum_onnx_parse_sparse_tensor(onnx_loader *loader, pum_proto message, onnx_tensor *out)
{
    onnx_tensor values, indices;
    pum_onnx_parse_tensor(loader, pum_proto_find(message, SPARSE_VALUES).content, &values);
    pum_onnx_parse_tensor(loader, pum_proto_find(message, SPARSE_INDICES).content, &indices);
    *out = (onnx_tensor){.name = values.name, .type = values.type, .dtype = values.dtype};
    if (!values.data || !indices.data || !parse_shape(loader, message, SPARSE_DIMS, out))
        return;
    char *dense = derive(loader, out);
    if (dense && !scatter(&values, &indices, &out->shape, dense))
        pum_onnx_load_fail(loader, PUM_BAD_MODEL,
                           "the indices of the sparse tensor '%s' do not fit its shape, %s",
                           out->name, pum_shape_format(&out->shape).text);
    out->data = dense;
}
