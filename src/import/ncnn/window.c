// Reads and checks the windows of a layer.
#include "import/ncnn/window.h"

// Keeps the product of three sizes and a count within 64 bits.
#define MAX_TAPS (1 << 20)

ncnn_windows pum_ncnn_windows(const ncnn_layer *layer, ncnn_window_ids ids, int rank)
{
    ncnn_windows windows = {rank};
    pum_window fallback = {.stride = 1, .dilation = 1};
    for (int inner = 0; inner < rank; inner++) {
        pum_window *window = &windows.axis[rank - 1 - inner];
        window->size = param_int(layer, ids.size + 10 * inner, fallback.size);
        window->stride = param_int(layer, ids.stride + 10 * inner, fallback.stride);
        window->dilation =
            ids.dilation < 0 ? 1 : param_int(layer, ids.dilation + 10 * inner, fallback.dilation);
        window->before = param_int(layer, ids.before + 10 * inner, fallback.before);
        window->after = param_int(layer, ids.after + inner, window->before);
        fallback = windows.axis[rank - 1];
    }
    return windows;
}

int64_t pum_ncnn_check_windows(ncnn_loader *loader, const ncnn_windows *windows, bool sized)
{
    int64_t taps = 1;
    for (int i = 0; i < windows->rank; i++) {
        const pum_window *window = &windows->axis[i];
        taps *= sized ? window->size : 1;
        if (taps < 1 || taps > MAX_TAPS || window->stride < 1 || window->dilation < 1) {
            pum_ncnn_refuse(loader, PUM_BAD_MODEL,
                            "a kernel of size %" PRId64 ", stride %" PRId64 " and dilation %" PRId64
                            " is not possible",
                            window->size, window->stride, window->dilation);
            return 1;
        }
    }
    return taps;
}

pum_id pum_ncnn_batched_input(ncnn_call *call, int rank, pum_shape *shape)
{
    if (call->shape.rank > rank + 1)
        pum_ncnn_has_rank(call, rank + 1);
    pum_shape wide = pum_ncnn_widen(&call->shape, rank + 1);
    *shape = (pum_shape){rank + 2, {1}};
    for (int axis = 0; axis <= rank; axis++)
        shape->dims[axis + 1] = wide.dims[axis];
    return pum_build_reshape(call->b, call->x, *shape);
}
