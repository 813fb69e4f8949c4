// Describes the blobs. A file declares no types and at best advisory shapes, so what is known of a
// blob comes from the layers that read it, and travels backwards through those that keep shapes.
// Only the type is binding: a shape serves to describe, and to recognise a batch axis.
#include "import/ncnn/layer.h"

#define SHAPE_HINTS 30

typedef struct guess {
    pum_shape shape;  // Zero for a free dimension or an unknown rank.
    bool int32;
    bool read;
} guess;

static void merge(guess *into, const guess *other)
{
    into->int32 |= other->int32;
    if (into->shape.rank == 0)
        into->shape.rank = other->shape.rank;
    for (int axis = 0; into->shape.rank == other->shape.rank && axis < into->shape.rank; axis++)
        if (into->shape.dims[axis] <= 0)
            into->shape.dims[axis] = other->shape.dims[axis];
}

static int count_variable_inputs(const ncnn_model *model, const ncnn_layer *layer)
{
    int count = 0;
    for (int i = 0; i < layer->input_count; i++) {
        const ncnn_blob *blob = &model->blobs[layer->inputs[i]];
        count += pum_ncnn_is_input(blob) || blob->producer->input_count > 0;
    }
    return count;
}

static guess guess_input(const ncnn_layer *layer, unsigned traits, int input, const guess *output)
{
    guess result = {0};
    if (layer->type->expect)
        result.shape = layer->type->expect(layer, input, &output->shape);
    if (input > 0 && !(traits & NCNN_JOINS))
        return result;

    guess kept = {.int32 = traits & NCNN_TAKES_INT32 || (traits & NCNN_MOVES && output->int32)};
    if (traits & NCNN_KEEPS_SHAPE)
        kept.shape = output->shape;
    if (traits & (NCNN_KEEPS_RANK | NCNN_KEEPS_CHANNELS))
        kept.shape.rank = output->shape.rank;
    if (traits & NCNN_KEEPS_CHANNELS && kept.shape.rank >= 3)
        kept.shape.dims[0] = output->shape.dims[0];
    if (traits & NCNN_TAKES_IMAGE)
        kept.shape.rank = 3;
    merge(&result, &kept);
    return result;
}

static void guess_backwards(const ncnn_model *model, guess *guesses)
{
    for (int i = model->layer_count - 1; i >= 0; i--) {
        const ncnn_layer *layer = &model->layers[i];
        unsigned traits = layer->type->traits;
        if (traits & NCNN_BROADCASTS && count_variable_inputs(model, layer) == 1)
            traits |= NCNN_KEEPS_SHAPE | NCNN_JOINS;

        guess output = {0};
        for (int j = 0; j < layer->output_count; j++)
            merge(&output, &guesses[layer->outputs[j]]);
        for (int j = 0; j < layer->input_count; j++) {
            guess input = guess_input(layer, traits, j, &output);
            merge(&guesses[layer->inputs[j]], &input);
            guesses[layer->inputs[j]].read = true;
        }
    }
}

// Suggestions -------------------------------------------------------------------------------------

// The hints hold, for each output, its rank and then w, h, c or w, h, d, c.
static pum_shape hinted_shape(const ncnn_layer *layer, int output)
{
    ncnn_param hints = param_list(layer, SHAPE_HINTS);
    int stride = hints.count / layer->output_count;
    if (stride != 4 && stride != 5)
        return (pum_shape){0};
    const ncnn_number *hint = hints.items + output * stride;
    int64_t w = hint[1].i, h = hint[2].i, d = stride == 5 ? hint[3].i : 1, c = hint[stride - 1].i;
    pum_shape shapes[] = {
        {0}, PUM_SHAPE(w), PUM_SHAPE(h, w), PUM_SHAPE(c, h, w), PUM_SHAPE(c, d, h, w)};
    return shapes[hint[0].i <= NCNN_MAX_RANK ? pum_max(hint[0].i, 0) : 0];
}

static bool fits(const pum_shape *shape, const pum_shape *expected)
{
    if (shape->rank == 0 || (expected->rank && expected->rank != shape->rank))
        return false;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] <= 0 ||
            (expected->dims[axis] > 0 && expected->dims[axis] != shape->dims[axis]))
            return false;
    return pum_shape_is_valid(shape);
}

// The first reading of what the file says about an input that suits the layers that read it.
static pum_shape suggest(const ncnn_layer *input, int output, const pum_shape *expected)
{
    pum_shape declared = pum_ncnn_shape_param(input, (int[]){0, 1, 11, 2}, 0);
    const pum_dim *dims = declared.dims;
    pum_shape candidates[] = {
        declared,
        hinted_shape(input, output),
        // The oldest files give c, h, w where later ones give w, h, c.
        declared.rank == 3 ? PUM_SHAPE(dims[2], dims[1], dims[0]) : declared,
        declared.rank == 2 ? PUM_SHAPE(expected->dims[0], dims[0], dims[1]) : declared,
        *expected,
    };
    for (size_t i = 0; i < PUM_COUNT_OF(candidates); i++)
        if (fits(&candidates[i], expected))
            return candidates[i];
    return (pum_shape){0};
}

// Values ------------------------------------------------------------------------------------------

static pum_value_info describe_blob(const ncnn_model *model, int index, const guess *known)
{
    const ncnn_blob *blob = &model->blobs[index];
    const ncnn_layer *producer = blob->producer;
    pum_shape suggested = {0};
    if (producer && pum_ncnn_is_input(blob))
        suggested = suggest(producer, index - producer->outputs[0], &known->shape);

    int rank = known->shape.rank ? known->shape.rank : suggested.rank;
    pum_value_info info = {
        .name = blob->name,
        .node = producer ? producer->name : blob->name,
        .op = producer ? producer->type_name : "Input",
        .dtype = known->int32 ? PUM_INT32 : PUM_FLOAT32,
        .rank = rank ? rank : -1,
    };
    for (int axis = 0; axis < rank; axis++) {
        info.shape[axis] = known->shape.dims[axis] > 0 ? known->shape.dims[axis] : -1;
        info.suggested_shape[axis] = suggested.dims[axis];
    }
    return info;
}

pum_status pum_ncnn_describe(const ncnn_model *model, pum_error *error, pum_source *source)
{
    pum_arena scratch = {0};
    pum_value_info *values = PUM_NEW(&source->arena, pum_value_info, model->blob_count);
    size_t *inputs = PUM_NEW(&source->arena, size_t, model->blob_count);
    size_t *outputs = PUM_NEW(&source->arena, size_t, model->blob_count);
    guess *guesses =
        values && inputs && outputs ? PUM_NEW(&scratch, guess, model->blob_count) : NULL;
    if (!guesses)
        return pum_out_of_memory(error);

    guess_backwards(model, guesses);
    for (int i = 0; i < model->blob_count; i++) {
        values[i] = describe_blob(model, i, &guesses[i]);
        // An input that nothing reads is no output, or it would have to be fed for no purpose.
        if (pum_ncnn_is_input(&model->blobs[i]))
            inputs[source->input_count++] = (size_t)i;
        else if (!guesses[i].read)
            outputs[source->output_count++] = (size_t)i;
    }
    pum_arena_release(&scratch);

    if (source->output_count == 0)  // The model has nothing but inputs.
        for (size_t i = 0; i < source->input_count; i++)
            outputs[source->output_count++] = inputs[i];
    source->values = values;
    source->value_count = (size_t)model->blob_count;
    source->inputs = inputs;
    source->outputs = outputs;
    return PUM_OK;
}
