#include "plugin/delegate.h"

// A context binary is disposable, so one that is refused only costs the time to compile.
static bool restore(const pum_accelerator *a, const pum_plugin_partition *request, pum_bytes saved,
                    pum_delegate *out)
{
    pum_error cause, error;
    pum_accelerator_enter(a, &cause);
    pum_status status =
        a->api.restore(a->device, request, saved.data, saved.size, &cause, &out->program);
    if (pum_accelerator_leave(a, status, "restore a context binary", &cause, &error) == PUM_OK)
        return true;
    pum_log(&a->logger, PUM_LOG_WARNING, "%s; compiling anew", error.message);
    return false;
}

static pum_status compile(const pum_accelerator *a, const pum_plugin_partition *request,
                          pum_error *error, pum_delegate *out)
{
    pum_error cause;
    pum_accelerator_enter(a, &cause);
    pum_status status = a->api.compile(a->device, request, &cause, &out->program);
    return pum_accelerator_leave(a, status, "compile", &cause, error);
}

static pum_status save(const pum_delegate *delegate, pum_blobs *blobs, pum_hash key,
                       pum_error *error)
{
    const pum_accelerator *a = delegate->accelerator;
    const void *data = NULL;
    size_t size = 0;
    pum_error cause;
    pum_accelerator_enter(a, &cause);
    pum_status status = a->api.save(delegate->program, &cause, &data, &size);
    PUM_TRY(pum_accelerator_leave(a, status, "save its context binary", &cause, error));
    return data && size
               ? pum_blobs_add(blobs, PUM_BLOB_CONTEXT, key, (pum_bytes){data, size}, error)
               : PUM_OK;
}

pum_status pum_delegate_create(const pum_partition *partition, bool profile, pum_blobs *blobs,
                               pum_error *error, pum_delegate *out)
{
    const pum_accelerator *a = partition->accelerator;
    bool keeps = blobs && a->api.save && a->api.restore;
    pum_plugin_partition request = {sizeof request, &partition->view.graph, partition->whole,
                                    profile, keeps && pum_blobs_collects(blobs)};
    pum_hash key = keeps ? pum_view_hash(a->signature, request.graph) : (pum_hash){0};
    pum_bytes saved;
    *out = (pum_delegate){0};
    out->restored = keeps && pum_blobs_find(blobs, PUM_BLOB_CONTEXT, key, &saved) &&
                    restore(a, &request, saved, out);
    if (!out->restored)
        PUM_TRY(compile(a, &request, error, out));
    out->accelerator = a;
    return keeps && request.saving ? save(out, blobs, key, error) : PUM_OK;
}

void pum_delegate_release(pum_delegate *delegate)
{
    const pum_accelerator *a = delegate->accelerator;
    if (!a)
        return;
    pum_error cause;
    pum_accelerator_enter(a, &cause);
    a->api.destroy(delegate->program);
    (void)pum_accelerator_leave(a, PUM_OK, NULL, &cause, NULL);
    *delegate = (pum_delegate){0};
}

const char *pum_delegate_describe(const pum_delegate *delegate, pum_arena *arena)
{
    const pum_accelerator *a = delegate->accelerator;
    pum_error cause;
    pum_accelerator_enter(a, &cause);
    const char *words = a->api.describe ? a->api.describe(delegate->program) : NULL;
    (void)pum_accelerator_leave(a, PUM_OK, NULL, &cause, NULL);
    return pum_arena_printf(arena, "%s%s%s%s", a->info.id, words ? ": " : "", words ? words : "",
                            delegate->restored ? " (restored)" : "");
}

pum_status pum_delegate_register(const pum_delegate *delegate, const pum_plugin_memory *memory,
                                 pum_error *error)
{
    const pum_accelerator *a = delegate->accelerator;
    if (!a->api.register_memory)
        return PUM_OK;
    pum_error cause;
    pum_accelerator_enter(a, &cause);
    pum_status status = a->api.register_memory(delegate->program, memory, &cause);
    return pum_accelerator_leave(a, status, "register memory", &cause, error);
}

pum_status pum_delegate_execute(const pum_delegate *delegate, const pum_plugin_memory *memory,
                                pum_error *error)
{
    const pum_accelerator *a = delegate->accelerator;
    pum_error cause;
    pum_accelerator_enter(a, &cause);
    pum_status status = a->api.execute(delegate->program, memory, &cause);
    return pum_accelerator_leave(a, status, "run", &cause, error);
}

typedef struct listener {
    pum_timing_fn visit;
    void *user;
} listener;

static void pass_timing_on(void *context, const char *kernel, const char *nodes, double time_ms)
{
    const listener *to = context;
    to->visit(to->user, kernel ? kernel : "", nodes ? nodes : "", time_ms);
}

pum_status pum_delegate_list_timings(const pum_delegate *delegate, pum_timing_fn visit, void *user,
                                     pum_error *error)
{
    const pum_accelerator *a = delegate->accelerator;
    if (!a->api.report_timings)
        return PUM_OK;
    pum_error cause;
    pum_accelerator_enter(a, &cause);
    pum_status status =
        a->api.report_timings(delegate->program, pass_timing_on, &(listener){visit, user}, &cause);
    return pum_accelerator_leave(a, status, "report its timings", &cause, error);
}
