// The ways of cutting up a product that a small device's cost model never picks.

#include "base/numbers.h"
#include "plan/compare.h"
#include "test.h"

#include <string.h>

// p: inputs, outputs.
static void one_conv(maker *m, const int *p)
{
    pum_id x = conv_layer(m, input(m, PUM_SHAPE(1, p[0], 9, 11)), p[1], 3, 1, 1);
    pum_build_output(m->b,
                     pum_build_binary(m->b, PUM_FN_ADD, x, input(m, pum_build_shape(m->b, x))));
}

static void uneven_windows(maker *m, const int *p)
{
    pum_conv_attrs attrs = {{{2, 1, 2, 3, 0}, {3, 2, 1, 0, 2}}, .groups = 2};
    pum_id weights = constant(m, PUM_SHAPE(p[1], p[0] / 2, 2, 3));
    pum_build_output(m->b,
                     pum_build_conv(m->b, input(m, PUM_SHAPE(2, p[0], 5, 37)), weights, &attrs));
}

static void along_one_axis(maker *m, const int *p)
{
    pum_conv_attrs attrs = {{{5, 1, 3, 6, 6}}, .groups = 1};
    pum_id weights = constant(m, PUM_SHAPE(p[1], p[0], 5));
    pum_build_output(m->b, pum_build_conv(m->b, input(m, PUM_SHAPE(2, p[0], 70)), weights, &attrs));
}

static const recipe plain = {"conv", one_conv, {21, 37}};
static const recipe uneven = {"uneven windows", uneven_windows, {32, 48}};
static const recipe line = {"one axis", along_one_axis, {19, 9}};

// Whether a product of the plan has the tile. One that does not suit is passed over.
static bool is_used(const pum_engine *engine, const recipe *r, const pum_plan_options *options)
{
    maker m;
    pum_plan *plan = make_plan(engine, r, options, &m);
    bool found = false;
    const pum_tile *tile = options->tile;
    for (size_t i = 0; pum_plan_get_step(plan, i); i++) {
        const char *name = pum_plan_get_step(plan, i)->kernel, *split = strchr(name, '/');
        found |= split && split[1] == '0' + tile->workers.depth &&
                 tile->patches == (strstr(name, "patches") != NULL) &&
                 tile->matrices == (strstr(name, "matrices") != NULL);
    }
    pum_plan_destroy(plan);
    maker_release(&m);
    return found;
}

static void tiles_agree_with_the_cpu(void **state)
{
    static const struct {
        pum_tile tile;
        const recipe *recipe;
    } cases[] = {
        {{true, {2, 2, 1}, {2, 1, 2}, 1, 2}, &plain},
        {{true, {1, 1, 4}, {1, 2, 1}, 4, 1}, &plain},
        {{true, {2, 1, 2}, {4, 2, 1}, 3, 2}, &plain},
        {{true, {4, 1, 1}, {1, 2, 1}, 2, 1, true}, &plain},
        {{true, {4, 1, 1}, {1, 1, 1}, 1, 1, true}, &uneven},
        {{false, {8, 8, 1}, {8, 1, 2}, 1, 1}, &plain},
        {{false, {4, 2, 8}, {4, 1, 1}, 2, 2}, &plain},
        {{false, {16, 2, 4}, {2, 2, 1}, 3, 1}, &plain},
        {{false, {16, 4, 1}, {2, 1, 1}, 1, 1, true}, &uneven},
        {{false, {16, 2, 2}, {2, 1, 1}, 1, 2, true}, &line},
    };
    const tier *t = *state;
    pum_engine engine;
    engine_open(t, &engine);
    int tried = 0;
    for (size_t i = 0; i < PUM_COUNT_OF(cases); i++) {
        pum_plan_options options = {.fp16 = t->fp16, .tile = &cases[i].tile};
        if (cases[i].tile.matrices != t->needs_matrices ||
            !is_used(&engine, cases[i].recipe, &options))
            continue;
        assert_true(agrees_with_cpu(&engine, cases[i].recipe, &options, NULL));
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
