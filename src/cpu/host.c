// Calls a host op. Its tensors are described in the scratch memory, which holds
//
//     pum_tensor inputs[], outputs[]; then, on the next cache line, the function's own scratch
#include "cpu/op.h"

#include <inttypes.h>
#include <string.h>

bool pum_cpu_prepare_host(pum_cpu_op *op)
{
    const pum_node *node = op->node;
    size_t tensors = (size_t)node->input_count + (size_t)node->output_count;
    op->scratch_bytes = tensors * sizeof(pum_tensor) + PUM_CACHE_LINE;
    if (node->attrs.host.scratch_bytes > PTRDIFF_MAX - op->scratch_bytes)
        return false;
    op->scratch_bytes += node->attrs.host.scratch_bytes;
    return true;
}

static pum_status report_rows(const pum_host_attrs *host, const pum_tensor *outputs, int64_t *rows,
                              pum_error *error)
{
    for (int i = 0; i < host->output_count; i++) {
        int64_t written = outputs[i].shape[0];
        int64_t bound = host->outputs[i].shape[0];
        if (written < 0 || written > bound)
            return pum_fail(error, PUM_BAD_ARGUMENT,
                            "output %d claims %" PRId64 " rows, but has room for %" PRId64, i,
                            written, bound);
        if (rows)
            rows[i] = written;
    }
    return PUM_OK;
}

pum_status pum_cpu_run_host(const pum_cpu_op *op, const pum_cpu_args *args, pum_error *error)
{
    const pum_node *node = op->node;
    const pum_host_attrs *host = &node->attrs.host;
    pum_tensor *inputs = args->scratch;
    pum_tensor *outputs = inputs + node->input_count;
    for (int i = 0; i < node->input_count; i++) {
        const pum_value *value = pum_cpu_input(op, i);
        inputs[i] = pum_tensor_of_shape(value->dtype, &value->shape, args->inputs[i]);
    }
    for (int i = 0; i < node->output_count; i++) {
        const pum_value *value = pum_cpu_output(op) + i;
        outputs[i] = pum_tensor_of_shape(value->dtype, &value->shape, args->outputs[i]);
        if (pum_value_bytes(value) > 0)
            memset(args->outputs[i], 0, (size_t)pum_value_bytes(value));
    }

    pum_host_call call = {
        .context = host->context,
        .inputs = inputs,
        .input_count = node->input_count,
        .outputs = outputs,
        .output_data = args->outputs,
        .output_count = node->output_count,
        .scratch = pum_cpu_align(outputs + node->output_count),
    };
    pum_error unread;  // An application's function need not expect NULL.
    PUM_TRY(host->run(&call, error ? error : &unread));
    return host->ragged ? report_rows(host, outputs, args->rows, error) : PUM_OK;
}
