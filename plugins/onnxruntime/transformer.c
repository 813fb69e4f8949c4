// What language models add to the products: attention, and weights that come packed.
#include "writer.h"

#include <math.h>

// Attention ---------------------------------------------------------------------------------------

static const char *counting(writer *w, shape dims)
{
    int32_t *data = NEW(w->memory, int32_t, shape_count(dims));
    for (int64_t i = 0, count = shape_count(dims); data && i < count; i++)
        data[i] = (int32_t)i;
    return onnx_constant(&w->onnx, ONNX_INT32, dims, data);
}

static const char *causal_mask(writer *w, value position, int64_t queries, int64_t keys)
{
    const char *first = clip(w, use_at(w, position, 0), ONNX_INT32, 0, (double)(keys - 1));
    const char *last_seen = OP("Add", counting(w, SHAPE(queries, 1)), first);
    const char *hidden = OP("Less", last_seen, counting(w, SHAPE(keys))), *never = FLOAT(-INFINITY);
    return OP("Where", hidden, never, FLOAT(0));
}

const char *write_attention(writer *w, const node *n)
{
    const char *in[3];
    shape dims[3];
    for (int i = 0; i < 3; i++) {
        dims[i] = shape_of(w->g, n->inputs[i]);
        in[i] = use_as(w, n->inputs[i], ONNX_FLOAT, dims[i]);
    }
    const char *scores = OP("MatMul", in[0], swap_last_axes(w, in[1], dims[1].rank));
    scores = OP("Mul", scores, FLOAT(number(n, "scale")));
    bool masked = n->input_count > 3, causal = number(n, "causal") != 0;
    if (causal)
        scores = OP("Add", scores,
                    causal_mask(w, n->inputs[3], dims[0].dims[dims[0].rank - 2],
                                dims[1].dims[dims[1].rank - 2]));
    else if (masked)
        scores =
            OP("Add", scores, use_as(w, n->inputs[3], ONNX_FLOAT, shape_of(w->g, n->inputs[3])));
    const char *y = OP("MatMul", OP("Softmax", scores), in[2]);
    if (!masked || causal || !number(n, "guarded"))
        return y;
    // The mask alone tells which queries see nothing, and is smaller than the scores.
    shape mask = shape_of(w->g, n->inputs[3]);
    const char *most =
        use_as(w, n->inputs[3], ONNX_FLOAT, with_rank(mask, mask.rank ? mask.rank : 1));
    most = OP("ReduceMax", most, onnx_list(&w->onnx, SHAPE(-1)));
    const char *blind = OP("Equal", most, FLOAT(-INFINITY));
    return OP("Where", blind, FLOAT(0), y);
}

// Packed weights ----------------------------------------------------------------------------------

enum { CODES, SCALES, ZEROS };

const char *check_unpacked(const graph *g, const node *n)
{
    for (int i = 0; i < n->input_count; i++)
        if (!data_of(g, n->inputs[i]))
            return "its codes are no constant";
    return NULL;
}

static int code_at(const graph *g, const node *n, int64_t row, int64_t column, int bits,
                   bool high_first)
{
    value codes = n->inputs[CODES];
    int64_t bit = column * bits;
    int byte = (int)element(g, codes, row * g->values[codes].tensor.shape[1] + bit / 8);
    int shift = (int)(high_first ? 8 - bits - bit % 8 : bit % 8);
    return bits == 8 ? byte : byte >> shift & ((1 << bits) - 1);
}

// The scale or the zero of a group.
static float of_group(const graph *g, const node *n, int input, int64_t row, int64_t group)
{
    const pum_tensor *table = &g->values[n->inputs[input]].tensor;
    return (float)element(g, n->inputs[input], table->rank ? row * table->shape[1] + group : 0);
}

const float *unpack(writer *w, const node *n)
{
    shape dims = shape_of(w->g, n->output);
    int64_t group = (int64_t)number(n, "group");
    int bits = (int)number(n, "bits");
    bool high_first = number(n, "high_first") != 0;
    float *data = NEW(w->memory, float, shape_count(dims));
    for (int64_t row = 0; data && row < dims.dims[0]; row++)
        for (int64_t k = 0; k < dims.dims[1]; k++)
            data[row * dims.dims[1] + k] = ((float)code_at(w->g, n, row, k, bits, high_first) -
                                            of_group(w->g, n, ZEROS, row, k / group)) *
                                           of_group(w->g, n, SCALES, row, k / group);
    return data;
}

const char *write_unpacked(writer *w, const node *n)
{
    return onnx_constant(&w->onnx, ONNX_FLOAT, shape_of(w->g, n->output), unpack(w, n));
}

// Whether MatMulNBits takes the weights: 4 bits around 8, in whole blocks of a power of two.
static bool has_plain_blocks(const graph *g, const node *n)
{
    int64_t group = (int64_t)number(n, "group"), columns = shape_of(g, n->output).dims[1];
    bool plain = number(n, "bits") == 4 && group >= 16 && group <= 256 &&
                 (group & (group - 1)) == 0 && columns % group == 0 &&
                 shape_of(g, n->inputs[SCALES]).dims[1] == columns / group;
    for (int64_t i = 0, count = count_of(g, n->inputs[ZEROS]); plain && i < count; i++)
        plain = element(g, n->inputs[ZEROS], i) == 8;
    return plain;
}

bool stays_packed(const writer *w, const node *product)
{
    const node *packed = made_by(w, product->inputs[1], "dequantize");
    return w->on_cpu && packed && is_op(product, "matmul") && number(product, "transpose_b") &&
           shape_of(w->g, product->inputs[1]).rank == 2 && has_plain_blocks(w->g, packed);
}

const char *write_packed_product(writer *w, const node *n)
{
    const node *packed = made_by(w, n->inputs[1], "dequantize");
    shape dims = shape_of(w->g, packed->output);
    int64_t rows = dims.dims[0], columns = dims.dims[1], group = (int64_t)number(packed, "group");
    bool high_first = number(packed, "high_first") != 0;
    uint8_t *codes = NEW(w->memory, uint8_t, rows * columns / 2);
    for (int64_t i = 0; codes && i < rows * columns; i++)
        codes[i / 2] |= code_at(w->g, packed, i / columns, i % columns, 4, high_first) << i % 2 * 4;

    const char *x = use_as(w, n->inputs[0], ONNX_FLOAT, shape_of(w->g, n->inputs[0]));
    const char *blocks =
        onnx_constant(&w->onnx, ONNX_UINT8, SHAPE(rows, columns / group, group / 2), codes);
    const char *scales =
        use_as(w, packed->inputs[SCALES], ONNX_FLOAT, SHAPE(rows * columns / group));
    onnx_set_int(&w->onnx, "K", columns);
    onnx_set_int(&w->onnx, "N", rows);
    onnx_set_int(&w->onnx, "bits", 4);
    onnx_set_int(&w->onnx, "block_size", group);
    return OP("ms.MatMulNBits", x, blocks, scales);
}
