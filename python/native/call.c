// What surrounds a call into the library: the GIL, errors and warnings, and a process that forks or
// ends meanwhile.

#include "native.h"

#include <stdatomic.h>

#ifdef HAVE_FORK
#include <pthread.h>
#endif

#define NAP_MICROSECONDS 1000

typedef struct warning {
    struct warning *next;
    char text[];
} warning;

static _Atomic(warning *) warnings;  // The newest comes first.
static atomic_int threads_in_library;
static unsigned generation;

// The GIL -----------------------------------------------------------------------------------------

PyThreadState *enter_library(void)
{
    threads_in_library++;
    return PyEval_SaveThread();
}

// A daemon thread that asks for the GIL after Python has ended never returns, so it is counted out
// before it asks.
void leave_library(PyThreadState *thread)
{
    threads_in_library--;
    PyEval_RestoreThread(thread);
}

PyGILState_STATE enter_python(void)
{
    threads_in_library--;
    return PyGILState_Ensure();
}

void leave_python(PyGILState_STATE state)
{
    threads_in_library++;
    PyGILState_Release(state);
}

// Errors and warnings -----------------------------------------------------------------------------

// The library may hold a lock while it logs, so this must not wait for the GIL.
void keep_warning(void *user, pum_log_level level, const char *message)
{
    (void)user;
    size_t size = strlen(message) + 1;
    warning *newest = level == PUM_LOG_WARNING ? malloc(sizeof *newest + size) : NULL;
    if (!newest)
        return;
    memcpy(newest->text, message, size);
    newest->next = warnings;
    while (!atomic_compare_exchange_weak(&warnings, &newest->next, newest))
        continue;
}

static PyObject *message_object(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

// The oldest first. A filter may make an exception of one, and the rest are then dropped.
static bool issue(warning *newest)
{
    if (!newest)
        return true;
    PyObject *result = issue(newest->next)
                           ? PyObject_CallFunction(hooks.warn, "N", message_object(newest->text))
                           : NULL;
    free(newest);
    Py_XDECREF(result);
    return result != NULL;
}

bool check(pum_status status, const pum_error *error)
{
    // The exception of a signal or a custom op stands, unless the library has found another way.
    if (PyErr_Occurred() && status != PUM_OK)
        return false;
    PyErr_Clear();
    if (warnings && !issue(atomic_exchange(&warnings, NULL)))
        return false;
    if (status == PUM_OK)
        return true;

    PyObject *exception =
        PyObject_CallFunction(hooks.failure, "iN", (int)status, message_object(error->message));
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return false;
}

PyObject *check_none(pum_status status, const pum_error *error)
{
    return check(status, error) ? Py_NewRef(Py_None) : NULL;
}

// The process -------------------------------------------------------------------------------------

unsigned process_generation(void)
{
    return generation;
}

#ifdef HAVE_FORK
static void start_child(void)
{
    generation++;
    threads_in_library = 0;
    forget_jobs();
}
#endif

// Runs once Python has ended, when no thread can enter the library any more. exit() is about to run
// the drivers' destructors, which a daemon thread inside a driver would not survive.
static void wait_for_daemons(void)
{
    cancel_jobs(NULL);
    PyThread_type_lock taken = PyThread_allocate_lock();
    if (!taken)
        return;
    while (threads_in_library > 0)
        PyThread_acquire_lock_timed(taken, NAP_MICROSECONDS, 0);
    PyThread_free_lock(taken);
}

void watch_process(void)
{
#ifdef HAVE_FORK
    pthread_atfork(NULL, NULL, start_child);
#endif
    Py_AtExit(wait_for_daemons);
}
