// Emits the graph for one request: binds the feeds, and goes through the segments in their order.
#include "graph/dtype.h"
#include "import/feeds.h"
#include "import/spell.h"
#include "import/vgf/model.h"
#include "import/vgf/tosa/graph.h"

#include <string.h>

// Resources ---------------------------------------------------------------------------------------

static bool is_wide(pum_dtype dtype)
{
    return dtype == PUM_INT64 || dtype == PUM_UINT64;
}

void pum_vgf_describe(pum_dtype dtype, const pum_shape *shape, pum_value_info *out)
{
    out->dtype = is_wide(dtype) ? PUM_INT32 : dtype;
    out->rank = shape->rank;
    memcpy(out->shape, shape->dims, sizeof out->shape);
    if (is_wide(dtype) && out->rank >= 0 && out->rank < PUM_MAX_RANK)
        out->shape[out->rank++] = 2;
}

pum_shape pum_vgf_declared_shape(const pum_value_info *info)
{
    pum_shape shape = {info->rank};
    memcpy(shape.dims, info->shape, sizeof shape.dims);
    return shape;
}

pum_id pum_vgf_borrow(pum_builder *b, pum_dtype dtype, pum_shape shape, const void *data)
{
    pum_value_info info = {0};
    pum_vgf_describe(dtype, &shape, &info);
    shape = pum_vgf_declared_shape(&info);
    dtype = info.dtype == PUM_UINT32 ? PUM_INT32 : info.dtype;
    pum_dtype carrier = pum_dtype_carrier(dtype);
    if (carrier == dtype && dtype != PUM_BOOL && (uintptr_t)data % pum_dtype_size(dtype) == 0)
        return pum_build_constant(b, dtype, shape, data);

    pum_id id;
    uint8_t *copy = pum_build_table(b, carrier, shape, &id);
    int64_t count = copy ? pum_shape_count(&shape) : 0;
    pum_dtype_to_carrier(dtype, data, count, copy);
    for (int64_t i = 0; dtype == PUM_BOOL && i < count; i++)
        copy[i] = copy[i] != 0;
    return id;
}

pum_id pum_vgf_convert(pum_builder *b, pum_id x, pum_dtype from, pum_dtype to)
{
    if (to == PUM_BFLOAT16)
        return pum_spell_convert(b, x, to);
    if (from != to)
        x = pum_spell_wrap(b, pum_spell_widen(b, x), to);
    return pum_build_cast(b, x, pum_dtype_carrier(to));
}

static vgf_content *content_of(const vgf_emitter *e, int resource)
{
    return &e->contents[e->model->file.resources[resource].memory];
}

bool pum_vgf_is_written(const vgf_emitter *e, int resource)
{
    return content_of(e, resource)->resource != VGF_NONE ||
           e->model->file.resources[resource].constant != VGF_NONE;
}

bool pum_vgf_is_missing(const vgf_emitter *e, int resource)
{
    const vgf_content *content = content_of(e, resource);
    return content->resource != VGF_NONE && content->value == PUM_NONE;
}

pum_id pum_vgf_read(vgf_emitter *e, int resource)
{
    const vgf_file *file = &e->model->file;
    const vgf_resource *described = &file->resources[resource];
    const vgf_content *content = content_of(e, resource);
    if (!pum_vgf_is_written(e, resource))
        return pum_build_fail(e->b, PUM_BAD_MODEL,
                              "resource %d is read, but nothing has written it", resource);
    if (content->resource == VGF_NONE)
        return pum_vgf_borrow(e->b, described->dtype, described->shape,
                              file->constants[described->constant].data);
    if (content->resource == resource || content->value == PUM_NONE)
        return content->value;
    return pum_vgf_reinterpret(e, content->value, content->resource, resource);
}

void pum_vgf_write(vgf_emitter *e, int resource, pum_id value)
{
    const vgf_resource *described = &e->model->file.resources[resource];
    pum_value_info info = {0};
    pum_vgf_describe(described->dtype, &described->shape, &info);
    pum_shape shape = pum_build_shape(e->b, value), declared = pum_vgf_declared_shape(&info);
    if (value != PUM_NONE && declared.rank == 0)  // A graph gives a scalar one axis.
        value = pum_build_reshape(e->b, value, declared);
    else if (value != PUM_NONE && !pum_vgf_shape_fits(&shape, &declared))
        pum_build_fail(e->b, PUM_BAD_INPUT, "a tensor of shape %s does not fit resource %d, of %s",
                       pum_shape_format(&shape).text, resource, pum_shape_format(&declared).text);
    *content_of(e, resource) = (vgf_content){resource, value};
}

// Segments ----------------------------------------------------------------------------------------

bool pum_vgf_start_emitting(pum_builder *b, const vgf_model *model, vgf_emitter *out)
{
    *out = (vgf_emitter){b, model};
    out->contents =
        pum_build_alloc(b, &out->scratch, model->file.resource_count, sizeof(vgf_content));
    out->named = pum_build_alloc(b, &out->scratch, model->value_count, sizeof(pum_id));
    if (!out->contents || !out->named)
        return false;
    for (int i = 0; i < model->file.resource_count; i++)
        out->contents[i] = (vgf_content){VGF_NONE, PUM_NONE};
    for (int i = 0; i < model->value_count; i++)
        out->named[i] = PUM_NONE;
    return true;
}

void pum_vgf_emit_segments(vgf_emitter *e)
{
    const vgf_file *file = &e->model->file;
    pum_builder *b = e->b;
    for (int i = 0; i < file->inputs.count; i++)
        pum_vgf_write(e, file->inputs.items[i].resource, e->named[i]);
    for (int i = 0; i < file->segment_count && b->status == PUM_OK; i++) {
        const vgf_step *step = &e->model->steps[i];
        b->name = step->segment->name;
        (step->graph ? pum_tosa_emit : pum_vgf_emit_shader)(e, step);
        if (b->status != PUM_OK && (file->segment_count > 1 || !step->graph))
            pum_error_prefix(b->error, "segment %d (%s): ", i, step->segment->name);
    }
    for (int i = 0; i < file->outputs.count && b->status == PUM_OK; i++) {
        pum_id *output = &e->named[e->model->first_output + i];
        if (*output == PUM_NONE)
            *output = pum_vgf_read(e, file->outputs.items[i].resource);
    }
}

// Requests ----------------------------------------------------------------------------------------

static void bind_feed(vgf_emitter *e, const pum_feed *feed)
{
    const pum_value_info *info = &e->model->values[feed->value];
    pum_shape declared = pum_vgf_declared_shape(info);
    e->b->name = info->name;
    e->named[feed->value] =
        pum_build_input(e->b, info->name, pum_dtype_carrier(feed->dtype), feed->shape);
    bool fits = feed->dtype == info->dtype && pum_shape_count(&feed->shape) > 0 &&
                (info->rank < 0 || pum_vgf_shape_fits(&feed->shape, &declared));
    if (!fits && e->b->status == PUM_OK)
        pum_build_reject_feed(e->b, feed, info);
}

// Only a free dimension can make a valid model fail.
static void recall_free_feeds(const vgf_emitter *e, const pum_request *request)
{
    for (size_t i = 0; i < request->feed_count && i < PUM_MAX_FEEDS_IN_MESSAGE; i++) {
        const pum_value_info *info = &e->model->values[request->feeds[i].value];
        pum_shape declared = pum_vgf_declared_shape(info);
        if (!pum_shape_is_valid(&declared))
            pum_error_append(e->b->error, ". Input '%s' was given as %s", info->name,
                             pum_shape_format(&request->feeds[i].shape).text);
    }
}

static void add_outputs(vgf_emitter *e, const pum_request *request)
{
    pum_builder *b = e->b;
    pum_dtype *dtypes =
        pum_build_alloc(b, &b->graph->arena, (int64_t)request->output_count, sizeof *dtypes);
    request->emission->output_dtypes = dtypes;
    for (size_t i = 0; dtypes && i < request->output_count && b->status == PUM_OK; i++) {
        pum_id output = e->named[request->outputs[i]];
        for (int in = 0, missing = 0; output == PUM_NONE && in < e->model->file.inputs.count; in++)
            if (e->named[in] == PUM_NONE)
                pum_build_miss_input(b, &e->model->values[in], missing++);
        dtypes[i] = e->model->values[request->outputs[i]].dtype;
        pum_build_output(b, pum_build_cast(b, output, pum_dtype_carrier(dtypes[i])));
    }
}

void pum_vgf_emit(const pum_source *source, const pum_request *request, pum_builder *b)
{
    vgf_emitter e;
    if (pum_vgf_start_emitting(b, source->parsed, &e))
        for (size_t i = 0; i < request->feed_count; i++)
            bind_feed(&e, &request->feeds[i]);
    if (b->status == PUM_OK) {
        pum_vgf_emit_segments(&e);
        if (b->status == PUM_BAD_INPUT)
            recall_free_feeds(&e, request);
        add_outputs(&e, request);
    }
    pum_arena_release(&e.scratch);
}
