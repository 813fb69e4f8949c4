// An op's view of its call: the arguments as the kinds that it expects, and the results.
#include "import/executorch/emit.h"

#include "graph/dtype.h"
#include "import/spell.h"

#include <inttypes.h>
#include <math.h>

// Arguments ---------------------------------------------------------------------------------------

et_value pum_et_arg(const et_call *call, int index)
{
    return index >= 0 && index < call->arg_count ? call->args[index] : (et_value){ET_NONE};
}

et_kind pum_et_kind(const et_call *call, int index)
{
    return index >= 0 && index < call->arg_count ? call->args[index].kind : ET_NONE;
}

bool pum_et_has(const et_call *call, int index)
{
    return pum_et_kind(call, index) != ET_NONE;
}

static pum_id reject(et_call *call, int index, const char *expected)
{
    static const char *const kinds[] = {"None",     "an int", "a float", "a bool",
                                        "a string", "a list", "a tensor"};
    return pum_build_fail(call->b, PUM_BAD_MODEL, "argument %d is %s where %s is expected", index,
                          kinds[pum_et_kind(call, index)], expected);
}

static double double_of(et_value number)
{
    return number.kind == ET_DOUBLE ? number.real : (double)number.integer;
}

pum_id pum_et_stored(et_call *call, int index)
{
    et_value value = pum_et_arg(call, index);
    if (value.kind == ET_TENSOR)
        return pum_et_elements(call, &value);
    if (!et_is_number(value.kind))
        return reject(call, index, "a tensor");
    if (value.varies)
        return value.id;
    return pum_spell_scalar(call->b, pum_et_working_dtype(pum_et_dtype_of(&value)),
                            double_of(value));
}

pum_id pum_et_tensor(et_call *call, int index)
{
    return pum_spell_widen(call->b, pum_et_stored(call, index));
}

pum_id pum_et_tensor_as(et_call *call, int index, pum_dtype dtype)
{
    et_value value = pum_et_arg(call, index);
    dtype = pum_et_working_dtype(dtype);
    if (et_is_number(value.kind) && !value.varies)  // Neither int32 nor float32 holds them all.
        return pum_spell_scalar(call->b, dtype, double_of(value));
    return pum_build_cast(call->b, pum_et_stored(call, index), dtype);
}

pum_shape pum_et_shape(et_call *call, int index)
{
    et_kind kind = pum_et_kind(call, index);
    if (kind != ET_TENSOR && !et_is_number(kind))
        reject(call, index, "a tensor");
    return kind == ET_TENSOR && call->b->status == PUM_OK ? call->args[index].shape
                                                          : (pum_shape){0};
}

pum_dtype pum_et_dtype(et_call *call, int index)
{
    et_value value = pum_et_arg(call, index);
    return pum_et_dtype_of(&value);
}

// The argument as a number that does not vary; 0 after a failure.
static et_value known_number(et_call *call, int index)
{
    et_value value = pum_et_arg(call, index);
    if (value.kind == ET_TENSOR && pum_shape_count(&value.shape) == 1)
        value = pum_et_of_element(call, pum_et_stored(call, index));
    if (!et_is_number(value.kind))
        reject(call, index, "a number");
    const void *data =
        call->b->status == PUM_OK && value.varies ? pum_et_data(call, value.id) : NULL;
    if (data)
        value =
            pum_et_of_element(call, pum_build_constant(call->b, pum_spell_dtype(call->b, value.id),
                                                       (pum_shape){0}, data));
    return call->b->status == PUM_OK ? value : pum_et_of_int(0);
}

int64_t pum_et_int(et_call *call, int index, int64_t fallback)
{
    if (!pum_et_has(call, index))
        return fallback;
    et_value number = known_number(call, index);
    if (number.kind != ET_DOUBLE)
        return number.integer;
    if (fabs(number.real) < 0x1p63)
        return (int64_t)number.real;
    return isnan(number.real) ? 0 : number.real < 0 ? INT64_MIN : INT64_MAX;
}

double pum_et_double(et_call *call, int index, double fallback)
{
    return pum_et_has(call, index) ? double_of(known_number(call, index)) : fallback;
}

bool pum_et_bool(et_call *call, int index, bool fallback)
{
    return pum_et_double(call, index, fallback) != 0;
}

const char *pum_et_string(et_call *call, int index, const char *fallback)
{
    if (pum_et_kind(call, index) == ET_STRING)
        return call->args[index].string;
    if (pum_et_has(call, index))
        reject(call, index, "a string");
    return fallback;
}

et_call pum_et_list(et_call *call, int index)
{
    if (call->b->status != PUM_OK || !pum_et_has(call, index))
        return pum_et_with_args(call, call->args, 0);
    const et_value *value = &call->args[index];
    return value->kind == ET_LIST ? pum_et_with_args(call, value->items, value->count)
                                  : pum_et_with_args(call, value, 1);
}

et_ints pum_et_ints(et_call *call, int index)
{
    et_call list = pum_et_list(call, index);
    int64_t *items = ET_SCRATCH(call->emitter, int64_t, list.arg_count);
    for (int i = 0; items && i < list.arg_count; i++)
        items[i] = pum_et_int(&list, i, 0);
    return call->b->status == PUM_OK ? (et_ints){items, list.arg_count} : (et_ints){0};
}

// Results -----------------------------------------------------------------------------------------

et_value pum_et_of_element(et_call *call, pum_id x)
{
    pum_builder *b = call->b;
    x = pum_spell_widen(b, pum_build_reshape(b, x, (pum_shape){0}));
    pum_dtype dtype = pum_spell_dtype(b, x);
    const void *data = pum_spell_known(b, x);
    if (b->status != PUM_OK)
        return pum_et_of_int(0);
    et_kind kind = dtype == PUM_FLOAT32 ? ET_DOUBLE : dtype == PUM_BOOL ? ET_BOOL : ET_INT;
    if (!data)
        return (et_value){kind, .varies = true, .id = x};
    if (kind == ET_DOUBLE)
        return pum_et_of_double(*(const float *)data);
    return kind == ET_INT ? pum_et_of_int(*(const int32_t *)data)
                          : pum_et_of_bool(*(const uint8_t *)data != 0);
}

void pum_et_return_value(et_call *call, int index, et_value value)
{
    if (index < call->result_count)
        call->results[index].value = value;
}

void pum_et_return(et_call *call, int index, pum_id x)
{
    if (index < call->result_count)
        call->results[index].value = pum_et_of_tensor(call, call->results[index].dtype, x);
}

void pum_et_invoke(et_call *outer, const et_op *op, const char *node, const et_value *args,
                   int arg_count, et_result *results, int result_count)
{
    pum_builder *b = outer->b;
    et_call call = {b, outer->emitter, op, op->variant, args, arg_count, results, result_count};
    call.in_place = outer->in_place;
    for (int i = 0; i < result_count; i++) {
        results[i].value = (et_value){ET_NONE};
        if (results[i].name && call.emitter->named[results[i].name - 1].requested)
            results[i].unused = false;
    }
    if (b->status != PUM_OK)
        return;

    const char *outer_name = b->name;
    b->name = node;
    if (arg_count < op->min_args)
        pum_build_fail(b, PUM_BAD_MODEL, "it takes %d arguments, but is given %d", op->min_args,
                       arg_count);
    else
        op->emit(&call);
    for (int i = 0; i < result_count; i++)
        pum_et_publish_result(&call, &results[i]);
    b->name = outer_name;
    if (b->status != PUM_OK)
        pum_error_prefix(b->error, "node '%s' (%s): ", node, op->name);
}

// Helpers -----------------------------------------------------------------------------------------

int pum_et_axis(et_call *call, int64_t axis, int rank)
{
    int extent = rank > 0 ? rank : 1;
    if (!pum_et_require(call, axis >= -extent && axis < extent,
                        "there is no axis %" PRId64 " among %d", axis, rank))
        return 0;
    return (int)(axis < 0 ? axis + extent : axis);
}

void *pum_et_alloc(et_call *call, int64_t count, size_t size)
{
    return pum_build_alloc(call->b, &call->b->graph->arena, count, size);
}
