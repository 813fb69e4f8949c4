// A type comes after its parts, so one pass lays out all of them. Alignment is held to the weakest
// rule that Vulkan has, that of scalars.
#include "spirv/layout.h"

#include "base/numbers.h"
#include "spirv/check.h"
#include "spirv/reflect.h"

#include <stdlib.h>

#define MAX_SIZE ((int64_t)1 << 40)
enum { MAX_DEPTH = 255 };

typedef struct extent {
    int64_t start, end;
} extent;

static int64_t times(int64_t a, int64_t b)
{
    int64_t product;
    return pum_checked_mul(a, b, &product) ? pum_min(product, MAX_SIZE) : MAX_SIZE;
}

static pum_spv_layout of_scalar(int dtype, int bytes, const char *fault)
{
    return (pum_spv_layout){dtype, 1, bytes, 0, bytes, 0, fault, bytes, bytes};
}

// `count` items, one after the other.
static pum_spv_layout repeated(pum_spv_layout item, int64_t count)
{
    item.scalars = times(item.scalars, count);
    item.size = times(item.size, count);
    item.natural_size = times(pum_round_up(item.natural_size, item.natural_alignment), count);
    item.depth++;
    return item;
}

// A length of 0 stands for an array that has none.
static pum_spv_layout of_array(const pum_spv_module *module, const pum_spv_op *array,
                               pum_spv_layout item, int64_t length)
{
    uint32_t stride = 0;
    pum_spv_decoration(module, array->result, PUM_SPV_WHOLE, SpvDecorationArrayStride, &stride);
    pum_spv_layout layout = repeated(item, pum_max(length, 1));
    layout.size = length ? pum_min(times(stride, length - 1) + item.size, MAX_SIZE) : 0;
    layout.stride = length ? 0 : stride;
    if (!item.fault && (!stride || stride < item.size || stride % item.alignment || item.stride))
        layout.fault = "an array's stride is missing or does not suit its items";
    return layout;
}

static int64_t length_of(const pum_spv_module *module, const pum_spv_op *array)
{
    int64_t length = 0;
    if (array->code == SpvOpTypeArray)
        pum_spv_integer(module, array->operands[1], &length);
    return length;
}

// For a matrix, or arrays of one.
static pum_spv_layout with_matrices(const pum_spv_module *module, const pum_spv_layout *layouts,
                                    uint32_t type, uint32_t stride, bool by_rows)
{
    const pum_spv_op *op = pum_spv_definition(module, type);
    if (op->code != SpvOpTypeMatrix)
        return of_array(module, op,
                        with_matrices(module, layouts, op->operands[0], stride, by_rows),
                        length_of(module, op));
    pum_spv_layout layout = *pum_spv_layout_of(module, layouts, type);
    int64_t lines = by_rows ? layout.scalars / op->operands[1] : op->operands[1];
    int64_t line = layout.size / lines;
    layout.size = (lines - 1) * stride + line;
    if (stride < line || stride % layout.alignment)
        layout.fault = "a matrix's stride is missing or does not suit it";
    return layout;
}

pum_spv_layout pum_spv_member_layout(const pum_spv_module *module, const pum_spv_layout *layouts,
                                     const pum_spv_op *structure, int member)
{
    uint32_t type = structure->operands[member], stride = 0;
    if (pum_spv_innermost(module, type)->code != SpvOpTypeMatrix)
        return *pum_spv_layout_of(module, layouts, type);
    pum_spv_decoration(module, structure->result, member, SpvDecorationMatrixStride, &stride);
    bool by_rows =
        pum_spv_decoration(module, structure->result, member, SpvDecorationRowMajor, NULL);
    return with_matrices(module, layouts, type, stride, by_rows);
}

static int compare_extents(const void *first, const void *second)
{
    const extent *a = first, *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

static bool overlap(extent *extents, int count)
{
    qsort(extents, (size_t)count, sizeof *extents, compare_extents);
    for (int i = 1; i < count; i++)
        if (extents[i].start < extents[i - 1].end)
            return true;
    return false;
}

// `extents` is room for one of each member.
static pum_spv_layout of_struct(const pum_spv_module *module, const pum_spv_layout *layouts,
                                const pum_spv_op *op, extent *extents)
{
    pum_spv_layout whole = {PUM_SPV_MIXED, .alignment = 1, .natural_alignment = 1};
    for (int i = 0; i < op->count; i++) {
        pum_spv_layout member = pum_spv_member_layout(module, layouts, op, i);
        uint32_t offset = 0;
        if (!pum_spv_decoration(module, op->result, i, SpvDecorationOffset, &offset) ||
            offset % member.alignment)
            whole.fault = "a member's offset is missing or not aligned";
        if (member.fault)
            whole.fault = member.fault;
        extents[i] = (extent){offset, member.stride ? INT64_MAX : offset + member.size};

        whole.dtype = i == 0 || whole.dtype == member.dtype ? member.dtype : PUM_SPV_MIXED;
        whole.scalars = pum_min(whole.scalars + member.scalars, MAX_SIZE);
        whole.alignment = (int)pum_max(whole.alignment, member.alignment);
        whole.depth = (int)pum_max(whole.depth, member.depth + 1);
        whole.size = pum_clamp(offset + member.size, whole.size, MAX_SIZE);
        whole.stride = member.stride;
        int64_t start = pum_round_up(whole.natural_size, member.natural_alignment);
        whole.natural_size = pum_min(start + member.natural_size, MAX_SIZE);
        whole.natural_alignment = pum_max(whole.natural_alignment, member.natural_alignment);
    }
    if (!whole.fault && overlap(extents, op->count))
        whole.fault = "members overlap";
    return whole;
}

static pum_spv_layout of_type(const pum_spv_module *module, const pum_spv_layout *layouts,
                              const pum_spv_op *op, extent *extents)
{
    pum_spv_layout layout;
    switch (op->code) {
    case SpvOpTypeInt:
    case SpvOpTypeFloat:
        return of_scalar(pum_spv_dtype_of(module, op->result), (int)op->operands[0] / 8, NULL);
    case SpvOpTypeVector:
        layout = repeated(*pum_spv_layout_of(module, layouts, op->operands[0]), op->operands[1]);
        layout.natural_alignment *= op->operands[1] == 2 ? 2 : 4;
        return layout;
    case SpvOpTypeMatrix:
        return repeated(*pum_spv_layout_of(module, layouts, op->operands[0]), op->operands[1]);
    case SpvOpTypeArray:
    case SpvOpTypeRuntimeArray:
        return of_array(module, op, *pum_spv_layout_of(module, layouts, op->operands[0]),
                        length_of(module, op));
    case SpvOpTypeStruct:
        return of_struct(module, layouts, op, extents);
    case SpvOpTypePointer:
        return of_scalar(PUM_UINT64, 8, NULL);
    default:
        return of_scalar(PUM_SPV_MIXED, 4, "it holds a boolean or a handle, which have no size");
    }
}

static pum_status lay_out_type(const pum_spv_module *module, pum_spv_layout *layouts,
                               const pum_spv_op *op, extent *extents, pum_error *error)
{
    REQUIRE(op->code != SpvOpTypeArray || length_of(module, op) > 0,
            "the specialisation constants leave it no length of 1 or more");
    pum_spv_layout *layout = &layouts[op - module->ops];
    *layout = of_type(module, layouts, op, extents);
    REQUIRE(layout->depth < MAX_DEPTH, "types are nested too deeply");
    return PUM_OK;
}

pum_status pum_spv_lay_out(const pum_spv_module *module, pum_arena *arena, pum_error *error,
                           pum_spv_layout **out)
{
    pum_spv_layout *layouts = *out = PUM_NEW(arena, pum_spv_layout, module->op_count);
    int longest = 0;
    for (int i = 0; i < module->op_count; i++)
        longest = (int)pum_max(longest, module->ops[i].count);
    extent *extents = PUM_NEW(arena, extent, longest);
    if (!layouts || !extents)
        return pum_out_of_memory(error);

    // Pointers go first, since they alone may be used before they are declared.
    for (int pass = 0; pass < 2; pass++)
        for (const pum_spv_op *op = module->ops; op < module->ops + module->op_count; op++)
            if (op->form->result == 'T' && (op->code == SpvOpTypePointer) == (pass == 0))
                PUM_TRY(
                    pum_spv_locate(lay_out_type(module, layouts, op, extents, error), op, error));
    return PUM_OK;
}
