// A message is a run of fields. Each starts with a varint that holds its number and its wire type,
// and the wire type tells how long the rest is.
#include "import/protobuf.h"

static bool fail(const pum_proto *message, pum_proto_fault fault)
{
    *message->fault = fault;
    return false;
}

static bool take(pum_proto *message, uint64_t size, pum_bytes *out)
{
    if (size > message->rest.size)
        return fail(message, PUM_PROTO_OVERRUN);
    *out = (pum_bytes){message->rest.data, (size_t)size};
    message->rest.data += size;
    message->rest.size -= (size_t)size;
    return true;
}

static bool read_varint(pum_proto *message, uint64_t *out)
{
    *out = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        pum_bytes byte;
        if (!take(message, 1, &byte))
            return false;
        *out |= (uint64_t)(*byte.data & 0x7F) << shift;
        if (*byte.data < 0x80)
            return true;
    }
    return fail(message, PUM_PROTO_GARBLED);
}

static bool read_number(pum_proto *message, pum_wire wire, uint64_t *out)
{
    if (wire == PUM_WIRE_VARINT)
        return read_varint(message, out);
    if (wire != PUM_WIRE_FIXED32 && wire != PUM_WIRE_FIXED64)
        return fail(message, PUM_PROTO_GARBLED);
    pum_bytes bytes;
    if (!take(message, wire == PUM_WIRE_FIXED32 ? 4 : 8, &bytes))
        return false;
    *out = 0;
    for (size_t i = 0; i < bytes.size; i++)
        *out |= (uint64_t)bytes.data[i] << 8 * i;
    return true;
}

bool pum_proto_next(pum_proto *message, pum_proto_field *out)
{
    uint64_t tag, size;
    if (message->rest.size == 0 || *message->fault || !read_varint(message, &tag))
        return false;
    *out = (pum_proto_field){tag >> 3, (pum_wire)(tag & 7), .content.fault = message->fault};
    if (out->number == 0)
        return fail(message, PUM_PROTO_GARBLED);
    if (out->wire != PUM_WIRE_BYTES)
        return read_number(message, out->wire, &out->bits);
    return read_varint(message, &size) && take(message, size, &out->content.rest);
}

pum_proto_field pum_proto_find(pum_proto message, uint64_t number)
{
    pum_proto_field found = {.content.fault = message.fault};
    for (pum_proto_field field; pum_proto_next(&message, &field);)
        if (field.number == number)
            found = field;
    return found;
}

bool pum_proto_next_item(pum_proto_list *list, uint64_t *out)
{
    while (list->packed.rest.size == 0) {
        pum_proto_field field;
        if (!pum_proto_next(&list->message, &field))
            return false;
        if (field.number != list->number)
            continue;
        if (field.wire == list->wire) {
            *out = field.bits;
            return true;
        }
        list->packed = field.content;
    }
    return read_number(&list->packed, list->wire, out);
}

size_t pum_proto_count_items(pum_proto_list list)
{
    size_t count = 0;
    for (uint64_t item; pum_proto_next_item(&list, &item);)
        count++;
    return count;
}
