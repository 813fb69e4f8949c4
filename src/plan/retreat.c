// Each step gives up more than the one before, and a session never takes one back.

#include "plan/retreat.h"

#include "gpu/mask.h"
#include "passes/traits.h"
#include "plan/internal.h"

_Static_assert(PUM_OP_COUNT <= 32, "pum_target has a bit for each op");

static const pum_mask without_matrices = {.no_matrices = true};
static const pum_mask plain = {.no_subgroups = true,
                               .no_dots = true,
                               .no_float16 = true,
                               .max_threads = 128,
                               .max_shared_bytes = 16384};

static const pum_kernel *find_refused(const pum_plan *plan)
{
    for (int i = 0; i < plan->kernel_count; i++)
        if (plan->kernels[i].ir == plan->times.compile.refused)
            return &plan->kernels[i];
    return NULL;
}

static void lessen(pum_target *target, const pum_mask *mask, pum_caps *room)
{
    *room = *target->caps;
    pum_mask_apply(mask, room);
    target->caps = room;
}

// Gives the words for the step, or NULL if there is none.
static const char *step_back(const pum_plan *plan, const pum_node *refused, pum_retreat *retreat)
{
    pum_target *target = &retreat->target;
    if (target->caps->matrix.m) {
        lessen(target, &without_matrices, &retreat->without_matrices);
        return "kernels do without cooperative matrices";
    }
    if (target->caps != &retreat->plain) {
        lessen(target, &plain, &retreat->plain);
        return "kernels do without subgroups and other options";
    }
    if (plan->options.no_fallback)
        return NULL;
    // Formulas are in every kernel, and an update must run where its state lies.
    if (!pum_is_formula(refused) && refused->op != PUM_OP_UPDATE) {
        target->cpu_ops |= UINT32_C(1) << refused->op;
        return "ops of its kind run on the CPU";
    }
    if (retreat->stays_on_gpu || plan->launch_count > 0)
        return NULL;
    *target = (pum_target){0};
    return "the whole model runs on the CPU";
}

bool pum_plan_retreat(const pum_plan *plan, const pum_error *cause, pum_retreat *retreat)
{
    const pum_kernel *kernel = cause->status == PUM_DEVICE_ERROR ? find_refused(plan) : NULL;
    const char *step = kernel ? step_back(plan, kernel->anchor, retreat) : NULL;
    if (step)
        pum_log(&plan->engine->logger, PUM_LOG_WARNING,
                "the driver refuses the kernel %s, so %s: %s", kernel->name, step, cause->message);
    return step != NULL;
}
