// Cuts the words of a module into instructions, and matches the operands of each against its form.
#include "spirv/check.h"

#include <string.h>

enum { HEADER_WORDS = 5, MAX_BOUND = 4194303 };  // The latter is one of SPIR-V's universal limits.

// The operands of one instruction, of which `next` have their role.
typedef struct matcher {
    const pum_spv_op *op;
    char *roles;
    int next;
} matcher;

static pum_status match(matcher *m, const char *letters, pum_error *error);

static pum_status match_string(matcher *m, pum_error *error)
{
    const char *text = pum_spv_string(m->op, m->next);
    REQUIRE(memchr(text, 0, 4 * (size_t)(m->op->count - m->next)), "a string has no end");
    int words = pum_spv_string_words(text);
    memset(m->roles + m->next, 's', (size_t)words);
    m->next += words;
    return PUM_OK;
}

static pum_status match_mask(matcher *m, char letter, pum_error *error)
{
    uint32_t mask = m->op->operands[m->next];
    m->roles[m->next++] = 'l';
    for (int bit = 0; bit < 32; bit++) {
        if (!(mask >> bit & 1))
            continue;
        const char *letters = pum_spv_mask_operands(letter, bit);
        REQUIRE(letters, "bit %d of the mask 0x%x is unknown", bit, mask);
        PUM_TRY(match(m, letters, error));
    }
    return PUM_OK;
}

static pum_status match(matcher *m, const char *letters, pum_error *error)
{
    for (const char *letter = letters; *letter; letter++) {
        if (*letter == '*') {
            while (m->next < m->op->count)
                PUM_TRY(match(m, letter + 1, error));
            break;
        }
        if (*letter == '?') {
            if (m->next == m->op->count)
                break;
            continue;
        }
        REQUIRE(m->next < m->op->count, "it has too few operands");
        if (*letter == 's')
            PUM_TRY(match_string(m, error));
        else if (pum_spv_mask_operands(*letter, 0))
            PUM_TRY(match_mask(m, *letter, error));
        else
            m->roles[m->next++] = *letter;
    }
    return PUM_OK;
}

// An extended instruction takes its form from its set.
static pum_status match_extended(const pum_spv_module *module, pum_spv_op *op, matcher *m,
                                 pum_error *error)
{
    REQUIRE(op->count >= 2, "it has too few operands");
    const pum_spv_op *set = pum_spv_definition(module, op->operands[0]);
    REQUIRE(set->code == SpvOpExtInstImport, "%%%u is no set of instructions", op->operands[0]);
    if (pum_spv_is_remark(module, op))
        return match(m, "dl*a", error);
    REQUIRE(op->code == SpvOpExtInst, "only a non-semantic instruction may look ahead");
    if (strcmp(pum_spv_string(set, 0), "GLSL.std.450") == 0) {
        const pum_spv_form *form = pum_spv_find_glsl_form(op->operands[1]);
        REQUIRE(form, "GLSL.std.450 has no instruction %u for compute shaders", op->operands[1]);
        op->form = form;
    }
    return match(m, op->form->operands, error);
}

static pum_status match_operands(const pum_spv_module *module, pum_spv_op *op, matcher *m,
                                 pum_error *error)
{
    if (op->code == SpvOpExtInst || op->code == SPV_OP_EXT_INST_WITH_FORWARD_REFS)
        return match_extended(module, op, m, error);
    if (op->code == SpvOpSwitch && op->count &&
        pum_spv_number_of(module, pum_spv_definition(module, op->operands[0])->type).bits == 64)
        return match(m, "IL*llL", error);
    PUM_TRY(match(m, op->form->operands, error));
    if (op->code != SpvOpSpecConstantOp)
        return PUM_OK;
    REQUIRE(pum_spv_can_specialize(op->operands[0]), "opcode %u cannot make a constant",
            op->operands[0]);
    return match(m, pum_spv_find_form(op->operands[0])->operands, error);
}

// Takes the type and the result off the front of the operands.
static pum_status take_result(pum_spv_module *module, pum_spv_op *op, pum_error *error)
{
    if (op->form->result == '-')
        return PUM_OK;
    int words = op->form->result == 'R' || op->form->result == 'T' ? 1 : 2;
    REQUIRE(op->count >= words, "it has no result");
    op->type = words == 2 ? op->operands[0] : 0;
    op->result = op->operands[words - 1];
    op->operands += words;
    op->count -= words;
    REQUIRE(op->result && op->result < module->bound, "its result %%%u is not between 1 and %u",
            op->result, module->bound - 1);
    REQUIRE(!module->definitions[op->result], "%%%u is defined twice", op->result);
    return PUM_OK;
}

static pum_status cut_op(pum_spv_module *module, pum_spv_op *op, char *roles, pum_error *error)
{
    PUM_TRY(take_result(module, op, error));
    matcher m = {op, roles + (op->operands - module->words)};
    op->roles = m.roles;
    PUM_TRY(match_operands(module, op, &m, error));
    REQUIRE(m.next == op->count, "it has too many operands");
    if (op->result)
        module->definitions[op->result] = (int)(op - module->ops) + 1;
    return PUM_OK;
}

static pum_status check_header(pum_spv_module *module, pum_error *error)
{
    const uint32_t *words = module->words;
    REQUIRE(module->word_count >= HEADER_WORDS, "the SPIR-V is shorter than its header");
    REQUIRE(words[0] != 0x03022307, "the SPIR-V has the wrong byte order for this machine");
    REQUIRE(words[0] == SpvMagicNumber,
            "this is not SPIR-V; compile source text first, as with `glslang -V`");
    module->version = words[1];
    module->bound = words[3];
    REQUIRE((words[1] & ~0xFF00u) == 0x10000 && words[1] <= 0x10600,
            "the SPIR-V has version 0x%x; 1.0 to 1.6 are known", words[1]);
    REQUIRE(words[3] && words[3] <= MAX_BOUND, "the SPIR-V claims to have %u ids", words[3]);
    REQUIRE(words[4] == 0, "the SPIR-V's header does not end in 0");
    return PUM_OK;
}

static pum_status count_ops(pum_spv_module *module, pum_error *error)
{
    for (int at = HEADER_WORDS; at < module->word_count; module->op_count++) {
        int length = (int)(module->words[at] >> 16);
        REQUIRE(length, "SPIR-V word %d: an instruction has no words", at);
        REQUIRE(length <= module->word_count - at, "SPIR-V word %d: the module is cut short", at);
        at += length;
    }
    return PUM_OK;
}

pum_status pum_spv_cut(pum_spv_module *module, pum_arena *arena, pum_error *error)
{
    PUM_TRY(check_header(module, error));
    PUM_TRY(count_ops(module, error));
    module->ops = PUM_NEW(arena, pum_spv_op, module->op_count);
    module->definitions = PUM_NEW(arena, int, module->bound);
    char *roles = PUM_NEW(arena, char, module->word_count);
    if (!module->ops || !module->definitions || !roles)
        return pum_out_of_memory(error);

    for (int i = 0, at = HEADER_WORDS; i < module->op_count; i++) {
        uint32_t code = module->words[at] & 0xFFFF, length = module->words[at] >> 16;
        pum_spv_op *op = &module->ops[i];
        *op = (pum_spv_op){(int)code, .operands = module->words + at + 1, (int)length - 1, at,
                           pum_spv_find_form(code)};
        if (!op->form)
            return pum_fail(error, PUM_UNSUPPORTED,
                            "SPIR-V word %d: opcode %u is not one that Pumice knows", at, code);
        PUM_TRY(pum_spv_locate(cut_op(module, op, roles, error), op, error));
        at += (int)length;
    }
    return PUM_OK;
}
