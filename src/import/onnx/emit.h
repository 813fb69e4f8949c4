// The emitter: walks the nodes that a request needs, and calls the op of each.
//
// An op may need the data of an input, not just its shape. If that takes little work, it is
// computed on the spot from the feeds. If not, the node of the main graph that is being emitted is
// blocked: the stage ends before it, and in the next one its inputs are feeds.
#pragma once

#include "import/evaluate.h"
#include "import/onnx/model.h"

typedef enum onnx_item_kind {
    ONNX_ITEM_ABSENT,  // An input that is left out, or an optional without an element.
    ONNX_ITEM_TENSOR,
    ONNX_ITEM_SEQUENCE,
} onnx_item_kind;

// Sequences that grow from each other share one list, of which each has the first so many.
typedef struct onnx_list {
    onnx_value *tensors;
    int count;
} onnx_list;

// What a slot holds. An optional with an element is that element.
typedef struct onnx_item {
    onnx_item_kind kind;
    onnx_value tensor;
    onnx_list *list;
    int length;
} onnx_item;

static inline onnx_item onnx_tensor_item(pum_id id, onnx_type type)
{
    return (onnx_item){ONNX_ITEM_TENSOR, {id, type}};
}

typedef struct onnx_emitter {
    const pum_source *source;
    const pum_request *request;
    pum_emission *emission;
    pum_builder *b;
    pum_arena scratch;
    int depth;

    const onnx_node *top_node;  // The node of the main graph that is being emitted.
    bool must_compute;          // A new stage would not help it, so any work is done on the spot.
    bool blocked;

    pum_evaluator evaluator;
} onnx_emitter;

// One run through a routine.
typedef struct onnx_scope {
    onnx_emitter *emitter;
    onnx_item *slots;
    const struct onnx_frame *caller;  // NULL for the main graph.
} onnx_scope;

// The emitter's side of an onnx_call.
typedef struct onnx_frame {
    const onnx_scope *scope;
    const onnx_node *node;
    onnx_item *inputs, *outputs;
    bool passes_items;  // An output that is absent is meant to be.
    bool read_feeds;    // The op was given data that is not constant.
} onnx_frame;

static inline onnx_emitter *onnx_emitter_of(const onnx_call *call)
{
    return call->frame->scope->emitter;
}

static inline bool onnx_is_stopped(const onnx_emitter *e)
{
    return e->blocked || e->b->status != PUM_OK;
}

// emit.c
void pum_onnx_emit(const pum_source *source, const pum_request *request, pum_builder *b);

// walk.c ------------------------------------------------------------------------------------------

extern const onnx_op pum_onnx_function_op, pum_onnx_custom_op;

// Room that lasts for this emission. NULL after a failure.
void *pum_onnx_scratch(onnx_emitter *e, int64_t count, size_t size);
#define ONNX_SCRATCH(e, type, count) ((type *)pum_onnx_scratch(e, count, sizeof(type)))

onnx_value pum_onnx_emit_tensor(pum_builder *b, const onnx_tensor *tensor);

// Gives the node's outputs without storing them, or NULL if the emitter has stopped.
const onnx_item *pum_onnx_emit_node(const onnx_scope *scope, const onnx_node *node);

// A graph, and the scope in which it was written.
typedef struct onnx_body {
    const onnx_graph *graph;
    const onnx_scope *scope;
} onnx_body;

// Gives the graph's outputs, or NULL if the emitter has stopped. Inputs may be left out at the end.
onnx_item *pum_onnx_emit_body(onnx_body body, const onnx_item *inputs, int input_count);

// Makes the first of `items`, unless that is NULL, the outputs of `call`.
void pum_onnx_pass_items(onnx_call *call, const onnx_item *items, int count);

// call.c ------------------------------------------------------------------------------------------

// The position of `word` among `words`, which are separated by spaces and may be NULL; or -1.
int pum_onnx_find_word(const char *words, const char *word);

// Follows references. NULL if it is absent; otherwise `*scope`, if given, is where it was written.
const onnx_attribute *pum_onnx_find_attribute(const onnx_frame *frame, const char *name,
                                              const onnx_scope **scope);

// Reports that the present node of the main graph has done tensor work on the CPU.
void pum_onnx_note_computed(onnx_emitter *e);

// After a failure, it has no `graph`.
onnx_body pum_onnx_body(onnx_call *call, const char *name);

// The one element of an integer or bool tensor. False if the emitter has stopped.
bool pum_onnx_read_scalar(onnx_call *call, onnx_item item, const char *role, int64_t *out);

// sequence.c --------------------------------------------------------------------------------------

void pum_onnx_list_append(onnx_emitter *e, onnx_list *list, onnx_value tensor);

// Concatenates the parts along `axis`, which may be one that they lack.
onnx_value pum_onnx_join(onnx_call *call, onnx_list parts, int64_t axis, bool new_axis);
