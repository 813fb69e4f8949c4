// The objects of compute.h that lists can name. Each is counted, and keeps its device alive.
#pragma once

#include "api/objects.h"

typedef struct pum_resource pum_resource;

// The start of each.
struct pum_resource {
    atomic_int references;
    pum_device *device;
    void (*destroy)(pum_gpu *gpu, pum_resource *self);  // Accepts a half-built one; frees nothing.
};

struct pum_buffer {
    pum_resource resource;
    pum_gpu_buffer *buffer;
};

struct pum_image {
    pum_resource resource;
    pum_gpu_image *image;
};

struct pum_sampler {
    pum_resource resource;
    pum_gpu_sampler *sampler;
};

struct pum_shader {
    pum_resource resource;
    pum_arena arena;
    pum_spv_module module;
    pum_spv_kernel kernel;
    pum_gpu_shader *shader;
    pum_shader_info info;
    // The kernel's bindings that are used, then its push constants, then those for specialising.
    pum_parameter_info *parameters;
};

// Fails unless `device` is a Vulkan one.
pum_status pum_require_vulkan(const pum_device *device, pum_error *error);

// A zeroed object of `size` bytes with one reference, or NULL.
void *pum_resource_create(pum_device *device, size_t size,
                          void (*destroy)(pum_gpu *gpu, pum_resource *self));
void pum_resource_release(pum_resource *resource);  // Accepts NULL.

// These take over what the back end has made, even if they fail.
pum_status pum_buffer_adopt(pum_device *device, pum_gpu_buffer *made, pum_error *error,
                            pum_buffer **out);
pum_status pum_image_adopt(pum_device *device, pum_gpu_image *made, pum_error *error,
                           pum_image **out);

// The bytes of an array, once its type and shape have been found valid.
pum_status pum_array_bytes(const pum_array *array, pum_error *error, int64_t *out);

// For an array whose rank is in range.
static inline pum_shape pum_shape_of_array(const pum_array *array)
{
    pum_shape shape = {array->rank};
    for (int axis = 0; axis < array->rank; axis++)
        shape.dims[axis] = array->shape[axis];
    return shape;
}

// Checks an array against the type of a parameter's scalars, which may be PUM_SPV_MIXED.
pum_status pum_check_scalars(const pum_array *array, int dtype, pum_error *error);
// Checks the value of a push or specialisation constant.
pum_status pum_check_constant(const pum_array *array, const pum_spv_constant *constant,
                              pum_error *error);

// Whether `name` is this prefix and number, such as "push:16".
bool pum_is_numbered(const char *name, const char *prefix, int64_t number);

// Adds "; it has" and the names of the shader's parameters that are, or are not, for specialising.
void pum_append_parameters(const pum_shader *shader, bool specializing, pum_error *error);
