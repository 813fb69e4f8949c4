// Between the bytes and the model, a picture is float32 [height, width, channels] from 0 to 255.
// What the model has no channel for passes it by through a cubic resize: alpha, and around a model
// of grey, the difference between each colour and the luma.

#include "api/upscale/pixels.h"

#include "base/numbers.h"
#include "graph/dtype.h"
#include "import/formulas.h"
#include "import/spell.h"

#include <string.h>

#define CHANNEL_AXIS 2
#define WHITE 255.0F
#define WIDE_UNIT 257.0F  // A 16-bit sample is this many times its value in 8 bits.

static const float luma_weights[] = {0.299F, 0.587F, 0.114F};  // Of ITU-R BT.601.

// Channels ----------------------------------------------------------------------------------------

typedef struct planes {
    pum_id colour;  // One channel or three.
    pum_id alpha;   // Or PUM_NONE.
} planes;

static int colours_among(int channels)
{
    return channels < 3 ? 1 : 3;
}

static bool has_alpha(int channels)
{
    return channels % 2 == 0;
}

int pum_pixels_channels(const pum_survey *survey, int channels)
{
    int taken = survey->in.channels, given = survey->out.channels;
    bool alpha = has_alpha(channels) || (has_alpha(given) && !has_alpha(taken));
    return colours_among(colours_among(taken) == colours_among(given) ? channels : given) + alpha;
}

static int count_channels(const pum_builder *b, pum_id x)
{
    return (int)pum_build_shape(b, x).dims[CHANNEL_AXIS];
}

static planes split(pum_builder *b, pum_id x)
{
    int channels = count_channels(b, x), colours = colours_among(channels);
    return (planes){
        pum_build_slice(b, x, CHANNEL_AXIS, 0, colours, 1),
        has_alpha(channels) ? pum_build_slice(b, x, CHANNEL_AXIS, colours, 1, 1) : PUM_NONE,
    };
}

static pum_id join(pum_builder *b, planes x)
{
    return pum_build_concat(b, (pum_id[]){x.colour, x.alpha}, x.alpha == PUM_NONE ? 1 : 2,
                            CHANNEL_AXIS);
}

static pum_id with_channels(pum_builder *b, pum_id x, int channels)
{
    pum_shape shape = pum_build_shape(b, x);
    shape.dims[CHANNEL_AXIS] = channels;
    return pum_build_broadcast(b, x, shape);
}

static pum_id with_colours(pum_builder *b, pum_id colour, int count)
{
    if (count_channels(b, colour) <= count)
        return with_channels(b, colour, count);
    pum_id luma = PUM_NONE;
    for (int c = 0; c < 3; c++) {
        pum_id part =
            affine(b, pum_build_slice(b, colour, CHANNEL_AXIS, c, 1, 1), luma_weights[c], 0);
        luma = c ? add(b, luma, part) : part;
    }
    return luma;
}

// Bytes -------------------------------------------------------------------------------------------

static pum_id from_bytes(pum_builder *b, pum_id bytes)
{
    pum_id x = pum_build_cast(b, bytes, PUM_FLOAT32);
    if (pum_build_shape(b, x).dims[3] == 2)
        x = add(b, affine(b, pum_build_slice(b, x, 3, 0, 1, 1), 1 / WIDE_UNIT, 0),
                affine(b, pum_build_slice(b, x, 3, 1, 1, 1), 256 / WIDE_UNIT, 0));
    return pum_spell_squeeze(b, x, 1U << 3);
}

// The cast truncates and saturates.
static pum_id to_bytes(pum_builder *b, pum_id x, bool wide)
{
    static const float places[] = {1, 1.0F / 256}, carries[] = {256, 0};
    x = pum_spell_unsqueeze(b, affine(b, x, wide ? WIDE_UNIT : 1, 0.5F), 3);
    if (wide) {
        x = pum_spell_clamp(b, x, 0, UINT16_MAX);
        pum_id high = pum_build_unary(b, PUM_FN_FLOOR, affine(b, x, places[1], 0));
        x = subtract(b, multiply(b, x, pum_build_constant(b, PUM_FLOAT32, PUM_SHAPE(2), places)),
                     multiply(b, high, pum_build_constant(b, PUM_FLOAT32, PUM_SHAPE(2), carries)));
    }
    return pum_build_cast(b, x, PUM_UINT8);
}

// The model's own numbers -------------------------------------------------------------------------

static bool are_equal(const float *numbers, int count)
{
    for (int c = 1; c < count; c++)
        if (numbers[c] != numbers[0])
            return false;
    return true;
}

// A scalar if the numbers are equal, since a kernel then holds it in its code.
static pum_id for_each_channel(pum_builder *b, const float *numbers, int count)
{
    if (are_equal(numbers, count))
        return pum_build_scalar(b, numbers[0]);
    pum_id table;
    float *data = pum_build_table(b, PUM_FLOAT32, PUM_SHAPE(count), &table);
    if (data)
        memcpy(data, numbers, (size_t)count * sizeof *data);
    return table;
}

// (x - mean) * scale, or if `back` the reverse. Alpha takes the defaults.
static pum_id normalise(pum_builder *b, pum_id x, const pum_colours *colours, pum_dtype dtype,
                        bool back)
{
    bool given = colours->scale[0] != 0 || colours->scale[1] != 0 || colours->scale[2] != 0;
    float factors[4], shifts[4];
    for (int c = 0; c < 4; c++) {
        bool own = given && c < 3;
        float scale = own ? colours->scale[c] : pum_dtype_is_float(dtype) ? 1 / WHITE : 1;
        float mean = (c < 3 ? colours->mean[c] : 0) + (!own && dtype == PUM_INT8 ? 128.0F : 0);
        factors[c] = back ? 1 / scale : scale;
        shifts[c] = back ? mean : -mean * scale;
    }
    int count = b->status == PUM_OK ? count_channels(b, x) : 1;
    return add(b, multiply(b, x, for_each_channel(b, factors, count)),
               for_each_channel(b, shifts, count));
}

static pum_id order_colours(pum_builder *b, pum_id colour, const pum_colours *colours)
{
    int count = count_channels(b, colour);
    return colours->bgr ? pum_build_slice(b, colour, CHANNEL_AXIS, count - 1, count, -1) : colour;
}

static pum_id to_model(pum_builder *b, const pum_pixels *pixels, planes picture, pum_shape shape)
{
    const pum_frame *frame = &pixels->survey.in;
    planes taken = {with_colours(b, picture.colour, colours_among(frame->channels)), PUM_NONE};
    taken.colour = order_colours(b, taken.colour, &pixels->colours);
    if (has_alpha(frame->channels) && picture.alpha != PUM_NONE)
        taken.alpha = picture.alpha;
    else if (has_alpha(frame->channels))
        taken.alpha = affine(b, with_colours(b, picture.colour, 1), 0, WHITE);

    pum_id x = normalise(b, join(b, taken), &pixels->colours, frame->dtype, false);
    if (!pum_dtype_is_float(frame->dtype))
        x = pum_build_unary(b, PUM_FN_ROUND_EVEN, x);
    if (!frame->channels_last)
        x = pum_build_permute(b, x, (int[]){2, 0, 1});
    return pum_build_cast(b, pum_build_reshape(b, x, shape), pum_dtype_carrier(frame->dtype));
}

// Numbers that differ from colour to colour cannot be meant for a mask or a depth made of all
// three.
static pum_colours colours_of_output(const pum_pixels *pixels)
{
    const pum_colours *own = &pixels->colours;
    bool turns_grey = pixels->survey.in.channels > 1 && pixels->survey.out.channels == 1;
    bool by_colour = !are_equal(own->mean, 3) || !are_equal(own->scale, 3);
    return turns_grey && by_colour ? (pum_colours){0} : *own;
}

static planes from_model(pum_builder *b, const pum_pixels *pixels, pum_id y)
{
    const pum_frame *frame = &pixels->survey.out;
    pum_shape shape = pum_build_shape(b, y);
    int64_t width = shape.dims[pum_max(frame->rank - 1 - frame->channels_last, 0)];
    int64_t height = shape.dims[pum_max(frame->rank - 2 - frame->channels_last, 0)];
    y = pum_build_cast(b, y, PUM_FLOAT32);
    if (frame->channels_last)
        y = pum_build_reshape(b, y, PUM_SHAPE(height, width, frame->channels));
    else
        y = pum_build_permute(b, pum_build_reshape(b, y, PUM_SHAPE(frame->channels, height, width)),
                              (int[]){1, 2, 0});
    pum_colours colours = colours_of_output(pixels);
    planes given = split(b, normalise(b, y, &colours, frame->dtype, true));
    given.colour = order_colours(b, given.colour, &colours);
    return given;
}

// Around the model --------------------------------------------------------------------------------

// Resizes `x` so that it lies over `result`.
static pum_id pass_by(pum_builder *b, const pum_survey *survey, pum_id x, pum_id result)
{
    pum_resize_attrs resize = {PUM_FILTER_CUBIC, 1U << 0 | 1U << 1, pum_build_shape(b, result)};
    resize.shape.dims[CHANNEL_AXIS] = count_channels(b, x);
    for (int axis = 0; axis < PUM_SIDES; axis++) {
        const pum_side *side = &survey->sides[axis ? PUM_ACROSS : PUM_DOWN];
        int64_t eaten = side->lost / 2;
        resize.scale[axis] = (float)side->base / (float)side->gain;
        resize.offset[axis] = ((float)eaten + 0.5F) * resize.scale[axis] - 0.5F;
    }
    return pum_build_node(b, PUM_OP_RESIZE, &x, 1, &(pum_attrs){.resize = resize});
}

static planes complete(pum_builder *b, const pum_survey *survey, planes picture, planes given,
                       int channels)
{
    int colours = colours_among(channels);
    planes result = {with_colours(b, given.colour, colours), PUM_NONE};
    if (colours > count_channels(b, given.colour)) {
        pum_id chroma = subtract(b, picture.colour, with_colours(b, picture.colour, 1));
        result.colour = add(b, given.colour, pass_by(b, survey, chroma, given.colour));
    }
    if (has_alpha(channels) && given.alpha != PUM_NONE)
        result.alpha = given.alpha;
    else if (has_alpha(channels))
        result.alpha = pass_by(b, survey, picture.alpha, given.colour);
    return result;
}

static void emit(const pum_source *source, const pum_request *request, pum_builder *b)
{
    const pum_pixels *pixels = source->parsed;
    const pum_survey *survey = &pixels->survey;
    const pum_dim *dims = request->feeds[0].shape.dims;
    b->name = PUM_PIXELS_INPUT;
    pum_id bytes = pum_build_input(b, PUM_PIXELS_INPUT, PUM_UINT8, request->feeds[0].shape);
    planes picture = split(b, from_bytes(b, bytes));

    pum_feed feed = {survey->input, survey->in.dtype,
                     pum_frame_shape(&survey->in, (int64_t[]){dims[1], dims[0]})};
    pum_id taken = to_model(b, pixels, picture, feed.shape);
    pum_emission emission = {.read = &(bool){false}};
    if (b->status != PUM_OK)
        return;
    b->inputs = &taken;
    pum_source_emit(survey->source, &(pum_request){&feed, 1, &survey->output, 1, &emission}, b);
    b->inputs = NULL;
    if (b->status != PUM_OK)
        return;

    b->name = source->values[1].name;
    planes given = from_model(b, pixels, b->graph->outputs[--b->graph->output_count]);
    planes result = complete(b, survey, picture, given, pum_pixels_channels(survey, (int)dims[2]));
    pum_build_output(b, to_bytes(b, join(b, result), dims[3] == 2));
}

pum_status pum_pixels_source(const pum_pixels *pixels, pum_arena *arena, pum_error *error,
                             pum_source *out)
{
    static const pum_value_info values[] = {
        {PUM_PIXELS_INPUT, .dtype = PUM_UINT8, .rank = -1},
        {"result", .dtype = PUM_UINT8, .rank = -1},
    };
    static const size_t indices[] = {0, 1};
    *out = (pum_source){
        .format = pixels->survey.source->format,
        .values = values,
        .inputs = &indices[0],
        .outputs = &indices[1],
        .value_count = PUM_COUNT_OF(values),
        .input_count = 1,
        .output_count = 1,
        .emit = emit,
        .parsed = pixels,
        .policy = pixels->survey.source->policy,
    };
    return pum_names_put(&out->names, arena, PUM_PIXELS_INPUT, 0) ? PUM_OK
                                                                  : pum_out_of_memory(error);
}
