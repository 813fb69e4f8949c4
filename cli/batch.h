// Works through a list of pictures, on several threads and perhaps several devices.
#pragma once

#include "jobs.h"

// A device, and what runs on it. One picture has it at a time.
typedef struct station {
    pum_device *device;
    pum_upscaler *upscaler;
    // Set by batch_run().
    struct worker *user;
    bool lost;
} station;

// The pum_progress_fn for a station's upscaler, which takes the station.
bool station_on_progress(void *user, int64_t tiles_done, int64_t tile_count);

// Gives each open job its outcome, and tells of each failure. Jobs stay open if all devices are
// lost.
void batch_run(job_list *jobs, station *stations, size_t station_count, const options *given);
