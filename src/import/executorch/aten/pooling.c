// Pools. The variant is the number of spatial axes, before which an image may lack the batch.
#include "import/executorch/aten/aten.h"

#include "import/images.h"

static bool lacks_batch(et_call *call)
{
    return pum_et_shape(call, 0).rank == call->variant + 1;
}

static pum_id images_of(et_call *call)
{
    pum_id x = pum_aten_real(call, 0);
    x = lacks_batch(call) ? pum_spell_unsqueeze(call->b, x, 0) : x;
    pum_shape shape = pum_build_shape(call->b, x);
    if (shape.rank != call->variant + 2)
        return pum_build_fail(call->b, PUM_BAD_INPUT,
                              "it needs images with %d spatial axes, not %s", call->variant,
                              pum_shape_format(&shape).text);
    return x;
}

static void give_images(et_call *call, int index, pum_id x)
{
    pum_et_return(call, index, pum_spell_squeeze(call->b, x, lacks_batch(call) ? 1 : 0));
}

// Without a stride, the windows lie side by side. Only a maximum has a dilation.
static bool read_windows(et_call *call, pum_pool_attrs *pool)
{
    int count = call->variant;
    int64_t size[] = {0, 0, 0}, padding[] = {0, 0, 0}, dilation[] = {1, 1, 1};
    bool ok = pum_aten_spatial(call, 1, "the size of the window", count, 1, size);
    int64_t stride[] = {size[0], size[1], size[2]};
    ok = ok && pum_aten_spatial(call, 2, "the stride", count, 1, stride) &&
         pum_aten_spatial(call, 3, "the padding", count, 0, padding) &&
         (pool->kind != PUM_REDUCE_MAX ||
          pum_aten_spatial(call, 4, "the dilation", count, 1, dilation));
    for (int i = 0; i < PUM_MAX_SPATIAL && i < count; i++)
        pool->window[i] = (pum_window){size[i], stride[i], dilation[i], padding[i], padding[i]};
    return ok;
}

static void emit_max_pool(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = images_of(call);
    pum_pool_attrs pool = {PUM_REDUCE_MAX};
    if (!read_windows(call, &pool))
        return;
    pum_id y = pum_image_pool(b, x, pool, pum_et_bool(call, 5, false));
    give_images(call, 0, y);
    if (pum_aten_wants(call, 1))
        give_images(call, 1, pum_image_find_maxima(b, x, pool.window, pum_build_shape(b, y)));
}

static void emit_average_pool(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = images_of(call);
    pum_pool_attrs pool = {PUM_REDUCE_MEAN, .count_padding = pum_et_bool(call, 5, true)};
    bool ceil_mode = pum_et_bool(call, 4, false);
    if (!read_windows(call, &pool))
        return;
    if (!pum_et_has(call, 6)) {
        give_images(call, 0, pum_image_pool(b, x, pool, ceil_mode));
        return;
    }
    // With a divisor of its own it needs the sum, which a mean over whole windows gives.
    double scale = 1 / pum_et_double(call, 6, 1);
    for (int i = 0; i < call->variant; i++) {
        pool.window[i].after +=
            ceil_mode ? window_overhang(&pool.window[i], extent_of(b, x, 2 + i)) : 0;
        scale *= (double)pool.window[i].size;
    }
    pool.count_padding = true;
    give_images(call, 0, pum_spell_with(b, PUM_FN_MUL, pum_image_pool(b, x, pool, false), scale));
}

static void emit_adaptive_average(et_call *call)
{
    pum_id x = images_of(call);
    int64_t size[] = {0, 0, 0};
    if (!pum_aten_spatial(call, 1, "the size of the result", call->variant, 1, size))
        return;
    pum_pool_attrs pool = {PUM_REDUCE_MEAN, {{size[0]}, {size[1]}, {size[2]}}, .adaptive = true};
    give_images(call, 0, pum_image_pool(call->b, x, pool, false));
}

const et_op pum_aten_pooling_ops[] = {
    {"aten.max_pool2d", emit_max_pool, 2, 2},
    {"aten.max_pool2d_with_indices", emit_max_pool, 2, 2},
    {"aten.max_pool3d_with_indices", emit_max_pool, 2, 3},
    {"aten.avg_pool2d", emit_average_pool, 2, 2},
    {"aten.avg_pool3d", emit_average_pool, 2, 3},
    {"aten._adaptive_avg_pool2d", emit_adaptive_average, 2, 2},
    {"aten._adaptive_avg_pool3d", emit_adaptive_average, 2, 3},
    {0},
};
