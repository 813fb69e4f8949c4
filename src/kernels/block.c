#include "kernels/block.h"

#include "base/numbers.h"

// Neighbouring workgroups take the same rows, which then come from the cache.
ir_val pum_block_launch(const pum_product *p, const pum_tile *tile, pum_product_block *out)
{
    *out = (pum_product_block){.p = p, .tile = tile, .ir = p->k->ir};
    const pum_tile_layout *layout = &out->layout;
    pum_tile_lay_out(tile, p->k->program->target.caps, &p->size, &out->layout);
    pum_ir_launch(out->ir, p->size.batch * pum_tile_count_blocks(layout), layout->threads,
                  tile->matrices);
    out->all = pum_product_extents_of(p);
    out->shared = ir_shared(out->ir, IR_INT4, layout->shared_vectors);

    ir_val rest = ir_group(out->ir);
    out->column = ir_mul(ir_mod(rest, layout->column_blocks), layout->block.columns);
    rest = ir_div(rest, layout->column_blocks);
    out->corner.x = ir_mul(ir_mod(rest, layout->blocks_across), layout->width);
    rest = ir_div(rest, layout->blocks_across);
    out->corner.y = ir_mul(ir_mod(rest, layout->blocks_down), layout->block.rows / layout->width);
    rest = ir_div(rest, layout->blocks_down);
    out->corner.image = ir_mod(rest, layout->plane.images);
    out->batch = ir_div(rest, layout->plane.images);

    return ir_and(pum_block_output(out, ir_int(0), ir_int(0)).inside,
                  ir_less(out->batch, out->all.batch));
}

static ir_val depth_of_a_tap(const pum_product_block *b)
{
    return ir_div(b->all.depth, b->layout.b.taps);
}

ir_val pum_block_count_steps(const pum_product_block *b)
{
    return ir_div_up(depth_of_a_tap(b), b->layout.block.depth);
}

// Fetching ----------------------------------------------------------------------------------------

static int fetch_count(const pum_product_block *b)
{
    return b->layout.a.fetches + b->layout.b.fetches;
}

// The vector of a step's operands that this thread moves in one of its fetches.
typedef struct share {
    bool of_a;
    ir_val tap, line, depth;
    ir_val exists;
} share;

// Taps are outermost, so that a thread's addresses differ by constants from fetch to fetch.
static share share_of(const pum_product_block *b, int fetch)
{
    const pum_tile_layout *layout = &b->layout;
    bool of_a = fetch < layout->a.fetches;
    const pum_tile_side *side = of_a ? &layout->a : &layout->b;
    int round = of_a ? fetch : fetch - layout->a.fetches;
    ir_val index = ir_add(ir_thread(b->ir), round * layout->threads);
    ir_val line = ir_div(index, layout->block.depth);
    share own = {of_a, ir_int(0), line, ir_mod(index, layout->block.depth),
                 ir_less(line, side->lines * side->taps)};
    if (side->taps > 1) {
        own.tap = ir_min(ir_div(line, side->lines), side->taps - 1);
        own.line = ir_mod(line, side->lines);
    }
    return own;
}

// Rows and columns past the end repeat the last: their sums are never stored.
static pum_product_place source_of(const pum_product_block *b, const share *own, ir_val depth)
{
    const pum_tile_layout *layout = &b->layout;
    if (!own->of_a) {
        ir_val column = ir_min(ir_add(b->column, own->line), ir_sub(b->all.columns, 1));
        return pum_product_b(b->p, b->batch, column, ir_mad(own->tap, depth_of_a_tap(b), depth));
    }
    if (!b->tile->patches) {
        ir_val row = ir_min(ir_add(b->corner.x, own->line), ir_sub(b->all.rows, 1));
        return pum_product_a(b->p, b->batch, row, depth);
    }
    pum_pixel at = {
        b->corner.image,
        ir_mad(b->corner.y, layout->plane.down.stride, ir_div(own->line, layout->patch_width)),
        ir_mad(b->corner.x, layout->plane.across.stride, ir_mod(own->line, layout->patch_width)),
    };
    return pum_product_image(b->p, b->batch, at, depth);
}

static ir_val zero_vector(pum_ir *ir)
{
    return ir_vector(ir, (ir_val[]){ir_int(0), ir_int(0), ir_int(0), ir_int(0)}, 4);
}

static bool is_computed(const pum_product_block *b, const share *own)
{
    return b->p->size.computed[own->of_a ? 0 : 1];
}

static ir_val depth_in(const pum_product_block *b, const share *own, ir_val step)
{
    return ir_mad(step, b->layout.block.depth, own->depth);
}

static ir_val load_vector(const pum_product_block *b, pum_product_place place)
{
    return pum_load_vector(b->p->k, place.strip, b->p->size.operands);
}

// Nothing waits for these loads until they are published. Depth past the end is zeros.
static void fetch_stored(const pum_product_block *b, ir_var to, const share *own, ir_val step)
{
    ir_val depth = depth_in(b, own, step);
    ir_set(to, zero_vector(b->ir));
    ir_if (b->ir, ir_and(own->exists, ir_less(depth, depth_of_a_tap(b)))) {
        depth = ir_assume(depth, 0, b->p->size.depth / b->layout.b.taps - 1);
        pum_product_place place = source_of(b, own, depth);
        ir_if (b->ir, place.inside)
            ir_set(to, load_vector(b, place));
    }
}

// A formula waits for its loads. In a branch of its own, each would wait in turn; so there is none.
static pum_product_place place_of_formula(const pum_product_block *b, const share *own, ir_val step)
{
    ir_val depth = depth_in(b, own, step), end = depth_of_a_tap(b);
    pum_product_place place = source_of(b, own, ir_min(depth, ir_sub(end, 1)));
    place.inside = ir_and(place.inside, ir_less(depth, end));
    return place;
}

void pum_block_fetch(const pum_product_block *b, int stage, ir_val step)
{
    ir_if (b->ir, ir_less(step, pum_block_count_steps(b))) {
        for (int i = 0; i < fetch_count(b); i++) {
            share own = share_of(b, i);
            if (!is_computed(b, &own))
                fetch_stored(b, b->ahead[stage][i], &own, ir_assume(step, 0, b->layout.steps - 1));
        }
    }
    for (int i = 0; i < fetch_count(b); i++) {
        share own = share_of(b, i);
        if (!is_computed(b, &own))
            continue;
        pum_product_place place = place_of_formula(b, &own, step);
        pum_preload_lanes(b->p->k, place.strip, b->p->width);
    }
}

void pum_block_finish_fetch(const pum_product_block *b, int stage, ir_val step)
{
    for (int i = 0; i < fetch_count(b); i++) {
        share own = share_of(b, i);
        if (!is_computed(b, &own))
            continue;
        pum_product_place place = place_of_formula(b, &own, step);
        ir_val vector = load_vector(b, place), words[4];
        for (int word = 0; word < 4; word++)
            words[word] = ir_select(place.inside, ir_word(vector, word), 0);
        ir_set(b->ahead[stage][i], ir_vector(b->ir, words, 4));
    }
}

void pum_block_open_stage(pum_product_block *b, int stage)
{
    for (int i = 0; i < fetch_count(b); i++)
        b->ahead[stage][i] = ir_local(b->ir, zero_vector(b->ir));
    pum_block_fetch(b, stage, ir_int(stage));
}

// Shared memory -----------------------------------------------------------------------------------

static ir_val slot_in_line(const pum_product_block *b, ir_val buffer, ir_val line, ir_val depth)
{
    const pum_tile_layout *layout = &b->layout;
    int vectors = layout->a.lines * layout->a.pitch + layout->b.lines * layout->b.pitch;
    return ir_mad(buffer, vectors, ir_mad(line, layout->a.pitch, depth));
}

ir_val pum_block_slot_a(const pum_product_block *b, ir_val buffer, ir_val row, ir_val tap,
                        ir_val depth)
{
    const pum_window *down = &b->layout.plane.down, *across = &b->layout.plane.across;
    ir_val y = ir_mad(ir_div(row, b->layout.width), down->stride,
                      ir_mul(ir_div(tap, across->size), down->dilation));
    ir_val x = ir_mad(ir_mod(row, b->layout.width), across->stride,
                      ir_mul(ir_mod(tap, across->size), across->dilation));
    return slot_in_line(b, buffer, ir_mad(y, b->layout.patch_width, x), depth);
}

// A thread's four columns lie far apart, so that those of neighbouring threads lie side by side.
ir_val pum_block_slot_b(const pum_product_block *b, ir_val buffer, ir_val column, ir_val tap,
                        ir_val depth)
{
    const pum_tile_layout *layout = &b->layout;
    if (!b->tile->matrices)
        column = ir_mad(ir_mod(column, 4), layout->block.columns / 4, ir_div(column, 4));
    ir_val within = ir_mad(column, layout->b.pitch, ir_mad(tap, layout->block.depth, depth));
    return slot_in_line(b, buffer, ir_int(layout->a.lines), within);
}

void pum_block_publish(const pum_product_block *b, int stage, ir_val buffer)
{
    for (int i = 0; i < fetch_count(b); i++) {
        share own = share_of(b, i);
        ir_val slot = own.of_a ? slot_in_line(b, buffer, own.line, own.depth)
                               : pum_block_slot_b(b, buffer, own.line, own.tap, own.depth);
        ir_if (b->ir, own.exists)
            ir_store(b->shared, slot, ir_get(b->ahead[stage][i]));
    }
}

pum_product_run pum_block_output(const pum_product_block *b, ir_val row, ir_val column)
{
    column = ir_add(b->column, column);
    if (!b->tile->patches)
        return pum_product_output(b->p, b->batch, ir_add(b->corner.x, row), column);
    pum_pixel at = {b->corner.image, ir_add(b->corner.y, ir_div(row, b->layout.width)),
                    ir_add(b->corner.x, ir_mod(row, b->layout.width))};
    return pum_product_output_pixel(b->p, b->batch, at, column);
}
