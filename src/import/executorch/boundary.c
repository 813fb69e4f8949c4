// A method's inputs and outputs. To a session all are tensors: a number has no axes, a list has
// one, a string is its bytes, and None is empty.
#include "import/executorch/emit.h"

#include "graph/dtype.h"
#include "import/feeds.h"
#include "import/spell.h"

#include <inttypes.h>
#include <string.h>

// Inputs ------------------------------------------------------------------------------------------

// The sizes of a dynamic tensor are bounds.
static void check_input(et_emitter *e, const pum_feed *feed, const et_slot *slot)
{
    const pum_value_info *info = &e->source->values[feed->value];
    bool fits = feed->dtype == info->dtype && feed->shape.rank == info->rank;
    for (int axis = 0; fits && axis < info->rank; axis++) {
        pum_dim size = feed->shape.dims[axis], bound = slot->initial.shape.dims[axis];
        if (slot->dynamic && size > bound)
            pum_build_fail(e->b, PUM_BAD_INPUT,
                           "input '%s' of shape %s is above its bound, %s. Give at most %" PRId64
                           " along axis %d, or export the program with a larger bound",
                           info->name, pum_shape_format(&feed->shape).text,
                           pum_shape_format(&slot->initial.shape).text, bound, axis);
        fits = slot->dynamic || size == bound;
    }
    if (!fits && e->b->status == PUM_OK)
        pum_build_reject_feed(e->b, feed, info);
}

void pum_et_bind_feeds(et_emitter *e)
{
    const pum_request *request = e->request;
    for (size_t i = 0; i < e->source->value_count; i++)
        e->named[i] = (et_named){PUM_NONE, PUM_NONE, e->source->values[i].dtype};
    for (size_t i = 0; i < request->output_count; i++)
        e->named[request->outputs[i]].requested = true;
    for (size_t i = 0; i < request->feed_count; i++) {
        const pum_feed *feed = &request->feeds[i];
        e->named[feed->value].feed = pum_build_input(e->b, e->source->values[feed->value].name,
                                                     pum_dtype_carrier(feed->dtype), feed->shape);
        if (feed->value < (size_t)e->method->input_count)
            check_input(e, feed, &e->method->slots[e->method->inputs[feed->value]]);
    }
}

// A number that nothing reads was a constant to the exporter, which has built it into the method.
static void check_specialized(et_call *call, const et_slot *slot, et_value given)
{
    et_value both[] = {slot->initial, given};
    et_call pair = et_call_on(call->emitter, both, 2);
    if (!call->emitter->request->feeds[given.id].data)
        return;
    double fixed = pum_et_double(&pair, 0, 0), number = pum_et_double(&pair, 1, 0);
    (void)pum_et_require(call, (float)fixed == (float)number,
                         "input '%s' is %g, but the export has fixed it at %g",
                         pum_build_value(call->b, given.id).name, number, fixed);
}

et_value pum_et_take_input(et_call *call, int index)
{
    const et_method *method = call->emitter->method;
    const et_slot *slot = &method->slots[method->inputs[index]];
    et_named *named = &call->emitter->named[index];
    named->id = named->feed;
    if (named->feed == PUM_NONE)
        return (et_value){ET_NONE};
    if (slot->initial.kind == ET_TENSOR)
        return pum_et_of_tensor(call, slot->initial.dtype, named->feed);
    et_value number = pum_et_of_element(call, named->feed);
    if (slot->last_read == ET_NOWHERE && call->b->status == PUM_OK)
        check_specialized(call, slot, number);
    return number;
}

void pum_et_miss_inputs(et_emitter *e)
{
    const et_method *method = e->method;
    for (int i = 0, missing = 0; i < method->input_count; i++)
        if (e->named[i].feed == PUM_NONE &&
            (method->slots[method->inputs[i]].last_read != ET_NOWHERE || e->named[i].requested))
            pum_build_miss_input(e->b, &e->source->values[i], missing++);
}

// Outputs -----------------------------------------------------------------------------------------

pum_id pum_et_flatten(et_call *call, et_value value)
{
    pum_builder *b = call->b;
    et_call own = et_call_on(call->emitter, &value, 1);
    if (value.kind == ET_STRING)
        return pum_build_constant(b, PUM_UINT8, PUM_SHAPE((pum_dim)strlen(value.string)),
                                  value.string);
    if (value.kind == ET_TENSOR || et_is_number(value.kind))
        return pum_et_stored(&own, 0);

    et_call list = pum_et_list(&own, 0);
    pum_id *parts = ET_SCRATCH(call->emitter, pum_id, list.arg_count);
    if (!parts || list.arg_count == 0)
        return pum_spell_filled(b, PUM_FLOAT32, PUM_SHAPE(0), 0);
    for (int i = 0; i < list.arg_count; i++)
        parts[i] = pum_spell_flat(b, pum_et_tensor(&list, i));
    return pum_build_concat(b, parts, list.arg_count, 0);
}

void pum_et_add_outputs(et_emitter *e, const size_t *values, size_t count)
{
    pum_builder *b = e->b;
    et_call call = et_call_on(e, NULL, 0);
    pum_dtype *dtypes = pum_et_alloc(&call, (int64_t)count, sizeof *dtypes);
    for (size_t i = 0; dtypes && i < count && b->status == PUM_OK; i++) {
        const et_named *named = &e->named[values[i]];
        const pum_value_info *info = &e->source->values[values[i]];
        if (named->id == PUM_NONE)
            pum_et_miss_inputs(e);
        if (named->id == PUM_NONE)
            pum_build_fail(b, PUM_BAD_INPUT, "'%s' is not computed for these inputs", info->name);
        b->name = info->node;
        dtypes[i] = named->dtype;
        pum_build_output(b, pum_build_cast(b, named->id, pum_dtype_carrier(named->dtype)));
    }
    e->emission->output_dtypes = dtypes;
}
