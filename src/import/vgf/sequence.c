// The section that lists the segments, and what each of them binds. Slots and the ids of constants
// are sorted, so that a graph with many is still looked through quickly. A segment's own lists of
// inputs and outputs are not read, since its code tells which is which.
#include "import/vgf/reader.h"

#include <stdlib.h>

// The slots of the tables.
enum { SEGMENTS, INPUTS, OUTPUTS, INPUT_NAMES, OUTPUT_NAMES };
enum {
    SEGMENT_TYPE,
    SEGMENT_NAME,
    SEGMENT_MODULE,
    SEGMENT_SETS,
    SEGMENT_GROUPS = 7,
    SEGMENT_CONSTANT_IDS = 9,
};
enum { SET_SLOTS, SET_INDEX };
enum { SLOT_BINDING, SLOT_RESOURCE };
enum { CONSTANT_ID, CONSTANT_INDEX };

static void fill_slots(reader *r, pum_flat_vector tables, uint32_t set, vgf_slot *out)
{
    for (int i = 0; i < tables.count; i++) {
        pum_flat_table table = pum_flat_table_at(tables, i);
        int resource =
            check_index(r, word(table, SLOT_RESOURCE), r->file->resource_count, "resource");
        out[i] = (vgf_slot){set, word(table, SLOT_BINDING), resource, ""};
    }
}

static vgf_slots read_boundary(reader *r, pum_flat_vector tables, pum_flat_vector names)
{
    vgf_slot *slots = VGF_NEW(r->loader, vgf_slot, tables.count);
    if (!slots)
        return (vgf_slots){0};
    fill_slots(r, tables, 0, slots);
    for (int i = 0; i < names.count && i < tables.count; i++)
        slots[i].name = pum_flat_string_at(names, i);
    return (vgf_slots){slots, tables.count};
}

static int by_place(const void *a, const void *b)
{
    const vgf_slot *x = a, *y = b;
    uint64_t first = (uint64_t)x->set << 32 | x->binding,
             second = (uint64_t)y->set << 32 | y->binding;
    return (first > second) - (first < second);
}

static vgf_slots read_sets(reader *r, pum_flat_vector sets)
{
    int64_t total = 0;
    for (int i = 0; i < sets.count && pum_vgf_spend(r->loader, 1, sizeof(vgf_slot)); i++)
        total += pum_flat_tables(pum_flat_table_at(sets, i), SET_SLOTS).count;
    vgf_slot *slots = VGF_NEW(r->loader, vgf_slot, total);
    if (!slots || !pum_vgf_expect(r->loader, total <= INT32_MAX, "it has too many bindings"))
        return (vgf_slots){0};
    for (int i = 0, filled = 0; i < sets.count; i++) {
        pum_flat_table set = pum_flat_table_at(sets, i);
        pum_flat_vector tables = pum_flat_tables(set, SET_SLOTS);
        uint32_t index = (uint32_t)pum_flat_uint(set, SET_INDEX, 4, UNSET);
        fill_slots(r, tables, index == UNSET ? (uint32_t)i : index, slots + filled);
        filled += tables.count;
    }
    qsort(slots, (size_t)total, sizeof *slots, by_place);
    for (int i = 1; i < total; i++)
        pum_vgf_expect(r->loader,
                       by_place(&slots[i - 1], &slots[i]) != 0 ||
                           slots[i - 1].resource == slots[i].resource,
                       "it has two resources at binding %" PRIu32 " of set %" PRIu32,
                       slots[i].binding, slots[i].set);
    return (vgf_slots){slots, (int)total};
}

static int by_id(const void *a, const void *b)
{
    const vgf_constant_id *x = a, *y = b;
    return (x->id > y->id) - (x->id < y->id);
}

static void read_constant_ids(reader *r, pum_flat_vector tables, vgf_segment *out)
{
    vgf_constant_id *ids = VGF_NEW(r->loader, vgf_constant_id, tables.count);
    if (!ids)
        return;
    for (int i = 0; i < tables.count; i++) {
        pum_flat_table table = pum_flat_table_at(tables, i);
        ids[i].id = word(table, CONSTANT_ID);
        ids[i].constant =
            check_index(r, word(table, CONSTANT_INDEX), r->file->constant_count, "constant");
    }
    qsort(ids, (size_t)tables.count, sizeof *ids, by_id);
    out->constant_ids = ids;
    out->constant_id_count = tables.count;
}

static void read_segment(reader *r, pum_flat_table table, vgf_segment *out)
{
    int module = check_index(r, word(table, SEGMENT_MODULE), r->file->module_count, "module");
    if (!is_sound(r))
        return;
    out->name = pum_flat_string(table, SEGMENT_NAME);
    out->module = &r->file->modules[module];
    pum_vgf_expect(r->loader, pum_flat_uint(table, SEGMENT_TYPE, 1, 0) == out->module->is_graph,
                   "it is not of the kind of its module");
    out->slots = read_sets(r, pum_flat_tables(table, SEGMENT_SETS));
    read_constant_ids(r, pum_flat_tables(table, SEGMENT_CONSTANT_IDS), out);
    pum_flat_vector groups = pum_flat_numbers(table, SEGMENT_GROUPS, 4);
    for (int axis = 0; axis < groups.count && axis < 3; axis++)
        out->groups[axis] = (uint32_t)pum_flat_uint_at(groups, axis);
}

void pum_vgf_read_sequence(reader *r)
{
    pum_flat_table root = pum_flat_root(&r->section);
    pum_flat_vector tables = pum_flat_tables(root, SEGMENTS);
    r->file->inputs =
        read_boundary(r, pum_flat_tables(root, INPUTS), pum_flat_tables(root, INPUT_NAMES));
    r->file->outputs =
        read_boundary(r, pum_flat_tables(root, OUTPUTS), pum_flat_tables(root, OUTPUT_NAMES));
    vgf_segment *segments = VGF_NEW(r->loader, vgf_segment, tables.count);
    for (int i = 0; segments && i < tables.count && is_sound(r); i++) {
        read_segment(r, pum_flat_table_at(tables, i), &segments[i]);
        blame(r, "segment", i);
    }
    r->file->segments = segments;
    r->file->segment_count = tables.count;
}

int pum_vgf_find_slot(const vgf_segment *segment, uint32_t set, uint32_t binding)
{
    const vgf_slot *slot = bsearch(&(vgf_slot){set, binding}, segment->slots.items,
                                   (size_t)segment->slots.count, sizeof *slot, by_place);
    return slot ? slot->resource : VGF_NONE;
}

const vgf_constant *pum_vgf_find_constant(const vgf_file *file, const vgf_segment *segment,
                                          uint32_t id)
{
    if (segment->constant_id_count == 0)
        return id < (uint32_t)file->constant_count ? &file->constants[id] : NULL;
    const vgf_constant_id *found =
        bsearch(&(vgf_constant_id){id}, segment->constant_ids, (size_t)segment->constant_id_count,
                sizeof *found, by_id);
    return found ? &file->constants[found->constant] : NULL;
}
