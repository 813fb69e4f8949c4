// Convolutions and matrix products. Levels are multiplied as whole numbers and their sums are
// scaled, which is exact up to 2^24. Quantised weights keep their width.
#include "import/executorch/levels.h"
#include "import/executorch/xnnpack/node.h"
#include "import/spell.h"

enum { INPUT, WEIGHTS, BIAS };

// An operand stands for `x` times `scale`: a scalar, or a vector for the output channels.
typedef struct factor {
    xnn_tensor x;
    pum_id scale;
} factor;

static factor read_factor(xnn_step *step, int input)
{
    xnn_tensor x = pum_xnn_held(step, input);
    return (factor){x, pum_build_scalar(step->b, x.levels ? x.levels->scale : 1)};
}

// `channels` is the axis of the output channels.
static factor read_weights(xnn_step *step, int channels)
{
    const xnn_value *value = pum_xnn_value(step, WEIGHTS);
    bool is_float = value->coding == XNN_PLAIN && value->dtype != PUM_INT32;
    bool is_centred = value->dtype == PUM_INT8 && value->zero == 0 &&
                      (value->coding == XNN_PER_TENSOR || value->axis == channels);
    if (!value->data || !(is_float || is_centred))
        return read_factor(step, WEIGHTS);
    return (factor){{pum_xnn_stored(step, value), XNN_AS_WRITTEN},
                    is_float ? pum_build_scalar(step->b, 1) : pum_xnn_scales(step, value)};
}

// For a matrix with a row for each output. Beside levels, its codes stay whole numbers.
static factor read_rows(xnn_step *step, bool whole)
{
    const xnn_value *value = pum_xnn_value(step, WEIGHTS);
    bool is_bytes = value->data && value->dtype == PUM_INT8 && value->bound.rank == 2;
    if (!value->is_nibbles && (whole || !is_bytes || value->axis != 0))
        return read_weights(step, 0);
    pum_id scales = pum_xnn_scales(step, value), one = pum_build_scalar(step->b, 1);
    bool apart = whole && value->coding != XNN_PER_GROUP;
    return (factor){{pum_xnn_packed(step, value, apart ? one : scales), XNN_AS_WRITTEN},
                    apart ? scales : one};
}

// A vector for the channels, which `trailing` axes follow.
static pum_id for_channels(pum_builder *b, pum_id x, int trailing)
{
    for (int i = 0; i < trailing && count_of(b, x) > 1; i++)
        x = pum_spell_unsqueeze(b, x, pum_build_shape(b, x).rank);
    return x;
}

static pum_id scale_and_shift(xnn_step *step, pum_id sums, pum_id scale, int trailing)
{
    pum_builder *b = step->b;
    pum_id y = multiply(b, sums, for_channels(b, scale, trailing));
    if (step->node->inputs[BIAS] == XNN_ABSENT)
        return y;
    pum_id bias = pum_xnn_arrange(b, pum_xnn_real(step, BIAS), XNN_AS_WRITTEN);
    return add(b, y, for_channels(b, bias, trailing));
}

// The weights are [O, H, W, C / groups], or if depthwise [1, H, W, O].
xnn_tensor pum_xnn_convolution(xnn_step *step)
{
    enum { GROUPS = 10, ADJUSTMENTS };
    pum_builder *b = step->b;
    const xnn_node *node = step->node;
    bool depthwise = node->op->variant == XNN_DEPTHWISE;
    pum_conv_attrs conv = {.groups = node->numbers[GROUPS]};
    conv.transposed = node->op->variant == XNN_TRANSPOSED;
    pum_xnn_read_windows(node, conv.window);
    for (int i = 0; conv.transposed && i < 2; i++)
        conv.window[i].after -= node->numbers[ADJUSTMENTS + i];

    factor input = read_factor(step, INPUT), weights = read_weights(step, depthwise ? 3 : 0);
    if (depthwise) {
        const xnn_layout given = weights.x.layout;
        weights.x.layout.at[0] = given.at[3];
        weights.x.layout.at[3] = given.at[0];
    }
    pum_id image = pum_xnn_image(b, input.x);
    pum_id sums = pum_build_conv(b, image, pum_xnn_image(b, weights.x), &conv);
    return (xnn_tensor){scale_and_shift(step, sums, multiply(b, input.scale, weights.scale), 2),
                        XNN_CHANNELS_FIRST};
}

xnn_tensor pum_xnn_fully_connected(xnn_step *step)
{
    pum_builder *b = step->b;
    bool transposed = step->node->flags & XNN_TRANSPOSED_WEIGHTS;
    factor input = read_factor(step, INPUT);
    factor weights = transposed ? read_weights(step, 1) : read_rows(step, input.x.levels != NULL);
    pum_id x = pum_xnn_arrange(b, input.x, XNN_AS_WRITTEN);
    pum_id matrix = pum_xnn_arrange(b, weights.x, XNN_AS_WRITTEN);
    pum_id sums = transposed ? pum_spell_matmul(b, x, matrix) : pum_et_product(b, x, matrix);
    return (xnn_tensor){scale_and_shift(step, sums, multiply(b, input.scale, weights.scale), 0),
                        XNN_AS_WRITTEN};
}

xnn_tensor pum_xnn_batch_product(xnn_step *step)
{
    pum_builder *b = step->b;
    factor left = read_factor(step, 0), right = read_factor(step, 1);
    pum_id x = pum_xnn_arrange(b, left.x, XNN_AS_WRITTEN);
    pum_id sums = pum_build_matmul(b, x, pum_xnn_arrange(b, right.x, XNN_AS_WRITTEN), false);
    return (xnn_tensor){multiply(b, sums, multiply(b, left.scale, right.scale)), XNN_AS_WRITTEN};
}

// Its scale is a vector for the channels of the queries.
xnn_tensor pum_xnn_attention(xnn_step *step)
{
    enum { QUERIES, KEYS, VALUES, SCALE, MASK, COUNT };
    pum_builder *b = step->b;
    pum_id in[COUNT];
    for (int i = 0; i < COUNT; i++)
        in[i] = pum_xnn_arrange(b, pum_xnn_real(step, i), XNN_AS_WRITTEN);
    pum_id operands[] = {multiply(b, in[QUERIES], in[SCALE]), in[KEYS], in[VALUES], in[MASK]};
    pum_attrs attrs = {.attention = {.scale = 1}};
    return (xnn_tensor){pum_build_node(b, PUM_OP_ATTENTION, operands, 4, &attrs), XNN_AS_WRITTEN};
}
