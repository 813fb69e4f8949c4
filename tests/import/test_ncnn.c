// The ncnn importer through its C interface: models in memory, custom ops, random weights, and
// seeded damage to every kind of layer, which the sanitizers watch.
#include "test.h"

#include "base/numbers.h"
#include "base/text.h"
#include "cpu/cpu.h"
#include "import/source.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_FEEDS 8
#define MAX_ELEMENTS 200000

typedef struct trial {
    pum_source source;
    pum_graph graph;
    pum_error error;
    const void **data;  // Of each value, after a run.
} trial;

static const pum_model_options random_weights = {sizeof random_weights, .random_weights = true};

static pum_bytes bytes_of(const char *text)
{
    return (pum_bytes){(const uint8_t *)text, strlen(text)};
}

static pum_status load(trial *t, const char *text, pum_bytes weights,
                       const pum_model_options *options)
{
    *t = (trial){0};
    return pum_source_open_memory(bytes_of(text), weights, options, &t->error, &t->source);
}

static void release(trial *t)
{
    pum_graph_release(&t->graph);
    pum_source_release(&t->source);
}

// Feeds the model's inputs in order, and asks for its default outputs.
static pum_status emit(trial *t, const pum_shape *shapes, size_t count)
{
    pum_feed feeds[MAX_FEEDS];
    pum_request request = {feeds, 0, t->source.outputs, t->source.output_count};
    for (size_t i = 0; i < count && i < t->source.input_count; i++) {
        size_t value = t->source.inputs[i];
        feeds[request.feed_count++] = (pum_feed){value, t->source.values[value].dtype, shapes[i]};
    }
    pum_builder b = pum_builder_start(&t->graph, NULL, &t->error);
    t->source.emit(&t->source, &request, &b);
    return b.status;
}

static float input_element(int64_t index)
{
    return (float)(index * 7 % 11) / 4 - 1;
}

// Runs the graph node by node. Each block has an allocation of its own, so that an overrun shows.
static pum_status run(trial *t, void (*inspect)(const trial *t))
{
    const pum_graph *graph = &t->graph;
    void **blocks = calloc((size_t)graph->value_count + 1, sizeof *blocks);
    t->data = PUM_NEW(&t->graph.arena, const void *, graph->value_count);
    assert_true(blocks && t->data);
    for (int i = 0; i < graph->value_count; i++) {
        const pum_value *value = &graph->values[i];
        blocks[i] = value->data ? NULL : calloc((size_t)pum_value_bytes(value) + 1, 1);
        t->data[i] = value->data ? value->data : blocks[i];
        for (int64_t j = 0; blocks[i] && value->name && j < pum_shape_count(&value->shape); j++)
            ((float *)blocks[i])[j] = input_element(j);
    }

    pum_status status = PUM_OK;
    for (int i = 0; i < graph->node_count && status == PUM_OK; i++) {
        const pum_node *node = &graph->nodes[i];
        pum_cpu_op op;
        assert_ok(pum_cpu_prepare(graph, node, NULL, &t->graph.arena, &t->error, &op), t->error);
        const void **inputs = PUM_NEW(&t->graph.arena, const void *, node->input_count);
        for (int j = 0; j < node->input_count; j++)
            inputs[j] = t->data[node->inputs[j]];
        pum_cpu_args args = {inputs, blocks + node->output, malloc(op.scratch_bytes + 1)};
        status = pum_cpu_run(&op, &args, &t->error);
        free(args.scratch);
    }
    if (status == PUM_OK && inspect)
        inspect(t);
    for (int i = 0; i < graph->value_count; i++)
        free(blocks[i]);
    free(blocks);
    return status;
}

static const float *output(const trial *t, int index)
{
    return t->data[t->graph.outputs[index]];
}

// Weights -----------------------------------------------------------------------------------------

static const char half_model[] = "7767517 2 2 Input in 0 1 x InnerProduct fc 1 1 x y 0=1 2=2";
static _Alignas(4) const uint8_t half_weights[] = {0x47, 0x6b, 0x30, 0x01, 0x00, 0x3c, 0x00, 0x40};

static void weights_stay_in_the_file_in_their_own_type(void **state)
{
    (void)state;
    trial t;
    assert_ok(load(&t, half_model, (pum_bytes){half_weights, 8}, NULL), t.error);
    assert_ok(emit(&t, &PUM_SHAPE(1, 2), 1), t.error);
    assert_int_equal(t.graph.node_count, 1);
    const pum_value *weights = pum_node_input(&t.graph, &t.graph.nodes[0], 1);
    assert_int_equal(weights->dtype, PUM_FLOAT16);
    assert_ptr_equal(weights->data, half_weights + 4);
    release(&t);
}

static void check_inner_product(const trial *t)
{
    assert_true(output(t, 0)[0] == input_element(0) + 2 * input_element(1));
}

static void weights_in_memory_need_no_alignment(void **state)
{
    (void)state;
    _Alignas(4) uint8_t shifted[9];
    memcpy(shifted + 1, half_weights, 8);
    trial t;
    assert_ok(load(&t, half_model, (pum_bytes){shifted + 1, 8}, NULL), t.error);
    assert_ok(emit(&t, &PUM_SHAPE(2), 1), t.error);
    assert_ok(run(&t, check_inner_product), t.error);
    release(&t);
}

static void check_moderate(const trial *t)
{
    for (int i = 0; i < 16 * 5 * 5; i++)
        assert_true(fabsf(output(t, 0)[i]) < 1000 && output(t, 0)[i] != 0);
}

static void random_weights_keep_a_deep_network_in_range(void **state)
{
    (void)state;
    pum_text text = {0};
    pum_text_printf(&text, "7767517 241 241 Input in 0 1 x0\n");
    for (int i = 0; i < 40; i++)
        pum_text_printf(&text,
                        "Convolution a 1 1 x%d a%d 0=16 1=3 4=1 5=1 6=2304 9=1\n"
                        "Convolution b 1 1 a%d b%d 0=16 1=1 6=256 8=2\n"
                        "BatchNorm c 1 1 b%d c%d 0=16\n"
                        "PReLU d 1 1 c%d d%d 0=16\n"
                        "Scale e 1 1 d%d e%d 0=16 1=1\n"
                        "BinaryOp f 2 1 x%d e%d x%d\n",
                        i, i, i, i, i, i, i, i, i, i, i, i, i + 1);
    trial t;
    assert_ok(load(&t, text.data, (pum_bytes){0}, &random_weights), t.error);
    assert_ok(emit(&t, &PUM_SHAPE(16, 5, 5), 1), t.error);
    assert_ok(run(&t, check_moderate), t.error);
    release(&t);
    pum_text_release(&text);
}

// Inputs ------------------------------------------------------------------------------------------

static void suggestions_follow_the_reading_that_suits_the_weights(void **state)
{
    (void)state;
    static const struct {
        const char *sizes;
        int64_t expected[3];
    } cases[] = {
        {"0=20 1=10 2=3", {3, 10, 20}},
        {"0=3 1=10 2=20", {3, 10, 20}},
        {"0=20 1=10", {3, 10, 20}},
        {"-23330=4,3,20,10,3", {3, 10, 20}},
        {"-23330=5,3,20,10,1,3", {3, 10, 20}},
        {"0=20 1=10 2=4", {0}},
    };
    for (size_t i = 0; i < PUM_COUNT_OF(cases); i++) {
        char text[200];
        snprintf(text, sizeof text,
                 "7767517 2 2 Input in 0 1 x %s Convolution c 1 1 x y 0=1 1=1 6=3", cases[i].sizes);
        trial t;
        assert_ok(load(&t, text, (pum_bytes){0}, &random_weights), t.error);
        assert_memory_equal(t.source.values[0].shape, ((int64_t[]){3, -1, -1}),
                            3 * sizeof(int64_t));
        assert_memory_equal(t.source.values[0].suggested_shape, cases[i].expected,
                            sizeof cases[i].expected);
        release(&t);
    }
}

static void a_feed_of_another_type_is_refused(void **state)
{
    (void)state;
    trial t;
    assert_ok(load(&t, half_model, (pum_bytes){0}, &random_weights), t.error);
    pum_feed feed = {(size_t)pum_source_find(&t.source, "x"), PUM_INT32, PUM_SHAPE(2)};
    pum_builder b = pum_builder_start(&t.graph, NULL, &t.error);
    t.source.emit(&t.source, &(pum_request){&feed, 1, t.source.outputs, 1}, &b);
    assert_int_equal(b.status, PUM_BAD_INPUT);
    assert_contains(t.error.message,
                    "'x' was given as int32 of shape 2; the model expects float32");
    release(&t);
}

// Custom ops --------------------------------------------------------------------------------------

// With `user` set, it leaves its second output undescribed.
static pum_status infer_pair(void *user, const pum_op_call *call, pum_error *error)
{
    if (call->inputs[0].rank != 1) {
        snprintf(error->message, sizeof error->message, "%s wants a vector", call->node);
        return PUM_BAD_INPUT;
    }
    for (size_t i = 0; i < call->output_count - (user != NULL); i++)
        call->outputs[i] = call->inputs[0];
    return PUM_OK;
}

// Output i is the input times number i of the first attribute.
static pum_status run_pair(void *user, const pum_op_call *call, pum_error *error)
{
    (void)user, (void)error;
    assert_int_equal(call->attribute_count, 2);
    assert_string_equal(call->attributes[0].name, "3");
    assert_string_equal(call->attributes[1].text, "two words");
    for (size_t i = 0; i < call->output_count; i++)
        for (int64_t j = 0; j < call->inputs[0].shape[0]; j++)
            ((float *)call->output_data[i])[j] =
                ((const float *)call->inputs[0].data)[j] * (float)call->attributes[0].numbers[i];
    return PUM_OK;
}

static void check_pair(const trial *t)
{
    assert_true(output(t, 0)[1] == 2 * input_element(1));
    assert_true(output(t, 1)[2] == -0.5f * input_element(2));
}

static pum_status try_pair(trial *t, pum_custom_op op, pum_shape shape)
{
    static const char text[] =
        "7767517 2 3 Input in 0 1 x Convolution twins 1 2 x a b 3=2,-0.5 4=\"two words\"";
    pum_model_options options = {sizeof options, .custom_ops = &op, .custom_op_count = 1};
    pum_status status = load(t, text, (pum_bytes){0}, &options);
    op = (pum_custom_op){0};  // The source must have its own copy.
    status = status ? status : emit(t, &shape, 1);
    status = status ? status : run(t, check_pair);
    release(t);
    return status;
}

static void a_custom_op_replaces_a_built_in_layer(void **state)
{
    (void)state;
    trial t;
    pum_custom_op op = {"Convolution", infer_pair, run_pair};
    assert_ok(try_pair(&t, op, PUM_SHAPE(3)), t.error);

    assert_int_equal(try_pair(&t, op, PUM_SHAPE(3, 2)), PUM_BAD_INPUT);
    assert_contains(t.error.message, "twins wants a vector. Input 'x' was given as 3x2");
    op.user = &t;
    assert_int_equal(try_pair(&t, op, PUM_SHAPE(3)), PUM_BAD_ARGUMENT);
    assert_contains(t.error.message, "output 1 no valid type and shape");
    op.run = NULL;
    assert_int_equal(try_pair(&t, op, PUM_SHAPE(3)), PUM_BAD_ARGUMENT);
    assert_contains(t.error.message, "needs a type and both functions");
}

// Damage ------------------------------------------------------------------------------------------

// A type, its number of outputs, the shapes of its inputs, and its parameters.
static const struct sample {
    const char *type;
    int outputs;
    const char *shapes, *params;
} samples[] = {
    {"Convolution", 1, "2x5x6", "0=3 1=3 2=1 3=2 4=-233 5=1 6=54 9=3 10=0,6 18=1"},
    {"Convolution", 1, "2x5x6 3x2x3x3 3", "19=1 5=1 4=1"},
    {"ConvolutionDepthWise", 1, "4x5x6", "0=4 1=3 4=1 6=36 7=4 8=101"},
    {"Convolution3D", 1, "2x3x5x6", "0=1 1=2 6=16"},
    {"Deconvolution", 1, "2x5x6", "0=3 1=2 3=2 4=-234 6=24 18=1 20=11 21=9"},
    {"DeconvolutionDepthWise1D", 1, "4x6 4x1x3", "7=2 28=1 4=1"},
    {"DeformableConv2D", 1, "2x5x6 8x4x5 4x4x5", "0=3 1=2 6=24"},
    {"Unfold", 1, "2x5x6", "1=2 3=2 4=1"},
    {"Fold", 1, "8x12", "1=2 20=5 21=4"},
    {"Pooling", 1, "2x5x6", "0=1 1=3 2=2 3=1 5=0"},
    {"Pooling3D", 1, "2x3x5x6", "7=1 8=2"},
    {"StatisticsPooling", 1, "2x5x6", "0=1"},
    {"PReLU", 1, "2x5x6", "0=2"},
    {"GLU", 1, "2x5x6", "0=2"},
    {"UnaryOp", 1, "5x6", "0=3"},
    {"BinaryOp", 1, "2x5x6 2", "0=14"},
    {"Eltwise", 1, "5x6 5x6", "0=1 1=1,2"},
    {"Reduction", 1, "2x5x6", "0=8 1=0 3=0,2 4=0 5=1"},
    {"Softmax", 1, "2x5x6", "0=1 1=1"},
    {"MemoryData", 1, "", "0=2 1=3 2=4 21=0"},
    {"Reshape", 1, "2x5x6", "0=0 1=-1 2=1 12=0 13=0"},
    {"Reshape", 1, "2x5x6 3", "6=\"1w,//(0w,3),round(pow(0h,1)),-1\""},
    {"Squeeze", 1, "1x5x1", "3=0,2"},
    {"ExpandDims", 1, "5x6", "3=0,2"},
    {"Permute", 1, "2x5x6", "0=4"},
    {"ShuffleChannel", 1, "4x5x6", "0=2 1=1"},
    {"PixelShuffle", 1, "4x5x6", "0=2"},
    {"Reorg", 1, "4x5x6", "0=2"},
    {"Flip", 1, "2x5x6", "0=1,2"},
    {"Tile", 1, "5x6", "2=2,1,3"},
    {"Diag", 1, "5", "0=1"},
    {"Concat", 1, "2x5 3x5", "0=0"},
    {"Slice", 3, "2x5x6", "0=1,2,-233 1=2"},
    {"Slice", 2, "2x5x6", "2=-1,"},
    {"Crop", 1, "2x5x6", "9=1,1 10=3,-1 11=1,2"},
    {"Crop", 1, "2x5x6 3x4", "0=1 1=1"},
    {"CopyTo", 1, "2x5x6 1x2x3", "9=1,1,2"},
    {"Padding", 1, "2x5x6", "0=1 2=-1 4=0 6=3 7=1"},
    {"Interp", 1, "2x5x6", "0=3 1=1.5 2=2.0 6=0"},
    {"GridSample", 1, "2x5x6 2x3x4", "0=1 1=3 3=1"},
    {"rife.Warp", 1, "3x5x6 2x5x6", ""},
    {"BatchNorm", 1, "2x5x6", "0=2"},
    {"Scale", 1, "2x5x6 2", "0=-233"},
    {"LayerNorm", 1, "2x5x6", "0=30 2=1"},
    {"GroupNorm", 1, "4x5x6", "0=2 1=4"},
    {"Normalize", 1, "2x5x6", "1=0 3=2 9=1"},
    {"LRN", 1, "4x5x6", "0=0 1=3"},
    {"InnerProduct", 1, "5x6", "0=2 1=1 2=12 8=2"},
    {"MatMul", 1, "2x5x6 6", "0=0"},
    {"Gemm", 1, "5x6 5", "5=1 8=3 9=6 14=1 18=2"},
    {"Gemm", 1, "5x6", "3=1 5=1 6=1 7=5 8=3 9=6 10=3 18=610"},
    {"Embed", 1, "5", "0=2 1=3 2=1 3=6 18=2"},
    {"Einsum", 1, "2x3x3 3x4", "0=105,107,107,44,107,106,45,62,105,106"},
    {"Requantize", 1, "2x5", "0=2 1=1 2=2 3=2 4=0.1,"},
    {"LSTM", 3, "5x3 2x2 2x4", "0=2 1=96 2=2 3=4 8=2"},
    {"GRU", 2, "5x3", "0=2 1=18 2=1"},
    {"MultiHeadAttention", 3, "2x3 2x5 2x3x2 2x3x2", "0=4 1=2 2=12 3=3 4=3 5=1 7=1 18=2"},
    {"SDPA", 3, "4x2x3 2x2x3 2x2x5 2x1x3 2x1x5", "7=1 18=0"},
    {"RotaryEmbed", 1, "2x5x6 5x3 5x6", "0=0"},
    {"Spectrogram", 1, "30", "0=8 1=1 2=2 3=6 4=1 7=2"},
    {"InverseSpectrogram", 1, "5x4x2", "0=8 1=0 2=2 4=1"},
    {"PriorBox", 1, "2x3x4 3x30x40", "0=5.0, 1=9.0, 2=2.0,3.0 9=-233 10=-233"},
    {"DetectionOutput", 1, "24 18 2x24", "0=3 2=2 3=3 4=0.1"},
    {"YoloDetectionOutput", 1, "14x2x3", "0=2 1=2 4=1,2,3,4"},
    {"Yolov3DetectionOutput", 1, "7x2x3 7x4x6", "0=2 1=1 4=1,2,3,4 5=1,0 6=32,16"},
    {"Proposal", 2, "18x2x3 36x2x3 3", "2=20 3=5 5=1"},
    {"ROIPooling", 1, "2x5x6 4", "0=2 1=2 2=3.0"},
    {"PSROIPooling", 1, "8x5x6 4", "0=2 1=2 2=3.0 3=2"},
    {"ROIAlign", 1, "2x5x6 4", "0=2 1=2 2=3.0 3=0 4=1 5=1"},
};

#ifndef MUTATIONS
#define MUTATIONS 300
#endif

static int choose(uint64_t *seed, size_t count)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (int)((*seed >> 33) % count);
}

static const char *odd_number(uint64_t *seed)
{
    static const char *const numbers[] = {"0",     "1",          "2",           "3",    "4",
                                          "7",     "-1",         "-2",          "-233", "-234",
                                          "70000", "2147483647", "-2147483648", "1e39", "x"};
    return numbers[choose(seed, PUM_COUNT_OF(numbers))];
}

static size_t parse_shapes(const char *text, pum_shape shapes[MAX_FEEDS])
{
    size_t count = 0;
    for (char *end; *text; text = end) {
        if (*text != 'x' || count == 0)
            shapes[count++] = (pum_shape){0};
        pum_shape *shape = &shapes[count - 1];
        shape->dims[shape->rank++] = strtol(text + (*text == 'x'), &end, 10);
    }
    return count;
}

static void damage_shape(uint64_t *seed, pum_shape *shape)
{
    pum_shape damaged = {choose(seed, 2) ? shape->rank : 1 + choose(seed, 4)};
    for (int axis = 0; axis < damaged.rank; axis++)
        damaged.dims[axis] =
            choose(seed, 3) && shape->dims[axis] ? shape->dims[axis] : choose(seed, 7);
    *shape = damaged;
}

// Without a seed, the sample as it is.
static size_t write_sample(const struct sample *sample, uint64_t *seed, pum_text *text,
                           pum_shape shapes[MAX_FEEDS])
{
    size_t count = parse_shapes(sample->shapes, shapes);
    if (seed && count && choose(seed, 3) == 0)
        damage_shape(seed, &shapes[choose(seed, count)]);
    if (seed && count && choose(seed, 12) == 0) {
        shapes[count] = shapes[0];
        count = (size_t)choose(seed, count + 2);
    }
    int outputs = seed && choose(seed, 12) == 0 ? choose(seed, 5) : sample->outputs;
    pum_text_printf(text, "7767517 2 20 Input in 0 %zu %.*s %s it %zu %d %.*s %.*s", count,
                    2 * (int)count, "a b c d e f ", sample->type, count, outputs, 2 * (int)count,
                    "a b c d e f ", 2 * outputs, "w x y z ");

    for (const char *at = sample->params; *at;) {
        size_t length = strcspn(at, "=, ");
        bool replaced = seed && at[length] != '=' && choose(seed, 6) == 0;
        pum_text_printf(text, "%.*s%.1s", replaced ? 20 : (int)length,
                        replaced ? odd_number(seed) : at, at + length);
        at += length + (at[length] != '\0');
    }
    if (seed && choose(seed, 2)) {
        int id = choose(seed, 29);
        pum_text_printf(text, " %d=%s", id, odd_number(seed));
    }
    return count;
}

// Weights of any size can be made up, so a first load from a short buffer finds those that fit.
static pum_status load_if_small(trial *t, const char *text)
{
    static const uint32_t zeros[4096];
    pum_status status = load(t, text, (pum_bytes){(const uint8_t *)zeros, sizeof zeros}, NULL);
    if (!strstr(t->error.message, "read only") && !strstr(t->error.message, "takes int8"))
        return status;
    release(t);
    return load(t, text, (pum_bytes){0}, &random_weights);
}

static bool is_small(const pum_graph *graph)
{
    for (int i = 0; i < graph->value_count; i++)
        if (pum_shape_count(&graph->values[i].shape) > MAX_ELEMENTS)
            return false;
    for (int i = 0; i < graph->node_count; i++)
        if (pum_node_flops(graph, &graph->nodes[i]) > MAX_ELEMENTS)
            return false;
    return true;
}

static pum_status try_sample(const struct sample *sample, uint64_t *seed, trial *t)
{
    pum_text text = {0};
    pum_shape shapes[MAX_FEEDS];
    size_t count = write_sample(sample, seed, &text, shapes);
    pum_status status = load_if_small(t, text.data);
    status = status ? status : emit(t, shapes, count);
    if (status == PUM_OK && is_small(&t->graph))
        assert_ok(run(t, NULL), t->error);
    if (status != PUM_OK && (t->error.status != status || !t->error.message[0]))
        fail_msg("no message for %s", text.data);
    release(t);
    pum_text_release(&text);
    return status;
}

static void damaged_layers_run_or_are_refused(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (size_t i = 0; i < PUM_COUNT_OF(samples); i++) {
        trial t;
        assert_ok(try_sample(&samples[i], NULL, &t), t.error);
        int refused = 0;
        for (int j = 0; j < MUTATIONS; j++)
            refused += try_sample(&samples[i], &seed, &t) != PUM_OK;
        assert_in_range(refused, 1, MUTATIONS - 1);
    }
}

static pum_status try_bytes(const void *model, size_t size)
{
    uint8_t *exact = malloc(size + !size);
    assert_non_null(exact);
    memcpy(exact, model, size);
    trial t = {0};
    pum_status status = pum_source_open_memory(
        (pum_bytes){exact, size}, (pum_bytes){half_weights, 8}, NULL, &t.error, &t.source);
    status = status ? status : emit(&t, &PUM_SHAPE(2), 1);
    release(&t);
    free(exact);
    return status;
}

static void damaged_files_load_or_are_refused(void **state)
{
    (void)state;
    static const char text[] = "7767517\n3 3\nInput in 0 1 x -23330=4,1,2,1,1\n"
                               "Reshape r 1 1 x y 6=\"0w\"\nInnerProduct fc 1 1 y z 0=1 2=2";
    static const int32_t binary[] = {
        7767517, 3, 3,                                                  //
        16,      0, 1, 0, -23330, 4,      1, 2,      1,    1,    -233,  // Input
        27,      1, 1, 0, 1,      -23406, 2, 0x7730, -233,              // Reshape
        15,      1, 1, 1, 2,      0,      1, 2,      2,    -233,        // InnerProduct
    };
    const pum_bytes files[] = {bytes_of(text), {(const uint8_t *)binary, sizeof binary}};
    uint64_t seed = 2;
    for (size_t i = 0; i < PUM_COUNT_OF(files); i++) {
        assert_int_equal(try_bytes(files[i].data, files[i].size), PUM_OK);
        for (size_t size = 0; size < files[i].size; size++)
            assert_int_equal(try_bytes(files[i].data, size), PUM_BAD_MODEL);
        for (int j = 0; j < 20 * MUTATIONS; j++) {
            uint8_t copy[200];
            memcpy(copy, files[i].data, files[i].size);
            for (int flips = 1 + choose(&seed, 3); flips > 0; flips--) {
                int place = choose(&seed, files[i].size), other = choose(&seed, files[i].size);
                copy[place] = choose(&seed, 2) ? copy[other] : (uint8_t)choose(&seed, 256);
            }
            assert_int_not_equal(try_bytes(copy, files[i].size), PUM_NO_MEMORY);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_stay_in_the_file_in_their_own_type),
        cmocka_unit_test(weights_in_memory_need_no_alignment),
        cmocka_unit_test(random_weights_keep_a_deep_network_in_range),
        cmocka_unit_test(suggestions_follow_the_reading_that_suits_the_weights),
        cmocka_unit_test(a_feed_of_another_type_is_refused),
        cmocka_unit_test(a_custom_op_replaces_a_built_in_layer),
        cmocka_unit_test(damaged_layers_run_or_are_refused),
        cmocka_unit_test(damaged_files_load_or_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
