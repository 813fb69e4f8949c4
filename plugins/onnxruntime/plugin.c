// The plug-in: each partition is written as ONNX and becomes a session of ONNX Runtime, which works
// in place on Pumice's memory.
#include "program.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *decline(pum_plugin_device *device, const graph *g, const node *n)
{
    (void)device;
    return check_node(g, n);
}

// Sessions ----------------------------------------------------------------------------------------

static pum_status add_weights(const pum_plugin_program *p, ort_options *options, pum_error *error)
{
    const onnx_model *m = &p->onnx;
    size_t count = m->file_sizes.size / sizeof(size_t);
    if (count == 0)
        return PUM_OK;
    return check(p->device,
                 p->device->ort.AddExternalInitializersFromFilesInMemory(
                     options, (ort_texts)m->file_names.data, (const void *const *)m->file_data.data,
                     (const size_t *)m->file_sizes.data, count),
                 error);
}

static pum_status create_session(pum_plugin_program *p, bool shares_threads, pum_error *error)
{
    pum_plugin_device *d = p->device;
    const ort_api *ort = &d->ort;
    ort_options *options = NULL;
    pum_status status = create_options(d, error, &options);
    if (status == PUM_OK)
        status = add_weights(p, options, error);
    if (status == PUM_OK) {
        ort_status *result = shares_threads ? ort->DisablePerSessionThreads(options)
                                            : ort->SetIntraOpNumThreads(options, d->host->threads);
        if (!result && p->folder)
            result = ort->EnableProfiling(options, arena_printf(&p->memory, "%s/runs", p->folder));
        if (!result)
            result = ort->CreateSessionFromArray(d->env, p->model.data, p->model.size, options,
                                                 &p->session);
        status = check(d, result, error);
    }
    ort->ReleaseSessionOptions(options);
    return status;
}

// A whole model gets threads of its own, as it would in ONNX Runtime. Pieces share those of the
// environment, unless the application has made that without any.
static pum_status start_session(pum_plugin_program *p, pum_error *error)
{
    if (p->whole || create_session(p, true, error) != PUM_OK)
        TRY(create_session(p, false, error));
    if (!p->saving && !p->folder)
        arena_release(&p->source);
    return PUM_OK;
}

// Making a program --------------------------------------------------------------------------------

static pum_status dump(pum_plugin_program *p, pum_error *error)
{
    static atomic_int count;
    const char *path = arena_printf(&p->memory, "%s/partition_%d.onnx", p->device->dump,
                                    atomic_fetch_add(&count, 1));
    FILE *file = fopen(path, "wb");
    bool written = file && fwrite(p->model.data, 1, p->model.size, file) == p->model.size;
    if (file && fclose(file) == 0 && written)
        return PUM_OK;
    return fail(error, PUM_IO_ERROR, "cannot write %s: %s", path, strerror(errno));
}

static pum_status translate(pum_plugin_program *p, const pum_plugin_partition *partition,
                            bool ports_only, pum_error *error)
{
    const graph *g = partition->graph;
    p->input_count = g->input_count;
    p->port_count = g->input_count + g->output_count;
    p->ports = NEW(&p->memory, port, p->port_count);
    p->names = NEW(&p->memory, const char *, p->port_count);
    p->tensors = NEW(&p->memory, ort_value *, p->port_count);
    p->addresses = NEW(&p->memory, const void *, p->port_count);
    writer w = {.memory = &p->source, .g = g, .on_cpu = p->device->on_cpu};
    // A profile makes its session anew, when the graph's constants may be gone.
    w.onnx.inline_all = p->device->dump || p->device->compiles || partition->profile;
    if (p->memory.failed || !write_ports(&w, &p->memory, p->ports))
        return out_of_memory(error);
    for (int i = 0; i < p->port_count; i++)
        p->names[i] = p->ports[i].name;
    if (ports_only)
        return PUM_OK;
    write_nodes(&w);
    p->model = onnx_finish(&w.onnx);
    p->onnx = w.onnx;
    if (p->source.failed)
        return out_of_memory(error);
    return p->device->dump ? dump(p, error) : PUM_OK;
}

static pum_status build(pum_plugin_program *p, const pum_plugin_partition *partition,
                        const void *saved, size_t size, pum_error *error)
{
    TRY(translate(p, partition, saved != NULL, error));
    if (saved)
        TRY(adopt_context(p, saved, size, error));
    else if (p->device->compiles)
        TRY(compile_context(p, error));
    if (partition->profile)
        TRY(prepare_profile(p, partition->graph, error));
    return start_session(p, error);
}

static void end_session(pum_plugin_program *p)
{
    if (p->folder)
        discard_profile(p);
    p->device->ort.ReleaseSession(p->session);
    p->session = NULL;
}

static void destroy(pum_plugin_program *program)
{
    for (int i = 0; program->tensors && i < program->port_count; i++)
        program->device->ort.ReleaseValue(program->tensors[i]);
    end_session(program);
    if (program->folder)
        rmdir(program->folder);
    arena_release(&program->source);
    arena_release(&program->memory);
    free(program);
}

// Without `data` it compiles.
static pum_status restore(pum_plugin_device *device, const pum_plugin_partition *partition,
                          const void *data, size_t size, pum_error *error, pum_plugin_program **out)
{
    if (data && !device->compiles)
        return fail(error, PUM_BAD_MODEL, "the %s provider has none", device->provider);
    pum_plugin_program *p = *out = calloc(1, sizeof *p);
    if (!p)
        return out_of_memory(error);
    *p = (pum_plugin_program){device, .whole = partition->whole,
                              .saving = partition->saving && device->compiles,
                              .description = device->provider};
    pum_status status = build(p, partition, data, size, error);
    if (status != PUM_OK)
        destroy(p);
    return status;
}

static pum_status compile(pum_plugin_device *device, const pum_plugin_partition *partition,
                          pum_error *error, pum_plugin_program **out)
{
    return restore(device, partition, NULL, 0, error, out);
}

static const char *describe(const pum_plugin_program *program)
{
    return program->description;
}

// Running -----------------------------------------------------------------------------------------

// Makes a tensor anew wherever its memory has moved.
static pum_status register_memory(pum_plugin_program *program, const pum_plugin_memory *memory,
                                  pum_error *error)
{
    const pum_plugin_device *d = program->device;
    for (int i = 0; i < program->port_count; i++) {
        const void *address = i < program->input_count ? memory->inputs[i]
                                                       : memory->outputs[i - program->input_count];
        if (program->tensors[i] && program->addresses[i] == address)
            continue;
        const port *at = &program->ports[i];
        d->ort.ReleaseValue(program->tensors[i]);
        program->tensors[i] = NULL;
        program->addresses[i] = address;
        TRY(check(d,
                  d->ort.CreateTensorWithDataAsOrtValue(
                      d->host_memory, (void *)address, onnx_bytes(at->type, at->dims),
                      at->dims.dims, (size_t)at->dims.rank, at->type, &program->tensors[i]),
                  error));
    }
    return PUM_OK;
}

static pum_status execute(pum_plugin_program *program, const pum_plugin_memory *memory,
                          pum_error *error)
{
    if (program->profile || !program->session) {  // A profiler that has stopped cannot go on.
        end_session(program);
        TRY(start_session(program, error));
    }
    TRY(register_memory(program, memory, error));
    size_t inputs = (size_t)program->input_count, outputs = (size_t)program->port_count - inputs;
    return check(program->device,
                 program->device->ort.Run(program->session, NULL, program->names, program->tensors,
                                          inputs, program->names + inputs, outputs,
                                          program->tensors + inputs),
                 error);
}

const pum_plugin *pum_plugin_get(uint32_t abi)
{
    (void)abi;
    static const pum_plugin plugin = {
        .abi = PUM_PLUGIN_ABI,
        .size = sizeof plugin,
        .thread_safe = true,
        .reads_anywhere = true,
        .open = open_device,
        .close = close_device,
        .decline = decline,
        .compile = compile,
        .destroy = destroy,
        .execute = execute,
        .save = save_context,
        .restore = restore,
        .register_memory = register_memory,
        .report_timings = report_timings,
        .describe = describe,
    };
    return &plugin;
}
