#include "kernels/memory.h"

#include "base/half.h"

#include <float.h>

ir_array pum_bind(pum_kernel *k, pum_id home, ir_type element, bool writable)
{
    int slot = 0;
    while (slot < k->binding_count && k->bindings[slot] != home)
        slot++;
    if (slot == k->binding_count) {
        k->bindings[k->binding_count++] = home;
        k->arrays[slot] = ir_buffer(k->ir, element, writable);
        // A kernel may read and write one concat or state, but never reads what it has written.
        k->arrays[slot].steady = true;
    }
    return k->arrays[slot];
}

ir_val pum_address(pum_kernel *k, pum_id value, pum_point point)
{
    const pum_layout *layout = &k->program->layouts[value];
    const pum_shape *shape = pum_shape_in(k, value);
    ir_val address = ir_int(layout->offset);
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] == 1)
            continue;
        // The host packs a value by its sizes in this run; a padded one keeps those of the bounds.
        address = layout->dense ? ir_mad(address, pum_extent(k, value, axis), point.at[axis])
                                : ir_mad(point.at[axis], layout->strides[axis], address);
    }
    return address;
}

ir_val pum_zero_of(pum_dtype dtype)
{
    if (dtype == PUM_FLOAT32 || dtype == PUM_FLOAT16)
        return ir_float(0);
    return dtype == PUM_BOOL ? ir_bool(false) : ir_int(0);
}

static ir_val literal(const pum_value *value)
{
    switch (value->dtype) {
    case PUM_FLOAT32:
        return ir_float(*(const float *)value->data);
    case PUM_FLOAT16:
        return ir_float(pum_half_to_float(*(const uint16_t *)value->data));
    case PUM_INT32:
        return ir_int(*(const int32_t *)value->data);
    case PUM_INT8:
        return ir_int(*(const int8_t *)value->data);
    case PUM_UINT8:
        return ir_int(*(const uint8_t *)value->data);
    default:
        return ir_bool(*(const uint8_t *)value->data != 0);
    }
}

// Element number `part` of a word.
static ir_val unpack(pum_dtype dtype, ir_val word, ir_val part)
{
    if (dtype == PUM_FLOAT32)
        return ir_as_float(word);
    if (dtype == PUM_FLOAT16)
        return ir_select(ir_equal(part, 0), ir_low_half(word), ir_high_half(word));
    if (dtype == PUM_INT32)
        return word;
    ir_val byte = ir_byte(word, ir_mul(part, 8));
    if (dtype == PUM_UINT8)
        return ir_and(byte, 0xFF);
    return dtype == PUM_BOOL ? ir_not(ir_equal(byte, 0)) : byte;
}

// The word that holds an element, and which of its parts that is.
static ir_val read_word(pum_kernel *k, pum_id value, pum_point point, ir_val *part)
{
    const pum_layout *layout = &k->program->layouts[value];
    int per_word = 4 / (int)pum_dtype_size(layout->dtype);
    ir_val address = pum_address(k, value, point);
    // The clamp is what makes any coordinates safe. It folds away where ranges prove it idle.
    ir_val vector =
        ir_min_unsigned(ir_div(address, 4 * per_word), layout->bytes / PUM_VECTOR_BYTES - 1);
    ir_val word = ir_load_word(pum_bind(k, layout->home, IR_INT4, false), vector,
                               ir_mod(ir_div(address, per_word), 4));
    *part = ir_mod(address, per_word);
    return word;
}

ir_val pum_read_element(pum_kernel *k, pum_id value, pum_point point)
{
    const pum_value *described = &k->program->graph.values[value];
    if (pum_is_literal(described))
        return literal(described);
    if (pum_shape_count(&described->shape) == 0)
        return pum_zero_of(described->dtype);
    ir_val part, word = read_word(k, value, point, &part);
    return unpack(k->program->layouts[value].dtype, word, part);
}

ir_val pum_read_bits(pum_kernel *k, pum_id value, pum_point point, ir_val shift)
{
    ir_val part, word = read_word(k, value, point, &part);
    return ir_shift_right(word, ir_mad(part, 8, shift));
}

static ir_val pack_bytes(const ir_val *values)
{
    ir_val bytes[4];
    for (int i = 0; i < 4; i++)
        bytes[i] = values[i].type == IR_BOOL ? ir_select(values[i], 1, 0) : values[i];
    return ir_pack_bytes(bytes);
}

int pum_pack_words(pum_dtype dtype, const ir_val *values, int count, ir_val *words)
{
    int per_word = 4 / (int)pum_dtype_size(dtype);
    for (int i = 0; i < count / per_word; i++, values += per_word) {
        if (dtype == PUM_FLOAT16)
            words[i] = ir_pack_halves(values[0], values[1]);
        else if (per_word == 4)
            words[i] = pack_bytes(values);
        else
            words[i] = dtype == PUM_FLOAT32 ? ir_as_int(values[0]) : values[0];
    }
    return count / per_word;
}

void pum_check_half_range(pum_kernel *k, const ir_val *values, int count)
{
    ir_val largest = ir_abs(values[0]);
    for (int i = 1; i < count; i++)
        largest = ir_max(largest, ir_abs(values[i]));
    ir_if (k->ir, ir_less(PUM_HALF_MAX, largest)) {
        // An infinity, as in an attention mask, is stored as what it is.
        ir_val lost = ir_bool(false);
        for (int i = 0; i < count; i++) {
            ir_val size = ir_abs(values[i]);
            lost = ir_or(lost, ir_and(ir_less(PUM_HALF_MAX, size), ir_less_equal(size, FLT_MAX)));
        }
        ir_if (k->ir, lost)
            ir_store(pum_bind(k, PUM_OVERFLOW_FLAG, IR_INT, true), 0, 1);
    }
}
