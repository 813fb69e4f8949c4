// A device for the tests of compute.h, with all that a test creates on it.
#pragma once

#include "api/client.h"

#include <pumice/compute.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { WORKSHOP_ROOM = 16 };

typedef struct workshop {
    pum_device *device;
    pum_list *list;
    pum_error error;
    pum_buffer *buffers[WORKSHOP_ROOM];
    pum_image *images[WORKSHOP_ROOM];
    pum_shader *shaders[WORKSHOP_ROOM];
    int buffer_count, image_count, shader_count;
} workshop;

// These make an empty list too. The second takes over the device.
workshop workshop_open(const char *mask);
workshop workshop_on(pum_device *device);
void workshop_close(workshop *w);

// `data` may be NULL.
pum_buffer *some_buffer(workshop *w, const void *data, size_t bytes);
pum_image *some_image(workshop *w, pum_texel_format format, uint32_t width, uint32_t height);
pum_shader *some_shader(workshop *w, const uint32_t *code, size_t bytes,
                        const pum_argument *constants, size_t count);
#define SHADER(w, code) some_shader(w, code, sizeof(code), NULL, 0)

// A dispatch of these arguments.
#define DISPATCH(...)                                                                              \
    (&(pum_dispatch){sizeof(pum_dispatch), (pum_argument[]){__VA_ARGS__},                          \
                     COUNT_OF(((pum_argument[]){__VA_ARGS__}))})

// All of a C array.
#define HOST(dtype, array) ((pum_array){dtype, 1, {COUNT_OF(array)}, array})

#define OK(w, call) assert_ok(call, (w)->error)

// Fails unless `call` gives `status`, with `words` in the workshop's error.
#define assert_refused(w, call, status, words)                                                     \
    do {                                                                                           \
        (w)->error.message[0] = '\0';                                                              \
        pum_status given_ = (call);                                                                \
        assert_contains((w)->error.message, words);                                                \
        assert_int_equal(given_, status);                                                          \
    } while (0)

void add_copy(workshop *w, pum_array from, pum_array to);
