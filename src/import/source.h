// A model file, parsed and checked once. What a foreign op means can depend on shapes, so a graph
// is emitted from it anew for each set of input shapes. Knows no device.
#pragma once

#include "base/file.h"
#include "import/builder.h"

// A value that the caller binds, by its index in PUM_ALL_VALUES.
typedef struct pum_feed {
    size_t value;
    pum_dtype dtype;
    pum_shape shape;
} pum_feed;

typedef struct pum_request {
    const pum_feed *feeds;
    size_t feed_count;
    const size_t *outputs;  // Indices in PUM_ALL_VALUES.
    size_t output_count;
} pum_request;

typedef struct pum_source pum_source;

// A zeroed source can be released. Once opened it is immutable, and several threads may emit.
struct pum_source {
    const char *format;
    pum_arena arena;
    pum_bytes mapped[2];  // The files that it has mapped.

    const pum_value_info *values;
    const size_t *inputs, *outputs;  // Indices in `values`.
    size_t value_count, input_count, output_count;

    // Adds one graph input for each feed, in order and of exactly that type and shape, then the
    // nodes that the outputs depend on, then the outputs. Failure is left in the builder.
    void (*emit)(const pum_source *source, const pum_request *request, pum_builder *builder);
    const void *parsed;  // The format's own.
};

// These tell the format from the content. After a failure the source must still be released.
pum_status pum_source_open(const char *path, const pum_model_options *options, pum_error *error,
                           pum_source *out);
pum_status pum_source_open_memory(pum_bytes model, pum_bytes weights,
                                  const pum_model_options *options, pum_error *error,
                                  pum_source *out);
void pum_source_release(pum_source *source);

// The index of the value called `name`, or -1.
int64_t pum_source_find(const pum_source *source, const char *name);
