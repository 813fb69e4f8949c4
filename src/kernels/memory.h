// Stored values as a kernel sees them: bindings, addresses, and elements packed into words.
#pragma once

#include "kernels/hooks.h"

// The binding of a value's home, or of PUM_OVERFLOW_FLAG, which is declared at its first use.
ir_array pum_bind(pum_kernel *k, pum_id home, ir_type element, bool writable);

// In elements from the start of the home.
ir_val pum_address(pum_kernel *k, pum_id value, pum_point point);

ir_val pum_read_element(pum_kernel *k, pum_id value, pum_point point);

// For a value of bytes: the bits of an element from bit `shift` on, and any others above those.
ir_val pum_read_bits(pum_kernel *k, pum_id value, pum_point point, ir_val shift);

// Packs `count` elements into words, and returns how many those are.
int pum_pack_words(pum_dtype dtype, const ir_val *values, int count, ir_val *words);

// Sets the overflow flag if a finite one of `values` would become infinite as fp16.
void pum_check_half_range(pum_kernel *k, const ir_val *values, int count);

// Zero as the IR holds an element of `dtype`.
ir_val pum_zero_of(pum_dtype dtype);
