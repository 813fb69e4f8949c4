// Reads a device's name and options, loads the plug-in, checks it and opens it.
#include "plugin/accelerator.h"

#include "base/location.h"
#include "base/path.h"
#include "plugin/find.h"
#include "plugin/view.h"

#include <stdlib.h>

static bool has_word(const char *list, const char *word, size_t length)
{
    for (const char *at = list; *at; at += *at == '+') {
        size_t own = strcspn(at, "+");
        if (own == length && memcmp(at, word, length) == 0)
            return true;
        at += own;
    }
    return false;
}

bool pum_list_has_word(const char *list, const char *word)
{
    return has_word(list, word, strlen(word));
}

bool pum_names_a_plugin(const char *device)
{
    return device && !has_word("auto+cpu+vulkan+webgpu", device, strcspn(device, ":"));
}

// Calls -------------------------------------------------------------------------------------------

void pum_accelerator_enter(const pum_accelerator *accelerator, pum_error *cause)
{
    cause->message[0] = '\0';
    if (accelerator->lock)
        pum_mutex_lock(accelerator->lock);
}

pum_status pum_accelerator_leave(const pum_accelerator *accelerator, pum_status status,
                                 const char *doing, const pum_error *cause, pum_error *error)
{
    if (accelerator->lock)
        pum_mutex_unlock(accelerator->lock);
    if (status == PUM_OK)
        return PUM_OK;
    // The others would tell the caller to poll, or to change the precision.
    if (status < PUM_BAD_ARGUMENT || status > PUM_DEVICE_LOST)
        status = PUM_DEVICE_ERROR;
    return pum_fail(error, status, "plug-in %s failed to %s: %.*s", accelerator->info.id, doing,
                    (int)sizeof cause->message,
                    cause->message[0] ? cause->message : "it gives no reason");
}

static void pass_log_on(void *user, pum_log_level level, const char *message)
{
    const pum_accelerator *accelerator = user;
    pum_log(&accelerator->logger, level, "%s: %s", accelerator->info.id, message);
}

// Options -----------------------------------------------------------------------------------------

static pum_status check_ops(const char *key, const char *list, pum_error *error)
{
    for (const char *at = list; at && *at; at += *at == '+') {
        size_t length = strcspn(at, "+");
        if (!pum_view_has_op(at, length))
            return pum_fail(
                error, PUM_BAD_ARGUMENT,
                "the option %s names \"%.*s\", which is no op; join words such as conv, "
                "matmul, add and pool with +. pumice/plugin.h lists them all",
                key, (int)length, at);
        at += length;
    }
    return PUM_OK;
}

// Cuts up `text`, "KEY=VALUE,KEY", and keeps Pumice's own options from the plug-in.
static pum_status read_options(pum_accelerator *a, char *text, pum_error *error)
{
    pum_plugin_option *options = PUM_NEW(&a->arena, pum_plugin_option, strlen(text));
    if (!options)
        return pum_out_of_memory(error);
    a->host.options = options;
    for (char *key = text, *next; *key; key = next) {
        char *end = key + strcspn(key, ","), *sign = key + strcspn(key, ",=");
        const char *value = sign + (*sign == '=');
        next = end + (*end == ',');
        *end = *sign = '\0';
        if (strcmp(key, "rest") == 0)
            a->rest = value;
        else if (strcmp(key, "ops") == 0)
            a->ops = value;
        else if (strcmp(key, "skip") == 0)
            a->skip = value;
        else
            options[a->host.option_count++] = (pum_plugin_option){key, value};
    }
    if (pum_names_a_plugin(a->rest))
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "the option rest cannot be \"%s\"; use auto, cpu, vulkan or vulkan:N, "
                        "webgpu or webgpu:N",
                        a->rest);
    PUM_TRY(check_ops("ops", a->ops, error));
    return check_ops("skip", a->skip, error);
}

// Sets the path, the id and the options.
static pum_status read_name(pum_accelerator *a, const char *device, pum_error *error)
{
    char *name = pum_arena_printf(&a->arena, "%s", device);
    if (!name)
        return pum_out_of_memory(error);
    char *options = name + (pum_path_is_absolute(name) && name[1] == ':' ? 2 : 0);  // "C:"
    options += strcspn(options, ":");
    if (*options)
        *options++ = '\0';

    const char *file = name + pum_path_folder_length(name);
    a->host.path = name;
    if (file == name)
        PUM_TRY(pum_find_plugin(name, &a->arena, error, &a->host.path));
    a->info.id = pum_arena_string(&a->arena, file, strcspn(file, "."));
    a->options = pum_arena_printf(&a->arena, "%s", options);
    return a->info.id && a->options ? read_options(a, options, error) : pum_out_of_memory(error);
}

// Opening -----------------------------------------------------------------------------------------

static pum_status load(pum_accelerator *a, pum_error *error)
{
    const char *path = a->host.path;
    pum_error cause;
    a->library = pum_library_open_file(path, &cause);
    if (!a->library)
        return pum_fail(error, PUM_NO_DEVICE, "cannot load the plug-in %s: %s", path,
                        cause.message);
    const pum_plugin *(*get)(uint32_t) =
        (const pum_plugin *(*)(uint32_t))pum_library_find(a->library, "pum_plugin_get");
    if (!get)
        return pum_fail(error, PUM_NO_DEVICE, "%s is no plug-in: it exports no pum_plugin_get()",
                        path);
    const pum_plugin *api = get(PUM_PLUGIN_ABI);
    if (!api || api->abi != PUM_PLUGIN_ABI) {
        pum_error_set(error, PUM_UNSUPPORTED, "the plug-in %s is for another ABI version", path);
        if (api)
            pum_error_append(error, ", %u", (unsigned)api->abi);
        pum_error_append(error,
                         ", and Pumice " PUM_VERSION " has version %d; build it with this "
                         "version's pumice/plugin.h",
                         PUM_PLUGIN_ABI);
        return PUM_UNSUPPORTED;
    }
    memcpy(&a->api, api, api->size < sizeof *api ? api->size : sizeof *api);
    if (a->api.open && a->api.close && a->api.decline && a->api.compile && a->api.destroy &&
        a->api.execute)
        return PUM_OK;
    return pum_fail(error, PUM_UNSUPPORTED,
                    "the plug-in %s is incomplete: its pum_plugin needs size, open, close, "
                    "decline, compile, destroy and execute",
                    path);
}

static pum_status start(pum_accelerator *a, pum_error *error)
{
    if (!a->api.thread_safe && !(a->lock = pum_mutex_create()))
        return pum_out_of_memory(error);
    pum_plugin_identity identity = {sizeof identity};
    pum_error cause;
    pum_accelerator_enter(a, &cause);
    pum_status status = a->api.open(&a->host, &identity, &cause, &a->device);
    PUM_TRY(pum_accelerator_leave(a, status, "open", &cause, error));
    a->is_open = true;

    a->info.kind = PUM_DEVICE_PLUGIN;
    a->info.name = identity.name ? identity.name : a->info.id;
    a->info.driver = identity.driver ? identity.driver : a->info.id;
    a->signature = pum_arena_printf(&a->arena, "%s (%s)%s%s", a->info.name, a->info.driver,
                                    *a->options ? " with " : "", a->options);
    return a->signature ? PUM_OK : pum_out_of_memory(error);
}

pum_status pum_accelerator_open(const char *device, int threads, pum_logger logger,
                                pum_error *error, pum_accelerator **out)
{
    pum_accelerator *a = *out = calloc(1, sizeof *a);
    if (!a)
        return pum_out_of_memory(error);
    a->logger = logger;
    a->host =
        (pum_plugin_host){sizeof a->host, .threads = threads, .log = pass_log_on, .log_user = a};
    pum_status status = read_name(a, device, error);
    if (status == PUM_OK)
        status = load(a, error);
    if (status == PUM_OK)
        status = start(a, error);
    if (status != PUM_OK) {
        pum_accelerator_close(a);
        *out = NULL;
    }
    return status;
}

void pum_accelerator_close(pum_accelerator *accelerator)
{
    if (!accelerator)
        return;
    if (accelerator->is_open)
        accelerator->api.close(accelerator->device);
    pum_mutex_destroy(accelerator->lock);
    pum_library_close(accelerator->library);
    pum_arena_release(&accelerator->arena);
    free(accelerator);
}
