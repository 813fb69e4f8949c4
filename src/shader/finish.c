// Finishing a kernel: finds what the stores and barriers depend on, copies just that into its final
// list, and hashes it.
//
// A live instruction keeps its operands and its block alive, and a live local keeps every
// assignment to it. So a local that is never read goes, and with it the loops that only fed it.
#include "base/numbers.h"
#include "shader/code.h"

#include <math.h>
#include <stdlib.h>

typedef struct liveness {
    bool *live;
    int32_t *pending;  // Live, but not yet followed.
    int32_t pending_count;
    int32_t *dependent;  // Lives if this does: a block's end, or a local's chain of assignments.
} liveness;

static void keep(liveness *l, int32_t id)
{
    if (id != 0 && !l->live[id]) {
        l->live[id] = true;
        l->pending[l->pending_count++] = id;
    }
}

static void find_live(const pum_ir *ir, liveness *l)
{
    for (int32_t id = 1; id < ir->built_count; id++) {
        const ir_instruction *instruction = ir->built[id];
        int op = instruction->op;
        if (op == IR_STORE || op == IR_MATRIX_STORE || op == IR_BARRIER)
            keep(l, id);
        if (op == IR_SET || op == IR_END) {
            int32_t owner = op == IR_SET ? instruction->operands[0].id : instruction->block;
            l->dependent[id] = l->dependent[owner];
            l->dependent[owner] = id;
        }
    }
    while (l->pending_count > 0) {
        int32_t id = l->pending[--l->pending_count];
        const ir_instruction *instruction = ir->built[id];
        keep(l, instruction->block);
        keep(l, l->dependent[id]);
        for (int i = 0; i < IR_MAX_OPERANDS; i++) {
            if (instruction->operands[i].ir)
                keep(l, instruction->operands[i].id);
        }
    }
}

// Not every driver does this by itself.
static void divide_by_shifting(ir_instruction *instruction)
{
    ir_val *divisor = &instruction->operands[1];
    if (instruction->type != IR_INT || !ir_is_constant(*divisor) || !ir_is_power_of_two(divisor->i))
        return;
    if (instruction->op == IR_DIV) {
        instruction->op = IR_SHIFT_RIGHT_UNSIGNED;
        divisor->i = __builtin_ctz((unsigned)divisor->i);
    } else if (instruction->op == IR_MOD) {
        instruction->op = IR_AND;
        divisor->i--;
    }
}

static ir_record record_of(ir_instruction instruction, const int32_t *renamed)
{
    divide_by_shifting(&instruction);
    ir_record record = {(uint8_t)instruction.op, (uint8_t)instruction.type,
                        .block = renamed[instruction.block]};
    for (int i = 0; i < IR_MAX_OPERANDS; i++) {
        ir_val operand = instruction.operands[i];
        record.constants |= (uint8_t)(ir_is_constant(operand) << i);
        record.operand_types[i] = (uint8_t)operand.type;
        record.operands[i] = ir_is_constant(operand) ? operand.i : renamed[operand.id];
    }
    return record;
}

// `renamed` receives each live instruction's new number.
static void copy_live(pum_ir *ir, const bool *live, int32_t *renamed)
{
    ir->code_count = 1;
    for (int32_t id = 1; id < ir->built_count; id++) {
        if (!live[id])
            continue;
        const ir_instruction *old = ir->built[id];
        if (old->op == IR_ASSUME) {
            renamed[id] = renamed[old->operands[0].id];
            continue;
        }
        ir_record record = record_of(*old, renamed);
        ir->uses[record.op] = true;
        renamed[id] = ir->code_count;
        ir->code[ir->code_count++] = record;
    }
    ir->info.instructions = ir->code_count - 1;
}

// Fails if memory runs out.
static bool remove_dead(pum_ir *ir)
{
    liveness l = {
        .live = PUM_NEW(&ir->scratch, bool, ir->built_count),
        .pending = PUM_NEW(&ir->scratch, int32_t, ir->built_count),
        .dependent = PUM_NEW(&ir->scratch, int32_t, ir->built_count),
    };
    int32_t *renamed = PUM_NEW(&ir->scratch, int32_t, ir->built_count);
    if (!l.live || !l.pending || !l.dependent || !renamed)
        return false;
    find_live(ir, &l);
    size_t count = 1;
    for (int32_t id = 1; id < ir->built_count; id++)
        count += l.live[id];
    ir->code = calloc(count, sizeof *ir->code);
    if (ir->code)
        copy_live(ir, l.live, renamed);
    return ir->code != NULL;
}

// Covers all that an emitter reads.
static pum_hash hash_kernel(const pum_ir *ir)
{
    const pum_caps *caps = &ir->caps;
    int32_t header[] = {ir->info.threads,    ir->info.subgroups, ir->array_count,
                        caps->subgroup_size, caps->float16,      caps->round_to_even,
                        caps->matrix.m,      caps->matrix.n,     ir_matrix_depth(ir),
                        ir->byte_matrices};
    pum_hash hash = pum_hash_bytes((pum_hash){0}, header, sizeof header);
    for (int i = 0; i < ir->array_count; i++) {
        const ir_array_info *array = &ir->arrays[i];
        int32_t words[] = {array->element, array->shared, array->writable, array->count};
        hash = pum_hash_bytes(hash, words, sizeof words);
    }
    for (int32_t id = 1; id < ir->code_count; id++) {
        const ir_record *record = &ir->code[id];
        int32_t words[2 + 2 * IR_MAX_OPERANDS] = {record->op, record->type};
        for (int i = 0; i < IR_MAX_OPERANDS; i++) {
            words[2 + 2 * i] = record->constants >> i & 1 ? record->operand_types[i] : -1;
            words[3 + 2 * i] = record->operands[i];
        }
        hash = pum_hash_bytes(hash, words, sizeof words);
    }
    return hash;
}

pum_status pum_ir_finish(pum_ir *ir, pum_error *error)
{
    if (!ir)
        return pum_out_of_memory(error);
    if (ir->info.threads == 0)
        pum_ir_misuse(ir, "pum_ir_launch was never called");
    if (ir->depth != 0)
        pum_ir_misuse(ir, "the body of an ir_for or ir_if did not reach its end");
    if (ir->block != 0)  // The branch that surplus groups skip.
        IR_APPEND(ir, IR_END, IR_VOID, IR_NOTHING);
    if (pum_ir_is_open(ir)) {
        if (remove_dead(ir))
            ir->info.hash = hash_kernel(ir);
        else
            pum_ir_out_of_memory(ir);
    }
    pum_arena_release(&ir->scratch);
    return pum_ir_check_finished(ir, error);
}

void pum_ir_estimate(pum_ir *ir, double seconds)
{
    // Half of a watchdog's patience. Each slice drains the device, so they are no shorter.
    const double slice_seconds = 1, most_slices = 256;
    pum_ir_info *info = &ir->info;
    info->seconds = seconds;
    info->slices = (uint32_t)fmin(ceil(seconds / slice_seconds), fmin(most_slices, info->grid[0]));
    if (info->slices > 1)  // Its code differs.
        info->hash = pum_hash_bytes(info->hash, "sliced", sizeof "sliced");
}

pum_status pum_ir_check_finished(const pum_ir *ir, pum_error *error)
{
    if (ir->error.status != PUM_OK)
        return pum_fail(error, ir->error.status, "%s", ir->error.message);
    if (!ir->code)
        return pum_fail(error, PUM_BAD_ARGUMENT, "internal error: a kernel was not finished");
    return PUM_OK;
}

const ir_instruction *pum_ir_unpack(const pum_ir *ir, pum_arena *arena)
{
    ir_instruction *code = PUM_NEW(arena, ir_instruction, ir->code_count);
    for (int32_t id = 1; code && id < ir->code_count; id++) {
        const ir_record *record = &ir->code[id];
        code[id] = (ir_instruction){record->op, record->type, .block = record->block};
        for (int i = 0; i < IR_MAX_OPERANDS; i++) {
            // Nothing is built through these: the kernel is finished.
            pum_ir *owner = record->constants >> i & 1 ? NULL : (pum_ir *)ir;
            code[id].operands[i] = (ir_val){owner, record->operand_types[i], {record->operands[i]}};
        }
    }
    return code;
}
