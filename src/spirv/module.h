// A SPIR-V module that someone else wrote, cut into instructions and checked.
//
// Once a module has been read, each instruction is one that grammar.c lists and has the operands
// that it says; each id among them is defined, and is a type, a constant, a value or a label as the
// instruction demands. So its readers index operands and follow ids without checking again.
#pragma once

#include "base/arena.h"
#include "base/file.h"
#include "spirv/numbers.h"

typedef struct pum_spv_op {
    int code;                  // An SpvOp, or one of numbers.h.
    uint32_t type, result;     // 0 if it has none.
    const uint32_t *operands;  // The words after those.
    int count;
    int at;  // The index of its first word.
    const struct pum_spv_form *form;
    const char *roles;  // For each operand, its letter in grammar.h.

    // A scalar constant's bits, zero-extended. Those that depend on specialisation are known too,
    // unless they are computed from floats.
    bool known;
    uint64_t value;
} pum_spv_op;

typedef struct pum_spv_module {
    uint32_t *words;  // A copy, which is aligned.
    int word_count;
    uint32_t version;  // 0x10300 for 1.3.
    uint32_t bound;    // Above all ids.

    pum_spv_op *ops;
    int op_count;
    int *definitions;  // For each id, its index in `ops` plus one, or 0.

    struct pum_spv_note *notes;  // Names and decorations, sorted.
    int note_count;
} pum_spv_module;

// All that the module holds lies in `arena`. A malformed one is PUM_BAD_MODEL, and one with an
// instruction that no compute shader or graph should need is PUM_UNSUPPORTED.
pum_status pum_spv_read(pum_bytes bytes, pum_arena *arena, pum_error *error, pum_spv_module *out);

// Never NULL: what is not defined, such as id 0, is an OpNop without operands.
const pum_spv_op *pum_spv_definition(const pum_spv_module *module, uint32_t id);

// The definition of the type of `id`.
static inline const pum_spv_op *pum_spv_type_of(const pum_spv_module *module, uint32_t id)
{
    return pum_spv_definition(module, pum_spv_definition(module, id)->type);
}

// The string that starts at an operand. The next operand is pum_spv_string_words() further on.
static inline const char *pum_spv_string(const pum_spv_op *op, int operand)
{
    return (const char *)(op->operands + operand);
}

int pum_spv_string_words(const char *text);

// Such as "OpLoad".
const char *pum_spv_op_name(int code);

bool pum_spv_has_capability(const pum_spv_module *module, uint32_t capability);

// Names and decorations ---------------------------------------------------------------------------

#define PUM_SPV_WHOLE (-1)  // As a `member`: the id itself, and no member of its struct.

// "" if there is none.
const char *pum_spv_name(const pum_spv_module *module, uint32_t id, int member);

// Whether `id` has an SpvDecoration. If so its first operand, or 0, goes to `out` unless NULL.
bool pum_spv_decoration(const pum_spv_module *module, uint32_t id, int member, uint32_t decoration,
                        uint32_t *out);

static inline bool pum_spv_is(const pum_spv_module *module, uint32_t id, uint32_t decoration)
{
    return pum_spv_decoration(module, id, PUM_SPV_WHOLE, decoration, NULL);
}

// Constants ---------------------------------------------------------------------------------------

// The value of a constant integer or boolean, whose sign is its type's. False for anything else.
bool pum_spv_integer(const pum_spv_module *module, uint32_t id, int64_t *out);

// A constituent of a composite or replicated constant. An OpNop if there is none, as in a null one.
const pum_spv_op *pum_spv_constant_part(const pum_spv_module *module, const pum_spv_op *whole,
                                        uint32_t index);

// Whether `op` is a constant that can be specialised, and its SpecId.
bool pum_spv_spec_id(const pum_spv_module *module, const pum_spv_op *op, uint32_t *out);

// Gives the specialisation constant with this SpecId another default, in the module's own words, so
// that a driver needs no VkSpecializationInfo. `bits` are those of its type; a boolean's are 0
// or 1.
void pum_spv_specialize(pum_spv_module *module, uint32_t spec_id, uint64_t bits);
