// Threads and locks on Windows.
#include "base/thread.h"

#include "base/windows/wide.h"

#include <process.h>
#include <stdlib.h>

// As on Linux, since drivers compile shaders on these threads.
enum { STACK_BYTES = 8 << 20 };

int pum_core_count(void)
{
    // The mask is empty if the process has threads in several groups of 64 cores.
    DWORD_PTR allowed, all;
    if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed)
        return __builtin_popcountll(allowed);
    DWORD cores = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return cores ? (int)cores : 1;
}

// Zeros are the initial state of both, and neither holds anything to free.
struct pum_mutex {
    SRWLOCK handle;
};

struct pum_condition {
    CONDITION_VARIABLE handle;
};

pum_mutex *pum_mutex_create(void)
{
    return calloc(1, sizeof(pum_mutex));
}

void pum_mutex_destroy(pum_mutex *mutex)
{
    free(mutex);
}

void pum_mutex_lock(pum_mutex *mutex)
{
    AcquireSRWLockExclusive(&mutex->handle);
}

void pum_mutex_unlock(pum_mutex *mutex)
{
    ReleaseSRWLockExclusive(&mutex->handle);
}

pum_condition *pum_condition_create(void)
{
    return calloc(1, sizeof(pum_condition));
}

void pum_condition_destroy(pum_condition *condition)
{
    free(condition);
}

void pum_condition_wait(pum_condition *condition, pum_mutex *mutex)
{
    SleepConditionVariableSRW(&condition->handle, &mutex->handle, INFINITE, 0);
}

void pum_condition_wake_all(pum_condition *condition)
{
    WakeAllConditionVariable(&condition->handle);
}

void pum_relax(void)
{
    YieldProcessor();
}

struct pum_thread {
    HANDLE handle;
    void (*function)(void *context);
    void *context;
};

static unsigned __stdcall enter_thread(void *argument)
{
    const pum_thread *thread = argument;
    thread->function(thread->context);
    return 0;
}

pum_thread *pum_thread_start(void (*function)(void *context), void *context)
{
    pum_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return NULL;
    *thread = (pum_thread){.function = function, .context = context};
    thread->handle = (HANDLE)_beginthreadex(NULL, STACK_BYTES, enter_thread, thread,
                                            STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (thread->handle)
        return thread;
    free(thread);
    return NULL;
}

void pum_thread_join(pum_thread *thread)
{
    if (thread) {
        WaitForSingleObject(thread->handle, INFINITE);
        CloseHandle(thread->handle);
    }
    free(thread);
}
