// Kernels call these functions of ir.h by short names. To the linker they have the library's
// prefix, so that the static library cannot clash with an application.
#pragma once

#define ir_assume pum_ir_assume
#define ir_barrier pum_ir_barrier
#define ir_buffer pum_ir_buffer
#define ir_get pum_ir_get
#define ir_group pum_ir_group
#define ir_load_word pum_ir_load_word
#define ir_matrix_load pum_ir_matrix_load
#define ir_matrix_load_across pum_ir_matrix_load_across
#define ir_matrix_mad pum_ir_matrix_mad
#define ir_matrix_store pum_ir_matrix_store
#define ir_matrix_zero pum_ir_matrix_zero
#define ir_pack_bytes pum_ir_pack_bytes
#define ir_range_of pum_ir_range_of
#define ir_shared pum_ir_shared
#define ir_shuffle_xor pum_ir_shuffle_xor
#define ir_thread pum_ir_thread
#define ir_vector pum_ir_vector
#define ir_word pum_ir_word
