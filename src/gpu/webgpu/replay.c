// Runs a list. Encoding takes about as long as small kernels do, so the GPU is never left to wait
// for much of it: a list that is run again is encoded ahead, and any other goes out in chunks.
#include "base/numbers.h"
#include "gpu/webgpu/list.h"

#define FIRST_CHUNK 16
#define LATER_CHUNKS 64

static pum_status submit_in_chunks(const pum_wg_list *list, pum_error *error)
{
    pum_wg *wg = list->device->wg;
    for (int first = 0, count; first < list->command_count; first += count) {
        count = (int)pum_min(first == 0 ? FIRST_CHUNK : LATER_CHUNKS, list->command_count - first);
        pum_wg_object *chunk;
        PUM_TRY(pum_wg_encode(wg, list->commands + first, count, error, &chunk));
        PUM_TRY(pum_wg_submit(wg, chunk, error));
    }
    return PUM_OK;
}

pum_status pum_wg_submit_list(pum_gpu_list *base, pum_error *error)
{
    pum_wg_list *list = pum_wg_list_of(base);
    pum_wg *wg = list->device->wg;
    if (list->running)
        return pum_fail(error, PUM_BAD_ARGUMENT, "the list is still running; poll it first");
    for (int i = 0; i < list->upload_count; i++) {
        pum_wg_range range = pum_wg_range_of(list->uploads[i]);
        PUM_TRY(pum_wg_write(wg, &range, list->uploads[i].buffer->mapped + range.offset, error));
    }
    pum_wg_object *encoded = list->next_run;
    list->next_run = NULL;
    PUM_TRY(encoded ? pum_wg_submit(wg, encoded, error) : submit_in_chunks(list, error));
    PUM_TRY(pum_wg_start_read(wg, list->results, error));
    list->running = true;

    // If this fails, the next run meets the same failure and reports it.
    if (list->has_run)
        (void)pum_wg_encode(wg, list->commands, list->command_count, NULL, &list->next_run);
    list->has_run = true;
    return PUM_OK;
}

pum_status pum_wg_poll_list(pum_gpu_list *base, bool wait, pum_error *error)
{
    pum_wg_list *list = pum_wg_list_of(base);
    if (!list->running)
        return PUM_OK;
    pum_status status = pum_wg_finish_read(list->device->wg, list->results, wait, list->pieces,
                                           list->piece_count, error);
    list->running = status == PUM_PENDING;
    return status;
}

// Only dispatches have timestamps, so a copy takes no time.
pum_status pum_wg_read_times(pum_gpu_list *base, pum_error *error, pum_period *out)
{
    (void)error;
    const pum_wg_list *list = pum_wg_list_of(base);
    double tick_ms = pum_wg_tick_ns(list->device->wg) * 1e-6, last_ms = 0;
    for (int i = 0, last = -1; i < list->caller_count; i++) {
        int dispatch = list->stamps[i];
        out[i] = (pum_period){0};
        if (dispatch < 0)
            continue;
        const uint64_t *own = list->ticks + 2 * (size_t)dispatch;
        double start_ms = (double)(int64_t)(own[0] - list->ticks[0]) * tick_ms;
        double end_ms = (double)(int64_t)(own[1] - list->ticks[0]) * tick_ms;
        out[i] = (pum_period){list->timed && dispatch != last ? start_ms : last_ms, end_ms};
        last = dispatch;
        last_ms = end_ms;
    }
    return PUM_OK;
}
