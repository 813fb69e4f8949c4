// A SPIR-V module under construction: sections of words that grow independently, with types and
// constants declared once. Running out of memory is sticky. Private to this folder.
#pragma once

#include "shader/emit.h"

#include <spirv/unified1/spirv.h>

// In the order in which a module holds them.
typedef enum spirv_section {
    SPIRV_PREAMBLE,
    SPIRV_DECORATIONS,
    SPIRV_DECLARATIONS,
    SPIRV_LOCALS,  // The start of the function, where all its variables must stand.
    SPIRV_BODY,
    SPIRV_SECTION_COUNT
} spirv_section;

typedef struct spirv_words {
    uint32_t *data;
    size_t count, capacity;
} spirv_words;

// A zeroed one is empty.
typedef struct spirv_module {
    spirv_words sections[SPIRV_SECTION_COUNT];
    uint32_t last_id;
    pum_arena arena;
    struct spirv_declaration *declared;  // A hash table.
    size_t declared_count, declared_capacity;
    bool failed;
} spirv_module;

// The operands of one instruction.
typedef struct spirv_operands {
    int count;
    uint32_t words[12];
} spirv_operands;

#define SPIRV_OPERANDS(...)                                                                        \
    ((spirv_operands){sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t), {__VA_ARGS__}})
#define SPIRV_NO_OPERANDS ((spirv_operands){0})

static inline void spirv_push(spirv_operands *operands, uint32_t word)
{
    operands->words[operands->count++] = word;
}

static inline uint32_t spirv_new_id(spirv_module *module)
{
    return ++module->last_id;
}

void pum_spirv_push_string(spirv_operands *operands, const char *text);

// Writes an instruction as it is.
void pum_spirv_write(spirv_module *module, spirv_section section, uint32_t op,
                     spirv_operands operands);

// Writes an instruction with a new result, which it returns. `type` is 0 if it has none.
uint32_t pum_spirv_define(spirv_module *module, spirv_section section, uint32_t op, uint32_t type,
                          spirv_operands operands);

// The same for a type or a constant, unless an equal one has been declared.
uint32_t pum_spirv_declare(spirv_module *module, uint32_t op, uint32_t type,
                           spirv_operands operands);

// Joins the sections into words that lie in `arena`, and releases the module.
pum_status pum_spirv_assemble(spirv_module *module, uint32_t version, pum_arena *arena,
                              pum_error *error, pum_spirv *out);
