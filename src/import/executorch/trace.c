// Integers that are known only at run time, followed back through the graph. A position in a cache
// is an element of an input plus a few constants; knowing that, the session can check it before a
// run, and no plan has to depend on it.
#include "import/executorch/emit.h"

#include "base/numbers.h"
#include "import/spell.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_VISITS 64           // Nodes, for one element.
#define MAX_ELEMENTS (1 << 16)  // Of a tensor whose elements are followed one by one.

// scale * (an element of `atom`) + offset. Both lie within 32 bits, and a constant has scale 0.
typedef struct form {
    pum_id atom;
    int64_t element, scale, offset;
} form;

typedef struct tracer {
    const pum_graph *graph;
    int visits;
} tracer;

static form trace(tracer *t, pum_id x, int64_t element);

// The element of the node's first operand that `element` of a view is; any operand may broadcast.
static int64_t source_element(const pum_graph *graph, const pum_node *node, int operand,
                              int64_t element)
{
    const pum_shape *to = &pum_node_output(graph, node)->shape;
    const pum_shape *from = &pum_node_input(graph, node, operand)->shape;
    int64_t strides[PUM_MAX_RANK], source = 0;
    pum_shape_strides(from, strides);
    for (int axis = to->rank - 1, own = from->rank - 1; own >= 0; axis--, own--) {
        int64_t index = element % to->dims[axis];
        element /= to->dims[axis];
        if (node->op == PUM_OP_PERMUTE)
            source += index * strides[node->attrs.order[axis]];
        else if (node->op == PUM_OP_SLICE)
            source += (node->attrs.slice.start[axis] + index * node->attrs.slice.step[axis]) *
                      strides[axis];
        else if (from->dims[own] > 1)
            source += index * strides[own];
    }
    return source;
}

static form trace_operand(tracer *t, const pum_node *node, int operand, int64_t element)
{
    return trace(t, node->inputs[operand], source_element(t->graph, node, operand, element));
}

static form scaled(form f, int64_t factor)
{
    return (form){f.atom, f.element, f.scale * factor, f.offset * factor};
}

// False if the sum would have two atoms.
static bool add_forms(form a, form b, form *out)
{
    *out = a.scale ? a : b;
    out->scale = a.scale + b.scale;
    out->offset = a.offset + b.offset;
    return !a.scale || !b.scale || (a.atom == b.atom && a.element == b.element);
}

static bool trace_arithmetic(tracer *t, const pum_node *node, int64_t element, form *out)
{
    pum_function_id function = node->attrs.function;
    if (function == PUM_FN_NEG) {
        *out = scaled(trace_operand(t, node, 0, element), -1);
        return true;
    }
    if (function != PUM_FN_ADD && function != PUM_FN_SUB && function != PUM_FN_MUL)
        return false;
    form a = trace_operand(t, node, 0, element), b = trace_operand(t, node, 1, element);
    if (function != PUM_FN_MUL)
        return add_forms(a, scaled(b, function == PUM_FN_ADD ? 1 : -1), out);
    *out = a.scale ? scaled(a, b.offset) : scaled(b, a.offset);
    return !a.scale || !b.scale;
}

static form trace(tracer *t, pum_id x, int64_t element)
{
    const pum_value *value = &t->graph->values[x];
    form itself = {x, element, 1, 0}, result;
    if (value->dtype != PUM_INT32)
        return itself;
    if (value->kind == PUM_VALUE_CONSTANT)
        return (form){PUM_NONE, .offset = ((const int32_t *)value->data)[element]};
    if (value->producer == PUM_NONE || ++t->visits > MAX_VISITS)
        return itself;

    const pum_node *node = &t->graph->nodes[value->producer];
    switch (node->op) {
    case PUM_OP_COPY:
    case PUM_OP_RESHAPE:
        return trace(t, node->inputs[0], element);
    case PUM_OP_PERMUTE:
    case PUM_OP_SLICE:
    case PUM_OP_BROADCAST:
        return trace_operand(t, node, 0, element);
    case PUM_OP_ELEMENTWISE:
        return trace_arithmetic(t, node, element, &result) && llabs(result.scale) <= INT32_MAX &&
                       llabs(result.offset) <= INT32_MAX
                   ? result
                   : itself;
    default:
        return itself;
    }
}

static form form_of(const et_call *call, pum_id x, int64_t element)
{
    return trace(&(tracer){call->b->graph}, x, element);
}

// How many elements of `x` can be followed, which is paid for here.
static int64_t traceable(const et_call *call, pum_id x)
{
    pum_value value = pum_build_value(call->b, x);
    int64_t count = pum_shape_count(&value.shape);
    bool fit = value.dtype == PUM_INT32 && count <= MAX_ELEMENTS;
    return fit && pum_build_spend(call->b, PUM_QUOTA_WORK, count * MAX_VISITS) ? count : 0;
}

static bool differ_by(form x, form y, int64_t *out)
{
    form difference;
    bool constant = add_forms(x, scaled(y, -1), &difference) && difference.scale == 0;
    *out = constant ? difference.offset : 0;
    return constant;
}

bool pum_et_difference(et_call *call, pum_id x, pum_id y, int64_t *out)
{
    *out = 0;
    return traceable(call, x) == 1 && traceable(call, y) == 1 &&
           differ_by(form_of(call, x, 0), form_of(call, y, 0), out);
}

pum_id pum_et_range_start(et_call *call, pum_id x)
{
    int64_t count = traceable(call, x), step;
    if (count == 0)
        return PUM_NONE;
    form first = form_of(call, x, 0);
    for (int64_t i = 1; i < count; i++)
        if (!differ_by(form_of(call, x, i), first, &step) || step != i)
            return PUM_NONE;

    // Built from the atom, so that the graph is the same for any count.
    pum_builder *b = call->b;
    if (first.scale == 0)
        return pum_spell_scalar(b, PUM_INT32, (double)first.offset);
    pum_id start = pum_build_slice(b, pum_spell_flat(b, first.atom), 0, first.element, 1, 1);
    start = pum_build_reshape(b, start, (pum_shape){0});
    return pum_spell_with(b, PUM_FN_ADD, pum_spell_with(b, PUM_FN_MUL, start, (double)first.scale),
                          (double)first.offset);
}

// Limits ------------------------------------------------------------------------------------------

// Limits on one element that follow each other for the same reason become one.
static void add_limit(et_emitter *e, pum_limit limit)
{
    size_t count = e->emission->limit_count;
    pum_limit *last = count ? &e->limits[count - 1] : NULL;
    if (last && last->feed == limit.feed && last->element == limit.element) {
        if (last->reason == limit.reason) {
            last->low = pum_max(last->low, limit.low);
            last->high = pum_min(last->high, limit.high);
        }
        if (last->low >= limit.low && last->high <= limit.high)
            return;
    }
    pum_limit *limits = pum_arena_grow(&e->b->graph->arena, e->limits, count, sizeof limit);
    if (!pum_build_check_memory(e->b, limits) ||
        !pum_build_spend(e->b, PUM_QUOTA_CONSTANTS, 2 * sizeof limit))
        return;
    limits[count] = limit;
    e->emission->limits = e->limits = limits;
    e->emission->limit_count++;
}

// The feeds are the graph's first values.
static void limit_form(et_call *call, form f, int64_t low, int64_t high, const char *reason)
{
    if (f.scale == 0) {
        (void)pum_et_require(call, f.offset >= low && f.offset <= high,
                             "%" PRId64 " is not from %" PRId64 " to %" PRId64 ": %s", f.offset,
                             low, high, reason);
    } else if (f.scale < 0) {
        limit_form(call, scaled(f, -1), -high, -low, reason);
    } else if (pum_build_value(call->b, f.atom).kind == PUM_VALUE_EXTERNAL) {
        add_limit(call->emitter,
                  (pum_limit){(size_t)f.atom, f.element, -pum_div_down(f.offset - low, f.scale),
                              pum_div_down(high - f.offset, f.scale), reason});
    }
}

void pum_et_limit(et_call *call, pum_id x, int64_t low, int64_t high, const char *format, ...)
{
    int64_t count = traceable(call, x);
    if (count == 0)
        return;
    pum_error words;
    va_list arguments;
    va_start(arguments, format);
    pum_error_vset(&words, PUM_BAD_INPUT, format, arguments);
    va_end(arguments);
    const char *reason = pum_build_check_memory(
        call->b, pum_arena_printf(&call->b->graph->arena, "%s", words.message));
    low = pum_clamp(low, INT32_MIN, INT32_MAX);
    high = pum_clamp(high, INT32_MIN, INT32_MAX);
    for (int64_t i = 0; i < count && call->b->status == PUM_OK; i++)
        limit_form(call, form_of(call, x, i), low, high, reason);
}
