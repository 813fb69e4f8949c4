// Reads the sections in the order in which they name each other: modules, resources, constants,
// and last the sequence of segments.
#include "base/numbers.h"
#include "import/vgf/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define HEADER_BYTES 128
#define VERSION_AT 8
#define OLDEST_MINOR 3
#define NEWEST_MINOR 5

// Where the header gives the offset and the size of each section.
enum { MODULES_AT = 16, SEQUENCE_AT = 32, RESOURCES_AT = 48, CONSTANTS_AT = 64 };

// The slots of the tables.
enum { MODULE_TYPE, MODULE_NAME, MODULE_ENTRY, MODULE_CODE_KIND, MODULE_CODE };
enum { CODE_NONE, CODE_SPIRV, CODE_GLSL, CODE_HLSL };
enum { TYPE_COMPUTE, TYPE_GRAPH };
enum {
    RESOURCE_DESCRIPTOR,
    RESOURCE_FORMAT,
    RESOURCE_CATEGORY,
    RESOURCE_DESCRIPTION,
    RESOURCE_EXTRA_KIND,
    RESOURCE_EXTRA,
    RESOURCE_ALIAS_GROUP,
};
enum { DESCRIPTION_SHAPE, DESCRIPTION_STRIDES };
enum { EXTRA_SAMPLER = 1 };
enum { CONSTANT_RESOURCE, CONSTANT_SPARSITY, CONSTANT_DATA };

// Modules -----------------------------------------------------------------------------------------

static vgf_module read_module(reader *r, pum_flat_table table)
{
    uint64_t type = pum_flat_uint(table, MODULE_TYPE, 1, 0);
    uint64_t kind = pum_flat_uint(table, MODULE_CODE_KIND, 1, 0);
    vgf_module module = {pum_flat_string(table, MODULE_NAME), pum_flat_string(table, MODULE_ENTRY),
                         type == TYPE_GRAPH};
    pum_vgf_expect(r->loader, type <= TYPE_GRAPH && kind <= CODE_HLSL, "it is of no known kind");
    if (kind == CODE_SPIRV) {
        pum_flat_vector code = pum_flat_numbers(pum_flat_child(table, MODULE_CODE), 0, 4);
        module.code = (pum_bytes){code.data, 4 * (size_t)code.count};
    } else if (kind != CODE_NONE) {
        module.language = kind == CODE_GLSL ? "GLSL" : "HLSL";
    }
    return module;
}

static void read_modules(reader *r)
{
    pum_flat_vector tables = pum_flat_tables(pum_flat_root(&r->section), 0);
    vgf_module *modules = VGF_NEW(r->loader, vgf_module, tables.count);
    for (int i = 0; modules && i < tables.count && is_sound(r); i++) {
        modules[i] = read_module(r, pum_flat_table_at(tables, i));
        blame(r, "module", i);
    }
    r->file->modules = modules;
    r->file->module_count = tables.count;
}

// Resources ---------------------------------------------------------------------------------------

static void read_description(reader *r, pum_flat_table table, vgf_resource *out)
{
    pum_flat_vector dims = pum_flat_numbers(table, DESCRIPTION_SHAPE, 8);
    pum_flat_vector strides = pum_flat_numbers(table, DESCRIPTION_STRIDES, 8);
    if (!pum_vgf_expect(r->loader, dims.count <= PUM_MAX_RANK, "it has %d axes", dims.count) ||
        !pum_vgf_expect(r->loader, strides.count == 0 || strides.count == dims.count,
                        "it has %d axes, but %d strides", dims.count, strides.count))
        return;
    pum_shape least = {dims.count};
    out->shape.rank = dims.count;
    out->has_strides = strides.count > 0;
    for (int axis = 0; axis < dims.count; axis++) {
        out->shape.dims[axis] = pum_max(pum_flat_int_at(dims, axis), -1);
        out->strides[axis] = out->has_strides ? pum_flat_int_at(strides, axis) : 0;
        least.dims[axis] = pum_max(out->shape.dims[axis], 1);
    }
    pum_vgf_expect(r->loader, pum_shape_is_valid(&least),
                   "its shape %s is too large: a tensor holds fewer than 2^31 elements",
                   pum_shape_format(&least).text);
}

static const vgf_sampler *read_sampler(reader *r, pum_flat_table table)
{
    vgf_sampler *sampler = VGF_NEW(r->loader, vgf_sampler, 1);
    if (sampler)
        *sampler = (vgf_sampler){word(table, 0), word(table, 1), word(table, 2), word(table, 3),
                                 word(table, 4)};
    return sampler;
}

static vgf_resource read_resource(reader *r, pum_flat_table table, int index)
{
    uint64_t group = pum_flat_uint(table, RESOURCE_ALIAS_GROUP, 4, UNSET);
    vgf_resource resource = {
        .category = (vgf_category)pum_flat_uint(table, RESOURCE_CATEGORY, 1, 0),
        .descriptor = word(table, RESOURCE_DESCRIPTOR),
        .format = word(table, RESOURCE_FORMAT),
        .alias_group = group == UNSET ? VGF_NONE : (int64_t)group,
        .memory = index,
        .constant = VGF_NONE,
    };
    pum_vgf_expect(r->loader, resource.category <= VGF_CONSTANT, "it is of no known category");
    read_description(r, pum_flat_child(table, RESOURCE_DESCRIPTION), &resource);
    if (pum_flat_uint(table, RESOURCE_EXTRA_KIND, 1, 0) == EXTRA_SAMPLER)
        resource.sampler = read_sampler(r, pum_flat_child(table, RESOURCE_EXTRA));
    if (is_sound(r))
        pum_vgf_decode_format(r->loader, &resource);
    return resource;
}

typedef struct member {
    int64_t group;
    int resource;
} member;

static int by_group(const void *a, const void *b)
{
    const member *x = a, *y = b;
    return x->group != y->group ? (x->group > y->group ? 1 : -1) : x->resource - y->resource;
}

static void join_alias_groups(reader *r)
{
    int count = r->file->resource_count;
    member *members = VGF_NEW(r->loader, member, count);
    if (!members)
        return;
    for (int i = 0; i < count; i++)
        members[i] = (member){r->resources[i].alias_group, i};
    qsort(members, (size_t)count, sizeof *members, by_group);
    for (int i = 1; i < count; i++)
        if (members[i].group != VGF_NONE && members[i].group == members[i - 1].group)
            r->resources[members[i].resource].memory = r->resources[members[i - 1].resource].memory;
}

static void read_resources(reader *r)
{
    pum_flat_vector tables = pum_flat_tables(pum_flat_root(&r->section), 0);
    r->file->resources = r->resources = VGF_NEW(r->loader, vgf_resource, tables.count);
    r->file->resource_count = tables.count;
    for (int i = 0; r->resources && i < tables.count && is_sound(r); i++) {
        r->resources[i] = read_resource(r, pum_flat_table_at(tables, i), i);
        blame(r, "resource", i);
    }
    join_alias_groups(r);
}

// Constants ---------------------------------------------------------------------------------------

static vgf_constant check_constant(reader *r, int index, uint64_t resource, pum_bytes data)
{
    vgf_constant constant = {check_index(r, resource, r->file->resource_count, "resource"),
                             data.data};
    if (!is_sound(r))
        return constant;
    vgf_resource *filled = &r->resources[constant.resource];
    if (!pum_vgf_expect(r->loader, pum_shape_is_valid(&filled->shape), "its shape is not given"))
        return constant;
    size_t bytes = (size_t)pum_shape_count(&filled->shape) * pum_dtype_size(filled->dtype);
    pum_vgf_expect(r->loader, data.size == bytes, "it has %zu bytes, but %s of shape %s takes %zu",
                   data.size, pum_dtype_name(filled->dtype), pum_shape_format(&filled->shape).text,
                   bytes);
    filled->constant = index;
    return constant;
}

// A count, that many records, and the data, from whose start the records count their offsets.
enum { RAW_COUNT_AT = 8, RAW_RECORDS_AT = 16, RAW_SIZE_AT = 8, RAW_OFFSET_AT = 16, RAW_BYTES = 24 };

static vgf_constant read_raw_constant(reader *r, int index)
{
    pum_bytes section = r->section.bytes, payload, data;
    size_t record = RAW_RECORDS_AT + (size_t)index * RAW_BYTES;
    size_t start = RAW_RECORDS_AT + (size_t)r->file->constant_count * RAW_BYTES;
    pum_flat_cut(section, start, section.size - start, &payload);
    r->section.damaged |= !pum_flat_cut(payload, pum_flat_read(section, record + RAW_OFFSET_AT, 8),
                                        pum_flat_read(section, record + RAW_SIZE_AT, 8), &data);
    return check_constant(r, index, pum_flat_read(section, record, 4), data);
}

static vgf_constant read_flat_constant(reader *r, pum_flat_vector tables, int index)
{
    pum_flat_table table = pum_flat_table_at(tables, index);
    return check_constant(r, index, word(table, CONSTANT_RESOURCE),
                          pum_flat_bytes(table, CONSTANT_DATA));
}

static void read_constants(reader *r)
{
    pum_bytes section = r->section.bytes;
    bool raw = section.size >= RAW_RECORDS_AT && memcmp(section.data, "CONST00", 8) == 0;
    pum_flat_vector tables = {0};
    if (raw) {
        uint64_t count = pum_flat_read(section, RAW_COUNT_AT, 8);
        r->section.damaged =
            count > (section.size - RAW_RECORDS_AT) / RAW_BYTES || count > INT32_MAX;
        r->file->constant_count = r->section.damaged ? 0 : (int)count;
    } else if (section.size > 0) {
        tables = pum_flat_tables(pum_flat_root(&r->section), 0);
        r->file->constant_count = tables.count;
    }
    vgf_constant *constants = VGF_NEW(r->loader, vgf_constant, r->file->constant_count);
    for (int i = 0; constants && i < r->file->constant_count && is_sound(r); i++) {
        constants[i] = raw ? read_raw_constant(r, i) : read_flat_constant(r, tables, i);
        blame(r, "constant", i);
    }
    r->file->constants = constants;
}

// The whole ---------------------------------------------------------------------------------------

static const struct {
    const char *name;
    size_t at;
    void (*read)(reader *r);
} sections[] = {
    {"modules", MODULES_AT, read_modules},
    {"resources", RESOURCES_AT, read_resources},
    {"constants", CONSTANTS_AT, read_constants},
    {"segments", SEQUENCE_AT, pum_vgf_read_sequence},
};

bool pum_vgf_recognize(pum_bytes bytes)
{
    return bytes.size >= 4 &&
           (memcmp(bytes.data, "VGF1", 4) == 0 || memcmp(bytes.data, "\xC3\xD2\xE1\xF0", 4) == 0);
}

static bool check_header(vgf_loader *loader, pum_bytes bytes)
{
    if (!pum_vgf_expect(loader, pum_vgf_recognize(bytes), "it does not start like a VGF file") ||
        !pum_vgf_expect(loader, bytes.size >= HEADER_BYTES,
                        "it ends within its header. Copy or download it again"))
        return false;
    const uint8_t *version = bytes.data + VERSION_AT;
    if (version[0] == 0 && version[1] >= OLDEST_MINOR && version[1] <= NEWEST_MINOR)
        return true;
    return pum_vgf_fail(loader, PUM_UNSUPPORTED,
                        "it is in version %d.%d.%d of the format, and Pumice reads 0.%d to 0.%d. "
                        "Convert the model with version 0.11 of Arm's SDK",
                        version[0], version[1], version[2], OLDEST_MINOR, NEWEST_MINOR);
}

bool pum_vgf_read_file(vgf_loader *loader, pum_bytes bytes, vgf_file *out)
{
    *out = (vgf_file){0};
    bool ok = check_header(loader, bytes);
    reader r = {loader, out};
    for (size_t i = 0; ok && i < PUM_COUNT_OF(sections); i++) {
        bool inside = pum_flat_cut(bytes, pum_flat_read(bytes, sections[i].at, 8),
                                   pum_flat_read(bytes, sections[i].at + 8, 8), &r.section.bytes);
        if (inside)
            sections[i].read(&r);
        ok = pum_vgf_expect(loader, inside && !r.section.damaged,
                            "its %s are %s. Copy or download it again", sections[i].name,
                            inside ? "damaged" : "cut off");
    }
    return ok;
}

bool pum_vgf_shape_fits(const pum_shape *shape, const pum_shape *declared)
{
    bool fits = shape->rank == declared->rank;
    for (int axis = 0; fits && axis < shape->rank; axis++)
        fits = declared->dims[axis] < 0 || declared->dims[axis] == shape->dims[axis];
    return fits;
}
