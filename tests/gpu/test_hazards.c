// The placing of barriers, without a device.
#include "test.h"

#include "base/numbers.h"
#include "gpu/hazards.h"

enum {
    READ = PUM_USE_KERNEL_READ,
    WRITE = PUM_USE_KERNEL_WRITE,
    COPY_FROM = PUM_USE_COPY_READ,
    COPY_TO = PUM_USE_COPY_WRITE,
    MAX_COMMANDS = 12,
};

static uint8_t host_memory[1];
static pum_gpu_buffer a, b, mapped = {.mapped = host_memory};

static pum_access touch(int command, int use, pum_gpu_buffer *buffer, int start, int end)
{
    return (pum_access){command, (pum_use)use, {buffer, start, end - start}};
}

typedef struct placing {
    pum_barrier before[MAX_COMMANDS + 1];
} placing;

static placing place(const pum_access *accesses, size_t count, bool serial)
{
    pum_arena arena = {0};
    placing result = {0};
    int commands = accesses[count - 1].command + 1;
    memcpy(result.before, pum_place_barriers(&arena, accesses, count, commands, serial),
           (size_t)(commands + 1) * sizeof(pum_barrier));
    pum_arena_release(&arena);
    return result;
}

static void check(const pum_access *accesses, size_t count, bool serial, placing expected)
{
    placing found = place(accesses, count, serial);
    assert_memory_equal(&found, &expected, sizeof found);
}

static void only_conflicts_get_a_barrier(void **state)
{
    (void)state;
    const struct {
        pum_access first, second;
        bool conflict;
    } cases[] = {
        {touch(0, WRITE, &a, 0, 8), touch(1, READ, &a, 7, 9), true},
        {touch(0, READ, &a, 4, 5), touch(1, WRITE, &a, 0, 8), true},
        {touch(0, COPY_TO, &a, 4, 8), touch(1, WRITE, &a, 0, 5), true},
        {touch(0, READ, &a, 0, 8), touch(1, COPY_FROM, &a, 0, 8), false},
        {touch(0, WRITE, &a, 0, 8), touch(1, WRITE, &a, 8, 9), false},
        {touch(0, WRITE, &a, 8, 9), touch(1, READ, &a, 0, 8), false},
        {touch(0, WRITE, &a, 0, 8), touch(1, READ, &b, 0, 8), false},
    };
    for (size_t i = 0; i < PUM_COUNT_OF(cases); i++) {
        const pum_access pair[] = {cases[i].first, cases[i].second};
        placing between = {{[1] = {pair[0].use, pair[1].use}}};
        check(pair, 2, false, cases[i].conflict ? between : (placing){0});
        check(pair, 2, true, between);
    }
}

static void a_later_copy_widens_the_barrier_that_it_relies_on(void **state)
{
    (void)state;
    const pum_access accesses[] = {
        touch(0, WRITE, &a, 0, 8),     touch(1, READ, &a, 0, 8),         touch(1, WRITE, &b, 0, 8),
        touch(2, COPY_FROM, &a, 0, 8), touch(2, COPY_TO, &mapped, 0, 8),
    };
    check(accesses, PUM_COUNT_OF(accesses), false,
          (placing){{[1] = {WRITE, READ | COPY_FROM}, [3] = {COPY_TO, PUM_USE_HOST}}});
}

static bool conflict(const pum_access *x, const pum_access *y)
{
    int64_t start = pum_max(x->range.offset, y->range.offset);
    int64_t end = pum_min(x->range.offset + x->range.size, y->range.offset + y->range.size);
    return x->command != y->command && x->range.buffer == y->range.buffer && start < end &&
           ((x->use | y->use) & PUM_USE_WRITES);
}

// Whether a barrier between the two names both their uses.
static bool ordered(const placing *found, const pum_access *earlier, const pum_access *later)
{
    for (int i = earlier->command + 1; i <= later->command; i++)
        if ((found->before[i].earlier & earlier->use) && (found->before[i].later & later->use))
            return true;
    return false;
}

static bool holds(const pum_access *access, const pum_gpu_buffer *buffer, int64_t byte)
{
    pum_gpu_range range = access->range;
    return range.buffer == buffer && byte >= range.offset && byte < range.offset + range.size;
}

// Byte by byte, an access must wait for the last write, and a write for the reads since.
static void check_order(const placing *found, const pum_access *accesses, int index)
{
    const pum_access *later = &accesses[index];
    for (int64_t byte = later->range.offset; holds(later, later->range.buffer, byte); byte++) {
        for (int i = index - 1; i >= 0; i--) {
            if (!holds(&accesses[i], later->range.buffer, byte))
                continue;
            if (conflict(&accesses[i], later))
                assert_true(ordered(found, &accesses[i], later));
            if (accesses[i].use & PUM_USE_WRITES)
                break;
        }
    }
}

// A barrier is there exactly if its command conflicts with one since the barrier before.
static void check_need(const placing *found, const pum_access *accesses)
{
    for (int command = 0, last = 0; command < MAX_COMMANDS; command++) {
        bool needed = false;
        for (int i = 2 * last; i < 2 * command; i++)
            needed = needed || conflict(&accesses[i], &accesses[2 * command]) ||
                     conflict(&accesses[i], &accesses[2 * command + 1]);
        assert_int_equal(found->before[command].later != 0, needed);
        last = needed ? command : last;
    }
}

static int draw(uint32_t *seed, int count)
{
    *seed = *seed * 1664525 + 1013904223;
    return (int)(*seed >> 16) % count;
}

static void random_lists_get_all_they_need_and_no_more(void **state)
{
    (void)state;
    uint32_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        pum_access accesses[2 * MAX_COMMANDS];
        for (int i = 0; i < 2 * MAX_COMMANDS; i++) {
            int use = 1 << draw(&seed, 4), start = draw(&seed, 12), size = 1 + draw(&seed, 4);
            accesses[i] = touch(i / 2, use, draw(&seed, 2) ? &a : &b, start, start + size);
        }
        placing found = place(accesses, PUM_COUNT_OF(accesses), false);
        check_need(&found, accesses);
        for (int i = 0; i < 2 * MAX_COMMANDS; i++)
            check_order(&found, accesses, i);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_conflicts_get_a_barrier),
        cmocka_unit_test(a_later_copy_widens_the_barrier_that_it_relies_on),
        cmocka_unit_test(random_lists_get_all_they_need_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
