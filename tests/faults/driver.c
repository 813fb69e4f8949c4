// Stands between the library and Vulkan's loader, counts objects, and fails calls on demand.
//
// Instances, devices and pipelines take a driver long to make. So each is made once, and handed out
// again whenever the library asks for its like.
#include "base/hash.h"
#include "base/library.h"
#include "base/numbers.h"
#include "gpu/vulkan/functions.h"
#include "sweep.h"

#include <pthread.h>
#include <string.h>

atomic_long live_objects;

// Vulkan's arguments are all integers or pointers, so one signature can pass on those of any call.
typedef uintptr_t word;
typedef VkResult (*any_call)(word, word, word, word, word, word, word, word);
#define ARGUMENTS word a, word b, word c, word d, word e, word f, word g, word h
#define PASS(name) real_##name(a, b, c, d, e, f, g, h)

// clang-format off
#define CALLS(X)                                                                                   \
    X(AllocateCommandBuffers) X(AllocateDescriptorSets) X(BeginCommandBuffer) X(BindBufferMemory)  \
    X(BindImageMemory) X(EndCommandBuffer) X(EnumerateDeviceExtensionProperties)                   \
    X(EnumerateInstanceVersion) X(EnumeratePhysicalDevices) X(FlushMappedMemoryRanges)             \
    X(GetPhysicalDeviceCooperativeMatrixPropertiesKHR) X(GetPhysicalDeviceImageFormatProperties)   \
    X(GetPipelineCacheData) X(InvalidateMappedMemoryRanges) X(MapMemory) X(ResetFences)
#define QUEUE_CALLS(X) X(GetQueryPoolResults) X(QueueSubmit)
#define WAITS(X) X(QueueWaitIdle) X(WaitForFences)
#define OBJECTS(X)                                                                                 \
    X(Buffer) X(CommandPool) X(DescriptorPool) X(Fence) X(Image) X(ImageView) X(PipelineCache)     \
    X(QueryPool) X(Sampler)
#define LAYOUTS(X) X(DescriptorSetLayout) X(PipelineLayout)
// clang-format on

#define DEFINE(name, body)                                                                         \
    static any_call real_##name;                                                                   \
    static VkResult own_##name(ARGUMENTS)                                                          \
    {                                                                                              \
        (void)a, (void)b, (void)c, (void)d, (void)e, (void)f, (void)g, (void)h;                    \
        return body;                                                                               \
    }

static VkResult injected(unsigned where)
{
    const fault *struck = fault_at(POINT_CALL | where);
    return struck ? (VkResult)struck->result : VK_SUCCESS;
}

// `call` is made only if no fault strikes.
#define UNLESS_FAULT(where, call) ((result = injected(where)) ? result : (call))
static _Thread_local VkResult result;

static VkResult count_made(VkResult made)
{
    live_objects += made == VK_SUCCESS;
    return made;
}

static VkResult count_gone(word handle)
{
    live_objects -= handle != 0;
    return VK_SUCCESS;
}

#define DEFINE_CALL(name) DEFINE(name, UNLESS_FAULT(0, PASS(name)))
#define DEFINE_QUEUE_CALL(name) DEFINE(name, UNLESS_FAULT(POINT_QUEUE, PASS(name)))
// The real work always ends, lest the library rightly free memory that lavapipe still uses.
#define DEFINE_WAIT(name) DEFINE(name, (PASS(name), injected(POINT_QUEUE)))
#define DEFINE_PAIR(make, unmake)                                                                  \
    DEFINE(make, count_made(UNLESS_FAULT(0, PASS(make))))                                          \
    DEFINE(unmake, (PASS(unmake), count_gone(b)))
#define DEFINE_OBJECT(name) DEFINE_PAIR(Create##name, Destroy##name)
// Before Vulkan 1.3, a pipeline that is kept needs its layouts.
#define DEFINE_LAYOUT(name)                                                                        \
    DEFINE(Create##name, count_made(UNLESS_FAULT(0, PASS(Create##name))))                          \
    DEFINE(Destroy##name, ((void)real_Destroy##name, count_gone(b)))

CALLS(DEFINE_CALL)
QUEUE_CALLS(DEFINE_QUEUE_CALL)
WAITS(DEFINE_WAIT)
OBJECTS(DEFINE_OBJECT)
LAYOUTS(DEFINE_LAYOUT)
DEFINE_PAIR(AllocateMemory, FreeMemory)

// Always saying "not yet" keeps the number of calls the same.
DEFINE(GetFenceStatus, UNLESS_FAULT(POINT_QUEUE, ((void)real_GetFenceStatus, VK_NOT_READY)))

// What is made once -------------------------------------------------------------------------------

static struct {
    uint64_t key;
    word handle;
} kept[1 << 14];
static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;

// `out` is the one of the arguments that points to the handle.
static VkResult make_once(uint64_t key, word out, any_call make, ARGUMENTS)
{
    word *handle = (word *)out;  // NOLINT(performance-no-int-to-ptr)
    pthread_mutex_lock(&kept_lock);
    size_t slot = key % PUM_COUNT_OF(kept);
    while (kept[slot].handle && kept[slot].key != key)
        slot = (slot + 1) % PUM_COUNT_OF(kept);
    require(kept[slot].handle || make(a, b, c, d, e, f, g, h) == VK_SUCCESS,
            "the real driver fails");
    kept[slot].key = key;
    kept[slot].handle = *handle = kept[slot].handle ? kept[slot].handle : *handle;
    pthread_mutex_unlock(&kept_lock);
    return count_made(VK_SUCCESS);
}

static uint64_t key_of_module(word argument)
{
    const VkShaderModuleCreateInfo *info = (void *)argument;  // NOLINT(performance-no-int-to-ptr)
    return pum_hash_bytes((pum_hash){0}, info->pCode, info->codeSize).low;
}

static uint64_t key_of_pipeline(word argument)
{
    const VkComputePipelineCreateInfo *info =
        (void *)argument;  // NOLINT(performance-no-int-to-ptr)
    return pum_hash_bytes((pum_hash){info->flags}, &info->stage.module, sizeof(VkShaderModule)).low;
}

#define DEFINE_KEPT(make, unmake, where, key, out, gone)                                           \
    DEFINE(make, UNLESS_FAULT(where, make_once(key, out, real_##make, a, b, c, d, e, f, g, h)))    \
    DEFINE(unmake, ((void)real_##unmake, count_gone(gone)))

DEFINE_KEPT(CreateInstance, DestroyInstance, 0, 1, c, a)
DEFINE_KEPT(CreateDevice, DestroyDevice, 0, 2, d, a)
DEFINE_KEPT(CreateShaderModule, DestroyShaderModule, 0, key_of_module(b), d, b)
DEFINE_KEPT(CreateComputePipelines, DestroyPipeline, POINT_PIPELINE, key_of_pipeline(d), f, b)

// Finding functions -------------------------------------------------------------------------------

#define ROW(name) {"vk" #name, &real_##name, own_##name},
#define OBJECT_ROWS(name) ROW(Create##name) ROW(Destroy##name)

static const struct {
    const char *name;
    any_call *real, own;
} table[] = {
    // clang-format off
    CALLS(ROW) QUEUE_CALLS(ROW) WAITS(ROW) OBJECTS(OBJECT_ROWS) LAYOUTS(OBJECT_ROWS)
    OBJECT_ROWS(Instance) OBJECT_ROWS(Device) OBJECT_ROWS(ShaderModule) ROW(CreateComputePipelines)
    ROW(DestroyPipeline) ROW(AllocateMemory) ROW(FreeMemory) ROW(GetFenceStatus)
    // clang-format on
};

static PFN_vkGetInstanceProcAddr find_in_instance;
static PFN_vkGetDeviceProcAddr find_in_device;

static PFN_vkVoidFunction intercept(const char *name, PFN_vkVoidFunction real)
{
    for (size_t i = 0; real && i < PUM_COUNT_OF(table); i++) {
        if (strcmp(name, table[i].name) == 0) {
            *table[i].real = (any_call)real;
            return (PFN_vkVoidFunction)table[i].own;
        }
    }
    return real;
}

static PFN_vkVoidFunction get_device_function(VkDevice device, const char *name)
{
    return intercept(name, find_in_device(device, name));
}

static PFN_vkVoidFunction get_instance_function(VkInstance instance, const char *name)
{
    PFN_vkVoidFunction real = find_in_instance(instance, name);
    if (strcmp(name, "vkGetDeviceProcAddr") != 0)
        return intercept(name, real);
    find_in_device = (PFN_vkGetDeviceProcAddr)real;
    return (PFN_vkVoidFunction)get_device_function;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
__typeof__(pum_library_find) __real_pum_library_find, __wrap_pum_library_find;
__typeof__(pum_library_close) __wrap_pum_library_close;

pum_function __wrap_pum_library_find(pum_library *library, const char *symbol)
{
    pum_function real = __real_pum_library_find(library, symbol);
    if (!real || strcmp(symbol, "vkGetInstanceProcAddr") != 0)
        return real;
    find_in_instance = (PFN_vkGetInstanceProcAddr)real;
    return (pum_function)get_instance_function;
}

// The loader stays, with all that is kept.
void __wrap_pum_library_close(pum_library *library)
{
    (void)library;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
