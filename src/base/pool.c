// The pool of thread.h. The caller posts a loop and works on it; helpers join in while it is open,
// and everyone draws indices from one counter. The caller waits only for helpers that have joined,
// so one that is slow to wake, or could not be started, costs nothing.
#include "base/clock.h"
#include "base/thread.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// Loops tend to follow each other closely, and waking a thread takes about this long.
#define SPIN_MS 0.1
// Less than this is copied before sleeping workers could wake.
#define LEAST_SHARED_COPY ((size_t)1 << 20)
#define COPY_PIECE ((size_t)1 << 17)

typedef struct loop {
    pum_task_fn task;
    void *context;
    int64_t count;
    _Atomic int64_t next;
} loop;

typedef struct helper {
    pum_pool *pool;
    pum_thread *thread;
} helper;

// The fields below `lock` change only under it. The atomic ones are also read while spinning.
struct pum_pool {
    int size;
    atomic_bool in_use;
    bool started;

    pum_mutex *lock;
    pum_condition *posted, *left;
    loop *open;
    bool stopping;
    atomic_uint posts;  // Loops so far, and the order to stop.
    atomic_uint busy;   // Helpers inside a loop.

    helper helpers[];  // By worker. The first stands for the caller, and is unused.
};

static void work_on(loop *work, int worker)
{
    for (int64_t index; (index = atomic_fetch_add(&work->next, 1)) < work->count;)
        work->task(work->context, index, worker);
}

static bool keep_spinning(double since_ms)
{
    pum_relax();
    return pum_clock_ms() - since_ms < SPIN_MS;
}

// Waits for a loop after the one numbered `*seen`, and joins it. NULL means stop.
static loop *join_next_loop(pum_pool *pool, unsigned *seen)
{
    double since_ms = pum_clock_ms();
    while (pool->posts == *seen && keep_spinning(since_ms))
        continue;

    pum_mutex_lock(pool->lock);
    while (!pool->stopping && (pool->posts == *seen || !pool->open))
        pum_condition_wait(pool->posted, pool->lock);
    *seen = pool->posts;
    loop *work = pool->open;
    if (work)
        pool->busy++;
    pum_mutex_unlock(pool->lock);
    return work;
}

static void help(void *context)
{
    const helper *self = context;
    pum_pool *pool = self->pool;
    unsigned seen = 0;
    for (loop *work; (work = join_next_loop(pool, &seen));) {
        work_on(work, (int)(self - pool->helpers));
        pum_mutex_lock(pool->lock);
        if (--pool->busy == 0)
            pum_condition_wake_all(pool->left);
        pum_mutex_unlock(pool->lock);
    }
}

static void start_helpers(pum_pool *pool)
{
    pool->started = true;
    for (int i = 1; i < pool->size; i++) {
        pool->helpers[i].pool = pool;
        pool->helpers[i].thread = pum_thread_start(help, &pool->helpers[i]);
    }
}

// NULL `work` is the order to stop.
static void post(pum_pool *pool, loop *work)
{
    pum_mutex_lock(pool->lock);
    pool->open = work;
    pool->stopping = !work;
    pool->posts++;
    pum_mutex_unlock(pool->lock);
    pum_condition_wake_all(pool->posted);
}

static void close_loop(pum_pool *pool)
{
    double since_ms = pum_clock_ms();
    while (pool->busy && keep_spinning(since_ms))
        continue;

    pum_mutex_lock(pool->lock);
    pool->open = NULL;
    while (pool->busy)
        pum_condition_wait(pool->left, pool->lock);
    pum_mutex_unlock(pool->lock);
}

pum_pool *pum_pool_create(int threads)
{
    int size = threads > 1 ? threads : 1;
    pum_pool *pool = calloc(1, sizeof *pool + (size_t)size * sizeof(helper));
    if (!pool)
        return NULL;
    pool->size = size;
    pool->lock = pum_mutex_create();
    pool->posted = pum_condition_create();
    pool->left = pum_condition_create();
    if (pool->lock && pool->posted && pool->left)
        return pool;
    pum_pool_destroy(pool);
    return NULL;
}

void pum_pool_destroy(pum_pool *pool)
{
    if (!pool)
        return;
    if (pool->started)
        post(pool, NULL);
    for (int i = 1; i < pool->size; i++)
        pum_thread_join(pool->helpers[i].thread);
    pum_condition_destroy(pool->left);
    pum_condition_destroy(pool->posted);
    pum_mutex_destroy(pool->lock);
    free(pool);
}

int pum_pool_size(const pum_pool *pool)
{
    return pool ? pool->size : 1;
}

void pum_pool_run(pum_pool *pool, int64_t count, pum_task_fn task, void *context)
{
    if (count < 2 || pum_pool_size(pool) < 2 || atomic_exchange(&pool->in_use, true)) {
        for (int64_t index = 0; index < count; index++)
            task(context, index, 0);
        return;
    }
    if (!pool->started)
        start_helpers(pool);
    loop work = {.task = task, .context = context, .count = count};
    post(pool, &work);
    work_on(&work, 0);
    close_loop(pool);
    pool->in_use = false;
}

typedef struct copying {
    char *to;
    const char *from;
    size_t size;
} copying;

static void copy_piece(void *context, int64_t index, int worker)
{
    (void)worker;
    const copying *c = context;
    size_t start = (size_t)index * COPY_PIECE, left = c->size - start;
    memcpy(c->to + start, c->from + start, left < COPY_PIECE ? left : COPY_PIECE);
}

void pum_pool_copy(pum_pool *pool, void *to, const void *from, size_t size)
{
    if (size < LEAST_SHARED_COPY)
        memcpy(to, from, size);
    else
        pum_pool_run(pool, (int64_t)((size + COPY_PIECE - 1) / COPY_PIECE), copy_piece,
                     &(copying){to, from, size});
}
