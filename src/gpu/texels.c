// The table of formats.
#include "gpu/texels.h"

#include "base/numbers.h"

#include <spirv/unified1/spirv.h>

#define NAMED(name) PUM_TEXEL_##name, #name

static const pum_texel_info texels[] = {
    {NAMED(R8_UNORM), 1, 1, PUM_UINT8, true, SpvImageFormatR8},
    {NAMED(R8_SNORM), 1, 1, PUM_INT8, true, SpvImageFormatR8Snorm},
    {NAMED(R8_UINT), 1, 1, PUM_UINT8, false, SpvImageFormatR8ui},
    {NAMED(R8_SINT), 1, 1, PUM_INT8, false, SpvImageFormatR8i},
    {NAMED(RG8_UNORM), 2, 2, PUM_UINT8, true, SpvImageFormatRg8},
    {NAMED(RG8_SNORM), 2, 2, PUM_INT8, true, SpvImageFormatRg8Snorm},
    {NAMED(RG8_UINT), 2, 2, PUM_UINT8, false, SpvImageFormatRg8ui},
    {NAMED(RG8_SINT), 2, 2, PUM_INT8, false, SpvImageFormatRg8i},
    {NAMED(RGBA8_UNORM), 4, 4, PUM_UINT8, true, SpvImageFormatRgba8},
    {NAMED(RGBA8_SNORM), 4, 4, PUM_INT8, true, SpvImageFormatRgba8Snorm},
    {NAMED(RGBA8_UINT), 4, 4, PUM_UINT8, false, SpvImageFormatRgba8ui},
    {NAMED(RGBA8_SINT), 4, 4, PUM_INT8, false, SpvImageFormatRgba8i},
    {NAMED(R16_UNORM), 2, 1, PUM_UINT16, true, SpvImageFormatR16},
    {NAMED(R16_SNORM), 2, 1, PUM_INT16, true, SpvImageFormatR16Snorm},
    {NAMED(R16_UINT), 2, 1, PUM_UINT16, false, SpvImageFormatR16ui},
    {NAMED(R16_SINT), 2, 1, PUM_INT16, false, SpvImageFormatR16i},
    {NAMED(R16_FLOAT), 2, 1, PUM_FLOAT16, false, SpvImageFormatR16f},
    {NAMED(RG16_UNORM), 4, 2, PUM_UINT16, true, SpvImageFormatRg16},
    {NAMED(RG16_SNORM), 4, 2, PUM_INT16, true, SpvImageFormatRg16Snorm},
    {NAMED(RG16_UINT), 4, 2, PUM_UINT16, false, SpvImageFormatRg16ui},
    {NAMED(RG16_SINT), 4, 2, PUM_INT16, false, SpvImageFormatRg16i},
    {NAMED(RG16_FLOAT), 4, 2, PUM_FLOAT16, false, SpvImageFormatRg16f},
    {NAMED(RGBA16_UNORM), 8, 4, PUM_UINT16, true, SpvImageFormatRgba16},
    {NAMED(RGBA16_SNORM), 8, 4, PUM_INT16, true, SpvImageFormatRgba16Snorm},
    {NAMED(RGBA16_UINT), 8, 4, PUM_UINT16, false, SpvImageFormatRgba16ui},
    {NAMED(RGBA16_SINT), 8, 4, PUM_INT16, false, SpvImageFormatRgba16i},
    {NAMED(RGBA16_FLOAT), 8, 4, PUM_FLOAT16, false, SpvImageFormatRgba16f},
    {NAMED(R32_UINT), 4, 1, PUM_UINT32, false, SpvImageFormatR32ui},
    {NAMED(R32_SINT), 4, 1, PUM_INT32, false, SpvImageFormatR32i},
    {NAMED(R32_FLOAT), 4, 1, PUM_FLOAT32, false, SpvImageFormatR32f},
    {NAMED(RG32_UINT), 8, 2, PUM_UINT32, false, SpvImageFormatRg32ui},
    {NAMED(RG32_SINT), 8, 2, PUM_INT32, false, SpvImageFormatRg32i},
    {NAMED(RG32_FLOAT), 8, 2, PUM_FLOAT32, false, SpvImageFormatRg32f},
    {NAMED(RGBA32_UINT), 16, 4, PUM_UINT32, false, SpvImageFormatRgba32ui},
    {NAMED(RGBA32_SINT), 16, 4, PUM_INT32, false, SpvImageFormatRgba32i},
    {NAMED(RGBA32_FLOAT), 16, 4, PUM_FLOAT32, false, SpvImageFormatRgba32f},
    {NAMED(RGBA8_SRGB), 4, 4, PUM_UINT8, true},
    {NAMED(BGRA8_UNORM), 4, 4, PUM_UINT8, true, .blue_first = true},
    {NAMED(BGRA8_SRGB), 4, 4, PUM_UINT8, true, .blue_first = true},
    {NAMED(RGB10A2_UNORM), 4, 0, PUM_UINT32, true, SpvImageFormatRgb10A2},
    {NAMED(RG11B10_FLOAT), 4, 0, PUM_FLOAT32, false, SpvImageFormatR11fG11fB10f},
};

const pum_texel_info *pum_texel_find(pum_texel_format format)
{
    for (size_t i = 0; i < PUM_COUNT_OF(texels); i++)
        if (texels[i].format == format)
            return &texels[i];
    return NULL;
}

const pum_texel_info *pum_texel_find_spirv(uint32_t spirv)
{
    for (size_t i = 0; spirv && i < PUM_COUNT_OF(texels); i++)
        if (texels[i].spirv == spirv)
            return &texels[i];
    return NULL;
}

pum_dtype pum_texel_shader_type(const pum_texel_info *texel)
{
    pum_dtype dtype = texel->dtype;
    if (texel->normalized || dtype == PUM_FLOAT16 || dtype == PUM_FLOAT32)
        return PUM_FLOAT32;
    return dtype == PUM_INT8 || dtype == PUM_INT16 || dtype == PUM_INT32 ? PUM_INT32 : PUM_UINT32;
}
