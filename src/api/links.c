// Outputs that are the next run's inputs. On a GPU such a value stays in the plan that computed it,
// until a list of copies carries it into the plan that reads it. One that the host has to look at
// takes the way of any other output and input.

#include "api/session.h"
#include "base/numbers.h"

#include <string.h>

// NULL if no output is linked to that value.
static pum_output *find_link(const pum_session *session, size_t input)
{
    for (size_t i = 0; i < session->output_count; i++)
        if (session->outputs[i].linked && session->outputs[i].linked_input == input)
            return &session->outputs[i];
    return NULL;
}

pum_status pum_session_link(pum_session *session, const char *output, const char *input,
                            pum_error *error)
{
    size_t from, to;
    PUM_TRY(pum_session_check_idle(session, error));
    PUM_TRY(pum_find_value(session->model, output, PUM_OUTPUTS, error, &from));
    PUM_TRY(pum_find_value(session->model, input, PUM_INPUTS, error, &to));
    if (session->stages)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "link outputs before the session first prepares or runs");

    pum_output *own = session->outputs, *end = own + session->output_count;
    while (own < end && (own->value != from || own->linked))
        own++;
    if (own == end)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "\"%s\" is not among the session's outputs, or is linked already", output);
    const pum_output *rival = find_link(session, to);
    if (rival)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "input \"%s\" is linked to \"%s\" already, and takes only one output",
                        input, session->model->source.values[rival->value].name);
    own->linked = true;
    own->linked_input = to;
    return PUM_OK;
}

void pum_session_unbind_links(pum_session *session)
{
    for (size_t i = 0; i < session->output_count; i++)
        if (session->outputs[i].linked)
            pum_session_unbind(session, session->outputs[i].linked_input);
}

// Links that the host looks at --------------------------------------------------------------------

// Tells whether the feed has to be fetched.
static bool keep_on_host(pum_session *session, size_t feed)
{
    pum_output *link = find_link(session, session->feeds[feed].value);
    if (!link || pum_feed_bytes(&session->feeds[feed]) == 0)
        return false;
    link->on_host = true;
    return session->origins[feed].device.buffer != NULL;
}

bool pum_session_place_links(pum_session *session, const pum_emission *emission)
{
    bool astray = false;
    for (size_t i = 0; emission->read && i < session->bound_count; i++)
        astray |= emission->read[i] && keep_on_host(session, i);
    for (size_t i = 0; i < emission->limit_count; i++)
        astray |= keep_on_host(session, emission->limits[i].feed);
    return astray;
}

static pum_status download(const pum_session *session, pum_gpu_range from, void *to,
                           pum_error *error)
{
    pum_gpu *gpu = session->device->engine.gpu;
    pum_gpu_range ends[] = {from, {.size = from.size}};
    PUM_TRY(gpu->api->create_buffer(gpu, PUM_MEMORY_READBACK, from.size, error, &ends[1].buffer));
    pum_gpu_command copy = {PUM_GPU_COPY, ends};
    pum_gpu_list_desc desc = {NULL, &copy, 1, session->options.queue};
    pum_gpu_list *list = NULL;
    pum_status status = gpu->api->record(gpu, &desc, error, NULL, &list);
    if (status == PUM_OK)
        status = gpu->api->submit(list, error);
    if (status == PUM_OK)
        status = gpu->api->poll(list, true, error);
    if (status == PUM_OK)
        memcpy(to, ends[1].buffer->mapped, (size_t)from.size);
    gpu->api->destroy_list(list);
    gpu->api->destroy_buffer(gpu, ends[1].buffer);
    return status;
}

static pum_status fetch_link(pum_session *session, pum_output *link, pum_error *error)
{
    size_t slot = pum_session_find_slot(session, link->linked_input);
    pum_feed *feed = &session->feeds[slot];
    if (slot == session->bound_count || feed->value != link->linked_input)
        return PUM_OK;
    pum_gpu_range range = session->origins[slot].device;
    range.size = (int64_t)pum_feed_bytes(feed);
    if (!range.buffer || range.size == 0)
        return PUM_OK;
    PUM_TRY(pum_room_reserve(&link->copy, (size_t)range.size, error));
    PUM_TRY(download(session, range, link->copy.data, error));
    feed->data = link->copy.data;
    session->origins[slot] = (pum_origin){0};
    return PUM_OK;
}

pum_status pum_session_fetch_links(pum_session *session, bool all, pum_error *error)
{
    for (size_t i = 0; i < session->output_count; i++) {
        pum_output *link = &session->outputs[i];
        if (link->linked && (all || link->on_host))
            PUM_TRY(fetch_link(session, link, error));
    }
    return PUM_OK;
}

// Carrying ----------------------------------------------------------------------------------------

static bool same_range(pum_gpu_range a, pum_gpu_range b)
{
    return a.buffer == b.buffer && a.offset == b.offset && a.size == b.size;
}

// Writes the copies that the current stage needs, and tells whether they are those of last time.
static bool list_copies(pum_session *session)
{
    pum_carry *carry = &session->carry;
    bool unchanged = true;
    int count = 0;
    for (size_t i = 0; i < session->feed_count; i++) {
        pum_gpu_range from = session->origins[i].device;
        if (!from.buffer)
            continue;
        pum_gpu_range to = pum_plan_device_input(session->current->shared->plan, (int)i);
        pum_gpu_range *ends = carry->ranges + 2 * count;
        from.size = to.size = pum_min(from.size, to.size);
        unchanged &= same_range(ends[0], from) && same_range(ends[1], to);
        ends[0] = from;
        ends[1] = to;
        carry->commands[count++] = (pum_gpu_command){PUM_GPU_COPY, ends};
    }
    unchanged &= count == carry->count;
    carry->count = count;
    return unchanged;
}

void pum_session_forget_carry(pum_session *session)
{
    if (session->carry.list)
        session->device->engine.gpu->api->destroy_list(session->carry.list);
    session->carry.list = NULL;
}

pum_status pum_session_start_carry(pum_session *session, pum_error *error, bool *started)
{
    pum_carry *carry = &session->carry;
    pum_gpu *gpu = session->device->engine.gpu;
    if (!list_copies(session))
        pum_session_forget_carry(session);
    *started = carry->count > 0;
    if (!*started)
        return PUM_OK;
    pum_gpu_list_desc desc = {NULL, carry->commands, carry->count, session->options.queue};
    if (!carry->list)
        PUM_TRY(gpu->api->record(gpu, &desc, error, NULL, &carry->list));
    return gpu->api->submit(carry->list, error);
}
