// Every value of a model, from sessions that are like the caller's but ask for inner values.
//
// Nothing tells beforehand which values the bound inputs determine (not those before a fed inner
// value), or how large they are. Emitting a graph does, before any plan is made. So a batch of
// values that fails is halved, and the next after one that succeeds is twice as wide.

#include "api/session.h"
#include "base/numbers.h"

#define BATCH_BYTES (256 << 20)  // A device holds them twice.

typedef struct dumper {
    pum_session *session;
    pum_dump_fn visit;
    void *user;
    const char **names;  // Of the values to compute.
    size_t *indices;
    size_t count;
    size_t next_feed;  // Those before it have been visited.
    bool stopped;
} dumper;

// Whether a feed can be shown as it is. A linked one may be in its carrier.
static bool is_at_hand(const pum_session *session, size_t feed)
{
    pum_dtype dtype = session->feeds[feed].dtype;
    return session->origins[feed].given || pum_dtype_carrier(dtype) == dtype;
}

static void visit_value(dumper *d, size_t index, pum_tensor tensor, const char *missing)
{
    pum_dumped_value value = {index, &d->session->model->source.values[index], tensor, missing};
    d->stopped = d->stopped || !d->visit(d->user, &value);
}

static void visit_feeds_before(dumper *d, size_t index)
{
    const pum_session *session = d->session;
    for (; d->next_feed < session->bound_count; d->next_feed++) {
        const pum_feed *feed = &session->feeds[d->next_feed];
        if (feed->value >= index)
            return;
        const void *given = session->origins[d->next_feed].given;
        const void *data = given ? given : feed->data;
        if (is_at_hand(session, d->next_feed))
            visit_value(d, feed->value, pum_tensor_of_shape(feed->dtype, &feed->shape, data), NULL);
    }
}

// All but the feeds that are at hand.
static pum_status list_values(dumper *d, pum_arena *arena, pum_error *error)
{
    const pum_session *session = d->session;
    const pum_source *source = &session->model->source;
    d->names = PUM_NEW(arena, const char *, source->value_count);
    d->indices = PUM_NEW(arena, size_t, source->value_count);
    if (!d->names || !d->indices)
        return pum_out_of_memory(error);
    for (size_t i = 0, feed = 0; i < source->value_count; i++) {
        if (feed < session->bound_count && session->feeds[feed].value == i &&
            is_at_hand(session, feed++))
            continue;
        d->names[d->count] = source->values[i].name;
        d->indices[d->count++] = i;
    }
    return PUM_OK;
}

// The caller releases `*out`.
static pum_status compute(const dumper *d, size_t first, size_t count, pum_error *error,
                          pum_session **out)
{
    pum_session *session = d->session;
    pum_session_options options = {
        .size = sizeof options,
        .precision = session->options.fp16 ? PUM_PRECISION_FP16 : PUM_PRECISION_FP32,
        .outputs = d->names + first,
        .output_count = count,
        .share_state = session,
    };
    PUM_TRY(pum_session_create(session->device, session->model, &options, error, out));
    pum_session *batch = *out;
    batch->options = session->options;
    batch->options.profile = false;
    batch->keeps_state = true;
    batch->most_output_bytes = count > 1 ? BATCH_BYTES : 0;
    for (size_t i = 0; i < session->bound_count; i++)
        pum_session_bind(batch, session->feeds[i], session->origins[i]);
    return pum_session_run(batch, error);
}

static pum_status dump_batch(dumper *d, size_t first, size_t count, pum_error *error)
{
    pum_session *batch = NULL;
    pum_status status = compute(d, first, count, error, &batch);
    for (size_t i = 0; i < count && status == PUM_OK; i++) {
        pum_tensor tensor;
        status = pum_session_get_output(batch, i, error, &tensor);
        visit_feeds_before(d, d->indices[first + i]);
        if (status == PUM_OK)
            visit_value(d, d->indices[first + i], tensor, NULL);
    }
    pum_session_release(batch);
    return status;
}

static pum_status dump_all(dumper *d, pum_error *error)
{
    for (size_t first = 0, width = d->count; first < d->count && !d->stopped;) {
        size_t count = (size_t)pum_min((int64_t)width, (int64_t)(d->count - first));
        pum_error cause;
        pum_status status = dump_batch(d, first, count, &cause);
        bool unreachable = status == PUM_BAD_INPUT || status == PUM_UNSUPPORTED;
        if (status == PUM_OK) {
            first += count;
            width = 2 * count;
        } else if (count > 1 && (unreachable || status == PUM_NO_MEMORY)) {
            width = count / 2;
        } else if (unreachable) {
            visit_feeds_before(d, d->indices[first]);
            visit_value(d, d->indices[first++], (pum_tensor){0}, cause.message);
        } else {
            return pum_fail(error, status, "%s", cause.message);
        }
    }
    visit_feeds_before(d, SIZE_MAX);
    return PUM_OK;
}

pum_status pum_session_dump(pum_session *session, pum_dump_fn visit, void *user, pum_error *error)
{
    PUM_TRY(pum_session_check_idle(session, error));
    PUM_REQUIRE(visit, error);
    if (session->sealed)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "a sealed session has given up the model's bytes, which a dump needs");
    PUM_TRY(pum_session_check_data(session, error));
    PUM_TRY(pum_session_fetch_links(session, true, error));
    pum_arena arena = {0};
    dumper d = {session, visit, user};
    pum_status status = list_values(&d, &arena, error);
    if (status == PUM_OK)
        status = dump_all(&d, error);
    pum_arena_release(&arena);
    if (status == PUM_CANCELLED)  // The batches have watched this session's flag.
        session->cancelled = false;
    return status;
}
