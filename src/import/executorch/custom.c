// The application's own ops. Tensors are their inputs, and the other arguments are attributes that
// are named by their position in the schema: "1", "2".
#include "import/custom.h"
#include "import/executorch/load.h"

typedef struct custom_op {
    et_op op;
    pum_custom_op custom;
} custom_op;

static pum_attribute show_attribute(et_call *call, int index)
{
    char *name = pum_arena_printf(&call->b->graph->arena, "%d", index);
    pum_attribute attribute = {pum_build_check_memory(call->b, name)};
    if (pum_et_kind(call, index) == ET_STRING) {
        attribute.text = pum_et_string(call, index, "");
        return attribute;
    }
    et_call items = pum_et_list(call, index);
    double *numbers = pum_et_alloc(call, items.arg_count, sizeof *numbers);
    for (int i = 0; numbers && i < items.arg_count; i++)
        numbers[attribute.count++] = pum_et_double(&items, i, 0);
    attribute.numbers = numbers;
    return attribute;
}

static void emit_custom(et_call *call)
{
    int64_t most = 0;
    for (int i = 0; i < call->arg_count; i++)
        most += pum_et_list(call, i).arg_count;
    pum_custom_node *node = pum_et_alloc(call, 1, sizeof *node);
    pum_attribute *attributes = pum_et_alloc(call, call->arg_count, sizeof *attributes);
    pum_id *inputs = pum_et_alloc(call, most, sizeof *inputs);
    if (!node || !attributes || !inputs)
        return;
    *node = (pum_custom_node){((const custom_op *)call->op)->custom, call->b->name, attributes};

    int input_count = 0;
    for (int i = 0; i < call->arg_count; i++) {
        et_call items = pum_et_list(call, i);
        int before = input_count;
        for (int item = 0; item < items.arg_count; item++)
            if (pum_et_kind(&items, item) == ET_TENSOR)
                inputs[input_count++] = pum_et_tensor(&items, item);
        if (input_count == before && pum_et_has(call, i))
            attributes[node->attribute_count++] = show_attribute(call, i);
    }
    pum_id first = pum_build_custom(call->b, node, inputs, input_count, call->result_count);
    for (int i = 0; i < call->result_count; i++)
        pum_et_return(call, i, first + i);
}

const et_op *pum_et_wrap_custom(et_loader *loader, const char *name, const pum_custom_op *custom)
{
    custom_op *wrapper = ET_NEW(loader, custom_op, 1);
    if (!wrapper)
        return NULL;
    *wrapper = (custom_op){{pum_et_load_text(loader, name), emit_custom}, *custom};
    wrapper->custom.type = pum_et_load_text(loader, custom->type);
    return &wrapper->op;
}
