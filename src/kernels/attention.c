// What the two attention kernels share, and the choice between them.

#include "kernels/attention.h"

#include "base/numbers.h"
#include "kernels/families.h"
#include "kernels/view.h"

#include <float.h>
#include <math.h>

// Operands ----------------------------------------------------------------------------------------

static int axis_of(const pum_kernel *k, pum_id value, bool columns)
{
    return pum_shape_in(k, value)->rank - (columns ? 1 : 2);
}

int64_t pum_attention_bound(const pum_kernel *k, pum_attention_operand operand, bool columns)
{
    pum_id value = k->anchor->inputs[operand];
    return pum_shape_in(k, value)->dims[axis_of(k, value, columns)];
}

// Of causal attention: the last key that the first query sees.
static ir_val position_of(pum_kernel *k)
{
    return ir_clamp(pum_load(k, k->anchor->inputs[PUM_ATTENTION_MASK], (pum_point){0}), 0,
                    pum_attention_bound(k, PUM_KEYS, false) - 1);
}

ir_val pum_attention_keys_seen(pum_kernel *k, ir_val queries)
{
    pum_id keys = k->anchor->inputs[PUM_KEYS];
    ir_val all = pum_extent(k, keys, axis_of(k, keys, false));
    return k->anchor->attrs.attention.causal ? ir_min(ir_add(position_of(k), queries), all) : all;
}

ir_val pum_attention_extent(pum_kernel *k, pum_attention_operand operand, bool columns)
{
    if (operand != PUM_QUERIES && !columns)
        return pum_attention_keys_seen(k, pum_attention_extent(k, PUM_QUERIES, false));
    pum_id value = k->anchor->inputs[operand];
    return pum_extent(k, value, axis_of(k, value, columns));
}

static pum_point moved_to(const pum_kernel *k, pum_point origin, ir_val row, ir_val column)
{
    origin.at[axis_of(k, k->anchor->output, false)] = row;
    origin.at[axis_of(k, k->anchor->output, true)] = column;
    return origin;
}

static pum_point in_operand(const pum_kernel *k, int input, pum_point point)
{
    return pum_point_unbroadcast(point, pum_shape_in(k, k->anchor->output),
                                 pum_shape_in(k, k->anchor->inputs[input]));
}

pum_strip pum_attention_strip(pum_kernel *k, pum_attention_operand operand, pum_point origin,
                              ir_val row, ir_val column)
{
    row = ir_min(row, ir_sub(pum_attention_extent(k, operand, false), 1));
    pum_id value = k->anchor->inputs[operand];
    pum_point point = in_operand(k, (int)operand, moved_to(k, origin, row, column));
    return (pum_strip){value, point, axis_of(k, value, true)};
}

ir_val pum_attention_mask(pum_kernel *k, pum_point origin, ir_val query, ir_val key)
{
    if (k->anchor->input_count == PUM_ATTENTION_MASK)
        return ir_float(0);
    if (k->anchor->attrs.attention.causal)
        return ir_select(ir_less(ir_add(position_of(k), query), key), -INFINITY, 0.0F);
    return pum_load(k, k->anchor->inputs[PUM_ATTENTION_MASK],
                    in_operand(k, PUM_ATTENTION_MASK, moved_to(k, origin, query, key)));
}

// The softmax -------------------------------------------------------------------------------------

ir_val pum_attention_score(pum_kernel *k, ir_val product, ir_val mask, ir_val key)
{
    return ir_select(ir_less(key, pum_attention_extent(k, PUM_KEYS, false)),
                     ir_fma(product, k->anchor->attrs.attention.scale, mask), -INFINITY);
}

// The peak is always finite, so that a block of -inf weighs nothing instead of giving NaNs.
pum_softmax pum_softmax_start(pum_ir *ir)
{
    return (pum_softmax){ir_local(ir, -FLT_MAX), ir_local(ir, 0.0F)};
}

ir_val pum_softmax_weigh(const pum_softmax *softmax, const pum_team *team, ir_val *scores,
                         int count)
{
    ir_val before = ir_get(softmax->peak), peak = before;
    for (int i = 0; i < count; i++)
        peak = ir_max(peak, scores[i]);
    pum_team_combine(team, IR_MAX, &peak, 1);

    ir_val factor = ir_exp(ir_sub(before, peak)), total = ir_mul(ir_get(softmax->total), factor);
    for (int i = 0; i < count; i++) {
        scores[i] = ir_exp(ir_sub(scores[i], peak));
        total = ir_add(total, scores[i]);
    }
    ir_set(softmax->peak, peak);
    ir_set(softmax->total, total);
    return factor;
}

void pum_attention_store(pum_kernel *k, pum_point origin, ir_val query, ir_val column,
                         const ir_val *sums, ir_val total)
{
    ir_if (k->ir, ir_and(ir_less(query, pum_attention_extent(k, PUM_QUERIES, false)),
                         ir_less(column, pum_attention_extent(k, PUM_VALUES, true)))) {
        ir_val scale = ir_div(1.0, total), results[PUM_LANES];
        ir_val valid = k->anchor->attrs.attention.guarded ? ir_less(0.0, total) : ir_bool(true);
        for (int lane = 0; lane < PUM_LANES; lane++)
            results[lane] = ir_select(valid, ir_mul(sums[lane], scale), 0.0F);
        pum_store(k, moved_to(k, origin, query, column), results);
    }
}

// Launching ---------------------------------------------------------------------------------------

// Neighbouring workgroups take the same keys, which then come from the cache.
static pum_space blocks_of(pum_kernel *k, int queries)
{
    pum_id result = k->anchor->output;
    pum_space blocks = pum_space_of(k, result, ~(1U << axis_of(k, result, true)), PUM_NO_AXIS);
    pum_space_widen(&blocks, axis_of(k, result, false), queries);
    return blocks;
}

ir_val pum_attention_launch(pum_kernel *k, const pum_attention_tile *tile, pum_point *origin)
{
    pum_space blocks = blocks_of(k, tile->queries);
    pum_ir_launch(k->ir, blocks.bound, tile->threads, k->program->target.caps->subgroup_size > 0);
    pum_space_locate(&blocks, ir_group(k->ir), origin);
    return ir_less(ir_group(k->ir), pum_space_count(&blocks));
}

pum_team pum_attention_team(const pum_kernel *k, int size, int spread, ir_array exchange)
{
    return (pum_team){
        .ir = k->ir,
        .size = size,
        .spread = spread,
        .subgroup = k->program->target.caps->subgroup_size,
        .member = ir_mod(ir_div(ir_thread(k->ir), spread), size),
        .exchange = exchange,
    };
}

static bool has_narrow_keys(const pum_kernel *k)
{
    int axis = PUM_NO_AXIS;
    pum_id source = pum_program_view_source(k->program, k->anchor->inputs[PUM_KEYS], &axis);
    return source != PUM_NONE && k->program->layouts[source].dtype == PUM_FLOAT16;
}

// The largest power of two, up to `most`, that a workgroup which combines over teams can have.
static int threads_up_to(const pum_caps *caps, int most)
{
    int threads = (int)pum_max(most, caps->subgroup_size);
    while (threads > caps->max_threads || threads * 32 > caps->max_shared_bytes)
        threads /= 2;
    return threads;
}

// All the tuning is here. At batch 1 a step takes about as long whatever its size, so steps are as
// long as shared memory allows, and blocks of queries grow only once every core has two.
static pum_attention_tile choose_tile(pum_kernel *k)
{
    const int most_streamed = 2, most_queries = 64, most_keys = 256, least = 16;
    const pum_target *target = &k->program->target;
    const pum_caps *caps = target->caps;
    // Narrowing needs a binding for the overflow flag.
    bool halves =
        target->fp16 && k->anchor->input_count + 2 + target->elastic <= caps->max_bindings;
    pum_attention_tile tile = {threads_up_to(caps, 256), least, least, halves && caps->matrix.m > 0,
                               halves};

    if (pum_attention_bound(k, PUM_QUERIES, false) <= most_streamed ||
        !pum_attention_tile_fits(k, &tile)) {
        bool idle_cores = blocks_of(k, 1).bound <= 2 * (int64_t)caps->cores;
        return (pum_attention_tile){threads_up_to(caps, idle_cores ? 512 : 128), 1,
                                    .halves = has_narrow_keys(k)};
    }
    for (pum_attention_tile next = tile;
         next.queries <= most_queries && pum_attention_tile_fits(k, &next) &&
         next.queries < 2 * pum_attention_bound(k, PUM_QUERIES, false) &&
         blocks_of(k, next.queries).bound >= 2 * (int64_t)caps->cores;
         next.queries *= 2)
        tile = next;
    for (pum_attention_tile next = tile;
         next.keys <= most_keys && pum_attention_tile_fits(k, &next) &&
         next.keys < 2 * pum_attention_bound(k, PUM_KEYS, false);
         next.keys *= 2)
        tile = next;
    return tile;
}

void pum_write_attention(pum_kernel *k)
{
    pum_attention_tile tile = choose_tile(k);
    (tile.queries == 1 ? pum_write_streamed_attention : pum_write_tiled_attention)(k, &tile);
}
