// An ncnn model as its files give it: a list of layers, joined by named tensors called blobs.
//
// Blobs have one to four axes and no batch axis: (w), (h, w), (c, h, w) or (c, d, h, w). A layer's
// parameters are numbered, and its weights lie in a second file, in the order of the layers.
#pragma once

#include "import/custom.h"
#include "import/format.h"

#define NCNN_MAX_RANK 4
#define NCNN_MAX_TEXT 255    // The longest string parameter.
#define NCNN_MAX_BUFFERS 16  // Of weights, in one layer.

// The format's marker for "absent", "open" or "automatic", depending on the parameter.
#define NCNN_UNSET (-233)

// A binary file does not say whether a word is an integer or a float, so both readings are kept.
typedef struct ncnn_number {
    int32_t i;
    float f;
    bool is_float;  // As spelled; a guess in a binary file.
} ncnn_number;

// A scalar is a list of one.
typedef struct ncnn_param {
    int id;
    int count;
    const ncnn_number *items;
    const char *text;  // NULL unless it is a string.
} ncnn_param;

// A run of weights, in the file itself where possible. A count of zero means that there is none.
typedef struct ncnn_buffer {
    pum_dtype dtype;
    int64_t count;
    const void *data;
} ncnn_buffer;

typedef struct ncnn_layer {
    const char *name, *type_name;
    const struct ncnn_type *type;
    const int *inputs, *outputs;  // Indices of blobs.
    const ncnn_param *params;
    int input_count, output_count, param_count;
    const ncnn_buffer *buffers;  // Numbered by the layer's type.
    const pum_custom_node *custom;
} ncnn_layer;

typedef struct ncnn_blob {
    const char *name;
    const ncnn_layer *producer;  // NULL for a name that is read but never written.
} ncnn_blob;

// Layers come after those that they read from. A blob's index is also that of its pum_value_info.
typedef struct ncnn_model {
    ncnn_layer *layers;
    ncnn_blob *blobs;
    int layer_count, blob_count;
} ncnn_model;

// Parameters --------------------------------------------------------------------------------------

// An absent parameter has no items and no text.
static inline ncnn_param param_list(const ncnn_layer *layer, int id)
{
    for (int i = 0; i < layer->param_count; i++)
        if (layer->params[i].id == id)
            return layer->params[i];
    return (ncnn_param){.id = id};
}

// The value fits 32 bits, so that sums and products of two cannot overflow.
static inline int64_t param_int(const ncnn_layer *layer, int id, int64_t fallback)
{
    ncnn_param param = param_list(layer, id);
    return param.count ? param.items[0].i : fallback;
}

// A parameter that loading has found to be at least 1, or that is 1 if absent.
static inline int64_t param_size(const ncnn_layer *layer, int id)
{
    int64_t size = param_int(layer, id, 1);
    return size > 1 ? size : 1;
}

static inline float param_float(const ncnn_layer *layer, int id, float fallback)
{
    ncnn_param param = param_list(layer, id);
    return param.count ? param.items[0].f : fallback;
}

static inline bool param_flag(const ncnn_layer *layer, int id)
{
    return param_int(layer, id, 0) != 0;
}

// NULL for an empty string too.
static inline const char *param_text(const ncnn_layer *layer, int id)
{
    const char *text = param_list(layer, id).text;
    return text && *text ? text : NULL;
}

// The steps of opening a model, in order, and emitting it -----------------------------------------

// param.c
bool pum_ncnn_recognize(pum_bytes file);
pum_status pum_ncnn_parse(const pum_source_file *file, pum_source *source, pum_error *error,
                          ncnn_model *out);
// A decimal number that fills `text`, in any locale.
bool pum_ncnn_parse_number(const char *text, size_t length, ncnn_number *out);

// weights.c: checks each layer's parameters and finds its weights. NULL `weights` makes them up.
pum_status pum_ncnn_load(ncnn_model *model, const char *model_name, const pum_source_file *weights,
                         pum_source *source, pum_error *error);

// values.c: fills in the source's values, inputs and outputs.
pum_status pum_ncnn_describe(const ncnn_model *model, pum_error *error, pum_source *source);

// emit.c
void pum_ncnn_emit(const pum_source *source, const pum_request *request, pum_builder *b);
