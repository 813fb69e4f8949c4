// A model's values by their names, inner ones included.
#pragma once

#include <pumice/pumice.h>

#include "common.h"

#define NO_VALUE SIZE_MAX

// A zeroed index can be released.
typedef struct name_index {
    const pum_model *model;
    struct name_entry *entries;
    size_t count;
} name_index;

name_index names_sort(const pum_model *model);
void names_release(name_index *names);

// The first value of that name: its place in PUM_ALL_VALUES or NO_VALUE, and itself or NULL.
size_t names_place(const name_index *names, const char *name);
const pum_value_info *names_find(const name_index *names, const char *name);

// Reports that `source`, a file or an option, names a value that the model lacks. Returns false.
bool names_fail_unknown(const name_index *names, const char *source, const char *name);
