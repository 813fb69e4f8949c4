// The ways of cutting up a product that a small device's cost model never picks.

#include "base/numbers.h"
#include "plan/compare.h"
#include "test.h"

static void one_conv(maker *m, const int *p)
{
    pum_id x = conv_layer(m, input(m, PUM_SHAPE(1, p[0], 9, 11)), p[1], 3, 1, 1);
    pum_build_output(m->b,
                     pum_build_binary(m->b, PUM_FN_ADD, x, input(m, pum_build_shape(m->b, x))));
}

static void tiles_agree_with_the_cpu(void **state)
{
    static const pum_tile tiles[] = {
        {true, {2, 2, 1}, {2, 1, 2}, 1, 2},  {true, {1, 1, 4}, {1, 2, 1}, 4, 1},
        {true, {2, 1, 2}, {4, 2, 1}, 3, 2},  {false, {8, 8, 1}, {8, 1, 2}, 1, 1},
        {false, {4, 2, 8}, {4, 1, 1}, 2, 2}, {false, {16, 2, 4}, {2, 2, 1}, 3, 1},
    };
    const tier *t = *state;
    pum_engine engine;
    engine_open(t, &engine);
    int tried = 0;
    for (size_t i = 0; i < PUM_COUNT_OF(tiles); i++) {
        pum_tile_layout layout;
        if (tiles[i].matrices != t->needs_matrices ||
            !pum_tile_lay_out(&tiles[i], &engine.gpu->caps, &layout))
            continue;
        pum_plan_options options = {.fp16 = t->fp16, .tile = &tiles[i]};
        assert_true(
            agrees_with_cpu(&engine, &(recipe){"conv", one_conv, {21, 37}}, &options, NULL));
        tried++;
    }
    engine_close(&engine);
    assert_true(tried >= 2);
}

int main(void)
{
    // So little shared memory makes the sums go out in several passes.
    static const tier tiers[] = {
        {"matrices", "", true, true},
        {"matrices with little shared memory", "max-shared-bytes=12288", true, true},
        {"portable fp16", "max-shared-bytes=12288", true},
        {"portable fp32", "", false},
    };
    return run_on_tiers(tiles_agree_with_the_cpu, tiers, PUM_COUNT_OF(tiers));
}
