// What stands in for an input that has no file: a shape from the model, and seeded numbers.
#include <string.h>

#include <pumice/compiled.h>

#include "inputs.h"

// Shapes ------------------------------------------------------------------------------------------

static shape compiled_shape(const input_list *list, const char *name)
{
    const pum_compiled_info *file = pum_model_get_compiled(list->model);
    for (size_t s = 0; file && s < file->options->set_count; s++) {
        const pum_input_set *set = &file->options->sets[s];
        const char *method = list->method ? list->method : file->method;
        if (method && set->method && strcmp(method, set->method) != 0)
            continue;
        for (const pum_named_tensor *in = set->inputs; in < set->inputs + set->input_count; in++)
            if (strcmp(in->name, name) == 0)
                return shape_from(in->tensor.rank, in->tensor.shape);
    }
    return (shape){.rank = -1};
}

bool inputs_assume_shapes(input_list *list)
{
    const pum_value_info *value;
    for (size_t i = 0; (value = pum_model_get_value(list->model, PUM_INPUTS, i)); i++)
        if (!inputs_bind_shape(list, value, shape_from(value->rank, value->shape),
                               FROM_FIXED_SHAPE) ||
            !inputs_bind_shape(list, value, compiled_shape(list, value->name),
                               FROM_SUGGESTED_SHAPE) ||
            !inputs_bind_shape(list, value, shape_expected(value), FROM_SUGGESTED_SHAPE))
            return false;
    return true;
}

bool inputs_guess_shapes(input_list *list)
{
    const pum_value_info *value;
    for (size_t i = 0; (value = pum_model_get_value(list->model, PUM_INPUTS, i)); i++)
        if (!inputs_bind_shape(list, value, shape_usual(shape_expected(value)), FROM_GUESSED_SHAPE))
            return false;
    return true;
}

// Numbers -----------------------------------------------------------------------------------------

// Floats lie in (0, 1] like pixels, and integers are small enough to serve as indices.
static double seeded_number(const element_type *type, uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;  // Knuth's multiplier for MMIX.
    double fraction = (double)((*state >> 48) + 1) / (1 << 16);
    if (type->kind == KIND_FLOAT)
        return fraction;
    return type->kind == KIND_BOOL ? 1 : 1 + 3 * fraction;
}

// A mask lets everything through. A program's single integer is most often a position in a cache,
// and only from the start do tokens up to their bound fit.
static double seeded_element(const input_list *list, const input *item, uint64_t *state)
{
    const array *content = &item->content;
    bool whole = content->type->kind != KIND_FLOAT;
    if (whole && strstr(item->value->name, "mask"))
        return 1;
    if (whole && content->count == 1 && content->shape.rank <= 1 &&
        strcmp(pum_model_get_format(list->model), "executorch") == 0)
        return 0;
    return seeded_number(content->type, state);
}

static void seed(input_list *list, size_t most_elements)
{
    uint64_t state = 1;
    for (size_t i = 0; i < list->count; i++) {
        array *content = &list->items[i].content;
        if (content->data || content->count > most_elements)
            continue;
        array_allocate(content);
        for (size_t j = 0; j < content->count; j++)
            array_set(content, j, seeded_element(list, &list->items[i], &state));
    }
}

void inputs_seed_small(input_list *list)
{
    seed(list, 1 << 22);
}

void inputs_seed(input_list *list)
{
    seed(list, SIZE_MAX);
}
