// The pictures that `pumice upscale` is to read, and where their results go.
#pragma once

#include "host.h"
#include "options.h"

#include <pumice/upscale.h>

typedef enum job_outcome {
    JOB_OPEN,
    JOB_WRITTEN,
    JOB_SKIPPED,  // An earlier run has finished it.
    JOB_FAILED,
    JOB_OUTCOMES,
} job_outcome;

typedef struct job {
    char *source, *destination;
    file_facts facts;  // Of the source.
    picture_format format;
    job_outcome outcome;

    // How it went.
    size_t width, height;  // Of the result.
    const pum_device_info *device;
    pum_upscaler_info tiles;
} job;

// A zeroed list can be released.
typedef struct job_list {
    job *items;
    size_t count;
    bool of_folder;
    size_t left_out;  // Files of other kinds.
    bool incomplete;  // A folder within could not be read.
} job_list;

// No destination is an input, or another's. After a failure the list must still be released.
bool jobs_find(const options *given, job_list *out);
void jobs_release(job_list *jobs);

size_t jobs_count(const job_list *jobs, job_outcome outcome);

// Writes the file whole or not at all, and the folders that lead to it. For the main thread.
bool job_write(const job_list *jobs, const job *work, bytes content);
