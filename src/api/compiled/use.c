// What a session takes from a compiled file: its options, and its blobs if they are for the device.
//
// The blobs' keys already stand for all that they were made from, except for the code that made
// them. So the library's part of the signature is a digest of its source, besides its version.

#include "api/compiled/file.h"
#include "api/session.h"

#include <string.h>

extern const char pum_source_digest[];  // The build writes it.

static const char *const part_names[PUM_SIGNED_COUNT] = {
    [PUM_SIGNED_LIBRARY] = "build of Pumice", [PUM_SIGNED_DEVICE] = "device",
    [PUM_SIGNED_DRIVER] = "driver",           [PUM_SIGNED_FEATURES] = "set of features",
    [PUM_SIGNED_PLUGIN] = "plug-in",
};

// What the choice of kernels and layouts depends on, and a mask can change.
static const char *list_features(const pum_caps *caps, pum_arena *arena)
{
    return pum_arena_printf(
        arena,
        "threads %d, groups %d, shared %d, bindings %d of %lld, subgroups %d, matrices "
        "%dx%dx%d/%d%s%s%s",
        caps->max_threads, caps->max_groups, caps->max_shared_bytes, caps->max_bindings,
        (long long)caps->max_binding_bytes, caps->subgroup_size, caps->matrix.m, caps->matrix.n,
        caps->matrix.k, caps->matrix.byte_k, caps->float16 ? ", fp16" : "",
        caps->byte_dots ? ", dots" : "", caps->unified_memory ? ", unified" : "");
}

bool pum_sign(const pum_device *device, pum_arena *arena, pum_signature *out)
{
    const pum_gpu *gpu = device->engine.gpu;
    const pum_device_info *info = gpu ? &gpu->info : &device->info;
    *out = (pum_signature){{
        [PUM_SIGNED_LIBRARY] = pum_arena_printf(arena, PUM_VERSION "+%s", pum_source_digest),
        // Without its number, which another machine or another day may change.
        [PUM_SIGNED_DEVICE] =
            pum_arena_printf(arena, "%.*s: %s", (int)strcspn(info->id, ":"), info->id, info->name),
        [PUM_SIGNED_DRIVER] = info->driver,
        [PUM_SIGNED_FEATURES] = gpu ? list_features(&gpu->caps, arena) : "",
        [PUM_SIGNED_PLUGIN] = device->plugin_signature ? device->plugin_signature : "",
    }};
    return out->parts[PUM_SIGNED_LIBRARY] && out->parts[PUM_SIGNED_DEVICE] &&
           out->parts[PUM_SIGNED_FEATURES];
}

static pum_status compare(const pum_compiled *file, const pum_signature *present, pum_error *error)
{
    if (!*file->signature.parts[PUM_SIGNED_LIBRARY])
        return pum_fail(error, PUM_UNSUPPORTED, "%s has a damaged signature", file->name);
    for (int i = 0; i < PUM_SIGNED_COUNT; i++) {
        const char *then = file->signature.parts[i], *now = present->parts[i];
        if (strcmp(then, now) != 0)
            return pum_fail(error, PUM_UNSUPPORTED,
                            "%s has the signature of another %s (\"%s\", where this is \"%s\")",
                            file->name, part_names[i], then, now);
    }
    return PUM_OK;
}

pum_status pum_model_check_signature(const pum_model *model, const pum_device *device,
                                     pum_error *error)
{
    PUM_REQUIRE(model, error);
    PUM_REQUIRE(device, error);
    if (!model->file->compiled)
        return pum_fail(error, PUM_UNSUPPORTED, "the model does not come from a compiled file");
    pum_arena arena = {0};
    pum_signature present;
    pum_status status = pum_sign(device, &arena, &present)
                            ? compare(model->file->compiled, &present, error)
                            : pum_out_of_memory(error);
    pum_arena_release(&arena);
    return status;
}

void pum_compiled_complete(const pum_model *model, pum_session_options *options)
{
    const pum_compiled *file = model->file->compiled;
    if (file && options->precision == PUM_PRECISION_AUTO)
        options->precision = file->options.precision;
    options->no_fallback |= file && file->options.no_fallback;
}

pum_status pum_session_take_blobs(pum_session *session, pum_error *error)
{
    const pum_compiled *file = session->model->file->compiled;
    if (!file)
        return PUM_OK;
    pum_device *device = session->device;
    pum_error cause;
    pum_status status = pum_model_check_signature(session->model, device, &cause);
    if (status == PUM_UNSUPPORTED) {
        if (atomic_exchange(&device->stale_file, file->identity.low) != file->identity.low)
            pum_log(&device->engine.logger, PUM_LOG_WARNING,
                    "%s, so it is rebuilt from the source model in it; compile the file again to "
                    "load it faster here",
                    cause.message);
        return PUM_OK;
    }
    pum_blobs *blobs = session->options.blobs = PUM_NEW(&session->arena, pum_blobs, 1);
    if (status != PUM_OK || !blobs)
        return pum_out_of_memory(error);
    *blobs = (pum_blobs){file->blobs, file->blob_count, &device->engine.logger, file->name, false};
    return PUM_OK;
}

bool pum_same_method(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool is_fed(const pum_session *session, const pum_named_tensor *input)
{
    pum_shape shape = pum_shape_of_tensor(&input->tensor);
    for (const pum_feed *feed = session->feeds; feed < session->feeds + session->feed_count; feed++)
        if (strcmp(session->model->source.values[feed->value].name, input->name) == 0)
            return pum_shape_equal(&feed->shape, &shape);
    return false;
}

bool pum_session_has_blobs_for_feeds(const pum_session *session)
{
    const pum_compiled *file = session->model->file->compiled;
    for (size_t s = 0; file && session->options.blobs && s < file->options.set_count; s++) {
        const pum_input_set *set = &file->options.sets[s];
        bool same = pum_same_method(set->method, session->model->source.method) &&
                    set->input_count == session->feed_count;
        for (size_t i = 0; same && i < set->input_count; i++)
            same = is_fed(session, &set->inputs[i]);
        if (same)
            return true;
    }
    return false;
}
