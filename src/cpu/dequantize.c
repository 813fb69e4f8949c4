// Expands packed weights, a row at a time.
#include "cpu/op.h"

static int code_at(const pum_dequantize_attrs *attrs, const uint8_t *row, int64_t column)
{
    int64_t bit = column * attrs->bits;
    int shift = (int)(attrs->high_first ? 8 - attrs->bits - bit % 8 : bit % 8);
    return row[bit / 8] >> shift & ((1 << attrs->bits) - 1);
}

static void expand_rows(const pum_cpu_task *task)
{
    const pum_dequantize_attrs *attrs = &task->op->node->attrs.dequantize;
    const pum_value *codes = pum_cpu_input(task->op, 0);
    const float *scales = task->inputs[1], *zeros = task->inputs[2];
    int64_t groups = pum_cpu_input(task->op, 1)->shape.dims[1];
    bool one_zero = pum_cpu_input(task->op, 2)->shape.rank == 0;
    int sign = codes->dtype == PUM_INT8 ? 0x80 : 0;

    for (int64_t row = task->first; row < task->end; row++) {
        const uint8_t *in = (const uint8_t *)task->inputs[0] + row * codes->shape.dims[1];
        float *out = (float *)task->output + row * attrs->columns;
        for (int64_t group = 0; group * attrs->group < attrs->columns; group++) {
            pum_span span = pum_span_piece(group, attrs->group, attrs->columns);
            float scale = scales[row * groups + group];
            float zero = zeros[one_zero ? 0 : row * groups + group];
            for (int64_t k = span.first; k < span.first + span.count; k++)
                out[k] = ((float)((code_at(attrs, in, k) ^ sign) - sign) - zero) * scale;
        }
    }
}

bool pum_cpu_prepare_dequantize(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    (void)arena;
    const pum_shape *shape = &pum_cpu_output(op)->shape;
    *work = (pum_cpu_work){expand_rows, shape->dims[0], shape->dims[1]};
    return true;
}
