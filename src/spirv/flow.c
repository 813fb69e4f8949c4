// Control flow is checked on two trees of dominators. That of the real branches tells where an id
// may be used. In the structural one a header also leads to its merge block and its continue
// target, and it tells which construct holds each block, and so where a block may branch to.
#include "spirv/check.h"

typedef struct block {
    const pum_spv_op *label, *terminator;
    int predecessors;
    const struct block *seen_from;  // For counting each of them once.

    // The tree. A block that is not reached has no `order`.
    int order;  // In reverse postorder, from 1.
    int edge;   // The next to follow, during the search.
    struct block *dominator;
    int first, size, next;  // It dominates the blocks whose `first` is within `size` of its own.

    // The headers of the innermost construct, loop, and loop or switch that hold it.
    struct block *construct, *loop, *breakable;
    int back_edges;
} block;

typedef struct flow {
    const pum_spv_module *module;
    const pum_spv_op *function, *end;
    block *blocks;
    block **block_of;  // For each instruction.
    block **sorted;    // Those that are reached, in reverse postorder.
    block **stack;
    int count, reached;
} flow;

static block *block_with(const flow *f, uint32_t id)
{
    const pum_spv_op *op = pum_spv_definition(f->module, id);
    return op > f->function && op < f->end ? f->block_of[op - f->function] : NULL;
}

static const pum_spv_op *merge_of(const block *b)
{
    const pum_spv_op *op = b->terminator - 1;
    return op->code == SpvOpLoopMerge || op->code == SpvOpSelectionMerge ? op : NULL;
}

static bool is_loop(const block *b)
{
    return b->terminator[-1].code == SpvOpLoopMerge;
}

// Gives a block's successors one by one, and then NULL. `*edge` starts at 0.
static block *next_successor(const flow *f, const block *b, bool structural, int *edge)
{
    const pum_spv_op *merge = b->terminator - 1;
    int extra = structural && merge_of(b) ? merge->count : 0;
    while (*edge < extra + b->terminator->count) {
        const pum_spv_op *op = *edge < extra ? merge : b->terminator;
        int operand = *edge < extra ? *edge : *edge - extra;
        ++*edge;
        if (op->roles[operand] == 'L')
            return block_with(f, op->operands[operand]);
    }
    return NULL;
}

// Dominators --------------------------------------------------------------------------------------

static void sort_blocks(flow *f, bool structural)
{
    for (block *b = f->blocks; b < f->blocks + f->count; b++)
        *b = (block){b->label, b->terminator, b->predecessors};
    int depth = 0, free_places = f->count;
    f->stack[depth++] = f->blocks;
    f->blocks->order = 1;
    while (depth > 0) {
        block *b = f->stack[depth - 1], *next = next_successor(f, b, structural, &b->edge);
        if (!next) {
            f->sorted[--free_places] = f->stack[--depth];
        } else if (!next->order) {
            next->order = 1;
            f->stack[depth++] = next;
        }
    }
    f->reached = f->count - free_places;
    for (int i = 0; i < f->reached; i++) {
        f->sorted[i] = f->sorted[free_places + i];
        f->sorted[i]->order = i + 1;
    }
}

static block *common_dominator(block *a, block *b)
{
    while (a != b) {
        if (a->order > b->order)
            a = a->dominator;
        else
            b = b->dominator;
    }
    return a;
}

// One pass is enough if each edge that leads back leads to a dominator, which is checked later.
static void build_tree(flow *f, bool structural)
{
    sort_blocks(f, structural);
    for (int i = 0; i < f->reached; i++) {
        block *b = f->sorted[i], *next;
        for (int edge = 0; (next = next_successor(f, b, structural, &edge));)
            if (next->order > b->order)
                next->dominator = next->dominator ? common_dominator(next->dominator, b) : b;
    }
    for (int i = f->reached - 1; i >= 0; i--) {
        block *b = f->sorted[i];
        b->size++;
        if (b->dominator)
            b->dominator->size += b->size;
    }
    for (int i = 0; i < f->reached; i++) {
        block *b = f->sorted[i];
        if (b->dominator) {
            b->first = b->dominator->next;
            b->dominator->next += b->size;
        }
        b->next = b->first + 1;
    }
}

static bool dominates(const block *a, const block *b)
{
    return a->order && b->first >= a->first && b->first < a->first + a->size;
}

// Uses of ids -------------------------------------------------------------------------------------

static pum_status check_reach(const flow *f, uint32_t id, const block *user, pum_error *error)
{
    const block *home = block_with(f, id);
    REQUIRE(!home || !user->order || dominates(home, user),
            "%%%u is not defined on every path that leads here", id);
    return PUM_OK;
}

static bool leads_to(const flow *f, const block *from, const block *to)
{
    const block *next;
    for (int edge = 0; (next = next_successor(f, from, false, &edge));)
        if (next == to)
            return true;
    return false;
}

static pum_status check_phi(const flow *f, const pum_spv_op *op, const block *b, pum_error *error)
{
    REQUIRE(op->count == 2 * b->predecessors, "it needs a value for each predecessor");
    for (int i = 1; i < op->count; i += 2)
        block_with(f, op->operands[i])->seen_from = NULL;
    for (int i = 0; i < op->count; i += 2) {
        const pum_spv_op *value = pum_spv_definition(f->module, op->operands[i]);
        block *parent = block_with(f, op->operands[i + 1]);
        REQUIRE(value->type == op->type && value->code != SpvOpFunction,
                "%%%u must be of the result's type", value->result);
        REQUIRE(!parent->seen_from && leads_to(f, parent, b), "%%%u is no further predecessor",
                op->operands[i + 1]);
        parent->seen_from = b;
        PUM_TRY(check_reach(f, value->result, parent, error));
    }
    return PUM_OK;
}

static pum_status check_uses(const flow *f, const pum_spv_op *op, pum_error *error)
{
    const block *b = f->block_of[op - f->function];
    if (!b || pum_spv_is_remark(f->module, op))
        return PUM_OK;
    if (op->code == SpvOpPhi)
        return check_phi(f, op, b, error);
    REQUIRE(op != b->label || !b->dominator || b->dominator < b,
            "the block comes before its dominator");
    for (int i = 0; i < op->count; i++)
        if (pum_spv_is_id(op->roles[i]) && op->roles[i] != 'L')
            PUM_TRY(check_reach(f, op->operands[i], b, error));
    return PUM_OK;
}

// Constructs --------------------------------------------------------------------------------------

// Target 0 is where a header's construct merges, and 1 where its loop continues.
static block *target_of(const flow *f, const block *header, int target)
{
    return header ? block_with(f, merge_of(header)->operands[target]) : NULL;
}

// Gives `b` the constructs that hold what follows `before`, whose own is one of them if `within`.
static void nest(block *b, block *before, bool within)
{
    bool opens = within && merge_of(before);
    b->construct = opens ? before : before->construct;
    b->loop = opens && is_loop(before) ? before : before->loop;
    b->breakable = opens && (is_loop(before) || before->terminator->code == SpvOpSwitch)
                       ? before
                       : before->breakable;
}

static pum_status check_header(const flow *f, const block *b, pum_error *error)
{
    const block *merge = target_of(f, b, 0), *next = is_loop(b) ? target_of(f, b, 1) : b;
    REQUIRE(merge->dominator == b && (next == b || next->dominator == b) && next != merge,
            "its merge block or continue target is not its own");
    return PUM_OK;
}

static pum_status check_branches(const flow *f, block *b, pum_error *error)
{
    block inside = {0}, *next, *plain = NULL;
    nest(&inside, b, true);
    REQUIRE(b->terminator->code != SpvOpSwitch || merge_of(b), "it needs an OpSelectionMerge");
    for (int edge = 0; (next = next_successor(f, b, false, &edge));) {
        if (next->order <= b->order) {
            REQUIRE(next == inside.loop && dominates(target_of(f, next, 1), b),
                    "it leads back, but not from a loop's continue construct to its header");
            next->back_edges += next->seen_from != b;
            next->seen_from = b;
        } else if (next != target_of(f, inside.construct, 0) &&
                   next != target_of(f, inside.breakable, 0) &&
                   next != target_of(f, inside.loop, 0) && next != target_of(f, inside.loop, 1)) {
            REQUIRE(next->construct == inside.construct, "it leaves a construct, but by no exit");
            REQUIRE(!plain || plain == next || merge_of(b), "it needs an OpSelectionMerge");
            plain = next;
        }
    }
    return PUM_OK;
}

static pum_status check_constructs(const flow *f, pum_error *error)
{
    for (int i = 0; i < f->reached; i++) {
        block *b = f->sorted[i], *before = b->dominator;
        if (before)
            nest(b, before, !merge_of(before) || target_of(f, before, 0) != b);
        if (merge_of(b))
            PUM_TRY(pum_spv_locate(check_header(f, b, error), merge_of(b), error));
    }
    for (int i = 0; i < f->reached; i++)
        PUM_TRY(pum_spv_locate(check_branches(f, f->sorted[i], error), f->sorted[i]->terminator,
                               error));
    for (int i = 0; i < f->reached; i++)
        REQUIRE(f->sorted[i]->back_edges == is_loop(f->sorted[i]),
                "SPIR-V: the loop at %%%u must have exactly one back edge",
                f->sorted[i]->label->result);
    return PUM_OK;
}

// The whole ---------------------------------------------------------------------------------------

static void find_blocks(flow *f)
{
    block *b = NULL;
    for (const pum_spv_op *op = f->function; op < f->end; op++) {
        if (op->code == SpvOpLabel) {
            b = b ? b + 1 : f->blocks;
            b->label = op;
        }
        f->block_of[op - f->function] = b;
        if (b && op->form->section == SPV_CODE)
            b->terminator = op;
    }
}

static pum_status check_blocks(flow *f, pum_error *error)
{
    find_blocks(f);
    for (block *b = f->blocks, *next; b < f->blocks + f->count; b++) {
        for (int edge = 0; (next = next_successor(f, b, false, &edge)); next->seen_from = b)
            next->predecessors += next->seen_from != b;
    }
    REQUIRE(!f->blocks->predecessors, "SPIR-V: a branch leads to the first block of %%%u",
            f->function->result);
    build_tree(f, true);
    PUM_TRY(check_constructs(f, error));
    build_tree(f, false);
    for (const pum_spv_op *op = f->function; op < f->end; op++)
        PUM_TRY(pum_spv_locate(check_uses(f, op, error), op, error));
    return PUM_OK;
}

pum_status pum_spv_check_flow(const pum_spv_module *module, const pum_spv_op *function,
                              const pum_spv_op *end, pum_error *error)
{
    flow f = {module, function, end};
    for (const pum_spv_op *op = function; op < end; op++)
        f.count += op->code == SpvOpLabel;
    pum_arena scratch = {0};
    f.blocks = PUM_NEW(&scratch, block, f.count);
    f.block_of = PUM_NEW(&scratch, block *, end - function);
    f.sorted = PUM_NEW(&scratch, block *, f.count);
    f.stack = PUM_NEW(&scratch, block *, f.count);
    pum_status status = f.blocks && f.block_of && f.sorted && f.stack ? check_blocks(&f, error)
                                                                      : pum_out_of_memory(error);
    pum_arena_release(&scratch);
    return status;
}
