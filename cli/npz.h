// NumPy's file for several named arrays: a zip archive of .npy files.
#pragma once

#include "array.h"
#include "system.h"

typedef struct npz_member {
    char *key;  // The file's name without ".npy".
    unsigned flags, method;
    uint32_t checksum;
    uint64_t size, packed_size, offset;
} npz_member;

// It borrows its name and content. A zeroed archive can be released.
typedef struct npz_archive {
    const char *name;
    bytes content;
    npz_member *members;
    size_t count;
} npz_archive;

bool npz_detect(bytes content);

// Lists the members. After a failure the archive must still be released.
bool npz_open(const char *name, bytes content, npz_archive *out);
bool npz_read(const npz_archive *archive, const npz_member *member, array *out);
void npz_release(npz_archive *archive);
