// y += a x, with the SPIR-V of saxpy.comp. docs/compute.md tells how to build both.
#include <pumice/compute.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    float a = 2, x[] = {1, 2, 3, 4}, y[] = {10, 20, 30, 40};
    pum_argument arguments[] = {
        {"a", {PUM_FLOAT32, .data = &a}},
        {"x", {PUM_FLOAT32, 1, {4}, .data = x}},
        {"y", {PUM_FLOAT32, 1, {4}, .data = y}},
    };
    pum_device_options options = {sizeof options, "vulkan"};
    pum_dispatch dispatch = {sizeof dispatch, arguments, 3};
    pum_error error;
    pum_device *device = NULL;
    pum_shader *shader = NULL;
    bool failed =
        pum_device_open(&options, &error, &device) ||
        pum_shader_load(device, argc > 1 ? argv[1] : "saxpy.spv", NULL, &error, &shader) ||
        pum_shader_run(shader, &dispatch, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    else
        printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
    pum_shader_release(shader);
    pum_device_release(device);
    return failed;
}
