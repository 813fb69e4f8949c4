// A model's inner values, in batches that are small enough to ask a session for.
#pragma once

#include "engine.h"

// The values that the bound inputs determine, without those inputs, in the order of computation.
// A zeroed list can be released.
typedef struct inner_values {
    size_t count;
    const char **names;
    size_t *indices;  // In PUM_ALL_VALUES.
    size_t *bytes;
} inner_values;

// After a failure the list must still be released.
bool inner_values_find(engine *state, inner_values *out);
void inner_values_release(inner_values *values);

// The names of the batch that starts at `first`: at least one.
word_list inner_values_batch(const inner_values *values, size_t first);
