// A run is one call from Python, which binds the inputs, computes, copies the outputs and unbinds
// again. So the library never keeps a pointer into an array.

#include "native.h"

typedef struct binding {
    PyObject *port, *holder;  // They keep `name` and the data alive.
    const char *name;
    int linked;
    pum_tensor tensor;
} binding;

// `ports` gives (the name as bytes, the type, whether it is linked) for a name.
static bool bind_value(pum_session *session, PyObject *ports, PyObject *name, PyObject *value,
                       binding *out)
{
    int dtype;
    out->port = PyObject_GetItem(ports, name);
    if (!out->port || !PyArg_ParseTuple(out->port, "yip", &out->name, &dtype, &out->linked))
        return false;
    out->holder = read_tensor(value, dtype, name, &out->tensor);
    pum_error error;
    return out->holder &&
           check(pum_session_set_input(session, out->name, &out->tensor, &error), &error);
}

// A run that succeeds has bound each linked input to its output.
static void unbind_value(pum_session *session, binding *self, bool has_run)
{
    if (self->holder && !(self->linked && has_run))
        (void)pum_session_set_input(session, self->name, NULL, NULL);
    Py_XDECREF(self->holder);
    Py_XDECREF(self->port);
}

static pum_status run_work(pum_session *session, void *Py_UNUSED(context), pum_error *error)
{
    return pum_session_run(session, error);
}

// A hash of all that decides how long the work takes, other than data.
static uint64_t kind_of_job(session_work work, const pum_session *session, const binding *bindings,
                            Py_ssize_t count)
{
    const uint64_t prime = 0x100000001b3;
    uint64_t hash = (uintptr_t)work * prime ^ (uintptr_t)session;
    for (Py_ssize_t i = 0; i < count; i++)
        for (int axis = 0; axis < bindings[i].tensor.rank; axis++)
            hash = hash * prime ^ (uint64_t)bindings[i].tensor.shape[axis];
    return hash;
}

// Does `work` with the values of the dict `feed` bound. `finish`, unless NULL, makes the result.
static PyObject *with_feed(pum_session *session, PyObject *ports, PyObject *feed, session_work work,
                           PyObject *(*finish)(const pum_session *, void *), void *context)
{
    Py_ssize_t count = PyDict_Size(feed), position = 0;
    binding *bindings = count < 0 ? NULL : PyMem_Calloc((size_t)count, sizeof *bindings);
    if (!bindings)
        return count < 0 ? NULL : PyErr_NoMemory();
    bool bound = true;
    PyObject *name, *value, *result = NULL;
    for (Py_ssize_t i = 0; bound && i < count && PyDict_Next(feed, &position, &name, &value); i++)
        bound = bind_value(session, ports, name, value, &bindings[i]);

    pum_error error;
    uint64_t kind = kind_of_job(work, session, bindings, count);
    pum_status status =
        bound ? work_interruptibly(work, session, context, kind, &error) : PUM_BAD_INPUT;
    if (bound && check(status, &error))
        result = finish ? finish(session, context) : Py_NewRef(Py_None);
    for (Py_ssize_t i = 0; i < count; i++)
        unbind_value(session, &bindings[i], work == run_work && status == PUM_OK);
    PyMem_Free(bindings);
    return result;
}

static PyObject *copy_output(const pum_session *session, PyObject *index)
{
    pum_error error;
    pum_tensor tensor;
    pum_status status = pum_session_get_output(session, PyLong_AsSize_t(index), &error, &tensor);
    return check(status, &error) ? make_array(&tensor) : NULL;
}

static PyObject *copy_outputs(const pum_session *session, void *indices)
{
    PyObject *list = PyList_New(0);
    for (Py_ssize_t i = 0; list && i < PyTuple_Size(indices); i++)
        append(&list, copy_output(session, PyTuple_GetItem(indices, i)));
    return list;
}

// Gives the outputs that the tuple `wanted` numbers.
static PyObject *run(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_session *session;
    PyObject *ports, *feed, *wanted;
    if (!PyArg_ParseTuple(args, "O&OOO!", as_session, &session, &ports, &feed, &PyTuple_Type,
                          &wanted))
        return NULL;
    return with_feed(session, ports, feed, run_work, copy_outputs, wanted);
}

static pum_status prepare_work(pum_session *session, void *Py_UNUSED(context), pum_error *error)
{
    return pum_session_prepare(session, error);
}

static PyObject *prepare(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_session *session;
    PyObject *ports, *feed;
    if (!PyArg_ParseTuple(args, "O&OO", as_session, &session, &ports, &feed))
        return NULL;
    return with_feed(session, ports, feed, prepare_work, NULL, NULL);
}

static bool keep_value(void *user, const pum_dumped_value *value)
{
    PyObject **list = user;
    if (value->missing)
        return true;
    PyGILState_STATE state = enter_python();
    append(list, Py_BuildValue("NN", text_object(value->info->name), make_array(&value->tensor)));
    leave_python(state);
    return *list != NULL;
}

static pum_status dump_work(pum_session *session, void *list, pum_error *error)
{
    pum_status status = pum_session_dump(session, keep_value, list, error);
    return *(PyObject **)list ? status : PUM_NO_MEMORY;  // With the exception that lost it.
}

// Gives (name, array) for every value that the feed leads to.
static PyObject *dump(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_session *session;
    PyObject *ports, *feed;
    if (!PyArg_ParseTuple(args, "O&OO", as_session, &session, &ports, &feed))
        return NULL;
    PyObject *list = PyList_New(0);
    PyObject *done = list ? with_feed(session, ports, feed, dump_work, NULL, &list) : NULL;
    if (!done)
        Py_CLEAR(list);
    Py_XDECREF(done);
    return list;
}

static PyObject *cancel(PyObject *Py_UNUSED(module), PyObject *handle)
{
    pum_session *session;
    if (!as_session(handle, &session))
        return NULL;
    cancel_jobs(session);
    return Py_NewRef(Py_None);
}

PyMethodDef run_functions[] = {
    {"run", run, METH_VARARGS},
    {"prepare", prepare, METH_VARARGS},
    {"dump", dump, METH_VARARGS},
    {"cancel", cancel, METH_O},
    {0},
};
