// A whole plug-in. Its "accelerator" adds, subtracts, multiplies and takes maxima of float32.
//
//     cc -shared -fPIC example.c -o example.so
//     pumice inspect MODEL --plan --device ./example.so
//
// A partition is compiled into instructions on one array of floats, which holds all its tensors.
// That is a single block without pointers, so it is its own context binary.
#include <pumice/plugin.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum opcode { ADD, SUB, MUL, MAX, LOAD, STORE } opcode;

static const char *const names[] = {"add", "sub", "mul", "max"};

// An operand with fewer elements than the result is a single number.
typedef struct span {
    int64_t first, count;
} span;

typedef struct instruction {
    int64_t opcode;
    span result, a, b;
} instruction;

// The instructions are a LOAD for each input, one for each node, and a STORE for each output. The
// floats follow them.
struct pum_plugin_program {
    size_t size, count;
    instruction code[];
};

static pum_status fail(pum_error *error, pum_status status, const char *message)
{
    snprintf(error->message, sizeof error->message, "%s", message);
    return status;
}

static pum_status open_device(const pum_plugin_host *host, pum_plugin_identity *identity,
                              pum_error *error, pum_plugin_device **out)
{
    (void)out;  // It has nothing to remember.
    if (host->option_count > 0)
        return fail(error, PUM_BAD_ARGUMENT, "it has no options");
    identity->name = "Example accelerator";
    identity->driver = "example 1";  // Changes whenever the context binary does.
    host->log(host->log_user, PUM_LOG_INFO, "ready");
    return PUM_OK;
}

static void close_device(pum_plugin_device *device)
{
    (void)device;
}

static int64_t count_of(const pum_plugin_graph *graph, int32_t value)
{
    const pum_tensor *tensor = &graph->values[value].tensor;
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= tensor->shape[axis];
    return count;
}

// LOAD for an op that it does not know.
static opcode opcode_of(const pum_plugin_node *node)
{
    opcode code = ADD;
    while (code < LOAD && strcmp(node->op, names[code]) != 0)
        code++;
    return code;
}

static const char *decline(pum_plugin_device *device, const pum_plugin_graph *graph,
                           const pum_plugin_node *node)
{
    (void)device;
    if (opcode_of(node) == LOAD)
        return "it knows only add, sub, mul and max";
    if (graph->values[node->output].tensor.dtype != PUM_FLOAT32)
        return "it computes only in float32";
    for (int i = 0; i < node->input_count; i++) {
        int64_t count = count_of(graph, node->inputs[i]);
        if (count != 1 && count != count_of(graph, node->output))
            return "it broadcasts only single numbers";
    }
    return NULL;
}

static float *floats_of(pum_plugin_program *program)
{
    return (float *)(program->code + program->count);
}

static pum_status compile(pum_plugin_device *device, const pum_plugin_partition *partition,
                          pum_error *error, pum_plugin_program **out)
{
    (void)device;
    const pum_plugin_graph *graph = partition->graph;
    span *places = calloc((size_t)graph->value_count, sizeof *places);
    int64_t floats = 0;
    for (int32_t v = 0; places && v < graph->value_count; floats += places[v++].count)
        places[v] = (span){floats, count_of(graph, v)};

    size_t count = (size_t)graph->input_count + graph->node_count + graph->output_count;
    size_t size = sizeof **out + count * sizeof(instruction) + (size_t)floats * sizeof(float);
    pum_plugin_program *program = *out = places ? calloc(1, size) : NULL;
    if (!program) {
        free(places);
        return fail(error, PUM_NO_MEMORY, "out of memory");
    }
    *program = (pum_plugin_program){size, count};

    instruction *next = program->code;
    for (int32_t i = 0; i < graph->input_count; i++)
        *next++ = (instruction){LOAD, places[graph->inputs[i]]};
    for (const pum_plugin_node *n = graph->nodes; n < graph->nodes + graph->node_count; n++)
        *next++ = (instruction){opcode_of(n), places[n->output], places[n->inputs[0]],
                                places[n->inputs[1]]};
    for (int32_t i = 0; i < graph->output_count; i++)
        *next++ = (instruction){STORE, places[graph->outputs[i]]};
    for (int32_t v = 0; v < graph->value_count; v++)  // Constants last only for this call.
        if (graph->values[v].tensor.data)
            memcpy(floats_of(program) + places[v].first, graph->values[v].tensor.data,
                   (size_t)places[v].count * sizeof(float));
    free(places);
    return PUM_OK;
}

static void destroy(pum_plugin_program *program)
{
    free(program);
}

static void compute(const instruction *in, float *floats)
{
    for (int64_t i = 0; i < in->result.count; i++) {
        float a = floats[in->a.first + i % in->a.count], b = floats[in->b.first + i % in->b.count];
        float results[] = {[ADD] = a + b, [SUB] = a - b, [MUL] = a * b, [MAX] = a > b ? a : b};
        floats[in->result.first + i] = results[in->opcode];
    }
}

static pum_status execute(pum_plugin_program *program, const pum_plugin_memory *memory,
                          pum_error *error)
{
    (void)error;
    float *floats = floats_of(program);
    int input = 0, output = 0;
    for (const instruction *in = program->code; in < program->code + program->count; in++) {
        size_t bytes = (size_t)in->result.count * sizeof(float);
        if (in->opcode == LOAD)
            memcpy(floats + in->result.first, memory->inputs[input++], bytes);
        else if (in->opcode == STORE)
            memcpy(memory->outputs[output++], floats + in->result.first, bytes);
        else
            compute(in, floats);
    }
    return PUM_OK;
}

static pum_status save(pum_plugin_program *program, pum_error *error, const void **data,
                       size_t *size)
{
    (void)error;
    *data = program;
    *size = program->size;
    return PUM_OK;
}

// Anybody can write a file. A real plug-in checks the bytes in less time than compiling takes; this
// one is so quick that it compares.
static pum_status restore(pum_plugin_device *device, const pum_plugin_partition *partition,
                          const void *data, size_t size, pum_error *error, pum_plugin_program **out)
{
    pum_status status = compile(device, partition, error, out);
    if (status != PUM_OK || (size == (*out)->size && memcmp(data, *out, size) == 0))
        return status;
    destroy(*out);
    return fail(error, PUM_BAD_MODEL, "it is not the program of this graph");
}

const pum_plugin *pum_plugin_get(uint32_t abi)
{
    (void)abi;
    static const pum_plugin plugin = {
        .abi = PUM_PLUGIN_ABI,
        .size = sizeof plugin,
        .open = open_device,
        .close = close_device,
        .decline = decline,
        .compile = compile,
        .destroy = destroy,
        .execute = execute,
        .save = save,
        .restore = restore,
    };
    return &plugin;
}
