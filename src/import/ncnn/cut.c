// Layers that cut blobs apart, join them, and give them borders.
#include "import/ncnn/layer.h"

static pum_id emit_concat(ncnn_call *call)
{
    return pum_build_concat(call->b, call->inputs, call->layer->input_count,
                            pum_ncnn_main_axis(call, 0));
}

// Slice -------------------------------------------------------------------------------------------

// Parameter 0 gives the size of each part, or else parameter 2 the cuts between them.
static void load_slice(ncnn_loader *loader, const ncnn_layer *layer)
{
    int cuts = param_list(layer, 2).count, parts = cuts ? cuts + 1 : param_list(layer, 0).count;
    if (parts < layer->output_count)
        pum_ncnn_refuse(loader, PUM_BAD_MODEL, "it has %d outputs, but describes %d parts",
                        layer->output_count, parts);
}

static pum_id emit_slice(ncnn_call *call)
{
    ncnn_param sizes = param_list(call->layer, 0), cuts = param_list(call->layer, 2);
    int axis = pum_ncnn_main_axis(call, 1), parts = call->layer->output_count;
    int64_t extent = call->shape.dims[axis], start = 0;
    for (int i = 0; i < parts && call->b->status == PUM_OK; i++) {
        int64_t size;
        if (cuts.count == 0)
            size =
                sizes.items[i].i == NCNN_UNSET ? (extent - start) / (parts - i) : sizes.items[i].i;
        else if (i == parts - 1)
            size = extent - start;
        else
            size = cuts.items[i].i + (cuts.items[i].i < 0 ? extent : 0) - start;
        pum_ncnn_output(call, i, pum_build_slice(call->b, call->x, axis, start, size, 1));
        start += size;
    }
    return call->outputs[0];
}

// Crop and CopyTo ---------------------------------------------------------------------------------

typedef struct index_list {
    int count;
    int64_t items[NCNN_MAX_RESULTS];
} index_list;

static const int offset_ids[] = {0, 1, 13, 2};

static index_list listed(const ncnn_layer *layer, int id)
{
    ncnn_param param = param_list(layer, id);
    index_list list = {(int)pum_min(param.count, NCNN_MAX_RESULTS)};
    for (int i = 0; i < list.count; i++)
        list.items[i] = param.items[i].i;
    return list;
}

static index_list evaluated(ncnn_call *call, int id)
{
    index_list list = {0};
    list.count = pum_ncnn_evaluate(call, param_text(call->layer, id), list.items);
    return list;
}

// As in NumPy, except that an end of zero is the far end. Without `axes`, they are the outermost.
static pum_slice_attrs region_of_ranges(ncnn_call *call, index_list starts, index_list ends,
                                        index_list axes)
{
    pum_slice_attrs region = pum_whole_slice(call->shape);
    int rank = call->shape.rank, count = axes.count ? axes.count : (int)pum_min(starts.count, rank);
    if (starts.count < count)
        pum_build_fail(call->b, PUM_BAD_MODEL, "it has %d starts for %d axes", starts.count, count);
    for (int i = 0; i < count; i++) {
        int axis = axes.count && rank > 1 ? pum_ncnn_axis(call, axes.items[i], rank) : i % rank;
        int64_t extent = call->shape.dims[axis], start = starts.items[i], end = ends.items[i];
        start = start == NCNN_UNSET ? 0 : start < 0 ? extent + start : start;
        end = end == NCNN_UNSET ? extent : end <= 0 ? extent + end : pum_min(end, extent);
        region.start[axis] = start;
        region.shape.dims[axis] = end - start;
    }
    return region;
}

static pum_slice_attrs region_at_offsets(ncnn_call *call)
{
    pum_slice_attrs region = pum_whole_slice(call->shape);
    for (int axis = 0; axis < call->shape.rank; axis++)
        region.start[axis] = pum_ncnn_axis_param(call->layer, offset_ids, call->shape.rank, axis);
    return region;
}

static pum_slice_attrs region_of_sizes(ncnn_call *call)
{
    pum_slice_attrs region = region_at_offsets(call);
    int rank = call->shape.rank;
    for (int axis = 0; axis < rank; axis++) {
        int64_t size = pum_ncnn_axis_param(call->layer, (int[]){3, 4, 14, 5}, rank, axis);
        int64_t margin = pum_ncnn_axis_param(call->layer, (int[]){6, 7, 15, 8}, rank, axis);
        int64_t room = call->shape.dims[axis] - region.start[axis] - margin;
        region.shape.dims[axis] = size == NCNN_UNSET || size == 0 ? room : pum_min(size, room);
    }
    return region;
}

// The second input lends its shape, but its channels only if it has as many axes.
static pum_slice_attrs region_like_reference(ncnn_call *call)
{
    pum_slice_attrs region = region_at_offsets(call);
    pum_shape reference = pum_build_shape(call->b, call->inputs[1]);
    region.shape = pum_ncnn_named_shape(&reference, call->shape.rank);
    if (call->shape.rank >= 3 && reference.rank != call->shape.rank)
        region.shape.dims[0] = call->shape.dims[0];
    return region;
}

// The second input holds the offsets and then the sizes, innermost first, as 32-bit integers.
static pum_slice_attrs region_in_reference(ncnn_call *call)
{
    pum_slice_attrs region = pum_whole_slice(call->shape);
    pum_value reference = pum_build_value(call->b, call->inputs[1]);
    int rank = call->shape.rank, half = (int)pum_max(rank, 3);
    if (reference.kind != PUM_VALUE_CONSTANT ||
        pum_value_bytes(&reference) < (half + rank) * (int64_t)sizeof(int32_t)) {
        pum_build_fail(
            call->b, PUM_UNSUPPORTED,
            "its region must be a constant of %d numbers, not one that comes at run time",
            2 * half);
        return region;
    }
    for (int axis = 0; axis < rank; axis++) {
        region.start[axis] = ((const int32_t *)reference.data)[rank - 1 - axis];
        region.shape.dims[axis] = ((const int32_t *)reference.data)[half + rank - 1 - axis];
    }
    return region;
}

static pum_slice_attrs crop_region(ncnn_call *call)
{
    const ncnn_layer *layer = call->layer;
    if (param_text(layer, 19) && param_text(layer, 20)) {
        index_list starts = evaluated(call, 19), ends = evaluated(call, 20);
        return region_of_ranges(call, starts, ends, evaluated(call, 21));
    }
    if (param_list(layer, 9).count && param_list(layer, 10).count)
        return region_of_ranges(call, listed(layer, 9), listed(layer, 10), listed(layer, 11));

    static const int size_ids[] = {3, 4, 14, 5, 6, 7, 15, 8};
    bool sized = layer->input_count < 2;
    for (size_t i = 0; i < PUM_COUNT_OF(size_ids); i++)
        sized |= param_flag(layer, size_ids[i]);
    if (sized)
        return region_of_sizes(call);
    return param_int(layer, 0, 0) == NCNN_UNSET ? region_in_reference(call)
                                                : region_like_reference(call);
}

static pum_id emit_crop(ncnn_call *call)
{
    pum_attrs attrs = {.slice = crop_region(call)};
    if (!pum_shape_is_valid(&attrs.slice.shape) || pum_shape_count(&attrs.slice.shape) == 0)
        return pum_build_fail(call->b, PUM_BAD_INPUT, "it leaves nothing of %s",
                              pum_shape_format(&call->shape).text);
    return pum_build_node(call->b, PUM_OP_SLICE, &call->x, 1, &attrs);
}

// From the innermost axis outwards, the patch is joined with what lies on either side of it.
static pum_id emit_copy_to(ncnn_call *call)
{
    pum_builder *b = call->b;
    pum_id patch = pum_ncnn_input(call, 1);
    pum_shape given = pum_build_shape(b, patch);
    if (pum_shape_equal(&given, &call->shape))
        return patch;
    index_list starts = listed(call->layer, 9);
    pum_slice_attrs region =
        starts.count ? region_of_ranges(call, starts, (index_list){0}, listed(call->layer, 11))
                     : region_at_offsets(call);
    region.shape = pum_ncnn_named_shape(&given, call->shape.rank);
    patch = pum_build_reshape(b, patch, region.shape);

    for (int axis = call->shape.rank - 1; axis >= 0; axis--) {
        int64_t start = region.start[axis], end = start + region.shape.dims[axis];
        region.start[axis] = 0;
        region.shape.dims[axis] = call->shape.dims[axis];
        pum_id band = pum_build_node(b, PUM_OP_SLICE, &call->x, 1, &(pum_attrs){.slice = region});
        if (start < 0 || end > call->shape.dims[axis])
            return pum_build_fail(b, PUM_BAD_INPUT, "%s does not fit into %s at its offsets",
                                  pum_shape_format(&given).text,
                                  pum_shape_format(&call->shape).text);
        pum_id before = pum_build_slice(b, band, axis, 0, start, 1);
        pum_id after = pum_build_slice(b, band, axis, end, call->shape.dims[axis] - end, 1);
        patch = pum_build_concat(b, (pum_id[]){before, patch, after}, 3, axis);
    }
    return patch;
}

// Padding -----------------------------------------------------------------------------------------

static const pum_border borders[] = {PUM_BORDER_CONSTANT, PUM_BORDER_EDGE, PUM_BORDER_REFLECT};

static void load_padding(ncnn_loader *loader, const ncnn_layer *layer)
{
    (void)layer;
    pum_ncnn_option(loader, 4, 0, 0, PUM_COUNT_OF(borders) - 1);
    read_bias(loader, 0, pum_ncnn_size(loader, 6, 0, 0, NCNN_MAX_COUNT));
}

static pum_id fill_by_channel(ncnn_call *call, pum_id x, pum_pad_attrs pad)
{
    pum_builder *b = call->b;
    pum_shape inside = pum_build_shape(b, x);
    if (pad.before[0] == 0 && pad.after[0] == 0)
        inside.dims[0] = 1;
    pum_id padded = pum_build_pad(b, x, &pad);
    pad.value = -1;
    pum_id is_outside =
        pum_build_with_scalar(b, PUM_FN_LESS, pum_build_pad(b, zeros(b, inside), &pad), 0);
    pum_id values = pum_ncnn_along(call, pum_ncnn_vector(call, 0), padded, 0);
    return pum_build_select(b, is_outside, values, padded);
}

// The third pair of amounts is for the channels of an image, and for the depth of a volume.
static pum_id emit_padding(ncnn_call *call)
{
    static const int before_ids[] = {2, 0, 7};
    const ncnn_layer *layer = call->layer;
    pum_pad_attrs pad = {borders[param_int(layer, 4, 0)], param_float(layer, 5, 0)};
    pum_id x = call->x;
    for (int inner = 0; inner < 3 && inner < call->shape.rank; inner++) {
        int axis = call->shape.rank - 1 - inner;
        int64_t before = param_int(layer, before_ids[inner], 0);
        int64_t after = param_int(layer, before_ids[inner] + 1, 0);
        pad.before[axis] = pum_max(before, 0);
        pad.after[axis] = pum_max(after, 0);
        int64_t cut_before = pad.before[axis] - before, cut_after = pad.after[axis] - after;
        if (cut_before || cut_after)
            x = pum_build_slice(call->b, x, axis, cut_before,
                                call->shape.dims[axis] - cut_before - cut_after, 1);
    }
    if (layer->buffers[0].count && pad.border == PUM_BORDER_CONSTANT && call->shape.rank >= 3)
        return fill_by_channel(call, x, pad);
    return pum_build_pad(call->b, x, &pad);
}

static pum_shape expect_padding(const ncnn_layer *layer, int input, const pum_shape *output)
{
    (void)input;
    pum_shape shape = {output->rank};
    if (output->rank == 4 || (output->rank == 3 && !param_flag(layer, 7) && !param_flag(layer, 8)))
        shape.dims[0] = output->dims[0];
    return shape;
}

const ncnn_type pum_ncnn_cuts[] = {
    {"Concat", emit_concat, NULL, NCNN_MOVES | NCNN_KEEPS_RANK | NCNN_JOINS},
    {"Slice", emit_slice, load_slice, NCNN_MOVES | NCNN_KEEPS_RANK},
    {"Crop", emit_crop, NULL, NCNN_MOVES | NCNN_KEEPS_RANK},
    {"CopyTo", emit_copy_to, NULL, NCNN_MOVES | NCNN_KEEPS_SHAPE},
    {"Padding", emit_padding, load_padding, NCNN_MOVES, .expect = expect_padding},
    {0},
};
