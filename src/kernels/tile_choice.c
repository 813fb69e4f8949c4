#include "base/numbers.h"
#include "kernels/tile.h"

static const pum_tile tiles[] = {
    {true, {2, 2, 1}, {4, 4, 2}, 1, 2},    {true, {2, 2, 1}, {4, 2, 2}, 1, 2},
    {true, {2, 2, 1}, {2, 2, 4}, 2, 2},    {true, {2, 2, 1}, {2, 1, 4}, 2, 2},
    {true, {2, 2, 2}, {1, 1, 4}, 3, 2},    {true, {1, 1, 8}, {2, 2, 2}, 2, 1},
    {true, {1, 1, 8}, {1, 2, 2}, 3, 1},    {true, {1, 1, 8}, {1, 1, 4}, 3, 1},
    {false, {16, 16, 1}, {8, 2, 4}, 1, 1}, {false, {16, 16, 1}, {4, 1, 4}, 1, 2},
    {false, {16, 8, 1}, {4, 1, 4}, 1, 1},  {false, {32, 4, 1}, {4, 1, 4}, 1, 1},
    {false, {8, 8, 4}, {4, 1, 4}, 2, 1},   {false, {4, 4, 8}, {4, 1, 2}, 2, 1},
};

pum_tile pum_tile_choose(const pum_target *target, const pum_product_size *size)
{
    pum_tile best = {0};
    double best_time = 1e300;
    for (size_t i = 0; i < PUM_COUNT_OF(tiles); i++) {
        pum_tile_layout l;
        if ((tiles[i].matrices && !target->fp16) || !pum_tile_lay_out(&tiles[i], target->caps, &l))
            continue;
        int64_t groups = size->batch * pum_div_up(size->rows, l.block.rows) *
                         pum_div_up(size->columns, l.block.columns);
        double steps = (double)pum_div_up(size->depth, l.block.depth);
        double per = (double)pum_div_up(groups, target->caps->cores);
        double step =
            (l.block.rows + l.block.columns) * l.block.depth * 16.0 / 50 +
            l.block.rows * l.block.columns * l.block.depth * 8.0 / (tiles[i].matrices ? 2000 : 100);
        double time = per * (steps * step + 300) + steps * 1000 / tiles[i].stages;
        if (time < best_time) {
            best_time = time;
            best = tiles[i];
        }
    }
    return best;
}
