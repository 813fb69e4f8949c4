// client.c in C++, with handles that release themselves.
#include <cstdio>

#include <pumice/pumice.h>

template <typename T, void (*release)(T *)> struct owned {
    T *handle = nullptr;
    ~owned()
    {
        release(handle);
    }
};

int main(int argc, char **argv)
{
    float pixels[3 * 16 * 16];
    for (float &pixel : pixels)
        pixel = 0.5F;

    pum_error error;
    owned<pum_device, pum_device_release> device;
    owned<pum_model, pum_model_release> model;
    owned<pum_session, pum_session_release> session;
    pum_device_options options{};
    options.size = sizeof options;
    options.device = "cpu";
    pum_tensor input{PUM_FLOAT32, 3, {3, 16, 16}, pixels}, output;
    if (pum_device_open(&options, &error, &device.handle) ||
        pum_model_load(argv[argc - 1], nullptr, &error, &model.handle) ||
        pum_session_create(device.handle, model.handle, nullptr, &error, &session.handle) ||
        pum_session_set_input(session.handle, "picture", &input, &error) ||
        pum_session_run(session.handle, &error) ||
        pum_session_get_output(session.handle, 0, &error, &output)) {
        std::fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    std::printf("%s %.1f\n", pum_version(), static_cast<const float *>(output.data)[8 * 16 + 8]);
}
