// The driver over wgpu-native, which is loaded at run time.
//
// That library tells of a failure through a callback, and panics if it is later handed the object
// that failed. So every call that can fail is followed by a look at the count of failures.
#pragma once

#include "base/library.h"
#include "base/thread.h"
#include "gpu/webgpu/driver.h"
#include "gpu/webgpu/native/abi.h"

#include <stdatomic.h>

#define PUM_WG_MOST_ADAPTERS 16

struct pum_wg {
    pum_library *library;
    wg_functions call;
    wg_handle instance, device, queue;
    wg_handle adapters[PUM_WG_MOST_ADAPTERS];  // The best first.
    int adapter_count;
    pum_pool *copiers;  // Of large results.

    atomic_uint failures;
    pum_mutex *lock;  // Over the next.
    pum_error last_failure;
    atomic_llong unsubmitted_bytes;  // That writes have staged.
};

// Fails if there has been a failure since `failures` had the count `before`, or the device is lost.
// With several threads at work, that may be another's.
pum_status pum_wg_check(pum_wg *wg, unsigned before, const char *what, pum_error *error);
