// A session on a small ncnn model with made-up weights, through the public header alone.
#pragma once

#include "test.h"

#define MOST_ELEMENTS 20000

// data [3, h, w] gives out [5, h, w]; `features` lies between.
extern const char conv_model[];

typedef struct client {
    pum_device *device;
    pum_model *model;
    pum_session *session;
    pum_error error;
} client;

pum_device *open_device(const char *name, const char *mask);
pum_model *load_model(const char *param, const pum_custom_op *op);

// These make the session. `options` may be NULL; their size is filled in, and the default precision
// is fp32.
void client_start(client *c, const pum_session_options *options);
client client_open(const char *device, const char *mask, const char *param,
                   const pum_session_options *options);
void client_close(client *c);

// Seeded numbers from -1 to 1, which last for good.
const float *some_floats(int seed);

// Binds a [3, height, width] image to `data`, runs, and gives the first output.
pum_tensor client_run(client *c, int64_t height, int64_t width, int seed);

// Relative to the largest element; infinite if the shapes differ.
double largest_difference(const pum_tensor *a, const pum_tensor *b);
