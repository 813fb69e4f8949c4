// Copies and casts. A kernel reaches only whole words of aligned buffers, and the device copies
// texels only at certain offsets; whatever lies otherwise takes a detour through scratch memory.

#include "api/list.h"
#include "base/numbers.h"
#include "gpu/texels.h"
#include "graph/dtype.h"
#include "kernels/cast.h"

#define refuse(error, ...) pum_fail(error, PUM_BAD_INPUT, __VA_ARGS__)

// At multiples of this, texels of any format can be copied.
#define TEXEL_ALIGNMENT 16

static int64_t element_count(const pum_array *array)
{
    int64_t count = 1;
    for (int axis = 0; axis < array->rank; axis++)
        count *= array->shape[axis];
    return count;
}

static pum_status place_ends(pum_entry *entry, const pum_array *from, const pum_array *to,
                             unsigned writing, pum_error *error, pum_place ends[2])
{
    const char *end = "source";
    pum_status status = pum_entry_place(entry, from, PUM_READS, error, &ends[0]);
    if (status == PUM_OK) {
        end = "target";
        status = pum_entry_place(entry, to, writing, error, &ends[1]);
    }
    if (status != PUM_OK)
        pum_error_prefix(error, "the %s: ", end);
    return status;
}

// Texels ------------------------------------------------------------------------------------------

static pum_status add_image_copy(pum_entry *entry, const pum_gpu_image_copy *copy, pum_error *error)
{
    pum_gpu_command command = {PUM_GPU_IMAGE_COPY};
    command.image_copy = pum_arena_copy(&entry->arena, copy, 1, sizeof *copy);
    return command.image_copy ? pum_entry_add(entry, command, error) : pum_out_of_memory(error);
}

// At least one of the places is an image.
static pum_status copy_texels(pum_entry *entry, const pum_place *from, const pum_place *to,
                              const pum_region *region, pum_error *error)
{
    const pum_image_options *image = from->image ? &from->image->options : &to->image->options;
    const int64_t sizes[] = {image->width, image->height, pum_max(image->depth, 1)};
    pum_gpu_image_copy copy = {
        {from->image, .range = from->range, .row_bytes = pum_signed(region->row_bytes)},
        {to->image, .range = to->range, .row_bytes = pum_signed(region->row_bytes)},
    };
    for (int axis = 0; axis < 3; axis++) {
        int64_t rest = sizes[axis] - (from->image ? region->from : region->to)[axis];
        copy.from.origin[axis] = region->from[axis];
        copy.to.origin[axis] = region->to[axis];
        copy.extent[axis] =
            region->extent[axis] ? region->extent[axis] : (uint32_t)pum_max(rest, 0);
    }

    pum_gpu_range *rows = from->image ? &copy.to.range : &copy.from.range, given = *rows;
    if (given.offset % TEXEL_ALIGNMENT == 0)
        return add_image_copy(entry, &copy, error);
    PUM_TRY(pum_entry_scratch(entry, given.size, error, rows));
    PUM_TRY(pum_entry_add_copy(entry, given, *rows, error));  // A target keeps its gaps this way.
    PUM_TRY(add_image_copy(entry, &copy, error));
    return from->image ? pum_entry_add_copy(entry, *rows, given, error) : PUM_OK;
}

// The bytes of all its texels; 0 for a YCbCr image.
static int64_t image_bytes(const pum_image_options *image)
{
    const pum_texel_info *texel = pum_texel_find(image->format);
    return texel ? (int64_t)image->width * image->height * pum_max(image->depth, 1) * texel->bytes
                 : 0;
}

static pum_status copy(pum_entry *entry, const pum_array *from, const pum_array *to,
                       const pum_region *region, pum_error *error)
{
    pum_region own;
    pum_place ends[2];
    PUM_TRY(pum_read_options(region, "pum_region", sizeof own, error, &own));
    PUM_TRY(place_ends(entry, from, to, region ? PUM_READS | PUM_WRITES : PUM_WRITES, error, ends));
    if (from->image || to->image) {
        int64_t needed = image_bytes(&ends[!from->image].image->options);
        const pum_place *array = &ends[!to->image];
        if (!region && needed && !array->image && array->range.size != needed)
            return refuse(error,
                          "the image has %lld bytes, and the array %lld; give a pum_region to "
                          "copy a part",
                          (long long)needed, (long long)array->range.size);
        return copy_texels(entry, &ends[0], &ends[1], &own, error);
    }
    if (region)
        return pum_fail(error, PUM_BAD_ARGUMENT, "only a copy with an image has a region");
    if (from->dtype != to->dtype)
        return refuse(error, "%s cannot be copied to %s; use pum_list_add_cast()",
                      pum_dtype_name(from->dtype), pum_dtype_name(to->dtype));
    return pum_entry_convey(entry, &ends[0], &ends[1], error);
}

pum_status pum_list_add_copy(pum_list *list, const pum_array *from, const pum_array *to,
                             const pum_region *region, pum_error *error)
{
    PUM_REQUIRE(from, error);
    PUM_REQUIRE(to, error);
    pum_entry *entry;
    PUM_TRY(pum_list_begin_entry(list, error, &entry));
    return pum_list_end_entry(entry, copy(entry, from, to, region, error));
}

// Casts -------------------------------------------------------------------------------------------

// The channels of an array that is the image with this layout, or else 0.
static int64_t count_channels(const pum_array *array, const pum_image_options *image, bool planar)
{
    int64_t last[3] = {1, 1, 1};  // Axes, the innermost first.
    for (int axis = 0; axis < array->rank; axis++) {
        int inward = array->rank - 1 - axis;
        if (inward >= 3 && array->shape[axis] != 1)
            return 0;
        if (inward < 3)
            last[inward] = array->shape[axis];
    }
    bool fits = last[!planar] == image->width && last[!planar + 1] == image->height;
    return fits ? last[planar ? 2 : 0] : 0;
}

static pum_status describe_side(const pum_place *place, pum_error *error, pum_cast_side *out)
{
    const pum_array *array = &place->array;
    *out = (pum_cast_side){array->dtype};
    if (!place->image)
        return array->dtype == PUM_FLOAT64
                   ? pum_fail(error, PUM_UNSUPPORTED, "float64 is not converted on the device")
                   : PUM_OK;

    const pum_image_options *image = &place->image->options;
    const pum_texel_info *texel = pum_texel_find(image->format);
    if (!texel || !texel->channels || image->depth)
        return pum_fail(error, PUM_UNSUPPORTED,
                        "an image that is YCbCr, packed into bits or three-dimensional cannot be "
                        "seen as an array; convert it with a shader");
    int64_t channels = count_channels(array, image, true);
    bool planar = channels > 0 && channels <= texel->channels;
    channels = planar ? channels : count_channels(array, image, false);
    if (channels == 0 || channels > texel->channels) {
        pum_shape shape = pum_shape_of_array(array);
        return refuse(error,
                      "the shape %s does not suit a %s image of %u x %u: it must be Cx%ux%u or "
                      "%ux%uxC, with C up to %d",
                      pum_shape_format(&shape).text, texel->name, image->width, image->height,
                      image->height, image->width, image->height, image->width, texel->channels);
    }
    *out = (pum_cast_side){
        .dtype = texel->dtype,
        .slots = texel->channels,
        .channels = (int)channels,
        .planar = planar && channels > 1,
        .blue_first = texel->blue_first,
        .normalized = texel->normalized,
        .fractions = texel->normalized && pum_dtype_is_float(array->dtype),
    };
    return PUM_OK;
}

// Whether its bytes are those of a dense array.
static bool is_plain(const pum_cast_side *side)
{
    return side->slots == side->channels && !side->planar && !side->blue_first && !side->fractions;
}

static pum_status move(pum_entry *entry, const pum_place *from, const pum_place *to,
                       pum_error *error)
{
    if (from->image || to->image)
        return copy_texels(entry, from, to, &(pum_region){0}, error);
    return pum_entry_add_copy(entry, from->range, to->range, error);
}

// The place itself, if a kernel can use `bytes` of it, or else scratch memory.
static pum_status stand_in(pum_entry *entry, const pum_place *place, int64_t bytes, bool clashes,
                           pum_error *error, pum_place *out)
{
    const pum_gpu *gpu = entry->list->gpu;
    pum_gpu_range range = place->range;
    if (bytes > gpu->caps.max_binding_bytes)
        return refuse(error,
                      "%lld bytes are to be converted, and the device binds at most %lld; use a "
                      "smaller array",
                      (long long)bytes, (long long)gpu->caps.max_binding_bytes);
    *out = *place;
    if (!place->image && !clashes && range.size == bytes && !pum_is_far(gpu, range) &&
        range.offset % gpu->caps.binding_alignment == 0 &&
        !(range.buffer->barred & PUM_BUFFER_STORAGE))
        return PUM_OK;
    *out = (pum_place){0};
    return pum_entry_scratch(entry, place->image ? bytes : range.size, error, &out->range);
}

static pum_status add_kernel(pum_entry *entry, const pum_cast_side sides[2],
                             const pum_place ends[2], int64_t count, pum_error *error)
{
    pum_gpu *gpu = entry->list->gpu;
    pum_cast_kernel *kernel = PUM_APPEND(entry, casts, cast_count);
    pum_gpu_range *ranges = PUM_NEW(&entry->arena, pum_gpu_range, 2);
    if (!kernel || !ranges || !(kernel->ir = pum_ir_create(&gpu->caps)))
        return pum_out_of_memory(error);
    pum_write_cast(kernel->ir, &sides[0], &sides[1], count);
    PUM_TRY(pum_ir_finish(kernel->ir, error));
    PUM_TRY(
        gpu->api->compile(gpu, (const pum_ir *[]){kernel->ir}, 1, NULL, error, &kernel->pipelines));
    PUM_TRY(gpu->api->poll_pipelines(kernel->pipelines, true, error, NULL));
    for (int i = 0; i < 2; i++) {
        ranges[i] = ends[i].range;
        ranges[i].size = pum_cast_bytes(&sides[i], count);
    }
    return pum_entry_add(entry, (pum_gpu_command){0, ranges, .pipelines = kernel->pipelines},
                         error);
}

pum_status pum_entry_convey(pum_entry *entry, const pum_place *from, const pum_place *to,
                            pum_error *error)
{
    int64_t count = element_count(&from->array);
    if (count != element_count(&to->array))
        return refuse(error, "the source has %lld elements, and the target %lld", (long long)count,
                      (long long)element_count(&to->array));
    if (!from->image && !to->image && (count == 0 || from->array.dtype == to->array.dtype))
        return count ? move(entry, from, to, error) : PUM_OK;

    pum_cast_side sides[2];
    PUM_TRY(describe_side(from, error, &sides[0]));
    PUM_TRY(describe_side(to, error, &sides[1]));
    if (sides[0].dtype == sides[1].dtype && is_plain(&sides[0]) && is_plain(&sides[1]) &&
        !(from->image && to->image))
        return move(entry, from, to, error);

    pum_place ends[2];
    bool clashes = pum_ranges_clash(entry->list->gpu, from->range, to->range);
    PUM_TRY(stand_in(entry, from, pum_cast_bytes(&sides[0], count), clashes, error, &ends[0]));
    PUM_TRY(stand_in(entry, to, pum_cast_bytes(&sides[1], count), false, error, &ends[1]));
    if (ends[0].range.buffer != from->range.buffer)
        PUM_TRY(move(entry, from, &ends[0], error));
    PUM_TRY(add_kernel(entry, sides, ends, count, error));
    return ends[1].range.buffer != to->range.buffer ? move(entry, &ends[1], to, error) : PUM_OK;
}

// An image without a shape takes that of the other end, or else its own.
static void fill_in_shape(pum_place *place, const pum_place *other)
{
    pum_array *array = &place->array;
    if (!place->image || array->rank > 0)
        return;
    const pum_image_options *image = &place->image->options;
    const pum_texel_info *texel = pum_texel_find(image->format);
    pum_array own = {.rank = 3,
                     .shape = {texel ? texel->channels : 0, image->height, image->width}};
    const pum_array *model = other->array.rank > 0 ? &other->array : &own;
    array->rank = model->rank;
    for (int axis = 0; axis < model->rank; axis++)
        array->shape[axis] = model->shape[axis];
}

static pum_status cast(pum_entry *entry, const pum_array *from, const pum_array *to,
                       pum_error *error)
{
    pum_place ends[2];
    PUM_TRY(place_ends(entry, from, to, PUM_WRITES, error, ends));
    fill_in_shape(&ends[0], &ends[1]);
    fill_in_shape(&ends[1], &ends[0]);
    return pum_entry_convey(entry, &ends[0], &ends[1], error);
}

pum_status pum_list_add_cast(pum_list *list, const pum_array *from, const pum_array *to,
                             pum_error *error)
{
    PUM_REQUIRE(from, error);
    PUM_REQUIRE(to, error);
    pum_entry *entry;
    PUM_TRY(pum_list_begin_entry(list, error, &entry));
    return pum_list_end_entry(entry, cast(entry, from, to, error));
}
