// The tables of all the ops that Pumice can spell, and of the delegates that it can read.
#include "import/executorch/aten/aten.h"
#include "import/executorch/delegate.h"

extern const et_op pum_et_quantize_ops[], pum_et_packed_ops[], pum_et_attention_ops[];
extern const et_op pum_et_llama_ops[], pum_et_vulkan_fused_ops[], pum_et_vulkan_int8_ops[];

const et_op *const pum_et_families[] = {
    pum_aten_activation_ops,
    pum_aten_arithmetic_ops,
    pum_aten_cut_ops,
    pum_aten_generate_ops,
    pum_aten_indexing_ops,
    pum_aten_logic_ops,
    pum_aten_norm_ops,
    pum_aten_pooling_ops,
    pum_aten_product_ops,
    pum_aten_ranking_ops,
    pum_aten_reduce_ops,
    pum_aten_sampling_ops,
    pum_aten_scatter_ops,
    pum_aten_shape_ops,
    pum_et_scalar_ops,
    pum_et_memory_ops,
    pum_et_quantize_ops,
    pum_et_packed_ops,
    pum_et_attention_ops,
    pum_et_llama_ops,
    pum_et_vulkan_fused_ops,
    pum_et_vulkan_int8_ops,
    NULL,
};

const et_delegate *const pum_et_delegates[] = {
    &pum_et_vulkan,
    &pum_et_xnnpack,
    &pum_et_vgf,
    NULL,
};
