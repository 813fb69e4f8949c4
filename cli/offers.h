// The words of -i and --shape, read into arrays, pictures and shapes that are not yet bound.
#pragma once

#include "names.h"
#include "options.h"

// The least certain come last.
typedef enum input_origin {
    FROM_ARRAY,
    FROM_PICTURE,
    FROM_SHAPE_OPTION,
    FROM_FIXED_SHAPE,
    FROM_SUGGESTED_SHAPE,
    FROM_GUESSED_SHAPE,
} input_origin;

typedef struct offer {
    const pum_value_info *value;  // NULL for whichever input is next.
    input_origin origin;
    const char *source;
    array content;  // Only its shape is set for FROM_SHAPE_OPTION.
    picture pixels;
} offer;

typedef struct offer_list {
    const name_index *names;
    offer *items;
    size_t count;
} offer_list;

// Files come first, each in its order. After a failure the list must still be released.
bool offers_read(const name_index *names, const options *given, offer_list *out);
void offers_release(offer_list *offers);
