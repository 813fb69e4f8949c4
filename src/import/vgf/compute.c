// Opens a compute segment: reads its shader, and holds each binding against its resource.
#include "import/vgf/compute.h"

#include "base/numbers.h"
#include "graph/dtype.h"

#include <inttypes.h>

enum { MOST_BINDINGS = 1024, SAMPLER_DESCRIPTOR = 0 };

// Bindings and their resources --------------------------------------------------------------------

static bool is_image(pum_spv_kind kind)
{
    return kind == PUM_SPV_STORAGE_IMAGE || kind == PUM_SPV_SAMPLED_IMAGE ||
           kind == PUM_SPV_COMBINED_IMAGE;
}

static bool suits(const vgf_resource *resource, pum_spv_kind kind)
{
    static const struct {
        uint32_t descriptor;
        pum_spv_kind kind;
    } pairs[] = {
        {VGF_STORAGE_BUFFER, PUM_SPV_STORAGE_BUFFER},
        {VGF_UNIFORM_BUFFER, PUM_SPV_UNIFORM_BUFFER},
        {VGF_STORAGE_IMAGE, PUM_SPV_STORAGE_IMAGE},
        {VGF_SAMPLED_IMAGE, PUM_SPV_SAMPLED_IMAGE},
        {VGF_COMBINED_IMAGE, PUM_SPV_COMBINED_IMAGE},
        {VGF_COMBINED_IMAGE, PUM_SPV_SAMPLED_IMAGE},
        {VGF_COMBINED_IMAGE, PUM_SPV_SAMPLER},
        {SAMPLER_DESCRIPTOR, PUM_SPV_SAMPLER},
        {VGF_TENSOR, PUM_SPV_TENSOR},
    };
    for (size_t i = 0; i < PUM_COUNT_OF(pairs); i++)
        if (pairs[i].kind == kind &&
            (pairs[i].descriptor == resource->descriptor || resource->category == VGF_CONSTANT))
            return true;
    return false;
}

// A tensor's integers have no sign that Vulkan would check.
static bool fits_tensor(const pum_spv_binding *binding, const vgf_view *view)
{
    pum_dtype dtype = view->resource->dtype;
    bool are_integers = binding->dtype != PUM_SPV_MIXED &&
                        !pum_dtype_is_float((pum_dtype)binding->dtype) &&
                        !pum_dtype_is_float(dtype);
    bool fits =
        binding->dtype == (int)dtype ||
        (are_integers && pum_dtype_size((pum_dtype)binding->dtype) == pum_dtype_size(dtype));
    fits &= binding->rank == view->shape.rank;
    for (int axis = 0; axis < binding->rank; axis++)
        fits &= !binding->shape[axis] || binding->shape[axis] == view->shape.dims[axis];
    return fits;
}

// The shape is [H, W, C], or [D, H, W, C] for three dimensions, after any leading ones.
static bool describe_image(const pum_spv_binding *binding, const vgf_view *view,
                           pum_image_options *out)
{
    const pum_shape *shape = &view->shape;
    int axes = binding->image.dimension == SpvDim3D ? 4 : 3, last = shape->rank - 1;
    if (shape->rank < axes || pum_shape_product(shape, 0, shape->rank - axes) != 1 ||
        shape->dims[last] != view->resource->components)
        return false;
    *out = (pum_image_options){sizeof *out, (pum_texel_format)view->resource->format,
                               (uint32_t)shape->dims[last - 1], (uint32_t)shape->dims[last - 2],
                               axes == 4 ? (uint32_t)shape->dims[last - 3] : 0};
    return true;
}

pum_sampler_options pum_vgf_describe_sampler(const vgf_sampler *given)
{
    static const vgf_sampler plain = {.address_u = PUM_SAMPLER_CLAMP,
                                      .address_v = PUM_SAMPLER_CLAMP};
    const vgf_sampler *s = given ? given : &plain;
    return (pum_sampler_options){
        sizeof(pum_sampler_options),
        (pum_sampler_filter)s->mag_filter,
        (pum_sampler_filter)s->min_filter,
        {(pum_sampler_wrap)s->address_u, (pum_sampler_wrap)s->address_v, PUM_SAMPLER_CLAMP},
        (pum_sampler_border)s->border,
    };
}

pum_status pum_vgf_describe_operand(const pum_spv_binding *binding, const vgf_view *view,
                                    pum_status fault, pum_error *error, pum_shader_operand *out)
{
    const char *dtype = pum_dtype_name(view->resource->dtype);
    *out = (pum_shader_operand){-1, -1, pum_vgf_count_bytes(view)};
    out->sampler = pum_vgf_describe_sampler(view->resource->sampler);
    if (out->bytes == 0)
        return pum_fail(error, fault, "its resource is empty");
    if (is_image(binding->kind) && !describe_image(binding, view, &out->image))
        return pum_fail(error, fault,
                        "its resource has the shape %s, but an image of its format is [%sH, W, %d]",
                        pum_shape_format(&view->shape).text,
                        binding->image.dimension == SpvDim3D ? "D, " : "",
                        view->resource->components);
    if (binding->kind == PUM_SPV_TENSOR && !fits_tensor(binding, view))
        return pum_fail(
            error, fault,
            "its resource is %s of shape %s, and the shader declares another type, rank "
            "or shape",
            dtype, pum_shape_format(&view->shape).text);
    // Whole words, unless that would change the length of an array of less.
    if (binding->stride % 4 == 0)
        out->bytes = pum_round_up(out->bytes, 4);
    if (out->bytes < binding->size + (binding->size ? 0 : binding->stride))
        return pum_fail(error, fault,
                        "its resource, %s of shape %s, is too small: it has %" PRId64
                        " bytes, and the shader needs at least %" PRId64,
                        dtype, pum_shape_format(&view->shape).text, pum_vgf_count_bytes(view),
                        binding->size ? binding->size : binding->stride);
    return PUM_OK;
}

pum_status pum_vgf_blame(const pum_spv_binding *binding, pum_status status, pum_error *error)
{
    const char *name = *binding->name ? binding->name : binding->block;
    if (status != PUM_OK)
        pum_error_prefix(error, "binding %" PRIu32 " of set %" PRIu32 "%s%s%s: ", binding->number,
                         binding->set, *name ? " (" : "", name, *name ? ")" : "");
    return status;
}

vgf_view pum_vgf_as_bound(const vgf_resource *resource, pum_shape shape)
{
    bool is_buffer =
        resource->descriptor == VGF_STORAGE_BUFFER || resource->descriptor == VGF_UNIFORM_BUFFER;
    return (vgf_view){resource, shape,
                      resource->has_strides && is_buffer && resource->constant == VGF_NONE};
}

// Loading -----------------------------------------------------------------------------------------

static pum_status check_binding(vgf_loader *loader, const vgf_file *file,
                                const vgf_segment *segment, const pum_spv_binding *binding)
{
    pum_error *error = loader->error;
    int index = pum_vgf_find_slot(segment, binding->set, binding->number);
    if (index == VGF_NONE)
        return pum_fail(error, PUM_BAD_MODEL,
                        "the shader uses it, but the file binds nothing there");
    if (binding->count != 1)
        return pum_fail(error, PUM_UNSUPPORTED, "it is an array, and a file binds one resource");
    const vgf_resource *resource = &file->resources[index];
    if (!suits(resource, binding->kind))
        return pum_fail(error, PUM_BAD_MODEL,
                        "the shader wants %s, but resource %d has the VkDescriptorType %" PRIu32,
                        pum_spv_kind_name(binding->kind), index, resource->descriptor);
    if (binding->writes && resource->constant != VGF_NONE)
        return pum_fail(error, PUM_BAD_MODEL, "the shader writes it, but it is a constant");
    if (!pum_vgf_check_strides(loader, resource, index))
        return loader->status;
    if (binding->kind == PUM_SPV_SAMPLER || !pum_shape_is_valid(&resource->shape))
        return PUM_OK;
    vgf_view view = pum_vgf_as_bound(resource, resource->shape);
    return pum_vgf_describe_operand(binding, &view, PUM_BAD_MODEL, error, &(pum_shader_operand){0});
}

static pum_status check_segment(const vgf_segment *segment, pum_error *error)
{
    const vgf_module *module = segment->module;
    const uint32_t *groups = segment->groups;
    if (module->language)
        return pum_fail(
            error, PUM_UNSUPPORTED,
            "its shader is %s source text. Compile that to SPIR-V, as with `glslang -V`, "
            "and convert the model with the result",
            module->language);
    if (module->code.size == 0)
        return pum_fail(error, PUM_UNSUPPORTED,
                        "the file leaves its shader to the application. Convert the model with the "
                        "shader's SPIR-V as its `shader_code`");
    if (!groups[0] || !groups[1] || !groups[2])
        return pum_fail(error, PUM_BAD_MODEL,
                        "it dispatches %" PRIu32 " x %" PRIu32 " x %" PRIu32
                        " workgroups; none of its `workgroup_sizes` may be zero",
                        groups[0], groups[1], groups[2]);
    return PUM_OK;
}

static pum_status open_shader(vgf_loader *loader, const vgf_file *file, const vgf_segment *segment,
                              vgf_shader *shader)
{
    pum_error *error = loader->error;
    const pum_spv_kernel *kernel = &shader->kernel;
    PUM_TRY(check_segment(segment, error));
    PUM_TRY(pum_spv_read(segment->module->code, loader->arena, error, &shader->module));
    if (!pum_vgf_spend(loader, shader->module.bound, sizeof(int)))
        return loader->status;
    pum_status status = pum_spv_reflect(&shader->module, segment->module->entry, loader->arena,
                                        error, &shader->kernel);
    if (status != PUM_OK)
        return status == PUM_BAD_ARGUMENT ? PUM_BAD_MODEL : status;
    if (kernel->pushed_bytes)
        return pum_fail(error, PUM_UNSUPPORTED,
                        "its shader reads push constants, for which a VGF file holds no values. "
                        "Pass them in a buffer, or make them constants");
    if (kernel->binding_count > MOST_BINDINGS)
        return pum_fail(error, PUM_UNSUPPORTED, "its shader has more than %d bindings",
                        MOST_BINDINGS);
    for (const pum_spv_binding *b = kernel->bindings; b < kernel->bindings + kernel->binding_count;
         b++)
        PUM_TRY(pum_vgf_blame(b, check_binding(loader, file, segment, b), error));
    shader->has_tensors = pum_spv_has_capability(&shader->module, SPV_CAPABILITY_TENSORS);
    return PUM_OK;
}

const vgf_shader *pum_vgf_open_shader(vgf_loader *loader, const vgf_file *file,
                                      const vgf_segment *segment)
{
    vgf_shader *shader = VGF_NEW(loader, vgf_shader, 1);
    if (shader)
        loader->status = open_shader(loader, file, segment, shader);
    if (loader->status != PUM_OK && loader->error)
        loader->error->status = loader->status;
    return loader->status == PUM_OK ? shader : NULL;
}
