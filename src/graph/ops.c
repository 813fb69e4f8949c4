// The table of ops: how many operands each takes, what checks them, and how much work it is.
#include "graph/infer.h"

#include "base/numbers.h"

#include <limits.h>

typedef struct op_info {
    const char *name;
    int min_inputs, max_inputs;
    pum_status (*infer)(pum_inference *check);
    // For products: the number of multiplications.
    int64_t (*terms)(const pum_graph *graph, const pum_node *node);
} op_info;

static pum_status infer_copy(pum_inference *check)
{
    (void)check;
    return PUM_OK;
}

static pum_status infer_declared(pum_inference *check, const pum_tensor *outputs, int count)
{
    if (count < 1)
        return pum_misfit(check, "%s needs at least one output", pum_op_name(check->node->op));
    for (int i = count - 1; i >= 0; i--) {
        check->dtype = outputs[i].dtype;
        check->shape = pum_shape_of_tensor(&outputs[i]);
        PUM_TRY(pum_check_tensor(check->dtype, &check->shape, check->error));
    }
    return PUM_OK;
}

static pum_status infer_host(pum_inference *check)
{
    const pum_host_attrs *host = &check->attrs->host;
    if (!host->run || host->output_count < 1)
        return pum_misfit(check, "a host op needs a function and at least one output");
    for (int i = 0; host->ragged && i < host->output_count; i++)
        if (host->outputs[i].rank == 0)
            return pum_misfit(check, "output %d is a scalar, so it cannot be ragged", i);
    return infer_declared(check, host->outputs, host->output_count);
}

static pum_status infer_shader(pum_inference *check)
{
    return infer_declared(check, check->attrs->shader.outputs, check->attrs->shader.output_count);
}

static int64_t conv_terms(const pum_graph *graph, const pum_node *node)
{
    // Each weight is used once for each pixel of the side that the window slides over.
    const pum_shape *image = node->attrs.conv.transposed ? &pum_node_input(graph, node, 0)->shape
                                                         : &pum_node_output(graph, node)->shape;
    int64_t pixels = image->dims[0] * pum_shape_product(image, 2, image->rank);
    return pixels * pum_shape_count(&pum_node_input(graph, node, 1)->shape);
}

static int64_t matmul_terms(const pum_graph *graph, const pum_node *node)
{
    const pum_shape *a = &pum_node_input(graph, node, 0)->shape;
    return pum_shape_count(&pum_node_output(graph, node)->shape) * a->dims[a->rank - 1];
}

static int64_t attention_terms(const pum_graph *graph, const pum_node *node)
{
    const pum_shape *k = &pum_node_input(graph, node, 1)->shape;
    const pum_shape *out = &pum_node_output(graph, node)->shape;
    int64_t scores = pum_shape_product(out, 0, out->rank - 1) * k->dims[k->rank - 2];
    return scores * (k->dims[k->rank - 1] + out->dims[out->rank - 1]);
}

static int64_t recurrent_terms(const pum_graph *graph, const pum_node *node)
{
    int64_t hidden = pum_node_input(graph, node, 1)->shape.dims[1];
    return pum_shape_count(&pum_node_input(graph, node, 0)->shape) * hidden;
}

static const op_info ops[PUM_OP_COUNT] = {
    [PUM_OP_ELEMENTWISE] = {"elementwise", 1, 3, pum_infer_elementwise},
    [PUM_OP_CAST] = {"cast", 1, 1, pum_infer_cast},
    [PUM_OP_COPY] = {"copy", 1, 1, infer_copy},
    [PUM_OP_RESHAPE] = {"reshape", 1, 1, pum_infer_reshape},
    [PUM_OP_PERMUTE] = {"permute", 1, 1, pum_infer_permute},
    [PUM_OP_SLICE] = {"slice", 1, 1, pum_infer_slice},
    [PUM_OP_BROADCAST] = {"broadcast", 1, 1, pum_infer_broadcast},
    [PUM_OP_CONCAT] = {"concat", 1, INT_MAX, pum_infer_concat},
    [PUM_OP_PAD] = {"pad", 1, 1, pum_infer_pad},
    [PUM_OP_GATHER] = {"gather", 2, 2, pum_infer_gather},
    [PUM_OP_UPDATE] = {"update", 3, 3, pum_infer_update},
    [PUM_OP_DEQUANTIZE] = {"dequantize", 3, 3, pum_infer_dequantize},
    [PUM_OP_REDUCE] = {"reduce", 1, 1, pum_infer_reduce},
    [PUM_OP_SCAN] = {"scan", 1, 1, pum_infer_scan},
    [PUM_OP_NORM] = {"norm", 1, 1, pum_infer_norm},
    [PUM_OP_SOFTMAX] = {"softmax", 1, 1, pum_infer_softmax},
    [PUM_OP_CONV] = {"conv", 2, 2, pum_infer_conv, conv_terms},
    [PUM_OP_MATMUL] = {"matmul", 2, 2, pum_infer_matmul, matmul_terms},
    [PUM_OP_ATTENTION] = {"attention", 3, 4, pum_infer_attention, attention_terms},
    [PUM_OP_POOL] = {"pool", 1, 1, pum_infer_pool},
    [PUM_OP_RESIZE] = {"resize", 1, 1, pum_infer_resize},
    [PUM_OP_GRID_SAMPLE] = {"grid_sample", 2, 2, pum_infer_grid_sample},
    [PUM_OP_RECURRENT] = {"recurrent", 3, 4, pum_infer_recurrent, recurrent_terms},
    [PUM_OP_HOST] = {"host", 0, INT_MAX, infer_host},
    [PUM_OP_SHADER] = {"shader", 0, INT_MAX, infer_shader},
};

const char *pum_op_name(pum_op op)
{
    return (unsigned)op < PUM_OP_COUNT ? ops[op].name : "unknown";
}

static pum_status check_operands(const pum_inference *check)
{
    const pum_node *node = check->node;
    PUM_TRY(pum_check_range(check, node->op, 0, PUM_OP_COUNT - 1, "the op"));
    const op_info *op = &ops[node->op];
    if (node->input_count < op->min_inputs || node->input_count > op->max_inputs)
        return pum_misfit(check, "%s cannot take %d operands", op->name, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i] < 0 || node->inputs[i] >= check->graph->value_count)
            return pum_misfit(check, "operand %d of %s does not exist", i, op->name);
    }
    return PUM_OK;
}

pum_status pum_graph_infer(const pum_graph *graph, const pum_node *node, pum_error *error,
                           pum_value *out)
{
    pum_inference check = {.graph = graph, .node = node, .attrs = &node->attrs, .error = error};
    PUM_TRY(check_operands(&check));
    if (node->input_count > 0) {
        check.dtype = pum_operand_dtype(&check, 0);
        check.shape = *pum_operand_shape(&check, 0);
    }
    PUM_TRY(ops[node->op].infer(&check));
    PUM_TRY(pum_check_tensor(check.dtype, &check.shape, error));
    *out = (pum_value){.dtype = check.dtype, .shape = check.shape, .producer = PUM_NONE};
    return PUM_OK;
}

int64_t pum_node_flops(const pum_graph *graph, const pum_node *node)
{
    if (ops[node->op].terms)
        return 2 * ops[node->op].terms(graph, node);
    if (node->op == PUM_OP_UPDATE)
        return pum_shape_count(&pum_node_input(graph, node, 1)->shape);
    int64_t read = 0;
    int64_t written = 0;
    for (int i = 0; i < node->input_count; i++)
        read += pum_shape_count(&pum_node_input(graph, node, i)->shape);
    for (int i = 0; i < node->output_count; i++)
        written += pum_shape_count(&graph->values[node->output + i].shape);
    return pum_max(read, written);
}
