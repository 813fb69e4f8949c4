// Quantised arithmetic as PyTorch defines it, done in float32 on whole numbers. Those of 8 bits,
// and their differences, are also exact when they are stored in fp16.
#pragma once

#include "import/formulas.h"

// Level q, from `low` to `high`, stands for (q - zero) * scale. `scale` and `zero` are float32,
// and broadcast to the tensor that they describe.
typedef struct et_levels {
    pum_id scale, zero;
    float low, high;
} et_levels;

// Levels of any type, as float32.
pum_id pum_et_whole(pum_builder *b, pum_id levels);

// The levels nearest to x, as float32.
pum_id pum_et_nearest_levels(pum_builder *b, pum_id x, et_levels levels);

// What the levels `q`, of any type, stand for.
pum_id pum_et_real_values(pum_builder *b, pum_id q, et_levels levels);

// Levels that span zero and the values of x along `axes`, which remain with extent 1.
et_levels pum_et_fit_levels(pum_builder *b, pum_id x, pum_axes axes, float low, float high,
                            float least_scale);

// Weights that stay packed, from a matrix of codes. `levels` has an entry for each group of each
// row, in any shape, or one zero point for all.
pum_id pum_et_unpack(pum_builder *b, pum_id codes, et_levels levels, pum_dequantize_attrs packing);

// x [..., K] times weights [N, K], which may be packed or of a storage type.
pum_id pum_et_product(pum_builder *b, pum_id x, pum_id weights);

// The same once x is rounded to `levels`, which may differ from row to row.
pum_id pum_et_rounded_product(pum_builder *b, pum_id x, et_levels levels, pum_id weights);
