// Runs models as standard input tells it, so that builds for two systems can be compared. It has no
// manifest, and takes no path as an argument: whatever knows UTF-8 is the library.
//
//     probe DEVICE
//
// It reads `model PATH`, `method NAME`, `input TENSOR` for each input in turn, and `run`. For a run
// it prints `output TENSOR` for each output or `error MESSAGE`, and then `end`. A tensor is its
// dtype, its rank, its sizes, a colon, and its bytes in hexadecimal.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <pumice/pumice.h>

enum { MOST_INPUTS = 64 };

typedef struct job {
    char path[4096], method[256];
    pum_tensor inputs[MOST_INPUTS];
    size_t input_count;
} job;

static const char digits[] = "0123456789abcdef";

static size_t bytes_of(const pum_tensor *tensor)
{
    size_t bytes = pum_dtype_size(tensor->dtype);
    for (int axis = 0; axis < tensor->rank; axis++)
        bytes *= (size_t)tensor->shape[axis];
    return bytes;
}

static int64_t read_number(void)
{
    char word[32];
    return scanf("%31s", word) == 1 ? strtoll(word, NULL, 10) : 0;
}

static int read_digit(void)
{
    return (int)(strchr(digits, getchar()) - digits);
}

static pum_tensor read_tensor(void)
{
    pum_tensor tensor = {.dtype = (pum_dtype)read_number()};
    tensor.rank = (int)read_number();
    for (int axis = 0; axis < tensor.rank; axis++)
        tensor.shape[axis] = read_number();
    while (getchar() != ':')
        continue;
    size_t size = bytes_of(&tensor);
    uint8_t *bytes = malloc(size + 1);
    for (size_t i = 0; bytes && i < size; i++) {
        int high = read_digit();
        bytes[i] = (uint8_t)(high << 4 | read_digit());
    }
    tensor.data = bytes;
    return tensor;
}

static void print_tensor(const pum_tensor *tensor)
{
    printf("output %d %d ", (int)tensor->dtype, tensor->rank);
    for (int axis = 0; axis < tensor->rank; axis++)
        printf("%" PRId64 " ", tensor->shape[axis]);
    putchar(':');
    const uint8_t *bytes = tensor->data;
    for (size_t i = 0, size = bytes_of(tensor); i < size; i++) {
        putchar(digits[bytes[i] >> 4]);
        putchar(digits[bytes[i] & 15]);
    }
    putchar('\n');
}

static bool run_session(pum_session *session, const pum_model *model, const job *work,
                        pum_error *error)
{
    for (size_t i = 0; i < work->input_count; i++) {
        const char *name = pum_model_get_value(model, PUM_INPUTS, i)->name;
        if (pum_session_set_input(session, name, &work->inputs[i], error))
            return false;
    }
    if (pum_session_run(session, error))
        return false;
    for (size_t i = 0; i < pum_session_count_outputs(session); i++) {
        pum_tensor output;
        if (pum_session_get_output(session, i, error, &output))
            return false;
        print_tensor(&output);
    }
    return true;
}

static void run_job(pum_device *device, const job *work)
{
    pum_error error;
    pum_model *file = NULL, *method = NULL;
    pum_session *session = NULL;
    pum_session_options options = {sizeof options, PUM_PRECISION_FP32, .no_fallback = true};
    if (pum_model_load(work->path, NULL, &error, &file) ||
        (*work->method && pum_model_select_method(file, work->method, &error, &method)) ||
        pum_session_create(device, method ? method : file, &options, &error, &session) ||
        !run_session(session, method ? method : file, work, &error))
        printf("error %s\n", error.message);
    puts("end");
    pum_session_release(session);
    pum_model_release(method);
    pum_model_release(file);
    for (size_t i = 0; i < work->input_count; i++)
        free((void *)work->inputs[i].data);
}

int main(int argc, char **argv)
{
    pum_error error;
    pum_device *device = NULL;
    pum_device_options options = {sizeof options, argv[argc - 1], .threads = 3};
    if (pum_device_open(&options, &error, &device)) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    static job work;
    bool understood = true;
    for (char word[16]; understood && scanf("%15s", word) == 1;) {
        if (strcmp(word, "model") == 0) {
            understood = scanf(" %4095[^\n]", work.path) == 1;
        } else if (strcmp(word, "method") == 0) {
            understood = scanf("%255s", work.method) == 1;
        } else if (strcmp(word, "input") == 0 && work.input_count < MOST_INPUTS) {
            work.inputs[work.input_count++] = read_tensor();
        } else if ((understood = strcmp(word, "run") == 0)) {
            run_job(device, &work);
            work = (job){0};
        }
    }
    pum_device_release(device);
    return !understood;
}
