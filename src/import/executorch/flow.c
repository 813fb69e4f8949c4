// Works out which tensors of a method share their elements, from where ExecuTorch would keep them.
//
// A static view has no instruction: it is a second tensor in the place of the first. And nothing
// marks state: it is what lies in a place that is read before anything has been written there.
#include "import/executorch/load.h"

#include "base/half.h"
#include "graph/dtype.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Where the exporter puts the buffers that methods share, which then need no names.
#define SHARED_ARENA 2

typedef struct flow {
    et_loader *loader;
    et_method *method;
    int *writers;  // For each place, the slot that was last written there, or ET_NOWHERE.
    bool *written;
} flow;

// State -------------------------------------------------------------------------------------------

static bool is_zero(const uint8_t *bytes, size_t size)
{
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

// A copy in the type that is worked on, so that a session can be reset without the file.
static const void *load_initial(et_loader *loader, pum_dtype dtype, int64_t count, const void *data)
{
    if (!data || is_zero(data, (size_t)count * pum_dtype_size(dtype)))
        return NULL;
    void *wide = pum_et_load_alloc(loader, count, sizeof(int32_t));
    if (wide && pum_dtype_size(pum_dtype_carrier(dtype)) == sizeof(int32_t)) {
        pum_dtype_to_carrier(dtype, data, count, wide);
        return wide;
    }
    for (int64_t i = 0; wide && i < count; i++) {
        const uint8_t *bytes = data;
        if (dtype == PUM_FLOAT16)
            ((float *)wide)[i] =
                pum_half_to_float((uint16_t)(bytes[2 * i] | bytes[2 * i + 1] << 8));
        else
            ((int32_t *)wide)[i] =
                dtype == PUM_INT8 && bytes[i] > INT8_MAX ? bytes[i] - 256 : bytes[i];
    }
    return wide;
}

int pum_et_declare_state(et_loader *loader, const char *name, pum_dtype dtype, pum_shape shape,
                         const void *initial, bool is_cache)
{
    et_program *program = loader->loading->program;
    size_t count = (size_t)program->state_count;
    bool real = pum_et_working_dtype(dtype) == PUM_FLOAT32;
    pum_state_info info = {
        .name = pum_et_load_text(loader, name),
        .dtype = real ? PUM_FLOAT32 : PUM_INT32,
        .shape = shape.rank > 0 ? shape : PUM_SHAPE(1),  // An update needs an axis.
        .initial = load_initial(loader, dtype, pum_shape_count(&shape), initial),
        .is_cache = is_cache && real,
    };
    pum_state_info *states = pum_arena_grow(loader->arena, program->states, count, sizeof info);
    pum_dtype *dtypes = pum_arena_grow(loader->arena, program->state_dtypes, count, sizeof dtype);
    if (!pum_et_check_memory(loader, states) || !pum_et_check_memory(loader, dtypes) ||
        loader->status != PUM_OK)
        return 0;
    states[count] = info;
    dtypes[count] = dtype;
    *program = (et_program){states, dtypes, (int)count + 1};
    return (int)count;
}

static const void *in_logical_order(et_loader *loader, const et_slot *slot)
{
    const et_value *tensor = &slot->initial;
    if (!slot->data || !tensor->order)
        return slot->data;
    void *copy = pum_arena_alloc(&loader->loading->scratch, (size_t)et_tensor_bytes(tensor), 1);
    if (pum_et_check_memory(loader, copy))
        pum_et_reorder(slot->data, pum_dtype_size(tensor->dtype), &tensor->shape, tensor->order,
                       copy);
    return copy;
}

static bool is_shared(const et_slot *slot)
{
    return *slot->name || slot->arena == SHARED_ARENA;
}

// Methods share a state of the same name, or in the same shared place, if it has the same form.
static int find_state(et_loader *loader, const et_slot *slot)
{
    et_loading *l = loader->loading;
    const et_value *tensor = &slot->initial;
    const char *key =
        pum_arena_printf(&l->scratch, "%s %d %s %" PRIu64, slot->name, tensor->dtype,
                         pum_shape_format(&tensor->shape).text, *slot->name ? 0 : slot->offset);
    const char *name = *slot->name
                           ? slot->name
                           : pum_arena_printf(&l->scratch, "state_%d", l->program->state_count);
    if (!key || !name) {
        pum_et_check_memory(loader, NULL);
        return ET_NOWHERE;
    }
    int index = is_shared(slot) ? pum_names_find(&l->shared_states, key) : -1;
    if (index >= 0)
        return index;
    index = pum_et_declare_state(loader, name, tensor->dtype, tensor->shape,
                                 in_logical_order(loader, slot), false);
    if (is_shared(slot))
        pum_et_put_name(loader, &l->shared_states, key, index);
    return loader->status == PUM_OK ? index : ET_NOWHERE;
}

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
        first->state = find_state(f->loader, first);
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
           call->arg_count > 0 && !is_shared(&f->method->slots[call->args[0]]);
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
