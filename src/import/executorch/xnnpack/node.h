// How the nodes of an XNNPACK payload are spelled in the graph's primitives.
//
// The payload moves its images to NHWC and back with Transpose nodes, while the graph's are NCHW.
// So a tensor carries a permutation that is still to be applied. A Transpose changes only that, and
// most other nodes work on the axes wherever they lie. Around a convolution the two then cancel,
// and the graph is the one that the model had before it was exported.
#pragma once

#include "import/executorch/xnnpack/payload.h"

// Axis `a` of the payload's tensor is axis `at[a]` of the graph's value.
typedef struct xnn_layout {
    int at[PUM_MAX_RANK];
} xnn_layout;

#define XNN_AS_WRITTEN ((xnn_layout){{0, 1, 2, 3, 4, 5, 6, 7}})
#define XNN_CHANNELS_FIRST ((xnn_layout){{0, 2, 3, 1, 4, 5, 6, 7}})

typedef struct xnn_tensor {
    pum_id id;
    xnn_layout layout;
    // If not NULL, `id` holds the whole numbers that are this value's levels less its zero point.
    const xnn_value *levels;
} xnn_tensor;

// A node that is being emitted.
typedef struct xnn_step {
    pum_builder *b;
    et_call *call;  // The delegate's.
    const xnn_payload *payload;
    xnn_tensor *tensors;  // For each value that is not a constant.
    const xnn_node *node;
} xnn_step;

// A letter of `fields` says what each slot of the node's table holds: an input, a bias, an output,
// a number, a list, a real number, the flags, or with '-' nothing that is needed.
typedef struct xnn_op {
    const char *name, *fields;
    xnn_tensor (*emit)(xnn_step *step);  // Gives the first output, before its clamp and rounding.
    int variant;
    uint32_t flags;  // Those that it knows.
} xnn_op;

enum {
    XNN_TRANSPOSED_WEIGHTS = 1 << 0,
    XNN_ALIGNED_CORNERS = 1 << 3,
    XNN_KEPT_AXES = 1 << 6,
};

// By the tag of a node's union; NULL for an unknown one.
const xnn_op *pum_xnn_find_op(uint64_t tag);

// Inputs, as float32 ------------------------------------------------------------------------------

const xnn_value *pum_xnn_value(const xnn_step *step, int input);

xnn_tensor pum_xnn_held(xnn_step *step, int input);  // Perhaps as levels.
xnn_tensor pum_xnn_real(xnn_step *step, int input);
xnn_tensor pum_xnn_as_real(pum_builder *b, xnn_tensor x);

// The value of `x` with its axes moved to `layout`.
pum_id pum_xnn_arrange(pum_builder *b, xnn_tensor x, xnn_layout layout);

bool pum_xnn_same_levels(const xnn_value *a, const xnn_value *b);

// The level nearest to `number`, less the zero point.
float pum_xnn_nearest_level(const xnn_value *levels, float number);

// Constants ---------------------------------------------------------------------------------------

// The elements as they are stored. Nibbles come as a matrix of bytes.
pum_id pum_xnn_stored(xnn_step *step, const xnn_value *constant);

// Its scales: a scalar, a vector for the channels, or [rows, groups].
pum_id pum_xnn_scales(xnn_step *step, const xnn_value *constant);

// A quantised matrix that stays packed, with `scales` that broadcast to [rows, groups].
pum_id pum_xnn_packed(xnn_step *step, const xnn_value *constant, pum_id scales);

// The nodes in products.c and pools.c -------------------------------------------------------------

enum { XNN_ORDINARY, XNN_DEPTHWISE, XNN_TRANSPOSED };  // The variants of a convolution.

xnn_tensor pum_xnn_convolution(xnn_step *step);
xnn_tensor pum_xnn_fully_connected(xnn_step *step);
xnn_tensor pum_xnn_batch_product(xnn_step *step);
xnn_tensor pum_xnn_attention(xnn_step *step);

xnn_tensor pum_xnn_pool(xnn_step *step);  // The variant is the reduction.
xnn_tensor pum_xnn_pool_with_indices(xnn_step *step);
xnn_tensor pum_xnn_global_pool(xnn_step *step);
xnn_tensor pum_xnn_resize(xnn_step *step);

// An input of four axes, as NCHW.
pum_id pum_xnn_image(pum_builder *b, xnn_tensor x);

// From the first ten numbers of a convolution or a pool.
void pum_xnn_read_windows(const xnn_node *node, pum_window *window);
