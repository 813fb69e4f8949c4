// A program as the loader leaves it, with every index checked.
#pragma once

#include "import/executorch/delegate.h"
#include "import/source.h"

#define ET_NOWHERE (-1)

// An entry of a method's table of values, which its instructions read and write.
typedef struct et_slot {
    et_value initial;    // Of a tensor the type, the bounding shape and the order.
    const int *members;  // Of a list that is made of other slots; ET_NOWHERE stands for None.
    int last_read;       // The last instruction that reads it or a view of it, or ET_NOWHERE.

    // The rest is for tensors.
    bool dynamic;      // The shape is only a bound.
    const void *data;  // Of a constant, or what state starts with.
    const char *name;  // Its qualified name, or "".
    uint32_t arena;    // Where ExecuTorch would keep it; 0 if that is not planned.
    uint64_t offset;
    int place;     // The first slot that has the same arena and offset, or ET_NOWHERE.
    bool is_view;  // No instruction writes it: it holds whatever is in its place.
    int state;     // The state that it is, or is a view of; or ET_NOWHERE.
} et_slot;

typedef enum et_opcode {
    ET_KERNEL = 1,
    ET_DELEGATE,
    ET_MOVE,
    ET_JUMP_IF_FALSE,
    ET_FREE,
} et_opcode;

typedef struct et_instruction {
    et_opcode opcode;
    const int *args, *results;  // Slots.
    int arg_count, result_count;
    const char *node;
    const int *names;  // Of the results, as in et_result.

    const et_op *op;
    const et_delegate *delegate;
    const void *payload;
    bool in_place;  // As in et_call.
    int target;     // Of a jump.
} et_instruction;

typedef struct et_method {
    const struct et_program *program;
    et_slot *slots;
    et_instruction *instructions;
    int *inputs, *outputs;  // Slots. The inputs are the first of the source's values.
    int slot_count, instruction_count, input_count, output_count;
    bool has_state;
} et_method;

typedef struct et_program {
    pum_state_info *states;   // As the session keeps them.
    pum_dtype *state_dtypes;  // As the program declares them.
    int state_count;
} et_program;

static inline bool et_is_number(et_kind kind)
{
    return kind == ET_INT || kind == ET_DOUBLE || kind == ET_BOOL;
}

// Numbers are int64, float64 or bool, a string is uint8, and anything else is float32.
pum_dtype pum_et_dtype_of(const et_value *value);

// Whether the op writes its first argument and returns it, as aten.add_ does.
bool pum_et_is_in_place(const et_op *op);

// Copies elements that lie in `order`, which may be NULL, to row-major order.
void pum_et_reorder(const void *data, size_t size, const pum_shape *shape, const uint8_t *order,
                    void *out);

void pum_et_emit(const pum_source *source, const pum_request *request, pum_builder *b);
