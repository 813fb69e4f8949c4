// Callers' shaders: their parameters, their arguments and their grids.

#include "api/workshop.h"

static const uint32_t scale_code[] = {
#include "scale.comp.inc"
};
static const uint32_t grid_code[] = {
#include "grid.comp.inc"
};
static const uint32_t gather_code[] = {
#include "gather.comp.inc"
};
static const uint32_t wide_code[] = {
#include "wide_vk13.comp.inc"
};

static const char *const masks[] = {NULL, "no-unified-memory,no-push-descriptors,non-coherent"};

static void a_shader_tells_its_parameters(void **state)
{
    (void)state;
    workshop w = workshop_open(NULL);
    pum_shader *shader = SHADER(&w, scale_code);
    const pum_parameter_info expected[] = {
        {"source", PUM_PARAMETER_STORAGE_BUFFER, PUM_FLOAT32, 0, 4, 0, 0, 1, true, false},
        {"target", PUM_PARAMETER_STORAGE_BUFFER, PUM_FLOAT32, 0, 4, 0, 1, 1, false, true},
        {"scale", PUM_PARAMETER_PUSH_CONSTANT, PUM_FLOAT32, 4},
        {"bias", PUM_PARAMETER_PUSH_CONSTANT, PUM_INT32, 8},
        {"id:0", PUM_PARAMETER_SPECIALIZATION, PUM_UINT32, 4},
        {"offset", PUM_PARAMETER_SPECIALIZATION, PUM_FLOAT32, 4},
        {"biased", PUM_PARAMETER_SPECIALIZATION, PUM_BOOL, 1},
    };
    const pum_shader_info *info = pum_shader_get_info(shader);
    assert_string_equal(info->entry, "main");
    assert_memory_equal(info->workgroup, ((uint32_t[]){4, 1, 1}), sizeof info->workgroup);
    assert_int_equal(info->parameter_count, COUNT_OF(expected));
    assert_null(pum_shader_get_parameter(shader, COUNT_OF(expected)));
    for (const pum_parameter_info *want = expected; want < expected + COUNT_OF(expected); want++) {
        size_t index = 0;
        while (strcmp(pum_shader_get_parameter(shader, index)->name, want->name) != 0)
            assert_true(++index < COUNT_OF(expected));
        const pum_parameter_info *got = pum_shader_get_parameter(shader, index);
        assert_true(got->kind == want->kind && got->dtype == want->dtype);
        assert_true(got->bytes == want->bytes && got->stride == want->stride);
        assert_true(got->binding == want->binding && got->writes == want->writes);
    }
    workshop_close(&w);
}

static void constants_and_bindings_go_by_any_of_their_names(void **state)
{
    (void)state;
    for (size_t m = 0; m < COUNT_OF(masks); m++) {
        workshop w = workshop_open(masks[m]);
        const pum_argument constants[] = {
            {"id:0", {PUM_UINT32, .data = &(uint32_t){3}}},
            {"offset", {PUM_FLOAT32, .data = &(float){100}}},
            {"biased", {PUM_BOOL, .data = &(bool){true}}},
        };
        pum_shader *shader = some_shader(&w, scale_code, sizeof scale_code, constants, 3);
        assert_int_equal(pum_shader_get_info(shader)->workgroup[0], 3);

        float x[] = {1, 2, 3, 4, 5, 6, 7}, y[COUNT_OF(x)] = {0};
        int32_t bias[] = {30, 10};
        const char *names[][3] = {{"source", "target", "scale"}, {"Source", "0:1", "push:0"}};
        for (int n = 0; n < 2; n++) {
            float scale = (float)n + 2;
            pum_dispatch *dispatch =
                DISPATCH({names[n][0], HOST(PUM_FLOAT32, x)}, {names[n][1], HOST(PUM_FLOAT32, y)},
                         {names[n][2], {PUM_FLOAT32, .data = &scale}},
                         {"bias", HOST(PUM_INT32, bias)}, {"spare"});
            OK(&w, pum_shader_run(shader, dispatch, &w.error));
            for (size_t i = 0; i < COUNT_OF(x); i++)
                assert_float_equal(y[i], x[i] * scale + 120, 0);
        }
        workshop_close(&w);
    }
}

// Gives the entry point a name of the same length, and takes all other names away.
static size_t strip(const uint32_t *code, size_t count, uint32_t *out)
{
    enum { HEADER = 5, NAME = 5, MEMBER_NAME = 6, ENTRY_POINT = 15 };
    size_t kept = HEADER;
    memcpy(out, code, HEADER * sizeof *code);
    for (size_t at = HEADER; at < count; at += code[at] >> 16) {
        uint32_t op = code[at] & 0xFFFF;
        if (op == NAME || op == MEMBER_NAME)
            continue;
        memcpy(out + kept, code + at, (code[at] >> 16) * sizeof *code);
        if (op == ENTRY_POINT)
            memcpy(out + kept + 3, "axpy", 4);
        kept += code[at] >> 16;
    }
    return kept * sizeof *code;
}

static void a_stripped_shader_with_another_entry_point_runs(void **state)
{
    (void)state;
    workshop w = workshop_open(NULL);
    uint32_t code[COUNT_OF(scale_code)];
    size_t bytes = strip(scale_code, COUNT_OF(scale_code), code);
    pum_shader_options options = {sizeof options, "main"};
    assert_refused(&w, pum_shader_create(w.device, code, bytes, &options, &w.error, w.shaders),
                   PUM_BAD_ARGUMENT, "axpy");
    options.entry = "axpy";
    OK(&w, pum_shader_create(w.device, code, bytes, &options, &w.error, w.shaders));
    assert_string_equal(pum_shader_get_parameter(w.shaders[0], 1)->name, "0:1");

    float x[] = {1, 2};
    pum_dispatch *dispatch = DISPATCH({"0:0", HOST(PUM_FLOAT32, x)}, {"0:1", HOST(PUM_FLOAT32, x)},
                                      {"push:0", {PUM_FLOAT32, .data = &(float){4}}},
                                      {"push:8", {PUM_UINT8, 1, {8}, &(int64_t){0}}});
    OK(&w, pum_shader_run(w.shaders[0], dispatch, &w.error));
    assert_memory_equal(x, ((float[]){4.5F, 8.5F}), sizeof x);
    workshop_close(&w);
}

static void the_grid_is_given_or_inferred(void **state)
{
    (void)state;
    workshop w = workshop_open(NULL);
    pum_argument tall = {"id:0", {PUM_UINT32, .data = &(uint32_t){2}}};
    pum_shader *line = SHADER(&w, grid_code);
    pum_shader *square = some_shader(&w, grid_code, sizeof grid_code, &tall, 1);
    const struct {
        pum_shader *shader;
        pum_array shape;
        pum_dispatch how;
        uint32_t groups[3];
    } cases[] = {
        {line, {.rank = 1, {60}}, {0}, {8, 1, 1}},
        {line, {.rank = 3, {3, 5, 4}}, {0}, {8, 1, 1}},
        {square, {.rank = 3, {3, 5, 4}}, {0}, {3, 2, 1}},
        {square, {.rank = 2, {3, 20}}, {0}, {3, 2, 1}},
        {square, {.rank = 4, {3, 1, 5, 4}}, {0}, {3, 2, 1}},
        {line, {.rank = 1, {60}}, {.grid_from = "Other"}, {3, 1, 1}},
        {square, {.rank = 1, {60}}, {.threads = {3, 0, 2}}, {2, 1, 2}},
        {square, {.rank = 1, {60}}, {.groups = {0, 3}}, {1, 3, 1}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint32_t cells[15][4], other[4 + 5] = {1000};
        memset(cells, 0xFF, sizeof cells);
        pum_argument arguments[] = {{"cells", cases[i].shape}, {"Other", HOST(PUM_UINT32, other)}};
        arguments[0].array.dtype = PUM_UINT32;
        arguments[0].array.data = cells;
        pum_dispatch dispatch = cases[i].how;
        dispatch.size = sizeof dispatch;
        dispatch.arguments = arguments;
        dispatch.argument_count = 2;
        OK(&w, pum_shader_run(cases[i].shader, &dispatch, &w.error));

        const uint32_t *groups = cases[i].groups;
        uint32_t threads = groups[0] * groups[1] * groups[2] * (cases[i].shader == line ? 2 : 4);
        assert_memory_equal(cells[0], groups, sizeof cases[i].groups);
        for (uint32_t cell = 0; cell < COUNT_OF(cells); cell++)
            assert_int_equal(cells[cell][3], cell < threads ? 1000 + cell : UINT32_MAX);
    }
    workshop_close(&w);
}

static void every_kind_of_binding_is_bound(void **state)
{
    (void)state;
    for (size_t m = 0; m < COUNT_OF(masks); m++) {
        workshop w = workshop_open(masks[m]);
        pum_image_options cube = {sizeof cube, PUM_TEXEL_R32_FLOAT, 1, 1, 2};
        pum_sampler_options linear = {sizeof linear, PUM_SAMPLER_LINEAR};
        pum_sampler *sampler;
        OK(&w, pum_image_create(w.device, &cube, &w.error, w.images));
        OK(&w, pum_sampler_create(w.device, &linear, &w.error, &sampler));
        struct {
            float place[3];
            int32_t weight;
        } settings = {{0.5F, 0.5F, 0.5F}, 3};
        float texels[] = {10, 20}, parts[65] = {7, [64] = 2}, result = 0;
        pum_buffer *buffer = some_buffer(&w, parts, sizeof parts);

        add_copy(&w, HOST(PUM_FLOAT32, texels), (pum_array){.image = w.images[0]});
        pum_dispatch *dispatch =
            DISPATCH({"Settings", {PUM_UINT8, 1, {sizeof settings}, &settings}},
                     {"volume", {.image = w.images[0]}}, {"blend", .sampler = sampler},
                     {"parts", {.buffer = buffer}}, {"parts", {.buffer = buffer, .offset = 256}},
                     {"result", {.data = &result}});
        OK(&w, pum_list_add_dispatch(w.list, SHADER(&w, gather_code), dispatch, &w.error));
        pum_sampler_release(sampler);
        OK(&w, pum_list_run(w.list, &w.error));
        assert_float_equal(result, 15 * 3 + 7 - 2, 1e-3);
        settings.weight = -1;
        OK(&w, pum_list_run(w.list, &w.error));
        assert_float_equal(result, -15 + 7 - 2, 1e-3);
        workshop_close(&w);
    }
}

static void optional_features_are_enabled_or_missed_by_name(void **state)
{
    (void)state;
    skip_if_all_are_masked();
    workshop w = workshop_open(NULL);
    int64_t wide = INT64_C(1) << 30;
    int8_t narrow[] = {1, 2, -3, 4};
    pum_dispatch *dispatch =
        DISPATCH({"wide", {PUM_INT64, .data = &wide}}, {"narrow", HOST(PUM_INT8, narrow)});
    OK(&w, pum_shader_run(SHADER(&w, wide_code), dispatch, &w.error));
    assert_true(wide == (INT64_C(1) << 50) - 3);
    workshop_close(&w);

    const char *const lacks[][2] = {
        {"no-int64", "capability Int64, which"},
        {"no-subgroups", "capability GroupNonUniform"},
        {"vulkan-1.0", "--target-env vulkan1.0"},
    };
    for (size_t i = 0; i < COUNT_OF(lacks); i++) {
        w = workshop_open(lacks[i][0]);
        assert_refused(
            &w, pum_shader_create(w.device, wide_code, sizeof wide_code, NULL, &w.error, w.shaders),
            PUM_UNSUPPORTED, lacks[i][1]);
        workshop_close(&w);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shader_tells_its_parameters),
        cmocka_unit_test(constants_and_bindings_go_by_any_of_their_names),
        cmocka_unit_test(a_stripped_shader_with_another_entry_point_runs),
        cmocka_unit_test(the_grid_is_given_or_inferred),
        cmocka_unit_test(every_kind_of_binding_is_bound),
        cmocka_unit_test(optional_features_are_enabled_or_missed_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
