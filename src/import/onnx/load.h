// What the steps of loading share. Failure is sticky, and the steps go on with what they have.
#pragma once

#include "import/format.h"
#include "import/names.h"
#include "import/onnx/model.h"
#include "import/protobuf.h"

typedef struct onnx_loader {
    pum_source *source;
    const pum_source_file *file, *weights;
    const pum_model_options *options;
    pum_error *error;
    pum_status status;
    // The first type or attribute that Pumice lacks. Loading goes on, since a list of the ops that
    // it lacks says more.
    pum_error refusal;

    pum_arena scratch;
    pum_names external_files;      // Indices in the source's `mapped`.
    const char *weights_location;  // The file of external data that `weights` stands for.
} onnx_loader;

// These give false.
bool pum_onnx_load_fail(onnx_loader *loader, pum_status status, const char *format, ...)
    PUM_PRINTF(3, 4);
bool pum_onnx_load_refuse(onnx_loader *loader, const char *format, ...) PUM_PRINTF(2, 3);

// pum_policy_spend(). False after any failure.
bool pum_onnx_load_spend(onnx_loader *loader, pum_quota quota, int64_t amount);

// Passes on what was allocated, and fails if that is NULL.
void *pum_onnx_load_check(onnx_loader *loader, void *memory);
#define ONNX_NEW(loader, type, count)                                                              \
    ((type *)pum_onnx_load_check(loader, PUM_NEW(&(loader)->source->arena, type, count)))

// Lengthens an array in the source's arena, given its address, and gives the new item or NULL.
void *pum_onnx_load_append(onnx_loader *loader, void *array, int *count, size_t size);
#define ONNX_APPEND(loader, array, count)                                                          \
    pum_onnx_load_append(loader, &(array), &(count), sizeof *(array))

// Never NULL.
const char *pum_onnx_load_text(onnx_loader *loader, pum_proto_field field);
bool pum_onnx_load_name(onnx_loader *loader, pum_names *names, const char *name, int index);

// tensor.c
void pum_onnx_parse_tensor(onnx_loader *loader, pum_proto message, onnx_tensor *out);
void pum_onnx_parse_sparse_tensor(onnx_loader *loader, pum_proto message, onnx_tensor *out);

// external.c: the `size` bytes of the tensor in `message`, which lie in another file.
const uint8_t *pum_onnx_find_external(onnx_loader *loader, pum_proto message, const char *name,
                                      size_t size);

// parse.c, link.c and values.c: the steps, in order.
void pum_onnx_parse(onnx_loader *loader, onnx_model *model);
void pum_onnx_link(onnx_loader *loader, onnx_model *model);
void pum_onnx_describe(onnx_loader *loader, onnx_model *model);
