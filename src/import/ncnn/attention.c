// Attention, with the caches of keys and values that a decoder passes from one run to the next,
// and the rotary embedding that goes with it.
#include "import/ncnn/quantization.h"

#include <math.h>

static bool has_mask(const ncnn_layer *layer)
{
    return param_flag(layer, 5);
}

static bool has_cache(const ncnn_layer *layer)
{
    return param_flag(layer, 7);
}

// How many of the inputs are queries, keys and values. The mask follows, and then the two caches.
static int count_sources(const ncnn_layer *layer)
{
    return layer->input_count - has_mask(layer) - 2 * has_cache(layer);
}

static void check_sources(ncnn_loader *loader, const ncnn_layer *layer, int least)
{
    if (count_sources(layer) < least || count_sources(layer) > 3)
        pum_ncnn_refuse(loader, PUM_BAD_MODEL, "%d inputs do not suit its parameters 5 and 7",
                        layer->input_count);
}

// 0 for the keys and 1 for the values. PUM_NONE if there are none yet.
static pum_id cached(const ncnn_call *call, int which)
{
    return has_cache(call->layer) ? call->inputs[call->layer->input_count - 2 + which] : PUM_NONE;
}

// The core ----------------------------------------------------------------------------------------

// In int8, each row on the left has a scale, and each matrix on the right.
static pum_id product(pum_builder *b, pum_id left, pum_id right, bool transpose_b, bool int8)
{
    if (!int8)
        return pum_build_matmul(b, left, right, transpose_b);
    pum_id scale = pum_build_scalar(b, 1);
    left = pum_ncnn_quantize_to_fit(b, left, axes_from(2, 3), &scale);
    right = pum_ncnn_quantize_to_fit(b, right, axes_from(1, 3), &scale);
    return divide(b, pum_build_matmul(b, left, right, transpose_b), scale);
}

// A mask may be larger than the scores, and serves all heads unless it has one for each.
static pum_id add_mask(ncnn_call *call, pum_id scores)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_build_shape(b, scores);
    pum_id mask = call->inputs[count_sources(call->layer)];
    pum_shape given = pum_build_shape(b, mask);
    given = pum_ncnn_named_shape(&given, 3);
    mask = pum_build_reshape(b, mask, given);
    for (int axis = 1; axis < 3; axis++)
        mask = pum_build_slice(b, mask, axis, 0, pum_min(given.dims[axis], shape.dims[axis]), 1);
    return pum_build_reshape(b, add(b, scores, mask), shape);
}

// All are [heads, steps, size]. Several heads of the queries may share one of the keys and values,
// and then go through the products as one.
static pum_id attend(ncnn_call *call, pum_id queries, pum_id keys, pum_id values, float scale)
{
    pum_builder *b = call->b;
    bool int8 = pum_ncnn_coding(call->layer).int8;
    pum_shape q = pum_build_shape(b, queries), k = pum_build_shape(b, keys);
    pum_shape v = pum_build_shape(b, values);
    if (q.rank != 3 || k.rank != 3 || v.rank != 3 || q.dims[0] % k.dims[0] != 0 ||
        v.dims[0] != k.dims[0])
        return pum_build_fail(b, PUM_BAD_INPUT, "queries %s do not suit keys %s and values %s",
                              pum_shape_format(&q).text, pum_shape_format(&k).text,
                              pum_shape_format(&v).text);
    int64_t groups = k.dims[0], rows = q.dims[0] / groups * q.dims[1];

    queries = pum_build_reshape(b, queries, PUM_SHAPE(groups, rows, q.dims[2]));
    pum_id scores = affine(b, product(b, queries, keys, true, int8), scale, 0);
    scores = pum_build_reshape(b, scores, PUM_SHAPE(q.dims[0], q.dims[1], k.dims[1]));
    scores = has_mask(call->layer) ? add_mask(call, scores) : scores;
    pum_id shares =
        pum_build_reshape(b, pum_build_softmax(b, scores, 2), PUM_SHAPE(groups, rows, k.dims[1]));
    pum_id y = product(b, shares, values, false, int8);
    return pum_build_reshape(b, y, PUM_SHAPE(q.dims[0], q.dims[1], v.dims[2]));
}

static pum_id append_to_cache(ncnn_call *call, int which, pum_id fresh)
{
    pum_id past = cached(call, which);
    return past == PUM_NONE ? fresh : pum_build_concat(call->b, (pum_id[]){past, fresh}, 2, 1);
}

// SDPA --------------------------------------------------------------------------------------------

static void load_sdpa(ncnn_loader *loader, const ncnn_layer *layer)
{
    check_sources(loader, layer, 3);
    pum_ncnn_option(loader, 18, 0, 0, 3);
}

static pum_id with_heads(pum_builder *b, pum_id x)
{
    pum_shape shape = pum_build_shape(b, x);
    return pum_build_reshape(b, x, pum_ncnn_widen(&shape, 3));
}

static pum_id emit_sdpa(ncnn_call *call)
{
    pum_id memory[2];
    for (int i = 0; i < 2; i++) {
        memory[i] = append_to_cache(call, i, with_heads(call->b, call->inputs[1 + i]));
        pum_ncnn_output(call, 1 + i, memory[i]);
    }
    float scale = param_float(call->layer, 6, 0);
    if (scale == 0)
        scale = 1 / sqrtf((float)pum_ncnn_extent(&call->shape, 'w'));
    return attend(call, with_heads(call->b, call->x), memory[0], memory[1], scale);
}

static pum_shape expect_sdpa(const ncnn_layer *layer, int input, const pum_shape *output)
{
    (void)output;
    return (pum_shape){has_mask(layer) && input == 3 ? 0 : 3};
}

// MultiHeadAttention ------------------------------------------------------------------------------

// Each of the four projections has a slot in each of the four runs.
enum { QUERY, KEY, VALUE, OUTPUT, PROJECTIONS };
enum { WEIGHTS = 0, BIASES = 4, SCALES = 8, INPUT_SCALES = 12 };

static ncnn_matrix projection(const ncnn_layer *layer, int which)
{
    int64_t embedded = param_size(layer, 0), outer = param_int(layer, 2, 0) / embedded;
    int64_t columns[] = {outer, param_int(layer, 3, embedded), param_int(layer, 4, embedded),
                         embedded};
    return (ncnn_matrix){which == OUTPUT ? outer : embedded, columns[which], WEIGHTS + which,
                         SCALES + which, INPUT_SCALES + which};
}

static void load_multi_head(ncnn_loader *loader, const ncnn_layer *layer)
{
    check_sources(loader, layer, 1);
    int64_t embedded = pum_ncnn_size(loader, 0, 0, 1, NCNN_MAX_COUNT);
    pum_ncnn_quotient(loader, 0, pum_ncnn_size(loader, 1, 1, 1, NCNN_MAX_COUNT));
    pum_ncnn_quotient(loader, 2, embedded);
    pum_ncnn_size(loader, 3, embedded, 1, NCNN_MAX_COUNT);
    pum_ncnn_size(loader, 4, embedded, 1, NCNN_MAX_COUNT);
    ncnn_coding coding = pum_ncnn_check_coding(loader, layer);
    if (!pum_ncnn_ok(loader))
        return;

    for (int i = 0; i < PROJECTIONS; i++) {
        pum_ncnn_read_matrix(loader, coding, projection(layer, i));
        read_bias(loader, BIASES + i, projection(layer, i).rows);
    }
    for (int i = 0; i < PROJECTIONS && coding.int8; i++)
        pum_ncnn_read_scales(loader, SCALES + i, i == OUTPUT ? 1 : embedded,
                             projection(layer, i).columns, INT8_MAX);
    for (int i = 0; i < PROJECTIONS; i++)
        pum_ncnn_read_block_scales(loader, coding, projection(layer, i));
    for (int i = 0; i < PROJECTIONS; i++)
        pum_ncnn_unpack_blocks(loader, layer, projection(layer, i));
}

static pum_id project(ncnn_call *call, int which, pum_id x)
{
    pum_builder *b = call->b;
    ncnn_matrix matrix = projection(call->layer, which);
    pum_shape shape = pum_build_shape(b, x);
    int64_t steps = pum_ncnn_extent(&shape, 'h');
    if (pum_shape_count(&shape) != steps * matrix.columns)
        return pum_build_fail(b, PUM_BAD_INPUT, "it takes steps of %" PRId64 " values, not %s",
                              matrix.columns, pum_shape_format(&shape).text);
    x = pum_build_reshape(b, x, PUM_SHAPE(steps, matrix.columns));

    pum_id weights = pum_ncnn_weights(call, matrix.slot, PUM_SHAPE(matrix.rows, matrix.columns));
    pum_id scale = pum_build_scalar(b, 1);
    bool int8 = pum_ncnn_coding(call->layer).int8;
    if (int8)
        x = pum_ncnn_quantize_to_fit(b, x, axes_from(which == OUTPUT, 2), &scale);
    pum_id y = pum_build_matmul(b, x, weights, true);
    if (int8)
        y = pum_ncnn_apply(call, PUM_FN_DIV, divide(b, y, scale), matrix.scale_slot, 1);
    return pum_ncnn_apply(call, PUM_FN_ADD, y, BIASES + which, 1);
}

// Gives [heads, steps, size].
static pum_id project_to_heads(ncnn_call *call, int which, pum_id x)
{
    pum_builder *b = call->b;
    int64_t heads = param_int(call->layer, 1, 1), size = param_int(call->layer, 0, 0) / heads;
    pum_id y = project(call, which, x);
    y = pum_build_reshape(b, y, PUM_SHAPE(pum_build_shape(b, y).dims[0], heads, size));
    return pum_build_permute(b, y, (int[PUM_MAX_RANK]){1, 0, 2});
}

// Keys default to the queries, and values to the keys. Self-attention appends to its cache, while
// attention to another sequence fills it once.
static pum_id emit_multi_head(ncnn_call *call)
{
    pum_builder *b = call->b;
    const ncnn_layer *layer = call->layer;
    int sources = count_sources(layer);
    pum_id memory[2];
    for (int i = 0; i < 2; i++) {
        memory[i] = cached(call, i);
        if (sources == 1 || memory[i] == PUM_NONE) {
            pum_id source = call->inputs[pum_min(KEY + i, sources - 1)];
            memory[i] = append_to_cache(call, i, project_to_heads(call, KEY + i, source));
        }
        pum_ncnn_output(call, 1 + i, memory[i]);
    }

    int64_t embedded = param_int(layer, 0, 0), size = embedded / param_int(layer, 1, 1);
    pum_id y = attend(call, project_to_heads(call, QUERY, call->x), memory[0], memory[1],
                      param_float(layer, 6, 1 / sqrtf((float)size)));
    y = pum_build_permute(b, y, (int[PUM_MAX_RANK]){1, 0, 2});
    y = pum_build_reshape(b, y, PUM_SHAPE(pum_build_shape(b, y).dims[0], embedded));
    return project(call, OUTPUT, y);
}

static pum_shape expect_multi_head(const ncnn_layer *layer, int input, const pum_shape *output)
{
    (void)output;
    int64_t heads = param_int(layer, 1, 1);
    if (input < count_sources(layer))
        return PUM_SHAPE(0, projection(layer, input).columns);
    if (input < count_sources(layer) + has_mask(layer))
        return (pum_shape){0};
    return PUM_SHAPE(heads, 0, param_int(layer, 0, 0) / heads);
}

// RotaryEmbed -------------------------------------------------------------------------------------

// Turns pairs of features, which are neighbours or lie half a row apart, by the angles whose
// cosines and sines the other inputs give for each step. Rows as long as the features give
// each half its own.
static pum_id emit_rotary(ncnn_call *call)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_ncnn_widen(&call->shape, 3);
    if (shape.rank != 3)
        pum_ncnn_has_rank(call, 3);
    int64_t steps = shape.dims[1], half = shape.dims[2] / 2;
    int pair_axis = param_flag(call->layer, 0) ? 3 : 2;
    pum_shape pairs = PUM_SHAPE(shape.dims[0], steps, half, half);
    pairs.dims[pair_axis] = 2;

    pum_id angles[2];
    for (int i = 0; i < 2; i++) {
        pum_id table = with_heads(b, pum_ncnn_input(call, 1 + i));
        table = pum_build_slice(b, table, 1, 0, steps, 1);
        if (pair_axis == 2 && pum_build_shape(b, table).dims[2] == 2 * half)
            angles[i] = pum_build_reshape(b, table, PUM_SHAPE(steps, 2, half));
        else
            angles[i] = pum_spell_unsqueeze(b, pum_build_slice(b, table, 2, 0, half, 1), pair_axis);
    }
    static const float signs[] = {-1, 1};
    pum_id sign =
        pum_build_constant(b, PUM_FLOAT32, pair_axis == 3 ? PUM_SHAPE(2) : PUM_SHAPE(2, 1), signs);
    pum_id x = pum_build_reshape(b, call->x, pairs);
    pum_id partner = multiply(b, pum_build_slice(b, x, pair_axis, 1, 2, -1), sign);
    pum_id along = multiply(b, x, angles[0]);
    return pum_build_reshape(b, add(b, along, multiply(b, partner, angles[1])), call->shape);
}

const ncnn_type pum_ncnn_attention[] = {
    {"SDPA", emit_sdpa, load_sdpa, NCNN_CACHES, .expect = expect_sdpa},
    {"MultiHeadAttention", emit_multi_head, load_multi_head, NCNN_CACHES,
     .expect = expect_multi_head},
    {"RotaryEmbed", emit_rotary, NULL, NCNN_KEEPS_SHAPE},
    {0},
};
