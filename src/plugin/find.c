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

// Looks into a folder, and notes in `looked` that it has.
static const char *look_in(const char *folder, const char *name, pum_arena *arena,
                           pum_error *looked)
{
    if (!folder || !pum_path_is_absolute(folder))
        return NULL;
    pum_error_append(looked, "%s%s", looked->message[0] ? ", " : "", folder);
    const char *path = pum_arena_printf(arena, "%s/%s" PUM_MODULE_SUFFIX, folder, name);
    return path && pum_file_exists(path) ? path : NULL;
}

static const char *search(const char *name, pum_arena *arena, pum_error *looked)
{
    const char *path = NULL;
    for (const char *at = pum_environment_get(arena, "PUMICE_PLUGINS"); at && *at && !path;) {
        size_t length = strcspn(at, PUM_PATH_LIST_SEPARATOR);
        path = look_in(pum_arena_string(arena, at, length), name, arena, looked);
        at += length + (at[length] != '\0');
    }
    const char *own = path ? NULL : pum_own_folder(arena);
    return own ? look_in(pum_arena_printf(arena, "%s/" OWN_FOLDER, own), name, arena, looked)
               : path;
}

pum_status pum_find_plugin(const char *name, pum_arena *arena, pum_error *error, const char **out)
{
    pum_error looked = {0};
    *out = is_plain_name(name) ? search(name, arena, &looked) : NULL;
    if (*out)
        return PUM_OK;
    pum_error_set(error, PUM_BAD_ARGUMENT,
                  "there is no device \"%s\"; use auto, cpu, vulkan or vulkan:N, webgpu or "
                  "webgpu:N, or a plug-in's name or path",
                  name);
    if (looked.message[0])
        pum_error_append(error,
                         ". There is no %s" PUM_MODULE_SUFFIX
                         " in %s; PUMICE_PLUGINS can name other absolute folders",
                         name, looked.message);
    return PUM_BAD_ARGUMENT;
}
