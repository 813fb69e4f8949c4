// Ends a session's work early: on Ctrl-C, for another thread, and when Python exits.
//
// Python acts on a signal only between two of its own instructions. So while the main thread is in
// the library, SIGINT goes to a handler of ours, which cancels the work and passes the signal on.
// Changing the handler costs more than a small run, so it is left alone for work known to be brief.

#include "native.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#define BRIEF_MS 1.0
#define BRIEF_KINDS 61

typedef struct job {
    struct job *next;
    pum_session *session;
    bool cancelled;
} job;

// Under the GIL. They lie on the heap, since a daemon's stack may be gone when Python exits.
static job *jobs;

static uint64_t brief_kinds[BRIEF_KINDS];  // Each lies at its own remainder.
static unsigned long main_thread;
static bool handles_sigint;
static _Atomic(pum_session *) watched;  // Whoever takes it out may use it.
static atomic_bool handler_is_done;

bool find_main_thread(void)
{
    PyObject *thread = PyObject_CallNoArgs(hooks.main_thread);
    PyObject *ident = thread ? PyObject_GetAttrString(thread, "ident") : NULL;
    main_thread = ident ? PyLong_AsUnsignedLong(ident) : 0;
    Py_XDECREF(ident);
    Py_XDECREF(thread);
    return !PyErr_Occurred();
}

void forget_jobs(void)
{
    jobs = NULL;
    main_thread = PyThread_get_thread_ident();
}

void cancel_jobs(const pum_session *session)
{
    for (job *each = jobs; each; each = each->next) {
        if (!session || each->session == session) {
            each->cancelled = true;
            pum_session_cancel(each->session);
        }
    }
}

static void on_sigint(int number)
{
    PyErr_SetInterruptEx(number);
    pum_session *session = atomic_exchange(&watched, NULL);
    if (session) {
        pum_session_cancel(session);
        handler_is_done = true;
    }
}

// A program with a handler of its own may want the run to finish.
static bool sigint_would_raise(void)
{
    if (handles_sigint || PyThread_get_thread_ident() != main_thread)
        return false;
    PyObject *handler = PyObject_CallFunction(hooks.getsignal, "i", SIGINT);
    Py_XDECREF(handler);
    return handler == hooks.default_int_handler;
}

static PyOS_sighandler_t watch(pum_session *session)
{
    handles_sigint = true;
    handler_is_done = false;
    watched = session;
    return PyOS_setsig(SIGINT, on_sigint);
}

// Tells whether the signal came. Its handler may still be at work on another thread.
static bool unwatch(PyOS_sighandler_t previous)
{
    PyOS_setsig(SIGINT, previous);
    bool came = !atomic_exchange(&watched, NULL);
    while (came && !handler_is_done)
        continue;
    handles_sigint = false;
    return came;
}

static double now_ms(void)
{
    struct timespec now = {0};
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void remove_job(job *self)
{
    job **link = &jobs;
    while (*link && *link != self)
        link = &(*link)->next;
    if (*link)
        *link = self->next;
    free(self);
}

pum_status work_interruptibly(session_work work, pum_session *session, void *context, uint64_t kind,
                              pum_error *error)
{
    job *self = malloc(sizeof *self);
    if (!self) {
        PyErr_NoMemory();
        return PUM_NO_MEMORY;
    }
    *self = (job){jobs, session};
    jobs = self;
    uint64_t *brief = &brief_kinds[kind % BRIEF_KINDS];
    bool watches = *brief != kind && sigint_would_raise();
    PyOS_sighandler_t previous = watches ? watch(session) : NULL;

    PyThreadState *thread = enter_library();
    double start_ms = now_ms();
    pum_status status = work(session, context, error);
    bool was_brief = status == PUM_OK && now_ms() - start_ms < BRIEF_MS;
    leave_library(thread);
    *brief = was_brief ? kind : 0;

    bool cancelled = (watches && unwatch(previous)) || self->cancelled;
    remove_job(self);
    if (!cancelled)
        return status;
    // An order that came too late, or a second one, would strike the next run. So there is one for
    // certain, and this call takes it before it does any work.
    pum_session_cancel(session);
    status = pum_session_prepare(session, error);
    if (!PyErr_Occurred())
        PyErr_CheckSignals();
    return status;
}
