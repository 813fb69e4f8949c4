// Threads and locks on POSIX.
#define _GNU_SOURCE
#include "base/thread.h"

#include "base/numbers.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __linux__
// A container may see every core of its host, yet get only a share of their time.
static int64_t limit_to_quota(int64_t cores)
{
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!file)
        return cores;
    char line[64], *rest = line;
    int64_t quota = fgets(line, sizeof line, file) ? strtoll(line, &rest, 10) : 0;
    int64_t period = quota > 0 ? strtoll(rest, NULL, 10) : 0;
    fclose(file);
    return period > 0 ? pum_min(cores, pum_div_up(quota, period)) : cores;
}
#endif

int pum_core_count(void)
{
    int64_t cores = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        cores = CPU_COUNT(&allowed);
    cores = limit_to_quota(cores);
#endif
    return (int)pum_max(cores, 1);
}

struct pum_mutex {
    pthread_mutex_t handle;
};

pum_mutex *pum_mutex_create(void)
{
    pum_mutex *mutex = malloc(sizeof *mutex);
    if (mutex && pthread_mutex_init(&mutex->handle, NULL) == 0)
        return mutex;
    free(mutex);
    return NULL;
}

void pum_mutex_destroy(pum_mutex *mutex)
{
    if (mutex)
        pthread_mutex_destroy(&mutex->handle);
    free(mutex);
}

void pum_mutex_lock(pum_mutex *mutex)
{
    pthread_mutex_lock(&mutex->handle);
}

void pum_mutex_unlock(pum_mutex *mutex)
{
    pthread_mutex_unlock(&mutex->handle);
}

struct pum_condition {
    pthread_cond_t handle;
};

pum_condition *pum_condition_create(void)
{
    pum_condition *condition = malloc(sizeof *condition);
    if (condition && pthread_cond_init(&condition->handle, NULL) == 0)
        return condition;
    free(condition);
    return NULL;
}

void pum_condition_destroy(pum_condition *condition)
{
    if (condition)
        pthread_cond_destroy(&condition->handle);
    free(condition);
}

void pum_condition_wait(pum_condition *condition, pum_mutex *mutex)
{
    pthread_cond_wait(&condition->handle, &mutex->handle);
}

void pum_condition_wake_all(pum_condition *condition)
{
    pthread_cond_broadcast(&condition->handle);
}

void pum_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

struct pum_thread {
    pthread_t handle;
    void (*function)(void *context);
    void *context;
};

static void *enter_thread(void *argument)
{
    const pum_thread *thread = argument;
    thread->function(thread->context);
    return NULL;
}

// Drivers compile shaders on these threads, and macOS, Android and musl give small stacks.
static bool create_thread(pum_thread *thread)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setstacksize(&attributes, (size_t)8 << 20);
    bool created = pthread_create(&thread->handle, &attributes, enter_thread, thread) == 0;
    pthread_attr_destroy(&attributes);
    return created;
}

pum_thread *pum_thread_start(void (*function)(void *context), void *context)
{
    pum_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return NULL;
    *thread = (pum_thread){.function = function, .context = context};
    if (create_thread(thread))
        return thread;
    free(thread);
    return NULL;
}

void pum_thread_join(pum_thread *thread)
{
    if (thread)
        pthread_join(thread->handle, NULL);
    free(thread);
}
