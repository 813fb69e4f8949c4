// A thread writes one word, since nothing smaller can be stored, and gathers the elements of that.
// On its way an element is a float or a 32-bit integer.
#include "kernels/cast.h"

#include "base/numbers.h"
#include "graph/dtype.h"
#include "kernels/functions.h"

#define THREADS 128

// Of the integers, as far as 32 bits go.
static const ir_range ranges[PUM_FLOAT64] = {
    [PUM_BOOL] = {0, 1},
    [PUM_INT8] = {INT8_MIN, INT8_MAX},
    [PUM_UINT8] = {0, UINT8_MAX},
    [PUM_INT16] = {INT16_MIN, INT16_MAX},
    [PUM_UINT16] = {0, UINT16_MAX},
    [PUM_INT32] = {INT32_MIN, INT32_MAX},
    [PUM_UINT32] = {0, UINT32_MAX},
    [PUM_INT64] = {INT32_MIN, INT32_MAX},
    [PUM_UINT64] = {0, UINT32_MAX},
};

typedef struct cast {
    ir_array source;
    const pum_cast_side *from, *to;
    int64_t count;
} cast;

static int bits_of(pum_dtype dtype)
{
    return 8 * (int)pum_dtype_size(dtype);
}

static int64_t stored_count(const pum_cast_side *side, int64_t count)
{
    return side->slots ? count / side->channels * side->slots : count;
}

int64_t pum_cast_bytes(const pum_cast_side *side, int64_t count)
{
    return pum_round_up(stored_count(side, count) * (int64_t)pum_dtype_size(side->dtype), 4);
}

// Numbers -----------------------------------------------------------------------------------------

// By its bits, since a driver may assume that a float equals itself.
static ir_val is_nan(ir_val x)
{
    return ir_less(0x7F800000, ir_and(ir_as_int(x), INT32_MAX));
}

static ir_val low_bits(ir_val word, int bits)
{
    return bits < 32 ? ir_and(word, (1 << bits) - 1) : word;
}

static ir_val integer_to_float(ir_val x, pum_dtype dtype)
{
    if (ranges[dtype].high <= INT32_MAX)
        return ir_to_float(x);
    ir_val upper = ir_to_float(low_bits(ir_shift_right(x, 16), 16));
    return ir_fma(upper, 65536.0, ir_to_float(low_bits(x, 16)));
}

static ir_val float_to_integer(ir_val x, pum_dtype dtype)
{
    ir_val whole = pum_truncate(x, ranges[dtype].low, ranges[dtype].high);
    return ir_select(is_nan(x), 0, whole);
}

static ir_val float_to_bits(ir_val x, pum_dtype dtype)
{
    if (dtype == PUM_FLOAT16)
        return ir_pack_halves(x, ir_float(0));
    ir_val bits = ir_as_int(x);
    if (dtype == PUM_FLOAT32)
        return bits;
    ir_val odd = ir_and(ir_shift_right(bits, 16), 1);
    return ir_select(is_nan(x), 0x7FC0, ir_shift_right(ir_add(ir_add(bits, odd), 0x7FFF), 16));
}

static ir_val load(const cast *c, ir_val index)
{
    pum_dtype dtype = c->from->dtype;
    int bits = bits_of(dtype);
    ir_val x;
    if (bits >= 32) {
        x = ir_load(c->source, ir_mul(index, bits / 32));
    } else {
        ir_val word = ir_load(c->source, ir_div(index, 32 / bits));
        ir_val to_top = ir_mad(ir_mod(index, 32 / bits), -bits, 32 - bits);
        x = ir_shift_right(ir_shift_left(word, to_top), 32 - bits);
    }
    if (dtype == PUM_FLOAT16)
        return ir_low_half(x);
    if (pum_dtype_is_float(dtype))
        return ir_as_float(ir_shift_left(x, 32 - bits));
    if (dtype == PUM_BOOL)
        return ir_select(ir_equal(x, 0), 0, 1);
    x = ranges[dtype].low == 0 ? low_bits(x, bits) : x;
    return c->from->fractions ? ir_max(ir_div(ir_to_float(x), (double)ranges[dtype].high), -1.0)
                              : x;
}

// The bits of an element of `to`, below any others.
static ir_val encode(const cast *c, ir_val x)
{
    pum_dtype dtype = c->to->dtype;
    if (dtype == PUM_BOOL)
        return ir_select(ir_equal(x.type == IR_INT ? x : ir_and(ir_as_int(x), INT32_MAX), 0), 0, 1);
    if (x.type == IR_INT && (pum_dtype_is_float(dtype) || c->to->fractions))
        x = integer_to_float(x, c->from->dtype);
    if (x.type == IR_INT)
        return x;
    if (pum_dtype_is_float(dtype))
        return float_to_bits(x, dtype);
    if (c->to->fractions)
        x = ir_select(is_nan(x), 0.0, ir_mul(ir_max(x, -1.0), (double)ranges[dtype].high));
    return float_to_integer(c->to->slots ? ir_round_even(x) : x, dtype);
}

// Places ------------------------------------------------------------------------------------------

// From a channel to its slot, or back.
static ir_val swizzle(const pum_cast_side *side, ir_val channel)
{
    return side->blue_first ? ir_select(ir_equal(channel, 3), 3, ir_sub(2, channel)) : channel;
}

static ir_val load_element(const cast *c, ir_val index)
{
    const pum_cast_side *from = c->from;
    if (!from->slots)
        return load(c, index);
    int64_t texels = c->count / from->channels;
    ir_val texel = from->planar ? ir_mod(index, texels) : ir_div(index, from->channels);
    ir_val channel = from->planar ? ir_div(index, texels) : ir_mod(index, from->channels);
    return load(c, ir_mad(texel, from->slots, swizzle(from, channel)));
}

static ir_val stored_element(const cast *c, ir_val place)
{
    const pum_cast_side *to = c->to;
    place = ir_min(place, stored_count(to, c->count) - 1);
    if (!to->slots)
        return encode(c, load_element(c, place));

    ir_val texel = ir_div(place, to->slots), channel = swizzle(to, ir_mod(place, to->slots));
    ir_val given = ir_min(channel, to->channels - 1);
    ir_val index = to->planar ? ir_mad(given, c->count / to->channels, texel)
                              : ir_mad(texel, to->channels, given);
    int64_t opaque = to->dtype == PUM_FLOAT32   ? 0x3F800000
                     : to->dtype == PUM_FLOAT16 ? 0x3C00
                     : to->normalized           ? ranges[to->dtype].high
                                                : 1;
    return ir_select(ir_less(channel, to->channels), encode(c, load_element(c, index)),
                     ir_select(ir_equal(channel, 3), opaque, 0));
}

static ir_val stored_word(const cast *c, ir_val word)
{
    int bits = bits_of(c->to->dtype);
    if (bits == 64) {
        ir_val low = stored_element(c, ir_div(word, 2));
        bool has_sign =
            ranges[pum_dtype_is_float(c->from->dtype) ? c->to->dtype : c->from->dtype].low < 0;
        return ir_select(ir_equal(ir_mod(word, 2), 0), low,
                         has_sign ? ir_shift_right(low, 31) : ir_int(0));
    }
    ir_val packed = ir_int(0);
    for (int part = 0; part < 32 / bits; part++) {
        ir_val element = low_bits(stored_element(c, ir_mad(word, 32 / bits, part)), bits);
        packed = ir_or(packed, ir_shift_left(element, part * bits));
    }
    return packed;
}

void pum_write_cast(pum_ir *ir, const pum_cast_side *from, const pum_cast_side *to, int64_t count)
{
    int64_t words = pum_cast_bytes(to, count) / 4;
    pum_ir_launch(ir, pum_div_up(words, THREADS), THREADS, false);
    cast c = {ir_buffer(ir, IR_INT, false), from, to, count};
    ir_array target = ir_buffer(ir, IR_INT, true);
    ir_val word = ir_mad(ir_group(ir), THREADS, ir_thread(ir));
    ir_if (ir, ir_less(word, words))
        ir_store(target, word, stored_word(&c, word));
}
