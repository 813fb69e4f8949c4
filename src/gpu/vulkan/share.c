// Wraps, exports and imports buffers. Vulkan wants the kind of handle declared twice, for the
// buffer and for its memory, and both ends of an opaque one to allocate alike.
#include "gpu/vulkan/share.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

static const struct kind {
    VkExternalMemoryHandleTypeFlagBits type;
    pum_vk_part part;
} kinds[] = {
    [PUM_VULKAN_OPAQUE_FD] = {VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT, PUM_VK_MEMORY_FD},
    [PUM_VULKAN_DMA_BUF] = {VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT, PUM_VK_DMA_BUF},
    [PUM_VULKAN_HOST_POINTER] = {VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT,
                                 PUM_VK_HOST_POINTER},
};

pum_status pum_vk_wrap_buffer(pum_vk_device *device, const pum_vulkan_buffer_options *options,
                              pum_error *error, pum_gpu_buffer **out)
{
    static const struct {
        pum_buffer_use use;
        VkBufferUsageFlags usage;
    } uses[] = {
        {PUM_BUFFER_STORAGE, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT},
        {PUM_BUFFER_UNIFORM, VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT},
        {PUM_BUFFER_COPY_FROM, VK_BUFFER_USAGE_TRANSFER_SRC_BIT},
        {PUM_BUFFER_COPY_TO, VK_BUFFER_USAGE_TRANSFER_DST_BIT},
    };
    PUM_TRY(pum_vk_check_alive(device, error));
    if (!options->buffer || !options->usage || !options->bytes || options->bytes > INT64_MAX / 4)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "set `buffer`, `bytes` and `usage` as the VkBuffer was created");
    pum_vk_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return pum_out_of_memory(error);
    *buffer = (pum_vk_buffer){{(int64_t)options->bytes}, options->buffer, .borrowed = true};
    for (size_t i = 0; i < PUM_COUNT_OF(uses); i++)
        buffer->base.barred |= options->usage & uses[i].usage ? 0 : uses[i].use;
    *out = &buffer->base;
    return PUM_OK;
}

// Either way --------------------------------------------------------------------------------------

static pum_status find_kind(const pum_vk_device *device, pum_vulkan_memory_kind kind,
                            pum_error *error, VkExternalMemoryHandleTypeFlagBits *out)
{
    if ((size_t)kind >= PUM_COUNT_OF(kinds))
        return pum_fail(error, PUM_BAD_ARGUMENT, "there is no kind of memory %d", (int)kind);
    *out = kinds[kind].type;
    if (device->adapter->has[kinds[kind].part])
        return PUM_OK;
    return pum_fail(
        error, PUM_UNSUPPORTED,
        "sharing such memory needs Vulkan 1.1 and %s, which %s lacks or has not enabled",
        pum_vk_extension(device->adapter, kinds[kind].part), device->gpu.info.name);
}

// Leaves in `*out`, even after a failure, a buffer without memory, or NULL.
static pum_status start_buffer(pum_vk_device *device, VkExternalMemoryHandleTypeFlagBits type,
                               VkExternalMemoryFeatureFlags needed, int64_t size, pum_error *error,
                               VkMemoryRequirements *needs, pum_vk_buffer **out)
{
    *out = NULL;
    PUM_TRY(pum_vk_check_size(device, size, error));
    VkPhysicalDeviceExternalBufferInfo question = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_BUFFER_INFO,
        .usage = PUM_VK_BUFFER_USAGE,
        .handleType = type,
    };
    VkExternalBufferProperties answer = {VK_STRUCTURE_TYPE_EXTERNAL_BUFFER_PROPERTIES};
    device->instance.vk.GetPhysicalDeviceExternalBufferProperties(device->adapter->handle,
                                                                  &question, &answer);
    VkExternalMemoryFeatureFlags offered = answer.externalMemoryProperties.externalMemoryFeatures;
    if (!(offered & needed))
        return pum_fail(error, PUM_UNSUPPORTED, "%s cannot %s buffers as this kind of memory",
                        device->gpu.info.name,
                        needed == VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT ? "export" : "import");
    pum_vk_buffer *buffer = *out = calloc(1, sizeof *buffer);
    if (!buffer)
        return pum_out_of_memory(error);

    // Only Vulkan and its kin open an opaque handle. Any other may be a camera's or a decoder's.
    bool foreign = type != VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT &&
                   device->adapter->has[PUM_VK_FOREIGN_QUEUE];
    buffer->other_family = foreign ? VK_QUEUE_FAMILY_FOREIGN_EXT : VK_QUEUE_FAMILY_EXTERNAL;
    buffer->base.size = size;
    buffer->dedicated = offered & VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT;
    VkExternalMemoryBufferCreateInfo external = {
        VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, NULL, type};
    VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .pNext = &external,
        .size = (VkDeviceSize)size,
        .usage = PUM_VK_BUFFER_USAGE,
    };
    VkResult result = device->vk.CreateBuffer(device->handle, &info, NULL, &buffer->handle);
    if (result == VK_SUCCESS)
        device->vk.GetBufferMemoryRequirements(device->handle, buffer->handle, needs);
    return pum_vk_check(device, result, "create a buffer", error);
}

static VkResult give_memory(pum_vk_device *device, const void *link, int64_t size, uint32_t allowed,
                            pum_vk_buffer *buffer)
{
    VkMemoryDedicatedAllocateInfo dedicated = {VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
                                               link, .buffer = buffer->handle};
    buffer->base.allocated = size;
    VK_TRY(pum_vk_allocate_shared(device, size, allowed, buffer->dedicated ? &dedicated : link,
                                  !buffer->exported, &buffer->memory));
    return device->vk.BindBufferMemory(device->handle, buffer->handle, buffer->memory.handle, 0);
}

static pum_status finish_buffer(pum_vk_device *device, pum_vk_buffer *buffer, pum_status status,
                                pum_gpu_buffer **out)
{
    if (status == PUM_OK)
        *out = &buffer->base;
    else
        pum_vk_destroy_buffer(&device->gpu, (pum_gpu_buffer *)buffer);
    return status;
}

// Exporting ---------------------------------------------------------------------------------------

pum_status pum_vk_create_shared(pum_vk_device *device, pum_vulkan_memory_kind kind, int64_t size,
                                pum_error *error, pum_gpu_buffer **out)
{
    VkExternalMemoryHandleTypeFlagBits type;
    if (kind == PUM_VULKAN_HOST_POINTER)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "host memory can only be imported; for a pointer, make a mapped buffer");
    PUM_TRY(find_kind(device, kind, error, &type));
    pum_vk_buffer *buffer;
    VkMemoryRequirements needs = {0};
    pum_status status = start_buffer(device, type, VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT, size,
                                     error, &needs, &buffer);
    if (status == PUM_OK) {
        VkExportMemoryAllocateInfo link = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, NULL,
                                           type};
        buffer->exported = type;
        VkResult result =
            give_memory(device, &link, (int64_t)needs.size, needs.memoryTypeBits, buffer);
        status = pum_vk_check_made(device, result, "a shared buffer", (int64_t)needs.size, error);
    }
    return finish_buffer(device, buffer, status, out);
}

pum_status pum_vk_export(pum_vk_device *device, const pum_gpu_buffer *buffer, pum_error *error,
                         pum_vulkan_memory *out)
{
    const pum_vk_buffer *own = (const pum_vk_buffer *)buffer;
    if (!own->exported)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "only a buffer from pum_vulkan_create_shared_buffer() can be exported");
    bool opaque = own->exported == VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
    *out = (pum_vulkan_memory){
        .kind = opaque ? PUM_VULKAN_OPAQUE_FD : PUM_VULKAN_DMA_BUF,
        .bytes = (uint64_t)buffer->size,
        .allocated_bytes = (uint64_t)buffer->allocated,
        .memory_type = own->memory.type,
        .dedicated = own->dedicated,
    };
    memcpy(out->device_uuid, device->adapter->ids.deviceUUID, VK_UUID_SIZE);
    memcpy(out->driver_uuid, device->adapter->ids.driverUUID, VK_UUID_SIZE);
    VkMemoryGetFdInfoKHR info = {VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, NULL, own->memory.handle,
                                 own->exported};
    return pum_vk_check(device, device->vk.GetMemoryFdKHR(device->handle, &info, &out->fd),
                        "export memory", error);
}

// Importing ---------------------------------------------------------------------------------------

pum_status pum_vk_import_buffer(pum_vk_device *device, const pum_vk_import_desc *desc,
                                pum_error *error, pum_gpu_buffer **out)
{
    pum_vk_buffer *buffer;
    VkMemoryRequirements needs = {0};
    pum_status status = start_buffer(device, desc->type, VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT,
                                     desc->bytes, error, &needs, &buffer);
    if (status != PUM_OK)
        return finish_buffer(device, buffer, status, out);

    int64_t allocated = desc->allocated ? desc->allocated : (int64_t)needs.size;
    buffer->dedicated |= desc->dedicated;
    if ((int64_t)needs.size > allocated)
        status = pum_fail(error, PUM_BAD_ARGUMENT,
                          "a buffer of %lld bytes needs %lld of memory, and there are %lld",
                          (long long)desc->bytes, (long long)needs.size, (long long)allocated);
    else if (!(needs.memoryTypeBits & desc->allowed))
        status = pum_fail(error, PUM_UNSUPPORTED, "%s cannot put a buffer in memory of this type",
                          device->gpu.info.name);
    else
        status = pum_vk_check(device,
                              give_memory(device, desc->link, allocated,
                                          needs.memoryTypeBits & desc->allowed, buffer),
                              "import memory", error);
    return finish_buffer(device, buffer, status, out);
}

static bool differs(const uint8_t *given, const uint8_t *own)
{
    static const uint8_t unknown[VK_UUID_SIZE];
    return memcmp(given, unknown, VK_UUID_SIZE) != 0 && memcmp(given, own, VK_UUID_SIZE) != 0;
}

static pum_status import_fd(pum_vk_device *device, const pum_vulkan_memory *memory,
                            pum_vk_import_desc desc, pum_error *error, pum_gpu_buffer **out)
{
    const pum_vk_adapter *adapter = device->adapter;
    VkImportMemoryFdInfoKHR link = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR, NULL, desc.type,
                                    memory->fd};
    desc.link = &link;
    if (memory->fd < 0)
        return pum_fail(error, PUM_BAD_ARGUMENT, "%d is no file descriptor", memory->fd);
    if (memory->kind == PUM_VULKAN_DMA_BUF) {
        VkMemoryFdPropertiesKHR types = {VK_STRUCTURE_TYPE_MEMORY_FD_PROPERTIES_KHR};
        VkResult result =
            device->vk.GetMemoryFdPropertiesKHR(device->handle, desc.type, memory->fd, &types);
        PUM_TRY(pum_vk_check(device, result, "import a dma-buf", error));
        desc.allowed = types.memoryTypeBits;
        return pum_vk_import_buffer(device, &desc, error, out);
    }
    if (differs(memory->device_uuid, adapter->ids.deviceUUID) ||
        differs(memory->driver_uuid, adapter->ids.driverUUID))
        return pum_fail(error, PUM_UNSUPPORTED,
                        "the opaque descriptor comes from another GPU or driver than %s; share a "
                        "dma-buf or host memory instead",
                        device->gpu.info.name);
    if (memory->memory_type >= adapter->memory.memoryTypeCount)
        return pum_fail(error, PUM_BAD_ARGUMENT, "%s has no memory type %u", device->gpu.info.name,
                        memory->memory_type);
    desc.allowed = 1u << memory->memory_type;
    desc.allocated = desc.allocated ? desc.allocated : desc.bytes;
    desc.dedicated = memory->dedicated;
    return pum_vk_import_buffer(device, &desc, error, out);
}

static pum_status import_pointer(pum_vk_device *device, void *pointer, pum_vk_import_desc desc,
                                 pum_error *error, pum_gpu_buffer **out)
{
    const pum_vk_adapter *adapter = device->adapter;
    uint64_t alignment = adapter->host_pointers.minImportedHostPointerAlignment;
    if (!pointer || ((uintptr_t)pointer | (uint64_t)desc.bytes) % alignment)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "host memory must begin at a multiple of %llu bytes, and be one long",
                        (unsigned long long)alignment);
    VkMemoryHostPointerPropertiesEXT types = {VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
    VkResult result =
        device->vk.GetMemoryHostPointerPropertiesEXT(device->handle, desc.type, pointer, &types);
    PUM_TRY(pum_vk_check(device, result, "import host memory", error));
    for (uint32_t i = 0; i < adapter->memory.memoryTypeCount; i++)
        if (adapter->memory.memoryTypes[i].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
            desc.allowed |= types.memoryTypeBits & 1u << i;

    VkImportMemoryHostPointerInfoEXT link = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
                                             NULL, desc.type, pointer};
    desc.link = &link;
    desc.allocated = desc.bytes;
    PUM_TRY(pum_vk_import_buffer(device, &desc, error, out));
    pum_vk_buffer *buffer = (pum_vk_buffer *)*out;
    buffer->base.mapped = buffer->host = pointer;
    buffer->coherent = true;
    buffer->other_family = 0;  // The host is no queue.
    return PUM_OK;
}

pum_status pum_vk_import(pum_vk_device *device, const pum_vulkan_memory *memory, pum_error *error,
                         pum_gpu_buffer **out)
{
    pum_vk_import_desc desc = {.bytes = pum_signed(memory->bytes),
                               .allocated = pum_signed(memory->allocated_bytes)};
    PUM_TRY(find_kind(device, memory->kind, error, &desc.type));
    PUM_TRY(pum_vk_check_size(device, desc.bytes, error));
    return memory->kind == PUM_VULKAN_HOST_POINTER
               ? import_pointer(device, memory->pointer, desc, error, out)
               : import_fd(device, memory, desc, error, out);
}
