// Binding takes two steps, because a file without a name must wait for all that have one, and a
// picture's layout depends on the input that it lands on. offers.c first reads every -i and
// --shape; here the offers are matched to values and converted.
#include "inputs.h"

#include <stdlib.h>

// Binding -----------------------------------------------------------------------------------------

pum_tensor input_tensor(const input *item)
{
    const shape *size = &item->content.shape;
    pum_tensor tensor = {item->value->dtype, size->rank, .data = item->content.data};
    for (int axis = 0; axis < tensor.rank; axis++)
        tensor.shape[axis] = size->dims[axis];
    return tensor;
}

const input *inputs_find(const input_list *list, const char *name)
{
    size_t place = names_place(&list->names, name);
    return place != NO_VALUE && list->bound[place] ? &list->items[list->bound[place] - 1] : NULL;
}

const pum_value_info *inputs_first_unbound(const input_list *list)
{
    const pum_value_info *value;
    for (size_t i = 0; (value = pum_model_get_value(list->model, PUM_INPUTS, i)); i++)
        if (!inputs_find(list, value->name))
            return value;
    return NULL;
}

// Takes over the offer's array.
static bool accept_offer(input_list *list, offer *item, const image_options *image)
{
    const pum_value_info *value = item->value ? item->value : inputs_first_unbound(list);
    size_t input_count = pum_model_count_values(list->model, PUM_INPUTS);
    if (!value)
        return fail("no input is left for %s: the model has %zu input%s", item->source, input_count,
                    plural(input_count));
    const input *earlier = inputs_find(list, value->name);
    if (earlier)
        return fail("'%s' is given twice, by %s and by %s", value->name, earlier->source,
                    item->source);
    const element_type *type = element_type_of(value->dtype);
    if (!type)
        return false;

    list->items = reallocate(list->items, list->count + 1, sizeof *list->items);
    input *bound = &list->items[list->count++];
    list->bound[names_place(&list->names, value->name)] = list->count;
    *bound = (input){value, item->content, item->origin, item->source};
    item->content = (array){0};
    if (item->origin == FROM_ARRAY)
        return array_convert(&bound->content, type, item->source, value->name);
    if (item->origin == FROM_PICTURE)
        return image_from_picture(&item->pixels, image, value, &bound->content);
    shape size = bound->content.shape;
    return array_describe(type, &size, &bound->content) ||
           fail("the shape %s of '%s' is too large", shape_label(&size).text, value->name);
}

static bool accept_offers(input_list *list, offer_list *offers, const image_options *image)
{
    for (size_t i = 0; i < offers->count; i++)
        if (offers->items[i].value && !accept_offer(list, &offers->items[i], image))
            return false;
    for (size_t i = 0; i < offers->count; i++)
        if (!offers->items[i].value && !accept_offer(list, &offers->items[i], image))
            return false;
    return true;
}

static void warn_of_idle_image_options(const input_list *list, const options *given)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].origin == FROM_PICTURE)
            return;
    const image_options *image = &given->image;
    if (image->resize.rank || image->mean.count || image->scale.count ||
        (image->bgr && !given->png))
        warn("--resize, --bgr, --mean and --scale apply to pictures, and no input is one");
}

bool inputs_read(const pum_model *model, const options *given, input_list *out)
{
    *out = (input_list){.model = model, .method = given->method, .names = names_sort(model)};
    out->bound = allocate(out->names.count, sizeof *out->bound);
    offer_list offers;
    bool ok =
        offers_read(&out->names, given, &offers) && accept_offers(out, &offers, &given->image);
    if (ok)
        warn_of_idle_image_options(out, given);
    offers_release(&offers);
    return ok;
}

bool inputs_bind_shape(input_list *list, const pum_value_info *value, shape size,
                       input_origin origin)
{
    offer item = {value, origin, "the model's file", .content.shape = size};
    return !shape_is_known(&size) || inputs_find(list, value->name) ||
           accept_offer(list, &item, NULL);
}

void inputs_release(input_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        array_release(&list->items[i].content);
    free(list->items);
    free(list->bound);
    names_release(&list->names);
}

// Explaining a refusal ----------------------------------------------------------------------------

static void explain_bound(const input *item)
{
    if (item->origin == FROM_PICTURE)
        note("'%s' is the picture %s; --resize WxH sets its size", item->value->name, item->source);
    if (item->origin == FROM_SUGGESTED_SHAPE)
        note("'%s' has the shape that the model's file suggests; --shape sets another",
             item->value->name);
}

static void explain_shapeless(const pum_value_info *value)
{
    shape example = shape_usual(value->rank < 0 ? (shape){3, {3, -1, -1}} : shape_expected(value));
    note("the model's file leaves the size of '%s' open: pass one, such as --shape %s=%s",
         value->name, value->name, shape_label(&example).text);
}

void inputs_explain(const input_list *list, const options *given)
{
    for (size_t i = 0; i < list->count; i++)
        explain_bound(&list->items[i]);
    const pum_value_info *value;
    for (size_t i = 0; (value = pum_model_get_value(list->model, PUM_INPUTS, i)); i++) {
        if (inputs_find(list, value->name))
            continue;
        if (given->command->bit == RUN)
            note("to give '%s', pass -i %s=FILE", value->name, value->name);
        else
            explain_shapeless(value);
    }
}
