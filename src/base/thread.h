// Threads, locks and a pool for data-parallel loops.
#pragma once

#include "base/error.h"

int pum_core_count(void);  // Those that this process may use; at least 1.

// The create functions return NULL on failure; the destroy functions accept it.
typedef struct pum_mutex pum_mutex;
pum_mutex *pum_mutex_create(void);
void pum_mutex_destroy(pum_mutex *mutex);
void pum_mutex_lock(pum_mutex *mutex);
void pum_mutex_unlock(pum_mutex *mutex);

// Waiting releases `mutex`, which the caller holds, for the while. It may end without a reason.
typedef struct pum_condition pum_condition;
pum_condition *pum_condition_create(void);
void pum_condition_destroy(pum_condition *condition);
void pum_condition_wait(pum_condition *condition, pum_mutex *mutex);
void pum_condition_wake_all(pum_condition *condition);

// For the body of a loop that spins: tells the processor so.
void pum_relax(void);

typedef struct pum_thread pum_thread;
pum_thread *pum_thread_start(void (*function)(void *context), void *context);
void pum_thread_join(pum_thread *thread);  // Accepts NULL.

// A pool of `threads` workers, counting the caller of pum_pool_run(). They start at first use.
typedef struct pum_pool pum_pool;
pum_pool *pum_pool_create(int threads);
void pum_pool_destroy(pum_pool *pool);
int pum_pool_size(const pum_pool *pool);  // 1 for NULL.

// `worker` is below pum_pool_size(), and no two tasks of one loop run with the same at once.
typedef void (*pum_task_fn)(void *context, int64_t index, int worker);

// Runs `task` for every index below `count` and returns when all are done. With a NULL pool, or one
// that another thread is using, the caller does all the work. Never fails.
void pum_pool_run(pum_pool *pool, int64_t count, pum_task_fn task, void *context);

// memcpy() with the pool's help where that pays: one core moves a fraction of what memory can.
void pum_pool_copy(pum_pool *pool, void *to, const void *from, size_t size);
