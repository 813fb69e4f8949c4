// A transposed convolution as an ordinary one, so that no kernel multiplies by the zeros between
// the input's pixels.
//
// Along an axis with stride s, write tap t as j * s + p. Output u * s + p then is the sum over j of
// x[u - j] * w[j * s + p]: for each phase p, a convolution with every s-th tap, reversed. The
// phases become extra output channels, and a view interleaves them.

#include "base/numbers.h"
#include "passes/passes.h"

static pum_id pad_end(pum_builder *b, pum_id x, int axis, int64_t extent)
{
    pum_pad_attrs pad = {.border = PUM_BORDER_CONSTANT};
    pad.after[axis] = extent - pum_build_shape(b, x).dims[axis];
    return pum_build_pad(b, x, &pad);
}

// Makes the dilation of one axis explicit, and fills its taps up to a multiple of the stride.
static pum_id spread_taps(pum_builder *b, pum_id weights, int axis, const pum_window *window)
{
    pum_shape shape = pum_build_shape(b, weights);
    int64_t outer = pum_shape_product(&shape, 0, axis + 1);
    int64_t inner = pum_shape_product(&shape, axis + 1, shape.rank);
    weights = pum_build_reshape(b, weights, PUM_SHAPE(outer, 1, inner));
    shape.dims[axis] *= window->dilation;
    weights = pum_build_reshape(b, pad_end(b, weights, 1, window->dilation), shape);
    weights = pum_build_slice(b, weights, axis, 0, pum_window_span(window), 1);
    return pad_end(b, weights, axis, pum_round_up(pum_window_span(window), window->stride));
}

// [groups * outputs, inputs, taps...] to [groups * phases * outputs, inputs, taps of a phase...].
static pum_id weights_by_phase(pum_builder *b, pum_id weights, const pum_conv_attrs *conv)
{
    pum_shape result = pum_build_shape(b, weights);
    int spatial = result.rank - 2;
    pum_shape split = {2 + 2 * spatial,
                       {conv->groups, result.dims[0] / conv->groups * result.dims[1]}};
    int order[PUM_MAX_RANK] = {0};
    order[1 + spatial] = 1;
    for (int i = 0; i < spatial; i++) {
        const pum_window *window = &conv->window[i];
        weights = spread_taps(b, weights, 2 + i, window);
        result.dims[0] *= window->stride;
        result.dims[2 + i] = split.dims[2 + 2 * i] =
            pum_div_up(pum_window_span(window), window->stride);
        split.dims[3 + 2 * i] = window->stride;
        order[1 + i] = 3 + 2 * i;
        order[2 + spatial + i] = 2 + 2 * i;
    }
    weights = pum_build_reshape(b, weights, split);
    for (int axis = 2; axis < split.rank; axis += 2)
        weights = pum_build_slice(b, weights, axis, split.dims[axis] - 1, split.dims[axis], -1);
    return pum_build_reshape(b, pum_build_permute(b, weights, order), result);
}

// [N, groups * phases * outputs, sizes...] to [N, groups * outputs, sizes * strides...].
static pum_id interleave_phases(pum_builder *b, pum_id y, const pum_conv_attrs *conv)
{
    pum_shape result = pum_build_shape(b, y);
    int spatial = result.rank - 2;
    pum_shape split = {2 + 2 * spatial, {result.dims[0] * conv->groups}};
    int order[PUM_MAX_RANK] = {0, 1 + spatial};
    for (int i = 0; i < spatial; i++) {
        split.dims[1 + i] = conv->window[i].stride;
        split.dims[2 + spatial + i] = result.dims[2 + i];
        order[2 + 2 * i] = 2 + spatial + i;
        order[3 + 2 * i] = 1 + i;
        result.dims[1] /= conv->window[i].stride;
        result.dims[2 + i] *= conv->window[i].stride;
    }
    split.dims[1 + spatial] = result.dims[1] / conv->groups;
    y = pum_build_permute(b, pum_build_reshape(b, y, split), order);
    return pum_build_reshape(b, y, result);
}

pum_id pum_legalize_transposed_conv(pum_builder *b, const pum_node *conv)
{
    const pum_conv_attrs *transposed = &conv->attrs.conv;
    pum_shape in = pum_build_shape(b, conv->inputs[0]);
    pum_conv_attrs plain = {.groups = transposed->groups};
    int64_t skip[PUM_MAX_SPATIAL] = {0}, size[PUM_MAX_SPATIAL] = {0};

    // The padding is just enough for the values of u that the cropped result needs.
    for (int i = 0; i < in.rank - 2; i++) {
        const pum_window *window = &transposed->window[i];
        int64_t taps = pum_div_up(pum_window_span(window), window->stride);
        int64_t end =
            (in.dims[2 + i] - 1) * window->stride + pum_window_span(window) - window->after;
        int64_t first = pum_min(pum_div_down(window->before, window->stride), taps - 1);
        int64_t last = pum_max(pum_div_down(end - 1, window->stride), first);
        plain.window[i] = (pum_window){
            .size = taps,
            .stride = 1,
            .dilation = 1,
            .before = taps - 1 - first,
            .after = pum_max(last + 1 - in.dims[2 + i], 0),
        };
        skip[i] = window->before - first * window->stride;
        size[i] = end - window->before;
    }

    pum_id weights = weights_by_phase(b, conv->inputs[1], transposed);
    pum_id y = pum_build_conv(b, conv->inputs[0], weights, &plain);
    if (b->status != PUM_OK)
        return y;
    y = interleave_phases(b, y, transposed);
    for (int i = 0; i < in.rank - 2; i++)
        y = pum_build_slice(b, y, 2 + i, skip[i], size[i], 1);
    return y;
}
