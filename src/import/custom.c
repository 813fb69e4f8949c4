// Calls into the application's ops, and trusts them no further than it must: their shapes are
// checked, and their messages may be missing.
#include "import/custom.h"

#include <string.h>

pum_status pum_custom_ops_check(const pum_model_options *options, pum_error *error)
{
    for (size_t i = 0; i < options->custom_op_count; i++) {
        const pum_custom_op *op = options->custom_ops ? &options->custom_ops[i] : NULL;
        if (!op || !op->type || !op->infer || !op->run)
            return pum_fail(error, PUM_BAD_ARGUMENT,
                            "custom op %zu needs a type and both functions, infer and run", i);
    }
    return PUM_OK;
}

const pum_custom_op *pum_custom_op_find(const pum_model_options *options, const char *type)
{
    for (size_t i = 0; i < options->custom_op_count; i++)
        if (strcmp(options->custom_ops[i].type, type) == 0)
            return &options->custom_ops[i];
    return NULL;
}

typedef pum_status (*op_function)(void *user, const pum_op_call *call, pum_error *error);

static pum_status call_op(const pum_custom_node *node, op_function function,
                          const pum_host_call *call, pum_error *error)
{
    pum_op_call op_call = {
        .node = node->name,
        .attributes = node->attributes,
        .attribute_count = node->attribute_count,
        .inputs = call->inputs,
        .input_count = (size_t)call->input_count,
        .outputs = call->outputs,
        .output_count = (size_t)call->output_count,
        .output_data = call->output_data,
    };
    pum_error reported = {0};
    pum_status status = function(node->op.user, &op_call, &reported);
    if (status == PUM_OK)
        return PUM_OK;
    return pum_fail(error, status == PUM_PENDING ? PUM_BAD_ARGUMENT : status,
                    "the custom op %s failed: %.*s", node->op.type, (int)sizeof reported.message,
                    reported.message[0] ? reported.message : "it gave no reason");
}

static pum_status run_op(const pum_host_call *call, pum_error *error)
{
    const pum_custom_node *node = call->context;
    return call_op(node, node->op.run, call, error);
}

static bool is_valid(const pum_tensor *tensor)
{
    if (tensor->rank < 0 || tensor->rank > PUM_MAX_RANK || !pum_dtype_size(tensor->dtype))
        return false;
    pum_shape shape = pum_shape_of_tensor(tensor);
    return pum_shape_is_valid(&shape);
}

pum_id pum_build_custom(pum_builder *b, const pum_custom_node *node, const pum_id *inputs,
                        int input_count, int output_count)
{
    pum_tensor *operands = PUM_NEW(&b->graph->arena, pum_tensor, input_count);
    pum_tensor *results = PUM_NEW(&b->graph->arena, pum_tensor, output_count);
    if (!operands || !results || b->status != PUM_OK)
        return pum_build_fail(b, PUM_NO_MEMORY, "out of host memory");
    for (int i = 0; i < input_count; i++) {
        pum_value value = pum_build_value(b, inputs[i]);
        operands[i] = pum_tensor_of_shape(value.dtype, &value.shape, NULL);
    }
    for (int i = 0; i < output_count; i++)
        results[i].rank = -1;

    pum_host_call call = {.inputs = operands,
                          .input_count = input_count,
                          .outputs = results,
                          .output_count = output_count};
    pum_error error;
    if (call_op(node, node->op.infer, &call, &error) != PUM_OK)
        return pum_build_fail(b, error.status, "%s", error.message);
    for (int i = 0; i < output_count; i++)
        if (!is_valid(&results[i]))
            return pum_build_fail(b, PUM_BAD_ARGUMENT,
                                  "the custom op %s gave output %d no valid type and shape",
                                  node->op.type, i);

    pum_attrs attrs = {.host = {.type = node->op.type,
                                .run = run_op,
                                .context = node,
                                .outputs = results,
                                .output_count = output_count}};
    return pum_build_node(b, PUM_OP_HOST, inputs, input_count, &attrs);
}
