// Ops that tell a tensor's shape, or show the same elements in another. Shapes are always known, so
// the arithmetic that models do on them folds away.
#include "import/onnx/spell.h"

#include "base/numbers.h"

#include <inttypes.h>

static int64_t bound_within(int64_t position, int rank)
{
    return pum_clamp(position < 0 ? position + rank : position, 0, rank);
}

static void emit_shape(onnx_call *call)
{
    pum_shape shape = pum_onnx_shape(call, 0);
    int64_t first = bound_within(pum_onnx_int(call, "start", 0), shape.rank);
    int64_t end = bound_within(pum_onnx_int(call, "end", shape.rank), shape.rank);
    pum_id id;
    int32_t *dims = pum_build_table(call->b, PUM_INT32, PUM_SHAPE(pum_max(end - first, 0)), &id);
    for (int64_t axis = first; dims && axis < end; axis++)
        dims[axis - first] = (int32_t)shape.dims[axis];
    pum_onnx_output(call, 0, id, ONNX_INT64);
}

static void emit_size(onnx_call *call)
{
    pum_shape shape = pum_onnx_shape(call, 0);
    pum_id size = pum_spell_scalar(call->b, PUM_INT32, (double)pum_shape_count(&shape));
    pum_onnx_output(call, 0, size, ONNX_INT64);
}

// Reshapes ----------------------------------------------------------------------------------------

static void reshape_to(onnx_call *call, pum_shape shape)
{
    pum_onnx_result(call, pum_build_reshape(call->b, pum_onnx_stored_input(call, 0), shape));
}

// An empty batch keeps its other dimensions, so they still decide the size of a free axis.
static int64_t count_of(const pum_shape *shape, bool without_zeros)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= without_zeros ? pum_max(shape->dims[axis], 1) : shape->dims[axis];
    return count;
}

static void emit_reshape(onnx_call *call)
{
    onnx_ints dims;
    pum_shape from = pum_onnx_shape(call, 0), to;
    if (!pum_onnx_ints_operand(call, 1, NULL, &dims) || !pum_onnx_shape_of(call, dims, &to))
        return;
    bool zero_copies = !pum_onnx_int(call, "allowzero", 0);
    int free_axis = -1;
    for (int axis = 0; axis < to.rank; axis++) {
        if (to.dims[axis] == 0 && zero_copies && axis < from.rank)
            to.dims[axis] = from.dims[axis];
        if (to.dims[axis] == -1 && free_axis < 0) {
            free_axis = axis;
            to.dims[axis] = 1;
        }
    }
    if (free_axis >= 0 && pum_shape_is_valid(&to)) {
        bool empty = pum_shape_count(&to) == 0;
        int64_t others = count_of(&to, empty), count = count_of(&from, empty);
        to.dims[free_axis] = -1;
        if (!pum_onnx_require(call, count % others == 0, "cannot reshape %s to %s",
                              pum_shape_format(&from).text, pum_shape_format(&to).text))
            return;
        to.dims[free_axis] = count / others;
    }
    reshape_to(call, to);
}

static void emit_flatten(onnx_call *call)
{
    pum_shape shape = pum_onnx_shape(call, 0);
    int64_t wanted = pum_onnx_int(call, "axis", 1);
    int axis = wanted == shape.rank ? shape.rank : pum_onnx_axis(call, wanted, shape.rank);
    pum_onnx_result(call, pum_spell_matrix(call->b, pum_onnx_stored_input(call, 0), axis));
}

static void emit_squeeze(onnx_call *call)
{
    onnx_ints list;
    pum_axes axes;
    pum_shape shape = pum_onnx_shape(call, 0);
    if (!pum_onnx_ints_operand(call, 1, "axes", &list) ||
        !pum_onnx_axes(call, list, shape.rank, NULL, &axes))
        return;
    for (int axis = 0; list.count == 0 && axis < shape.rank; axis++)
        axes |= shape.dims[axis] == 1 ? 1U << axis : 0;
    pum_onnx_result(call, pum_spell_squeeze(call->b, pum_onnx_stored_input(call, 0), axes));
}

static void emit_unsqueeze(onnx_call *call)
{
    onnx_ints list;
    pum_axes added;
    if (!pum_onnx_ints_operand(call, 1, "axes", &list))
        return;
    pum_shape from = pum_onnx_shape(call, 0);
    pum_shape to = {from.rank + (int)pum_min(list.count, PUM_MAX_RANK + 1)};
    if (!pum_onnx_axes(call, list, to.rank, NULL, &added))
        return;
    for (int axis = 0, source = 0; axis < to.rank; axis++)
        to.dims[axis] = pum_axes_has(added, axis) ? 1 : from.dims[source++];
    reshape_to(call, to);
}

// Rearrangements ----------------------------------------------------------------------------------

static void emit_transpose(onnx_call *call)
{
    pum_id x = pum_onnx_stored_input(call, 0);
    int rank = pum_build_shape(call->b, x).rank, order[PUM_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++)
        order[axis] = rank - 1 - axis;
    onnx_ints list = pum_onnx_ints(call, "perm");
    pum_axes named;
    if (pum_onnx_require(call, !list.items || list.count == rank,
                         "perm names %d axes, but the input has %d", list.count, rank) &&
        pum_onnx_axes(call, list, rank, order, &named))
        pum_onnx_result(call, pum_build_permute(call->b, x, order));
}

static void emit_expand(onnx_call *call)
{
    onnx_ints dims;
    pum_shape from = pum_onnx_shape(call, 0), wanted, to = {0};
    if (pum_onnx_ints_operand(call, 1, NULL, &dims) && pum_onnx_shape_of(call, dims, &wanted) &&
        pum_onnx_require(call, pum_shape_broadcast(&from, &wanted, &to), "cannot expand %s to %s",
                         pum_shape_format(&from).text, pum_shape_format(&wanted).text))
        pum_onnx_result(call, pum_build_broadcast(call->b, pum_onnx_stored_input(call, 0), to));
}

static void emit_tile(onnx_call *call)
{
    onnx_ints repeats;
    pum_id x = pum_onnx_stored_input(call, 0);
    int rank = pum_build_shape(call->b, x).rank;
    if (!pum_onnx_ints_operand(call, 1, NULL, &repeats) ||
        !pum_onnx_require(call, repeats.count == rank, "there are %d repeats for %d axes",
                          repeats.count, rank))
        return;
    for (int axis = 0; axis < rank; axis++)
        x = pum_spell_repeat(call->b, x, axis, repeats.items[axis], false);
    pum_onnx_result(call, x);
}

// The block size of DepthToSpace or SpaceToDepth, or 0 after a failure.
static int64_t block_size(onnx_call *call, const pum_shape *image)
{
    int64_t size = pum_onnx_int(call, "blocksize", 0);
    bool valid =
        pum_onnx_require(call, image->rank == 4, "the input must have 4 axes, not shape %s",
                         pum_shape_format(image).text) &&
        pum_onnx_require(call, size >= 1 && size <= INT16_MAX, "%" PRId64 " is no size for a block",
                         size);
    return valid ? size : 0;
}

static void shuffle(onnx_call *call, pum_shape split, const int *order, pum_shape joined)
{
    pum_id x = pum_build_reshape(call->b, pum_onnx_stored_input(call, 0), split);
    pum_onnx_result(call, pum_build_reshape(call->b, pum_build_permute(call->b, x, order), joined));
}

static void emit_depth_to_space(onnx_call *call)
{
    pum_shape image = pum_onnx_shape(call, 0);
    int64_t size = block_size(call, &image);
    if (size == 0)
        return;
    int64_t n = image.dims[0], c = image.dims[1] / (size * size);
    int64_t h = image.dims[2], w = image.dims[3];
    pum_shape result = PUM_SHAPE(n, c, h * size, w * size);
    if (pum_onnx_choice(call, "mode", "DCR CRD"))
        shuffle(call, PUM_SHAPE(n, c, size, size, h, w), (int[]){0, 1, 4, 2, 5, 3}, result);
    else
        shuffle(call, PUM_SHAPE(n, size, size, c, h, w), (int[]){0, 3, 4, 1, 5, 2}, result);
}

static void emit_space_to_depth(onnx_call *call)
{
    pum_shape image = pum_onnx_shape(call, 0);
    int64_t size = block_size(call, &image);
    if (size == 0)
        return;
    int64_t n = image.dims[0], c = image.dims[1], h = image.dims[2] / size,
            w = image.dims[3] / size;
    shuffle(call, PUM_SHAPE(n, c, h, size, w, size), (int[]){0, 3, 5, 1, 2, 4},
            PUM_SHAPE(n, c * size * size, h, w));
}

const onnx_op pum_onnx_shape_ops[] = {
    {"DepthToSpace", emit_depth_to_space, 1, .attributes = "blocksize mode"},
    {"Expand", emit_expand, 2},
    {"Flatten", emit_flatten, 1, .attributes = "axis"},
    {"Reshape", emit_reshape, 2, .attributes = "allowzero"},
    {"Shape", emit_shape, 1, .attributes = "start end"},
    {"Size", emit_size, 1},
    {"SpaceToDepth", emit_space_to_depth, 1, .attributes = "blocksize"},
    {"Squeeze", emit_squeeze, 1, .attributes = "axes"},
    {"Tile", emit_tile, 2},
    {"Transpose", emit_transpose, 1, .attributes = "perm"},
    {"Unsqueeze", emit_unsqueeze, 1, .attributes = "axes"},
    {0},
};
