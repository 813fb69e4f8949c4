// Buffers, images and samplers.

#include "api/resources.h"

#include "base/numbers.h"

#include <stdlib.h>

pum_status pum_require_vulkan(const pum_device *device, pum_error *error)
{
    PUM_REQUIRE(device, error);
    if (device->engine.gpu && device->engine.gpu->api->create_shader)
        return PUM_OK;
    return pum_fail(error, PUM_UNSUPPORTED,
                    "shaders, buffers, images and the functions of vulkan.h need a Vulkan device, "
                    "and this is \"%s\"; open the device \"vulkan\", which may be a software one",
                    device->info.id);
}

void *pum_resource_create(pum_device *device, size_t size,
                          void (*destroy)(pum_gpu *gpu, pum_resource *self))
{
    pum_resource *resource = calloc(1, size);
    if (!resource)
        return NULL;
    atomic_init(&resource->references, 1);
    atomic_fetch_add(&device->references, 1);
    resource->device = device;
    resource->destroy = destroy;
    return resource;
}

void pum_resource_release(pum_resource *resource)
{
    if (!resource || atomic_fetch_sub(&resource->references, 1) > 1)
        return;
    resource->destroy(resource->device->engine.gpu, resource);
    pum_device_release(resource->device);
    free(resource);
}

pum_status pum_array_bytes(const pum_array *array, pum_error *error, int64_t *out)
{
    *out = (int64_t)pum_dtype_size(array->dtype);
    if (*out == 0)
        return pum_fail(error, PUM_BAD_INPUT, "there is no dtype %d", (int)array->dtype);
    if (array->rank < 0 || array->rank > PUM_MAX_RANK)
        return pum_fail(error, PUM_BAD_INPUT, "the array has rank %d; ranks go from 0 to %d",
                        array->rank, PUM_MAX_RANK);
    for (int axis = 0; axis < array->rank; axis++)
        if (array->shape[axis] < 0 || !pum_checked_mul(*out, array->shape[axis], out) ||
            *out > INT64_MAX / 4)
            return pum_fail(error, PUM_BAD_INPUT,
                            "the array's axis %d has %lld elements, which is negative or too many",
                            axis, (long long)array->shape[axis]);
    return PUM_OK;
}

// Buffers -----------------------------------------------------------------------------------------

static void destroy_buffer(pum_gpu *gpu, pum_resource *self)
{
    gpu->api->destroy_buffer(gpu, ((pum_buffer *)self)->buffer);
}

pum_status pum_buffer_adopt(pum_device *device, pum_gpu_buffer *made, pum_error *error,
                            pum_buffer **out)
{
    *out = pum_resource_create(device, sizeof **out, destroy_buffer);
    if (!*out) {
        device->engine.gpu->api->destroy_buffer(device->engine.gpu, made);
        return pum_out_of_memory(error);
    }
    (*out)->buffer = made;
    return PUM_OK;
}

pum_status pum_buffer_create(pum_device *device, const pum_buffer_options *options,
                             pum_error *error, pum_buffer **out)
{
    static const pum_memory memories[] = {
        [PUM_BUFFER_DEVICE] = PUM_MEMORY_DEVICE,
        [PUM_BUFFER_UPLOAD] = PUM_MEMORY_UPLOAD,
        [PUM_BUFFER_READBACK] = PUM_MEMORY_READBACK,
    };
    PUM_REQUIRE(out, error);
    *out = NULL;
    PUM_TRY(pum_require_vulkan(device, error));
    pum_buffer_options own;
    PUM_TRY(pum_read_options(options, "pum_buffer_options", sizeof own, error, &own));
    if ((size_t)own.kind >= PUM_COUNT_OF(memories))
        return pum_fail(error, PUM_BAD_ARGUMENT, "there is no kind of buffer %d", (int)own.kind);

    pum_gpu *gpu = device->engine.gpu;
    pum_gpu_buffer *made;
    PUM_TRY(gpu->api->create_buffer(gpu, memories[own.kind], pum_signed(own.bytes), error, &made));
    return pum_buffer_adopt(device, made, error, out);
}

void pum_buffer_release(pum_buffer *buffer)
{
    pum_resource_release((pum_resource *)buffer);
}

uint64_t pum_buffer_get_bytes(const pum_buffer *buffer)
{
    return buffer ? (uint64_t)buffer->buffer->size : 0;
}

void *pum_buffer_get_data(const pum_buffer *buffer)
{
    return buffer ? buffer->buffer->mapped : NULL;
}

static pum_status transfer(pum_buffer *buffer, uint64_t offset, void *data, size_t bytes,
                           bool writes, pum_error *error)
{
    const pum_array ends[] = {
        {PUM_UINT8, 1, {pum_signed(bytes)}, data},
        {PUM_UINT8, 1, {pum_signed(bytes)}, NULL, buffer, offset},
    };
    pum_list *list;
    PUM_TRY(pum_list_create(buffer->resource.device, NULL, error, &list));
    pum_status status = pum_list_add_copy(list, &ends[!writes], &ends[writes], NULL, error);
    if (status == PUM_OK)
        status = pum_list_run(list, error);
    pum_list_release(list);
    return status;
}

pum_status pum_buffer_write(pum_buffer *buffer, uint64_t offset, const void *data, size_t bytes,
                            pum_error *error)
{
    PUM_REQUIRE(buffer, error);
    PUM_REQUIRE(data, error);
    return transfer(buffer, offset, (void *)data, bytes, true, error);
}

pum_status pum_buffer_read(pum_buffer *buffer, uint64_t offset, void *data, size_t bytes,
                           pum_error *error)
{
    PUM_REQUIRE(buffer, error);
    PUM_REQUIRE(data, error);
    return transfer(buffer, offset, data, bytes, false, error);
}

// Images and samplers -----------------------------------------------------------------------------

static void destroy_image(pum_gpu *gpu, pum_resource *self)
{
    gpu->api->destroy_image(gpu, ((pum_image *)self)->image);
}

pum_status pum_image_adopt(pum_device *device, pum_gpu_image *made, pum_error *error,
                           pum_image **out)
{
    *out = pum_resource_create(device, sizeof **out, destroy_image);
    if (!*out) {
        device->engine.gpu->api->destroy_image(device->engine.gpu, made);
        return pum_out_of_memory(error);
    }
    (*out)->image = made;
    return PUM_OK;
}

pum_status pum_image_create(pum_device *device, const pum_image_options *options, pum_error *error,
                            pum_image **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    PUM_TRY(pum_require_vulkan(device, error));
    pum_image_options own;
    PUM_TRY(pum_read_options(options, "pum_image_options", sizeof own, error, &own));
    pum_gpu *gpu = device->engine.gpu;
    pum_gpu_image *made;
    PUM_TRY(gpu->api->create_image(gpu, &own, error, &made));
    return pum_image_adopt(device, made, error, out);
}

void pum_image_release(pum_image *image)
{
    pum_resource_release((pum_resource *)image);
}

const pum_image_options *pum_image_get_options(const pum_image *image)
{
    return image ? &image->image->options : NULL;
}

static void destroy_sampler(pum_gpu *gpu, pum_resource *self)
{
    gpu->api->destroy_sampler(gpu, ((pum_sampler *)self)->sampler);
}

pum_status pum_sampler_create(pum_device *device, const pum_sampler_options *options,
                              pum_error *error, pum_sampler **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    PUM_TRY(pum_require_vulkan(device, error));
    pum_sampler_options own;
    PUM_TRY(pum_read_options(options, "pum_sampler_options", sizeof own, error, &own));
    pum_sampler *sampler = pum_resource_create(device, sizeof *sampler, destroy_sampler);
    if (!sampler)
        return pum_out_of_memory(error);
    pum_gpu *gpu = device->engine.gpu;
    pum_status status = gpu->api->create_sampler(gpu, &own, error, &sampler->sampler);
    if (status == PUM_OK)
        *out = sampler;
    else
        pum_sampler_release(sampler);
    return status;
}

void pum_sampler_release(pum_sampler *sampler)
{
    pum_resource_release((pum_resource *)sampler);
}
