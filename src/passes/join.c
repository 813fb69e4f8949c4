// Joins the products that make queries, keys and values from one input into a single, wider one,
// whose parts attention then reads in place. A part is a product with constant or packed weights,
// and its bias. It is left alone if further work would have gone into its epilogue.

#include "import/packed.h"
#include "passes/passes.h"
#include "passes/traits.h"

// A part tries to follow only so many of the latest with its input.
#define MOST_TRIED 16

// How a value of the old graph is read.
typedef struct usage {
    int readers;
    pum_id reader;  // One of them.
    bool ends;      // An epilogue could not take over all of them.
    bool attended;  // It reaches attention, and no other product first.
    int part;       // Counted from 1: the part whose product or result it is.
    int latest;     // Likewise, the last part whose source it is.
} usage;

typedef struct part {
    pum_node product;
    pum_value input, weights, bias;  // The bias may have no data.
    const pum_node *packing;         // That expands the weights, or NULL.
    pum_id source, result;           // The input before any reshape; the last value of the part.
    pum_shape shape;                 // Of that.
    int64_t first, columns;          // Within the joined product.
    int leader, next;                // Among the parts joined with it; `next` is 0 for the last.
    int earlier;                     // Counted from 1: the last before it with its source.
    pum_id joined;                   // A leader's, in the new graph.
} part;

typedef struct joiner {
    pum_graph old;  // Only its nodes and values.
    usage *usages;
    part *parts;
    int part_count;
} joiner;

static void note_reader(const pum_graph *graph, pum_id id, usage *usages)
{
    const pum_node *node = &graph->nodes[id];
    const usage *out = &usages[node->output];
    bool rearranges = node->op == PUM_OP_RESHAPE || node->op == PUM_OP_PERMUTE;
    bool ends = rearranges ? out->ends : pum_role_of(node) != PUM_ROLE_POINTWISE;
    bool attended =
        node->op == PUM_OP_ATTENTION || (out->attended && pum_role_of(node) != PUM_ROLE_PRODUCT);
    for (int i = 0; i < node->input_count; i++) {
        usage *in = &usages[node->inputs[i]];
        *in = (usage){in->readers + 1, id, in->ends || ends, in->attended || attended};
    }
}

static void survey(const pum_graph *graph, usage *usages)
{
    for (int i = 0; i < graph->output_count; i++)
        usages[graph->outputs[i]] = (usage){1, PUM_NONE, .ends = true};
    for (pum_id n = graph->node_count - 1; n >= 0; n--) {
        bool live = graph->nodes[n].op == PUM_OP_UPDATE;
        for (int i = 0; i < graph->nodes[n].output_count; i++)
            live |= usages[graph->nodes[n].output + i].readers > 0;
        if (live)
            note_reader(graph, n, usages);
    }
}

static const pum_node *only_reader(const pum_graph *graph, const usage *use)
{
    return use->readers == 1 && use->reader != PUM_NONE ? &graph->nodes[use->reader] : NULL;
}

static void take_bias(const pum_graph *graph, const usage *usages, part *p)
{
    pum_id x = p->result;
    const pum_node *add = only_reader(graph, &usages[x]);
    for (; add && add->op == PUM_OP_RESHAPE; add = only_reader(graph, &usages[x]))
        x = add->output;
    if (!add || add->op != PUM_OP_ELEMENTWISE || add->attrs.function != PUM_FN_ADD)
        return;
    const pum_value *bias = pum_node_input(graph, add, add->inputs[0] == x);
    const pum_shape *sum = &pum_node_output(graph, add)->shape;
    if (bias->kind != PUM_VALUE_CONSTANT || bias->dtype != PUM_FLOAT32 ||
        pum_shape_count(&bias->shape) != p->columns ||
        pum_shape_count(sum) != pum_shape_count(&p->shape))
        return;
    // The bias must cover the innermost axes, without gaps.
    for (int back = 1; pum_shape_product(sum, sum->rank - back + 1, sum->rank) < p->columns; back++)
        if (bias->shape.dims[bias->shape.rank - back] != sum->dims[sum->rank - back])
            return;
    p->bias = *bias;
    p->result = add->output;
    p->shape = *sum;
}

static bool match_part(const pum_graph *graph, const usage *usages, const pum_node *node, part *out)
{
    if (node->op != PUM_OP_MATMUL || !usages[node->output].attended)
        return false;
    *out = (part){*node,
                  *pum_node_input(graph, node, 0),
                  *pum_node_input(graph, node, 1),
                  .source = node->inputs[0],
                  .result = node->output,
                  .shape = pum_node_output(graph, node)->shape};
    out->columns = out->shape.dims[out->shape.rank - 1];
    pum_shape *weights = &out->weights.shape;
    const pum_node *maker =
        out->weights.producer == PUM_NONE ? NULL : &graph->nodes[out->weights.producer];
    if (maker && maker->op == PUM_OP_DEQUANTIZE && node->attrs.transpose_b &&
        pum_packed_alike(graph, maker, maker))
        out->packing = maker;
    if ((out->weights.kind != PUM_VALUE_CONSTANT && !out->packing) ||
        out->columns % PUM_LANES != 0 || pum_shape_product(weights, 0, weights->rank - 2) != 1)
        return false;
    *weights = PUM_SHAPE(weights->dims[weights->rank - 2], weights->dims[weights->rank - 1]);
    if (out->input.producer != PUM_NONE && graph->nodes[out->input.producer].op == PUM_OP_RESHAPE)
        out->source = graph->nodes[out->input.producer].inputs[0];
    take_bias(graph, usages, out);
    return usages[out->result].ends;
}

// The joined result must stay within a binding, even in fp32.
static bool can_follow(const pum_program *program, const part *last, const part *p)
{
    if (last->packing && p->packing ? !pum_packed_alike(&program->graph, last->packing, p->packing)
                                    : last->packing != p->packing)
        return false;
    int64_t rows = pum_shape_count(&p->shape) / p->columns;
    int64_t bytes = rows * (last->first + last->columns + p->columns) * (int64_t)sizeof(float);
    return last->next == 0 && last->source == p->source &&
           pum_shape_equal(&last->input.shape, &p->input.shape) &&
           last->weights.dtype == p->weights.dtype &&
           last->product.attrs.transpose_b == p->product.attrs.transpose_b &&
           bytes <= program->target.caps->max_binding_bytes && bytes < PUM_MAX_ELEMENTS;
}

static void find_parts(const pum_program *program, joiner *j)
{
    const pum_graph *graph = &program->graph;
    for (int n = 0; n < graph->node_count; n++) {
        part *p = &j->parts[j->part_count];
        if (!match_part(graph, j->usages, &graph->nodes[n], p))
            continue;
        p->leader = j->part_count;
        p->earlier = j->usages[p->source].latest;
        j->usages[p->source].latest = j->part_count + 1;
        for (int i = p->earlier - 1, tried = 0;
             i >= 0 && tried < MOST_TRIED && p->leader == j->part_count;
             i = j->parts[i].earlier - 1, tried++) {
            if (!can_follow(program, &j->parts[i], p))
                continue;
            j->parts[i].next = j->part_count;
            p->leader = j->parts[i].leader;
            p->first = j->parts[i].first + j->parts[i].columns;
        }
        j->usages[p->product.output].part = j->usages[p->result].part = ++j->part_count;
    }
}

static pum_id rebuild_constant(pum_builder *b, const pum_value *constant)
{
    return pum_build_constant(b, constant->dtype, constant->shape, constant->data);
}

static pum_id rebuild_weights(pum_builder *b, const joiner *j, const part *p)
{
    if (!p->packing)
        return rebuild_constant(b, &p->weights);
    pum_id operands[3] = {0};
    for (int i = 0; i < p->packing->input_count; i++)
        operands[i] = rebuild_constant(b, pum_node_input(&j->old, p->packing, i));
    return pum_build_node(b, PUM_OP_DEQUANTIZE, operands, 3, &p->packing->attrs);
}

static pum_id build_joined(pum_builder *b, const joiner *j, const part *leader, pum_id input)
{
    int total = 1;
    for (const part *p = leader; p->next; p = &j->parts[p->next])
        total++;
    pum_id *weights = PUM_NEW(&b->graph->arena, pum_id, 2 * total);
    if (!weights)
        return pum_build_fail(b, PUM_NO_MEMORY, "out of host memory");
    pum_id *biases = weights + total;
    int count = 0;
    bool biased = false, transposed = leader->product.attrs.transpose_b;
    for (const part *p = leader; p; p = p->next ? &j->parts[p->next] : NULL, count++) {
        weights[count] = rebuild_weights(b, j, p);
        if (p->bias.data)
            biases[count] = pum_build_constant(b, PUM_FLOAT32, PUM_SHAPE(p->columns), p->bias.data);
        else
            pum_build_table(b, PUM_FLOAT32, PUM_SHAPE(p->columns), &biases[count]);
        biased |= p->bias.data != NULL;
    }
    pum_id y =
        pum_build_matmul(b, input, pum_build_concat(b, weights, count, !transposed), transposed);
    return biased ? pum_build_binary(b, PUM_FN_ADD, y, pum_build_concat(b, biases, count, 0)) : y;
}

static pum_id join(pum_builder *b, const pum_node *node, void *context)
{
    const joiner *j = context;
    int index = j->usages[node->output].part - 1;
    if (index < 0 || j->parts[j->parts[index].leader].next == 0)
        return PUM_NONE;
    part *p = &j->parts[index], *leader = &j->parts[p->leader];
    if (node->output == leader->product.output)
        leader->joined = build_joined(b, j, leader, node->inputs[0]);
    if (node->output != p->result)
        return PUM_NONE;
    pum_id columns =
        pum_build_slice(b, leader->joined, p->input.shape.rank - 1, p->first, p->columns, 1);
    return pum_build_reshape(b, columns, p->shape);
}

pum_status pum_join_products(pum_program *program, pum_pool *pool, pum_error *error)
{
    const pum_graph *graph = &program->graph;
    int products = 0;
    for (int n = 0; n < graph->node_count; n++)
        products += graph->nodes[n].op == PUM_OP_MATMUL;
    pum_arena scratch = {0};
    joiner j = {*graph, PUM_NEW(&scratch, usage, graph->value_count),
                PUM_NEW(&scratch, part, products + 1)};
    pum_status status = j.usages && j.parts ? PUM_OK : pum_out_of_memory(error);
    if (j.usages && j.parts) {
        survey(graph, j.usages);
        find_parts(program, &j);
    }
    if (j.part_count > 1)
        status = pum_rewrite_with(program, join, &j, pool, error);
    pum_arena_release(&scratch);
    return status;
}
