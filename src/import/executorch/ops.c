// The tables of all the ops that Pumice can spell, and of the delegates that it can read.
#include "import/executorch/delegate.h"

const et_op *const pum_et_families[] = {
    NULL,
};

const et_delegate *const pum_et_delegates[] = {
    NULL,
};
