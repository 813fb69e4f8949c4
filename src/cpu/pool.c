// Pooling, one row of the result at a time: the input rows under the window are first combined into
// a single line, which vectorises, and the window then slides along that line.
#include "cpu/convert.h"
#include "cpu/window.h"

#include <float.h>
#include <math.h>

// The inputs that one output covers along an axis.
typedef struct cover {
    int64_t first, count, step;
} cover;

typedef struct pooling {
    pum_sliding sliding;
    cover *covers[PUM_MAX_SPATIAL];  // For each output of each axis.
} pooling;

static cover cover_of(const pum_sliding *sliding, bool adaptive, int axis, int64_t place)
{
    int64_t extent = sliding->image[axis];
    if (adaptive) {
        int64_t first = place * extent / sliding->places[axis];
        return (cover){first, pum_div_up((place + 1) * extent, sliding->places[axis]) - first, 1};
    }
    const pum_window *window = &sliding->window[axis];
    int64_t origin = place * window->stride - window->before;
    pum_span taps = pum_steps_inside(origin, window->dilation, window->size, extent);
    return (cover){origin + taps.first * window->dilation, taps.count, window->dilation};
}

static inline double combine(bool maximum, double a, double b)
{
    return maximum ? (b > a ? b : a) : a + b;
}

static inline void pool_row(const pum_cpu_task *task, int64_t row, bool maximum)
{
    const pooling *pool = task->state;
    const pum_pool_attrs *attrs = &task->op->node->attrs.pool;
    const int64_t *image = pool->sliding.image;
    const int64_t *places = pool->sliding.places;
    int64_t channel = row / places[PUM_Y] / places[PUM_Z];
    cover z = pool->covers[PUM_Z][row / places[PUM_Y] % places[PUM_Z]];
    cover y = pool->covers[PUM_Y][row % places[PUM_Y]];
    double start = maximum ? -INFINITY : 0;

    double *line = task->scratch;
    for (int64_t x = 0; x < image[PUM_X]; x++)
        line[x] = start;
    for (int64_t i = 0; i < z.count; i++) {
        int64_t plane = channel * image[PUM_Z] + z.first + i * z.step;
        for (int64_t j = 0; j < y.count; j++) {
            int64_t at = (plane * image[PUM_Y] + y.first + j * y.step) * image[PUM_X];
            const float *in =
                pum_cpu_read_floats(pum_cpu_input(task->op, 0)->dtype, task->inputs[0], at,
                                    image[PUM_X], (float *)(line + image[PUM_X]));
            for (int64_t x = 0; x < image[PUM_X]; x++)
                line[x] = combine(maximum, line[x], in[x]);
        }
    }

    float *out = (float *)task->output + row * places[PUM_X];
    bool whole_window = attrs->count_padding && !attrs->adaptive;
    for (int64_t place = 0; place < places[PUM_X]; place++) {
        cover x = pool->covers[PUM_X][place];
        double result = start;
        for (int64_t i = 0; i < x.count; i++)
            result = combine(maximum, result, line[x.first + i * x.step]);
        int64_t inside = z.count * y.count * x.count;
        if (maximum)
            out[place] = inside > 0 ? (float)result : -FLT_MAX;
        else
            out[place] =
                (float)(result / (double)(whole_window ? pool->sliding.taps : pum_max(inside, 1)));
    }
}

static void take_maxima(const pum_cpu_task *task)
{
    for (int64_t row = task->first; row < task->end; row++)
        pool_row(task, row, true);
}

static void take_means(const pum_cpu_task *task)
{
    for (int64_t row = task->first; row < task->end; row++)
        pool_row(task, row, false);
}

bool pum_cpu_prepare_pool(const pum_cpu_op *op, pum_arena *arena, pum_cpu_work *work)
{
    const pum_pool_attrs *attrs = &op->node->attrs.pool;
    const pum_shape *x = &pum_cpu_input(op, 0)->shape;
    const pum_shape *result = &pum_cpu_output(op)->shape;
    pooling *pool = PUM_NEW(arena, pooling, 1);
    if (!pool)
        return false;
    pool->sliding = pum_sliding_start(attrs->window, x, result);
    int64_t widest[PUM_MAX_SPATIAL] = {0};
    for (int axis = 0; axis < PUM_MAX_SPATIAL; axis++) {
        pool->covers[axis] = PUM_NEW(arena, cover, pool->sliding.places[axis]);
        if (!pool->covers[axis])
            return false;
        for (int64_t place = 0; place < pool->sliding.places[axis]; place++) {
            pool->covers[axis][place] = cover_of(&pool->sliding, attrs->adaptive, axis, place);
            widest[axis] = pum_max(widest[axis], pool->covers[axis][place].count);
        }
    }
    int64_t rows = pum_shape_product(result, 0, result->rank - 1);
    int64_t cost = (1 + widest[PUM_Z] * widest[PUM_Y]) * pool->sliding.image[PUM_X] +
                   (1 + widest[PUM_X]) * pool->sliding.places[PUM_X];
    *work = (pum_cpu_work){attrs->kind == PUM_REDUCE_MAX ? take_maxima : take_means, rows, cost,
                           pool->sliding.image[PUM_X] * (int64_t)(sizeof(double) + sizeof(float)),
                           pool};
    return true;
}
