// Pumice runs a neural network from the file it came in, on any GPU.
//
// There are three objects. A pum_device is a GPU or the CPU. A pum_model is a parsed file; it is
// immutable and knows no device. A pum_session joins the two and holds inputs, outputs and plans.
//
//     pum_error error;
//     pum_device *device = NULL;
//     pum_model *model = NULL;
//     pum_session *session = NULL;
//     pum_tensor input = {PUM_FLOAT32, 3, {3, 224, 224}, pixels}, output;
//
//     if (pum_device_open(NULL, &error, &device) ||
//         pum_model_load("net.param", NULL, &error, &model) ||
//         pum_session_create(device, model, NULL, &error, &session) ||
//         pum_session_set_input(session, "data", &input, &error) ||
//         pum_session_run(session, &error) ||
//         pum_session_get_output(session, 0, &error, &output))
//         fprintf(stderr, "%s\n", error.message);
//
//     pum_session_release(session);
//     pum_model_release(model);
//     pum_device_release(device);
//
// compute.h adds your own shaders, buffers and images, and vulkan.h your own device. compiled.h
// saves a model with what a device has made of it, and plugin.h reaches other accelerators.
//
// Errors    A call that can fail returns a pum_status and, if `error` is not NULL, words the cause
//           there. An object that was to be created is then NULL. The library never aborts and
//           prints nothing.
// Lifetime  A session keeps its device and model alive, so objects may be released in any order.
//           Every release function accepts NULL.
// Threads   Devices and models may be used by several threads at once, a session by one at a time.
// Options   NULL selects the defaults, and so does a zero field. Set `size` to the size of the
//           struct: it lets later versions add fields. Strings are UTF-8 and are copied.
// Results   Structs that the library hands out by pointer may gain fields at their end.

#ifndef PUMICE_PUMICE_H
#define PUMICE_PUMICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Marks what the library exports. The Windows DLL is linked from a list of these functions, so that
// one header, with nothing to define, serves both it and the static library.
#if defined(__GNUC__) && !defined(_WIN32)
#define PUM_API __attribute__((visibility("default")))
#else
#define PUM_API
#endif

#define PUM_VERSION "0.1.0"

// The version of the library that is loaded, in the form of PUM_VERSION.
PUM_API const char *pum_version(void);

// Errors and logging ------------------------------------------------------------------------------

typedef enum pum_status {
    PUM_OK = 0,
    PUM_PENDING = 1,       // Not a failure: the work goes on. Only polling returns it.
    PUM_BAD_ARGUMENT = 2,  // The call itself is wrong: a NULL, an unknown name or option.
    PUM_NO_MEMORY = 3,     // On the host or on the device.
    PUM_IO_ERROR = 4,      // A file is missing or cannot be read.
    PUM_BAD_MODEL = 5,     // A file is damaged, cut short or in no known format.
    PUM_UNSUPPORTED = 6,   // The model is valid, but needs something that is not available.
    PUM_BAD_INPUT = 7,     // An input is missing, or its type or shape does not suit the model.
    PUM_NO_DEVICE = 8,     // The device that was asked for does not exist.
    PUM_DEVICE_ERROR = 9,  // The driver refused something.
    PUM_DEVICE_LOST = 10,  // The device is gone for good. Release it and open another.
    PUM_OVERFLOW = 11,     // A value does not fit fp16. Use a session with PUM_PRECISION_FP32.
    PUM_CANCELLED = 12,    // By pum_session_cancel().
} pum_status;

typedef struct pum_error {
    pum_status status;
    char message[2044];  // Names the cause and, where there is one, the fix.
} pum_error;

typedef enum pum_log_level {
    PUM_LOG_WARNING = 0,  // Worth showing to a user, such as a fallback to the CPU.
    PUM_LOG_INFO = 1,
} pum_log_level;

// May be called from any thread. `message` lasts for the call.
typedef void (*pum_log_fn)(void *user, pum_log_level level, const char *message);

// Tensors -----------------------------------------------------------------------------------------

#define PUM_MAX_RANK 8

typedef enum pum_dtype {
    PUM_FLOAT32 = 0,
    PUM_FLOAT16 = 1,
    PUM_INT32 = 2,
    PUM_INT8 = 3,
    PUM_BOOL = 4,  // One byte, 0 or 1.
    PUM_UINT8 = 5,
    // The rest are converted on their way in and out: floats are computed as float32, and integers
    // as int32. An integer input beyond that range is PUM_BAD_INPUT.
    PUM_INT16 = 6,
    PUM_UINT16 = 7,
    PUM_UINT32 = 8,
    PUM_INT64 = 9,
    PUM_UINT64 = 10,
    PUM_BFLOAT16 = 11,
    PUM_FLOAT64 = 12,
} pum_dtype;

// NumPy's name for `dtype` and the bytes of one element; NULL and 0 for an unknown value.
PUM_API const char *pum_dtype_name(pum_dtype dtype);
PUM_API size_t pum_dtype_size(pum_dtype dtype);

// A dense, row-major array in host memory, in the model's own axis order. It owns nothing.
typedef struct pum_tensor {
    pum_dtype dtype;
    int rank;
    int64_t shape[PUM_MAX_RANK];
    const void *data;
} pum_tensor;

// Devices -----------------------------------------------------------------------------------------

typedef struct pum_device pum_device;

typedef enum pum_device_kind {
    PUM_DEVICE_CPU = 0,  // Pumice's own CPU executor.
    PUM_DEVICE_DISCRETE = 1,
    PUM_DEVICE_INTEGRATED = 2,
    PUM_DEVICE_VIRTUAL = 3,
    PUM_DEVICE_SOFTWARE = 4,  // A GPU driver that runs on the CPU, such as lavapipe.
    PUM_DEVICE_PLUGIN = 5,
} pum_device_kind;

typedef struct pum_device_info {
    const char *id;    // What selects it in pum_device_options: "cpu", "vulkan:0".
    const char *name;  // "NVIDIA H100 80GB HBM3"
    const char *driver;
    pum_device_kind kind;
    uint64_t memory_bytes;  // 0 if unknown.
    int subgroup_size;      // 0 if kernels use no subgroups.
    bool matrices;          // Whether fp16 products use cooperative matrices (tensor cores).
    bool prefers_fp16;      // Whether PUM_PRECISION_AUTO means fp16.
} pum_device_info;

// `info` lasts for the call.
typedef void (*pum_device_fn)(void *user, const pum_device_info *info);

// Calls `visit` for every device, the CPU last. The CPU is always visited: a status other than
// PUM_OK says why GPUs could not be listed.
PUM_API pum_status pum_device_list(pum_device_fn visit, void *user, pum_error *error);

typedef struct pum_device_options {
    size_t size;
    // "auto" (the default) takes the best real GPU, or else the CPU with a warning to `log`.
    // "vulkan" and "webgpu" take their best device, a software one included. Any id will do too,
    // and so will a part of a name, in either case: "vulkan:radeon".
    // Any other word, or a path, names a plug-in: "onnxruntime:provider=qnn". See docs/plugins.md.
    const char *device;
    // The folder for compiled pipelines, or "off". The default is in the user's cache folder.
    const char *cache;
    // Features to leave unused and limits to lower, such as "no-matrices,max-bindings=8", to test
    // a lesser device or avoid a driver's fault. docs/devices.md lists the words.
    const char *mask;
    int threads;  // For work on the CPU. The default is one for each core.
    pum_log_fn log;
    void *log_user;
    // The most bytes that the library may hold in the GPU's buffers and images or, on the CPU, in
    // plans and state. What would pass it is refused with PUM_NO_MEMORY. The default is no limit.
    uint64_t memory_limit;
} pum_device_options;

PUM_API pum_status pum_device_open(const pum_device_options *options, pum_error *error,
                                   pum_device **out);
PUM_API void pum_device_release(pum_device *device);

// Lasts as long as the device, and reflects its mask.
PUM_API const pum_device_info *pum_device_get_info(const pum_device *device);

// The bytes that can still be had: the lesser of what `memory_limit` leaves and what the driver has
// free. WebGPU and the CPU tell nothing, so without a limit theirs is a cautious guess.
PUM_API uint64_t pum_device_get_free_memory(const pum_device *device);

// An application's own ops ------------------------------------------------------------------------

// A parameter of a node as the file gives it. ncnn's are named by their ids: "0", "1".
typedef struct pum_attribute {
    const char *name;
    const char *text;  // NULL unless the parameter is a string.
    const double *numbers;
    size_t count;
} pum_attribute;

typedef struct pum_op_call {
    const char *node;
    const pum_attribute *attributes;
    size_t attribute_count;
    const pum_tensor *inputs;
    size_t input_count;
    pum_tensor *outputs;
    size_t output_count;
    void *const *output_data;  // Where `run` writes each output.
} pum_op_call;

// A node type that the application computes on the CPU. It takes precedence over a built-in one,
// and has no weights in the model's file. Both functions may be called from several threads at
// once, and report a failure through their status and `error->message`.
typedef struct pum_custom_op {
    const char *type;
    // Sets the dtype, rank and shape of each output. There is no data yet.
    pum_status (*infer)(void *user, const pum_op_call *call, pum_error *error);
    pum_status (*run)(void *user, const pum_op_call *call, pum_error *error);
    void *user;
} pum_custom_op;

// Models ------------------------------------------------------------------------------------------

typedef struct pum_model pum_model;

typedef struct pum_model_options {
    size_t size;
    // The file of weights, when it does not lie beside the model under the same name.
    const char *weights;
    // Makes up seeded, non-zero weights instead of reading any, for timing a bare network.
    bool random_weights;
    const pum_custom_op *custom_ops;
    size_t custom_op_count;
    // Limits on what the file may ask for, in place of the defaults, such as "trips=100000,
    // tensor=8G". docs/limits.md lists the words. Passing one is PUM_UNSUPPORTED.
    const char *limits;
    // Refuses a file that holds shaders, which are code that the GPU's driver would be given.
    bool no_shaders;
} pum_model_options;

// Maps and checks the file at `path`, whose format is told from its content. An ncnn model is named
// by its .param, .param.bin or .bin. The files must not change while the model lives.
PUM_API pum_status pum_model_load(const char *path, const pum_model_options *options,
                                  pum_error *error, pum_model **out);

// The same from memory, which is borrowed until the model and all its sessions are released.
PUM_API pum_status pum_model_load_memory(const void *model, size_t model_size, const void *weights,
                                         size_t weights_size, const pum_model_options *options,
                                         pum_error *error, pum_model **out);
PUM_API void pum_model_release(pum_model *model);

// A .pte file holds several programs, its methods, which share its weights. A loaded model stands
// for "forward", or else the first. Other formats have none. An index out of range gives NULL.
PUM_API size_t pum_model_count_methods(const pum_model *model);
PUM_API const char *pum_model_get_method_name(const pum_model *model, size_t index);

// Another model, to be released like any, that stands for a method of the same file.
PUM_API pum_status pum_model_select_method(pum_model *model, const char *name, pum_error *error,
                                           pum_model **out);

// Inputs of the model's method and the outputs that they should give, as a .bpte file bundles them.
typedef struct pum_test_case {
    const pum_tensor *inputs, *outputs;  // In the order of PUM_INPUTS and of PUM_OUTPUTS.
    size_t input_count, output_count;
} pum_test_case;

// Lasts as long as the model. An index out of range gives NULL.
PUM_API const pum_test_case *pum_model_get_test_case(const pum_model *model, size_t index);

// A named tensor of a model, as far as the file tells.
typedef struct pum_value_info {
    const char *name;
    const char *node;  // The node that computes it, and that node's type in the file.
    const char *op;
    pum_dtype dtype;
    int rank;                     // -1 if the file does not tell.
    int64_t shape[PUM_MAX_RANK];  // -1 for a free dimension.
    // A shape of `rank` dimensions that the file suggests for an input, or all zeros.
    int64_t suggested_shape[PUM_MAX_RANK];
    // NULL, or for each axis what the file calls its free dimension, such as "batch", or NULL.
    const char *const *dim_names;
} pum_value_info;

typedef enum pum_value_set {
    PUM_INPUTS = 0,
    PUM_OUTPUTS = 1,     // The default outputs.
    PUM_ALL_VALUES = 2,  // Inner values too, in the order in which they are computed.
} pum_value_set;

// What these return lasts as long as the model. An index out of range gives NULL.
PUM_API const char *pum_model_get_format(const pum_model *model);
PUM_API size_t pum_model_count_values(const pum_model *model, pum_value_set set);
PUM_API const pum_value_info *pum_model_get_value(const pum_model *model, pum_value_set set,
                                                  size_t index);

// Whether the file declares state, which sessions keep from run to run; see pum_session_reset().
PUM_API bool pum_model_has_state(const pum_model *model);

// What the model's author has noted in the file, such as the names of classes: ONNX's metadata.
typedef struct pum_metadata {
    const char *key, *value;
} pum_metadata;

// Lasts as long as the model. An index out of range gives NULL.
PUM_API const pum_metadata *pum_model_get_metadata(const pum_model *model, size_t index);

// Sessions ----------------------------------------------------------------------------------------

typedef struct pum_session pum_session;

typedef enum pum_precision {
    PUM_PRECISION_AUTO = 0,  // fp16 where the device gains from it.
    PUM_PRECISION_FP32 = 1,
    // Weights, and activations around convolutions and matrix products, are stored as fp16; sums
    // are fp32. A value that does not fit fails the run with PUM_OVERFLOW. The CPU stays in fp32.
    PUM_PRECISION_FP16 = 2,
} pum_precision;

typedef struct pum_session_options {
    size_t size;
    pum_precision precision;
    bool no_fallback;  // Fail rather than run tensor work on the CPU beside a GPU.
    bool profile;      // Time every step; see pum_step_info. Runs become slower.
    // The values to compute, inner ones included. The default is the model's outputs.
    const char *const *outputs;
    size_t output_count;
    const char *method;  // Runs this method of the model's file instead of the model's own.
    // A GPU session that meets a second size of input makes a plan for a range of sizes, so that
    // later ones compile nothing. With this, each size gets its own plan, which is a little faster.
    bool exact_sizes;
    // A session of the same device, file and precision, whose state this one is to use, so that one
    // method sees what another has stored. The two must then not prepare or run at the same time.
    pum_session *share_state;
} pum_session_options;

PUM_API pum_status pum_session_create(pum_device *device, pum_model *model,
                                      const pum_session_options *options, pum_error *error,
                                      pum_session **out);
// Waits for a run that is still under way.
PUM_API void pum_session_release(pum_session *session);

// Binds an input, or an inner value in place of the nodes that compute it; NULL `tensor` unbinds.
// Only inputs that the outputs depend on must be bound. The data is borrowed: every later run reads
// it anew, until it has finished. The data may be NULL for pum_session_prepare().
PUM_API pum_status pum_session_set_input(pum_session *session, const char *name,
                                         const pum_tensor *tensor, pum_error *error);

// After each successful run, binds `input` to what that run gave for `output`, which must be one of
// the session's: for past keys and values, or a recurrent state. pum_session_get_output() gives its
// shape but no data: it stays on the device, unless it decides a shape or a position. Link before
// the first run. Bind the input for that as usual, and again to start over or after a failed run.
PUM_API pum_status pum_session_link(pum_session *session, const char *output, const char *input,
                                    pum_error *error);

// A .pte model may have state, such as a cache of keys and values, which stays on the device and
// which each run reads and changes. This gives it its first content again. A run that is refused
// with PUM_BAD_INPUT leaves the state as it was; after any other failure, reset it.
PUM_API pum_status pum_session_reset(pum_session *session, pum_error *error);

// Compiles a plan for the shapes that are bound, unless the session has one. Running does this too;
// call it to take the cost early. A session keeps the eight plans that it used last.
// Where a shape or a branch depends on computed data, a run has several stages with a plan each;
// this prepares only the first, and the outputs' shapes stay unknown until a run.
PUM_API pum_status pum_session_prepare(pum_session *session, pum_error *error);

// Prepares, and gives the memory from which the device takes a bound input, so that the caller can
// write it there and spare each run a copy. Write all of it, and do not read it: it may be
// uncached. It stays bound, and valid, until that input is bound anew.
PUM_API pum_status pum_session_map_input(pum_session *session, const char *name, pum_error *error,
                                         void **out);

// Makes the session do without the model's bytes: mapped files leave the process's memory, and what
// was lent to pum_model_load_memory() may be freed once no other session needs it. From then on the
// session runs only the sizes that it has prepared. Fails if a plan has steps on the CPU.
PUM_API pum_status pum_session_seal(pum_session *session, pum_error *error);

// Computes the outputs. For sizes that it has met lately it allocates nothing. After any failure
// but PUM_DEVICE_LOST the session remains usable.
PUM_API pum_status pum_session_run(pum_session *session, pum_error *error);

// pum_session_run() in two halves, which wait for the device only while they make a plan. Poll
// until the status is not PUM_PENDING, or wait. Until then the session accepts no other call.
PUM_API pum_status pum_session_submit(pum_session *session, pum_error *error);
PUM_API pum_status pum_session_poll(pum_session *session, pum_error *error);
PUM_API pum_status pum_session_wait(pum_session *session, pum_error *error);

// Makes the run that is under way, or else the next, fail soon with PUM_CANCELLED; preparing and
// dumping count as runs. Returns at once, and may be called from any thread or a signal handler.
PUM_API void pum_session_cancel(pum_session *session);

// The number of outputs, and the name of one (NULL if out of range).
PUM_API size_t pum_session_count_outputs(const pum_session *session);
PUM_API const char *pum_session_get_output_name(const pum_session *session, size_t index);

// Describes an output of the last run without copying it: the data lies in host memory that the
// session owns, until it next prepares or runs. It may be bound as an input of that next run.
// After pum_session_prepare() alone the data is NULL, and a size that depends on data is its bound.
PUM_API pum_status pum_session_get_output(const pum_session *session, size_t index,
                                          pum_error *error, pum_tensor *out);

// Looking inside a plan ---------------------------------------------------------------------------

typedef struct pum_plan_info {
    pum_precision precision;  // Never PUM_PRECISION_AUTO.
    size_t step_count;
    size_t dispatches;
    size_t barriers;
    size_t cpu_ops;
    size_t pipelines;           // Distinct kernels.
    size_t pipelines_compiled;  // Those that no cache had when the plan was made.
    uint64_t device_bytes;      // All that the driver allocated: the three below.
    uint64_t weight_bytes;
    uint64_t activation_bytes;
    uint64_t staging_bytes;
    // Milliseconds spent in each phase of preparing. Weights are packed while pipelines compile.
    double import_ms;
    double lower_ms;
    double weights_ms;
    double compile_ms;           // What remained to be waited for after the weights.
    size_t weights_packed;       // Constants that neither the device nor a compiled file had.
    size_t partitions;           // Steps that a plug-in runs.
    size_t partitions_restored;  // Those that it did not compile, since a compiled file had them.
} pum_plan_info;

typedef enum pum_step_kind {
    PUM_STEP_DISPATCH = 0,
    PUM_STEP_COPY = 1,
    PUM_STEP_CPU = 2,
    PUM_STEP_PLUGIN = 3,
} pum_step_kind;

typedef struct pum_step_info {
    pum_step_kind kind;
    const char *kernel;  // The kernel and its tile, the direction of a copy, or the CPU's op.
    const char *nodes;   // The nodes of the file that it computes, separated by ", ".
    uint64_t flops;
    uint64_t bytes;  // Read and written, each tensor counted once.
    // When it ran in the last run, counted from that run's start. Zero without `profile`.
    double start_ms;
    double time_ms;
} pum_step_info;

// These describe what was last prepared or run, over all its stages, and last until the next is.
// They return NULL if there is nothing, or for an index out of range.
PUM_API const pum_plan_info *pum_session_get_plan(const pum_session *session);
PUM_API const pum_step_info *pum_session_get_step(const pum_session *session, size_t index);

// The kernel of a dispatch step as WGSL, for reading. It lasts until the next call on the session.
PUM_API pum_status pum_session_get_kernel(pum_session *session, size_t step, pum_error *error,
                                          const char **out);

// The phases of loading and, with `profile`, the steps of the last run, as JSON in Chrome's trace
// format, which Perfetto opens. It lasts until the next call on the session.
PUM_API pum_status pum_session_get_trace(pum_session *session, pum_error *error, const char **out);

// Looking at every value --------------------------------------------------------------------------

typedef struct pum_dumped_value {
    size_t index;                // In PUM_ALL_VALUES.
    const pum_value_info *info;  // Its name, and the node that computes it.
    pum_tensor tensor;
    const char *missing;  // If not NULL, why the bound inputs do not give it; there is no tensor.
} pum_dumped_value;

// `value` lasts for the call. Returning false ends the dump, which is no failure.
typedef bool (*pum_dump_fn)(void *user, const pum_dumped_value *value);

// Calls `visit` for each of PUM_ALL_VALUES in order, as a run would now compute it on the session's
// device. That takes further plans, which fuse less and hold some 256 MB of values at a time. The
// session's outputs and state stay as they are.
PUM_API pum_status pum_session_dump(pum_session *session, pum_dump_fn visit, void *user,
                                    pum_error *error);

#ifdef __cplusplus
}
#endif

#endif
