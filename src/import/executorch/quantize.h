// What the ops on quantised tensors share.
#pragma once

#include "import/executorch/levels.h"
#include "import/executorch/op.h"
#include "import/spell.h"

// The int8 levels whose one scale is argument `index`, and whose one zero point is the next.
et_levels pum_et_tensor_levels(et_call *call, int index);

// The Vulkan back end pads what it has for each channel to a multiple of four. These give argument
// `index` so that it broadcasts along `axis` of y; and y plus that, unless it is None.
pum_id pum_et_padded_channels(et_call *call, pum_id y, int index, int axis);
pum_id pum_et_add_padded_bias(et_call *call, pum_id y, int index, int axis);
