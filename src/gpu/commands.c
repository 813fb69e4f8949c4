// A driver checks nothing, and may lose the device over a small mistake. So all that a command says
// is checked here against what its shader declares and what its images allow.
#include "gpu/commands.h"

#include "base/numbers.h"
#include "gpu/texels.h"

#include <stdio.h>

#define refuse(error, ...) pum_fail(error, PUM_BAD_INPUT, __VA_ARGS__)

pum_binding_label pum_label_binding(const pum_spv_binding *binding)
{
    pum_binding_label label;
    const char *name = binding->name[0]     ? binding->name
                       : binding->member[0] ? binding->member
                                            : binding->block;
    if (name[0])
        snprintf(label.text, sizeof label.text, "%s", name);
    else
        snprintf(label.text, sizeof label.text, "%u:%u", binding->set, binding->number);
    return label;
}

pum_status pum_check_gpu_range(pum_gpu_range range, pum_error *error)
{
    int64_t room = range.buffer ? range.buffer->size : 0;
    if (range.offset < 0 || range.size <= 0 || range.size > room - range.offset)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "%lld bytes at offset %lld are no range of a buffer of %lld",
                        (long long)range.size, (long long)range.offset, (long long)room);
    return PUM_OK;
}

static pum_status check_usage(pum_gpu_range range, pum_buffer_use use, const char *what,
                              pum_error *error)
{
    PUM_TRY(pum_check_gpu_range(range, error));
    if (range.buffer->barred & use)
        return refuse(error, "the buffer was created without the usage to be %s", what);
    return PUM_OK;
}

static const char *format_name(const pum_gpu_image *image)
{
    const pum_texel_info *texel = pum_texel_find(image->options.format);
    return texel ? texel->name : "YCbCr";
}

static pum_status check_use(const pum_gpu_image *image, pum_image_use use, const char *what,
                            pum_error *error)
{
    if (image->uses & use)
        return PUM_OK;
    return refuse(error,
                  "this %s image cannot be %s; the device or the image's usage forbids that, so "
                  "choose another format or usage",
                  format_name(image), what);
}

// Launches ----------------------------------------------------------------------------------------

static pum_status check_buffer(const pum_caps *caps, const pum_launch_limits *limits,
                               const pum_spv_binding *binding, pum_gpu_range range,
                               pum_error *error)
{
    bool uniform = binding->kind == PUM_SPV_UNIFORM_BUFFER;
    int64_t alignment = uniform ? limits->uniform_alignment : limits->storage_alignment;
    int64_t most = uniform ? limits->uniform_bytes : caps->max_binding_bytes;
    int64_t least = binding->size ? binding->size : binding->stride;
    if (!range.buffer)
        return refuse(error, "it needs a buffer or host data");
    if (range.size < least)
        return refuse(error, "it has %lld bytes, and the shader needs at least %lld",
                      (long long)range.size, (long long)least);
    if (range.size > most)
        return refuse(error,
                      "it has %lld bytes, and the device binds at most %lld; split the work into "
                      "several dispatches",
                      (long long)range.size, (long long)most);
    if (range.offset % alignment)
        return refuse(error, "it begins at offset %lld, and the device binds at multiples of %lld",
                      (long long)range.offset, (long long)alignment);
    return uniform ? check_usage(range, PUM_BUFFER_UNIFORM, "a uniform buffer", error)
                   : check_usage(range, PUM_BUFFER_STORAGE, "a storage buffer", error);
}

static pum_status check_image(const pum_spv_binding *binding, const pum_gpu_image *image,
                              pum_error *error)
{
    if (!image)
        return refuse(error, "it needs an image");
    if ((binding->image.dimension == SpvDim3D) != (image->options.depth != 0))
        return refuse(error, "the shader wants an image of %d dimensions",
                      image->options.depth ? 2 : 3);
    const pum_texel_info *texel = pum_texel_find(image->options.format);
    if (!texel && (binding->kind != PUM_SPV_COMBINED_IMAGE || binding->count != 1))
        return refuse(error, "a YCbCr image can only be bound to a single sampler2D");
    pum_dtype dtype = texel ? pum_texel_shader_type(texel) : PUM_FLOAT32;
    if ((int)dtype != binding->dtype)
        return refuse(error, "a %s image gives %s, but the shader declares another type",
                      format_name(image),
                      dtype == PUM_FLOAT32 ? "floats"
                      : dtype == PUM_INT32 ? "signed integers"
                                           : "unsigned integers");
    if (binding->kind != PUM_SPV_STORAGE_IMAGE)
        return check_use(image, PUM_IMAGE_SAMPLE, "sampled", error);

    const pum_texel_info *declared = pum_texel_find_spirv(binding->image.format);
    if (binding->image.format != SpvImageFormatUnknown && declared != texel)
        return refuse(error, "the image is %s, but the shader declares %s", format_name(image),
                      declared ? declared->name : "a format that Pumice does not have");
    if (binding->image.atomic)
        PUM_TRY(check_use(image, PUM_IMAGE_ATOMICS, "changed atomically", error));
    return check_use(image, PUM_IMAGE_STORE, "a storage image", error);
}

// `image` is NULL if the shader is the one to bring the two together.
static pum_status check_sampler(const pum_gpu_sampler *sampler, const pum_gpu_image *image,
                                pum_error *error)
{
    if (image && image->options.format == PUM_TEXEL_OPAQUE)
        return sampler ? refuse(error, "a YCbCr image has its own sampler; give it none") : PUM_OK;
    if (!sampler)
        return refuse(error, "it needs a sampler");
    if (!image)
        return PUM_OK;
    const pum_sampler_options *options = &sampler->options;
    bool bordered = false;
    for (int axis = 0; axis < 3; axis++)
        bordered |= options->wrap[axis] == PUM_SAMPLER_BORDER;
    bool integers = pum_texel_shader_type(pum_texel_find(image->options.format)) != PUM_FLOAT32;
    if (bordered && integers != (options->border % 2 == 1))
        return refuse(error, "a %s image needs a sampler with %s border", format_name(image),
                      integers ? "an integer" : "a float");
    if (options->magnify == PUM_SAMPLER_LINEAR || options->minify == PUM_SAMPLER_LINEAR)
        return check_use(image, PUM_IMAGE_FILTER, "filtered linearly", error);
    return PUM_OK;
}

static pum_status check_argument(const pum_caps *caps, const pum_launch_limits *limits,
                                 const pum_spv_binding *binding, const pum_gpu_argument *argument,
                                 pum_error *error)
{
    switch (binding->kind) {
    case PUM_SPV_STORAGE_BUFFER:
    case PUM_SPV_UNIFORM_BUFFER:
        return check_buffer(caps, limits, binding, argument->range, error);
    case PUM_SPV_SAMPLER:
        return check_sampler(argument->sampler, NULL, error);
    case PUM_SPV_COMBINED_IMAGE:
        PUM_TRY(check_image(binding, argument->image, error));
        return check_sampler(argument->sampler, argument->image, error);
    default:
        return check_image(binding, argument->image, error);
    }
}

static pum_status check_launch(const pum_caps *caps, const pum_launch_limits *limits,
                               const pum_gpu_launch *launch, pum_error *error)
{
    const pum_spv_kernel *kernel = launch->shader->kernel;
    const pum_gpu_argument *argument = launch->arguments;
    for (int i = 0; i < kernel->binding_count; i++) {
        const pum_spv_binding *binding = &kernel->bindings[i];
        for (int64_t n = 0; n < binding->count; n++) {
            pum_status status = check_argument(caps, limits, binding, argument++, error);
            if (status != PUM_OK) {
                pum_error_prefix(error, "binding \"%s\": ", pum_label_binding(binding).text);
                return status;
            }
        }
    }
    for (int axis = 0; axis < 3; axis++)
        if (launch->groups[axis] > limits->groups[axis])
            return refuse(error,
                          "the grid has %u workgroups along %c, and the device allows %lld; use "
                          "larger workgroups, another axis or several dispatches",
                          launch->groups[axis], 'x' + axis, (long long)limits->groups[axis]);
    return PUM_OK;
}

// Copies ------------------------------------------------------------------------------------------

static pum_status check_copy(pum_gpu_range from, pum_gpu_range to, pum_error *error)
{
    if (from.size > to.size)
        return pum_fail(error, PUM_BAD_ARGUMENT, "%lld bytes cannot be copied into %lld",
                        (long long)from.size, (long long)to.size);
    PUM_TRY(check_usage(from, PUM_BUFFER_COPY_FROM, "copied from", error));
    PUM_TRY(check_usage(to, PUM_BUFFER_COPY_TO, "copied to", error));
    to.size = from.size;
    return pum_ranges_overlap(from, to) ? refuse(error, "the two ends of the copy overlap")
                                        : PUM_OK;
}

static pum_status check_rows(const pum_gpu_texels *end, const uint32_t *extent, int64_t texel_bytes,
                             pum_error *error)
{
    int64_t row = extent[0] * texel_bytes, step = end->row_bytes ? end->row_bytes : row;
    if (step < row || step % texel_bytes || step > INT32_MAX)
        return refuse(error, "rows of %u texels of %lld bytes cannot lie %lld bytes apart",
                      extent[0], (long long)texel_bytes, (long long)step);
    if (end->range.offset % pum_max(4, texel_bytes))
        return refuse(error, "texels are copied at multiples of %lld bytes, not at offset %lld",
                      (long long)pum_max(4, texel_bytes), (long long)end->range.offset);
    int64_t needed = ((int64_t)extent[1] * extent[2] - 1) * step + row;
    if (needed > end->range.size)
        return refuse(error, "the texels take %lld bytes, and the array has %lld",
                      (long long)needed, (long long)end->range.size);
    return PUM_OK;
}

static pum_status check_region(const pum_gpu_texels *end, const uint32_t *extent, pum_error *error)
{
    const pum_image_options *image = &end->image->options;
    const int64_t sizes[] = {image->width, image->height, pum_max(image->depth, 1)};
    for (int axis = 0; axis < 3; axis++)
        if (!extent[axis] || (int64_t)end->origin[axis] + extent[axis] > sizes[axis])
            return refuse(error, "%u texels from %c = %u do not lie in an image of %lld",
                          extent[axis], 'x' + axis, end->origin[axis], (long long)sizes[axis]);
    return PUM_OK;
}

static pum_status check_between_images(const pum_gpu_image_copy *copy, pum_error *error)
{
    const pum_gpu_image *from = copy->from.image, *to = copy->to.image;
    if (pum_texel_find(from->options.format)->bytes != pum_texel_find(to->options.format)->bytes ||
        !from->options.depth != !to->options.depth)
        return refuse(error,
                      "images are copied only if their texels have one size and they have as many "
                      "dimensions; these are %s and %s",
                      format_name(from), format_name(to));
    bool overlap = from == to;
    for (int axis = 0; axis < 3; axis++) {
        int64_t apart = (int64_t)copy->from.origin[axis] - copy->to.origin[axis];
        overlap &= pum_max(apart, -apart) < copy->extent[axis];
    }
    return overlap ? refuse(error, "the two ends of the copy overlap") : PUM_OK;
}

static pum_status check_image_copy(const pum_gpu_image_copy *copy, pum_error *error)
{
    const pum_gpu_texels *from = &copy->from, *to = &copy->to;
    if (from->image) {
        PUM_TRY(check_use(from->image, PUM_IMAGE_COPY_FROM, "copied from", error));
        PUM_TRY(check_region(from, copy->extent, error));
    }
    if (to->image) {
        PUM_TRY(check_use(to->image, PUM_IMAGE_COPY_TO, "copied to", error));
        PUM_TRY(check_region(to, copy->extent, error));
    }
    if (from->image && to->image)
        return check_between_images(copy, error);
    const pum_gpu_image *image = from->image ? from->image : to->image;
    if (!image)
        return pum_fail(error, PUM_BAD_ARGUMENT, "a copy of texels needs an image");
    const pum_gpu_texels *rows = from->image ? to : from;
    PUM_TRY(check_rows(rows, copy->extent, pum_texel_find(image->options.format)->bytes, error));
    return from->image ? check_usage(rows->range, PUM_BUFFER_COPY_TO, "copied to", error)
                       : check_usage(rows->range, PUM_BUFFER_COPY_FROM, "copied from", error);
}

pum_status pum_check_command(const pum_caps *caps, const pum_launch_limits *limits,
                             const pum_gpu_command *command, pum_error *error)
{
    if (command->kernel == PUM_GPU_LAUNCH)
        return check_launch(caps, limits, command->launch, error);
    if (command->kernel == PUM_GPU_IMAGE_COPY)
        return check_image_copy(command->image_copy, error);
    return check_copy(command->ranges[0], command->ranges[1], error);
}

// Accesses ----------------------------------------------------------------------------------------

static bool visit_either(pum_access_fn visit, void *context, pum_use use, pum_gpu_range range,
                         pum_gpu_image *image)
{
    return visit(context, use, image ? (pum_gpu_range){&image->memory, 0, 1} : range, image);
}

static bool visit_launch(const pum_gpu_launch *launch, pum_access_fn visit, void *context)
{
    const pum_spv_kernel *kernel = launch->shader->kernel;
    const pum_gpu_argument *argument = launch->arguments;
    for (int i = 0; i < kernel->binding_count; i++) {
        const pum_spv_binding *binding = &kernel->bindings[i];
        bool uniform = binding->kind == PUM_SPV_UNIFORM_BUFFER;
        bool buffer = uniform || binding->kind == PUM_SPV_STORAGE_BUFFER;
        pum_use use = uniform           ? PUM_USE_UNIFORM_READ
                      : binding->writes ? PUM_USE_KERNEL_WRITE
                                        : PUM_USE_KERNEL_READ;
        for (int64_t n = 0; n < binding->count; n++, argument++)
            if (binding->kind != PUM_SPV_SAMPLER &&
                !visit_either(visit, context, use, argument->range,
                              buffer ? NULL : argument->image))
                return false;
    }
    return true;
}

bool pum_visit_accesses(const pum_gpu_command *command, pum_access_fn visit, void *context)
{
    if (command->kernel == PUM_GPU_LAUNCH)
        return visit_launch(command->launch, visit, context);
    if (command->kernel == PUM_GPU_COPY)
        return visit(context, PUM_USE_COPY_READ, command->ranges[0], NULL) &&
               visit(context, PUM_USE_COPY_WRITE, command->ranges[1], NULL);
    const pum_gpu_texels *from = &command->image_copy->from, *to = &command->image_copy->to;
    return visit_either(visit, context, PUM_USE_COPY_READ, from->range, from->image) &&
           visit_either(visit, context, PUM_USE_COPY_WRITE, to->range, to->image);
}
