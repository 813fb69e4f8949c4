// Gives every stored value its memory. There are four heaps, each planned as a whole: the device's
// arena and the host's, where values take turns, and mapped staging for either direction.

#include "base/numbers.h"
#include "plan/internal.h"

#include <string.h>

#define HOST_ALIGNMENT 64
#define FLAGS PUM_NONE  // The owner of the block of overflow flags, and its own bank.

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

static pum_status place_on_host(pum_plan *plan, pum_block *blocks, int count, pum_error *error)
{
    pum_chunks chunks;
    if (!pum_place_blocks(blocks, count, HOST_ALIGNMENT, INT64_MAX / 4, &plan->arena, &chunks))
        return pum_out_of_memory(error);
    uint8_t *memory = PUM_NEW(&plan->arena, uint8_t, chunks.count ? chunks.sizes[0] : 0);
    if (!memory)
        return pum_fail(error, PUM_NO_MEMORY,
                        "out of host memory: the activations take %lld MB; use a smaller input",
                        (long long)(chunks.sizes[0] / 1000000));
    for (int i = 0; i < count; i++)
        plan->residences[blocks[i].owner].host = memory + blocks[i].offset;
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

static pum_status place_on_gpu(pum_plan *plan, pum_heap heap, pum_block *blocks, int count,
                               pum_error *error)
{
    pum_gpu *gpu = plan->engine->gpu;
    pum_chunks chunks;
    if (!pum_place_blocks(blocks, count, pum_max(gpu->caps.binding_alignment, PUM_CACHE_LINE),
                          gpu->caps.max_buffer_bytes, &plan->arena, &chunks))
        return pum_out_of_memory(error);

    pum_gpu_buffer **buffers = plan->buffers + plan->buffer_count;
    for (int i = 0; i < chunks.count; i++) {
        PUM_TRY(
            gpu->api->create_buffer(gpu, (pum_memory)heap, chunks.sizes[i], error, &buffers[i]));
        plan->buffer_count++;
        *(heap == PUM_HEAP_DEVICE ? &plan->info.activation_bytes : &plan->info.staging_bytes) +=
            (uint64_t)buffers[i]->allocated;
    }
    for (int i = 0; i < count; i++)
        settle(plan, heap, &blocks[i], buffers[blocks[i].chunk]);
    return PUM_OK;
}

static pum_status place_heap(pum_plan *plan, pum_heap heap, pum_block *blocks, pum_error *error)
{
    int count = 0;
    for (pum_id id = 0; id < plan->program.graph.value_count; id++)
        if (lives_in(plan, id, heap))
            blocks[count++] = block_for(plan, id, heap);
    if (heap == PUM_HEAP_READBACK && plan->flag_count > 0) {
        int64_t size = (int64_t)plan->flag_count * plan->engine->gpu->caps.binding_alignment;
        int bank = plan->engine->gpu->caps.exclusive_writes ? FLAGS : 0;
        blocks[count++] = (pum_block){size, 0, INT64_MAX, FLAGS, bank};
    }
    if (count == 0)
        return PUM_OK;
    return heap == PUM_HEAP_HOST ? place_on_host(plan, blocks, count, error)
                                 : place_on_gpu(plan, heap, blocks, count, error);
}

static pum_status place_constants(pum_plan *plan, pum_error *error)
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
    if (count > 0)
        PUM_TRY(pum_weights_acquire(plan->engine->weights, weights, count, &plan->arena, error,
                                    &plan->lease));
    plan->info.weight_bytes = (uint64_t)plan->lease.bytes;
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
    pum_block *blocks = PUM_NEW(&plan->arena, pum_block, graph->value_count + 1);
    plan->buffers = PUM_NEW(&plan->arena, pum_gpu_buffer *, 2 * graph->value_count + 1);
    plan->rows = PUM_NEW(&plan->arena, int64_t, graph->value_count);
    if (!blocks || !plan->buffers || !plan->rows)
        return pum_out_of_memory(error);
    for (pum_id id = 0; id < graph->value_count; id++)
        plan->rows[id] = graph->values[id].shape.dims[0];

    if (plan->kernel_count > 0 && plan->engine->gpu->caps.exclusive_writes)
        PUM_TRY(pum_plan_choose_banks(plan, error));
    for (pum_heap heap = 0; heap < PUM_HEAP_COUNT; heap++)
        PUM_TRY(place_heap(plan, heap, blocks, error));
    PUM_TRY(place_constants(plan, error));
    place_states(plan);
    PUM_TRY(pum_plan_equip_launches(plan, error));
    plan->info.device_bytes =
        plan->info.weight_bytes + plan->info.activation_bytes + plan->info.staging_bytes;
    return PUM_OK;
}
