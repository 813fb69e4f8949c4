// A pointer or a handle has a root, the variable or parameter that it comes from, and what is done
// with it counts for that root. A callee is traced before its call, whose arguments then inherit
// what is done with the parameters. Where a root is lost, as in a phi, everything is assumed.
#include "spirv/usage.h"

#include "spirv/check.h"

enum { MAX_CALL_DEPTH = 255, TRACING = 128 };

typedef struct tracer {
    const pum_spv_module *module;
    uint32_t *roots;
    uint8_t *flags;
} tracer;

// Whether the result has the root of the first operand.
static bool derives(const pum_spv_module *module, const pum_spv_op *op)
{
    switch (op->code) {
    case SpvOpAccessChain:
    case SpvOpInBoundsAccessChain:
    case SpvOpPtrAccessChain:
    case SpvOpImageTexelPointer:
    case SpvOpCopyObject:
    case SpvOpSampledImage:
    case SpvOpImage:
        return true;
    case SpvOpLoad:
        return pum_spv_is_handle(module, op->type);
    default:
        return false;
    }
}

static int effect(const pum_spv_op *op, int operand)
{
    int code = op->code;
    if (code == SpvOpImageSampleDrefImplicitLod || code == SpvOpImageSampleDrefExplicitLod ||
        code == SpvOpImageSampleProjDrefImplicitLod ||
        code == SpvOpImageSampleProjDrefExplicitLod || code == SpvOpImageDrefGather)
        return SPV_READ | SPV_COMPARED;
    if (code == SpvOpLoad || (code >= SpvOpImageSampleImplicitLod && code <= SpvOpImageRead) ||
        code == SPV_OP_TENSOR_READ || code == SPV_OP_MATRIX_TILE_LOAD ||
        (code == SpvOpCopyMemory && operand == 1))
        return SPV_READ;
    if (operand == 0 && (code == SpvOpStore || code == SpvOpCopyMemory || code == SpvOpImageWrite ||
                         code == SPV_OP_TENSOR_WRITE || code == SPV_OP_MATRIX_TILE_STORE))
        return SPV_WRITTEN;
    if (code == SpvOpArrayLength || code == SPV_OP_TENSOR_QUERY_SIZE ||
        (code >= SpvOpImageQuerySizeLod && code <= SpvOpImageQuerySamples))
        return 0;
    bool atomic = op->count > 1 && op->roles[1] == 'S';
    return SPV_READ | SPV_WRITTEN | (atomic ? SPV_ATOMIC : 0);
}

static bool is_for_fragments(const pum_spv_module *module, int code)
{
    if (code == SpvOpKill || code == SpvOpTerminateInvocation ||
        code == SpvOpDemoteToHelperInvocation)
        return true;
    bool differentiates =
        (code >= SpvOpDPdx && code <= SpvOpFwidthCoarse) || code == SpvOpImageQueryLod ||
        code == SpvOpImageSampleImplicitLod || code == SpvOpImageSampleDrefImplicitLod ||
        code == SpvOpImageSampleProjImplicitLod || code == SpvOpImageSampleProjDrefImplicitLod;
    return differentiates &&
           !pum_spv_has_capability(module, SpvCapabilityComputeDerivativeGroupQuadsNV) &&
           !pum_spv_has_capability(module, SpvCapabilityComputeDerivativeGroupLinearNV);
}

static pum_status trace(tracer *t, uint32_t function, int depth, pum_error *error);

// 0 if it has none.
static uint32_t root_of(const tracer *t, uint32_t id)
{
    int code = pum_spv_definition(t->module, id)->code;
    return code == SpvOpVariable || code == SpvOpFunctionParameter ? id : t->roots[id];
}

static void mark(tracer *t, uint32_t id, int flags)
{
    t->flags[root_of(t, id)] |= (uint8_t)(SPV_USED | flags);
}

static pum_status trace_call(tracer *t, const pum_spv_op *call, int depth, pum_error *error)
{
    PUM_TRY(trace(t, call->operands[0], depth + 1, error));
    const pum_spv_op *parameter = pum_spv_definition(t->module, call->operands[0]);
    for (int i = 1; i < call->count;)
        if ((++parameter)->code == SpvOpFunctionParameter)
            mark(t, call->operands[i++], t->flags[parameter->result]);
    return PUM_OK;
}

static void trace_op(tracer *t, const pum_spv_op *op)
{
    bool derived = derives(t->module, op);
    if (derived)
        t->roots[op->result] = root_of(t, op->operands[0]);
    for (int i = 0; i < op->count; i++)
        if (pum_spv_is_id(op->roles[i]))
            mark(t, op->operands[i], derived ? 0 : effect(op, i));
}

static pum_status trace(tracer *t, uint32_t function, int depth, pum_error *error)
{
    const pum_spv_op *op = pum_spv_definition(t->module, function);
    REQUIRE(!(t->flags[function] & TRACING) && depth < MAX_CALL_DEPTH,
            "SPIR-V: function %%%u calls itself, or calls are nested too deeply", function);
    if (t->flags[function])
        return PUM_OK;
    t->flags[function] = TRACING;
    for (; op->code != SpvOpFunctionEnd; op++) {
        REQUIRE(!is_for_fragments(t->module, op->code),
                "SPIR-V word %d: %s is not for compute shaders", op->at, op->form->name);
        if (op->code == SpvOpFunctionCall)
            PUM_TRY(trace_call(t, op, depth, error));
        else if (!pum_spv_is_remark(t->module, op))
            trace_op(t, op);
    }
    t->flags[function] = SPV_USED;
    return PUM_OK;
}

pum_status pum_spv_trace_usage(const pum_spv_module *module, const pum_spv_op *entry,
                               pum_arena *arena, pum_error *error, uint8_t **out)
{
    tracer t = {module, PUM_NEW(arena, uint32_t, module->bound),
                PUM_NEW(arena, uint8_t, module->bound)};
    if (!t.roots || !t.flags)
        return pum_out_of_memory(error);
    *out = t.flags;
    PUM_TRY(trace(&t, entry->operands[1], 0, error));
    for (int i = 2; i < entry->count; i++)
        if (entry->roles[i] == 'a')
            t.flags[entry->operands[i]] |= SPV_LISTED;
    return PUM_OK;
}
