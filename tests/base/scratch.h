// A fixture that gives a test an empty folder, whose path is its state. Needs _XOPEN_SOURCE.
#pragma once

#include "test.h"

#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct path {
    char text[1024];
} path;

static inline path path_in(const char *folder, const char *name)
{
    path joined;
    assert_in_range(snprintf(joined.text, sizeof joined.text, "%s/%s", folder, name), 1,
                    sizeof joined.text - 1);
    return joined;
}

// `first`, if not NULL, receives the first of them by name.
static inline size_t count_files(const char *folder, path *first)
{
    glob_t found = {0};
    size_t count = glob(path_in(folder, "*").text, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    if (first)
        snprintf(first->text, sizeof first->text, "%s", count ? found.gl_pathv[0] : "");
    globfree(&found);
    return count;
}

static inline int make_scratch(void **state)
{
    const char *parent = getenv("TMPDIR");
    path folder = path_in(parent ? parent : "/tmp", "pumice-test-XXXXXX");
    *state = mkdtemp(folder.text) ? strdup(folder.text) : NULL;
    return *state ? 0 : -1;
}

static inline int remove_entry(const char *name, const struct stat *facts, int kind,
                               struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(name);
}

static inline int remove_scratch(void **state)
{
    int result = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, make_scratch, remove_scratch)
