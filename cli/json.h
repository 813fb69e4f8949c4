// Results as JSON that is valid whatever bytes a name holds.
#pragma once

#include <cjson/cJSON.h>

#include "array.h"

// Makes cJSON allocate as the rest of the program does, so that none of its calls fails.
void json_start(void);

// Adds a new object to the end of `list`, and returns it.
cJSON *json_append_object(cJSON *list);

// Invalid bytes of `text` become U+FFFD.
void json_add_text(cJSON *object, const char *key, const char *text);
void json_add_count(cJSON *object, const char *key, uint64_t count);
// A list with null for a free dimension, or null for an unknown rank.
void json_add_shape(cJSON *object, const char *key, const shape *size);

// Adds {name, dtype, shape} to the end of `list`, and returns it.
cJSON *json_append_value(cJSON *list, const char *name, const char *dtype, const shape *size);

// Prints `root` on standard output and frees it.
void json_finish(cJSON *root);
