// How kernels reach tensors. A family thinks in the coordinates of its anchor's operands; these
// hooks supply layouts, views, fused element-wise work and narrowing.
//
// A value is a float in the IR if its type is float32 or float16, an integer if int32 or int8, and
// otherwise a bool. Loads work on single elements, and the IR merges neighbours into vectors.
#pragma once

#include "kernels/kernel.h"

typedef struct pum_point {
    ir_val at[PUM_MAX_RANK];
} pum_point;

static inline const pum_shape *pum_shape_in(const pum_kernel *k, pum_id value)
{
    return &k->program->graph.values[value].shape;
}

// The extent of an axis in this run. It is the shape's, unless the plan serves a range of sizes:
// then the shape holds the bounds, for which kernels are launched and memory is laid out.
ir_val pum_extent(pum_kernel *k, pum_id value, int axis);

// The same for any dimension, or any offset among a node's attributes.
ir_val pum_size(pum_kernel *k, int64_t number);

// Whether a dimension is a multiple of `factor` in every run.
bool pum_is_multiple(const pum_kernel *k, int64_t dimension, int factor);

// `point`, moved along `axis` if there is one.
static inline pum_point pum_point_lane(pum_point point, int axis, int lane)
{
    if (axis != PUM_NO_AXIS)
        point.at[axis] = ir_add(point.at[axis], lane);
    return point;
}

// How many results pum_store() takes at a time.
static inline int pum_lane_count(const pum_kernel *k)
{
    return k->group->lanes == PUM_NO_AXIS ? 1 : PUM_LANES;
}

// How many trips of a loop to write out, if `wanted` would be best on a GPU.
static inline int64_t pum_unrolling(const pum_kernel *k, int64_t wanted)
{
    return k->program->target.caps->software ? 1 : wanted;
}

// Loading -----------------------------------------------------------------------------------------

// An element. Any coordinates are safe, but outside the shape the result is arbitrary.
ir_val pum_load(pum_kernel *k, pum_id value, pum_point point);

// An element as (code - zero) * scale, in floats, which is how packed weights lie in memory.
typedef struct pum_coded {
    ir_val code, scale, zero;
} pum_coded;

pum_coded pum_load_coded(pum_kernel *k, pum_id value, pum_point point);

// An element as a float32 or an int32, or zero unless `condition` holds.
ir_val pum_load_as(pum_kernel *k, pum_dtype dtype, ir_val condition, pum_id value, pum_point point);

static inline ir_val pum_load_if(pum_kernel *k, ir_val condition, pum_id value, pum_point point)
{
    return pum_load_as(k, PUM_FLOAT32, condition, value, point);
}

// Neighbours along an axis of a value, from a point that is in range. Past the end of the axis they
// are zeros, provided that the point is a multiple of their number or `length` cuts them off.
typedef struct pum_strip {
    pum_id value;
    pum_point point;
    int axis;
    ir_val length;  // If set, all but so many are zeros.
} pum_strip;

// `count` of them as floats.
void pum_load_lanes(pum_kernel *k, pum_strip strip, int count, ir_val *out);

// The same as an IR_INT4 full of float32, float16 or, from a value of that type, int8.
ir_val pum_load_vector(pum_kernel *k, pum_strip strip, pum_dtype dtype);

// Makes the loads behind `count` neighbours now. Later ones, in this block or within it, find them.
static inline void pum_preload_lanes(pum_kernel *k, pum_strip strip, int count)
{
    for (int lane = 0; lane < count; lane++)
        pum_load(k, strip.value, pum_point_lane(strip.point, strip.axis, lane));
}

// An element of the output of `node`, which is a formula, a resize or a grid sample.
ir_val pum_evaluate(pum_kernel *k, const pum_node *node, pum_point point);

// Storing -----------------------------------------------------------------------------------------

// Called first: makes the result binding 0.
void pum_bind_result(pum_kernel *k);

// Hands over the anchor's results at `point` and along the group's lane axis. `point` is in range,
// and a multiple of PUM_LANES along that axis; lanes past its end are dropped.
void pum_store(pum_kernel *k, pum_point point, const ir_val *values);

// Reads now what the epilogue will need for the results at `point`, which may be any, so that
// pum_store() in this block or within it need not wait for memory.
void pum_preload(pum_kernel *k, pum_point point);

// For a dense result whose elements are smaller than a word, and which has no epilogue: stores
// PUM_LANES elements in row-major order, from `index` times as many.
void pum_store_run(pum_kernel *k, ir_val index, const ir_val *values);
