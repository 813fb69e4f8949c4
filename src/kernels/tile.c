#include "kernels/tile.h"

#include "base/numbers.h"

#define PATCH_WIDTH 16
#define LONGEST_SPAN 64  // Of a window or its stride; it keeps a patch's numbers small.

static pum_box cell_of(const pum_tile *tile, const pum_caps *caps, pum_dtype operands)
{
    if (!tile->matrices)
        return (pum_box){1, 4, 1};
    int depth = operands == PUM_FLOAT16 ? caps->matrix.k
                : operands == PUM_INT8  ? caps->matrix.byte_k
                                        : 0;
    return (pum_box){caps->matrix.m, caps->matrix.n, depth / pum_vector_elements(operands)};
}

static bool suits_patches(const pum_plane *plane)
{
    return plane->down.size * plane->across.size > 1 &&
           pum_max(pum_window_span(&plane->down), plane->down.stride) <= LONGEST_SPAN &&
           pum_max(pum_window_span(&plane->across), plane->across.stride) <= LONGEST_SPAN;
}

static int inputs_under(int outputs, const pum_window *window)
{
    return (int)((outputs - 1) * window->stride + pum_window_span(window));
}

// An odd pitch spreads the lines over the banks of shared memory.
static pum_tile_side side_of(const pum_tile_layout *layout, int lines, int taps)
{
    int length = taps * layout->block.depth;
    return (pum_tile_side){lines, taps, length | 1,
                           (int)pum_div_up((int64_t)lines * length, layout->threads)};
}

static bool lay_out_operands(const pum_product_size *size, pum_tile_layout *layout)
{
    const pum_plane *plane = &layout->plane;
    const pum_box *block = &layout->block;
    layout->width = plane->height > 1 ? PATCH_WIDTH : block->rows;
    if (block->rows % layout->width != 0 || layout->width % layout->cell.rows != 0)
        return false;
    int height = block->rows / layout->width, taps = (int)(plane->down.size * plane->across.size);
    layout->patch_width = inputs_under(layout->width, &plane->across);
    layout->blocks_down = pum_div_up(plane->height, height);
    layout->blocks_across = pum_div_up(plane->width, layout->width);
    layout->column_blocks = pum_div_up(size->columns, block->columns);
    layout->steps = pum_div_up(size->depth / taps, block->depth);
    layout->a = side_of(layout, inputs_under(height, &plane->down) * layout->patch_width, 1);
    layout->b = side_of(layout, block->columns, taps);
    return layout->a.fetches + layout->b.fetches <= PUM_MOST_FETCHES;
}

static int sum_vectors(const pum_tile *tile, const pum_tile_layout *layout)
{
    return tile->workers.depth * tile->workers.rows * layout->cells_a_pass * layout->cell.rows *
           layout->sum_pitch;
}

// Sums go out in several passes rather than take much more memory than the operands do.
static bool share_memory(const pum_tile *tile, int most, pum_tile_layout *layout)
{
    const pum_tile_side *a = &layout->a, *b = &layout->b;
    int operands = tile->buffers * (a->lines * a->pitch + b->lines * b->pitch);
    layout->sum_pitch = layout->block.columns / 4 + (tile->matrices ? 2 : 1);
    layout->cells_a_pass = tile->cells.rows;
    while (layout->cells_a_pass % 2 == 0 && sum_vectors(tile, layout) > pum_max(operands, most / 2))
        layout->cells_a_pass /= 2;
    layout->shared_vectors = (int)pum_max(operands, sum_vectors(tile, layout));
    return layout->shared_vectors <= most;
}

bool pum_tile_lay_out(const pum_tile *tile, const pum_caps *caps, const pum_product_size *size,
                      pum_tile_layout *out)
{
    const pum_box *workers = &tile->workers, *cells = &tile->cells;
    const pum_window one_tap = {.size = 1, .stride = 1, .dilation = 1};
    pum_box cell = cell_of(tile, caps, size->operands);
    if (cell.depth == 0 || (tile->patches && !suits_patches(&size->plane)))
        return false;
    *out = (pum_tile_layout){
        .cell = cell,
        .block = {workers->rows * cells->rows * cell.rows,
                  workers->columns * cells->columns * cell.columns,
                  workers->depth * cells->depth * cell.depth},
        .threads = workers->rows * workers->columns * workers->depth *
                   (tile->matrices ? caps->subgroup_size : 1),
        .plane = tile->patches ? size->plane : (pum_plane){1, 1, size->rows, one_tap, one_tap},
    };
    return out->threads <= caps->max_threads && out->block.columns % PUM_LANES == 0 &&
           tile->stages <= PUM_MOST_STAGES &&
           cells->rows * cells->columns * (tile->matrices ? 1 : 4) <= PUM_MOST_SUMS &&
           lay_out_operands(size, out) &&
           share_memory(tile, caps->max_shared_bytes / PUM_VECTOR_BYTES, out);
}
