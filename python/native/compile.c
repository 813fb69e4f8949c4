// Writing compiled files.

#include "native.h"

#include <pumice/compiled.h>

// From a tuple of (name, array). Free the set's inputs with PyMem_Free().
static bool read_set(PyObject *tuple, pum_input_set *out)
{
    arguments given = {0};
    pum_named_tensor *inputs = NULL;
    if (as_arguments(tuple, &given)) {
        inputs = PyMem_Calloc(given.count, sizeof *inputs);
        if (!inputs)
            PyErr_NoMemory();
    }
    for (size_t i = 0; inputs && i < given.count; i++) {
        const pum_array *array = &given.items[i].array;
        inputs[i] = (pum_named_tensor){given.items[i].name,
                                       {array->dtype, array->rank, .data = array->data}};
        memcpy(inputs[i].tensor.shape, array->shape, sizeof array->shape);
    }
    *out = (pum_input_set){.inputs = inputs, .input_count = given.count};
    PyMem_Free(given.items);
    return inputs != NULL;
}

static PyObject *compile_sets(pum_device *device, pum_model *model, pum_compile_options options,
                              PyObject *tuple, const char *path)
{
    size_t count = (size_t)PyTuple_Size(tuple);
    pum_input_set *sets = PyMem_Calloc(count, sizeof *sets);
    if (!sets)
        return PyErr_NoMemory();
    options.sets = sets;
    while (
        options.set_count < count &&
        read_set(PyTuple_GetItem(tuple, (Py_ssize_t)options.set_count), &sets[options.set_count]))
        options.set_count++;

    PyObject *result = NULL;
    if (options.set_count == count) {
        pum_error error;
        PyThreadState *thread = enter_library();
        pum_status status = pum_model_compile(device, model, &options, path, &error);
        leave_library(thread);
        result = check_none(status, &error);
    }
    for (size_t i = 0; i < count; i++)
        PyMem_Free((void *)sets[i].inputs);
    PyMem_Free(sets);
    return result;
}

static PyObject *compile_model(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_compile_options options = {sizeof options};
    pum_device *device;
    pum_model *model;
    PyObject *outputs, *sets;
    const char *path;
    int precision, no_fallback;
    if (!PyArg_ParseTuple(args, "O&O&O!O!ipy", as_device, &device, as_model, &model, &PyTuple_Type,
                          &outputs, &PyTuple_Type, &sets, &precision, &no_fallback, &path))
        return NULL;
    const char **names = read_names(outputs, &options.output_count);
    options.outputs = names;
    options.precision = (pum_precision)precision;
    options.no_fallback = no_fallback;
    PyObject *result = names ? compile_sets(device, model, options, sets, path) : NULL;
    PyMem_Free(names);
    return result;
}

PyMethodDef compile_functions[] = {
    {"compile_model", compile_model, METH_VARARGS},
    {0},
};
