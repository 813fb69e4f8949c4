// What the files of neural-network ops share. Most of these functions do the work of an op on
// given operands, with the node's attributes, so that its fused and quantised forms can wrap them.
#pragma once

#include "import/formulas.h"
#include "import/images.h"
#include "import/onnx/spell.h"

#include <inttypes.h>

#define WINDOW_ATTRIBUTES "auto_pad dilations kernel_shape pads strides"
#define CONV_ATTRIBUTES WINDOW_ATTRIBUTES " group"

// operands.c --------------------------------------------------------------------------------------

// An input as float32, whatever its type.
pum_id pum_onnx_real(onnx_call *call, int index);

// function(x, input), or x if the input is absent. The input must not make x any larger.
pum_id pum_onnx_apply(onnx_call *call, pum_function_id function, pum_id x, int index);

// `vector`, which has one element or one for each along `axis` of x, ready to broadcast with x.
pum_id pum_onnx_along(onnx_call *call, pum_id vector, pum_id x, int axis);

// x plus an input that has an element for each channel, or x if that is absent.
pum_id pum_onnx_add_bias(onnx_call *call, pum_id x, int index);

// Whether the rank of x lies in the range; if not, that is a failure. False after any failure.
bool pum_onnx_has_rank(onnx_call *call, pum_id x, int least, int most, const char *what);

// An attribute that must lie between `least` and 2^30. After a failure it gives 1.
int64_t pum_onnx_size(onnx_call *call, const char *name, int64_t fallback, int64_t least);

// Fails with PUM_UNSUPPORTED if `condition` holds. `what` is the subject of "is not supported".
void pum_onnx_refuse_if(onnx_call *call, bool condition, const char *what);

// windows.c ---------------------------------------------------------------------------------------

typedef enum onnx_padding {
    ONNX_PAD_EXPLICIT,
    ONNX_PAD_VALID,
    ONNX_PAD_SAME_UPPER,
    ONNX_PAD_SAME_LOWER,
} onnx_padding;

typedef struct onnx_windows {
    int rank;
    pum_window axis[PUM_MAX_SPATIAL];
    onnx_padding padding;
} onnx_windows;

// Checks a list with `count` numbers from `least` to 2^30, and copies it unless it is absent.
bool pum_onnx_sizes(onnx_call *call, onnx_ints list, const char *name, int count, int64_t least,
                    int64_t *out);

// The windows over an image of this shape, padded as for sliding. `kernel` may be NULL; otherwise
// it has the sizes for a node that names none.
bool pum_onnx_windows(onnx_call *call, const pum_shape *image, const int64_t *kernel,
                      onnx_windows *out);

// convolution.c, pooling.c, fused.c ---------------------------------------------------------------

pum_id pum_onnx_convolve(onnx_call *call, pum_id x, pum_id weights);
pum_id pum_onnx_average_pool(onnx_call *call, pum_id x);
pum_id pum_onnx_global_pool(onnx_call *call, pum_id x, pum_reduction kind);

// x times y, with the attributes transA and transB.
pum_id pum_onnx_transposed_product(onnx_call *call, pum_id x, pum_id y);

// named_activation.c ------------------------------------------------------------------------------

// A function that a recurrent or a fused op names in an attribute.
typedef struct onnx_activation {
    enum {
        ONNX_RELU,
        ONNX_TANH,
        ONNX_SIGMOID,
        ONNX_AFFINE,
        ONNX_LEAKY_RELU,
        ONNX_THRESHOLDED_RELU,
        ONNX_SCALED_TANH,
        ONNX_HARD_SIGMOID,
        ONNX_ELU,
        ONNX_SOFTSIGN,
        ONNX_SOFTPLUS,
        ONNX_CLIP,
        ONNX_HARD_SWISH,
    } kind;
    int parameter_count;
    float parameters[2];
} onnx_activation;

// With its default parameters. A name that is not known is PUM_UNSUPPORTED.
onnx_activation pum_onnx_activation(onnx_call *call, const char *name);
pum_id pum_onnx_activate(pum_builder *b, pum_id x, const onnx_activation *activation);
