// Buffers, kernels and lists on the best device, under each mask that changes the back end's path.
#include "rig.h"

#include "base/half.h"
#include "base/numbers.h"
#include "base/thread.h"

#include <stdlib.h>

static void check_replay(rig *r)
{
    job work = rig_job(r, (pum_gpu_list_desc){0});
    assert_int_equal(r->barriers, JOB_BARRIERS);
    assert_int_equal(r->counts.distinct, 2);
    for (int seed = 1; seed <= 3; seed++)
        rig_check_job(r, &work, seed);

    pum_error error;
    pum_status status;
    job_fill(&work, 4);
    assert_ok(r->api->submit(work.list, &error), error);
    while ((status = r->api->poll(work.list, false, &error)) == PUM_PENDING)
        pum_relax();
    assert_ok(status, error);
    assert_true(job_is_right(&work, 4));

    assert_ok(r->api->submit(work.list, &error), error);  // Left for its destructor to await.
}

static void check_timing(rig *r)
{
    job work = rig_job(r, (pum_gpu_list_desc){.timed = true, .queue = 7});
    assert_int_equal(r->barriers, JOB_COMMANDS - 1);
    for (int seed = 1; seed <= 2; seed++) {
        rig_check_job(r, &work, seed);
        pum_error error;
        pum_period spans[JOB_COMMANDS];
        assert_ok(r->api->read_times(work.list, &error, spans), error);
        double now_ms = 0;
        for (int i = 0; i < JOB_COMMANDS; i++) {
            assert_true(now_ms <= spans[i].start_ms && spans[i].start_ms <= spans[i].end_ms);
            now_ms = spans[i].end_ms;
        }
        assert_int_equal(now_ms > 0, r->gpu->caps.timestamps);
    }
}

// More than two chunks of staging, the last of them odd, and into the middle of a buffer.
static void check_large_upload(rig *r)
{
    enum { OFFSET = 256, SIZE = (17 << 20) + 3 };
    uint8_t *data = malloc(OFFSET + SIZE);
    for (uint32_t i = 0; i < OFFSET + SIZE; i++)
        data[i] = (uint8_t)(i * 2654435761u >> 24);
    const pum_gpu_range ranges[] = {
        rig_buffer(r, PUM_MEMORY_DEVICE, OFFSET + SIZE),
        rig_buffer(r, PUM_MEMORY_READBACK, OFFSET + SIZE),
    };
    pum_error error;
    pum_gpu_range head = {ranges[0].buffer, 0, OFFSET}, rest = {head.buffer, OFFSET, SIZE};
    assert_ok(r->api->upload(r->gpu, head, data, &error), error);
    assert_ok(r->api->upload(r->gpu, rest, data + OFFSET, &error), error);

    pum_gpu_command copy = {PUM_GPU_COPY, ranges};
    rig_run(r, rig_record(r, (pum_gpu_list_desc){.commands = &copy, .count = 1}));
    assert_true(memcmp(ranges[1].buffer->mapped, data, OFFSET + SIZE) == 0);
    free(data);
}

// Straight on mapped memory.
static void dispatch(rig *r, pum_ir *kernel, const pum_gpu_range *ranges)
{
    pum_gpu_command command = {0, ranges};
    rig_run(r, rig_record(r, (pum_gpu_list_desc){rig_compile(r, &kernel, 1), &command, 1}));
}

static void check_subgroups(rig *r)
{
    enum { THREADS = 128 };
    int last_lane = r->gpu->caps.subgroup_size - 1;
    pum_ir *ir = rig_kernel(r);
    pum_ir_launch(ir, 1, THREADS, true);
    ir_array out = ir_buffer(ir, IR_INT, true);
    ir_store(out, ir_thread(ir), ir_shuffle_xor(ir, ir_mul(ir_thread(ir), 5), last_lane));

    pum_gpu_range result = rig_buffer(r, PUM_MEMORY_READBACK, 4 * THREADS);
    dispatch(r, ir, &result);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(words_of(result)[i], 5 * (i ^ last_lane));
}

static int small_number(int row, int column)
{
    return (3 * row + column * column) % 7 - 3;
}

// Multiplies the first rows of a matrix by their transpose.
static void check_matrices(rig *r)
{
    int m = r->gpu->caps.matrix.m, n = r->gpu->caps.matrix.n, k = r->gpu->caps.matrix.k;
    pum_ir *ir = rig_kernel(r);
    pum_ir_launch(ir, 1, r->gpu->caps.subgroup_size, true);
    ir_array in = ir_buffer(ir, IR_INT4, false), out = ir_buffer(ir, IR_INT4, true);
    ir_val a = ir_matrix_load(IR_MATRIX_A, in, ir_int(0), k / 8);
    ir_val b = ir_matrix_load(IR_MATRIX_B, in, ir_int(0), k / 8);
    ir_matrix_store(out, ir_int(0), n / 4, ir_matrix_mad(a, b, ir_matrix_zero(ir)));

    const pum_gpu_range ranges[] = {
        rig_buffer(r, PUM_MEMORY_UPLOAD, 2 * pum_max(m, n) * k),
        rig_buffer(r, PUM_MEMORY_READBACK, 4 * m * n),
    };
    uint16_t *halves = (uint16_t *)ranges[0].buffer->mapped;
    for (int i = 0; i < pum_max(m, n) * k; i++)
        halves[i] = pum_float_to_half((float)small_number(i / k, i % k));
    dispatch(r, ir, ranges);

    const float *sums = (const float *)ranges[1].buffer->mapped;
    for (int i = 0; i < m * n; i++) {
        int expected = 0;
        for (int j = 0; j < k; j++)
            expected += small_number(i / n, j) * small_number(i % n, j);
        assert_true(sums[i] == (float)expected);
    }
}

static void run_tier(void **state)
{
    const char *mask = *state;
    rig r = rig_open(mask, NULL);
    const pum_caps *caps = &r.gpu->caps;
    if (strstr(mask, "vulkan-1.0") || strstr(mask, "minimal"))
        assert_true(!caps->subgroup_size && !caps->matrix.m && !caps->float16);
    assert_int_equal(r.gpu->info.subgroup_size, caps->subgroup_size);
    assert_int_equal(r.gpu->info.matrices, caps->matrix.m != 0);

    rig_run(&r, rig_record(&r, (pum_gpu_list_desc){0}));
    check_large_upload(&r);
    if (caps->subgroup_size)
        check_subgroups(&r);
    if (caps->matrix.m)
        check_matrices(&r);
    check_timing(&r);
    check_replay(&r);
    rig_close(&r);
}

#define tier(mask)                                                                                 \
    {                                                                                              \
        "mask \"" mask "\"", run_tier, .initial_state = (mask)                                     \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        tier(""),
        tier("no-matrices"),
        tier("no-subgroups,no-timestamps"),
        tier("no-float16,max-groups=3"),
        tier("non-coherent"),
        tier("no-unified-memory"),
        tier("no-unified-memory,non-coherent,no-transfer-queue,no-compute-queue"),
        tier("vulkan-1.0"),
        tier("minimal"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
