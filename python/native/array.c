// NumPy's arrays as tensors, and back. They are read through __array_struct__, since the limited
// API of Python 3.10 has no buffer protocol.

#include "native.h"

// A copy of this size takes longer than letting go of the GIL.
#define LARGE_COPY ((size_t)1 << 18)

// NumPy's PyArrayInterface.
typedef struct array_view {
    int two, rank;
    char kind;
    int item_size, flags;
    intptr_t *shape, *strides;
    void *data;
} array_view;

enum { ROW_MAJOR = 0x1, ALIGNED = 0x100, HOST_BYTE_ORDER = 0x200 };

// NumPy's letter for each type that needs no closer look. It has none for bfloat16, and its bools
// may hold any byte.
static const char kinds[] = {
    [PUM_FLOAT16] = 'f', [PUM_FLOAT32] = 'f', [PUM_FLOAT64] = 'f', [PUM_INT8] = 'i',
    [PUM_INT16] = 'i',   [PUM_INT32] = 'i',   [PUM_INT64] = 'i',   [PUM_UINT8] = 'u',
    [PUM_UINT16] = 'u',  [PUM_UINT32] = 'u',  [PUM_UINT64] = 'u',
};

// Gives the capsule that holds the view, and with it the array.
static PyObject *view_array(PyObject *array, const array_view **out)
{
    static PyObject *attribute;
    if (!attribute)
        attribute = PyUnicode_InternFromString("__array_struct__");
    PyObject *capsule = attribute ? PyObject_GetAttr(array, attribute) : NULL;
    *out = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    if (!*out)
        Py_CLEAR(capsule);
    return capsule;
}

static bool is_ready(const array_view *view, int dtype)
{
    const int plain = ROW_MAJOR | ALIGNED | HOST_BYTE_ORDER;
    return (size_t)dtype < sizeof kinds && view->kind == kinds[dtype] &&
           (size_t)view->item_size == pum_dtype_size((pum_dtype)dtype) &&
           (view->flags & plain) == plain && view->rank <= PUM_MAX_RANK;
}

// convert() refuses a rank beyond PUM_MAX_RANK.
static PyObject *view_converted(PyObject *value, int *dtype, PyObject *name, const array_view **out)
{
    PyObject *pair = PyObject_CallFunction(hooks.convert, "OiO", value, *dtype, name);
    PyObject *array, *capsule = NULL;
    if (pair && PyArg_ParseTuple(pair, "Oi", &array, dtype))
        capsule = view_array(array, out);
    Py_XDECREF(pair);
    return capsule;
}

PyObject *read_tensor(PyObject *value, int dtype, PyObject *name, pum_tensor *out)
{
    const array_view *view = NULL;
    PyObject *capsule = NULL;
    if ((PyObject *)Py_TYPE(value) == hooks.ndarray) {
        capsule = view_array(value, &view);
        if (!capsule)
            return NULL;
    }
    if (!capsule || !is_ready(view, dtype)) {
        Py_XDECREF(capsule);
        capsule = view_converted(value, &dtype, name, &view);
        if (!capsule)
            return NULL;
    }
    *out = (pum_tensor){(pum_dtype)dtype, view->rank, .data = view->data};
    for (int axis = 0; axis < view->rank; axis++)
        out->shape[axis] = view->shape[axis];
    return capsule;
}

PyObject *shape_object(const int64_t *shape, int rank)
{
    PyObject *tuple = PyTuple_New(rank);
    for (int axis = 0; tuple && axis < rank; axis++) {
        PyObject *size = PyLong_FromLongLong(shape[axis]);
        if (!size || PyTuple_SetItem(tuple, axis, size) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

size_t tensor_bytes(const pum_tensor *tensor)
{
    size_t bytes = pum_dtype_size(tensor->dtype);
    for (int axis = 0; axis < tensor->rank; axis++)
        bytes *= (size_t)tensor->shape[axis];
    return bytes;
}

static PyObject *empty_like(const pum_tensor *tensor)
{
    PyObject *code = PyLong_FromLong(tensor->dtype);
    PyObject *dtype = code ? PyObject_GetItem(hooks.dtypes, code) : NULL;
    PyObject *shape = dtype ? shape_object(tensor->shape, tensor->rank) : NULL;
    PyObject *array = shape ? PyObject_CallFunctionObjArgs(hooks.empty, shape, dtype, NULL) : NULL;
    Py_XDECREF(shape);
    Py_XDECREF(dtype);
    Py_XDECREF(code);
    return array;
}

PyObject *make_array(const pum_tensor *tensor)
{
    const array_view *view;
    PyObject *array = empty_like(tensor);
    PyObject *capsule = array ? view_array(array, &view) : NULL;
    if (!capsule) {
        Py_XDECREF(array);
        return NULL;
    }
    size_t bytes = tensor_bytes(tensor);
    PyThreadState *thread = bytes >= LARGE_COPY ? enter_library() : NULL;
    if (tensor->data)
        memcpy(view->data, tensor->data, bytes);
    else
        memset(view->data, 0, bytes);
    if (thread)
        leave_library(thread);
    Py_DECREF(capsule);
    return array;
}
