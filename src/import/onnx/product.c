// Linear algebra. A right-hand operand stays in the type in which it is stored.
#include "import/einsum.h"
#include "import/onnx/spell.h"

#include "base/numbers.h"

#include <limits.h>
#include <math.h>
#include <string.h>

static void emit_matmul(onnx_call *call)
{
    pum_id x = pum_onnx_input(call, 0);
    pum_onnx_result(call, pum_spell_matmul(call->b, x, pum_onnx_stored_input(call, 1)));
}

static pum_id scaled(onnx_call *call, pum_id x, const char *attribute)
{
    float factor = pum_onnx_float(call, attribute, 1);
    if (pum_spell_dtype(call->b, x) == PUM_INT32 && factor != truncf(factor))
        return pum_build_fail(call->b, PUM_UNSUPPORTED, "%s must be whole for integers, not %g",
                              attribute, factor);
    return pum_spell_with(call->b, PUM_FN_MUL, x, factor);
}

static void emit_gemm(onnx_call *call)
{
    pum_builder *b = call->b;
    pum_id x = pum_onnx_input(call, 0), y = pum_onnx_stored_input(call, 1);
    pum_shape left = pum_build_shape(b, x), right = pum_build_shape(b, y);
    if (!pum_onnx_require(call, left.rank == 2 && right.rank == 2,
                          "%s and %s are not both matrices", pum_shape_format(&left).text,
                          pum_shape_format(&right).text))
        return;
    x = pum_onnx_int(call, "transA", 0) ? pum_spell_swap_axes(b, x, 0, 1) : x;
    bool transposed = pum_onnx_int(call, "transB", 0);
    if (pum_spell_dtype(b, x) == PUM_INT32)
        x = pum_spell_matmul(b, x, transposed ? pum_spell_swap_axes(b, y, 0, 1) : y);
    else
        x = pum_build_matmul(b, x, y, transposed);
    pum_shape shape = pum_build_shape(b, x);
    x = scaled(call, x, "alpha");
    if (pum_onnx_has_input(call, 2) && pum_onnx_float(call, "beta", 1) != 0)
        x = pum_build_binary(b, PUM_FN_ADD, x, scaled(call, pum_onnx_input(call, 2), "beta"));
    pum_onnx_result(call, pum_build_reshape(b, x, shape));
}

// Einstein sums -----------------------------------------------------------------------------------

// The axes that an ellipsis stands for get the last of these as their indices.
static const char unnamed[PUM_MAX_RANK + 1] = "01234567";
static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

// Reads the indices up to the next comma or arrow, with `spare` axes for an ellipsis. Gives where
// they end, or NULL if they are too many.
static const char *read_indices(const char *at, int spare, char *out)
{
    int count = 0;
    for (;; at++) {
        bool ellipsis = strncmp(at, "...", 3) == 0, letter = *at && strchr(letters, *at);
        int added = ellipsis ? spare : letter;
        if (count + added > PUM_MAX_RANK)
            return NULL;
        memcpy(out + count, ellipsis ? unnamed + PUM_MAX_RANK - spare : at, (size_t)added);
        count += added;
        out[count] = '\0';
        if (!ellipsis && !letter && *at != ' ')
            return at;
        at += ellipsis ? 2 : 0;
    }
}

typedef struct equation {
    pum_einsum_term *terms;
    int spare;  // The most axes that an ellipsis stands for.
    int uses[CHAR_MAX + 1];
    int64_t sizes[CHAR_MAX + 1];
    char output[sizeof unnamed + sizeof letters];
} equation;

static const char *read_term(onnx_call *call, const char *at, int input, equation *e)
{
    pum_einsum_term *term = &e->terms[input];
    term->value = pum_onnx_input(call, input);
    pum_shape shape = pum_build_shape(call->b, term->value);
    if (!read_indices(at, 0, term->indices))
        return NULL;
    int spare = (int)pum_max(shape.rank - (int)strlen(term->indices), 0);
    e->spare = (int)pum_max(e->spare, spare);
    at = read_indices(at, spare, term->indices);
    for (int axis = 0; term->indices[axis]; axis++) {
        unsigned char index = (unsigned char)term->indices[axis];
        if (e->uses[index]++ == 0 || e->sizes[index] == 1)
            e->sizes[index] = shape.dims[axis];
    }
    return (int)strlen(term->indices) == shape.rank ? at : NULL;
}

static bool read_equation(onnx_call *call, const char *at, equation *e)
{
    for (int i = 0; i < call->input_count; i++) {
        if (i > 0 && *at++ != ',')
            return false;
        at = read_term(call, at, i, e);
        if (!at)
            return false;
    }
    if (strncmp(at, "->", 2) == 0) {
        at = read_indices(at + 2, e->spare, e->output);
        return at && !*at;
    }
    // Without an arrow, the output has the letters that occur once, in their own order.
    read_indices("...", e->spare, e->output);
    for (const char *letter = letters; *letter; letter++)
        if (e->uses[(unsigned char)*letter] == 1)
            e->output[strlen(e->output)] = *letter;
    return !*at && strlen(e->output) <= PUM_MAX_RANK;
}

static void emit_einsum(onnx_call *call)
{
    pum_builder *b = call->b;
    const char *text = pum_onnx_string(call, "equation", "");
    equation e = {pum_onnx_alloc(call, call->input_count, sizeof *e.terms)};
    if (!e.terms || !pum_onnx_require(call, read_equation(call, text, &e),
                                      "the equation '%s' does not suit its inputs", text))
        return;
    if (call->input_count > 1 && pum_spell_dtype(b, e.terms[0].value) != PUM_FLOAT32)
        pum_build_fail(b, PUM_UNSUPPORTED, "it multiplies integers, which only MatMul and Gemm do");
    for (int i = 0; i < call->input_count; i++) {
        pum_shape shape = {0};
        for (const char *index = e.terms[i].indices; *index; index++)
            shape.dims[shape.rank++] = e.sizes[(unsigned char)*index];
        e.terms[i].value = pum_build_broadcast(b, e.terms[i].value, shape);
    }
    pum_onnx_result(call, pum_build_einsum(b, e.terms, call->input_count, e.output));
}

// Determinants ------------------------------------------------------------------------------------

// By Gaussian elimination with the largest pivot of each column. Overwrites `m`.
static double determinant(double *m, int64_t size)
{
    double product = 1;
    for (int64_t k = 0; k < size; k++) {
        double *top = m + k * size, *pivot = top;
        for (double *row = top; row < m + size * size; row += size)
            pivot = fabs(row[k]) > fabs(pivot[k]) ? row : pivot;
        if (pivot[k] == 0)
            return 0;
        product *= pivot == top ? pivot[k] : -pivot[k];
        for (int64_t j = k; j < size; j++) {
            double kept = top[j];
            top[j] = pivot[j];
            pivot[j] = kept;
        }
        for (double *row = top + size; row < m + size * size; row += size)
            for (int64_t j = k + 1; j < size; j++)
                row[j] -= row[k] / top[k] * top[j];
    }
    return product;
}

static pum_status determinants_on_host(const pum_host_call *call, pum_error *error)
{
    (void)error;
    const float *x = call->inputs[0].data;
    int64_t size = call->inputs[0].shape[call->inputs[0].rank - 1];
    pum_shape batch = pum_shape_of_tensor(&call->outputs[0]);
    double *m = call->scratch;
    for (int64_t i = 0; i < pum_shape_count(&batch); i++) {
        for (int64_t j = 0; j < size * size; j++)
            m[j] = *x++;
        ((float *)call->output_data[0])[i] = (float)determinant(m, size);
    }
    return PUM_OK;
}

static void emit_det(onnx_call *call)
{
    pum_id x = pum_build_cast(call->b, pum_onnx_input(call, 0), PUM_FLOAT32);
    pum_shape shape = pum_build_shape(call->b, x), batch = {shape.rank - 2};
    if (!pum_onnx_require(call,
                          shape.rank >= 2 && shape.dims[batch.rank] == shape.dims[batch.rank + 1],
                          "shape %s does not end in a square", pum_shape_format(&shape).text))
        return;
    memcpy(batch.dims, shape.dims, (size_t)batch.rank * sizeof(pum_dim));
    size_t elements = (size_t)pum_shape_product(&shape, batch.rank, shape.rank);
    pum_host_attrs host = {.run = determinants_on_host, .scratch_bytes = elements * sizeof(double)};
    pum_onnx_result(call, pum_onnx_host(call, host, &x, 1, PUM_FLOAT32, batch));
}

const onnx_op pum_onnx_product_ops[] = {
    {"Det", emit_det, 1},
    {"Einsum", emit_einsum, 1, .attributes = "equation"},
    {"Gemm", emit_gemm, 2, .attributes = "alpha beta transA transB"},
    {"MatMul", emit_matmul, 2},
    {0},
};
