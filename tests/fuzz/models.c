// Takes a model as an application would: loads it, reads what it says of itself, makes up inputs,
// and then runs it on the CPU, or plans it for a GPU at two sizes.
#include "fuzz.h"

#include "base/numbers.h"
#include "import/format.h"

#include <stdlib.h>
#include <string.h>

#define MOST_DATA_BYTES (256 << 10)
#define MOST_FLOPS 4000000
#define MOST_INPUTS 64

typedef struct trial {
    pum_model *model;
    pum_session *session;
    pum_bytes data;  // What the inputs hold, as far as it goes.
    pum_arena arena;
    pum_error error;
} trial;

// What the sanitizers must see read.
static void touch(const void *data, size_t size)
{
    free((void *)fuzz_copy((pum_bytes){data, size}).data);
}

// Negative if that is beyond all bounds.
static int64_t bytes_of(const pum_tensor *tensor)
{
    int64_t bytes = (int64_t)pum_dtype_size(tensor->dtype);
    for (int axis = 0; axis < tensor->rank; axis++)
        if (!pum_checked_mul(bytes, tensor->shape[axis], &bytes))
            return -1;
    return bytes;
}

static void touch_tensors(const pum_tensor *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        touch(tensors[i].data, (size_t)bytes_of(&tensors[i]));
}

static void read_descriptions(const pum_model *model)
{
    const pum_value_info *value;
    for (size_t i = 0; (value = pum_model_get_value(model, PUM_ALL_VALUES, i)); i++)
        FUZZ_REQUIRE(strlen(value->name) + strlen(value->node) + strlen(value->op) < SIZE_MAX &&
                     pum_dtype_name(value->dtype) && value->rank <= PUM_MAX_RANK);
    const pum_test_case *test;
    for (size_t i = 0; (test = pum_model_get_test_case(model, i)); i++) {
        touch_tensors(test->inputs, test->input_count);
        touch_tensors(test->outputs, test->output_count);
    }
}

// Free dimensions are smaller by `shrink`.
static pum_tensor make_input(trial *t, const pum_value_info *info, int shrink)
{
    pum_tensor tensor = {info->dtype, info->rank < 0 ? 3 : info->rank};
    for (int axis = 0; axis < tensor.rank; axis++) {
        int64_t suggested = info->suggested_shape[axis] > 0 ? info->suggested_shape[axis] : 4;
        bool fixed = info->rank > 0 && info->shape[axis] >= 0;
        tensor.shape[axis] = fixed ? info->shape[axis] : pum_max(suggested - shrink, 1);
    }
    int64_t bytes = bytes_of(&tensor);
    uint8_t *data =
        bytes >= 0 && bytes <= MOST_DATA_BYTES ? PUM_NEW(&t->arena, uint8_t, bytes) : NULL;
    size_t given = data ? (size_t)pum_min(bytes, (int64_t)t->data.size) : 0;
    for (size_t i = 0; i < given; i++)
        data[i] = info->dtype == PUM_BOOL ? t->data.data[i] & 1 : t->data.data[i];
    t->data = (pum_bytes){t->data.data + given, t->data.size - given};
    tensor.data = data;
    return tensor;
}

static bool prepare(trial *t, pum_bytes data, int shrink)
{
    t->data = data;
    const pum_value_info *info;
    for (size_t i = 0; i < MOST_INPUTS && (info = pum_model_get_value(t->model, PUM_INPUTS, i));
         i++) {
        pum_tensor tensor = make_input(t, info, shrink);
        if (!fuzz_succeeded(pum_session_set_input(t->session, info->name, &tensor, &t->error),
                            &t->error))
            return false;
    }
    return fuzz_succeeded(pum_session_prepare(t->session, &t->error), &t->error);
}

static void run_if_brief(trial *t)
{
    double flops = 0;
    const pum_step_info *step;
    for (size_t i = 0; (step = pum_session_get_step(t->session, i)); i++)
        flops += (double)step->flops;
    if (flops > MOST_FLOPS || !fuzz_succeeded(pum_session_run(t->session, &t->error), &t->error))
        return;
    for (size_t i = 0; i < pum_session_count_outputs(t->session); i++) {
        pum_tensor output;
        FUZZ_REQUIRE(pum_session_get_output(t->session, i, NULL, &output) == PUM_OK);
        touch_tensors(&output, 1);
    }
}

// `pick` chooses the method, and one output or inner value; zero stands for the defaults.
static bool open_session(trial *t, pum_device *device, uint32_t pick)
{
    size_t methods = pum_model_count_methods(t->model);
    if (pick > 0 && methods > 1) {
        pum_model *file = t->model;
        const char *name = pum_model_get_method_name(file, pick / 4 % methods);
        FUZZ_REQUIRE(pum_model_select_method(file, name, NULL, &t->model) == PUM_OK);
        pum_model_release(file);
    }
    read_descriptions(t->model);
    pum_value_set set = pick % 4 == 1 ? PUM_ALL_VALUES : PUM_OUTPUTS;
    size_t count = pick > 0 ? pum_model_count_values(t->model, set) : 0;
    pum_session_options options = {sizeof options, .output_count = count > 0};
    if (count > 0)
        options.outputs = &pum_model_get_value(t->model, set, pick / 64 % count)->name;
    return fuzz_succeeded(pum_session_create(device, t->model, &options, &t->error, &t->session),
                          &t->error);
}

static pum_device *open_cpu(void)
{
    pum_device_options options = {sizeof options, "cpu", .threads = 1};
    pum_device *device;
    FUZZ_REQUIRE(pum_device_open(&options, NULL, &device) == PUM_OK);
    return device;
}

// The first ways are the kinds of GPU, and the rest the CPU, which is quicker.
static bool use_model(trial *t, pum_bytes data, uint32_t choice)
{
    int way = (int)(choice % FUZZ_WAYS);
    pum_device *device = way < FUZZ_GPU_KINDS ? fuzz_open_hollow_gpu(way) : open_cpu();
    bool prepared = open_session(t, device, choice / FUZZ_WAYS) && prepare(t, data, 0);
    if (prepared && way >= FUZZ_GPU_KINDS)
        run_if_brief(t);
    else if (prepared && choice / FUZZ_WAYS % 3 == 0)
        prepare(t, data, 1);
    pum_device_release(device);
    return prepared;
}

bool fuzz_run_model(pum_bytes input, uint32_t choice)
{
    pum_bytes file = fuzz_copy(fuzz_part(input, 0)), weights = fuzz_copy(fuzz_part(input, 1));
    pum_model_options options = {
        sizeof options,
        .random_weights = file.size == input.size && pum_ncnn_format.recognize(file),
        .limits = choice % FUZZ_WAYS < FUZZ_GPU_KINDS ? FUZZ_PLAN_LIMITS : FUZZ_RUN_LIMITS,
    };
    trial t = {0};
    pum_status status = pum_model_load_memory(file.data, file.size, weights.data, weights.size,
                                              &options, &t.error, &t.model);
    bool accepted = fuzz_succeeded(status, &t.error) && use_model(&t, fuzz_part(input, 2), choice);
    pum_session_release(t.session);
    pum_model_release(t.model);
    pum_arena_release(&t.arena);
    free((void *)file.data);
    free((void *)weights.data);
    return accepted;
}
