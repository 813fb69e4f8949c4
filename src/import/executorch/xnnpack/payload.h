// The payload of ExecuTorch's XNNPACK back end, parsed and checked: a plain graph of values and
// nodes. Images are NHWC, and quantisation is a property of values, not of nodes.
#pragma once

#include "import/executorch/delegate.h"

#define XNN_ABSENT (-1)

typedef enum xnn_coding {
    XNN_PLAIN,
    XNN_PER_TENSOR,
    XNN_PER_CHANNEL,  // Of a constant.
    XNN_PER_GROUP,    // Of a constant matrix.
    XNN_DYNAMIC,      // Levels of 8 bits that are fitted in each run.
} xnn_coding;

typedef struct xnn_value {
    pum_dtype dtype;
    pum_shape bound;   // Its shape when every input has its largest. That of a constant is exact.
    const void *data;  // Of a constant, at any address.
    int argument, result;  // Its place in the delegate's call, or XNN_ABSENT.

    xnn_coding coding;
    bool is_nibbles;  // Two codes share a byte, and each row of the matrix starts a new one.
    float zero;
    float scale;         // Per tensor.
    const void *scales;  // Per channel or group, at any address.
    pum_dtype scale_dtype;
    int axis;       // Of the channels.
    int64_t group;  // The columns that share a scale.
    int row_rank;   // Dynamic levels hold for this many innermost axes.
} xnn_value;

#define XNN_MOST_INPUTS 5
#define XNN_MOST_NUMBERS 13

// The fields of its table are sorted by kind, and keep their order.
typedef struct xnn_node {
    const struct xnn_op *op;
    const char *name;
    int published;                            // From pum_et_declare_value().
    int inputs[XNN_MOST_INPUTS], outputs[2];  // Indices of values. A bias may be XNN_ABSENT.
    int input_count, output_count;
    int64_t numbers[XNN_MOST_NUMBERS];  // These and the lists' items are from 0 to INT32_MAX.
    pum_shape lists[2];
    float real;
    uint32_t flags;
    float low, high;  // The clamp that follows it.
} xnn_node;

// A node reads only constants, arguments and the outputs of earlier nodes. Every result is written.
typedef struct xnn_payload {
    xnn_value *values;
    xnn_node *nodes;
    int value_count, node_count;
} xnn_payload;

void pum_xnn_open(et_loader *loader, pum_bytes bytes, et_payload *out);
