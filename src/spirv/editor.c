// Nothing here is checked: the result is read like any module.
#include "spirv/editor.h"

#include <string.h>

enum { HEADER_WORDS = 5, BOUND_AT = 3 };

static void append(pum_spv_editor *e, pum_spv_piece piece, pum_spv_list list)
{
    for (int i = 0; i < list.count && !e->failed; i++) {
        uint32_t *words = pum_arena_grow(&e->arena, e->pieces[piece].words, e->pieces[piece].count,
                                         sizeof *words);
        e->failed = !words;
        if (words) {
            e->pieces[piece].words = words;
            words[e->pieces[piece].count++] = list.words[i];
        }
    }
}

void pum_spv_put(pum_spv_editor *e, pum_spv_piece piece, int code, pum_spv_list first,
                 pum_spv_list second)
{
    append(e, piece, SPV_LIST((uint32_t)(1 + first.count + second.count) << 16 | (uint32_t)code));
    append(e, piece, first);
    append(e, piece, second);
}

uint32_t pum_spv_add(pum_spv_editor *e, pum_spv_piece piece, int code, uint32_t type,
                     pum_spv_list operands)
{
    uint32_t id = e->bound++;
    pum_spv_put(e, piece, code, type ? SPV_LIST(type, id) : SPV_LIST(id), operands);
    return id;
}

// The instruction among `count` words that has this code, `skipped` words and then `operands`.
static const uint32_t *find(const uint32_t *words, size_t count, int code, int skipped,
                            pum_spv_list operands)
{
    uint32_t first = (uint32_t)(1 + skipped + operands.count) << 16 | (uint32_t)code;
    size_t bytes = (size_t)operands.count * sizeof *words;
    for (size_t at = 0; at < count && (words[at] & 0xFFFF) != SpvOpFunction; at += words[at] >> 16)
        if (words[at] == first &&
            (!bytes || memcmp(words + at + 1 + skipped, operands.words, bytes) == 0))
            return words + at;
    return NULL;
}

static const uint32_t *find_anywhere(const pum_spv_editor *e, pum_spv_piece piece, int code,
                                     int skipped, pum_spv_list operands)
{
    const uint32_t *found =
        find(e->module->words + HEADER_WORDS, (size_t)e->module->word_count - HEADER_WORDS, code,
             skipped, operands);
    return found || e->failed
               ? found
               : find(e->pieces[piece].words, e->pieces[piece].count, code, skipped, operands);
}

uint32_t pum_spv_unique_type(pum_spv_editor *e, pum_spv_piece piece, int code,
                             pum_spv_list operands)
{
    const uint32_t *found = find_anywhere(e, piece, code, 1, operands);
    return found ? found[1] : pum_spv_add(e, piece, code, 0, operands);
}

void pum_spv_require(pum_spv_editor *e, uint32_t capability)
{
    if (!find_anywhere(e, SPV_PIECE_CAPABILITIES, SpvOpCapability, 0, SPV_LIST(capability)))
        pum_spv_put(e, SPV_PIECE_CAPABILITIES, SpvOpCapability, SPV_LIST(capability), SPV_NOTHING);
}

void pum_spv_require_extension(pum_spv_editor *e, const char *name)
{
    uint32_t words[16] = {0};
    memcpy(words, name, strlen(name) + 1);
    pum_spv_list text = {words, pum_spv_string_words(name)};
    if (!find_anywhere(e, SPV_PIECE_EXTENSIONS, SpvOpExtension, 0, text))
        pum_spv_put(e, SPV_PIECE_EXTENSIONS, SpvOpExtension, text, SPV_NOTHING);
}

pum_status pum_spv_finish_editing(pum_spv_editor *e, pum_arena *arena, pum_error *error,
                                  pum_spv_module *out)
{
    size_t count = HEADER_WORDS;
    for (int i = 0; i < SPV_PIECE_COUNT; i++)
        count += e->pieces[i].count;
    uint32_t *words = e->failed ? NULL : PUM_NEW(&e->arena, uint32_t, count), *next = words;
    if (words) {
        memcpy(words, e->module->words, HEADER_WORDS * sizeof *words);
        words[BOUND_AT] = e->bound;
        next += HEADER_WORDS;
    }
    for (int i = 0; words && i < SPV_PIECE_COUNT; next += e->pieces[i++].count)
        if (e->pieces[i].count)
            memcpy(next, e->pieces[i].words, e->pieces[i].count * sizeof *words);
    pum_bytes bytes = {(const uint8_t *)words, count * sizeof *words};
    pum_status status = words ? pum_spv_read(bytes, arena, error, out) : pum_out_of_memory(error);
    pum_arena_release(&e->arena);
    return status;
}
