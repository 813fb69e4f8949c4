// What each op makes of its operands: the type and shape of the result, or the message.
#include "test.h"

#include "base/numbers.h"
#include "graph/graph.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct example {
    pum_op op;
    // Separated by spaces. Each is a letter for the type (fhicb, in the order of pum_dtype), then
    // the dimensions: "f2x3", or "f" for a scalar.
    const char *operands;
    pum_attrs attrs;
    const char *outcome;  // The result as "float32 2x3", or the message.
} example;

static const char *add_operand(pum_graph *graph, const char *text)
{
    static const char letters[] = "fhicb";
    pum_value value = {PUM_VALUE_EXTERNAL, (pum_dtype)(strchr(letters, *text++) - letters)};
    while (*text && *text != ' ') {
        char *end;
        value.shape.dims[value.shape.rank++] = strtoll(text, &end, 10);
        text = end + (*end == 'x');
    }
    pum_error error;
    pum_id id;
    assert_ok(pum_graph_add_value(graph, &value, &error, &id), error);
    return text + (*text == ' ');
}

static void check(const example *examples, size_t count)
{
    for (const example *e = examples; e < examples + count; e++) {
        pum_graph graph = {0};
        for (const char *text = e->operands; *text;)
            text = add_operand(&graph, text);
        pum_node node = {e->op, "node", graph.inputs, graph.input_count, .attrs = e->attrs};
        pum_error outcome;
        pum_id id;
        pum_status status = pum_graph_add_node(&graph, &node, &outcome, &id);
        if (status == PUM_OK)
            snprintf(outcome.message, sizeof outcome.message, "%s %s",
                     pum_dtype_name(graph.values[id].dtype),
                     pum_shape_format(&graph.values[id].shape).text);
        assert_string_equal(outcome.message, e->outcome);
        assert_true(status == PUM_OK || status == PUM_BAD_INPUT);
        assert_int_equal(graph.value_count, graph.input_count + (status == PUM_OK));
        pum_graph_release(&graph);
    }
}

static void elementwise_ops(void **state)
{
    (void)state;
    const pum_op op = PUM_OP_ELEMENTWISE;
    const example examples[] = {
        {op, "f2x1x3 f4x1", {.function = PUM_FN_ADD}, "float32 2x4x3"},
        {op, "i0x3 i", {.function = PUM_FN_LESS}, "bool 0x3"},
        {op, "b2x1 i3 i", {.function = PUM_FN_SELECT}, "int32 2x3"},
        {op, "f2x3 f2", {.function = PUM_FN_ADD}, "shapes 2x3 and 2 do not broadcast"},
        {op, "f f", {.function = PUM_FN_EXP}, "exp cannot take 2 operands"},
        {op, "i i", {.function = PUM_FN_POW}, "operands must be float32, not int32"},
        {op, "h", {.function = PUM_FN_NEG}, "operands must be float32 or int32, not float16"},
        {op, "f i", {.function = PUM_FN_MUL}, "operands have different types, float32 and int32"},
        {op, "f f f", {.function = PUM_FN_SELECT}, "the condition must be bool, not float32"},
        {op,
         "f65536x1 f65536",
         {.function = PUM_FN_ADD},
         "shape 65536x65536 is too large: a tensor holds fewer than 2^31 elements"},
        {PUM_OP_CAST, "c5", {.dtype = PUM_FLOAT16}, "float16 5"},
        {PUM_OP_CAST, "c5", {.dtype = 77}, "77 is not an element type"},
        {PUM_OP_CAST, "", {0}, "cast cannot take 0 operands"},
    };
    check(examples, PUM_COUNT_OF(examples));
}

static void views(void **state)
{
    (void)state;
    const example examples[] = {
        {PUM_OP_COPY, "b", {0}, "bool scalar"},
        {PUM_OP_RESHAPE, "h1x1", {.shape = {0}}, "float16 scalar"},
        {PUM_OP_RESHAPE, "f6", {.shape = {2, {2, 4}}}, "cannot reshape 6 (6 elements) to 2x4 (8)"},
        {PUM_OP_RESHAPE, "f6", {.shape = {2, {-2, -3}}}, "shape -2x-3 has a negative dimension"},
        {PUM_OP_RESHAPE, "f6", {.shape = {9}}, "a tensor has 0 to 8 axes, not 9"},
        {PUM_OP_PERMUTE, "c2x3x4", {.order = {2, 0, 1}}, "int8 4x2x3"},
        {PUM_OP_PERMUTE, "f2x3", {.order = {1, 1}}, "the order of axes names axis 1 twice"},
        {PUM_OP_PERMUTE, "f2x3", {.order = {0, -1}}, "shape 2x3 has no axis -1"},
        {PUM_OP_SLICE, "f9", {.slice = {{1, {3}}, {8}, {-4}}}, "float32 3"},
        {PUM_OP_SLICE, "f9", {.slice = {{1, {0}}, {9}, {1}}}, "float32 0"},
        {PUM_OP_SLICE,
         "f9",
         {.slice = {{1, {3}}, {1}, {4}}},
         "elements 1 to 9 lie outside axis 0 of shape 9"},
        {PUM_OP_SLICE, "f9", {.slice = {{1, {3}}}}, "the step along axis 0 is zero"},
        {PUM_OP_SLICE,
         "f9",
         {.slice = {{1, {3}}, {0}, {INT64_MAX}}},
         "a slice's step must be from -2147483647 to 2147483647, not 9223372036854775807"},
        {PUM_OP_BROADCAST, "f3x1", {.shape = {3, {2, 3, 0}}}, "float32 2x3x0"},
        {PUM_OP_BROADCAST, "f3x2", {.shape = {2, {3, 1}}}, "cannot broadcast 3x2 to 3x1"},
    };
    check(examples, PUM_COUNT_OF(examples));
}

static void joining_and_picking(void **state)
{
    (void)state;
    const example examples[] = {
        {PUM_OP_CONCAT, "f2x3 f2x0 f2x4", {.axis = 1}, "float32 2x7"},
        {PUM_OP_CONCAT, "f2x3 f2x4", {.axis = 0}, "cannot join 2x3 and 2x4 along axis 0"},
        {PUM_OP_CONCAT, "f f", {.axis = 0}, "shape scalar has no axis 0"},
        {PUM_OP_PAD, "f0x3", {.pad = {.before = {1}, .after = {0, 2}}}, "float32 1x5"},
        {PUM_OP_PAD,
         "f3",
         {.pad = {.after = {-1}}},
         "padding must be from 0 to 2147483647, not -1"},
        {PUM_OP_PAD,
         "f3",
         {.pad = {PUM_BORDER_REFLECT, .after = {3}}},
         "cannot reflect 3 elements: axis 0 has only 3"},
        {PUM_OP_PAD,
         "f0",
         {.pad = {PUM_BORDER_EDGE, .before = {1}}},
         "axis 0 is empty, so it has no edge to repeat"},
        {PUM_OP_PAD,
         "f3",
         {.pad = {PUM_BORDER_MIRROR}},
         "the kind of border must be from 0 to 2, not 3"},
        {PUM_OP_GATHER, "h2x3x4 i5x6", {.axis = 1}, "float16 2x5x6x4"},
        {PUM_OP_GATHER, "f2 f1", {.axis = 0}, "the indices must be int32, not float32"},
        {PUM_OP_GATHER,
         "f0 i1",
         {.axis = 0},
         "cannot gather from axis 0 of shape 0, which is empty"},
        {PUM_OP_GATHER,
         "f1x1x1x1x1x1x1x1 i2x2",
         {.axis = 0},
         "the indices must have 0 to 1 axes, not shape 2x2"},
    };
    check(examples, PUM_COUNT_OF(examples));
}

static void reductions_and_products(void **state)
{
    (void)state;
    const example examples[] = {
        {PUM_OP_REDUCE, "i2x0x4", {.reduce = {PUM_REDUCE_SUM, 6}}, "int32 2x1x1"},
        {PUM_OP_REDUCE,
         "i2",
         {.reduce = {PUM_REDUCE_MEAN, 1}},
         "the input must be float32, not int32"},
        {PUM_OP_REDUCE,
         "f2x0",
         {.reduce = {PUM_REDUCE_MAX, 2}},
         "an empty axis of shape 2x0 has no mean, minimum or maximum"},
        {PUM_OP_REDUCE, "f2", {.reduce = {PUM_REDUCE_SUM, 1U << 31}}, "shape 2 has no axis 31"},
        {PUM_OP_SCAN, "f2x3", {.axis = 1}, "float32 2x3"},
        {PUM_OP_SOFTMAX, "f2x3", {.axis = 2}, "shape 2x3 has no axis 2"},
        {PUM_OP_NORM,
         "f2",
         {.norm = {1, false, -1}},
         "epsilon must be finite and not negative, not -1"},
        {PUM_OP_MATMUL, "f5x1x2x3 h4x3x7", {.transpose_b = false}, "float32 5x4x2x7"},
        {PUM_OP_MATMUL, "f2x3 c7x3", {.transpose_b = true}, "float32 2x7"},
        {PUM_OP_MATMUL,
         "f2x3 f7x3",
         {.transpose_b = false},
         "cannot multiply 2x3 by 7x3: the inner extents are 3 and 7"},
        {PUM_OP_MATMUL,
         "f2x1x1 f3x1x1",
         {.transpose_b = false},
         "the leading axes of 2x1x1 and 3x1x1 do not broadcast"},
        {PUM_OP_MATMUL,
         "f3 f3x1",
         {.transpose_b = false},
         "the left matrix must have 2 to 8 axes, not shape 3"},
        {PUM_OP_ATTENTION, "f2x3x5x4 f2x1x7x4 f7x6 f5x7", {.attention = {1}}, "float32 2x3x5x6"},
        {PUM_OP_ATTENTION,
         "f5x4 f7x4 f6x4",
         {.attention = {1}},
         "queries 5x4 do not suit keys 7x4 and values 6x4"},
        {PUM_OP_ATTENTION,
         "f5x4 f7x4 f7x4 f2x5x7",
         {.attention = {1}},
         "the mask 2x5x7 does not broadcast to the scores 5x7"},
        {PUM_OP_RECURRENT, "f5x2x12 f12x3 f2x2x3", {.cell = PUM_CELL_LSTM}, "float32 2x5x2x3"},
        {PUM_OP_RECURRENT,
         "f5x2x12 f12x3 f1x2x3",
         {.cell = PUM_CELL_LSTM},
         "the initial state must have shape 2x2x3, not 1x2x3"},
        {PUM_OP_RECURRENT,
         "f5x2x9 f9x3 f1x2x3",
         {.cell = PUM_CELL_GRU},
         "this cell takes 4 operands, not 3"},
    };
    check(examples, PUM_COUNT_OF(examples));
}

static void convolutions(void **state)
{
    (void)state;
    const pum_op op = PUM_OP_CONV;
    const pum_window plain = {3, 1, 1};
    const example examples[] = {
        {op, "f2x6x9x9 h4x3x3x3", {.conv = {{{3, 2, 2, 1, 2}, plain}, 2}}, "float32 2x4x4x7"},
        {op, "f1x2x5 c4x2x3", {.conv = {{{3, 2, 1, 1, -2}}, 1, true}}, "float32 1x4x12"},
        {op,
         "f1x32x9 f8x64x3",
         {.conv = {{plain}, 1}},
         "weights have 64 input channels, input has 32"},
        {op,
         "f1x4x9 f3x2x3",
         {.conv = {{plain}, 2}},
         "3 output channels do not split into 2 groups"},
        {op,
         "f1x1x9 f1x1x3",
         {.conv = {{plain}, 0}},
         "the number of groups must be from 1 to 1073741824, not 0"},
        {op,
         "f1x1x9 f1x1x5",
         {.conv = {{plain}, 1}},
         "the window has 3 taps, weights of shape 1x1x5 have 5"},
        {op,
         "f1x1x9 f1x1x3x3",
         {.conv = {{plain}, 1}},
         "the weights must have 3 axes, not shape 1x1x3x3"},
        {op,
         "f1x1x2 f1x1x3",
         {.conv = {{plain}, 1}},
         "the window spans 3 elements, but the input has only 2 with its padding; use a larger "
         "input"},
        {op,
         "f1x1x9 f1x1x3",
         {.conv = {{{3, 0, 1}}, 1}},
         "a stride must be from 1 to 1073741824, not 0"},
        {op,
         "f1x1x9 f1x1x3",
         {.conv = {{{3, 1, 1, -1}}, 1}},
         "padding must be from 0 to 1073741824, not -1"},
        {op,
         "f1x1x9 f1x1x3",
         {.conv = {{{3, 1 << 30, 1, 1 << 30}}, 1}},
         "the extent of a padded axis must be from 0 to 1073741824, not 1073741833"},
        {op,
         "f1x1x1 f1x1x3",
         {.conv = {{{3, 1, 1, 2, 1}}, 1, true}},
         "cropping 3 of 3 elements leaves nothing; use a larger input"},
    };
    check(examples, PUM_COUNT_OF(examples));
}

static void pooling_and_sampling(void **state)
{
    (void)state;
    const example examples[] = {
        {PUM_OP_POOL, "f1x2x7", {.pool = {PUM_REDUCE_MAX, {{3, 2, 1, 0, 2}}}}, "float32 1x2x4"},
        {PUM_OP_POOL,
         "f1x2x7",
         {.pool = {PUM_REDUCE_MEAN, {{9}}, .adaptive = true}},
         "float32 1x2x9"},
        {PUM_OP_POOL,
         "f1x1x65536",
         {.pool = {PUM_REDUCE_MEAN, {{65535}}, .adaptive = true}},
         "the extent of the result must be from 1 to 16384, not 65535"},
        {PUM_OP_POOL,
         "f1x2x7",
         {.pool = {PUM_REDUCE_SUM}},
         "pooling takes the maximum or the mean"},
        {PUM_OP_POOL,
         "f2x7",
         {.pool = {PUM_REDUCE_MAX}},
         "the input must have 3 to 5 axes, not shape 2x7"},
        {PUM_OP_RESIZE, "f2x3", {.resize = {.axes = 2, .shape = {2, {2, 9}}}}, "float32 2x9"},
        {PUM_OP_RESIZE,
         "f2x3",
         {.resize = {.axes = 1, .shape = {2, {2, 9}}}},
         "2x3 and 2x9 differ along axis 1, which is not resized"},
        {PUM_OP_RESIZE,
         "f0",
         {.resize = {.axes = 1, .shape = {1, {2}}}},
         "cannot resize axis 0, which is empty"},
        {PUM_OP_RESIZE,
         "f3",
         {.resize = {.axes = 1, .shape = {1, {2}}, .scale = {NAN}}},
         "scale nan and offset 0 are out of range"},
        {PUM_OP_RESIZE,
         "f1x1x1x1",
         {.resize = {.axes = 15, .shape = {4, {1, 1, 1, 1}}}},
         "the number of resized axes must be from 0 to 3, not 4"},
        {PUM_OP_GRID_SAMPLE, "f2x3x4x5 f2x6x7x2", {0}, "float32 2x3x6x7"},
        {PUM_OP_GRID_SAMPLE,
         "f2x3x4x5 f2x6x7x3",
         {0},
         "the grid has 3 coordinates, the input needs 2"},
        {PUM_OP_GRID_SAMPLE, "f2x3x4x5 f1x6x7x2", {0}, "the grid is for 1 images, the input has 2"},
    };
    check(examples, PUM_COUNT_OF(examples));
}

// A damaged file can put any number anywhere. Under the sanitizers this shows that no check
// overflows or indexes out of bounds on the way to its answer.
static void extreme_attributes_are_refused_or_valid(void **state)
{
    (void)state;
    static const int64_t words[] = {INT64_MIN, -(1 << 30), -1, 0, 2, 1 << 30, INT32_MAX, INT64_MAX};
    pum_graph graph = {0};
    add_operand(&graph, "f1x1x1x1");
    int accepted = 0;
    for (pum_op op = 0; op < PUM_OP_HOST; op++) {
        for (size_t trial = 0; trial < 32 * PUM_COUNT_OF(words) * 2; trial++) {
            pum_node node = {op, "node", (pum_id[]){0, 0}, 1 + (int)(trial % 2)};
            const pum_window one = {1, 1, 1};
            const pum_shape ones = graph.values[0].shape;
            const pum_attrs valid[PUM_OP_COUNT] = {
                [PUM_OP_RESHAPE] = {.shape = ones},
                [PUM_OP_BROADCAST] = {.shape = ones},
                [PUM_OP_SLICE] = {.slice = {ones, {0}, {1, 1, 1, 1}}},
                [PUM_OP_CONV] = {.conv = {{one, one}, 1, trial % 3 == 0}},
                [PUM_OP_POOL] = {.pool = {PUM_REDUCE_MAX, {one, one}, .adaptive = trial % 3 == 0}},
                [PUM_OP_RESIZE] = {.resize = {.axes = 12, .shape = ones}},
            };
            node.attrs = valid[op];
            size_t offset = trial / 2 % 32 * sizeof(int64_t) % sizeof node.attrs;
            memcpy((char *)&node.attrs + offset, &words[trial / 64], sizeof(int64_t));
            // Importers compute these, so they are never anything but true or false.
            if (op == PUM_OP_CONV)
                node.attrs.conv.transposed = valid[op].conv.transposed;
            if (op == PUM_OP_POOL)
                node.attrs.pool.adaptive = valid[op].pool.adaptive;
            if (op == PUM_OP_MATMUL)
                node.attrs.transpose_b = false;

            pum_value result;
            if (pum_graph_infer(&graph, &node, NULL, &result) == PUM_OK) {
                assert_true(pum_shape_is_valid(&result.shape));
                accepted++;
            }
        }
    }
    assert_true(accepted > 0);
    pum_graph_release(&graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(elementwise_ops),
        cmocka_unit_test(views),
        cmocka_unit_test(joining_and_picking),
        cmocka_unit_test(reductions_and_products),
        cmocka_unit_test(convolutions),
        cmocka_unit_test(pooling_and_sampling),
        cmocka_unit_test(extreme_attributes_are_refused_or_valid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
