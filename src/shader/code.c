// The list of instructions, and the table through which equal ones are found again.
//
// Nothing is ever moved out of its block. An instruction stays in the table when its block ends,
// and the next equal one takes its slot, so ending a block costs nothing.
#include "shader/code.h"

#include <stdlib.h>

enum {
    FIRST_CAPACITY = 256,
    MAX_INSTRUCTIONS = 1 << 24,
};

static const char *const type_names[] = {
    [IR_VOID] = "the result of a wrong call on constants, or no value at all",
    [IR_BOOL] = "a bool",
    [IR_INT] = "an integer",
    [IR_FLOAT] = "a float",
    [IR_INT2] = "a vector of 2 words",
    [IR_INT4] = "a vector of 4 words",
    [IR_MATRIX_A] = "a left matrix",
    [IR_MATRIX_B] = "a right matrix",
    [IR_MATRIX_SUM] = "a matrix of sums",
};

// Failure -----------------------------------------------------------------------------------------

ir_val pum_ir_misuse(pum_ir *ir, const char *format, ...)
{
    if (pum_ir_is_open(ir)) {
        va_list arguments;
        va_start(arguments, format);
        pum_error_vset(&ir->error, PUM_UNSUPPORTED, format, arguments);
        va_end(arguments);
        pum_error_prefix(&ir->error, "internal error in a generated kernel: ");
    }
    return IR_NOTHING;
}

ir_val pum_ir_out_of_memory(pum_ir *ir)
{
    if (pum_ir_is_open(ir))
        (void)pum_out_of_memory(&ir->error);
    return IR_NOTHING;
}

bool pum_ir_can_add(pum_ir *ir)
{
    if (ir && ir->info.threads == 0)
        pum_ir_misuse(ir, "an instruction comes before pum_ir_launch");
    return pum_ir_is_open(ir);
}

static bool in_scope(const pum_ir *ir, int32_t id)
{
    const ir_instruction *instruction = ir->built[id];
    return !instruction->ended && !ir->built[instruction->block]->ended;
}

bool pum_ir_accepts(pum_ir *ir, const char *user, ir_val value, unsigned types)
{
    if (ir && !pum_ir_is_open(ir))
        return false;
    if (!(types & IR_TYPE(value.type)))
        pum_ir_misuse(ir, "wrong type: %s was given %s", user, type_names[value.type]);
    else if (value.ir && value.ir != ir)
        pum_ir_misuse(ir, "%s was given a value of another kernel", user);
    else if (value.ir && !in_scope(ir, value.id))
        pum_ir_misuse(ir, "%s was given a value outside its block", user);
    else
        return true;
    return false;
}

// Instructions ------------------------------------------------------------------------------------

static ir_val push(pum_ir *ir, const ir_instruction *instruction, ir_range range)
{
    if (ir->built_count == MAX_INSTRUCTIONS)
        return pum_ir_misuse(ir, "it has more than %d instructions", MAX_INSTRUCTIONS);
    ir_instruction *copy = pum_arena_copy(&ir->scratch, instruction, 1, sizeof *copy);
    ir_instruction **built =
        pum_arena_grow(&ir->scratch, ir->built, (size_t)ir->built_count, sizeof *built);
    if (!copy || !built)
        return pum_ir_out_of_memory(ir);
    copy->block = ir->block;
    copy->range = range;
    ir->built = built;
    built[ir->built_count] = copy;
    return (ir_val){.ir = ir, .type = copy->type, .id = ir->built_count++};
}

ir_val pum_ir_append(pum_ir *ir, const ir_instruction *instruction)
{
    return pum_ir_can_add(ir) ? push(ir, instruction, pum_ir_derive_range(ir, instruction))
                              : IR_NOTHING;
}

static size_t hash_instruction(const ir_instruction *instruction)
{
    uint64_t hash = (uint64_t)instruction->op;
    for (int i = 0; i < IR_MAX_OPERANDS; i++) {
        hash = (hash + (uint32_t)instruction->operands[i].id) * 0x9e3779b97f4a7c15u;
        hash ^= hash >> 32;
    }
    return (size_t)hash;
}

static bool same_instruction(const ir_instruction *a, const ir_instruction *b)
{
    bool same = a->op == b->op && a->type == b->type && a->linear == b->linear;
    for (int i = 0; same && i < IR_MAX_OPERANDS; i++)
        same = ir_identical(a->operands[i], b->operands[i]);
    return same;
}

// The slot that holds an equal instruction, or else the free one where it belongs.
static int32_t *find_slot(const pum_ir *ir, const ir_instruction *instruction)
{
    for (size_t i = hash_instruction(instruction);; i++) {
        int32_t *slot = &ir->known[i & (ir->known_capacity - 1)];
        if (*slot == 0 || same_instruction(ir->built[*slot], instruction))
            return slot;
    }
}

static bool grow_table(pum_ir *ir)
{
    const int32_t *old = ir->known;
    size_t old_capacity = ir->known_capacity;
    size_t capacity = old ? 4 * old_capacity : FIRST_CAPACITY;
    int32_t *known = PUM_NEW(&ir->scratch, int32_t, capacity);
    if (!known)
        return false;
    ir->known = known;
    ir->known_capacity = capacity;
    for (size_t i = 0; old && i < old_capacity; i++) {
        if (old[i])
            *find_slot(ir, ir->built[old[i]]) = old[i];
    }
    return true;
}

ir_val pum_ir_intern(pum_ir *ir, const ir_instruction *instruction)
{
    if (!pum_ir_can_add(ir))
        return IR_NOTHING;
    if (2 * ir->known_count >= ir->known_capacity && !grow_table(ir))
        return pum_ir_out_of_memory(ir);
    int32_t *slot = find_slot(ir, instruction);
    if (*slot && in_scope(ir, *slot))
        return (ir_val){.ir = ir, .type = instruction->type, .id = *slot};

    ir_range range = pum_ir_derive_range(ir, instruction);
    if (range.low == range.high)
        return ir_int(range.low);
    ir_val value = push(ir, instruction, range);
    if (value.ir) {
        ir->known_count += *slot == 0;
        *slot = value.id;
    }
    return value;
}

ir_val pum_ir_intern_symmetric(pum_ir *ir, int op, ir_type type, ir_val a, ir_val b)
{
    return ir_comes_after(a, b) ? IR_INTERN(ir, op, type, b, a) : IR_INTERN(ir, op, type, a, b);
}

const ir_instruction *pum_ir_match(ir_val value, int op)
{
    if (ir_is_constant(value) || value.ir->built[value.id]->op != op)
        return NULL;
    return value.ir->built[value.id];
}

// Kernels -----------------------------------------------------------------------------------------

pum_ir *pum_ir_create(const pum_caps *caps)
{
    pum_ir *ir = calloc(1, sizeof *ir);
    if (!ir)
        return NULL;
    ir->caps = *caps;
    push(ir, &(ir_instruction){IR_BRANCH, IR_VOID}, IR_ANY_INT);
    if (pum_ir_is_open(ir))
        return ir;
    pum_ir_destroy(ir);
    return NULL;
}

void pum_ir_destroy(pum_ir *ir)
{
    if (!ir)
        return;
    pum_arena_release(&ir->scratch);
    free(ir->code);
    free(ir);
}

const pum_ir_info *pum_ir_get_info(const pum_ir *ir)
{
    return &ir->info;
}
