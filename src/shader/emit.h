// The two languages in which a finished kernel can be written out. In both, the entry point is
// "main" and binding i is storage buffer i of set 0.
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "shader/ir.h"

typedef struct pum_spirv {
    const uint32_t *words;
    size_t count;
} pum_spirv;

// SPIR-V 1.0 for Vulkan 1.0, or 1.3 if the kernel uses subgroups. The words lie in `arena`.
pum_status pum_ir_emit_spirv(const pum_ir *ir, pum_arena *arena, pum_error *error, pum_spirv *out);

// Appends to `out`. Matrices are written as in the subgroup-matrix proposal for WebGPU.
pum_status pum_ir_print_wgsl(const pum_ir *ir, pum_error *error, pum_text *out);
