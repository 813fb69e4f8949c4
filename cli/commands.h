// The commands, one to a file. Each returns whether it succeeded.
#pragma once

#include "options.h"

bool command_run(const options *given);
bool command_bench(const options *given);
bool command_inspect(const options *given);
bool command_verify(const options *given);
bool command_compile(const options *given);
bool command_upscale(const options *given);
bool command_devices(const options *given);
