// Reads the .bin. It has no header and no lengths: each layer takes the buffers that its parameters
// imply, padded to four bytes, so the only proof that two files belong together is that the last
// layer ends exactly where the file does.
#include "import/ncnn/layer.h"

#include "base/half.h"

#include <math.h>
#include <string.h>

enum {
    TAG_FLOAT32 = 0,
    TAG_FLOAT32_SCALED = 0x0002C056,
    TAG_FLOAT16 = 0x01306B47,
    TAG_INT8 = 0x000D4B38,
    // Any other tag announces a palette of floats, and then one index byte for each weight.
    PALETTE_SIZE = 256,
};

#define WRONG_FILE "Download it again, or name the right file with --weights"

struct ncnn_loader {
    const char *model_name;
    const pum_source_file *file;  // NULL to make weights up.
    size_t position;
    uint64_t random;
    int64_t made_up_bytes;
    pum_policy *policy;

    const ncnn_layer *layer;
    ncnn_buffer *buffers;  // The layer's.

    pum_arena *arena;
    pum_error *error;
    pum_status status;
};

// Parameters --------------------------------------------------------------------------------------

bool pum_ncnn_ok(const ncnn_loader *loader)
{
    return loader->status == PUM_OK;
}

void pum_ncnn_refuse(ncnn_loader *loader, pum_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (pum_error_vset_first(&loader->status, loader->error, status, format, arguments))
        pum_error_prefix(loader->error, "%s: layer '%s' (%s): ", loader->model_name,
                         loader->layer->name, loader->layer->type_name);
    va_end(arguments);
}

int64_t pum_ncnn_size(ncnn_loader *loader, int id, int64_t fallback, int64_t low, int64_t high)
{
    int64_t value = param_int(loader->layer, id, fallback);
    if (value < low || value > high)
        pum_ncnn_refuse(loader, PUM_BAD_MODEL,
                        "parameter %d is %" PRId64 ", but must be at %s %" PRId64, id, value,
                        value < low ? "least" : "most", value < low ? low : high);
    return loader->status == PUM_OK ? value : low;
}

int64_t pum_ncnn_option(ncnn_loader *loader, int id, int64_t fallback, int64_t low, int64_t high)
{
    int64_t value = param_int(loader->layer, id, fallback);
    if (value < low || value > high)
        pum_ncnn_refuse(loader, PUM_UNSUPPORTED,
                        "parameter %d is %" PRId64 ", but only %" PRId64 " to %" PRId64
                        " are supported",
                        id, value, low, high);
    return loader->status == PUM_OK ? value : low;
}

int64_t pum_ncnn_quotient(ncnn_loader *loader, int id, int64_t divisor)
{
    int64_t value = param_int(loader->layer, id, 0);
    if (value <= 0 || value % divisor != 0)
        pum_ncnn_refuse(loader, PUM_BAD_MODEL,
                        "parameter %d is %" PRId64
                        ", but the others make it a multiple of %" PRId64,
                        id, value, divisor);
    return loader->status == PUM_OK ? value / divisor : 1;
}

// Buffers -----------------------------------------------------------------------------------------

static bool wants_buffer(ncnn_loader *loader, int64_t count)
{
    if (count < 0 || count > NCNN_MAX_COUNT)
        pum_ncnn_refuse(loader, PUM_BAD_MODEL, "its parameters ask for %" PRId64 " weights", count);
    return count != 0 && loader->status == PUM_OK;
}

// No file bounds made-up weights, so all together count as one tensor.
static bool may_derive(ncnn_loader *loader, int64_t bytes)
{
    pum_error excess;
    loader->made_up_bytes += loader->file ? 0 : bytes;
    pum_status status =
        loader->file
            ? pum_policy_spend(loader->policy, PUM_QUOTA_CONSTANTS, bytes, &excess)
            : pum_policy_check(loader->policy, PUM_QUOTA_TENSOR, loader->made_up_bytes, &excess);
    if (status != PUM_OK)
        pum_ncnn_refuse(loader, status, "%s%s",
                        loader->file ? "" : "with all made-up weights as one, ", excess.message);
    return status == PUM_OK;
}

void *pum_ncnn_derive(ncnn_loader *loader, int slot, pum_dtype dtype, int64_t count)
{
    if (!wants_buffer(loader, count) || !may_derive(loader, count * (int64_t)pum_dtype_size(dtype)))
        return NULL;
    void *data = pum_arena_alloc(loader->arena, (size_t)count, pum_dtype_size(dtype));
    if (data)
        loader->buffers[slot] = (ncnn_buffer){dtype, count, data};
    else
        loader->status = pum_out_of_memory(loader->error);
    return data;
}

static pum_status fail_short(const ncnn_loader *loader, uint64_t bytes)
{
    const pum_source_file *file = loader->file;
    const ncnn_layer *layer = loader->layer;
    if (!file->missing && file->bytes.size == 0)
        return pum_source_reject_stand_in(file, loader->error);
    if (file->missing)
        return pum_fail(loader->error, PUM_IO_ERROR,
                        "%s is missing, and layer '%s' (%s) needs its weights. Put the .bin beside "
                        "the .param under the same name, or name it with --weights",
                        file->name, layer->name, layer->type_name);
    return pum_fail(loader->error, PUM_BAD_MODEL,
                    "%s is cut short or belongs to another model: it has %zu bytes, but layer '%s' "
                    "(%s) reads up to byte %" PRIu64 ". " WRONG_FILE,
                    file->name, file->bytes.size, layer->name, layer->type_name,
                    loader->position + bytes);
}

// The next `count` items of the file, or NULL.
static const uint8_t *take(ncnn_loader *loader, int64_t count, size_t size)
{
    uint64_t bytes = (uint64_t)pum_round_up(count * (int64_t)size, 4);
    if (loader->status == PUM_OK && bytes > loader->file->bytes.size - loader->position)
        loader->status = fail_short(loader, bytes);
    if (loader->status != PUM_OK)
        return NULL;
    loader->position += (size_t)bytes;
    return loader->file->bytes.data + loader->position - bytes;
}

static void read_plain(ncnn_loader *loader, int slot, pum_dtype dtype, int64_t count)
{
    size_t size = pum_dtype_size(dtype);
    const uint8_t *data = take(loader, count, size);
    if (data && (uintptr_t)data % 4 == 0) {
        loader->buffers[slot] = (ncnn_buffer){dtype, count, data};
    } else if (data) {
        void *aligned = pum_ncnn_derive(loader, slot, dtype, count);
        if (aligned)
            memcpy(aligned, data, (size_t)count * size);
    }
}

static void read_palette(ncnn_loader *loader, int slot, int64_t count)
{
    const uint8_t *palette = take(loader, PALETTE_SIZE, sizeof(float));
    const uint8_t *indices = take(loader, count, 1);
    float *values = palette && indices ? pum_ncnn_derive(loader, slot, PUM_FLOAT32, count) : NULL;
    for (int64_t i = 0; values && i < count; i++)
        memcpy(&values[i], palette + indices[i] * sizeof(float), sizeof(float));
}

static void read_tagged(ncnn_loader *loader, int slot, int64_t count)
{
    uint32_t tag;
    const uint8_t *start = take(loader, 1, sizeof tag);
    if (!start)
        return;
    memcpy(&tag, start, sizeof tag);
    if (tag == TAG_FLOAT32 || tag == TAG_FLOAT32_SCALED)
        read_plain(loader, slot, PUM_FLOAT32, count);
    else if (tag == TAG_FLOAT16 || tag == TAG_INT8)
        read_plain(loader, slot, tag == TAG_INT8 ? PUM_INT8 : PUM_FLOAT16, count);
    else
        read_palette(loader, slot, count);
}

// Uniform between the limits. A range about zero has its middle cut out.
static float draw(ncnn_loader *loader, float low, float high)
{
    loader->random = loader->random * 6364136223846793005u + 1442695040888963407u;
    float unit = (float)(loader->random >> 40) / (1 << 24);
    if (low >= 0)
        return low + (high - low) * unit;
    float magnitude = high * (1 + 15 * unit) / 16;
    return loader->random >> 39 & 1 ? magnitude : -magnitude;
}

void pum_ncnn_read_floats(ncnn_loader *loader, int slot, int64_t count, float low, float high)
{
    if (loader->file && wants_buffer(loader, count)) {
        read_plain(loader, slot, PUM_FLOAT32, count);
        return;
    }
    float *values = pum_ncnn_derive(loader, slot, PUM_FLOAT32, count);
    for (int64_t i = 0; values && i < count; i++)
        values[i] = draw(loader, low, high);
}

static void refuse_encoding(ncnn_loader *loader, const char *wanted)
{
    pum_ncnn_refuse(loader, PUM_BAD_MODEL,
                    "it takes %s weights, but %s has others. The two files do not belong together: "
                    "name the right one with --weights",
                    wanted, loader->file->name);
}

void pum_ncnn_read_weights(ncnn_loader *loader, int slot, int64_t count, int64_t fan_in)
{
    if (loader->file && wants_buffer(loader, count)) {
        read_tagged(loader, slot, count);
        if (loader->buffers[slot].dtype == PUM_INT8)
            refuse_encoding(loader, "floating-point");
        return;
    }
    // A product then keeps the variance of its input, so that even long chains of residual blocks
    // stay within fp16.
    float limit = sqrtf(3.0f / (float)pum_max(fan_in, 1));
    uint16_t *halves = pum_ncnn_derive(loader, slot, PUM_FLOAT16, count);
    for (int64_t i = 0; halves && i < count; i++)
        halves[i] = pum_float_to_half(draw(loader, -limit, limit));
}

void pum_ncnn_read_int8(ncnn_loader *loader, int slot, int64_t count, bool or_float)
{
    if (loader->file && wants_buffer(loader, count)) {
        read_tagged(loader, slot, count);
        if (loader->buffers[slot].dtype != PUM_INT8 && !or_float)
            refuse_encoding(loader, "int8");
        return;
    }
    int8_t *values = pum_ncnn_derive(loader, slot, PUM_INT8, count);
    for (int64_t i = 0; values && i < count; i++)
        values[i] = (int8_t)draw(loader, -INT8_MAX, INT8_MAX);
}

void pum_ncnn_read_packed(ncnn_loader *loader, int slot, int64_t count)
{
    const uint32_t tag = TAG_INT8;
    const pum_source_file *file = loader->file;
    if (!file || (file->bytes.size - loader->position >= sizeof tag &&
                  memcmp(file->bytes.data + loader->position, &tag, sizeof tag) == 0))
        pum_ncnn_read_int8(loader, slot, count, false);
    else if (wants_buffer(loader, count))
        read_plain(loader, slot, PUM_INT8, count);
}

// The whole file ----------------------------------------------------------------------------------

static void load_layer(ncnn_loader *loader, ncnn_layer *layer)
{
    loader->layer = layer;
    if (layer->input_count == 0 && !(layer->type->traits & NCNN_SOURCE))
        pum_ncnn_refuse(loader, PUM_BAD_MODEL, "it has no input");
    if (!layer->type->load || loader->status != PUM_OK)
        return;
    layer->buffers = loader->buffers = PUM_NEW(loader->arena, ncnn_buffer, NCNN_MAX_BUFFERS);
    if (loader->buffers)
        layer->type->load(loader, layer);
    else
        loader->status = pum_out_of_memory(loader->error);
}

pum_status pum_ncnn_load(ncnn_model *model, const char *model_name, const pum_source_file *weights,
                         pum_source *source, pum_error *error)
{
    ncnn_loader loader = {.model_name = model_name,
                          .file = weights,
                          .policy = source->policy,
                          .arena = &source->arena,
                          .error = error};
    for (int i = 0; i < model->layer_count && loader.status == PUM_OK; i++)
        load_layer(&loader, &model->layers[i]);
    source->policy->file_bytes += loader.made_up_bytes;
    if (!weights || weights->missing)
        return loader.status;

    if (loader.status == PUM_OK && loader.position != weights->bytes.size)
        loader.status = pum_fail(error, PUM_BAD_MODEL,
                                 "%s belongs to another model: it has %zu bytes, but the layers of "
                                 "%s read only %zu. " WRONG_FILE,
                                 weights->name, weights->bytes.size, model_name, loader.position);
    if (loader.status == PUM_BAD_MODEL && weights->bytes.size != 0)
        PUM_TRY(pum_source_reject_stand_in(weights, error));
    return loader.status;
}
