#include "plan/state.h"

#include "base/numbers.h"
#include "plan/allocator.h"
#include "plan/pack.h"

#include <stdlib.h>
#include <string.h>

// An update that narrows binds an overflow flag, besides all that computes the new content.
#define BINDINGS_TO_NARROW 8

static bool is_on_gpu(const pum_engine *engine, const pum_value *value)
{
    return engine->gpu && pum_value_bytes(value) <= engine->gpu->caps.max_binding_bytes;
}

static pum_status describe(pum_state *state, int index, const pum_state_info *info, bool fp16,
                           pum_error *error)
{
    const pum_engine *engine = state->engine;
    pum_value value = {PUM_VALUE_CONSTANT, info->dtype, info->shape, .data = info->initial};
    int last = info->shape.rank - 1;
    bool narrow = fp16 && info->is_cache && info->dtype == PUM_FLOAT32 &&
                  is_on_gpu(engine, &value) && pum_value_bytes(&value) > 0 && last >= 0 &&
                  info->shape.dims[last] % PUM_LANES == 0 &&
                  engine->gpu->caps.max_bindings >= BINDINGS_TO_NARROW;
    // Rows of whole vectors lie alike whether or not they count as padded, which converts them.
    pum_layout layout = {last, .dense = !narrow, .dtype = narrow ? PUM_FLOAT16 : info->dtype};
    pum_state_tensor *tensor = &state->tensors[index];
    state->dtypes[index] = layout.dtype;
    tensor->bytes = pum_round_up(pum_max(pum_value_bytes(&value) / (1 + narrow), 1), 16);

    if (!is_on_gpu(engine, &value)) {
        PUM_TRY(pum_engine_charge(engine, "the state", tensor->bytes, error, &state->charged));
        tensor->host = PUM_NEW(&state->arena, uint8_t, tensor->bytes);
        if (!tensor->host)
            return pum_out_of_memory(error);
    }
    if (!info->initial)
        return PUM_OK;
    void *initial = PUM_NEW(&state->arena, uint8_t, tensor->bytes);
    tensor->initial = initial;
    return initial ? pum_pack(&value, &layout, engine->pool, error, initial)
                   : pum_out_of_memory(error);
}

static pum_status place_on_gpu(pum_state *state, pum_error *error)
{
    pum_gpu *gpu = state->engine->gpu;
    pum_block *blocks = PUM_NEW(&state->arena, pum_block, state->count);
    state->buffers = PUM_NEW(&state->arena, pum_gpu_buffer *, state->count);
    if (!blocks || !state->buffers)
        return pum_out_of_memory(error);
    int count = 0;
    for (int i = 0; i < state->count; i++)
        if (!state->tensors[i].host)
            blocks[count++] = (pum_block){state->tensors[i].bytes, .owner = i,
                                          .bank = gpu->caps.exclusive_writes ? i : 0};
    pum_chunks chunks;
    if (!pum_place_blocks(blocks, count, pum_tensor_alignment(&gpu->caps),
                          gpu->caps.max_buffer_bytes, &state->arena, &chunks))
        return pum_out_of_memory(error);

    PUM_TRY(pum_gpu_check_room(gpu, "the state", pum_chunks_bytes(&chunks), error));
    for (int i = 0; i < chunks.count; i++, state->buffer_count++) {
        PUM_TRY(gpu->api->create_buffer(gpu, PUM_MEMORY_DEVICE, chunks.sizes[i], error,
                                        &state->buffers[i]));
        state->device_bytes += state->buffers[i]->allocated;
    }
    for (int i = 0; i < count; i++) {
        pum_state_tensor *tensor = &state->tensors[blocks[i].owner];
        tensor->device =
            (pum_gpu_range){state->buffers[blocks[i].chunk], blocks[i].offset, tensor->bytes};
    }
    return PUM_OK;
}

pum_status pum_state_create(const pum_engine *engine, const pum_state_info *infos, int count,
                            bool fp16, pum_error *error, pum_state *out)
{
    *out = (pum_state){engine, .count = count};
    out->tensors = PUM_NEW(&out->arena, pum_state_tensor, count);
    out->dtypes = PUM_NEW(&out->arena, pum_dtype, count);
    if (!out->tensors || !out->dtypes)
        return pum_out_of_memory(error);
    for (int i = 0; i < count; i++)
        PUM_TRY(describe(out, i, &infos[i], fp16, error));
    if (engine->gpu)
        PUM_TRY(place_on_gpu(out, error));
    return pum_state_reset(out, error);
}

void pum_state_release(pum_state *state)
{
    for (int i = 0; i < state->buffer_count; i++)
        state->engine->gpu->api->destroy_buffer(state->engine->gpu, state->buffers[i]);
    pum_engine_refund(state->engine, state->charged);
    pum_arena_release(&state->arena);
    *state = (pum_state){0};
}

pum_status pum_state_reset(pum_state *state, pum_error *error)
{
    int64_t largest = 1;
    for (int i = 0; i < state->count; i++)
        largest = pum_max(largest, state->tensors[i].bytes);
    void *zeros = calloc((size_t)largest, 1);
    pum_status status = zeros ? PUM_OK : pum_out_of_memory(error);
    for (int i = 0; zeros && i < state->count && status == PUM_OK; i++) {
        const pum_state_tensor *tensor = &state->tensors[i];
        const void *content = tensor->initial ? tensor->initial : zeros;
        pum_gpu *gpu = state->engine->gpu;
        if (tensor->host)
            memcpy(tensor->host, content, (size_t)tensor->bytes);
        else
            status = gpu->api->upload(gpu, tensor->device, content, error);
    }
    free(zeros);
    return status;
}
