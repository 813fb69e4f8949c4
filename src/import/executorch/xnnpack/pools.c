// Pools and resizes.
#include "import/executorch/xnnpack/node.h"
#include "import/formulas.h"
#include "import/images.h"
#include "import/spell.h"

#define ROWS 2  // The first spatial axis of the graph's images.

pum_id pum_xnn_image(pum_builder *b, xnn_tensor x)
{
    int rank = pum_build_shape(b, x.id).rank;
    return rank == 4 ? pum_xnn_arrange(b, x, XNN_CHANNELS_FIRST)
                     : pum_build_fail(b, PUM_BAD_INPUT, "an image has 4 axes, and not %d", rank);
}

// The padding goes clockwise from the top. A pool that has no dilation may give it as 0.
void pum_xnn_read_windows(const xnn_node *node, pum_window *window)
{
    enum { TOP, RIGHT, BOTTOM, LEFT, SIZES, STRIDES = SIZES + 2, DILATIONS = STRIDES + 2 };
    const int64_t *numbers = node->numbers;
    for (int i = 0; i < 2; i++)
        window[i] = (pum_window){
            .size = numbers[SIZES + i],
            .stride = numbers[STRIDES + i],
            .dilation = pum_max(numbers[DILATIONS + i], 1),
            .before = numbers[i == 0 ? TOP : LEFT],
            .after = numbers[i == 0 ? BOTTOM : RIGHT],
        };
}

static xnn_tensor pool(pum_builder *b, xnn_tensor x, pum_pool_attrs attrs)
{
    pum_id image = pum_xnn_image(b, x);
    x.id = pum_build_node(b, PUM_OP_POOL, &image, 1, &(pum_attrs){.pool = attrs});
    x.layout = XNN_CHANNELS_FIRST;
    return x;
}

// The greatest of some levels is a level. Their mean is scaled afterwards, in the same kernel.
xnn_tensor pum_xnn_pool(xnn_step *step)
{
    pum_pool_attrs attrs = {.kind = (pum_reduction)step->node->op->variant};
    pum_xnn_read_windows(step->node, attrs.window);
    xnn_tensor y = pool(step->b, pum_xnn_held(step, 0), attrs);
    return attrs.kind == PUM_REDUCE_MAX ? y : pum_xnn_as_real(step->b, y);
}

// The windows do not overlap, and an index counts down the columns of its own.
xnn_tensor pum_xnn_pool_with_indices(xnn_step *step)
{
    pum_builder *b = step->b;
    pum_pool_attrs attrs = {.kind = PUM_REDUCE_MAX};
    pum_xnn_read_windows(step->node, attrs.window);
    for (int i = 0; i < 2; i++)
        attrs.window[i].stride = attrs.window[i].size;
    xnn_tensor x = pum_xnn_held(step, 0), y = pool(b, x, attrs);
    if (b->status != PUM_OK)
        return y;

    pum_id image = pum_xnn_image(b, x);
    pum_id place = pum_image_find_maxima(b, image, attrs.window, pum_build_shape(b, y.id)), taps[2];
    double width = (double)pum_build_shape(b, image).dims[ROWS + 1];
    for (int i = 0; i < 2; i++) {
        pum_id at = pum_spell_with(b, i == 0 ? PUM_FN_DIV : PUM_FN_FMOD, place, width);
        at = pum_spell_with(b, PUM_FN_ADD, at, (double)attrs.window[i].before);
        taps[i] = pum_spell_with(b, PUM_FN_FMOD, at, (double)attrs.window[i].size);
    }
    pum_id index =
        add(b, taps[0], pum_spell_with(b, PUM_FN_MUL, taps[1], (double)attrs.window[0].size));
    step->tensors[step->node->outputs[1]] =
        (xnn_tensor){pum_build_cast(b, index, PUM_FLOAT32), XNN_CHANNELS_FIRST};
    return y;
}

// Exporters have always kept the axes, but older ones do not set the flag.
xnn_tensor pum_xnn_global_pool(xnn_step *step)
{
    pum_builder *b = step->b;
    xnn_tensor x = pum_xnn_held(step, 0);
    x.id = pum_build_reduce(b, pum_xnn_image(b, x), PUM_REDUCE_MEAN, axes_from(ROWS, 4));
    x.layout = XNN_CHANNELS_FIRST;
    return pum_xnn_as_real(b, x);
}

xnn_tensor pum_xnn_resize(xnn_step *step)
{
    pum_builder *b = step->b;
    pum_id x = pum_xnn_image(b, pum_xnn_real(step, 0));
    pum_resize_attrs resize = {PUM_FILTER_LINEAR, axes_from(ROWS, 4), pum_build_shape(b, x)};
    for (int axis = ROWS; axis < 4; axis++) {
        int64_t from = resize.shape.dims[axis], to = step->node->numbers[axis - ROWS];
        resize.shape.dims[axis] = to;
        if (step->node->flags & XNN_ALIGNED_CORNERS) {
            resize.scale[axis] = to > 1 ? (float)(from - 1) / (float)(to - 1) : 0;
        } else {
            resize.scale[axis] = (float)from / (float)pum_max(to, 1);
            resize.offset[axis] = (resize.scale[axis] - 1) / 2;
        }
    }
    x = pum_build_node(b, PUM_OP_RESIZE, &x, 1, &(pum_attrs){.resize = resize});
    return (xnn_tensor){x, XNN_CHANNELS_FIRST};
}
