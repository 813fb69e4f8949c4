// Ops that combine the elements along some axes: reductions, running sums and distances.
#include "import/executorch/aten/aten.h"

#include <math.h>

// Reductions --------------------------------------------------------------------------------------

// An overload with fewer than three arguments reduces all axes, and so does an empty list.
static pum_axes reduced_axes(et_call *call)
{
    pum_axes axes = call->arg_count >= 3 ? pum_aten_axes(call, 1) : 0;
    return axes ? axes : axes_from(0, pum_et_shape(call, 0).rank);
}

static pum_id drop_unless_kept(et_call *call, pum_id x, pum_axes axes, int keepdim)
{
    return pum_et_bool(call, keepdim, false) ? x : pum_spell_squeeze(call->b, x, axes);
}

static void emit_reduce(et_call *call)
{
    pum_axes axes = reduced_axes(call);
    pum_id x =
        pum_spell_reduce(call->b, pum_aten_operand(call, 0), (pum_reduction)call->variant, axes);
    pum_aten_return(call, drop_unless_kept(call, x, axes, 2));
}

// The variant is the extreme. For these two an empty list means no axis.
static void emit_quantifier(et_call *call)
{
    pum_builder *b = call->b;
    pum_axes axes = pum_et_has(call, 1) ? pum_aten_axes(call, 1) : reduced_axes(call);
    pum_id x = pum_build_cast(b, pum_et_tensor_as(call, 0, PUM_BOOL), PUM_INT32);
    x = pum_spell_exceeds(b, pum_spell_reduce(b, x, (pum_reduction)call->variant, axes), 0);
    pum_et_return(call, 0, drop_unless_kept(call, x, axes, 2));
}

// The third argument is the correction, or whether it is 1.
static void emit_variance(et_call *call)
{
    pum_builder *b = call->b;
    pum_axes axes = reduced_axes(call);
    pum_id x = pum_aten_real(call, 0), mean = pum_spell_reduce(b, x, PUM_REDUCE_MEAN, axes);
    pum_id variance = pum_spell_reduce(b, power(b, subtract(b, x, mean), 2), PUM_REDUCE_MEAN, axes);
    double count = (double)count_of(b, x) / (double)pum_max(count_of(b, mean), 1);
    variance =
        pum_spell_with(b, PUM_FN_MUL, variance, count / fmax(count - pum_et_double(call, 2, 1), 0));
    pum_et_return(call, 0, drop_unless_kept(call, variance, axes, 3));
    if (pum_aten_wants(call, 1))
        pum_et_return(call, 1, drop_unless_kept(call, mean, axes, 3));
}

static void emit_cumsum(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = at_least_vector(b, pum_aten_operand(call, 0));
    x = pum_build_node(b, PUM_OP_SCAN, &x, 1, &(pum_attrs){.axis = pum_aten_axis(call, 1, 0)});
    pum_aten_return(call, pum_build_reshape(b, x, pum_et_shape(call, 0)));
}

// Distances ---------------------------------------------------------------------------------------

// The p-norm of x - y along the last axis, which goes.
static pum_id distance(pum_builder *b, pum_id x, pum_id y, double p)
{
    pum_id size = pum_build_unary(b, PUM_FN_ABS, subtract(b, x, y));
    pum_axes last = 1U << pum_max(rank_of(b, size) - 1, 0);
    if (isinf(p)) {
        size = pum_spell_reduce(b, size, PUM_REDUCE_MAX, last);
    } else {
        size = p == 0 ? pum_build_unary(b, PUM_FN_SIGN, size) : power(b, size, (float)p);
        size = pum_spell_reduce(b, size, PUM_REDUCE_SUM, last);
        size = p == 0 ? size : power(b, size, (float)(1 / p));
    }
    return pum_spell_squeeze(b, size, last);
}

static void emit_cross_distances(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_aten_real(call, 0), y = pum_aten_real(call, 1);
    if (!pum_et_require(call, rank_of(b, x) >= 2 && rank_of(b, y) >= 2, "it needs matrices"))
        return;
    x = pum_spell_unsqueeze(b, x, rank_of(b, x) - 1);
    y = pum_spell_unsqueeze(b, y, rank_of(b, y) - 2);
    pum_et_return(call, 0, distance(b, x, y, pum_et_double(call, 2, 2)));
}

// Between each row and every later one.
static void emit_pair_distances(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_aten_real(call, 0), earlier, later;
    int64_t rows = extent_of(b, x, 0);
    pum_shape pairs = PUM_SHAPE(rows * (rows - 1) / 2);
    int32_t *first = pum_build_table(b, PUM_INT32, pairs, &earlier);
    int32_t *second = pum_build_table(b, PUM_INT32, pairs, &later);
    for (int32_t i = 0; first && second && i < rows; i++) {
        for (int32_t j = i + 1; j < rows; j++) {
            *first++ = i;
            *second++ = j;
        }
    }
    earlier = pum_spell_take(b, x, earlier, 0);
    later = pum_spell_take(b, x, later, 0);
    pum_et_return(call, 0, distance(b, earlier, later, pum_et_double(call, 1, 2)));
}

const et_op pum_aten_reduce_ops[] = {
    {"aten.sum", emit_reduce, 1, PUM_REDUCE_SUM},
    {"aten.mean", emit_reduce, 1, PUM_REDUCE_MEAN},
    {"aten.prod", emit_reduce, 1, PUM_REDUCE_PRODUCT},
    {"aten.amin", emit_reduce, 1, PUM_REDUCE_MIN},
    {"aten.amax", emit_reduce, 1, PUM_REDUCE_MAX},
    {"aten.all", emit_quantifier, 1, PUM_REDUCE_MIN},
    {"aten.any", emit_quantifier, 1, PUM_REDUCE_MAX},
    {"aten.var", emit_variance, 1},
    {"aten.var_mean", emit_variance, 1},
    {"aten.cumsum", emit_cumsum, 2},
    {"aten._cdist_forward", emit_cross_distances, 3},
    {"aten._pdist_forward", emit_pair_distances, 1},
    {0},
};
