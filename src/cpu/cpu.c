// The table of ops, and what they all share: dealing their units out to threads.
#include "cpu/op.h"

// A task should cost at least this much, to be worth waking a thread for.
#define MIN_TASK_COST 16384
// And at most this much, some tens of milliseconds, since a run is cancelled between tasks.
#define MAX_TASK_COST (INT64_C(1) << 26)
// More tasks than threads even out threads that start late or run slowly.
#define TASKS_PER_THREAD 4

static pum_cpu_prepare_fn *const ops[PUM_OP_COUNT] = {
    [PUM_OP_ELEMENTWISE] = pum_cpu_prepare_elementwise,
    [PUM_OP_CAST] = pum_cpu_prepare_cast,
    [PUM_OP_COPY] = pum_cpu_prepare_copy,
    [PUM_OP_RESHAPE] = pum_cpu_prepare_copy,
    [PUM_OP_PERMUTE] = pum_cpu_prepare_permute,
    [PUM_OP_SLICE] = pum_cpu_prepare_slice,
    [PUM_OP_BROADCAST] = pum_cpu_prepare_broadcast,
    [PUM_OP_CONCAT] = pum_cpu_prepare_concat,
    [PUM_OP_PAD] = pum_cpu_prepare_pad,
    [PUM_OP_GATHER] = pum_cpu_prepare_gather,
    [PUM_OP_UPDATE] = pum_cpu_prepare_update,
    [PUM_OP_DEQUANTIZE] = pum_cpu_prepare_dequantize,
    [PUM_OP_REDUCE] = pum_cpu_prepare_reduce,
    [PUM_OP_SCAN] = pum_cpu_prepare_scan,
    [PUM_OP_NORM] = pum_cpu_prepare_norm,
    [PUM_OP_SOFTMAX] = pum_cpu_prepare_softmax,
    [PUM_OP_CONV] = pum_cpu_prepare_conv,
    [PUM_OP_MATMUL] = pum_cpu_prepare_matmul,
    [PUM_OP_ATTENTION] = pum_cpu_prepare_attention,
    [PUM_OP_POOL] = pum_cpu_prepare_pool,
    [PUM_OP_RESIZE] = pum_cpu_prepare_resize,
    [PUM_OP_GRID_SAMPLE] = pum_cpu_prepare_grid_sample,
    [PUM_OP_RECURRENT] = pum_cpu_prepare_recurrent,
};

static bool prepare_work(pum_cpu_op *op, pum_arena *arena)
{
    if (pum_shape_count(&pum_cpu_output(op)->shape) == 0)
        return true;
    pum_cpu_work work = {0};
    if (!ops[op->node->op](op, arena, &work))
        return false;

    int64_t threads = pum_pool_size(op->pool);
    int64_t tasks = threads > 1 ? threads * TASKS_PER_THREAD : 1;
    int64_t worker_bytes = pum_round_up(work.scratch_bytes, PUM_CACHE_LINE);
    op->state = work.state;
    op->kernel = work.kernel;
    op->units = work.units;
    int64_t cost = op->unit_cost = pum_max(work.unit_cost, 1);
    op->units_per_task = pum_clamp(pum_div_up(work.units, tasks), MIN_TASK_COST / cost,
                                   pum_div_up(MAX_TASK_COST, cost));
    op->worker_bytes = (size_t)worker_bytes;
    op->scratch_bytes = worker_bytes > 0 ? (size_t)(threads * worker_bytes + PUM_CACHE_LINE) : 0;
    return worker_bytes < PTRDIFF_MAX / threads;
}

pum_status pum_cpu_prepare(const pum_graph *graph, const pum_node *node, pum_pool *pool,
                           pum_arena *arena, pum_error *error, pum_cpu_op *out)
{
    *out = (pum_cpu_op){.graph = graph, .node = node, .pool = pool};
    if (node->op == PUM_OP_SHADER)
        return pum_fail(
            error, PUM_UNSUPPORTED,
            "%s is a shader in SPIR-V, which the CPU cannot run; choose a Vulkan device, "
            "such as `vulkan`, which may also be a software one",
            node->name);
    bool prepared = node->op == PUM_OP_HOST ? pum_cpu_prepare_host(out) : prepare_work(out, arena);
    return prepared ? PUM_OK : pum_out_of_memory(error);
}

typedef struct job {
    pum_cpu_task whole;  // As one task, with the scratch memory of all threads.
    const atomic_bool *cancelled;
} job;

static void run_task(void *context, int64_t index, int worker)
{
    const job *all = context;
    if (all->cancelled && *all->cancelled)
        return;
    pum_cpu_task task = all->whole;
    const pum_cpu_op *op = task.op;
    task.first = index * op->units_per_task;
    task.end = pum_min(task.first + op->units_per_task, op->units);
    if (op->worker_bytes > 0)
        task.scratch = (char *)pum_cpu_align(task.scratch) + (size_t)worker * op->worker_bytes;
    op->kernel(&task);
}

pum_status pum_cpu_run(const pum_cpu_op *op, const pum_cpu_args *args, pum_error *error)
{
    if (op->node->op == PUM_OP_HOST)
        return pum_cpu_run_host(op, args, error);
    if (op->units > 0) {
        job all = {{op, op->state, args->inputs, args->outputs[0], args->scratch}, args->cancelled};
        pum_pool_run(op->pool, pum_div_up(op->units, op->units_per_task), run_task, &all);
    }
    return PUM_OK;
}
