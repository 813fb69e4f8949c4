// Sharing pipelines: within a set, between sets, between threads, and through the disk.
#define _XOPEN_SOURCE 700
#include "base/scratch.h"
#include "rig.h"

#include "base/thread.h"
#include "gpu/cache.h"
#include "gpu/pipelines.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void equal_kernels_are_compiled_once(void **state)
{
    (void)state;
    rig r = rig_open(NULL, NULL);
    pum_ir *first[] = {rig_mad_kernel(&r, 2), rig_mad_kernel(&r, 5), rig_mad_kernel(&r, 2)};
    rig_compile(&r, first, 3);
    assert_true(r.counts.distinct == 2 && r.counts.compiled == 2);
    job work = rig_job(&r, (pum_gpu_list_desc){0});
    assert_true(r.counts.distinct == 2 && r.counts.compiled == 1);

    r.api->destroy_pipelines(r.sets[0]);
    r.sets[0] = NULL;
    rig_check_job(&r, &work, 1);
    rig_compile(&r, (pum_ir *[]){rig_mad_kernel(&r, 2), rig_mad_kernel(&r, 5)}, 2);
    assert_int_equal(r.counts.compiled, 0);

    rig_compile(&r, NULL, 0);
    assert_int_equal(r.counts.distinct, 0);
    rig_close(&r);
}

static int programs_alive;

static pum_status count_build(pum_gpu *gpu, const pum_ir *kernel, pum_blobs *blobs,
                              pum_error *error, bool *compiled, void **program)
{
    (void)gpu, (void)kernel, (void)blobs, (void)error;
    programs_alive++;
    *compiled = true;
    *program = &programs_alive;
    return PUM_OK;
}

static pum_status accept_program(pum_gpu *gpu, void *program, bool wait, pum_error *error)
{
    (void)gpu, (void)program, (void)wait, (void)error;
    return PUM_OK;
}

static void count_destruction(pum_gpu *gpu, void *program)
{
    (void)gpu, (void)program;
    programs_alive--;
}

// Makes and destroys a set of one kernel, and tells whether that was compiled.
static bool passing_set_compiles(rig *r, pum_compiler *compiler, int factor)
{
    pum_error error;
    pum_gpu_pipelines *set;
    pum_ir *kernel = rig_mad_kernel(r, factor);
    assert_ok(pum_ir_finish(kernel, &error), error);
    assert_ok(pum_compile_pipelines(compiler, (const pum_ir *[]){kernel}, 1, NULL, &error, &set),
              error);
    assert_ok(pum_poll_pipelines(set, true, &error, &r->counts), error);
    pum_destroy_pipelines(set);
    pum_ir_destroy(kernel);
    r->kernels[--r->kernel_count] = NULL;
    return r->counts.compiled;
}

static void only_the_latest_outlive_their_sets(void **state)
{
    (void)state;
    static const pum_compiler_api counting = {count_build, accept_program, count_destruction};
    rig r = rig_open(NULL, NULL);
    pum_compiler compiler = {&counting, r.gpu, 1, pum_mutex_create()};
    for (int i = 0; i <= PUM_KEPT_PIPELINES; i++)
        assert_true(passing_set_compiles(&r, &compiler, 2 + i));
    assert_int_equal(programs_alive, PUM_KEPT_PIPELINES);
    assert_false(passing_set_compiles(&r, &compiler, 3));
    assert_true(passing_set_compiles(&r, &compiler, 2));
    pum_compiler_forget(&compiler);
    pum_mutex_destroy(compiler.lock);
    assert_int_equal(programs_alive, 0);
    rig_close(&r);
}

static void a_set_survives_an_abandoned_twin(void **state)
{
    (void)state;
    enum { COUNT = 8 };
    rig r = rig_open(NULL, NULL);
    pum_error error;
    const pum_ir *kernels[COUNT];
    for (int i = 0; i < COUNT; i++) {
        kernels[i] = rig_mad_kernel(&r, 2 + i);
        assert_ok(pum_ir_finish(r.kernels[i], &error), error);
    }
    pum_gpu_pipelines *abandoned, *kept;
    assert_ok(r.api->compile(r.gpu, kernels, COUNT, NULL, &error, &abandoned), error);
    assert_ok(r.api->compile(r.gpu, kernels, COUNT, NULL, &error, &kept), error);
    r.api->destroy_pipelines(abandoned);

    pum_status status;
    while ((status = r.api->poll_pipelines(kept, false, &error, &r.counts)) == PUM_PENDING)
        pum_relax();
    assert_ok(status, error);
    assert_int_equal(r.counts.distinct, COUNT);
    job work = rig_job(&r, (pum_gpu_list_desc){0});
    assert_int_equal(r.counts.compiled, 0);
    rig_check_job(&r, &work, 1);
    r.api->destroy_pipelines(kept);
    rig_close(&r);
}

typedef struct user {
    pum_gpu *gpu;
    job work;
    const pum_ir *kernel;
    int right_rounds;
} user;

enum { USERS = 4, ROUNDS = 20 };

// Replays its job, and beside that does all that preparing another plan would.
static void use_device(void *context)
{
    user *self = context;
    const pum_gpu_api *api = self->gpu->api;
    for (int seed = 0; seed < ROUNDS; seed++) {
        pum_gpu_buffer *buffer = NULL;
        pum_gpu_pipelines *set = NULL;
        job_fill(&self->work, seed);
        bool failed =
            api->submit(self->work.list, NULL) ||
            api->compile(self->gpu, &self->kernel, 1, NULL, NULL, &set) ||
            api->create_buffer(self->gpu, PUM_MEMORY_DEVICE, sizeof seed, NULL, &buffer) ||
            api->upload(self->gpu, (pum_gpu_range){buffer, 0, sizeof seed}, &seed, NULL) ||
            api->poll_pipelines(set, true, NULL, NULL) || api->poll(self->work.list, true, NULL);
        self->right_rounds += !failed && job_is_right(&self->work, seed);
        api->destroy_pipelines(set);
        api->destroy_buffer(self->gpu, buffer);
    }
}

static void threads_share_a_device(void **state)
{
    (void)state;
    rig r = rig_open("no-unified-memory", NULL);
    pum_error error;
    pum_ir *kernel = rig_mad_kernel(&r, 9);
    assert_ok(pum_ir_finish(kernel, &error), error);
    user users[USERS];
    pum_thread *threads[USERS];
    for (unsigned i = 0; i < USERS; i++)
        users[i] = (user){r.gpu, rig_job(&r, (pum_gpu_list_desc){.queue = i}), kernel};
    for (int i = 0; i < USERS; i++)
        threads[i] = pum_thread_start(use_device, &users[i]);
    for (int i = 0; i < USERS; i++)
        pum_thread_join(threads[i]);
    for (int i = 0; i < USERS; i++)
        assert_int_equal(users[i].right_rounds, ROUNDS);
    rig_close(&r);
}

// Runs the job on a newly opened device, and returns how many of its two kernels were compiled.
static int compiled_with(const char *mask, const char *cache)
{
    rig r = rig_open(mask, cache);
    job work = rig_job(&r, (pum_gpu_list_desc){0});
    rig_check_job(&r, &work, 1);
    rig_close(&r);
    return r.counts.compiled;
}

static void a_second_open_compiles_nothing(void **state)
{
    path cache = path_in(*state, "not/yet/there");
    assert_int_equal(compiled_with(NULL, cache.text), 2);
    assert_int_equal(count_files(cache.text, NULL), 2);
    assert_int_equal(compiled_with(NULL, cache.text), 0);
    assert_int_equal(compiled_with("vulkan-1.0", cache.text), all_are_masked() ? 0 : 2);
    assert_int_equal(compiled_with(NULL, NULL), 2);
}

static void a_damaged_file_is_compiled_again(void **state)
{
    assert_int_equal(compiled_with(NULL, *state), 2);
    path victim;
    count_files(*state, &victim);
    FILE *file = fopen(victim.text, "r+b");
    assert_true(fseek(file, -4, SEEK_END) == 0 && fputs("oops", file) >= 0 && fclose(file) == 0);
    assert_int_equal(compiled_with(NULL, *state), 1);
    assert_int_equal(compiled_with(NULL, *state), 0);
}

static void a_folder_that_cannot_be_written_only_costs_time(void **state)
{
    assert_int_equal(pum_file_replace(path_in(*state, "file").text, NULL, 0, NULL), PUM_OK);
    for (int i = 0; i < 2; i++)
        assert_int_equal(compiled_with(NULL, path_in(*state, "file/cache").text), 2);
}

static void a_read_only_folder_gives_what_it_has(void **state)
{
    enum { NOBODY = 65534 };
    assert_int_equal(compiled_with(NULL, *state), 2);
    path lost;
    count_files(*state, &lost);
    assert_true(remove(lost.text) == 0 && chmod(*state, 0555) == 0);

    rig r = rig_open(NULL, *state);
    uid_t own = geteuid();
    assert_int_equal(seteuid(own ? own : NOBODY), 0);  // Permissions do not bind root.
    job work = rig_job(&r, (pum_gpu_list_desc){0});
    assert_true(seteuid(own) == 0 && chmod(*state, 0700) == 0);
    rig_check_job(&r, &work, 1);
    rig_close(&r);
    assert_int_equal(r.counts.compiled, 1);
    assert_int_equal(count_files(*state, NULL), 1);
}

// A limit on the size of files stands in for the end of the disk: writing fails part of the way.
static void a_full_disk_leaves_no_part_of_an_entry(void **state)
{
    const pum_bytes entry = {(const uint8_t *)"longer than the room that is left", 33};
    const pum_hash key = {1, 2};
    assert_int_equal(pum_cache_store(*state, key, (pum_bytes){entry.data, 3}, NULL), PUM_OK);
    struct rlimit usual;
    assert_true(getrlimit(RLIMIT_FSIZE, &usual) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){24, usual.rlim_max}), 0);
    pum_status status = pum_cache_store(*state, key, entry, NULL);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);

    assert_int_equal(status, PUM_IO_ERROR);
    assert_int_equal(count_files(*state, NULL), 1);
    pum_arena arena = {0};
    pum_bytes found;
    assert_true(pum_cache_load(*state, key, &arena, &found));
    assert_int_equal(found.size, 3);
    pum_arena_release(&arena);
}

// Each writes its own size of entry under one key. Tells whether it always found one of them whole.
static bool write_and_read(const char *folder, uint8_t mark)
{
    enum { UNIT = 20000, TURNS = 200 };
    static uint8_t own[2 * UNIT];
    memset(own, mark, sizeof own);
    bool sound = true;
    for (int turn = 0; turn < TURNS && sound; turn++) {
        pum_arena arena = {0};
        pum_bytes found;
        sound =
            !pum_cache_store(folder, (pum_hash){1}, (pum_bytes){own, (size_t)mark * UNIT}, NULL) &&
            pum_cache_load(folder, (pum_hash){1}, &arena, &found) &&
            found.size == (size_t)found.data[0] * UNIT &&
            found.data[found.size - 1] == found.data[0];
        pum_arena_release(&arena);
    }
    return sound;
}

static void two_processes_share_a_folder(void **state)
{
    pid_t other = fork();
    if (other == 0)
        _exit(!write_and_read(*state, 1));
    bool sound = write_and_read(*state, 2);
    int status;
    assert_int_equal(waitpid(other, &status, 0), other);
    assert_true(sound && status == 0);
    assert_int_equal(count_files(*state, NULL), 1);
}

static void only_an_intact_entry_is_found(void **state)
{
    const pum_hash key = {1, 2}, later_key = {1, 3};
    const pum_bytes entry = {(const uint8_t *)"pipeline", 8};
    pum_arena arena = {0};
    pum_bytes found;
    path name, later_name;
    assert_false(pum_cache_load(*state, key, &arena, &found));
    assert_int_equal(pum_cache_store(*state, later_key, entry, NULL), PUM_OK);
    count_files(*state, &later_name);
    assert_int_equal(pum_cache_store(*state, key, entry, NULL), PUM_OK);
    count_files(*state, &name);
    assert_true(pum_cache_load(*state, key, &arena, &found));
    assert_int_equal(found.size, entry.size);
    assert_memory_equal(found.data, entry.data, entry.size);

    for (off_t size = sizeof key + entry.size - 1; size >= 0; size--) {
        assert_int_equal(truncate(name.text, size), 0);
        assert_false(pum_cache_load(*state, key, &arena, &found));
    }
    assert_int_equal(rename(later_name.text, name.text), 0);
    assert_false(pum_cache_load(*state, key, &arena, &found));
    pum_arena_release(&arena);
}

static void the_folder_is_kept_small(void **state)
{
    path huge;
    assert_int_equal(pum_cache_store(*state, (pum_hash){0}, (pum_bytes){0}, NULL), PUM_OK);
    count_files(*state, &huge);
    assert_int_equal(truncate(huge.text, PUM_CACHE_BYTES + 1), 0);
    for (uint64_t i = 1; i <= 100; i++)
        assert_int_equal(pum_cache_store(*state, (pum_hash){i}, (pum_bytes){0}, NULL), PUM_OK);
    assert_false(pum_file_exists(huge.text));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_kernels_are_compiled_once),
        cmocka_unit_test(only_the_latest_outlive_their_sets),
        cmocka_unit_test(a_set_survives_an_abandoned_twin),
        cmocka_unit_test(threads_share_a_device),
        scratch_test(a_second_open_compiles_nothing),
        scratch_test(a_damaged_file_is_compiled_again),
        scratch_test(a_folder_that_cannot_be_written_only_costs_time),
        scratch_test(a_read_only_folder_gives_what_it_has),
        scratch_test(a_full_disk_leaves_no_part_of_an_entry),
        scratch_test(two_processes_share_a_folder),
        scratch_test(only_an_intact_entry_is_found),
        scratch_test(the_folder_is_kept_small),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
