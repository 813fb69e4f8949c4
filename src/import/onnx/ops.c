// The tables of all the ops that Pumice can spell.
#include "import/onnx/op.h"

const onnx_op *const pum_onnx_families[] = {
    NULL,
};
