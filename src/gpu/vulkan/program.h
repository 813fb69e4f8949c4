// A compute pipeline with its layouts, whoever wrote its code.
#pragma once

#include "gpu/vulkan/device.h"
#include "shader/emit.h"

enum { PUM_VK_MAX_SETS = 8 };

typedef struct pum_vk_source {
    pum_spirv code;
    const char *entry;
    const VkDescriptorSetLayoutBinding *bindings;  // Set after set.
    uint32_t set_sizes[PUM_VK_MAX_SETS];           // The bindings of each.
    uint32_t constant_bytes;
    unsigned pushed_sets;  // The bit of the set whose descriptors are pushed, if there is one.
    bool subgroups;        // It needs full ones of the device's size.
    bool robust;           // Nobody vouches for its indices.
} pum_vk_source;

// A zeroed one can be destroyed.
typedef struct pum_vk_program {
    VkDescriptorSetLayout sets[PUM_VK_MAX_SETS];
    unsigned pushed_sets;
    VkPipelineLayout layout;
    VkPipeline handle;
} pum_vk_program;

// `blobs` may be NULL. `compiled` tells whether it took the driver's compiler. A failure leaves
// `out` zeroed.
VkResult pum_vk_create_program(pum_vk_device *device, const pum_vk_source *source, pum_blobs *blobs,
                               bool *compiled, pum_vk_program *out);
void pum_vk_destroy_program(const pum_vk_device *device, pum_vk_program *program);
