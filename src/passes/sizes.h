// One program for a range of sizes.
//
// Importers and passes know only numbers. To find out which of them depend on the inputs' sizes, a
// model is emitted and rewritten twice: for the present sizes, and for larger ones, the bounds. If
// the two graphs have the same nodes, each number that differs is made a parameter of the larger,
// and each constant that differs an input. That program is elastic. It is laid out and launched for
// its bounds, and any later graph that again differs in those places alone can run on it.
//
// A parameter is known by its value at the bounds, so that number must mean the same everywhere in
// the graph. This is checked for every dimension and every stride, which is what lets the passes
// take equal numbers for equal sizes.
#pragma once

#include "passes/program.h"

// Makes `program` elastic, given the graph for smaller sizes. Both have been rewritten, and no
// more. If it gives false, `program` is of no further use.
bool pum_program_stretch(pum_program *program, const pum_graph *sample);

// What an elastic program needs to compute another graph.
typedef struct pum_fit {
    // For its inputs beyond the graph's own: the constants that differ, and last the parameters.
    pum_tensor *inputs;
    int input_count;
} pum_fit;

// False if the program cannot serve `graph`, or memory has run out. `out` keeps nothing of `graph`.
bool pum_program_fit(const pum_program *program, const pum_graph *graph, pum_arena *arena,
                     pum_fit *out);
