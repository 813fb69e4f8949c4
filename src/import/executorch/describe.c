// Names the values of a method, since a program does not: "input_0", "output_0", and inner values
// after their nodes, as in "add_7" and "split_copy_8.1".
#include "import/executorch/load.h"

#include <string.h>

static const char *check_text(et_loader *loader, char *text)
{
    return pum_et_check_memory(loader, text) ? text : "";
}

// Gives its index plus one, or 0 after a failure.
static int add_value(et_loader *loader, pum_value_info info)
{
    et_loading *l = loader->loading;
    if (loader->status != PUM_OK)
        return 0;
    pum_value_info *values =
        pum_arena_grow(&l->scratch, l->values, (size_t)l->value_count, sizeof info);
    if (!pum_et_check_memory(loader, values))
        return 0;
    l->values = values;
    values[l->value_count] = info;
    return ++l->value_count;
}

// The file says that a shape may vary, but not along which axes.
static pum_value_info describe_slot(const et_method *method, const et_slot *slot)
{
    const et_value *value = &slot->initial;
    pum_value_info info = {.node = "", .op = "", .dtype = pum_et_dtype_of(value), .rank = 1};
    switch (value->kind) {
    case ET_TENSOR:
        info.rank = value->shape.rank;
        for (int axis = 0; axis < info.rank; axis++) {
            pum_dim size = value->shape.dims[axis];
            info.shape[axis] = slot->dynamic && size > 1 ? -1 : size;
            info.suggested_shape[axis] = slot->dynamic ? size : 0;
        }
        break;
    case ET_STRING:
        info.shape[0] = (int64_t)strlen(value->string);
        break;
    case ET_LIST:
        info.shape[0] = value->count;
        if (value->count > 0 && !slot->members)
            info.dtype = pum_et_dtype_of(&value->items[0]);
        else if (value->count > 0 && slot->members[0] != ET_NOWHERE)
            info.dtype = pum_et_dtype_of(&method->slots[slot->members[0]].initial);
        break;
    default:
        info.rank = value->kind == ET_NONE;
    }
    return info;
}

const char *pum_et_name_node(et_loader *loader, const char *op)
{
    const char *dot = strpbrk(op, ".:");
    const char *stem = dot ? dot + strspn(dot, ".:") : op;
    stem += strspn(stem, "_");
    return check_text(loader, pum_arena_printf(loader->arena, "%.*s_%d", (int)strcspn(stem, "."),
                                               stem, loader->loading->node_count++));
}

static int add_result(et_loader *loader, const char *node, const char *op, int result,
                      pum_value_info info)
{
    if (loader->loading->in_control_flow)
        return 0;
    info.name =
        result ? check_text(loader, pum_arena_printf(loader->arena, "%s.%d", node, result)) : node;
    info.node = node;
    info.op = pum_et_load_text(loader, op);
    memset(info.suggested_shape, 0, sizeof info.suggested_shape);
    return add_value(loader, info);
}

int pum_et_declare_value(et_loader *loader, const char *node, const char *op, int result,
                         pum_dtype dtype, int rank)
{
    pum_value_info info = {.dtype = dtype, .rank = rank};
    for (int axis = 0; axis < rank; axis++)
        info.shape[axis] = -1;
    return add_result(loader, node, op, result, info);
}

// The few numbers that come out of tensors are named too, so that a stage can hand them on.
void pum_et_describe_results(et_loader *loader, const et_method *method,
                             et_instruction *instruction)
{
    int *names = ET_NEW(loader, int, instruction->result_count);
    instruction->names = names;
    if (!names || (!instruction->op && !instruction->delegate))
        return;
    const char *op = instruction->op ? instruction->op->name : instruction->delegate->id;
    for (int i = 0; i < instruction->result_count; i++) {
        const et_slot *slot = &method->slots[instruction->results[i]];
        bool is_named =
            slot->initial.kind == ET_TENSOR
                ? !instruction->op || !pum_et_is_in_place(instruction->op)
                : et_is_number(slot->initial.kind) && strcmp(op, "aten._local_scalar_dense") == 0;
        if (is_named)
            names[i] = add_result(loader, instruction->node, op, i, describe_slot(method, slot));
    }
}

static const size_t *describe_boundary(et_loader *loader, const et_method *method, const char *role,
                                       const int *slots, int count)
{
    size_t *indices = ET_NEW(loader, size_t, count);
    for (int i = 0; i < count && loader->status == PUM_OK; i++) {
        pum_value_info info = describe_slot(method, &method->slots[slots[i]]);
        info.name = check_text(loader, pum_arena_printf(loader->arena, "%s_%d", role, i));
        info.node = info.name;
        info.op = role;
        indices[i] = (size_t)add_value(loader, info) - 1;
    }
    return indices;
}

void pum_et_describe_inputs(et_loader *loader, const et_method *method, pum_source *out)
{
    loader->loading->value_count = loader->loading->node_count = 0;
    out->inputs = describe_boundary(loader, method, "input", method->inputs, method->input_count);
    out->input_count = (size_t)method->input_count;
}

void pum_et_describe_outputs(et_loader *loader, const et_method *method, pum_source *out)
{
    const et_loading *l = loader->loading;
    out->outputs =
        describe_boundary(loader, method, "output", method->outputs, method->output_count);
    out->output_count = (size_t)method->output_count;
    out->value_count = (size_t)l->value_count;
    out->values = pum_et_check_memory(
        loader, pum_arena_copy(loader->arena, l->values, out->value_count, sizeof *l->values));
}
