// The order of the passes.

#include "base/numbers.h"
#include "passes/passes.h"

// More buffers than this make a kernel long without making a plan faster.
#define MOST_READS 24

int pum_read_limit(const pum_target *target)
{
    return (int)pum_min(target->caps->max_bindings - 2 - target->elastic, MOST_READS);
}

pum_status pum_program_rewrite(pum_program *program, pum_pool *pool, pum_error *error)
{
    if (program->keeps_state)
        PUM_TRY(pum_rewrite(program, pum_spell_update, pool, error));
    PUM_TRY(pum_rewrite(program, pum_recognize, pool, error));
    PUM_TRY(pum_rewrite(program, pum_simplify, pool, error));
    if (program->target.caps) {
        PUM_TRY(pum_join_products(program, pool, error));
        PUM_TRY(pum_rewrite(program, pum_legalize, pool, error));
        PUM_TRY(pum_rewrite(program, pum_stage_operands, pool, error));
    }
    PUM_TRY(pum_stage_outputs(program, error));
    PUM_TRY(pum_protect_state(program, error));
    program->rewritten = true;
    return pum_rewrite(program, NULL, pool, error);
}

pum_status pum_program_lower(pum_program *program, pum_pool *pool, pum_error *error)
{
    if (!program->rewritten)
        PUM_TRY(pum_program_rewrite(program, pool, error));
    PUM_TRY(pum_fuse(program, error));
    PUM_TRY(pum_choose_precision(program, error));
    return pum_lay_out(program, error);
}
