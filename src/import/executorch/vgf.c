// The payload of Arm's VGF back end is a whole VGF file. Its inputs and outputs are the call's
// tensors, in order, as they lie in ExecuTorch's memory.
#include "import/executorch/delegate.h"
#include "import/formulas.h"
#include "import/vgf/model.h"

static void open_payload(et_loader *outer, pum_bytes bytes, et_payload *out)
{
    vgf_loader loader = pum_vgf_start_loading(bytes, outer->policy, outer->arena, outer->error);
    const vgf_model *model = pum_vgf_load(&loader, bytes);
    outer->status = loader.status;
    if (model)
        *out = (et_payload){model, model->file.inputs.count, model->file.outputs.count};
}

static pum_id take_argument(et_call *call, int index, const pum_value_info *info)
{
    pum_builder *b = call->b;
    et_value argument = pum_et_arg(call, index);
    pum_id x =
        pum_vgf_convert(b, pum_et_stored(call, index), pum_et_dtype(call, index), info->dtype);
    if (argument.kind == ET_TENSOR && argument.order) {
        int order[PUM_MAX_RANK] = {0};
        for (int axis = 0; axis < argument.shape.rank; axis++)
            order[axis] = argument.order[axis];
        x = pum_build_permute(b, x, order);
    }
    pum_shape declared = pum_vgf_declared_shape(info);
    return pum_shape_is_valid(&declared) ? pum_build_reshape(b, x, declared) : x;
}

static void give_result(et_call *call, int index, pum_id x, const pum_value_info *info)
{
    pum_builder *b = call->b;
    const et_result *result = &call->results[index];
    pum_shape in_memory = result->bound;
    int order[PUM_MAX_RANK] = {0};
    for (int axis = 0; axis < in_memory.rank; axis++) {
        int logical = result->order ? result->order[axis] : axis;
        in_memory.dims[axis] = result->bound.dims[logical];
        order[logical] = axis;
    }
    if (count_of(b, x) == pum_shape_count(&in_memory))
        x = pum_build_reshape(b, x, in_memory);
    x = pum_build_permute(b, pum_vgf_convert(b, x, info->dtype, result->dtype), order);
    pum_et_return(call, index, x);
}

static void emit(et_call *call, const void *parsed)
{
    const vgf_model *model = parsed;
    vgf_emitter e;
    if (pum_vgf_start_emitting(call->b, model, &e)) {
        for (int i = 0; i < model->file.inputs.count; i++)
            e.named[i] = take_argument(call, i, &model->values[i]);
        pum_vgf_emit_segments(&e);
    }
    for (int i = 0; i < model->file.outputs.count && call->b->status == PUM_OK; i++)
        give_result(call, i, e.named[model->first_output + i],
                    &model->values[model->first_output + i]);
    pum_arena_release(&e.scratch);
}

const et_delegate pum_et_vgf = {"VgfBackend", open_payload, emit};
