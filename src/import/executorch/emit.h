// The emitter: runs a method's instructions on values of the graph in place of data. Numbers that
// are known, such as sizes and the counter of a loop, are simply computed, and jumps are followed.
//
// A branch or a shape may depend on computed data. The emission then ends early, with a graph that
// gives the named values that it stems from, and the next one finds those among its feeds.
#pragma once

#include "import/evaluate.h"
#include "import/executorch/model.h"

// The elements are in logical order and have this shape; a view may have another.
struct et_storage {
    pum_dtype dtype;
    pum_shape shape;
    pum_id id;         // PUM_NONE until they are asked for. They are then made from one of these:
    const void *data;  // A constant, with its axes in...
    const uint8_t *order;
    pum_id *rows;  // What a loop has collected, one for each index of the first axis.
    int state;     // Or ET_NOWHERE. With none of the three they are zeros.
};

// What an emission knows about one of the source's values.
typedef struct et_named {
    pum_id feed, id;  // Either may be PUM_NONE.
    pum_dtype dtype;
    bool requested;  // It is an output of the run.
    bool wanted;     // It is an output of this stage, which is not the last.
} et_named;

struct et_emitter {
    const pum_source *source;
    const et_method *method;
    const pum_request *request;
    pum_emission *emission;
    pum_builder *b;
    pum_arena scratch;
    pum_evaluator evaluator;

    et_named *named;
    et_storage *states;
    pum_limit *limits;
};

// tensors.c ---------------------------------------------------------------------------------------

// Room that lasts for this emission. NULL after a failure.
void *pum_et_scratch(et_emitter *e, int64_t count, size_t size);
#define ET_SCRATCH(e, type, count) ((type *)pum_et_scratch(e, count, sizeof(type)))

// A tensor with this as its own storage; None after a failure.
et_value pum_et_of_storage(et_call *call, et_storage storage);

// The elements of a tensor, in its shape.
pum_id pum_et_elements(et_call *call, const et_value *tensor);

// Whether nothing has given a tensor any elements.
bool pum_et_is_blank(const et_value *tensor);

// A tensor with the same elements, which later writes to either do not reach.
et_value pum_et_detach(et_call *call, et_value tensor);

// stages.c ----------------------------------------------------------------------------------------

// Gives a result its name, and puts what is fed under that name in its place.
void pum_et_publish_result(et_call *call, et_result *result);

// Makes the wanted values the outputs, and those too that instruction `next` or a later one reads.
void pum_et_end_stage(et_emitter *e, int next);

// boundary.c --------------------------------------------------------------------------------------

// Adds the graph's inputs.
void pum_et_bind_feeds(et_emitter *e);

// What is fed for input `index` of the method, or None.
et_value pum_et_take_input(et_call *call, int index);

void pum_et_miss_inputs(et_emitter *e);

// Any value as one tensor of the graph.
pum_id pum_et_flatten(et_call *call, et_value value);

// Makes named values, by their indices in the source, the outputs of the graph.
void pum_et_add_outputs(et_emitter *e, const size_t *values, size_t count);

// A call with nothing but these arguments.
static inline et_call et_call_on(et_emitter *e, const et_value *args, int count)
{
    return (et_call){e->b, e, .args = args, .arg_count = count};
}
