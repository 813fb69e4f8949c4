// Normalisations. Their second and third results, which inference seldom reads, are the mean and
// the inverse of the deviation.
#include "import/executorch/aten/aten.h"

static pum_id inverse_deviation(pum_builder *b, pum_id variance, double epsilon)
{
    return pum_build_unary(b, PUM_FN_RSQRT, pum_spell_with(b, PUM_FN_ADD, variance, epsilon));
}

// The statistics come out in `shape`.
static pum_id normalize(et_call *call, pum_id x, pum_axes axes, double epsilon, pum_shape shape)
{
    pum_builder *b = call->b;
    if (pum_aten_wants(call, 1) || pum_aten_wants(call, 2)) {
        pum_id mean = pum_spell_reduce(b, x, PUM_REDUCE_MEAN, axes);
        pum_id variance =
            pum_spell_reduce(b, power(b, subtract(b, x, mean), 2), PUM_REDUCE_MEAN, axes);
        pum_et_return(call, 1, pum_build_reshape(b, mean, shape));
        pum_et_return(call, 2,
                      pum_build_reshape(b, inverse_deviation(b, variance, epsilon), shape));
    }
    return pum_build_node(b, PUM_OP_NORM, &x, 1,
                          &(pum_attrs){.norm = {axes, .epsilon = (float)epsilon}});
}

static void emit_layer_norm(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_aten_real(call, 0);
    pum_shape row = pum_aten_sizes(call, 1), shape = pum_build_shape(b, x), statistics = shape;
    int first = shape.rank - row.rank;
    bool fits = first >= 0;
    for (int axis = first; fits && axis < shape.rank; axis++) {
        fits = shape.dims[axis] == row.dims[axis - first];
        statistics.dims[axis] = 1;
    }
    if (!pum_et_require(call, fits, "shape %s does not end in %s", pum_shape_format(&shape).text,
                        pum_shape_format(&row).text))
        return;
    x = normalize(call, x, axes_from(first, shape.rank), pum_et_double(call, 4, 1e-5), statistics);
    x = pum_et_has(call, 2) ? multiply(b, x, pum_aten_real(call, 2)) : x;
    pum_et_return(call, 0, pum_et_has(call, 3) ? add(b, x, pum_aten_real(call, 3)) : x);
}

// Over channels -----------------------------------------------------------------------------------

// An argument with an element for each channel of the first, or `otherwise` if it is None.
static pum_id per_channel(et_call *call, int index, float otherwise)
{
    if (!pum_et_has(call, index))
        return pum_build_scalar(call->b, otherwise);
    return pum_aten_along(call->b, pum_aten_real(call, index), 1, pum_et_shape(call, 0).rank);
}

// The second and third arguments are the scale and the shift.
static pum_id scale_channels(et_call *call, pum_id x)
{
    x = multiply(call->b, x, per_channel(call, 1, 1));
    return add(call->b, x, per_channel(call, 2, 0));
}

static void emit_group_norm(et_call *call)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_et_shape(call, 0);
    int64_t groups = pum_aten_int(call, 6, 1);
    if (!pum_et_require(call, shape.rank >= 2 && groups > 0 && shape.dims[1] % groups == 0,
                        "the channels of shape %s do not split into %" PRId64 " groups",
                        pum_shape_format(&shape).text, groups))
        return;
    pum_shape grouped = PUM_SHAPE(shape.dims[0], groups, shape.dims[1] / groups,
                                  pum_shape_product(&shape, 2, shape.rank));
    pum_id x = pum_build_reshape(b, pum_aten_real(call, 0), grouped);
    x = normalize(call, x, axes_from(2, 4), pum_et_double(call, 7, 1e-5),
                  PUM_SHAPE(shape.dims[0], groups));
    pum_et_return(call, 0, scale_channels(call, pum_build_reshape(b, x, shape)));
}

// With stored statistics it comes to a scale and a shift, which a convolution's epilogue takes.
static void emit_stored_batch_norm(et_call *call)
{
    pum_builder *b = call->b;
    double epsilon = pum_et_double(call, call->arg_count - 1, 1e-5);
    pum_id scale = inverse_deviation(b, per_channel(call, 4, 1), epsilon);
    scale = multiply(b, scale, per_channel(call, 1, 1));
    pum_id shift = multiply(b, per_channel(call, 3, 0), scale);
    shift = subtract(b, per_channel(call, 2, 0), shift);
    pum_et_return(call, 0, add(b, multiply(b, pum_aten_real(call, 0), scale), shift));
    for (int i = 1; i <= 2; i++)
        if (pum_aten_wants(call, i))
            pum_et_return(call, i, pum_spell_filled(b, PUM_FLOAT32, PUM_SHAPE(0), 0));
}

// The overload without stored statistics is how exports spell an instance norm.
static void emit_batch_norm(et_call *call)
{
    pum_shape shape = pum_et_shape(call, 0);
    if (pum_et_kind(call, 3) != ET_TENSOR) {
        pum_id x = normalize(call, pum_aten_real(call, 0), axes_from(0, shape.rank) & ~2U,
                             pum_et_double(call, 5, 1e-5), PUM_SHAPE(shape.dims[1]));
        pum_et_return(call, 0, scale_channels(call, x));
    } else if (pum_et_bool(call, 5, false)) {
        pum_build_fail(
            call->b, PUM_UNSUPPORTED,
            "it learns statistics, as in training; call eval() on the module before exporting it");
    } else {
        emit_stored_batch_norm(call);
    }
}

const et_op pum_aten_norm_ops[] = {
    {"aten.native_layer_norm", emit_layer_norm, 5},
    {"aten.native_group_norm", emit_group_norm, 8},
    {"aten._native_batch_norm_legit_no_training", emit_stored_batch_norm, 7},
    {"aten._native_batch_norm_legit", emit_batch_norm, 6},
    {0},
};
