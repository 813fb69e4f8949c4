// See workshop.h.
#include "api/workshop.h"

workshop workshop_on(pum_device *device)
{
    workshop w = {device};
    OK(&w, pum_list_create(device, NULL, &w.error, &w.list));
    return w;
}

workshop workshop_open(const char *mask)
{
    return workshop_on(open_device("vulkan", mask));
}

// The device goes first and the list last, which the caller is free to do.
void workshop_close(workshop *w)
{
    pum_device_release(w->device);
    for (int i = 0; i < WORKSHOP_ROOM; i++) {
        pum_buffer_release(w->buffers[i]);
        pum_image_release(w->images[i]);
        pum_shader_release(w->shaders[i]);
    }
    pum_list_release(w->list);
}

static int next_place(int *count)
{
    assert_true(*count < WORKSHOP_ROOM);
    return (*count)++;
}

pum_buffer *some_buffer(workshop *w, const void *data, size_t bytes)
{
    pum_buffer **buffer = &w->buffers[next_place(&w->buffer_count)];
    pum_buffer_options options = {sizeof options, bytes};
    OK(w, pum_buffer_create(w->device, &options, &w->error, buffer));
    if (data)
        OK(w, pum_buffer_write(*buffer, 0, data, bytes, &w->error));
    return *buffer;
}

pum_image *some_image(workshop *w, pum_texel_format format, uint32_t width, uint32_t height)
{
    pum_image **image = &w->images[next_place(&w->image_count)];
    pum_image_options options = {sizeof options, format, width, height};
    OK(w, pum_image_create(w->device, &options, &w->error, image));
    return *image;
}

pum_shader *some_shader(workshop *w, const uint32_t *code, size_t bytes,
                        const pum_argument *constants, size_t count)
{
    pum_shader **shader = &w->shaders[next_place(&w->shader_count)];
    pum_shader_options options = {sizeof options, NULL, constants, count};
    OK(w, pum_shader_create(w->device, code, bytes, &options, &w->error, shader));
    return *shader;
}

void add_copy(workshop *w, pum_array from, pum_array to)
{
    OK(w, pum_list_add_copy(w->list, &from, &to, NULL, &w->error));
}
