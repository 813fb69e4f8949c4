// Links a parsed model: gives every value a slot, every node its op, and the nodes of each graph an
// order in which they can run. Functions that nothing calls are left alone.
#include "import/custom.h"
#include "import/onnx/emit.h"
#include "import/onnx/load.h"

#include <string.h>

// More would not leave room in the message for the advice.
#define MAX_LISTED_BYTES 1500

typedef struct linker {
    onnx_loader *loader;
    onnx_model *model;
    pum_names op_names, function_names;
    const onnx_op **ops;
    int *called;  // The functions that are called, in the order in which they were found.
    int called_count;

    onnx_routine *routine;
    pum_names opsets;  // Of the routine.

    pum_names unknown;
    pum_error listed;  // The first of them, in words.
    size_t listed_count;
} linker;

// The names of one graph.
typedef struct scope {
    pum_names slots;
    struct scope *outer;
    onnx_node *node;  // The one that is being linked.
} scope;

// Ops ---------------------------------------------------------------------------------------------

static void index_ops(linker *l)
{
    int count = 0;
    for (const onnx_op *const *family = pum_onnx_families; *family; family++) {
        for (const onnx_op *op = *family; op->type; op++) {
            l->ops = pum_arena_grow(&l->loader->scratch, l->ops, (size_t)count, sizeof *l->ops);
            if (!pum_onnx_load_check(l->loader, l->ops))
                return;
            l->ops[count] = op;
            pum_onnx_load_name(l->loader, &l->op_names, op->type, count++);
        }
    }
}

static void note_unknown(linker *l, const char *type)
{
    if (pum_names_find(&l->unknown, type) >= 0)
        return;
    pum_onnx_load_name(l->loader, &l->unknown, type, 0);
    if (strlen(l->listed.message) + strlen(type) < MAX_LISTED_BYTES)
        pum_error_append(&l->listed, "%s%s", l->listed_count++ ? ", " : "", type);
}

static void reject_unknown(linker *l)
{
    if (l->unknown.count > l->listed_count)
        pum_error_append(&l->listed, " and %zu more", l->unknown.count - l->listed_count);
    pum_onnx_load_fail(l->loader, PUM_UNSUPPORTED,
                       "it has ops that Pumice lacks: %s. Export the model without them, or "
                       "register them as custom ops (pum_model_options.custom_ops)",
                       l->listed.message);
}

static void check_attributes(linker *l, const onnx_node *node)
{
    for (int i = 0; i < node->attributes.count; i++) {
        const char *name = node->attributes.items[i].name;
        if (pum_onnx_find_word(node->op->attributes, name) < 0)
            pum_onnx_load_refuse(l->loader,
                                 "node '%s' (%s) has the attribute '%s', which Pumice lacks",
                                 node->name, node->type, name);
    }
}

static void bind_custom(linker *l, onnx_node *node, const pum_custom_op *custom)
{
    pum_custom_op *copy = ONNX_NEW(l->loader, pum_custom_op, 1);
    if (!copy)
        return;
    *copy = *custom;
    copy->type = node->type;
    node->custom = copy;
    node->op = &pum_onnx_custom_op;
}

static void bind_function(linker *l, onnx_node *node, int index)
{
    onnx_routine *function = &l->model->functions[index];
    if (!function->called)
        l->called[l->called_count++] = index;
    function->called = true;
    node->function = function;
    node->op = &pum_onnx_function_op;
}

static void bind_op(linker *l, onnx_node *node)
{
    const pum_custom_op *custom = pum_custom_op_find(l->loader->options, node->type);
    int function = pum_names_find(&l->function_names, node->overload);
    int op = pum_names_find(&l->op_names, node->type);
    node->opset = pum_names_find(&l->opsets, node->domain);
    if (custom) {
        bind_custom(l, node, custom);
    } else if (function >= 0) {
        bind_function(l, node, function);
    } else if (op < 0) {
        note_unknown(l, node->type);
    } else if (node->opset < 0 && !*node->domain) {
        pum_onnx_load_fail(l->loader, PUM_BAD_MODEL,
                           "node '%s' (%s) is of no opset that the model imports", node->name,
                           node->type);
    } else {
        node->op = l->ops[op];
        node->opset = node->opset < 0 ? 1 : node->opset;
        check_attributes(l, node);
    }
}

// Names -------------------------------------------------------------------------------------------

// An initialiser may be listed as an input too, and then the two `share` a slot.
static int define(linker *l, scope *s, const char *name, bool share)
{
    if (!*name && !share)
        return ONNX_NO_SLOT;
    int slot = pum_names_find(&s->slots, name);
    if (slot >= 0 && !share)
        pum_onnx_load_fail(l->loader, PUM_BAD_MODEL, "the value '%s' is defined twice", name);
    if (slot >= 0)
        return slot;
    pum_onnx_load_name(l->loader, &s->slots, name, l->routine->slot_count);
    return l->routine->slot_count++;
}

static void define_values(linker *l, scope *s, onnx_graph *graph)
{
    for (int i = 0; i < graph->input_count; i++)
        graph->inputs[i].slot = define(l, s, graph->inputs[i].name, true);
    for (int i = 0; i < graph->initializer_count; i++)
        graph->initializers[i].slot = define(l, s, graph->initializers[i].name, true);
    for (onnx_node *node = graph->nodes; node - graph->nodes < graph->node_count; node++) {
        node->outputs = ONNX_NEW(l->loader, int, node->output_count);
        for (int i = 0; node->outputs && i < node->output_count; i++)
            node->outputs[i] = define(l, s, node->output_names[i], false);
    }
    for (int i = 0; i < graph->inner_value_count; i++)
        graph->inner_values[i].slot = pum_names_find(&s->slots, graph->inner_values[i].name);
}

static void add_read(linker *l, onnx_node *node, int slot)
{
    int *read = ONNX_APPEND(l->loader, node->reads, node->read_count);
    if (read)
        *read = slot;
}

// A value from an outer graph counts as read by the node there that holds this one.
static int resolve(linker *l, scope *inner, const char *name)
{
    for (scope *s = inner; s; s = s->outer) {
        int slot = pum_names_find(&s->slots, name);
        if (slot >= 0 && s != inner)
            add_read(l, s->node, slot);
        if (slot >= 0)
            return slot;
    }
    pum_onnx_load_fail(l->loader, PUM_BAD_MODEL, "the value '%s' is read, but never defined", name);
    return ONNX_NO_SLOT;
}

// Order -------------------------------------------------------------------------------------------

// A depth-first search with a stack of its own. It leaves nodes that are in order as they are.
typedef struct sorter {
    onnx_graph *graph;
    int first_slot, slot_count;
    int *producers;  // For each of the graph's own slots, the index of its node plus one.
    struct visit {
        int next_read;
        bool entered, placed;
    } * visits;
    int *stack;
    onnx_node *sorted;
    int sorted_count;
} sorter;

// Places a node after those that it depends on. Gives one that depends on itself, or NULL.
static const onnx_node *place(sorter *s, int root)
{
    int depth = 0;
    s->stack[depth++] = root;
    while (depth > 0) {
        const onnx_node *node = &s->graph->nodes[s->stack[depth - 1]];
        struct visit *visit = &s->visits[s->stack[depth - 1]];
        visit->entered = true;
        if (visit->next_read == node->read_count) {
            visit->placed = true;
            s->sorted[s->sorted_count++] = *node;
            depth--;
            continue;
        }
        int slot = node->reads[visit->next_read++] - s->first_slot;
        int producer = slot >= 0 && slot < s->slot_count ? s->producers[slot] - 1 : -1;
        if (producer < 0 || s->visits[producer].placed)
            continue;
        if (s->visits[producer].entered)
            return node;
        s->stack[depth++] = producer;
    }
    return NULL;
}

static void sort_nodes(onnx_loader *loader, onnx_graph *graph, int first_slot, int slot_count)
{
    pum_arena *arena = &loader->scratch;
    sorter s = {.graph = graph,
                .first_slot = first_slot,
                .slot_count = slot_count,
                .producers = PUM_NEW(arena, int, slot_count),
                .visits = PUM_NEW(arena, struct visit, graph->node_count),
                .stack = PUM_NEW(arena, int, graph->node_count),
                .sorted = ONNX_NEW(loader, onnx_node, graph->node_count)};
    if (!s.producers || !s.visits || !s.stack || !s.sorted) {
        pum_onnx_load_check(loader, NULL);
        return;
    }
    for (int n = 0; n < graph->node_count; n++)
        for (int i = 0; i < graph->nodes[n].output_count; i++)
            if (graph->nodes[n].outputs[i] != ONNX_NO_SLOT)
                s.producers[graph->nodes[n].outputs[i] - first_slot] = n + 1;
    for (int n = 0; n < graph->node_count; n++) {
        const onnx_node *cyclic = s.visits[n].placed ? NULL : place(&s, n);
        if (cyclic) {
            pum_onnx_load_fail(loader, PUM_BAD_MODEL, "node '%s' (%s) depends on its own output",
                               cyclic->name, cyclic->type);
            return;
        }
    }
    graph->nodes = s.sorted;
}

// Graphs ------------------------------------------------------------------------------------------

static void index_types(linker *l, const onnx_port *ports, int count, pum_names *types)
{
    for (int i = 0; i < count; i++)
        pum_onnx_load_name(l->loader, types, ports[i].name, (int)ports[i].type);
}

// A custom op gives only carriers, so the graph must tell whether an int32 stands for an int64.
static void declare_types(linker *l, const onnx_graph *graph, pum_names *types, onnx_node *node)
{
    if (types->count == 0) {
        index_types(l, graph->inner_values, graph->inner_value_count, types);
        index_types(l, graph->outputs, graph->output_count, types);
    }
    node->declared_types = ONNX_NEW(l->loader, onnx_type, node->output_count);
    for (int i = 0; node->declared_types && i < node->output_count; i++) {
        int type = pum_names_find(types, node->output_names[i]);
        node->declared_types[i] = type < 0 ? ONNX_UNDEFINED : (onnx_type)type;
    }
}

static void link_graph(linker *l, onnx_graph *graph, scope *outer)
{
    pum_names types = {0};
    scope s = {.outer = outer};
    int first_slot = l->routine->slot_count;
    define_values(l, &s, graph);
    int slot_count = l->routine->slot_count - first_slot;

    for (int n = 0; n < graph->node_count && l->loader->status == PUM_OK; n++) {
        onnx_node *node = s.node = &graph->nodes[n];
        bind_op(l, node);
        if (node->custom)
            declare_types(l, graph, &types, node);
        for (int i = 0; i < node->input_count; i++) {
            const char *name = node->input_names[i];
            add_read(l, node, *name ? resolve(l, &s, name) : ONNX_NO_SLOT);
        }
        for (int i = 0; i < node->attributes.count; i++)
            if (node->attributes.items[i].graph)
                link_graph(l, node->attributes.items[i].graph, &s);
    }
    for (int i = 0; i < graph->output_count; i++)
        graph->outputs[i].slot = resolve(l, &s, graph->outputs[i].name);
    if (l->loader->status == PUM_OK)
        sort_nodes(l->loader, graph, first_slot, slot_count);
}

static void link_routine(linker *l, onnx_routine *routine)
{
    l->routine = routine;
    l->opsets = (pum_names){0};
    for (int i = 0; i < routine->opset_count; i++)
        pum_onnx_load_name(l->loader, &l->opsets, routine->opsets[i].domain,
                           routine->opsets[i].version);
    for (int i = 0; i < routine->defaults.count; i++)
        if (routine->defaults.items[i].graph)
            link_graph(l, routine->defaults.items[i].graph, NULL);
    link_graph(l, &routine->graph, NULL);
}

void pum_onnx_link(onnx_loader *loader, onnx_model *model)
{
    linker l = {loader, model, .called = PUM_NEW(&loader->scratch, int, model->function_count)};
    if (!pum_onnx_load_check(loader, l.called))
        return;
    index_ops(&l);
    if (!l.ops)
        return;
    for (int i = 0; i < model->function_count; i++)
        pum_onnx_load_name(loader, &l.function_names, model->functions[i].name, i);

    link_routine(&l, &model->main);
    for (int i = 0; i < l.called_count; i++)
        link_routine(&l, &model->functions[l.called[i]]);
    if (l.unknown.count > 0)
        reject_unknown(&l);
}
