// Results as rows of text in aligned columns.
#pragma once

#include "common.h"

typedef struct table {
    const char *alignment;  // A letter for each column: 'l' for left, 'r' for right.
    char **cells;
    size_t cell_count;
} table;

// Adds the next cell, row by row.
void table_add(table *rows, const char *format, ...) PRINTF(2, 3);

// Adds a cell for each word of `titles`.
void table_add_titles(table *rows, const char *titles);

// Prints the table and frees its cells.
void table_finish(table *rows);
