// A compiled file in memory, and the numbers of its format. docs/compiled.md has the layout, which
// every later release must go on reading.
//
// read.c and write.c go between the bytes and this, compile.c makes the content, and use.c
// gives sessions what they may take of it.
#pragma once

#include "api/objects.h"
#include "base/blobs.h"

#include <pumice/compiled.h>

#define PUM_FILE_MAGIC "\x89PUM\r\n\x1a\n"

enum {
    PUM_FILE_MAJOR = 1,  // Rises when an earlier release could not read the file.
    PUM_FILE_MINOR = 0,
    PUM_HEADER_BYTES = 16,
    PUM_ROW_BYTES = 56,  // In the table of sections, which a checksum follows.
    PUM_SECTION_ALIGNMENT = 64,

    PUM_SECTION_NEEDED = 1 << 0,  // Among a row's flags: the section is not disposable.

    PUM_INFO_RANDOM_WEIGHTS = 1 << 0,
    PUM_INFO_NO_FALLBACK = 1 << 1,
};

// The first are the kinds of blob.
typedef enum pum_section_kind {
    PUM_SECTION_SIGNATURE = PUM_BLOB_KIND_COUNT,
    PUM_SECTION_INFO,  // This and those after it are needed.
    PUM_SECTION_MODEL,
    PUM_SECTION_WEIGHTS_FILE,
    PUM_SECTION_FILE_BESIDE,
    PUM_SECTION_KIND_COUNT
} pum_section_kind;

extern const char pum_section_tags[PUM_SECTION_KIND_COUNT][5];

// In the order of the file.
typedef enum pum_signature_part {
    PUM_SIGNED_LIBRARY,
    PUM_SIGNED_DEVICE,
    PUM_SIGNED_DRIVER,
    PUM_SIGNED_FEATURES,
    PUM_SIGNED_PLUGIN,
    PUM_SIGNED_COUNT
} pum_signature_part;

typedef struct pum_signature {
    const char *parts[PUM_SIGNED_COUNT];
} pum_signature;

// A zeroed one can be released. It borrows the bytes of the file.
typedef struct pum_compiled {
    pum_arena arena;
    const char *name;   // For messages.
    pum_hash identity;  // The checksum of the table.

    pum_files files;
    pum_compile_options options;
    const char *method;  // Or NULL.
    bool random_weights;
    pum_signature signature;  // All "" if it is damaged.
    pum_blob *blobs;          // In the order of pum_blob_compare().
    size_t blob_count;

    // Of one that was read.
    pum_compiled_info info;
    size_t *outputs;  // The indices of those in `options`, or NULL.
} pum_compiled;

bool pum_is_compiled(pum_bytes file);

// Checks all but the blobs. With `no_code`, those that a driver or a plug-in would be given are
// left out.
pum_status pum_compiled_read(pum_bytes file, const char *name, bool no_code, pum_error *error,
                             pum_compiled *out);

pum_status pum_compiled_write(const pum_compiled *content, const char *path, pum_pool *pool,
                              pum_error *error);

// False if memory has run out.
bool pum_sign(const pum_device *device, pum_arena *arena, pum_signature *out);

// Fills in what the caller has left to the defaults, if the model is from a compiled file.
void pum_compiled_complete(const pum_model *model, pum_session_options *options);

// If the session's model is from a compiled file, gives the session its blobs, or else a warning.
pum_status pum_session_take_blobs(pum_session *session, pum_error *error);

// Whether those blobs were made for inputs of just the shapes that the session is now fed.
bool pum_session_has_blobs_for_feeds(const pum_session *session);

// Methods are NULL in a format that has none.
bool pum_same_method(const char *a, const char *b);
