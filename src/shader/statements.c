// Everything in a kernel but arithmetic: the launch, memory, locals, control flow and subgroups.
// There is little to simplify here, and much to check.
#include "base/numbers.h"
#include "shader/code.h"

#include <inttypes.h>

// Control -----------------------------------------------------------------------------------------

// Begins an ir_for or an ir_if. One that leaves no trace has no `opener`, and stays in the block.
static bool enter(pum_ir *ir, ir_val opener)
{
    if (ir && ir->depth == IR_MAX_DEPTH)
        pum_ir_misuse(ir, "blocks are nested more than %d deep", IR_MAX_DEPTH);
    if (!pum_ir_is_open(ir))
        return false;
    ir->outer_blocks[ir->depth++] = ir->block;
    if (opener.ir)
        ir->block = opener.id;
    return true;
}

ir_val pum_ir_begin_loop(pum_ir *ir, ir_val count)
{
    if (!pum_ir_accepts(ir, "ir_for", count, IR_INTS) || ir_range_of(count).high <= 0)
        return IR_NOTHING;
    if (ir_range_of(count).high == 1)
        return pum_ir_begin_if(ir, ir_less(0, count)) ? ir_int(0) : IR_NOTHING;
    ir_val counter = IR_APPEND(ir, IR_LOOP, IR_INT, count);
    return enter(ir, counter) ? counter : IR_NOTHING;
}

bool pum_ir_begin_if(pum_ir *ir, ir_val condition)
{
    if (!pum_ir_accepts(ir, "ir_if", condition, IR_BOOLS))
        return false;
    if (ir_is_constant(condition))
        return condition.i && enter(ir, IR_NOTHING);
    return enter(ir, IR_APPEND(ir, IR_BRANCH, IR_VOID, condition));
}

void pum_ir_end(pum_ir *ir)
{
    if (ir && ir->depth == 0)
        pum_ir_misuse(ir, "pum_ir_end has no block to end");
    if (!pum_ir_is_open(ir))
        return;
    int32_t outer = ir->outer_blocks[--ir->depth];
    if (outer == ir->block)
        return;
    IR_APPEND(ir, IR_END, IR_VOID, IR_NOTHING);
    ir->built[ir->block]->ended = true;
    ir->block = outer;
}

// The launch --------------------------------------------------------------------------------------

// Uses as few axes as it can, and evens them out so that the surplus is small.
static bool fold_grid(int64_t groups, int64_t limit, uint32_t grid[3])
{
    if (groups < 1 || groups > INT32_MAX || limit < 1)
        return false;
    int64_t z = pum_div_up(groups, limit * limit);
    int64_t y = pum_div_up(groups, z * limit);
    grid[0] = (uint32_t)pum_div_up(groups, z * y);
    grid[1] = (uint32_t)y;
    grid[2] = (uint32_t)z;
    return z <= limit;
}

// If there are surplus groups, this opens the branch that pum_ir_finish() ends.
static ir_val number_group(pum_ir *ir, int64_t groups)
{
    ir_val group = ir_int(0);
    int64_t launched = 1;
    for (int axis = 0; axis < 3; axis++) {
        group = ir_mad(IR_INTERN(ir, IR_GROUP_ID, IR_INT, ir_int(axis)), launched, group);
        launched *= ir->info.grid[axis];
    }
    if (launched == groups)
        return group;
    ir->block = IR_APPEND(ir, IR_BRANCH, IR_VOID, ir_below(group, groups)).id;
    return ir_assume(group, 0, groups - 1);
}

// Vulkan does not say how local invocation indices map to subgroups, so they are not used with
// them.
static ir_val number_thread(pum_ir *ir)
{
    if (!ir->info.subgroups)
        return IR_INTERN(ir, IR_THREAD_ID, IR_INT, IR_NOTHING);
    ir_val subgroup = IR_INTERN(ir, IR_SUBGROUP_ID, IR_INT, IR_NOTHING);
    ir_val lane = IR_INTERN(ir, IR_LANE_ID, IR_INT, IR_NOTHING);
    return ir_mad(subgroup, ir->caps.subgroup_size, lane);
}

void pum_ir_launch(pum_ir *ir, int64_t groups, int threads, bool subgroups)
{
    if (!pum_ir_is_open(ir))
        return;
    const pum_caps *caps = &ir->caps;
    if (ir->info.threads != 0 || ir->depth != 0) {
        pum_ir_misuse(ir, "pum_ir_launch must come once, and first");
    } else if (threads < 1 || threads > caps->max_threads) {
        pum_ir_misuse(ir, "it has %d threads; the device allows %d", threads, caps->max_threads);
    } else if (subgroups && (caps->subgroup_size < 1 || threads % caps->subgroup_size != 0)) {
        pum_ir_misuse(ir, "its %d threads do not make subgroups of %d", threads,
                      caps->subgroup_size);
    } else if (!fold_grid(groups, caps->max_groups, ir->info.grid)) {
        pum_ir_misuse(ir, "%" PRId64 " workgroups cannot be launched", groups);
    } else {
        ir->info.threads = threads;
        ir->info.subgroups = subgroups;
        ir->group = number_group(ir, groups);
        ir->thread = number_thread(ir);
    }
}

ir_val ir_group(pum_ir *ir)
{
    return pum_ir_can_add(ir) ? ir->group : IR_NOTHING;
}

ir_val ir_thread(pum_ir *ir)
{
    return pum_ir_can_add(ir) ? ir->thread : IR_NOTHING;
}

// Memory ------------------------------------------------------------------------------------------

static ir_array add_array(pum_ir *ir, ir_array_info array)
{
    if (!pum_ir_is_open(ir))
        return (ir_array){ir, 0};
    ir->arrays[ir->array_count] = array;
    return (ir_array){ir, ir->array_count++};
}

ir_array ir_buffer(pum_ir *ir, ir_type element, bool writable)
{
    if (!pum_ir_is_open(ir))
        return (ir_array){ir, 0};
    int binding = ir->info.binding_count;
    int limit = (int)pum_min(ir->caps.max_bindings, PUM_IR_MAX_BINDINGS);
    if (binding >= limit) {
        pum_ir_misuse(ir, "it has more than the %d bindings that the device allows", limit);
    } else if (pum_ir_accepts(ir, "ir_buffer", (ir_val){.type = element}, IR_INTS | IR_VECTORS)) {
        ir->info.binding_count++;
        ir->info.written |= (uint64_t)writable << binding;
    }
    return add_array(ir, (ir_array_info){element, .writable = writable, .binding = binding});
}

ir_array ir_shared(pum_ir *ir, ir_type element, int64_t count)
{
    if (!pum_ir_is_open(ir))
        return (ir_array){ir, 0};
    // A driver may align each array as it does a vector.
    int64_t size = 4 * ir_word_count(element) * pum_clamp(count, 0, INT32_MAX);
    int64_t total = pum_round_up(ir->info.shared_bytes, 16) + size;
    if (count < 1) {
        pum_ir_misuse(ir, "a shared array has %" PRId64 " elements", count);
    } else if (total > ir->caps.max_shared_bytes) {
        pum_ir_misuse(ir, "it needs %" PRId64 " bytes of shared memory; the device has %d", total,
                      ir->caps.max_shared_bytes);
    } else if (ir->array_count - ir->info.binding_count == IR_MAX_SHARED_ARRAYS) {
        pum_ir_misuse(ir, "it has more than %d shared arrays", IR_MAX_SHARED_ARRAYS);
    } else if (pum_ir_accepts(ir, "ir_shared", (ir_val){.type = element},
                              IR_NUMBERS | IR_VECTORS)) {
        ir->info.shared_bytes = (int)total;
    }
    return add_array(
        ir, (ir_array_info){element, .shared = true, .writable = true, .count = (int32_t)count});
}

// The array, if `user` can reach it at `index` and its elements have one of the `types`.
static const ir_array_info *check_access(const char *user, ir_array array, ir_val index,
                                         unsigned types, bool writes)
{
    pum_ir *ir = array.ir;
    if (!ir) {
        pum_ir_misuse(index.ir, "%s was given an array that was never made", user);
        return NULL;
    }
    if (!pum_ir_accepts(ir, user, index, IR_INTS))
        return NULL;
    const ir_array_info *info = &ir->arrays[array.id];
    if (!(types & IR_TYPE(info->element)))
        pum_ir_misuse(ir, "%s was given an array of the wrong type", user);
    else if (writes && !info->writable)
        pum_ir_misuse(ir, "%s writes to binding %d, which is read-only", user, info->binding);
    else if (info->shared && ir_is_constant(index) && (index.i < 0 || index.i >= info->count))
        pum_ir_misuse(ir, "%s reaches element %d of %d", user, index.i, info->count);
    else
        return info;
    return NULL;
}

// What nothing can change needs to be loaded only once.
static ir_val load(ir_array array, ir_instruction instruction)
{
    instruction.operands[0] = ir_int(array.id);
    bool may_change = array.ir->arrays[array.id].writable && !array.steady;
    return (may_change ? pum_ir_append : pum_ir_intern)(array.ir, &instruction);
}

ir_val pum_ir_load(ir_array array, ir_val index)
{
    const ir_array_info *info = check_access("ir_load", array, index, ~0u, false);
    return info ? load(array, (ir_instruction){IR_LOAD, info->element, {[1] = index}}) : IR_NOTHING;
}

ir_val ir_load_word(ir_array array, ir_val index, ir_val word)
{
    if (!check_access("ir_load_word", array, index, IR_VECTORS, false) ||
        !pum_ir_accepts(array.ir, "ir_load_word", word, IR_INTS))
        return IR_NOTHING;
    if (ir_is_constant(word))
        return ir_word(pum_ir_load(array, index), word.i);
    return load(array, (ir_instruction){IR_LOAD_WORD, IR_INT, {[1] = index, word}});
}

void pum_ir_store(ir_array array, ir_val index, ir_val value)
{
    const ir_array_info *info = check_access("ir_store", array, index, ~0u, true);
    if (info && pum_ir_accepts(array.ir, "ir_store", value, IR_TYPE(info->element)))
        IR_APPEND(array.ir, IR_STORE, IR_VOID, ir_int(array.id), index, value);
}

void ir_barrier(pum_ir *ir)
{
    IR_APPEND(ir, IR_BARRIER, IR_VOID, IR_NOTHING);
}

// Locals ------------------------------------------------------------------------------------------

ir_var pum_ir_local(pum_ir *ir, ir_val initial)
{
    if (!pum_ir_accepts(ir, "ir_local", initial, ~IR_TYPE(IR_VOID)))
        return (ir_var){ir, 0};
    return (ir_var){ir, IR_APPEND(ir, IR_LOCAL, initial.type, initial).id};
}

// The local as an operand, if `user` can reach it.
static ir_val check_local(const char *user, ir_var local)
{
    if (!pum_ir_is_open(local.ir))
        return IR_NOTHING;
    ir_val operand = {.ir = local.ir, .type = local.ir->built[local.id]->type, .id = local.id};
    return pum_ir_accepts(local.ir, user, operand, ~IR_TYPE(IR_VOID)) ? operand : IR_NOTHING;
}

ir_val ir_get(ir_var local)
{
    ir_val operand = check_local("ir_get", local);
    return IR_APPEND(operand.ir, IR_GET, operand.type, operand);
}

void pum_ir_set(ir_var local, ir_val value)
{
    ir_val operand = check_local("ir_set", local);
    if (!operand.ir)
        pum_ir_misuse(value.ir, "ir_set was given a local that was never made");
    else if (pum_ir_accepts(local.ir, "ir_set", value, IR_TYPE(operand.type)))
        IR_APPEND(local.ir, IR_SET, IR_VOID, operand, value);
}

// Subgroups ---------------------------------------------------------------------------------------

static bool check_subgroups(pum_ir *ir, const char *user)
{
    if (ir && !ir->info.subgroups)
        pum_ir_misuse(ir, "%s needs a launch with subgroups", user);
    return pum_ir_is_open(ir);
}

static bool check_matrices(pum_ir *ir, const char *user)
{
    if (ir && ir->caps.matrix.m == 0)
        pum_ir_misuse(ir, "%s needs a device with cooperative matrices", user);
    return check_subgroups(ir, user);
}

ir_val ir_shuffle_xor(pum_ir *ir, ir_val value, int mask)
{
    if (!check_subgroups(ir, "ir_shuffle_xor") ||
        !pum_ir_accepts(ir, "ir_shuffle_xor", value, IR_SCALARS))
        return IR_NOTHING;
    if (mask < 0 || mask >= ir->caps.subgroup_size)
        return pum_ir_misuse(ir, "the shuffle mask %d leads out of the subgroup", mask);
    if (mask == 0 || ir_is_constant(value))
        return value;
    if (value.type == IR_BOOL)  // WGSL shuffles only numbers.
        return ir_equal(ir_shuffle_xor(ir, ir_select(value, 1, 0), mask), 1);
    return IR_APPEND(ir, IR_SHUFFLE_XOR, value.type, value, ir_int(mask));
}

void pum_ir_use_byte_matrices(pum_ir *ir)
{
    if (pum_ir_is_open(ir) && ir->caps.matrix.byte_k == 0)
        pum_ir_misuse(ir, "pum_ir_use_byte_matrices needs a device with int8 matrices");
    if (pum_ir_is_open(ir))
        ir->byte_matrices = true;
}

ir_val ir_matrix_zero(pum_ir *ir)
{
    if (!check_matrices(ir, "ir_matrix_zero"))
        return IR_NOTHING;
    return IR_INTERN(ir, IR_MATRIX_ZERO, IR_MATRIX_SUM, IR_NOTHING);
}

static bool check_stride(pum_ir *ir, const char *user, int64_t stride)
{
    if (stride < 0 || stride > INT32_MAX)
        pum_ir_misuse(ir, "%s was given the stride %" PRId64, user, stride);
    return check_matrices(ir, user);
}

static ir_val load_matrix(ir_type type, ir_array array, ir_val index, int64_t stride,
                          bool by_columns)
{
    const char *user = "ir_matrix_load";
    if (!check_access(user, array, index, IR_TYPE(IR_INT4), false) ||
        !check_stride(array.ir, user, stride) ||
        !pum_ir_accepts(array.ir, user, (ir_val){.type = type}, IR_MATRICES))
        return IR_NOTHING;
    return load(
        array,
        (ir_instruction){IR_MATRIX_LOAD, type, {[1] = index, ir_int(stride), ir_bool(by_columns)}});
}

ir_val ir_matrix_load(ir_type type, ir_array array, ir_val index, int64_t stride)
{
    return load_matrix(type, array, index, stride, type == IR_MATRIX_B);
}

ir_val ir_matrix_load_across(ir_array array, ir_val index, int64_t stride)
{
    return load_matrix(IR_MATRIX_B, array, index, stride, false);
}

void ir_matrix_store(ir_array array, ir_val index, int64_t stride, ir_val sum)
{
    const char *user = "ir_matrix_store";
    if (check_access(user, array, index, IR_TYPE(IR_INT4), true) &&
        check_stride(array.ir, user, stride) &&
        pum_ir_accepts(array.ir, user, sum, IR_TYPE(IR_MATRIX_SUM)))
        IR_APPEND(array.ir, IR_MATRIX_STORE, IR_VOID, ir_int(array.id), index, ir_int(stride), sum);
}

ir_val ir_matrix_mad(ir_val a, ir_val b, ir_val sum)
{
    const char *user = "ir_matrix_mad";
    pum_ir *ir = a.ir ? a.ir : b.ir ? b.ir : sum.ir;
    if (!pum_ir_accepts(ir, user, a, IR_TYPE(IR_MATRIX_A)) ||
        !pum_ir_accepts(ir, user, b, IR_TYPE(IR_MATRIX_B)) ||
        !pum_ir_accepts(ir, user, sum, IR_TYPE(IR_MATRIX_SUM)))
        return IR_NOTHING;
    return IR_APPEND(ir, IR_MATRIX_MAD, IR_MATRIX_SUM, a, b, sum);
}
