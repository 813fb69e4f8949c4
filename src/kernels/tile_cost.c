// A core works on several workgroups at once, in waves. Some of the terms follow one thread through
// the waves, and count what it has to wait for; those rule a small product. The others add up all
// that the busiest core has to get through, and rule a large one.

#include "kernels/tile_cost.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

// A core of an NVIDIA H100. No API tells these, and other GPUs' are of the same order.
#define CORE_REGISTERS 65536
#define CORE_THREADS 2048
#define CORE_SHARED_VECTORS 14336
#define BUSY_THREADS 512    // With fewer, a core's arithmetic idles.
#define OTHER_REGISTERS 48  // Of a thread, besides its sums and its operands.
#define COMPUTED_STEP 6  // So much longer takes a step that must wait for the loads of a formula.
#define LINE_VECTORS 8   // A shorter run wastes part of a cache line.

// Microseconds to unpack a vector of weights, found on an H200 with 4-bit ones.
#define UNPACKING_IN_A_THREAD 0.25
#define UNPACKING_IN_A_CORE 0.0004

// What one workgroup does in one step, and at its end.
typedef struct work {
    double threads, fetched, fetches, read, products, sums, stores;
} work;

// In instructions, or in the time of fp16 matrices: four bytes take one, or half as long as halves.
static int products_a_vector(const pum_tile *tile, pum_dtype operands)
{
    return operands == PUM_FLOAT16 || tile->matrices ? 8 : 4;
}

static work work_of(const pum_tile *tile, const pum_tile_layout *layout, pum_dtype operands)
{
    const pum_box *block = &layout->block, *cells = &tile->cells;
    int outputs = block->rows * block->columns, taps = layout->b.taps;
    int workers = tile->workers.rows * tile->workers.columns * tile->workers.depth;
    int lines = cells->rows * layout->cell.rows + cells->columns * layout->cell.columns;
    return (work){
        .threads = layout->threads,
        .fetched = (layout->a.lines + layout->b.lines * taps) * block->depth,
        .fetches = layout->a.fetches + layout->b.fetches,
        .read = workers * lines * taps * cells->depth * layout->cell.depth,
        .products = outputs * taps * block->depth * products_a_vector(tile, operands),
        .sums = outputs * tile->workers.depth,
        .stores = (double)pum_div_up(outputs / PUM_LANES, layout->threads),
    };
}

bool pum_tile_count_terms(const pum_tile *tile, const pum_caps *caps, const pum_product_size *size,
                          double terms[PUM_COST_TERMS + 1])
{
    pum_tile_layout layout;
    if (!pum_tile_lay_out(tile, caps, size, &layout))
        return false;
    work w = work_of(tile, &layout, size->operands);
    double steps = (double)layout.steps;
    double stages = fmin(tile->stages, steps), extra_barrier = tile->buffers == 1;

    double groups = (double)pum_div_up(size->batch * pum_tile_count_blocks(&layout), caps->cores);
    double registers = w.sums + (4 * w.fetches * stages + OTHER_REGISTERS) * w.threads;
    double room = fmin(fmin(CORE_REGISTERS / registers, CORE_THREADS / w.threads),
                       (double)CORE_SHARED_VECTORS / layout.shared_vectors);
    double resident = fmin(fmax(floor(room), 1), groups), waves = ceil(groups / resident);
    double own_steps = waves * steps, core_steps = groups * steps;

    const double counted[PUM_COST_TERMS + 1] = {
        1,                   // The dispatch.
        stages * w.fetches,  // Code, which has to be fetched too.

        waves,  // One thread.
        waves * w.sums / w.threads,
        waves * w.stores,
        own_steps * (size->computed[0] || size->computed[1] ? COMPUTED_STEP : 1),
        own_steps / stages,
        own_steps * extra_barrier,
        own_steps * w.fetches,
        own_steps * w.read / w.threads,
        own_steps * w.products / w.threads,

        groups * w.threads,  // One core.
        groups * w.sums,
        core_steps * w.threads,
        core_steps * w.threads * extra_barrier,
        core_steps * w.fetched,
        core_steps * w.fetched * (layout.block.depth < LINE_VECTORS),
        core_steps * w.read,
        core_steps * w.products,
        core_steps * w.products / fmin(resident * w.threads, BUSY_THREADS),

        size->computed[1] ? layout.b.fetches * (own_steps * UNPACKING_IN_A_THREAD +
                                                core_steps * w.threads * UNPACKING_IN_A_CORE)
                          : 0,
    };
    memcpy(terms, counted, sizeof counted);
    return true;
}

static bool choose_among(const pum_tile_model *model, const pum_caps *caps,
                         const pum_product_size *size, pum_tile *best)
{
    double least = INFINITY;
    for (int i = 0; i < model->tile_count; i++) {
        double terms[PUM_COST_TERMS + 1];
        if (!pum_tile_count_terms(&model->tiles[i], caps, size, terms))
            continue;
        double cost = terms[PUM_COST_TERMS];
        for (int term = 0; term < PUM_COST_TERMS; term++)
            cost += terms[term] * model->microseconds[term];
        if (cost < least) {
            least = cost;
            *best = model->tiles[i];
        }
    }
    return least < INFINITY;
}

pum_tile pum_tile_choose(const pum_caps *caps, const pum_product_size *size)
{
    static const pum_tile compact[] = {{true, {4, 4, 1}, {1, 1, 2}, 1, 1},
                                       {false, {16, 8, 1}, {2, 1, 4}, 1, 1}};
    pum_tile_layout layout;
    for (size_t i = 0; caps->software && i < PUM_COUNT_OF(compact); i++)
        if (pum_tile_lay_out(&compact[i], caps, size, &layout))
            return compact[i];

    // For a device that has room for none of the others.
    pum_tile best = {false, {8, 4, 2}, {4, 1, 1}, 1, 1};
    if (!choose_among(&pum_matrix_tiles, caps, size, &best))
        choose_among(&pum_portable_tiles, caps, size, &best);
    return best;
}
