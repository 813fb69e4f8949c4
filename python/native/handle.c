// A handle is a capsule that owns one of the library's objects. Nothing closes it: a call holds a
// reference to its arguments, so no thread can release what another is using.

#include "native.h"

typedef struct handle {
    handle_kind kind;
    void *object;
    PyObject *kept;
    unsigned generation;
} handle;

static const char *const names[] = {
    [DEVICE] = "pumice device",     [MODEL] = "pumice model",   [SESSION] = "pumice session",
    [SHADER] = "pumice kernel",     [BUFFER] = "pumice buffer", [LIST] = "pumice command list",
    [UPSCALER] = "pumice upscaler",
};

static void release(handle_kind kind, void *object)
{
    PyThreadState *thread = enter_library();
    switch (kind) {
    case DEVICE:
        pum_device_release(object);
        break;
    case MODEL:
        pum_model_release(object);
        break;
    case SESSION:
        pum_session_release(object);
        break;
    case SHADER:
        pum_shader_release(object);
        break;
    case BUFFER:
        pum_buffer_release(object);
        break;
    case LIST:
        pum_list_release(object);
        break;
    case UPSCALER:
        pum_upscaler_release(object);
        break;
    }
    leave_library(thread);
}

// A forked child has neither the threads of a device nor its connection to the driver. It can
// neither use nor release what stands on one.
static bool is_inherited(const handle *self)
{
    return self->kind != MODEL && self->generation != process_generation();
}

static void destroy(PyObject *capsule)
{
    handle *self = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
    if (!is_inherited(self))
        release(self->kind, self->object);
    Py_XDECREF(self->kept);
    PyMem_Free(self);
}

PyObject *check_handle(pum_status status, const pum_error *error, handle_kind kind, void *object,
                       PyObject *kept)
{
    handle *self = NULL;
    PyObject *capsule = NULL;
    if (check(status, error)) {
        self = PyMem_Malloc(sizeof *self);
        capsule = self ? PyCapsule_New(self, names[kind], destroy) : PyErr_NoMemory();
    }
    if (self && capsule) {
        *self = (handle){kind, object, Py_XNewRef(kept), process_generation()};
        return capsule;
    }
    PyMem_Free(self);
    release(kind, object);
    return NULL;
}

static int unwrap(PyObject *object, handle_kind kind, void **out)
{
    *out = NULL;
    if (object == Py_None)
        return true;
    const handle *self = PyCapsule_GetPointer(object, names[kind]);
    if (!self)
        return false;
    if (is_inherited(self)) {
        pum_error error = {PUM_DEVICE_ERROR};
        snprintf(error.message, sizeof error.message,
                 "this %s was made before the process forked; make it again here", names[kind]);
        return check(error.status, &error);
    }
    *out = self->object;
    return true;
}

#define CONVERTER(name, kind)                                                                      \
    int name(PyObject *object, void *out)                                                          \
    {                                                                                              \
        return unwrap(object, kind, out);                                                          \
    }

CONVERTER(as_device, DEVICE)
CONVERTER(as_model, MODEL)
CONVERTER(as_session, SESSION)
CONVERTER(as_shader, SHADER)
CONVERTER(as_buffer, BUFFER)
CONVERTER(as_list, LIST)
CONVERTER(as_upscaler, UPSCALER)
