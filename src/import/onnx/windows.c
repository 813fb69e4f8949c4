// Reads and checks the sliding windows of convolutions and pools.
#include "import/onnx/network.h"

#define MAX_SIZE (1 << 30)

bool pum_onnx_sizes(onnx_call *call, onnx_ints list, const char *name, int count, int64_t least,
                    int64_t *out)
{
    if (list.count != 0 && list.count != count)
        pum_build_fail(call->b, PUM_BAD_MODEL, "%s must have %d numbers, not %d", name, count,
                       list.count);
    for (int i = 0; i < list.count && call->b->status == PUM_OK; i++) {
        out[i] = list.items[i];
        if (out[i] < least || out[i] > MAX_SIZE)
            pum_build_fail(call->b, PUM_BAD_MODEL, "%s cannot be %" PRId64, name, out[i]);
    }
    return call->b->status == PUM_OK;
}

static bool read_list(onnx_call *call, const char *name, int count, int64_t least, int64_t *out)
{
    return pum_onnx_sizes(call, pum_onnx_ints(call, name), name, count, least, out);
}

bool pum_onnx_windows(onnx_call *call, const pum_shape *image, const int64_t *kernel,
                      onnx_windows *out)
{
    int rank = image->rank - 2;
    pum_onnx_refuse_if(call, rank > PUM_MAX_SPATIAL, "a window over more than 3 axes");
    if (!pum_onnx_require(call, rank > 0, "the input must have at least 3 axes, not shape %s",
                          pum_shape_format(image).text))
        return false;

    // Some converters write an empty string.
    *out = (onnx_windows){rank};
    if (pum_onnx_string(call, "auto_pad", "")[0] != '\0')
        out->padding = pum_onnx_choice(call, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER");
    onnx_ints named = pum_onnx_ints(call, "kernel_shape");
    if (named.count == 0 && kernel)
        named = (onnx_ints){kernel, rank};
    if (named.count == 0)
        pum_build_fail(call->b, PUM_BAD_MODEL, "the attribute kernel_shape is missing");

    int64_t sizes[PUM_MAX_SPATIAL] = {0}, pads[2 * PUM_MAX_SPATIAL] = {0};
    int64_t strides[PUM_MAX_SPATIAL] = {1, 1, 1}, dilations[PUM_MAX_SPATIAL] = {1, 1, 1};
    if (!pum_onnx_sizes(call, named, "kernel_shape", rank, 1, sizes) ||
        !read_list(call, "strides", rank, 1, strides) ||
        !read_list(call, "dilations", rank, 1, dilations) ||
        (out->padding == ONNX_PAD_EXPLICIT && !read_list(call, "pads", 2 * rank, 0, pads)))
        return false;
    for (int i = 0; i < rank; i++) {
        pum_window *window = &out->axis[i];
        *window = (pum_window){sizes[i], strides[i], dilations[i], pads[i], pads[rank + i]};
        if (pum_window_span(window) > MAX_SIZE)
            pum_build_fail(call->b, PUM_BAD_MODEL, "a window cannot span %" PRId64 " elements",
                           pum_window_span(window));
        else if (out->padding >= ONNX_PAD_SAME_UPPER)
            pad_to_same(window, image->dims[2 + i], out->padding == ONNX_PAD_SAME_LOWER);
    }
    return call->b->status == PUM_OK;
}
