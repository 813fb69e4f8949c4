// Writes a changed copy of a module, in pieces that grow independently. Running out of memory is
// sticky. Private to this folder.
#pragma once

#include "spirv/module.h"

// In the order in which they are joined.
typedef enum pum_spv_piece {
    SPV_PIECE_CAPABILITIES,
    SPV_PIECE_EXTENSIONS,
    SPV_PIECE_PREAMBLE,  // Up to the last decoration.
    SPV_PIECE_SCALARS,   // Types and constants that any declaration can use.
    SPV_PIECE_DECLARATIONS,
    SPV_PIECE_ADDITIONS,  // Declarations that need the module's own.
    SPV_PIECE_CODE,
    SPV_PIECE_FUNCTIONS,
    SPV_PIECE_COUNT
} pum_spv_piece;

typedef struct pum_spv_editor {
    const pum_spv_module *module;
    pum_arena arena;
    struct {
        uint32_t *words;
        size_t count;
    } pieces[SPV_PIECE_COUNT];
    uint32_t bound;
    bool failed;
} pum_spv_editor;

// The words of an instruction after its first.
typedef struct pum_spv_list {
    const uint32_t *words;
    int count;
} pum_spv_list;

#define SPV_LIST(...)                                                                              \
    ((pum_spv_list){(uint32_t[]){__VA_ARGS__},                                                     \
                    sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t)})
#define SPV_NOTHING ((pum_spv_list){0})

static inline pum_spv_list pum_spv_words_of(const pum_spv_module *module, const pum_spv_op *op)
{
    return (pum_spv_list){module->words + op->at + 1, (int)(module->words[op->at] >> 16) - 1};
}

// Writes an instruction whose words are those of both lists.
void pum_spv_put(pum_spv_editor *e, pum_spv_piece piece, int code, pum_spv_list first,
                 pum_spv_list second);

// The same with a new result, which it returns. `type` is 0 if it has none.
uint32_t pum_spv_add(pum_spv_editor *e, pum_spv_piece piece, int code, uint32_t type,
                     pum_spv_list operands);

// The id of a type that SPIR-V allows only once, declared in `piece` unless that or the module has
// it. The module's scalar types must have been moved to SPV_PIECE_SCALARS.
uint32_t pum_spv_unique_type(pum_spv_editor *e, pum_spv_piece piece, int code,
                             pum_spv_list operands);

// These add what the module does not declare yet.
void pum_spv_require(pum_spv_editor *e, uint32_t capability);
void pum_spv_require_extension(pum_spv_editor *e, const char *name);

// Joins the pieces, reads them as a module, and releases the editor.
pum_status pum_spv_finish_editing(pum_spv_editor *e, pum_arena *arena, pum_error *error,
                                  pum_spv_module *out);
