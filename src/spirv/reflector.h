// What the two halves of reflection share. Private to this folder.
#pragma once

#include "spirv/layout.h"
#include "spirv/reflect.h"
#include "spirv/usage.h"

typedef struct pum_spv_reflector {
    const pum_spv_module *module;
    const pum_spv_op *entry;
    pum_spv_layout *layouts;
    uint8_t *usage;
    pum_arena *arena;
    pum_spv_kernel *kernel;
} pum_spv_reflector;

pum_status pum_spv_list_bindings(const pum_spv_reflector *r, pum_error *error);
