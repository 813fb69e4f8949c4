#include "plugin/find.h"

#include "base/environment.h"
#include "base/file.h"
#include "base/location.h"

#include <string.h>

#define OWN_FOLDER "pumice-plugins"

static bool is_plain_name(const char *name)
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    return *name && name[strspn(name, letters)] == '\0';
}

typedef struct search {
    const char *name;
    pum_arena *arena;
    pum_error looked;  // Its message lists the folders.
    const char *found;
} search;

// A NULL folder stands for one that found no memory.
static pum_status look_in(search *s, const char *folder, pum_error *error)
{
    const char *path =
        folder ? pum_arena_printf(s->arena, "%s/%s" PUM_MODULE_SUFFIX, folder, s->name) : NULL;
    if (!path)
        return pum_out_of_memory(error);
    if (pum_path_is_absolute(folder)) {
        pum_error_append(&s->looked, "%s%s", s->looked.message[0] ? ", " : "", folder);
        s->found = pum_file_exists(path) ? path : NULL;
    }
    return PUM_OK;
}

static pum_status look_everywhere(search *s, pum_error *error)
{
    const char *at;
    PUM_TRY(pum_environment_get(s->arena, "PUMICE_PLUGINS", error, &at));
    while (at && *at && !s->found) {
        size_t length = strcspn(at, PUM_PATH_LIST_SEPARATOR);
        PUM_TRY(look_in(s, pum_arena_string(s->arena, at, length), error));
        at += length + (at[length] != '\0');
    }
    const char *own = s->found ? NULL : pum_own_folder(s->arena);
    return own ? look_in(s, pum_arena_printf(s->arena, "%s/" OWN_FOLDER, own), error) : PUM_OK;
}

pum_status pum_find_plugin(const char *name, pum_arena *arena, pum_error *error, const char **out)
{
    search s = {name, arena};
    if (is_plain_name(name))
        PUM_TRY(look_everywhere(&s, error));
    *out = s.found;
    if (*out)
        return PUM_OK;
    pum_error_set(error, PUM_BAD_ARGUMENT,
                  "there is no device \"%s\"; use auto, cpu, vulkan or vulkan:N, webgpu or "
                  "webgpu:N, or a plug-in's name or path",
                  name);
    if (s.looked.message[0])
        pum_error_append(error,
                         ". There is no %s" PUM_MODULE_SUFFIX
                         " in %s; PUMICE_PLUGINS can name other absolute folders",
                         name, s.looked.message);
    return PUM_BAD_ARGUMENT;
}
