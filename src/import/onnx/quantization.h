// Quantised arithmetic, done in float32 on whole numbers. Those of 8 bits, and their differences,
// are also exact when they are stored in fp16.
#pragma once

#include "import/onnx/network.h"

// Level q stands for (q - zero) * scale. Both are float32.
typedef struct onnx_levels {
    pum_id scale, zero;
} onnx_levels;

// An input that holds levels, as float32.
pum_id pum_onnx_whole(onnx_call *call, int index);

// A scale, or a zero point, for `axis` of x: one number, one for each along that axis, or of a
// shape that broadcasts already. A zero point may be absent.
pum_id pum_onnx_scale(onnx_call *call, int index, pum_id x, int axis);
pum_id pum_onnx_zero_point(onnx_call *call, int index, pum_id x, int axis);

// Gives the levels of `type` nearest to x, as the first output.
void pum_onnx_give_levels(onnx_call *call, pum_id x, onnx_levels levels, onnx_type type);

// The levels of uint8 that span x and zero; and the nearest of them, as float32.
onnx_levels pum_onnx_fit_levels(pum_builder *b, pum_id x);
pum_id pum_onnx_nearest_levels(pum_builder *b, pum_id x, onnx_levels levels, onnx_type type);
