// Pumice within your own Vulkan program, and memory that is shared with other devices and APIs.
//
// Let Pumice add what it needs to your device, and open a pum_device on that:
//
//     pum_vulkan_options options = {sizeof options, instance, VK_API_VERSION_1_3, physical_device};
//     pum_vulkan_add_features(&options, &create_info, &error, &features);
//     vkCreateDevice(physical_device, &create_info, NULL, &options.device);
//     options.create_info = &create_info;
//     options.queue_family = family;
//     pum_vulkan_open_device(&options, NULL, &error, &device);
//     pum_vulkan_release_features(features);
//
// Your buffers and images are then wrapped as those of compute.h, whose conventions hold here too.
// A list can be submitted between your semaphores, or be recorded into your command buffer. Either
// way it has barriers at both ends, so it follows all earlier work on the queue and precedes all
// later work, and you need none around it.
//
// Pumice destroys no handle that you give it. Each must outlive the object that it was given for,
// and all that keeps this alive. This header needs Vulkan's types only; it links nothing.

#ifndef PUMICE_VULKAN_H
#define PUMICE_VULKAN_H

#include "compute.h"

#include <vulkan/vulkan_core.h>

#ifdef __cplusplus
extern "C" {
#endif

// Your device -------------------------------------------------------------------------------------

typedef struct pum_vulkan_options {
    size_t size;
    VkInstance instance;
    uint32_t api_version;  // As in the instance's VkApplicationInfo. Zero is 1.0.
    VkPhysicalDevice physical_device;
    PFN_vkGetInstanceProcAddr get_proc_addr;  // The default is that of the system's loader.

    // The rest is for pum_vulkan_open_device() alone.
    VkDevice device;
    // What the device was made from, which is read only during that call. Pumice uses no feature or
    // extension that is not enabled there, and needs none.
    const VkDeviceCreateInfo *create_info;
    uint32_t queue_family, queue_index;  // A queue that can compute.
    // Called around each submission, if other threads of yours use that queue. Besides lists and
    // sessions, loading weights and creating images submit work, and wait for it.
    void (*lock_queue)(void *user);
    void (*unlock_queue)(void *user);
    void *user;
} pum_vulkan_options;

typedef struct pum_vulkan_features pum_vulkan_features;

// Adds to `info` the extensions and features that the device offers and Pumice can use. A feature
// whose struct is in the pNext chain already, as a VkPhysicalDeviceVulkan12Features may be, is set
// there, so these structs must be writable. All else that `info` gains lies in `*out`: release it
// when you are done with `info`. After a failure `info` is as it was.
PUM_API pum_status pum_vulkan_add_features(const pum_vulkan_options *options,
                                           VkDeviceCreateInfo *info, pum_error *error,
                                           pum_vulkan_features **out);
PUM_API void pum_vulkan_release_features(pum_vulkan_features *features);

// A device like any other, for sessions too. Of `device_options`, `device` is ignored.
PUM_API pum_status pum_vulkan_open_device(const pum_vulkan_options *options,
                                          const pum_device_options *device_options,
                                          pum_error *error, pum_device **out);

typedef struct pum_vulkan_handles {
    VkInstance instance;
    uint32_t api_version;  // What can be used on this device.
    VkPhysicalDevice physical_device;
    PFN_vkGetInstanceProcAddr get_proc_addr;
    VkDevice device;
    VkQueue queue;  // That of lists. Submit to it only while no other thread calls Pumice.
    uint32_t queue_family;
} pum_vulkan_handles;

// Those of any Vulkan device, Pumice's own included, for as long as it lives. NULL for others.
PUM_API const pum_vulkan_handles *pum_vulkan_get_handles(const pum_device *device);

// Your buffers and images -------------------------------------------------------------------------
//
// They must be bound to memory, and be usable on the device's queue family. Wrap each only once for
// a list, and no two that share memory: barriers are placed by the wrapper's identity.

typedef struct pum_vulkan_buffer_options {
    size_t size;
    VkBuffer buffer;
    uint64_t bytes;
    // As it was created. Models and casts may need STORAGE_BUFFER, TRANSFER_SRC and TRANSFER_DST.
    VkBufferUsageFlags usage;
} pum_vulkan_buffer_options;

// To Pumice it is not mapped. If it is to you, flush and invalidate it as Vulkan demands.
PUM_API pum_status pum_vulkan_wrap_buffer(pum_device *device,
                                          const pum_vulkan_buffer_options *options,
                                          pum_error *error, pum_buffer **out);

typedef struct pum_vulkan_image_options {
    size_t size;
    VkImage image;  // Of one sample. Its first level and first layer are used.
    VkFormat format;
    uint32_t width, height;
    uint32_t depth;  // 0 for a two-dimensional image.
    VkImageTiling tiling;
    // As it was created, or less. Models and casts read with TRANSFER_SRC and write with
    // TRANSFER_DST. With SAMPLED alone, an image in SHADER_READ_ONLY_OPTIMAL stays in that layout.
    VkImageUsageFlags usage;
    // Each list that uses the image finds it in `layout`, where UNDEFINED discards the content, and
    // leaves it in `final_layout`. The default for that is `layout`, or GENERAL after UNDEFINED.
    VkImageLayout layout, final_layout;
    // For a YCbCr format. Such an image is given to a shader's sampler2D without a sampler: it has
    // its own, which converts to RGB, filters by `chromaFilter` and clamps.
    const VkSamplerYcbcrConversionCreateInfo *ycbcr;
} pum_vulkan_image_options;

PUM_API pum_status pum_vulkan_wrap_image(pum_device *device,
                                         const pum_vulkan_image_options *options, pum_error *error,
                                         pum_image **out);

// The other way round. Between lists, an image that Pumice has made is in VK_IMAGE_LAYOUT_GENERAL.
PUM_API VkBuffer pum_vulkan_get_buffer(const pum_buffer *buffer);
PUM_API VkImage pum_vulkan_get_image(const pum_image *image);

// Your semaphores and command buffers -------------------------------------------------------------

#define PUM_VULKAN_MAX_SEMAPHORES 16  // To wait for, and again to signal.

typedef struct pum_vulkan_semaphore {
    VkSemaphore semaphore;
    uint64_t value;  // Of a timeline.
} pum_vulkan_semaphore;

typedef struct pum_vulkan_submit_options {
    size_t size;
    const pum_vulkan_semaphore *waits, *signals;
    size_t wait_count, signal_count;
} pum_vulkan_submit_options;

// pum_list_submit() between semaphores. Poll or wait as usual before submitting the list again.
PUM_API pum_status pum_vulkan_submit(pum_list *list, const pum_vulkan_submit_options *options,
                                     pum_error *error);

// Prepares the list and records its commands into `commands`, which is being recorded, outside any
// render pass, for the device's queue family. That disturbs its compute pipeline, descriptor sets
// and push constants. Host arrays are read now, and what the host has written to mapped buffers is
// flushed now.
//
// Pumice cannot tell when that work runs. Until it has finished for the last time, keep the list,
// and add nothing to it. The list may stand in several command buffers of one queue.
PUM_API pum_status pum_vulkan_record(pum_list *list, VkCommandBuffer commands, pum_error *error);

// Call this when such work has finished, to do what pum_list_wait() would have: it fills host
// arrays, makes mapped buffers readable, reads the times, and reports a model's PUM_OVERFLOW.
PUM_API pum_status pum_vulkan_collect(pum_list *list, pum_error *error);

// Shared memory -----------------------------------------------------------------------------------
//
// It becomes one buffer, in which arrays lie at offsets. Each list takes the buffer from its other
// users when it begins, and hands it back when it ends. To order their work with Pumice's, wait on
// the host or use semaphores. All this needs Vulkan 1.1; what a driver lacks is PUM_UNSUPPORTED.

typedef enum pum_vulkan_memory_kind {
    PUM_VULKAN_OPAQUE_FD = 0,  // For the same GPU and driver: Vulkan, OpenGL or CUDA.
    PUM_VULKAN_DMA_BUF = 1,
    PUM_VULKAN_HOST_POINTER = 2,  // Can only be imported.
} pum_vulkan_memory_kind;

typedef struct pum_vulkan_memory {
    size_t size;
    pum_vulkan_memory_kind kind;
    uint64_t bytes;  // Of the buffer.
    int fd;
    void *pointer;  // This and `bytes` are multiples of what the driver asks: usually a page.

    // How an opaque fd was allocated. A UUID of zeros is not checked.
    uint64_t allocated_bytes;  // The default is `bytes`.
    uint32_t memory_type;
    bool dedicated;
    uint8_t device_uuid[VK_UUID_SIZE], driver_uuid[VK_UUID_SIZE];
} pum_vulkan_memory;

// A PUM_BUFFER_DEVICE buffer that can be exported as `kind`.
PUM_API pum_status pum_vulkan_create_shared_buffer(pum_device *device, pum_vulkan_memory_kind kind,
                                                   uint64_t bytes, pum_error *error,
                                                   pum_buffer **out);

// Fills in `memory`, whose `size` you set, with a new file descriptor that is yours to close. The
// memory lasts as long as the buffer, a descriptor or an import does.
PUM_API pum_status pum_vulkan_export_buffer(pum_buffer *buffer, pum_error *error,
                                            pum_vulkan_memory *memory);

// On success the descriptor is Pumice's to close; dup() it to keep one. After a failure it is still
// yours, but for PUM_NO_MEMORY, after which the driver may have closed it. Host memory is borrowed
// until the buffer is gone, and is that buffer's mapped data.
PUM_API pum_status pum_vulkan_import_buffer(pum_device *device, const pum_vulkan_memory *memory,
                                            pum_error *error, pum_buffer **out);

// Android -----------------------------------------------------------------------------------------

struct AHardwareBuffer;

// These hold a reference to `buffer` of their own, and take it as shared memory, as above. The
// sizes are those that AHardwareBuffer_describe() gives. Elsewhere than on Android they fail with
// PUM_UNSUPPORTED.
//
// A buffer of the format BLOB, with GPU_DATA_BUFFER.
PUM_API pum_status pum_vulkan_import_android_buffer(pum_device *device,
                                                    struct AHardwareBuffer *buffer, uint64_t bytes,
                                                    pum_error *error, pum_buffer **out);
// An image with GPU_SAMPLED_IMAGE. A camera's or a decoder's frame is a YCbCr image, as above, with
// the conversion that the driver suggests.
PUM_API pum_status pum_vulkan_import_android_image(pum_device *device,
                                                   struct AHardwareBuffer *buffer, uint32_t width,
                                                   uint32_t height, pum_error *error,
                                                   pum_image **out);

#ifdef __cplusplus
}
#endif

#endif
