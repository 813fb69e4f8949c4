// The life of a list. All its entries become one list of the back end's, on the device's first
// queue, so a run is a submission between two rounds of copying host arrays.

#include "api/list.h"

#include <stdlib.h>
#include <string.h>

pum_status pum_list_create(pum_device *device, const pum_list_options *options, pum_error *error,
                           pum_list **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    PUM_REQUIRE(device, error);
    if (!device->engine.gpu)
        return pum_fail(error, PUM_UNSUPPORTED,
                        "a list needs a GPU, and the device \"%s\" has none; run the model in a "
                        "session, or open the device \"vulkan\", which may be a software one",
                        device->info.id);
    pum_list_options own;
    PUM_TRY(pum_read_options(options, "pum_list_options", sizeof own, error, &own));
    pum_list *list = *out = malloc(sizeof *list);
    if (!list)
        return pum_out_of_memory(error);
    *list = (pum_list){device, device->engine.gpu, own.timed};
    atomic_fetch_add(&device->references, 1);
    return PUM_OK;
}

static void forget_recording(pum_list *list)
{
    list->gpu->api->destroy_list(list->recorded);
    free(list->spans);
    list->recorded = NULL;
    list->spans = NULL;
    list->lent = false;
    list->has_times = false;
}

void pum_list_release(pum_list *list)
{
    if (!list)
        return;
    forget_recording(list);
    while (list->first) {
        pum_entry *entry = list->first;
        list->first = entry->next;
        pum_entry_destroy(entry);
    }
    pum_device_release(list->device);
    free(list);
}

static pum_status check_idle(const pum_list *list, pum_error *error)
{
    PUM_REQUIRE(list, error);
    if (!list->running)
        return PUM_OK;
    return pum_fail(error, PUM_BAD_ARGUMENT, "the list is running; call pum_list_wait() first");
}

// Adding ------------------------------------------------------------------------------------------

pum_status pum_list_begin_entry(pum_list *list, pum_error *error, pum_entry **out)
{
    PUM_TRY(check_idle(list, error));
    pum_entry *entry = *out = calloc(1, sizeof *entry);
    if (!entry)
        return pum_out_of_memory(error);
    entry->list = list;
    *(list->last ? &list->last->next : &list->first) = entry;
    return PUM_OK;
}

pum_status pum_list_end_entry(pum_entry *entry, pum_status status)
{
    pum_list *list = entry->list;
    if (status != PUM_OK) {
        *(list->last ? &list->last->next : &list->first) = NULL;
        pum_entry_destroy(entry);
        return status;
    }
    if (entry->command_count > 0)
        entry->commands[entry->command_count - 1].stamped = list->timed;
    list->last = entry;
    list->entry_count++;
    forget_recording(list);
    return PUM_OK;
}

// Running -----------------------------------------------------------------------------------------

pum_status pum_list_prepare(pum_list *list, pum_error *error)
{
    PUM_TRY(check_idle(list, error));
    if (list->recorded)
        return PUM_OK;
    size_t count = 0;
    for (const pum_entry *entry = list->first; entry; entry = entry->next)
        count += entry->command_count;
    pum_gpu_command *commands = calloc(count + 1, sizeof *commands);
    list->spans = calloc(count + 1, sizeof *list->spans);
    pum_status status = commands && list->spans ? PUM_OK : pum_out_of_memory(error);

    pum_gpu_list_desc desc = {.commands = commands, .ordered = true};
    for (const pum_entry *entry = list->first; status == PUM_OK && entry; entry = entry->next)
        for (size_t i = 0; i < entry->command_count; i++)
            commands[desc.count++] = entry->commands[i];
    if (status == PUM_OK)
        status = list->gpu->api->record(list->gpu, &desc, error, NULL, &list->recorded);
    if (status != PUM_OK)
        forget_recording(list);
    free(commands);
    return status;
}

static void move_bytes(const pum_entry *entry, bool downloads)
{
    for (size_t i = 0; i < entry->transfer_count; i++) {
        const pum_transfer *transfer = &entry->transfers[i];
        uint8_t *twin = transfer->twin.buffer->mapped + transfer->twin.offset;
        if (downloads ? transfer->downloads : transfer->uploads)
            memcpy(downloads ? transfer->host : twin, downloads ? twin : transfer->host,
                   (size_t)transfer->twin.size);
    }
}

pum_status pum_list_launch(pum_list *list, pum_error *error)
{
    PUM_TRY(pum_list_prepare(list, error));
    list->has_times = false;
    for (const pum_entry *entry = list->first; entry; entry = entry->next) {
        for (size_t i = 0; i < entry->premise_count; i++)
            PUM_TRY(pum_check_premise(&entry->premises[i], error));
        move_bytes(entry, false);
    }
    return PUM_OK;
}

static pum_status read_times(pum_list *list, pum_error *error)
{
    PUM_TRY(list->gpu->api->read_times(list->recorded, error, list->spans));
    size_t commands = 0;
    for (pum_entry *entry = list->first; entry; entry = entry->next) {
        commands += entry->command_count;
        entry->end_ms = commands ? list->spans[commands - 1].end_ms : 0;
    }
    list->has_times = true;
    return PUM_OK;
}

pum_status pum_list_land(pum_list *list, pum_error *error)
{
    pum_status status = list->timed ? read_times(list, error) : PUM_OK;
    for (const pum_entry *entry = list->first; entry; entry = entry->next) {
        move_bytes(entry, true);
        // Every model's flags are cleared, and the first to have one set is named.
        pum_status own =
            entry->plan ? pum_plan_check_overflow(entry->plan, status ? NULL : error) : PUM_OK;
        status = status ? status : own;
    }
    return status;
}

pum_status pum_list_submit(pum_list *list, pum_error *error)
{
    PUM_TRY(pum_list_launch(list, error));
    PUM_TRY(list->gpu->api->submit(list->recorded, error));
    list->running = true;
    return PUM_OK;
}

static pum_status advance(pum_list *list, bool wait, pum_error *error)
{
    PUM_REQUIRE(list, error);
    if (!list->running)
        return PUM_OK;
    pum_status status = list->gpu->api->poll(list->recorded, wait, error);
    list->running = status == PUM_PENDING;
    return status == PUM_OK ? pum_list_land(list, error) : status;
}

pum_status pum_list_poll(pum_list *list, pum_error *error)
{
    return advance(list, false, error);
}

pum_status pum_list_wait(pum_list *list, pum_error *error)
{
    return advance(list, true, error);
}

pum_status pum_list_run(pum_list *list, pum_error *error)
{
    PUM_TRY(pum_list_submit(list, error));
    return pum_list_wait(list, error);
}

pum_status pum_list_get_time(pum_list *list, size_t first, size_t count, pum_error *error,
                             double *out)
{
    PUM_REQUIRE(out, error);
    *out = 0;
    PUM_TRY(check_idle(list, error));
    if (!list->gpu->caps.timestamps)
        return pum_fail(error, PUM_UNSUPPORTED, "%s has no timestamps", list->gpu->info.name);
    if (!list->has_times)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "there are no times until a list that was created as `timed` has run");
    if (first > list->entry_count || count > list->entry_count - first)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "there are no %zu commands from number %zu on; the list has %zu", count,
                        first, list->entry_count);
    double start_ms = 0, end_ms = 0;
    const pum_entry *entry = list->first;
    for (size_t i = 0; i < first + count; i++, entry = entry->next) {
        end_ms = entry->end_ms;
        start_ms = i < first ? end_ms : start_ms;
    }
    *out = end_ms - start_ms;
    return PUM_OK;
}
