#include "search.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __APPLE__
#define RUNTIME_NAME "libonnxruntime.1.dylib"
#define RUNTIME_PATTERN "libonnxruntime*.dylib"
#define LOADER_PATH "DYLD_LIBRARY_PATH"
#define LOADER_MAY_SEARCH false  // It would try the working directory.
#else
#define RUNTIME_NAME "libonnxruntime.so.1"
#define RUNTIME_PATTERN "libonnxruntime.so*"
#define LOADER_PATH "LD_LIBRARY_PATH"
#define LOADER_MAY_SEARCH true
#endif

typedef struct search {
    arena *memory;
    const char *pattern;
    const char *found;  // The first match. Once there is one, nothing more is looked at.
} search;

const char *folder_of(arena *memory, const char *path)
{
    const char *slash = strrchr(path, '/');
    return arena_printf(memory, "%.*s", slash ? (int)(slash - path) : 0, path);
}

// `folder` is taken literally. Of several matches the last counts, which is the newest version.
static void look_below(search *s, const char *folder, const char *below)
{
    if (s->found || !folder || folder[0] != '/')
        return;
    char *escaped = NEW(s->memory, char, 2 * (int64_t)strlen(folder) + 1);
    for (char *to = escaped; to && *folder; *to++ = *folder++)
        if (strchr("*?[\\", *folder))
            *to++ = '\\';
    glob_t matches;
    if (!escaped ||
        glob(arena_printf(s->memory, "%s/%s%s", escaped, below, s->pattern), 0, NULL, &matches))
        return;
    s->found = arena_printf(s->memory, "%s", matches.gl_pathv[matches.gl_pathc - 1]);
    globfree(&matches);
}

static void look_in(search *s, const char *folder)
{
    look_below(s, folder, "");
}

static void look_in_environment(search *s, const char *prefix)
{
    look_below(s, prefix, "lib*/python3*/*-packages/");
}

// Beside a Python, and where it installs for its user and, on Debian, for all.
static void look_beside_python(search *s, const char *folder)
{
    const char *python = arena_printf(s->memory, "%s/python3", folder);
    if (access(python, X_OK) != 0)
        python = arena_printf(s->memory, "%s/python", folder);
    char *real = realpath(python, NULL);
    if (!real)
        return;
    look_in_environment(s, folder_of(s->memory, folder));
    const char *prefix = folder_of(s->memory, folder_of(s->memory, real)), *home = getenv("HOME");
    free(real);
    if (home)
        look_in_environment(s, arena_printf(s->memory, "%s/.local", home));
    look_in_environment(s, arena_printf(s->memory, "%s/local", prefix));
    look_in_environment(s, prefix);
}

// Tells whether all entries of the variable are absolute.
static bool look_along(search *s, const char *variable, void (*look)(search *, const char *))
{
    const char *at = getenv(variable);
    bool absolute = true;
    for (bool more = at && *at; more; at++) {
        size_t length = strcspn(at, ":;"), kept = length;
        while (kept > 1 && at[kept - 1] == '/')
            kept--;
        if (*at == '/')
            look(s, arena_printf(s->memory, "%.*s", (int)kept, at));
        absolute &= *at == '/';
        at += length;
        more = *at != '\0';
    }
    return absolute;
}

const char *find_in_wheels(arena *memory, const char *plugin, const char *pattern)
{
    search s = {memory, pattern};
    // If this plug-in came in a wheel itself, then first among that wheel's neighbours.
    const char *packages = strstr(plugin, "-packages/");
    if (packages)
        look_in(&s, arena_printf(memory, "%.*s-packages", (int)(packages - plugin), plugin));
    look_along(&s, "PYTHONPATH", look_in);
    look_in_environment(&s, getenv("VIRTUAL_ENV"));
    look_in_environment(&s, getenv("CONDA_PREFIX"));
    look_along(&s, "PATH", look_beside_python);
    // A build within the source tree also has the environment of `make test`.
    if (strncmp(plugin, SOURCE_TREE "/", sizeof SOURCE_TREE) == 0)
        look_in_environment(&s, SOURCE_TREE "/.venv");
    return s.found;
}

static bool loader_finds_runtime(void)
{
    void *library = dlopen(RUNTIME_NAME, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (library)
        dlclose(library);
    return library != NULL;
}

const char *find_runtime(arena *memory, const char *plugin)
{
    static const char *const usual[] = {"/usr/local/lib", "/opt/homebrew/lib", "/usr/lib64"};
    search s = {memory, RUNTIME_PATTERN};
    bool is_safe = look_along(&s, LOADER_PATH, look_in) && LOADER_MAY_SEARCH;
    if (!s.found && is_safe && loader_finds_runtime())
        return RUNTIME_NAME;
    for (int i = 0; i < COUNT_OF(usual); i++)
        look_in(&s, usual[i]);
    look_below(&s, "/usr/lib", "*-linux-gnu/");
    look_in(&s, "/usr/lib");
    return s.found ? s.found : find_in_wheels(memory, plugin, "onnxruntime/capi/" RUNTIME_PATTERN);
}
