// What the parts of the SPIR-V emitter share: its state, and the ids of types, constants and
// variables. Private to this folder.
#pragma once

#include "shader/code.h"
#include "shader/spirv_module.h"

// SPV_KHR_cooperative_matrix, which Debian 12's headers lack.
enum {
    CAPABILITY_MATRIX = 6022,
    OP_TYPE_MATRIX = 4456,
    OP_MATRIX_LOAD = 4457,
    OP_MATRIX_STORE = 4458,
    OP_MATRIX_MUL_ADD = 4459,
    MATRIX_ROW_MAJOR = 0,
    MATRIX_COLUMN_MAJOR = 1,
    MATRIX_USE_A = 0,
    MATRIX_USE_B = 1,
    MATRIX_USE_SUM = 2,
    MATRIX_ALL_SIGNED = 0xF,
};

// The operations from IR_GROUP_ID on that read a built-in variable.
#define SPIRV_INPUTS (IR_LANE_ID - IR_GROUP_ID + 1)

// The ids that belong to an instruction of the kernel.
typedef struct ids {
    uint32_t result;
    uint32_t merge;                  // Of a loop or a branch.
    uint32_t header, step, counter;  // Of a loop.
} ids;

typedef struct emitter {
    spirv_module module;
    const pum_ir *ir;
    const ir_instruction *code;
    ids *ids;
    uint32_t glsl;
    uint32_t types[IR_MATRIX_SUM + 1];
    uint32_t inputs[SPIRV_INPUTS];
    uint32_t slice;  // The push constants of a sliced kernel.
    uint32_t arrays[PUM_IR_MAX_BINDINGS + IR_MAX_SHARED_ARRAYS];
    bool matrices;  // They need the Vulkan memory model.
    bool narrows;   // Through the 16-bit float type.
} emitter;

#define WRITE(e, section, op, ...)                                                                 \
    pum_spirv_write(&(e)->module, section, op, SPIRV_OPERANDS(__VA_ARGS__))
#define DECLARE(e, op, type, ...)                                                                  \
    pum_spirv_declare(&(e)->module, op, type, SPIRV_OPERANDS(__VA_ARGS__))
#define DECORATE(e, ...) WRITE(e, SPIRV_DECORATIONS, SpvOpDecorate, __VA_ARGS__)
#define STATEMENT(e, op, ...) WRITE(e, SPIRV_BODY, op, __VA_ARGS__)
#define VALUE(e, op, type, ...)                                                                    \
    pum_spirv_define(&(e)->module, SPIRV_BODY, op, type, SPIRV_OPERANDS(__VA_ARGS__))

// spirv_types.c
uint32_t pum_spirv_declare_type(emitter *e, ir_type type);
uint32_t pum_spirv_matrix_element(emitter *e, bool of_sums);
uint32_t pum_spirv_declare_array(emitter *e, const ir_array_info *array);

// spirv_values.c, for an operation up to IR_LAST_PURE, and spirv_statements.c, for any other. Each
// gives the result, or 0.
uint32_t pum_spirv_emit_value(emitter *e, const ir_instruction *instruction);
uint32_t pum_spirv_emit_statement(emitter *e, int32_t id);

static inline uint32_t type_of(emitter *e, ir_type type)
{
    if (!e->types[type])
        e->types[type] = pum_spirv_declare_type(e, type);
    return e->types[type];
}

static inline uint32_t signed_type(emitter *e)
{
    return DECLARE(e, SpvOpTypeInt, 0, 32, 1);
}

static inline uint32_t vector_type(emitter *e, uint32_t element, uint32_t count)
{
    return DECLARE(e, SpvOpTypeVector, 0, element, count);
}

static inline uint32_t pointer_type(emitter *e, SpvStorageClass storage, uint32_t type)
{
    return DECLARE(e, SpvOpTypePointer, 0, storage, type);
}

static inline uint32_t value_of(emitter *e, ir_val value)
{
    if (!ir_is_constant(value))
        return e->ids[value.id].result;
    uint32_t type = type_of(e, value.type);
    if (value.type != IR_BOOL)
        return DECLARE(e, SpvOpConstant, type, (uint32_t)value.i);
    return pum_spirv_declare(&e->module, value.i ? SpvOpConstantTrue : SpvOpConstantFalse, type,
                             SPIRV_NO_OPERANDS);
}

static inline uint32_t constant(emitter *e, int64_t value)
{
    return value_of(e, ir_int(value));
}

static inline uint32_t signed_value_of(emitter *e, ir_val value)
{
    uint32_t type = signed_type(e);
    return ir_is_constant(value) ? DECLARE(e, SpvOpConstant, type, (uint32_t)value.i)
                                 : VALUE(e, SpvOpBitcast, type, value_of(e, value));
}

static inline uint32_t variable(emitter *e, SpvStorageClass storage, uint32_t type)
{
    spirv_section section = storage == SpvStorageClassFunction ? SPIRV_LOCALS : SPIRV_DECLARATIONS;
    return pum_spirv_define(&e->module, section, SpvOpVariable, pointer_type(e, storage, type),
                            SPIRV_OPERANDS(storage));
}

// SPIR-V 1.0 has no storage class for storage buffers, and marks their structs instead.
static inline SpvStorageClass storage_of(const emitter *e, const ir_array_info *array)
{
    if (array->shared)
        return SpvStorageClassWorkgroup;
    return e->ir->info.subgroups ? SpvStorageClassStorageBuffer : SpvStorageClassUniform;
}
