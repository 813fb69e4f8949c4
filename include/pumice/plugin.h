// Plug-ins: accelerators that Pumice reaches through a shared library of their maker's.
//
// An application only names one as its device, "NAME[:OPTIONS]", and needs this header for its last
// section at most. The rest is for whoever writes one. A plug-in needs nothing of the library but
// this header, and exports one function, pum_plugin_get(). Then, in this order:
//
//     open              once for a pum_device, with the user's options
//     decline           for each node of a graph: take it, or say why not
//     compile, restore  for each partition, which is a graph of nodes that it has taken
//     save              if the user writes a .pum file
//     register_memory   once for each compiled partition, a program
//     execute           in each run
//     report_timings    if the user asks
//     destroy, close
//
// Pumice makes partitions as large as the data allows, and runs the declined nodes itself.
// An intermediate tensor that the user wants is an output of its partition like any other.
//
// Errors    A function that fails frees what it has made, words `error->message` and returns a
//           status. `error` is never NULL. A program that fails may be executed again.
// Lifetime  What a function is given lasts for the call, constants included, unless stated.
// Threads   Calls for one device never overlap, unless the plug-in is `thread_safe`.
// Versions  Within one PUM_PLUGIN_ABI, no struct or op changes its meaning. Structs that start with
//           `size` may gain fields at their end, and new ops may appear: decline what you do not
//           know. Attributes may appear that can be ignored.
//
// docs/plugins.md has a guide, and examples/plugin/ a small plug-in.

#ifndef PUMICE_PLUGIN_H
#define PUMICE_PLUGIN_H

#include "pumice.h"

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PUM_PLUGIN_ABI 1

// The graph ---------------------------------------------------------------------------------------
//
// Whatever the model's format, it arrives in the ops below, for known shapes, with constants folded
// and nothing fused: a bias, an activation or a quantisation is element-wise nodes of its own.
// Arithmetic is on float32 unless stated; float16, int8 and uint8 only store. A list of attributes
// in braces has a number for each axis, or for each spatial axis; a flag is 0 or 1.
//
// Element-wise. Operands broadcast as in NumPy and have one type, which is the result's.
//     neg abs sign add sub mul min max       Also int32, which wraps.
//     div fmod                               Also int32: truncated, and 0 if the divisor is.
//     floor ceil trunc round_even round_away sqrt rsqrt exp expm1 log log1p pow erf
//     sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh sigmoid softplus
//     prelu x slope                          x < 0 ? x * slope : x
//     and or xor                             bool, or int32 bit by bit.
//     shift x count                          int32, to the right if negative. Zeros move in.
//     less less_equal equal                  float32 or int32, to bool.
//     select condition yes no                float32, int32 or bool.
//     bitcast x                              float32 as int32, or back.
//     rescale x multiplier count             int32: the low word of (x * multiplier + half) >>
//                                            count in 64 bits; `count` has 6 bits.
//     rescale_twice x multiplier count       If count > 31, `half` gains 2^30 with the sign of x.
//     cast x                                 Any type. To an integer it truncates and saturates,
//                                            with 0 for a NaN.
// Moving data of any type.
//     copy x, reshape x, broadcast x         To the shape of the result.
//     permute x {order}                      Axis i of the result is axis order[i] of x.
//     slice x {start} {step}                 Element i is element start + i * step of x.
//     concat x... axis
//     pad x border value {before} {after}    "constant", "edge" or "reflect" (c b | a b c | b a).
//     gather x indices axis                  The indices are int32, and are clamped.
// Along axes. `axes` lists their numbers.
//     reduce x kind axes                     "sum", "mean", "product", "min" or "max"; all but the
//                                            mean also int32. The axes remain, with extent 1.
//     scan x axis                            Running sums, each with its own element; also int32.
//     norm x axes epsilon rms                (x - mean) / sqrt(variance + epsilon). With `rms` the
//                                            mean counts as 0.
//     softmax x axis
// Products. The weights, or b, may be of a storage type; int8 with int8 gives exact int32 sums.
//     conv x weights groups transposed WINDOW
//         x is [N, C, spatial...] and the weights [O, C / groups, size...], transposed or not.
//         WINDOW is {size} {stride} {dilation} {before} {after}: tap t of output o reads input
//         o * stride + t * dilation - before. Transposed, tap t of input i adds to the output of
//         that formula, and `before` and `after` crop the result, or if negative add zeros.
//     matmul a b transpose_b                 [..., M, K] by [..., K, N]; leading axes broadcast.
//     attention q k v [mask] scale guarded causal
//         softmax(scale * q k^T + mask) v. If `guarded`, a query whose keys are all masked by -inf
//         gets zeros. If `causal`, the mask's place has an int32 scalar p, clamped to the keys:
//         query i sees keys 0 to p + i. k and v may be float16.
//     dequantize codes scales zeros bits high_first group
//         Weights [N, K] from rows of packed codes [N, bytes]: (code - zero) * scale, with a scale
//         [N, groups] for every `group` columns, and zeros likewise or as a scalar.
//     recurrent gates weights initial [bias] cell
//         The states [S, T, B, H] after each step, from `initial` [S, B, H]; hidden first, then an
//         LSTM's cell. x is a step of `gates` [T, B, G * H], and r is weights [G * H, H] . hidden.
//         "tanh": tanh(x + r). "lstm": the gates x + r are input, forget, output and candidate.
//         "gru": they are reset and update, and the candidate is tanh(x + reset * (r + bias)).
// Images, [N, C, spatial...].
//     pool x kind count_padding adaptive WINDOW
//         "max" or "mean" of the taps inside x, which may be int8; with `count_padding` a mean
//         divides by the whole window. If `adaptive`, output o covers the inputs from
//         floor(o * in / out) up to ceil((o + 1) * in / out).
//     resize x filter axes {scale} {offset}
//         Along `axes`, output o samples position o * scale + offset. "nearest" takes its floor;
//         "linear" and "cubic" (Keys, -0.75) repeat the edge.
//     grid_sample x grid filter border
//         As in PyTorch, but `grid` holds positions in pixels. The border may also be "mirror"
//         (b a | a b c | c b).

typedef struct pum_plugin_value {
    pum_tensor tensor;  // It has data only if it is a constant.
    int32_t producer;   // The index of the node that computes it, or -1.
} pum_plugin_value;

typedef struct pum_plugin_node {
    const char *op;
    const char *name;       // Of the node in the model's file that it stems from; not unique.
    const int32_t *inputs;  // Indices of values, like `output`.
    int32_t input_count;
    int32_t output;
    const pum_attribute *attributes;
    int32_t attribute_count;
} pum_plugin_node;

// Nodes are in an order in which they can run. A value is a constant, an input, or computed.
typedef struct pum_plugin_graph {
    size_t size;
    const pum_plugin_value *values;
    const pum_plugin_node *nodes;
    const int32_t *inputs, *outputs;  // No value stands in either twice.
    int32_t value_count, node_count, input_count, output_count;
} pum_plugin_graph;

// NULL if the node has none of that name.
static inline const pum_attribute *pum_plugin_attribute(const pum_plugin_node *node,
                                                        const char *name)
{
    for (int32_t i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, name) == 0)
            return &node->attributes[i];
    return NULL;
}

// What a plug-in provides -------------------------------------------------------------------------

// The plug-in defines these two structs as it likes.
typedef struct pum_plugin_device pum_plugin_device;
typedef struct pum_plugin_program pum_plugin_program;

// "KEY=VALUE" among the options of the device. A bare "KEY" has the value "".
typedef struct pum_plugin_option {
    const char *key, *value;
} pum_plugin_option;

// All of this lasts until the device is closed.
typedef struct pum_plugin_host {
    size_t size;
    const char *path;                  // The plug-in's own file.
    const pum_plugin_option *options;  // But for Pumice's own. Refuse those that you do not know.
    size_t option_count;
    int threads;     // For work on the CPU; 0 if the user has not said.
    pum_log_fn log;  // Never NULL.
    void *log_user;
} pum_plugin_host;

// The strings must last until the device is closed. Those left NULL become the plug-in's name.
typedef struct pum_plugin_identity {
    size_t size;
    const char *name;    // "Hexagon NPU"
    const char *driver;  // With its version. What is saved under another is never restored.
} pum_plugin_identity;

typedef struct pum_plugin_partition {
    size_t size;
    const pum_plugin_graph *graph;
    bool whole;    // It is all that the run computes.
    bool profile;  // report_timings() may be called.
    bool saving;   // save() will be called.
} pum_plugin_partition;

// Dense, row-major tensors in host memory, in the order of the graph's inputs and outputs. No
// output overlaps anything else.
typedef struct pum_plugin_memory {
    const void *const *inputs;
    void *const *outputs;
} pum_plugin_memory;

// A part of a run. `nodes` names the nodes of the file that it computes, if they are known.
typedef void (*pum_timing_fn)(void *user, const char *kernel, const char *nodes, double time_ms);

typedef struct pum_plugin {
    uint32_t abi;  // PUM_PLUGIN_ABI. It comes first in every version.
    size_t size;
    // Calls may overlap, but for two on the same program.
    bool thread_safe;
    // execute() also takes inputs from other memory than was registered. That spares a copy of the
    // application's own.
    bool reads_anywhere;

    // PUM_NO_DEVICE tells that the hardware or a library is missing. `*out` may stay NULL.
    pum_status (*open)(const pum_plugin_host *host, pum_plugin_identity *identity, pum_error *error,
                       pum_plugin_device **out);
    void (*close)(pum_plugin_device *device);

    // NULL takes the node. Anything else is the reason for the user, such as "it has no int8
    // kernel", and must last until the device is closed. `graph` holds all nodes on offer.
    const char *(*decline)(pum_plugin_device *device, const pum_plugin_graph *graph,
                           const pum_plugin_node *node);

    pum_status (*compile)(pum_plugin_device *device, const pum_plugin_partition *partition,
                          pum_error *error, pum_plugin_program **out);
    void (*destroy)(pum_plugin_program *program);

    // Returns once the outputs are written.
    pum_status (*execute)(pum_plugin_program *program, const pum_plugin_memory *memory,
                          pum_error *error);

    // The rest may be NULL.

    // Gives the program's context binary, which must last until it is destroyed, or none.
    pum_status (*save)(pum_plugin_program *program, pum_error *error, const void **data,
                       size_t *size);
    // In place of compile(), from what was saved for an equal graph under the same driver and
    // options. The bytes come from a file, so check them. If this fails, compile() is called.
    pum_status (*restore)(pum_plugin_device *device, const pum_plugin_partition *partition,
                          const void *data, size_t size, pum_error *error,
                          pum_plugin_program **out);

    // Tells, before the first run, which memory every run will use, so that the accelerator can map
    // it. It stays until the program is destroyed, but holds its tensors only during execute().
    // Beside a GPU it is memory that the GPU has mapped too.
    pum_status (*register_memory)(pum_plugin_program *program, const pum_plugin_memory *memory,
                                  pum_error *error);

    // Calls `visit` for each part of the last execute(), in their order.
    pum_status (*report_timings)(pum_plugin_program *program, pum_timing_fn visit, void *user,
                                 pum_error *error);

    // A few words for the plan on how the program runs, which must last until it is destroyed.
    const char *(*describe)(const pum_plugin_program *program);
} pum_plugin;

#ifdef _WIN32
#define PUM_PLUGIN_EXPORT __declspec(dllexport)
#else
#define PUM_PLUGIN_EXPORT __attribute__((visibility("default")))
#endif

// The plug-in's one export. `abi` is the library's: a plug-in that knows several can answer in
// kind, and any other returns its only one. The result must last.
PUM_PLUGIN_EXPORT const pum_plugin *pum_plugin_get(uint32_t abi);

// For applications --------------------------------------------------------------------------------

// Where a node of the model's file runs. If parts of it run in different places, it has several.
typedef struct pum_placement {
    const char *node;
    const char *op;      // Its type in the file, or else an op of the list above.
    const char *device;  // An id, such as "onnxruntime", "vulkan:0" or "cpu".
    const char *reason;
} pum_placement;

// `placement` lasts for the call.
typedef void (*pum_placement_fn)(void *user, const pum_placement *placement);

// Calls `visit` for the nodes of what was last prepared or run, on any device. Nodes that were
// computed at load are left out. Not for a sealed session.
PUM_API pum_status pum_session_list_placements(const pum_session *session, pum_placement_fn visit,
                                               void *user, pum_error *error);

// Calls `visit` for the parts of a step of the last run, as its plug-in has timed them. Other steps
// have none. The session needs `profile`.
PUM_API pum_status pum_session_list_timings(pum_session *session, size_t step, pum_timing_fn visit,
                                            void *user, pum_error *error);

#ifdef __cplusplus
}
#endif

#endif
