// What it takes to add a layer type: an entry in its family's table, a function that checks its
// parameters and reads its weights once, and one that spells it in primitives for given shapes.
// Failure is sticky in both, as in the builder.
#pragma once

#include "base/numbers.h"
#include "import/formulas.h"
#include "import/ncnn/model.h"
#include "import/spell.h"

#include <inttypes.h>

typedef struct ncnn_loader ncnn_loader;

// One use of a layer. Its inputs are not empty and have one to four axes.
typedef struct ncnn_call {
    pum_builder *b;
    const ncnn_layer *layer;
    const pum_id *inputs;  // PUM_NONE for a cache that holds nothing yet.
    pum_id *outputs;
    pum_id x;  // The first input, and its shape.
    pum_shape shape;
    // An int8 blob is a float32 tensor of whole numbers, marked so that it is not quantised twice.
    bool int8_input, int8_output;
} ncnn_call;

// What a type tells about its first input without any shapes at hand, and how it treats types.
enum {
    NCNN_SOURCE = 1 << 0,          // Needs no input.
    NCNN_KEEPS_RANK = 1 << 1,      // The input has the rank of the output,
    NCNN_KEEPS_CHANNELS = 1 << 2,  // or also its outermost dimension,
    NCNN_KEEPS_SHAPE = 1 << 3,     // or its whole shape.
    NCNN_JOINS = 1 << 4,           // That holds for the other inputs too.
    NCNN_BROADCASTS = 1 << 5,      // It keeps the shape of an input if the others are constant.
    NCNN_TAKES_IMAGE = 1 << 6,     // The input has rank 3.
    NCNN_TAKES_INT32 = 1 << 7,
    NCNN_MOVES = 1 << 8,   // Outputs hold the elements of the input, be they int8 or int32.
    NCNN_CACHES = 1 << 9,  // With parameter 7, the last two inputs are a cache that may be empty.
};

typedef struct ncnn_type {
    const char *name;
    pum_id (*emit)(ncnn_call *call);                             // Returns the first output.
    void (*load)(ncnn_loader *loader, const ncnn_layer *layer);  // May be NULL.
    unsigned traits;
    int variant;  // Tells apart the types that share functions.
    // What the parameters, and what is known of the output, tell about an input. Zero stands for a
    // free dimension or an unknown rank. May be NULL.
    pum_shape (*expect)(const ncnn_layer *layer, int input, const pum_shape *output);
} ncnn_type;

// Each table ends with a zeroed entry.
extern const ncnn_type pum_ncnn_activations[], pum_ncnn_arithmetic[], pum_ncnn_attention[],
    pum_ncnn_convolutions[], pum_ncnn_cuts[], pum_ncnn_einsum[], pum_ncnn_norms[],
    pum_ncnn_plumbing[], pum_ncnn_pooling[], pum_ncnn_products[], pum_ncnn_proposals[],
    pum_ncnn_quantization[], pum_ncnn_recurrent[], pum_ncnn_regions[], pum_ncnn_sampling[],
    pum_ncnn_shapes[], pum_ncnn_spectra[], pum_ncnn_ssd[], pum_ncnn_yolo[];

// Whether the application must feed `blob`.
bool pum_ncnn_is_input(const ncnn_blob *blob);

// Loading -----------------------------------------------------------------------------------------

#define NCNN_MAX_COUNT INT32_MAX

// False once loading has failed; buffers may then be missing.
bool pum_ncnn_ok(const ncnn_loader *loader);
void pum_ncnn_refuse(ncnn_loader *loader, pum_status status, const char *format, ...)
    PUM_PRINTF(3, 4);

// A parameter that must lie within limits. After a failure these give `low`. A size beyond them is
// damage, while an option may come from a later version of ncnn.
int64_t pum_ncnn_size(ncnn_loader *loader, int id, int64_t fallback, int64_t low, int64_t high);
int64_t pum_ncnn_option(ncnn_loader *loader, int id, int64_t fallback, int64_t low, int64_t high);

// Parameter `id` divided by `divisor`, of which it must be a positive multiple.
int64_t pum_ncnn_quotient(ncnn_loader *loader, int id, int64_t divisor);

// These read the next buffer of the file into the layer's `slot`, unless `count` is zero. Weights
// start with a tag that names their encoding, and floats are bare. The last arguments only shape
// random weights.
void pum_ncnn_read_weights(ncnn_loader *loader, int slot, int64_t count, int64_t fan_in);
void pum_ncnn_read_floats(ncnn_loader *loader, int slot, int64_t count, float low, float high);
// Weights that are int8 or, if `or_float`, have yet to be quantised.
void pum_ncnn_read_int8(ncnn_loader *loader, int slot, int64_t count, bool or_float);
// Bytes of packed weights, which only earlier versions of ncnn tag.
void pum_ncnn_read_packed(ncnn_loader *loader, int slot, int64_t count);

// Puts a new buffer into `slot`, for the caller to fill in. NULL on failure.
void *pum_ncnn_derive(ncnn_loader *loader, int slot, pum_dtype dtype, int64_t count);

static inline void read_bias(ncnn_loader *loader, int slot, int64_t count)
{
    pum_ncnn_read_floats(loader, slot, count, -0.1f, 0.1f);
}

static inline void read_gain(ncnn_loader *loader, int slot, int64_t count)
{
    pum_ncnn_read_floats(loader, slot, count, 0.8f, 1.2f);
}

// Emitting ----------------------------------------------------------------------------------------

// An input after the first; fails if the layer has too few.
pum_id pum_ncnn_input(ncnn_call *call, int index);
// Sets an output after the first, if the layer declares it.
void pum_ncnn_output(ncnn_call *call, int index, pum_id value);

// A node that calls `host.run` on all of the layer's inputs, with the layer as its context. Inputs
// and outputs are float32. Returns the first output, which the others follow.
pum_id pum_ncnn_host(ncnn_call *call, pum_host_attrs host, const pum_shape *outputs, int count);

// Fails unless the first input has `rank` axes.
bool pum_ncnn_has_rank(ncnn_call *call, int rank);
// An axis of a tensor of `rank`, where a negative one counts from the end. Zero after a failure.
int pum_ncnn_axis(ncnn_call *call, int64_t axis, int rank);
pum_axes pum_ncnn_axes(ncnn_call *call, ncnn_param list, int rank);
// The axis of the first input that parameter `id` names. A vector has but one, whatever it says.
int pum_ncnn_main_axis(ncnn_call *call, int id);

// The size of the axis called 'w', 'h', 'd' or 'c'; 1 if the shape has none.
int64_t pum_ncnn_extent(const pum_shape *shape, char name);
// The shape of `rank` whose axes have the sizes that those of their names have in `shape`.
pum_shape pum_ncnn_named_shape(const pum_shape *shape, int rank);
// The same, but it only adds axes.
pum_shape pum_ncnn_widen(const pum_shape *shape, int rank);

// These take the ids of four parameters, for w, h, d and c. The first gives the one that belongs
// to `axis`. In the second, the rank ends at the first of w, h and c that has the value `absent`.
int64_t pum_ncnn_axis_param(const ncnn_layer *layer, const int ids[4], int rank, int axis);
pum_shape pum_ncnn_shape_param(const ncnn_layer *layer, const int ids[4], int64_t absent);

// A buffer as a constant: in its own type for the weights of a product, or as a float32 vector.
pum_id pum_ncnn_weights(ncnn_call *call, int slot, pum_shape shape);
pum_id pum_ncnn_vector(ncnn_call *call, int slot);
// Shapes `vector` to broadcast along `axis` of x. It has one element, or one for each place there.
pum_id pum_ncnn_along(ncnn_call *call, pum_id vector, pum_id x, int axis);
// x and a buffer along `axis`, if the layer has that buffer.
pum_id pum_ncnn_apply(ncnn_call *call, pum_function_id function, pum_id x, int slot, int axis);

// activation.c: the activation that is fused into a layer, as parameter `id` and the one after.
void pum_ncnn_check_activation(ncnn_loader *loader, const ncnn_layer *layer, int id);
pum_id pum_ncnn_activate(ncnn_call *call, pum_id x, int id);

// expression.c: evaluates a list of expressions over the shapes of the layer's inputs. Returns the
// number of results, which is zero for NULL text or on failure.
#define NCNN_MAX_RESULTS 5
int pum_ncnn_evaluate(ncnn_call *call, const char *text, int64_t results[NCNN_MAX_RESULTS]);

// Formulas ----------------------------------------------------------------------------------------

static inline pum_id zeros(pum_builder *b, pum_shape shape)
{
    pum_id table;
    pum_build_table(b, PUM_FLOAT32, shape, &table);
    return table;
}

static inline pum_id transpose(pum_builder *b, pum_id matrix)
{
    return pum_build_permute(b, matrix, (int[PUM_MAX_RANK]){1, 0});
}

// `shape` without `axes`. ncnn has no scalars, so one element remains at least.
static inline pum_shape drop_axes(const pum_shape *shape, pum_axes axes)
{
    pum_shape rest = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (!pum_axes_has(axes, axis))
            rest.dims[rest.rank++] = shape->dims[axis];
    return rest.rank ? rest : PUM_SHAPE(1);
}

static inline pum_id squeeze(pum_builder *b, pum_id x, pum_axes axes)
{
    pum_shape shape = pum_build_shape(b, x);
    return pum_build_reshape(b, x, drop_axes(&shape, axes));
}
