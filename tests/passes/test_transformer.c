// Attention is recognised in its spellings, and a layer of a transformer comes to few kernels.

#include "passes/lowering.h"
#include "test.h"

#include <float.h>
#include <math.h>

#define BATCH 2
#define HEADS 4
#define HEAD 16
#define PAST 5
#define MODEL ((int64_t)HEADS * HEAD)

static const int heads_outward[] = {0, 2, 1, 3};

static pum_id attend(maker *m, pum_id scores, pum_id v)
{
    pum_id shares = pum_build_softmax(m->b, scores, pum_build_shape(m->b, scores).rank - 1);
    return pum_build_matmul(m->b, shares, v, false);
}

static pum_id transposed(maker *m, pum_id x)
{
    bool merged = pum_build_shape(m->b, x).rank == 3;
    return pum_build_permute(m->b, x, merged ? (int[]){0, 2, 1} : (int[]){0, 1, 3, 2});
}

// Spellings ---------------------------------------------------------------------------------------

// All extents but the head's are equal, so that a mix-up of axes would go through.
static pum_id heads(maker *m)
{
    return input(m, PUM_SHAPE(HEADS, HEADS, HEADS, HEAD));
}

// Holds for no key of the first query, and for more of each later one.
static pum_id earlier_keys(maker *m)
{
    static const int32_t positions[HEADS] = {0, 1, 2, 3};
    return pum_build_binary(m->b, PUM_FN_LESS,
                            pum_build_constant(m->b, PUM_INT32, PUM_SHAPE(HEADS), positions),
                            pum_build_constant(m->b, PUM_INT32, PUM_SHAPE(HEADS, 1), positions));
}

static pum_id guard(maker *m, pum_id x)
{
    static const int32_t unsign = INT32_MAX, infinity = 0x7F800000;
    pum_id size = pum_build_binary(m->b, PUM_FN_AND, pum_build_unary(m->b, PUM_FN_BITCAST, x),
                                   pum_build_constant(m->b, PUM_INT32, (pum_shape){0}, &unsign));
    pum_id is_nan = pum_build_binary(
        m->b, PUM_FN_LESS, pum_build_constant(m->b, PUM_INT32, (pum_shape){0}, &infinity), size);
    return pum_build_select(m->b, is_nan, pum_build_scalar(m->b, 0), x);
}

enum { UNMASKED, ADDED, SELECTED, FILLED, SEVERAL, BEFORE_A_SCALE, MASKINGS };

static pum_id masked(maker *m, pum_id scores, int masking)
{
    pum_id bias = input(m, PUM_SHAPE(HEADS, 1, 1, HEADS));
    pum_id padding = pum_build_with_scalar(m->b, PUM_FN_LESS, bias, 0);
    pum_id lowest = pum_build_scalar(m->b, -FLT_MAX), low = pum_build_scalar(m->b, -1e4F);
    switch (masking) {
    case ADDED:
        return add(m, bias, scores);
    case SELECTED:
        return pum_build_select(m->b, earlier_keys(m), scores, pum_build_scalar(m->b, -INFINITY));
    case FILLED:
        return pum_build_select(m->b, padding, low,
                                pum_build_select(m->b, earlier_keys(m), scores, low));
    case SEVERAL:
        scores = pum_build_select(m->b, earlier_keys(m), subtract(m, scores, bias), lowest);
        scores = add(m, scores, pum_build_select(m->b, padding, lowest, pum_build_scalar(m->b, 0)));
        return pum_build_binary(m->b, PUM_FN_MAX, scores, lowest);
    case BEFORE_A_SCALE:
        return scaled(m, add(m, scores, bias), 3);
    default:
        return scores;
    }
}

enum { SPLIT_SCALE = 1, MERGED_HEADS = 2, GUARDED = 4, ROUNDED = 8, SHARES_READ = 16, STYLES = 32 };

static pum_id merged(maker *m, pum_id x, int style)
{
    pum_shape shape = PUM_SHAPE((int64_t)HEADS * HEADS, HEADS, pum_build_shape(m->b, x).dims[3]);
    return style & MERGED_HEADS ? pum_build_reshape(m->b, x, shape) : x;
}

static void attention(maker *m, int variant)
{
    float early = variant & SPLIT_SCALE ? 0.5F : 1;
    pum_id q = merged(m, scaled(m, heads(m), early), variant);
    pum_id k = scaled(m, transposed(m, merged(m, heads(m), variant)), early);
    pum_id scores = pum_build_matmul(m->b, q, k, false);
    scores = pum_build_with_scalar(m->b, PUM_FN_DIV, scores, 4 * early * early);
    scores = variant & ROUNDED ? through_half(m, scores) : scores;
    scores = pum_build_reshape(m->b, scores, PUM_SHAPE(HEADS, HEADS, HEADS, HEADS));
    scores = merged(m, masked(m, scores, variant / STYLES), variant);

    pum_id shares = pum_build_softmax(m->b, scores, pum_build_shape(m->b, scores).rank - 1);
    shares = variant & GUARDED ? guard(m, shares) : shares;
    shares = variant & ROUNDED ? through_half(m, shares) : shares;
    pum_build_output(m->b, pum_build_matmul(m->b, shares, merged(m, heads(m), variant), false));
    if (variant & SHARES_READ)
        pum_build_output(m->b, shares);
}

// Two heads share their keys, and go through the products as one; the mask is for each head.
static void heads_among_the_queries(maker *m, int variant)
{
    int64_t queries = 1 + variant;
    pum_id k = input(m, PUM_SHAPE(2, 3, HEAD)), v = input(m, PUM_SHAPE(2, 3, 5));
    pum_id scores = pum_build_matmul(m->b, input(m, PUM_SHAPE(2, 2 * queries, HEAD)), k, true);
    scores = pum_build_reshape(m->b, scores, PUM_SHAPE(4, queries, 3));
    scores = add(m, scores, input(m, PUM_SHAPE(4, 1, 3)));
    pum_build_output(m->b,
                     attend(m, pum_build_reshape(m->b, scores, PUM_SHAPE(2, 2 * queries, 3)), v));
}

static void keys_times_queries(maker *m, int variant)
{
    pum_id q = input(m, PUM_SHAPE(HEADS, HEADS, 1 + variant, HEAD));
    pum_id scores = transposed(m, pum_build_matmul(m->b, heads(m), scaled(m, q, 0.5F), true));
    pum_build_output(m->b, attend(m, masked(m, scores, ADDED), heads(m)));
}

static pum_id halved(maker *m, pum_id x)
{
    return pum_build_cast(m->b, x, PUM_FLOAT16);
}

// As a float16 model has it: views work on the narrow type, and so may a product on its right.
static void in_half_precision(maker *m, int variant)
{
    pum_id k = transposed(m, halved(m, heads(m)));
    pum_id scores = halved(m, pum_build_matmul(m->b, heads(m), k, false));
    scores = pum_build_cast(m->b, merged(m, scores, variant), PUM_FLOAT32);
    pum_build_output(m->b, attend(m, scores, merged(m, halved(m, heads(m)), variant)));
}

static void masked_by_zeros(maker *m, int variant)
{
    pum_id zeros = pum_build_scalar(m->b, 0);
    zeros = pum_build_broadcast(m->b, zeros, PUM_SHAPE(1 + variant, HEADS));
    pum_id scores = pum_build_matmul(m->b, input(m, PUM_SHAPE(2, HEAD)), heads(m), true);
    pum_build_output(m->b, attend(m, add(m, scores, zeros), heads(m)));
}

static void a_mask_of_zeros_is_dropped(void **state)
{
    (void)state;
    for (int variant = 0; variant < 2; variant++) {
        maker m;
        pum_program program = lower(masked_by_zeros, variant, &m);
        const pum_node *anchor = &program.graph.nodes[program.groups[0].anchor];
        assert_int_equal(anchor->op, PUM_OP_ATTENTION);
        assert_int_equal(anchor->input_count, PUM_ATTENTION_MASK);
        pum_graph_release(&program.graph);
        maker_release(&m);
    }
}

static void attention_is_recognised(void **state)
{
    (void)state;
    expect_ops(attention, STYLES * MASKINGS, PUM_OP_ATTENTION, 1);
    expect_ops(attention, SHARES_READ, PUM_OP_MATMUL, 0);
    expect_ops(heads_among_the_queries, 3, PUM_OP_ATTENTION, 1);
    expect_ops(keys_times_queries, HEADS, PUM_OP_ATTENTION, 1);
    expect_ops(in_half_precision, GUARDED, PUM_OP_ATTENTION, 1);
}

enum { ACROSS_QUERIES, MILD_FILLER, COMPETING_MASKS, PERMUTED_SCORES, WEIGHTED, RESEMBLANCES };

static void resembles_attention(maker *m, int flaw)
{
    pum_id scores = pum_build_matmul(m->b, heads(m), heads(m), true);
    if (flaw == MILD_FILLER)
        scores = pum_build_select(m->b, earlier_keys(m), scores, pum_build_scalar(m->b, -2));
    if (flaw == COMPETING_MASKS)
        scores = masked(m, masked(m, scores, FILLED), ADDED);
    if (flaw == PERMUTED_SCORES)
        scores = pum_build_permute(m->b, scores, (int[]){0, 3, 2, 1});
    if (flaw == WEIGHTED)
        scores = multiply(m, scores, constant(m, PUM_SHAPE(HEADS)));
    pum_id shares = pum_build_softmax(m->b, scores, flaw == ACROSS_QUERIES ? 2 : 3);
    pum_build_output(m->b, pum_build_matmul(m->b, shares, heads(m), false));
}

static void resemblances_are_left_alone(void **state)
{
    (void)state;
    expect_ops(resembles_attention, RESEMBLANCES, PUM_OP_ATTENTION, 0);
}

// Layers ------------------------------------------------------------------------------------------

enum {
    DECODING = 1,
    GROUPED = 2,
    ROTARY = 4,
    TANH_GELU = 8,
    LAYER_STYLES = 16,
    GATED = 16,
    CACHED = 32
};

static pum_id linear(maker *m, pum_id x, int64_t outputs, bool biased)
{
    pum_shape shape = PUM_SHAPE(pum_build_shape(m->b, x).dims[2], outputs);
    x = pum_build_matmul(m->b, x, typed_constant(m, PUM_FLOAT16, shape, -0.2F, 0.2F), false);
    return biased ? add(m, constant(m, PUM_SHAPE(outputs)), x) : x;
}

static pum_id norm(maker *m, pum_id x)
{
    x = pum_build_node(m->b, PUM_OP_NORM, &x, 1, &(pum_attrs){.norm = {1U << 2, false, 1e-5F}});
    x = multiply(m, x, constant(m, PUM_SHAPE(MODEL)));
    return add(m, x, constant(m, PUM_SHAPE(MODEL)));
}

static pum_id gelu(maker *m, pum_id x, bool with_tanh)
{
    pum_id cube = pum_build_with_scalar(m->b, PUM_FN_POW, x, 3);
    pum_id bent = with_tanh ? scaled(m, add(m, x, scaled(m, cube, 0.044715F)), 0.7978846F)
                            : pum_build_with_scalar(m->b, PUM_FN_DIV, x, 1.4142135F);
    bent = pum_build_unary(m->b, with_tanh ? PUM_FN_TANH : PUM_FN_ERF, bent);
    return multiply(m, scaled(m, x, 0.5F), pum_build_with_scalar(m->b, PUM_FN_ADD, bent, 1));
}

static pum_id rotate(maker *m, pum_id x)
{
    pum_shape table = PUM_SHAPE(pum_build_shape(m->b, x).dims[2], HEAD);
    pum_id halves[] = {
        pum_build_unary(m->b, PUM_FN_NEG, pum_build_slice(m->b, x, 3, HEAD / 2, HEAD / 2, 1)),
        pum_build_slice(m->b, x, 3, 0, HEAD / 2, 1),
    };
    x = multiply(m, x, constant(m, table));
    return add(m, x, multiply(m, pum_build_concat(m->b, halves, 2, 3), constant(m, table)));
}

// The queries, the keys or the values. Only the keys have no bias.
static pum_id project(maker *m, pum_id x, int which, int style)
{
    int64_t tokens = pum_build_shape(m->b, x).dims[1];
    int64_t own = which > 0 && style & GROUPED ? HEADS / 2 : HEADS;
    float scale = which == 0 ? 0.25F : 1;
    x = scaled(m, linear(m, x, own * HEAD, which != 1), style & ROTARY ? 1 : scale);
    x = which == 2 && style & GATED ? relu(m, x) : x;
    x = pum_build_reshape(m->b, x, PUM_SHAPE(BATCH, tokens, own, HEAD));
    x = pum_build_permute(m->b, x, heads_outward);
    x = which < 2 && style & ROTARY ? scaled(m, rotate(m, x), scale) : x;
    if (which > 0 && style & CACHED) {
        x = pum_build_concat(m->b, (pum_id[]){input(m, PUM_SHAPE(BATCH, own, PAST, HEAD)), x}, 2,
                             2);
        pum_build_output(m->b, x);
        tokens += PAST;
    }
    x = pum_build_reshape(m->b, x, PUM_SHAPE(BATCH, own, 1, tokens, HEAD));
    x = pum_build_broadcast(m->b, x, PUM_SHAPE(BATCH, own, HEADS / own, tokens, HEAD));
    return pum_build_reshape(m->b, x, PUM_SHAPE(BATCH, HEADS, tokens, HEAD));
}

static pum_id layer(maker *m, pum_id x, pum_id mask, int style)
{
    pum_id y = norm(m, x), qkv[3];
    for (int i = 0; i < 3; i++)
        qkv[i] = project(m, y, i, style);
    y = attend(m, add(m, pum_build_matmul(m->b, qkv[0], transposed(m, qkv[1]), false), mask),
               qkv[2]);
    y = pum_build_reshape(m->b, pum_build_permute(m->b, y, heads_outward),
                          pum_build_shape(m->b, x));
    x = add(m, x, linear(m, y, MODEL, true));
    y = gelu(m, linear(m, norm(m, x), 2 * MODEL, true), style & TANH_GELU);
    return add(m, linear(m, y, MODEL, true), x);
}

static void two_layers(maker *m, int style)
{
    int64_t tokens = style & DECODING ? 1 : 11;
    pum_id x = input(m, PUM_SHAPE(BATCH, tokens, MODEL));
    pum_id mask = input(m, PUM_SHAPE(BATCH, 1, 1, tokens + (style & CACHED ? PAST : 0)));
    pum_build_output(m->b, layer(m, layer(m, x, mask, style), mask, style));
}

static void expect_kernels(variant_fn build, int variant, int expected)
{
    maker m;
    pum_program program = lower(build, variant, &m);
    if (program.group_count != expected)
        fail_msg("variant %d has %d kernels, not %d", variant, program.group_count, expected);
    pum_graph_release(&program.graph);
    maker_release(&m);
}

// The queries are rotated as attention reads them, and the keys by a kernel of their own.
static void a_layer_is_seven_kernels(void **state)
{
    (void)state;
    for (int style = 0; style < LAYER_STYLES; style++)
        expect_kernels(two_layers, style, 2 * (style & ROTARY ? 8 : 7));
}

static void a_cache_adds_only_the_kernels_that_write_it(void **state)
{
    (void)state;
    for (int style = 0; style < TANH_GELU; style++)
        expect_kernels(two_layers, CACHED | style, 2 * (style & ROTARY ? 10 : 9));
}

static void a_product_with_an_epilogue_stays_apart(void **state)
{
    (void)state;
    expect_kernels(two_layers, GATED, 2 * 8);
}

// Its bias is no float, and so cannot be joined with that of another.
static void integer_projections(maker *m, int variant)
{
    (void)variant;
    pum_id x = typed_input(m, PUM_INT8, PUM_SHAPE(3, HEAD), -2, 2), qkv[3];
    for (int i = 0; i < 3; i++) {
        pum_id weights = typed_constant(m, PUM_INT8, PUM_SHAPE(HEAD, HEAD), -1, 1);
        pum_id y = add(m, pum_build_matmul(m->b, x, weights, false),
                       typed_constant(m, PUM_INT32, PUM_SHAPE(HEAD), -2, 2));
        qkv[i] = pum_build_cast(m->b, pum_build_slice(m->b, y, 1, 0, HEAD / 2, 1), PUM_FLOAT32);
    }
    pum_build_output(m->b, attend(m, pum_build_matmul(m->b, qkv[0], qkv[1], true), qkv[2]));
}

static void integer_products_keep_their_biases(void **state)
{
    (void)state;
    expect_ops(integer_projections, 1, PUM_OP_ATTENTION, 1);
}

// A power that two reductions read has to be stored.
static void stored_power(maker *m, int variant)
{
    pum_id x = linear(m, input(m, PUM_SHAPE(1, 5, MODEL)), MODEL, true);
    pum_id square = multiply(m, x, x);
    pum_id powers[] = {square, multiply(m, x, square),
                       pum_build_with_scalar(m->b, PUM_FN_POW, x, 3)};
    pum_build_output(m->b, pum_build_reduce(m->b, powers[variant], PUM_REDUCE_SUM, 1U << 2));
    pum_build_output(m->b, pum_build_reduce(m->b, powers[variant], PUM_REDUCE_MAX, 1U << 2));
}

static void powers_are_not_narrowed(void **state)
{
    (void)state;
    for (int variant = 0; variant < 3; variant++) {
        maker m;
        pum_program program = lower(stored_power, variant, &m);
        assert_int_equal(program.group_count, 3);
        assert_int_equal(program.layouts[program.groups[0].result].dtype, PUM_FLOAT32);
        pum_graph_release(&program.graph);
        maker_release(&m);
    }
}

// Scores that are capped by a tanh keep their product and their softmax.
static void capped_scores(maker *m, int masking)
{
    pum_id scores = pum_build_matmul(m->b, heads(m), heads(m), true);
    scores = pum_build_unary(m->b, PUM_FN_TANH, scores);
    if (masking == FILLED)
        scores = pum_build_select(m->b, earlier_keys(m), scores, pum_build_scalar(m->b, -1e9F));
    else
        scores = masked(m, scores, masking);
    pum_build_output(m->b, attend(m, scores, heads(m)));
}

static void scores_are_narrowed_unless_a_mask_may_not_fit(void **state)
{
    (void)state;
    for (int masking = UNMASKED; masking <= SEVERAL; masking++) {
        maker m;
        pum_program program = lower(capped_scores, masking, &m);
        const pum_node *softmax = program.graph.nodes;
        assert_int_equal(count_ops(&program, PUM_OP_SOFTMAX), 1);
        while (softmax->op != PUM_OP_SOFTMAX)
            softmax++;
        assert_int_equal(program.layouts[softmax->inputs[0]].dtype,
                         masking == UNMASKED || masking == SELECTED ? PUM_FLOAT16 : PUM_FLOAT32);
        pum_graph_release(&program.graph);
        maker_release(&m);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attention_is_recognised),
        cmocka_unit_test(a_mask_of_zeros_is_dropped),
        cmocka_unit_test(resemblances_are_left_alone),
        cmocka_unit_test(a_layer_is_seven_kernels),
        cmocka_unit_test(a_cache_adds_only_the_kernels_that_write_it),
        cmocka_unit_test(a_product_with_an_epilogue_stays_apart),
        cmocka_unit_test(integer_products_keep_their_biases),
        cmocka_unit_test(powers_are_not_narrowed),
        cmocka_unit_test(scores_are_narrowed_unless_a_mask_may_not_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
