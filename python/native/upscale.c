// Upscalers. A picture arrives as (height, width, channels, dtype, address).

#include "native.h"

// Between two tiles Python gets its turn to act on Ctrl-C.
static bool check_signals(void *Py_UNUSED(user), int64_t Py_UNUSED(done), int64_t Py_UNUSED(count))
{
    PyGILState_STATE state = enter_python();
    bool quiet = PyErr_CheckSignals() == 0;
    leave_python(state);
    return quiet;
}

static PyObject *create_upscaler(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_upscaler_options options = {sizeof options, .progress = check_signals};
    float *mean = options.mean, *scale = options.scale;
    pum_device *device;
    pum_model *model;
    int precision, no_fallback, bgr;
    if (!PyArg_ParseTuple(args, "O&O&O&ipiip(fff)(fff)", as_device, &device, as_model, &model,
                          as_text, &options.output, &precision, &no_fallback, &options.tile,
                          &options.overlap, &bgr, mean, mean + 1, mean + 2, scale, scale + 1,
                          scale + 2))
        return NULL;
    options.precision = (pum_precision)precision;
    options.no_fallback = no_fallback;
    options.bgr = bgr;
    pum_error error;
    pum_upscaler *upscaler;
    PyThreadState *thread = enter_library();
    pum_status status = pum_upscaler_create(device, model, &options, &error, &upscaler);
    leave_library(thread);
    return check_handle(status, &error, UPSCALER, upscaler, args);
}

static int as_picture(PyObject *tuple, void *out)
{
    long long height, width;
    int channels, dtype;
    void *data;
    if (!PyArg_ParseTuple(tuple, "LLiiO&", &height, &width, &channels, &dtype, as_address, &data))
        return false;
    *(pum_picture *)out = (pum_picture){width, height, channels, (pum_dtype)dtype, data};
    return true;
}

static PyObject *describe_result(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_upscaler *upscaler;
    pum_picture input, output;
    pum_error error;
    if (!PyArg_ParseTuple(args, "O&O&", as_upscaler, &upscaler, as_picture, &input) ||
        !check(pum_upscaler_describe(upscaler, &input, &error, &output), &error))
        return NULL;
    return shape_object((int64_t[]){output.height, output.width, output.channels}, 3);
}

static PyObject *upscale(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_upscaler *upscaler;
    pum_picture input, output;
    if (!PyArg_ParseTuple(args, "O&O&O&", as_upscaler, &upscaler, as_picture, &input, as_picture,
                          &output))
        return NULL;
    pum_error error;
    PyThreadState *thread = enter_library();
    pum_status status = pum_upscaler_run(upscaler, &input, &output, &error);
    leave_library(thread);
    return check_none(status, &error);
}

PyMethodDef upscale_functions[] = {
    {"create_upscaler", create_upscaler, METH_VARARGS},
    {"describe_result", describe_result, METH_VARARGS},
    {"upscale", upscale, METH_VARARGS},
    {0},
};
