// The form of each instruction, in letters. Private to this folder.
//
// Results    -  none            R  an id without a type    T  a type      C  a constant
//            *  any value       +  one that may be void    p  a pointer
//            f i u b  scalars or vectors of floats, integers, unsigned integers, booleans
//            F I B    a scalar of those     n  floats or integers     g  those, or booleans
//
// Operands   l  a literal       s  a string      L  a label      t  a type      c  a constant
//            a  any id, even a later one         d  any earlier id
//            v  any value       p  a pointer     P  a pointer to the result's type
//            =  a value of the result's type     e  one of the type of its components
//            <  one of the previous operand's type
//            f i b  floats, integers or booleans, as many as the result has
//            w  integers as many and as wide as the result's; ~ as the previous operand's
//            y j    any number of floats or integers        F I B  a scalar
//            S  a constant scope       O  constant memory semantics
//            M X Z K H  a mask of memory, image, tensor, loop or other controls, and its operands
//            ?  what follows may be left out                *  what follows repeats, or is absent
#pragma once

#include "spirv/module.h"

// In the order in which a module holds them.
typedef enum pum_spv_section {
    SPV_CAPABILITIES,
    SPV_EXTENSIONS,
    SPV_IMPORTS,
    SPV_MEMORY_MODEL,
    SPV_ENTRY_POINTS,
    SPV_MODES,
    SPV_SOURCES,
    SPV_NAMES,
    SPV_PROCESSES,
    SPV_DECORATIONS,
    SPV_DECLARATIONS,
    SPV_CODE,
    SPV_EITHER,  // Of the last two.
} pum_spv_section;

typedef struct pum_spv_form {
    uint16_t code;
    uint16_t capability;  // That it needs, or 0.
    uint8_t section;
    char result;
    const char *name, *operands;
} pum_spv_form;

// NULL if there is none.
const pum_spv_form *pum_spv_find_form(uint32_t code);
const pum_spv_form *pum_spv_find_glsl_form(uint32_t number);

// The operands that a bit adds to the mask with this letter. NULL if there is no such bit.
const char *pum_spv_mask_operands(char letter, int bit);

static inline bool pum_spv_is_id(char role)
{
    return role != 'l' && role != 's';
}
