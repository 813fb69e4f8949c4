// What the files of compute segments share.
#pragma once

#include "import/vgf/model.h"
#include "spirv/reflect.h"

typedef struct vgf_shader {
    pum_spv_module module;
    pum_spv_kernel kernel;
    bool has_tensors;
} vgf_shader;

// compute_memory.c: a resource as bytes, as a shader and the rest of its alias group see it. ------

// A resource in one emission.
typedef struct vgf_view {
    const vgf_resource *resource;
    pum_shape shape;  // Without free dimensions.
    bool strided;     // Its strides count. They do not to a shader that sees a tensor or an image.
} vgf_view;

// As in Vulkan, each stride must be whole elements, and leave room for what it steps over. False
// after a failure.
bool pum_vgf_check_strides(vgf_loader *loader, const vgf_resource *resource, int index);

// Of the resource that holds `value`.
vgf_view pum_vgf_view_of(const pum_builder *b, const vgf_resource *resource, pum_id value);

int64_t pum_vgf_count_bytes(const vgf_view *view);

// A value whose dense bytes are the view's memory: the elements themselves where they will do.
// Gaps are zeros.
pum_id pum_vgf_to_memory(pum_builder *b, const vgf_view *view, pum_id elements);
pum_tensor pum_vgf_memory_type(const vgf_view *view);
pum_id pum_vgf_from_memory(pum_builder *b, const vgf_view *view, pum_id memory);

// compute.c: bindings. ----------------------------------------------------------------------------

// Only a buffer shows a shader the gaps between its elements.
vgf_view pum_vgf_as_bound(const vgf_resource *resource, pum_shape shape);

// Fills in all but the input and the output. `fault` is the status for a view that does not fit.
pum_status pum_vgf_describe_operand(const pum_spv_binding *binding, const vgf_view *view,
                                    pum_status fault, pum_error *error, pum_shader_operand *out);

// Without settings in the file, it takes the nearest texel and repeats the edge.
pum_sampler_options pum_vgf_describe_sampler(const vgf_sampler *given);

// Names the binding before the message, if `status` is a failure. Returns `status`.
pum_status pum_vgf_blame(const pum_spv_binding *binding, pum_status status, pum_error *error);
