// Changes of type. Most types share one working type, so a cast is mostly the rounding or wrapping
// that storing the value would bring.
#include "import/onnx/spell.h"

static void cast_to(onnx_call *call, onnx_type type)
{
    pum_id x = pum_onnx_stored_input(call, 0);
    // Weights that a model widens itself stay as small as they are in the file.
    bool exact = type == pum_onnx_type(call, 0) ||
                 (type == ONNX_FLOAT && pum_spell_dtype(call->b, x) == PUM_FLOAT16 &&
                  pum_spell_known(call->b, x));
    pum_onnx_output(call, 0, exact ? x : pum_onnx_convert(call, x, type), type);
}

static void emit_cast(onnx_call *call)
{
    cast_to(call, pum_onnx_type_attribute(call, "to", ONNX_UNDEFINED));
}

static void emit_cast_like(onnx_call *call)
{
    cast_to(call, pum_onnx_type(call, 1));
}

// The width of the types whose working type holds all their bits; otherwise 0.
static int bits_held(onnx_type type)
{
    static const int widths[ONNX_UINT32 + 1] = {
        [ONNX_BOOL] = 8,   [ONNX_UINT8] = 8,   [ONNX_INT8] = 8,   [ONNX_UINT16] = 16,
        [ONNX_INT16] = 16, [ONNX_UINT32] = 32, [ONNX_INT32] = 32, [ONNX_FLOAT] = 32,
    };
    return type <= ONNX_UINT32 ? widths[type] : 0;
}

static void emit_bit_cast(onnx_call *call)
{
    onnx_type from = pum_onnx_type(call, 0);
    onnx_type to = pum_onnx_type_attribute(call, "to", ONNX_UNDEFINED);
    pum_id x = pum_onnx_input(call, 0);
    if (from != to && (bits_held(from) == 0 || bits_held(from) != bits_held(to)))
        pum_build_fail(
            call->b, PUM_UNSUPPORTED,
            "it is supported between float32 and integers of up to 32 bits, of one width");
    if ((from == ONNX_FLOAT) != (to == ONNX_FLOAT))
        x = pum_build_unary(call->b, PUM_FN_BITCAST, x);
    pum_onnx_output(call, 0, pum_onnx_convert(call, x, to), to);
}

// `saturate` and `round_mode` concern only floats of 8 bits, which are refused.
const onnx_op pum_onnx_cast_ops[] = {
    {"BitCast", emit_bit_cast, 1, .attributes = "to"},
    {"Cast", emit_cast, 1, .attributes = "to saturate round_mode"},
    {"CastLike", emit_cast_like, 2, .attributes = "saturate round_mode"},
    {0},
};
