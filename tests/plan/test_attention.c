// The attention kernels, on every tier of the GPU against the CPU.

#include "base/numbers.h"
#include "import/spell.h"
#include "plan/compare.h"
#include "test.h"

#include <float.h>
#include <math.h>

enum { GROUPS, SHARING, QUERIES, KEYS, DEPTH, WIDTH, MASK, GUARDED };
enum { UNMASKED, BIASED, BY_INFINITY, BY_LOWEST };

// Hides the first keys, more of them from each query: none from the first, all from the last.
static pum_id staircase(maker *m, const int *p)
{
    pum_id id;
    float *mask = pum_build_table(m->b, PUM_FLOAT32, PUM_SHAPE(p[QUERIES], p[KEYS]), &id);
    assert_non_null(mask);
    for (int query = 1; query < p[QUERIES]; query++)
        for (int key = 0; key < query * p[KEYS] / (p[QUERIES] - 1); key++)
            mask[query * p[KEYS] + key] = p[MASK] == BY_INFINITY ? -INFINITY : -FLT_MAX;
    return id;
}

static void attention(maker *m, const int *p)
{
    pum_id operands[PUM_ATTENTION_MASK + 1] = {
        input(m, PUM_SHAPE(p[GROUPS], p[SHARING], p[QUERIES], p[DEPTH])),
        input(m, PUM_SHAPE(p[GROUPS], 1, p[KEYS], p[DEPTH])),
        input(m, PUM_SHAPE(p[GROUPS], 1, p[KEYS], p[WIDTH])),
    };
    if (p[MASK] == BIASED)
        operands[3] = typed_input(m, PUM_FLOAT32, PUM_SHAPE(p[SHARING], 1, p[KEYS]), 100, 110);
    else if (p[MASK] != UNMASKED)
        operands[3] = staircase(m, p);
    pum_attrs attrs = {.attention = {6 / sqrtf((float)p[DEPTH]), p[GUARDED]}};
    pum_build_output(m->b, pum_build_node(m->b, PUM_OP_ATTENTION, operands,
                                          PUM_ATTENTION_MASK + (p[MASK] != UNMASKED), &attrs));
}

static pum_id linear(maker *m, pum_id x, int64_t inputs, int64_t outputs)
{
    pum_id weights = typed_constant(m, PUM_FLOAT32, PUM_SHAPE(inputs, outputs), -0.3F, 0.3F);
    return pum_build_binary(m->b, PUM_FN_ADD, pum_build_matmul(m->b, x, weights, false),
                            constant(m, PUM_SHAPE(outputs)));
}

// Operands are read in place from one product, and the heads are merged as they are stored.
static void between_products(maker *m, const int *p)
{
    static const int swap[] = {0, 2, 1, 3};
    int64_t heads = p[0], tokens = p[1], head = p[2];
    pum_id x = input(m, PUM_SHAPE(2, tokens, 12)), operands[3];
    for (int i = 0; i < 3; i++) {
        pum_id y = linear(m, x, 12, heads * head);
        y = pum_build_reshape(m->b, y, PUM_SHAPE(2, tokens, heads, head));
        operands[i] = pum_build_permute(m->b, y, swap);
    }
    x = pum_build_node(m->b, PUM_OP_ATTENTION, operands, 3, &(pum_attrs){.attention = {0.5F}});
    x = pum_build_reshape(m->b, pum_build_permute(m->b, x, swap),
                          PUM_SHAPE(2, tokens, heads * head));
    pum_build_output(m->b, linear(m, x, heads * head, 5));
}

// New keys and values join a cache, which is read in place and also handed back.
static void with_cache(maker *m, const int *p)
{
    int64_t tokens = p[0], past = p[1], head = p[2];
    pum_id x = input(m, PUM_SHAPE(2, tokens, 12)), operands[3] = {linear(m, x, 12, head)};
    for (int i = 1; i < 3; i++) {
        pum_id parts[] = {typed_input(m, p[3], PUM_SHAPE(2, past, head), -1, 1),
                          pum_build_cast(m->b, linear(m, x, 12, head), p[3])};
        operands[i] = pum_build_concat(m->b, parts, 2, 1);
        pum_build_output(m->b, operands[i]);
    }
    pum_attrs attrs = {.attention = {0.5F}};
    pum_build_output(m->b, pum_build_node(m->b, PUM_OP_ATTENTION, operands, 3, &attrs));
}

// Two heads share each row of a cache that new tokens join at a position, which moves on each run.
static void causal(maker *m, const int *p)
{
    int64_t tokens = p[0], room = p[1], head = p[2];
    pum_id counter = kept(m, PUM_SHAPE(1), false);
    counter = pum_build_update(m->b, counter,
                               pum_build_with_scalar(m->b, PUM_FN_ADD, counter, (float)p[3]), 0,
                               pum_spell_scalar(m->b, PUM_INT32, 0));
    pum_id position =
        pum_build_reshape(m->b, pum_build_cast(m->b, counter, PUM_INT32), (pum_shape){0});
    pum_id operands[] = {input(m, PUM_SHAPE(3, 2, tokens, head)), 0, 0, position};
    for (int i = 1; i < 3; i++) {
        pum_id cache = pum_build_update(m->b, kept(m, PUM_SHAPE(room, 3, 1, head), true),
                                        input(m, PUM_SHAPE(tokens, 3, 1, head)), 0, position);
        operands[i] = pum_build_permute(m->b, cache, (int[]){1, 2, 0, 3});
    }
    pum_attrs attrs = {.attention = {0.5F, .causal = true}};
    pum_build_output(m->b, pum_build_node(m->b, PUM_OP_ATTENTION, operands, 4, &attrs));
}

static const tier tiers[] = {
    {"fp16 with matrices", "no-unified-memory,cores=4", true, true},
    {"fp16 in 16 kB", "no-subgroups,max-threads=128,max-shared-bytes=16384,cores=64", true},
    {"fp32", "cores=1", false},
    {"fp16 with four bindings", "minimal,max-groups=16", true},
};

enum { MATRICES = 1, SMALL = 2, FP32 = 4, MINIMAL = 8 };

static const tiered_recipe cases[] = {
    {MATRICES | SMALL | FP32,
     {"-inf, guarded", attention, {2, 2, 37, 290, 16, 16, BY_INFINITY, true}}},
    {MATRICES | FP32, {"a row of -inf", attention, {1, 1, 5, 7, 3, 5, BY_INFINITY}}},
    {MATRICES | SMALL | FP32, {"-FLT_MAX", attention, {1, 2, 18, 150, 64, 64, BY_LOWEST}}},
    {MATRICES | FP32 | MINIMAL, {"odd heads", attention, {3, 1, 70, 33, 20, 44, UNMASKED}}},
    {MATRICES | SMALL | FP32, {"wide heads", attention, {1, 2, 4, 19, 136, 72, BIASED}}},
    {FP32, {"heads beyond the kernels", attention, {1, 1, 3, 5, 260, 8, BY_INFINITY, true}}},
    {FP32, {"no keys", attention, {1, 1, 3, 0, 8, 8, UNMASKED, true}}},
    {MATRICES | SMALL, {"one query", attention, {2, 3, 1, 601, 64, 64, BIASED}}},
    {FP32, {"two queries, guarded", attention, {1, 1, 2, 70, 20, 9, BY_INFINITY, true}}},
    {FP32 | MINIMAL, {"two queries, -FLT_MAX", attention, {1, 1, 2, 9, 8, 24, BY_LOWEST}}},
    {FP32 | MINIMAL, {"one key", attention, {2, 1, 1, 1, 1, 1, UNMASKED}}},
    {SMALL | FP32, {"between products", between_products, {3, 21, 16}}},
    {MATRICES | MINIMAL, {"with a cache", with_cache, {1, 13, 16, PUM_FLOAT32}}},
    {MATRICES, {"several queries with a cache", with_cache, {4, 13, 16, PUM_FLOAT16}}},
    {MATRICES | FP32 | MINIMAL, {"causal, one token", causal, {1, 700, 16, 230}}},
    {MATRICES | SMALL, {"causal, a prompt", causal, {37, 400, 16, 140}}},
    {FP32, {"causal, odd heads", causal, {5, 21, 6, 4}}},
};

static void cases_agree_with_the_cpu(void **state)
{
    check_cases(*state, tiers, cases, PUM_COUNT_OF(cases));
}

int main(void)
{
    return run_on_tiers(cases_agree_with_the_cpu, tiers, PUM_COUNT_OF(tiers));
}
