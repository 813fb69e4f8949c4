// Describes the variables that need a descriptor, and sorts them into bindings.
#include "base/numbers.h"
#include "spirv/check.h"
#include "spirv/reflector.h"

#include <stdlib.h>

// A binding, while they are being sorted.
typedef struct candidate {
    pum_spv_binding binding;
    bool used;
    int order;
} candidate;

const char *pum_spv_kind_name(pum_spv_kind kind)
{
    static const char *const names[] = {
        [PUM_SPV_STORAGE_BUFFER] = "a storage buffer",
        [PUM_SPV_UNIFORM_BUFFER] = "a uniform buffer",
        [PUM_SPV_STORAGE_IMAGE] = "a storage image",
        [PUM_SPV_SAMPLED_IMAGE] = "a sampled image",
        [PUM_SPV_COMBINED_IMAGE] = "an image with a sampler",
        [PUM_SPV_SAMPLER] = "a sampler",
        [PUM_SPV_STORAGE_TEXELS] = "a storage texel buffer",
        [PUM_SPV_UNIFORM_TEXELS] = "a uniform texel buffer",
        [PUM_SPV_TENSOR] = "a tensor",
    };
    return names[kind];
}

static pum_status describe_buffer(const pum_spv_reflector *r, const pum_spv_op *variable,
                                  const pum_spv_op *block, pum_error *error, pum_spv_binding *out)
{
    const pum_spv_layout *layout = pum_spv_layout_of(r->module, r->layouts, block->result);
    bool is_uniform = variable->operands[0] == SpvStorageClassUniform;
    bool old_storage = is_uniform && pum_spv_is(r->module, block->result, SpvDecorationBufferBlock);
    REQUIRE(old_storage != pum_spv_is(r->module, block->result, SpvDecorationBlock),
            "its struct must be decorated as a block");
    REQUIRE(!layout->fault, "%s", layout->fault);
    out->kind = is_uniform && !old_storage ? PUM_SPV_UNIFORM_BUFFER : PUM_SPV_STORAGE_BUFFER;
    REQUIRE(out->kind == PUM_SPV_STORAGE_BUFFER || !layout->stride,
            "only a storage buffer may end in an array without a length");
    out->block = pum_spv_name(r->module, block->result, PUM_SPV_WHOLE);
    if (block->count == 1)
        out->member = pum_spv_name(r->module, block->result, 0);
    out->dtype = layout->dtype;
    out->size = layout->size;
    out->stride = layout->stride;
    return PUM_OK;
}

static void describe_image(const pum_spv_module *module, const pum_spv_op *type,
                           pum_spv_binding *out)
{
    bool combined = type->code == SpvOpTypeSampledImage;
    const uint32_t *image =
        (combined ? pum_spv_definition(module, type->operands[0]) : type)->operands;
    bool storage = image[5] == 2;
    if (image[1] == SpvDimBuffer)
        out->kind = storage ? PUM_SPV_STORAGE_TEXELS : PUM_SPV_UNIFORM_TEXELS;
    else
        out->kind = storage    ? PUM_SPV_STORAGE_IMAGE
                    : combined ? PUM_SPV_COMBINED_IMAGE
                               : PUM_SPV_SAMPLED_IMAGE;
    out->dtype = pum_spv_dtype_of(module, image[0]);
    out->image.dimension = image[1];
    out->image.arrayed = image[3];
    out->image.multisampled = image[4];
    out->image.format = image[6];
}

static pum_status describe_tensor(const pum_spv_module *module, const pum_spv_op *type,
                                  pum_error *error, pum_spv_binding *out)
{
    int64_t rank = 0;
    if (type->count > 1)
        pum_spv_integer(module, type->operands[1], &rank);
    REQUIRE(rank >= 0 && rank <= PUM_MAX_RANK, "a tensor has at most %d axes", PUM_MAX_RANK);
    out->kind = PUM_SPV_TENSOR;
    out->dtype = pum_spv_dtype_of(module, type->operands[0]);
    out->rank = (int)rank;
    for (uint32_t axis = 0; type->count > 2 && axis < rank; axis++) {
        const pum_spv_op *shape = pum_spv_definition(module, type->operands[2]);
        out->shape[axis] = (int64_t)pum_spv_constant_part(module, shape, axis)->value;
    }
    return PUM_OK;
}

static pum_status describe_binding(const pum_spv_reflector *r, const pum_spv_op *variable,
                                   pum_error *error, pum_spv_binding *out)
{
    const pum_spv_module *module = r->module;
    uint32_t id = variable->result;
    *out = (pum_spv_binding){.name = pum_spv_name(module, id, PUM_SPV_WHOLE),
                             .block = "",
                             .member = "",
                             .kind = PUM_SPV_SAMPLER,
                             .count = 1,
                             .dtype = PUM_SPV_MIXED};
    bool placed =
        pum_spv_decoration(module, id, PUM_SPV_WHOLE, SpvDecorationDescriptorSet, &out->set) &&
        pum_spv_decoration(module, id, PUM_SPV_WHOLE, SpvDecorationBinding, &out->number);
    REQUIRE(placed || !(r->usage[id] & SPV_USED), "it needs a descriptor set and a binding");

    const pum_spv_op *type = pum_spv_definition(module, pum_spv_pointee(module, variable->type));
    if (type->code == SpvOpTypeArray || type->code == SpvOpTypeRuntimeArray) {
        out->count = 0;
        if (type->code == SpvOpTypeArray)
            pum_spv_integer(module, type->operands[1], &out->count);
        type = pum_spv_definition(module, type->operands[0]);
    }
    REQUIRE(type->code != SpvOpTypeArray, "a binding cannot be an array of arrays");
    if (type->code == SpvOpTypeStruct)
        PUM_TRY(describe_buffer(r, variable, type, error, out));
    else if (type->code == SPV_OP_TYPE_TENSOR)
        PUM_TRY(describe_tensor(module, type, error, out));
    else if (type->code != SpvOpTypeSampler)
        describe_image(module, type, out);

    bool writable = out->kind == PUM_SPV_STORAGE_BUFFER || out->kind == PUM_SPV_STORAGE_IMAGE ||
                    out->kind == PUM_SPV_STORAGE_TEXELS || out->kind == PUM_SPV_TENSOR;
    out->reads = r->usage[id] & SPV_READ;
    out->writes = writable && r->usage[id] & SPV_WRITTEN;
    out->image.compares = r->usage[id] & SPV_COMPARED;
    out->image.atomic = out->kind == PUM_SPV_STORAGE_IMAGE && r->usage[id] & SPV_ATOMIC;
    return PUM_OK;
}

static int compare_candidates(const void *first, const void *second)
{
    const candidate *a = first, *b = second;
    if (a->used != b->used)
        return b->used - a->used;
    if (a->binding.set != b->binding.set)
        return a->binding.set < b->binding.set ? -1 : 1;
    if (a->binding.number != b->binding.number)
        return a->binding.number < b->binding.number ? -1 : 1;
    return a->order - b->order;
}

static bool samples(pum_spv_kind kind)
{
    return kind == PUM_SPV_SAMPLED_IMAGE || kind == PUM_SPV_COMBINED_IMAGE;
}

static bool are_compatible(const pum_spv_binding *a, const pum_spv_binding *b)
{
    bool are_buffers = a->kind == PUM_SPV_STORAGE_BUFFER || a->kind == PUM_SPV_UNIFORM_BUFFER;
    return (a->kind == b->kind || (samples(a->kind) && samples(b->kind))) && a->count == b->count &&
           a->image.dimension == b->image.dimension && a->image.format == b->image.format &&
           a->image.arrayed == b->image.arrayed && a->rank == b->rank &&
           (a->dtype == b->dtype || are_buffers);
}

static pum_status merge(pum_spv_binding *into, const pum_spv_binding *other, pum_error *error)
{
    // An image and a sampler may be the two halves of a combined descriptor.
    if (into->count == other->count &&
        (into->kind == PUM_SPV_SAMPLER ? samples(other->kind)
                                       : other->kind == PUM_SPV_SAMPLER && samples(into->kind))) {
        *into = samples(into->kind) ? *into : *other;
        into->kind = PUM_SPV_COMBINED_IMAGE;
        return PUM_OK;
    }
    REQUIRE(are_compatible(into, other),
            "SPIR-V: set %u, binding %u is declared as two different things", into->set,
            into->number);
    if (other->kind == PUM_SPV_COMBINED_IMAGE)
        into->kind = other->kind;
    into->reads |= other->reads;
    into->writes |= other->writes;
    into->image.compares |= other->image.compares;
    into->image.atomic |= other->image.atomic;
    into->size = pum_max(into->size, other->size);
    if (!into->stride || (other->stride && other->stride < into->stride))
        into->stride = other->stride;
    if (into->dtype != other->dtype)
        into->dtype = PUM_SPV_MIXED;
    return PUM_OK;
}

static bool is_binding(const pum_spv_op *op)
{
    return op->code == SpvOpVariable && (op->operands[0] == SpvStorageClassUniformConstant ||
                                         op->operands[0] == SpvStorageClassUniform ||
                                         op->operands[0] == SpvStorageClassStorageBuffer);
}

pum_status pum_spv_list_bindings(const pum_spv_reflector *r, pum_error *error)
{
    const pum_spv_op *end = r->module->ops + r->module->op_count;
    pum_spv_kernel *kernel = r->kernel;
    int count = 0;
    for (const pum_spv_op *op = r->module->ops; op < end; op++)
        count += is_binding(op);
    candidate *candidates = PUM_NEW(r->arena, candidate, count), *next = candidates;
    kernel->bindings = PUM_NEW(r->arena, pum_spv_binding, count);
    if (!candidates || !kernel->bindings)
        return pum_out_of_memory(error);
    for (const pum_spv_op *op = r->module->ops; op < end; op++) {
        if (!is_binding(op))
            continue;
        *next = (candidate){.used = r->usage[op->result] & SPV_USED, .order = op->at};
        PUM_TRY(pum_spv_locate(describe_binding(r, op, error, &next++->binding), op, error));
    }
    qsort(candidates, (size_t)count, sizeof *candidates, compare_candidates);

    for (const candidate *c = candidates; c < next; c++) {
        pum_spv_binding *room = kernel->bindings + kernel->binding_count + kernel->unused_count;
        if (c->used && c > candidates && room[-1].set == c->binding.set &&
            room[-1].number == c->binding.number) {
            PUM_TRY(merge(room - 1, &c->binding, error));
            continue;
        }
        *room = c->binding;
        ++*(c->used ? &kernel->binding_count : &kernel->unused_count);
    }
    return PUM_OK;
}
