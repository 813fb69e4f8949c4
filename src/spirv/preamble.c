// The rules of what a module says about itself: capabilities, entry points and decorations.
#include "base/numbers.h"
#include "spirv/check.h"

#include <string.h>

enum { MAX_CAPABILITIES = 256 };

// Capabilities ------------------------------------------------------------------------------------

static bool has_any(const pum_spv_module *module, uint32_t first, uint32_t last)
{
    for (uint32_t capability = first; capability <= last; capability++)
        if (pum_spv_has_capability(module, capability))
            return true;
    return false;
}

// Whether the module declares the capability, or one that implies it or can stand in for it.
static bool may_use(const pum_spv_module *module, uint32_t capability)
{
    static const struct {
        uint16_t capability, first, last;
    } others[] = {
        {SpvCapabilityGroupNonUniform, SpvCapabilityGroupNonUniformVote,
         SpvCapabilityGroupNonUniformQuad},
        {SpvCapabilityGroupNonUniformArithmetic, SpvCapabilityGroupNonUniformClustered,
         SpvCapabilityGroupNonUniformClustered},
        {SpvCapabilityInt8, SpvCapabilityStorageBuffer8BitAccess,
         SpvCapabilityStoragePushConstant8},
        {SpvCapabilityInt8, SpvCapabilityDotProductInput4x8Bit, SpvCapabilityDotProductInput4x8Bit},
        {SpvCapabilityInt16, SpvCapabilityStorageBuffer16BitAccess,
         SpvCapabilityStorageInputOutput16},
        {SpvCapabilityFloat16, SpvCapabilityStorageBuffer16BitAccess,
         SpvCapabilityStorageInputOutput16},
        {SpvCapabilityInt64, SpvCapabilityInt64Atomics, SpvCapabilityInt64Atomics},
        {SpvCapabilitySampled1D, SpvCapabilityImage1D, SpvCapabilityImage1D},
        {SpvCapabilitySampledBuffer, SpvCapabilityImageBuffer, SpvCapabilityImageBuffer},
    };
    for (size_t i = 0; i < PUM_COUNT_OF(others); i++)
        if (others[i].capability == capability && has_any(module, others[i].first, others[i].last))
            return true;
    return pum_spv_has_capability(module, capability);
}

static uint32_t capability_of_image(const pum_spv_op *type)
{
    bool storage = type->operands[5] == 2;
    if (type->operands[1] == SpvDim1D)
        return storage ? SpvCapabilityImage1D : SpvCapabilitySampled1D;
    if (type->operands[1] == SpvDimBuffer)
        return storage ? SpvCapabilityImageBuffer : SpvCapabilitySampledBuffer;
    return 0;
}

// That a device must be asked for, or 0.
static uint32_t capability_of(const pum_spv_module *module, const pum_spv_op *op)
{
    uint32_t first = op->count ? op->operands[0] : 0;
    if (op->code >= SpvOpGroupNonUniformIAdd && op->code <= SpvOpGroupNonUniformLogicalXor)
        return op->count > 3 ? SpvCapabilityGroupNonUniformClustered
                             : SpvCapabilityGroupNonUniformArithmetic;
    if (op->code >= SpvOpAtomicLoad && op->code <= SpvOpAtomicXor) {
        uint32_t type = pum_spv_pointee(module, pum_spv_operand_type(module, op, 0));
        pum_spv_number number = pum_spv_number_of(module, type);
        return number.kind == SpvOpTypeInt && number.bits == 64 ? SpvCapabilityInt64Atomics : 0;
    }
    switch (op->code) {
    case SpvOpTypeInt:
        return first == 8    ? SpvCapabilityInt8
               : first == 16 ? SpvCapabilityInt16
               : first == 64 ? SpvCapabilityInt64
                             : 0;
    case SpvOpTypeFloat:
        return op->count > 1 || first == 32 ? 0
               : first == 16                ? SpvCapabilityFloat16
                                            : SpvCapabilityFloat64;
    case SpvOpTypeImage:
        return capability_of_image(op);
    case SpvOpAtomicFAddEXT:
        return pum_spv_number_of(module, op->type).bits == 32 ? SpvCapabilityAtomicFloat32AddEXT
                                                              : 0;
    case SpvOpMemoryModel:
        return op->operands[1] == SpvMemoryModelVulkan ? SpvCapabilityVulkanMemoryModel : 0;
    case SpvOpTypePointer:
        return first == SpvStorageClassPhysicalStorageBuffer
                   ? SpvCapabilityPhysicalStorageBufferAddresses
                   : 0;
    default:
        return op->form->capability;
    }
}

// Entry points ------------------------------------------------------------------------------------

static pum_status check_entry_point(const pum_spv_module *module, const pum_spv_op *op,
                                    pum_error *error)
{
    bool is_graph = op->code == SPV_OP_GRAPH_ENTRY_POINT;
    const pum_spv_op *target = pum_spv_definition(module, op->operands[!is_graph]);
    REQUIRE(target->code == (is_graph ? SPV_OP_GRAPH : SpvOpFunction), "%%%u cannot be entered",
            target->result);
    if (!is_graph) {
        const pum_spv_op *type = pum_spv_definition(module, target->operands[1]);
        REQUIRE(type->count == 1 && pum_spv_type_of(module, target->result)->code == SpvOpTypeVoid,
                "its function must take and return nothing");
        REQUIRE(op->operands[0] <= SpvExecutionModelGLCompute, "execution model %u is unknown",
                op->operands[0]);
        REQUIRE(pum_spv_has_capability(module, SpvCapabilityShader),
                "the module lacks the capability Shader");
    }
    for (int i = 2; i < op->count; i++) {
        if (op->roles[i] != 'a')
            continue;
        const pum_spv_op *variable = pum_spv_definition(module, op->operands[i]);
        REQUIRE(variable->code == SpvOpVariable && variable->operands[0] != SpvStorageClassFunction,
                "%%%u is no global variable", op->operands[i]);
    }
    return PUM_OK;
}

static pum_status check_mode(const pum_spv_module *module, const pum_spv_op *op, pum_error *error)
{
    uint32_t mode = op->operands[1];
    bool by_id = op->code == SpvOpExecutionModeId;
    REQUIRE(pum_spv_definition(module, op->operands[0])->code == SpvOpFunction,
            "%%%u is no function", op->operands[0]);
    if (mode == SpvExecutionModeLocalSize || mode == SpvExecutionModeLocalSizeId)
        REQUIRE(op->count == 5 && by_id == (mode == SpvExecutionModeLocalSizeId),
                "a workgroup's size is three literals, or three ids");
    for (int i = 2; by_id && i < op->count; i++)
        REQUIRE(pum_spv_definition(module, op->operands[i])->form->section == SPV_DECLARATIONS,
                "%%%u is no constant", op->operands[i]);
    return PUM_OK;
}

// Decorations -------------------------------------------------------------------------------------

// What a decoration may stand on.
enum { MEMBER = 1, STRUCT = 2, VARIABLE = 4, STRIDED = 8, SPECIAL = 16, OTHER = 32, ANY = 63 };

static const struct {
    uint8_t literals, targets;
} decorations[SpvDecorationMaxByteOffset + 1] = {
    [SpvDecorationRelaxedPrecision] = {0, ANY},
    [SpvDecorationSpecId] = {1, SPECIAL},
    [SpvDecorationBlock] = {0, STRUCT},
    [SpvDecorationBufferBlock] = {0, STRUCT},
    [SpvDecorationRowMajor] = {0, MEMBER},
    [SpvDecorationColMajor] = {0, MEMBER},
    [SpvDecorationArrayStride] = {1, STRIDED},
    [SpvDecorationMatrixStride] = {1, MEMBER},
    [SpvDecorationBuiltIn] = {1, MEMBER | VARIABLE | OTHER},
    [SpvDecorationNoPerspective] = {0, MEMBER | VARIABLE},
    [SpvDecorationFlat] = {0, MEMBER | VARIABLE},
    [SpvDecorationPatch] = {0, MEMBER | VARIABLE},
    [SpvDecorationCentroid] = {0, MEMBER | VARIABLE},
    [SpvDecorationSample] = {0, MEMBER | VARIABLE},
    [SpvDecorationInvariant] = {0, MEMBER | VARIABLE},
    [SpvDecorationRestrict] = {0, MEMBER | VARIABLE},
    [SpvDecorationAliased] = {0, MEMBER | VARIABLE},
    [SpvDecorationVolatile] = {0, MEMBER | VARIABLE},
    [SpvDecorationCoherent] = {0, MEMBER | VARIABLE},
    [SpvDecorationNonWritable] = {0, MEMBER | VARIABLE},
    [SpvDecorationNonReadable] = {0, MEMBER | VARIABLE},
    [SpvDecorationUniform] = {0, VARIABLE | SPECIAL | OTHER},
    [SpvDecorationLocation] = {1, MEMBER | VARIABLE},
    [SpvDecorationComponent] = {1, MEMBER | VARIABLE},
    [SpvDecorationIndex] = {1, VARIABLE},
    [SpvDecorationBinding] = {1, VARIABLE},
    [SpvDecorationDescriptorSet] = {1, VARIABLE},
    [SpvDecorationOffset] = {1, MEMBER},
    [SpvDecorationFPRoundingMode] = {1, OTHER},
    [SpvDecorationFPFastMathMode] = {1, OTHER},
    [SpvDecorationNoContraction] = {0, ANY},
    [SpvDecorationInputAttachmentIndex] = {1, VARIABLE},
    [SpvDecorationAlignment] = {1, ANY},
};

static int kind_of_target(const pum_spv_op *target)
{
    switch (target->code) {
    case SpvOpTypeStruct:
        return STRUCT;
    case SpvOpVariable:
    case SpvOpFunctionParameter:
        return VARIABLE;
    case SpvOpTypeArray:
    case SpvOpTypeRuntimeArray:
    case SpvOpTypePointer:
        return STRIDED;
    case SpvOpSpecConstantTrue:
    case SpvOpSpecConstantFalse:
    case SpvOpSpecConstant:
        return SPECIAL;
    default:
        return OTHER;
    }
}

static pum_status check_note(const pum_spv_module *module, const pum_spv_op *op, pum_error *error)
{
    const pum_spv_op *target = pum_spv_definition(module, op->operands[0]);
    bool of_member = pum_spv_is_of_member(op);
    REQUIRE(!of_member ||
                (target->code == SpvOpTypeStruct && op->operands[1] < (uint32_t)target->count),
            "%%%u has no member %u", target->result, op->operands[1]);
    if (op->form->section == SPV_NAMES)
        return PUM_OK;

    uint32_t decoration = op->operands[1 + of_member];
    int literals = op->count - 2 - of_member;
    if (op->code != SpvOpDecorate && op->code != SpvOpMemberDecorate) {
        REQUIRE(decoration > SpvDecorationMaxByteOffset || decoration == SpvDecorationUniformId,
                "decoration %u takes neither ids nor strings", decoration);
    } else if (decoration < PUM_COUNT_OF(decorations)) {
        REQUIRE(decorations[decoration].targets & (of_member ? MEMBER : kind_of_target(target)),
                "%%%u cannot have decoration %u", target->result, decoration);
        REQUIRE(literals == decorations[decoration].literals,
                "decoration %u has the wrong number of operands", decoration);
    } else {
        REQUIRE(decoration >= SpvDecorationNoSignedWrap && decoration <= UINT16_MAX,
                "decoration %u is unknown", decoration);
    }
    return PUM_OK;
}

static pum_status check_import(const pum_spv_module *module, const pum_spv_op *op, pum_error *error)
{
    const char *name = pum_spv_string(op, 0);
    if (strcmp(name, "GLSL.std.450") == 0 || strstr(name, "NonSemantic.") == name ||
        pum_spv_has_capability(module, SPV_CAPABILITY_GRAPH))
        return PUM_OK;
    return pum_fail(error, PUM_UNSUPPORTED, "the instruction set '%s' is not one that Pumice knows",
                    name);
}

pum_status pum_spv_check_preamble(const pum_spv_module *module, const pum_spv_op *op,
                                  pum_error *error)
{
    // No device sees a graph, so what it would ask of one does not matter.
    uint32_t capability = capability_of(module, op);
    REQUIRE(!capability || may_use(module, capability) ||
                pum_spv_has_capability(module, SPV_CAPABILITY_GRAPH),
            "it needs capability %u, which the module does not declare", capability);
    switch (op->code) {
    case SpvOpCapability:
        REQUIRE(op - module->ops < MAX_CAPABILITIES, "there are too many");
        REQUIRE(op->operands[0] != SpvCapabilityKernel && op->operands[0] != SpvCapabilityLinkage &&
                    op->operands[0] != SpvCapabilityAddresses,
                "this is a library or a kernel for OpenCL, and no shader for Vulkan");
        return PUM_OK;
    case SpvOpExtInstImport:
        return check_import(module, op, error);
    case SpvOpMemoryModel:
        REQUIRE((op->operands[0] == SpvAddressingModelLogical ||
                 op->operands[0] == SpvAddressingModelPhysicalStorageBuffer64) &&
                    op->operands[1] <= SpvMemoryModelVulkan &&
                    op->operands[1] != SpvMemoryModelOpenCL,
                "Vulkan has no such model");
        return PUM_OK;
    case SpvOpEntryPoint:
    case SPV_OP_GRAPH_ENTRY_POINT:
        return check_entry_point(module, op, error);
    case SpvOpExecutionMode:
    case SpvOpExecutionModeId:
        return check_mode(module, op, error);
    case SpvOpSource:
    case SpvOpLine:
        for (int i = 0; i < op->count; i++)
            REQUIRE(op->roles[i] != 'd' ||
                        pum_spv_definition(module, op->operands[i])->code == SpvOpString,
                    "its file must be a string");
        return PUM_OK;
    case SpvOpTypeForwardPointer:
        REQUIRE(pum_spv_definition(module, op->operands[0])->code == SpvOpTypePointer &&
                    op->operands[1] == SpvStorageClassPhysicalStorageBuffer,
                "it must announce a pointer to physical storage");
        return PUM_OK;
    default:
        return pum_spv_is_note(op) ? check_note(module, op, error) : PUM_OK;
    }
}
