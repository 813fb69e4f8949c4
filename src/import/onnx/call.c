// What an op can ask of its node: operands, attributes, and the data of an input.
#include "graph/dtype.h"
#include "import/onnx/emit.h"
#include "import/onnx/spell.h"

#include <inttypes.h>
#include <string.h>

// Operands ----------------------------------------------------------------------------------------

bool pum_onnx_has_input(const onnx_call *call, int index)
{
    return index >= 0 && index < call->input_count &&
           call->frame->inputs[index].kind != ONNX_ITEM_ABSENT;
}

bool pum_onnx_wants_output(const onnx_call *call, int index)
{
    return index < call->output_count && call->frame->node->outputs[index] != ONNX_NO_SLOT;
}

static pum_dtype working_dtype(pum_dtype dtype)
{
    if (dtype == PUM_INT8 || dtype == PUM_UINT8)
        return PUM_INT32;
    return dtype == PUM_FLOAT16 ? PUM_FLOAT32 : pum_dtype_carrier(dtype);
}

pum_id pum_onnx_stored_input(onnx_call *call, int index)
{
    if (!pum_onnx_has_input(call, index))
        return pum_build_fail(call->b, PUM_BAD_MODEL, "its input %d is missing", index);
    if (call->frame->inputs[index].kind != ONNX_ITEM_TENSOR)
        return pum_build_fail(call->b, PUM_BAD_MODEL, "its input %d is a sequence, not a tensor",
                              index);
    return call->inputs[index].id;
}

pum_id pum_onnx_input(onnx_call *call, int index)
{
    return pum_spell_widen(call->b, pum_onnx_stored_input(call, index));
}

pum_shape pum_onnx_shape(onnx_call *call, int index)
{
    return pum_build_shape(call->b, pum_onnx_stored_input(call, index));
}

onnx_type pum_onnx_type(const onnx_call *call, int index)
{
    return pum_onnx_has_input(call, index) ? call->inputs[index].type : ONNX_UNDEFINED;
}

void pum_onnx_output(onnx_call *call, int index, pum_id id, onnx_type type)
{
    if (index < call->output_count)
        call->frame->outputs[index] = onnx_tensor_item(id, type);
}

// Data --------------------------------------------------------------------------------------------

void pum_onnx_note_computed(onnx_emitter *e)
{
    pum_note_computed(&e->evaluator, e->top_node->name, e->top_node->type);
}

// Blocks the emitter if a stage should do the work.
static const void *data_of(onnx_call *call, pum_id id)
{
    onnx_emitter *e = onnx_emitter_of(call);
    pum_cone cone = pum_find_cone(&e->evaluator, id, e->must_compute);
    e->blocked |= cone.costly && !e->must_compute;
    if (onnx_is_stopped(e))
        return NULL;
    pum_id constant = pum_evaluate_cone(&e->evaluator, &cone);
    if (cone.costly)
        pum_onnx_note_computed(e);
    call->frame->read_feeds |= constant != id;
    return pum_spell_known(call->b, pum_spell_widen(call->b, constant));
}

const void *pum_onnx_data(onnx_call *call, int index)
{
    return data_of(call, pum_onnx_stored_input(call, index));
}

bool pum_onnx_read_scalar(onnx_call *call, onnx_item item, const char *role, int64_t *out)
{
    pum_value value = pum_build_value(call->b, item.tensor.id);
    if (item.kind != ONNX_ITEM_TENSOR || pum_shape_count(&value.shape) != 1 ||
        working_dtype(value.dtype) == PUM_FLOAT32) {
        pum_build_fail(call->b, PUM_BAD_INPUT, "its %s must be a single integer or bool", role);
        return false;
    }
    const void *data = data_of(call, item.tensor.id);
    if (data)
        *out = value.dtype == PUM_BOOL ? *(const uint8_t *)data != 0 : *(const int32_t *)data;
    return data != NULL;
}

bool pum_onnx_ints_operand(onnx_call *call, int index, const char *name, onnx_ints *out)
{
    *out = (onnx_ints){0};
    if (!pum_onnx_has_input(call, index)) {
        if (name)
            *out = pum_onnx_ints(call, name);
        return call->b->status == PUM_OK;
    }
    pum_value value = pum_build_value(call->b, pum_onnx_stored_input(call, index));
    if (working_dtype(value.dtype) != PUM_INT32)
        pum_build_fail(call->b, PUM_BAD_INPUT, "its input %d is %s, but must hold integers", index,
                       pum_onnx_type_name(pum_onnx_type(call, index)));
    int64_t count = pum_shape_count(&value.shape);
    const int32_t *data = pum_onnx_data(call, index);
    int64_t *items = data ? pum_onnx_alloc(call, count, sizeof *items) : NULL;
    if (!items)
        return false;
    for (int64_t i = 0; i < count; i++)
        items[i] = data[i];
    *out = (onnx_ints){items, (int)count};
    return true;
}

// Attributes --------------------------------------------------------------------------------------

static const onnx_attribute *find_among(onnx_attributes attributes, const char *name)
{
    for (int i = 0; i < attributes.count; i++)
        if (strcmp(attributes.items[i].name, name) == 0)
            return &attributes.items[i];
    return NULL;
}

const onnx_attribute *pum_onnx_find_attribute(const onnx_frame *frame, const char *name,
                                              const onnx_scope **scope)
{
    const onnx_attribute *attribute = find_among(frame->node->attributes, name);
    const onnx_frame *caller = frame->scope->caller;
    if (attribute && attribute->reference && caller) {
        const onnx_attribute *given = pum_onnx_find_attribute(caller, attribute->reference, scope);
        if (given)
            return given;
        attribute = find_among(caller->node->function->defaults, attribute->reference);
    }
    if (scope)
        *scope = frame->scope;
    return attribute && !attribute->reference ? attribute : NULL;
}

static const onnx_attribute *find_of_kind(onnx_call *call, const char *name,
                                          onnx_attribute_kind kind, const onnx_scope **scope)
{
    static const char *const kinds[] = {
        [ONNX_ATTRIBUTE_FLOAT] = "a float",
        [ONNX_ATTRIBUTE_INT] = "an integer",
        [ONNX_ATTRIBUTE_STRING] = "a string",
        [ONNX_ATTRIBUTE_TENSOR] = "a tensor",
        [ONNX_ATTRIBUTE_GRAPH] = "a graph",
        [ONNX_ATTRIBUTE_FLOATS] = "a list of floats",
        [ONNX_ATTRIBUTE_INTS] = "a list of integers",
        [ONNX_ATTRIBUTE_STRINGS] = "a list of strings",
    };
    const onnx_attribute *attribute = pum_onnx_find_attribute(call->frame, name, scope);
    bool required = kind == ONNX_ATTRIBUTE_GRAPH;
    if (attribute ? attribute->kind == kind : !required)
        return attribute;
    pum_build_fail(call->b, PUM_BAD_MODEL, "its attribute '%s' must be %s", name, kinds[kind]);
    return NULL;
}

bool pum_onnx_has_attribute(const onnx_call *call, const char *name)
{
    return pum_onnx_find_attribute(call->frame, name, NULL) != NULL;
}

int64_t pum_onnx_int(onnx_call *call, const char *name, int64_t fallback)
{
    const onnx_attribute *attribute = find_of_kind(call, name, ONNX_ATTRIBUTE_INT, NULL);
    return attribute ? attribute->ints[0] : fallback;
}

float pum_onnx_float(onnx_call *call, const char *name, float fallback)
{
    const onnx_attribute *attribute = find_of_kind(call, name, ONNX_ATTRIBUTE_FLOAT, NULL);
    return attribute ? attribute->floats[0] : fallback;
}

const char *pum_onnx_string(onnx_call *call, const char *name, const char *fallback)
{
    const onnx_attribute *attribute = find_of_kind(call, name, ONNX_ATTRIBUTE_STRING, NULL);
    return attribute ? attribute->strings[0] : fallback;
}

onnx_ints pum_onnx_ints(onnx_call *call, const char *name)
{
    const onnx_attribute *attribute = find_of_kind(call, name, ONNX_ATTRIBUTE_INTS, NULL);
    return attribute ? (onnx_ints){attribute->ints, attribute->count} : (onnx_ints){0};
}

int pum_onnx_floats(onnx_call *call, const char *name, const float **out)
{
    const onnx_attribute *attribute = find_of_kind(call, name, ONNX_ATTRIBUTE_FLOATS, NULL);
    *out = attribute ? attribute->floats : NULL;
    return attribute ? attribute->count : 0;
}

int pum_onnx_strings(onnx_call *call, const char *name, const char *const **out)
{
    const onnx_attribute *attribute = find_of_kind(call, name, ONNX_ATTRIBUTE_STRINGS, NULL);
    *out = attribute ? attribute->strings : NULL;
    return attribute ? attribute->count : 0;
}

onnx_value pum_onnx_tensor(onnx_call *call, const char *name)
{
    const onnx_attribute *attribute = find_of_kind(call, name, ONNX_ATTRIBUTE_TENSOR, NULL);
    return attribute ? pum_onnx_emit_tensor(call->b, attribute->tensor) : (onnx_value){PUM_NONE};
}

onnx_body pum_onnx_body(onnx_call *call, const char *name)
{
    onnx_body body = {0};
    const onnx_attribute *attribute = find_of_kind(call, name, ONNX_ATTRIBUTE_GRAPH, &body.scope);
    body.graph = attribute ? attribute->graph : NULL;
    return body;
}

int pum_onnx_find_word(const char *words, const char *word)
{
    for (int position = 0; words && *words; position++) {
        size_t length = strcspn(words, " ");
        if (strncmp(words, word, length) == 0 && !word[length])
            return position;
        words += length + (words[length] == ' ');
    }
    return -1;
}

int pum_onnx_choice(onnx_call *call, const char *name, const char *choices)
{
    const char *text = pum_onnx_string(call, name, NULL);
    int position = text ? pum_onnx_find_word(choices, text) : 0;
    if (position >= 0)
        return position;
    pum_build_fail(call->b, PUM_UNSUPPORTED, "its attribute '%s' is '%s'; Pumice has only: %s",
                   name, text, choices);
    return 0;
}

// Helpers -----------------------------------------------------------------------------------------

int pum_onnx_axis(onnx_call *call, int64_t axis, int rank)
{
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    pum_build_fail(call->b, PUM_BAD_INPUT, "a tensor of rank %d has no axis %" PRId64, rank, axis);
    return 0;
}

void *pum_onnx_alloc(onnx_call *call, int64_t count, size_t size)
{
    return pum_build_alloc(call->b, &call->b->graph->arena, count, size);
}

pum_dtype pum_onnx_working_dtype(onnx_call *call, onnx_type type)
{
    pum_dtype dtype;
    if (!pum_onnx_dtype_of(type, &dtype))
        pum_build_fail(call->b, PUM_UNSUPPORTED, "Pumice lacks the type %s",
                       pum_onnx_type_name(type));
    return working_dtype(dtype);
}
