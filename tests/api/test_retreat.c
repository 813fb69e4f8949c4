// A driver that refuses kernels, by what their SPIR-V holds.

#include "api/client.h"
#include "api/objects.h"
#include "gpu/vulkan/device.h"

#include <spirv/unified1/spirv.h>
#include <stdio.h>

#define MATRICES 6022  // The capability, which older headers lack.

static const char model[] = "7767517\n3 3\nInput in 0 1 data\n"
                            "Convolution first 1 1 data features 0=16 1=3 4=1 6=432\n"
                            "Softmax last 1 1 features out 0=2 1=1\n";

static PFN_vkCreateShaderModule real_create;
static bool (*is_refused)(const uint32_t *instruction);
static char warnings[4096];

static VKAPI_ATTR VkResult VKAPI_CALL create_module(VkDevice device,
                                                    const VkShaderModuleCreateInfo *info,
                                                    const VkAllocationCallbacks *allocator,
                                                    VkShaderModule *out)
{
    for (size_t i = 5; i < info->codeSize / 4; i += info->pCode[i] >> SpvWordCountShift)
        if (is_refused(info->pCode + i))
            return VK_ERROR_UNKNOWN;
    return real_create(device, info, allocator, out);
}

static bool is_capability(const uint32_t *instruction, uint32_t which)
{
    return (instruction[0] & SpvOpCodeMask) == SpvOpCapability && instruction[1] == which;
}

static bool has_matrices(const uint32_t *instruction)
{
    return is_capability(instruction, MATRICES);
}

static bool has_subgroups(const uint32_t *instruction)
{
    return is_capability(instruction, SpvCapabilityGroupNonUniform);
}

static bool has_exp(const uint32_t *instruction)
{
    const uint32_t glsl_exp = 27;
    return (instruction[0] & SpvOpCodeMask) == SpvOpExtInst && instruction[4] == glsl_exp;
}

static bool is_any(const uint32_t *instruction)
{
    return is_capability(instruction, SpvCapabilityShader);
}

static void note_warning(void *user, pum_log_level level, const char *message)
{
    (void)user;
    size_t used = strlen(warnings);
    if (level == PUM_LOG_WARNING)
        (void)snprintf(warnings + used, sizeof warnings - used, "%s\n", message);
}

static client open_refusing(bool (*refused)(const uint32_t *), pum_session_options options)
{
    client c = client_open("vulkan", "no-unified-memory", model, &options);
    pum_vk_functions *vk = &pum_vk_device_of(c.device->engine.gpu)->vk;
    real_create = vk->CreateShaderModule;
    vk->CreateShaderModule = create_module;
    c.device->engine.logger = (pum_logger){note_warning};
    is_refused = refused;
    warnings[0] = '\0';
    return c;
}

// Gives the plan of the second size, which must have met no further refusal.
static pum_plan_info check_results(client *c, double tolerance, const char *warning)
{
    client oracle = client_open("cpu", NULL, model, NULL);
    for (int width = 70; width < 72; width++) {
        pum_tensor got = client_run(c, 4, width, 0), expected = client_run(&oracle, 4, width, 0);
        assert_true(largest_difference(&got, &expected) < tolerance);
        if (width == 70)
            assert_contains(warnings, warning);
        else
            assert_null(strstr(warnings, "refuses"));
        warnings[0] = '\0';
    }
    pum_plan_info plan = *pum_session_get_plan(c->session);
    client_close(&oracle);
    client_close(c);
    return plan;
}

static void matrices_are_given_up_first(void **state)
{
    (void)state;
    client c = open_refusing(
        has_matrices, (pum_session_options){.precision = PUM_PRECISION_FP16, .no_fallback = true});
    if (!pum_device_get_info(c.device)->matrices) {
        client_close(&c);
        skip();
    }
    assert_int_equal(check_results(&c, 4e-3, "without cooperative matrices").cpu_ops, 0);
}

static void subgroups_are_given_up_next(void **state)
{
    (void)state;
    skip_if_all_are_masked();
    client c = open_refusing(has_subgroups, (pum_session_options){.no_fallback = true});
    assert_int_equal(check_results(&c, 1e-5, "without subgroups").cpu_ops, 0);
}

static void only_the_refused_op_goes_to_the_cpu(void **state)
{
    (void)state;
    client c = open_refusing(has_exp, (pum_session_options){0});
    pum_plan_info plan = check_results(&c, 1e-5, "ops of its kind run on the CPU");
    assert_true(plan.cpu_ops == 1 && plan.dispatches > 0);
}

static void at_last_everything_does(void **state)
{
    (void)state;
    client c = open_refusing(is_any, (pum_session_options){0});
    assert_int_equal(check_results(&c, 1e-5, "the whole model runs on the CPU").dispatches, 0);
}

static void without_the_fallback_it_is_an_error(void **state)
{
    (void)state;
    client c = open_refusing(has_exp, (pum_session_options){.no_fallback = true});
    pum_tensor input = {PUM_FLOAT32, 3, {3, 4, 70}, some_floats(0)};
    assert_ok(pum_session_set_input(c.session, "data", &input, &c.error), c.error);
    assert_int_equal(pum_session_run(c.session, &c.error), PUM_DEVICE_ERROR);
    assert_contains(c.error.message, "cannot compile a kernel");
    client_close(&c);
}

static void a_list_takes_simpler_kernels_too(void **state)
{
    (void)state;
    skip_if_all_are_masked();
    static float result[16 * 4 * 70];
    client c = open_refusing(has_subgroups, (pum_session_options){0});
    client oracle = client_open("cpu", NULL, model, NULL);
    pum_argument input = {"data", {PUM_FLOAT32, 3, {3, 4, 70}, (void *)some_floats(0)}};
    pum_model_call call = {sizeof call, &input, &(pum_argument){"out", {.data = result}},
                           1,           1,      PUM_PRECISION_FP32};
    pum_list *list;
    assert_ok(pum_list_create(c.device, NULL, &c.error, &list), c.error);
    assert_ok(pum_list_add_model(list, c.model, &call, &c.error), c.error);
    assert_ok(pum_list_run(list, &c.error), c.error);
    assert_contains(warnings, "without subgroups");
    pum_tensor got = {PUM_FLOAT32, 3, {16, 4, 70}, result},
               expected = client_run(&oracle, 4, 70, 0);
    assert_true(largest_difference(&got, &expected) < 1e-5);
    pum_list_release(list);
    client_close(&oracle);
    client_close(&c);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matrices_are_given_up_first),
        cmocka_unit_test(subgroups_are_given_up_next),
        cmocka_unit_test(only_the_refused_op_goes_to_the_cpu),
        cmocka_unit_test(at_last_everything_does),
        cmocka_unit_test(without_the_fallback_it_is_an_error),
        cmocka_unit_test(a_list_takes_simpler_kernels_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
