// How every format words what is wrong with an input.
#pragma once

#include "import/source.h"

// More would not leave room in a message for its cause.
#define PUM_MAX_FEEDS_IN_MESSAGE 6

// Adds "; the model expects float32 of shape 3x?x?".
void pum_append_expectation(pum_error *error, const pum_value_info *info);

// Fails because the feed is not what the model expects.
void pum_build_reject_feed(pum_builder *b, const pum_feed *feed, const pum_value_info *info);

// Fails because an input is missing, or adds it to the message if `earlier` ones are too.
void pum_build_miss_input(pum_builder *b, const pum_value_info *info, int earlier);
