// Each worker takes a picture all the way: it decodes, waits for a free station, upscales, and
// encodes into memory. So with more workers than stations the three overlap. The main thread alone
// writes files and draws, since it is the one that handles signals.
#include "batch.h"

#include <stdlib.h>
#include <string.h>

#include "progress.h"

enum {
    MOST_WORKERS = 64,
    MEMORY_PARTS = 4,  // Results that are under way may take one of so many parts of the host's.
    PAGE_BYTES = 4096,
};

// The share of a picture's time that the bar gives to its tiles.
static const double tiles_share = 0.9;

typedef struct worker {
    struct batch *batch;
    thread *thread;
    job *work;
    double done;        // Of that job.
    uint64_t reserved;  // Of the batch's memory.
    bytes file;         // For the main thread to write. It clears this when it has.
} worker;

// All but the first group is guarded by the lock.
typedef struct batch {
    job_list *jobs;
    station *stations;
    size_t station_count;
    int quality;
    monitor *lock;

    worker workers[MOST_WORKERS];
    size_t worker_count, running;
    size_t next, finished;  // Jobs.
    size_t usable_stations;
    uint64_t memory, reserved;
} batch;

// Sharing -----------------------------------------------------------------------------------------

// Ends the worker's job and gives it the next, if there is one.
static bool take_job(worker *self)
{
    batch *all = self->batch;
    monitor_enter(all->lock);
    all->finished += self->work != NULL;
    all->reserved -= self->reserved;
    self->work = NULL;
    self->done = 0;
    self->reserved = 0;
    for (; !self->work && all->usable_stations > 0 && all->next < all->jobs->count; all->next++)
        if (all->jobs->items[all->next].outcome == JOB_OPEN)
            self->work = &all->jobs->items[all->next];
    all->running -= !self->work;
    monitor_leave(all->lock);
    return self->work != NULL;
}

static void reserve_memory(worker *self, uint64_t size)
{
    batch *all = self->batch;
    monitor_enter(all->lock);
    while (all->reserved > 0 && all->reserved + size > all->memory)
        monitor_wait(all->lock);
    all->reserved += self->reserved = size;
    monitor_leave(all->lock);
}

// NULL if all are lost.
static station *take_station(worker *self)
{
    batch *all = self->batch;
    station *found = NULL;
    monitor_enter(all->lock);
    while (!found && all->usable_stations > 0) {
        for (size_t i = 0; !found && i < all->station_count; i++)
            found = all->stations[i].user || all->stations[i].lost ? NULL : &all->stations[i];
        if (found)
            found->user = self;
        else
            monitor_wait(all->lock);
    }
    monitor_leave(all->lock);
    return found;
}

static void leave_station(batch *all, station *used, bool lost)
{
    monitor_enter(all->lock);
    used->user = NULL;
    used->lost = lost;
    all->usable_stations -= lost;
    monitor_leave(all->lock);
}

bool station_on_progress(void *user, int64_t tiles_done, int64_t tile_count)
{
    worker *self = ((station *)user)->user;
    monitor_enter(self->batch->lock);
    self->done = tiles_share * (double)tiles_done / (double)tile_count;
    monitor_leave(self->batch->lock);
    return true;
}

// A worker's way ----------------------------------------------------------------------------------

static pum_picture view_of(const picture *image)
{
    return (pum_picture){(int64_t)image->width, (int64_t)image->height, image->channels,
                         image->depth == 16 ? PUM_UINT16 : PUM_UINT8, image->samples};
}

static bool decode(const job *work, picture *out)
{
    size_t size;
    uint8_t *content = file_read(work->source, &size);
    bool ok = content && picture_read(work->source, (bytes){content, size}, out);
    free(content);
    return ok;
}

static bool create_result(worker *self, const picture *source, picture *out)
{
    job *work = self->work;
    pum_error error;
    pum_picture input = view_of(source), wanted;
    if (pum_upscaler_describe(self->batch->stations[0].upscaler, &input, &error, &wanted) != PUM_OK)
        return fail("%s: %s", work->source, error.message);
    work->width = (size_t)wanted.width;
    work->height = (size_t)wanted.height;
    if (!picture_fits(work->destination, work->width, work->height, work->format))
        return false;

    size_t size = work->width * work->height * (size_t)(wanted.channels * source->depth / 8);
    reserve_memory(self, 2 * (uint64_t)size);  // The samples, and their file.
    picture like = *source;
    like.channels = wanted.channels;
    if ((like.channels > 2) != (source->channels > 2))
        like.profile_size = 0;
    if (!picture_create_like(&like, work->destination, work->width, work->height, out))
        return false;
    // The system maps pages at their first use, which no device should have to wait for.
    for (size_t i = 0; i < size; i += PAGE_BYTES)
        ((volatile uint8_t *)out->samples)[i] = 0;
    return true;
}

// After the loss of a device, another takes the picture.
static bool upscale(worker *self, const picture *source, const picture *result)
{
    job *work = self->work;
    pum_picture input = view_of(source), output = view_of(result);
    for (station *used; (used = take_station(self));) {
        pum_error error;
        pum_status status = pum_upscaler_run(used->upscaler, &input, &output, &error);
        work->device = pum_device_get_info(used->device);
        work->tiles = *pum_upscaler_get_info(used->upscaler);
        leave_station(self->batch, used, status == PUM_DEVICE_LOST);
        if (status != PUM_DEVICE_LOST)
            return status == PUM_OK || fail("%s: %s", work->source, error.message);
        warn("%s does no more work: %s", work->device->id, error.message);
    }
    return fail("%s: no device is left to upscale it", work->source);
}

static bool encode(const worker *self, const picture *result, char **data, size_t *size)
{
    const job *work = self->work;
    FILE *stream = memory_stream_open(data, size);
    bool ok = stream &&
              picture_write(stream, work->destination, result, work->format, self->batch->quality);
    if (!stream || (!memory_stream_close(stream, data, size) && ok))
        return fail("cannot write %s: out of memory", work->destination);
    return ok;
}

static void hand_over(worker *self, bytes file)
{
    monitor *lock = self->batch->lock;
    monitor_enter(lock);
    self->file = file;
    monitor_leave(lock);
    monitor_enter(lock);
    while (self->file.data)
        monitor_wait(lock);
    monitor_leave(lock);
}

static void work_through(void *context)
{
    worker *self = context;
    while (take_job(self)) {
        picture source = {0}, result = {0};
        char *data = NULL;
        size_t size = 0;
        bool ok = decode(self->work, &source) && create_result(self, &source, &result) &&
                  upscale(self, &source, &result) && encode(self, &result, &data, &size);
        picture_release(&source);
        picture_release(&result);
        if (ok)
            hand_over(self, (bytes){(uint8_t *)data, size});
        else
            self->work->outcome = JOB_FAILED;
        free(data);
    }
}

// The main thread's -------------------------------------------------------------------------------

// Draws until a worker has a file to write, and gives that one; NULL once all have ended.
static worker *await_file(batch *all, progress *bar)
{
    worker *ready = NULL;
    monitor_enter(all->lock);
    for (;; monitor_wait(all->lock)) {
        double done = (double)all->finished;
        for (worker *each = all->workers; each < all->workers + all->worker_count; each++) {
            done += each->done;
            if (each->file.data && (!ready || each->work < ready->work))
                ready = each;
        }
        progress_draw(bar, done);
        if (ready || all->running == 0)
            break;
    }
    monitor_leave(all->lock);
    return ready;
}

static void start_workers(batch *all, size_t jobs, size_t threads)
{
    size_t wanted = (threads ? threads : host_core_count()) + 2 * all->station_count;
    monitor_enter(all->lock);
    while (all->worker_count < wanted && all->worker_count < jobs &&
           all->worker_count < MOST_WORKERS) {
        worker *next = &all->workers[all->worker_count];
        next->batch = all;
        next->thread = thread_start(work_through, next);
        if (!next->thread)
            break;
        all->running = ++all->worker_count;
    }
    monitor_leave(all->lock);
    if (all->worker_count == 0)
        report("error", "cannot start a thread");
}

void batch_run(job_list *jobs, station *stations, size_t station_count, const options *given)
{
    batch all = {jobs, stations, station_count, given->quality, monitor_create()};
    all.usable_stations = station_count;
    all.memory = host_memory_bytes() / MEMORY_PARTS;
    progress bar = progress_start(jobs_count(jobs, JOB_OPEN));
    start_workers(&all, bar.total, (size_t)given->threads);
    for (worker *ready; (ready = await_file(&all, &bar));) {
        ready->work->outcome = job_write(jobs, ready->work, ready->file) ? JOB_WRITTEN : JOB_FAILED;
        monitor_enter(all.lock);
        ready->file = (bytes){0};
        monitor_leave(all.lock);
    }
    progress_end(&bar);
    for (size_t i = 0; i < all.worker_count; i++)
        thread_join(all.workers[i].thread);
    monitor_destroy(all.lock);
}
