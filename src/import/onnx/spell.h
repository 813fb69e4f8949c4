// What ONNX ops of every family use: the shared phrases, and ways to read and set operands.
#pragma once

#include "import/onnx/op.h"
#include "import/spell.h"

// Sets the first output, to the type of the first input.
void pum_onnx_result(onnx_call *call, pum_id id);

// The attribute "axis", among the axes of the first input; an attribute that names a type.
int pum_onnx_axis_attribute(onnx_call *call, int64_t fallback);
onnx_type pum_onnx_type_attribute(onnx_call *call, const char *name, onnx_type fallback);

// pum_spell_wrap() to the type of the first input.
pum_id pum_onnx_wrap(onnx_call *call, pum_id x);

// ONNX's Cast: to an integer it truncates and wraps, and to a narrow float it rounds.
pum_id pum_onnx_convert(onnx_call *call, pum_id x, onnx_type type);

// A host op with one output, which is not called if that is empty.
pum_id pum_onnx_host(onnx_call *call, pum_host_attrs host, const pum_id *inputs, int input_count,
                     pum_dtype dtype, pum_shape shape);

// Fails with PUM_BAD_INPUT and this message unless `condition` holds. False after any failure.
#define pum_onnx_require(call, condition, ...)                                                     \
    ((condition) ? (call)->b->status == PUM_OK                                                     \
                 : (pum_build_fail((call)->b, PUM_BAD_INPUT, __VA_ARGS__), false))

// The value of an input with one element of any type, or `fallback` if it is absent. If false, the
// op must return at once; so it is with the next two.
bool pum_onnx_number(onnx_call *call, int index, double fallback, double *out);

// A list of integers as a shape. Its dimensions are not checked.
bool pum_onnx_shape_of(onnx_call *call, onnx_ints dims, pum_shape *out);

// A list of distinct axes among `rank`, each counted from the front, and as a set. `out` has room
// for PUM_MAX_RANK and may be NULL.
bool pum_onnx_axes(onnx_call *call, onnx_ints list, int rank, int *out, pum_axes *set);
