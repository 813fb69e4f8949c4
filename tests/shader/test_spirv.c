// The SPIR-V emitter: what a module asks of the device, and that spirv-val accepts it.
#define _POSIX_C_SOURCE 200809L

#include "kernels.h"

#include "base/numbers.h"
#include "shader/emit.h"

#include <spirv/unified1/spirv.h>

#include <stdio.h>
#include <stdlib.h>

// Consumes the kernel.
static pum_spirv emit(pum_ir *ir, pum_arena *arena)
{
    pum_error error;
    pum_spirv module;
    assert_ok(pum_ir_emit_spirv(ir, arena, &error, &module), error);
    pum_ir_destroy(ir);
    return module;
}

static int count_with_operand(pum_spirv module, SpvOp op, size_t position, uint32_t operand)
{
    int count = 0;
    for (size_t i = 5; i < module.count; i += module.words[i] >> SpvWordCountShift)
        count += (module.words[i] & SpvOpCodeMask) == op && module.words[i + position] == operand;
    return count;
}

static void plain_kernels_need_only_vulkan_1_0(void **state)
{
    (void)state;
    pum_arena arena = {0};
    pum_spirv module = emit(every_function_kernel(&plain_caps), &arena);
    assert_int_equal(module.words[1], 0x10000);
    assert_int_equal(count_with_operand(module, SpvOpCapability, 0, 2 << 16 | SpvOpCapability), 1);
    assert_int_equal(count_with_operand(module, SpvOpDecorate, 2, SpvDecorationBufferBlock), 2);
    assert_int_equal(count_with_operand(module, SpvOpDecorate, 2, SpvDecorationNonWritable), 1);
    assert_int_equal(count_with_operand(module, SpvOpExecutionMode, 3, 64), 1);
    assert_int_equal(count_with_operand(module, SpvOpDecorate, 2, SpvDecorationSpecId), 0);
    pum_arena_release(&arena);
}

static void features_are_asked_for_only_where_used(void **state)
{
    (void)state;
    pum_arena arena = {0};
    pum_spirv packs = emit(every_function_kernel(&rich_caps), &arena);
    assert_int_equal(count_with_operand(packs, SpvOpCapability, 1, SpvCapabilityFloat16), 1);
    assert_int_equal(
        count_with_operand(packs, SpvOpExecutionMode, 2, SpvExecutionModeRoundingModeRTE), 1);

    pum_spirv loops = emit(control_kernel(&rich_caps), &arena);
    assert_int_equal(count_with_operand(loops, SpvOpCapability, 1, SpvCapabilityFloat16), 0);
    assert_int_equal(count_with_operand(loops, SpvOpLoopMerge, 3, SpvLoopControlDontUnrollMask), 2);

    pum_spirv shuffles = emit(shuffle_kernel(), &arena), tiles = emit(matrix_kernel(), &arena);
    assert_int_equal(shuffles.words[1], 0x10300);
    assert_int_equal(count_with_operand(shuffles, SpvOpMemoryModel, 2, SpvMemoryModelVulkan), 0);
    assert_int_equal(count_with_operand(tiles, SpvOpMemoryModel, 2, SpvMemoryModelVulkan), 1);
    pum_arena_release(&arena);
}

static void validate(pum_ir *ir)
{
    // The shell expands the variable itself, so the path may hold any character.
    const char *command = pum_ir_get_info(ir)->subgroups
                              ? "\"$PUMICE_SPIRV_VAL\" --target-env vulkan1.1 -"
                              : "\"$PUMICE_SPIRV_VAL\" --target-env vulkan1.0 -";
    pum_arena arena = {0};
    pum_spirv module = emit(ir, &arena);
    FILE *validator = popen(command, "w");
    assert_non_null(validator);
    assert_int_equal(fwrite(module.words, 4, module.count, validator), module.count);
    assert_int_equal(pclose(validator), 0);
    pum_arena_release(&arena);
}

static void modules_are_valid(void **state)
{
    (void)state;
    const char *program = getenv("PUMICE_SPIRV_VAL");
    if (!program || !*program)
        skip();
    pum_caps truncating = rich_caps;
    truncating.round_to_even = false;
    const pum_caps *devices[] = {&plain_caps, &truncating, &rich_caps};
    for (size_t i = 0; i < PUM_COUNT_OF(devices); i++) {
        validate(every_function_kernel(devices[i]));
        validate(control_kernel(devices[i]));
    }
    validate(shuffle_kernel());
    validate(matrix_kernel());

    pum_ir *empty = start_kernel(1, 1);
    finish_kernel(empty);
    validate(empty);
}

static void the_samples_hold_every_operation(void **state)
{
    (void)state;
    pum_ir *samples[] = {every_function_kernel(&rich_caps), control_kernel(&plain_caps),
                         shuffle_kernel(), matrix_kernel()};
    for (int op = 0; op < IR_OP_COUNT; op++) {
        int count = 0;
        for (size_t i = 0; i < PUM_COUNT_OF(samples); i++)
            count += count_op(samples[i], op);
        // Only the builder knows assumptions.
        if ((count == 0) != (op == IR_ASSUME))
            fail_msg("operation %d occurs %d times", op, count);
    }
    for (size_t i = 0; i < PUM_COUNT_OF(samples); i++)
        pum_ir_destroy(samples[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_kernels_need_only_vulkan_1_0),
        cmocka_unit_test(features_are_asked_for_only_where_used),
        cmocka_unit_test(modules_are_valid),
        cmocka_unit_test(the_samples_hold_every_operation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
