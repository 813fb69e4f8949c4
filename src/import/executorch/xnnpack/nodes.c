// The table of nodes, and those of them that work on single elements or only move data.
#include "base/numbers.h"
#include "import/executorch/xnnpack/node.h"
#include "import/formulas.h"
#include "import/spell.h"

static int rank_of(const xnn_step *step, xnn_tensor x)
{
    return pum_build_shape(step->b, x.id).rank;
}

// Elements ----------------------------------------------------------------------------------------

// All that such a node does is in its clamp, or in the type of its output.
static xnn_tensor emit_same(xnn_step *step)
{
    return pum_xnn_held(step, 0);
}

// Variants that are not among the graph's functions.
enum { SQUARE = PUM_FN_COUNT, HARD_SWISH, LEAKY_RELU, ELU, GELU, GELU_WITH_TANH };

static pum_id apply(pum_builder *b, const xnn_node *node, pum_id x)
{
    int function = node->op->variant;
    switch (function) {
    case SQUARE:
        return multiply(b, x, x);
    case HARD_SWISH:
        return multiply(b, x, pum_spell_hard_sigmoid(b, x, 1.0F / 6, 0.5F));
    case LEAKY_RELU:
        return pum_build_with_scalar(b, PUM_FN_PRELU, x, node->real);
    case ELU:
        return pum_spell_elu(b, x, node->real, 1);
    case GELU:
    case GELU_WITH_TANH:
        return pum_spell_gelu(b, x, function == GELU_WITH_TANH);
    default:
        return pum_build_unary(b, (pum_function_id)function, x);
    }
}

static xnn_tensor emit_unary(xnn_step *step)
{
    xnn_tensor x = pum_xnn_real(step, 0);
    x.id = apply(step->b, step->node, x.id);
    return x;
}

// `x` with its axes where those of `leader`, which has at least as many, lie.
static pum_id follow(xnn_step *step, xnn_tensor x, xnn_tensor leader)
{
    pum_builder *b = step->b;
    int rank = rank_of(step, leader), own = rank_of(step, x);
    bool leader_moved = false;
    for (int axis = 0; axis < rank; axis++)
        leader_moved |= leader.layout.at[axis] != axis;
    if (own == rank)
        return pum_xnn_arrange(b, x, leader.layout);
    x = (xnn_tensor){pum_xnn_arrange(b, x, XNN_AS_WRITTEN), XNN_AS_WRITTEN};
    if (!leader_moved || count_of(b, x.id) == 1)
        return x.id;
    for (; own < rank; own++)
        x.id = pum_spell_unsqueeze(b, x.id, 0);
    return pum_xnn_arrange(b, x, leader.layout);
}

// The operand with more axes keeps its layout, or else the one that is computed.
static xnn_tensor emit_binary(xnn_step *step)
{
    xnn_tensor x = pum_xnn_real(step, 0), y = pum_xnn_real(step, 1);
    int surplus = rank_of(step, y) - rank_of(step, x);
    xnn_tensor leader = surplus > 0 || (surplus == 0 && pum_xnn_value(step, 0)->data) ? y : x;
    pum_id left = follow(step, x, leader), right = follow(step, y, leader);
    leader.id = pum_build_binary(step->b, (pum_function_id)step->node->op->variant, left, right);
    return leader;
}

static xnn_tensor emit_softmax(xnn_step *step)
{
    xnn_tensor x = pum_xnn_real(step, 0);
    x.id = pum_build_softmax(step->b, x.id, x.layout.at[pum_max(rank_of(step, x) - 1, 0)]);
    return x;
}

// Moving data. Levels stay levels. ----------------------------------------------------------------

// Whether the node's first lists have an item for each axis of `x`.
static bool lists_fit(xnn_step *step, xnn_tensor x, int count)
{
    const pum_shape *lists = step->node->lists;
    int rank = rank_of(step, x);
    return pum_et_require(step->call, lists[0].rank == rank && lists[count - 1].rank == rank,
                          "its settings are not for an input of %d axes", rank);
}

static xnn_tensor emit_transpose(xnn_step *step)
{
    const pum_shape *order = &step->node->lists[0];
    xnn_tensor x = pum_xnn_held(step, 0), y = x;
    pum_axes seen = 0;
    for (int axis = 0; axis < order->rank; axis++)
        seen |= 1U << pum_min(order->dims[axis], PUM_MAX_RANK);
    if (lists_fit(step, x, 1) && pum_et_require(step->call, seen == axes_from(0, order->rank),
                                                "its order does not name each axis once"))
        for (int axis = 0; axis < order->rank; axis++)
            y.layout.at[axis] = x.layout.at[order->dims[axis]];
    return y;
}

// An extent of 0 stands for what the others leave.
static xnn_tensor emit_reshape(xnn_step *step)
{
    pum_builder *b = step->b;
    xnn_tensor x = pum_xnn_held(step, 0);
    pum_shape shape = step->node->lists[0];
    int64_t rest = count_of(b, x.id);
    for (int axis = 0; axis < shape.rank; axis++)
        rest /= pum_max(shape.dims[axis], 1);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = shape.dims[axis] == 0 ? rest : shape.dims[axis];
    x.id = pum_build_reshape(b, pum_xnn_arrange(b, x, XNN_AS_WRITTEN), shape);
    x.layout = XNN_AS_WRITTEN;
    return x;
}

static xnn_tensor emit_slice(xnn_step *step)
{
    const pum_shape *starts = &step->node->lists[0], *sizes = &step->node->lists[1];
    xnn_tensor x = pum_xnn_held(step, 0);
    if (lists_fit(step, x, 2))
        for (int axis = 0; axis < sizes->rank; axis++)
            x.id = pum_build_slice(step->b, x.id, x.layout.at[axis], starts->dims[axis],
                                   sizes->dims[axis], 1);
    return x;
}

static xnn_tensor emit_pad(xnn_step *step)
{
    const xnn_node *node = step->node;
    xnn_tensor x = pum_xnn_held(step, 0);
    pum_pad_attrs pad = {.value =
                             x.levels ? pum_xnn_nearest_level(x.levels, node->real) : node->real};
    for (int axis = 0; axis < PUM_MAX_RANK; axis++) {
        pad.before[x.layout.at[axis]] = node->lists[0].dims[axis];
        pad.after[x.layout.at[axis]] = node->lists[1].dims[axis];
    }
    if (lists_fit(step, x, 2))
        x.id = pum_build_pad(step->b, x.id, &pad);
    return x;
}

static xnn_tensor emit_concat(xnn_step *step)
{
    const xnn_node *node = step->node;
    xnn_tensor y = pum_xnn_held(step, 0);
    for (int i = 1; i < node->input_count; i++)
        if (!pum_xnn_same_levels(y.levels, pum_xnn_value(step, i)))
            y.levels = NULL;
    pum_id parts[XNN_MOST_INPUTS];
    for (int i = 0; i < node->input_count; i++) {
        xnn_tensor part = y.levels ? pum_xnn_held(step, i) : pum_xnn_real(step, i);
        parts[i] = pum_xnn_arrange(step->b, part, y.layout);
    }
    int axis = pum_et_axis(step->call, node->numbers[0], rank_of(step, y));
    y.id = pum_build_concat(step->b, parts, node->input_count, y.layout.at[axis]);
    return y;
}

// The table ---------------------------------------------------------------------------------------

#define UNARY "iof"
#define BINARY "iiof"
#define POOL "nnnnnnnnnniof"
#define CONVOLUTION "nnnnnnnnnn--nnniibof"

static const xnn_op ops[] = {
    [1] = {"Add", BINARY, emit_binary, PUM_FN_ADD},
    [2] = {"FullyConnected", "iibof", pum_xnn_fully_connected, .flags = XNN_TRANSPOSED_WEIGHTS},
    [3] = {"Softmax", UNARY, emit_softmax},
    [4] = {"Sigmoid", UNARY, emit_unary, PUM_FN_SIGMOID},
    [5] = {"StaticTranspose", "-liof", emit_transpose},
    [6] = {"Clamp", UNARY, emit_same},
    [7] = {"Conv2d", CONVOLUTION, pum_xnn_convolution, XNN_ORDINARY},
    [8] = {"Div", BINARY, emit_binary, PUM_FN_DIV},
    [9] = {"StaticResizeBilinear2D", "nniof", pum_xnn_resize, .flags = XNN_ALIGNED_CORNERS},
    [10] = {"StaticConstantPad", "llriof", emit_pad},
    [11] = {"AvgPooling2d", POOL, pum_xnn_pool, PUM_REDUCE_MEAN, XNN_KEPT_AXES},
    [12] = {"Minimum", BINARY, emit_binary, PUM_FN_MIN},
    [13] = {"DepthwiseConv2d", CONVOLUTION, pum_xnn_convolution, XNN_DEPTHWISE},
    [14] = {"MaxPooling2d", POOL, pum_xnn_pool, PUM_REDUCE_MAX, XNN_KEPT_AXES},
    [15] = {"Multiply", BINARY, emit_binary, PUM_FN_MUL},
    [16] = {"Subtract", BINARY, emit_binary, PUM_FN_SUB},
    [17] = {"Floor", UNARY, emit_unary, PUM_FN_FLOOR},
    [18] = {"Convert", UNARY, emit_same},
    [19] = {"GlobalAvgPooling2d", UNARY, pum_xnn_global_pool, .flags = XNN_KEPT_AXES},
    [20] = {"StaticReshape", "-liof", emit_reshape},
    [21] = {"ArgMaxPooling2d", "nnnnnnioof", pum_xnn_pool_with_indices},
    [22] = {"SquareRoot", UNARY, emit_unary, PUM_FN_SQRT},
    [23] = {"Ceiling", UNARY, emit_unary, PUM_FN_CEIL},
    [24] = {"Hardswish", UNARY, emit_unary, HARD_SWISH},
    [25] = {"LeakyReLU", "riof", emit_unary, LEAKY_RELU},
    [26] = {"Maximum", BINARY, emit_binary, PUM_FN_MAX},
    [27] = {"Negate", UNARY, emit_unary, PUM_FN_NEG},
    [28] = {"Square", UNARY, emit_unary, SQUARE},
    [29] = {"ELU", "riof", emit_unary, ELU},
    [30] = {"Abs", UNARY, emit_unary, PUM_FN_ABS},
    [31] = {"PReLU", BINARY, emit_binary, PUM_FN_PRELU},
    [32] = {"Concatenate2", "nii--of", emit_concat},
    [33] = {"Concatenate3", "niii-of", emit_concat},
    [34] = {"Concatenate4", "niiiiof", emit_concat},
    [35] = {"StaticSlice", "-lliof", emit_slice},
    [36] = {"ScaledDotProductAttention", "iiiiiof", pum_xnn_attention},
    [37] = {"BatchMatrixMultiply", BINARY, pum_xnn_batch_product},
    [38] = {"Concatenate5", "niiiiofi", emit_concat},
    [39] = {"ConvTranspose2d", CONVOLUTION, pum_xnn_convolution, XNN_TRANSPOSED},
    [40] = {"ReciprocalSquareRoot", UNARY, emit_unary, PUM_FN_RSQRT},
    [41] = {"Log", UNARY, emit_unary, PUM_FN_LOG},
    [42] = {"Gelu", UNARY, emit_unary, GELU},
    [43] = {"Tanh", UNARY, emit_unary, PUM_FN_TANH},
    [44] = {"Exp", UNARY, emit_unary, PUM_FN_EXP},
    [45] = {"Sin", UNARY, emit_unary, PUM_FN_SIN},
    [46] = {"Copy", UNARY, emit_same},
    [47] = {"Cos", UNARY, emit_unary, PUM_FN_COS},
    [48] = {"ApproxGelu", UNARY, emit_unary, GELU_WITH_TANH},
};

const xnn_op *pum_xnn_find_op(uint64_t tag)
{
    return tag > 0 && tag < PUM_COUNT_OF(ops) ? &ops[tag] : NULL;
}
