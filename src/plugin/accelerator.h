// A plug-in with its device open. accelerator.c finds and opens one, view.c shows it a graph,
// partition.c gathers the nodes that it takes, and delegate.c has it compile and run those.
#pragma once

#include "base/arena.h"
#include "base/library.h"
#include "base/log.h"
#include "base/thread.h"

#include <pumice/plugin.h>

// A browser loads none. Testing this keeps their code out of its module.
#ifdef __wasm__
#define PUM_HAS_PLUGINS false
#else
#define PUM_HAS_PLUGINS true
#endif

typedef struct pum_accelerator {
    pum_arena arena;
    pum_library *library;
    pum_plugin api;
    pum_plugin_host host;
    pum_plugin_device *device;
    bool is_open;
    pum_mutex *lock;  // NULL if the plug-in is safe for threads.
    pum_logger logger;

    pum_device_info info;
    const char *options;    // As they were given.
    const char *signature;  // The plug-in, its driver and those, for compiled files.

    // Pumice's own options; NULL unless given.
    const char *rest;        // The device for the nodes that are declined.
    const char *ops, *skip;  // Ops joined by "+": the only ones to offer, and those not to.
} pum_accelerator;

// Whether `device` is none of the built-in ones.
bool pum_names_a_plugin(const char *device);

// `device` is "NAME[:OPTIONS]" or "PATH[:OPTIONS]".
pum_status pum_accelerator_open(const char *device, int threads, pum_logger logger,
                                pum_error *error, pum_accelerator **out);
void pum_accelerator_close(pum_accelerator *accelerator);

// Every call into the plug-in lies between these two. It gets `cause`, which the second passes on
// with what it was `doing`, whatever the plug-in has left in it.
void pum_accelerator_enter(const pum_accelerator *accelerator, pum_error *cause);
pum_status pum_accelerator_leave(const pum_accelerator *accelerator, pum_status status,
                                 const char *doing, const pum_error *cause, pum_error *error);

// Whether `word` is among those of `list`, which are joined by "+".
bool pum_list_has_word(const char *list, const char *word);
