// Custom ops that are Python functions. Each is called as function(inputs, attributes) and gives a
// list of arrays. To learn their shapes, it is called on zeros.

#include "native.h"

static PyObject *attribute_object(const pum_attribute *attribute)
{
    if (attribute->text)
        return Py_BuildValue("NN", text_object(attribute->name), text_object(attribute->text));
    PyObject *numbers = PyList_New(0);
    for (size_t i = 0; numbers && i < attribute->count; i++)
        append(&numbers, PyFloat_FromDouble(attribute->numbers[i]));
    return numbers ? Py_BuildValue("NN", text_object(attribute->name), numbers) : NULL;
}

static PyObject *compute(PyObject *function, const pum_op_call *call)
{
    PyObject *inputs = PyList_New(0);
    for (size_t i = 0; inputs && i < call->input_count; i++)
        append(&inputs, make_array(&call->inputs[i]));
    PyObject *attributes = inputs ? PyList_New(0) : NULL;
    for (size_t i = 0; attributes && i < call->attribute_count; i++)
        append(&attributes, attribute_object(&call->attributes[i]));
    PyObject *results =
        attributes ? PyObject_CallFunctionObjArgs(function, inputs, attributes, NULL) : NULL;
    Py_XDECREF(attributes);
    Py_XDECREF(inputs);
    return results;
}

static bool same_shape(const pum_tensor *a, const pum_tensor *b)
{
    return a->rank == b->rank && !memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape);
}

// The reason why a result does not do, or NULL.
static const char *take_result(PyObject *result, const pum_op_call *call, size_t index, bool infers)
{
    pum_tensor *output = &call->outputs[index], given;
    PyObject *holder =
        read_tensor(result, infers ? ANY_DTYPE : (int)output->dtype, Py_None, &given);
    if (!holder)
        return "it gave something other than an array of the same type as before";
    const char *fault = NULL;
    if (infers) {
        *output = given;
        output->data = NULL;
    } else if (!same_shape(output, &given)) {
        fault = "the shapes of its results must depend only on the shapes of its inputs";
    } else if (tensor_bytes(output) > 0) {
        memcpy(call->output_data[index], given.data, tensor_bytes(output));
    }
    Py_DECREF(holder);
    return fault;
}

// An exception stays set, so that on the caller's own thread check() passes it on.
static pum_status call_op(PyObject *function, const pum_op_call *call, bool infers,
                          pum_error *error)
{
    PyGILState_STATE state = enter_python();
    PyErr_Clear();
    PyObject *results = compute(function, call);
    const char *fault = results ? NULL : "it raised an exception";
    if (results && PyList_Size(results) != (Py_ssize_t)call->output_count)
        fault = "it must give one array for each output of the node";
    for (size_t i = 0; !fault && i < call->output_count; i++)
        fault = take_result(PyList_GetItem(results, (Py_ssize_t)i), call, i, infers);
    Py_XDECREF(results);
    leave_python(state);
    if (fault)
        snprintf(error->message, sizeof error->message, "%s", fault);
    return fault ? PUM_BAD_ARGUMENT : PUM_OK;
}

static pum_status infer(void *function, const pum_op_call *call, pum_error *error)
{
    return call_op(function, call, true, error);
}

static pum_status run(void *function, const pum_op_call *call, pum_error *error)
{
    return call_op(function, call, false, error);
}

pum_custom_op *read_custom_ops(PyObject *tuple, size_t *count)
{
    *count = (size_t)PyTuple_Size(tuple);
    pum_custom_op *ops = PyMem_Calloc(*count, sizeof *ops);
    if (!ops)
        PyErr_NoMemory();
    for (size_t i = 0; ops && i < *count; i++) {
        PyObject *function;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, (Py_ssize_t)i), "yO", &ops[i].type,
                              &function)) {
            PyMem_Free(ops);
            return NULL;
        }
        ops[i] = (pum_custom_op){ops[i].type, infer, run, function};
    }
    return ops;
}
