// A list with every kind of command and object of compute.h.
#include "sweep.h"

#include <pumice/compute.h>

#include <string.h>

enum { WIDTH = 6, HEIGHT = 4, COUNT = 4 * WIDTH * HEIGHT };

static const uint32_t sample_code[] = {
#include "sample.comp.inc"
};
static const uint32_t scale_code[] = {
#include "scale.comp.inc"
};
static const char network[] = "7767517\n2 2\nInput in 0 1 data\n"
                              "Convolution mix 1 1 data out 0=4 1=1 5=1 6=16\n";

typedef struct objects {
    pum_device *device;
    pum_model *model;
    pum_buffer *buffer;
    pum_image *images[2];
    pum_sampler *sampler;
    pum_shader *sample, *scale;
    pum_list *list;
    float pixels[COUNT], result[COUNT];
    int32_t rounded[COUNT];
} objects;

static void create_objects(trial *t, objects *o)
{
    pum_error *error = &t->error;
    pum_model_options random = {sizeof random, .random_weights = true};
    pum_buffer_options room = {sizeof room, sizeof o->pixels};
    pum_image_options picture = {sizeof picture, PUM_TEXEL_RGBA32_FLOAT, WIDTH, HEIGHT};
    pum_argument offset = {"offset", {PUM_FLOAT32, .data = &(float){2}}};
    pum_shader_options constants = {sizeof constants, NULL, &offset, 1};
    STEP(t, pum_device_open(&t->options, error, &o->device));
    STEP(t, pum_model_load_memory(network, strlen(network), NULL, 0, &random, error, &o->model));
    STEP(t, pum_buffer_create(o->device, &room, error, &o->buffer));
    for (int i = 0; i < 2; i++)
        STEP(t, pum_image_create(o->device, &picture, error, &o->images[i]));
    STEP(t, pum_sampler_create(o->device, NULL, error, &o->sampler));
    STEP(t, pum_shader_create(o->device, sample_code, sizeof sample_code, NULL, error, &o->sample));
    STEP(t,
         pum_shader_create(o->device, scale_code, sizeof scale_code, &constants, error, &o->scale));
    STEP(t, pum_list_create(o->device, &(pum_list_options){sizeof(pum_list_options), true}, error,
                            &o->list));
}

static void add_commands(trial *t, objects *o)
{
    pum_error *error = &t->error;
    pum_array buffer = {PUM_FLOAT32, 3, {4, HEIGHT, WIDTH}, .buffer = o->buffer};
    pum_array result = {PUM_FLOAT32, 3, {4, HEIGHT, WIDTH}, o->result};
    pum_array rounded = {PUM_INT32, 3, {4, HEIGHT, WIDTH}, o->rounded};
    pum_array first = {.image = o->images[0]}, second = {.image = o->images[1]};
    pum_argument sampling[] = {{"source", first, o->sampler}, {"target", second}};
    pum_argument scaling[] = {{"source", buffer},
                              {"target", result},
                              {"scale", {PUM_FLOAT32, .data = &(float){3}}},
                              {"bias", {PUM_INT32, 1, {2}, (int32_t[]){0, 0}}}};
    pum_dispatch sample = {sizeof sample, sampling, 2}, scale = {sizeof scale, scaling, 4};
    pum_model_call call = {
        sizeof call,       &(pum_argument){"data", buffer}, &(pum_argument){"out", buffer}, 1, 1,
        PUM_PRECISION_FP32};
    STEP(t, pum_list_add_copy(o->list, &buffer, &first, NULL, error));
    STEP(t, pum_list_add_dispatch(o->list, o->sample, &sample, error));
    STEP(t, pum_list_add_copy(o->list, &second, &buffer, NULL, error));
    STEP(t, pum_list_add_model(o->list, o->model, &call, error));
    STEP(t, pum_list_add_dispatch(o->list, o->scale, &scale, error));
    STEP(t, pum_list_add_cast(o->list, &buffer, &rounded, error));
}

// The list changes the buffer, so a repeated run fills it again.
static pum_status run_afresh(objects *o, pum_error *error)
{
    for (int i = 0; i < COUNT; i++)
        o->pixels[i] = (float)(i * i % 17);
    pum_status status = pum_buffer_write(o->buffer, 0, o->pixels, sizeof o->pixels, error);
    return status == PUM_OK ? pum_list_run(o->list, error) : status;
}

static void run(trial *t, objects *o)
{
    STEP(t, run_afresh(o, &t->error));
    STEP(t, pum_buffer_read(o->buffer, 0, o->pixels, sizeof o->pixels, &t->error));
    expect(&(pum_tensor){PUM_FLOAT32, 1, {COUNT}, o->pixels});
    expect(&(pum_tensor){PUM_FLOAT32, 1, {COUNT}, o->result});
    expect(&(pum_tensor){PUM_INT32, 1, {COUNT}, o->rounded});
}

void use_list(trial *t)
{
    objects o = {0};
    create_objects(t, &o);
    add_commands(t, &o);
    run(t, &o);
    pum_list_release(o.list);
    pum_shader_release(o.scale);
    pum_shader_release(o.sample);
    pum_sampler_release(o.sampler);
    pum_image_release(o.images[0]);
    pum_image_release(o.images[1]);
    pum_buffer_release(o.buffer);
    pum_model_release(o.model);
    pum_device_release(o.device);
}
