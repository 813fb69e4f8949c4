// The model is tried at a few sizes, and the one at which it behaves best stands for all. Its graph
// there gives the receptive field, a second size the scale, and bisection the sizes that it takes.

#include "api/upscale/survey.h"

#include "base/numbers.h"
#include "passes/reach.h"

#include <math.h>

#define LARGEST_SIDE 16384
#define LARGEST_PERIOD 256
#define UNKNOWN_REACH 32  // Pixels of overlap, at least, for a model that is not local.
#define CUBIC_REACH 2     // For the channels that pass the model by.

// Sizes that any likely stride divides. A model that takes none of them may want some remainder.
static const int64_t round_sizes[] = {192, 256, 320, 64, 32};
#define FIRST_ODD_SIZE 257
#define ODD_SIZES 32

typedef struct surveyor {
    pum_survey *survey;
    pum_pool *pool;
    pum_folds folds;
    int64_t fixed[PUM_SIDES], suggested[PUM_SIDES];  // By the file, or not positive.
    pum_error failure;                               // Of the last emission.
    bool out_of_memory;
} surveyor;

// Frames ------------------------------------------------------------------------------------------

static int axis_of_side(const pum_frame *frame, int side)
{
    return frame->rank - 1 - frame->channels_last - side;
}

pum_shape pum_frame_shape(const pum_frame *frame, const int64_t size[PUM_SIDES])
{
    pum_shape shape = {frame->rank, {1}};
    if (frame->rank > 2)
        shape.dims[frame->rank - (frame->channels_last ? 1 : 3)] = frame->channels;
    for (int side = 0; side < PUM_SIDES; side++)
        shape.dims[axis_of_side(frame, side)] = size[side];
    return shape;
}

static bool is_channel_count(int64_t dim)
{
    return dim == 1 || dim == 3 || dim == 4;
}

// Channels come first unless only the last axis could hold them, as for the command line's pictures
// in cli/image.c. Free ones are `channels`.
static bool read_frame(const int64_t *dims, int rank, int channels, pum_frame *frame)
{
    if (rank < 2 || rank > 4 || (rank == 4 && dims[0] > 1))
        return false;
    frame->rank = rank;
    frame->channels_last =
        rank > 2 && !is_channel_count(dims[rank - 3]) && is_channel_count(dims[rank - 1]);
    int64_t found = rank == 2 ? 1 : dims[rank - (frame->channels_last ? 1 : 3)];
    frame->channels = found < 0 ? channels : (int)pum_min(found, INT32_MAX);
    return is_channel_count(frame->channels);
}

static bool read_input(surveyor *s, int channels)
{
    const pum_value_info *info = &s->survey->source->values[s->survey->input];
    bool suggests = info->rank > 0 && info->suggested_shape[0] > 0;
    pum_frame *frame = &s->survey->in;
    *frame = (pum_frame){info->dtype, 3, channels};
    // Old ncnn files suggest their sizes in another order, so a suggestion may be no picture.
    int64_t dims[PUM_MAX_RANK];
    for (int axis = 0; axis < info->rank; axis++)
        dims[axis] =
            suggests && is_channel_count(info->suggested_shape[axis]) && axis <= info->rank - 3
                ? info->suggested_shape[axis]
                : info->shape[axis];
    if (info->rank >= 0 && !read_frame(dims, info->rank, channels, frame))
        return false;
    for (int side = 0; info->rank >= 0 && side < PUM_SIDES; side++) {
        s->fixed[side] = info->shape[axis_of_side(frame, side)];
        s->suggested[side] = info->suggested_shape[axis_of_side(frame, side)];
    }
    return true;
}

// Trials ------------------------------------------------------------------------------------------

typedef struct trial {
    int64_t size[PUM_SIDES], result[PUM_SIDES];
    pum_frame frame;  // Of the result.
    pum_reach reach[PUM_SIDES];
} trial;

// Scores and lists of boxes can have the rank of a picture, but neither its sides nor proportions.
static bool resembles_input(const trial *t)
{
    const int64_t *in = t->size, *out = t->result;
    bool follows = t->reach[PUM_ACROSS].axis >= 0 && t->reach[PUM_DOWN].axis >= 0;
    bool similar = out[PUM_ACROSS] * in[PUM_DOWN] == out[PUM_DOWN] * in[PUM_ACROSS];
    return pum_min(out[PUM_ACROSS], out[PUM_DOWN]) > 1 && (follows || similar);
}

static pum_status read_result(const pum_survey *survey, const pum_graph *graph,
                              const pum_emission *emission, pum_error *error, trial *t)
{
    bool has_state = false;
    for (pum_id id = 0; id < graph->value_count; id++)
        has_state |= graph->values[id].kind == PUM_VALUE_STATE;
    if (emission->stage_values || emission->read[0] || has_state)
        return pum_fail(error, PUM_UNSUPPORTED, "it has state, or shapes that depend on data");

    const pum_value *result = &graph->values[graph->outputs[0]];
    t->frame.dtype = emission->output_dtypes ? emission->output_dtypes[0] : result->dtype;
    bool is_picture = read_frame(result->shape.dims, result->shape.rank, 0, &t->frame);
    for (int side = 0; is_picture && side < PUM_SIDES; side++) {
        int axis = axis_of_side(&t->frame, side);
        t->result[side] = result->shape.dims[axis];
        PUM_TRY(pum_find_reach(graph, axis_of_side(&survey->in, side), error, &t->reach[side]));
        if (t->reach[side].axis == axis_of_side(&t->frame, !side))
            return pum_fail(error, PUM_UNSUPPORTED, "it turns rows into columns");
        if (t->reach[side].axis != axis)
            t->reach[side] = (pum_reach){-1, .period = t->reach[side].period, .global = true};
    }
    if (is_picture && resembles_input(t))
        return PUM_OK;
    return pum_fail(error, PUM_UNSUPPORTED,
                    "its output \"%s\" has the shape %s, which is no picture of 1, 3 or 4 channels",
                    survey->source->values[survey->output].name,
                    pum_shape_format(&result->shape).text);
}

// Whether the model takes `t->size`. If so, fills in the rest.
static bool try_size(surveyor *s, trial *t)
{
    const pum_survey *survey = s->survey;
    pum_feed feed = {survey->input, survey->in.dtype, pum_frame_shape(&survey->in, t->size)};
    if (!pum_shape_is_valid(&feed.shape))
        return false;
    pum_emission emission = {.read = &(bool){false}};
    pum_graph graph = {0};
    pum_builder builder = pum_builder_start(&graph, s->pool, &s->failure);
    builder.folds = &s->folds;
    pum_source_emit(survey->source, &(pum_request){&feed, 1, &survey->output, 1, &emission},
                    &builder);
    pum_status status = builder.status;
    if (status == PUM_OK)
        status = read_result(survey, &graph, &emission, &s->failure, t);
    pum_graph_release(&graph);
    s->out_of_memory |= status == PUM_NO_MEMORY;
    return status == PUM_OK;
}

// The result along a side if that is `more` pixels longer than in `known`, or 0.
static int64_t try_longer(surveyor *s, trial known, int side, int64_t more)
{
    known.size[side] += more;
    return known.size[side] > 0 && try_size(s, &known) ? known.result[side] : 0;
}

// Sides -------------------------------------------------------------------------------------------

static void set_scale(pum_side *side, int64_t gain, int64_t base)
{
    int64_t common = pum_gcd(gain, base);
    side->gain = gain / common;
    side->base = base / common;
}

// Finds a neighbouring size, and from that the period and the scale.
static bool find_growth(surveyor *s, const trial *t, int side, pum_side *out)
{
    for (int64_t period = t->reach[side].period; period <= LARGEST_PERIOD; period *= 2) {
        for (int64_t sign = 1; sign >= -1; sign -= 2) {
            int64_t result = try_longer(s, *t, side, sign * period);
            if (result > 0 && sign * (result - t->result[side]) > 0) {
                out->period = period;
                set_scale(out, sign * (result - t->result[side]), period);
                return true;
            }
        }
    }
    return false;
}

// Gives whether the side is free to change its size, and in `local` whether it is that.
static bool measure_side(surveyor *s, const trial *t, int side, bool *local, pum_side *out)
{
    const pum_reach *reach = &t->reach[side];
    int64_t size = t->size[side], result = t->result[side];
    *out = (pum_side){size, size, 1, 1, 1};
    bool free = s->fixed[side] <= 0 && find_growth(s, t, side, out);
    if (!free) {
        bool known = reach->axis >= 0;
        set_scale(out, known ? reach->elements : result, known ? reach->pixels : size);
        out->period = known && reach->period <= size / 4 ? reach->period : out->base;
    }
    out->lost = pum_side_scaled(out, size) - result;

    double scale = (double)out->gain / (double)out->base;
    bool followed = reach->axis >= 0 && reach->elements == out->gain && reach->pixels == out->base;
    *local = followed && !reach->global && out->period % reach->period == 0;
    int64_t least = (int64_t)ceil(scale * (*local ? CUBIC_REACH : UNKNOWN_REACH));
    int64_t before = followed ? (int64_t)ceil(-reach->low * scale) : 0;
    int64_t last = followed ? (int64_t)floor(((double)(size - 1) - reach->high) * scale) : result;
    out->spoilt_before = pum_max(before, least);
    out->spoilt_after = pum_max(result - 1 - last, least);
    return free;
}

// The farthest size from the trial's, by up to `periods` in either direction, that the model takes.
static int64_t find_end(surveyor *s, const trial *t, int side, int64_t periods)
{
    const pum_side *known = &s->survey->sides[side];
    int64_t good = 0, bad = periods + (periods < 0 ? -1 : 1);
    for (int64_t next = periods; next != good; next = good + (bad - good) / 2) {
        int64_t more = next * known->period;
        int64_t expected = t->result[side] + pum_side_scaled(known, more);
        *(expected > 0 && try_longer(s, *t, side, more) == expected ? &good : &bad) = next;
    }
    return t->size[side] + good * known->period;
}

// The choice of a size ----------------------------------------------------------------------------

typedef struct candidate {
    int rating;  // 0 for none; higher for a size that is local, and higher still if it can change.
    trial trial;
    pum_side sides[PUM_SIDES];
    bool free[PUM_SIDES], local;
} candidate;

#define BEST_RATING 6

static void consider(surveyor *s, const int64_t size[PUM_SIDES], bool wins_ties, candidate *best)
{
    candidate next = {.local = true};
    for (int side = 0; side < PUM_SIDES; side++)
        next.trial.size[side] = s->fixed[side] > 0 ? s->fixed[side] : size[side];
    if (best->rating == BEST_RATING || !try_size(s, &next.trial))
        return;
    for (int side = 0; side < PUM_SIDES; side++) {
        bool local;
        next.free[side] = measure_side(s, &next.trial, side, &local, &next.sides[side]);
        next.rating += 2 * (next.free[side] || s->fixed[side] > 0);
        next.local &= local;
    }
    next.rating += 1 + next.local;
    bool frozen = !next.free[PUM_ACROSS] && !next.free[PUM_DOWN];
    if (next.rating + (wins_ties && frozen) > best->rating)
        *best = next;
}

static candidate choose_size(surveyor *s)
{
    candidate best = {0};
    for (size_t i = 0; i < PUM_COUNT_OF(round_sizes); i++)
        consider(s, (int64_t[]){round_sizes[i], round_sizes[i]}, false, &best);
    if (s->suggested[PUM_ACROSS] > 0 && s->suggested[PUM_DOWN] > 0)
        consider(s, s->suggested, true, &best);
    pum_error cause = s->failure;
    bool free = s->fixed[PUM_ACROSS] <= 0 || s->fixed[PUM_DOWN] <= 0;
    for (int64_t n = FIRST_ODD_SIZE; free && !best.rating && n < FIRST_ODD_SIZE + ODD_SIZES; n++)
        consider(s, (int64_t[]){n, n}, false, &best);
    s->failure = cause;
    return best;
}

// Tries each input, and for one that does not tell its channels each likely number of them.
static candidate choose_input(surveyor *s, pum_error *cause)
{
    static const int channel_counts[] = {3, 1, 4};
    const pum_source *source = s->survey->source;
    for (size_t i = 0; i < source->input_count; i++) {
        s->survey->input = source->inputs[i];
        for (size_t c = 0; c < PUM_COUNT_OF(channel_counts); c++) {
            if (!read_input(s, channel_counts[c]) ||
                (c > 0 && s->survey->in.channels != channel_counts[c]))
                continue;
            candidate best = choose_size(s);
            if (best.rating > 0)
                return best;
            if (cause->status == PUM_OK)
                *cause = s->failure;
        }
    }
    return (candidate){0};
}

pum_status pum_survey_model(pum_survey *survey, pum_pool *pool, pum_error *error)
{
    surveyor s = {survey, pool};
    pum_error cause = {PUM_OK, "none of its inputs has the shape of one with 1, 3 or 4 channels"};
    candidate best = choose_input(&s, &cause);
    survey->out = best.trial.frame;
    survey->local = best.local;
    for (int side = 0; side < PUM_SIDES; side++) {
        pum_side *own = &survey->sides[side];
        *own = best.sides[side];
        if (!best.free[side])
            continue;
        int64_t size = best.trial.size[side], period = own->period;
        own->least = find_end(&s, &best.trial, side, -((size - 1) / period));
        own->most = find_end(&s, &best.trial, side, pum_max(LARGEST_SIDE - size, 0) / period);
    }
    pum_arena_release(&s.folds.arena);
    if (s.out_of_memory)
        return pum_out_of_memory(error);
    if (best.rating == 0)
        return pum_fail(error, PUM_UNSUPPORTED,
                        "the model does not turn one picture into another: %s", cause.message);
    return PUM_OK;
}
