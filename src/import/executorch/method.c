// Parses a method: its inputs and outputs, and its instructions with the payloads of its delegates.
#include "import/executorch/load.h"

#include <inttypes.h>
#include <string.h>

enum {
    PLAN_NAME,
    PLAN_VALUES = 2,
    PLAN_INPUTS,
    PLAN_OUTPUTS,
    PLAN_CHAINS,
    PLAN_OPS,
    PLAN_DELEGATES
};
enum { CHAIN_INSTRUCTIONS = 2 };
enum { UNION_TAG, UNION_TABLE };
enum { OP_NAME, OP_OVERLOAD };
enum { DELEGATE_ID, DELEGATE_PAYLOAD };
enum { CALL_CALLEE, CALL_ARGS };
enum { MOVE_FROM, MOVE_TO };
enum { JUMP_CONDITION, JUMP_TARGET };

// A delegate of the method. Its payload is opened where it is first called.
typedef struct callee {
    const et_delegate *delegate;
    et_payload payload;
} callee;

typedef struct parser {
    et_loader *loader;
    et_method *method;
    pum_flat_vector op_tables, delegate_tables;
    const et_op **ops;  // NULL for an unknown one.
    callee *callees;
} parser;

// Calls -------------------------------------------------------------------------------------------

static void find_ops(parser *p)
{
    p->ops = ET_NEW(p->loader, const et_op *, p->op_tables.count);
    for (int i = 0; i < p->op_tables.count && p->loader->status == PUM_OK; i++) {
        pum_flat_table op = pum_flat_table_at(p->op_tables, i);
        const char *overload = pum_flat_string(op, OP_OVERLOAD);
        const char *name =
            pum_arena_printf(&p->loader->loading->scratch, "%.200s%s%.50s",
                             pum_flat_string(op, OP_NAME), *overload ? "." : "", overload);
        if (name)
            p->ops[i] = pum_et_find_op(p->loader, name);
        else
            pum_et_check_memory(p->loader, NULL);
    }
}

static bool ends_with_slots(const int *slots, int count, const int *end, int end_count)
{
    return end_count <= count &&
           memcmp(slots + count - end_count, end, (size_t)end_count * sizeof *end) == 0;
}

// The arguments of a kernel end with its `out` tensors, if it has any, and then with what it
// returns: a value, or a list of them. Only et_copy_index returns nothing, and writes its first.
static void split_kernel_args(parser *p, et_instruction *call)
{
    const et_slot *slots = p->method->slots;
    call->result_count = 1;
    if (strcmp(call->op->name, "executorch_prim.et_copy_index") == 0) {
        call->results = call->args;
        return;
    }
    call->results = &call->args[--call->arg_count];
    const et_slot *returned = &slots[call->results[0]];
    if (returned->members) {
        call->results = returned->members;
        call->result_count = returned->initial.count;
    } else if (returned->initial.kind != ET_TENSOR || pum_et_is_in_place(call->op)) {
        return;
    }
    for (int i = 0; i < call->result_count; i++)
        pum_et_check_slot(p->loader, p->method, call->results[i]);

    const et_slot *last = call->arg_count > 0 ? &slots[call->args[call->arg_count - 1]] : NULL;
    if (last && last->members && last->initial.count == call->result_count &&
        ends_with_slots(last->members, last->initial.count, call->results, call->result_count))
        call->arg_count--;
    else if (ends_with_slots(call->args, call->arg_count, call->results, call->result_count))
        call->arg_count -= call->result_count;
}

static void parse_kernel_call(parser *p, int64_t index, et_instruction *call)
{
    if (!pum_et_expect(p->loader, index >= 0 && index < p->op_tables.count && call->arg_count > 0,
                       "a call has no op or no arguments"))
        return;
    call->op = p->ops[index];
    if (!call->op)
        return;
    split_kernel_args(p, call);
    call->node = pum_et_name_node(p->loader, call->op->name);
}

static void open_delegate(parser *p, pum_flat_table table, callee *out)
{
    et_loader *loader = p->loader;
    const char *id = pum_flat_string(table, DELEGATE_ID);
    for (const et_delegate *const *known = pum_et_delegates; *known; known++)
        if (strcmp((*known)->id, id) == 0)
            out->delegate = *known;
    if (!out->delegate) {
        pum_et_fail(loader, PUM_UNSUPPORTED,
                    "part of the program was compiled for the delegate %s, which only that back "
                    "end can run. Export it with VulkanPartitioner, XnnpackPartitioner or "
                    "VgfPartitioner, or with no partitioner",
                    id);
        return;
    }
    pum_bytes bytes;
    if (pum_et_find_payload(loader, pum_flat_child(table, DELEGATE_PAYLOAD), &bytes))
        out->delegate->open(loader, bytes, &out->payload);
    if (loader->status != PUM_OK)
        pum_error_prefix(loader->error, "delegate %s: ", id);
}

static void parse_delegate_call(parser *p, int64_t index, et_instruction *call)
{
    if (!pum_et_expect(p->loader, index >= 0 && index < p->delegate_tables.count,
                       "it has no delegate %" PRId64, index))
        return;
    callee *called = &p->callees[index];
    if (!called->delegate)
        open_delegate(p, pum_flat_table_at(p->delegate_tables, index), called);
    const et_payload *payload = &called->payload;
    if (called->delegate == &pum_et_vulkan && call->arg_count > payload->input_count &&
        call->arg_count - payload->input_count < payload->output_count)
        pum_et_fail(p->loader, PUM_BAD_MODEL,
                    "a Vulkan payload gives more outputs than the program takes, as it does when "
                    "the module changes its buffers. Export it again with "
                    "VulkanPartitioner({\"alias_buffer_mutations\": True})");
    if (p->loader->loading->unknown.count > 0 ||
        !pum_et_expect(p->loader,
                       payload->input_count + (int64_t)payload->output_count == call->arg_count,
                       "a delegate with %d inputs and %d outputs is given %d values",
                       payload->input_count, payload->output_count, call->arg_count))
        return;
    call->delegate = called->delegate;
    call->payload = payload->parsed;
    call->arg_count = payload->input_count;
    call->results = call->args + call->arg_count;
    call->result_count = payload->output_count;
    call->node = pum_et_name_node(p->loader, "delegate");
}

// Instructions ------------------------------------------------------------------------------------

static const int *parse_operand(parser *p, pum_flat_table table, int field)
{
    int *slot = ET_NEW(p->loader, int, 1);
    if (slot)
        *slot = pum_et_check_slot(p->loader, p->method, pum_flat_int(table, field, 4, 0));
    return slot;
}

// All but the callee, since values are named differently where jumps reach.
static void parse_instruction(parser *p, pum_flat_table entry, et_instruction *out)
{
    pum_flat_table table = pum_flat_child(entry, UNION_TABLE);
    *out = (et_instruction){(et_opcode)pum_flat_uint(entry, UNION_TAG, 1, 0), .node = "jump"};
    switch (out->opcode) {
    case ET_KERNEL:
    case ET_DELEGATE: {
        pum_flat_vector args = pum_flat_numbers(table, CALL_ARGS, 4);
        out->args = pum_et_parse_slot_list(p->loader, p->method, args, false);
        out->arg_count = args.count;
        break;
    }
    case ET_MOVE:
        out->args = parse_operand(p, table, MOVE_FROM);
        out->results = parse_operand(p, table, MOVE_TO);
        out->arg_count = out->result_count = 1;
        break;
    case ET_JUMP_IF_FALSE:
        out->args = parse_operand(p, table, JUMP_CONDITION);
        out->arg_count = 1;
        out->target = (int)pum_flat_int(table, JUMP_TARGET, 4, 0);
        pum_et_expect(p->loader, out->target >= 0 && out->target <= p->method->instruction_count,
                      "a jump leaves its method");
        break;
    case ET_FREE:
        break;
    default:
        pum_et_damaged(p->loader, "an instruction is of the unknown kind %d", (int)out->opcode);
    }
}

static void parse_instructions(parser *p, pum_flat_vector entries)
{
    et_loader *loader = p->loader;
    if (!pum_et_count_nodes(loader, entries.count))
        return;
    et_instruction *instructions = ET_NEW(loader, et_instruction, entries.count);
    // For each instruction, how many more jumps pass over it than over the one before.
    int *rise = ET_NEW(loader, int, entries.count + (int64_t)1);
    p->method->instructions = instructions;
    p->method->instruction_count = entries.count;
    for (int i = 0; i < entries.count && loader->status == PUM_OK; i++) {
        parse_instruction(p, pum_flat_table_at(entries, i), &instructions[i]);
        int target = instructions[i].target;
        if (instructions[i].opcode == ET_JUMP_IF_FALSE && loader->status == PUM_OK) {
            rise[target < i ? target : i]++;
            rise[target < i ? i : target]--;
        }
    }
    for (int i = 0, jumps = 0; i < entries.count && loader->status == PUM_OK; i++) {
        jumps += rise[i];
        loader->loading->in_control_flow = jumps > 0;
        pum_flat_table table = pum_flat_child(pum_flat_table_at(entries, i), UNION_TABLE);
        if (instructions[i].opcode == ET_KERNEL)
            parse_kernel_call(p, pum_flat_int(table, CALL_CALLEE, 4, 0), &instructions[i]);
        else if (instructions[i].opcode == ET_DELEGATE)
            parse_delegate_call(p, pum_flat_int(table, CALL_CALLEE, 4, 0), &instructions[i]);
        pum_et_describe_results(loader, p->method, &instructions[i]);
    }
}

// Methods -----------------------------------------------------------------------------------------

// A None or a string among the inputs was fixed by the export.
static void parse_boundary(parser *p, pum_flat_table plan)
{
    et_method *method = p->method;
    pum_flat_vector inputs = pum_flat_numbers(plan, PLAN_INPUTS, 4);
    pum_flat_vector outputs = pum_flat_numbers(plan, PLAN_OUTPUTS, 4);
    method->inputs = pum_et_parse_slot_list(p->loader, p->method, inputs, false);
    method->outputs = pum_et_parse_slot_list(p->loader, p->method, outputs, false);
    method->output_count = outputs.count;
    for (int i = 0; i < inputs.count && p->loader->status == PUM_OK; i++) {
        et_kind kind = method->slots[method->inputs[i]].initial.kind;
        if (kind == ET_TENSOR || et_is_number(kind))
            method->inputs[method->input_count++] = method->inputs[i];
    }
}

void pum_et_parse_method(et_loader *loader, pum_flat_table plan, pum_source *out)
{
    parser p = {loader, ET_NEW(loader, et_method, 1), pum_flat_tables(plan, PLAN_OPS),
                pum_flat_tables(plan, PLAN_DELEGATES)};
    pum_flat_vector chains = pum_flat_tables(plan, PLAN_CHAINS);
    *out = (pum_source){.emit = pum_et_emit,
                        .parsed = p.method,
                        .method = pum_et_load_text(loader, pum_flat_string(plan, PLAN_NAME))};
    p.callees = ET_NEW(loader, callee, p.delegate_tables.count);
    if (!pum_et_expect(loader, chains.count == 1, "a method has %d chains", chains.count))
        return;
    p.method->program = loader->loading->program;
    pum_et_parse_slots(loader, pum_flat_tables(plan, PLAN_VALUES), p.method);
    parse_boundary(&p, plan);
    find_ops(&p);
    if (loader->status != PUM_OK)
        return;

    int state_count = p.method->program->state_count;
    pum_et_describe_inputs(loader, p.method, out);
    parse_instructions(&p, pum_flat_tables(pum_flat_table_at(chains, 0), CHAIN_INSTRUCTIONS));
    if (loader->status != PUM_OK || loader->loading->unknown.count > 0)
        return;
    p.method->has_state = p.method->program->state_count > state_count;
    pum_et_follow_storage(loader, p.method);
    pum_et_describe_outputs(loader, p.method, out);
}
