// What libFuzzer calls. The variable FUZZ_TARGET names the target.
#include "fuzz.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

// For one input. It is CPU time: libFuzzer's own limit goes by the clock, which a busy machine
// trips.
#define MOST_SECONDS 5

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

void __ubsan_on_report(void);  // NOLINT(bugprone-reserved-identifier)

static pum_bytes input;

static const fuzz_target *target(void)
{
    static const fuzz_target *found;
    return found ? found : (found = fuzz_find_target(getenv("FUZZ_TARGET")));
}

static void give_up(int signal_number)
{
    (void)signal_number;
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    signal(SIGVTALRM, give_up);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {MOST_SECONDS}}, NULL);
    input = (pum_bytes){data, size};
    target()->run(input, fuzz_choice_of(input));
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL);
    return 0;
}

// Undefined behaviour is reported once for each place, and the search goes on. Its input is kept in
// the present folder, as libFuzzer keeps that of a crash.
void __ubsan_on_report(void)  // NOLINT(bugprone-reserved-identifier)
{
    char name[32];
    snprintf(name, sizeof name, "undefined-%08" PRIx32, fuzz_choice_of(input));
    fuzz_keep(name, input);
}

static void mutate_as_libfuzzer(fuzz_draft *draft)
{
    if (draft->capacity > 0)
        draft->size = LLVMFuzzerMutate(draft->data, draft->size, draft->capacity);
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is written through the draft.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    fuzz_draft draft = {data, size < capacity ? size : capacity, capacity, seed};
    fuzz_mutate(target(), fuzz_draw(&draft, 4) == 0 ? mutate_as_libfuzzer : NULL, &draft);
    return draft.size;
}
