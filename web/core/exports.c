// The little that JavaScript needs beyond the public functions.
#include "host.h"

#include "api/resources.h"
#include "gpu/webgpu/device.h"

#include <stdlib.h>

// src/structs.js spells these out.
_Static_assert(sizeof(pum_wg_adapter) == 304 && offsetof(pum_wg_adapter, dots) == 302, "");
_Static_assert(sizeof(pum_wg_command) == 80 && offsetof(pum_wg_command, from) == 32, "");
_Static_assert(sizeof(pum_wg_piece) == 12, "");

WEB_IMPORT(host, log) void host_log(void *user, pum_log_level level, const char *message);

WEB_EXPORT(web_log_function) pum_log_fn web_log_function(void);
WEB_EXPORT(web_wrap_buffer)
pum_status web_wrap_buffer(pum_device *device, pum_wg_object *object, double size, bool storage,
                           bool copy_from, bool copy_to, pum_error *error, pum_buffer **out);

pum_log_fn web_log_function(void)
{
    return host_log;
}

// Makes a page's GPUBuffer a pum_buffer. The driver forgets `object` with it, and destroys nothing.
pum_status web_wrap_buffer(pum_device *device, pum_wg_object *object, double size, bool storage,
                           bool copy_from, bool copy_to, pum_error *error, pum_buffer **out)
{
    pum_wg_buffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer)
        return pum_out_of_memory(error);
    buffer->object = object;
    buffer->base.size = (int64_t)size;
    buffer->base.barred = (storage ? 0 : PUM_BUFFER_STORAGE) |
                          (copy_from ? 0 : PUM_BUFFER_COPY_FROM) |
                          (copy_to ? 0 : PUM_BUFFER_COPY_TO);
    return pum_buffer_adopt(device, &buffer->base, error, out);
}
