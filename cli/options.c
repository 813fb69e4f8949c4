// An option is one row of a table: its names, the commands that take it, the function that reads
// its value into a field of `options`, and its help. Values follow as the next word or after '='.
#include "options.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "spelling.h"
#include "table.h"

// Reads `text` into `field`. Returns NULL, or what was expected instead.
typedef const char *(*read_fn)(const char *text, void *field);

typedef struct option {
    const char *name;
    const char *short_name;
    const char *value;  // NULL for a flag.
    unsigned commands;
    read_fn read;
    size_t field;
    const char *help;
} option;

static const char *const precision_names[] = {
    [PUM_PRECISION_AUTO] = "auto",
    [PUM_PRECISION_FP32] = "fp32",
    [PUM_PRECISION_FP16] = "fp16",
};

const char *precision_name(pum_precision precision)
{
    return precision_names[precision];
}

static const char *read_flag(const char *text, void *field)
{
    *(bool *)field = true;
    return text ? "no value" : NULL;
}

static const char *read_text(const char *text, void *field)
{
    *(const char **)field = text;
    return *text ? NULL : "a value";
}

static const char *read_list(const char *text, void *field)
{
    words_add(field, text);
    return *text ? NULL : "a value";
}

static const char *read_index(const char *text, void *field)
{
    char *end;
    errno = 0;
    long number = strtol(text, &end, 10);
    if (!isdigit((uint8_t)*text) || *end || errno || number > 10000000)
        return "a whole number from 0 to 10000000";
    *(int *)field = (int)number;
    return NULL;
}

static const char *read_count(const char *text, void *field)
{
    bool ok = !read_index(text, field) && *(int *)field > 0;
    return ok ? NULL : "a whole number from 1 to 10000000";
}

// Such as 512M, 1.5G or 2GiB. The units are powers of 1024.
static const char *read_bytes(const char *text, void *field)
{
    static const char units[] = "KMGT";
    char *end;
    double number = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((uint8_t)*end)) : NULL;
    if (unit) {
        number = ldexp(number, 10 * (int)(unit - units + 1));
        end += strcmp(end + 1, "iB") == 0 ? 2 : 1;
    }
    end += *end == 'B';
    if (!isdigit((uint8_t)*text) || *end || number < 1 || number > 0x1p62)
        return "a number of bytes, such as 512M or 1.5G";
    *(uint64_t *)field = (uint64_t)number;
    return NULL;
}

static const char *read_precision(const char *text, void *field)
{
    for (size_t i = 0; i < COUNT_OF(precision_names); i++) {
        if (strcmp(text, precision_names[i]) == 0) {
            *(pum_precision *)field = (pum_precision)i;
            return NULL;
        }
    }
    return "auto, fp16 or fp32";
}

static const char *read_quality(const char *text, void *field)
{
    return !read_count(text, field) && *(int *)field <= 100 ? NULL : "a whole number from 1 to 100";
}

static const char *read_format(const char *text, void *field)
{
    char *name = text_format("picture.%s", text);
    *(picture_format *)field = picture_format_of_name(name);
    free(name);
    return *(picture_format *)field ? NULL : "png, jpg or webp";
}

static const char *read_shape(const char *text, void *field)
{
    const char *equals = strrchr(text, '=');
    shape size;
    if (!shape_parse(equals ? equals + 1 : text, &size))
        return "up to 8 positive sizes, such as 3x224x224 or NAME=3x224x224";
    return read_list(text, field);
}

static const char *read_size(const char *text, void *field)
{
    shape *size = field;
    bool ok = shape_parse(text, size) && size->rank == 2 && size->dims[0] <= UINT16_MAX &&
              size->dims[1] <= UINT16_MAX;
    return ok ? NULL : "WIDTHxHEIGHT, such as 640x480, each at most 65535";
}

// A number such as 127.5, or a fraction such as 1/255. Moves `*text` past it.
static bool take_number(const char **text, double *out)
{
    char *end;
    *out = strtod(*text, &end);
    bool found = end != *text;
    if (*end == '/')
        *out /= strtod(end + 1, &end);
    *text = end;
    return found && isfinite(*out);
}

static const char *read_colours(const char *text, void *field)
{
    colour_numbers *numbers = field;
    for (numbers->count = 0; numbers->count < 3; text++) {
        if (!take_number(&text, &numbers->values[numbers->count++]))
            break;
        if (*text == '\0' && numbers->count != 2)
            return NULL;
        if (*text != ',')
            break;
    }
    return "one number, or three with commas between them";
}

#define FIELD(name) offsetof(options, name)

enum {
    WITH_INPUTS = RUN | BENCH | VERIFY | COMPILE,
    EVERY_COMMAND = WITH_MODEL | DEVICES,
};

static const option option_table[] = {
    {"--input", "-i", "[NAME=]FILE", WITH_INPUTS, read_list, FIELD(inputs),
     "an .npy, .npz, PNG, JPEG or WebP file for an input; repeatable"},
    {"--shape", NULL, "[NAME=]3x224x224", BENCH | INSPECT | VERIFY | COMPILE, read_shape,
     FIELD(shapes), "the shape of an input, outermost axis first; repeatable"},
    {"--output-dir", "-o", "DIR", RUN, read_text, FIELD(output_folder),
     "where <index>_<name>.npy is written (default: .)"},
    {"--output-file", "-o", "FILE.pum", COMPILE, read_text, FIELD(output_file),
     "the compiled file to write"},
    {"--output", NULL, "NAME", WITH_MODEL, read_list, FIELD(outputs),
     "a value to compute instead of the model's outputs; repeatable"},
    {"--dump", NULL, "DIR", RUN, read_text, FIELD(dump_folder), "write every inner value too"},
    {"--png", NULL, NULL, RUN, read_flag, FIELD(png),
     "write outputs of 1 or 3 channels, from 0 to 1 or uint8, as PNG too"},
    {"--runs", NULL, "N", BENCH, read_count, FIELD(runs),
     "timed runs (default: what fits in 2 s, from 3 to 1000)"},
    {"--in-place", NULL, NULL, BENCH, read_flag, FIELD(in_place),
     "fill the session's own input memory once, so that runs copy nothing"},
    {"--profile", NULL, NULL, BENCH, read_flag, FIELD(profile), "time every step too"},
    {"--trace", NULL, "FILE", BENCH, read_text, FIELD(trace),
     "write the loading and the steps of a run as a trace for Perfetto"},
    {"--plan", NULL, NULL, INSPECT, read_flag, FIELD(plan), "list the steps for the device"},
    {"--kernel", NULL, "N", INSPECT, read_index, FIELD(kernel), "print step N's kernel as WGSL"},
    {"--json", NULL, NULL, BENCH | INSPECT | UPSCALE | DEVICES, read_flag, FIELD(json),
     "print JSON"},

    {"--tile", NULL, "N", UPSCALE, read_index, FIELD(tile),
     "pixels along a tile's side, besides its overlap (default: what memory allows)"},
    {"--overlap", NULL, "N", UPSCALE, read_count, FIELD(overlap),
     "the most pixels beyond a tile's side (default: the receptive field)"},
    {"--format", NULL, "png|jpg|webp", UPSCALE, read_format, FIELD(format),
     "the format of results in a folder (default: that of each picture)"},
    {"--quality", NULL, "N", UPSCALE, read_quality, FIELD(quality),
     "of JPEG and WebP, from 1 to 100; WebP at 100 is lossless"},
    {"--force", NULL, NULL, UPSCALE, read_flag, FIELD(force),
     "make a folder's finished results again"},

    {"--resize", NULL, "WxH", WITH_INPUTS, read_size, FIELD(image.resize),
     "stretch pictures to this width and height, width first"},
    {"--bgr", NULL, NULL, WITH_INPUTS | UPSCALE, read_flag, FIELD(image.bgr),
     "the model's colours are blue, green, red"},
    {"--mean", NULL, "M[,M,M]", WITH_INPUTS | UPSCALE, read_colours, FIELD(image.mean),
     "subtracted from pixels, which go from 0 to 255 (default: 0)"},
    {"--scale", NULL, "S[,S,S]", WITH_INPUTS | UPSCALE, read_colours, FIELD(image.scale),
     "multiplies (pixel - mean) (default: 1/255)"},

    {"--device", NULL, "DEVICE", WITH_MODEL & ~UPSCALE, read_text, FIELD(device),
     "auto (default), cpu, vulkan, webgpu, an id from 'pumice devices', or PLUGIN[:OPTIONS]"},
    {"--device", NULL, "DEVICE[,DEVICE]", UPSCALE, read_list, FIELD(devices),
     "auto (default), all (every GPU), cpu, vulkan, webgpu, or ids from 'pumice devices'"},
    {"--precision", NULL, "auto|fp16|fp32", WITH_MODEL, read_precision, FIELD(precision),
     "auto (default) is fp16 where that is faster and values fit"},
    {"--no-fallback", NULL, NULL, WITH_MODEL, read_flag, FIELD(no_fallback),
     "fail rather than run tensor work on the CPU beside a GPU"},
    {"--method", NULL, "NAME", WITH_MODEL, read_text, FIELD(method),
     "the program to run, in a file that holds several"},
    {"--weights", NULL, "FILE", WITH_MODEL, read_text, FIELD(weights),
     "the weights, when they do not lie beside the model"},
    {"--random-weights", NULL, NULL, WITH_MODEL, read_flag, FIELD(random_weights),
     "make up seeded weights instead of reading any"},
    {"--limits", NULL, "WORD=N,...", WITH_MODEL, read_text, FIELD(limits),
     "what the model may ask for, such as trips=100000,tensor=8G"},
    {"--no-shaders", NULL, NULL, WITH_MODEL, read_flag, FIELD(no_shaders),
     "refuse a model that holds shaders of its own"},
    {"--cache", NULL, "DIR|off", WITH_MODEL, read_text, FIELD(cache),
     "the folder for compiled pipelines"},
    {"--mask", NULL, "WORDS", WITH_MODEL, read_text, FIELD(mask),
     "device features to leave unused, such as no-matrices"},
    {"--threads", NULL, "N", WITH_MODEL, read_count, FIELD(threads),
     "threads for work on the CPU (default: one for each core)"},
    {"--memory-limit", NULL, "SIZE", WITH_MODEL, read_bytes, FIELD(memory_limit),
     "the most of the device's memory to use, such as 512M or 2G"},
    {"--help", "-h", NULL, EVERY_COMMAND, read_flag, FIELD(help), "show this help"},
    {"--version", NULL, NULL, EVERY_COMMAND, read_flag, FIELD(version), "show the version"},
};

static const option *const option_table_end = option_table + COUNT_OF(option_table);

static const option *find_option(const command *chosen, const char *word, size_t length)
{
    for (const option *row = option_table; row < option_table_end; row++) {
        const char *name = word[1] == '-' ? row->name : row->short_name;
        if (row->commands & chosen->bit && name && strlen(name) == length &&
            strncmp(word, name, length) == 0)
            return row;
    }
    return NULL;
}

static bool fail_unknown_option(const command *chosen, const char *word, size_t length)
{
    char *name = text_format("%.*s", (int)length, word);
    spelling guess = {.typed = name};
    for (const option *row = option_table; row < option_table_end; row++)
        if (row->commands & chosen->bit)
            spelling_consider(&guess, row->name);
    report("error", "%s has no option '%s'%s", chosen->name, name, spelling_hint(&guess).text);
    free(name);
    return false;
}

// Reads the option at `**words` and its value, and leaves `*words` at the last word used.
static bool parse_option(char ***words, options *out)
{
    const char *word = **words;
    size_t length = strcspn(word, "=");
    const char *value = word[length] ? word + length + 1 : NULL;
    const option *row = find_option(out->command, word, length);
    if (!row)
        return fail_unknown_option(out->command, word, length);

    const char *name = word[1] == '-' ? row->name : row->short_name;
    if (row->value && !value) {
        const char *next = (*words)[1];
        if (!next || strncmp(next, "--", 2) == 0)
            return fail("%s needs a value: %s %s", name, name, row->value);
        value = *++*words;
    }
    const char *expected = row->read(value, (char *)out + row->field);
    return !expected || fail("%s takes %s, not '%s'", name, expected, value);
}

static bool parse_operand(const char *word, options *out)
{
    if (!(out->command->bit & WITH_MODEL))
        return fail("%s takes no argument, but '%s' was given", out->command->name, word);
    if (out->model && out->command->bit == UPSCALE) {
        if (out->destination)
            return fail("upscale takes one IN and one OUT, but '%s' follows them; for several "
                        "pictures, name their folder",
                        word);
        *(out->source ? &out->destination : &out->source) = word;
        return *word || fail("neither IN nor OUT may be empty");
    }
    if (out->model)
        return fail("%s takes one model, but '%s' follows '%s'; %s", out->command->name, word,
                    out->model,
                    out->command->bit & WITH_INPUTS ? "inputs go after -i, weights after --weights"
                                                    : "weights go after --weights");
    out->model = word;
    return true;
}

static bool parse_arguments(char **words, options *out)
{
    bool only_operands = false;
    for (; *words; words++) {
        bool is_option = !only_operands && (*words)[0] == '-' && (*words)[1];
        if (is_option && strcmp(*words, "--") == 0)
            only_operands = true;
        else if (!(is_option ? parse_option(&words, out) : parse_operand(*words, out)))
            return false;
    }
    const command *chosen = out->command;
    const char *missing = chosen->bit & WITH_MODEL && !out->model       ? "a model"
                          : chosen->bit == UPSCALE && !out->destination ? "an IN and an OUT"
                          : chosen->bit == COMPILE && !out->output_file ? "a file to write"
                                                                        : NULL;
    return !missing || out->help || out->version ||
           fail("%s needs %s: pumice %s %s", chosen->name, missing, chosen->name,
                chosen->arguments);
}

static bool parse_command(const command *commands, const char *word, options *out)
{
    spelling guess = {.typed = word};
    for (const command *candidate = commands; candidate->name; candidate++) {
        if (strcmp(word, candidate->name) == 0) {
            out->command = candidate;
            return true;
        }
        spelling_consider(&guess, candidate->name);
    }
    if (word[0] == '-')
        return fail("a command must come before '%s'", word);
    return fail("there is no command '%s'%s", word, spelling_hint(&guess).text);
}

bool options_parse(const command *commands, int argc, char **argv, options *out)
{
    *out = (options){.kernel = -1};
    if (argc < 2)
        return fail("a command is missing");
    const char *first = argv[1];
    out->version = strcmp(first, "--version") == 0;
    out->help = !strcmp(first, "--help") || !strcmp(first, "-h") || !strcmp(first, "help");
    if (out->version || out->help)
        return argc == 2 || parse_command(commands, argv[2], out);
    return parse_command(commands, first, out) && parse_arguments(argv + 2, out);
}

void options_release(options *given)
{
    free(given->inputs.words);
    free(given->shapes.words);
    free(given->outputs.words);
    free(given->devices.words);
}

static void print_commands(const command *commands)
{
    say("Pumice runs a neural network from the file it came in, on any GPU.");
    printf("\nusage: pumice COMMAND [ARGUMENTS]\n\n");
    table rows = {.alignment = "ll"};
    for (const command *row = commands; row->name; row++) {
        table_add(&rows, "  %s", row->name);
        table_add(&rows, "%s", row->summary);
    }
    table_finish(&rows);
    printf(
        "\n'pumice COMMAND --help' lists a command's options; 'pumice --version' the version.\n");
}

void options_print_help(const command *commands, const command *chosen)
{
    if (!chosen) {
        print_commands(commands);
        return;
    }
    printf("usage: pumice %s %s\n\n%s\n\n", chosen->name, chosen->arguments, chosen->summary);
    table rows = {.alignment = "ll"};
    for (const option *row = option_table; row < option_table_end; row++) {
        if (!(row->commands & chosen->bit))
            continue;
        table_add(&rows, "  %2s%s %s %s", row->short_name ? row->short_name : "",
                  row->short_name ? "," : " ", row->name, row->value ? row->value : "");
        table_add(&rows, "%s", row->help);
    }
    table_finish(&rows);
}
