// Works out which tensors of a method share their elements, from where ExecuTorch would keep them.
//
// A static view has no instruction: it is a second tensor in the place of the first. And nothing
// marks state: it is what lies in a place that is read before anything has been written there.
#include "import/executorch/load.h"

#include <stdlib.h>
#include <string.h>

typedef struct flow {
    et_loader *loader;
    et_method *method;
    int *writers;  // For each place, the slot that was last written there, or ET_NOWHERE.
    bool *written;
} flow;

// Places ------------------------------------------------------------------------------------------

static int compare_places(const void *a, const void *b)
{
    const et_slot *x = *(et_slot *const *)a, *y = *(et_slot *const *)b;
    if (x->arena != y->arena)
        return x->arena < y->arena ? -1 : 1;
    if (x->offset != y->offset)
        return x->offset < y->offset ? -1 : 1;
    return (x > y) - (x < y);
}

// A buffer that the exporter left for the application to allocate has a place of its own.
static void find_places(flow *f)
{
    et_slot *slots = f->method->slots;
    et_slot **planned = PUM_NEW(&f->loader->loading->scratch, et_slot *, f->method->slot_count);
    size_t count = 0;
    if (!pum_et_check_memory(f->loader, planned))
        return;
    for (int i = 0; i < f->method->slot_count; i++) {
        if (slots[i].initial.kind != ET_TENSOR || pum_shape_count(&slots[i].initial.shape) == 0)
            continue;
        if (slots[i].arena)
            planned[count++] = &slots[i];
        else if (*slots[i].name && !slots[i].data)
            slots[i].place = i;
    }
    qsort(planned, count, sizeof(et_slot *), compare_places);
    for (size_t i = 0, first = 0; i < count; i++) {
        if (planned[i]->arena != planned[first]->arena ||
            planned[i]->offset != planned[first]->offset)
            first = i;
        planned[i]->place = (int)(planned[first] - slots);
    }
}

static bool is_alike(const et_value *a, const et_value *b)
{
    return a->dtype == b->dtype && pum_shape_count(&a->shape) == pum_shape_count(&b->shape);
}

// Reads and writes --------------------------------------------------------------------------------

static void note_write(flow *f, int index)
{
    f->written[index] = true;
    if (f->method->slots[index].place != ET_NOWHERE)
        f->writers[f->method->slots[index].place] = index;
}

// The first slot of a state's place is the buffer itself, and the others are views.
static void note_read(flow *f, int index, int time)
{
    et_slot *slots = f->method->slots, *slot = &slots[index];
    slot->last_read = time;
    if (slot->place == ET_NOWHERE || f->written[index])
        return;
    et_slot *first = &slots[slot->place];
    if (f->writers[slot->place] != ET_NOWHERE) {
        slots[f->writers[slot->place]].last_read = time;
    } else if (first->state == ET_NOWHERE && is_alike(&first->initial, &slot->initial)) {
        first->state = pum_et_find_state(f->loader, first);
        f->method->has_state = true;
    }
}

static void note_argument(flow *f, int index, int time)
{
    const et_slot *slot = &f->method->slots[index];
    et_loader *loader = f->loader;
    note_read(f, index, time);
    // Any number of calls may name the same long list.
    if (slot->members && loader->status == PUM_OK)
        loader->status =
            pum_policy_spend(loader->policy, PUM_QUOTA_WORK, slot->initial.count, loader->error);
    for (int i = 0; slot->members && loader->status == PUM_OK && i < slot->initial.count; i++)
        if (slot->members[i] != ET_NOWHERE)
            note_read(f, slot->members[i], time);
}

static bool is_call_of(const et_instruction *instruction, const char *op)
{
    return instruction->op && strcmp(instruction->op->name, op) == 0;
}

// Whether the call fills its first argument without reading it, and that is an ordinary tensor, as
// where a loop collects its results.
static bool fills_first(const flow *f, const et_instruction *call)
{
    return (is_call_of(call, "aten.copy_") || is_call_of(call, "executorch_prim.et_copy_index")) &&
           call->arg_count > 0 && !pum_et_is_shared(&f->method->slots[call->args[0]]);
}

static void follow_instructions(flow *f)
{
    const et_method *method = f->method;
    for (int i = 0; i < method->input_count; i++)
        note_write(f, method->inputs[i]);
    for (int time = 0; time < method->instruction_count; time++) {
        const et_instruction *instruction = &method->instructions[time];
        for (int i = fills_first(f, instruction); i < instruction->arg_count; i++)
            note_argument(f, instruction->args[i], time);
        for (int i = 0; i < instruction->result_count; i++)
            note_write(f, instruction->results[i]);
    }
    for (int i = 0; i < method->output_count; i++)
        note_argument(f, method->outputs[i], method->instruction_count);
}

// What the ops of language models keep, with a vector for each token and head, is a cache.
static void mark_caches(const flow *f, const et_instruction *call)
{
    if (!call->op || strncmp(call->op->name, "llama.", strlen("llama.")) != 0)
        return;
    for (int i = 0; i < call->arg_count; i++) {
        int index = f->method->slots[call->args[i]].state;
        pum_state_info *state =
            index == ET_NOWHERE ? NULL : &f->loader->loading->program->states[index];
        if (state && state->dtype == PUM_FLOAT32 && state->shape.rank == 4 &&
            state->shape.dims[3] > 1)
            state->is_cache = true;
    }
}

// `readers` has, for each state, the last instruction so far that reads it, plus one.
static void note_reader(const et_method *method, int time, int *readers)
{
    const et_instruction *instruction = &method->instructions[time];
    for (int i = 0; i < instruction->arg_count; i++) {
        const et_slot *slot = &method->slots[instruction->args[i]];
        if (slot->state != ET_NOWHERE)
            readers[slot->state] = time + 1;
        for (int m = 0; slot->members && m < slot->initial.count; m++)
            if (slot->members[m] != ET_NOWHERE &&
                method->slots[slot->members[m]].state != ET_NOWHERE)
                readers[method->slots[slot->members[m]].state] = time + 1;
    }
}

// An export spells a write to part of a buffer as an op that gives a changed copy, and a later
// copy_ back. If nothing between the two reads the buffer or jumps, the op may as well write to it.
static void mark_write_backs(const flow *f)
{
    const et_method *method = f->method;
    int *readers = ET_NEW(f->loader, int, method->program->state_count);
    for (int time = 0, last_jump = -1; readers && time < method->instruction_count; time++) {
        const et_instruction *copy = &method->instructions[time];
        bool copies = is_call_of(copy, "aten.copy_") && copy->arg_count >= 2;
        int state = copies ? method->slots[copy->args[0]].state : ET_NOWHERE;
        if (state != ET_NOWHERE && readers[state] - 1 > last_jump) {
            et_instruction *call = &method->instructions[readers[state] - 1];
            call->in_place = call->op && call->args[0] == copy->args[0] &&
                             call->result_count == 1 && call->results[0] == copy->args[1];
        }
        last_jump = copy->opcode == ET_JUMP_IF_FALSE ? time : last_jump;
        note_reader(method, time, readers);
    }
}

void pum_et_follow_storage(et_loader *loader, et_method *method)
{
    pum_arena *scratch = &loader->loading->scratch;
    flow f = {loader, method, PUM_NEW(scratch, int, method->slot_count),
              PUM_NEW(scratch, bool, method->slot_count)};
    if (!pum_et_check_memory(loader, f.writers) || !pum_et_check_memory(loader, f.written))
        return;
    for (int i = 0; i < method->slot_count; i++)
        f.writers[i] = ET_NOWHERE;
    find_places(&f);
    follow_instructions(&f);

    for (int i = 0; i < method->slot_count; i++) {
        et_slot *slot = &method->slots[i];
        if (slot->place == ET_NOWHERE)
            continue;
        slot->is_view = !f.written[i];
        if (is_alike(&method->slots[slot->place].initial, &slot->initial))
            slot->state = method->slots[slot->place].state;
    }
    for (int i = 0; i < method->instruction_count; i++)
        mark_caches(&f, &method->instructions[i]);
    mark_write_backs(&f);
}
