// Ops that make a tensor: from numbers, or as a copy of another in some type.
#include "import/executorch/aten/aten.h"

#include <math.h>

// Copies ------------------------------------------------------------------------------------------

static pum_id converted(et_call *call, int index)
{
    pum_dtype dtype = call->results[0].dtype;
    pum_id x = pum_et_stored(call, index);
    return pum_et_dtype(call, index) == dtype ? x : pum_spell_convert(call->b, x, dtype);
}

// The order of the axes in ExecuTorch's memory means nothing here.
static void emit_clone(et_call *call)
{
    pum_et_return(call, 0, converted(call, 0));
}

static void emit_copy(et_call *call)
{
    pum_id x = converted(call, 1);
    pum_et_return(call, 0, pum_build_broadcast(call->b, x, pum_et_shape(call, 0)));
}

// Fillers -----------------------------------------------------------------------------------------

// The variant is the number, or this for one that is the last argument that the op needs.
#define GIVEN (-1)

static pum_id filler(et_call *call)
{
    pum_dtype dtype = call->results[0].dtype;
    return call->variant == GIVEN
               ? pum_et_tensor_as(call, call->op->min_args - 1, dtype)
               : pum_spell_scalar(call->b, pum_et_working_dtype(dtype), call->variant);
}

static void emit_scalar(et_call *call)
{
    pum_aten_return(call, filler(call));
}

static void emit_full(et_call *call)
{
    pum_id number = filler(call);
    pum_aten_return(call, pum_build_broadcast(call->b, number, pum_aten_sizes(call, 0)));
}

// Floats in the shape of an activation are mostly for `where`, which needs only the number. So
// their broadcast is kept from the builder, which would fold it.
static void emit_full_like(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = filler(call), stretched = PUM_NONE;
    pum_node node = {PUM_OP_BROADCAST, b->name, &x, 1, .attrs.shape = pum_et_shape(call, 0)};
    if (b->status == PUM_OK && pum_spell_dtype(b, x) == PUM_FLOAT32 &&
        pum_shape_count(&node.attrs.shape) > 1)
        b->status = pum_graph_add_node(b->graph, &node, b->error, &stretched);
    else
        stretched = pum_build_broadcast(b, x, node.attrs.shape);
    pum_aten_return(call, stretched);
}

// Ranges ------------------------------------------------------------------------------------------

// Ends that move together, as positions in a cache do, need no plan for each value.
static double span_of(et_call *call)
{
    if (!pum_et_has(call, 1))
        return pum_et_double(call, 0, 0);
    int64_t span;
    if (pum_aten_varies(call, 0) && pum_aten_varies(call, 1) &&
        pum_et_difference(call, pum_et_tensor(call, 1), pum_et_tensor(call, 0), &span))
        return (double)span;
    return pum_et_double(call, 1, 0) - pum_et_double(call, 0, 0);
}

static void emit_arange(et_call *call)
{
    pum_builder *b = call->b;
    bool has_start = pum_et_has(call, 1), start_varies = has_start && pum_aten_varies(call, 0);
    double step = pum_et_double(call, 2, 1), span = span_of(call), count = ceil(span / step);
    double first = has_start && !start_varies ? pum_et_double(call, 0, 0) : 0;
    if (!pum_et_require(call, count >= 0 && count < INT32_MAX, "steps of %g cannot span %g", step,
                        span))
        return;

    pum_dtype dtype =
        pum_et_working_dtype(call->results[0].dtype) == PUM_FLOAT32 ? PUM_FLOAT32 : PUM_INT32;
    pum_id x;
    void *data = pum_build_table(b, dtype, PUM_SHAPE((int64_t)count), &x);
    for (int64_t i = 0; data && i < (int64_t)count; i++) {
        double number = first + (double)i * step;
        if (dtype == PUM_FLOAT32)
            ((float *)data)[i] = (float)number;
        else
            ((int32_t *)data)[i] = (int32_t)fmin(fmax(number, INT32_MIN), INT32_MAX);
    }
    pum_aten_return(call, start_varies ? add(b, x, pum_aten_operand(call, 0)) : x);
}

const et_op pum_aten_generate_ops[] = {
    {"aten._conj_physical", emit_clone, 1},
    {"aten._to_copy", emit_clone, 1},
    {"aten.alias_copy", emit_clone, 1},
    {"aten.clone", emit_clone, 1},
    {"aten.detach_copy", emit_clone, 1},
    {"aten.lift_fresh_copy", emit_clone, 1},
    {"dim_order_ops._clone_dim_order", emit_clone, 1},
    {"dim_order_ops._to_dim_order_copy", emit_clone, 1},
    {"et_copy._d2h_copy", emit_clone, 1},
    {"et_copy._h2d_copy", emit_clone, 1},
    {"aten.copy", emit_copy, 2},

    {"aten.scalar_tensor", emit_scalar, 1, GIVEN},
    {"aten.full", emit_full, 2, GIVEN},
    {"aten.ones", emit_full, 1, 1},
    {"aten.zeros", emit_full, 1, 0},
    {"aten.empty", emit_full, 1, 0},
    {"dim_order_ops._empty_dim_order", emit_full, 1, 0},
    {"aten.fill", emit_full_like, 2, GIVEN},
    {"aten.full_like", emit_full_like, 2, GIVEN},
    {"aten.ones_like", emit_full_like, 1, 1},
    {"aten.zeros_like", emit_full_like, 1, 0},
    {"aten.arange", emit_arange, 1},
    {0},
};
