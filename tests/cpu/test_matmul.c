// Matrix products and recurrent cells, against their definitions in double precision.
#include "harness.h"

#include "cpu/tile.h"

#include <math.h>

static void check_matmul(pum_shape a_shape, pum_shape b_shape, bool transposed, pum_dtype dtype,
                         bool whole)
{
    int64_t depth = a_shape.dims[a_shape.rank - 1];
    if (transposed) {
        b_shape.dims[b_shape.rank - 2] = b_shape.dims[b_shape.rank - 1];
        b_shape.dims[b_shape.rank - 1] = depth;
    }
    array a = random_array(whole ? PUM_INT8 : PUM_FLOAT32, a_shape);
    array b = random_array(dtype, b_shape);
    array y = RUN(PUM_OP_MATMUL, (pum_attrs){.transpose_b = transposed}, a, b);
    int rank = y.shape.rank;
    for (int64_t i = 0; i < count_of(y); i++) {
        position left;
        position right;
        unravel(&y.shape, i, left);
        unravel(&y.shape, i, right);
        right[rank - 2] = right[rank - 1];
        double sum = 0;
        for (int64_t k = 0; k < depth; k++) {
            left[rank - 1] = right[rank - (transposed ? 1 : 2)] = k;
            sum += element_at(a, left, rank) * element_at(b, right, rank);
        }
        assert_element(y, i, sum, whole ? 0 : 3e-5);
    }
}

static void products_cross_every_block_edge(void **state)
{
    (void)state;
    const pum_shape cases[][2] = {
        {PUM_SHAPE(1, 1), PUM_SHAPE(1, 1)},
        {PUM_SHAPE(6, 4), PUM_SHAPE(4, 16)},
        {PUM_SHAPE(7, 515), PUM_SHAPE(515, 17)},
        {PUM_SHAPE(7, 5), PUM_SHAPE(5, 531)},
        {PUM_SHAPE(263, 9), PUM_SHAPE(9, 19)},
        {PUM_SHAPE(1, 1043), PUM_SHAPE(1043, 37)},
        {PUM_SHAPE(1, 19), PUM_SHAPE(19, 1031)},
        {PUM_SHAPE(3, 2, 5, 7), PUM_SHAPE(7, 3)},
        {PUM_SHAPE(5, 7), PUM_SHAPE(2, 7, 3)},
        {PUM_SHAPE(3, 1, 7, 259), PUM_SHAPE(2, 259, 3)},
        {PUM_SHAPE(2, 3, 1, 21), PUM_SHAPE(2, 1, 21, 5)},
        {PUM_SHAPE(3, 0), PUM_SHAPE(0, 2)},
        {PUM_SHAPE(0, 3), PUM_SHAPE(3, 2)},
    };
    const pum_dtype dtypes[] = {PUM_FLOAT32, PUM_FLOAT16, PUM_INT8, PUM_INT8};
    for (size_t i = 0; i < PUM_COUNT_OF(cases); i++) {
        for (int variant = 0; variant < 8; variant++)
            check_matmul(cases[i][0], cases[i][1], variant % 2, dtypes[variant / 2], variant >= 6);
    }
}

// The portable tile is otherwise unused on processors that have a better one.
static void every_tile_adds_to_its_start(void **state)
{
    (void)state;
    enum { DEPTH = 11, PITCH = 19 };
    array left = random_array(PUM_FLOAT32, PUM_SHAPE(DEPTH, PUM_TILE_ROWS));
    array right = random_array(PUM_FLOAT32, PUM_SHAPE(DEPTH, PUM_TILE_COLUMNS));
    array start = random_array(PUM_FLOAT32, PUM_SHAPE(PUM_TILE_ROWS, PITCH));
    pum_cpu_tile_fn *tiles[] = {pum_cpu_tile_portable, pum_cpu_tile_best()};
    for (size_t t = 0; t < PUM_COUNT_OF(tiles); t++) {
        array out = new_array(PUM_FLOAT32, PUM_SHAPE(PUM_TILE_ROWS, PUM_TILE_COLUMNS));
        tiles[t](&(pum_cpu_tile){DEPTH, left.data, right.data, start.data, PITCH, out.data,
                                 PUM_TILE_COLUMNS});
        for (int64_t i = 0; i < count_of(out); i++) {
            int64_t row = i / PUM_TILE_COLUMNS;
            int64_t column = i % PUM_TILE_COLUMNS;
            double sum = element(start, row * PITCH + column);
            for (int64_t k = 0; k < DEPTH; k++)
                sum += element(left, k * PUM_TILE_ROWS + row) *
                       element(right, k * PUM_TILE_COLUMNS + column);
            assert_element(out, i, sum, 1e-6);
        }
    }
}

enum { STEPS = 4, BATCH = 3, HIDDEN = 19 };

static double logistic(double x)
{
    return 0.5 + 0.5 * tanh(x / 2);
}

// Checks one element of each state against the states that the op gave for the step before.
static void check_cell(pum_cell cell, const array *inputs, array y, int64_t t, int64_t b, int64_t h)
{
    array before = t > 0 ? y : shaped(inputs[2], PUM_SHAPE(y.shape.dims[0], 1, BATCH, HIDDEN));
    double x[4] = {0};
    double r[4] = {0};
    for (int64_t g = 0; g < pum_cell_gates(cell); g++) {
        x[g] = element_at(inputs[0], (position){t, b, g * HIDDEN + h}, 3);
        for (int64_t k = 0; k < HIDDEN; k++)
            r[g] += element_at(inputs[1], (position){g * HIDDEN + h, k}, 2) *
                    element_at(before, (position){0, t - 1, b, k}, 4);
    }
    double hidden = tanh(x[0] + r[0]);
    double carried = element_at(before, (position){1, t - 1, b, h}, 4);
    if (cell == PUM_CELL_LSTM) {
        double kept = logistic(x[1] + r[1]) * carried + logistic(x[0] + r[0]) * tanh(x[3] + r[3]);
        assert_element(y, ravel(&y.shape, (position){1, t, b, h}), kept, 2e-6);
        hidden = logistic(x[2] + r[2]) * tanh(kept);
    } else if (cell == PUM_CELL_GRU) {
        double fresh = tanh(x[2] + logistic(x[0] + r[0]) * (r[2] + element(inputs[3], h)));
        hidden = fresh + logistic(x[1] + r[1]) * (carried - fresh);
    }
    assert_element(y, ravel(&y.shape, (position){0, t, b, h}), hidden, 2e-6);
}

static void cells_follow_their_equations(void **state)
{
    (void)state;
    for (pum_cell cell = 0; cell <= PUM_CELL_GRU; cell++) {
        int64_t gates = pum_cell_gates(cell) * HIDDEN;
        array inputs[] = {
            random_array(PUM_FLOAT32, PUM_SHAPE(STEPS, BATCH, gates)),
            random_array(PUM_FLOAT32, PUM_SHAPE(gates, HIDDEN)),
            random_array(PUM_FLOAT32, PUM_SHAPE(cell == PUM_CELL_LSTM ? 2 : 1, BATCH, HIDDEN)),
            random_array(PUM_FLOAT32, PUM_SHAPE(HIDDEN)),
        };
        array y = run_node(PUM_OP_RECURRENT, (pum_attrs){.cell = cell}, inputs,
                           cell == PUM_CELL_GRU ? 4 : 3);
        for (int64_t i = 0; i < STEPS * BATCH * HIDDEN; i++)
            check_cell(cell, inputs, y, i / HIDDEN / BATCH, i / HIDDEN % BATCH, i % HIDDEN);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CPU_TEST(products_cross_every_block_edge),
        CPU_TEST(every_tile_adds_to_its_start),
        CPU_TEST(cells_follow_their_equations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
