// Reads the graph from a .param, which is text, or from a .param.bin, which is the same as 32-bit
// words with indices for names. Both hold a magic number, the counts of layers and blobs, and then
// for each layer its type, its inputs and outputs, and its parameters as keys with values.
//
// Failure is sticky: after the first, the reader yields nothing, and loops end.
#include "import/ncnn/model.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

#define MAGIC 7767517
#define MAGIC_TEXT "7767517"
#define MAX_FILE_BYTES (1 << 30)  // Keeps every count within an int.
#define MAX_PARAMS 32
#define ARRAY_KEY (-23300)  // The key of an array that starts with its length is this minus the id.
#define STRING_KEY (-23400)
#define CUSTOM_TYPE_BIT 256

// A binary file gives a type by its place in this list.
static const char binary_types[] =
    "AbsVal ArgMax BatchNorm Bias BNLL Concat Convolution Crop Deconvolution Dropout Eltwise ELU "
    "Embed Exp Flatten InnerProduct Input Log LRN MemoryData MVN Pooling Power PReLU Proposal "
    "Reduction ReLU Reshape ROIPooling Scale Sigmoid Slice Softmax Split SPP TanH Threshold Tile "
    "RNN LSTM BinaryOp UnaryOp ConvolutionDepthWise Padding Squeeze ExpandDims Normalize Permute "
    "PriorBox DetectionOutput Interp DeconvolutionDepthWise ShuffleChannel InstanceNorm Clip Reorg "
    "YoloDetectionOutput Quantize Dequantize Yolov3DetectionOutput PSROIPooling ROIAlign Packing "
    "Requantize Cast HardSigmoid SELU HardSwish Noop PixelShuffle DeepCopy Mish StatisticsPooling "
    "Swish Gemm GroupNorm LayerNorm Softplus GRU MultiHeadAttention GELU Convolution1D Pooling1D "
    "ConvolutionDepthWise1D Convolution3D ConvolutionDepthWise3D Pooling3D MatMul Deconvolution1D "
    "DeconvolutionDepthWise1D Deconvolution3D DeconvolutionDepthWise3D Einsum DeformableConv2D GLU "
    "Fold Unfold GridSample CumulativeSum CopyTo Erf Diag CELU Shrink RMSNorm Spectrogram "
    "InverseSpectrogram Flip SDPA RotaryEmbed ";

typedef struct span {
    const char *start;
    size_t length;
} span;

typedef struct parser {
    const char *at, *end;
    bool binary;
    int line;

    ncnn_model *model;
    int declared_blobs;
    pum_names blob_names;

    pum_arena *arena, scratch;
    pum_error *error;
    pum_status status;
} parser;

static void fail(parser *p, pum_status status, const char *format, ...) PUM_PRINTF(3, 4);
static void fail(parser *p, pum_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (pum_error_vset_first(&p->status, p->error, status, format, arguments))
        p->at = p->end;
    va_end(arguments);
}

static void *allocated(parser *p, void *memory)
{
    if (!memory)
        fail(p, PUM_NO_MEMORY, "out of host memory");
    return memory;
}

// Every item takes at least two bytes, which bounds any count before it is allocated.
static int64_t room(const parser *p)
{
    return (p->end - p->at) / 2;
}

// Numbers -----------------------------------------------------------------------------------------

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool skip_char(span *text, char c)
{
    bool found = text->length && *text->start == c;
    text->start += found;
    text->length -= found;
    return found;
}

static double skip_sign(span *text)
{
    return !skip_char(text, '+') && skip_char(text, '-') ? -1 : 1;
}

// Appends the leading digits to `value`, and returns their number.
static int skip_digits(span *text, double *value)
{
    int count = 0;
    for (; text->length && is_digit(*text->start); text->start++, text->length--, count++)
        *value = *value * 10 + (*text->start - '0');
    return count;
}

bool pum_ncnn_parse_number(const char *start, size_t length, ncnn_number *out)
{
    span text = {start, length};
    double sign = skip_sign(&text), mantissa = 0, exponent = 0;
    int digits = skip_digits(&text, &mantissa);
    bool is_float = skip_char(&text, '.');
    int decimals = is_float ? skip_digits(&text, &mantissa) : 0;
    if (skip_char(&text, 'e') || skip_char(&text, 'E')) {
        double exponent_sign = skip_sign(&text);
        if (skip_digits(&text, &exponent) == 0)
            return false;
        exponent *= exponent_sign;
        is_float = true;
    }
    if (digits + decimals == 0 || text.length != 0 || length > NCNN_MAX_TEXT)
        return false;

    exponent = fmin(exponent - decimals, 308);
    double scale = pow(10, fabs(exponent));
    double value = sign * (exponent < 0 ? mantissa / scale : mantissa * scale);
    *out = (ncnn_number){(int32_t)fmax(INT32_MIN, fmin(value, INT32_MAX)), (float)value, is_float};
    return true;
}

// Blobs -------------------------------------------------------------------------------------------

static void fail_for_extra_blob(parser *p)
{
    const ncnn_model *model = p->model;
    for (int i = 0; i < model->blob_count; i++)
        if (!model->blobs[i].producer)
            fail(p, PUM_BAD_MODEL, "the blob '%s' is read, but no layer before has written it",
                 model->blobs[i].name);
    fail(p, PUM_BAD_MODEL, "there are more blobs than the %d that the header declares",
         p->declared_blobs);
}

// As in ncnn, an output always makes a new blob, and an input means the first of its name.
static int link_blob(parser *p, const char *name, const ncnn_layer *producer)
{
    ncnn_model *model = p->model;
    int first = pum_names_find(&p->blob_names, name);
    if (first >= 0 && !producer)
        return first;
    if (model->blob_count == p->declared_blobs)
        fail_for_extra_blob(p);
    if (first < 0 && !pum_names_put(&p->blob_names, &p->scratch, name, model->blob_count))
        allocated(p, NULL);
    if (p->status != PUM_OK)
        return 0;
    model->blobs[model->blob_count] = (ncnn_blob){name, producer};
    return model->blob_count++;
}

// Text --------------------------------------------------------------------------------------------

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

// The next run of characters without spaces, which is left unread. Empty at the end.
static span peek_token(parser *p)
{
    for (; p->at < p->end && is_space(*p->at); p->at++)
        p->line += *p->at == '\n';
    span token = {p->at, 0};
    while (p->at + token.length < p->end && !is_space(p->at[token.length]))
        token.length++;
    return token;
}

static span read_token(parser *p)
{
    span token = peek_token(p);
    p->at += token.length;
    if (token.length == 0)
        fail(p, PUM_BAD_MODEL, "the file is cut short");
    return token;
}

static ncnn_number number_in(parser *p, span text)
{
    ncnn_number number = {0};
    if (!pum_ncnn_parse_number(text.start, text.length, &number))
        fail(p, PUM_BAD_MODEL, "expected a number, found '%.*s'",
             (int)pum_min((int64_t)text.length, 40), text.start);
    return number;
}

// The length of the "12=" or "-23312=" that starts `token`, or zero.
static size_t key_length(span token)
{
    span rest = token;
    double key = 0;
    skip_char(&rest, '-');
    return skip_digits(&rest, &key) && skip_char(&rest, '=') ? token.length - rest.length : 0;
}

static void read_text_string(parser *p, ncnn_param *param)
{
    span text = peek_token(p);
    if (skip_char(&text, '"')) {
        for (text.length = 0; text.start + text.length < p->end; text.length++)
            if (text.start[text.length] == '"' || text.start[text.length] == '\n')
                break;
        p->at = text.start + text.length;
        if (p->at == p->end || *p->at++ != '"')
            fail(p, PUM_BAD_MODEL, "the string of parameter %d has no closing quote", param->id);
    } else {
        read_token(p);
    }
    if (text.length > NCNN_MAX_TEXT)
        fail(p, PUM_BAD_MODEL, "the string of parameter %d is too long", param->id);
    param->text = allocated(p, pum_arena_string(p->arena, text.start, text.length));
}

// Converters print floats with six decimals. With a comma before those, one would pass for a list.
static bool has_decimal_comma(span text)
{
    double ignored = 0;
    skip_sign(&text);
    return skip_digits(&text, &ignored) && skip_char(&text, ',') &&
           skip_digits(&text, &ignored) == 6 && (!text.length || *text.start == 'e');
}

static void read_text_numbers(parser *p, bool has_length, ncnn_param *param)
{
    span rest = read_token(p);
    if (!has_length && has_decimal_comma(rest))
        fail(p, PUM_BAD_MODEL,
             "parameter %d, '%.*s', has a decimal comma. Write a point, or for a list the key %d "
             "and its length first",
             param->id, (int)pum_min((int64_t)rest.length, 40), rest.start, ARRAY_KEY - param->id);
    ncnn_number *items = allocated(p, PUM_NEW(p->arena, ncnn_number, rest.length / 2 + 1));
    while (rest.length && p->status == PUM_OK) {
        const char *comma = memchr(rest.start, ',', rest.length);
        span item = {rest.start, comma ? (size_t)(comma - rest.start) : rest.length};
        items[param->count++] = number_in(p, item);
        rest = (span){item.start + item.length, rest.length - item.length};
        skip_char(&rest, ',');
    }
    param->items = items;
    if (!has_length || p->status != PUM_OK)
        return;
    param->items++;
    param->count--;
    if (items[0].i != param->count)
        fail(p, PUM_BAD_MODEL, "parameter %d declares %d items, but has %d", param->id, items[0].i,
             param->count);
}

static void read_text_value(parser *p, bool has_length, ncnn_param *param)
{
    if (p->at == p->end || is_space(*p->at))
        fail(p, PUM_BAD_MODEL, "parameter %d has no value", param->id);
    else if (!has_length && (*p->at == '"' || ((*p->at | 32) >= 'a' && (*p->at | 32) <= 'z')))
        read_text_string(p, param);
    else
        read_text_numbers(p, has_length, param);
}

// Binary ------------------------------------------------------------------------------------------

static ncnn_number read_word(parser *p)
{
    ncnn_number word = {0};
    if (p->end - p->at < 4) {
        fail(p, PUM_BAD_MODEL, "the file is cut short");
        return word;
    }
    memcpy(&word.i, p->at, 4);
    memcpy(&word.f, p->at, 4);
    p->at += 4;
    word.is_float = isnormal(word.f);  // Small integers of either sign are no normal floats.
    return word;
}

static void read_binary_value(parser *p, int64_t key, ncnn_param *param)
{
    bool is_string = key <= STRING_KEY;
    int64_t length = key <= ARRAY_KEY ? read_word(p).i : 1;
    int64_t bytes = is_string ? pum_round_up(length, 4) : length * 4;
    if (length < 0 || (is_string && length > NCNN_MAX_TEXT)) {
        fail(p, PUM_BAD_MODEL, "parameter %d has a length of %d", param->id, (int)length);
    } else if (bytes > p->end - p->at) {
        fail(p, PUM_BAD_MODEL, "the file is cut short");
    } else if (is_string) {
        param->text = allocated(p, pum_arena_string(p->arena, p->at, (size_t)length));
        p->at += param->text ? bytes : 0;
    } else {
        ncnn_number *items = allocated(p, PUM_NEW(p->arena, ncnn_number, length));
        while (items && param->count < length)
            items[param->count++] = read_word(p);
        param->items = items;
    }
}

static const char *binary_type_name(pum_arena *arena, int index)
{
    if (index >= CUSTOM_TYPE_BIT && index < 2 * CUSTOM_TYPE_BIT)
        return pum_arena_printf(arena, "Custom%d", index - CUSTOM_TYPE_BIT);
    const char *name = binary_types;
    for (int i = 0; *name; i++, name = strchr(name, ' ') + 1)
        if (i == index)
            return pum_arena_string(arena, name, strcspn(name, " "));
    return pum_arena_printf(arena, "Type%d", index);
}

// Either ------------------------------------------------------------------------------------------

static int read_count(parser *p, const char *of)
{
    ncnn_number count = p->binary ? read_word(p) : number_in(p, read_token(p));
    if (count.i < 0 || (count.is_float && !p->binary))
        fail(p, PUM_BAD_MODEL, "the number of %s is not a count", of);
    return p->status == PUM_OK ? count.i : 0;
}

// NULL if memory has run out.
static const char *read_blob_name(parser *p)
{
    if (p->binary)
        return allocated(p, pum_arena_printf(p->arena, "%d", read_word(p).i));
    span name = read_token(p);
    if (key_length(name))
        fail(p, PUM_BAD_MODEL, "the layer names fewer blobs than it declares");
    return allocated(p, pum_arena_string(p->arena, name.start, name.length));
}

static const int *read_blobs(parser *p, int count, const ncnn_layer *producer)
{
    if (count > room(p))
        fail(p, PUM_BAD_MODEL, "the file is cut short before the layer's %d blobs", count);
    int *blobs = p->status == PUM_OK ? allocated(p, PUM_NEW(p->arena, int, count)) : NULL;
    for (int i = 0; i < count && p->status == PUM_OK; i++) {
        const char *name = read_blob_name(p);
        blobs[i] = name ? link_blob(p, name, producer) : 0;
    }
    return blobs;
}

// False after the layer's last parameter.
static bool read_key(parser *p, int64_t *key)
{
    if (p->binary) {
        *key = read_word(p).i;
        return *key != NCNN_UNSET && p->status == PUM_OK;
    }
    span token = peek_token(p);
    size_t length = key_length(token);
    if (length == 0)
        return false;
    p->at += length;
    *key = number_in(p, (span){token.start, length - 1}).i;
    return true;
}

static void read_params(parser *p, ncnn_layer *layer)
{
    ncnn_param params[MAX_PARAMS];
    int count = 0;
    for (int64_t key; read_key(p, &key);) {
        int64_t id = key <= STRING_KEY  ? STRING_KEY - key
                     : key <= ARRAY_KEY ? ARRAY_KEY - key
                                        : key;
        if (id < 0 || id >= MAX_PARAMS) {
            fail(p, PUM_BAD_MODEL, "%d is not the key of a parameter", (int)key);
            break;
        }
        int place = 0;
        while (place < count && params[place].id != id)
            place++;
        count += place == count;
        params[place] = (ncnn_param){.id = (int)id};
        if (p->binary)
            read_binary_value(p, key, &params[place]);
        else
            read_text_value(p, key < 0, &params[place]);
    }
    layer->param_count = count;
    layer->params = allocated(p, pum_arena_copy(p->arena, params, (size_t)count, sizeof *params));
}

static void read_layer(parser *p, int index, ncnn_layer *layer)
{
    if (p->binary) {
        layer->type_name = allocated(p, (void *)binary_type_name(p->arena, read_word(p).i));
        layer->name = allocated(p, pum_arena_printf(p->arena, "%d", index));
    } else {
        span type = read_token(p), name = read_token(p);
        layer->type_name = allocated(p, pum_arena_string(p->arena, type.start, type.length));
        layer->name = allocated(p, pum_arena_string(p->arena, name.start, name.length));
    }
    if (p->status == PUM_OK && strcmp(layer->type_name, "pnnx.Input") == 0)
        fail(p, PUM_UNSUPPORTED,
             "this is pnnx's intermediate file. Use the .ncnn.param that pnnx writes beside it");
    layer->input_count = read_count(p, "inputs");
    layer->output_count = read_count(p, "outputs");
    layer->inputs = read_blobs(p, layer->input_count, NULL);
    layer->outputs = read_blobs(p, layer->output_count, layer);
    read_params(p, layer);
}

// Starts after the magic number, or fails if there is none.
static bool start_parser(pum_bytes file, parser *p)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (file.size < 4)
        return false;
    *p = (parser){.at = (const char *)file.data, .end = (const char *)file.data + file.size};
    p->binary = read_word(p).i == MAGIC;
    if (p->binary)
        return true;

    p->at = (const char *)file.data + (memcmp(file.data, byte_order_mark, 3) == 0 ? 3 : 0);
    const char *terminator = memchr(p->at, '\0', (size_t)(p->end - p->at));
    p->end = terminator ? terminator : p->end;
    p->line = 1;
    span token = read_token(p);
    return token.length == strlen(MAGIC_TEXT) && memcmp(token.start, MAGIC_TEXT, token.length) == 0;
}

bool pum_ncnn_recognize(pum_bytes file)
{
    parser p;
    return start_parser(file, &p);
}

static int read_header(parser *p, const pum_policy *policy)
{
    if (p->end - p->at > MAX_FILE_BYTES)
        fail(p, PUM_BAD_MODEL, "no graph is this large");
    int layers = read_count(p, "layers"), blobs = read_count(p, "blobs");
    if (layers == 0)
        fail(p, PUM_BAD_MODEL, "the model has no layers");
    // A layer takes four items at least, so one more than these would find the file at its end.
    int64_t capacity = pum_min(layers, room(p) / 4 + 1);
    pum_error excess;
    if (pum_policy_check(policy, PUM_QUOTA_NODES, capacity, &excess) != PUM_OK)
        fail(p, excess.status, "%s", excess.message);
    if (p->status != PUM_OK)
        return 0;
    p->declared_blobs = (int)pum_min(blobs, room(p));
    p->model->blobs = allocated(p, PUM_NEW(p->arena, ncnn_blob, p->declared_blobs));
    p->model->layers = allocated(p, PUM_NEW(p->arena, ncnn_layer, capacity));
    return layers;
}

pum_status pum_ncnn_parse(const pum_source_file *file, pum_source *source, pum_error *error,
                          ncnn_model *out)
{
    parser p = {0};
    start_parser(file->bytes, &p);
    p.model = out;
    p.arena = &source->arena;
    p.error = error;

    int layers = read_header(&p, source->policy), line = p.line;
    while (out->layer_count < layers && p.status == PUM_OK) {
        if (!p.binary)
            peek_token(&p);
        line = p.line;
        if (p.at == p.end)
            fail(&p, PUM_BAD_MODEL, "the file ends after %d of its %d layers", out->layer_count,
                 layers);
        else
            read_layer(&p, out->layer_count, &out->layers[out->layer_count]);
        out->layer_count += p.status == PUM_OK;
    }
    pum_arena_release(&p.scratch);

    if (p.status != PUM_OK)
        pum_error_prefix(error, "%s, %s %d: ", file->name, p.binary ? "layer" : "line",
                         p.binary ? out->layer_count : line);
    if (p.status == PUM_BAD_MODEL)
        pum_error_append(error, ". Download or convert the model again");
    return p.status;
}
