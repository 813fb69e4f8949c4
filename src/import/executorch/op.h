// How an ExecuTorch op is spelled in the graph's primitives: what its function is given, and the
// tables that list the functions. Kernel calls and the calls in a Vulkan payload look alike here.
//
// Every tensor is worked on in one of three types: floats as float32, integers as int32, and bool.
// Its axes are always in logical order. Failure is sticky in the builder: after one, the functions
// below give zeros, empty lists and scalars. The caller adds the op's name to the message.
#pragma once

#include "import/builder.h"

typedef struct et_emitter et_emitter;  // One emission of a method.
typedef struct et_storage et_storage;  // A tensor's elements, which its views and copies share.

typedef enum et_kind {
    ET_NONE,
    ET_INT,
    ET_DOUBLE,
    ET_BOOL,
    ET_STRING,
    ET_LIST,
    ET_TENSOR,
} et_kind;

// An argument or a result. A zeroed one is None.
typedef struct et_value {
    et_kind kind;
    union {
        struct {  // An int, a double or a bool.
            int64_t integer;
            double real;
            bool varies;  // It is known only at run time, as the graph's scalar `id`.
            pum_id id;
        };
        const char *string;
        struct {
            const struct et_value *items;
            int count;
        };
        struct {
            pum_dtype dtype;  // As the program declares it.
            pum_shape shape;
            const pum_shape *bound;  // Its shape when every input has its largest; or NULL.
            const uint8_t *order;    // Its axes in ExecuTorch's memory, outermost first; or NULL.
            et_storage *storage;
        };
    };
} et_value;

// What the program declares about a result, and the result itself.
typedef struct et_result {
    pum_dtype dtype;
    pum_shape bound;  // This and the next are as in et_value.
    const uint8_t *order;
    int name;     // From pum_et_declare_value(), or 0.
    bool unused;  // Nothing reads it, so the op need not set it.
    et_value value;
} et_result;

typedef struct et_call {
    pum_builder *b;
    et_emitter *emitter;
    const struct et_op *op;
    int variant;  // From the op's row of its table.
    // Those of the functional schema, in its order, with defaults filled in and without `out`. A
    // Vulkan payload passes None for a dtype, and may pass an int for a double or the reverse.
    const et_value *args;
    int arg_count;
    // The items of a tuple or a list, one by one. The first can always be read.
    et_result *results;
    int result_count;
    // The result will replace the first argument, so the op may as well write there.
    bool in_place;
} et_call;

// Rows are found by namespace and name, without the overload: "aten.add" serves aten::add.out and
// aten.add.Scalar alike, and tells them apart by the kinds and the number of its arguments. It also
// serves aten::add_, unless that has a row. A name without a namespace is looked for in
// executorch_prim, aten and llama.
typedef struct et_op {
    const char *name;
    void (*emit)(et_call *call);
    int min_args;
    int variant;
} et_op;

// Arguments. One of the wrong kind is a failure, and one beyond the last is None. -----------------

et_value pum_et_arg(const et_call *call, int index);
et_kind pum_et_kind(const et_call *call, int index);
bool pum_et_has(const et_call *call, int index);  // Whether it is not None.

// A tensor as float32, int32 or bool. A number gives a scalar, even if it varies.
pum_id pum_et_tensor(et_call *call, int index);
// The same, cast to the type in which `dtype` is worked on.
pum_id pum_et_tensor_as(et_call *call, int index, pum_dtype dtype);
// The same, but float16, int8 and uint8 may stay so: for weights, and ops that only move data.
pum_id pum_et_stored(et_call *call, int index);
pum_shape pum_et_shape(et_call *call, int index);
pum_dtype pum_et_dtype(et_call *call, int index);  // Numbers are int64, float64 or bool.

// These take any number, or a tensor of one element, and give `fallback` for None. If it varies,
// the plan will hold for its present value alone; see pum_et_data().
int64_t pum_et_int(et_call *call, int index, int64_t fallback);
double pum_et_double(et_call *call, int index, double fallback);
bool pum_et_bool(et_call *call, int index, bool fallback);
const char *pum_et_string(et_call *call, int index, const char *fallback);

// The call with other arguments, through which those can be converted or written.
static inline et_call pum_et_with_args(const et_call *call, const et_value *args, int count)
{
    et_call result = *call;
    result.args = args;
    result.arg_count = count;
    return result;
}

// A call whose arguments are the items of a list. None has no items, and anything else is one.
et_call pum_et_list(et_call *call, int index);

// Those items, each through pum_et_int().
typedef struct et_ints {
    const int64_t *items;
    int count;
} et_ints;
et_ints pum_et_ints(et_call *call, int index);

// The elements of a graph value, for an op that cannot be spelled without them. If they stem from
// an input, the plan will hold for its present content alone. If they take real work, this fails
// with PUM_PENDING: a stage computes them, and the op is called again. NULL after any failure.
const void *pum_et_data(et_call *call, pum_id x);

// Results -----------------------------------------------------------------------------------------

// Sets a result, if the call has it, to a tensor of the declared type. `x` is cast to the type in
// which that is worked on, unless it has the very type. Nothing is rounded or wrapped.
void pum_et_return(et_call *call, int index, pum_id x);
// Sets it to any value. A tensor stays the same tensor, so an unused constant is never converted.
void pum_et_return_value(et_call *call, int index, et_value value);

// Writing in place, which later readers see, and the next run too if the tensor is state ---------

// Replaces the elements of a tensor argument from `start`, an int32 scalar, on along `axis`. The
// caller limits `start`.
void pum_et_update(et_call *call, int index, pum_id x, int axis, pum_id start);
// Replaces all of them by `x`, which is broadcast.
void pum_et_assign(et_call *call, int index, pum_id x);

// Integers that are known only at run time --------------------------------------------------------

// These take int32 values of the graph, and see through views and sums to the element of an input
// that they stem from, without reading it.

// Has the session refuse a run unless every element of `x` lies from `low` to `high`. A constant is
// checked at once, and what does not stem from an input not at all. The words end the message: "the
// cache holds 128 tokens, and this run adds 4".
void pum_et_limit(et_call *call, pum_id x, int64_t low, int64_t high, const char *format, ...)
    PUM_PRINTF(5, 6);

// Whether the scalars' difference x - y is the same in every run, as for the ends of a slice.
bool pum_et_difference(et_call *call, pum_id x, pum_id y, int64_t *out);

// If the elements of `x` count up by one in every run, the first as a scalar; otherwise PUM_NONE.
pum_id pum_et_range_start(et_call *call, pum_id x);

// Helpers -----------------------------------------------------------------------------------------

// Fails with PUM_BAD_INPUT and this message unless `condition` holds. False after any failure.
#define pum_et_require(call, condition, ...)                                                       \
    ((condition) ? (call)->b->status == PUM_OK                                                     \
                 : (pum_build_fail((call)->b, PUM_BAD_INPUT, __VA_ARGS__), false))

// Counts a negative axis from the end; a scalar has the axes 0 and -1. One out of range is a
// failure, and gives 0.
int pum_et_axis(et_call *call, int64_t axis, int rank);

// float32, int32 or bool.
pum_dtype pum_et_working_dtype(pum_dtype dtype);

// From PyTorch's ScalarType. False if Pumice lacks it.
bool pum_et_scalar_type(int64_t code, pum_dtype *out);

// Zeroed room that lasts as long as the graph. NULL after a failure.
void *pum_et_alloc(et_call *call, int64_t count, size_t size);

// A constant that the caller works out from weights at `source`, and that is remembered between
// emissions under that address and `purpose`. Gives zeroed room to fill in at once, or NULL if that
// has been done, or after a failure.
void *pum_et_derive(et_call *call, const void *source, const char *purpose, pum_dtype dtype,
                    pum_shape shape, pum_id *out);

// Making values.
static inline et_value pum_et_of_int(int64_t integer)
{
    return (et_value){ET_INT, .integer = integer};
}

static inline et_value pum_et_of_double(double real)
{
    return (et_value){ET_DOUBLE, .real = real};
}

static inline et_value pum_et_of_bool(bool truth)
{
    return (et_value){ET_BOOL, .integer = truth};
}

static inline et_value pum_et_of_list(const et_value *items, int count)
{
    return (et_value){ET_LIST, .items = items, .count = count};
}

// A number, from a graph value with one element.
et_value pum_et_of_element(et_call *call, pum_id x);
et_value pum_et_of_tensor(et_call *call, pum_dtype dtype, pum_id x);
// `data` is in `dtype`, at any address, and lasts as long as the model. Nothing is done with it
// until an op asks; it is then used in place, or else converted once for all emissions.
et_value pum_et_of_constant(et_call *call, pum_dtype dtype, pum_shape shape, const void *data);

// The tables: each ends with a zeroed row. ops.c lists them all.
extern const et_op *const pum_et_families[];  // NULL comes last.
extern const et_op pum_et_scalar_ops[], pum_et_memory_ops[];
