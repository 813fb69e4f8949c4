// pumice._native: the C interface as plain functions over opaque handles. It is private to the
// package, which checks what users give it and keeps two threads out of one session.
//
// It uses only the limited API of Python 3.10 and no header of NumPy's, so one build serves every
// later version of both. As in Python's own API, NULL and false mean that an exception is set.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <pumice/compute.h>
#include <pumice/upscale.h>

// module.c ----------------------------------------------------------------------------------------

// What the extension asks of the package's Python, and of the standard library.
typedef struct package_hooks {
    PyObject *failure, *warn;                      // _errors.py
    PyObject *ndarray, *empty, *dtypes, *convert;  // _arrays.py
    PyObject *main_thread, *getsignal, *default_int_handler;
} package_hooks;

extern package_hooks hooks;
extern PyMethodDef device_functions[], model_functions[], session_functions[], run_functions[],
    compile_functions[], compute_functions[], upscale_functions[];

// A str that keeps any bytes that are not UTF-8, or None for NULL.
PyObject *text_object(const char *text);

// For "O&": bytes, or None for NULL, as a `const char *`.
int as_text(PyObject *object, void *out);

// Takes over `item`. If that is NULL or cannot be added, the list is dropped and set to NULL.
void append(PyObject **list, PyObject *item);

// call.c ------------------------------------------------------------------------------------------

// Any call into the library that may take time stands between these two, which let go of the GIL.
PyThreadState *enter_library(void);
void leave_library(PyThreadState *thread);

// The reverse, for a callback. It may run on any thread.
PyGILState_STATE enter_python(void);
void leave_python(PyGILState_STATE state);

// The devices' log. Its warnings wait for the next check().
void keep_warning(void *user, pum_log_level level, const char *message);

// Turns a status into an exception, and what has been logged into Python's warnings.
bool check(pum_status status, const pum_error *error);
PyObject *check_none(pum_status status, const pum_error *error);

// Counts the forks between the process that loaded the extension and this one.
unsigned process_generation(void);

void watch_process(void);

// interrupt.c -------------------------------------------------------------------------------------

typedef pum_status (*session_work)(pum_session *session, void *context, pum_error *error);

// Does the work without the GIL, as a job that can be cancelled. Its status goes to check().
// Jobs of one `kind` are expected to take about as long as each other.
pum_status work_interruptibly(session_work work, pum_session *session, void *context, uint64_t kind,
                              pum_error *error);

// The job of `session` if it has one, or with NULL all.
void cancel_jobs(const pum_session *session);

// For the extension as it loads, and for a forked child.
bool find_main_thread(void);
void forget_jobs(void);

// handle.c ----------------------------------------------------------------------------------------

typedef enum handle_kind { DEVICE, MODEL, SESSION, SHADER, BUFFER, LIST, UPSCALER } handle_kind;

// Checks the call that was to make `object`, and gives a handle that owns it. `kept` may be NULL,
// and lives as long as the object.
PyObject *check_handle(pum_status status, const pum_error *error, handle_kind kind, void *object,
                       PyObject *kept);

// For "O&": a handle as the pointer that it owns, or None as NULL.
int as_device(PyObject *object, void *out);
int as_model(PyObject *object, void *out);
int as_session(PyObject *object, void *out);
int as_shader(PyObject *object, void *out);
int as_buffer(PyObject *object, void *out);
int as_list(PyObject *object, void *out);
int as_upscaler(PyObject *object, void *out);

// array.c -----------------------------------------------------------------------------------------

#define ANY_DTYPE (-1)

// Describes `value` as a tensor of `dtype`, after converting it if need be; `name` is for messages.
// Gives an object that keeps the data alive.
PyObject *read_tensor(PyObject *value, int dtype, PyObject *name, pum_tensor *out);

// A NumPy array with a copy of the data, or with zeros if there is none.
PyObject *make_array(const pum_tensor *tensor);

PyObject *shape_object(const int64_t *shape, int rank);
size_t tensor_bytes(const pum_tensor *tensor);

// arguments.c -------------------------------------------------------------------------------------

typedef struct arguments {
    pum_argument *items;
    size_t count;
} arguments;

// For "O&". Host memory arrives as an address, which the package keeps valid.
int as_address(PyObject *object, void *out);
// From (dtype, shape, address, buffer) to a pum_array.
int as_array(PyObject *object, void *out);
// From a tuple of (name, array). Free the items with PyMem_Free(), even after a failure.
int as_arguments(PyObject *tuple, void *out);

// The names in a tuple of bytes. Free the list with PyMem_Free().
const char **read_names(PyObject *tuple, size_t *count);

// ops.c -------------------------------------------------------------------------------------------

// The ops of a tuple of (type, function), which they borrow. Free them with PyMem_Free().
pum_custom_op *read_custom_ops(PyObject *tuple, size_t *count);
