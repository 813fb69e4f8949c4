// Pumice on an application's own Vulkan device, among that application's own work.

#include "api/workshop.h"
#include "base/library.h"
#include "gpu/vulkan/functions.h"

#include <pumice/vulkan.h>

static const uint32_t count_code[] = {
#include "count.comp.inc"
};
static const uint32_t sample_code[] = {
#include "sample.comp.inc"
};
static const uint32_t wide_code[] = {
#include "wide_vk13.comp.inc"
};

// The application ---------------------------------------------------------------------------------

typedef struct app {
    pum_library *loader;
    pum_vulkan_options vk;
    VkDeviceQueueCreateInfo queue_info;
    VkDeviceCreateInfo info;
    VkQueue queue;
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkDeviceMemory memories[4];
    int memory_count;
    int locks, unlocks;
} app;

#define CALL(a, name) ((PFN_vk##name)(a)->vk.get_proc_addr((a)->vk.instance, "vk" #name))
#define VK(call) assert_int_equal(call, VK_SUCCESS)

static void lock(void *user)
{
    ((app *)user)->locks++;
}

static void unlock(void *user)
{
    app *a = user;
    assert_int_equal(++a->unlocks, a->locks);
}

// Goes as far as the description of its device.
static void app_start(app *a, uint32_t version)
{
    static const float priority = 1;
    *a = (app){pum_library_open(pum_library_vulkan_names()[0])};
    assert_non_null(a->loader);
    a->vk =
        (pum_vulkan_options){sizeof a->vk, .api_version = version, .lock_queue = lock, unlock, a};
    a->vk.get_proc_addr =
        (PFN_vkGetInstanceProcAddr)pum_library_find(a->loader, "vkGetInstanceProcAddr");
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = version};
    VkInstanceCreateInfo instance = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, NULL, 0, &application};
    VK(CALL(a, CreateInstance)(&instance, NULL, &a->vk.instance));
    uint32_t count = 1;
    assert_true(CALL(a, EnumeratePhysicalDevices)(a->vk.instance, &count, &a->vk.physical_device) >=
                0);
    a->queue_info = (VkDeviceQueueCreateInfo){VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                              .queueCount = 1, &priority};
    a->info =
        (VkDeviceCreateInfo){VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, NULL, 0, 1, &a->queue_info};
    a->vk.create_info = &a->info;
}

static workshop app_open(app *a, bool with_features)
{
    workshop w = {0};
    pum_vulkan_features *features = NULL;
    if (with_features)
        OK(&w, pum_vulkan_add_features(&a->vk, &a->info, &w.error, &features));
    VK(CALL(a, CreateDevice)(a->vk.physical_device, &a->info, NULL, &a->vk.device));
    pum_device_options options = {sizeof options, .cache = "off"};
    OK(&w, pum_vulkan_open_device(&a->vk, &options, &w.error, &w.device));
    pum_vulkan_release_features(features);

    CALL(a, GetDeviceQueue)(a->vk.device, 0, 0, &a->queue);
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    VK(CALL(a, CreateCommandPool)(a->vk.device, &pool, NULL, &a->pool));
    VkCommandBufferAllocateInfo commands = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL,
                                            a->pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    VK(CALL(a, AllocateCommandBuffers)(a->vk.device, &commands, &a->commands));
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VK(CALL(a, BeginCommandBuffer)(a->commands, &begin));
    return workshop_on(w.device);
}

static void app_submit(const app *a, const VkSemaphore *wait)
{
    VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VkSubmitInfo info = {
        VK_STRUCTURE_TYPE_SUBMIT_INFO, NULL, wait != NULL, wait, &stage, 1, &a->commands};
    VK(CALL(a, EndCommandBuffer)(a->commands));
    VK(CALL(a, QueueSubmit)(a->queue, 1, &info, VK_NULL_HANDLE));
}

static void app_close(app *a)
{
    for (int i = 0; i < a->memory_count; i++)
        CALL(a, FreeMemory)(a->vk.device, a->memories[i], NULL);
    CALL(a, DestroyCommandPool)(a->vk.device, a->pool, NULL);
    CALL(a, DestroyDevice)(a->vk.device, NULL);
    CALL(a, DestroyInstance)(a->vk.instance, NULL);
    pum_library_close(a->loader);
}

static VkDeviceMemory app_allocate(app *a, VkMemoryRequirements needs, VkMemoryPropertyFlags flags)
{
    VkPhysicalDeviceMemoryProperties memory;
    CALL(a, GetPhysicalDeviceMemoryProperties)(a->vk.physical_device, &memory);
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size};
    while (!(needs.memoryTypeBits >> info.memoryTypeIndex & 1) ||
           (~memory.memoryTypes[info.memoryTypeIndex].propertyFlags & flags))
        assert_true(++info.memoryTypeIndex < memory.memoryTypeCount);
    VK(CALL(a, AllocateMemory)(a->vk.device, &info, NULL, &a->memories[a->memory_count]));
    return a->memories[a->memory_count++];
}

typedef struct mapped {
    VkBuffer handle;
    void *data;
    pum_buffer *wrapped;
} mapped;

static mapped app_buffer(app *a, workshop *w, uint64_t bytes, VkBufferUsageFlags usage)
{
    mapped m;
    VkMemoryRequirements needs;
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, NULL, 0, bytes, usage};
    VK(CALL(a, CreateBuffer)(a->vk.device, &info, NULL, &m.handle));
    CALL(a, GetBufferMemoryRequirements)(a->vk.device, m.handle, &needs);
    VkDeviceMemory memory = app_allocate(a, needs, VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    VK(CALL(a, BindBufferMemory)(a->vk.device, m.handle, memory, 0));
    VK(CALL(a, MapMemory)(a->vk.device, memory, 0, VK_WHOLE_SIZE, 0, &m.data));
    pum_vulkan_buffer_options options = {sizeof options, m.handle, bytes, usage};
    OK(w, pum_vulkan_wrap_buffer(w->device, &options, &w->error, &m.wrapped));
    w->buffers[w->buffer_count++] = m.wrapped;
    return m;
}

static VkSemaphore app_semaphore(const app *a, VkSemaphoreType type)
{
    VkSemaphore semaphore;
    VkSemaphoreTypeCreateInfo kind = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, NULL, type};
    VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &kind};
    VK(CALL(a, CreateSemaphore)(a->vk.device, &info, NULL, &semaphore));
    return semaphore;
}

#define COPIES (VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT)
#define ANY_USAGE (COPIES | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT)

// Tests -------------------------------------------------------------------------------------------

static void a_device_without_any_feature_runs_a_model_on_its_buffers(void **state)
{
    (void)state;
    enum { HEIGHT = 4, WIDTH = 6, PLANE_BYTES = HEIGHT * WIDTH * 4 };
    app a;
    app_start(&a, VK_API_VERSION_1_3);
    workshop w = app_open(&a, false);
    const pum_device_info *info = pum_device_get_info(w.device);
    assert_true(!info->matrices && info->subgroup_size == 0);
    assert_ptr_equal(pum_vulkan_get_handles(w.device)->queue, a.queue);
    assert_refused(
        &w, pum_shader_create(w.device, wide_code, sizeof wide_code, NULL, &w.error, w.shaders),
        PUM_UNSUPPORTED, all_are_masked() ? "--target-env" : "feature");
    assert_refused(
        &w,
        pum_vulkan_create_shared_buffer(w.device, PUM_VULKAN_OPAQUE_FD, 16, &w.error, w.buffers),
        PUM_UNSUPPORTED, "VK_KHR_external_memory_fd");

    // The one can only be bound, and the other only be copied.
    client oracle = client_open("cpu", NULL, conv_model, NULL);
    mapped in = app_buffer(&a, &w, 3 * PLANE_BYTES, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    mapped out = app_buffer(&a, &w, 5 * PLANE_BYTES, COPIES);
    pum_argument input = {"data", {PUM_FLOAT32, 3, {3, HEIGHT, WIDTH}, .buffer = in.wrapped}};
    pum_argument output = {"out", {.buffer = out.wrapped}};
    pum_model_call call = {sizeof call, &input, &output, 1, 1, PUM_PRECISION_FP32};
    OK(&w, pum_list_add_model(w.list, oracle.model, &call, &w.error));
    assert_refused(&w, pum_buffer_read(in.wrapped, 0, &a.locks, 4, &w.error), PUM_BAD_INPUT,
                   "without the usage to be copied from");
    memcpy(in.data, some_floats(3), 3 * PLANE_BYTES);
    OK(&w, pum_list_run(w.list, &w.error));
    pum_tensor expected = client_run(&oracle, HEIGHT, WIDTH, 3);
    pum_tensor got = {PUM_FLOAT32, 3, {5, HEIGHT, WIDTH}, out.data};
    assert_true(largest_difference(&got, &expected) < 1e-5);

    client own = {w.device, oracle.model};
    client_start(&own, NULL);
    got = client_run(&own, HEIGHT, WIDTH, 3);
    assert_true(largest_difference(&got, &expected) < 1e-5);
    assert_true(a.locks >= 2 && a.unlocks == a.locks);
    pum_session_release(own.session);
    client_close(&oracle);
    workshop_close(&w);
    CALL(&a, DestroyBuffer)(a.vk.device, in.handle, NULL);
    CALL(&a, DestroyBuffer)(a.vk.device, out.handle, NULL);
    app_close(&a);
}

// The validation layer objects to a feature that stands in two structs, and to a double extension.
static void features_join_those_of_the_application(void **state)
{
    (void)state;
    skip_if_all_are_masked();
    pum_device *ours = open_device("vulkan", NULL);
    for (int form = 0; form < 2; form++) {
        app a;
        app_start(&a, VK_API_VERSION_1_3);
        static const VkPhysicalDeviceFeatures constant = {.robustBufferAccess = VK_TRUE};
        VkPhysicalDeviceVulkan12Features version = {
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .hostQueryReset = VK_TRUE};
        VkPhysicalDeviceFeatures2 core = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &version};
        a.info.pNext = form ? (void *)&core : (void *)&version;
        a.info.pEnabledFeatures = form ? NULL : &constant;
        a.info.enabledExtensionCount = 1;
        a.info.ppEnabledExtensionNames = (const char *[]){"VK_KHR_push_descriptor"};

        workshop w = {0};
        pum_vulkan_features *features;
        OK(&w, pum_vulkan_add_features(&a.vk, &a.info, &w.error, &features));
        assert_true(version.hostQueryReset && version.shaderInt8);
        assert_true(form ? core.features.shaderInt64 && !a.info.pEnabledFeatures
                         : a.info.pEnabledFeatures->shaderInt64 &&
                               a.info.pEnabledFeatures->robustBufferAccess);
        for (uint32_t i = 1; i < a.info.enabledExtensionCount; i++)
            assert_string_not_equal(a.info.ppEnabledExtensionNames[i], "VK_KHR_push_descriptor");
        w = app_open(&a, false);
        a.vk.queue_index = 1;
        pum_device *none;
        assert_refused(&w, pum_vulkan_open_device(&a.vk, NULL, &w.error, &none), PUM_BAD_ARGUMENT,
                       "no queue 1 in family 0");
        pum_vulkan_release_features(features);

        const pum_device_info *got = pum_device_get_info(w.device),
                              *best = pum_device_get_info(ours);
        assert_true(got->matrices == best->matrices && got->subgroup_size == best->subgroup_size);
        SHADER(&w, wide_code);
        workshop_close(&w);
        app_close(&a);
    }
    pum_device_release(ours);
}

// Its struct excludes that of robust pipelines, and must agree with the extension for pushing.
static void features_join_those_of_vulkan_1_4(void **state)
{
    (void)state;
    const uint32_t vulkan_1_4 = VK_MAKE_API_VERSION(0, 1, 4, 0);
    app a;
    app_start(&a, vulkan_1_4);
    VkPhysicalDeviceProperties properties;
    CALL(&a, GetPhysicalDeviceProperties)(a.vk.physical_device, &properties);
    VkPhysicalDeviceVulkan14Features version = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_4_FEATURES};
    a.info.pNext = properties.apiVersion >= vulkan_1_4 ? &version : NULL;
    workshop w = app_open(&a, true);
    workshop_close(&w);
    app_close(&a);
    if (properties.apiVersion < vulkan_1_4)
        skip();
    assert_true(version.pipelineRobustness && version.pushDescriptor && !version.hostImageCopy);
}

static void a_list_waits_for_and_signals_semaphores(void **state)
{
    (void)state;
    app a;
    app_start(&a, VK_API_VERSION_1_2);
    workshop w = app_open(&a, true);
    mapped numbers = app_buffer(&a, &w, 16, ANY_USAGE), copy = app_buffer(&a, &w, 16, COPIES);
    pum_array array = {PUM_INT32, 1, {4}, .buffer = numbers.wrapped};
    OK(&w, pum_list_add_dispatch(w.list, SHADER(&w, count_code), DISPATCH({"numbers", array}),
                                 &w.error));

    VkSemaphore timeline = app_semaphore(&a, VK_SEMAPHORE_TYPE_TIMELINE);
    VkSemaphore binary = app_semaphore(&a, VK_SEMAPHORE_TYPE_BINARY);
    const pum_vulkan_semaphore wait = {timeline, 5}, signals[] = {{timeline, 9}, {binary}};
    pum_vulkan_submit_options options = {sizeof options, &wait, signals, 1, 2};
    OK(&w, pum_vulkan_submit(w.list, &options, &w.error));
    assert_int_equal(pum_list_poll(w.list, &w.error), PUM_PENDING);
    memcpy(numbers.data, (int32_t[]){10, 20, 30, 40}, 16);
    VkSemaphoreSignalInfo go = {VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, NULL, timeline, 5};
    VK(CALL(&a, SignalSemaphore)(a.vk.device, &go));

    CALL(&a, CmdCopyBuffer)(a.commands, numbers.handle, copy.handle, 1, &(VkBufferCopy){0, 0, 16});
    app_submit(&a, &binary);
    VK(CALL(&a, QueueWaitIdle)(a.queue));
    assert_memory_equal(copy.data, ((int32_t[]){11, 21, 31, 41}), 16);
    uint64_t value;
    VK(CALL(&a, GetSemaphoreCounterValue)(a.vk.device, timeline, &value));
    assert_int_equal(value, 9);
    OK(&w, pum_list_wait(w.list, &w.error));
    options.wait_count = PUM_VULKAN_MAX_SEMAPHORES + 1;
    assert_refused(&w, pum_vulkan_submit(w.list, &options, &w.error), PUM_BAD_ARGUMENT, "too many");

    workshop_close(&w);
    CALL(&a, DestroySemaphore)(a.vk.device, timeline, NULL);
    CALL(&a, DestroySemaphore)(a.vk.device, binary, NULL);
    CALL(&a, DestroyBuffer)(a.vk.device, numbers.handle, NULL);
    CALL(&a, DestroyBuffer)(a.vk.device, copy.handle, NULL);
    app_close(&a);
}

static void a_list_stands_among_the_applications_commands(void **state)
{
    (void)state;
    app a;
    app_start(&a, VK_API_VERSION_1_1);
    workshop w = app_open(&a, true);
    mapped copy = app_buffer(&a, &w, 16, COPIES);
    pum_array array = {PUM_INT32, 1, {4}, .buffer = some_buffer(&w, NULL, 16)};
    float floats[4] = {0};
    OK(&w, pum_list_add_dispatch(w.list, SHADER(&w, count_code), DISPATCH({"numbers", array}),
                                 &w.error));
    OK(&w, pum_list_add_cast(w.list, &array, (pum_array[]){HOST(PUM_FLOAT32, floats)}, &w.error));
    OK(&w, pum_list_prepare(w.list, &w.error));
    assert_refused(&w, pum_vulkan_collect(w.list, &w.error), PUM_BAD_ARGUMENT,
                   "nothing to collect");

    VkBuffer numbers = pum_vulkan_get_buffer(array.buffer);
    CALL(&a, CmdFillBuffer)(a.commands, numbers, 0, 16, 40);
    OK(&w, pum_vulkan_record(w.list, a.commands, &w.error));
    OK(&w, pum_vulkan_record(w.list, a.commands, &w.error));
    CALL(&a, CmdCopyBuffer)(a.commands, numbers, copy.handle, 1, &(VkBufferCopy){0, 0, 16});
    app_submit(&a, NULL);
    VK(CALL(&a, QueueWaitIdle)(a.queue));
    OK(&w, pum_vulkan_collect(w.list, &w.error));
    assert_int_equal(a.locks, 0);
    assert_int_equal(((int32_t *)copy.data)[3], 42);
    assert_float_equal(floats[3], 42, 0);

    workshop_close(&w);
    CALL(&a, DestroyBuffer)(a.vk.device, copy.handle, NULL);
    app_close(&a);
}

// Records the filling of a 4 x 2 frame in NV12, from luma and then chroma in `planes`.
static VkImage app_frame(app *a, VkBuffer planes)
{
    VkImage image;
    VkMemoryRequirements needs;
    VkImageCreateInfo info = {VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                              NULL,
                              0,
                              VK_IMAGE_TYPE_2D,
                              VK_FORMAT_G8_B8R8_2PLANE_420_UNORM,
                              {4, 2, 1},
                              1,
                              1,
                              VK_SAMPLE_COUNT_1_BIT,
                              VK_IMAGE_TILING_OPTIMAL,
                              VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
    VK(CALL(a, CreateImage)(a->vk.device, &info, NULL, &image));
    CALL(a, GetImageMemoryRequirements)(a->vk.device, image, &needs);
    VK(CALL(a, BindImageMemory)(a->vk.device, image, app_allocate(a, needs, 0), 0));
    VkImageMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
        .newLayout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL,
        .image = image,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1},
    };
    const VkBufferImageCopy regions[] = {
        {0, .imageSubresource = {VK_IMAGE_ASPECT_PLANE_0_BIT, 0, 0, 1}, .imageExtent = {4, 2, 1}},
        {8, .imageSubresource = {VK_IMAGE_ASPECT_PLANE_1_BIT, 0, 0, 1}, .imageExtent = {2, 1, 1}},
    };
    CALL(a, CmdPipelineBarrier)
    (a->commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 0,
     NULL, 1, &barrier);
    CALL(a, CmdCopyBufferToImage)(a->commands, planes, image, barrier.newLayout, 2, regions);
    return image;
}

static void a_ycbcr_image_is_sampled_as_rgb(void **state)
{
    (void)state;
    skip_if_all_are_masked();
    app a;
    app_start(&a, VK_API_VERSION_1_1);
    workshop w = app_open(&a, true);
    const uint8_t planes[] = {90, 100, 110, 120, 130, 140, 150, 160, 100, 170, 150, 110};
    mapped staging = app_buffer(&a, &w, sizeof planes, COPIES);
    memcpy(staging.data, planes, sizeof planes);
    VkSamplerYcbcrConversionCreateInfo ycbcr = {
        .sType = VK_STRUCTURE_TYPE_SAMPLER_YCBCR_CONVERSION_CREATE_INFO,
        .format = VK_FORMAT_G8_B8R8_2PLANE_420_UNORM,
        .ycbcrModel = VK_SAMPLER_YCBCR_MODEL_CONVERSION_YCBCR_601,
        .xChromaOffset = VK_CHROMA_LOCATION_COSITED_EVEN,
        .yChromaOffset = VK_CHROMA_LOCATION_COSITED_EVEN,
    };
    pum_vulkan_image_options options = {sizeof options,
                                        app_frame(&a, staging.handle),
                                        ycbcr.format,
                                        4,
                                        2,
                                        .usage = VK_IMAGE_USAGE_SAMPLED_BIT,
                                        VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL};
    app_submit(&a, NULL);  // No wait: the list follows it on the queue.
    assert_refused(&w, pum_vulkan_wrap_image(w.device, &options, &w.error, &w.images[1]),
                   PUM_UNSUPPORTED, "no YCbCr conversion");
    options.ycbcr = &ycbcr;
    OK(&w, pum_vulkan_wrap_image(w.device, &options, &w.error, &w.images[1]));
    assert_true(pum_vulkan_get_image(w.images[1]) == options.image);

    float rgba[8][4];
    pum_array frame = {.image = w.images[1]}, host = {PUM_FLOAT32, 3, {2, 4, 4}, rgba};
    pum_array target = {.image = some_image(&w, PUM_TEXEL_RGBA32_FLOAT, 4, 2)};
    assert_refused(&w, pum_list_add_cast(w.list, &frame, &host, &w.error), PUM_UNSUPPORTED,
                   "with a shader");
    assert_refused(&w, pum_list_add_copy(w.list, &frame, &host, NULL, &w.error), PUM_BAD_INPUT,
                   "YCbCr");
    OK(&w, pum_list_add_dispatch(w.list, SHADER(&w, sample_code),
                                 DISPATCH({"source", frame}, {"target", target}), &w.error));
    add_copy(&w, target, host);
    OK(&w, pum_list_run(w.list, &w.error));
    for (int i = 0; i < 8; i += 2) {  // Where the chroma samples lie; by BT.601, in the full range.
        const uint8_t *chroma = planes + 8 + (i & 2);
        double y = planes[i], blue = chroma[0] - 128, red = chroma[1] - 128;
        assert_float_equal(rgba[i][0] * 255, y + 1.402 * red, 1);
        assert_float_equal(rgba[i][1] * 255, y - 0.344136 * blue - 0.714136 * red, 1);
        assert_float_equal(rgba[i][2] * 255, y + 1.772 * blue, 1);
    }
    workshop_close(&w);
    CALL(&a, DestroyImage)(a.vk.device, options.image, NULL);
    CALL(&a, DestroyBuffer)(a.vk.device, staging.handle, NULL);
    app_close(&a);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_device_without_any_feature_runs_a_model_on_its_buffers),
        cmocka_unit_test(features_join_those_of_the_application),
        cmocka_unit_test(features_join_those_of_vulkan_1_4),
        cmocka_unit_test(a_list_waits_for_and_signals_semaphores),
        cmocka_unit_test(a_list_stands_among_the_applications_commands),
        cmocka_unit_test(a_ycbcr_image_is_sampled_as_rgb),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
