// Proves that the other tests would notice a missing barrier. The answers usually stay right
// without one, so only synchronization validation can tell; its report is fatal, hence the child
// process.
#define _POSIX_C_SOURCE 200809L
#include "rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void run_as_child(int omitted, FILE *output)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    setenv("CMOCKA_TEST_ABORT", "1", 1);  // Or else a failure would go on to the next test.
    dup2(fileno(output), STDOUT_FILENO);
    dup2(fileno(output), STDERR_FILENO);
    rig r = rig_open(NULL, NULL);
    job work = rig_job(&r, (pum_gpu_list_desc){.omit_barrier = omitted});
    rig_run(&r, work.list);
    rig_close(&r);
    fflush(stdout);
    _exit(0);
}

// Returns whether the child ended well.
static bool run_without_barrier(int omitted, char *report, size_t room)
{
    FILE *output = tmpfile();
    assert_non_null(output);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0)
        run_as_child(omitted, output);
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    rewind(output);
    report[fread(report, 1, room - 1, output)] = '\0';
    fclose(output);
    return status == 0;
}

static void each_removed_barrier_is_caught(void **state)
{
    (void)state;
    if (!getenv("PUMICE_VALIDATION"))
        skip();
    char report[1 << 14];
    if (!run_without_barrier(0, report, sizeof report))
        fail_msg("the list fails with all its barriers: %s", report);
    for (int barrier = 1; barrier <= JOB_BARRIERS; barrier++) {
        assert_false(run_without_barrier(barrier, report, sizeof report));
        assert_contains(report, "SYNC-HAZARD-READ-AFTER-WRITE");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_removed_barrier_is_caught)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
