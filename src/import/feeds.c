// Messages about inputs, which say what was given and what the model's file declares.
#include "import/feeds.h"

#include <inttypes.h>
#include <stdio.h>

// "3x?x?"
static pum_shape_text format_dims(const int64_t *dims, int rank)
{
    pum_shape_text result = {0};
    size_t length = 0;
    for (int axis = 0; axis < rank; axis++) {
        char *end = result.text + length;
        size_t room = sizeof result.text - length;
        const char *cross = axis ? "x" : "";
        length += (size_t)(dims[axis] < 0 ? snprintf(end, room, "%s?", cross)
                                          : snprintf(end, room, "%s%" PRId64, cross, dims[axis]));
    }
    return result;
}

void pum_append_expectation(pum_error *error, const pum_value_info *info)
{
    pum_error_append(error, "; the model expects %s", pum_dtype_name(info->dtype));
    if (info->rank > 0)
        pum_error_append(error, " of shape %s", format_dims(info->shape, info->rank).text);
    else if (info->rank == 0)
        pum_error_append(error, " as a scalar");
    bool free = false;
    for (int axis = 0; axis < info->rank; axis++)
        free |= info->shape[axis] < 0;
    if (free && info->suggested_shape[0] > 0)
        pum_error_append(error, ", such as %s",
                         format_dims(info->suggested_shape, info->rank).text);
}

void pum_build_reject_feed(pum_builder *b, const pum_feed *feed, const pum_value_info *info)
{
    pum_build_fail(b, PUM_BAD_INPUT, "input '%s' was given as %s of shape %s", info->name,
                   pum_dtype_name(feed->dtype), pum_shape_format(&feed->shape).text);
    pum_append_expectation(b->error, info);
}

void pum_build_miss_input(pum_builder *b, const pum_value_info *info, int earlier)
{
    if (earlier >= PUM_MAX_FEEDS_IN_MESSAGE)
        return;
    if (earlier == 0)
        pum_build_fail(b, PUM_BAD_INPUT, "input '%s' is missing", info->name);
    else
        pum_error_append(b->error, ". Input '%s' is missing too", info->name);
    pum_append_expectation(b->error, info);
}
