// Lists of names and of arrays, from the tuples that the package makes of them.

#include "native.h"

int as_address(PyObject *object, void *out)
{
    *(void **)out = PyLong_AsVoidPtr(object);
    return !PyErr_Occurred();
}

int as_array(PyObject *object, void *out)
{
    pum_array *array = out;
    PyObject *shape;
    int dtype;
    *array = (pum_array){0};
    if (!PyArg_ParseTuple(object, "iO!O&O&", &dtype, &PyTuple_Type, &shape, as_address,
                          &array->data, as_buffer, &array->buffer))
        return false;
    array->dtype = (pum_dtype)dtype;
    array->rank = (int)PyTuple_Size(shape);  // The library refuses one that is too high.
    for (int axis = 0; axis < array->rank && axis < PUM_MAX_RANK; axis++)
        array->shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
    return !PyErr_Occurred();
}

int as_arguments(PyObject *tuple, void *out)
{
    arguments *self = out;
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count < 0)
        return false;
    *self = (arguments){PyMem_Calloc((size_t)count, sizeof *self->items), (size_t)count};
    if (!self->items)
        return PyErr_NoMemory() != NULL;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "yO&", &self->items[i].name, as_array,
                              &self->items[i].array))
            return false;
    return true;
}

const char **read_names(PyObject *tuple, size_t *count)
{
    *count = (size_t)PyTuple_Size(tuple);
    const char **names = PyMem_Calloc(*count, sizeof *names);
    if (!names)
        PyErr_NoMemory();
    for (size_t i = 0; names && i < *count; i++) {
        if (!as_text(PyTuple_GetItem(tuple, (Py_ssize_t)i), &names[i])) {
            PyMem_Free(names);
            return NULL;
        }
    }
    return names;
}
