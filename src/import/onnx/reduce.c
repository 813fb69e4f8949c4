// Ops that combine the elements along some axes: reductions, running totals, rankings and softmax.
#include "import/onnx/spell.h"

#include "base/numbers.h"
#include "import/rank.h"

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

static pum_id log_sum_exp(pum_builder *b, pum_id x, pum_axes axes)
{
    pum_id peak =
        pum_spell_clamp(b, pum_spell_reduce(b, x, PUM_REDUCE_MAX, axes), -FLT_MAX, FLT_MAX);
    x = pum_build_unary(b, PUM_FN_EXP, pum_build_binary(b, PUM_FN_SUB, x, peak));
    x = pum_build_unary(b, PUM_FN_LOG, pum_spell_reduce(b, x, PUM_REDUCE_SUM, axes));
    return pum_build_binary(b, PUM_FN_ADD, x, peak);
}

static pum_id reduce_by(pum_builder *b, pum_id x, int variant, pum_axes axes)
{
    switch (variant) {
    case L1:
        return pum_spell_reduce(b, pum_build_unary(b, PUM_FN_ABS, x), PUM_REDUCE_SUM, axes);
    case SUM_SQUARE:
        return pum_spell_reduce(b, pum_build_binary(b, PUM_FN_MUL, x, x), PUM_REDUCE_SUM, axes);
    case L2:
        return pum_build_unary(b, PUM_FN_SQRT, reduce_by(b, x, SUM_SQUARE, axes));
    case LOG_SUM:
        return pum_build_unary(b, PUM_FN_LOG, pum_spell_reduce(b, x, PUM_REDUCE_SUM, axes));
    case LOG_SUM_EXP:
        return log_sum_exp(b, x, axes);
    default:
        return pum_spell_reduce(b, x, (pum_reduction)variant, axes);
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

static void emit_arg_extreme(onnx_call *call)
{
    int axis = pum_onnx_axis_attribute(call, 0);
    bool last = pum_onnx_int(call, "select_last_index", 0);
    pum_id x = pum_rank_extreme(call->b, pum_onnx_input(call, 0), axis,
                                (pum_reduction)call->variant, last);
    pum_onnx_output(call, 0, drop_unless_kept(call, x, 1U << axis), ONNX_INT64);
}

static void emit_top_k(onnx_call *call)
{
    pum_builder *b = call->b;
    double k;
    pum_id x = pum_onnx_input(call, 0);
    int axis = pum_onnx_axis_attribute(call, -1);
    int64_t extent = pum_build_shape(b, x).dims[axis];
    if (!pum_onnx_number(call, 1, (double)pum_onnx_int(call, "k", -1), &k) ||
        !pum_onnx_require(call, k >= 0 && k <= (double)extent,
                          "cannot take %g of %" PRId64 " elements", k, extent))
        return;
    pum_id keys = pum_rank_keys(b, x);
    keys = pum_onnx_int(call, "largest", 1) ? keys : pum_spell_not(b, keys);
    pum_id indices = pum_rank_on_host(b, call->type, keys, axis, (int64_t)k);
    pum_onnx_result(call, pum_spell_gather_elements(b, x, indices, axis));
    pum_onnx_output(call, 1, indices, ONNX_INT64);
}

// Softmax -----------------------------------------------------------------------------------------

static pum_id hardmax(pum_builder *b, pum_id x, int axis)
{
    pum_shape shape = pum_build_shape(b, x);
    pum_id best = pum_rank_extreme(b, x, axis, PUM_REDUCE_MAX, false);
    pum_id positions = pum_spell_iota(b, shape.dims[axis], axis, shape.rank);
    return pum_build_cast(b, pum_build_binary(b, PUM_FN_EQUAL, positions, best), PUM_FLOAT32);
}

enum { SOFTMAX, LOG_SOFTMAX, HARDMAX };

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
