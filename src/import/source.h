// A model file, parsed and checked once. What a foreign op means can depend on shapes, so a graph
// is emitted from it anew for each set of input shapes. Knows no device.
#pragma once

#include "base/file.h"
#include "import/builder.h"
#include "import/names.h"
#include "import/policy.h"

// A value that is bound, by its index in PUM_ALL_VALUES.
typedef struct pum_feed {
    size_t value;
    pum_dtype dtype;  // As the model has it. The graph and `data` have its carrier.
    pum_shape shape;
    const void *data;  // NULL if only the shape is known yet.
} pum_feed;

// A range that an integer among the feeds must lie in, such as a position in a cache. The session
// checks it before each run, so the graph holds for any content.
typedef struct pum_limit {
    size_t feed;
    int64_t element;
    int64_t low, high;   // Both included.
    const char *reason;  // Ends a message: "the cache holds 128 tokens, and this run adds 4".
} pum_limit;

// What an importer has to say besides the graph. It starts out zeroed, which is right for a graph
// that depends on the feeds' shapes alone and computes the requested outputs in their own types.
//
// Where a shape or a branch depends on data, a run has several stages. The graph then gives inner
// values instead of the outputs; these come back as further feeds, whose data the importer reads.
typedef struct pum_emission {
    // For each feed, set if the graph holds only for its present data, or has failed for want of
    // that. It must copy what it keeps.
    bool *read;
    // For each output of the graph, in the graph's arena. NULL if they are their own carriers.
    const pum_dtype *output_dtypes;
    // If not NULL, this stage is not the last, and these are the values that its outputs are.
    const size_t *stage_values;
    // If not NULL, a node that the importer itself computed from fed data, such as "nms (NonZero)".
    const char *computed;
    const pum_limit *limits;  // In the graph's arena.
    size_t limit_count;
} pum_emission;

typedef struct pum_request {
    const pum_feed *feeds;
    size_t feed_count;
    const size_t *outputs;  // Indices in PUM_ALL_VALUES.
    size_t output_count;
    pum_emission *emission;
} pum_request;

// A tensor that a session keeps from run to run; see pum_build_state().
typedef struct pum_state_info {
    const char *name;
    pum_dtype dtype;  // float32 or int32.
    pum_shape shape;
    const void *initial;  // NULL for zeros.
    bool is_cache;        // Of keys or values, which an fp16 session may keep as fp16.
} pum_state_info;

typedef struct pum_file_beside {
    const char *name;  // From the model's folder on.
    pum_bytes bytes;
} pum_file_beside;

// All that a source is read from.
typedef struct pum_files {
    pum_bytes model, weights;  // The weights may be empty.
    pum_file_beside *beside;   // Those that the model itself leads to.
    size_t beside_count;
} pum_files;

typedef struct pum_source pum_source;

// A zeroed source can be released. Once opened it is immutable, and several threads may emit.
struct pum_source {
    const char *format;
    pum_arena arena;
    pum_bytes *mapped;  // The files that it has mapped.
    size_t mapped_count;
    pum_files files;
    const pum_files *archive;  // What stands in for the disk while it is opened; or NULL.

    const pum_value_info *values;
    const size_t *inputs, *outputs;  // Indices in `values`.
    size_t value_count, input_count, output_count;
    pum_names names;  // Of the values; source.c fills it in.

    // Adds one graph input for each feed, in order and of that shape and carrier, then the
    // nodes that the outputs depend on, then the outputs. Failure is left in the builder.
    void (*emit)(const pum_source *source, const pum_request *request, pum_builder *builder);
    const void *parsed;  // The format's own.

    // A file of several programs has a source for each, which owns nothing and lists no methods.
    // The file's own source takes the fields from `values` to `test_case_count` from one of them.
    const char *method;
    const pum_test_case *test_cases;
    size_t test_case_count;
    pum_source *methods;
    size_t method_count;
    const pum_state_info *states;  // Of all methods; only the file's own source lists them.
    size_t state_count;
    pum_policy *policy;      // In the file's arena.
    pum_metadata *metadata;  // Likewise.
    int metadata_count;
};

// These tell the format from the content. After a failure the source must still be released.
pum_status pum_source_open(const char *path, const pum_model_options *options, pum_error *error,
                           pum_source *out);
pum_status pum_source_open_memory(pum_bytes model, pum_bytes weights,
                                  const pum_model_options *options, pum_error *error,
                                  pum_source *out);
// From the `files` of another source. They are borrowed, and `name` is for messages.
pum_status pum_source_open_archive(const pum_files *archive, const char *name,
                                   const pum_model_options *options, pum_error *error,
                                   pum_source *out);
void pum_source_release(pum_source *source);

// Gives the builder's graph its quotas, and emits. Failure is left in the builder.
void pum_source_emit(const pum_source *source, const pum_request *request, pum_builder *b);

// The index of the value called `name`, or -1.
int64_t pum_source_find(const pum_source *source, const char *name);
