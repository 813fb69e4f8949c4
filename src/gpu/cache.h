// Compiled pipelines on disk: a folder with one file for each key. Any number of threads and
// processes may share it, and anything may happen to it: what is not intact is not found.
#pragma once

#include "base/file.h"
#include "base/hash.h"

// Whether there is an entry. Its copy lies in `arena`.
bool pum_cache_load(const char *folder, pum_hash key, pum_arena *arena, pum_bytes *out);

// Now and then also deletes the oldest entries, to keep the folder near PUM_CACHE_BYTES.
pum_status pum_cache_store(const char *folder, pum_hash key, pum_bytes entry, pum_error *error);

#define PUM_CACHE_BYTES (256 << 20)
