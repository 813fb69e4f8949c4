#include "api/client.h"

#include <math.h>

const char conv_model[] = "7767517\n3 3\n"
                          "Input in 0 1 data\n"
                          "Convolution first 1 1 data features 0=16 1=3 4=1 5=1 6=432 9=1\n"
                          "Convolution second 1 1 features out 0=5 1=1 5=1 6=80\n";

pum_device *open_device(const char *name, const char *mask)
{
    pum_error error;
    pum_device *device;
    pum_device_options options = {sizeof options, name, "off", mask};
    assert_ok(pum_device_open(&options, &error, &device), error);
    return device;
}

pum_model *load_model(const char *param, const pum_custom_op *op)
{
    pum_error error;
    pum_model *model;
    pum_model_options options = {sizeof options, NULL, true, op, op != NULL};
    assert_ok(pum_model_load_memory(param, strlen(param), NULL, 0, &options, &error, &model),
              error);
    return model;
}

void client_start(client *c, const pum_session_options *options)
{
    pum_session_options own = options ? *options : (pum_session_options){0};
    own.size = sizeof own;
    own.precision = own.precision == PUM_PRECISION_AUTO ? PUM_PRECISION_FP32 : own.precision;
    assert_ok(pum_session_create(c->device, c->model, &own, &c->error, &c->session), c->error);
}

client client_open(const char *device, const char *mask, const char *param,
                   const pum_session_options *options)
{
    client c = {open_device(device, mask), load_model(param, NULL)};
    client_start(&c, options);
    return c;
}

void client_close(client *c)
{
    pum_session_release(c->session);
    pum_model_release(c->model);
    pum_device_release(c->device);
}

const float *some_floats(int seed)
{
    static float numbers[2 * MOST_ELEMENTS];
    if (numbers[1] == 0)
        for (int i = 0; i < 2 * MOST_ELEMENTS; i++)
            numbers[i] = sinf((float)i * 12.9898F);
    return numbers + seed % MOST_ELEMENTS;
}

pum_tensor client_run(client *c, int64_t height, int64_t width, int seed)
{
    assert_true(3 * height * width <= MOST_ELEMENTS);
    pum_tensor input = {PUM_FLOAT32, 3, {3, height, width}, some_floats(seed)}, output;
    assert_ok(pum_session_set_input(c->session, "data", &input, &c->error), c->error);
    assert_ok(pum_session_run(c->session, &c->error), c->error);
    assert_ok(pum_session_get_output(c->session, 0, &c->error, &output), c->error);
    return output;
}

double largest_difference(const pum_tensor *a, const pum_tensor *b)
{
    if (a->rank != b->rank || memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) != 0)
        return INFINITY;
    int64_t count = 1;
    for (int axis = 0; axis < a->rank; axis++)
        count *= a->shape[axis];
    const float *x = a->data, *y = b->data;
    double difference = 0, largest = 0;
    for (int64_t i = 0; i < count; i++) {
        difference = isnan(x[i]) ? INFINITY : fmax(difference, fabsf(x[i] - y[i]));
        largest = fmax(largest, fabsf(y[i]));
    }
    return difference / largest;
}
