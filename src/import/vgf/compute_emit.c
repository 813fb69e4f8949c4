// A compute segment is one node of the graph, whose operands are the memory of its resources. What
// the shader reads and writes is taken from its code, and not from the segment's lists.
#include "import/vgf/compute.h"
#include "spirv/tensors.h"

#include <inttypes.h>
#include <string.h>

// A binding and what it is given.
typedef struct slot {
    int resource;
    vgf_view view;
    pum_id content;  // Its elements so far, or PUM_NONE.
    int owner;       // The first binding that writes this very buffer, or else its own.
} slot;

typedef struct emission {
    vgf_emitter *e;
    const vgf_segment *segment;
    pum_spv_module *module;
    pum_spv_kernel *kernel;
    slot *slots;  // This and the next three have an item for each binding, or fewer.
    pum_shader_operand *operands;
    pum_id *inputs;
    pum_tensor *outputs;
    int input_count, output_count;
} emission;

static int resource_at(const vgf_segment *segment, const pum_spv_binding *binding)
{
    return pum_vgf_find_slot(segment, binding->set, binding->number);
}

// What nothing has written is zeros to a shader that reads and writes it, as with atomics.
static pum_status find_slot(const emission *m, const pum_spv_binding *binding, slot *out)
{
    pum_builder *b = m->e->b;
    int index = resource_at(m->segment, binding);
    const vgf_resource *resource = &m->e->model->file.resources[index];
    *out = (slot){index, pum_vgf_as_bound(resource, resource->shape), PUM_NONE};
    if (binding->kind == PUM_SPV_SAMPLER)
        return PUM_OK;
    if (pum_vgf_is_written(m->e, index) || (binding->reads && !binding->writes)) {
        out->content = pum_vgf_read(m->e, index);
        out->view.shape = pum_vgf_view_of(b, resource, out->content).shape;
    } else if (!pum_shape_is_valid(&resource->shape)) {
        pum_build_fail(b, PUM_UNSUPPORTED,
                       "it is a result of shape %s, whose free sizes nothing tells",
                       pum_shape_format(&resource->shape).text);
    }
    return b->status;
}

// Makes the module and its reflection the graph's own, and without tensors.
static pum_status prepare_code(emission *m, const vgf_shader *shader)
{
    pum_builder *b = m->e->b;
    pum_arena *arena = &b->graph->arena;
    m->module = pum_build_alloc(b, arena, 1, sizeof *m->module);
    m->kernel = pum_build_alloc(b, arena, 1, sizeof *m->kernel);
    pum_spv_kernel shaped = shader->kernel;
    shaped.bindings = pum_build_check_memory(b, pum_arena_copy(&m->e->scratch, shaped.bindings,
                                                               (size_t)shaped.binding_count,
                                                               sizeof *shaped.bindings));
    PUM_TRY(b->status);
    for (pum_spv_binding *t = shaped.bindings; t < shaped.bindings + shaped.binding_count; t++) {
        slot s;
        if (t->kind != PUM_SPV_TENSOR)
            continue;
        PUM_TRY(pum_vgf_blame(t, find_slot(m, t, &s), b->error));
        PUM_TRY(pum_vgf_blame(
            t,
            pum_vgf_describe_operand(t, &s.view, PUM_BAD_INPUT, b->error, &(pum_shader_operand){0}),
            b->error));
        memcpy(t->shape, s.view.shape.dims, sizeof t->shape);
    }
    pum_bytes code = {(const uint8_t *)shader->module.words, 4 * (size_t)shader->module.word_count};
    PUM_TRY(shader->has_tensors
                ? pum_spv_replace_tensors(&shader->module, &shaped, arena, b->error, m->module)
                : pum_spv_read(code, arena, b->error, m->module));
    return pum_spv_reflect(m->module, shaped.entry, arena, b->error, m->kernel);
}

static bool are_one_buffer(const emission *m, int i, int j)
{
    const pum_spv_binding *bindings = m->kernel->bindings;
    return bindings[i].kind == PUM_SPV_STORAGE_BUFFER && bindings[j].kind == bindings[i].kind &&
           m->slots[i].resource == m->slots[j].resource;
}

// Any other view of memory that the shader writes shows what was there before it began.
static pum_status find_owner(const emission *m, int i)
{
    const pum_spv_binding *bindings = m->kernel->bindings;
    slot *own = &m->slots[i];
    own->owner = i;
    for (int j = m->kernel->binding_count - 1; j >= 0; j--) {
        if (!bindings[j].writes || m->slots[j].view.resource->memory != own->view.resource->memory)
            continue;
        if (j == i || are_one_buffer(m, i, j))
            own->owner = j;
        else if (bindings[i].writes)
            return pum_fail(
                m->e->b->error, PUM_UNSUPPORTED,
                "the shader writes another view of the same memory too, at binding %" PRIu32,
                bindings[j].number);
    }
    return PUM_OK;
}

static pum_id zeros(pum_builder *b, const pum_tensor *type)
{
    static const uint32_t zero;
    return pum_build_broadcast(b, pum_build_constant(b, type->dtype, (pum_shape){0}, &zero),
                               pum_shape_of_tensor(type));
}

static pum_status add_operand(emission *m, int i)
{
    pum_builder *b = m->e->b;
    const pum_spv_binding *binding = &m->kernel->bindings[i];
    const slot *s = &m->slots[i];
    pum_shader_operand *operand = &m->operands[i];
    if (binding->kind == PUM_SPV_SAMPLER) {
        *operand = (pum_shader_operand){
            -1, -1, .sampler = pum_vgf_describe_sampler(s->view.resource->sampler)};
        return PUM_OK;
    }
    PUM_TRY(pum_vgf_describe_operand(binding, &s->view, PUM_BAD_INPUT, b->error, operand));
    PUM_TRY(find_owner(m, i));
    if (s->owner != i)
        return PUM_OK;
    pum_tensor type = pum_vgf_memory_type(&s->view);
    if (binding->writes) {
        operand->output = m->output_count;
        m->outputs[m->output_count++] = type;
    }
    if (s->content != PUM_NONE || binding->reads || !binding->writes) {
        operand->input = m->input_count;
        m->inputs[m->input_count++] =
            s->content == PUM_NONE ? zeros(b, &type) : pum_vgf_to_memory(b, &s->view, s->content);
    }
    return b->status;
}

static pum_status add_operands(emission *m)
{
    pum_builder *b = m->e->b;
    const pum_spv_binding *bindings = m->kernel->bindings;
    int count = m->kernel->binding_count;
    m->slots = pum_build_alloc(b, &m->e->scratch, count, sizeof *m->slots);
    m->inputs = pum_build_alloc(b, &m->e->scratch, count, sizeof *m->inputs);
    m->operands = pum_build_alloc(b, &b->graph->arena, count, sizeof *m->operands);
    m->outputs = pum_build_alloc(b, &b->graph->arena, count, sizeof *m->outputs);
    PUM_TRY(b->status);
    for (int i = 0; i < count; i++)
        PUM_TRY(pum_vgf_blame(&bindings[i], find_slot(m, &bindings[i], &m->slots[i]), b->error));
    for (int i = 0; i < count; i++)
        PUM_TRY(pum_vgf_blame(&bindings[i], add_operand(m, i), b->error));
    for (int i = 0; i < count; i++)
        if (bindings[i].kind == PUM_SPV_STORAGE_BUFFER)
            m->operands[i].output = m->operands[m->slots[i].owner].output;
    return PUM_OK;
}

// If the content of one binding is missing, so is all that the shader writes.
static bool pass_on_missing(vgf_emitter *e, const vgf_step *step)
{
    const pum_spv_kernel *kernel = &step->shader->kernel;
    const pum_spv_binding *end = kernel->bindings + kernel->binding_count;
    bool missing = false;
    for (const pum_spv_binding *binding = kernel->bindings; binding < end; binding++)
        missing |= pum_vgf_is_missing(e, resource_at(step->segment, binding));
    for (const pum_spv_binding *binding = kernel->bindings; missing && binding < end; binding++)
        if (binding->writes)
            pum_vgf_write(e, resource_at(step->segment, binding), PUM_NONE);
    return missing;
}

void pum_vgf_emit_shader(vgf_emitter *e, const vgf_step *step)
{
    if (pass_on_missing(e, step))
        return;
    pum_builder *b = e->b;
    emission m = {e, step->segment};
    b->status = prepare_code(&m, step->shader);
    if (b->status == PUM_OK)
        b->status = add_operands(&m);
    if (b->status != PUM_OK || m.output_count == 0)
        return;

    const uint32_t *groups = step->segment->groups;
    pum_attrs attrs = {.shader = {m.module,
                                  m.kernel,
                                  m.operands,
                                  {groups[0], groups[1], groups[2]},
                                  m.outputs,
                                  m.output_count}};
    pum_id first = pum_build_node(b, PUM_OP_SHADER, m.inputs, m.input_count, &attrs);
    for (int i = 0; i < m.kernel->binding_count && b->status == PUM_OK; i++)
        if (m.kernel->bindings[i].writes && m.slots[i].owner == i)
            pum_vgf_write(e, m.slots[i].resource,
                          pum_vgf_from_memory(b, &m.slots[i].view, first + m.operands[i].output));
}
