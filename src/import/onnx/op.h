// How an ONNX op is spelled in the graph's primitives: what its function is given, and the tables
// that list the functions.
//
// Every tensor is worked on in one of three types: floats as float32, integers as int32, and bool.
// Failure is sticky in the builder, and the caller adds the node's name and type to the message.
#pragma once

#include "import/builder.h"

// TensorProto.DataType.
typedef enum onnx_type {
    ONNX_UNDEFINED = 0,
    ONNX_FLOAT = 1,
    ONNX_UINT8 = 2,
    ONNX_INT8 = 3,
    ONNX_UINT16 = 4,
    ONNX_INT16 = 5,
    ONNX_INT32 = 6,
    ONNX_INT64 = 7,
    ONNX_STRING = 8,
    ONNX_BOOL = 9,
    ONNX_FLOAT16 = 10,
    ONNX_DOUBLE = 11,
    ONNX_UINT32 = 12,
    ONNX_UINT64 = 13,
    ONNX_BFLOAT16 = 16,
    ONNX_UINT4 = 21,  // These two only as constants, which are stored unpacked, a byte each.
    ONNX_INT4 = 22,
} onnx_type;

// A tensor of the model. `id` is float32, int32 or bool, or else still in the storage type
// (float16, int8, uint8) in which a constant or an input came; PUM_NONE if the tensor is absent.
typedef struct onnx_value {
    pum_id id;
    onnx_type type;
} onnx_value;

// One node being emitted.
typedef struct onnx_call {
    pum_builder *b;
    const char *type;  // "Conv"
    int opset;         // The version of the node's domain.
    int variant;       // From the op's row of its table.
    const onnx_value *inputs;
    int input_count;
    int output_count;          // Counting those that are left out with an empty name.
    struct onnx_frame *frame;  // The emitter's own.
} onnx_call;

typedef struct onnx_op {
    const char *type;  // With its domain unless that is the default: "com.microsoft.Gelu".
    void (*emit)(onnx_call *call);
    int min_inputs;  // The emitter checks that these are present.
    int variant;
    const char *attributes;  // All that it understands, separated by spaces. Others are refused.
} onnx_op;

// Operands ----------------------------------------------------------------------------------------

bool pum_onnx_has_input(const onnx_call *call, int index);
bool pum_onnx_wants_output(const onnx_call *call, int index);

// An input as float32, int32 or bool; and as it is, for weights and for ops that only move data.
// One that is absent is a failure.
pum_id pum_onnx_input(onnx_call *call, int index);
pum_id pum_onnx_stored_input(onnx_call *call, int index);
pum_shape pum_onnx_shape(onnx_call *call, int index);
onnx_type pum_onnx_type(const onnx_call *call, int index);

// Sets an output, if the node has it. Nothing is rounded or wrapped: that is up to the op.
void pum_onnx_output(onnx_call *call, int index, pum_id id, onnx_type type);

// The elements of an input, as float32, int32 or bool, for an op that cannot be spelled without
// them. If they are not known yet, this gives NULL and the op must return at once: the emitter sees
// to it that they are computed, and calls the op again. int64 constants have saturated.
const void *pum_onnx_data(onnx_call *call, int index);

// A list of integers.
typedef struct onnx_ints {
    const int64_t *items;
    int count;
} onnx_ints;

// A list that newer opsets pass as input `index` and older ones as the attribute `name`, which may
// be NULL. With neither, `out->items` is NULL. If false, the op must return at once.
bool pum_onnx_ints_operand(onnx_call *call, int index, const char *name, onnx_ints *out);

// Attributes. One of another kind is a failure. ---------------------------------------------------

bool pum_onnx_has_attribute(const onnx_call *call, const char *name);
int64_t pum_onnx_int(onnx_call *call, const char *name, int64_t fallback);
float pum_onnx_float(onnx_call *call, const char *name, float fallback);
const char *pum_onnx_string(onnx_call *call, const char *name, const char *fallback);
onnx_ints pum_onnx_ints(onnx_call *call, const char *name);  // `items` is NULL if it is absent.
// These give the number of items, and 0 if the attribute is absent.
int pum_onnx_floats(onnx_call *call, const char *name, const float **out);
int pum_onnx_strings(onnx_call *call, const char *name, const char *const **out);
onnx_value pum_onnx_tensor(onnx_call *call, const char *name);

// The position of a string attribute among `choices`, which are separated by spaces; 0 if it is
// absent. Any other string is PUM_UNSUPPORTED, and gives 0.
int pum_onnx_choice(onnx_call *call, const char *name, const char *choices);

// Helpers -----------------------------------------------------------------------------------------

// Counts a negative axis from the end. One out of range is a failure, and gives 0.
int pum_onnx_axis(onnx_call *call, int64_t axis, int rank);

// Room that lasts as long as the graph. NULL after a failure.
void *pum_onnx_alloc(onnx_call *call, int64_t count, size_t size);

// float32, int32 or bool. A type that Pumice lacks is PUM_UNSUPPORTED, by name.
pum_dtype pum_onnx_working_dtype(onnx_call *call, onnx_type type);

// The tables: each ends with a zeroed row. ops.c lists them all.
extern const onnx_op *const pum_onnx_families[];  // NULL comes last.
extern const onnx_op pum_onnx_control_ops[], pum_onnx_sequence_ops[], pum_onnx_selection_ops[];
extern const onnx_op pum_onnx_arithmetic_ops[], pum_onnx_activation_ops[], pum_onnx_cast_ops[],
    pum_onnx_shape_ops[], pum_onnx_cut_ops[], pum_onnx_generate_ops[], pum_onnx_indexing_ops[],
    pum_onnx_reduce_ops[], pum_onnx_product_ops[], pum_onnx_signal_ops[];
extern const onnx_op pum_onnx_convolution_ops[], pum_onnx_pooling_ops[], pum_onnx_norm_ops[],
    pum_onnx_resize_ops[], pum_onnx_sampling_ops[], pum_onnx_recurrent_ops[],
    pum_onnx_attention_ops[], pum_onnx_fused_attention_ops[], pum_onnx_fused_ops[],
    pum_onnx_loss_ops[], pum_onnx_quantization_ops[], pum_onnx_quantized_ops[];
