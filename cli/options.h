// The command line's words, parsed from one table of commands and one of options.
#pragma once

#include "image.h"

// Strings point into argv. What is not given is zero.
typedef struct options {
    const struct command *command;
    const char *model;
    bool help, version;

    word_list inputs, shapes, outputs;
    image_options image;

    const char *output_folder, *dump_folder, *trace;
    bool png, json, profile, in_place, plan;
    int runs;
    int kernel;  // -1 if not given.

    const char *source, *destination;  // Of upscale, like the rest of this group.
    word_list devices;
    int tile, overlap, quality;
    picture_format format;
    bool force;

    const char *device, *method, *weights, *cache, *mask;
    pum_precision precision;
    bool no_fallback, random_weights;
    int threads;
    uint64_t memory_limit;
    const char *limits;
    bool no_shaders;
    const char *output_file;
} options;

// A bit for each command, so that an option can name those that take it.
typedef enum command_bit {
    RUN = 1 << 0,
    BENCH = 1 << 1,
    INSPECT = 1 << 2,
    VERIFY = 1 << 3,
    DEVICES = 1 << 4,
    UPSCALE = 1 << 5,
    COMPILE = 1 << 6,
    WITH_MODEL = RUN | BENCH | INSPECT | VERIFY | UPSCALE | COMPILE,
} command_bit;

typedef struct command {
    const char *name;
    command_bit bit;
    bool (*perform)(const options *given);
    const char *arguments;
    const char *summary;
} command;

// `commands` ends with an entry without a name. A failure is always one of syntax, and `out` must
// be released after it too.
bool options_parse(const command *commands, int argc, char **argv, options *out);
void options_release(options *given);

// The help for `chosen`, or the list of commands if it is NULL.
void options_print_help(const command *commands, const command *chosen);

const char *precision_name(pum_precision precision);
