// Preloaded into the command line, this makes Vulkan devices behave as lavapipe never does.
//
// MOCK_PREFERS_FP16  Automatic precision means fp16, as on a real GPU.
// MOCK_FAULTY        The values that come out wrong, each between commas.
// MOCK_ONLY_FUSED    They are wrong only in a session with a single output.
// MOCK_ADDS          What is added to their first element.
// MOCK_DROPS         How many of their first rows are missing.
// MOCK_LOSSES        So many of the first runs of an upscaler, on any device, find it lost.
#define _GNU_SOURCE

#include <dlfcn.h>
#include <pumice/upscale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(function) (__extension__(__typeof__(&(function))) dlsym(RTLD_NEXT, #function))

static const pum_session *on_gpu;  // The command line compares one such session at a time.

pum_status pum_session_create(pum_device *device, pum_model *model,
                              const pum_session_options *options, pum_error *error,
                              pum_session **out)
{
    pum_session_options changed = *options;
    if (getenv("MOCK_PREFERS_FP16") && changed.precision == PUM_PRECISION_AUTO)
        changed.precision = PUM_PRECISION_FP16;
    pum_status status = REAL(pum_session_create)(device, model, &changed, error, out);
    if (pum_device_get_info(device)->kind != PUM_DEVICE_CPU)
        on_gpu = *out;
    else if (on_gpu == *out)  // It has the memory of one that was released.
        on_gpu = NULL;
    return status;
}

static bool is_faulty(const pum_session *session, size_t index)
{
    char name[256];
    snprintf(name, sizeof name, ",%s,", pum_session_get_output_name(session, index));
    const char *faulty = getenv("MOCK_FAULTY");
    bool fused = pum_session_count_outputs(session) == 1;
    return session == on_gpu && faulty && strstr(faulty, name) &&
           (fused || !getenv("MOCK_ONLY_FUSED"));
}

static double setting(const char *name)
{
    const char *text = getenv(name);
    return text ? strtod(text, NULL) : 0;
}

pum_status pum_session_get_output(const pum_session *session, size_t index, pum_error *error,
                                  pum_tensor *out)
{
    pum_status status = REAL(pum_session_get_output)(session, index, error, out);
    if (status != PUM_OK || !is_faulty(session, index))
        return status;

    size_t row = 1, dropped = (size_t)setting("MOCK_DROPS");
    for (int axis = 1; axis < out->rank; axis++)
        row *= (size_t)out->shape[axis];
    out->shape[0] -= (int64_t)dropped;
    if (!out->data)
        return status;

    static float wrong[4096];
    memcpy(wrong, (const float *)out->data + dropped * row,
           (size_t)out->shape[0] * row * sizeof *wrong);
    wrong[0] += (float)setting("MOCK_ADDS");
    out->data = wrong;
    return status;
}

pum_status pum_upscaler_run(pum_upscaler *upscaler, const pum_picture *input,
                            const pum_picture *output, pum_error *error)
{
    static _Atomic int runs;
    if (runs++ >= (int)setting("MOCK_LOSSES"))
        return REAL(pum_upscaler_run)(upscaler, input, output, error);
    *error = (pum_error){PUM_DEVICE_LOST, "it has been unplugged"};
    return error->status;
}
