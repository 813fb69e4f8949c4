// For a provider that compiles, such as QNN, the context binary is the ONNX model that ONNX Runtime
// makes of a partition, with the provider's own binary in a node.
#include "program.h"

pum_status adopt_context(pum_plugin_program *p, const void *data, size_t size, pum_error *error)
{
    const pum_plugin_device *d = p->device;
    int contexts, others;
    if (!onnx_count_nodes(data, size, &contexts, &others))
        return fail(error, PUM_BAD_MODEL, "it is no ONNX model");
    arena_release(&p->source);
    p->onnx = (onnx_model){0};
    p->model = (bytes){0};
    bytes_add(&p->source, &p->model, data, size);
    p->description =
        arena_printf(&p->memory, "%d %s context%s, %d node%s on the CPU", contexts, d->provider,
                     contexts == 1 ? "" : "s", others, others == 1 ? "" : "s");
    if (contexts == 0)
        d->host->log(d->host->log_user, PUM_LOG_WARNING,
                     "the provider takes no node of a partition, so the CPU provider runs it");
    return p->source.failed ? out_of_memory(error) : PUM_OK;
}

static pum_status compile_with(pum_plugin_program *p, const ort_options *options, pum_error *error)
{
    const pum_plugin_device *d = p->device;
    const ort_api *ort = &d->ort;
    ort_compilation *job;
    TRY(check(d, ort->CreateModelCompilationOptionsFromSessionOptions(d->env, options, &job),
              error));
    void *data = NULL;
    size_t size = 0;
    ort_status *result =
        ort->ModelCompilationOptions_SetInputModelFromBuffer(job, p->model.data, p->model.size);
    if (!result)
        result = ort->ModelCompilationOptions_SetOutputModelBuffer(job, d->allocator, &data, &size);
    if (!result)
        result = ort->ModelCompilationOptions_SetEpContextEmbedMode(job, true);
    if (!result)
        result = ort->ModelCompilationOptions_SetGraphOptimizationLevel(job, ORT_OPTIMIZE_ALL);
    if (!result)
        result = ort->CompileModel(d->env, job);
    ort->ReleaseModelCompilationOptions(job);
    TRY(check(d, result, error));
    pum_status status = adopt_context(p, data, size, error);
    ort->ReleaseStatus(ort->AllocatorFree(d->allocator, data));
    return status;
}

pum_status compile_context(pum_plugin_program *p, pum_error *error)
{
    ort_options *options = NULL;
    pum_status status = create_options(p->device, error, &options);
    if (status == PUM_OK)
        status = compile_with(p, options, error);
    p->device->ort.ReleaseSessionOptions(options);
    return status;
}

pum_status save_context(pum_plugin_program *program, pum_error *error, const void **data,
                        size_t *size)
{
    (void)error;
    *data = program->saving ? program->model.data : NULL;
    *size = program->model.size;
    return PUM_OK;
}
