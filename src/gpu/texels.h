// What the texels of each format hold.
#pragma once

#include <pumice/compute.h>

typedef struct pum_texel_info {
    pum_texel_format format;
    const char *name;  // "RGBA8_UNORM"
    int bytes;
    int channels;     // 0 if they are packed into bits.
    pum_dtype dtype;  // Of one channel as it is stored.
    bool normalized;  // To a shader, its integers are fractions of their largest.
    uint32_t spirv;   // Its SpvImageFormat, or 0 if it has none.
    bool blue_first;
} pum_texel_info;

// NULL for PUM_TEXEL_OPAQUE, and for a number that is no format.
const pum_texel_info *pum_texel_find(pum_texel_format format);
// The format that a shader means by an SpvImageFormat, or NULL.
const pum_texel_info *pum_texel_find_spirv(uint32_t spirv);

// As a shader reads it: PUM_FLOAT32, PUM_INT32 or PUM_UINT32.
pum_dtype pum_texel_shader_type(const pum_texel_info *texel);
