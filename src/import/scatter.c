#include "import/scatter.h"

#include "base/numbers.h"
#include "import/spell.h"

#include <inttypes.h>
#include <string.h>

pum_id pum_scatter_mark_strays(pum_builder *b, pum_id rows, pum_id indices, int64_t extent)
{
    pum_id clamped = pum_spell_clamp(b, indices, (double)-extent, (double)extent - 1);
    return pum_spell_where(b, pum_build_binary(b, PUM_FN_EQUAL, clamped, indices), rows, -1);
}

pum_id pum_scatter_to_known_rows(pum_builder *b, pum_id data, const int32_t *rows, pum_id updates)
{
    int64_t height = pum_build_shape(b, data).dims[0], count = pum_build_shape(b, updates).dims[0];
    pum_id sources, written;
    int32_t *source = pum_build_table(b, PUM_INT32, PUM_SHAPE(height), &sources);
    uint8_t *is_written = pum_build_table(b, PUM_BOOL, PUM_SHAPE(height, 1), &written);
    for (int64_t i = 0; source && is_written && i < count; i++) {
        source[rows[i]] = (int32_t)i;
        is_written[rows[i]] = true;
    }
    return pum_build_select(b, written, pum_spell_gather(b, updates, sources, 0), data);
}

static void merge(pum_merger how, pum_dtype dtype, const void *update, void *target)
{
    if (dtype == PUM_FLOAT32) {
        float x = *(float *)target, y = *(const float *)update;
        *(float *)target = (float[]){y, x + y, x * y, y > x ? y : x, y < x ? y : x}[how];
    } else {
        int64_t x = *(int32_t *)target, y = *(const int32_t *)update;
        *(int32_t *)target =
            (int32_t)(int64_t[]){y, x + y, x * y, pum_max(x, y), pum_min(x, y)}[how];
    }
}

// data [R, W], rows [N], updates [N, W], all with elements of four bytes.
static pum_status merge_rows(const pum_host_call *call, pum_error *error)
{
    const pum_tensor *data = &call->inputs[0];
    const int32_t *rows = call->inputs[1].data, *update = call->inputs[2].data;
    int32_t *out = call->output_data[0];
    int64_t width = data->shape[1];
    memcpy(out, data->data, (size_t)(data->shape[0] * width) * sizeof *out);
    for (int64_t i = 0; i < call->inputs[1].shape[0]; i++) {
        if (rows[i] < 0 || rows[i] >= data->shape[0])
            return pum_fail(error, PUM_BAD_INPUT,
                            "the index of update %" PRId64 " lies outside the data", i);
        for (int64_t j = 0; j < width; j++)
            merge(*(const pum_merger *)call->context, data->dtype, update++,
                  &out[rows[i] * width + j]);
    }
    return PUM_OK;
}

pum_id pum_scatter_on_host(pum_builder *b, const char *type, pum_id data, pum_id rows,
                           pum_id updates, pum_merger how)
{
    pum_value value = pum_build_value(b, data);
    pum_dtype dtype = value.dtype == PUM_BOOL ? PUM_INT32 : value.dtype;
    pum_host_attrs host = {type, merge_rows, pum_arena_copy(&b->graph->arena, &how, 1, sizeof how)};
    if (!host.context)
        return pum_build_fail(b, PUM_NO_MEMORY, "out of host memory");
    pum_id operands[] = {pum_build_cast(b, data, dtype), rows, pum_build_cast(b, updates, dtype)};
    return pum_build_cast(b, pum_spell_on_host(b, host, operands, 3, dtype, value.shape),
                          value.dtype);
}
