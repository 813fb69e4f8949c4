// The upscaler's calls, and its cuts. tests/python/test_upscale_*.py compare its pictures.

#include "api/client.h"
#include "api/upscale/demand.h"
#include "api/upscale/upscaler.h"

#include <stdlib.h>

#define WIDTH 31
#define HEIGHT 22
#define STRIDE (2 * WIDTH * 3 + 5)

static const char doubling_model[] = "7767517\n2 2\n"
                                     "Input in 0 1 data\n"
                                     "Interp grow 1 1 data out 0=1 1=2.0 2=2.0\n";

// Two convolutions, around which values are a million times too large.
static const char overflowing_model[] = "7767517\n5 5\n"
                                        "Input in 0 1 data\n"
                                        "BinaryOp up 1 1 data large 0=2 1=1 2=1e6\n"
                                        "Convolution mix 1 1 large mixed 0=8 1=3 4=1 6=216\n"
                                        "Convolution back 1 1 mixed three 0=3 1=3 4=1 6=216\n"
                                        "BinaryOp down 1 1 three out 0=2 1=1 2=1e-6\n";

typedef struct bench {
    pum_upscaler *upscaler;
    pum_picture input, output;
    uint8_t small[HEIGHT * WIDTH * 3], large[2 * HEIGHT * STRIDE];
    pum_error error;
} bench;

// Releases the device and the model at once, as any order is safe.
static void set_up(bench *b, pum_device *device, const char *param, pum_upscaler_options options)
{
    pum_model *model = load_model(param, NULL);
    options.size = sizeof options;
    assert_ok(pum_upscaler_create(device, model, &options, &b->error, &b->upscaler), b->error);
    pum_model_release(model);
    pum_device_release(device);
    for (size_t i = 0; i < sizeof b->small; i++)
        b->small[i] = (uint8_t)(i * 37 + 1);
    b->input = (pum_picture){WIDTH, HEIGHT, 3, PUM_UINT8, b->small};
    assert_ok(pum_upscaler_describe(b->upscaler, &b->input, &b->error, &b->output), b->error);
    b->output.data = memset(b->large, 0, sizeof b->large);
    b->output.stride = STRIDE;
}

static pum_status run(bench *b)
{
    return pum_upscaler_run(b->upscaler, &b->input, &b->output, &b->error);
}

static bool stop_once(void *user, int64_t done, int64_t count)
{
    int *calls = user;
    assert_true(done <= count);
    return ++*calls != 3;
}

static void a_cancelled_run_can_be_repeated_and_keeps_to_its_rows(void **state)
{
    (void)state;
    static bench b;
    int calls = 0;
    set_up(&b, open_device("cpu", NULL), doubling_model,
           (pum_upscaler_options){.tile = 8, .progress = stop_once, .progress_user = &calls});
    assert_int_equal(run(&b), PUM_CANCELLED);
    assert_ok(run(&b), b.error);
    assert_int_equal(calls, 3 + pum_upscaler_get_info(b.upscaler)->tile_count + 1);
    for (int i = 0; i < (int)sizeof b.large; i++) {
        int y = i / STRIDE, x = i % STRIDE / 3, c = i % STRIDE % 3;
        assert_int_equal(b.large[i], x < 2 * WIDTH ? b.small[(y / 2 * WIDTH + x / 2) * 3 + c] : 0);
    }
    pum_upscaler_release(b.upscaler);
}

static void wrong_pictures_are_refused(void **state)
{
    (void)state;
    static bench b;
    set_up(&b, open_device("cpu", NULL), doubling_model, (pum_upscaler_options){0});
    b.output.stride = 5;
    assert_int_equal(run(&b), PUM_BAD_ARGUMENT);
    assert_contains(b.error.message, "stride is 5");
    b.output.width--;
    assert_int_equal(run(&b), PUM_BAD_ARGUMENT);
    assert_contains(b.error.message, "must be 62 by 44, with 3 channels of uint8");
    b.input.channels = 5;
    assert_int_equal(run(&b), PUM_BAD_INPUT);
    b.input.height = 0;
    assert_int_equal(run(&b), PUM_BAD_INPUT);
    assert_int_equal(pum_upscaler_run(b.upscaler, NULL, &b.output, NULL), PUM_BAD_ARGUMENT);
    assert_int_equal(pum_upscaler_run(NULL, &b.input, &b.output, NULL), PUM_BAD_ARGUMENT);
    pum_upscaler_release(b.upscaler);
}

static void count_warning(void *user, pum_log_level level, const char *message)
{
    *(int *)user += level == PUM_LOG_WARNING && strstr(message, "fp32");
}

static void automatic_precision_goes_over_to_fp32_once(void **state)
{
    (void)state;
    static bench oracle, b;
    set_up(&oracle, open_device("cpu", NULL), overflowing_model, (pum_upscaler_options){0});
    assert_ok(run(&oracle), oracle.error);

    int warnings = 0, brightest = 0;
    pum_device *device = open_device("vulkan", "no-matrices");
    device->info.prefers_fp16 = true;
    device->engine.logger = (pum_logger){count_warning, &warnings};
    set_up(&b, device, overflowing_model, (pum_upscaler_options){0});
    assert_ok(run(&b), b.error);
    assert_ok(run(&b), b.error);
    assert_int_equal(warnings, 1);
    for (size_t i = 0; i < sizeof b.large; i++) {
        assert_in_range(b.large[i] - oracle.large[i] + 1, 0, 2);
        brightest = b.large[i] > brightest ? b.large[i] : brightest;
    }
    assert_true(brightest > 10);
    pum_upscaler_release(oracle.upscaler);
    pum_upscaler_release(b.upscaler);
}

static void only_a_dispatch_that_cannot_be_cut_limits_a_tile(void **state)
{
    (void)state;
    pum_caps caps = {.max_binding_bytes = 1 << 20, .slowest_flops = 1e9};
    pum_demand demand = {.bytes = 1, .largest_bytes = 1, .most_flops = 4e9};
    assert_true(pum_demand_excess(&demand, &caps, 1 << 20) < 1);
    caps.whole_dispatches = true;
    assert_true(pum_demand_excess(&demand, &caps, 1 << 20) == 4);
}

static int64_t draw(uint32_t *seed, int64_t least, int64_t most)
{
    *seed = *seed * 1664525 + 1013904223;
    return least + (*seed >> 8) % (most - least + 1);
}

static pum_side draw_side(uint32_t *seed)
{
    static const int64_t scales[][2] = {{1, 1}, {2, 1}, {4, 1}, {3, 2}, {1, 2}};
    const int64_t *scale = scales[draw(seed, 0, 4)];
    pum_side side = {.gain = scale[0], .base = scale[1], .period = scale[1] * draw(seed, 1, 4)};
    side.lost = draw(seed, -3, 20);
    side.least = side.period * draw(seed, 45, 50) + side.base * draw(seed, 0, 3);
    side.most = side.least + side.period * draw(seed, 0, 1) * 500;
    side.spoilt_before = draw(seed, 0, 30);
    side.spoilt_after = draw(seed, 0, 30);
    return side;
}

// Every result is written, from where its tile has it, and is not spoilt if the cut is exact.
static void check_cut(const pum_cut *cut)
{
    const pum_side *side = cut->side;
    assert_in_range(cut->size, side->least, side->most);
    assert_int_equal((cut->size - side->least) % side->period, 0);
    int64_t written = 0, results = pum_side_results(side, cut->size);
    for (int64_t i = 0; i < cut->count; i++) {
        pum_span span = pum_cut_span(cut, i);
        assert_int_equal((span.origin + cut->margin) % side->period, 0);
        assert_int_equal(span.result_origin, pum_side_scaled(side, span.origin) + side->lost / 2);
        if (span.first == span.end)
            continue;
        assert_true(span.first + span.fade <= written || written == cut->result_extent);
        int64_t before = cut->exact && i > 0 ? side->spoilt_before : 0;
        int64_t after = cut->exact && i < cut->count - 1 ? side->spoilt_after : 0;
        assert_true(span.first >= span.result_origin + before);
        assert_true(span.end <= span.result_origin + results - after);
        written = span.end;
    }
    assert_int_equal(written, cut->result_extent);
}

static void cuts_cover_any_picture(void **state)
{
    (void)state;
    int found = 0;
    for (uint32_t trial = 0, seed = 1; trial < 20000; trial++) {
        pum_survey survey = {.sides = {draw_side(&seed), draw_side(&seed)},
                             .local = trial % 4 != 0};
        int64_t extents[] = {draw(&seed, 1, 900), draw(&seed, 1, 900)};
        pum_tile_limits limits = {draw(&seed, 0, 1) * draw(&seed, 1, 200000),
                                  draw(&seed, 0, 1) * draw(&seed, 1, 200),
                                  draw(&seed, 0, 1) * draw(&seed, 1, 20)};
        pum_cut cuts[PUM_SIDES];
        if (!pum_choose_cuts(&survey, extents, &limits, cuts))
            continue;
        found++;
        check_cut(&cuts[PUM_ACROSS]);
        check_cut(&cuts[PUM_DOWN]);
    }
    assert_true(found > 19000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cancelled_run_can_be_repeated_and_keeps_to_its_rows),
        cmocka_unit_test(wrong_pictures_are_refused),
        cmocka_unit_test(automatic_precision_goes_over_to_fp32_once),
        cmocka_unit_test(only_a_dispatch_that_cannot_be_cut_limits_a_tile),
        cmocka_unit_test(cuts_cover_any_picture),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
