// The inside of a list. list.c is its life, and entry.c builds what one call adds: dispatch.c,
// copy.c and call.c each spell one kind of command in terms of the back end's.
#pragma once

#include "api/resources.h"

// Host memory and its twin in a mapped buffer. A list has one twin for all its uses of that memory.
typedef struct pum_transfer {
    uint8_t *host;
    pum_gpu_range twin;
    bool uploads, downloads;
} pum_transfer;

// What a model's plan takes for granted of an input on the host.
typedef struct pum_premise {
    const char *name;
    const void *data;
    pum_dtype dtype;
    const void *content;  // If it must be these bytes; else an element must lie within `limit`.
    size_t bytes;
    pum_limit limit;
} pum_premise;

typedef struct pum_cast_kernel {
    pum_ir *ir;
    pum_gpu_pipelines *pipelines;
} pum_cast_kernel;

// One of the caller's commands, with all that it holds. The arrays grow in its arena.
typedef struct pum_entry {
    struct pum_entry *next;
    pum_list *list;
    pum_arena arena;

    pum_gpu_command *commands;
    pum_resource **held;
    pum_gpu_buffer **buffers;
    pum_transfer *transfers;
    pum_cast_kernel *casts;
    pum_premise *premises;
    size_t command_count, held_count, buffer_count, transfer_count, cast_count, premise_count;

    pum_session *session;  // Of a model: it holds that and its state.
    pum_plan *plan;
    double end_ms;
} pum_entry;

// Adds a zeroed item to an array of an entry, and evaluates to its address, or to NULL.
#define PUM_APPEND(entry, items, count)                                                            \
    pum_append(&(entry)->arena, &(entry)->items, &(entry)->count, sizeof *(entry)->items)
void *pum_append(pum_arena *arena, void *items, size_t *count, size_t size);

struct pum_list {
    pum_device *device;
    pum_gpu *gpu;
    bool timed;
    pum_entry *first, *last;  // One that is under construction follows the last.
    size_t entry_count;

    pum_gpu_list *recorded;  // NULL until it is prepared, and after each addition.
    pum_period *spans;
    bool running;
    bool lent;  // The recording has been written into a command buffer of the caller's.
    bool has_times;
};

// list.c ------------------------------------------------------------------------------------------

// Each entry that has been begun is ended, with the status of building it, which comes back.
pum_status pum_list_begin_entry(pum_list *list, pum_error *error, pum_entry **out);
pum_status pum_list_end_entry(pum_entry *entry, pum_status status);

// What comes before the device's work, and after it.
pum_status pum_list_launch(pum_list *list, pum_error *error);
pum_status pum_list_land(pum_list *list, pum_error *error);

// entry.c -----------------------------------------------------------------------------------------

typedef enum pum_direction {
    PUM_READS = 1,
    PUM_WRITES = 2,  // Alone: all of it.
} pum_direction;

// An array as the device reaches it: an image, or a range, which has no buffer if it is empty.
typedef struct pum_place {
    pum_array array;
    pum_gpu_range range;
    pum_gpu_image *image;
} pum_place;

void pum_entry_destroy(pum_entry *entry);

// Checks a caller's array, and makes the entry hold or transfer what it lies in.
pum_status pum_entry_place(pum_entry *entry, const pum_array *array, unsigned direction,
                           pum_error *error, pum_place *out);
pum_status pum_entry_hold(pum_entry *entry, pum_resource *resource, pum_error *error);

// Device memory that lasts as long as the entry. There is room up to the next whole word.
pum_status pum_entry_scratch(pum_entry *entry, int64_t bytes, pum_error *error, pum_gpu_range *out);

// Whether kernels would reach it across a bus.
bool pum_is_far(const pum_gpu *gpu, pum_gpu_range range);

// Whether one kernel cannot be given both, if it writes either.
bool pum_ranges_clash(const pum_gpu *gpu, pum_gpu_range a, pum_gpu_range b);

// Whether a command of the list writes any of this host memory.
bool pum_list_writes_host(const pum_list *list, const void *data, int64_t bytes);

// These check what they add, unless it is a kernel of ours. `command` must point into the arena.
pum_status pum_entry_add(pum_entry *entry, pum_gpu_command command, pum_error *error);
pum_status pum_entry_add_copy(pum_entry *entry, pum_gpu_range from, pum_gpu_range to,
                              pum_error *error);

// copy.c ------------------------------------------------------------------------------------------

// Brings the elements of one place into another, as pum_list_add_cast() does.
pum_status pum_entry_convey(pum_entry *entry, const pum_place *from, const pum_place *to,
                            pum_error *error);

// call.c ------------------------------------------------------------------------------------------

pum_status pum_check_premise(const pum_premise *premise, pum_error *error);
