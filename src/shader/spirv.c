// The SPIR-V emitter. Drivers are tested against what glslang writes, so this follows it even where
// the specification allows something shorter: locals and counters are variables, a loop has five
// blocks, and a signed operation gets signed operands. All other integers are unsigned.
//
// This file writes what surrounds the instructions: the function and the preamble.
#include "base/numbers.h"
#include "shader/spirv_emitter.h"

enum {
    VERSION_1_0 = 0x10000,
    VERSION_1_3 = 0x10300,
};

static uint32_t emit_main(emitter *e)
{
    const pum_ir *ir = e->ir;
    for (int i = 0; i < ir->array_count; i++)
        e->arrays[i] = pum_spirv_declare_array(e, &ir->arrays[i]);
    uint32_t nothing = type_of(e, IR_VOID);
    uint32_t type = DECLARE(e, SpvOpTypeFunction, 0, nothing);
    uint32_t function = pum_spirv_define(&e->module, SPIRV_LOCALS, SpvOpFunction, nothing,
                                         SPIRV_OPERANDS(SpvFunctionControlMaskNone, type));
    pum_spirv_define(&e->module, SPIRV_LOCALS, SpvOpLabel, 0, SPIRV_NO_OPERANDS);
    for (int32_t id = 1; id < ir->code_count; id++)
        e->ids[id].result = e->code[id].op <= IR_LAST_PURE ? pum_spirv_emit_value(e, &e->code[id])
                                                           : pum_spirv_emit_statement(e, id);
    pum_spirv_write(&e->module, SPIRV_BODY, SpvOpReturn, SPIRV_NO_OPERANDS);
    pum_spirv_write(&e->module, SPIRV_BODY, SpvOpFunctionEnd, SPIRV_NO_OPERANDS);
    return function;
}

static void write_named(emitter *e, uint32_t op, spirv_operands operands, const char *name)
{
    pum_spirv_push_string(&operands, name);
    pum_spirv_write(&e->module, SPIRV_PREAMBLE, op, operands);
}

static void emit_features(emitter *e, bool rounds)
{
    const struct {
        bool needed;
        uint32_t capability;
        const char *extension;
    } features[] = {
        {true, SpvCapabilityShader},
        {e->narrows || e->matrices, SpvCapabilityFloat16},
        {e->matrices && e->ir->byte_matrices, SpvCapabilityInt8},
        {e->ir->uses[IR_DOT_BYTES], SpvCapabilityDotProductInput4x8BitPacked},
        {e->ir->uses[IR_DOT_BYTES], SpvCapabilityDotProduct, "SPV_KHR_integer_dot_product"},
        {e->ir->info.subgroups, SpvCapabilityGroupNonUniform},
        {e->ir->uses[IR_SHUFFLE_XOR], SpvCapabilityGroupNonUniformShuffle},
        {rounds, SpvCapabilityRoundingModeRTE, "SPV_KHR_float_controls"},
        {e->matrices, SpvCapabilityVulkanMemoryModel, "SPV_KHR_vulkan_memory_model"},
        {e->matrices, CAPABILITY_MATRIX, "SPV_KHR_cooperative_matrix"},
    };
    for (size_t i = 0; i < PUM_COUNT_OF(features); i++) {
        if (features[i].needed)
            WRITE(e, SPIRV_PREAMBLE, SpvOpCapability, features[i].capability);
    }
    for (size_t i = 0; i < PUM_COUNT_OF(features); i++) {
        if (features[i].needed && features[i].extension)
            write_named(e, SpvOpExtension, SPIRV_NO_OPERANDS, features[i].extension);
    }
}

static void emit_preamble(emitter *e, uint32_t function)
{
    bool rounds = e->narrows && e->ir->caps.round_to_even;
    emit_features(e, rounds);
    write_named(e, SpvOpExtInstImport, SPIRV_OPERANDS(e->glsl), "GLSL.std.450");
    WRITE(e, SPIRV_PREAMBLE, SpvOpMemoryModel, SpvAddressingModelLogical,
          e->matrices ? SpvMemoryModelVulkan : SpvMemoryModelGLSL450);

    spirv_operands entry = SPIRV_OPERANDS(SpvExecutionModelGLCompute, function);
    pum_spirv_push_string(&entry, "main");
    for (int i = 0; i < SPIRV_INPUTS; i++) {
        if (e->inputs[i])
            spirv_push(&entry, e->inputs[i]);
    }
    pum_spirv_write(&e->module, SPIRV_PREAMBLE, SpvOpEntryPoint, entry);
    WRITE(e, SPIRV_PREAMBLE, SpvOpExecutionMode, function, SpvExecutionModeLocalSize,
          (uint32_t)e->ir->info.threads, 1, 1);
    if (rounds)
        WRITE(e, SPIRV_PREAMBLE, SpvOpExecutionMode, function, SpvExecutionModeRoundingModeRTE, 16);
}

pum_status pum_ir_emit_spirv(const pum_ir *ir, pum_arena *arena, pum_error *error, pum_spirv *out)
{
    *out = (pum_spirv){0};
    PUM_TRY(pum_ir_check_finished(ir, error));
    emitter e = {
        .ir = ir,
        .matrices = ir_uses_matrices(ir),
        .narrows = ir->uses[IR_PACK_HALVES] && ir->caps.float16,
    };
    e.code = pum_ir_unpack(ir, &e.module.arena);
    e.ids = PUM_NEW(&e.module.arena, ids, ir->code_count);
    if (!e.code || !e.ids) {
        pum_arena_release(&e.module.arena);
        return pum_out_of_memory(error);
    }
    e.glsl = spirv_new_id(&e.module);
    emit_preamble(&e, emit_main(&e));
    return pum_spirv_assemble(&e.module, ir->info.subgroups ? VERSION_1_3 : VERSION_1_0, arena,
                              error, out);
}
