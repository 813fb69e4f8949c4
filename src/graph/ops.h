// The primitives in which importers spell every foreign op, and what each of them means.
//
// Arithmetic is on float32 unless an op says otherwise. float16, int8 and uint8 are storage types:
// only PUM_OP_CAST, the ops that move data and the weights of products accept them. The exception
// is a product of int8 with int8, which gives exact int32 sums that wrap.
#pragma once

#include "graph/shape.h"

#include <pumice/compute.h>

typedef enum pum_op {
    // x...: attrs.function of operands that broadcast as in NumPy.
    PUM_OP_ELEMENTWISE,
    // x: to attrs.dtype. Integer results are truncated and saturate; non-zero is true. A NaN
    // gives 0 on the CPU, and any integer on a GPU.
    PUM_OP_CAST,

    // Ops that move data of any type.
    PUM_OP_COPY,       // x: the same. It gives the passes a place to change the layout.
    PUM_OP_RESHAPE,    // x: the same elements in row-major order, as attrs.shape.
    PUM_OP_PERMUTE,    // x: axis i of the result is axis attrs.order[i] of x.
    PUM_OP_SLICE,      // x: element i of an axis is element start + i * step of x.
    PUM_OP_BROADCAST,  // x: stretched to attrs.shape as in NumPy.
    PUM_OP_CONCAT,     // x...: joined along attrs.axis.
    PUM_OP_PAD,        // x
    // x, int32 indices: attrs.axis of x is replaced by the axes of the indices, which are clamped.
    PUM_OP_GATHER,
    // state, x, int32 scalar start: the state, with x in place of the elements from `start` on
    // along attrs.axis; `start` is clamped so that x fits. x is like the state but for that axis.
    // It lasts: the next run starts from the last update. `state` is a PUM_VALUE_STATE or its
    // latest update.
    PUM_OP_UPDATE,

    // codes [N, bytes], scales [N, groups], zeros: weights [N, attrs.columns], where column k is
    // (code k - zero) * scale of group k / attrs.group. The codes are uint8, or int8 if each has a
    // byte of its own. The zeros are a scalar, or shaped like the scales. Rows may be longer than
    // needed. A GPU keeps the codes packed, and expands them wherever they are read.
    PUM_OP_DEQUANTIZE,

    // x, float32 or int32: the reduced axes remain, with extent 1.
    PUM_OP_REDUCE,
    // x, float32 or int32: running sums along attrs.axis, each including its own element.
    PUM_OP_SCAN,
    PUM_OP_NORM,     // x: (x - mean) / sqrt(variance + epsilon), without scale or shift.
    PUM_OP_SOFTMAX,  // x: along attrs.axis.

    // x [N, C, spatial...], weights [O, C / groups, kernel...], with 1 to 3 spatial axes. The
    // weights are output-major when transposed too. A bias is an addition of its own.
    PUM_OP_CONV,
    // a [..., M, K], b [..., K, N], or [..., N, K] with attrs.transpose_b. The leading axes
    // broadcast. b may be of a storage type, as may the weights of a convolution.
    PUM_OP_MATMUL,
    // q [..., M, D], k [..., N, D], v [..., N, E], and perhaps a mask that broadcasts to
    // [..., M, N]: softmax(scale * q k^T + mask) v. D is not zero. The leading axes of q, k and v
    // broadcast, which is how a group of heads shares its keys. k and v may be float16.
    // If attrs.causal, an int32 scalar `position` stands in place of the mask: query i sees keys 0
    // to position + i, and the others are not even read. It is clamped to 0 to N - 1.
    PUM_OP_ATTENTION,
    // x [N, C, spatial...], which may be int8. The result is float32.
    PUM_OP_POOL,
    // x
    PUM_OP_RESIZE,
    // x [N, C, spatial...], grid [N, out...,  D], with D = 2 or 3 spatial axes. The grid holds
    // positions in pixels, innermost axis (x) first; pixel centres are at whole numbers.
    PUM_OP_GRID_SAMPLE,
    // gates [T, B, G * H]: the input's share of each gate, biases included. weights [G * H, H].
    // initial [S, B, H]. For a GRU also bias [H]. Gives the states after each step, [S, T, B, H].
    // S is 2 for an LSTM (hidden, cell) and otherwise 1. See pum_cell for G and the equations.
    PUM_OP_RECURRENT,

    // Any inputs and outputs: a C function, which always runs on the CPU.
    PUM_OP_HOST,
    // Any inputs and outputs: SPIR-V that others wrote, which runs on Vulkan alone. It sees each
    // of them as dense memory.
    PUM_OP_SHADER,

    PUM_OP_COUNT
} pum_op;

// Operands share one type, float32 unless noted, which is also the result's.
typedef enum pum_function_id {
    PUM_FN_NEG,   // Also int32.
    PUM_FN_ABS,   // Also int32.
    PUM_FN_SIGN,  // Also int32.
    PUM_FN_FLOOR,
    PUM_FN_CEIL,
    PUM_FN_TRUNC,
    PUM_FN_ROUND_EVEN,
    PUM_FN_ROUND_AWAY,  // Halves go away from zero.
    PUM_FN_SQRT,
    PUM_FN_RSQRT,
    PUM_FN_EXP,
    PUM_FN_EXPM1,
    PUM_FN_LOG,
    PUM_FN_LOG1P,
    PUM_FN_SIN,
    PUM_FN_COS,
    PUM_FN_TAN,
    PUM_FN_ASIN,
    PUM_FN_ACOS,
    PUM_FN_ATAN,
    PUM_FN_SINH,
    PUM_FN_COSH,
    PUM_FN_TANH,
    PUM_FN_ASINH,
    PUM_FN_ACOSH,
    PUM_FN_ATANH,
    PUM_FN_ERF,
    PUM_FN_SIGMOID,
    PUM_FN_SOFTPLUS,  // log(1 + exp(x)), without overflow.
    // The same bits: float32 as int32, or int32 as float32. It also gives a test for NaN that no
    // driver optimises away.
    PUM_FN_BITCAST,

    PUM_FN_ADD,  // From here to PUM_FN_FMOD also int32, which wraps.
    PUM_FN_SUB,
    PUM_FN_MUL,
    PUM_FN_MIN,  // A minimum or a maximum, also of a reduction or a pool, may drop a NaN.
    PUM_FN_MAX,
    PUM_FN_DIV,   // An integer quotient is truncated, and 0 if the divisor is.
    PUM_FN_FMOD,  // As in C: it has the dividend's sign. On a GPU, for quotients below 2^24.
    PUM_FN_POW,   // As in C, negative bases included.
    PUM_FN_ATAN2,
    PUM_FN_PRELU,  // x < 0 ? x * slope : x

    PUM_FN_AND,  // These three take bool, or int32 bit by bit.
    PUM_FN_OR,
    PUM_FN_XOR,
    PUM_FN_SHIFT,  // int32: to the left, or by a negative count to the right. Zeros move in.

    PUM_FN_LESS,  // These three take float32 or int32, and give bool.
    PUM_FN_LESS_EQUAL,
    PUM_FN_EQUAL,
    PUM_FN_SELECT,  // bool, then the values (float32, int32 or bool) for true and for false.

    // int32 x, multiplier and count: the low 32 bits of x * multiplier / 2^count, with halves
    // rounded up. The product has 64 bits, and only the low 6 of the count are read.
    PUM_FN_RESCALE,
    // The same, but if the count exceeds 31, the product first gains 2^30, or loses that if x is
    // negative. That is how rounding twice comes out, at bit 31 and at the count.
    PUM_FN_RESCALE_TWICE,

    PUM_FN_COUNT
} pum_function_id;

typedef struct pum_slice_attrs {
    pum_shape shape;  // Of the result. Every element must lie within x.
    int64_t start[PUM_MAX_RANK];
    int64_t step[PUM_MAX_RANK];  // Not zero; negative goes backwards.
} pum_slice_attrs;

// What lies outside a tensor.
typedef enum pum_border {
    PUM_BORDER_CONSTANT,
    PUM_BORDER_EDGE,     // a a | a b c | c c
    PUM_BORDER_REFLECT,  // c b | a b c | b a
    PUM_BORDER_MIRROR,   // b a | a b c | c b; for grid samples only.
} pum_border;

typedef struct pum_pad_attrs {
    pum_border border;  // Reflection must be shorter than its axis.
    float value;
    int64_t before[PUM_MAX_RANK], after[PUM_MAX_RANK];  // Not negative.
} pum_pad_attrs;

typedef enum pum_reduction {
    PUM_REDUCE_SUM,
    PUM_REDUCE_MEAN,  // float32 only.
    PUM_REDUCE_PRODUCT,
    PUM_REDUCE_MIN,
    PUM_REDUCE_MAX,
} pum_reduction;

typedef struct pum_reduce_attrs {
    pum_reduction kind;
    pum_axes axes;
} pum_reduce_attrs;

typedef struct pum_norm_attrs {
    pum_axes axes;
    bool rms;  // Takes the mean to be zero.
    float epsilon;
} pum_norm_attrs;

#define PUM_ATTENTION_MASK 3  // Its place among the operands.

typedef struct pum_attention_attrs {
    float scale;
    bool guarded;  // A query whose keys are all masked by -inf gets zeros, and not NaNs.
    bool causal;
} pum_attention_attrs;

typedef struct pum_dequantize_attrs {
    int bits;         // Of a code: 2, 4 or 8.
    bool high_first;  // The first code of a byte lies in its highest bits, and not its lowest.
    int64_t columns, group;
} pum_dequantize_attrs;

#define PUM_MAX_SPATIAL 3

// How a window moves along one spatial axis. Tap t of output o reads input
// o * stride + t * dilation - before. In a transposed convolution, input i adds its tap t to output
// i * stride + t * dilation - before; `before` and `after` then crop the full result, and where
// negative extend it with zeros. Otherwise they are not negative.
typedef struct pum_window {
    int64_t size;  // For a convolution it must agree with the weights.
    int64_t stride, dilation;
    int64_t before, after;
} pum_window;

// From a window's first tap to its last, both included.
static inline int64_t pum_window_span(const pum_window *window)
{
    return (window->size - 1) * window->dilation + 1;
}

typedef struct pum_conv_attrs {
    pum_window window[PUM_MAX_SPATIAL];  // Outermost first. The padding is zeros.
    int64_t groups;
    bool transposed;
} pum_conv_attrs;

typedef struct pum_pool_attrs {
    pum_reduction kind;  // PUM_REDUCE_MAX or PUM_REDUCE_MEAN.
    // Taps in the padding are left out. With none inside, the maximum is -FLT_MAX and the mean 0.
    pum_window window[PUM_MAX_SPATIAL];
    bool count_padding;  // A mean divides by the size of the window instead of the taps inside.
    // Only the windows' `size` counts, and is that of the result: output o covers the inputs from
    // floor(o * in / size) up to ceil((o + 1) * in / size).
    bool adaptive;
} pum_pool_attrs;

typedef enum pum_filter {
    PUM_FILTER_NEAREST,
    PUM_FILTER_LINEAR,
    PUM_FILTER_CUBIC,  // Keys' kernel with a = -0.75.
} pum_filter;

// Along each of `axes` (three at most), output o samples position o * scale + offset, computed in
// float32; the nearest filter takes its floor. Taps beyond the ends repeat the edge.
typedef struct pum_resize_attrs {
    pum_filter filter;
    pum_axes axes;
    pum_shape shape;  // Of the result.
    float scale[PUM_MAX_RANK], offset[PUM_MAX_RANK];
} pum_resize_attrs;

// As in PyTorch: the nearest and linear filters move a position that lies outside back by the
// border's rule and then clamp it, the cubic filter moves each tap, and a constant border makes
// taps outside zero. The nearest filter takes floor(position + 0.5).
typedef struct pum_grid_sample_attrs {
    pum_filter filter;
    pum_border border;
} pum_grid_sample_attrs;

// With x a step's gates and r = weights . hidden, each cut into G parts of H:
typedef enum pum_cell {
    PUM_CELL_TANH,  // G = 1. hidden = tanh(x + r)
    // G = 4: i, f, o, g = x + r. cell = sigmoid(f) * cell + sigmoid(i) * tanh(g), and
    // hidden = sigmoid(o) * tanh(cell).
    PUM_CELL_LSTM,
    // G = 3. reset, update = sigmoid(x + r) for the first two, new = tanh(x + reset * (r + bias))
    // for the third, and hidden = (1 - update) * new + update * hidden.
    PUM_CELL_GRU,
} pum_cell;

typedef struct pum_host_call {
    const void *context;
    const pum_tensor *inputs;
    int input_count;
    // For a ragged output the function lowers shape[0] to the number of rows that it wrote.
    pum_tensor *outputs;
    void *const *output_data;  // Zeroed.
    int output_count;
    void *scratch;
} pum_host_call;

typedef struct pum_host_attrs {
    const char *type;  // For reports.
    pum_status (*run)(const pum_host_call *call, pum_error *error);
    const void *context;  // Must outlive the graph; lies in its arena or in the model.
    size_t scratch_bytes;
    const pum_tensor *outputs;  // The type and shape of each.
    int output_count;
    bool ragged;  // Each output's outermost dimension is only a bound; the data decides.
} pum_host_attrs;

// What one binding of a shader is given. It starts with the content of `input`, and what it holds
// in the end is `output`; either may be -1. Buffers with the same output are the same memory.
typedef struct pum_shader_operand {
    int input, output;
    int64_t bytes;            // Of a buffer: those of the value, or up to 3 more.
    pum_image_options image;  // Its texels are the value's bytes.
    pum_sampler_options sampler;
} pum_shader_operand;

// All that it points to must outlive the graph.
typedef struct pum_shader_attrs {
    const struct pum_spv_module *module;
    const struct pum_spv_kernel *kernel;
    const pum_shader_operand *operands;  // One for each binding that the kernel uses.
    uint32_t groups[3];
    const pum_tensor *outputs;  // The type and shape of each.
    int output_count;
} pum_shader_attrs;

typedef union pum_attrs {
    pum_function_id function;
    pum_dtype dtype;
    pum_shape shape;
    int order[PUM_MAX_RANK];
    int axis;
    bool transpose_b;
    pum_cell cell;
    pum_slice_attrs slice;
    pum_pad_attrs pad;
    pum_reduce_attrs reduce;
    pum_norm_attrs norm;
    pum_attention_attrs attention;
    pum_dequantize_attrs dequantize;
    pum_conv_attrs conv;
    pum_pool_attrs pool;
    pum_resize_attrs resize;
    pum_grid_sample_attrs grid_sample;
    pum_host_attrs host;
    pum_shader_attrs shader;
} pum_attrs;

const char *pum_op_name(pum_op op);
const char *pum_function_name(pum_function_id function);
int pum_cell_gates(pum_cell cell);
