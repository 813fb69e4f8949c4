// A module is its sections in their order, and then functions and graphs. A function is parameters
// and blocks, and a block is a label, phis, other instructions, perhaps a merge, and a terminator.
#include "spirv/check.h"

static bool is_terminator(int code)
{
    return (code >= SpvOpBranch && code <= SpvOpUnreachable) || code == SpvOpTerminateInvocation;
}

static bool is_filler(const pum_spv_op *op)
{
    return op->code == SpvOpLine || op->code == SpvOpNoLine;
}

static bool is_of_graphs(int code)
{
    return code >= SPV_OP_GRAPH_ENTRY_POINT && code <= SPV_OP_GRAPH_END;
}

// What a function has had so far.
typedef struct progress {
    const pum_spv_op *function, *type;
    const pum_spv_op *previous;  // Not counting fillers and remarks.
    int parameters, blocks;
} progress;

static pum_status check_in_block(const pum_spv_module *module, const progress *p,
                                 const pum_spv_op *op, pum_error *error)
{
    int before = p->previous->code;
    switch (op->code) {
    case SpvOpVariable:
        REQUIRE(op->operands[0] == SpvStorageClassFunction && p->blocks == 1 &&
                    (before == SpvOpLabel || before == SpvOpVariable),
                "a function's variables must be its own, and come first");
        return PUM_OK;
    case SpvOpPhi:
        REQUIRE(p->blocks > 1 && (before == SpvOpLabel || before == SpvOpPhi),
                "it must come first in a block that has predecessors");
        return PUM_OK;
    case SpvOpSelectionMerge:
        REQUIRE(op[1].code == SpvOpBranchConditional || op[1].code == SpvOpSwitch,
                "a conditional branch or a switch must follow it");
        return PUM_OK;
    case SpvOpLoopMerge:
        REQUIRE(op[1].code == SpvOpBranch || op[1].code == SpvOpBranchConditional,
                "a branch must follow it");
        return PUM_OK;
    case SpvOpReturn:
        REQUIRE(pum_spv_definition(module, p->function->type)->code == SpvOpTypeVoid,
                "the function must return a value");
        return PUM_OK;
    case SpvOpReturnValue:
        REQUIRE(pum_spv_operand_type(module, op, 0) == p->function->type,
                "the function returns another type");
        return PUM_OK;
    default:
        return PUM_OK;
    }
}

static pum_status check_in_function(const pum_spv_module *module, progress *p, const pum_spv_op *op,
                                    pum_error *error)
{
    REQUIRE(op->form->section >= SPV_CODE && op->code != SpvOpFunction && !is_of_graphs(op->code),
            "it cannot stand in a function");
    if (op->code == SpvOpFunctionParameter) {
        REQUIRE(!p->blocks && ++p->parameters < p->type->count &&
                    op->type == p->type->operands[p->parameters],
                "the function's type has no such parameter");
        return PUM_OK;
    }
    bool between_blocks = !p->blocks || is_terminator(p->previous->code);
    bool delimits = op->code == SpvOpLabel || op->code == SpvOpFunctionEnd;
    REQUIRE(between_blocks || !delimits, "the block before it has no end");
    REQUIRE(delimits || !between_blocks, "it stands in no block");
    REQUIRE(p->parameters + 1 == p->type->count, "a parameter is missing before it");
    p->blocks += op->code == SpvOpLabel;
    REQUIRE(p->blocks, "the function has no body");
    return check_in_block(module, p, op, error);
}

static pum_status check_function(const pum_spv_module *module, const pum_spv_op *function,
                                 const pum_spv_op *end, pum_error *error)
{
    progress p = {function, pum_spv_definition(module, function->operands[1]), function};
    REQUIRE(p.type->code == SpvOpTypeFunction && p.type->operands[0] == function->type,
            "SPIR-V: function %%%u does not have a function's type", function->result);
    for (const pum_spv_op *op = function + 1; op <= end; op++) {
        if (is_filler(op) || pum_spv_is_remark(module, op))
            continue;
        PUM_TRY(pum_spv_locate(check_in_function(module, &p, op, error), op, error));
        p.previous = op;
    }
    return pum_spv_check_flow(module, function, end, error);
}

// `globals` is where the declarations end.
static pum_status check_scope(const pum_spv_module *module, const pum_spv_op *op,
                              const pum_spv_op *globals, const pum_spv_op *start,
                              const pum_spv_op *end, pum_error *error)
{
    for (int i = 0; i < op->count; i++) {
        const pum_spv_op *target = pum_spv_definition(module, op->operands[i]);
        bool is_callee = op->code == SpvOpFunctionCall && i == 0;
        REQUIRE(!pum_spv_is_id(op->roles[i]) || is_callee || target < globals ||
                    (target > start && target < end),
                "%%%u belongs to another function or graph", op->operands[i]);
    }
    return PUM_OK;
}

static pum_status check_in_graph(const pum_spv_op *op, pum_error *error)
{
    REQUIRE(op->code == SPV_OP_GRAPH_INPUT || op->code == SPV_OP_GRAPH_SET_OUTPUT ||
                op->code == SpvOpExtInst || op->code == SpvOpCompositeExtract ||
                op->code == SPV_OP_EXT_INST_WITH_FORWARD_REFS || is_filler(op),
            "it cannot stand in a graph");
    return PUM_OK;
}

// Checks the function or graph at `*op`, and leaves that at its end.
static pum_status check_body(const pum_spv_module *module, const pum_spv_op *globals,
                             const pum_spv_op **op, pum_error *error)
{
    const pum_spv_op *start = *op, *end = *op, *limit = module->ops + module->op_count;
    bool is_graph = start->code == SPV_OP_GRAPH;
    REQUIRE(!is_graph || pum_spv_definition(module, start->type)->code == SPV_OP_TYPE_GRAPH,
            "SPIR-V: graph %%%u does not have a graph's type", start->result);
    while (end < limit && end->code != (is_graph ? SPV_OP_GRAPH_END : SpvOpFunctionEnd))
        end++;
    REQUIRE(end < limit, "the SPIR-V is cut short: %%%u has no end", start->result);
    while (++*op < end) {
        if (!pum_spv_is_remark(module, *op))
            PUM_TRY(
                pum_spv_locate(check_scope(module, *op, globals, start, end, error), *op, error));
        if (is_graph)
            PUM_TRY(pum_spv_locate(check_in_graph(*op, error), *op, error));
    }
    return is_graph ? PUM_OK : check_function(module, start, end, error);
}

// `section` is how far the module has come.
static pum_status check_global(const pum_spv_module *module, const pum_spv_op *op, int *section,
                               pum_error *error)
{
    int own = op->form->section;
    if (is_filler(op) || pum_spv_is_remark(module, op) || op->code == SPV_OP_GRAPH_ENTRY_POINT)
        own = *section == SPV_CODE ? SPV_CODE : SPV_DECLARATIONS;
    else if (op->code == SpvOpVariable || op->code == SpvOpUndef)
        own = SPV_DECLARATIONS;
    else
        REQUIRE(own < SPV_CODE || op->code == SpvOpFunction || op->code == SPV_OP_GRAPH,
                "it must stand in a function");
    REQUIRE(own >= *section + (own == SPV_MEMORY_MODEL), "it is out of its section's order");
    REQUIRE(own <= SPV_MEMORY_MODEL || *section >= SPV_MEMORY_MODEL,
            "a memory model must come before it");
    REQUIRE(op->code != SpvOpVariable || op->operands[0] != SpvStorageClassFunction,
            "it must stand in a function");
    *section = own;
    return PUM_OK;
}

pum_status pum_spv_check_structure(const pum_spv_module *module, pum_error *error)
{
    const pum_spv_op *globals = module->ops;
    int section = SPV_CAPABILITIES;
    bool has_entry = false;
    for (const pum_spv_op *op = module->ops; op < module->ops + module->op_count; op++) {
        PUM_TRY(pum_spv_locate(check_global(module, op, &section, error), op, error));
        globals += section < SPV_CODE;
        has_entry |= op->code == SpvOpEntryPoint || op->code == SPV_OP_GRAPH_ENTRY_POINT;
        if (op->code == SpvOpFunction || op->code == SPV_OP_GRAPH)
            PUM_TRY(check_body(module, globals, &op, error));
    }
    REQUIRE(has_entry, "the SPIR-V has no entry point");
    return PUM_OK;
}
