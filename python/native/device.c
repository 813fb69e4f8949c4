// Listing and opening devices.

#include "native.h"

static PyObject *info_object(const pum_device_info *info)
{
    return Py_BuildValue("NNNiKiNN", text_object(info->id), text_object(info->name),
                         text_object(info->driver), (int)info->kind,
                         (unsigned long long)info->memory_bytes, info->subgroup_size,
                         PyBool_FromLong(info->matrices), PyBool_FromLong(info->prefers_fp16));
}

static void add_device(void *user, const pum_device_info *info)
{
    PyObject **list = user;
    PyGILState_STATE state = enter_python();
    if (*list)
        append(list, info_object(info));
    leave_python(state);
}

static PyObject *list_devices(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args))
{
    PyObject *list = PyList_New(0);
    pum_error error;
    PyThreadState *thread = enter_library();
    pum_status status = pum_device_list(add_device, &list, &error);
    leave_library(thread);
    return list ? Py_BuildValue("NN", list, text_object(status ? error.message : NULL)) : NULL;
}

static PyObject *open_device(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_device_options options = {sizeof options, .log = keep_warning};
    unsigned long long memory_limit;
    if (!PyArg_ParseTuple(args, "yO&O&iK", &options.device, as_text, &options.cache, as_text,
                          &options.mask, &options.threads, &memory_limit))
        return NULL;
    options.memory_limit = memory_limit;
    pum_error error;
    pum_device *device;
    PyThreadState *thread = enter_library();
    pum_status status = pum_device_open(&options, &error, &device);
    leave_library(thread);
    return check_handle(status, &error, DEVICE, device, NULL);
}

static PyObject *describe_device(PyObject *Py_UNUSED(module), PyObject *handle)
{
    pum_device *device;
    return as_device(handle, &device) ? info_object(pum_device_get_info(device)) : NULL;
}

PyMethodDef device_functions[] = {
    {"list_devices", list_devices, METH_NOARGS},
    {"open_device", open_device, METH_VARARGS},
    {"describe_device", describe_device, METH_O},
    {0},
};
