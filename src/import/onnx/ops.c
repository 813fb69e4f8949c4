// The tables of all the ops that Pumice can spell.
#include "import/onnx/op.h"

const onnx_op *const pum_onnx_families[] = {
    pum_onnx_control_ops,
    pum_onnx_sequence_ops,
    pum_onnx_selection_ops,
    NULL,
};
