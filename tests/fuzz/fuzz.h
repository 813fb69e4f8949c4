// One target for each reader of files. libfuzzer.c searches with them, and replay.c runs them in
// any build; docs/fuzzing.md is the manual.
#pragma once

#include "base/file.h"

// An input may have several parts, with this between them. A model's are its file, its weights and
// the data of its inputs.
#define FUZZ_SEPARATOR "\n-=-=-\n"

// The part with this index, which is empty and lies at the end if there is none.
pum_bytes fuzz_part(pum_bytes input, int index);

// A copy that ends where its block does, so that a read beyond it is seen. Free `data`.
pum_bytes fuzz_copy(pum_bytes original);

// Bytes that are being changed.
typedef struct fuzz_draft {
    uint8_t *data;
    size_t size, capacity;
    uint64_t random;
} fuzz_draft;

typedef void fuzz_mutate_fn(fuzz_draft *draft);

typedef struct fuzz_target {
    const char *name;
    // Tells whether the input was accepted. `choice` picks among the ways to go on with it.
    bool (*run)(pum_bytes input, uint32_t choice);
    fuzz_mutate_fn *mutate;
    int part;  // The one that is mostly changed.
} fuzz_target;

// The choices below this cover every way, with all of a model's outputs.
#define FUZZ_WAYS 8

// targets.c. Ends the program if there is none of that name.
const fuzz_target *fuzz_find_target(const char *name);
uint32_t fuzz_choice_of(pum_bytes input);
void fuzz_keep(const char *path, pum_bytes input);

// Ends the program, as a finding, unless `condition` holds.
#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : fuzz_abort(#condition))
_Noreturn void fuzz_abort(const char *broken);

// Whether `status` is PUM_OK. A failure must have its words, and must not blame the library.
bool fuzz_succeeded(pum_status status, const pum_error *error);

// Low limits keep an execution short. What is only planned may have larger tensors.
#define FUZZ_LIMITS "nodes=2K,steps=8K,depth=8,trips=32,stages=8,constants=4M,work=4M,"
#define FUZZ_RUN_LIMITS FUZZ_LIMITS "tensor=256K"
#define FUZZ_PLAN_LIMITS FUZZ_LIMITS "tensor=32M"

// models.c. A model without further parts has its weights made up, if it is ncnn's.
bool fuzz_run_model(pum_bytes input, uint32_t choice);

// compiled.c
bool fuzz_run_compiled(pum_bytes input, uint32_t choice);

// hollow.c: a GPU that has no driver. It writes kernels out and checks commands, but runs nothing.
#define FUZZ_GPU_KINDS 3
pum_device *fuzz_open_hollow_gpu(int kind);

// mutate.c
fuzz_mutate_fn fuzz_mutate_words, fuzz_mutate_text, fuzz_mutate_protobuf;
// Changes one part of the draft with `mutate`, or with the target's own if that is NULL.
void fuzz_mutate(const fuzz_target *target, fuzz_mutate_fn *mutate, fuzz_draft *draft);
// Below `count`, or zero.
size_t fuzz_draw(fuzz_draft *draft, size_t count);
