// The `pumice` program: chooses a command and turns its outcome into the exit status.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "json.h"
#include "platform.h"

enum {
    EXIT_SYNTAX = 2,
};

static const command commands[] = {
    {"run", RUN, command_run, "MODEL [-i [NAME=]FILE]... [-o DIR] [OPTIONS]",
     "Run a model, write its outputs as .npy files and print a summary of each."},
    {"bench", BENCH, command_bench, "MODEL [--shape [NAME=]3x224x224]... [OPTIONS]",
     "Time loading a model, and running it from host input to host output."},
    {"inspect", INSPECT, command_inspect, "MODEL [--shape [NAME=]3x224x224]... [OPTIONS]",
     "Show a model's inputs, outputs and ops, or its plan and kernels."},
    {"verify", VERIFY, command_verify, "MODEL [-i [NAME=]FILE]... [--shape ...]... [OPTIONS]",
     "Compare a device with the CPU, and name the first node where they part."},
    {"compile", COMPILE, command_compile,
     "MODEL [--shape [NAME=]3x224x224]... -o FILE.pum [OPTIONS]",
     "Save a model with its packed weights and pipelines, so that it loads at once."},
    {"upscale", UPSCALE, command_upscale, "MODEL IN OUT [--tile N] [OPTIONS]",
     "Put a picture, or a folder of them, through an image-to-image model."},
    {"devices", DEVICES, command_devices, "[--json]", "List the devices that can run models."},
    {0},
};

static bool perform(const options *given)
{
    if (given->version)
        say("pumice %s", pum_version());
    else if (given->help)
        options_print_help(commands, given->command);
    else if (!given->command->perform(given))
        return false;
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           fail("cannot write to standard output: %s", strerror(errno));
}

int main(int argc, char **argv)
{
    console_start();
    json_start();
    options given;
    int status = EXIT_SYNTAX;
    if (options_parse(commands, argc, argv, &given))
        status = perform(&given) ? EXIT_SUCCESS : EXIT_FAILURE;
    else if (given.command)
        note("'pumice %s --help' lists the options", given.command->name);
    else
        note("'pumice --help' lists the commands");
    options_release(&given);
    return status;
}
