// Members of a team combine their values by shuffles as far as a subgroup reaches, and then through
// shared memory, up to eight members a round.

#include "kernels/team.h"

#include "base/numbers.h"

#define RADIX 8
#define EXCHANGE_VECTORS (PUM_LANES / 4)  // For each thread.

pum_team pum_launch_teams(pum_kernel *k, int64_t items, int64_t length, bool adjacent)
{
    const pum_caps *caps = k->program->target.caps;
    int64_t most =
        pum_min(pum_min(caps->max_threads, 256), caps->max_shared_bytes / (16 * EXCHANGE_VECTORS));
    pum_team team = {.ir = k->ir, .size = 1, .spread = 1};

    // A team grows until the device is full, and at least until its loads fill whole cache lines.
    while (!adjacent && team.spread < 2 && team.spread < items)
        team.spread *= 2;
    while (team.size < length && 2 * team.size * team.spread <= most &&
           (items * team.size < (int64_t)caps->cores * 1024 || (adjacent && team.size < 8)))
        team.size *= 2;
    int threads = (int)pum_max((int64_t)team.size * team.spread, pum_max(64, caps->subgroup_size));
    team.spread = adjacent ? 1 : threads / team.size;
    team.subgroup = team.spread < caps->subgroup_size && team.size > 1 ? caps->subgroup_size : 0;

    int teams = threads / team.size, block = team.size * team.spread;
    pum_ir_launch(k->ir, pum_div_up(items, teams), threads, team.subgroup > 0);
    ir_val thread = ir_thread(k->ir);
    ir_val own = ir_mad(ir_div(thread, block), team.spread, ir_mod(thread, team.spread));
    team.item = ir_mad(ir_group(k->ir), teams, own);
    team.member = ir_mod(ir_div(thread, team.spread), team.size);
    if (team.size > 1 && block > team.subgroup)
        team.exchange = ir_shared(k->ir, IR_INT4, (int64_t)threads * EXCHANGE_VECTORS);
    return team;
}

void pum_team_limit(pum_team *team, ir_val items)
{
    team->active = ir_less(team->item, items);
    team->item = ir_min(team->item, ir_sub(items, 1));
}

// Combines over `radix` threads that lie `distance` apart.
static void exchange(const pum_team *team, ir_fn combine, ir_val *values, int count, int distance,
                     int radix)
{
    bool floats = values[0].type == IR_FLOAT;
    ir_val thread = ir_thread(team->ir);
    for (int first = 0; first < count; first += 4) {
        ir_val words[4];
        for (int i = 0; i < 4; i++) {
            ir_val value = values[pum_min(first + i, count - 1)];
            words[i] = floats ? ir_as_int(value) : value;
        }
        ir_store(team->exchange, ir_mad(thread, EXCHANGE_VECTORS, first / 4),
                 ir_vector(team->ir, words, 4));
    }
    ir_barrier(team->ir);

    ir_val own = ir_mod(ir_div(thread, distance), radix);
    for (int peer = 0; peer < radix; peer++) {
        ir_val other = ir_mad(ir_sub(peer, own), distance, thread), vector = {0};
        for (int i = 0; i < count; i++) {
            if (i % 4 == 0)
                vector = ir_load(team->exchange, ir_mad(other, EXCHANGE_VECTORS, i / 4));
            ir_val value = floats ? ir_as_float(ir_word(vector, i % 4)) : ir_word(vector, i % 4);
            values[i] = peer == 0 ? value : pum_ir_binary(combine, values[i], value);
        }
    }
    ir_barrier(team->ir);
}

void pum_team_combine(const pum_team *team, ir_fn combine, ir_val *values, int count)
{
    int distance = team->spread, end = team->spread * team->size;
    for (; distance < pum_min(end, team->subgroup); distance *= 2)
        for (int i = 0; i < count; i++)
            values[i] =
                pum_ir_binary(combine, values[i], ir_shuffle_xor(team->ir, values[i], distance));
    for (; distance < end; distance *= RADIX)
        exchange(team, combine, values, count, distance, (int)pum_min(RADIX, end / distance));
}
