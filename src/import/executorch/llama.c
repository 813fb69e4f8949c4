// The kernels for language models that ExecuTorch has besides attention.
#include "base/numbers.h"
#include "import/executorch/op.h"
#include "import/formulas.h"
#include "import/spell.h"

#include <inttypes.h>
#include <math.h>

// Hadamard transforms -----------------------------------------------------------------------------

// Sylvester's matrix, whose size is a power of two.
static pum_id hadamard_matrix(pum_builder *b, int64_t size)
{
    pum_id id;
    float *entries = pum_build_table(b, PUM_FLOAT32, PUM_SHAPE(size, size), &id);
    for (int64_t i = 0; entries && i < size * size; i++)
        entries[i] = __builtin_parityll((uint64_t)(i / size & i % size)) ? -1 : 1;
    return id;
}

// A large one is the Kronecker product of two small ones, so a row is multiplied from both sides.
static void emit_hadamard(et_call *call)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_et_shape(call, 0);
    int64_t size = shape.dims[pum_et_axis(call, -1, shape.rank)], inner = 1;
    if (size == 0 || (size & (size - 1)) != 0) {
        pum_build_fail(b, PUM_UNSUPPORTED, "rows of %" PRId64 " are not a power of two long", size);
        return;
    }
    while (inner * inner < size)
        inner *= 2;
    pum_id x = pum_et_tensor_as(call, 0, PUM_FLOAT32);
    x = pum_build_reshape(b, x, PUM_SHAPE(count_of(b, x) / size, size / inner, inner));
    x = pum_build_matmul(b, x, hadamard_matrix(b, inner), true);
    x = pum_build_matmul(b, hadamard_matrix(b, size / inner), x, false);
    x = affine(b, x, (float)(1 / sqrt((double)size)), 0);
    pum_et_return(call, 0, pum_build_reshape(b, x, shape));
}

// The gated delta rule ----------------------------------------------------------------------------

enum { QUERY, KEY, VALUE, DECAY, BETA, STATE };

// One token of an argument [batch, heads, tokens, ...], as a row or a column for each head.
static pum_id of_token(et_call *call, int index, int64_t token, bool as_column)
{
    pum_builder *b = call->b;
    pum_id x = pum_build_slice(b, pum_et_tensor_as(call, index, PUM_FLOAT32), 2, token, 1, 1);
    pum_shape shape = pum_build_shape(b, x);
    int64_t count = pum_shape_product(&shape, 2, shape.rank);
    return pum_build_reshape(
        b, x,
        PUM_SHAPE(shape.dims[0], shape.dims[1], as_column ? count : 1, as_column ? 1 : count));
}

// The state, [batch, heads, key channels, value channels], decays and is then corrected so that the
// key recalls its value. Several heads of queries may read one head of state.
static void emit_delta_rule(et_call *call)
{
    pum_builder *b = call->b;
    pum_shape q = pum_et_shape(call, QUERY), memory = pum_et_shape(call, STATE);
    pum_id *outputs = pum_et_alloc(call, q.dims[2], sizeof *outputs);
    if (!pum_et_require(call, q.rank == 4 && memory.rank == 4 && memory.dims[1] > 0,
                        "the queries and the state must have 4 axes"))
        return;

    pum_shape grouped = PUM_SHAPE(q.dims[0], memory.dims[1], q.dims[1] / memory.dims[1], q.dims[3]);
    pum_id state = pum_et_tensor_as(call, STATE, PUM_FLOAT32);
    for (int64_t t = 0; t < q.dims[2] && b->status == PUM_OK; t++) {
        state = multiply(b, state, of_token(call, DECAY, t, true));
        pum_id recalled = pum_build_matmul(b, of_token(call, KEY, t, false), state, false);
        pum_id change = subtract(b, of_token(call, VALUE, t, false), recalled);
        change = multiply(b, change, of_token(call, BETA, t, false));
        state = add(b, state, multiply(b, of_token(call, KEY, t, true), change));
        pum_id queries = pum_build_reshape(b, of_token(call, QUERY, t, false), grouped);
        outputs[t] = pum_build_reshape(b, pum_build_matmul(b, queries, state, false),
                                       PUM_SHAPE(q.dims[0], q.dims[1], 1, memory.dims[3]));
    }
    pum_et_return(call, 0, pum_build_concat(b, outputs, (int)q.dims[2], 2));
    pum_et_return(call, 1, state);
}

// Images ------------------------------------------------------------------------------------------

// [channels, rows, columns] to [tiles, channels, size, size].
static void emit_tile_crop(et_call *call)
{
    pum_builder *b = call->b;
    pum_shape shape = pum_et_shape(call, 0);
    int64_t size = pum_et_int(call, 1, 0);
    if (!pum_et_require(call, shape.rank == 3 && size > 0, "shape %s has no tiles of %" PRId64,
                        pum_shape_format(&shape).text, size))
        return;
    int64_t channels = shape.dims[0], down = shape.dims[1] / size, across = shape.dims[2] / size;
    pum_id x = pum_et_stored(call, 0);
    x = pum_build_reshape(b, x, PUM_SHAPE(channels, down, size, across, size));
    x = pum_build_permute(b, x, (int[PUM_MAX_RANK]){1, 3, 0, 2, 4});
    pum_et_return(call, 0, pum_build_reshape(b, x, PUM_SHAPE(down * across, channels, size, size)));
}

const et_op pum_et_llama_ops[] = {
    {"llama.fast_hadamard_transform", emit_hadamard, 1},
    {"llama.gated_delta_rule", emit_delta_rule, 6},
    {"llama.channelwise_gated_delta_rule", emit_delta_rule, 6},
    {"preprocess.tile_crop", emit_tile_crop, 2},
    {0},
};
