// Attention for one query at a time, as in decoding. Each key and value is used once, so they go
// from memory straight into registers. A few neighbouring threads share out the head, a run of
// lanes each; such teams share out the keys, each with a softmax of its own, and meet at the end.

#include "base/numbers.h"
#include "kernels/attention.h"
#include "kernels/families.h"

#define MOST_KEYS PUM_LANES  // That a team takes in one step, and combines at once.

typedef struct stream {
    pum_kernel *k;
    pum_point origin;
    ir_val query;
    pum_team across, along;  // The threads that share a key, and those that share a run of lanes.
    int keys;                // Of a team in one step.
    ir_val q[PUM_LANES];
    pum_softmax softmax;
    ir_var sums[PUM_LANES];
} stream;

// This thread's run of a row. Runs past the end repeat the last.
static void load_run(const stream *s, pum_attention_operand operand, ir_val row, ir_val *out)
{
    ir_val last = ir_div(ir_sub(pum_attention_extent(s->k, operand, true), 1), PUM_LANES);
    ir_val column = ir_mul(ir_min(s->across.member, last), PUM_LANES);
    pum_load_lanes(s->k, pum_attention_strip(s->k, operand, s->origin, row, column), PUM_LANES,
                   out);
}

static void take_step(const stream *s, ir_val step)
{
    ir_val keys[MOST_KEYS], masks[MOST_KEYS], scores[MOST_KEYS];
    ir_val k[MOST_KEYS][PUM_LANES], v[MOST_KEYS][PUM_LANES];
    for (int i = 0; i < s->keys; i++) {
        keys[i] = ir_mad(ir_mad(step, s->keys, i), s->along.size, s->along.member);
        load_run(s, PUM_KEYS, keys[i], k[i]);
        load_run(s, PUM_VALUES, keys[i], v[i]);
        masks[i] = pum_attention_mask(s->k, s->origin, s->query, keys[i]);
    }
    for (int i = 0; i < s->keys; i++) {
        scores[i] = ir_float(0);
        for (int lane = 0; lane < PUM_LANES; lane++)
            scores[i] = ir_fma(s->q[lane], k[i][lane], scores[i]);
    }
    pum_team_combine(&s->across, IR_ADD, scores, s->keys);
    for (int i = 0; i < s->keys; i++)
        scores[i] = pum_attention_score(s->k, scores[i], masks[i], keys[i]);

    pum_team alone = pum_attention_team(s->k, 1, 1, s->across.exchange);
    ir_val factor = pum_softmax_weigh(&s->softmax, &alone, scores, s->keys);
    for (int lane = 0; lane < PUM_LANES; lane++) {
        ir_val sum = ir_mul(ir_get(s->sums[lane]), factor);
        for (int i = 0; i < s->keys; i++)
            sum = ir_fma(scores[i], v[i][lane], sum);
        ir_set(s->sums[lane], sum);
    }
}

static void finish(const stream *s)
{
    ir_val factor = pum_softmax_weigh(&s->softmax, &s->along, NULL, 0);
    ir_val total = ir_get(s->softmax.total), sums[PUM_LANES];
    for (int lane = 0; lane < PUM_LANES; lane++)
        sums[lane] = ir_mul(ir_get(s->sums[lane]), factor);
    pum_team_combine(&s->along, IR_ADD, &total, 1);
    pum_team_combine(&s->along, IR_ADD, sums, PUM_LANES);
    ir_if (s->k->ir, ir_equal(s->along.member, 0))
        pum_attention_store(s->k, s->origin, s->query, ir_mul(s->across.member, PUM_LANES), sums,
                            total);
}

static void attend(stream *s)
{
    pum_ir *ir = s->k->ir;
    s->query = s->origin.at[pum_shape_in(s->k, s->k->anchor->output)->rank - 2];
    load_run(s, PUM_QUERIES, s->query, s->q);
    ir_val in_head =
        ir_less(ir_mul(s->across.member, PUM_LANES), pum_attention_extent(s->k, PUM_QUERIES, true));
    for (int lane = 0; lane < PUM_LANES; lane++) {
        s->q[lane] = ir_select(in_head, s->q[lane], 0.0F);
        s->sums[lane] = ir_local(ir, 0.0F);
    }
    s->softmax = pum_softmax_start(ir);
    ir_val keys = pum_attention_keys_seen(s->k, ir_add(s->query, 1));
    ir_for (ir, step, ir_div_up(keys, s->keys * s->along.size))
        take_step(s, step);
    finish(s);
}

void pum_write_streamed_attention(pum_kernel *k, const pum_attention_tile *tile)
{
    int64_t keys = pum_attention_bound(k, PUM_KEYS, false);
    int64_t head =
        pum_max(pum_attention_bound(k, PUM_KEYS, true), pum_attention_bound(k, PUM_VALUES, true));
    int runs = 1;
    while ((int64_t)runs * PUM_LANES < head)
        runs *= 2;
    pum_attention_tile own = *tile;
    while (own.threads / 2 >=
           pum_max(runs * keys, pum_max(k->program->target.caps->subgroup_size, 32)))
        own.threads /= 2;
    int teams = own.threads / runs;

    // A step's loads are all on their way at once, so they must fit into registers. A cache is
    // mostly empty, and a long step over it mostly wasted.
    int most = own.halves && !k->anchor->attrs.attention.causal ? MOST_KEYS : MOST_KEYS / 2;
    stream s = {k, .keys = (int)pum_min(pum_div_up(keys, teams), most)};
    pum_kernel_name(k, "attention 1x%d", s.keys * teams);
    ir_val has_work = pum_attention_launch(k, &own, &s.origin);
    ir_array exchange = ir_shared(k->ir, IR_INT4, 2 * (int64_t)own.threads);
    s.across = pum_attention_team(k, runs, 1, exchange);
    s.along = pum_attention_team(k, teams, runs, exchange);
    ir_if (k->ir, has_work)
        attend(&s);
}
