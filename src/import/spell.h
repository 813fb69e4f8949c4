// Short phrases in the graph's primitives, from which foreign ops are put together. Like the
// builder's own calls, they may follow a failure. Axes are counted from the front and must exist.
#pragma once

#include "import/builder.h"

// Constants ---------------------------------------------------------------------------------------

// A scalar of float32, int32 or bool. Integers saturate.
pum_id pum_spell_scalar(pum_builder *b, pum_dtype dtype, double value);
pum_id pum_spell_filled(pum_builder *b, pum_dtype dtype, pum_shape shape, double value);

// The int32 numbers from 0 to count - 1 along `axis` of `rank` axes; the others have extent 1.
pum_id pum_spell_iota(pum_builder *b, int64_t count, int axis, int rank);

// The elements of `x` if it is a constant, and otherwise NULL. Reading them counts as work.
const void *pum_spell_known(pum_builder *b, pum_id x);

// Types -------------------------------------------------------------------------------------------

pum_dtype pum_spell_dtype(const pum_builder *b, pum_id x);

// From a storage type to float32 or int32.
pum_id pum_spell_widen(pum_builder *b, pum_id x);

// Wraps an int32 around into the range of `dtype`, if that is an integer of 8 or 16 bits.
pum_id pum_spell_wrap(pum_builder *b, pum_id x, pum_dtype dtype);

// What remains of x when it is stored as `dtype`, which may be any: to an integer it is truncated
// and wraps, and to a narrow float it is rounded. Gives float32, float16, int32 or bool.
pum_id pum_spell_convert(pum_builder *b, pum_id x, pum_dtype dtype);

// Arithmetic --------------------------------------------------------------------------------------

// function(x, y), with `y` as a scalar of the type of x.
pum_id pum_spell_with(pum_builder *b, pum_function_id function, pum_id x, double y);
// condition ? x : otherwise
pum_id pum_spell_where(pum_builder *b, pum_id condition, pum_id x, double otherwise);
pum_id pum_spell_exceeds(pum_builder *b, pum_id x, double threshold);
pum_id pum_spell_not(pum_builder *b, pum_id x);
pum_id pum_spell_is_nan(pum_builder *b, pum_id x);
pum_id pum_spell_modulo(pum_builder *b, pum_id x, pum_id y);  // With the sign of y.
pum_id pum_spell_clamp(pum_builder *b, pum_id x, double low, double high);
pum_id pum_spell_integer_power(pum_builder *b, pum_id base, pum_id exponent);
// x > 0 ? x : depth * (exp(x / width) - 1)
pum_id pum_spell_elu(pum_builder *b, pum_id x, float depth, float width);
pum_id pum_spell_hard_sigmoid(pum_builder *b, pum_id x, float slope, float offset);
pum_id pum_spell_gelu(pum_builder *b, pum_id x, bool with_tanh);
pum_id pum_spell_mish(pum_builder *b, pum_id x);
pum_id pum_spell_log_softmax(pum_builder *b, pum_id x, int axis);

// As the graph's, but also over no axes, over empty ones and for the mean of integers.
pum_id pum_spell_reduce(pum_builder *b, pum_id x, pum_reduction kind, pum_axes axes);

// NumPy's matmul: either operand may be a vector, and y may be of a storage type. If x is int32,
// the product is exact.
pum_id pum_spell_matmul(pum_builder *b, pum_id x, pum_id y);

// Shapes ------------------------------------------------------------------------------------------

// Adds an axis of extent 1, which becomes axis `axis`; removes such axes.
pum_id pum_spell_unsqueeze(pum_builder *b, pum_id x, int axis);
pum_id pum_spell_squeeze(pum_builder *b, pum_id x, pum_axes axes);
pum_id pum_spell_flat(pum_builder *b, pum_id x);  // As a vector.
// The axes before `axis` make the rows, and the others the columns.
pum_id pum_spell_matrix(pum_builder *b, pum_id x, int axis);
pum_id pum_spell_swap_axes(pum_builder *b, pum_id x, int first, int second);

// The whole axis stands `times` times in a row, or else `each` of its elements does. `times` is at
// most 2^31 either way.
pum_id pum_spell_repeat(pum_builder *b, pum_id x, int axis, int64_t times, bool each);

// Pads with `value`, which has one element, in place of pad.value. That is a float, and so can be
// neither every int32 nor something that is computed.
pum_id pum_spell_pad_with(pum_builder *b, pum_id x, pum_pad_attrs pad, pum_id value);

// Indexing. Negative indices count from the end. --------------------------------------------------

// The graph's own gather, and the exception: every index is clamped to the axis.
pum_id pum_spell_take(pum_builder *b, pum_id x, pum_id indices, int axis);

// ONNX's Gather and GatherElements.
pum_id pum_spell_gather(pum_builder *b, pum_id x, pum_id indices, int axis);
pum_id pum_spell_gather_elements(pum_builder *b, pum_id x, pum_id indices, int axis);

// For indices as GatherElements has them, their row-major positions in a tensor of `shape`.
pum_id pum_spell_positions(pum_builder *b, const pum_shape *shape, pum_id indices, int axis);

// Adds `extent` to the negative ones.
pum_id pum_spell_from_front(pum_builder *b, pum_id indices, int64_t extent);

// What PUM_OP_UPDATE gives, for any tensor, and as a new value that leaves `old` as it is.
pum_id pum_spell_overwrite(pum_builder *b, pum_id old, pum_id x, int axis, pum_id start);

// Host ops ----------------------------------------------------------------------------------------

// One with a single output, which is not called if that is empty.
pum_id pum_spell_on_host(pum_builder *b, pum_host_attrs host, const pum_id *inputs, int input_count,
                         pum_dtype dtype, pum_shape shape);
