// Loading models, and what they say of themselves.

#include "native.h"

// The model borrows the arguments: its bytes, its weights and the custom ops.
static PyObject *load_model(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_model_options options = {sizeof options};
    const char *path, *content, *weights;
    Py_ssize_t content_size, weights_size;
    int random_weights, no_shaders;
    PyObject *functions;
    if (!PyArg_ParseTuple(args, "O&z#O&z#ppO&O!", as_text, &path, &content, &content_size, as_text,
                          &options.weights, &weights, &weights_size, &random_weights, &no_shaders,
                          as_text, &options.limits, &PyTuple_Type, &functions))
        return NULL;
    pum_custom_op *ops = read_custom_ops(functions, &options.custom_op_count);
    if (!ops)
        return NULL;
    options.custom_ops = ops;
    options.random_weights = random_weights;
    options.no_shaders = no_shaders;

    pum_error error;
    pum_model *model;
    PyThreadState *thread = enter_library();
    pum_status status = path
                            ? pum_model_load(path, &options, &error, &model)
                            : pum_model_load_memory(content, (size_t)content_size, weights,
                                                    (size_t)weights_size, &options, &error, &model);
    leave_library(thread);
    PyMem_Free(ops);
    return check_handle(status, &error, MODEL, model, args);
}

static PyObject *select_method(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_model *file, *method;
    const char *name;
    if (!PyArg_ParseTuple(args, "O&y", as_model, &file, &name))
        return NULL;
    pum_error error;
    pum_status status = pum_model_select_method(file, name, &error, &method);
    return check_handle(status, &error, MODEL, method, args);
}

static PyObject *describe_model(PyObject *Py_UNUSED(module), PyObject *handle)
{
    pum_model *model;
    if (!as_model(handle, &model))
        return NULL;
    PyObject *methods = PyList_New(0), *metadata = PyList_New(0);
    for (size_t i = 0; methods && i < pum_model_count_methods(model); i++)
        append(&methods, text_object(pum_model_get_method_name(model, i)));
    const pum_metadata *entry;
    for (size_t i = 0; metadata && (entry = pum_model_get_metadata(model, i)); i++)
        append(&metadata, Py_BuildValue("NN", text_object(entry->key), text_object(entry->value)));
    return Py_BuildValue("sNNN", pum_model_get_format(model), methods, metadata,
                         PyBool_FromLong(pum_model_has_state(model)));
}

static PyObject *value_object(const pum_value_info *value)
{
    if (value->rank < 0)
        return Py_BuildValue("NiO()", text_object(value->name), (int)value->dtype, Py_None);
    PyObject *names = PyList_New(0);
    for (int axis = 0; names && axis < value->rank; axis++)
        append(&names, text_object(value->dim_names ? value->dim_names[axis] : NULL));
    return Py_BuildValue("NiNN", text_object(value->name), (int)value->dtype,
                         shape_object(value->shape, value->rank), names);
}

static PyObject *list_values(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_model *model;
    int set;
    if (!PyArg_ParseTuple(args, "O&i", as_model, &model, &set))
        return NULL;
    PyObject *list = PyList_New(0);
    const pum_value_info *value;
    for (size_t i = 0; list && (value = pum_model_get_value(model, (pum_value_set)set, i)); i++)
        append(&list, value_object(value));
    return list;
}

PyMethodDef model_functions[] = {
    {"load_model", load_model, METH_VARARGS},
    {"select_method", select_method, METH_VARARGS},
    {"describe_model", describe_model, METH_O},
    {"list_values", list_values, METH_VARARGS},
    {0},
};
