// Matrix products and convolutions.
#include "import/executorch/aten/aten.h"

#include "import/images.h"

#include <float.h>
#include <math.h>

// Matrices ----------------------------------------------------------------------------------------

// What the matrix `y` is the transpose of, or PUM_NONE. Packed weights can be read only so.
static pum_id transposed_source(const pum_builder *b, pum_id y)
{
    pum_value value = pum_build_value(b, y);
    const pum_node *node = value.producer == PUM_NONE ? NULL : &b->graph->nodes[value.producer];
    return node && node->op == PUM_OP_PERMUTE && value.shape.rank == 2 ? node->inputs[0] : PUM_NONE;
}

// Of the argument `index` and the next.
static pum_id product(et_call *call, int index)
{
    pum_builder *b = call->b;
    pum_id x = pum_aten_operand(call, index), y = pum_et_stored(call, index + 1);
    pum_id source = transposed_source(b, y);
    if (source != PUM_NONE && rank_of(b, x) >= 2 && pum_spell_dtype(b, x) == PUM_FLOAT32)
        return pum_build_matmul(b, x, source, true);
    return pum_spell_matmul(b, x, y);
}

static void emit_matmul(et_call *call)
{
    pum_aten_return(call, product(call, 0));
}

// A zero for beta hides even the NaNs of the first argument.
static void emit_addmm(et_call *call)
{
    pum_builder *b = call->b;
    double beta = pum_et_double(call, 3, 1), alpha = pum_et_double(call, 4, 1);
    pum_id y = pum_spell_with(b, PUM_FN_MUL, product(call, 1), alpha);
    if (beta != 0)
        y = add(b, y, pum_spell_with(b, PUM_FN_MUL, pum_aten_operand(call, 0), beta));
    pum_aten_return(call, y);
}

static void emit_linear(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_aten_operand(call, 0), weights = pum_et_stored(call, 1), y;
    if (rank_of(b, weights) != 2)
        y = pum_spell_matmul(b, x, weights);
    else if (rank_of(b, x) < 2 || pum_spell_dtype(b, x) != PUM_FLOAT32)
        y = pum_spell_matmul(b, x, pum_spell_swap_axes(b, weights, 0, 1));
    else
        y = pum_build_matmul(b, x, weights, true);
    pum_aten_return(call, pum_et_has(call, 2) ? add(b, y, pum_aten_operand(call, 2)) : y);
}

// Convolutions ------------------------------------------------------------------------------------

static pum_id convolve(et_call *call)
{
    enum { INPUT, WEIGHTS, BIAS, STRIDE, PADDING, DILATION, TRANSPOSED, OUTPUT_PADDING, GROUPS };
    pum_builder *b = call->b;
    pum_id x = pum_aten_real(call, INPUT), weights = pum_et_stored(call, WEIGHTS);
    pum_shape kernel = pum_build_shape(b, weights);
    pum_conv_attrs conv = {.groups = pum_aten_int(call, GROUPS, 1)};
    conv.transposed = pum_et_bool(call, TRANSPOSED, false);
    int spatial = (int)pum_clamp(kernel.rank - 2, 0, PUM_MAX_SPATIAL);
    int64_t stride[] = {1, 1, 1}, dilation[] = {1, 1, 1}, padding[] = {0, 0, 0},
            extra[] = {0, 0, 0};
    if (!pum_aten_spatial(call, STRIDE, "the stride", spatial, 1, stride) ||
        !pum_aten_spatial(call, PADDING, "the padding", spatial, 0, padding) ||
        !pum_aten_spatial(call, DILATION, "the dilation", spatial, 1, dilation) ||
        (conv.transposed &&
         !pum_aten_spatial(call, OUTPUT_PADDING, "the output padding", spatial, 0, extra)))
        return x;
    for (int i = 0; i < spatial; i++)
        conv.window[i] = (pum_window){kernel.dims[2 + i], stride[i], dilation[i], padding[i],
                                      padding[i] - extra[i]};

    if (pum_spell_dtype(b, weights) == PUM_INT32)
        weights = pum_build_cast(b, weights, PUM_FLOAT32);
    if (conv.transposed)
        weights = pum_image_output_major(b, weights, conv.groups);
    x = pum_build_conv(b, x, weights, &conv);
    if (pum_et_has(call, BIAS))
        x = add(b, x, pum_aten_along(b, pum_aten_real(call, BIAS), 1, kernel.rank));
    return x;
}

// The Vulkan exporter appends the bounds of a clamp.
static void emit_convolution(et_call *call)
{
    pum_id y = convolve(call);
    double low = pum_et_double(call, 9, -INFINITY), high = pum_et_double(call, 10, INFINITY);
    y = low > -FLT_MAX ? pum_spell_with(call->b, PUM_FN_MAX, y, low) : y;
    pum_et_return(call, 0, high < FLT_MAX ? pum_spell_with(call->b, PUM_FN_MIN, y, high) : y);
}

const et_op pum_aten_product_ops[] = {
    {"aten.mm", emit_matmul, 2},
    {"aten.bmm", emit_matmul, 2},
    {"aten.matmul", emit_matmul, 2},
    {"aten.addmm", emit_addmm, 3},
    {"aten.linear", emit_linear, 2},
    {"aten.convolution", emit_convolution, 9},
    {"et_vk.conv_with_clamp", emit_convolution, 9},
    {"aten.conv_with_clamp", emit_convolution, 9},
    {0},
};
