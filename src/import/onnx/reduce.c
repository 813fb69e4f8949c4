// Ops that combine the elements along some axes: reductions, running totals, rankings and softmax.
#include "import/onnx/spell.h"

#include "base/numbers.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

// Reductions --------------------------------------------------------------------------------------

// The variants, beyond those of pum_reduction.
enum {
    L1 = PUM_REDUCE_MAX + 1,
    SUM_SQUARE,
    L2,  // From here on, they need floats.
    LOG_SUM,
    LOG_SUM_EXP
};

// As the graph's, but also over no axes, over empty ones and for the mean of integers.
static pum_id reduce(pum_builder *b, pum_id x, pum_reduction kind, pum_axes axes)
{
    static const double of_nothing[] = {
        [PUM_REDUCE_SUM] = 0,        [PUM_REDUCE_MEAN] = NAN,      [PUM_REDUCE_PRODUCT] = 1,
        [PUM_REDUCE_MIN] = INFINITY, [PUM_REDUCE_MAX] = -INFINITY,
    };
    pum_value value = pum_build_value(b, x);
    int64_t count = 1;
    for (int axis = 0; axis < value.shape.rank; axis++) {
        if (pum_axes_has(axes, axis)) {
            count *= value.shape.dims[axis];
            value.shape.dims[axis] = 1;
        }
    }
    if (count == 0)
        return pum_spell_filled(b, value.dtype, value.shape, of_nothing[kind]);
    if (kind == PUM_REDUCE_MEAN && value.dtype == PUM_INT32)
        return pum_spell_with(b, PUM_FN_DIV, reduce(b, x, PUM_REDUCE_SUM, axes), (double)count);
    return axes ? pum_build_reduce(b, x, kind, axes) : x;
}

static pum_id log_sum_exp(pum_builder *b, pum_id x, pum_axes axes)
{
    pum_id peak = pum_spell_clamp(b, reduce(b, x, PUM_REDUCE_MAX, axes), -FLT_MAX, FLT_MAX);
    x = pum_build_unary(b, PUM_FN_EXP, pum_build_binary(b, PUM_FN_SUB, x, peak));
    x = pum_build_unary(b, PUM_FN_LOG, reduce(b, x, PUM_REDUCE_SUM, axes));
    return pum_build_binary(b, PUM_FN_ADD, x, peak);
}

static pum_id reduce_by(pum_builder *b, pum_id x, int variant, pum_axes axes)
{
    switch (variant) {
    case L1:
        return reduce(b, pum_build_unary(b, PUM_FN_ABS, x), PUM_REDUCE_SUM, axes);
    case SUM_SQUARE:
        return reduce(b, pum_build_binary(b, PUM_FN_MUL, x, x), PUM_REDUCE_SUM, axes);
    case L2:
        return pum_build_unary(b, PUM_FN_SQRT, reduce_by(b, x, SUM_SQUARE, axes));
    case LOG_SUM:
        return pum_build_unary(b, PUM_FN_LOG, reduce(b, x, PUM_REDUCE_SUM, axes));
    case LOG_SUM_EXP:
        return log_sum_exp(b, x, axes);
    default:
        return reduce(b, x, (pum_reduction)variant, axes);
    }
}

static pum_id drop_unless_kept(onnx_call *call, pum_id x, pum_axes axes)
{
    return pum_onnx_int(call, "keepdims", 1) ? x : pum_spell_squeeze(call->b, x, axes);
}

static void emit_reduce(onnx_call *call)
{
    pum_builder *b = call->b;
    onnx_ints list;
    pum_axes axes;
    pum_id x = pum_onnx_input(call, 0);
    pum_value value = pum_build_value(b, x);
    if (!pum_onnx_ints_operand(call, 1, "axes", &list) ||
        !pum_onnx_axes(call, list, value.shape.rank, NULL, &axes))
        return;
    if (list.count == 0 && !pum_onnx_int(call, "noop_with_empty_axes", 0))
        axes = (1U << value.shape.rank) - 1;

    if (call->variant >= L2 || value.dtype == PUM_BOOL)
        x = pum_build_cast(b, x, PUM_FLOAT32);
    x = reduce_by(b, x, call->variant, axes);
    if (value.dtype == PUM_BOOL)
        x = pum_spell_with(b, PUM_FN_MAX, x, 0);
    pum_onnx_result(call, drop_unless_kept(call, pum_build_cast(b, x, value.dtype), axes));
}

// Running totals ----------------------------------------------------------------------------------

static pum_id reversed(pum_builder *b, pum_id x, int axis)
{
    int64_t extent = pum_build_shape(b, x).dims[axis];
    return pum_build_slice(b, x, axis, extent - 1, extent, -1);
}

static pum_id delayed(pum_builder *b, pum_id x, int axis, int64_t steps, float filler)
{
    pum_pad_attrs pad = {PUM_BORDER_CONSTANT, filler};
    pad.before[axis] = steps;
    int64_t extent = pum_build_shape(b, x).dims[axis];
    return pum_build_slice(b, pum_build_pad(b, x, &pad), axis, 0, extent, 1);
}

// Each round doubles the number of factors that an element holds.
static pum_id running_products(pum_builder *b, pum_id x, int axis)
{
    for (int64_t span = 1; span < pum_build_shape(b, x).dims[axis]; span *= 2)
        x = pum_build_binary(b, PUM_FN_MUL, x, delayed(b, x, axis, span, 1));
    return x;
}

static void emit_running_total(onnx_call *call)
{
    pum_builder *b = call->b;
    double wanted;
    if (!pum_onnx_number(call, 1, 0, &wanted) ||
        !pum_onnx_require(call, fabs(wanted) <= PUM_MAX_RANK, "there is no axis %g", wanted))
        return;
    pum_id x = pum_onnx_input(call, 0);
    int axis = pum_onnx_axis(call, (int64_t)wanted, pum_build_shape(b, x).rank);
    bool backwards = pum_onnx_int(call, "reverse", 0), sums = call->variant == PUM_REDUCE_SUM;
    x = backwards ? reversed(b, x, axis) : x;
    x = pum_onnx_int(call, "exclusive", 0) ? delayed(b, x, axis, 1, sums ? 0 : 1) : x;
    x = sums ? pum_build_node(b, PUM_OP_SCAN, &x, 1, &(pum_attrs){.axis = axis})
             : running_products(b, x, axis);
    pum_onnx_result(call, backwards ? reversed(b, x, axis) : x);
}

// Rankings ----------------------------------------------------------------------------------------

// Integers in the order of `x`. Unlike floats they always equal themselves, and are never narrowed.
static pum_id sort_keys(pum_builder *b, pum_id x)
{
    if (pum_spell_dtype(b, x) != PUM_FLOAT32)
        return pum_build_cast(b, x, PUM_INT32);
    pum_id bits = pum_build_unary(b, PUM_FN_BITCAST, x);
    pum_id negated =
        pum_build_binary(b, PUM_FN_SUB, pum_spell_scalar(b, PUM_INT32, INT32_MIN), bits);
    return pum_build_select(b, pum_spell_with(b, PUM_FN_LESS, bits, 0), negated, bits);
}

// The first or last position of the least or greatest element. The axis remains.
static pum_id position_of(pum_builder *b, pum_id x, int axis, pum_reduction extreme, bool last)
{
    pum_shape shape = pum_build_shape(b, x);
    pum_id keys = sort_keys(b, x), best = pum_build_reduce(b, keys, extreme, 1U << axis);
    pum_id is_best = pum_build_binary(b, PUM_FN_EQUAL, keys, best);
    pum_id positions = pum_spell_iota(b, shape.dims[axis], axis, shape.rank);
    positions = pum_spell_where(b, is_best, positions, last ? 0 : INT32_MAX);
    return pum_build_reduce(b, positions, last ? PUM_REDUCE_MAX : PUM_REDUCE_MIN, 1U << axis);
}

static void emit_arg_extreme(onnx_call *call)
{
    int axis = pum_onnx_axis_attribute(call, 0);
    bool last = pum_onnx_int(call, "select_last_index", 0);
    pum_id x =
        position_of(call->b, pum_onnx_input(call, 0), axis, (pum_reduction)call->variant, last);
    pum_onnx_output(call, 0, drop_unless_kept(call, x, 1U << axis), ONNX_INT64);
}

// Puts `entry` at the root of a heap whose least entry is there, and restores that order.
static void replace_least(int64_t *heap, int64_t count, int64_t entry)
{
    int64_t at = 0;
    for (int64_t child = 1; child < count; at = child, child = 2 * child + 1) {
        child += child + 1 < count && heap[child + 1] < heap[child];
        if (heap[child] >= entry)
            break;
        heap[at] = heap[child];
    }
    heap[at] = entry;
}

// An entry is a key above its inverted position, so that of equal keys the earlier ranks higher.
static void rank_row(const int32_t *keys, int64_t count, int64_t k, int64_t *heap, int32_t *out)
{
    for (int64_t i = 0; i < k; i++)
        heap[i] = INT64_MIN;
    for (int64_t i = 0; i < count; i++) {
        int64_t entry = keys[i] * (INT64_C(1) << 32) + (INT32_MAX - i);
        if (entry > heap[0])
            replace_least(heap, k, entry);
    }
    for (int64_t i = k - 1; i >= 0; i--) {
        out[i] = INT32_MAX - (int32_t)(heap[0] & INT32_MAX);
        replace_least(heap, i, heap[i]);
    }
}

// keys [rows, count] to the positions of the greatest, [rows, k].
static pum_status rank_on_host(const pum_host_call *call, pum_error *error)
{
    (void)error;
    const pum_tensor *keys = &call->inputs[0];
    int64_t count = keys->shape[1], k = call->outputs[0].shape[1];
    for (int64_t row = 0; row < keys->shape[0]; row++)
        rank_row((const int32_t *)keys->data + row * count, count, k, call->scratch,
                 (int32_t *)call->output_data[0] + row * k);
    return PUM_OK;
}

static void emit_top_k(onnx_call *call)
{
    pum_builder *b = call->b;
    double k;
    pum_id x = pum_onnx_input(call, 0);
    int axis = pum_onnx_axis_attribute(call, -1), last = pum_build_shape(b, x).rank - 1;
    int64_t extent = pum_build_shape(b, x).dims[axis];
    if (!pum_onnx_number(call, 1, (double)pum_onnx_int(call, "k", -1), &k) ||
        !pum_onnx_require(call, k >= 0 && k <= (double)extent,
                          "cannot take %g of %" PRId64 " elements", k, extent))
        return;
    pum_id keys = pum_spell_swap_axes(b, sort_keys(b, x), axis, last);
    keys = pum_onnx_int(call, "largest", 1) ? keys : pum_spell_not(b, keys);
    pum_shape shape = pum_build_shape(b, keys);
    shape.dims[last] = (int64_t)k;
    keys = pum_spell_matrix(b, keys, last);

    pum_host_attrs host = {.run = rank_on_host, .scratch_bytes = (size_t)k * sizeof(int64_t)};
    pum_id indices = pum_onnx_host(call, host, &keys, 1, PUM_INT32,
                                   PUM_SHAPE(pum_build_shape(b, keys).dims[0], (int64_t)k));
    indices = pum_spell_swap_axes(b, pum_build_reshape(b, indices, shape), axis, last);
    pum_onnx_result(call, pum_spell_gather_elements(b, x, indices, axis));
    pum_onnx_output(call, 1, indices, ONNX_INT64);
}

// Softmax -----------------------------------------------------------------------------------------

static pum_id hardmax(pum_builder *b, pum_id x, int axis)
{
    pum_shape shape = pum_build_shape(b, x);
    pum_id best = position_of(b, x, axis, PUM_REDUCE_MAX, false);
    pum_id positions = pum_spell_iota(b, shape.dims[axis], axis, shape.rank);
    return pum_build_cast(b, pum_build_binary(b, PUM_FN_EQUAL, positions, best), PUM_FLOAT32);
}

enum {
    SOFTMAX,
    LOG_SOFTMAX,
    HARDMAX
};

// Before opset 13, all axes from the one named count as one.
static void emit_softmax(onnx_call *call)
{
    static pum_id (*const spellings[])(pum_builder *, pum_id, int) = {
        [SOFTMAX] = pum_build_softmax, [LOG_SOFTMAX] = pum_spell_log_softmax, [HARDMAX] = hardmax};

    pum_builder *b = call->b;
    pum_id x = pum_onnx_input(call, 0);
    pum_shape shape = pum_build_shape(b, x);
    int axis = pum_onnx_axis_attribute(call, call->opset < 13 ? 1 : -1);
    if (call->opset < 13 && axis < shape.rank - 1) {
        x = pum_spell_matrix(b, x, axis);
        axis = 1;
    }
    pum_onnx_result(call, pum_build_reshape(b, spellings[call->variant](b, x, axis), shape));
}

#define REDUCTION(type, variant)                                                                   \
    {                                                                                              \
        type, emit_reduce, 1, variant, "axes keepdims noop_with_empty_axes"                        \
    }

const onnx_op pum_onnx_reduce_ops[] = {
    REDUCTION("ReduceL1", L1),
    REDUCTION("ReduceL2", L2),
    REDUCTION("ReduceLogSum", LOG_SUM),
    REDUCTION("ReduceLogSumExp", LOG_SUM_EXP),
    REDUCTION("ReduceMax", PUM_REDUCE_MAX),
    REDUCTION("ReduceMean", PUM_REDUCE_MEAN),
    REDUCTION("ReduceMin", PUM_REDUCE_MIN),
    REDUCTION("ReduceProd", PUM_REDUCE_PRODUCT),
    REDUCTION("ReduceSum", PUM_REDUCE_SUM),
    REDUCTION("ReduceSumSquare", SUM_SQUARE),
    {"CumProd", emit_running_total, 2, PUM_REDUCE_PRODUCT, "exclusive reverse"},
    {"CumSum", emit_running_total, 2, PUM_REDUCE_SUM, "exclusive reverse"},
    {"ArgMax", emit_arg_extreme, 1, PUM_REDUCE_MAX, "axis keepdims select_last_index"},
    {"ArgMin", emit_arg_extreme, 1, PUM_REDUCE_MIN, "axis keepdims select_last_index"},
    {"TopK", emit_top_k, 1, .attributes = "axis k largest sorted"},
    {"Softmax", emit_softmax, 1, SOFTMAX, "axis"},
    {"LogSoftmax", emit_softmax, 1, LOG_SOFTMAX, "axis"},
    {"Hardmax", emit_softmax, 1, HARDMAX, "axis"},
    {0},
};
