// Ops that are a primitive or two: functions of elements, casts and reductions.
#include "import/rank.h"
#include "import/vgf/tosa/op.h"

#include <math.h>

pum_id pum_tosa_unary(tosa_call *call)
{
    return pum_build_unary(call->b, (pum_function_id)call->variant, operand(call, 0));
}

pum_id pum_tosa_binary(tosa_call *call)
{
    pum_id x = operand(call, 0);
    return pum_build_binary(call->b, (pum_function_id)call->variant, x, operand(call, 1));
}

pum_id pum_tosa_swapped(tosa_call *call)
{
    pum_id x = operand(call, 0);
    return pum_build_binary(call->b, (pum_function_id)call->variant, operand(call, 1), x);
}

pum_id pum_tosa_extreme(tosa_call *call)
{
    pum_builder *b = call->b;
    pum_id extreme = pum_tosa_binary(call);
    if (!pum_tosa_ignores_nans(call))
        return extreme;
    pum_id x = operand(call, 0), y = operand(call, 1);
    extreme = pum_build_select(b, pum_spell_is_nan(b, y), x, extreme);
    return pum_build_select(b, pum_spell_is_nan(b, x), y, extreme);
}

pum_id pum_tosa_not(tosa_call *call)
{
    return pum_spell_not(call->b, operand(call, 0));
}

pum_id pum_tosa_reciprocal(tosa_call *call)
{
    return divide(call->b, pum_build_scalar(call->b, 1), operand(call, 0));
}

pum_id pum_tosa_multiply(tosa_call *call)
{
    pum_builder *b = call->b;
    pum_id x = operand(call, 0), y = operand(call, 1), count = operand(call, 2);
    if (call->dtype != PUM_INT32 ||
        (pum_spell_known(b, count) && pum_tosa_number(call, count, "the shift") == 0))
        return multiply(b, x, y);
    return pum_tosa_scale(b, x, y, count);
}

pum_id pum_tosa_negate(tosa_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_build_unary(b, PUM_FN_NEG, operand(call, 0));
    if (!is_whole(call->dtype))
        return x;
    return pum_tosa_saturate(call, add(b, x, add(b, operand(call, 1), operand(call, 2))));
}

// Converters often clamp int8 to its whole range, or to one end of it.
pum_id pum_tosa_clamp(tosa_call *call)
{
    pum_builder *b = call->b;
    pum_id x = operand(call, 0);
    if (pum_tosa_ignores_nans(call))
        x = pum_spell_where(b, is_number(b, x), x, -INFINITY);
    for (int end = 0; end < 2; end++) {
        pum_id bound = pum_spell_widen(b, call->attributes[end]);
        bool idle = call->dtype == PUM_INT8 &&
                    pum_tosa_number(call, bound, "a bound") == (end ? INT8_MAX : INT8_MIN);
        x = idle ? x : pum_build_binary(b, end ? PUM_FN_MIN : PUM_FN_MAX, x, bound);
    }
    return x;
}

pum_id pum_tosa_select(tosa_call *call)
{
    pum_id yes = operand(call, 1);
    return pum_build_select(call->b, call->in[0], yes, operand(call, 2));
}

// Floats round to the nearest integer and saturate, whereas integers wrap.
pum_id pum_tosa_cast(tosa_call *call)
{
    pum_builder *b = call->b;
    pum_id x = operand(call, 0);
    if (pum_dtype_is_float(call->result_dtype))
        return pum_spell_convert(b, x, call->result_dtype);
    if (call->result_dtype == PUM_BOOL || call->dtype == PUM_BOOL)
        return x;
    if (is_whole(call->dtype))
        return pum_dtype_size(call->result_dtype) < pum_dtype_size(call->dtype)
                   ? pum_spell_wrap(b, x, call->result_dtype)
                   : x;
    x = pum_build_cast(b, pum_build_unary(b, PUM_FN_ROUND_EVEN, x), PUM_INT32);
    return pum_tosa_saturate(call, x);
}

pum_id pum_tosa_reduce(tosa_call *call)
{
    pum_builder *b = call->b;
    pum_id x =
        call->dtype == PUM_BOOL ? pum_build_cast(b, call->in[0], PUM_INT32) : operand(call, 0);
    return pum_build_reduce(b, x, (pum_reduction)call->variant, 1U << pum_tosa_axis(call));
}

// Where NaNs are ignored, the extreme is one only if all elements are.
pum_id pum_tosa_reduce_to_extreme(tosa_call *call)
{
    if (!pum_tosa_ignores_nans(call))
        return pum_tosa_reduce(call);
    pum_builder *b = call->b;
    pum_reduction kind = (pum_reduction)call->variant;
    pum_axes axis = 1U << pum_tosa_axis(call);
    pum_id x = operand(call, 0), counts = is_number(b, x);
    x = pum_spell_where(b, counts, x, kind == PUM_REDUCE_MAX ? -INFINITY : INFINITY);
    x = pum_build_reduce(b, x, kind, axis);
    pum_id any = pum_build_reduce(b, pum_build_cast(b, counts, PUM_INT32), PUM_REDUCE_MAX, axis);
    return pum_spell_where(b, pum_spell_exceeds(b, any, 0), x, NAN);
}

// A NaN beats every number, or where those are ignored, none.
pum_id pum_tosa_argmax(tosa_call *call)
{
    pum_builder *b = call->b;
    int axis = pum_tosa_axis(call);
    pum_id x = operand(call, 0), keys = pum_rank_keys(b, x);
    if (pum_dtype_is_float(call->dtype))
        keys = pum_spell_where(b, is_number(b, x), keys,
                               pum_tosa_ignores_nans(call) ? INT32_MIN : INT32_MAX);
    pum_id first = pum_rank_extreme(b, keys, axis, PUM_REDUCE_MAX, false);
    return pum_spell_squeeze(b, first, 1U << axis);
}
