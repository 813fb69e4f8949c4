// Attention, against its definition in double precision.
#include "harness.h"

#include <float.h>
#include <math.h>

#define SCALE 0.75f

static double score(const array *operands, int count, const position query, int rank, int64_t key)
{
    position left, right;
    memcpy(left, query, sizeof left);
    memcpy(right, query, sizeof right);
    right[rank - 2] = key;
    double sum = 0;
    for (int64_t i = 0; i < operands[0].shape.dims[operands[0].shape.rank - 1]; i++) {
        left[rank - 1] = right[rank - 1] = i;
        sum += element_at(operands[0], left, rank) * element_at(operands[1], right, rank);
    }
    left[rank - 1] = key;
    return sum * SCALE + (count > PUM_ATTENTION_MASK ? element_at(operands[3], left, rank) : 0);
}

static void check_attention(const pum_shape *shapes, int count, pum_dtype cached)
{
    array operands[PUM_ATTENTION_MASK + 1] = {0};
    for (int i = 0; i < count; i++)
        operands[i] = random_array(i == 1 || i == 2 ? cached : PUM_FLOAT32, shapes[i]);
    array y = run_node(PUM_OP_ATTENTION, (pum_attrs){.attention = {SCALE}}, operands, count);
    int rank = y.shape.rank;
    for (int64_t i = 0; i < count_of(y); i++) {
        position query, value;
        unravel(&y.shape, i, query);
        unravel(&y.shape, i, value);
        double sum = 0, total = 0;
        for (int64_t key = 0; key < shapes[1].dims[shapes[1].rank - 2]; key++) {
            double weight = exp(score(operands, count, query, rank, key));
            value[rank - 2] = key;
            sum += weight * element_at(operands[2], value, rank);
            total += weight;
        }
        assert_element(y, i, total > 0 ? sum / total : 0, 1e-5);
    }
}

static void operands_and_masks_broadcast(void **state)
{
    (void)state;
    const pum_shape cases[][PUM_ATTENTION_MASK + 1] = {
        {PUM_SHAPE(1, 1), PUM_SHAPE(1, 1), PUM_SHAPE(1, 1), {0}},
        {PUM_SHAPE(103, 5), PUM_SHAPE(19, 5), PUM_SHAPE(19, 3), PUM_SHAPE(103, 19)},
        {PUM_SHAPE(2, 3), PUM_SHAPE(531, 3), PUM_SHAPE(531, 17), PUM_SHAPE(531)},
        {PUM_SHAPE(2, 259), PUM_SHAPE(3, 259), PUM_SHAPE(3, 261), PUM_SHAPE(2, 1)},
        {PUM_SHAPE(2, 3, 7, 4), PUM_SHAPE(2, 1, 9, 4), PUM_SHAPE(2, 1, 9, 5), PUM_SHAPE(3, 7, 9)},
        {PUM_SHAPE(7, 4), PUM_SHAPE(3, 9, 4), PUM_SHAPE(2, 1, 9, 5), PUM_SHAPE(2, 1, 1, 9)},
        {PUM_SHAPE(3, 4), PUM_SHAPE(0, 4), PUM_SHAPE(0, 2), PUM_SHAPE(0)},
    };
    for (size_t i = 0; i < PUM_COUNT_OF(cases); i++) {
        check_attention(cases[i], PUM_ATTENTION_MASK, PUM_FLOAT16);
        check_attention(cases[i], PUM_ATTENTION_MASK + 1, PUM_FLOAT32);
    }
}

static void rows_that_are_masked_throughout(void **state)
{
    (void)state;
    array q = random_array(PUM_FLOAT32, PUM_SHAPE(3, 4));
    array k = random_array(PUM_FLOAT32, PUM_SHAPE(2, 4));
    array v = shaped(FLOATS(1, 5), PUM_SHAPE(2, 1));
    array mask =
        shaped(FLOATS(-INFINITY, 0, -FLT_MAX, -FLT_MAX, -INFINITY, -INFINITY), PUM_SHAPE(3, 2));
    for (int guarded = 0; guarded < 2; guarded++) {
        pum_attrs attrs = {.attention = {SCALE, guarded}};
        array y = RUN(PUM_OP_ATTENTION, attrs, q, k, v, mask);
        assert_array(y, shaped(FLOATS(5, 3, guarded ? 0 : NAN), PUM_SHAPE(3, 1)), 0);
    }
}

static void causal_queries_read_no_later_key(void **state)
{
    (void)state;
    const int32_t queries = 70, keys = 400, first = 250;
    array q = random_array(PUM_FLOAT32, PUM_SHAPE(2, queries, 5));
    array k = random_array(PUM_FLOAT32, PUM_SHAPE(2, keys, 5));
    array v = random_array(PUM_FLOAT32, PUM_SHAPE(keys, 3));
    array mask = new_array(PUM_FLOAT32, PUM_SHAPE(queries, keys));
    for (int i = 0; i < queries * keys; i++)
        ((float *)mask.data)[i] = i % keys > first + i / keys ? -INFINITY : 0;
    array expected = RUN(PUM_OP_ATTENTION, ((pum_attrs){.attention = {SCALE}}), q, k, v, mask);

    for (int i = 3 * (first + queries); i < 3 * keys; i++)
        ((float *)v.data)[i] = NAN;
    pum_attrs causal = {.attention = {SCALE, .causal = true}};
    assert_array(RUN(PUM_OP_ATTENTION, causal, q, k, v, shaped(INTS(first), (pum_shape){0})),
                 expected, 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CPU_TEST(operands_and_masks_broadcast),
        CPU_TEST(causal_queries_read_no_later_key),
        CPU_TEST(rows_that_are_masked_throughout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
