// A caller's shader: read, specialised, reflected and compiled, in that order, since sizes may
// depend on the constants.

#include "api/resources.h"
#include "gpu/commands.h"

#include <stdio.h>
#include <string.h>

#define MOST_NAMES_LISTED 16

// Arguments ---------------------------------------------------------------------------------------

bool pum_is_numbered(const char *name, const char *prefix, int64_t number)
{
    char numbered[48];
    snprintf(numbered, sizeof numbered, "%s:%lld", prefix, (long long)number);
    return strcmp(name, numbered) == 0;
}

pum_status pum_check_scalars(const pum_array *array, int dtype, pum_error *error)
{
    if (array->dtype == PUM_UINT8 || (int)array->dtype == dtype)
        return PUM_OK;
    if (dtype == PUM_SPV_MIXED)
        return pum_fail(error, PUM_BAD_INPUT,
                        "it holds several types, so give it as raw bytes, of type uint8");
    return pum_fail(error, PUM_BAD_INPUT, "it is %s, and the shader declares %s",
                    pum_dtype_name(array->dtype), pum_dtype_name((pum_dtype)dtype));
}

pum_status pum_check_constant(const pum_array *array, const pum_spv_constant *constant,
                              pum_error *error)
{
    int64_t bytes, wanted = constant->dtype == PUM_BOOL ? 1 : constant->size;
    if (!array->data || array->buffer || array->image)
        return pum_fail(error, PUM_BAD_INPUT, "a constant must lie on the host, in `data`");
    PUM_TRY(pum_array_bytes(array, error, &bytes));
    PUM_TRY(pum_check_scalars(array, constant->dtype, error));
    if (bytes != wanted)
        return pum_fail(error, PUM_BAD_INPUT, "it has %lld bytes, and the shader declares %lld",
                        (long long)bytes, (long long)wanted);
    return PUM_OK;
}

void pum_append_parameters(const pum_shader *shader, bool specializing, pum_error *error)
{
    int listed = 0;
    for (size_t i = 0; i < shader->info.parameter_count && listed < MOST_NAMES_LISTED; i++) {
        const pum_parameter_info *parameter = &shader->parameters[i];
        if ((parameter->kind == PUM_PARAMETER_SPECIALIZATION) == specializing)
            pum_error_append(error, "%s \"%s\"", listed++ ? "," : "; it has", parameter->name);
    }
    if (listed == 0)
        pum_error_append(error, "; it has none");
}

// Parameters --------------------------------------------------------------------------------------

static pum_dtype public_dtype(int dtype)
{
    return dtype == PUM_SPV_MIXED ? PUM_UINT8 : (pum_dtype)dtype;
}

static pum_parameter_info describe_binding(const pum_spv_binding *binding, pum_arena *arena)
{
    static const pum_parameter_kind kinds[] = {
        [PUM_SPV_STORAGE_BUFFER] = PUM_PARAMETER_STORAGE_BUFFER,
        [PUM_SPV_UNIFORM_BUFFER] = PUM_PARAMETER_UNIFORM_BUFFER,
        [PUM_SPV_STORAGE_IMAGE] = PUM_PARAMETER_STORAGE_IMAGE,
        [PUM_SPV_SAMPLED_IMAGE] = PUM_PARAMETER_SAMPLED_IMAGE,
        [PUM_SPV_COMBINED_IMAGE] = PUM_PARAMETER_COMBINED_IMAGE,
        [PUM_SPV_SAMPLER] = PUM_PARAMETER_SAMPLER,
    };
    return (pum_parameter_info){
        .name = pum_arena_printf(arena, "%s", pum_label_binding(binding).text),
        .kind = kinds[binding->kind],  // The back end has refused the others.
        .dtype = public_dtype(binding->dtype),
        .bytes = (uint64_t)binding->size,
        .stride = (uint64_t)binding->stride,
        .set = binding->set,
        .binding = binding->number,
        .count = (uint32_t)binding->count,
        .reads = binding->reads,
        .writes = binding->writes,
    };
}

static pum_parameter_info describe_constant(const pum_spv_constant *constant, bool pushed,
                                            pum_arena *arena)
{
    return (pum_parameter_info){
        .name = constant->name[0] ? constant->name
                : pushed ? pum_arena_printf(arena, "push:%lld", (long long)constant->offset)
                         : pum_arena_printf(arena, "id:%u", constant->id),
        .kind = pushed ? PUM_PARAMETER_PUSH_CONSTANT : PUM_PARAMETER_SPECIALIZATION,
        .dtype = public_dtype(constant->dtype),
        .bytes = constant->dtype == PUM_BOOL ? 1 : (uint64_t)constant->size,
        .count = 1,
        .reads = true,
    };
}

// Describes as much as has been reflected.
static pum_status describe(pum_shader *shader, const pum_spv_constant *constants,
                           int constant_count, pum_error *error)
{
    const pum_spv_kernel *kernel = &shader->kernel;
    pum_arena *arena = &shader->arena;
    size_t count = (size_t)kernel->binding_count + kernel->pushed_count + constant_count;
    pum_parameter_info *next = shader->parameters = PUM_NEW(arena, pum_parameter_info, count);
    if (!next)
        return pum_out_of_memory(error);
    for (int i = 0; i < kernel->binding_count; i++)
        *next++ = describe_binding(&kernel->bindings[i], arena);
    for (int i = 0; i < kernel->pushed_count; i++)
        *next++ = describe_constant(&kernel->pushed[i], true, arena);
    for (int i = 0; i < constant_count; i++)
        *next++ = describe_constant(&constants[i], false, arena);
    for (size_t i = 0; i < count; i++)
        if (!shader->parameters[i].name)
            return pum_out_of_memory(error);
    const uint32_t *group = kernel->group;
    shader->info = (pum_shader_info){
        kernel->entry, {group[0], group[1], group[2]}, (uint64_t)kernel->shared_bytes, count};
    return PUM_OK;
}

// Making ------------------------------------------------------------------------------------------

static pum_status specialize(pum_shader *shader, const pum_spv_constant *constants, int count,
                             const pum_argument *given, pum_error *error)
{
    PUM_REQUIRE(given->name, error);
    for (int i = 0; i < count; i++) {
        const pum_spv_constant *constant = &constants[i];
        if (!(given->name[0] && strcmp(given->name, constant->name) == 0) &&
            !pum_is_numbered(given->name, "id", constant->id))
            continue;
        if (pum_check_constant(&given->array, constant, error) != PUM_OK) {
            pum_error_prefix(error, "specialisation constant \"%s\": ", given->name);
            return PUM_BAD_INPUT;
        }
        uint64_t bits = 0;
        if (constant->dtype == PUM_BOOL)
            bits = *(const uint8_t *)given->array.data != 0;
        else
            memcpy(&bits, given->array.data, (size_t)constant->size);
        pum_spv_specialize(&shader->module, constant->id, bits);
        return PUM_OK;
    }
    PUM_TRY(describe(shader, constants, count, error));
    pum_error_set(error, PUM_BAD_ARGUMENT, "the shader has no specialisation constant \"%s\"",
                  given->name);
    pum_append_parameters(shader, true, error);
    return PUM_BAD_ARGUMENT;
}

static pum_status build(pum_shader *shader, pum_bytes code, const pum_shader_options *options,
                        pum_error *error)
{
    pum_gpu *gpu = shader->resource.device->engine.gpu;
    pum_arena *arena = &shader->arena;
    pum_spv_constant *constants;
    int count;
    if (options->constant_count > 0)
        PUM_REQUIRE(options->constants, error);
    PUM_TRY(pum_spv_read(code, arena, error, &shader->module));
    PUM_TRY(pum_spv_list_constants(&shader->module, arena, error, &constants, &count));
    for (size_t i = 0; i < options->constant_count; i++)
        PUM_TRY(specialize(shader, constants, count, &options->constants[i], error));
    PUM_TRY(pum_spv_reflect(&shader->module, options->entry, arena, error, &shader->kernel));
    PUM_TRY(gpu->api->create_shader(gpu, &shader->module, &shader->kernel, NULL, error,
                                    &shader->shader));
    return describe(shader, constants, count, error);
}

static void destroy_shader(pum_gpu *gpu, pum_resource *self)
{
    pum_shader *shader = (pum_shader *)self;
    gpu->api->destroy_shader(gpu, shader->shader);
    pum_arena_release(&shader->arena);
}

pum_status pum_shader_create(pum_device *device, const void *code, size_t bytes,
                             const pum_shader_options *options, pum_error *error, pum_shader **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    PUM_TRY(pum_require_vulkan(device, error));
    if (bytes > 0)
        PUM_REQUIRE(code, error);
    pum_shader_options own;
    PUM_TRY(pum_read_options(options, "pum_shader_options", sizeof own, error, &own));
    pum_shader *shader = pum_resource_create(device, sizeof *shader, destroy_shader);
    if (!shader)
        return pum_out_of_memory(error);
    pum_status status = build(shader, (pum_bytes){code, bytes}, &own, error);
    if (status == PUM_OK)
        *out = shader;
    else
        pum_shader_release(shader);
    return status;
}

pum_status pum_shader_load(pum_device *device, const char *path, const pum_shader_options *options,
                           pum_error *error, pum_shader **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    PUM_REQUIRE(path, error);
    pum_bytes file;
    PUM_TRY(pum_file_map(path, error, &file));
    pum_status status = pum_shader_create(device, file.data, file.size, options, error, out);
    pum_file_unmap(&file);
    if (status != PUM_OK)
        pum_error_prefix(error, "%s: ", path);
    return status;
}

void pum_shader_release(pum_shader *shader)
{
    pum_resource_release((pum_resource *)shader);
}

const pum_shader_info *pum_shader_get_info(const pum_shader *shader)
{
    return shader ? &shader->info : NULL;
}

const pum_parameter_info *pum_shader_get_parameter(const pum_shader *shader, size_t index)
{
    return shader && index < shader->info.parameter_count ? &shader->parameters[index] : NULL;
}
