// Shows whether memory stays flat under long use: many runs of changing sizes in one session, and
// then many loads and releases on one device. It needs only the library:
//
//     cc -O2 -Iinclude bench/soak.c -Lbuild -Wl,-rpath,build -lpumice -lm -o build/soak
//     build/soak [DEVICE [RUNS [LOADS]]]
//
// Every result has its shape checked, and every 64th is compared with the CPU's.
#include <pumice/pumice.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#define LIMIT (UINT64_C(256) << 20)  // What is left of it tells what the library holds.
#define SAMPLES 10
#define CHECK_EVERY 64
#define LEAST_SIDE 8
#define MOST_SIDE 64

static const char network[] = "7767517\n8 9\n"
                              "Input in 0 1 data\n"
                              "Convolution first 1 1 data a 0=8 1=3 4=1 5=1 6=216 9=1\n"
                              "Split split 1 2 a b c\n"
                              "ConvolutionDepthWise depth 1 1 b d 0=8 1=3 4=1 5=1 6=72 7=8\n"
                              "BinaryOp add 2 1 c d e 0=0\n"
                              "Softmax soft 1 1 e f 0=0 1=1\n"
                              "Convolution last 1 1 f g 0=12 1=1 5=1 6=96\n"
                              "PixelShuffle up 1 1 g out 0=2\n";

typedef struct soak {
    pum_device *device;
    pum_device *witness;  // The same without a limit, so that it tells what the driver has free.
    pum_device *cpu;
    float pixels[3 * MOST_SIDE * MOST_SIDE];
    uint32_t random;
} soak;

static pum_error error;

static void need(pum_status status)
{
    if (status == PUM_OK)
        return;
    fprintf(stderr, "soak: %s\n", error.message);
    exit(1);
}

static int64_t draw(soak *s, int low, int high)
{
    s->random = s->random * 1664525 + 1013904223;
    return low + (s->random >> 16) % (uint32_t)(high - low + 1);
}

static pum_device *open_device(const char *name, uint64_t limit)
{
    pum_device *device;
    need(pum_device_open(
        &(pum_device_options){sizeof(pum_device_options), name, .memory_limit = limit}, &error,
        &device));
    return device;
}

static pum_session *load(pum_device *device)
{
    pum_model *model;
    pum_session *session;
    pum_model_options weights = {sizeof weights, .random_weights = true};
    pum_session_options options = {sizeof options, PUM_PRECISION_FP32};
    need(pum_model_load_memory(network, strlen(network), NULL, 0, &weights, &error, &model));
    need(pum_session_create(device, model, &options, &error, &session));
    pum_model_release(model);
    return session;
}

static pum_tensor run(pum_session *session, const pum_tensor *input)
{
    pum_tensor output;
    need(pum_session_set_input(session, "data", input, &error));
    need(pum_session_run(session, &error));
    need(pum_session_get_output(session, 0, &error, &output));
    return output;
}

static void run_and_check(soak *s, pum_session *session, int64_t height, int64_t width, long number)
{
    pum_tensor input = {PUM_FLOAT32, 3, {3, height, width}, s->pixels};
    pum_tensor output = run(session, &input);
    bool right = output.shape[1] == 2 * height && output.shape[2] == 2 * width;
    if (right && number % CHECK_EVERY == 0) {
        pum_session *oracle = load(s->cpu);  // One that lasted would add its plans to the figures.
        const float *got = output.data, *expected = run(oracle, &input).data;
        for (int64_t i = 0; i < 12 * height * width; i++)
            right &= fabsf(got[i] - expected[i]) <= 1e-4F * (1 + fabsf(expected[i]));
        pum_session_release(oracle);
    }
    if (!right) {
        fprintf(stderr, "soak: run %ld, of %d x %d, is wrong\n", number, (int)height, (int)width);
        exit(1);
    }
}

// Measuring ---------------------------------------------------------------------------------------

static double resident_kib(void)
{
    FILE *file = fopen("/proc/self/status", "r");
    double kib = NAN;
    for (char line[256]; file && fgets(line, sizeof line, file);)
        if (strncmp(line, "VmRSS:", 6) == 0)
            kib = strtod(line + 6, NULL);
    if (file)
        fclose(file);
    return kib;
}

// The driver's share is in it too.
static double heap_kib(void)
{
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 33
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd) / 1024;
#else
    return NAN;
#endif
}

static void sample(const soak *s, const char *what, long done, long all)
{
    if (done * SAMPLES / all == (done - 1) * SAMPLES / all)
        return;
    printf("%-5s %7ld %12.0f %12.0f %12.0f %12.0f\n", what, done, resident_kib(), heap_kib(),
           (double)(LIMIT - pum_device_get_free_memory(s->device)) / 1024,
           (double)pum_device_get_free_memory(s->witness) / 1024);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    static soak s;
    const char *name = argc > 1 ? argv[1] : "auto";
    long runs = argc > 2 ? strtol(argv[2], NULL, 10) : 100000;
    long loads = argc > 3 ? strtol(argv[3], NULL, 10) : 1000;
    s.cpu = open_device("cpu", 0);
    s.device = open_device(name, LIMIT);
    s.witness = open_device(name, 0);
    for (size_t i = 0; i < sizeof s.pixels / sizeof *s.pixels; i++)
        s.pixels[i] = (float)draw(&s, 0, 255) / 255;

    printf("%s, in KiB\n%13s %12s %12s %12s %12s\n", pum_device_get_info(s.device)->name, "",
           "resident", "host heap", "device held", "device free");
    pum_session *session = load(s.device);
    for (long done = 1; done <= runs; done++) {
        int64_t height = draw(&s, LEAST_SIDE, MOST_SIDE);
        run_and_check(&s, session, height, draw(&s, LEAST_SIDE, MOST_SIDE), done);
        sample(&s, "runs", done, runs);
    }
    pum_session_release(session);
    for (long done = 1; done <= loads; done++) {
        session = load(s.device);
        run_and_check(&s, session, MOST_SIDE, MOST_SIDE, done);
        pum_session_release(session);
        sample(&s, "loads", done, loads);
    }
    pum_device_release(s.witness);
    pum_device_release(s.device);
    pum_device_release(s.cpu);
    return 0;
}
