// Runs the instructions of a method for one request.
//
// An input may be left unbound. What stems from it is then lacking, which is an error only if an
// output, a jump or state needs it.
#include "import/executorch/emit.h"

#include "import/feeds.h"
#include "import/spell.h"

typedef struct cell {
    et_value value;
    bool is_set;
    bool is_lacking;
} cell;

typedef struct machine {
    et_emitter e;
    et_call call;  // Without arguments.
    cell *slots;
    const cell **places;  // What was last written in each.
    bool lacks;           // Something that was read for the present instruction is lacking.
    int *trips;           // For each instruction, how often it has jumped back in a row.
    int next;             // The instruction.
} machine;

// Slots -------------------------------------------------------------------------------------------

// `tensor` as the slot sees it.
static et_value view_as(machine *m, const et_slot *slot, et_value tensor)
{
    const et_value *view = &slot->initial;
    if (tensor.kind != ET_TENSOR || tensor.dtype != view->dtype ||
        pum_shape_count(&tensor.shape) != pum_shape_count(&view->shape)) {
        pum_build_fail(m->e.b, PUM_BAD_INPUT,
                       "a view of shape %s does not fit what it is a view of",
                       pum_shape_format(&view->shape).text);
        return (et_value){ET_NONE};
    }
    tensor.shape = view->shape;
    tensor.bound = &view->shape;
    tensor.order = view->order;
    return tensor;
}

// A constant, or else a blank.
static et_value make_tensor(machine *m, const et_slot *slot)
{
    const et_value *form = &slot->initial;
    et_storage storage = {form->dtype, form->shape, PUM_NONE,
                          slot->data,  form->order, .state = ET_NOWHERE};
    return view_as(m, slot, pum_et_of_storage(&m->call, storage));
}

static et_value read_slot(machine *m, int index);

static et_value read_list(machine *m, const et_slot *list)
{
    et_value *items = ET_SCRATCH(&m->e, et_value, list->initial.count);
    for (int i = 0; items && i < list->initial.count; i++)
        if (list->members[i] != ET_NOWHERE)
            items[i] = read_slot(m, list->members[i]);
    return pum_et_of_list(items, items ? list->initial.count : 0);
}

static et_value read_slot(machine *m, int index)
{
    const et_slot *slot = &m->e.method->slots[index];
    cell *own = &m->slots[index];
    const cell *base = slot->is_view ? m->places[slot->place] : NULL;
    if (slot->state != ET_NOWHERE)
        return view_as(m, slot, pum_et_state(&m->call, slot->state));
    if (base) {
        m->lacks |= base->is_lacking;
        return base->is_lacking ? base->value : view_as(m, slot, base->value);
    }
    if (slot->members)
        return read_list(m, slot);
    if (!own->is_set)
        *own = (cell){slot->initial.kind == ET_TENSOR ? make_tensor(m, slot) : slot->initial, true};
    m->lacks |= own->is_lacking;
    return own->value;
}

static void write_slot(machine *m, int index, et_value value, bool is_lacking)
{
    const et_slot *slot = &m->e.method->slots[index];
    if (value.kind == ET_TENSOR) {
        const et_value *form = &slot->initial;
        bool is_alike = form->kind == ET_TENSOR && value.shape.rank == form->shape.rank;
        value.bound = is_alike ? &form->shape : NULL;
        value.order = is_alike ? form->order : NULL;
    }
    m->slots[index] = (cell){value, true, is_lacking};
    if (slot->state != ET_NOWHERE && !is_lacking) {
        et_value both[] = {read_slot(m, index), value};
        et_call copy = et_call_on(&m->e, both, 2);
        if (value.kind != ET_TENSOR || value.storage != &m->e.states[slot->state])
            pum_et_assign(&copy, 0, pum_et_stored(&copy, 1));
    } else if (slot->place != ET_NOWHERE) {
        m->places[slot->place] = &m->slots[index];
    }
}

// Instructions ------------------------------------------------------------------------------------

static et_result expect_result(const et_slot *slot, int name)
{
    const et_value *form = &slot->initial;
    et_result result = {pum_et_dtype_of(form), .name = name};
    result.unused = slot->last_read == ET_NOWHERE && slot->state == ET_NOWHERE;
    if (form->kind == ET_TENSOR) {
        result.bound = form->shape;
        result.order = form->order;
    }
    return result;
}

static void call_op(machine *m, const et_instruction *instruction, const et_value *args,
                    et_result *results)
{
    et_call call = et_call_on(&m->e, args, instruction->arg_count);
    call.results = results;
    call.result_count = instruction->result_count;
    call.in_place = instruction->in_place;
    if (instruction->op && !m->lacks) {
        pum_et_invoke(&call, instruction->op, instruction->node, args, call.arg_count, results,
                      call.result_count);
        return;
    }
    m->e.b->name = instruction->node;
    if (!m->lacks)
        instruction->delegate->emit(&call, instruction->payload);
    for (int i = 0; i < call.result_count; i++)
        if (!m->lacks || (results[i].name && m->e.named[results[i].name - 1].feed != PUM_NONE))
            pum_et_publish_result(&call, &results[i]);
}

static void run_call(machine *m, const et_instruction *instruction, const et_value *args)
{
    const et_slot *slots = m->e.method->slots;
    et_result *results = ET_SCRATCH(&m->e, et_result, instruction->result_count + (int64_t)1);
    if (!results)
        return;
    for (int i = 0; i < instruction->result_count; i++)
        results[i] = expect_result(&slots[instruction->results[i]], instruction->names[i]);
    call_op(m, instruction, args, results);

    // A result with memory of its own is a copy, even if the op has only passed on a tensor.
    for (int i = 0; i < instruction->result_count && m->e.b->status == PUM_OK; i++) {
        const et_slot *slot = &slots[instruction->results[i]];
        et_value value = results[i].value;
        if (instruction->names[i] && slot->place != ET_NOWHERE && slot->state == ET_NOWHERE)
            value = pum_et_detach(&m->call, value);
        write_slot(m, instruction->results[i], value, m->lacks && value.kind == ET_NONE);
    }
}

// A tensor is true if all its elements are.
static bool is_true(machine *m, const et_value *condition)
{
    et_call call = et_call_on(&m->e, condition, 1);
    m->e.b->name = "jump";
    if (condition->kind != ET_TENSOR)
        return pum_et_bool(&call, 0, false);
    const uint8_t *flags = pum_et_data(&call, pum_et_tensor_as(&call, 0, PUM_BOOL));
    int64_t left = flags ? pum_shape_count(&condition->shape) : 0;
    while (left > 0 && flags[left - 1])
        left--;
    return left == 0;
}

static void step(machine *m)
{
    const et_instruction *instruction = &m->e.method->instructions[m->next];
    et_value *args = ET_SCRATCH(&m->e, et_value, instruction->arg_count);
    if (!args)
        return;
    m->lacks = false;
    pum_build_spend(m->e.b, PUM_QUOTA_STEPS, 1);
    for (int i = 0; i < instruction->arg_count && m->e.b->status == PUM_OK; i++)
        args[i] = read_slot(m, instruction->args[i]);
    if (m->lacks && (m->e.method->has_state || instruction->opcode == ET_JUMP_IF_FALSE))
        pum_et_miss_inputs(&m->e);

    int next = m->next + 1;
    if (instruction->opcode == ET_MOVE)
        write_slot(m, instruction->results[0], args[0], m->lacks);
    else if (instruction->opcode == ET_JUMP_IF_FALSE)
        next = is_true(m, args) ? next : instruction->target;
    else if (instruction->opcode != ET_FREE)
        run_call(m, instruction, args);
    m->trips[m->next] = next <= m->next ? m->trips[m->next] + 1 : 0;
    if (m->e.b->status == PUM_OK && !pum_build_allows(m->e.b, PUM_QUOTA_TRIPS, m->trips[m->next]))
        pum_error_prefix(m->e.b->error, "the loop that ends at instruction %d: ", m->next);
    if (m->e.b->status == PUM_OK)
        m->next = next;
}

// Methods -----------------------------------------------------------------------------------------

static void start(machine *m)
{
    et_emitter *e = &m->e;
    const et_program *program = e->method->program;
    e->evaluator = (pum_evaluator){e->b, e->request, e->emission, &e->scratch};
    e->named = ET_SCRATCH(e, et_named, (int64_t)e->source->value_count);
    e->states = ET_SCRATCH(e, et_storage, program->state_count);
    m->call = et_call_on(e, NULL, 0);
    m->slots = ET_SCRATCH(e, cell, e->method->slot_count);
    m->trips = ET_SCRATCH(e, int, e->method->instruction_count);
    m->places = ET_SCRATCH(e, const cell *, e->method->slot_count);
    if (e->b->status != PUM_OK)
        return;
    for (int i = 0; i < program->state_count; i++)
        e->states[i] =
            (et_storage){program->state_dtypes[i], program->states[i].shape, PUM_NONE, .state = i};
    pum_et_bind_feeds(e);
    for (int i = 0; i < e->method->input_count && e->b->status == PUM_OK; i++) {
        et_value value = pum_et_take_input(&m->call, i);
        write_slot(m, e->method->inputs[i], value, value.kind == ET_NONE);
    }
}

static void finish(machine *m)
{
    et_emitter *e = &m->e;
    for (int i = 0; i < e->method->output_count && e->b->status == PUM_OK; i++) {
        et_named *named = &e->named[e->source->outputs[i]];
        m->lacks = false;
        et_value value = read_slot(m, e->method->outputs[i]);
        e->b->name = e->source->values[e->source->outputs[i]].node;
        named->id = named->feed;
        if (named->requested && named->feed == PUM_NONE && !m->lacks)
            named->id = pum_et_flatten(&m->call, value);
    }
    pum_et_add_outputs(e, e->request->outputs, e->request->output_count);
}

// The file does not say which axes of an input are free, so a wrong size shows only in an op.
static void explain_failure(const et_emitter *e)
{
    for (int i = 0, shown = 0; i < e->method->input_count && shown < PUM_MAX_FEEDS_IN_MESSAGE;
         i++) {
        const et_slot *slot = &e->method->slots[e->method->inputs[i]];
        pum_shape shape = pum_build_shape(e->b, e->named[i].feed);
        if (!slot->dynamic || e->named[i].feed == PUM_NONE ||
            pum_shape_equal(&shape, &slot->initial.shape))
            continue;
        pum_error_append(e->b->error, ". Input '%s' was given as %s, and its bound is %s",
                         e->source->values[i].name, pum_shape_format(&shape).text,
                         pum_shape_format(&slot->initial.shape).text);
        shown++;
    }
}

void pum_et_emit(const pum_source *source, const pum_request *request, pum_builder *b)
{
    machine m = {.e = {source, source->parsed, request,
                       request->emission ? request->emission : &(pum_emission){0}, b}};
    start(&m);
    bool started = b->status == PUM_OK;
    while (b->status == PUM_OK && m.next < m.e.method->instruction_count)
        step(&m);

    if (b->status == PUM_PENDING) {
        b->status = PUM_OK;
        pum_et_end_stage(&m.e, m.next);
    } else if (b->status == PUM_OK) {
        finish(&m);
    } else if (b->status == PUM_BAD_INPUT && started) {
        explain_failure(&m.e);
    }
    pum_arena_release(&m.e.scratch);
}
