// Pooling over one to three spatial axes: in windows, to a given size, or over everything.
#include "import/ncnn/window.h"

#include <string.h>

#define POOLING_IDS ((ncnn_window_ids){1, -1, 2, 3, 14})

enum { ROUND_UP, ROUND_DOWN, SAME_UPPER, SAME_LOWER };

static bool is_global(const ncnn_layer *layer)
{
    return param_flag(layer, 4);
}

static bool is_adaptive(const ncnn_layer *layer)
{
    return param_flag(layer, 7);
}

static void load_pooling(ncnn_loader *loader, const ncnn_layer *layer)
{
    pum_ncnn_option(loader, 0, 0, 0, 1);
    if (is_global(layer) || is_adaptive(layer))
        return;
    ncnn_windows windows = pum_ncnn_windows(layer, POOLING_IDS, layer->type->variant);
    pum_ncnn_check_windows(loader, &windows, true);
    pum_ncnn_option(loader, 5, ROUND_UP, ROUND_UP, SAME_LOWER);
}

static pum_shape expect_pooling(const ncnn_layer *layer, int input, const pum_shape *output)
{
    (void)input, (void)output;
    return (pum_shape){layer->type->variant + 1};
}

static void choose_sizes(const ncnn_layer *layer, const pum_shape *batched, pum_pool_attrs *pool)
{
    int rank = layer->type->variant;
    pool->adaptive = true;
    for (int i = 0; i < rank; i++) {
        int64_t size = param_int(layer, 8 + 10 * (rank - 1 - i), param_int(layer, 8, 0));
        pool->window[i] = (pum_window){size == NCNN_UNSET ? batched->dims[2 + i] : size, 1, 1};
    }
}

static void choose_windows(const ncnn_layer *layer, const pum_shape *batched, pum_pool_attrs *pool)
{
    ncnn_windows windows = pum_ncnn_windows(layer, POOLING_IDS, layer->type->variant);
    int64_t mode = param_int(layer, 5, ROUND_UP);
    for (int i = 0; i < windows.rank; i++) {
        pum_window *window = &windows.axis[i];
        int64_t input = batched->dims[2 + i];
        int64_t rest = (input + window->before + window->after - window->size) % window->stride;
        if (mode == ROUND_UP && rest != 0)
            window->after += window->stride - rest;
        if (mode >= SAME_UPPER)
            pad_to_same(window, input, mode == SAME_LOWER);
    }
    memcpy(pool->window, windows.axis, sizeof pool->window);
    pool->count_padding =
        pool->kind == PUM_REDUCE_MEAN && (param_flag(layer, 6) || mode >= SAME_UPPER);
}

static pum_id emit_pooling(ncnn_call *call)
{
    pum_builder *b = call->b;
    const ncnn_layer *layer = call->layer;
    pum_pool_attrs pool = {.kind = param_flag(layer, 0) ? PUM_REDUCE_MEAN : PUM_REDUCE_MAX};
    call->int8_output = call->int8_input && pool.kind == PUM_REDUCE_MAX;
    pum_shape shape;
    pum_id x = pum_ncnn_batched_input(call, layer->type->variant, &shape);
    if (is_global(layer))
        return pum_spell_flat(b, pum_build_reduce(b, x, pool.kind, axes_from(2, shape.rank)));

    if (is_adaptive(layer))
        choose_sizes(layer, &shape, &pool);
    else
        choose_windows(layer, &shape, &pool);
    return squeeze(b, pum_build_pool(b, x, &pool), 1);
}

// The mean of each channel, and with parameter 0 then the standard deviations.
static pum_id emit_statistics(ncnn_call *call)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_ncnn_widen(&call->shape, 3);
    pum_axes spatial = axes_from(1, shape.rank);
    pum_id x = pum_build_reshape(b, call->x, shape);
    pum_id mean = pum_build_reduce(b, x, PUM_REDUCE_MEAN, spatial);
    if (!param_flag(call->layer, 0))
        return pum_spell_flat(b, mean);
    pum_id variance =
        pum_build_reduce(b, power(b, subtract(b, x, mean), 2), PUM_REDUCE_MEAN, spatial);
    pum_id parts[] = {mean, pum_build_unary(b, PUM_FN_SQRT, variance)};
    return pum_spell_flat(b, pum_build_concat(b, parts, 2, 0));
}

const ncnn_type pum_ncnn_pooling[] = {
    {"Pooling", emit_pooling, load_pooling, NCNN_KEEPS_CHANNELS, 2, expect_pooling},
    {"Pooling1D", emit_pooling, load_pooling, 0, 1, expect_pooling},
    {"Pooling3D", emit_pooling, load_pooling, NCNN_KEEPS_CHANNELS, 3, expect_pooling},
    {"StatisticsPooling", emit_statistics},
    {0},
};
