// Hands a group to the family of its anchor.

#include "kernels/families.h"
#include "kernels/hooks.h"

#include <stdio.h>

static void write_conv(pum_kernel *k)
{
    if (pum_conv_is_product(&k->program->graph, k->anchor))
        pum_write_product(k);
    else
        pum_write_direct_conv(k);
}

// Any other op is a formula, which the map family evaluates.
static void (*const families[PUM_OP_COUNT])(pum_kernel *k) = {
    [PUM_OP_UPDATE] = pum_write_update,       [PUM_OP_CONV] = write_conv,
    [PUM_OP_MATMUL] = pum_write_product,      [PUM_OP_POOL] = pum_write_pool,
    [PUM_OP_REDUCE] = pum_write_reduce,       [PUM_OP_NORM] = pum_write_norm,
    [PUM_OP_SOFTMAX] = pum_write_softmax,     [PUM_OP_SCAN] = pum_write_scan,
    [PUM_OP_RECURRENT] = pum_write_recurrent, [PUM_OP_ATTENTION] = pum_write_attention,
};

void pum_kernel_name(pum_kernel *k, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(k->name, sizeof k->name, format, arguments);
    va_end(arguments);
}

pum_status pum_kernel_write(const pum_program *program, const pum_group *group,
                            const pum_tile *tile, pum_error *error, pum_kernel *out)
{
    const pum_node *anchor = &program->graph.nodes[group->anchor];
    *out = (pum_kernel){
        .ir = pum_ir_create(program->target.caps),
        .program = program,
        .group = group,
        .anchor = anchor,
        .tile = tile,
    };
    if (!out->ir)
        return pum_out_of_memory(error);

    pum_kernel_name(out, "%s", pum_op_name(anchor->op));
    pum_bind_result(out);
    (families[anchor->op] ? families[anchor->op] : pum_write_map)(out);

    pum_status status = pum_ir_finish(out->ir, error);
    if (status != PUM_OK)
        pum_error_prefix(error, "%s (%s): ", anchor->name, out->name);
    return status;
}
