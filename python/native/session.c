// Making sessions, and looking inside them.

#include "native.h"

static PyObject *create_session(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_session_options options = {sizeof options};
    pum_device *device;
    pum_model *model;
    PyObject *outputs;
    int precision, no_fallback, profile, exact_sizes;
    if (!PyArg_ParseTuple(args, "O&O&O!O&ippp", as_device, &device, as_model, &model, &PyTuple_Type,
                          &outputs, as_session, &options.share_state, &precision, &no_fallback,
                          &profile, &exact_sizes))
        return NULL;
    const char **names = read_names(outputs, &options.output_count);
    if (!names)
        return NULL;
    options.outputs = names;
    options.precision = (pum_precision)precision;
    options.no_fallback = no_fallback;
    options.profile = profile;
    options.exact_sizes = exact_sizes;

    pum_error error;
    pum_session *session;
    pum_status status = pum_session_create(device, model, &options, &error, &session);
    PyMem_Free(names);
    return check_handle(status, &error, SESSION, session, args);
}

static PyObject *link_output(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_session *session;
    const char *output, *input;
    if (!PyArg_ParseTuple(args, "O&yy", as_session, &session, &output, &input))
        return NULL;
    pum_error error;
    return check_none(pum_session_link(session, output, input, &error), &error);
}

static PyObject *unbind_input(PyObject *Py_UNUSED(module), PyObject *args)
{
    pum_session *session;
    const char *name;
    if (!PyArg_ParseTuple(args, "O&y", as_session, &session, &name))
        return NULL;
    pum_error error;
    return check_none(pum_session_set_input(session, name, NULL, &error), &error);
}

static PyObject *reset(PyObject *Py_UNUSED(module), PyObject *handle)
{
    pum_session *session;
    if (!as_session(handle, &session))
        return NULL;
    pum_error error;
    PyThreadState *thread = enter_library();
    pum_status status = pum_session_reset(session, &error);
    leave_library(thread);
    return check_none(status, &error);
}

static PyObject *step_object(const pum_step_info *step)
{
    return Py_BuildValue("iNNKKdd", (int)step->kind, text_object(step->kernel),
                         text_object(step->nodes), (unsigned long long)step->flops,
                         (unsigned long long)step->bytes, step->start_ms, step->time_ms);
}

static PyObject *describe_plan(PyObject *Py_UNUSED(module), PyObject *handle)
{
    pum_session *session;
    if (!as_session(handle, &session))
        return NULL;
    const pum_plan_info *plan = pum_session_get_plan(session);
    if (!plan)
        return Py_NewRef(Py_None);
    PyObject *steps = PyList_New(0);
    for (size_t i = 0; steps && i < plan->step_count; i++)
        append(&steps, step_object(pum_session_get_step(session, i)));
    return Py_BuildValue("iN(nnnnnnK)", (int)plan->precision, steps, (Py_ssize_t)plan->dispatches,
                         (Py_ssize_t)plan->barriers, (Py_ssize_t)plan->cpu_ops,
                         (Py_ssize_t)plan->pipelines, (Py_ssize_t)plan->pipelines_compiled,
                         (Py_ssize_t)plan->weights_packed, (unsigned long long)plan->device_bytes);
}

static PyObject *get_trace(PyObject *Py_UNUSED(module), PyObject *handle)
{
    pum_session *session;
    if (!as_session(handle, &session))
        return NULL;
    pum_error error;
    const char *text;
    return check(pum_session_get_trace(session, &error, &text), &error) ? text_object(text) : NULL;
}

PyMethodDef session_functions[] = {
    {"create_session", create_session, METH_VARARGS},
    {"link_output", link_output, METH_VARARGS},
    {"unbind_input", unbind_input, METH_VARARGS},
    {"reset", reset, METH_O},
    {"describe_plan", describe_plan, METH_O},
    {"get_trace", get_trace, METH_O},
    {0},
};
