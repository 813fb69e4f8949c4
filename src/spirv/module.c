// Reading runs the steps of check.h. Names and decorations are then found by binary search.
#include "base/numbers.h"
#include "spirv/check.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_BYTES = 1 << 30 };

#define NAME UINT32_MAX  // As the kind of a note.

typedef struct pum_spv_note {
    uint32_t id;
    int member;
    uint32_t kind;
    const uint32_t *operand;  // NULL if it has none.
} note;

const pum_spv_op *pum_spv_definition(const pum_spv_module *module, uint32_t id)
{
    static const pum_spv_form no_form = {.result = '-'};
    static const pum_spv_op nothing = {.form = &no_form};
    int position = id < module->bound ? module->definitions[id] : 0;
    return position ? &module->ops[position - 1] : &nothing;
}

int pum_spv_string_words(const char *text)
{
    return (int)(strlen(text) / 4 + 1);
}

// Names and decorations ---------------------------------------------------------------------------

static int compare_notes(const void *first, const void *second)
{
    const note *a = first, *b = second;
    if (a->id != b->id)
        return a->id < b->id ? -1 : 1;
    if (a->member != b->member)
        return a->member < b->member ? -1 : 1;
    return (a->kind > b->kind) - (a->kind < b->kind);
}

static note make_note(const pum_spv_op *op)
{
    int next = 1;
    note made = {op->operands[0], PUM_SPV_WHOLE, NAME};
    if (pum_spv_is_of_member(op))
        made.member = (int)pum_min(op->operands[next++], INT32_MAX);
    if (op->form->section == SPV_DECORATIONS)
        made.kind = (uint32_t)pum_min(op->operands[next++], NAME - 1);
    made.operand = next < op->count ? op->operands + next : NULL;
    return made;
}

pum_status pum_spv_sort_notes(pum_spv_module *module, pum_arena *arena, pum_error *error)
{
    int count = 0;
    for (int i = 0; i < module->op_count; i++)
        count += pum_spv_is_note(&module->ops[i]);
    note *notes = module->notes = PUM_NEW(arena, note, count);
    if (!notes)
        return pum_out_of_memory(error);
    for (int i = 0; i < module->op_count; i++)
        if (pum_spv_is_note(&module->ops[i]))
            notes[module->note_count++] = make_note(&module->ops[i]);
    qsort(notes, (size_t)count, sizeof *notes, compare_notes);

    // The driver might believe the one of two that reflection did not.
    for (const note *n = notes + 1; n < notes + count; n++)
        REQUIRE(compare_notes(n - 1, n) || n->kind > SpvDecorationAlignment || !n->operand ||
                    (n[-1].operand && *n[-1].operand == *n->operand),
                "SPIR-V: %%%u has decoration %u twice, with different values", n->id, n->kind);
    return PUM_OK;
}

static const note *find_note(const pum_spv_module *module, note wanted)
{
    return bsearch(&wanted, module->notes, (size_t)module->note_count, sizeof wanted,
                   compare_notes);
}

const char *pum_spv_name(const pum_spv_module *module, uint32_t id, int member)
{
    const note *found = find_note(module, (note){id, member, NAME});
    return found ? (const char *)found->operand : "";
}

bool pum_spv_decoration(const pum_spv_module *module, uint32_t id, int member, uint32_t decoration,
                        uint32_t *out)
{
    const note *found = find_note(module, (note){id, member, decoration});
    if (found && out)
        *out = found->operand ? *found->operand : 0;
    return found;
}

// Reading -----------------------------------------------------------------------------------------

bool pum_spv_has_capability(const pum_spv_module *module, uint32_t capability)
{
    for (int i = 0; i < module->op_count && module->ops[i].code == SpvOpCapability; i++)
        if (module->ops[i].operands[0] == capability)
            return true;
    return false;
}

pum_status pum_spv_locate(pum_status status, const pum_spv_op *op, pum_error *error)
{
    if (status != PUM_OK)
        pum_error_prefix(error, "SPIR-V word %d (%s): ", op->at, op->form->name);
    return status;
}

static pum_status check_op(const pum_spv_module *module, pum_spv_op *op, pum_error *error)
{
    PUM_TRY(pum_spv_check_operands(module, op, error));
    PUM_TRY(pum_spv_check_declaration(module, op, error));
    pum_spv_fold(module, op);
    PUM_TRY(pum_spv_check_preamble(module, op, error));
    PUM_TRY(pum_spv_check_instruction(module, op, error));
    return pum_spv_check_image_op(module, op, error);
}

pum_status pum_spv_read(pum_bytes bytes, pum_arena *arena, pum_error *error, pum_spv_module *out)
{
    REQUIRE(bytes.size % 4 == 0,
            "this is not SPIR-V, or it is cut short: %zu bytes are not whole words", bytes.size);
    REQUIRE(bytes.size <= MAX_BYTES, "the SPIR-V is larger than %d bytes", MAX_BYTES);
    *out =
        (pum_spv_module){pum_arena_copy(arena, bytes.data, bytes.size, 1), (int)(bytes.size / 4)};
    if (!out->words)
        return pum_out_of_memory(error);
    PUM_TRY(pum_spv_cut(out, arena, error));
    PUM_TRY(pum_spv_sort_notes(out, arena, error));
    for (pum_spv_op *op = out->ops; op < out->ops + out->op_count; op++)
        PUM_TRY(pum_spv_locate(check_op(out, op, error), op, error));
    return pum_spv_check_structure(out, error);
}
