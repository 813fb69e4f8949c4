// The steps of reading a module, in their order. Each relies on those before it. Private to this
// folder.
#pragma once

#include "spirv/grammar.h"
#include "spirv/types.h"

// Returns from a function that has an `error`, unless `condition` holds.
#define REQUIRE(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return pum_fail(error, PUM_BAD_MODEL, __VA_ARGS__);                                    \
    } while (0)

// Whether `op` is a name or a decoration, and whether that is of a struct's member.
static inline bool pum_spv_is_note(const pum_spv_op *op)
{
    return op->form->section == SPV_NAMES || op->form->section == SPV_DECORATIONS;
}

static inline bool pum_spv_is_of_member(const pum_spv_op *op)
{
    return op->code == SpvOpMemberName || op->code == SpvOpMemberDecorate ||
           op->code == SpvOpMemberDecorateString;
}

// Puts the place of `op` before the message, if `status` is a failure. Returns `status`.
pum_status pum_spv_locate(pum_status status, const pum_spv_op *op, pum_error *error);

// Fills in the instructions and definitions. Each operand gets its role, but no id is followed.
pum_status pum_spv_cut(pum_spv_module *module, pum_arena *arena, pum_error *error);

pum_status pum_spv_sort_notes(pum_spv_module *module, pum_arena *arena, pum_error *error);

// These see one instruction after another.
pum_status pum_spv_check_operands(const pum_spv_module *module, const pum_spv_op *op,
                                  pum_error *error);
void pum_spv_fold(const pum_spv_module *module, pum_spv_op *op);
pum_status pum_spv_check_declaration(const pum_spv_module *module, const pum_spv_op *op,
                                     pum_error *error);
pum_status pum_spv_check_preamble(const pum_spv_module *module, const pum_spv_op *op,
                                  pum_error *error);
pum_status pum_spv_check_instruction(const pum_spv_module *module, const pum_spv_op *op,
                                     pum_error *error);
pum_status pum_spv_check_image_op(const pum_spv_module *module, const pum_spv_op *op,
                                  pum_error *error);

// The order of the sections, and the shape of each function and graph.
pum_status pum_spv_check_structure(const pum_spv_module *module, pum_error *error);

// The branches of a function whose shape has been checked, and where its ids are used. `end` is its
// OpFunctionEnd.
pum_status pum_spv_check_flow(const pum_spv_module *module, const pum_spv_op *function,
                              const pum_spv_op *end, pum_error *error);
