// Others' shaders and images in a list, with and without push descriptors.
#include "rig.h"

#include "base/numbers.h"

static const uint32_t stretch[] = {
#include "stretch.comp.inc"
};

enum { WIDTH = 2, HEIGHT = 2, TEXELS = 2 * WIDTH * HEIGHT };

static void check_stretch(const char *mask)
{
    rig r = rig_open(mask, NULL);
    pum_error error;
    pum_arena arena = {0};
    pum_spv_module module;
    pum_spv_kernel kernel;
    pum_gpu_shader *shader;
    pum_bytes code = {(const uint8_t *)stretch, sizeof stretch};
    assert_ok(pum_spv_read(code, &arena, &error, &module), error);
    assert_ok(pum_spv_reflect(&module, NULL, &arena, &error, &kernel), error);
    assert_ok(r.api->create_shader(r.gpu, &module, &kernel, NULL, &error, &shader), error);

    pum_gpu_image *source, *target;
    pum_gpu_sampler *sampler;
    pum_image_options small = {0, PUM_TEXEL_R32_FLOAT, WIDTH, HEIGHT};
    pum_image_options large = {0, PUM_TEXEL_RGBA32_FLOAT, 2 * WIDTH, HEIGHT};
    pum_sampler_options linear = {0, PUM_SAMPLER_LINEAR, .wrap = {PUM_SAMPLER_CLAMP}};
    assert_ok(r.api->create_image(r.gpu, &small, &error, &source), error);
    assert_ok(r.api->create_image(r.gpu, &large, &error, &target), error);
    assert_ok(r.api->create_sampler(r.gpu, &linear, &error, &sampler), error);

    // Rows of three floats, the last of which is no texel; then the shift.
    const float given[] = {0, 4, -1, 8, 16, -1, 100, 0, 0, 0}, scale = 2;
    pum_gpu_range input = rig_buffer(&r, PUM_MEMORY_UPLOAD, sizeof given);
    pum_gpu_range shift = rig_buffer(&r, PUM_MEMORY_DEVICE, 16);
    pum_gpu_range output = rig_buffer(&r, PUM_MEMORY_READBACK, TEXELS * 16);
    memcpy(words_of(input), given, sizeof given);

    const pum_gpu_argument arguments[] = {{{0}, source, sampler}, {{0}, target}, {shift}};
    pum_gpu_image_copy in = {{.range = input, .row_bytes = 12}, {source}, {WIDTH, HEIGHT, 1}};
    pum_gpu_image_copy out = {{target}, {.range = output}, {2 * WIDTH, HEIGHT, 1}};
    const pum_gpu_command commands[] = {
        {PUM_GPU_IMAGE_COPY, .image_copy = &in},
        {PUM_GPU_COPY, (pum_gpu_range[]){{input.buffer, 24, 16}, shift}},
        {PUM_GPU_LAUNCH, .launch = &(pum_gpu_launch){shader, arguments, &scale, {1, 1, 1}}},
        {PUM_GPU_IMAGE_COPY, .image_copy = &out},
    };
    pum_gpu_list *list;
    pum_gpu_list_desc desc = {NULL, commands, PUM_COUNT_OF(commands)};
    assert_ok(r.api->record(r.gpu, &desc, &error, &r.barriers, &list), error);
    assert_int_equal(r.barriers, 2);
    rig_run(&r, list);
    const float expected[TEXELS] = {0, 1, 3, 4, 8, 10, 14, 16};
    for (int i = 0; i < TEXELS; i++)
        assert_float_equal(((float *)words_of(output))[4 * i], expected[i] * 2 + 100, 1e-3);

    r.api->destroy_list(list);
    r.api->destroy_sampler(r.gpu, sampler);
    r.api->destroy_image(r.gpu, source);
    r.api->destroy_image(r.gpu, target);
    r.api->destroy_shader(r.gpu, shader);
    pum_arena_release(&arena);
    rig_close(&r);
}

static void a_shader_samples_one_image_into_another(void **state)
{
    (void)state;
    check_stretch(NULL);
    check_stretch("no-push-descriptors,no-unified-memory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shader_samples_one_image_into_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
