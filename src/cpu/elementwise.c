// Element-wise functions. Each is a formula, which a macro turns into loops over one run of a walk.
// Along a run an operand either advances or stands still, and the compiler vectorises both cases.
#include "cpu/op.h"
#include "cpu/vector.h"
#include "cpu/walk.h"

#include <math.h>
#include <string.h>

typedef struct operand {
    const void *data;
    int64_t step;  // 1 or 0.
} operand;

typedef void loop_fn(const operand *in, int64_t count, void *restrict out);

// `formula` is an expression of x, or of x and y, which are of `type`.
#define UNARY(name, type, formula)                                                                 \
    static void name(const operand *in, int64_t count, void *restrict out)                         \
    {                                                                                              \
        const type *xs = in[0].data;                                                               \
        for (int64_t i = 0; i < count; i++) {                                                      \
            type x = xs[i];                                                                        \
            ((type *)out)[i] = (formula);                                                          \
        }                                                                                          \
    }

#define BINARY_LOOP(type, result, formula, x_index, y_index)                                       \
    for (int64_t i = 0; i < count; i++) {                                                          \
        type x = xs[x_index];                                                                      \
        type y = ys[y_index];                                                                      \
        ((result *)out)[i] = (formula);                                                            \
    }

#define BINARY(name, type, result, formula)                                                        \
    static void name(const operand *in, int64_t count, void *restrict out)                         \
    {                                                                                              \
        const type *xs = in[0].data;                                                               \
        const type *ys = in[1].data;                                                               \
        if (in[0].step == 0) {                                                                     \
            BINARY_LOOP(type, result, formula, 0, i)                                               \
        } else if (in[1].step == 0) {                                                              \
            BINARY_LOOP(type, result, formula, i, 0)                                               \
        } else {                                                                                   \
            BINARY_LOOP(type, result, formula, i, i)                                               \
        }                                                                                          \
    }

UNARY(neg_float, float, -x)
UNARY(abs_float, float, fabsf(x))
UNARY(sign_float, float, x > 0 ? 1 : x < 0 ? -1 : x)
UNARY(floor_float, float, floorf(x))
UNARY(ceil_float, float, ceilf(x))
UNARY(trunc_float, float, truncf(x))
UNARY(round_even_float, float, rintf(x))
UNARY(round_away_float, float, roundf(x))
UNARY(sqrt_float, float, sqrtf(x))
UNARY(rsqrt_float, float, 1 / sqrtf(x))
UNARY(exp_float, float, expf(x))
UNARY(expm1_float, float, expm1f(x))
UNARY(log_float, float, logf(x))
UNARY(log1p_float, float, log1pf(x))
UNARY(sin_float, float, sinf(x))
UNARY(cos_float, float, cosf(x))
UNARY(tan_float, float, tanf(x))
UNARY(asin_float, float, asinf(x))
UNARY(acos_float, float, acosf(x))
UNARY(atan_float, float, atanf(x))
UNARY(sinh_float, float, sinhf(x))
UNARY(cosh_float, float, coshf(x))
UNARY(tanh_float, float, tanhf(x))
UNARY(asinh_float, float, asinhf(x))
UNARY(acosh_float, float, acoshf(x))
UNARY(atanh_float, float, atanhf(x))
UNARY(erf_float, float, erff(x))
UNARY(softplus_float, float, (x > 0 ? x : 0) + log1pf(expf(-fabsf(x))))

BINARY(add_float, float, float, x + y)
BINARY(sub_float, float, float, x - y)
BINARY(mul_float, float, float, (x * y))
BINARY(min_float, float, float, y < x ? y : x)
BINARY(max_float, float, float, y > x ? y : x)
BINARY(div_float, float, float, x / y)
BINARY(fmod_float, float, float, fmodf(x, y))
BINARY(pow_float, float, float, powf(x, y))
BINARY(atan2_float, float, float, atan2f(x, y))
BINARY(prelu_float, float, float, (x < 0 ? 0 : x) + (x < 0 ? x : 0) * y)  // Needs no branch.
BINARY(less_float, float, uint8_t, x < y)
BINARY(less_equal_float, float, uint8_t, x <= y)
BINARY(equal_float, float, uint8_t, x == y)

// Arithmetic is unsigned, so that it wraps.
UNARY(neg_int, uint32_t, -x)
UNARY(abs_int, uint32_t, x > INT32_MAX ? -x : x)
UNARY(sign_int, int32_t, (x > 0) - (x < 0))
BINARY(add_int, uint32_t, uint32_t, x + y)
BINARY(sub_int, uint32_t, uint32_t, x - y)
BINARY(mul_int, uint32_t, uint32_t, (x * y))
BINARY(min_int, int32_t, int32_t, y < x ? y : x)
BINARY(max_int, int32_t, int32_t, y > x ? y : x)
BINARY(div_int, int32_t, uint32_t, y ? (uint32_t)((int64_t)x / y) : 0)
BINARY(fmod_int, int32_t, int32_t, y ? (int32_t)((int64_t)x % y) : x)
BINARY(and_int, uint32_t, uint32_t, (x & y))
BINARY(or_int, uint32_t, uint32_t, x | y)
BINARY(xor_int, uint32_t, uint32_t, x ^ y)
BINARY(shift_int, uint32_t, uint32_t, y < 32 ? x << y : -y < 32 ? x >> -y : 0)
BINARY(less_int, int32_t, uint8_t, x < y)
BINARY(less_equal_int, int32_t, uint8_t, x <= y)
BINARY(equal_int, int32_t, uint8_t, x == y)

BINARY(and_bool, uint8_t, uint8_t, (x && y))
BINARY(or_bool, uint8_t, uint8_t, x || y)
BINARY(xor_bool, uint8_t, uint8_t, !x != !y)

static void copy_words(const operand *in, int64_t count, void *restrict out)
{
    memcpy(out, in[0].data, 4 * (size_t)count);
}

// It follows most convolutions of some networks, where libm would take longer than they do.
static void sigmoid_float(const operand *in, int64_t count, void *restrict out)
{
    const float *xs = in[0].data;
    float *ys = out;
    int64_t i = 0;
    for (; i + 4 <= count; i += 4)
        pum_store4(ys + i, pum_sigmoid4(pum_load4(xs + i)));
    for (; i < count; i++)
        ys[i] = pum_sigmoid1(xs[i]);
}

static inline void select_sized(const operand *in, int64_t count, int size, char *restrict out)
{
    const uint8_t *conditions = in[0].data;
    for (int64_t i = 0; i < count; i++) {
        const operand *chosen = conditions[i * in[0].step] ? &in[1] : &in[2];
        memcpy(out + size * i, (const char *)chosen->data + size * i * chosen->step, (size_t)size);
    }
}

static void select_words(const operand *in, int64_t count, void *restrict out)
{
    select_sized(in, count, 4, out);
}

static void select_bytes(const operand *in, int64_t count, void *restrict out)
{
    select_sized(in, count, 1, out);
}

static inline void rescale_words(const operand *in, int64_t count, bool twice,
                                 uint32_t *restrict out)
{
    const int32_t *xs = in[0].data, *multipliers = in[1].data, *counts = in[2].data;
    for (int64_t i = 0; i < count; i++) {
        int64_t x = xs[i * in[0].step], product = x * multipliers[i * in[1].step];
        int bits = counts[i * in[2].step] & 63;
        if (twice && bits > 31)
            product += x < 0 ? -(1 << 30) : 1 << 30;
        out[i] = (uint32_t)(bits == 0 ? product : ((product >> (bits - 1)) + 1) >> 1);
    }
}

static void rescale_once(const operand *in, int64_t count, void *restrict out)
{
    rescale_words(in, count, false, out);
}

static void rescale_twice(const operand *in, int64_t count, void *restrict out)
{
    rescale_words(in, count, true, out);
}

static const struct {
    loop_fn *floats, *ints, *bools;
} loops[PUM_FN_COUNT] = {
    [PUM_FN_NEG] = {neg_float, neg_int},
    [PUM_FN_ABS] = {abs_float, abs_int},
    [PUM_FN_SIGN] = {sign_float, sign_int},
    [PUM_FN_FLOOR] = {floor_float},
    [PUM_FN_CEIL] = {ceil_float},
    [PUM_FN_TRUNC] = {trunc_float},
    [PUM_FN_ROUND_EVEN] = {round_even_float},
    [PUM_FN_ROUND_AWAY] = {round_away_float},
    [PUM_FN_SQRT] = {sqrt_float},
    [PUM_FN_RSQRT] = {rsqrt_float},
    [PUM_FN_EXP] = {exp_float},
    [PUM_FN_EXPM1] = {expm1_float},
    [PUM_FN_LOG] = {log_float},
    [PUM_FN_LOG1P] = {log1p_float},
    [PUM_FN_SIN] = {sin_float},
    [PUM_FN_COS] = {cos_float},
    [PUM_FN_TAN] = {tan_float},
    [PUM_FN_ASIN] = {asin_float},
    [PUM_FN_ACOS] = {acos_float},
    [PUM_FN_ATAN] = {atan_float},
    [PUM_FN_SINH] = {sinh_float},
    [PUM_FN_COSH] = {cosh_float},
    [PUM_FN_TANH] = {tanh_float},
    [PUM_FN_ASINH] = {asinh_float},
    [PUM_FN_ACOSH] = {acosh_float},
    [PUM_FN_ATANH] = {atanh_float},
    [PUM_FN_ERF] = {erf_float},
    [PUM_FN_SIGMOID] = {sigmoid_float},
    [PUM_FN_SOFTPLUS] = {softplus_float},
    [PUM_FN_BITCAST] = {copy_words, copy_words},
    [PUM_FN_ADD] = {add_float, add_int},
    [PUM_FN_SUB] = {sub_float, sub_int},
    [PUM_FN_MUL] = {mul_float, mul_int},
    [PUM_FN_MIN] = {min_float, min_int},
    [PUM_FN_MAX] = {max_float, max_int},
    [PUM_FN_DIV] = {div_float, div_int},
    [PUM_FN_FMOD] = {fmod_float, fmod_int},
    [PUM_FN_POW] = {pow_float},
    [PUM_FN_ATAN2] = {atan2_float},
    [PUM_FN_PRELU] = {prelu_float},
    [PUM_FN_AND] = {NULL, and_int, and_bool},
    [PUM_FN_OR] = {NULL, or_int, or_bool},
    [PUM_FN_XOR] = {NULL, xor_int, xor_bool},
    [PUM_FN_SHIFT] = {NULL, shift_int},
    [PUM_FN_LESS] = {less_float, less_int},
    [PUM_FN_LESS_EQUAL] = {less_equal_float, less_equal_int},
    [PUM_FN_EQUAL] = {equal_float, equal_int},
    [PUM_FN_SELECT] = {select_words, select_words, select_bytes},
    [PUM_FN_RESCALE] = {NULL, rescale_once},
    [PUM_FN_RESCALE_TWICE] = {NULL, rescale_twice},
};

typedef struct mapping {
    loop_fn *loop;
    pum_walk walk;
    int64_t sizes[PUM_WALK_TENSORS], result_size;  // Of an element, in bytes.
} mapping;

static void map_elements(const pum_cpu_task *task)
{
    const mapping *map = task->state;
    int arity = task->op->node->input_count;
    pum_cursor run = pum_walk_range(&map->walk, task->first, task->end);
    for (; run.count; pum_cursor_next(&run)) {
        operand in[PUM_WALK_TENSORS];
        for (int i = 0; i < arity; i++) {
            in[i].data = (const char *)task->inputs[i] + run.offsets[i] * map->sizes[i];
            in[i].step = map->walk.axes[0].strides[i];
        }
        map->loop(in, run.count, (char *)task->output + run.position * map->result_size);
    }
}

bool pum_cpu_prepare_elementwise(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    mapping *map = PUM_NEW(arena, mapping, 1);
    if (!map)
        return false;
    pum_shape shapes[PUM_WALK_TENSORS] = {0};
    for (int i = 0; i < op->node->input_count; i++) {
        shapes[i] = pum_cpu_input(op, i)->shape;
        map->sizes[i] = (int64_t)pum_dtype_size(pum_cpu_input(op, i)->dtype);
    }
    pum_function_id function = op->node->attrs.function;
    pum_dtype dtype = pum_cpu_input(op, op->node->input_count - 1)->dtype;
    map->loop = dtype == PUM_INT32 ? loops[function].ints : loops[function].floats;
    if (dtype == PUM_BOOL)
        map->loop = loops[function].bools;
    map->walk = pum_walk_broadcast(&pum_cpu_output(op)->shape, shapes, op->node->input_count);
    map->result_size = (int64_t)pum_dtype_size(pum_cpu_output(op)->dtype);
    *work = (pum_cpu_work){map_elements, map->walk.count, 1, .state = map};
    return true;
}
