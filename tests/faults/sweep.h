// A scenario is a use of the library from opening a device to releasing it. The sweep plays it once
// without a fault, and then once for each point at which something can fail.
#pragma once

#include <pumice/pumice.h>

#include <stdatomic.h>

typedef enum point {
    POINT_ALLOCATION = 1 << 0,  // Of the library's own, or a mapping.
    POINT_CALL = 1 << 1,        // Of Vulkan, that can fail.
    POINT_QUEUE = 1 << 2,       // One that can also lose the device.
    POINT_PIPELINE = 1 << 3,    // One that compiles.
} point;

typedef struct fault {
    const char *name;
    point where;
    bool lasting;     // Every later point fails too, until the library has given up.
    int result;       // The VkResult.
    unsigned allows;  // A bit for each status that may come of it.
} fault;

// The fault that strikes at this point, which may be of several kinds; else NULL.
const fault *fault_at(unsigned where);

extern atomic_long live_blocks, live_objects;  // Of the host, and of Vulkan.
extern bool threads_allowed;

typedef struct trial {
    pum_device_options options;
    int loads;  // If not 0, how often to load the model on the one device, telling what is alive.
    pum_error error;
    bool lost;  // The device is, so the scenario must end.
} trial;

// Checks a status, and tells whether to make the call again. The fault is over by then.
bool must_repeat(trial *t, pum_status status, const char *call);

// Makes a call until it has succeeded, or returns from the calling function if the device is lost.
#define STEP(t, call)                                                                              \
    do {                                                                                           \
        if ((t)->lost)                                                                             \
            return;                                                                                \
        while (must_repeat(t, call, #call))                                                        \
            continue;                                                                              \
        if ((t)->lost)                                                                             \
            return;                                                                                \
    } while (0)

// Notes a result of the faultless run, or compares one with that.
void expect(const pum_tensor *result);
void require(bool condition, const char *complaint);

// The scenarios.
void use_model(trial *t, const char *path, bool through_compiled_file);
void use_links(trial *t);
void use_upscaler(trial *t);
void use_list(trial *t);

static inline int64_t count_elements(const pum_tensor *tensor)
{
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= tensor->shape[axis];
    return count;
}
