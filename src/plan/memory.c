// Gives every stored value its memory. There are four heaps, each planned as a whole: the device's
// arena and the host's, where values take turns, and mapped staging for either direction. All
// are laid out before any is allocated, so that a plan that is too large takes nothing.

#include "base/numbers.h"
#include "plan/internal.h"

#include <string.h>

#define HOST_ALIGNMENT 64
#define FLAGS PUM_NONE  // The owner of the block of overflow flags, and its own bank.

typedef struct heap_layout {
    pum_block *blocks;
    int count;
    pum_chunks chunks;
} heap_layout;

// Laying out --------------------------------------------------------------------------------------

static bool lives_in(const pum_plan *plan, pum_id id, pum_heap heap)
{
    const pum_residence *residence = &plan->residences[id];
    if (plan->program.graph.values[id].kind == PUM_VALUE_CONSTANT ||
        pum_graph_state_of(&plan->program.graph, id) != PUM_NONE)
        return false;
    if (heap == PUM_HEAP_DEVICE)
        return residence->on_device && !residence->direct;
    if (heap == PUM_HEAP_HOST)
        return residence->on_host && !residence->on_device;
    // What the caller reads must be cached on the host, whoever wrote it.
    bool upload = !pum_is_computed_on_gpu(&plan->program.graph, id, &plan->program.target) &&
                  !residence->is_output && !residence->linked;
    return residence->on_host && residence->on_device && upload == (heap == PUM_HEAP_UPLOAD);
}

// Inputs are filled before a run, or once for many, and outputs read after it.
static pum_block block_for(const pum_plan *plan, pum_id id, pum_heap heap)
{
    const pum_residence *residence = &plan->residences[id];
    pum_block block = {plan->program.layouts[id].bytes, 0, INT64_MAX, id, residence->bank};
    bool external = plan->program.graph.values[id].kind == PUM_VALUE_EXTERNAL;
    if (heap == PUM_HEAP_DEVICE ? !residence->linked
                                : heap == PUM_HEAP_HOST && !residence->is_output && !external) {
        block.first = residence->first_wave;
        block.last = residence->last_wave;
    }
    return block;
}

static bool lay_out(pum_plan *plan, pum_heap heap, heap_layout *out)
{
    const pum_gpu *gpu = plan->engine->gpu;
    pum_block *blocks = PUM_NEW(&plan->arena, pum_block, plan->program.graph.value_count + 1);
    if (!blocks)
        return false;
    int count = 0;
    for (pum_id id = 0; id < plan->program.graph.value_count; id++)
        if (lives_in(plan, id, heap))
            blocks[count++] = block_for(plan, id, heap);
    if (heap == PUM_HEAP_READBACK && plan->flag_count > 0) {
        int64_t size = (int64_t)plan->flag_count * gpu->caps.binding_alignment;
        int bank = gpu->caps.exclusive_writes ? FLAGS : 0;
        blocks[count++] = (pum_block){size, 0, INT64_MAX, FLAGS, bank};
    }
    *out = (heap_layout){blocks, count};
    if (count == 0)
        return true;
    if (heap == PUM_HEAP_HOST)
        return pum_place_blocks(blocks, count, HOST_ALIGNMENT, INT64_MAX / 4, &plan->arena,
                                &out->chunks);
    return pum_place_blocks(blocks, count, pum_tensor_alignment(&gpu->caps),
                            gpu->caps.max_buffer_bytes, &plan->arena, &out->chunks);
}

// What the device must give besides the weights.
static int64_t bytes_on_gpu(const pum_plan *plan, const heap_layout *heaps)
{
    int64_t bytes = 0;
    for (pum_heap heap = 0; heap < PUM_HEAP_HOST; heap++)
        bytes += pum_chunks_bytes(&heaps[heap].chunks);
    if (plan->engine->gpu->caps.exclusive_writes)  // WebGPU reads back through a second buffer.
        bytes += pum_chunks_bytes(&heaps[PUM_HEAP_READBACK].chunks);
    for (int i = 0; i < plan->launch_count; i++) {
        for (int j = 0; j < plan->launches[i].port_count; j++) {
            const pum_port *port = &plan->launches[i].ports[j];
            pum_id value = port->output != PUM_NONE ? port->output : port->input;
            if (port->binding->kind == PUM_SPV_UNIFORM_BUFFER)
                bytes += port->operand->bytes;
            else if (pum_port_is_image(port) && !port->lender && value != PUM_NONE)
                bytes += pum_value_bytes(&plan->program.graph.values[value]);
        }
    }
    return bytes;
}

// The constants count too, since the ops that have large ones keep packed copies.
static int64_t bytes_on_cpu(const pum_plan *plan, const heap_layout *heaps)
{
    const pum_graph *graph = &plan->program.graph;
    int64_t bytes = pum_chunks_bytes(&heaps[PUM_HEAP_HOST].chunks);
    for (pum_id id = 0; id < graph->value_count; id++)
        if (graph->values[id].kind == PUM_VALUE_CONSTANT && plan->residences[id].on_host)
            bytes += pum_value_bytes(&graph->values[id]);
    return bytes;
}

// Allocating --------------------------------------------------------------------------------------

pum_status pum_engine_charge(const pum_engine *engine, const char *what, int64_t bytes,
                             pum_error *error, int64_t *charged)
{
    if (!engine->cpu_budget)
        return PUM_OK;
    if (!pum_budget_take(engine->cpu_budget, (uint64_t)bytes))
        return pum_budget_refuse(engine->cpu_budget, what, (uint64_t)bytes, 0, error);
    *charged += bytes;
    return PUM_OK;
}

void pum_engine_refund(const pum_engine *engine, int64_t charged)
{
    if (charged > 0)
        pum_budget_give(engine->cpu_budget, (uint64_t)charged);
}

static pum_status place_on_host(pum_plan *plan, const heap_layout *layout, pum_error *error)
{
    int64_t bytes = pum_chunks_bytes(&layout->chunks);
    uint8_t *memory = PUM_NEW(&plan->arena, uint8_t, bytes);
    if (!memory)
        return pum_fail(error, PUM_NO_MEMORY,
                        "out of host memory: the activations take %lld MB; use a smaller input",
                        (long long)(bytes / 1000000));
    for (int i = 0; i < layout->count; i++)
        plan->residences[layout->blocks[i].owner].host = memory + layout->blocks[i].offset;
    return PUM_OK;
}

static void settle(pum_plan *plan, pum_heap heap, const pum_block *block, pum_gpu_buffer *buffer)
{
    if (block->owner == FLAGS) {
        plan->flags = (pum_gpu_range){buffer, block->offset, block->size};
        memset(buffer->mapped + block->offset, 0, (size_t)block->size);
        return;
    }
    pum_residence *residence = &plan->residences[block->owner];
    pum_gpu_range range = {buffer, block->offset, plan->program.layouts[block->owner].bytes};
    if (heap == PUM_HEAP_DEVICE || residence->direct)
        residence->device = range;
    if (heap != PUM_HEAP_DEVICE) {
        residence->staging = range;
        residence->host = buffer->mapped + block->offset;
    }
}

static pum_status place_on_gpu(pum_plan *plan, pum_heap heap, const heap_layout *layout,
                               pum_error *error)
{
    pum_gpu *gpu = plan->engine->gpu;
    pum_gpu_buffer **buffers = plan->buffers + plan->buffer_count;
    for (int i = 0; i < layout->chunks.count; i++) {
        PUM_TRY(gpu->api->create_buffer(gpu, (pum_memory)heap, layout->chunks.sizes[i], error,
                                        &buffers[i]));
        plan->buffer_count++;
        *(heap == PUM_HEAP_DEVICE ? &plan->info.activation_bytes : &plan->info.staging_bytes) +=
            (uint64_t)buffers[i]->allocated;
    }
    for (int i = 0; i < layout->count; i++)
        settle(plan, heap, &layout->blocks[i], buffers[layout->blocks[i].chunk]);
    return PUM_OK;
}

static pum_status place_constants(pum_plan *plan, int64_t besides, pum_error *error)
{
    const pum_graph *graph = &plan->program.graph;
    pum_weight *weights = PUM_NEW(&plan->arena, pum_weight, graph->value_count);
    if (!weights)
        return pum_out_of_memory(error);
    int count = 0;
    for (pum_id id = 0; id < graph->value_count; id++) {
        pum_residence *residence = &plan->residences[id];
        if (graph->values[id].kind == PUM_VALUE_CONSTANT && residence->on_device)
            weights[count++] =
                (pum_weight){&graph->values[id], &plan->program.layouts[id], &residence->device};
    }
    PUM_TRY(pum_weights_acquire(plan->engine->weights, weights, count, besides, plan->options.blobs,
                                &plan->arena, error, &plan->lease));
    plan->info.weight_bytes = (uint64_t)plan->lease.bytes;
    plan->info.weights_packed = (size_t)plan->lease.packed;
    return PUM_OK;
}

static void place_states(pum_plan *plan)
{
    const pum_graph *graph = &plan->program.graph;
    for (pum_id id = 0; id < graph->value_count; id++) {
        const pum_value *home = &graph->values[plan->program.layouts[id].home];
        if (home->kind != PUM_VALUE_STATE)
            continue;
        plan->residences[id].device = plan->options.state->tensors[home->state].device;
        plan->residences[id].host = plan->options.state->tensors[home->state].host;
    }
    if (plan->options.state)
        plan->info.activation_bytes += (uint64_t)plan->options.state->device_bytes;
}

pum_status pum_plan_allocate(pum_plan *plan, pum_error *error)
{
    const pum_graph *graph = &plan->program.graph;
    plan->buffers = PUM_NEW(&plan->arena, pum_gpu_buffer *, 2 * graph->value_count + 1);
    plan->rows = PUM_NEW(&plan->arena, int64_t, graph->value_count);
    if (!plan->buffers || !plan->rows)
        return pum_out_of_memory(error);
    for (pum_id id = 0; id < graph->value_count; id++)
        plan->rows[id] = graph->values[id].shape.dims[0];

    if (plan->kernel_count > 0 && plan->engine->gpu->caps.exclusive_writes)
        PUM_TRY(pum_plan_choose_banks(plan, error));
    heap_layout heaps[PUM_HEAP_COUNT];
    for (pum_heap heap = 0; heap < PUM_HEAP_COUNT; heap++)
        if (!lay_out(plan, heap, &heaps[heap]))
            return pum_out_of_memory(error);

    if (plan->engine->gpu)
        PUM_TRY(place_constants(plan, bytes_on_gpu(plan, heaps), error));
    else
        PUM_TRY(pum_engine_charge(plan->engine, "the plan", bytes_on_cpu(plan, heaps), error,
                                  &plan->charged));
    for (pum_heap heap = 0; heap < PUM_HEAP_HOST; heap++)
        PUM_TRY(place_on_gpu(plan, heap, &heaps[heap], error));
    PUM_TRY(place_on_host(plan, &heaps[PUM_HEAP_HOST], error));
    place_states(plan);
    PUM_TRY(pum_plan_equip_launches(plan, error));
    plan->info.device_bytes =
        plan->info.weight_bytes + plan->info.activation_bytes + plan->info.staging_bytes;
    return PUM_OK;
}
