// Fixed-point arithmetic, bit for bit as TOSA defines it, in words of 32 bits.
#include "import/vgf/tosa/op.h"

#include <inttypes.h>

enum { EXPONENT_OF_ONE = 127, FRACTION_BITS = 23 };  // Of float32.

// To the left, or by a negative count to the right. Zeros move in.
static pum_id shift(pum_builder *b, pum_id x, pum_id count)
{
    return pum_build_binary(b, PUM_FN_SHIFT, x, count);
}

static pum_id mask(pum_builder *b, pum_id x, int64_t bits)
{
    return pum_build_binary(b, PUM_FN_AND, x, whole(b, bits));
}

static pum_id sign_bit(pum_builder *b, pum_id x)
{
    return shift(b, x, whole(b, -31));
}

// The last bit that a shift to the right by `count` drops.
static pum_id last_dropped(pum_builder *b, pum_id x, pum_id count)
{
    return mask(b, shift(b, x, subtract(b, whole(b, 1), count)), 1);
}

static pum_id rescale(pum_builder *b, pum_function_id function, pum_id x, pum_id multiplier,
                      pum_id count)
{
    return pum_build_node(b, PUM_OP_ELEMENTWISE, (pum_id[]){x, multiplier, count}, 3,
                          &(pum_attrs){.function = function});
}

pum_id pum_tosa_scale(pum_builder *b, pum_id x, pum_id multiplier, pum_id count)
{
    return rescale(b, PUM_FN_RESCALE, x, multiplier, count);
}

// x / 2^count, rounded down.
static pum_id halve(pum_builder *b, pum_id x, pum_id count)
{
    pum_id rounded = pum_tosa_scale(b, x, whole(b, 1), count);
    return subtract(b, rounded, last_dropped(b, x, count));
}

static pum_id as_unsigned(pum_builder *b, pum_id x, pum_dtype dtype)
{
    return pum_dtype_size(dtype) > 2 ? x : mask(b, x, dtype == PUM_INT8 ? UINT8_MAX : UINT16_MAX);
}

pum_id pum_tosa_saturate(tosa_call *call, pum_id x)
{
    return call->result_dtype == PUM_INT16 ? pum_spell_clamp(call->b, x, INT16_MIN, INT16_MAX) : x;
}

// int48 -------------------------------------------------------------------------------------------

static pum_id word_of(pum_builder *b, pum_id x, int word)
{
    int last = pum_build_shape(b, x).rank - 1;
    x = pum_build_slice(b, x, last, word, 1, 1);
    return last < 0 ? x : pum_spell_squeeze(b, x, 1U << last);
}

tosa_sum pum_tosa_start_sum(tosa_call *call)
{
    pum_id zero = whole(call->b, 0);
    return (tosa_sum){call->result_dtype == TOSA_INT48, zero, zero};
}

void pum_tosa_add_product(pum_builder *b, tosa_sum *sum, pum_id x, pum_id y)
{
    sum->low = add(b, sum->low, multiply(b, x, y));
    if (sum->wide)
        sum->coarse = add(b, sum->coarse, pum_tosa_scale(b, x, y, whole(b, 16)));
}

void pum_tosa_add_int48(pum_builder *b, tosa_sum *sum, pum_id x)
{
    pum_id low = word_of(b, x, 0), top = shift(b, word_of(b, x, 1), whole(b, 16));
    sum->low = add(b, sum->low, low);
    sum->coarse = add(b, sum->coarse, add(b, top, shift(b, low, whole(b, -16))));
}

// The coarse sum is off by a few units, and the lower word tells by how many.
pum_id pum_tosa_end_sum(pum_builder *b, tosa_sum sum)
{
    if (!sum.wide)
        return sum.low;
    pum_id sixteen = whole(b, 16), rest = subtract(b, sum.low, shift(b, sum.coarse, sixteen));
    pum_id high = halve(b, add(b, sum.coarse, halve(b, rest, sixteen)), sixteen);
    int rank = pum_build_shape(b, high).rank;
    pum_id words[] = {pum_spell_unsqueeze(b, sum.low, rank), pum_spell_unsqueeze(b, high, rank)};
    return pum_build_concat(b, words, 2, rank);
}

// The multiplier has 16 bits, so the product has two words.
static pum_id scale_int48(pum_builder *b, pum_id x, pum_id multiplier, pum_id count)
{
    pum_id word = word_of(b, x, 0), low = multiply(b, word, multiplier), bits = whole(b, 32);
    pum_id carried = subtract(b, pum_tosa_scale(b, word, multiplier, bits), sign_bit(b, low));
    pum_id upper = add(b, word_of(b, x, 1), sign_bit(b, word));  // As if the lower one had a sign.
    pum_id high = add(b, multiply(b, upper, multiplier), carried);

    pum_id from_high = pum_tosa_scale(b, high, whole(b, 1), subtract(b, count, bits));
    pum_id from_both = shift(b, high, subtract(b, bits, count));
    from_both = add(b, from_both, shift(b, low, pum_build_unary(b, PUM_FN_NEG, count)));
    from_both = add(b, from_both, last_dropped(b, low, count));
    return pum_build_select(b, pum_spell_exceeds(b, count, 32), from_high, from_both);
}

// Ops ---------------------------------------------------------------------------------------------

enum { SCALE32, ROUNDING, PER_CHANNEL, INPUT_UNSIGNED, OUTPUT_UNSIGNED };
enum { INPUT, MULTIPLIER, COUNT, INPUT_ZERO, OUTPUT_ZERO };
enum { SINGLE_ROUND = 1, INEXACT_ROUND, DOUBLE_ROUND };

// TOSA leaves inexact rounding open, and this is what its reference model does.
static pum_id scale_in_floats(pum_builder *b, pum_id x, pum_id multiplier, pum_id count)
{
    pum_id exponent = subtract(b, whole(b, EXPONENT_OF_ONE), count);
    pum_id unit = pum_build_unary(b, PUM_FN_BITCAST, shift(b, exponent, whole(b, FRACTION_BITS)));
    pum_id scale = multiply(b, pum_build_cast(b, multiplier, PUM_FLOAT32), unit);
    x = multiply(b, pum_build_cast(b, x, PUM_FLOAT32), scale);
    return pum_build_cast(b, pum_build_unary(b, PUM_FN_ROUND_EVEN, x), PUM_INT32);
}

// An operand of a rescale, whose bits may stand for a number without a sign.
static pum_id read_number(tosa_call *call, int input, int unsigned_if)
{
    bool no_sign = pum_tosa_number(call, call->attributes[unsigned_if], "a flag");
    pum_id x = operand(call, input);
    return no_sign ? as_unsigned(call->b, x, pum_tosa_dtype(call, input)) : x;
}

pum_id pum_tosa_rescale(tosa_call *call)
{
    pum_builder *b = call->b;
    int64_t rounding = pum_tosa_number(call, call->attributes[ROUNDING], "the rounding");
    pum_tosa_require(call, rounding >= SINGLE_ROUND && rounding <= DOUBLE_ROUND,
                     "there is no way of rounding with the number %" PRId64, rounding);
    pum_id multiplier = operand(call, MULTIPLIER), count = operand(call, COUNT), y;
    if (call->dtype == TOSA_INT48) {
        y = scale_int48(b, call->in[INPUT], multiplier, count);
    } else {
        pum_id x = read_number(call, INPUT, INPUT_UNSIGNED);
        x = subtract(b, x, read_number(call, INPUT_ZERO, INPUT_UNSIGNED));
        pum_function_id exact = rounding == DOUBLE_ROUND ? PUM_FN_RESCALE_TWICE : PUM_FN_RESCALE;
        y = rounding == INEXACT_ROUND ? scale_in_floats(b, x, multiplier, count)
                                      : rescale(b, exact, x, multiplier, count);
    }
    y = add(b, y, read_number(call, OUTPUT_ZERO, OUTPUT_UNSIGNED));
    if (call->result_dtype == PUM_INT32 ||
        !pum_tosa_number(call, call->attributes[OUTPUT_UNSIGNED], "a flag"))
        return pum_tosa_saturate(call, y);
    y = pum_spell_clamp(b, y, 0, call->result_dtype == PUM_INT8 ? UINT8_MAX : UINT16_MAX);
    return pum_spell_wrap(b, y, call->result_dtype);
}

// A table for int16 has an entry for every 128th number, and a line between each two.
pum_id pum_tosa_table(tosa_call *call)
{
    pum_builder *b = call->b;
    pum_id table = call->in[1];
    int64_t entries = call->dtype == PUM_INT8 ? 256 : 513;
    pum_tosa_require(call, count_of(b, table) == entries,
                     "the table must have %" PRId64 " entries, not %" PRId64, entries,
                     count_of(b, table));
    pum_id x =
        subtract(b, operand(call, 0), whole(b, call->dtype == PUM_INT8 ? INT8_MIN : INT16_MIN));
    if (call->dtype == PUM_INT8)
        return pum_spell_take(b, table, x, 0);
    pum_id index = shift(b, x, whole(b, -7)), base = pum_spell_take(b, table, index, 0);
    pum_id slope = subtract(b, pum_spell_take(b, table, add(b, index, whole(b, 1)), 0), base);
    pum_id rise = multiply(b, slope, mask(b, x, 127));
    return add(b, shift(b, base, whole(b, 7)), rise);
}

pum_id pum_tosa_shift_signed(tosa_call *call)
{
    pum_builder *b = call->b;
    pum_id x = operand(call, 0), count = operand(call, 1);
    bool rounds = pum_tosa_number(call, call->attributes[0], "a flag");
    return rounds ? pum_tosa_scale(b, x, whole(b, 1), count) : halve(b, x, count);
}

// The variant is 1 for the left, and -1 for the right.
pum_id pum_tosa_shift_logical(tosa_call *call)
{
    pum_builder *b = call->b;
    pum_id x = as_unsigned(b, operand(call, 0), call->dtype);
    x = shift(b, x, multiply(b, operand(call, 1), whole(b, call->variant)));
    return pum_spell_wrap(b, x, call->dtype);
}

// From the exponent of a float. Clearing the bit below each set one keeps that from rounding up.
pum_id pum_tosa_count_zeros(tosa_call *call)
{
    pum_builder *b = call->b;
    pum_id x = call->in[0];
    pum_id sparse = pum_build_binary(b, PUM_FN_AND, x, pum_spell_not(b, shift(b, x, whole(b, -1))));
    pum_id bits = pum_build_unary(b, PUM_FN_BITCAST, pum_build_cast(b, sparse, PUM_FLOAT32));
    pum_id zeros =
        subtract(b, whole(b, EXPONENT_OF_ONE + 31), shift(b, bits, whole(b, -FRACTION_BITS)));
    return pum_spell_where(b, pum_spell_exceeds(b, x, -1), pum_spell_with(b, PUM_FN_MIN, zeros, 32),
                           0);
}
