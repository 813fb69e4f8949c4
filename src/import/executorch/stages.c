// Values with names, which a user may read or feed, and through which one stage hands its work to
// the next.
#include "import/executorch/emit.h"

#include "import/spell.h"

// Names -------------------------------------------------------------------------------------------

// A delegate that is called twice has names for its first call alone.
pum_id pum_et_publish(et_call *call, int name, pum_id x)
{
    et_named *named = name ? &call->emitter->named[name - 1] : NULL;
    if (!named || named->id != PUM_NONE || call->b->status != PUM_OK)
        return x;
    named->id = named->feed == PUM_NONE
                    ? x
                    : pum_build_cast(call->b, named->feed, pum_spell_dtype(call->b, x));
    return named->id;
}

// A constant or a state that an op merely passes on is left alone, unless it is asked for.
void pum_et_publish_result(et_call *call, et_result *result)
{
    et_named *named = result->name ? &call->emitter->named[result->name - 1] : NULL;
    if (!named || named->id != PUM_NONE || call->b->status != PUM_OK)
        return;
    et_value *value = &result->value;
    if (named->feed != PUM_NONE) {
        named->id = named->feed;
        *value = et_is_number(value->kind) ? pum_et_of_element(call, named->feed)
                                           : pum_et_of_tensor(call, result->dtype, named->feed);
    } else if (named->requested || et_is_number(value->kind) ||
               (value->kind == ET_TENSOR && value->storage->id != PUM_NONE)) {
        named->id = pum_et_flatten(call, *value);
        if (value->kind != ET_NONE)
            named->dtype = pum_et_dtype_of(value);
    }
}

// Stages ------------------------------------------------------------------------------------------

// Whether only a run can tell what it holds.
static bool takes_a_run(const et_emitter *e, const et_named *named)
{
    pum_value_kind kind = pum_build_value(e->b, named->id).kind;
    return named->feed == PUM_NONE && (kind == PUM_VALUE_TRANSIENT || kind == PUM_VALUE_STATE);
}

// Wants the nearest named values that `x` stems from. False if there are none.
static bool want_sources(et_emitter *e, pum_id x)
{
    const pum_graph *graph = e->b->graph;
    et_named **names = ET_SCRATCH(e, et_named *, graph->value_count);
    bool *reached = ET_SCRATCH(e, bool, graph->value_count), found = false;
    if (!names || !reached)
        return false;
    for (size_t i = e->source->value_count; i-- > 0;)
        if (takes_a_run(e, &e->named[i]))
            names[e->named[i].id] = &e->named[i];

    reached[x] = true;
    for (pum_id id = x; id >= 0; id--) {
        pum_id producer = graph->values[id].producer;
        if (reached[id] && names[id])
            found = names[id]->wanted = true;
        else if (reached[id] && producer != PUM_NONE)
            for (int i = 0; i < graph->nodes[producer].input_count; i++)
                reached[graph->nodes[producer].inputs[i]] = true;
    }
    return found;
}

const void *pum_et_data(et_call *call, pum_id x)
{
    et_emitter *e = call->emitter;
    pum_builder *b = call->b;
    pum_cone cone = pum_find_cone(&e->evaluator, x, true);
    if ((cone.costly || cone.stateful) && want_sources(e, x))
        pum_build_fail(b, PUM_PENDING, "it waits for the next stage");
    pum_id constant = pum_evaluate_cone(&e->evaluator, &cone);
    if (cone.costly && b->status == PUM_OK)
        pum_note_computed(&e->evaluator, b->name, call->op ? call->op->name : "control flow");
    return pum_spell_known(b, pum_spell_widen(b, constant));
}

void pum_et_end_stage(et_emitter *e, int next)
{
    const et_method *method = e->method;
    for (int time = 0; time < next; time++) {
        const et_instruction *instruction = &method->instructions[time];
        for (int i = 0; i < instruction->result_count; i++)
            if (instruction->names[i] && method->slots[instruction->results[i]].last_read >= next)
                e->named[instruction->names[i] - 1].wanted = true;
    }
    size_t *values = PUM_NEW(&e->b->graph->arena, size_t, e->source->value_count), count = 0;
    if (!pum_build_check_memory(e->b, values))
        return;
    for (size_t i = 0; i < e->source->value_count; i++)
        if (e->named[i].wanted && takes_a_run(e, &e->named[i]))
            values[count++] = i;
    pum_et_add_outputs(e, values, count);
    e->emission->stage_values = values;
}
