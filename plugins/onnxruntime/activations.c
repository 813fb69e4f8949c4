// Activations, back from the element-wise nodes that spell them. ONNX Runtime fuses these ops into
// convolutions, and has kernels for them in its blocked layout.
#include "writer.h"

#include <math.h>

static bool is_near(double a, double b)
{
    return fabs(a - b) <= 1e-6 * fabs(b);
}

// If x is `op` of some value and `wanted`: that value.
static value with(const writer *w, value x, const char *op, double wanted)
{
    double found;
    x = with_number(w, x, op, &found);
    return x != NONE && is_near(found, wanted) ? x : NONE;
}

static value operand_of(const writer *w, value x, const char *op)
{
    const node *n = made_by(w, x, op);
    return n ? n->inputs[0] : NONE;
}

static bool is_same(const writer *w, value a, value b)
{
    return a != NONE && b != NONE && w->forms[a].root == w->forms[b].root;
}

// erf(x / sqrt(2)) / 2 + 1 / 2
static bool is_gelu_gate(const writer *w, value gate, value x)
{
    value erf = with(w, with(w, gate, "add", 0.5), "mul", 0.5);
    return is_same(w, with(w, operand_of(w, erf, "erf"), "mul", sqrt(0.5)), x);
}

// sigmoid((0.044715 x^2 + 1) * x * 2 sqrt(2 / pi))
static bool is_tanh_gelu_gate(const writer *w, value gate, value x)
{
    const double slope = 1.5957691216057308;
    const node *product = made_by(w, operand_of(w, gate, "sigmoid"), "mul");
    if (!product || !is_same(w, product->inputs[1], x))
        return false;
    value square = with(w, with(w, product->inputs[0], "add", slope), "mul", 0.044715 * slope);
    const node *n = made_by(w, square, "mul");
    return n && is_same(w, n->inputs[0], x) && is_same(w, n->inputs[1], x);
}

static const char *write_gelu(writer *w, const node *n)
{
    value x = n->inputs[0], gate = n->inputs[1];
    bool exact = is_gelu_gate(w, gate, x);
    if (!exact && !is_tanh_gelu_gate(w, gate, x))
        return NULL;
    const char *input = use_at(w, x, w->forms[n->output].rank);
    onnx_set_text(&w->onnx, "approximate", exact ? "none" : "tanh");
    return OP("Gelu", input);
}

static const char *write_clamp(writer *w, const node *n)
{
    double low = -INFINITY, high = INFINITY, slope, offset;
    value below = with_number(w, n->output, "min", &high);
    value x = with_number(w, below == NONE ? n->output : below, "max", &low);
    x = x == NONE ? below : x;
    if (x == NONE || !(low <= high))
        return NULL;
    int rank = w->forms[n->output].rank;
    value ramp = with_number(w, with_number(w, x, "add", &offset), "mul", &slope);
    if (low == 0 && high == 1 && ramp != NONE) {
        const char *input = use_at(w, ramp, rank);
        onnx_set_float(&w->onnx, "alpha", slope);
        onnx_set_float(&w->onnx, "beta", offset);
        return OP("HardSigmoid", input);
    }
    const char *input = use_at(w, x, rank);
    return low == 0 && high == INFINITY ? OP("Relu", input) : clip(w, input, ONNX_FLOAT, low, high);
}

const char *write_activation(writer *w, const node *n)
{
    return is_op(n, "mul") ? write_gelu(w, n) : write_clamp(w, n);
}
