// Compiled files: a model together with what one device has made of it.
//
//     pum_named_tensor input = {"data", {PUM_FLOAT32, 4, {1, 3, 224, 224}}};
//     pum_input_set set = {.inputs = &input, .input_count = 1};
//     pum_compile_options options = {.size = sizeof options, .sets = &set, .set_count = 1};
//     if (pum_model_compile(device, model, &options, "net.pum", &error))
//         fprintf(stderr, "%s\n", error.message);
//
// pum_model_load() and pum_model_load_memory() open such a file like any model. It holds all the
// files of its source, so it runs on every device and for every shape. Where its signature matches
// the device, the shapes that it was compiled for need no compiling and no packing; elsewhere a
// session rebuilds from the source, with a warning. docs/compiled.md has the format.

#ifndef PUMICE_COMPILED_H
#define PUMICE_COMPILED_H

#include "pumice.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pum_named_tensor {
    const char *name;
    // Its data matters only where a shape or a branch depends on it. NULL stands for zeros.
    pum_tensor tensor;
} pum_named_tensor;

// What a session will have bound for a run.
typedef struct pum_input_set {
    const char *method;  // NULL for the model's own.
    const pum_named_tensor *inputs;
    size_t input_count;
} pum_input_set;

typedef struct pum_compile_options {
    size_t size;
    // As in pum_session_options. They become the defaults of the file's sessions, and the model's
    // method becomes the one that the file stands for, to which `outputs` belong.
    pum_precision precision;
    bool no_fallback;
    const char *const *outputs;
    size_t output_count;
    // A method that has no set here is compiled for the shapes that its file fixes or suggests. If
    // there are none it is left to be compiled when it runs, with a warning.
    const pum_input_set *sets;
    size_t set_count;
} pum_compile_options;

// Compiles every method of `model` for `device`, and writes the file at `path` whole or not at all.
// If the model comes from a compiled file, that file's options and sets are the defaults, and
// `path` may be the same, except on Windows. An application's own ops are not saved: give them
// again to load the file.
PUM_API pum_status pum_model_compile(pum_device *device, pum_model *model,
                                     const pum_compile_options *options, const char *path,
                                     pum_error *error);

typedef struct pum_compiled_info {
    int major_version, minor_version;  // Of the format.
    // The signature. Each is "" if that is damaged, and `plugin` if there is none.
    const char *library, *device, *driver, *features, *plugin;
    // With the sets of all methods. `method` is NULL in a format that has none.
    const pum_compile_options *options;
    const char *method;
    bool random_weights;
    // The sections: files of the source, packed constants, pipelines and plug-ins' contexts.
    size_t files, weights, pipelines, contexts;
    uint64_t file_bytes, weight_bytes, pipeline_bytes, context_bytes;
} pum_compiled_info;

// NULL unless the model comes from a compiled file. It lasts as long as the model.
PUM_API const pum_compiled_info *pum_model_get_compiled(const pum_model *model);

// PUM_OK if the model comes from a compiled file whose signature matches `device`. Otherwise
// PUM_UNSUPPORTED, and `error` says what differs: the time to compile the file again.
PUM_API pum_status pum_model_check_signature(const pum_model *model, const pum_device *device,
                                             pum_error *error);

#ifdef __cplusplus
}
#endif

#endif
