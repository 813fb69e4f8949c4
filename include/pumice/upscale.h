// Pictures of any size through any image-to-image model: upscalers, denoisers, style transfer.
//
//     pum_picture small = {width, height, 3, PUM_UINT8, pixels}, large;
//     pum_upscaler_create(device, model, NULL, &error, &upscaler);
//     pum_upscaler_describe(upscaler, &small, &error, &large);
//     large.data = malloc(large.width * large.height * large.channels);
//     pum_upscaler_run(upscaler, &small, &large, &error);
//
// The scale and the border that the model eats come from its shapes. A picture that is too large
// for the device's free memory is cut into tiles, which overlap by the model's receptive field, so
// the result is that of one pass. Pixels reach the device as they are, and are converted there.
//
// The conventions are those of pumice.h. An upscaler keeps its device and model alive, and may be
// used by one thread at a time.

#ifndef PUMICE_UPSCALE_H
#define PUMICE_UPSCALE_H

#include "pumice.h"

#ifdef __cplusplus
extern "C" {
#endif

// Rows of pixels in host memory. It owns nothing.
typedef struct pum_picture {
    int64_t width, height;
    int channels;     // 1: grey; 2: grey and alpha; 3: RGB; 4: RGBA. Alpha is not premultiplied.
    pum_dtype dtype;  // PUM_UINT8 or PUM_UINT16.
    void *data;
    size_t stride;  // Bytes from one row to the next; 0 if they follow each other closely.
} pum_picture;

typedef struct pum_upscaler pum_upscaler;

// Called before the first tile and after each; a run may start over. Returning false ends it with
// PUM_CANCELLED.
typedef bool (*pum_progress_fn)(void *user, int64_t tiles_done, int64_t tile_count);

typedef struct pum_upscaler_options {
    size_t size;
    // PUM_PRECISION_AUTO takes that of a compiled file, and else keeps 16-bit pictures in fp32. It
    // goes over to fp32 with a warning if a value overflows fp16.
    pum_precision precision;
    bool no_fallback;
    const char *output;  // The value that is the result. The default is the model's first output.

    // The most pixels along a side that one tile contributes; its overlap comes on top. By default
    // the device's free memory decides. A model of a fixed size has tiles of that size.
    int tile;
    // The most pixels that a tile sees beyond each side. Less than the receptive field is faster
    // but not exact, and tiles then fade into each other.
    int overlap;

    // The model takes (pixel - mean) * scale, for pixels from 0 to 255 and in its own order of
    // colours, and gives the like. If `scale` is all zeros it is 1/255, or 1 for an integer model,
    // and 128 is added to `mean` for a model of int8. Where colour goes in with different numbers
    // for each and one channel comes out, such as a mask, that has the default range.
    bool bgr;
    float mean[3], scale[3];

    pum_progress_fn progress;
    void *progress_user;
} pum_upscaler_options;

// PUM_UNSUPPORTED unless the model turns a picture of 1, 3 or 4 channels into another.
PUM_API pum_status pum_upscaler_create(pum_device *device, pum_model *model,
                                       const pum_upscaler_options *options, pum_error *error,
                                       pum_upscaler **out);
PUM_API void pum_upscaler_release(pum_upscaler *upscaler);

// Pairs are the width and then the height, in pixels of the input.
typedef struct pum_upscaler_info {
    double scale[2];
    double border[2];  // What the model eats at each side; repeated edge pixels make up for it.
    int64_t reach[2];  // How far the receptive field goes beyond that.
    bool local;        // If not, the whole picture bears on each pixel, and tiles are never exact.
    // Of the last run.
    int64_t tile[2];  // With the overlap and the border.
    int64_t tile_count;
    uint64_t device_bytes;
} pum_upscaler_info;

// Lasts as long as the upscaler.
PUM_API const pum_upscaler_info *pum_upscaler_get_info(const pum_upscaler *upscaler);

// Gives the size, channels and dtype of the result for `input`; neither has to have data. Grey
// stays grey, colour stays colour and alpha is kept, unless the model itself changes the channels.
// What the model has no channel for is resized by a cubic filter.
PUM_API pum_status pum_upscaler_describe(const pum_upscaler *upscaler, const pum_picture *input,
                                         pum_error *error, pum_picture *out);

// Writes the pixels of `output`, which must be as pum_upscaler_describe() says.
PUM_API pum_status pum_upscaler_run(pum_upscaler *upscaler, const pum_picture *input,
                                    const pum_picture *output, pum_error *error);

#ifdef __cplusplus
}
#endif

#endif
