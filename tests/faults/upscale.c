// Upscales a picture with alpha, in several tiles.
#include "sweep.h"

#include <pumice/upscale.h>

#include <string.h>

enum { WIDTH = 40, HEIGHT = 9, BYTES = 4 * WIDTH * HEIGHT };

static const char network[] = "7767517\n3 3\nInput in 0 1 data\n"
                              "Convolution mix 1 1 data mixed 0=12 1=3 4=1 6=324\n"
                              "PixelShuffle up 1 1 mixed out 0=2\n";

typedef struct objects {
    pum_device *device;
    pum_model *model;
    pum_upscaler *upscaler;
} objects;

static void play(trial *t, objects *o)
{
    uint8_t pixels[BYTES], result[4 * BYTES] = {0};
    for (int i = 0; i < BYTES; i++)
        pixels[i] = (uint8_t)(i * i);
    pum_picture input = {WIDTH, HEIGHT, 4, PUM_UINT8, pixels}, output;
    pum_model_options random = {sizeof random, .random_weights = true};
    pum_upscaler_options options = {sizeof options, PUM_PRECISION_FP32, .tile = 32};
    STEP(t, pum_device_open(&t->options, &t->error, &o->device));
    STEP(t,
         pum_model_load_memory(network, strlen(network), NULL, 0, &random, &t->error, &o->model));
    STEP(t, pum_upscaler_create(o->device, o->model, &options, &t->error, &o->upscaler));
    STEP(t, pum_upscaler_describe(o->upscaler, &input, &t->error, &output));
    require(output.width == 2 * WIDTH && output.height == 2 * HEIGHT, "the scale is wrong");
    output.data = result;
    STEP(t, pum_upscaler_run(o->upscaler, &input, &output, &t->error));
    expect(&(pum_tensor){PUM_UINT8, 1, {sizeof result}, result});
}

void use_upscaler(trial *t)
{
    objects o = {0};
    play(t, &o);
    pum_upscaler_release(o.upscaler);
    pum_model_release(o.model);
    pum_device_release(o.device);
}
