// Runs a target without libFuzzer, so that any compiler's sanitizers will do.
//
//     fuzz_replay TARGET 0 FILE...        each file as the campaign ran it, and then in every way
//     fuzz_replay TARGET ROUNDS FILE...   so many mutations of the files, the same each time
//
// It prints how many runs were accepted and refused. A mutation that crashes is left in the file
// "last-input".
#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROOM_TO_GROW 4096

static pum_bytes read_input(const char *path)
{
    pum_bytes mapped;
    pum_error error;
    if (pum_file_map(path, &error, &mapped) != PUM_OK)
        fuzz_abort(error.message);
    pum_bytes input = fuzz_copy(mapped);
    pum_file_unmap(&mapped);
    return input;
}

static void replay(const fuzz_target *target, const char *path, long *outcomes)
{
    fprintf(stderr, "%s\n", path);
    pum_bytes input = read_input(path);
    outcomes[target->run(input, fuzz_choice_of(input))]++;
    for (uint32_t way = 0; way < FUZZ_WAYS; way++)
        outcomes[target->run(input, way)]++;
    free((void *)input.data);
}

static bool run_mutation(const fuzz_target *target, char **paths, size_t count, long round)
{
    fuzz_draft draft = {.random = (uint64_t)round * 0x9E3779B97F4A7C15U};
    pum_bytes seed = read_input(paths[fuzz_draw(&draft, count)]);
    draft = (fuzz_draft){malloc(seed.size + ROOM_TO_GROW), seed.size, seed.size + ROOM_TO_GROW,
                         draft.random};
    FUZZ_REQUIRE(draft.data);
    memcpy(draft.data, seed.data, seed.size);
    for (size_t changes = 1 + fuzz_draw(&draft, 3); changes > 0; changes--)
        fuzz_mutate(target, NULL, &draft);

    pum_bytes input = fuzz_copy((pum_bytes){draft.data, draft.size});
    fuzz_keep("last-input", input);
    bool accepted = target->run(input, fuzz_choice_of(input));
    free((void *)input.data);
    free((void *)seed.data);
    free(draft.data);
    return accepted;
}

int main(int argc, char **argv)
{
    const fuzz_target *target = fuzz_find_target(argc > 3 ? argv[1] : NULL);
    long rounds = strtol(argv[2], NULL, 10), outcomes[2] = {0};
    for (int i = 3; rounds == 0 && i < argc; i++)
        replay(target, argv[i], outcomes);
    for (long round = 0; round < rounds; round++)
        outcomes[run_mutation(target, argv + 3, (size_t)argc - 3, round)]++;
    printf("%ld accepted, %ld refused\n", outcomes[true], outcomes[false]);
    return 0;
}
