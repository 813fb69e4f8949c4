// Times one convolution under many tiles, for bench/tune.py. Each line of standard input is one of
//
//     conv FP16 BATCH SIZE INPUTS OUTPUTS KERNEL STRIDE
//     tile MATRICES WORKERS(3) CELLS(3) STAGES BUFFERS PATCHES
//     time
//
// and `time` prints, for each plausible tile, its line, the microseconds of a dispatch in a chain
// with barriers, how far its result is from the first tile's, and the terms of its cost.

#include "base/clock.h"
#include "base/half.h"
#include "base/numbers.h"
#include "gpu/gpu.h"
#include "import/builder.h"
#include "kernels/kernel.h"
#include "kernels/tile_cost.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_TILES 512
#define CHAIN 32
#define TIMING_MS 700
#define POOL_BYTES ((int64_t)120 << 20)
#define SAMPLE_BYTES 65536

enum {
    FP16,
    BATCH,
    SIZE,
    INPUTS,
    OUTPUTS,
    KERNEL,
    STRIDE,
};

static pum_error error;

static void check(pum_status status)
{
    if (status == PUM_OK)
        return;
    (void)fprintf(stderr, "tiles: %s\n", error.message);
    exit(1);
}

typedef struct rig {
    pum_gpu *gpu;
    pum_gpu_buffer *operands[2];  // Seeded numbers, as floats and as halves.
    pum_gpu_buffer *result, *sample, *flag;
    pum_program program;
    const pum_group *group;
    pum_product_size size;
    pum_tile tiles[MOST_TILES];
    pum_kernel kernels[MOST_TILES];
    int count;
} rig;

static pum_gpu_buffer *make_buffer(pum_gpu *gpu, pum_memory memory, int64_t size)
{
    pum_gpu_buffer *buffer = NULL;
    check(gpu->api->create_buffer(gpu, memory, size, &error, &buffer));
    return buffer;
}

static pum_gpu_buffer *make_operands(pum_gpu *gpu, bool halves)
{
    pum_gpu_buffer *buffer = make_buffer(gpu, PUM_MEMORY_DEVICE, POOL_BYTES);
    void *data = malloc(POOL_BYTES);
    check(data ? PUM_OK : pum_out_of_memory(&error));
    uint32_t state = 1;
    for (int64_t i = 0; i < POOL_BYTES / (halves ? 2 : 4); i++) {
        state = state * 1664525 + 1013904223;
        float value = (float)(state >> 8) / (1 << 24) - 0.5F;
        if (halves)
            ((uint16_t *)data)[i] = pum_float_to_half(value);
        else
            ((float *)data)[i] = value;
    }
    check(gpu->api->upload(gpu, (pum_gpu_range){buffer, 0, POOL_BYTES}, data, &error));
    free(data);
    return buffer;
}

static pum_window window_of(int64_t size, int64_t stride)
{
    return (pum_window){size, stride, 1, size / 2, (size - 1) / 2};
}

static pum_id add_layer(pum_builder *b, pum_id x, int64_t outputs, int64_t size, int64_t stride)
{
    pum_id weights, bias;
    pum_window window = window_of(size, stride);
    pum_shape shape = PUM_SHAPE(outputs, pum_build_shape(b, x).dims[1], size, size);
    pum_build_table(b, PUM_FLOAT16, shape, &weights);
    pum_build_table(b, PUM_FLOAT32, PUM_SHAPE(outputs, 1, 1), &bias);
    x = pum_build_conv(b, x, weights, &(pum_conv_attrs){{window, window}, 1});
    return pum_build_with_scalar(b, PUM_FN_MAX, pum_build_binary(b, PUM_FN_ADD, x, bias), 0);
}

// The convolution stands between two others, so that its layouts are those inside a network.
static void set_problem(rig *r, const int *p)
{
    pum_graph_release(&r->program.graph);
    r->program = (pum_program){.target = {&r->gpu->caps, p[FP16]}};
    r->count = 0;
    int64_t side = pum_div_up(p[SIZE], p[STRIDE]);
    pum_dtype operands = p[FP16] ? PUM_FLOAT16 : PUM_FLOAT32;
    pum_window window = window_of(p[KERNEL], p[STRIDE]);
    r->size = (pum_product_size){
        .batch = 1,
        .rows = p[BATCH] * side * side,
        .columns = p[OUTPUTS],
        .depth = pum_div_up(p[INPUTS], pum_vector_elements(operands)) * p[KERNEL] * p[KERNEL],
        .operands = operands,
        .plane = {p[BATCH], side, side, window, window},
    };
    pum_builder b = pum_builder_start(&r->program.graph, NULL, &error);
    pum_id x = pum_build_input(&b, "x", PUM_FLOAT32, PUM_SHAPE(p[BATCH], 1, p[SIZE], p[SIZE]));
    x = add_layer(&b, x, p[INPUTS], 1, 1);
    b.name = "timed";
    x = add_layer(&b, x, p[OUTPUTS], p[KERNEL], p[STRIDE]);
    b.name = "";
    pum_build_output(&b, add_layer(&b, x, 1, 1, 1));
    check(b.status);
    check(pum_program_lower(&r->program, NULL, &error));
    for (int i = 0; i < r->program.group_count; i++)
        if (*r->program.graph.nodes[r->program.groups[i].anchor].name)
            r->group = &r->program.groups[i];
}

// Leaves out what is the same as another tile, mostly padding, or far too large or too small.
static bool is_plausible(const rig *r, const pum_tile *tile, const pum_tile_layout *layout)
{
    const pum_product_size *size = &r->size;
    const pum_box *block = &layout->block;
    int64_t steps = layout->steps, groups = pum_tile_count_blocks(layout);
    int64_t cores = r->gpu->caps.cores;
    return tile->stages <= steps && tile->buffers <= steps && block->columns < 3 * size->columns &&
           block->depth < 3 * pum_max(size->depth / layout->b.taps, 4) &&
           groups >= pum_min(cores / 6, size->rows * size->columns / 1024) &&
           (groups < 48 * cores || block->rows * pum_min(block->columns, size->columns) >= 2048);
}

static void add_tile(rig *r, const int *p)
{
    pum_tile tile = {p[0], {p[1], p[2], p[3]}, {p[4], p[5], p[6]}, p[7], p[8], p[9]};
    pum_tile_layout layout;
    if (r->count == MOST_TILES || !pum_tile_lay_out(&tile, &r->gpu->caps, &r->size, &layout) ||
        !is_plausible(r, &tile, &layout))
        return;
    r->tiles[r->count] = tile;
    check(pum_kernel_write(&r->program, r->group, &r->tiles[r->count], &error,
                           &r->kernels[r->count]));
    r->count++;
}

// As in a network, each link of the chain finds its input in the cache and has weights of its own.
static pum_gpu_range range_for(const rig *r, pum_id value, int slot, int link)
{
    if (value == PUM_OVERFLOW_FLAG)
        return (pum_gpu_range){r->flag, 0, sizeof(int32_t)};
    const pum_layout *layout = &r->program.layouts[value];
    int64_t size = layout->bytes, step = pum_round_up(size, 256);
    check(size <= POOL_BYTES ? PUM_OK : pum_fail(&error, PUM_NO_MEMORY, "a tensor is too large"));
    if (slot == 0)
        return (pum_gpu_range){r->result, 0, size};
    bool weights = r->program.graph.values[value].kind == PUM_VALUE_CONSTANT;
    return (pum_gpu_range){r->operands[layout->dtype == PUM_FLOAT16],
                           weights ? link % (POOL_BYTES / step) * step : 0, size};
}

static pum_gpu_list *record(const rig *r, const pum_gpu_list_desc *desc)
{
    pum_gpu_list *list = NULL;
    int barriers;
    check(r->gpu->api->record(r->gpu, desc, &error, &barriers, &list));
    return list;
}

static pum_gpu_list *record_chain(const rig *r, const pum_gpu_pipelines *pipelines, int tile,
                                  int links)
{
    const pum_kernel *kernel = &r->kernels[tile];
    pum_gpu_range ranges[CHAIN][PUM_IR_MAX_BINDINGS];
    pum_gpu_command commands[CHAIN];
    for (int link = 0; link < links; link++) {
        for (int i = 0; i < kernel->binding_count; i++)
            ranges[link][i] = range_for(r, kernel->bindings[i], i, link);
        commands[link] = (pum_gpu_command){tile, ranges[link]};
    }
    return record(r, &(pum_gpu_list_desc){pipelines, commands, links});
}

static double milliseconds(const rig *r, pum_gpu_list *list)
{
    double start = pum_clock_ms();
    check(r->gpu->api->submit(list, &error));
    check(r->gpu->api->poll(list, true, &error));
    return pum_clock_ms() - start;
}

static double run_once(const rig *r, pum_gpu_list *list)
{
    double time = milliseconds(r, list);
    r->gpu->api->destroy_list(list);
    return time;
}

// A GPU that has idled while pipelines compiled runs at a fraction of its clock. So the tiles take
// turns without a pause, and each keeps its best time. The difference between a long chain and a
// single dispatch leaves out the cost of submitting.
static void time_chains(const rig *r, const pum_gpu_pipelines *pipelines, double *microseconds)
{
    static struct {
        pum_gpu_list *list;
        double best;
    } chains[MOST_TILES][2];
    int links =
        (int)pum_clamp((int64_t)(1 / run_once(r, record_chain(r, pipelines, 0, 1))), 4, CHAIN);
    for (int i = 0; i < 2 * r->count; i++) {
        chains[i / 2][i % 2].list = record_chain(r, pipelines, i / 2, i % 2 ? links : 1);
        chains[i / 2][i % 2].best = INFINITY;
    }
    double end = pum_clock_ms() + TIMING_MS;
    for (int round = 0; round < 2 || pum_clock_ms() < end; round++)
        for (int i = 0; i < 2 * r->count; i++)
            chains[i / 2][i % 2].best =
                fmin(chains[i / 2][i % 2].best, milliseconds(r, chains[i / 2][i % 2].list));
    for (int i = 0; i < r->count; i++) {
        microseconds[i] = (chains[i][1].best - chains[i][0].best) / (links - 1) * 1000;
        r->gpu->api->destroy_list(chains[i][0].list);
        r->gpu->api->destroy_list(chains[i][1].list);
    }
}

// A piece from the end of the result, where a tile's edge cases are.
static int64_t read_sample(const rig *r, float *out)
{
    const pum_layout *layout = &r->program.layouts[r->group->result];
    int64_t offset = pum_max(layout->bytes - SAMPLE_BYTES / 2, 0) / 256 * 256;
    int64_t size = layout->bytes - offset, count = size / (int64_t)pum_dtype_size(layout->dtype);
    pum_gpu_range ends[] = {{r->result, offset, size}, {r->sample, 0, size}};
    pum_gpu_command copy = {PUM_GPU_COPY, ends};
    run_once(r, record(r, &(pum_gpu_list_desc){NULL, &copy, 1}));
    if (layout->dtype == PUM_FLOAT16)
        pum_halves_to_floats((const uint16_t *)r->sample->mapped, (size_t)count, out);
    else
        memcpy(out, r->sample->mapped, (size_t)size);
    return count;
}

static double disagreement(const rig *r, const pum_gpu_pipelines *pipelines, int tile, float *first)
{
    static float own[SAMPLE_BYTES];
    run_once(r, record_chain(r, pipelines, tile, 1));
    int64_t count = read_sample(r, tile == 0 ? first : own);
    double difference = 0, size = 0;
    for (int64_t i = 0; i < count && tile > 0; i++) {
        difference += (own[i] - first[i]) * (own[i] - first[i]);
        size += first[i] * first[i];
    }
    return tile == 0 ? 0 : sqrt(difference / size);
}

static void time_tiles(rig *r)
{
    static float first[SAMPLE_BYTES];
    const pum_ir *kernels[MOST_TILES];
    for (int i = 0; i < r->count; i++)
        kernels[i] = r->kernels[i].ir;
    pum_gpu_pipelines *pipelines;
    pum_gpu_compile_report counts;
    check(r->gpu->api->compile(r->gpu, kernels, r->count, NULL, &error, &pipelines));
    check(r->gpu->api->poll_pipelines(pipelines, true, &error, &counts));

    double microseconds[MOST_TILES];
    time_chains(r, pipelines, microseconds);
    for (int i = 0; i < r->count; i++) {
        const pum_tile *t = &r->tiles[i];
        double apart = disagreement(r, pipelines, i, first);
        printf("tile %d %d %d %d %d %d %d %d %d %d %.3f %.2g", t->matrices, t->workers.rows,
               t->workers.columns, t->workers.depth, t->cells.rows, t->cells.columns,
               t->cells.depth, t->stages, t->buffers, t->patches, microseconds[i], apart);
        double terms[PUM_COST_TERMS + 1];
        pum_tile_count_terms(t, &r->gpu->caps, &r->size, terms);
        for (int term = 0; term < PUM_COST_TERMS; term++)
            printf(" %g", terms[term]);
        printf("\n");
    }
    r->gpu->api->destroy_pipelines(pipelines);
    while (r->count > 0)
        pum_ir_destroy(r->kernels[--r->count].ir);
    (void)fflush(stdout);
}

int main(int argc, char **argv)
{
    static rig r;
    pum_gpu_options options = {-1, .mask = argc > 1 ? argv[1] : NULL, .threads = pum_core_count()};
    check(pum_vulkan_open(&options, &error, &r.gpu));
    printf("device %s, %s\n", r.gpu->info.name, r.gpu->info.driver);
    r.operands[0] = make_operands(r.gpu, false);
    r.operands[1] = make_operands(r.gpu, true);
    r.result = make_buffer(r.gpu, PUM_MEMORY_DEVICE, POOL_BYTES);
    r.sample = make_buffer(r.gpu, PUM_MEMORY_READBACK, SAMPLE_BYTES);
    r.flag = make_buffer(r.gpu, PUM_MEMORY_READBACK, 256);

    for (char line[256]; fgets(line, sizeof line, stdin);) {
        int fields[16] = {0};
        char *rest = line + strcspn(line, " \n");
        for (size_t i = 0; i < PUM_COUNT_OF(fields); i++)
            fields[i] = (int)strtol(rest, &rest, 10);
        if (strncmp(line, "conv", 4) == 0) {
            (void)fputs(line, stdout);
            set_problem(&r, fields);
        } else if (strncmp(line, "tile", 4) == 0) {
            add_tile(&r, fields);
        } else if (r.count > 0) {
            time_tiles(&r);
        }
    }
    return 0;
}
