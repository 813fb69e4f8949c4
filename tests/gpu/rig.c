// See rig.h.
#include "rig.h"

rig rig_open(const char *mask, const char *cache)
{
    pum_error error;
    rig r = {0};
    pum_gpu_options options = {.index = -1, .mask = mask, .cache = cache, .threads = 2};
    assert_ok(pum_vulkan_open(&options, &error, &r.gpu), error);
    r.api = r.gpu->api;
    return r;
}

void rig_close(rig *r)
{
    for (int i = 0; i < RIG_ROOM; i++)
        r->api->destroy_list(r->lists[i]);
    for (int i = 0; i < RIG_ROOM; i++)
        r->api->destroy_pipelines(r->sets[i]);
    for (int i = 0; i < RIG_ROOM; i++) {
        r->api->destroy_buffer(r->gpu, r->buffers[i]);
        pum_ir_destroy(r->kernels[i]);
    }
    r->api->close(r->gpu);
}

static int next_place(int *count)
{
    assert_true(*count < RIG_ROOM);
    return (*count)++;
}

pum_gpu_range rig_buffer(rig *r, pum_memory memory, int64_t size)
{
    pum_error error;
    pum_gpu_buffer **buffer = &r->buffers[next_place(&r->buffer_count)];
    assert_ok(r->api->create_buffer(r->gpu, memory, size, &error, buffer), error);
    assert_true((*buffer)->size == size && (*buffer)->allocated >= size);
    assert_int_equal((*buffer)->mapped == NULL, memory == PUM_MEMORY_DEVICE);
    return (pum_gpu_range){*buffer, 0, size};
}

int32_t *words_of(pum_gpu_range mapped)
{
    return (int32_t *)(mapped.buffer->mapped + mapped.offset);
}

pum_ir *rig_kernel(rig *r)
{
    pum_ir *ir = pum_ir_create(&r->gpu->caps);
    assert_non_null(ir);
    r->kernels[next_place(&r->kernel_count)] = ir;
    return ir;
}

pum_gpu_pipelines *rig_compile(rig *r, pum_ir *const *kernels, int count)
{
    pum_error error;
    for (int i = 0; i < count; i++)
        assert_ok(pum_ir_finish(kernels[i], &error), error);
    pum_gpu_pipelines **set = &r->sets[next_place(&r->set_count)];
    assert_ok(r->api->compile(r->gpu, (const pum_ir *const *)kernels, count, NULL, &error, set),
              error);
    assert_ok(r->api->poll_pipelines(*set, true, &error, &r->counts), error);
    return *set;
}

pum_gpu_list *rig_record(rig *r, pum_gpu_list_desc desc)
{
    pum_error error;
    pum_gpu_list **list = &r->lists[next_place(&r->list_count)];
    assert_ok(r->api->record(r->gpu, &desc, &error, &r->barriers, list), error);
    return *list;
}

void rig_run(rig *r, pum_gpu_list *list)
{
    pum_error error;
    assert_ok(r->api->submit(list, &error), error);
    assert_ok(r->api->poll(list, true, &error), error);
}

pum_ir *rig_mad_kernel(rig *r, int factor)
{
    pum_ir *ir = rig_kernel(r);
    pum_ir_launch(ir, JOB_WORDS / 64, 64, false);
    ir_array a = ir_buffer(ir, IR_INT, false), b = ir_buffer(ir, IR_INT, false);
    ir_array out = ir_buffer(ir, IR_INT, true);
    ir_val i = ir_mad(ir_group(ir), 64, ir_thread(ir));
    ir_val scaled = ir_mul(ir_load(a, i), factor);
    ir_store(out, i, ir_add(scaled, ir_load(b, i)));
    return ir;
}

static int32_t weight(int i)
{
    return 1000 - 3 * i;
}

job rig_job(rig *r, pum_gpu_list_desc how)
{
    // Neighbouring parts of one buffer, so that only their ranges tell them apart.
    pum_gpu_range parts[4];
    pum_gpu_buffer *arena = rig_buffer(r, PUM_MEMORY_DEVICE, 4 * JOB_BYTES).buffer;
    for (int i = 0; i < 4; i++)
        parts[i] = (pum_gpu_range){arena, i * JOB_BYTES, JOB_BYTES};
    pum_gpu_range x = parts[0], left = parts[1], right = parts[2], w = parts[3];
    pum_gpu_range input = rig_buffer(r, PUM_MEMORY_UPLOAD, JOB_BYTES);
    pum_gpu_range output = rig_buffer(r, PUM_MEMORY_READBACK, JOB_BYTES);

    pum_error error;
    int32_t weights[JOB_WORDS];
    for (int i = 0; i < JOB_WORDS; i++)
        weights[i] = weight(i);
    assert_ok(r->api->upload(r->gpu, w, weights, &error), error);

    pum_ir *kernels[] = {rig_mad_kernel(r, 2), rig_mad_kernel(r, 3), rig_mad_kernel(r, 2)};
    const pum_gpu_command commands[JOB_COMMANDS] = {
        {PUM_GPU_COPY, (pum_gpu_range[]){input, x}},  {0, (pum_gpu_range[]){x, w, left}},
        {1, (pum_gpu_range[]){x, w, right}},          {2, (pum_gpu_range[]){left, right, x}},
        {PUM_GPU_COPY, (pum_gpu_range[]){x, output}},
    };
    how.pipelines = rig_compile(r, kernels, 3);
    how.commands = commands;
    how.count = JOB_COMMANDS;
    return (job){r->api, rig_record(r, how), words_of(input), words_of(output)};
}

void job_fill(const job *work, int seed)
{
    for (int i = 0; i < JOB_WORDS; i++)
        work->input[i] = seed * i + 1;
}

bool job_is_right(const job *work, int seed)
{
    for (int i = 0; i < JOB_WORDS; i++)
        if (work->output[i] != 7 * (seed * i + 1) + 3 * weight(i))
            return false;
    return true;
}

void rig_check_job(rig *r, const job *work, int seed)
{
    job_fill(work, seed);
    rig_run(r, work->list);
    assert_true(job_is_right(work, seed));
}
