// The names are sorted once, since a model may have very many, and `verify` looks up each.
#include "names.h"

#include <stdlib.h>
#include <string.h>

#include "spelling.h"

typedef struct name_entry {
    const char *name;
    size_t place;
} name_entry;

static int by_name(const void *a, const void *b)
{
    const name_entry *x = a, *y = b;
    int order = strcmp(x->name, y->name);
    return order ? order : (x->place > y->place) - (x->place < y->place);
}

name_index names_sort(const pum_model *model)
{
    size_t count = pum_model_count_values(model, PUM_ALL_VALUES);
    name_entry *entries = allocate(count, sizeof *entries);
    for (size_t i = 0; i < count; i++)
        entries[i] = (name_entry){pum_model_get_value(model, PUM_ALL_VALUES, i)->name, i};
    qsort(entries, count, sizeof *entries, by_name);
    return (name_index){model, entries, count};
}

void names_release(name_index *names)
{
    free(names->entries);
}

size_t names_place(const name_index *names, const char *name)
{
    size_t first = 0;
    for (size_t end = names->count; first < end;) {
        size_t middle = (first + end) / 2;
        if (strcmp(names->entries[middle].name, name) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    bool found = first < names->count && strcmp(names->entries[first].name, name) == 0;
    return found ? names->entries[first].place : NO_VALUE;
}

const pum_value_info *names_find(const name_index *names, const char *name)
{
    return pum_model_get_value(names->model, PUM_ALL_VALUES, names_place(names, name));
}

bool names_fail_unknown(const name_index *names, const char *source, const char *name)
{
    char *inputs = NULL;
    spelling guess = {.typed = name};
    const pum_value_info *value;
    for (size_t i = 0; (value = pum_model_get_value(names->model, PUM_ALL_VALUES, i)); i++)
        spelling_consider(&guess, value->name);
    for (size_t i = 0; (value = pum_model_get_value(names->model, PUM_INPUTS, i)); i++)
        text_append(&inputs, "%s'%s'", i ? ", " : "", value->name);
    report("error", "%s: the model has no value '%s'%s\nits inputs are: %s", source, name,
           spelling_hint(&guess).text, inputs ? inputs : "none");
    free(inputs);
    return false;
}
