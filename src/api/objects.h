// The public objects that sessions share. Each is counted, so that any order of release is safe.
#pragma once

#include "import/source.h"
#include "plan/state.h"

#include <stdatomic.h>

struct pum_device {
    atomic_int references;
    atomic_uint sessions;  // Ever made. Each takes the next of the GPU's queues.
    pum_engine engine;
    pum_device_info info;
    pum_period opening;
    pum_budget cpu_budget;  // A GPU has its own.
    // A plug-in's name, version and options, for the signature of compiled files; else NULL.
    const char *plugin_signature;
    _Atomic uint64_t stale_file;  // The last compiled file that was said to be for another.
};

struct pum_model {
    atomic_int references;
    // The model that was loaded, which owns everything: this, or one that it holds.
    pum_model *file;
    pum_source source;
    // The default outputs, where a compiled file has others than the source.
    const size_t *outputs;
    size_t output_count;

    // Set only in `file`.
    pum_period parsing;
    bool random_weights;
    struct pum_compiled *compiled;  // NULL unless the file is one.
    pum_bytes mapped;               // That file, unless it was lent.
};

// What the sessions of one device and file keep from run to run. Each of them outlives its hold.
typedef struct pum_shared_state {
    atomic_int references;
    bool ready;  // Memory is taken only once a plan needs it.
    pum_state state;
} pum_shared_state;

// The index in PUM_ALL_VALUES of one of PUM_OUTPUTS.
size_t pum_model_output(const pum_model *model, size_t index);

// Opens a GPU that the caller has made, and describes in `theirs`.
typedef pum_status (*pum_borrow_fn)(const void *theirs, const pum_gpu_options *options,
                                    pum_error *error, pum_gpu **out);

// pum_device_open(), for the GPU that `borrow` gives unless that is NULL.
pum_status pum_device_open_with(pum_borrow_fn borrow, const void *theirs,
                                const pum_device_options *options, pum_error *error,
                                pum_device **out);

// Another model of the same file, which stands for `source`. That owns nothing.
pum_status pum_model_derive(pum_model *model, const pum_source *source, pum_error *error,
                            pum_model **out);

// Copies a caller's options, which may be NULL or come from an older or a newer header, into a
// struct of `size` bytes that begins with its own size.
pum_status pum_read_options(const void *given, const char *type, size_t size, pum_error *error,
                            void *out);

pum_status pum_check_precision(pum_precision precision, pum_error *error);

// Fails with PUM_BAD_ARGUMENT, in the name of the calling function, if `pointer` is NULL.
#define PUM_REQUIRE(pointer, error)                                                                \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return pum_fail(error, PUM_BAD_ARGUMENT, "%s: `%s` is NULL", __func__, #pointer);      \
    } while (0)
