#include "kernels/tile.h"

#include "base/numbers.h"

static int sum_vectors(const pum_tile *tile, const pum_tile_layout *layout)
{
    return tile->workers.depth * tile->workers.rows * layout->cells_a_pass * layout->cell.rows *
           layout->sum_line;
}

bool pum_tile_lay_out(const pum_tile *tile, const pum_caps *caps, pum_tile_layout *out)
{
    const pum_box *workers = &tile->workers, *cells = &tile->cells;
    if (tile->matrices && caps->matrix.m == 0)
        return false;
    pum_box cell = {1, 4, 1};
    if (tile->matrices)
        cell = (pum_box){caps->matrix.m, caps->matrix.n, caps->matrix.k / PUM_LANES};
    pum_box block = {
        workers->rows * cells->rows * cell.rows,
        workers->columns * cells->columns * cell.columns,
        workers->depth * cells->depth * cell.depth,
    };
    int threads = workers->rows * workers->columns * workers->depth *
                  (tile->matrices ? caps->subgroup_size : 1);

    // The extra vectors in each line spread the lines over the banks of shared memory.
    *out = (pum_tile_layout){
        .cell = cell,
        .block = block,
        .threads = threads,
        .line = block.depth | 1,
        .sum_line = block.columns / 4 + (tile->matrices ? 2 : 1),
        .cells_a_pass = cells->rows,
        .row_fetches = (int)pum_div_up((int64_t)block.rows * block.depth, threads),
        .column_fetches = (int)pum_div_up((int64_t)block.columns * block.depth, threads),
    };

    // Sums go out in several passes rather than take much more memory than the operands do.
    int operands = tile->buffers * (block.rows + block.columns) * out->line;
    int most = caps->max_shared_bytes / 16;
    while (out->cells_a_pass % 2 == 0 && sum_vectors(tile, out) > pum_max(operands, most / 2))
        out->cells_a_pass /= 2;
    out->shared_vectors = (int)pum_max(operands, sum_vectors(tile, out));

    return threads <= caps->max_threads && out->shared_vectors <= most &&
           block.columns % PUM_LANES == 0 && tile->stages <= PUM_MOST_STAGES &&
           cells->rows * cells->columns * (tile->matrices ? 1 : 4) <= PUM_MOST_SUMS &&
           out->row_fetches + out->column_fetches <= PUM_MOST_FETCHES;
}
