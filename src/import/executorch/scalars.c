// Ops on single numbers, which follow Python. Numbers that are known are computed here, in 64 bits;
// those that vary become scalars of the graph.
#include "import/executorch/emit.h"

#include "base/numbers.h"
#include "import/spell.h"

#include <inttypes.h>
#include <math.h>

typedef enum operation {
    ADD,
    SUBTRACT,
    MULTIPLY,
    FLOOR_DIVIDE,
    MODULO,
    DIVIDE,
    MINIMUM,
    MAXIMUM,
    EQUAL,  // From here on they give a bool.
    NOT_EQUAL,
    LESS,
    LESS_EQUAL,
    GREATER,
    GREATER_EQUAL,
} operation;

static bool varies(const et_call *call, int index)
{
    et_value value = pum_et_arg(call, index);
    return et_is_number(value.kind) && value.varies;
}

static void return_element(et_call *call, pum_id x)
{
    pum_et_return_value(call, 0, pum_et_of_element(call, x));
}

// Arithmetic --------------------------------------------------------------------------------------

static bool compare(operation op, bool less, bool equal, bool greater)
{
    if (op == EQUAL || op == NOT_EQUAL)
        return equal == (op == EQUAL);
    return (op <= LESS_EQUAL ? less : greater) || (equal && op != LESS && op != GREATER);
}

static et_value on_doubles(operation op, double x, double y)
{
    if (op >= EQUAL)
        return pum_et_of_bool(compare(op, (x < y), (x == y), (x > y)));
    double results[EQUAL] = {x + y, x - y,      x * y,     floor(x / y), x - floor(x / y) * y,
                             x / y, fmin(x, y), fmax(x, y)};
    return pum_et_of_double(results[op]);
}

// False if the result does not fit, or is not defined.
static bool on_integers(operation op, int64_t x, int64_t y, int64_t *out)
{
    switch (op) {
    case ADD:
        return pum_checked_add(x, y, out);
    case SUBTRACT:
        return y != INT64_MIN && pum_checked_add(x, -y, out);
    case MULTIPLY:
        return pum_checked_mul(x, y, out);
    case FLOOR_DIVIDE:
    case MODULO: {
        if (y == 0 || (x == INT64_MIN && y == -1))
            return false;
        bool below = x % y != 0 && (x < 0) != (y < 0);
        *out = op == FLOOR_DIVIDE ? x / y - below : x % y + (below ? y : 0);
        return true;
    }
    case MINIMUM:
    case MAXIMUM:
        *out = op == MINIMUM ? pum_min(x, y) : pum_max(x, y);
        return true;
    default:
        *out = compare(op, (x < y), (x == y), (x > y));
        return true;
    }
}

static pum_id on_graph(pum_builder *b, operation op, pum_id x, pum_id y)
{
    static const pum_function_id functions[] = {
        [ADD] = PUM_FN_ADD,      [SUBTRACT] = PUM_FN_SUB,
        [MULTIPLY] = PUM_FN_MUL, [DIVIDE] = PUM_FN_DIV,
        [MINIMUM] = PUM_FN_MIN,  [MAXIMUM] = PUM_FN_MAX,
        [EQUAL] = PUM_FN_EQUAL,  [NOT_EQUAL] = PUM_FN_EQUAL,
        [LESS] = PUM_FN_LESS,    [LESS_EQUAL] = PUM_FN_LESS_EQUAL,
        [GREATER] = PUM_FN_LESS, [GREATER_EQUAL] = PUM_FN_LESS_EQUAL,
    };
    if (op == MODULO)
        return pum_spell_modulo(b, x, y);
    if (op == FLOOR_DIVIDE && pum_spell_dtype(b, x) == PUM_FLOAT32)
        return pum_build_unary(b, PUM_FN_FLOOR, on_graph(b, DIVIDE, x, y));
    if (op == FLOOR_DIVIDE)
        return on_graph(b, DIVIDE, on_graph(b, SUBTRACT, x, pum_spell_modulo(b, x, y)), y);
    pum_id result = op >= GREATER ? pum_build_binary(b, functions[op], y, x)
                                  : pum_build_binary(b, functions[op], x, y);
    return op == NOT_EQUAL ? pum_spell_not(b, result) : result;
}

static void emit_binary(et_call *call)
{
    pum_builder *b = call->b;
    operation op = (operation)call->variant;
    bool real =
        op == DIVIDE || pum_et_kind(call, 0) == ET_DOUBLE || pum_et_kind(call, 1) == ET_DOUBLE;
    int64_t result = 0;
    if (varies(call, 0) || varies(call, 1)) {
        pum_dtype dtype = real ? PUM_FLOAT32 : PUM_INT32;
        pum_id z =
            on_graph(b, op, pum_et_tensor_as(call, 0, dtype), pum_et_tensor_as(call, 1, dtype));
        if (pum_et_difference(call, z, pum_spell_scalar(b, PUM_INT32, 0), &result))
            pum_et_return_value(call, 0, pum_et_of_int(result));
        else
            return_element(call, z);
    } else if (real) {
        pum_et_return_value(call, 0,
                            on_doubles(op, pum_et_double(call, 0, 0), pum_et_double(call, 1, 0)));
    } else {
        int64_t x = pum_et_int(call, 0, 0), y = pum_et_int(call, 1, 0);
        if (pum_et_require(call, on_integers(op, x, y, &result),
                           "it has no result for %" PRId64 " and %" PRId64, x, y))
            pum_et_return_value(call, 0,
                                op >= EQUAL ? pum_et_of_bool(result) : pum_et_of_int(result));
    }
}

// As the binary op of the variant, with 0 on its left.
static void emit_from_zero(et_call *call)
{
    et_value args[] = {pum_et_of_int(0), pum_et_arg(call, 0)};
    et_call binary = pum_et_with_args(call, args, 2);
    emit_binary(&binary);
}

static void emit_to_float(et_call *call)
{
    if (varies(call, 0))
        return_element(call, pum_et_tensor_as(call, 0, PUM_FLOAT32));
    else
        pum_et_return_value(call, 0, pum_et_of_double(pum_et_double(call, 0, 0)));
}

// The variant is a rounding function.
static void emit_to_int(et_call *call)
{
    pum_builder *b = call->b;
    et_value number = pum_et_arg(call, 0);
    et_call rounded = et_call_on(call->emitter, &number, 1);
    if (number.kind == ET_DOUBLE && number.varies)
        number.id = pum_build_unary(b, (pum_function_id)call->variant, number.id);
    else if (number.kind == ET_DOUBLE && call->variant != PUM_FN_TRUNC)
        number.real = call->variant == PUM_FN_CEIL ? ceil(number.real) : nearbyint(number.real);

    if (varies(call, 0))
        return_element(call, pum_et_tensor_as(&rounded, 0, PUM_INT32));
    else
        pum_et_return_value(call, 0, pum_et_of_int(pum_et_int(&rounded, 0, 0)));
}

static void emit_choice(et_call *call)
{
    pum_dtype dtype = pum_et_dtype(call, 1);
    if (varies(call, 0))
        return_element(call, pum_build_select(call->b, pum_et_tensor_as(call, 0, PUM_BOOL),
                                              pum_et_tensor_as(call, 1, dtype),
                                              pum_et_tensor_as(call, 2, dtype)));
    else
        pum_et_return_value(call, 0, pum_et_arg(call, pum_et_bool(call, 0, false) ? 1 : 2));
}

// Numbers from tensors ----------------------------------------------------------------------------

// The variant is set for the stride, which is that of a dense tensor.
static void emit_size(et_call *call)
{
    pum_shape shape = pum_et_shape(call, 0);
    int axis = pum_et_axis(call, pum_et_int(call, 1, 0), shape.rank);
    pum_et_return_value(call, 0,
                        pum_et_of_int(call->variant
                                          ? pum_shape_product(&shape, axis + 1, shape.rank)
                                          : shape.dims[axis]));
}

static void emit_count(et_call *call)
{
    pum_shape shape = pum_et_shape(call, 0);
    pum_et_return_value(call, 0, pum_et_of_int(pum_shape_count(&shape)));
}

// (x) or (x, axis, index): the first element of that.
static void emit_item(et_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_et_stored(call, 0);
    pum_shape shape = pum_build_shape(b, x);
    int axis = pum_et_axis(call, pum_et_int(call, 1, 0), shape.rank);
    int64_t index = pum_et_int(call, 2, 0);
    if (shape.rank > 0)
        x = pum_build_slice(b, x, axis, index < 0 ? index + shape.dims[axis] : index, 1, 1);
    if (pum_shape_count(&shape) > 1)
        x = pum_build_slice(b, pum_spell_flat(b, x), 0, 0, 1, 1);
    return_element(call, x);
}

// Assertions --------------------------------------------------------------------------------------

// (x, min?, max?). The variant is set for a size.
static void emit_range(et_call *call)
{
    pum_et_limit(call, pum_et_tensor_as(call, 0, PUM_INT32),
                 pum_et_int(call, 1, call->variant ? 0 : INT32_MIN), pum_et_int(call, 2, INT32_MAX),
                 "the program was exported for that range");
    pum_et_return_value(call, 0, pum_et_of_int(0));
}

// A comparison of integers limits their difference. Any other claim that varies is taken on trust.
static void emit_assertion(et_call *call)
{
    pum_builder *b = call->b;
    const char *claim = pum_et_string(call, 1, "");
    pum_et_return_value(call, 0, pum_et_of_int(0));
    pum_value truth = pum_build_value(b, pum_et_tensor_as(call, 0, PUM_BOOL));
    if (truth.kind == PUM_VALUE_CONSTANT && b->status == PUM_OK &&
        pum_shape_count(&truth.shape) > 0)
        (void)pum_et_require(call, *(const uint8_t *)truth.data, "an assertion fails: %s", claim);
    if (truth.producer == PUM_NONE)
        return;
    pum_node node = b->graph->nodes[truth.producer];
    pum_function_id function = node.attrs.function;
    if (node.op == PUM_OP_ELEMENTWISE && function >= PUM_FN_LESS && function <= PUM_FN_EQUAL)
        pum_et_limit(call, pum_build_binary(b, PUM_FN_SUB, node.inputs[0], node.inputs[1]),
                     function == PUM_FN_EQUAL ? 0 : INT32_MIN, function == PUM_FN_LESS ? -1 : 0,
                     "%s", claim);
}

const et_op pum_et_scalar_ops[] = {
    {"executorch_prim.add", emit_binary, 2, ADD},
    {"executorch_prim.sub", emit_binary, 2, SUBTRACT},
    {"executorch_prim.mul", emit_binary, 2, MULTIPLY},
    {"executorch_prim.floordiv", emit_binary, 2, FLOOR_DIVIDE},
    {"executorch_prim.mod", emit_binary, 2, MODULO},
    {"executorch_prim.truediv", emit_binary, 2, DIVIDE},
    {"executorch_prim.sym_min", emit_binary, 2, MINIMUM},
    {"executorch_prim.sym_max", emit_binary, 2, MAXIMUM},
    {"executorch_prim.eq", emit_binary, 2, EQUAL},
    {"executorch_prim.ne", emit_binary, 2, NOT_EQUAL},
    {"executorch_prim.lt", emit_binary, 2, LESS},
    {"executorch_prim.le", emit_binary, 2, LESS_EQUAL},
    {"executorch_prim.gt", emit_binary, 2, GREATER},
    {"executorch_prim.ge", emit_binary, 2, GREATER_EQUAL},
    {"executorch_prim.neg", emit_from_zero, 1, SUBTRACT},
    {"executorch_prim.sym_not", emit_from_zero, 1, EQUAL},
    {"executorch_prim.sym_float", emit_to_float, 1},
    {"executorch_prim.sym_int", emit_to_int, 1, PUM_FN_TRUNC},
    {"executorch_prim.trunc", emit_to_int, 1, PUM_FN_TRUNC},
    {"executorch_prim.ceil", emit_to_int, 1, PUM_FN_CEIL},
    {"executorch_prim.round", emit_to_int, 1, PUM_FN_ROUND_EVEN},
    {"executorch_prim.sym_ite", emit_choice, 3},
    {"aten.sym_size", emit_size, 2},
    {"aten.sym_stride", emit_size, 2, true},
    {"aten.sym_numel", emit_count, 1},
    {"aten._local_scalar_dense", emit_item, 1},
    {"et_vk.select_as_symint", emit_item, 3},
    {"aten.sym_constrain_range", emit_range, 1},
    {"aten.sym_constrain_range_for_size", emit_range, 1, true},
    {"aten._assert_scalar", emit_assertion, 1},
    {"aten._assert_async", emit_assertion, 1},
    {0},
};
