// Cells are escaped as they are added, so that a column is as wide as what the terminal shows.
#include "table.h"

#include <stdlib.h>
#include <string.h>

void table_add(table *rows, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);

    rows->cells = reallocate(rows->cells, rows->cell_count + 1, sizeof *rows->cells);
    rows->cells[rows->cell_count++] = text_escape(text);
    free(text);
}

void table_add_titles(table *rows, const char *titles)
{
    while (*titles) {
        size_t length = strcspn(titles, " ");
        table_add(rows, "%.*s", (int)length, titles);
        titles += length + (titles[length] == ' ');
    }
}

static int count_characters(const char *text)
{
    int count = 0;
    for (; *text; text += utf8_length(text))
        count++;
    return count;
}

static void print_row(char *const *cells, const char *alignment, const int *widths)
{
    int owed = 0;  // Spaces are printed only before text, so that no line ends in them.
    for (size_t column = 0; alignment[column]; column++) {
        int slack = widths[column] - count_characters(cells[column]);
        int before = alignment[column] == 'r' ? slack : 0;
        owed += before;
        if (*cells[column]) {
            printf("%*s%s", owed, "", cells[column]);
            owed = 0;
        }
        owed += slack - before + 2;
    }
    putchar('\n');
}

void table_finish(table *rows)
{
    size_t columns = strlen(rows->alignment);
    int *widths = allocate(columns, sizeof *widths);
    for (size_t i = 0; i < rows->cell_count; i++) {
        int width = count_characters(rows->cells[i]);
        if (width > widths[i % columns])
            widths[i % columns] = width;
    }
    for (size_t i = 0; i + columns <= rows->cell_count; i += columns)
        print_row(rows->cells + i, rows->alignment, widths);

    for (size_t i = 0; i < rows->cell_count; i++)
        free(rows->cells[i]);
    free(rows->cells);
    free(widths);
}
