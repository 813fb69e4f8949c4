// Layers that rearrange the elements of one blob.
#include "import/ncnn/layer.h"

// Reshape -----------------------------------------------------------------------------------------

#define NO_BATCH_AXIS 233

// Outermost first, with 0 and -1 still in it.
static pum_shape requested_shape(ncnn_call *call)
{
    const char *expression = param_text(call->layer, 6);
    if (!expression)
        return pum_ncnn_shape_param(call->layer, (int[]){0, 1, 11, 2}, NCNN_UNSET);
    int64_t sizes[NCNN_MAX_RESULTS];
    pum_shape shape = {.rank = pum_ncnn_evaluate(call, expression, sizes)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = sizes[shape.rank - 1 - axis];
    return shape;
}

// What a size of 0 copies: the axis of the same name, or with a batch axis, in the same place.
static pum_shape shape_to_keep(ncnn_call *call, int rank)
{
    int64_t batch = param_int(call->layer, 12, NO_BATCH_AXIS);
    if (batch != NO_BATCH_AXIS) {
        int axis = pum_ncnn_axis(call, batch, call->shape.rank + 1);
        return pum_build_shape(call->b, pum_spell_unsqueeze(call->b, call->x, axis));
    }
    if (param_int(call->layer, 13, NO_BATCH_AXIS) != NO_BATCH_AXIS || rank > NCNN_MAX_RANK)
        return call->shape;
    return pum_ncnn_named_shape(&call->shape, rank);
}

// Parameters 12 and 13 place a batch axis in the two shapes; its size must stay 1.
static pum_id emit_reshape(ncnn_call *call)
{
    pum_builder *b = call->b;
    pum_shape shape = requested_shape(call), kept = shape_to_keep(call, shape.rank);
    int64_t count = pum_shape_count(&call->shape), rest = count;
    int open = -1;
    for (int axis = 0; axis < shape.rank; axis++) {
        pum_dim *size = &shape.dims[axis];
        *size = *size == 0 ? kept.dims[axis] : *size;
        if (*size == -1 && open < 0)
            open = axis;
        else
            rest = *size > 0 && rest % *size == 0 ? rest / *size : 0;
    }
    if (shape.rank == 0 || rest == 0 || (open < 0 && rest != 1))
        return pum_build_fail(b, PUM_BAD_INPUT, "it cannot reshape %s to %s",
                              pum_shape_format(&call->shape).text, pum_shape_format(&shape).text);
    if (open >= 0)
        shape.dims[open] = rest;

    int64_t batch = param_int(call->layer, 13, NO_BATCH_AXIS);
    if (batch != NO_BATCH_AXIS) {
        int axis = pum_ncnn_axis(call, batch, shape.rank);
        if (shape.dims[axis] != 1)
            return pum_build_fail(b, PUM_UNSUPPORTED,
                                  "it makes a batch of %" PRId64 ", but only one is supported",
                                  shape.dims[axis]);
        shape = drop_axes(&shape, 1u << axis);
    }
    return pum_build_reshape(b, call->x, shape);
}

static pum_id emit_flatten(ncnn_call *call)
{
    return pum_spell_flat(call->b, call->x);
}

static pum_id emit_squeeze(ncnn_call *call)
{
    const pum_shape *shape = &call->shape;
    ncnn_param list = param_list(call->layer, 3);
    pum_axes axes = pum_ncnn_axes(call, list, shape->rank);
    for (int axis = 0; axis < shape->rank; axis++) {
        if (list.count == 0 &&
            pum_ncnn_axis_param(call->layer, (int[]){0, 1, 11, 2}, shape->rank, axis))
            axes |= 1u << axis;
        if (shape->dims[axis] != 1)
            axes &= ~(1u << axis);
    }
    return squeeze(call->b, call->x, axes);
}

static pum_id emit_expand_dims(ncnn_call *call)
{
    ncnn_param list = param_list(call->layer, 3);
    int rank = call->shape.rank + list.count;
    if (rank > NCNN_MAX_RANK)
        return pum_build_fail(call->b, PUM_BAD_INPUT, "it would give %s %d axes",
                              pum_shape_format(&call->shape).text, rank);
    pum_axes axes = pum_ncnn_axes(call, list, rank);
    pum_id x = call->x;
    for (int axis = 0; axis < rank; axis++)
        x = pum_axes_has(axes, axis) ? pum_spell_unsqueeze(call->b, x, axis) : x;
    return x;
}

// Orders ------------------------------------------------------------------------------------------

// Axes count from the innermost here: digit i is the axis of the input that becomes axis i. The
// first two orders also serve rank 2, and the first six rank 3.
static const char permutations[][NCNN_MAX_RANK + 1] = {
    "0123", "1023", "0213", "2013", "1203", "2103", "0132", "1032", "0312", "3012", "1302", "3102",
    "0231", "2031", "0321", "3021", "2301", "3201", "1230", "2130", "1320", "3120", "2310", "3210",
};

static void load_permute(ncnn_loader *loader, const ncnn_layer *layer)
{
    (void)layer;
    pum_ncnn_option(loader, 0, 0, 0, PUM_COUNT_OF(permutations) - 1);
}

static pum_id emit_permute(ncnn_call *call)
{
    int64_t choice = param_int(call->layer, 0, 0);
    int rank = call->shape.rank, order[PUM_MAX_RANK] = {0};
    if (rank == 1)
        return call->x;
    for (int axis = 0; axis < rank; axis++) {
        order[axis] = rank - 1 - (permutations[choice][rank - 1 - axis] - '0');
        if (order[axis] < 0)
            return pum_build_fail(call->b, PUM_BAD_INPUT, "order %d needs more axes than %s has",
                                  (int)choice, pum_shape_format(&call->shape).text);
    }
    return pum_build_permute(call->b, call->x, order);
}

static pum_id rearrange(pum_builder *b, pum_id x, pum_shape parts, const int *order,
                        pum_shape shape)
{
    return pum_build_reshape(b, pum_build_permute(b, pum_build_reshape(b, x, parts), order), shape);
}

static void load_factor(ncnn_loader *loader, const ncnn_layer *layer)
{
    (void)layer;
    pum_ncnn_size(loader, 0, 1, 1, INT16_MAX);
}

static bool divides_channels(ncnn_call *call, int64_t channels, int64_t factor)
{
    if (channels % factor != 0)
        pum_build_fail(call->b, PUM_BAD_INPUT,
                       "it needs a multiple of %" PRId64 " channels, but gets %" PRId64, factor,
                       channels);
    return call->b->status == PUM_OK;
}

static pum_id emit_shuffle_channel(ncnn_call *call)
{
    pum_shape parts = pum_ncnn_widen(&call->shape, 3);
    int64_t channels = parts.dims[0], groups = param_int(call->layer, 0, 1);
    if (!divides_channels(call, channels, groups))
        return call->x;
    for (int axis = parts.rank++; axis > 1; axis--)
        parts.dims[axis] = parts.dims[axis - 1];
    parts.dims[0] = param_flag(call->layer, 1) ? channels / groups : groups;
    parts.dims[1] = channels / parts.dims[0];
    return rearrange(call->b, call->x, parts, (int[]){1, 0, 2, 3, 4}, call->shape);
}

// With parameter 1, the place within a block is the outer part of the channel, not the inner.
static pum_id emit_pixel_shuffle(ncnn_call *call)
{
    int64_t n = param_int(call->layer, 0, 1);
    if (!pum_ncnn_has_rank(call, 3) || !divides_channels(call, call->shape.dims[0], n * n))
        return call->x;
    int64_t c = call->shape.dims[0] / (n * n), h = call->shape.dims[1], w = call->shape.dims[2];
    pum_shape shape = PUM_SHAPE(c, h * n, w * n);
    if (param_flag(call->layer, 1))
        return rearrange(call->b, call->x, PUM_SHAPE(n, n, c, h, w), (int[]){2, 3, 0, 4, 1}, shape);
    return rearrange(call->b, call->x, PUM_SHAPE(c, n, n, h, w), (int[]){0, 3, 1, 4, 2}, shape);
}

// Moves blocks of n x n pixels into the channels. `order` is that of (c, h, n, w, n).
static pum_id gather_blocks(ncnn_call *call, int64_t n, const int *order)
{
    if (!pum_ncnn_has_rank(call, 3))
        return call->x;
    pum_builder *b = call->b;
    int64_t c = call->shape.dims[0], h = call->shape.dims[1] / n, w = call->shape.dims[2] / n;
    pum_id x = pum_build_slice(b, pum_build_slice(b, call->x, 1, 0, h * n, 1), 2, 0, w * n, 1);
    return rearrange(b, x, PUM_SHAPE(c, h, n, w, n), order, PUM_SHAPE(c * n * n, h, w));
}

static pum_id emit_reorg(ncnn_call *call)
{
    return gather_blocks(call, param_int(call->layer, 0, 1),
                         param_flag(call->layer, 1) ? (int[]){2, 4, 0, 1, 3}
                                                    : (int[]){0, 2, 4, 1, 3});
}

static pum_id emit_focus(ncnn_call *call)
{
    return gather_blocks(call, 2, (int[]){4, 2, 0, 1, 3});
}

static pum_id emit_flip(ncnn_call *call)
{
    pum_axes axes = pum_ncnn_axes(call, param_list(call->layer, 0), call->shape.rank);
    pum_id x = call->x;
    for (int axis = 0; axis < call->shape.rank; axis++) {
        int64_t size = call->shape.dims[axis];
        x = pum_axes_has(axes, axis) ? pum_build_slice(call->b, x, axis, size - 1, size, -1) : x;
    }
    return x;
}

// Repetition --------------------------------------------------------------------------------------

static pum_id repeat(pum_builder *b, pum_id x, int axis, int64_t times)
{
    if (times < 1)
        return pum_build_fail(b, PUM_BAD_MODEL, "it repeats %" PRId64 " times", times);
    return pum_spell_repeat(b, x, axis, times, false);
}

static pum_id emit_tile(ncnn_call *call)
{
    ncnn_param repeats = param_list(call->layer, 2);
    if (repeats.count > NCNN_MAX_RANK)
        return pum_build_fail(call->b, PUM_BAD_MODEL, "it repeats along %d axes", repeats.count);
    if (repeats.count == 0)
        return repeat(call->b, call->x, pum_ncnn_main_axis(call, 0), param_int(call->layer, 1, 1));

    pum_shape shape = pum_ncnn_widen(&call->shape, repeats.count);
    pum_id x = pum_build_reshape(call->b, call->x, shape);
    for (int i = 0; i < repeats.count; i++)
        x = repeat(call->b, x, shape.rank - repeats.count + i, repeats.items[i].i);
    return x;
}

// In a flattened matrix, a diagonal is every (width + 1)th element.
static pum_id emit_diagonal(ncnn_call *call)
{
    pum_builder *b = call->b;
    int64_t offset = param_int(call->layer, 0, 0);
    int64_t row = pum_max(-offset, 0), column = pum_max(offset, 0), height = call->shape.dims[0];
    if (call->shape.rank != 1) {
        pum_ncnn_has_rank(call, 2);
        int64_t width = call->shape.dims[1];
        int64_t length = pum_max(pum_min(height - row, width - column), 0);
        return pum_build_slice(b, pum_spell_flat(b, call->x), 0, row * width + column, length,
                               width + 1);
    }
    int64_t side = pum_min(height + row + column, INT32_MAX);
    pum_id spread =
        pum_build_pad(b, pum_spell_unsqueeze(b, call->x, 1), &(pum_pad_attrs){.after = {0, side}});
    pum_pad_attrs ends = {.before = {row * side + column}, .after = {column * side}};
    spread = pum_build_slice(b, pum_build_pad(b, pum_spell_flat(b, spread), &ends), 0, 0,
                             side * side, 1);
    return pum_build_reshape(b, spread, PUM_SHAPE(side, side));
}

const ncnn_type pum_ncnn_shapes[] = {
    {"Reshape", emit_reshape, NULL, NCNN_MOVES},
    {"Flatten", emit_flatten, NULL, NCNN_MOVES},
    {"Squeeze", emit_squeeze, NULL, NCNN_MOVES},
    {"ExpandDims", emit_expand_dims, NULL, NCNN_MOVES},
    {"Permute", emit_permute, load_permute, NCNN_MOVES | NCNN_KEEPS_RANK},
    {"ShuffleChannel", emit_shuffle_channel, load_factor, NCNN_MOVES | NCNN_KEEPS_SHAPE},
    {"PixelShuffle", emit_pixel_shuffle, load_factor, NCNN_MOVES | NCNN_TAKES_IMAGE},
    {"Reorg", emit_reorg, load_factor, NCNN_MOVES | NCNN_TAKES_IMAGE},
    {"YoloV5Focus", emit_focus, NULL, NCNN_MOVES | NCNN_TAKES_IMAGE},
    {"Flip", emit_flip, NULL, NCNN_MOVES | NCNN_KEEPS_SHAPE},
    {"Tile", emit_tile, NULL, NCNN_MOVES},
    {"Diag", emit_diagonal},
    {0},
};
