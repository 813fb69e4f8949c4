// The instructions whose order matters, in SPIR-V: memory, locals, subgroups and control flow.
#include "shader/spirv_emitter.h"

// Points to what a load or a store reaches.
static uint32_t emit_address(emitter *e, const ir_instruction *access)
{
    const ir_array_info *array = &e->ir->arrays[access->operands[0].i];
    spirv_operands path = SPIRV_OPERANDS(e->arrays[access->operands[0].i]);
    if (!array->shared)
        spirv_push(&path, signed_value_of(e, ir_int(0)));
    spirv_push(&path, value_of(e, access->operands[1]));
    if (access->op == IR_LOAD_WORD)
        spirv_push(&path, value_of(e, access->operands[2]));
    uint32_t target = type_of(e, access->op == IR_LOAD_WORD ? IR_INT : array->element);
    return pum_spirv_define(&e->module, SPIRV_BODY, SpvOpAccessChain,
                            pointer_type(e, storage_of(e, array), target), path);
}

static uint32_t emit_access(emitter *e, const ir_instruction *access)
{
    bool stores = access->type == IR_VOID;
    bool matrix = access->op == IR_MATRIX_LOAD || access->op == IR_MATRIX_STORE;
    spirv_operands operands = SPIRV_OPERANDS(emit_address(e, access));
    if (stores)
        spirv_push(&operands, value_of(e, access->operands[matrix ? 3 : 2]));
    if (matrix) {
        int layout = !stores && access->operands[3].i ? MATRIX_COLUMN_MAJOR : MATRIX_ROW_MAJOR;
        spirv_push(&operands, signed_value_of(e, ir_int(layout)));
        spirv_push(&operands, value_of(e, access->operands[2]));
    }
    // In the Vulkan memory model, a barrier orders only the accesses that ask for it.
    if (e->matrices && e->ir->arrays[access->operands[0].i].shared) {
        spirv_push(&operands, SpvMemoryAccessNonPrivatePointerMask |
                                  (stores ? SpvMemoryAccessMakePointerAvailableMask
                                          : SpvMemoryAccessMakePointerVisibleMask));
        spirv_push(&operands, constant(e, SpvScopeWorkgroup));
    } else if (matrix) {
        spirv_push(&operands, SpvMemoryAccessMaskNone);
    }
    if (!stores) {
        return pum_spirv_define(&e->module, SPIRV_BODY, matrix ? OP_MATRIX_LOAD : SpvOpLoad,
                                type_of(e, access->type), operands);
    }
    pum_spirv_write(&e->module, SPIRV_BODY, matrix ? OP_MATRIX_STORE : SpvOpStore, operands);
    return 0;
}

static uint32_t emit_shuffle(emitter *e, const ir_instruction *shuffle)
{
    uint32_t type = type_of(e, shuffle->type);
    uint32_t scope = constant(e, SpvScopeSubgroup);
    return VALUE(e, SpvOpGroupNonUniformShuffleXor, type, scope, value_of(e, shuffle->operands[0]),
                 value_of(e, shuffle->operands[1]));
}

static void emit_barrier(emitter *e)
{
    uint32_t scope = constant(e, SpvScopeWorkgroup);
    uint32_t semantics =
        constant(e, SpvMemorySemanticsAcquireReleaseMask | SpvMemorySemanticsWorkgroupMemoryMask);
    STATEMENT(e, SpvOpControlBarrier, scope, scope, semantics);
}

static uint32_t emit_local(emitter *e, ir_val initial)
{
    uint32_t local = variable(e, SpvStorageClassFunction, type_of(e, initial.type));
    STATEMENT(e, SpvOpStore, local, value_of(e, initial));
    return local;
}

// Control -----------------------------------------------------------------------------------------

static void go_on_at(emitter *e, uint32_t label)
{
    STATEMENT(e, SpvOpBranch, label);
    STATEMENT(e, SpvOpLabel, label);
}

static void go_on_if(emitter *e, uint32_t condition, uint32_t otherwise)
{
    uint32_t label = spirv_new_id(&e->module);
    STATEMENT(e, SpvOpBranchConditional, condition, label, otherwise);
    STATEMENT(e, SpvOpLabel, label);
}

// Kernels unroll in C what they want unrolled, and drivers should not spend time on the rest.
static uint32_t begin_loop(emitter *e, ids *loop, ir_val count)
{
    uint32_t limit = signed_value_of(e, count);
    uint32_t type = signed_type(e);
    loop->counter = variable(e, SpvStorageClassFunction, type);
    loop->header = spirv_new_id(&e->module);
    loop->step = spirv_new_id(&e->module);
    loop->merge = spirv_new_id(&e->module);
    STATEMENT(e, SpvOpStore, loop->counter, signed_value_of(e, ir_int(0)));
    go_on_at(e, loop->header);
    STATEMENT(e, SpvOpLoopMerge, loop->merge, loop->step, SpvLoopControlDontUnrollMask);
    go_on_at(e, spirv_new_id(&e->module));
    uint32_t counter = VALUE(e, SpvOpLoad, type, loop->counter);
    go_on_if(e, VALUE(e, SpvOpSLessThan, type_of(e, IR_BOOL), counter, limit), loop->merge);
    return VALUE(e, SpvOpBitcast, type_of(e, IR_INT), counter);
}

static void begin_branch(emitter *e, ids *branch, ir_val condition)
{
    branch->merge = spirv_new_id(&e->module);
    STATEMENT(e, SpvOpSelectionMerge, branch->merge, SpvSelectionControlMaskNone);
    go_on_if(e, value_of(e, condition), branch->merge);
}

static void end_block(emitter *e, const ids *block)
{
    if (!block->header) {
        go_on_at(e, block->merge);
        return;
    }
    go_on_at(e, block->step);
    uint32_t type = signed_type(e);
    uint32_t counter = VALUE(e, SpvOpLoad, type, block->counter);
    uint32_t next = VALUE(e, SpvOpIAdd, type, counter, signed_value_of(e, ir_int(1)));
    STATEMENT(e, SpvOpStore, block->counter, next);
    STATEMENT(e, SpvOpBranch, block->header);
    STATEMENT(e, SpvOpLabel, block->merge);
}

uint32_t pum_spirv_emit_statement(emitter *e, int32_t id)
{
    const ir_instruction *instruction = &e->code[id];
    const ir_val *operands = instruction->operands;
    switch (instruction->op) {
    case IR_SHUFFLE_XOR:
        return emit_shuffle(e, instruction);
    case IR_LOCAL:
        return emit_local(e, operands[0]);
    case IR_GET:
        return VALUE(e, SpvOpLoad, type_of(e, instruction->type), value_of(e, operands[0]));
    case IR_LOOP:
        return begin_loop(e, &e->ids[id], operands[0]);
    case IR_BRANCH:
        begin_branch(e, &e->ids[id], operands[0]);
        return 0;
    case IR_END:
        end_block(e, &e->ids[instruction->block]);
        return 0;
    case IR_SET:
        STATEMENT(e, SpvOpStore, value_of(e, operands[0]), value_of(e, operands[1]));
        return 0;
    case IR_BARRIER:
        emit_barrier(e);
        return 0;
    default:
        return emit_access(e, instruction);
    }
}
