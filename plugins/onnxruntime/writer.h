// Translates a partition into the ONNX that an exporter would have written, since that is what
// ONNX Runtime's optimiser knows how to fuse and lay out.
//
// A first pass decides in what form ONNX is to hold each value. The second goes backwards, and
// writes only what something has asked for. So a pattern is written in place of its last node, and
// its other nodes drop out unless they have readers of their own.
#pragma once

#include "onnx.h"

typedef int32_t value;  // An index into the graph's.
#define NONE ((value)-1)

typedef pum_plugin_graph graph;
typedef pum_plugin_node node;

typedef struct form {
    // The value whose ONNX tensor stands for this one too. Leading axes of extent 1, and casts that
    // lose nothing, make no new tensor.
    value root;
    // Those of the root's tensor. An image without a batch axis keeps the one that a convolution
    // has given it, and quantised numbers stay bytes whatever type the graph computes them in.
    int rank;
    onnx_type type;
    int readers;  // Of a root: the nodes and outputs that read it under any name.
    bool wanted;
    bool quantized_next;  // Perhaps after a clamp, or after being moved.
} form;

typedef struct writer {
    onnx_model onnx;
    arena *memory;
    const graph *g;
    form *forms;
    bool on_cpu;  // The CPU provider runs it, and has ops that others lack.
} writer;

// An input or output of the model. It has the bytes of the graph's, but perhaps another shape.
typedef struct port {
    const char *name;
    onnx_type type;
    shape dims;
} port;

// Why a node cannot be written, or NULL.
const char *check_node(const graph *g, const node *n);

// The first pass. It gives the graph's inputs and then its outputs, whose names lie in `lasting`.
// False if memory has run out.
bool write_ports(writer *w, arena *lasting, port *ports);
// The second.
void write_nodes(writer *w);

// The graph ---------------------------------------------------------------------------------------

shape shape_of(const graph *g, value x);
int64_t count_of(const graph *g, value x);
bool same_shape(shape a, shape b);   // But for leading axes of extent 1.
shape with_rank(shape s, int rank);  // Adds or drops those.

static inline pum_dtype dtype_of(const graph *g, value x)
{
    return g->values[x].tensor.dtype;
}

static inline const void *data_of(const graph *g, value x)
{
    return g->values[x].tensor.data;
}

static inline bool is_op(const node *n, const char *op)
{
    return strcmp(n->op, op) == 0;
}

double number(const node *n, const char *attribute);
shape numbers(const node *n, const char *attribute);
bool text_is(const node *n, const char *attribute, const char *text);

double element(const graph *g, value constant, int64_t index);

// Matching. These accept NONE, and give it for no match. ------------------------------------------

// The node that computes x's root, if that is an `op`; otherwise NULL.
const node *made_by(const writer *w, value x, const char *op);

// If x is `op` of some value and a single constant number: that value, and the number.
value with_number(const writer *w, value x, const char *op, double *out);
// The same for a constant of any shape that does not stretch the value.
value with_constant(const writer *w, value x, const char *op, value *out);

// Whether a pattern may swallow the node that computes x, since nothing else reads it.
bool is_private(const writer *w, value x);

// Writing -----------------------------------------------------------------------------------------

#define OP(op, ...) ONNX_NODE(&w->onnx, NULL, op, __VA_ARGS__)
#define FLOAT(number) onnx_scalar(&w->onnx, ONNX_FLOAT, number)

// The name of x as a tensor of `type` and `dims`, or with `rank` axes.
const char *use_as(writer *w, value x, onnx_type type, shape dims);
const char *use_at(writer *w, value x, int rank);
// In the type that the graph gives it, and with at least its axes.
const char *use(writer *w, value x);

int rank_of(const writer *w, value x);           // The one that use() gives.
int added_axes(const writer *w, const node *n);  // Those that its result is held with.

const char *cast(writer *w, const char *x, onnx_type type);
const char *reshape(writer *w, const char *x, shape dims);
const char *permute(writer *w, const char *x, shape order);
const char *swap_last_axes(writer *w, const char *x, int rank);
const char *clip(writer *w, const char *x, onnx_type type, double low, double high);
// The attributes of a convolution or a pool.
void set_windows(writer *w, shape size, shape stride, shape dilation, shape before, shape after);

// Each of these writes a node, or a pattern that ends with it, and gives a tensor of the form of
// its output. A pattern gives NULL if it does not match, and has then written nothing.
typedef const char *write_fn(writer *w, const node *n);
typedef const char *check_fn(const graph *g, const node *n);

typedef struct op_entry {
    const char *op;
    write_fn *write;  // NULL if `onnx` does the same.
    const char *onnx;
    check_fn *check;
    bool keeps_axes;   // It can carry leading axes of extent 1 along.
    bool keeps_bytes;  // It only moves its first operand, whatever type holds that.
} op_entry;

// These lists end with a NULL op.
extern const op_entry elementwise_ops[], movement_ops[], product_ops[], image_ops[], row_ops[];

write_fn write_activation, write_scaled_product, write_scaled_norm, write_quantize,
    write_dequantize, write_quantized_constant;

// recurrent.c -------------------------------------------------------------------------------------

write_fn write_recurrent;
check_fn check_recurrent;

// transformer.c: attention and packed weights -----------------------------------------------------

write_fn write_attention, write_unpacked, write_packed_product;
check_fn check_unpacked;
const float *unpack(writer *w, const node *n);  // NULL if memory has run out.
bool stays_packed(const writer *w, const node *product);

// levels.c: quantisation --------------------------------------------------------------------------

// Level q of `source` stands for (q - zero) * scale.
typedef struct levels {
    value source;  // What is quantised, or the bytes that are dequantised.
    onnx_type type;
    double scale, zero;
    double low, high;  // The levels that quantising can give.
} levels;

// Holds the node's result as bytes if it ends a quantisation, and marks what leads up to that.
void note_quantize(writer *w, const node *n);
bool match_dequantize(const writer *w, value x, levels *out);
const char *dequantized(writer *w, levels of, shape dims);

// Weights in the order [outer, channels, inner], with a bias for each channel unless that is NULL.
typedef struct weights {
    const float *data, *bias;
    shape dims;
    int axis;  // Of the channels.
} weights;

// Whether y is x times a constant matrix, plus a bias, with its last axis as the channels.
bool match_linear(writer *w, value y, value *x, weights *out);

// If the weights are levels of 8 bits, writes them and the bias as such, for an input of the scale
// given. Otherwise false.
bool write_quantized_weights(writer *w, weights of, double input_scale, const char **data,
                             const char **bias);
