// A program with a Vulkan device of its own. In one command buffer and one submission, it uploads a
// frame, has Pumice take that through a shader, an upscaler and a second shader, and reads it back.
// docs/vulkan.md tells how to build it.
//
//     upscale MODEL IN.ppm OUT.ppm

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <pumice/vulkan.h>

static const uint32_t expose_code[] = {
#include "expose.comp.inc"
};
static const uint32_t vignette_code[] = {
#include "vignette.comp.inc"
};

static pum_error error;

static void require(bool holds, const char *problem)
{
    if (holds)
        return;
    fprintf(stderr, "upscale: %s\n", problem);
    exit(1);
}

#define VK(call) require((call) == VK_SUCCESS, #call " failed")
#define PUM(call) require((call) == PUM_OK, error.message)

// The program's own Vulkan ------------------------------------------------------------------------

// An RGBA8 image, and a mapped buffer for its texels.
typedef struct picture {
    uint32_t width, height;
    VkImageUsageFlags usage;
    VkImage image;
    VkBuffer buffer;
    VkDeviceMemory image_memory, buffer_memory;
    uint8_t *texels;
} picture;

// Pumice's options double as this program's handles.
static void start_vulkan(pum_vulkan_options *vk, pum_device **device)
{
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .apiVersion = vk->api_version};
    VkInstanceCreateInfo instance = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .pApplicationInfo = &application};
    VK(vkCreateInstance(&instance, NULL, &vk->instance));
    uint32_t count = 1;
    require(vkEnumeratePhysicalDevices(vk->instance, &count, &vk->physical_device) >= 0 && count,
            "Vulkan finds no device");
    VkQueueFamilyProperties families[8];
    count = 8;
    vkGetPhysicalDeviceQueueFamilyProperties(vk->physical_device, &count, families);
    while (vk->queue_family < count &&
           !(families[vk->queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT))
        vk->queue_family++;
    require(vk->queue_family < count, "the device cannot compute");

    VkDeviceQueueCreateInfo queue = {
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, NULL, 0, vk->queue_family, 1, &(float){1}};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, NULL, 0, 1, &queue};
    pum_vulkan_features *features;
    PUM(pum_vulkan_add_features(vk, &info, &error, &features));
    VK(vkCreateDevice(vk->physical_device, &info, NULL, &vk->device));
    pum_vulkan_options options = *vk;
    options.create_info = &info;
    PUM(pum_vulkan_open_device(&options, NULL, &error, device));
    pum_vulkan_release_features(features);
}

static VkDeviceMemory allocate(const pum_vulkan_options *vk, VkMemoryRequirements needs,
                               VkMemoryPropertyFlags flags)
{
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(vk->physical_device, &memory);
    uint32_t type = 0;
    while (type < memory.memoryTypeCount && (!(needs.memoryTypeBits >> type & 1) ||
                                             (~memory.memoryTypes[type].propertyFlags & flags)))
        type++;
    require(type < memory.memoryTypeCount, "the device has no suitable memory");
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size, type};
    VkDeviceMemory allocation;
    VK(vkAllocateMemory(vk->device, &info, NULL, &allocation));
    return allocation;
}

static picture create_picture(const pum_vulkan_options *vk, uint32_t width, uint32_t height,
                              VkImageUsageFlags usage)
{
    picture p = {width, height, usage};
    VkMemoryRequirements needs;
    VkImageCreateInfo image = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = VK_FORMAT_R8G8B8A8_UNORM,
        .extent = {width, height, 1},
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = usage,
    };
    VK(vkCreateImage(vk->device, &image, NULL, &p.image));
    vkGetImageMemoryRequirements(vk->device, p.image, &needs);
    p.image_memory = allocate(vk, needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    VK(vkBindImageMemory(vk->device, p.image, p.image_memory, 0));

    VkBufferCreateInfo buffer = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = (VkDeviceSize)width * height * 4,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    };
    VK(vkCreateBuffer(vk->device, &buffer, NULL, &p.buffer));
    vkGetBufferMemoryRequirements(vk->device, p.buffer, &needs);
    p.buffer_memory = allocate(
        vk, needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    VK(vkBindBufferMemory(vk->device, p.buffer, p.buffer_memory, 0));
    void *texels;
    VK(vkMapMemory(vk->device, p.buffer_memory, 0, VK_WHOLE_SIZE, 0, &texels));
    p.texels = texels;
    return p;
}

static void destroy_picture(const pum_vulkan_options *vk, const picture *p)
{
    vkDestroyImage(vk->device, p->image, NULL);
    vkDestroyBuffer(vk->device, p->buffer, NULL);
    vkFreeMemory(vk->device, p->image_memory, NULL);
    vkFreeMemory(vk->device, p->buffer_memory, NULL);
}

static VkBufferImageCopy whole(const picture *p)
{
    return (VkBufferImageCopy){.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                               .imageExtent = {p->width, p->height, 1}};
}

// The list brings the barriers and the changes of layout between its work and ours.
static void record(VkCommandBuffer commands, const picture *frame, pum_list *list,
                   const picture *screen)
{
    VkImageMemoryBarrier to_fill = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
        .newLayout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL,
        .image = frame->image,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1},
    };
    VkMemoryBarrier to_host = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_TRANSFER_WRITE_BIT,
                               VK_ACCESS_HOST_READ_BIT};
    VkBufferImageCopy in = whole(frame), out = whole(screen);
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};

    VK(vkBeginCommandBuffer(commands, &begin));
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT,
                         VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 0, NULL, 1, &to_fill);
    vkCmdCopyBufferToImage(commands, frame->buffer, frame->image, to_fill.newLayout, 1, &in);
    PUM(pum_vulkan_record(list, commands, &error));
    vkCmdCopyImageToBuffer(commands, screen->image, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL,
                           screen->buffer, 1, &out);
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         &to_host, 0, NULL, 0, NULL);
    VK(vkEndCommandBuffer(commands));
}

static void render(const pum_vulkan_options *vk, const picture *frame, pum_list *list,
                   const picture *screen)
{
    VkCommandPool pool;
    VkCommandPoolCreateInfo pool_info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                         .queueFamilyIndex = vk->queue_family};
    VK(vkCreateCommandPool(vk->device, &pool_info, NULL, &pool));
    VkCommandBuffer commands;
    VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL, pool,
                                        VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    VK(vkAllocateCommandBuffers(vk->device, &info, &commands));
    record(commands, frame, list, screen);

    VkQueue queue;
    vkGetDeviceQueue(vk->device, vk->queue_family, vk->queue_index, &queue);
    VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, &commands};
    VK(vkQueueSubmit(queue, 1, &submit, VK_NULL_HANDLE));
    VK(vkQueueWaitIdle(queue));
    PUM(pum_vulkan_collect(list, &error));
    vkDestroyCommandPool(vk->device, pool, NULL);
}

// Pumice's part -----------------------------------------------------------------------------------

static pum_image *wrap(pum_device *device, const picture *p, VkImageLayout before,
                       VkImageLayout after)
{
    pum_vulkan_image_options options = {
        .size = sizeof options,
        .image = p->image,
        .format = VK_FORMAT_R8G8B8A8_UNORM,
        .width = p->width,
        .height = p->height,
        .usage = p->usage,
        .layout = before,
        .final_layout = after,
    };
    pum_image *image;
    PUM(pum_vulkan_wrap_image(device, &options, &error, &image));
    return image;
}

static pum_image *create_halves(pum_device *device, const picture *like)
{
    pum_image_options options = {sizeof options, PUM_TEXEL_RGBA16_FLOAT, like->width, like->height};
    pum_image *image;
    PUM(pum_image_create(device, &options, &error, &image));
    return image;
}

static void add_shader(pum_list *list, pum_device *device, const uint32_t *code, size_t bytes,
                       const pum_argument *arguments, size_t count)
{
    pum_shader *shader;
    pum_dispatch dispatch = {sizeof dispatch, arguments, count};
    PUM(pum_shader_create(device, code, bytes, NULL, &error, &shader));
    PUM(pum_list_add_dispatch(list, shader, &dispatch, &error));
    pum_shader_release(shader);  // The list keeps what it needs.
}

// Creates `screen` too, since the model decides its size.
static pum_list *build_list(const pum_vulkan_options *vk, pum_device *device, pum_model *model,
                            const picture *frame, picture *screen)
{
    pum_argument input = {pum_model_get_value(model, PUM_INPUTS, 0)->name,
                          {PUM_FLOAT32, 3, {3, frame->height, frame->width}}};
    pum_argument output = {pum_model_get_value(model, PUM_OUTPUTS, 0)->name};
    pum_model_call call = {sizeof call, &input, &output, 1, 1};
    PUM(pum_model_infer_outputs(model, &call, &error, &output.array));
    require(output.array.rank == 3, "the model gives no picture");
    *screen = create_picture(vk, (uint32_t)output.array.shape[2], (uint32_t)output.array.shape[1],
                             VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT);

    pum_image *images[] = {
        wrap(device, frame, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, VK_IMAGE_LAYOUT_UNDEFINED),
        input.array.image = create_halves(device, frame),
        output.array.image = create_halves(device, screen),
        wrap(device, screen, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL),
    };
    pum_sampler *sampler;
    PUM(pum_sampler_create(device, NULL, &error, &sampler));
    const pum_argument before[] = {
        {"exposure", {PUM_FLOAT32, .data = &(float){0.875F}}},
        {"frame", {.image = images[0]}, sampler},
        {"exposed", {.image = images[1]}},
    };
    const pum_argument after[] = {
        {"upscaled", {.image = images[2]}},
        {"screen", {.image = images[3]}},
    };

    pum_list *list;
    PUM(pum_list_create(device, NULL, &error, &list));
    add_shader(list, device, expose_code, sizeof expose_code, before, 3);
    PUM(pum_list_add_model(list, model, &call, &error));
    add_shader(list, device, vignette_code, sizeof vignette_code, after, 2);
    pum_sampler_release(sampler);
    for (int i = 0; i < 4; i++)
        pum_image_release(images[i]);
    return list;
}

// Files -------------------------------------------------------------------------------------------

static picture read_frame(const pum_vulkan_options *vk, const char *path)
{
    char lines[3][32] = {{0}}, *rest;
    FILE *file = fopen(path, "rb");
    require(file, "the picture cannot be opened");
    for (int i = 0; i < 3; i++)
        require(fgets(lines[i], sizeof lines[i], file), "the picture is cut short");
    unsigned long width = strtoul(lines[1], &rest, 10), height = strtoul(rest, NULL, 10);
    require(strcmp(lines[0], "P6\n") == 0 && strcmp(lines[2], "255\n") == 0 && width - 1 < 2048 &&
                height - 1 < 2048,
            "the picture must be an 8-bit PPM without comments, of at most 2048 x 2048");
    picture p = create_picture(vk, (uint32_t)width, (uint32_t)height,
                               VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT);
    memset(p.texels, 255, width * height * 4);
    for (size_t i = 0; i < width * height; i++)
        require(fread(p.texels + 4 * i, 3, 1, file) == 1, "the picture is cut short");
    fclose(file);
    return p;
}

static void write_screen(const picture *p, const char *path)
{
    FILE *file = fopen(path, "wb");
    require(file, "the result cannot be written");
    fprintf(file, "P6\n%u %u\n255\n", p->width, p->height);
    for (size_t i = 0; i < (size_t)p->width * p->height; i++)
        fwrite(p->texels + 4 * i, 3, 1, file);
    require(!ferror(file) && fclose(file) == 0, "the result cannot be written");
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: upscale MODEL IN.ppm OUT.ppm");
    pum_model *model;
    PUM(pum_model_load(argv[1], NULL, &error, &model));
    pum_vulkan_options vk = {sizeof vk, .api_version = VK_API_VERSION_1_3};
    pum_device *device;
    start_vulkan(&vk, &device);

    picture frame = read_frame(&vk, argv[2]), screen;
    pum_list *list = build_list(&vk, device, model, &frame, &screen);
    render(&vk, &frame, list, &screen);
    write_screen(&screen, argv[3]);

    pum_list_release(list);
    pum_model_release(model);
    pum_device_release(device);
    destroy_picture(&vk, &frame);
    destroy_picture(&vk, &screen);
    vkDestroyDevice(vk.device, NULL);
    vkDestroyInstance(vk.instance, NULL);
    return 0;
}
