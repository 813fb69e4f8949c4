// The kernel families. Each launches the kernel, computes the anchor and hands it to pum_store().
#pragma once

#include "kernels/kernel.h"

void pum_write_map(pum_kernel *k);
void pum_write_update(pum_kernel *k);
void pum_write_pool(pum_kernel *k);
void pum_write_direct_conv(pum_kernel *k);
void pum_write_product(pum_kernel *k);
void pum_write_attention(pum_kernel *k);
void pum_write_reduce(pum_kernel *k);
void pum_write_norm(pum_kernel *k);
void pum_write_softmax(pum_kernel *k);
void pum_write_scan(pum_kernel *k);
void pum_write_recurrent(pum_kernel *k);

void pum_kernel_name(pum_kernel *k, const char *format, ...) PUM_PRINTF(2, 3);
