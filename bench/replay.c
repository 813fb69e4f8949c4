// What it costs to replay a list of one small kernel, from submitting it to seeing it finished.
// The kernel's result is checked before the timing and after it.
//
//     bench_replay [DEVICE [RUNS]]

#define _POSIX_C_SOURCE 200809L

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <pumice/compute.h>

static const uint32_t code[] = {
#include "replay.comp.inc"
};

enum { COUNT = 1024, WARM_RUNS = 100, MOST_RUNS = 1000000 };

static pum_error error;

static void require(pum_status status)
{
    if (status == PUM_OK)
        return;
    fprintf(stderr, "bench_replay: %s\n", error.message);
    exit(1);
}

static double now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int ascending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static void check(pum_buffer *buffer, uint32_t runs)
{
    uint32_t sums[COUNT];
    require(pum_buffer_read(buffer, 0, sums, sizeof sums, &error));
    for (uint32_t i = 0; i < COUNT; i++) {
        if (sums[i] == i * runs)
            continue;
        fprintf(stderr, "bench_replay: after %u runs, sum %u is %u\n", runs, i, sums[i]);
        exit(1);
    }
}

static pum_list *build_list(pum_device *device, pum_buffer *buffer)
{
    pum_shader *shader;
    pum_list *list;
    pum_argument sums = {"sums", {PUM_UINT32, 1, {COUNT}, .buffer = buffer}};
    pum_dispatch dispatch = {sizeof dispatch, &sums, 1};
    require(pum_shader_create(device, code, sizeof code, NULL, &error, &shader));
    require(pum_list_create(device, NULL, &error, &list));
    require(pum_list_add_dispatch(list, shader, &dispatch, &error));
    pum_shader_release(shader);
    return list;
}

int main(int argc, char **argv)
{
    static const uint32_t zeros[COUNT];
    static double times[MOST_RUNS];
    long runs = argc > 2 ? strtol(argv[2], NULL, 10) : 10000;
    if (argc > 3 || runs < 1 || runs > MOST_RUNS) {
        fprintf(stderr, "usage: bench_replay [DEVICE [RUNS]], with 1 to %d runs\n", MOST_RUNS);
        return 2;
    }
    pum_device *device;
    pum_buffer *buffer;
    pum_device_options device_options = {sizeof device_options, argc > 1 ? argv[1] : "vulkan"};
    pum_buffer_options buffer_options = {sizeof buffer_options, sizeof zeros};
    require(pum_device_open(&device_options, &error, &device));
    require(pum_buffer_create(device, &buffer_options, &error, &buffer));
    require(pum_buffer_write(buffer, 0, zeros, sizeof zeros, &error));
    pum_list *list = build_list(device, buffer);

    for (int i = 0; i < WARM_RUNS; i++)
        require(pum_list_run(list, &error));
    check(buffer, WARM_RUNS);
    for (long i = 0; i < runs; i++) {
        double start = now_us();
        require(pum_list_run(list, &error));
        times[i] = now_us() - start;
    }
    check(buffer, (uint32_t)(WARM_RUNS + runs));

    qsort(times, (size_t)runs, sizeof *times, ascending);
    printf("%s: %ld replays, in microseconds: least %.1f, median %.1f, 99%% within %.1f\n",
           pum_device_get_info(device)->name, runs, times[0], times[runs / 2],
           times[runs * 99 / 100]);
    pum_list_release(list);
    pum_buffer_release(buffer);
    pum_device_release(device);
    return 0;
}
