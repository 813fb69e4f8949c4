// The way from the loader's file to a ranked list of devices.
#pragma once

#include "base/library.h"
#include "gpu/vulkan/adapter.h"

#include <pumice/vulkan.h>

typedef struct pum_vk_instance {
    pum_library *loader;
    PFN_vkGetInstanceProcAddr find;
    VkInstance handle;
    bool borrowed;
    uint32_t version;
    pum_vk_instance_functions vk;
} pum_vk_instance;

// Takes the first of `loader_names` that exists. `out` is to be closed even after a failure.
pum_status pum_vk_instance_open(const char *const *loader_names, bool only_1_0, pum_error *error,
                                pum_vk_instance *out);
// The same for the caller's instance, and what the driver says of the caller's physical device.
pum_status pum_vk_instance_borrow(const pum_vulkan_options *theirs, pum_arena *arena,
                                  pum_error *error, pum_vk_adapter *adapter, pum_vk_instance *out);
void pum_vk_instance_close(pum_vk_instance *instance);

// The devices that can compute, in the order of pum_vk_rank(). There is at least one.
pum_status pum_vk_survey(const pum_vk_instance *instance, pum_arena *arena, pum_error *error,
                         pum_vk_adapter **adapters, int *count);

// Asks the driver about one device.
pum_status pum_vk_query(const pum_vk_instance *instance, VkPhysicalDevice handle, pum_arena *arena,
                        pum_error *error, pum_vk_adapter *out);

// A few words on a result that is not VK_SUCCESS.
const char *pum_vk_explain(VkResult result);
