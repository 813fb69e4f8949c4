// Runs the demo's denoiser on a flat grey picture with noise, and prints how much noise is left.
//
//     cc examples/denoise.c -Iinclude -Lbuild -Wl,-rpath,build -lpumice -lm -o build/denoise
//     build/denoise examples/denoise/denoise.param

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <pumice/pumice.h>

enum {
    SIDE = 64,
    COUNT = 3 * SIDE * SIDE,
};

static const float grey = 0.5F;

static double noise_in(const float *pixels)
{
    double sum = 0;
    for (int i = 0; i < COUNT; i++)
        sum += (pixels[i] - grey) * (pixels[i] - grey);
    return sqrt(sum / COUNT);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s denoise.param\n", argv[0]);
        return 2;
    }

    static float pixels[COUNT];
    for (int i = 0; i < COUNT; i++)
        pixels[i] = grey + 0.3F * ((float)rand() / (float)RAND_MAX - 0.5F);

    pum_error error;
    pum_device *device = NULL;
    pum_model *model = NULL;
    pum_session *session = NULL;
    pum_tensor input = {PUM_FLOAT32, 3, {3, SIDE, SIDE}, pixels}, output;

    // PUM_OK is zero, so the first failure ends the chain.
    bool failed =
        pum_device_open(NULL, &error, &device) || pum_model_load(argv[1], NULL, &error, &model) ||
        pum_session_create(device, model, NULL, &error, &session) ||
        pum_session_set_input(session, "picture", &input, &error) ||
        pum_session_run(session, &error) || pum_session_get_output(session, 0, &error, &output);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    else
        printf("noise %.4f before, %.4f after, on %s\n", noise_in(pixels), noise_in(output.data),
               pum_device_get_info(device)->name);

    pum_session_release(session);
    pum_model_release(model);
    pum_device_release(device);
    return failed;
}
