// Sequences and optionals. They exist only while a graph is emitted, as lists of its tensors.
#include "base/numbers.h"
#include "import/onnx/emit.h"
#include "import/onnx/spell.h"

#include <inttypes.h>

// Lists -------------------------------------------------------------------------------------------

void pum_onnx_list_append(onnx_emitter *e, onnx_list *list, onnx_value tensor)
{
    if (!pum_build_spend(e->b, PUM_QUOTA_CONSTANTS, 4 * sizeof tensor))  // With its earlier copies.
        return;
    onnx_value *tensors =
        pum_arena_grow(&e->scratch, list->tensors, (size_t)list->count, sizeof tensor);
    if (!pum_build_check_memory(e->b, tensors))
        return;
    tensors[list->count++] = tensor;
    list->tensors = tensors;
}

onnx_value pum_onnx_join(onnx_call *call, onnx_list parts, int64_t axis, bool new_axis)
{
    pum_builder *b = call->b;
    pum_id *ids = ONNX_SCRATCH(onnx_emitter_of(call), pum_id, parts.count);
    if (!ids || !pum_onnx_require(call, parts.count > 0, "it has no tensors to join"))
        return (onnx_value){PUM_NONE};
    int along = 0;
    for (int i = 0; i < parts.count; i++) {
        ids[i] = pum_spell_widen(b, parts.tensors[i].id);
        along = pum_onnx_axis(call, axis, pum_build_shape(b, ids[i]).rank + new_axis);
        if (new_axis)
            ids[i] = pum_spell_unsqueeze(b, ids[i], along);
    }
    return (onnx_value){pum_build_concat(b, ids, parts.count, along), parts.tensors[0].type};
}

// The tensors of the first input. If false, the op must return at once.
static bool read_sequence(onnx_call *call, onnx_list *out)
{
    const onnx_item *item = &call->frame->inputs[0];
    if (item->kind != ONNX_ITEM_SEQUENCE) {
        pum_build_fail(call->b, PUM_BAD_MODEL, "its input 0 is a tensor, not a sequence");
        return false;
    }
    *out = (onnx_list){item->list->tensors, item->length};
    return true;
}

static onnx_value read_tensor(onnx_call *call, int index)
{
    return (onnx_value){pum_onnx_stored_input(call, index), pum_onnx_type(call, index)};
}

// An optional input that counts from either end, and must come out below `limit`.
static bool read_position(onnx_call *call, int index, int length, int limit, int *out)
{
    int64_t given = limit - 1;
    if (pum_onnx_has_input(call, index) &&
        !pum_onnx_read_scalar(call, call->frame->inputs[index], "position", &given))
        return false;
    int64_t position = given < 0 ? given + length : given;
    *out = (int)position;
    return pum_onnx_require(call, position >= 0 && position < limit,
                            "a sequence of %d tensors has no position %" PRId64, length, given);
}

static void give_sequence(onnx_call *call, onnx_list *list)
{
    pum_onnx_pass_items(call, &(onnx_item){ONNX_ITEM_SEQUENCE, .list = list, .length = list->count},
                        1);
}

static void give_new_sequence(onnx_call *call, onnx_list tensors)
{
    onnx_list *list = ONNX_SCRATCH(onnx_emitter_of(call), onnx_list, 1);
    if (!list)
        return;
    *list = tensors;
    give_sequence(call, list);
}

// Sequences ---------------------------------------------------------------------------------------

static void emit_construct(onnx_call *call)
{
    onnx_list list = {0};
    for (int i = 0; i < call->input_count; i++)
        pum_onnx_list_append(onnx_emitter_of(call), &list, read_tensor(call, i));
    give_new_sequence(call, list);
}

static void emit_length(onnx_call *call)
{
    onnx_list list;
    if (read_sequence(call, &list))
        pum_onnx_output(call, 0, pum_spell_scalar(call->b, PUM_INT32, list.count), ONNX_INT64);
}

static void emit_at(onnx_call *call)
{
    onnx_list list;
    int position;
    if (read_sequence(call, &list) && read_position(call, 1, list.count, list.count, &position))
        pum_onnx_output(call, 0, list.tensors[position].id, list.tensors[position].type);
}

static void emit_insert(onnx_call *call)
{
    onnx_emitter *e = onnx_emitter_of(call);
    onnx_list old, fresh = {0}, *shared = call->frame->inputs[0].list;
    int position;
    if (!read_sequence(call, &old) || !read_position(call, 2, old.count, old.count + 1, &position))
        return;
    if (position == old.count && shared->count == old.count) {
        pum_onnx_list_append(e, shared, read_tensor(call, 1));
        give_sequence(call, shared);
        return;
    }
    for (int i = 0; i <= old.count; i++)
        pum_onnx_list_append(
            e, &fresh, i == position ? read_tensor(call, 1) : old.tensors[i - (i > position)]);
    give_new_sequence(call, fresh);
}

static void emit_erase(onnx_call *call)
{
    onnx_list old, fresh = {0};
    int position;
    if (!read_sequence(call, &old) || !read_position(call, 1, old.count, old.count, &position))
        return;
    for (int i = 0; i < old.count; i++)
        if (i != position)
            pum_onnx_list_append(onnx_emitter_of(call), &fresh, old.tensors[i]);
    give_new_sequence(call, fresh);
}

static void emit_concat(onnx_call *call)
{
    onnx_list list;
    if (!read_sequence(call, &list))
        return;
    onnx_value joined = pum_onnx_join(call, list, pum_onnx_int(call, "axis", 0),
                                      pum_onnx_int(call, "new_axis", 0) != 0);
    pum_onnx_output(call, 0, joined.id, joined.type);
}

// The second input lists the parts' sizes, or as a scalar gives the size of all but the last.
static void emit_split(onnx_call *call)
{
    onnx_ints sizes;
    if (!pum_onnx_ints_operand(call, 1, NULL, &sizes))
        return;
    onnx_value x = read_tensor(call, 0);
    pum_shape shape = pum_onnx_shape(call, 0);
    int axis = pum_onnx_axis_attribute(call, 0);
    bool listed = sizes.items && pum_onnx_shape(call, 1).rank > 0;
    bool squeezed = !sizes.items && !pum_onnx_int(call, "keepdims", 1);
    int64_t extent = shape.dims[axis], each = sizes.items && !listed ? sizes.items[0] : 1;
    if (!pum_onnx_require(call, each > 0, "its parts cannot have the size %" PRId64, each))
        return;
    int64_t count = listed ? sizes.count : pum_div_up(extent, each), start = 0;
    pum_build_allows(call->b, PUM_QUOTA_STEPS, count);

    onnx_list list = {0};
    for (int i = 0; i < count && call->b->status == PUM_OK; i++) {
        int64_t size = listed ? sizes.items[i] : pum_min(each, extent - start);
        pum_id part = pum_build_slice(call->b, x.id, axis, start, size, 1);
        part = pum_spell_squeeze(call->b, part, squeezed ? 1U << axis : 0);
        pum_onnx_list_append(onnx_emitter_of(call), &list, (onnx_value){part, x.type});
        start += size;
    }
    if (pum_onnx_require(call, start == extent, "its parts add up to %" PRId64 ", not %" PRId64,
                         start, extent))
        give_new_sequence(call, list);
}

// Optionals ---------------------------------------------------------------------------------------

static void emit_same(onnx_call *call)
{
    pum_onnx_pass_items(call, call->input_count > 0 ? call->frame->inputs : &(onnx_item){0}, 1);
}

static void emit_has_element(onnx_call *call)
{
    pum_onnx_output(call, 0, pum_spell_scalar(call->b, PUM_BOOL, pum_onnx_has_input(call, 0)),
                    ONNX_BOOL);
}

const onnx_op pum_onnx_sequence_ops[] = {
    {"SequenceEmpty", emit_construct, .attributes = "dtype"},
    {"SequenceConstruct", emit_construct, 1},
    {"SequenceLength", emit_length, 1},
    {"SequenceAt", emit_at, 2},
    {"SequenceInsert", emit_insert, 2},
    {"SequenceErase", emit_erase, 1},
    {"ConcatFromSequence", emit_concat, 1, .attributes = "axis new_axis"},
    {"SplitToSequence", emit_split, 1, .attributes = "axis keepdims"},
    {"Identity", emit_same},
    {"Optional", emit_same, .attributes = "type"},
    {"OptionalGetElement", emit_same, 1},
    {"OptionalHasElement", emit_has_element},
    {0},
};
