// The WebGPU back end. It stands on driver.h, and so is the same natively and in a browser.
//
// WebGPU keeps no memory mapped while the GPU works. So a mapped buffer is a buffer on the device
// and a twin on the host, and each list carries across the ranges that it uses.
#pragma once

#include "gpu/pipelines.h"
#include "gpu/webgpu/driver.h"

typedef struct pum_wg_device {
    pum_gpu gpu;
    pum_wg *wg;
    pum_wg_adapter adapter;
    char id[24];
    pum_compiler compiler;
} pum_wg_device;

typedef struct pum_wg_buffer {
    pum_gpu_buffer base;
    pum_wg_object *object;
} pum_wg_buffer;

#define PUM_WG_WORD 4  // What is copied is whole words.

static inline pum_wg_device *pum_wg_device_of(pum_gpu *gpu)
{
    return (pum_wg_device *)gpu;
}

static inline pum_wg_range pum_wg_range_of(pum_gpu_range range)
{
    return (pum_wg_range){((pum_wg_buffer *)range.buffer)->object, range.offset, range.size};
}

// Refuses a range that cannot be copied.
pum_status pum_wg_check_range(pum_gpu_range range, pum_error *error);

// The functions of gpu.h, in record.c and replay.c.
pum_status pum_wg_check_command(pum_gpu *gpu, const pum_gpu_command *command, pum_error *error);
pum_status pum_wg_record(pum_gpu *gpu, const pum_gpu_list_desc *desc, pum_error *error,
                         int *barriers, pum_gpu_list **out);
void pum_wg_destroy_list(pum_gpu_list *base);
pum_status pum_wg_submit_list(pum_gpu_list *base, pum_error *error);
pum_status pum_wg_poll_list(pum_gpu_list *base, bool wait, pum_error *error);
pum_status pum_wg_read_times(pum_gpu_list *base, pum_error *error, pum_period *out);
