// What a compiled file says of itself. These do nothing for any other model. With a `device` they
// also tell whether the signature matches it.
#pragma once

#include <pumice/compiled.h>

#include "engine.h"
#include "json.h"
#include "table.h"

void compiled_add_rows(table *rows, const pum_model *model, const pum_device *device);
void compiled_add_json(cJSON *object, const pum_model *model, const pum_device *device);
