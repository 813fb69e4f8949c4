// Users' shaders, buffers and lists.

#include "native.h"

// Shaders -----------------------------------------------------------------------------------------

static PyObject *create_shader(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_shader_options options = {sizeof options};
    pum_device *device;
    const char *code;
    Py_ssize_t size;
    arguments constants = {0};
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&y#O&O&", as_device, &device, &code, &size, as_text,
                         &options.entry, as_arguments, &constants)) {
        options.constants = constants.items;
        options.constant_count = constants.count;
        pum_error error;
        pum_shader *shader;
        PyThreadState *thread = enter_library();
        pum_status status =
            pum_shader_create(device, code, (size_t)size, &options, &error, &shader);
        leave_library(thread);
        result = check_handle(status, &error, SHADER, shader, NULL);
    }
    PyMem_Free(constants.items);
    return result;
}

static PyObject *parameter_object(const pum_parameter_info *info)
{
    return Py_BuildValue("NiiIINN", text_object(info->name), (int)info->kind, (int)info->dtype,
                         info->set, info->binding, PyBool_FromLong(info->reads),
                         PyBool_FromLong(info->writes));
}

static PyObject *describe_shader(PyObject *Py_UNUSED(module), PyObject *handle)
{
    pum_shader *shader;
    if (!as_shader(handle, &shader))
        return NULL;
    const pum_shader_info *info = pum_shader_get_info(shader);
    PyObject *parameters = PyList_New(0);
    for (size_t i = 0; parameters && i < info->parameter_count; i++)
        append(&parameters, parameter_object(pum_shader_get_parameter(shader, i)));
    return Py_BuildValue("(III)N", info->workgroup[0], info->workgroup[1], info->workgroup[2],
                         parameters);
}

// Buffers -----------------------------------------------------------------------------------------

static PyObject *create_buffer(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_device *device;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(args, "O&n", as_device, &device, &bytes))
        return NULL;
    pum_buffer_options options = {sizeof options, (uint64_t)bytes};
    pum_error error;
    pum_buffer *buffer;
    PyThreadState *thread = enter_library();
    pum_status status = pum_buffer_create(device, &options, &error, &buffer);
    leave_library(thread);
    return check_handle(status, &error, BUFFER, buffer, NULL);
}

static PyObject *transfer(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_buffer *buffer;
    void *host;
    Py_ssize_t bytes;
    int writes;
    if (!PyArg_ParseTuple(args, "O&O&np", as_buffer, &buffer, as_address, &host, &bytes, &writes))
        return NULL;
    pum_error error;
    PyThreadState *thread = enter_library();
    pum_status status = writes ? pum_buffer_write(buffer, 0, host, (size_t)bytes, &error)
                               : pum_buffer_read(buffer, 0, host, (size_t)bytes, &error);
    leave_library(thread);
    return check_none(status, &error);
}

// Lists -------------------------------------------------------------------------------------------

static PyObject *create_list(PyObject *Py_UNUSED(module), PyObject *handle)
{
    pum_device *device;
    if (!as_device(handle, &device))
        return NULL;
    pum_error error;
    pum_list *list;
    pum_status status = pum_list_create(device, NULL, &error, &list);
    return check_handle(status, &error, LIST, list, NULL);
}

static PyObject *add_dispatch(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_dispatch dispatch = {sizeof dispatch};
    uint32_t *threads = dispatch.threads, *groups = dispatch.groups;
    pum_list *list;
    pum_shader *shader;
    arguments given = {0};
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&O&(III)(III)O&", as_list, &list, as_shader, &shader,
                         as_arguments, &given, &threads[0], &threads[1], &threads[2], &groups[0],
                         &groups[1], &groups[2], as_text, &dispatch.grid_from)) {
        dispatch.arguments = given.items;
        dispatch.argument_count = given.count;
        pum_error error;
        result = check_none(pum_list_add_dispatch(list, shader, &dispatch, &error), &error);
    }
    PyMem_Free(given.items);
    return result;
}

static PyObject *add_model(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_list *list;
    pum_model *model;
    arguments inputs = {0}, outputs = {0};
    int precision;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&O&O&i", as_list, &list, as_model, &model, as_arguments, &inputs,
                         as_arguments, &outputs, &precision)) {
        pum_model_call call = {sizeof call,  inputs.items,  outputs.items,
                               inputs.count, outputs.count, (pum_precision)precision};
        pum_error error;
        PyThreadState *thread = enter_library();
        pum_status status = pum_list_add_model(list, model, &call, &error);
        leave_library(thread);
        result = check_none(status, &error);
    }
    PyMem_Free(outputs.items);
    PyMem_Free(inputs.items);
    return result;
}

static PyObject *add_copy(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_list *list;
    pum_array from, to;
    if (!PyArg_ParseTuple(args, "O&O&O&", as_list, &list, as_array, &from, as_array, &to))
        return NULL;
    pum_error error;
    PyThreadState *thread = enter_library();
    pum_status status = from.dtype == to.dtype ? pum_list_add_copy(list, &from, &to, NULL, &error)
                                               : pum_list_add_cast(list, &from, &to, &error);
    leave_library(thread);
    return check_none(status, &error);
}

static PyObject *run_list(PyObject *Py_UNUSED(module), PyObject *handle)
{
    pum_list *list;
    if (!as_list(handle, &list))
        return NULL;
    pum_error error;
    PyThreadState *thread = enter_library();
    pum_status status = pum_list_run(list, &error);
    leave_library(thread);
    return check_none(status, &error);
}

PyMethodDef compute_functions[] = {
    {"create_shader", create_shader, METH_VARARGS},
    {"describe_shader", describe_shader, METH_O},
    {"create_buffer", create_buffer, METH_VARARGS},
    {"transfer", transfer, METH_VARARGS},
    {"create_list", create_list, METH_O},
    {"add_dispatch", add_dispatch, METH_VARARGS},
    {"add_model", add_model, METH_VARARGS},
    {"add_copy", add_copy, METH_VARARGS},
    {"run_list", run_list, METH_O},
    {0},
};
