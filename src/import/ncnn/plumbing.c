// The layers that compute nothing: inputs, constants, and those that hand blobs on.
#include "import/ncnn/layer.h"

bool pum_ncnn_is_input(const ncnn_blob *blob)
{
    return !blob->producer || !blob->producer->type->emit;
}

static pum_shape constant_shape(const ncnn_layer *layer)
{
    return pum_ncnn_shape_param(layer, (int[]){0, 1, 11, 2}, 0);
}

static void load_constant(ncnn_loader *loader, const ncnn_layer *layer)
{
    pum_shape shape = constant_shape(layer);
    if (!pum_shape_is_valid(&shape))
        pum_ncnn_refuse(loader, PUM_BAD_MODEL, "%s is not a shape", pum_shape_format(&shape).text);
    else if (shape.rank == 0)
        pum_ncnn_derive(loader, 0, PUM_FLOAT32, 1);
    else if (pum_ncnn_option(loader, 21, 1, 0, 1) == 0)
        pum_ncnn_read_weights(loader, 0, pum_shape_count(&shape), 1);
    else
        pum_ncnn_read_floats(loader, 0, pum_shape_count(&shape), 0.25f, 1);
}

static pum_id emit_constant(ncnn_call *call)
{
    pum_shape shape = constant_shape(call->layer);
    return pum_build_reshape(call->b, pum_ncnn_vector(call, 0), pum_ncnn_widen(&shape, 1));
}

static pum_id emit_split(ncnn_call *call)
{
    for (int i = 1; i < call->layer->output_count; i++)
        pum_ncnn_output(call, i, call->x);
    return call->x;
}

static pum_id emit_identity(ncnn_call *call)
{
    for (int i = 1; i < call->layer->input_count; i++)
        pum_ncnn_output(call, i, call->inputs[i]);
    return call->x;
}

// Blobs stay float32, so a cast leaves only its rounding.
enum { CAST_TO_FLOAT16 = 2 };

static void load_cast(ncnn_loader *loader, const ncnn_layer *layer)
{
    if (param_int(layer, 0, 0) != param_int(layer, 1, 0))
        pum_ncnn_option(loader, 1, 0, 0, CAST_TO_FLOAT16);
}

static pum_id emit_cast(ncnn_call *call)
{
    if (param_int(call->layer, 1, 0) != CAST_TO_FLOAT16)
        return call->x;
    return pum_build_cast(call->b, pum_build_cast(call->b, call->x, PUM_FLOAT16), PUM_FLOAT32);
}

#define HANDS_ON (NCNN_MOVES | NCNN_KEEPS_SHAPE)

const ncnn_type pum_ncnn_plumbing[] = {
    {"Input", NULL, NULL, NCNN_SOURCE},
    {"MemoryData", emit_constant, load_constant, NCNN_SOURCE},
    {"Split", emit_split, NULL, HANDS_ON},
    {"Noop", emit_identity, NULL, HANDS_ON},
    {"DeepCopy", emit_identity, NULL, HANDS_ON},
    {"Packing", emit_identity, NULL, HANDS_ON},
    {"Cast", emit_cast, load_cast, NCNN_KEEPS_SHAPE},
    {0},
};
