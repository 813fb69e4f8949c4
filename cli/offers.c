// A file's kind is told by its content, and an archive makes an offer of each of its arrays.
#include "offers.h"

#include <stdlib.h>
#include <string.h>

#include "npy.h"
#include "npz.h"

// The value that `word` names before `equals`, or NULL.
static const pum_value_info *value_before(const offer_list *offers, const char *word,
                                          const char *equals)
{
    char *name = text_format("%.*s", (int)(equals - word), word);
    const pum_value_info *value = names_find(offers->names, name);
    free(name);
    return value;
}

static bool fail_name_before(const offer_list *offers, const char *source, const char *word,
                             const char *equals)
{
    char *name = text_format("%.*s", (int)(equals - word), word);
    names_fail_unknown(offers->names, source, name);
    free(name);
    return false;
}

// Splits [NAME=]FILE. Names and paths may hold '=' themselves, so the model and the file system
// decide: a known name before an existing file wins, then the whole word as a file. Failing both,
// the reading that is half right chooses the error.
static bool split_word(const offer_list *offers, const char *word, offer *out)
{
    offer known_name = {0};
    const char *existing_file = NULL;
    for (const char *equals = strchr(word, '='); equals; equals = strchr(equals + 1, '=')) {
        *out = (offer){value_before(offers, word, equals), .source = equals + 1};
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
        return fail_name_before(offers, word, word, existing_file - 1);
    if (known_name.value)
        *out = known_name;
    return true;
}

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
        item.value = names_find(offers->names, key);
        if (!item.value && !is_positional_key(key))
            return names_fail_unknown(offers->names, item.source, key);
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
    if (!split_word(offers, word, &item))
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
        item->value = value_before(offers, word, equals);
        if (!item->value)
            return fail_name_before(offers, item->source, word, equals);
    }
    return shape_parse(equals ? equals + 1 : word, &item->content.shape);
}

bool offers_read(const name_index *names, const options *given, offer_list *out)
{
    *out = (offer_list){names};
    bool ok = true;
    for (size_t i = 0; ok && i < given->inputs.count; i++)
        ok = offer_file(out, given->inputs.words[i]);
    for (size_t i = 0; ok && i < given->shapes.count; i++)
        ok = offer_shape(out, given->shapes.words[i]);
    return ok;
}

void offers_release(offer_list *offers)
{
    for (size_t i = 0; i < offers->count; i++) {
        array_release(&offers->items[i].content);
        picture_release(&offers->items[i].pixels);
    }
    free(offers->items);
}
