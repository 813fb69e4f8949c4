// Convolutions as matrix products, one for each group of each image.
//
//     plain        out [o][place]          = weights [o][c, tap] x patches [c, tap][place]
//     transposed   shares [o, tap][place]  = weights [o, tap][c] x input [c][place]
//
// Patches exist only as the panels of one block. Shares exist for one block too, and are then added
// to the pixels that their taps reach.
#include "cpu/convert.h"
#include "cpu/gemm.h"
#include "cpu/vector.h"
#include "cpu/window.h"

#include <string.h>

// The rows of a block of shares.
#define SHARE_ROWS (16 * PUM_TILE_ROWS)

typedef struct convolution {
    pum_sliding sliding;
    pum_gemm gemm;
    int64_t groups;
    int64_t outputs;        // The channels that a group writes.
    int64_t unit_channels;  // Those that a unit of a transposed convolution writes.
} convolution;

// Plain -------------------------------------------------------------------------------------------

// Goes tap by tap, since all channels have their padding in the same places.
static void pack_patches(const pum_factor *factor, const void *matrix, pum_span places,
                         pum_span depth, float *panels)
{
    const pum_sliding *sliding = factor->context;
    for (int64_t first = 0; first < pum_min(sliding->taps, depth.count); first++) {
        pum_stretch stretches[PUM_BLOCK_COLUMNS];
        int64_t tap = (depth.first + first) % sliding->taps;
        int64_t channel = (depth.first + first) / sliding->taps;
        int count = pum_sliding_stretches(sliding, tap, places, stretches);

        float values[PUM_BLOCK_COLUMNS] = {0};
        for (int64_t k = first; k < depth.count; k += sliding->taps, channel++) {
            const float *image = (const float *)matrix + channel * sliding->image_size;
            for (int i = 0; i < count; i++)
                pum_copy_strided(values + stretches[i].place, image + stretches[i].pixel,
                                 sliding->window[PUM_X].stride, stretches[i].count);
            pum_pack_step(values, pum_round_up(places.count, PUM_TILE_COLUMNS), k, depth.count,
                          panels);
        }
    }
}

static void convolve_blocks(const pum_cpu_task *task)
{
    const convolution *conv = task->state;
    for (int64_t unit = task->first; unit < task->end; unit++) {
        pum_gemm_block block = {.left = task->inputs[1],
                                .right = task->inputs[0],
                                .pitch = conv->sliding.place_count,
                                .scratch = task->scratch};
        int64_t product = pum_gemm_locate(&conv->gemm, unit, &block);
        int64_t channel = product * conv->outputs + block.rows.first;
        block.left_matrix = product % conv->groups;
        block.right_matrix = product;
        block.out = (float *)task->output + channel * block.pitch + block.columns.first;
        pum_gemm_multiply(&conv->gemm, &block);
    }
}

// Whether the patches are the image itself.
static bool is_pointwise(const pum_sliding *sliding)
{
    for (int axis = 0; axis < PUM_MAX_SPATIAL; axis++) {
        const pum_window *window = &sliding->window[axis];
        if (window->size != 1 || window->stride != 1 || window->before != 0 || window->after != 0)
            return false;
    }
    return true;
}

static void plan_plain(const pum_cpu_op *op, convolution *conv, pum_cpu_work *work)
{
    const pum_shape *x = &pum_cpu_input(op, 0)->shape;
    const pum_value *weights = pum_cpu_input(op, 1);
    const pum_sliding *sliding = &conv->sliding;
    conv->sliding = pum_sliding_start(op->node->attrs.conv.window, x, &pum_cpu_output(op)->shape);

    int64_t channels = weights->shape.dims[1];
    int64_t depth = channels * sliding->taps;
    pum_factor left = {pum_pack_lines, NULL, weights->dtype, conv->outputs, conv->outputs * depth};
    pum_factor right = {is_pointwise(sliding) ? pum_pack_across : pack_patches, sliding,
                        PUM_FLOAT32, sliding->place_count, channels * sliding->image_size};
    conv->gemm = pum_gemm_start(left, right, depth);
    *work = (pum_cpu_work){convolve_blocks, .state = conv};
    pum_gemm_share_out(&conv->gemm, x->dims[0] * conv->groups, op->pool, work);
}

// Transposed --------------------------------------------------------------------------------------

// The weights lie as [o][c][tap], so neither their lines nor their steps are dense.
static void pack_tap_weights(const pum_factor *factor, const void *matrix, pum_span lines,
                             pum_span depth, float *panels)
{
    int64_t taps = ((const pum_sliding *)factor->context)->taps;
    int width = factor->width;
    memset(panels, 0, (size_t)(pum_round_up(lines.count, width) * depth.count) * sizeof(float));
    for (int64_t i = 0; i < lines.count; i++) {
        int64_t line = lines.first + i;
        int64_t first = (line / taps * factor->depth + depth.first) * taps + line % taps;
        float *out = panels + i / width * width * depth.count + i % width;
        for (int64_t k = 0; k < depth.count; k++) {
            float value;
            out[k * width] =
                *pum_cpu_read_floats(factor->dtype, matrix, first + k * taps, 1, &value);
        }
    }
}

// `images` are the outputs of the block's group.
static void spread_shares(const pum_sliding *sliding, const pum_gemm_block *block, float *images)
{
    int64_t stride = sliding->window[PUM_X].stride;
    for (int64_t row = 0; row < block->rows.count; row++) {
        pum_stretch stretches[PUM_BLOCK_COLUMNS];
        int64_t line = block->rows.first + row;
        int count = pum_sliding_stretches(sliding, line % sliding->taps, block->columns, stretches);
        for (int s = 0; s < count; s++) {
            const float *shares = block->out + row * block->pitch + stretches[s].place;
            float *out = images + line / sliding->taps * sliding->image_size + stretches[s].pixel;
            for (int64_t i = 0; i < stretches[s].count; i++)
                out[i * stride] += shares[i];
        }
    }
}

static void spread_channels(const pum_cpu_task *task, int64_t product, pum_span channels)
{
    const convolution *conv = task->state;
    const pum_sliding *sliding = &conv->sliding;
    float *images = (float *)task->output + product * conv->outputs * sliding->image_size;
    memset(images + channels.first * sliding->image_size, 0,
           (size_t)(channels.count * sliding->image_size) * sizeof(float));

    pum_gemm_block block = {.left = task->inputs[1],
                            .right = task->inputs[0],
                            .left_matrix = product % conv->groups,
                            .right_matrix = product,
                            .out = (float *)task->scratch + PUM_GEMM_SCRATCH_FLOATS,
                            .pitch = conv->gemm.block_columns,
                            .scratch = task->scratch};
    int64_t end = (channels.first + channels.count) * sliding->taps;
    for (int64_t piece = 0; piece * block.pitch < sliding->place_count; piece++) {
        block.columns = pum_span_piece(piece, block.pitch, sliding->place_count);
        for (int64_t row = channels.first * sliding->taps; row < end; row += SHARE_ROWS) {
            block.rows = (pum_span){row, pum_min(SHARE_ROWS, end - row)};
            pum_gemm_multiply(&conv->gemm, &block);
            spread_shares(sliding, &block, images);
        }
    }
}

// Neighbouring places add to the same pixels, so threads divide the channels instead.
static void spread_units(const pum_cpu_task *task)
{
    const convolution *conv = task->state;
    int64_t pieces = pum_div_up(conv->outputs, conv->unit_channels);
    for (int64_t unit = task->first; unit < task->end; unit++)
        spread_channels(task, unit / pieces,
                        pum_span_piece(unit % pieces, conv->unit_channels, conv->outputs));
}

static void plan_transposed(const pum_cpu_op *op, convolution *conv, pum_cpu_work *work)
{
    const pum_shape *x = &pum_cpu_input(op, 0)->shape;
    const pum_value *weights = pum_cpu_input(op, 1);
    const pum_sliding *sliding = &conv->sliding;
    conv->sliding = pum_sliding_start(op->node->attrs.conv.window, &pum_cpu_output(op)->shape, x);

    int64_t depth = weights->shape.dims[1];
    int64_t rows = conv->outputs * sliding->taps;
    pum_factor left = {pack_tap_weights, sliding, weights->dtype, rows, rows * depth};
    pum_factor right = {pum_pack_across, NULL, PUM_FLOAT32, sliding->place_count,
                        depth * sliding->place_count};
    conv->gemm = pum_gemm_start(left, right, depth);
    // A multiple of the tile, so that every unit starts at a whole panel.
    conv->unit_channels =
        pum_round_up(pum_div_up(conv->outputs, pum_pool_size(op->pool)), PUM_TILE_ROWS);
    *work = (pum_cpu_work){
        .kernel = spread_units,
        .units = x->dims[0] * conv->groups * pum_div_up(conv->outputs, conv->unit_channels),
        .unit_cost = left.matrix_size * sliding->place_count,
        .scratch_bytes = (PUM_GEMM_SCRATCH_FLOATS + SHARE_ROWS * PUM_BLOCK_COLUMNS) * sizeof(float),
        .state = conv,
    };
}

bool pum_cpu_prepare_conv(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    if (pum_shape_count(&pum_cpu_input(op, 0)->shape) == 0)
        return pum_cpu_prepare_zeros(op, arena, work);
    if (pum_is_integer_product(op->graph, op->node))
        return pum_cpu_prepare_integer_conv(op, arena, work);
    if (pum_cpu_is_depthwise(op))
        return pum_cpu_prepare_depthwise(op, arena, work);

    convolution *conv = PUM_NEW(arena, convolution, 1);
    if (!conv)
        return false;
    conv->groups = op->node->attrs.conv.groups;
    conv->outputs = pum_cpu_output(op)->shape.dims[1] / conv->groups;
    (op->node->attrs.conv.transposed ? plan_transposed : plan_plain)(op, conv, work);
    return pum_gemm_pack_once(&conv->gemm.left, pum_cpu_input(op, 1), op->pool, arena);
}
