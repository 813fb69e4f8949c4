// Attention, for a few queries at a time: their scores stay in the cache between the two products.
#include "cpu/gemm.h"
#include "cpu/walk.h"

#include <math.h>

// Enough to pay for packing the keys and the values once more.
#define QUERIES_A_UNIT (8 * PUM_TILE_ROWS)

typedef struct attention {
    pum_gemm scoring, mixing;
    pum_walk operands;  // Over the leading axes, counting matrices of q, k and v.
    pum_walk masks;
    int64_t mask_rows, mask_columns;
} attention;

static void multiply(const pum_gemm *gemm, pum_gemm_block block, float *out)
{
    block.pitch = gemm->right.lines;
    for (int64_t piece = 0; piece * PUM_BLOCK_COLUMNS < block.pitch; piece++) {
        block.columns = pum_span_piece(piece, PUM_BLOCK_COLUMNS, block.pitch);
        block.out = out + block.columns.first;
        pum_gemm_multiply(gemm, &block);
    }
}

static int64_t keys_seen_by(const pum_cpu_task *task, int64_t query)
{
    const attention *a = task->state;
    int64_t keys = a->scoring.right.lines;
    if (!task->op->node->attrs.attention.causal)
        return keys;
    int64_t position = pum_max(*(const int32_t *)task->inputs[PUM_ATTENTION_MASK], 0);
    return pum_min(position + query + 1, keys);
}

// Turns the `count` products of one query into the shares of the keys.
static void weigh(const pum_cpu_task *task, int64_t item, int64_t query, int64_t count,
                  float *scores)
{
    static const float no_mask = 0;
    const attention *a = task->state;
    const pum_attention_attrs *attrs = &task->op->node->attrs.attention;
    int64_t keys = keys_seen_by(task, query), stride = a->mask_columns > 1;
    const float *mask = &no_mask;
    if (task->op->node->input_count > PUM_ATTENTION_MASK && !attrs->causal) {
        int64_t matrix = pum_walk_range(&a->masks, item, item + 1).offsets[0];
        mask = task->inputs[PUM_ATTENTION_MASK];
        mask += (matrix * a->mask_rows + query % a->mask_rows) * a->mask_columns;
    }

    float peak = -INFINITY;
    for (int64_t i = 0; i < keys; i++) {
        scores[i] = scores[i] * attrs->scale + mask[i * stride];
        peak = scores[i] > peak ? scores[i] : peak;
    }
    double sum = 0;
    for (int64_t i = 0; i < keys; i++) {
        scores[i] = expf(scores[i] - peak);
        sum += scores[i];
    }
    float scale = (float)(1 / sum);
    for (int64_t i = 0; i < count; i++)
        scores[i] = i >= keys || (attrs->guarded && isnan(scale)) ? 0 : scores[i] * scale;
}

static void attend(const pum_cpu_task *task)
{
    const attention *a = task->state;
    int64_t queries = a->scoring.left.lines;
    int64_t pieces = pum_div_up(queries, QUERIES_A_UNIT);
    float *scratch = task->scratch, *scores = scratch + PUM_GEMM_SCRATCH_FLOATS;
    for (int64_t unit = task->first; unit < task->end; unit++) {
        int64_t item = unit / pieces;
        pum_span rows = pum_span_piece(unit % pieces, QUERIES_A_UNIT, queries);
        pum_cursor matrices = pum_walk_range(&a->operands, item, item + 1);
        pum_gemm scoring = a->scoring, mixing = a->mixing;
        int64_t keys = keys_seen_by(task, rows.first + rows.count - 1);
        scoring.right.lines = mixing.left.depth = mixing.right.depth = keys;
        multiply(&scoring,
                 (pum_gemm_block){rows, .left = task->inputs[0], .right = task->inputs[1],
                                  .left_matrix = matrices.offsets[0],
                                  .right_matrix = matrices.offsets[1], .scratch = scratch},
                 scores);
        for (int64_t row = 0; row < rows.count; row++)
            weigh(task, item, rows.first + row, keys, scores + row * keys);
        multiply(&mixing,
                 (pum_gemm_block){{0, rows.count},
                                  .left = scores,
                                  .right = task->inputs[2],
                                  .right_matrix = matrices.offsets[2],
                                  .scratch = scratch},
                 (float *)task->output + (item * queries + rows.first) * a->mixing.right.lines);
    }
}

static pum_factor factor(pum_pack_fn *pack, pum_dtype dtype, int64_t lines, int64_t depth)
{
    return (pum_factor){pack, NULL, dtype, lines, lines * depth};
}

// The extent of the last axis but `back`.
static int64_t from_end(const pum_shape *shape, int back)
{
    return back < shape->rank ? shape->dims[shape->rank - 1 - back] : 1;
}

bool pum_cpu_prepare_attention(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    pum_shape shapes[PUM_ATTENTION_MASK + 1] = {{0}};
    for (int i = 0; i < op->node->input_count; i++)
        shapes[i] = pum_cpu_input(op, i)->shape;
    int64_t queries = from_end(&shapes[0], 1), depth = from_end(&shapes[0], 0);
    int64_t keys = from_end(&shapes[2], 1), width = from_end(&shapes[2], 0);
    if (keys == 0)
        return pum_cpu_prepare_zeros(op, arena, work);
    attention *a = PUM_NEW(arena, attention, 1);
    if (!a)
        return false;

    a->scoring =
        pum_gemm_start(factor(pum_pack_lines, PUM_FLOAT32, queries, depth),
                       factor(pum_pack_lines, pum_cpu_input(op, 1)->dtype, keys, depth), depth);
    a->mixing =
        pum_gemm_start(factor(pum_pack_lines, PUM_FLOAT32, QUERIES_A_UNIT, keys),
                       factor(pum_pack_across, pum_cpu_input(op, 2)->dtype, width, keys), keys);
    a->mask_rows = from_end(&shapes[PUM_ATTENTION_MASK], 1);
    a->mask_columns = from_end(&shapes[PUM_ATTENTION_MASK], 0);
    for (size_t i = 0; i < PUM_COUNT_OF(shapes); i++)
        shapes[i].rank = (int)pum_max(shapes[i].rank - 2, 0);
    pum_shape batch = pum_cpu_output(op)->shape;
    batch.rank -= 2;
    a->operands = pum_walk_broadcast(&batch, shapes, PUM_ATTENTION_MASK);
    a->masks = pum_walk_broadcast(&batch, &shapes[PUM_ATTENTION_MASK], 1);

    int64_t scores = pum_min(queries, QUERIES_A_UNIT) * keys;
    *work = (pum_cpu_work){attend, a->operands.count * pum_div_up(queries, QUERIES_A_UNIT),
                           scores * (depth + width),
                           (PUM_GEMM_SCRATCH_FLOATS + scores) * (int64_t)sizeof(float), a};
    return true;
}
