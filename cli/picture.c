// What the decoders share: a limit on size, since a few bytes of header can claim any.
#include "picture.h"

enum {
    MOST_PIXELS = 1 << 28,
};

bool picture_create(const char *name, size_t width, size_t height, picture *out)
{
    if (width == 0 || height == 0 || width > MOST_PIXELS / height)
        return fail("%s: a picture of %zux%zu is too large; the most is %d pixels", name, width,
                    height, MOST_PIXELS);
    *out = (picture){
        .width = width,
        .height = height,
        .samples = allocate(width * height, PICTURE_CHANNELS * sizeof *out->samples),
    };
    return true;
}
