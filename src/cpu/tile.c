// Twelve vectors of sums, two of the right factor and one of the left leave one of sixteen
// registers to spare. This is the only code in the folder that knows about a processor.
#include "cpu/tile.h"

#include "cpu/vector.h"

// With vectors of four, the tile takes two passes of eight columns.
void pum_cpu_tile_portable(const pum_cpu_tile *tile)
{
    for (int column = 0; column < PUM_TILE_COLUMNS; column += 8) {
        pum_float4 sums[PUM_TILE_ROWS][2] = {{{0}}};
        for (int64_t k = 0; k < tile->depth; k++) {
            pum_float4 low = pum_load4(tile->right + k * PUM_TILE_COLUMNS + column);
            pum_float4 high = pum_load4(tile->right + k * PUM_TILE_COLUMNS + column + 4);
#pragma GCC unroll 6
            for (int row = 0; row < PUM_TILE_ROWS; row++) {
                sums[row][0] += tile->left[k * PUM_TILE_ROWS + row] * low;
                sums[row][1] += tile->left[k * PUM_TILE_ROWS + row] * high;
            }
        }
#pragma GCC unroll 6
        for (int row = 0; row < PUM_TILE_ROWS; row++) {
            const float *start = tile->start + row * tile->start_pitch + column;
            float *out = tile->out + row * tile->pitch + column;
            pum_store4(out, pum_load4(start) + sums[row][0]);
            pum_store4(out + 4, pum_load4(start + 4) + sums[row][1]);
        }
    }
}

#ifdef __x86_64__
#include <immintrin.h>

__attribute__((target("avx2,fma"))) static void tile_avx2(const pum_cpu_tile *tile)
{
    __m256 sums[PUM_TILE_ROWS][2];
#pragma GCC unroll 6
    for (int row = 0; row < PUM_TILE_ROWS; row++) {
        sums[row][0] = sums[row][1] = _mm256_setzero_ps();
        __builtin_prefetch(tile->out + row * tile->pitch + PUM_TILE_COLUMNS - 1, 1);
    }
#pragma GCC unroll 4
    for (int64_t k = 0; k < tile->depth; k++) {
        __m256 low = _mm256_loadu_ps(tile->right + k * PUM_TILE_COLUMNS);
        __m256 high = _mm256_loadu_ps(tile->right + k * PUM_TILE_COLUMNS + 8);
#pragma GCC unroll 6
        for (int row = 0; row < PUM_TILE_ROWS; row++) {
            __m256 left = _mm256_set1_ps(tile->left[k * PUM_TILE_ROWS + row]);
            sums[row][0] = _mm256_fmadd_ps(left, low, sums[row][0]);
            sums[row][1] = _mm256_fmadd_ps(left, high, sums[row][1]);
        }
    }
#pragma GCC unroll 6
    for (int row = 0; row < PUM_TILE_ROWS; row++) {
        const float *start = tile->start + row * tile->start_pitch;
        float *out = tile->out + row * tile->pitch;
        _mm256_storeu_ps(out, _mm256_loadu_ps(start) + sums[row][0]);
        _mm256_storeu_ps(out + 8, _mm256_loadu_ps(start + 8) + sums[row][1]);
    }
}
#endif

pum_cpu_tile_fn *pum_cpu_tile_best(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return tile_avx2;
#endif
    return pum_cpu_tile_portable;
}
