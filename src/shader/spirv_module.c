// The binary form of SPIR-V. Knows nothing of the kernel IR.
#include "shader/spirv_module.h"

#include <stdlib.h>
#include <string.h>

typedef struct spirv_declaration {
    uint32_t id;  // 0 in a free slot.
    pum_hash hash;
} spirv_declaration;

void pum_spirv_push_string(spirv_operands *operands, const char *text)
{
    size_t length = strlen(text);
    for (size_t i = 0; i <= length; i++) {
        if (i % 4 == 0)
            spirv_push(operands, 0);
        operands->words[operands->count - 1] |= (uint32_t)(uint8_t)text[i] << (8 * (i % 4));
    }
}

// Room for `count` more words, or NULL.
static uint32_t *extend(spirv_module *module, spirv_section section, size_t count)
{
    spirv_words *words = &module->sections[section];
    if (words->count + count > words->capacity) {
        size_t capacity = 2 * words->capacity + 256;
        uint32_t *data = realloc(words->data, capacity * sizeof *data);
        if (!data) {
            module->failed = true;
            return NULL;
        }
        words->data = data;
        words->capacity = capacity;
    }
    words->count += count;
    return words->data + words->count - count;
}

// `type` and `id` are left out where they are 0.
static void write_instruction(spirv_module *module, spirv_section section, uint32_t op,
                              uint32_t type, uint32_t id, const spirv_operands *operands)
{
    uint32_t count = 1u + (type != 0) + (id != 0) + (uint32_t)operands->count;
    uint32_t *words = extend(module, section, count);
    if (!words)
        return;
    *words++ = count << SpvWordCountShift | op;
    if (type)
        *words++ = type;
    if (id)
        *words++ = id;
    memcpy(words, operands->words, (size_t)operands->count * sizeof *words);
}

void pum_spirv_write(spirv_module *module, spirv_section section, uint32_t op,
                     spirv_operands operands)
{
    write_instruction(module, section, op, 0, 0, &operands);
}

uint32_t pum_spirv_define(spirv_module *module, spirv_section section, uint32_t op, uint32_t type,
                          spirv_operands operands)
{
    uint32_t id = spirv_new_id(module);
    write_instruction(module, section, op, type, id, &operands);
    return id;
}

static spirv_declaration *find_slot(spirv_declaration *table, size_t capacity, pum_hash hash)
{
    for (size_t i = (size_t)hash.low;; i++) {
        spirv_declaration *slot = &table[i & (capacity - 1)];
        if (slot->id == 0 || pum_hash_equal(slot->hash, hash))
            return slot;
    }
}

static bool grow_table(spirv_module *module)
{
    size_t capacity = module->declared ? 4 * module->declared_capacity : 256;
    spirv_declaration *table = PUM_NEW(&module->arena, spirv_declaration, capacity);
    if (!table)
        return false;
    for (size_t i = 0; module->declared && i < module->declared_capacity; i++) {
        if (module->declared[i].id)
            *find_slot(table, capacity, module->declared[i].hash) = module->declared[i];
    }
    module->declared = table;
    module->declared_capacity = capacity;
    return true;
}

uint32_t pum_spirv_declare(spirv_module *module, uint32_t op, uint32_t type,
                           spirv_operands operands)
{
    if (2 * module->declared_count >= module->declared_capacity && !grow_table(module)) {
        module->failed = true;
        return 0;
    }
    pum_hash hash = pum_hash_bytes((pum_hash){op, type}, operands.words,
                                   (size_t)operands.count * sizeof operands.words[0]);
    spirv_declaration *slot = find_slot(module->declared, module->declared_capacity, hash);
    if (slot->id == 0) {
        slot->id = pum_spirv_define(module, SPIRV_DECLARATIONS, op, type, operands);
        slot->hash = hash;
        module->declared_count++;
    }
    return slot->id;
}

pum_status pum_spirv_assemble(spirv_module *module, uint32_t version, pum_arena *arena,
                              pum_error *error, pum_spirv *out)
{
    const uint32_t header[] = {SpvMagicNumber, version, 0, module->last_id + 1, 0};
    size_t count = sizeof header / sizeof header[0];
    size_t total = count;
    for (int i = 0; i < SPIRV_SECTION_COUNT; i++)
        total += module->sections[i].count;

    uint32_t *words = module->failed ? NULL : PUM_NEW(arena, uint32_t, total);
    if (words)
        memcpy(words, header, sizeof header);
    for (int i = 0; i < SPIRV_SECTION_COUNT; i++) {
        const spirv_words *section = &module->sections[i];
        if (words && section->data)
            memcpy(words + count, section->data, section->count * sizeof *words);
        count += section->count;
        free(section->data);
    }
    pum_arena_release(&module->arena);
    *out = (pum_spirv){words, words ? total : 0};
    return words ? PUM_OK : pum_out_of_memory(error);
}
