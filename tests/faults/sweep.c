// Fails the Nth allocation or Vulkan call of a scenario, for every N. Each time, the library must
// either give a fitting error, after which the same call succeeds, or get by. The results must be
// those of a run without faults, and nothing may be left over.
//
//     faults_sweep [-d DEVICE] [-m MASK] [-c CACHE] [-t THREADS] [-s DEPTH] [-l LOADS] [-f]
//                  FAULT,... MODEL|compile:MODEL|list|links|upscale...
//
// With -s it passes over points whose DEPTH innermost callers it has met before, in any scenario.
// With -f, on the CPU, it goes on after a crash.
// With -l it loads the model that often, and tells what is alive after each run and each release.
// tests/python/test_faults.py drives it.
#define _POSIX_C_SOURCE 200809L
#include "sweep.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "gpu/vulkan/functions.h"

#include <execinfo.h>
#include <math.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_POINTS (1 << 22)
#define MOST_DEPTH 32
#define TOLERANCE 1e-4  // Of the largest element. Another kernel may sum in another order.

#define MAY(status) (1U << (status))
// An instance that does not start is no device, and a wait that fails loses it.
#define SHORTAGE (MAY(PUM_NO_MEMORY) | MAY(PUM_NO_DEVICE) | MAY(PUM_DEVICE_LOST))

static const fault faults[] = {
    {"none"},
    {"allocation", POINT_ALLOCATION, false, 0, MAY(PUM_NO_MEMORY)},
    {"allocations", POINT_ALLOCATION, true, 0, MAY(PUM_NO_MEMORY)},
    {"call", POINT_CALL, false, VK_ERROR_OUT_OF_HOST_MEMORY, SHORTAGE},
    {"calls", POINT_CALL, true, VK_ERROR_OUT_OF_DEVICE_MEMORY, SHORTAGE},
    {"loss", POINT_QUEUE, false, VK_ERROR_DEVICE_LOST, MAY(PUM_DEVICE_LOST)},
    {"refusal", POINT_PIPELINE, false, VK_ERROR_UNKNOWN, MAY(PUM_DEVICE_ERROR)},
    {"refusals", POINT_PIPELINE, true, VK_ERROR_UNKNOWN, MAY(PUM_DEVICE_ERROR)},
};

static struct {
    const fault *fault;
    const char *scenario;
    long target;  // The point to fail, from 1; 0 in the faultless run.
    atomic_long points;
    atomic_bool armed, struck;
    bool forks;
    int depth, loads, complaints;
    bool wanted[MOST_POINTS];
} now;

static bool check(bool condition, const char *complaint)
{
    if (!condition)
        fprintf(stderr, "%s, %s %ld: %s\n", now.scenario, now.fault->name, now.target, complaint);
    now.complaints += !condition;
    return condition;
}

void require(bool condition, const char *complaint)
{
    if (!check(condition, complaint))
        _Exit(1);
}

// Points ------------------------------------------------------------------------------------------

static bool is_new_site(void)
{
    static uint64_t seen[1 << 20];
    void *frames[MOST_DEPTH];
    int count = backtrace(frames, now.depth);
    pum_hash seed = {(uint64_t)(now.fault - faults)};
    uint64_t key = pum_hash_bytes(seed, frames, (size_t)count * sizeof *frames).low;
    size_t slot = key % PUM_COUNT_OF(seen);
    while (seen[slot] && seen[slot] != key)
        slot = (slot + 1) % PUM_COUNT_OF(seen);
    bool is_new = !seen[slot];
    seen[slot] = key;
    return is_new;
}

const fault *fault_at(unsigned where)
{
    if (!now.armed || !(where & now.fault->where))
        return NULL;
    long number = ++now.points;
    if (now.target == 0) {
        require(number < MOST_POINTS, "there are too many points");
        now.wanted[number] = !now.depth || is_new_site();
        return NULL;
    }
    if (number != now.target && !(now.fault->lasting && number > now.target))
        return NULL;
    now.struck = true;
    return now.fault;
}

bool must_repeat(trial *t, pum_status status, const char *call)
{
    char complaint[sizeof t->error.message + 256];
    (void)snprintf(complaint, sizeof complaint, "%s gave %d: %s", call, status, t->error.message);
    if (t->lost) {
        require(status == PUM_DEVICE_LOST, "a lost device has come back");
        return false;
    }
    if (status == PUM_OK)
        return false;
    require(now.armed && now.struck, complaint);
    check((now.fault->allows & MAY(status)) && t->error.status == status && t->error.message[0],
          complaint);
    now.armed = false;
    t->lost = status == PUM_DEVICE_LOST;
    t->error = (pum_error){0};
    return true;
}

// Results -----------------------------------------------------------------------------------------

static alignas(16) char results[16 << 20];
static size_t results_used;

static bool floats_agree(const float *got, const float *expected, int64_t count)
{
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = isfinite(expected[i]) ? fmax(largest, fabsf(expected[i])) : largest;
    for (int64_t i = 0; i < count; i++)
        if (got[i] != expected[i] && !(isnan(got[i]) && isnan(expected[i])) &&
            !(fabsf(got[i] - expected[i]) <= TOLERANCE * largest))
            return false;
    return true;
}

void expect(const pum_tensor *result)
{
    int64_t count = count_elements(result);
    size_t bytes = (size_t)count * pum_dtype_size(result->dtype);
    pum_tensor *noted = (pum_tensor *)(void *)(results + results_used);
    results_used += sizeof *noted + (size_t)pum_round_up((int64_t)bytes, 16);
    require(results_used <= sizeof results, "the results are too large");
    if (now.target == 0) {
        *noted = *result;
        noted->data = bytes ? memcpy(noted + 1, result->data, bytes) : noted + 1;
    }
    require(result->dtype == noted->dtype && result->rank == noted->rank &&
                memcmp(result->shape, noted->shape, (size_t)result->rank * sizeof(int64_t)) == 0,
            "a result has another type or shape");
    check(result->dtype == PUM_FLOAT32 ? floats_agree(result->data, noted->data, count)
                                       : !bytes || memcmp(result->data, noted->data, bytes) == 0,
          "a result is wrong");
}

// Sweeping ----------------------------------------------------------------------------------------

static int lowest_free_descriptor(void)
{
    int descriptor = dup(STDERR_FILENO);
    close(descriptor);
    return descriptor;
}

// Tells whether the device was lost.
static bool play(const pum_device_options *options)
{
    trial t = {*options, now.loads};
    results_used = 0;
    if (strcmp(now.scenario, "list") == 0)
        use_list(&t);
    else if (strcmp(now.scenario, "links") == 0)
        use_links(&t);
    else if (strcmp(now.scenario, "upscale") == 0)
        use_upscaler(&t);
    else if (strncmp(now.scenario, "compile:", strlen("compile:")) == 0)
        use_model(&t, now.scenario + strlen("compile:"), true);
    else
        use_model(&t, now.scenario, false);
    require(live_blocks == 0, "host memory has leaked");
    require(live_objects == 0, "a Vulkan object has leaked");
    return t.lost;
}

// Tells whether the library gave an error.
static bool try_point(const pum_device_options *options, long target)
{
    int descriptor = lowest_free_descriptor();
    now.target = target;
    now.points = 0;
    now.struck = false;
    now.armed = true;
    bool lost = play(options), failed = !now.armed;
    now.armed = false;
    require(!lost || !play(options), "a new device is lost too");
    require(target == 0 || now.struck || threads_allowed, "the point was not reached");
    bool alone = strcmp(options->device, "vulkan") != 0;  // A driver opens files when it likes.
    require(target == 0 || !alone || lowest_free_descriptor() == descriptor,
            "a file is still open");
    return failed;
}

// A crash then ends only the one trial. A GPU's driver would not survive the fork.
static bool try_point_apart(const pum_device_options *options, long target)
{
    enum { FAILED = 10, GOT_BY };
    pid_t child = fork();
    if (child == 0) {
        now.complaints = 0;
        bool failed = try_point(options, target);
        _Exit(now.complaints ? 1 : failed ? FAILED : GOT_BY);
    }
    int status = 0;
    now.target = target;
    require(child > 0 && waitpid(child, &status, 0) == child, "cannot fork");
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    check(code == FAILED || code == GOT_BY, "the trial has ended badly");
    return code == FAILED;
}

static void sweep(const pum_device_options *options)
{
    now.target = 0;
    if (strcmp(options->cache, "off") != 0)
        (void)play(options);  // Fills it.
    (void)try_point(options, 0);
    long points = now.points, tried = 0, failed = 0;
    for (long target = 1; target <= points; target++) {
        tried += now.wanted[target];
        failed += now.wanted[target] && (now.forks ? try_point_apart : try_point)(options, target);
    }
    printf("%s %ld %ld %ld %s\n", now.fault->name, points, tried, failed, now.scenario);
    fflush(stdout);
}

static const fault *find_fault(const char *name)
{
    for (size_t i = 0; i < PUM_COUNT_OF(faults); i++)
        if (strcmp(faults[i].name, name) == 0)
            return &faults[i];
    return NULL;
}

int main(int argc, char **argv)
{
    pum_device_options options = {sizeof options, "cpu", "off", .threads = 1};
    for (int flag; (flag = getopt(argc, argv, "d:m:c:t:s:l:f")) != -1;) {
        if (flag == '?')
            return 2;
        int number = flag == 'f' ? 0 : (int)strtol(optarg, NULL, 10);
        now.forks |= flag == 'f';
        options.device = flag == 'd' ? optarg : options.device;
        options.mask = flag == 'm' ? optarg : options.mask;
        options.cache = flag == 'c' ? optarg : options.cache;
        options.threads = flag == 't' ? number : options.threads;
        now.loads = flag == 'l' ? number : now.loads;
        now.depth = flag == 's' ? (int)pum_min(number, MOST_DEPTH) : now.depth;
    }
    threads_allowed = options.threads > 1;
    if (optind + 2 > argc)
        return 2;
    for (char *name = strtok(argv[optind], ","); name; name = strtok(NULL, ",")) {
        if (!(now.fault = find_fault(name)))
            return 2;
        for (int i = optind + 1; i < argc; i++) {
            now.scenario = argv[i];
            sweep(&options);
        }
    }
    return now.complaints > 0;
}
