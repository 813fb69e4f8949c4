// Binding takes two steps, because a file without a name must wait for all that have one, and a
// picture's layout depends on the input that it lands on. First every -i and --shape is read into
// offers; then the offers are matched to values and converted.
#include "inputs.h"

#include <stdlib.h>
#include <string.h>

#include <pumice/compiled.h>

#include "npy.h"
#include "npz.h"
#include "spelling.h"

typedef struct offer {
    const pum_value_info *value;  // NULL for whichever input is next.
    input_origin origin;
    const char *source;
    array content;  // Only its shape is set for FROM_SHAPE_OPTION.
    picture pixels;
} offer;

typedef struct offer_list {
    const pum_model *model;
    const input_list *list;
    offer *items;
    size_t count;
} offer_list;

// Names -------------------------------------------------------------------------------------------

const pum_value_info *model_find_value(const pum_model *model, const char *name, size_t length)
{
    const pum_value_info *value;
    for (size_t i = 0; (value = pum_model_get_value(model, PUM_ALL_VALUES, i)); i++)
        if (strncmp(value->name, name, length) == 0 && value->name[length] == '\0')
            return value;
    return NULL;
}

typedef struct name_entry {
    const char *name;
    size_t value;  // Its index in PUM_ALL_VALUES.
    size_t bound;  // Its index in the list, plus one; or zero.
} name_entry;

static int by_name(const void *a, const void *b)
{
    const name_entry *x = a, *y = b;
    int order = strcmp(x->name, y->name);
    return order ? order : (x->value > y->value) - (x->value < y->value);
}

// So that a model with very many inputs is not searched through for each.
static name_entry *sort_names(const pum_model *model)
{
    size_t count = pum_model_count_values(model, PUM_ALL_VALUES);
    name_entry *names = allocate(count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = (name_entry){pum_model_get_value(model, PUM_ALL_VALUES, i)->name, i};
    qsort(names, count, sizeof *names, by_name);
    return names;
}

// The first of that name, or NULL.
static name_entry *find_name(const input_list *list, const char *name)
{
    size_t count = pum_model_count_values(list->model, PUM_ALL_VALUES), first = 0;
    for (size_t end = count; first < end;) {
        size_t middle = (first + end) / 2;
        if (strcmp(list->names[middle].name, name) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    return first < count && strcmp(list->names[first].name, name) == 0 ? &list->names[first] : NULL;
}

static bool fail_unknown_name(const pum_model *model, const char *source, const char *name,
                              size_t length)
{
    char *typed = text_format("%.*s", (int)length, name), *inputs = NULL;
    spelling guess = {.typed = typed};
    const pum_value_info *value;
    for (size_t i = 0; (value = pum_model_get_value(model, PUM_ALL_VALUES, i)); i++)
        spelling_consider(&guess, value->name);
    for (size_t i = 0; (value = pum_model_get_value(model, PUM_INPUTS, i)); i++)
        text_append(&inputs, "%s'%s'", i ? ", " : "", value->name);
    report("error", "%s: the model has no value '%s'%s\nits inputs are: %s", source, typed,
           spelling_hint(&guess).text, inputs ? inputs : "none");
    free(typed);
    free(inputs);
    return false;
}

// Splits [NAME=]FILE. Names and paths may hold '=' themselves, so the model and the file system
// decide: a known name before an existing file wins, then the whole word as a file. Failing both,
// the reading that is half right chooses the error.
static bool split_word(const pum_model *model, const char *word, offer *out)
{
    offer known_name = {0};
    const char *existing_file = NULL;
    for (const char *equals = strchr(word, '='); equals; equals = strchr(equals + 1, '=')) {
        *out =
            (offer){model_find_value(model, word, (size_t)(equals - word)), .source = equals + 1};
        bool exists = file_exists(out->source);
        if (out->value && exists)
            return true;
        if (out->value)
            known_name = *out;
        if (exists && !existing_file)
            existing_file = out->source;
    }
    *out = (offer){.source = word};
    if (file_exists(word))
        return true;
    if (existing_file)
        return fail_unknown_name(model, word, word, (size_t)(existing_file - 1 - word));
    if (known_name.value)
        *out = known_name;
    return true;
}

// Offers ------------------------------------------------------------------------------------------

static offer *add_offer(offer_list *offers, offer item)
{
    offers->items = reallocate(offers->items, offers->count + 1, sizeof *offers->items);
    offers->items[offers->count] = item;
    return &offers->items[offers->count++];
}

// numpy.savez calls the arrays that it is given without keywords arr_0, arr_1 and so on.
static bool is_positional_key(const char *key)
{
    return strncmp(key, "arr_", 4) == 0 && key[4] && !key[4 + strspn(key + 4, "0123456789")];
}

static bool offer_all_members(offer_list *offers, const npz_archive *archive, offer item)
{
    for (size_t i = 0; i < archive->count; i++) {
        const char *key = archive->members[i].key;
        const name_entry *entry = find_name(offers->list, key);
        item.value =
            entry ? pum_model_get_value(offers->model, PUM_ALL_VALUES, entry->value) : NULL;
        if (!item.value && !is_positional_key(key))
            return fail_unknown_name(offers->model, item.source, key, strlen(key));
        if (!npz_read(archive, &archive->members[i], &add_offer(offers, item)->content))
            return false;
    }
    return true;
}

static bool offer_one_member(offer_list *offers, const npz_archive *archive, offer item)
{
    for (size_t i = 0; i < archive->count; i++)
        if (archive->count == 1 || strcmp(archive->members[i].key, item.value->name) == 0)
            return npz_read(archive, &archive->members[i], &add_offer(offers, item)->content);
    return fail("%s holds %zu arrays, and none is called '%s'", item.source, archive->count,
                item.value->name);
}

static bool offer_archive(offer_list *offers, bytes content, offer item)
{
    npz_archive archive;
    bool ok = npz_open(item.source, content, &archive) &&
              (item.value ? offer_one_member : offer_all_members)(offers, &archive, item);
    npz_release(&archive);
    return ok;
}

static bool offer_content(offer_list *offers, bytes content, offer item)
{
    item.origin = FROM_ARRAY;
    if (npy_detect(content))
        return npy_read(item.source, content, &add_offer(offers, item)->content);
    if (npz_detect(content))
        return offer_archive(offers, content, item);

    item.origin = FROM_PICTURE;
    if (picture_format_of_content(content) != PICTURE_UNKNOWN)
        return picture_read(item.source, content, &add_offer(offers, item)->pixels);
    return fail("%s is %s; an input is an .npy, .npz, PNG, JPEG or WebP file", item.source,
                content.size ? "in no known format" : "empty");
}

static bool offer_file(offer_list *offers, const char *word)
{
    offer item;
    if (!split_word(offers->model, word, &item))
        return false;
    size_t size;
    uint8_t *content = file_read(item.source, &size);
    bool ok = content && offer_content(offers, (bytes){content, size}, item);
    free(content);
    return ok;
}

static bool offer_shape(offer_list *offers, const char *word)
{
    offer *item = add_offer(offers, (offer){.origin = FROM_SHAPE_OPTION, .source = "--shape"});
    const char *equals = strrchr(word, '=');
    if (equals) {
        item->value = model_find_value(offers->model, word, (size_t)(equals - word));
        if (!item->value)
            return fail_unknown_name(offers->model, item->source, word, (size_t)(equals - word));
    }
    return shape_parse(equals ? equals + 1 : word, &item->content.shape);
}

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
    const name_entry *entry = find_name(list, name);
    return entry && entry->bound ? &list->items[entry->bound - 1] : NULL;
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
    find_name(list, value->name)->bound = list->count;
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
    *out = (input_list){.model = model, .method = given->method, .names = sort_names(model)};
    offer_list offers = {model, out};
    bool ok = true;
    for (size_t i = 0; ok && i < given->inputs.count; i++)
        ok = offer_file(&offers, given->inputs.words[i]);
    for (size_t i = 0; ok && i < given->shapes.count; i++)
        ok = offer_shape(&offers, given->shapes.words[i]);
    ok = ok && accept_offers(out, &offers, &given->image);
    if (ok)
        warn_of_idle_image_options(out, given);

    for (size_t i = 0; i < offers.count; i++) {
        array_release(&offers.items[i].content);
        picture_release(&offers.items[i].pixels);
    }
    free(offers.items);
    return ok;
}

void inputs_release(input_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        array_release(&list->items[i].content);
    free(list->items);
    free(list->names);
}

// Inputs without a file ---------------------------------------------------------------------------

// A batch of one, and the side of an ImageNet picture, which most strides divide.
static shape fill_free_axes(shape size)
{
    for (int axis = 0; axis < size.rank; axis++)
        if (size.dims[axis] < 0)
            size.dims[axis] = axis ? 224 : 1;
    return size;
}

// Does nothing if `value` is bound or `size` has gaps.
static bool bind_shape(input_list *list, const pum_value_info *value, shape size,
                       input_origin origin)
{
    offer item = {value, origin, "the model's file", .content.shape = size};
    return !shape_is_known(&size) || inputs_find(list, value->name) ||
           accept_offer(list, &item, NULL);
}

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
        if (!bind_shape(list, value, shape_from(value->rank, value->shape), FROM_FIXED_SHAPE) ||
            !bind_shape(list, value, compiled_shape(list, value->name), FROM_SUGGESTED_SHAPE) ||
            !bind_shape(list, value, shape_expected(value), FROM_SUGGESTED_SHAPE))
            return false;
    return true;
}

bool inputs_guess_shapes(input_list *list)
{
    const pum_value_info *value;
    for (size_t i = 0; (value = pum_model_get_value(list->model, PUM_INPUTS, i)); i++)
        if (!bind_shape(list, value, fill_free_axes(shape_expected(value)), FROM_GUESSED_SHAPE))
            return false;
    return true;
}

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
    shape example =
        fill_free_axes(value->rank < 0 ? (shape){3, {3, -1, -1}} : shape_expected(value));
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
