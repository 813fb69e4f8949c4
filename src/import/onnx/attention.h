// What the forms of attention share. With its heads apart, a tensor is [batch, heads, steps, size].
#pragma once

#include "import/onnx/network.h"

// From [batch, steps, heads * size], and back.
pum_id pum_onnx_split_heads(onnx_call *call, pum_id x, int64_t heads);
pum_id pum_onnx_merge_heads(pum_builder *b, pum_id x);

// `fresh` behind the steps of an input, if that is present.
pum_id pum_onnx_after_past(onnx_call *call, int past, pum_id fresh);

typedef struct onnx_attention {
    pum_id queries, keys, values;  // Several heads of the queries may share one of the others.
    pum_id bias;                   // Added to the scores.
    float scale;                   // Zero stands for 1 / sqrt(size).
    float cap;                     // If positive, the scores are squashed to lie within it.
    bool cap_first;                // That happens before the bias is added, instead of after.
    bool guarded;                  // A query whose keys are all hidden gets zeros, and not NaNs.
} onnx_attention;

// The stages of the scores, in the order in which ONNX numbers them.
enum {
    ONNX_SCORES_SCALED,
    ONNX_SCORES_BIASED,
    ONNX_SCORES_CAPPED,
    ONNX_SCORES_SHARES,
    ONNX_SCORES_COUNT
};

// `scores` may be NULL.
pum_id pum_onnx_attend(onnx_call *call, const onnx_attention *attention,
                       pum_id scores[ONNX_SCORES_COUNT]);

// For each query, as [steps, 1], its position: its step plus `past`.
pum_id pum_onnx_query_positions(pum_builder *b, const onnx_attention *attention, pum_id past);

// For each key, its position.
pum_id pum_onnx_key_positions(pum_builder *b, const onnx_attention *attention);

// Hides the keys behind the position `last`, which broadcasts to [batch, heads, steps, 1].
void pum_onnx_hide_behind(pum_builder *b, onnx_attention *attention, pum_id last);

// Turns pairs of the first features of each head, which are neighbours or lie half of those
// features apart. The cosines and sines are [batch or 1, steps, pairs].
pum_id pum_onnx_rotate(onnx_call *call, pum_id x, const pum_id angles[2], bool neighbours);

// The rows at `positions` of the inputs `cosines` and the one after it.
void pum_onnx_look_up_angles(onnx_call *call, int cosines, pum_id positions, pum_id angles[2]);
