// What a model format gives to source.c, which finds and maps the files.
#pragma once

#include "import/source.h"

typedef struct pum_source_file {
    const char *name;  // For messages: the path, or words for a file in memory.
    pum_bytes bytes;
    bool on_disk;
    bool missing;  // Only weights that were looked for, rather than named, can be.
} pum_source_file;

typedef struct pum_format {
    const char *name;
    // How the files end that hold a model, the longest first and NULL last, and how the file of
    // weights beside one does. Content decides the format; these only lead from file to file.
    // Both are NULL if a model names its own files.
    const char *const *model_suffixes;
    const char *weights_suffix;

    bool (*recognize)(pum_bytes model);
    // Fills in the values, `emit` and `parsed`, from the source's arena. The files outlive the
    // source, but their names and the options do not.
    pum_status (*open)(const pum_source_file *model, const pum_source_file *weights,
                       const pum_model_options *options, pum_error *error, pum_source *source);
} pum_format;

extern const pum_format pum_ncnn_format, pum_onnx_format, pum_executorch_format, pum_vgf_format;

// For a file that the model leads to, by its name from the folder of `model` on. It stays mapped
// for as long as the source lives, as the last of `source->files.beside`.
pum_status pum_source_has_beside(pum_source *source, const pum_source_file *model, const char *name,
                                 pum_error *error, bool *out);
pum_status pum_source_map_beside(pum_source *source, const pum_source_file *model, const char *name,
                                 pum_error *error, pum_source_file *out);

// If `file` is something that commonly stands in for a model's file, such as a web page, fails
// with a message that says what it is and what to do.
pum_status pum_source_reject_stand_in(const pum_source_file *file, pum_error *error);
