// Turns the commands of gpu.h into those of driver.h. WebGPU places the barriers itself.
#include "base/numbers.h"
#include "gpu/commands.h"
#include "gpu/webgpu/list.h"

#include <stdlib.h>

#define DISPATCHES_A_SET (PUM_WG_MOST_TIMESTAMPS / 2)
#define TICK_BYTES ((int64_t)sizeof(uint64_t))

typedef struct range_set {
    pum_gpu_range *ranges;
    int count;
} range_set;

typedef struct recorder {
    pum_wg_list *list;
    pum_wg *wg;
    const pum_gpu_list_desc *desc;
    range_set read, written;  // Of mapped buffers.
    bool stamping;
    int dispatches;
    pum_wg_object **timestamps;  // A set for every DISPATCHES_A_SET.
} recorder;

pum_status pum_wg_check_range(pum_gpu_range range, pum_error *error)
{
    if ((range.offset | range.size) % PUM_WG_WORD)
        return pum_fail(error, PUM_UNSUPPORTED,
                        "WebGPU copies whole words; make offsets and sizes multiples of 4");
    return pum_check_gpu_range(range, error);
}

pum_status pum_wg_check_command(pum_gpu *gpu, const pum_gpu_command *command, pum_error *error)
{
    if (command->kernel != PUM_GPU_COPY)
        return pum_fail(error, PUM_UNSUPPORTED, "shaders and images need a Vulkan device");
    PUM_TRY(pum_wg_check_range(command->ranges[0], error));
    PUM_TRY(pum_wg_check_range(command->ranges[1], error));
    return pum_check_command(&gpu->caps, NULL, command, error);
}

// Mapped memory -----------------------------------------------------------------------------------

static bool covers(const range_set *set, pum_gpu_range range)
{
    for (const pum_gpu_range *own = set->ranges; own < set->ranges + set->count; own++)
        if (own->buffer == range.buffer && own->offset <= range.offset &&
            range.offset + range.size <= own->offset + own->size)
            return true;
    return false;
}

static void note_use(recorder *r, pum_gpu_range range, bool reads, bool writes)
{
    if (!range.buffer->mapped)
        return;
    if (reads && !covers(&r->written, range))
        r->read.ranges[r->read.count++] = range;
    if (writes)
        r->written.ranges[r->written.count++] = range;
}

// A kernel writes the whole of its result, but may leave a single word, its flag, as the host had
// it. With their padding, the flags of a plan join up into one range.
static void note_binding(recorder *r, pum_gpu_range range, bool writable)
{
    bool is_flag = range.size == PUM_WG_WORD;
    int64_t room = (range.buffer->size - range.offset) / PUM_WG_WORD * PUM_WG_WORD;
    if (is_flag)
        range.size = pum_min(r->list->device->gpu.caps.binding_alignment, room);
    note_use(r, range, !writable || is_flag, writable);
}

static int by_place(const void *a, const void *b)
{
    const pum_gpu_range *x = a, *y = b;
    uintptr_t first = (uintptr_t)(x->buffer->mapped + x->offset);
    uintptr_t second = (uintptr_t)(y->buffer->mapped + y->offset);
    return (first > second) - (first < second);
}

// Joins ranges that touch.
static void join(range_set *set)
{
    qsort(set->ranges, (size_t)set->count, sizeof *set->ranges, by_place);
    int kept = 0;
    for (int i = 0; i < set->count; i++) {
        pum_gpu_range next = set->ranges[i], *last = kept ? &set->ranges[kept - 1] : NULL;
        int64_t end = last ? last->offset + last->size : 0;
        if (last && last->buffer == next.buffer && next.offset <= end)
            last->size = pum_max(end, next.offset + next.size) - last->offset;
        else
            set->ranges[kept++] = next;
    }
    set->count = kept;
}

// Commands ----------------------------------------------------------------------------------------

static void add(recorder *r, pum_wg_command command)
{
    r->list->commands[r->list->command_count++] = command;
}

// The place for an object that is to be released with the list.
static pum_wg_object **own(recorder *r)
{
    return &r->list->objects[r->list->object_count++];
}

static pum_status make_range(recorder *r, int64_t size, bool readable, pum_error *error,
                             pum_wg_range *out)
{
    pum_wg_object **buffer = own(r);
    PUM_TRY(pum_wg_create_buffer(r->wg, size, readable, error, buffer));
    *out = (pum_wg_range){*buffer, 0, size};
    return PUM_OK;
}

static pum_status add_copy(recorder *r, const pum_gpu_command *command, pum_error *error)
{
    PUM_TRY(pum_wg_check_command(&r->list->device->gpu, command, error));
    note_use(r, command->ranges[0], true, false);
    note_use(r, command->ranges[1], false, true);
    pum_wg_range from = pum_wg_range_of(command->ranges[0]);
    pum_wg_range to = pum_wg_range_of(command->ranges[1]), between;
    if (from.buffer == to.buffer) {
        PUM_TRY(make_range(r, from.size, false, error, &between));
        add(r, (pum_wg_command){PUM_WG_COPY, .from = from, .to = between});
        from = between;
    }
    add(r, (pum_wg_command){PUM_WG_COPY, .from = from, .to = to});
    return PUM_OK;
}

static pum_status stamp(recorder *r, pum_wg_command *dispatch, pum_error *error)
{
    int set = r->dispatches / DISPATCHES_A_SET, place = r->dispatches % DISPATCHES_A_SET;
    if (place == 0) {
        pum_wg_object **made = own(r);
        int most = (int)pum_min(r->desc->count - r->dispatches, DISPATCHES_A_SET);
        PUM_TRY(pum_wg_create_timestamps(r->wg, 2 * most, error, made));
        r->timestamps[set] = *made;
    }
    dispatch->timestamps = r->timestamps[set];
    dispatch->stamp = 2 * (uint32_t)place;
    return PUM_OK;
}

static pum_status add_dispatch(recorder *r, const pum_gpu_command *command, pum_error *error)
{
    pum_built_kernel kernel;
    PUM_TRY(pum_find_kernel(r->desc, command, error, &kernel));
    const pum_ir_info *info = kernel.info;
    pum_wg_range ranges[PUM_IR_MAX_BINDINGS];
    for (int i = 0; i < info->binding_count; i++) {
        PUM_TRY(pum_check_gpu_range(command->ranges[i], error));
        note_binding(r, command->ranges[i], info->written >> i & 1);
        ranges[i] = pum_wg_range_of(command->ranges[i]);
    }
    pum_wg_object **bindings = own(r);
    PUM_TRY(pum_wg_create_bindings(r->wg, kernel.program, ranges, info->binding_count, error,
                                   bindings));
    pum_wg_command dispatch = {PUM_WG_DISPATCH, kernel.program, *bindings,
                               .grid = {info->grid[0], info->grid[1], info->grid[2]}};
    if (r->stamping)
        PUM_TRY(stamp(r, &dispatch, error));
    add(r, dispatch);
    r->dispatches++;
    return PUM_OK;
}

// Results -----------------------------------------------------------------------------------------

// Has a range copied to the results, and from there to the host. Its command lacks their buffer.
static void add_result(recorder *r, pum_wg_range from, void *to, int64_t *total)
{
    add(r, (pum_wg_command){PUM_WG_COPY, .from = from, .to = {NULL, *total, from.size}});
    r->list->pieces[r->list->piece_count++] = (pum_wg_piece){to, (size_t)*total, (size_t)from.size};
    *total += from.size;
}

static pum_status resolve_timestamps(recorder *r, pum_error *error, pum_wg_range *out)
{
    PUM_TRY(make_range(r, 2 * TICK_BYTES * r->dispatches, false, error, out));
    for (int first = 0; first < r->dispatches; first += DISPATCHES_A_SET) {
        int64_t count = 2 * pum_min(r->dispatches - first, DISPATCHES_A_SET);
        add(r,
            (pum_wg_command){PUM_WG_RESOLVE, .timestamps = r->timestamps[first / DISPATCHES_A_SET],
                             .stamp = (uint32_t)count,
                             .to = {out->buffer, 2 * TICK_BYTES * first, count * TICK_BYTES}});
    }
    return PUM_OK;
}

static pum_status add_results(recorder *r, pum_error *error)
{
    pum_wg_list *list = r->list;
    pum_wg_range ticks = {0}, results;
    if (r->stamping && r->dispatches > 0)
        PUM_TRY(resolve_timestamps(r, error, &ticks));
    else if (r->written.count == 0)  // Something must arrive, to tell of the end.
        PUM_TRY(make_range(r, TICK_BYTES, false, error, &ticks));

    int first = list->command_count;
    int64_t total = 0;
    if (ticks.buffer)
        add_result(r, ticks, list->ticks, &total);
    for (int i = 0; i < r->written.count; i++) {
        pum_gpu_range range = r->written.ranges[i];
        add_result(r, pum_wg_range_of(range), range.buffer->mapped + range.offset, &total);
    }
    PUM_TRY(make_range(r, total, true, error, &results));
    list->results = results.buffer;
    for (int i = first; i < list->command_count; i++)
        list->commands[i].to.buffer = results.buffer;
    return PUM_OK;
}

// Lists -------------------------------------------------------------------------------------------

static bool make_room(recorder *r)
{
    pum_wg_list *list = r->list;
    int64_t count = r->desc->count, sets = count / DISPATCHES_A_SET + 1, uses = 0;
    for (const pum_gpu_command *c = r->desc->commands; c < r->desc->commands + count; c++) {
        pum_built_kernel kernel;
        uses +=
            pum_find_kernel(r->desc, c, NULL, &kernel) == PUM_OK ? kernel.info->binding_count : 2;
        r->stamping |= c->stamped || r->desc->timed;
    }
    r->stamping &= list->device->gpu.caps.timestamps;
    r->read.ranges = PUM_NEW(&list->arena, pum_gpu_range, uses);
    r->written.ranges = PUM_NEW(&list->arena, pum_gpu_range, uses);
    r->timestamps = PUM_NEW(&list->arena, pum_wg_object *, sets);
    list->commands = PUM_NEW(&list->arena, pum_wg_command, 2 * count + sets + uses + 1);
    list->objects = PUM_NEW(&list->arena, pum_wg_object *, count + sets + 2);
    list->pieces = PUM_NEW(&list->arena, pum_wg_piece, uses + 1);
    list->stamps = PUM_NEW(&list->arena, int, count);
    list->ticks = PUM_NEW(&list->arena, uint64_t, 2 * count + 1);
    return r->read.ranges && r->written.ranges && r->timestamps && list->commands &&
           list->objects && list->pieces && list->stamps && list->ticks;
}

static pum_status record(recorder *r, pum_error *error)
{
    pum_wg_list *list = r->list;
    if (!make_room(r))
        return pum_out_of_memory(error);
    for (int i = 0; i < r->desc->count; i++) {
        const pum_gpu_command *command = &r->desc->commands[i];
        PUM_TRY((command->kernel >= 0 ? add_dispatch : add_copy)(r, command, error));
        list->stamps[i] = r->stamping && (command->stamped || list->timed) ? r->dispatches - 1 : -1;
    }
    join(&r->read);
    join(&r->written);
    list->uploads = r->read.ranges;
    list->upload_count = r->read.count;
    return add_results(r, error);
}

pum_status pum_wg_record(pum_gpu *gpu, const pum_gpu_list_desc *desc, pum_error *error,
                         int *barriers, pum_gpu_list **out)
{
    *out = NULL;
    pum_wg_list *list = calloc(1, sizeof *list);
    if (!list)
        return pum_out_of_memory(error);
    *list = (pum_wg_list){pum_wg_device_of(gpu), .caller_count = desc->count, .timed = desc->timed};
    pum_status status = record(&(recorder){list, list->device->wg, desc}, error);
    if (barriers)
        *barriers = (int)pum_max(desc->count - 1, 0);
    if (status == PUM_OK)
        *out = (pum_gpu_list *)list;
    else
        pum_wg_destroy_list((pum_gpu_list *)list);
    return status;
}

void pum_wg_destroy_list(pum_gpu_list *base)
{
    pum_wg_list *list = pum_wg_list_of(base);
    if (!list)
        return;
    pum_wg_release(list->device->wg, list->next_run);
    for (int i = 0; i < list->object_count; i++)
        pum_wg_release(list->device->wg, list->objects[i]);
    pum_arena_release(&list->arena);
    free(list);
}
