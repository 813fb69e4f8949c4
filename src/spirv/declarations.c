// The rules of types, constants and variables, beyond what their forms say.
#include "spirv/check.h"

enum { MAX_MEMBERS = 16383, MAX_PARAMETERS = 255 };  // Universal limits of SPIR-V.

static int code_of(const pum_spv_module *module, uint32_t id)
{
    return pum_spv_definition(module, id)->code;
}

static bool is_scalar(const pum_spv_module *module, uint32_t type)
{
    return pum_spv_number_of(module, type).count == 1;
}

static bool is_integer(const pum_spv_module *module, uint32_t id)
{
    return pum_spv_type_of(module, id)->code == SpvOpTypeInt;
}

// Whether there can be a value of this type.
static bool is_concrete(const pum_spv_module *module, uint32_t type)
{
    int code = code_of(module, type);
    return code != SpvOpTypeVoid && code != SpvOpTypeFunction && code != SPV_OP_TYPE_GRAPH;
}

// Types -------------------------------------------------------------------------------------------

static pum_status check_scalar_type(const pum_spv_op *op, pum_error *error)
{
    uint32_t bits = op->operands[0];
    bool may_be_byte = op->code == SpvOpTypeInt || op->count > 1;
    REQUIRE(bits == 16 || bits == 32 || bits == 64 || (bits == 8 && may_be_byte),
            "no number has %u bits", bits);
    REQUIRE(op->code != SpvOpTypeInt || op->operands[1] <= 1, "its signedness must be 0 or 1");
    return PUM_OK;
}

static pum_status check_image_type(const pum_spv_module *module, const pum_spv_op *op,
                                   pum_error *error)
{
    const uint32_t *operands = op->operands;
    pum_spv_number texel = pum_spv_number_of(module, operands[0]);
    REQUIRE(texel.count == 1 && texel.bits >= 32 &&
                (texel.kind == SpvOpTypeInt || texel.bits == 32),
            "texels must be 32-bit numbers or 64-bit integers");
    REQUIRE(operands[1] <= SpvDimSubpassData && operands[1] != SpvDimRect && operands[2] <= 2 &&
                operands[3] <= 1 && operands[4] <= 1 && (operands[5] == 1 || operands[5] == 2) &&
                operands[6] <= SpvImageFormatR64i,
            "it describes no image that Vulkan has");
    bool of_floats = operands[6] < SpvImageFormatRgba32i;
    REQUIRE(!operands[6] || of_floats == (texel.kind == SpvOpTypeFloat),
            "the format does not suit the texels' type");
    return PUM_OK;
}

static pum_status check_array_type(const pum_spv_module *module, const pum_spv_op *op,
                                   pum_error *error)
{
    REQUIRE(is_concrete(module, op->operands[0]) &&
                code_of(module, op->operands[0]) != SpvOpTypeRuntimeArray,
            "there can be no array of %%%u", op->operands[0]);
    if (op->code == SpvOpTypeRuntimeArray)
        return PUM_OK;
    int code = code_of(module, op->operands[1]);
    REQUIRE(is_integer(module, op->operands[1]) && code != SpvOpUndef,
            "its length must be an integer");
    int64_t length = 1;
    if (code == SpvOpConstant || code == SpvOpConstantNull)
        pum_spv_integer(module, op->operands[1], &length);
    REQUIRE(length > 0, "its length must be at least 1");
    return PUM_OK;
}

static pum_status check_list_type(const pum_spv_module *module, const pum_spv_op *op,
                                  pum_error *error)
{
    bool is_function = op->code == SpvOpTypeFunction;
    REQUIRE(op->count - is_function <= (is_function ? MAX_PARAMETERS : MAX_MEMBERS),
            "it has too many parts");
    for (int i = 0; i < op->count; i++) {
        int code = code_of(module, op->operands[i]);
        REQUIRE(is_concrete(module, op->operands[i]) ||
                    (is_function && i == 0 && code == SpvOpTypeVoid),
                "%%%u cannot be a part of it", op->operands[i]);
        REQUIRE(code != SpvOpTypeRuntimeArray || (!is_function && i == op->count - 1),
                "only a struct's last member may be an array without a length");
    }
    return PUM_OK;
}

static pum_status check_tensor_type(const pum_spv_module *module, const pum_spv_op *op,
                                    pum_error *error)
{
    REQUIRE(is_scalar(module, op->operands[0]), "its elements must be scalars");
    if (op->count == 1)
        return PUM_OK;
    int64_t rank;
    REQUIRE(is_integer(module, op->operands[1]) &&
                pum_spv_integer(module, op->operands[1], &rank) && rank > 0,
            "its rank must be a positive integer");
    if (op->count == 2)
        return PUM_OK;
    const pum_spv_op *shape = pum_spv_type_of(module, op->operands[2]);
    REQUIRE(shape->code == SpvOpTypeArray && code_of(module, shape->operands[0]) == SpvOpTypeInt &&
                pum_spv_count_parts(module, shape->result) == rank,
            "its shape must be an array of an integer for each axis");
    return PUM_OK;
}

static bool is_storage_class(uint32_t storage)
{
    return (storage <= SpvStorageClassStorageBuffer && storage != SpvStorageClassCrossWorkgroup &&
            storage != SpvStorageClassGeneric && storage != SpvStorageClassAtomicCounter) ||
           storage == SpvStorageClassPhysicalStorageBuffer;
}

static pum_status check_type(const pum_spv_module *module, const pum_spv_op *op, pum_error *error)
{
    const uint32_t *operands = op->operands;
    const pum_spv_op *first = pum_spv_definition(module, op->count ? operands[0] : 0);
    switch (op->code) {
    case SpvOpTypeInt:
    case SpvOpTypeFloat:
        return check_scalar_type(op, error);
    case SpvOpTypeVector:
        REQUIRE(is_scalar(module, operands[0]) && operands[1] >= 2 && operands[1] <= 4,
                "a vector has two to four scalars");
        return PUM_OK;
    case SpvOpTypeMatrix:
        REQUIRE(first->code == SpvOpTypeVector &&
                    code_of(module, first->operands[0]) == SpvOpTypeFloat && operands[1] >= 2 &&
                    operands[1] <= 4,
                "a matrix has two to four vectors of floats");
        return PUM_OK;
    case SpvOpTypeImage:
        return check_image_type(module, op, error);
    case SpvOpTypeSampledImage:
        REQUIRE(first->code == SpvOpTypeImage && first->operands[5] == 1,
                "%%%u is no image that can be sampled", operands[0]);
        return PUM_OK;
    case SpvOpTypeArray:
    case SpvOpTypeRuntimeArray:
        return check_array_type(module, op, error);
    case SpvOpTypeStruct:
    case SpvOpTypeFunction:
        return check_list_type(module, op, error);
    case SpvOpTypePointer:
        REQUIRE(is_storage_class(operands[0]), "Vulkan has no storage class %u", operands[0]);
        REQUIRE(is_concrete(module, operands[1]), "nothing can point to %%%u", operands[1]);
        return PUM_OK;
    case SPV_OP_TYPE_TENSOR:
        return check_tensor_type(module, op, error);
    case SPV_OP_TYPE_GRAPH:
        REQUIRE(operands[0] < (uint32_t)op->count, "it has fewer types than inputs");
        return PUM_OK;
    case SPV_OP_TYPE_MATRIX_TILE:
        REQUIRE(first->code == SpvOpTypeInt || first->code == SpvOpTypeFloat,
                "its elements must be numbers");
        for (int i = 2; i < op->count; i++)
            REQUIRE(is_integer(module, operands[i]), "its sizes and its use must be integers");
        return PUM_OK;
    default:
        return PUM_OK;
    }
}

// Constants and variables -------------------------------------------------------------------------

static pum_status check_literal(const pum_spv_module *module, const pum_spv_op *op,
                                pum_error *error)
{
    pum_spv_number type = pum_spv_number_of(module, op->type);
    REQUIRE(type.count == 1 && type.kind != SpvOpTypeBool, "its type must be a number");
    REQUIRE(op->count == (type.bits + 31) / 32, "its value does not have %d bits", type.bits);
    return PUM_OK;
}

// A tensor's constituents are left to those who lift graphs.
static pum_status check_composite(const pum_spv_module *module, const pum_spv_op *op,
                                  bool replicated, pum_error *error)
{
    int code = code_of(module, op->type);
    if (code == SPV_OP_TYPE_TENSOR)
        return PUM_OK;
    int64_t count = code == SPV_OP_TYPE_MATRIX_TILE ? 1 : pum_spv_count_parts(module, op->type);
    REQUIRE((count || code == SpvOpTypeStruct) && code != SpvOpTypeRuntimeArray,
            "its type is no composite");
    REQUIRE(replicated || count < 0 || op->count == count, "it has %d parts, and its type %lld",
            op->count, (long long)count);
    int64_t checked = replicated && code == SpvOpTypeStruct ? count : op->count;
    for (int i = 0; i < checked; i++)
        REQUIRE(pum_spv_operand_type(module, op, replicated ? 0 : i) ==
                    pum_spv_part(module, op->type, i),
                "part %d has the wrong type", i);
    return PUM_OK;
}

static pum_status check_variable(const pum_spv_module *module, const pum_spv_op *op,
                                 pum_error *error)
{
    const pum_spv_op *pointer = pum_spv_definition(module, op->type);
    uint32_t storage = op->operands[0];
    REQUIRE(pointer->operands[0] == storage, "its storage class is not that of its type");
    REQUIRE(storage != SpvStorageClassImage && storage != SpvStorageClassPhysicalStorageBuffer,
            "no variable has storage class %u", storage);

    int code = pum_spv_innermost(module, pointer->operands[1])->code;
    bool is_block = storage == SpvStorageClassUniform || storage == SpvStorageClassStorageBuffer ||
                    storage == SpvStorageClassPushConstant;
    REQUIRE(pum_spv_is_handle(module, pointer->operands[1]) ||
                storage != SpvStorageClassUniformConstant,
            "it must be an image, a sampler or a tensor");
    REQUIRE(code == SpvOpTypeStruct || !is_block, "it must be a struct");
    if (op->count == 1)
        return PUM_OK;

    const pum_spv_op *initial = pum_spv_definition(module, op->operands[1]);
    REQUIRE(initial->type == pointer->operands[1] &&
                (initial->form->result == 'C' || initial->code == SpvOpVariable),
            "its initialiser must be a constant of its type");
    REQUIRE(storage == SpvStorageClassFunction || storage == SpvStorageClassPrivate ||
                storage == SpvStorageClassOutput ||
                (storage == SpvStorageClassWorkgroup && initial->code == SpvOpConstantNull),
            "a variable of its storage class cannot have this initialiser");
    return PUM_OK;
}

pum_status pum_spv_check_declaration(const pum_spv_module *module, const pum_spv_op *op,
                                     pum_error *error)
{
    int type = code_of(module, op->type);
    switch (op->code) {
    case SpvOpConstantTrue:
    case SpvOpConstantFalse:
    case SpvOpSpecConstantTrue:
    case SpvOpSpecConstantFalse:
        REQUIRE(type == SpvOpTypeBool, "its type must be a boolean");
        return PUM_OK;
    case SpvOpConstant:
    case SpvOpSpecConstant:
        return check_literal(module, op, error);
    case SpvOpConstantComposite:
    case SpvOpSpecConstantComposite:
        return check_composite(module, op, false, error);
    case SPV_OP_CONSTANT_REPLICATE:
    case SPV_OP_SPEC_CONSTANT_REPLICATE:
    case SPV_OP_CONSTRUCT_REPLICATE:
        return check_composite(module, op, true, error);
    case SpvOpCompositeConstruct:  // A vector may be made of vectors.
        return type == SpvOpTypeVector ? PUM_OK : check_composite(module, op, false, error);
    case SpvOpConstantNull:
        REQUIRE(type != SpvOpTypeImage && type != SpvOpTypeSampler &&
                    type != SpvOpTypeSampledImage && type != SpvOpTypeRuntimeArray,
                "its type has no null");
        return PUM_OK;
    case SPV_OP_GRAPH_CONSTANT:
        REQUIRE(type == SPV_OP_TYPE_TENSOR, "it must be a tensor");
        return PUM_OK;
    case SpvOpVariable:
        return check_variable(module, op, error);
    default:
        return op->form->result == 'T' ? check_type(module, op, error) : PUM_OK;
    }
}
