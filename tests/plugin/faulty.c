// A plug-in that takes `neg`, and goes wrong where it is told to: by the variable FAULT before it
// has options, and by its one option after. All that it makes is on the heap, for the leak check.
#include <pumice/plugin.h>

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

struct pum_plugin_device {
    const pum_plugin_host *host;
    const char *fault;
    int runs, programs;
    atomic_int callers;
};

struct pum_plugin_program {
    pum_plugin_device *device;
    int64_t count;
    const void *input;  // As it was registered.
};

static pum_status obey(const pum_plugin_device *device, const char *place, pum_error *error)
{
    if (strcmp(device->fault, place) != 0)
        return PUM_OK;
    snprintf(error->message, sizeof error->message, "told to fail in %s, 100%%s", place);
    return PUM_DEVICE_ERROR;
}

static pum_status open_device(const pum_plugin_host *host, pum_plugin_identity *identity,
                              pum_error *error, pum_plugin_device **out)
{
    pum_plugin_device device = {host, host->option_count ? host->options[0].key : ""};
    if (obey(&device, "open", error) != PUM_OK)
        return PUM_NO_DEVICE;
    identity->driver = getenv("FAULTY_DRIVER");
    *out = malloc(sizeof device);
    memcpy(*out, &device, sizeof device);
    return PUM_OK;
}

static void close_device(pum_plugin_device *device)
{
    if (device->programs != 0)
        abort();
    free(device);
}

// The tests have no two in a row, so each is a partition with one input and one output.
static const char *decline(pum_plugin_device *device, const pum_plugin_graph *graph,
                           const pum_plugin_node *node)
{
    (void)device, (void)graph;
    return strcmp(node->op, "neg") == 0 ? NULL : "it only negates";
}

static pum_status compile(pum_plugin_device *device, const pum_plugin_partition *partition,
                          pum_error *error, pum_plugin_program **out)
{
    if (device->programs == 1 && obey(device, "compile", error) != PUM_OK)
        return PUM_DEVICE_ERROR;
    const pum_tensor *x = &partition->graph->values[partition->graph->inputs[0]].tensor;
    *out = malloc(sizeof **out);
    **out = (pum_plugin_program){device, 1};
    for (int axis = 0; axis < x->rank; axis++)
        (*out)->count *= x->shape[axis];
    device->programs++;
    return PUM_OK;
}

static void destroy(pum_plugin_program *program)
{
    program->device->programs--;
    free(program);
}

static pum_status register_memory(pum_plugin_program *program, const pum_plugin_memory *memory,
                                  pum_error *error)
{
    program->input = memory->inputs[0];
    return obey(program->device, "register", error);
}

// Faults strike in the second call, with a step before it done.
static pum_status execute(pum_plugin_program *program, const pum_plugin_memory *memory,
                          pum_error *error)
{
    pum_plugin_device *device = program->device;
    if (memory->inputs[0] != program->input || atomic_fetch_add(&device->callers, 1) != 0)
        abort();
    for (int64_t i = 0; i < program->count; i++)
        ((float *)memory->outputs[0])[i] = -((const float *)memory->inputs[0])[i];
    bool strikes = ++device->runs == 2;
    atomic_fetch_sub(&device->callers, 1);
    if (strikes && strcmp(device->fault, "silent") == 0)
        return PUM_PENDING;
    if (strikes && strcmp(device->fault, "endless") == 0) {
        memset(error->message, 'x', sizeof error->message);
        return (pum_status)77;
    }
    return strikes ? obey(device, "execute", error) : PUM_OK;
}

static pum_status save(pum_plugin_program *program, pum_error *error, const void **data,
                       size_t *size)
{
    *data = &program->count;
    *size = sizeof program->count;
    return obey(program->device, "save", error);
}

static pum_status restore(pum_plugin_device *device, const pum_plugin_partition *partition,
                          const void *data, size_t size, pum_error *error, pum_plugin_program **out)
{
    pum_status status = obey(device, "restore", error);
    status = status == PUM_OK ? compile(device, partition, error, out) : status;
    if (status == PUM_OK && (size != sizeof(int64_t) || memcmp(data, &(*out)->count, size) != 0))
        abort();
    return status;
}

static pum_status report_timings(pum_plugin_program *program, pum_timing_fn visit, void *user,
                                 pum_error *error)
{
    visit(user, "negate", NULL, 0.25);
    program->device->host->log(program->device->host->log_user, PUM_LOG_WARNING, "timed 100%s");
    return obey(program->device, "timings", error);
}

const pum_plugin *pum_plugin_get(uint32_t abi)
{
    static pum_plugin plugin;
    plugin = (pum_plugin){abi,          sizeof plugin, false,           false,         open_device,
                          close_device, decline,       compile,         destroy,       execute,
                          save,         restore,       register_memory, report_timings};
    const char *fault = getenv("FAULT");
    fault = fault ? fault : "";
    plugin.abi += strcmp(fault, "abi") == 0;
    plugin.execute = strcmp(fault, "incomplete") == 0 ? NULL : execute;
    if (strcmp(fault, "short") == 0)
        plugin.size = offsetof(pum_plugin, save);
    return strcmp(fault, "nothing") == 0 ? NULL : &plugin;
}
