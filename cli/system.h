// Whole files, and output files that appear complete or not at all.
#pragma once

#include "platform.h"

typedef struct bytes {
    const uint8_t *data;
    size_t size;
} bytes;

bool bytes_start_with(bytes content, const char *prefix);

// A little-endian number of up to 8 bytes.
uint64_t little_endian(const uint8_t *data, size_t size);

// Returns the content for the caller to free, or NULL. A pipe will do.
uint8_t *file_read(const char *path, size_t *size);

// Outputs are staged under temporary names and renamed together by staging_commit(). Until then
// staging_discard(), an exit or a fatal signal removes them, and the folders made for them.

// Makes `path` and its parents.
bool staging_make_folder(const char *path);

// `write` returns false if the stream failed.
typedef bool (*write_fn)(FILE *stream, const void *content);
bool staging_write(const char *folder, const char *name, write_fn write, const void *content);
// The same for a path that the user chose. A link, a pipe or a device is written through at once.
bool staging_write_path(const char *path, write_fn write, const void *content);

bool staging_commit(void);
void staging_discard(void);
