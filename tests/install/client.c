// An application that runs the demo's denoiser on a flat picture, and prints the middle pixel.
#include <stdio.h>

#include <pumice/pumice.h>

int main(int argc, char **argv)
{
    float pixels[3 * 16 * 16];
    for (int i = 0; i < 3 * 16 * 16; i++)
        pixels[i] = 0.5F;

    pum_error error;
    pum_device *device = NULL;
    pum_model *model = NULL;
    pum_session *session = NULL;
    pum_device_options options = {.size = sizeof options, .device = "cpu"};
    pum_tensor input = {PUM_FLOAT32, 3, {3, 16, 16}, pixels}, output;
    bool failed = pum_device_open(&options, &error, &device) ||
                  pum_model_load(argv[argc - 1], NULL, &error, &model) ||
                  pum_session_create(device, model, NULL, &error, &session) ||
                  pum_session_set_input(session, "picture", &input, &error) ||
                  pum_session_run(session, &error) ||
                  pum_session_get_output(session, 0, &error, &output);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    else
        printf("%s %.1f\n", pum_version(), ((const float *)output.data)[8 * 16 + 8]);

    pum_session_release(session);
    pum_model_release(model);
    pum_device_release(device);
    return failed;
}
