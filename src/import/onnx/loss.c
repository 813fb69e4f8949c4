// The losses of classifiers.
#include "import/onnx/network.h"

enum { MEAN, SUM, NONE };

// The variant tells whether the input is scores, rather than the logarithms of probabilities.
static void emit_loss(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_onnx_input(call, 0), targets = pum_onnx_input(call, 1);
    int rank = pum_build_shape(b, x).rank;
    if (!pum_onnx_has_rank(call, x, 2, PUM_MAX_RANK, "the input") ||
        !pum_onnx_has_rank(call, targets, rank - 1, rank - 1, "the targets"))
        return;
    if (call->variant) {
        x = pum_spell_log_softmax(b, x, 1);
        pum_onnx_output(call, 1, x, pum_onnx_type(call, 0));
    }

    pum_id counts = pum_spell_filled(b, PUM_BOOL, pum_build_shape(b, targets), true);
    if (pum_onnx_has_attribute(call, "ignore_index")) {
        double ignored = (double)pum_onnx_int(call, "ignore_index", 0);
        counts = pum_spell_not(b, pum_spell_with(b, PUM_FN_EQUAL, targets, ignored));
        targets = pum_spell_where(b, counts, targets, 0);
    }
    pum_id weights = pum_onnx_has_input(call, 2)
                         ? pum_spell_gather(b, pum_onnx_input(call, 2), targets, 0)
                         : pum_build_scalar(b, 1);
    pum_id loss = pum_spell_gather_elements(b, x, pum_spell_unsqueeze(b, targets, 1), 1);
    loss = pum_build_unary(b, PUM_FN_NEG, pum_spell_squeeze(b, loss, 1U << 1));
    loss = pum_spell_where(b, counts, multiply(b, loss, weights), 0);

    int reduction = pum_onnx_choice(call, "reduction", "mean sum none");
    pum_axes all = axes_from(0, rank - 1);
    if (reduction != NONE)
        loss = pum_build_reduce(b, loss, PUM_REDUCE_SUM, all);
    if (reduction == MEAN) {
        weights = pum_spell_where(b, counts, weights, 0);
        loss = divide(b, loss, pum_build_reduce(b, weights, PUM_REDUCE_SUM, all));
    }
    pum_onnx_result(call, pum_spell_squeeze(b, loss, reduction == NONE ? 0 : all));
}

const onnx_op pum_onnx_loss_ops[] = {
    {"NegativeLogLikelihoodLoss", emit_loss, 2, false, "ignore_index reduction"},
    {"SoftmaxCrossEntropyLoss", emit_loss, 2, true, "ignore_index reduction"},
    {0},
};
