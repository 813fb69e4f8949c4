// Writing `updates` [N, W] into the `rows` [N] of a copy of `data` [R, W]. Neither is empty.
#pragma once

#include "import/builder.h"

// What becomes of an element and its update.
typedef enum pum_merger {
    PUM_MERGE_REPLACE,
    PUM_MERGE_ADD,
    PUM_MERGE_MULTIPLY,
    PUM_MERGE_LARGER,
    PUM_MERGE_SMALLER,
} pum_merger;

// Makes `rows` -1 wherever an index lies outside its axis, and might alias another row.
pum_id pum_scatter_mark_strays(pum_builder *b, pum_id rows, pum_id indices, int64_t extent);

// Replaces rows, which must lie within the data, by a gather from the updates.
pum_id pum_scatter_to_known_rows(pum_builder *b, pum_id data, const int32_t *rows, pum_id updates);

// A row outside the data fails the run. `type` names the op in reports.
pum_id pum_scatter_on_host(pum_builder *b, const char *type, pum_id data, pum_id rows,
                           pum_id updates, pum_merger how);
