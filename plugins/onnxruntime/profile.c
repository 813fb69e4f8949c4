#include "profile.h"

#include <stdio.h>
#include <stdlib.h>

// What follows `"key" :` in an event, within its quotes if it is text; "" if it is missing.
static const char *field(const char *line, const char *key)
{
    const char *at = strstr(line, key);
    if (!at)
        return "";
    at += strlen(key);
    return at + strspn(at, " :\"");
}

// The optimiser derives the names of its nodes from ours, which start with "v" and a value's index.
static const char *node_behind(const char *name, const char *const *nodes, int32_t count)
{
    for (const char *at = name; *at && *at != '"'; at++) {
        if (at[0] != 'v' || at[1] < '0' || at[1] > '9')
            continue;
        long index = strtol(at + 1, NULL, 10);
        return index < count && nodes[index] ? nodes[index] : "";
    }
    return "";
}

// An event "model_run" follows those of its kernels.
static long find_last_run(FILE *file, char **line, size_t *capacity)
{
    long start = 0, next = 0;
    while (getline(line, capacity, file) > 0) {
        if (strstr(*line, "\"model_run\"")) {
            start = next;
            next = ftell(file);
        }
    }
    return start;
}

bool read_profile(const char *path, const char *const *nodes, int32_t count, pum_timing_fn visit,
                  void *user)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    char *line = NULL, kernel[64];
    size_t capacity = 0;
    bool ok = fseek(file, find_last_run(file, &line, &capacity), SEEK_SET) == 0;
    while (ok && getline(&line, &capacity, file) > 0) {
        if (!strstr(line, "_kernel_time\""))
            continue;
        const char *op = field(line, "\"op_name\"");
        snprintf(kernel, sizeof kernel, "%.*s", (int)strcspn(op, "\""), op);
        visit(user, kernel, node_behind(field(line, "\"name\""), nodes, count),
              (double)strtoll(field(line, "\"dur\""), NULL, 10) / 1000);
    }
    free(line);
    fclose(file);
    return ok;
}
