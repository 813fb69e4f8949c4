// What is fed to a model: the files of -i and the shapes of --shape, matched to its values.
#pragma once

#include "offers.h"

typedef struct input {
    const pum_value_info *value;
    array content;  // Without data, if only a shape was given, until it is seeded.
    input_origin origin;
    const char *source;  // The file or the option, for messages.
} input;

// A zeroed list can be released.
typedef struct input_list {
    const pum_model *model;
    input *items;
    size_t count;
    const char *method;  // If the user chose one.
    name_index names;
    size_t *bound;  // For each of PUM_ALL_VALUES, its index in `items` plus one; or zero.
} input_list;

// A view, for the library.
pum_tensor input_tensor(const input *item);

// Named files and shapes are bound first; the others then fill the remaining inputs in order. After
// a failure the list must still be released.
bool inputs_read(const pum_model *model, const options *given, input_list *out);
void inputs_release(input_list *list);

// Does nothing if `value` is bound or `size` has gaps.
bool inputs_bind_shape(input_list *list, const pum_value_info *value, shape size,
                       input_origin origin);

// Gives each input that is still unbound the shape that the model fixes, or else was first
// compiled for, or else suggests.
bool inputs_assume_shapes(input_list *list);

// Gives the rest a usual size along their free axes, if their rank is known.
bool inputs_guess_shapes(input_list *list);

// Fills those that have only a shape with plausible numbers, the same every time.
void inputs_seed(input_list *list);

// The same before a session is prepared, which may need data. Large inputs wait until the model has
// accepted their shapes.
void inputs_seed_small(input_list *list);

// What is bound to the value called `name`, or NULL.
const input *inputs_find(const input_list *list, const char *name);

// The first of the model's inputs that is not bound, or NULL.
const pum_value_info *inputs_first_unbound(const input_list *list);

// After the model has refused its inputs: names the options that may put them right.
void inputs_explain(const input_list *list, const options *given);
