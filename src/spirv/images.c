// The rules of the instructions on images and tensors, beyond what their forms say.
#include "spirv/check.h"

// The operands of an OpTypeImage.
typedef struct image {
    uint32_t texel, dimension, depth, arrayed, multisampled, sampled, format;
} image;

static image image_of(const pum_spv_op *type)
{
    const uint32_t *w = type->operands;
    return (image){w[0], w[1], w[2], w[3], w[4], w[5], w[6]};
}

// A cube is sampled by a direction, and its faces are the layers of any other access.
static int count_coordinates(const image *im, bool sampling)
{
    if (im->dimension == SpvDimCube)
        return 3 + (sampling && im->arrayed);
    int axes = im->dimension == SpvDim3D ? 3 : im->dimension == SpvDim2D ? 2 : 1;
    return axes + (int)im->arrayed;
}

static pum_spv_number operand_number(const pum_spv_module *module, const pum_spv_op *op, int index)
{
    return pum_spv_number_of(module, pum_spv_operand_type(module, op, index));
}

static bool in_range(int code, int first, int last)
{
    return code >= first && code <= last;
}

static bool is_sampling(int code)
{
    return in_range(code, SpvOpImageSampleImplicitLod, SpvOpImageSampleProjDrefExplicitLod);
}

static pum_status check_mask(const pum_spv_module *module, const pum_spv_op *op, const image *im,
                             pum_error *error)
{
    int at = 2;
    while (at < op->count && op->roles[at] != 'l')
        at++;
    uint32_t mask = at < op->count ? op->operands[at++] : 0;
    bool is_explicit = is_sampling(op->code) && op->code % 2 == SpvOpImageSampleExplicitLod % 2;
    bool lod = mask & SpvImageOperandsLodMask, gradients = mask & SpvImageOperandsGradMask;
    REQUIRE(is_explicit ? lod != gradients : !gradients && (!lod || op->code == SpvOpImageFetch),
            "it has no level of detail, or one too many");
    REQUIRE(!(mask & SpvImageOperandsBiasMask) || (is_sampling(op->code) && !is_explicit),
            "it can have no bias");
    REQUIRE(!(mask & SpvImageOperandsSampleMask) == !im->multisampled,
            "a sample is named if and only if the image has several");
    if (lod) {
        pum_spv_number level = operand_number(module, op, at);
        REQUIRE(level.count == 1 && level.kind == (is_explicit ? SpvOpTypeFloat : SpvOpTypeInt),
                "its level of detail has the wrong type");
    }
    at += (mask & SpvImageOperandsBiasMask) + lod;
    int axes = count_coordinates(im, true) - (int)im->arrayed;
    REQUIRE(!gradients || operand_number(module, op, at).count == axes,
            "its gradients must have %d components", axes);
    at += 2 * gradients;
    if (mask & (SpvImageOperandsConstOffsetMask | SpvImageOperandsOffsetMask)) {
        pum_spv_number offset = operand_number(module, op, at);
        REQUIRE(offset.kind == SpvOpTypeInt && offset.count == axes,
                "its offset must be %d integers", axes);
    }
    return PUM_OK;
}

static pum_status check_access(const pum_spv_module *module, const pum_spv_op *op, const image *im,
                               pum_error *error)
{
    int code = op->code;
    bool stores = code == SpvOpImageRead || code == SpvOpImageWrite;
    bool projects =
        in_range(code, SpvOpImageSampleProjImplicitLod, SpvOpImageSampleProjDrefExplicitLod);
    REQUIRE(im->sampled == (stores ? 2 : 1), "the image is not made for this use");
    int needed = count_coordinates(im, !stores) + projects;
    REQUIRE(operand_number(module, op, 1).count >= needed, "it needs %d coordinates", needed);

    pum_spv_number texel = code == SpvOpImageWrite ? operand_number(module, op, 2)
                                                   : pum_spv_number_of(module, op->type);
    bool compares = is_sampling(code) && op->count > 2 && op->roles[2] == 'F';
    REQUIRE(texel.scalar == im->texel &&
                (code == SpvOpImageWrite ? texel.count > 0 : texel.count == (compares ? 1 : 4)),
            "the texel's type does not suit the image");
    return check_mask(module, op, im, error);
}

static pum_status check_tensor_op(const pum_spv_module *module, const pum_spv_op *op,
                                  pum_error *error)
{
    const pum_spv_op *tensor = pum_spv_type_of(module, op->operands[0]);
    REQUIRE(tensor->code == SPV_OP_TYPE_TENSOR && tensor->count > 1,
            "%%%u is no tensor with a rank", op->operands[0]);
    const pum_spv_op *second = pum_spv_type_of(module, op->operands[1]);
    if (op->code == SPV_OP_TENSOR_QUERY_SIZE) {
        REQUIRE(second->code == SpvOpTypeInt, "the axis must be an integer");
        return PUM_OK;
    }
    REQUIRE(second->code == SpvOpTypeArray &&
                pum_spv_definition(module, second->operands[0])->code == SpvOpTypeInt &&
                pum_spv_definition(module, second->operands[1])->value ==
                    pum_spv_definition(module, tensor->operands[1])->value,
            "the coordinates must be an array of an integer for each axis");

    bool reads = op->code == SPV_OP_TENSOR_READ;
    const pum_spv_op *moved =
        reads ? pum_spv_definition(module, op->type) : pum_spv_type_of(module, op->operands[2]);
    uint32_t element = moved->code == SpvOpTypeArray ? moved->operands[0] : moved->result;
    REQUIRE(element == tensor->operands[0], "the value must be an element, or an array of them");
    int mask = reads ? 2 : 3;
    if (mask < op->count && op->operands[mask] & SPV_TENSOR_OUT_OF_BOUNDS_VALUE)
        REQUIRE(reads && pum_spv_operand_type(module, op, mask + 1) == element,
                "only a read has a value for what is out of bounds, which is an element");
    return PUM_OK;
}

static pum_status check_texel_pointer(const pum_spv_module *module, const pum_spv_op *op,
                                      pum_error *error)
{
    uint32_t pointee = pum_spv_pointee(module, pum_spv_operand_type(module, op, 0));
    const pum_spv_op *type = pum_spv_definition(module, pointee);
    REQUIRE(type->code == SpvOpTypeImage, "%%%u points to no image", op->operands[0]);
    image im = image_of(type);
    const uint32_t *result = pum_spv_definition(module, op->type)->operands;
    REQUIRE(result[0] == SpvStorageClassImage && result[1] == im.texel && im.sampled == 2 &&
                operand_number(module, op, 1).count == count_coordinates(&im, false),
            "its result or its coordinates do not suit the image");
    return PUM_OK;
}

pum_status pum_spv_check_image_op(const pum_spv_module *module, const pum_spv_op *op,
                                  pum_error *error)
{
    int code = op->code;
    if (in_range(code, SPV_OP_TENSOR_READ, SPV_OP_TENSOR_QUERY_SIZE))
        return check_tensor_op(module, op, error);
    if (code == SpvOpImageTexelPointer)
        return check_texel_pointer(module, op, error);
    if (!in_range(code, SpvOpSampledImage, SpvOpImageQuerySamples))
        return PUM_OK;

    const pum_spv_op *type = pum_spv_type_of(module, op->operands[0]);
    if (is_sampling(code) || code == SpvOpImageGather || code == SpvOpImageDrefGather ||
        code == SpvOpImage || code == SpvOpImageQueryLod) {
        REQUIRE(type->code == SpvOpTypeSampledImage, "%%%u has no sampler", op->operands[0]);
        type = pum_spv_definition(module, type->operands[0]);
    }
    REQUIRE(type->code == SpvOpTypeImage, "%%%u is no image", op->operands[0]);
    image im = image_of(type);
    const pum_spv_op *result = pum_spv_definition(module, op->type);
    switch (code) {
    case SpvOpSampledImage:
        REQUIRE(result->code == SpvOpTypeSampledImage && result->operands[0] == type->result &&
                    pum_spv_type_of(module, op->operands[1])->code == SpvOpTypeSampler,
                "it must join an image of its result's type and a sampler");
        return PUM_OK;
    case SpvOpImage:
        REQUIRE(result == type, "its result must be of the image's type");
        return PUM_OK;
    case SpvOpImageQuerySizeLod:
    case SpvOpImageQuerySize:
        REQUIRE(pum_spv_number_of(module, op->type).count ==
                    count_coordinates(&im, true) - (im.dimension == SpvDimCube),
                "its result must have a component for each axis");
        return PUM_OK;
    default:
        return code <= SpvOpImageWrite ? check_access(module, op, &im, error) : PUM_OK;
    }
}
