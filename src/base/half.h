// IEEE half precision on the host. Narrowing rounds to nearest, ties to even.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PUM_HALF_MAX 65504.0f

float pum_half_to_float(uint16_t half);
uint16_t pum_float_to_half(float value);

// Whole arrays, with the processor's conversion instructions where it has them.
void pum_halves_to_floats(const uint16_t *halves, size_t count, float *out);
void pum_floats_to_halves(const float *values, size_t count, uint16_t *out);
