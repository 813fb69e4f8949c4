#include "graph/settings.h"

#include <string.h>

static int64_t bits_of(float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static void add_windows(const pum_window *windows, int rank, int64_t *out)
{
    for (int i = 0; i < rank - 2; i++) {
        const pum_window *window = &windows[i];
        int64_t numbers[] = {window->size, window->stride, window->dilation, window->before};
        memcpy(out + 4 * i, numbers, sizeof numbers);
    }
}

static pum_settings resize_settings(const pum_resize_attrs *resize, int rank)
{
    pum_settings settings = {{resize->filter, resize->axes}};
    for (int axis = 0; axis < rank; axis++) {
        if (!pum_axes_has(resize->axes, axis))
            continue;
        settings.fixed[2 + 2 * axis] = bits_of(resize->scale[axis]);
        settings.fixed[3 + 2 * axis] = bits_of(resize->offset[axis]);
    }
    return settings;
}

pum_settings pum_node_settings(const pum_node *node, int rank)
{
    const pum_attrs *attrs = &node->attrs;
    size_t axes_size = (size_t)rank * sizeof(int64_t);
    pum_settings settings = {0};
    switch (node->op) {
    case PUM_OP_ELEMENTWISE:
        return (pum_settings){{attrs->function}};
    case PUM_OP_COPY:
    case PUM_OP_CONCAT:
    case PUM_OP_GATHER:
    case PUM_OP_UPDATE:
    case PUM_OP_SCAN:
    case PUM_OP_SOFTMAX:
        return (pum_settings){{attrs->axis}};
    case PUM_OP_PERMUTE:
        for (int axis = 0; axis < rank; axis++)
            settings.fixed[axis] = attrs->order[axis];
        break;
    case PUM_OP_SLICE:
        memcpy(settings.fixed, attrs->slice.step, axes_size);
        memcpy(settings.offsets, attrs->slice.start, axes_size);
        break;
    case PUM_OP_PAD:
        settings = (pum_settings){{attrs->pad.border, bits_of(attrs->pad.value)}};
        for (int axis = 0; axis < rank; axis++)
            settings.fixed[2 + axis] = attrs->pad.before[axis] + attrs->pad.after[axis] > 0;
        memcpy(settings.offsets, attrs->pad.before, axes_size);
        break;
    case PUM_OP_REDUCE:
        return (pum_settings){{attrs->reduce.kind, attrs->reduce.axes}};
    case PUM_OP_NORM:
        return (pum_settings){{attrs->norm.axes, attrs->norm.rms, bits_of(attrs->norm.epsilon)}};
    case PUM_OP_CONV:
        settings = (pum_settings){{attrs->conv.groups, attrs->conv.transposed}};
        add_windows(attrs->conv.window, rank, settings.fixed + 2);
        break;
    case PUM_OP_MATMUL:
        return (pum_settings){{attrs->transpose_b}};
    case PUM_OP_ATTENTION:
        return (pum_settings){
            {bits_of(attrs->attention.scale), attrs->attention.guarded, attrs->attention.causal}};
    case PUM_OP_DEQUANTIZE:
        return (pum_settings){
            {attrs->dequantize.bits, attrs->dequantize.high_first, attrs->dequantize.group}};
    case PUM_OP_POOL:
        settings =
            (pum_settings){{attrs->pool.kind, attrs->pool.count_padding, attrs->pool.adaptive}};
        add_windows(attrs->pool.window, rank, settings.fixed + 3);
        break;
    case PUM_OP_RESIZE:
        return resize_settings(&attrs->resize, rank);
    case PUM_OP_GRID_SAMPLE:
        return (pum_settings){{attrs->grid_sample.filter, attrs->grid_sample.border}};
    case PUM_OP_RECURRENT:
        return (pum_settings){{attrs->cell}};
    // No default, so that the compiler points out a new op.
    case PUM_OP_CAST:
    case PUM_OP_RESHAPE:
    case PUM_OP_BROADCAST:
    case PUM_OP_HOST:
    case PUM_OP_SHADER:
    case PUM_OP_COUNT:
        break;
    }
    return settings;
}
