// The pool of threads. Tasks only count, since cmocka's checks belong to the main thread.
#include "test.h"

#include "base/thread.h"

#include <stdatomic.h>

enum { WORKERS = 4, MAX_TASKS = 64 };

typedef struct tally {
    pum_pool *pool;
    int runs[MAX_TASKS];
    atomic_bool working[WORKERS];
    atomic_int faults;
} tally;

static void count_run(void *context, int64_t index, int worker)
{
    tally *counts = context;
    if (worker >= pum_pool_size(counts->pool) || atomic_exchange(&counts->working[worker], true)) {
        counts->faults++;
        return;
    }
    counts->runs[index]++;
    counts->working[worker] = false;
}

static void run_many_loops(void *context)
{
    tally *counts = context;
    for (int loop = 0; loop < 2000; loop++) {
        int count = loop % MAX_TASKS;
        memset(counts->runs, 0, sizeof counts->runs);
        pum_pool_run(counts->pool, count, count_run, counts);
        for (int i = 0; i < MAX_TASKS; i++)
            counts->faults += counts->runs[i] != (i < count);
    }
}

static void every_index_runs_once(void **state)
{
    (void)state;
    for (int threads = 0; threads <= WORKERS; threads++) {
        tally counts = {.pool = threads ? pum_pool_create(threads) : NULL};
        assert_int_equal(pum_pool_size(counts.pool), threads ? threads : 1);
        run_many_loops(&counts);
        pum_pool_destroy(counts.pool);
        assert_int_equal(counts.faults, 0);
    }
}

static void threads_can_share_a_pool(void **state)
{
    (void)state;
    pum_pool *pool = pum_pool_create(WORKERS);
    tally mine = {.pool = pool}, theirs = {.pool = pool};
    pum_thread *other = pum_thread_start(run_many_loops, &theirs);
    assert_non_null(other);
    run_many_loops(&mine);
    pum_thread_join(other);
    pum_pool_destroy(pool);
    assert_int_equal(mine.faults + theirs.faults, 0);
}

static void run_inner_loops(void *context, int64_t index, int worker)
{
    (void)worker;
    run_many_loops((tally *)context + index);
}

static void a_task_can_run_loops_itself(void **state)
{
    (void)state;
    pum_pool *pool = pum_pool_create(2);
    tally inner[] = {{.pool = pool}, {.pool = pool}};
    pum_pool_run(pool, 2, run_inner_loops, inner);
    pum_pool_destroy(pool);
    assert_int_equal(inner[0].faults + inner[1].faults, 0);
}

typedef struct meeting {
    pum_mutex *lock;
    pum_condition *changed;
    unsigned present;
} meeting;

static void wait_for_everyone(void *context, int64_t index, int worker)
{
    (void)index;
    meeting *room = context;
    pum_mutex_lock(room->lock);
    room->present |= 1u << worker;
    pum_condition_wake_all(room->changed);
    while (room->present != (1u << WORKERS) - 1)
        pum_condition_wait(room->changed, room->lock);
    pum_mutex_unlock(room->lock);
}

static void all_workers_run_at_once(void **state)
{
    (void)state;
    pum_pool *pool = pum_pool_create(WORKERS);
    meeting room = {pum_mutex_create(), pum_condition_create()};
    for (int round = 0; round < 50; round++) {
        room.present = 0;
        pum_pool_run(pool, WORKERS, wait_for_everyone, &room);
        assert_int_equal(room.present, (1u << WORKERS) - 1);
    }
    pum_condition_destroy(room.changed);
    pum_mutex_destroy(room.lock);
    pum_pool_destroy(pool);
}

static void copies_are_whole_and_end_where_they_should(void **state)
{
    (void)state;
    static uint8_t from[(1 << 21) + 77], to[sizeof from];
    for (size_t i = 0; i < sizeof from; i++)
        from[i] = (uint8_t)(i % 251 + 1);
    pum_pool *pool = pum_pool_create(WORKERS);
    const size_t sizes[] = {0, 1000, 1 << 20, sizeof from - 1};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        pum_pool_copy(pool, to, from, sizes[i]);
        assert_memory_equal(to, from, sizes[i]);
        assert_int_equal(to[sizes[i]], 0);
    }
    pum_pool_destroy(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_index_runs_once),
        cmocka_unit_test(threads_can_share_a_pool),
        cmocka_unit_test(a_task_can_run_loops_itself),
        cmocka_unit_test(all_workers_run_at_once),
        cmocka_unit_test(copies_are_whole_and_end_where_they_should),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
