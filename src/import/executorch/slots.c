// Parses a method's table of values: numbers, strings, lists, and tensors with their data.
#include "import/executorch/load.h"

#include <inttypes.h>

enum { UNION_TAG, UNION_TABLE };
enum { CONTENT };  // The only field of a value that is no tensor.
enum {
    TENSOR_DTYPE,
    TENSOR_STORAGE_OFFSET,
    TENSOR_SIZES,
    TENSOR_ORDER,
    TENSOR_DATA = 5,
    TENSOR_ALLOCATION,
    TENSOR_DYNAMISM = 8,
    TENSOR_EXTRA,
};
enum { ALLOCATION_ARENA, ALLOCATION_LOW, ALLOCATION_HIGH };
enum { EXTRA_SEGMENT, EXTRA_NAME, EXTRA_IS_EXTERNAL };
enum {
    TAG_NULL = 1,
    TAG_INT,
    TAG_BOOL,
    TAG_DOUBLE,
    TAG_TENSOR,
    TAG_STRING,
    TAG_INTS,
    TAG_DOUBLES,
    TAG_BOOLS,
    TAG_TENSORS,
    TAG_OPTIONAL_TENSORS,
};

int pum_et_check_slot(et_loader *loader, const et_method *method, int64_t index)
{
    bool exists = index >= 0 && index < method->slot_count;
    return pum_et_expect(loader, exists, "it has no value %" PRId64, index) ? (int)index : 0;
}

int *pum_et_parse_slot_list(et_loader *loader, const et_method *method, pum_flat_vector indices,
                            bool optional)
{
    int *slots = ET_NEW(loader, int, indices.count);
    for (int i = 0; slots && i < indices.count; i++) {
        int64_t index = pum_flat_int_at(indices, i);
        slots[i] = optional && index == -1 ? ET_NOWHERE : pum_et_check_slot(loader, method, index);
    }
    return slots;
}

static void parse_tensor(et_loader *loader, pum_flat_table table, et_slot *slot)
{
    pum_et_load_tensor(loader, table, (et_tensor_fields){TENSOR_DTYPE, TENSOR_SIZES, TENSOR_ORDER},
                       &slot->initial);
    pum_et_expect(loader, pum_flat_int(table, TENSOR_STORAGE_OFFSET, 4, 0) == 0,
                  "a tensor has a storage offset");
    pum_flat_table allocation = pum_flat_child(table, TENSOR_ALLOCATION);
    pum_flat_table extra = pum_flat_child(table, TENSOR_EXTRA);
    slot->dynamic = pum_flat_int(table, TENSOR_DYNAMISM, 1, 0) != 0;
    slot->name = pum_et_load_text(loader, pum_flat_string(extra, EXTRA_NAME));
    slot->arena = (uint32_t)pum_flat_uint(allocation, ALLOCATION_ARENA, 4, 0);
    slot->offset = pum_flat_uint(allocation, ALLOCATION_HIGH, 4, 0) << 32 |
                   pum_flat_uint(allocation, ALLOCATION_LOW, 4, 0);

    int64_t index = (int64_t)pum_flat_uint(table, TENSOR_DATA, 4, 0);
    int64_t size = et_tensor_bytes(&slot->initial);
    bool external = pum_flat_uint(extra, EXTRA_IS_EXTERNAL, 1, 0) != 0;
    pum_bytes data = {0};
    if (size == 0 || (!external && index == 0))
        return;
    if (external)
        pum_et_find_data(loader, slot->name, &data);
    else if (slot->arena)
        pum_et_find_initial(loader, pum_flat_uint(extra, EXTRA_SEGMENT, 8, 0), index, &data);
    else
        pum_et_find_constant(loader, index, &data);
    if (external && data.size != (size_t)size)
        pum_et_fail(loader, PUM_BAD_MODEL,
                    "the key '%s' has %zu bytes, but the program expects %" PRId64 ". Name the "
                    ".ptd file that was exported with this program with --weights",
                    slot->name, data.size, size);
    pum_et_expect(loader, data.size >= (size_t)size, "a constant of shape %s has only %zu bytes",
                  pum_shape_format(&slot->initial.shape).text, data.size);
    slot->data = data.data;
}

static et_value parse_literal_list(et_loader *loader, pum_flat_table table, bool doubles)
{
    pum_flat_vector numbers = pum_flat_numbers(table, CONTENT, doubles ? 8 : 1);
    et_value *items = ET_NEW(loader, et_value, numbers.count);
    for (int i = 0; items && i < numbers.count; i++)
        items[i] = doubles ? pum_et_of_double(pum_flat_real_at(numbers, i))
                           : pum_et_of_bool(pum_flat_uint_at(numbers, i) != 0);
    return pum_et_of_list(items, numbers.count);
}

static void parse_slot(et_loader *loader, const et_method *method, pum_flat_table entry,
                       et_slot *slot)
{
    pum_flat_table table = pum_flat_child(entry, UNION_TABLE);
    int tag = (int)pum_flat_uint(entry, UNION_TAG, 1, 0);
    *slot =
        (et_slot){.last_read = ET_NOWHERE, .name = "", .place = ET_NOWHERE, .state = ET_NOWHERE};
    switch (tag) {
    case TAG_NULL:
        break;
    case TAG_INT:
        slot->initial = pum_et_of_int(pum_flat_int(table, CONTENT, 8, 0));
        break;
    case TAG_BOOL:
        slot->initial = pum_et_of_bool(pum_flat_uint(table, CONTENT, 1, 0) != 0);
        break;
    case TAG_DOUBLE:
        slot->initial = pum_et_of_double(pum_flat_real(table, CONTENT, 8, 0));
        break;
    case TAG_TENSOR:
        parse_tensor(loader, table, slot);
        break;
    case TAG_STRING:
        slot->initial = (et_value){ET_STRING, .string = pum_flat_string(table, CONTENT)};
        break;
    case TAG_DOUBLES:
    case TAG_BOOLS:
        slot->initial = parse_literal_list(loader, table, tag == TAG_DOUBLES);
        break;
    case TAG_INTS:
    case TAG_TENSORS:
    case TAG_OPTIONAL_TENSORS: {
        pum_flat_vector members = pum_flat_numbers(table, CONTENT, tag == TAG_INTS ? 8 : 4);
        slot->members =
            pum_et_parse_slot_list(loader, method, members, tag == TAG_OPTIONAL_TENSORS);
        slot->initial = pum_et_of_list(NULL, members.count);
        break;
    }
    default:
        pum_et_damaged(loader, "a value is of the unknown kind %d", tag);
    }
}

void pum_et_parse_slots(et_loader *loader, pum_flat_vector values, et_method *method)
{
    method->slots = ET_NEW(loader, et_slot, values.count);
    method->slot_count = values.count;
    for (int i = 0; i < values.count && loader->status == PUM_OK; i++)
        parse_slot(loader, method, pum_flat_table_at(values, i), &method->slots[i]);
    for (int i = 0; i < values.count && loader->status == PUM_OK; i++) {
        const et_slot *list = &method->slots[i];
        for (int m = 0; list->members && m < list->initial.count; m++)
            pum_et_expect(loader,
                          list->members[m] == ET_NOWHERE ||
                              method->slots[list->members[m]].initial.kind != ET_LIST,
                          "a list holds another");
    }
}
