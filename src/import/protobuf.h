// Reads the wire format of Protocol Buffers in place. Nothing is copied or allocated, and no read
// leaves its message. A fault is sticky and shared by all the messages of a file: it ends every
// loop over fields, so a parser looks at it once, when it is done.
#pragma once

#include "base/file.h"

typedef enum pum_wire {
    PUM_WIRE_VARINT = 0,
    PUM_WIRE_FIXED64 = 1,
    PUM_WIRE_BYTES = 2,
    PUM_WIRE_FIXED32 = 5,
} pum_wire;

typedef enum pum_proto_fault {
    PUM_PROTO_SOUND,
    PUM_PROTO_OVERRUN,  // A field reaches past the end of its message.
    PUM_PROTO_GARBLED,
} pum_proto_fault;

// What is left to read of a message.
typedef struct pum_proto {
    pum_bytes rest;
    pum_proto_fault *fault;
} pum_proto;

// A field of the wrong wire type reads as zero, or as empty.
typedef struct pum_proto_field {
    uint64_t number;
    pum_wire wire;
    uint64_t bits;      // Of a number.
    pum_proto content;  // Of a string, a packed list or a message.
} pum_proto_field;

// False at the end of the message, and after a fault.
bool pum_proto_next(pum_proto *message, pum_proto_field *out);

// The last field with this number. Without one, its `number` is 0.
pum_proto_field pum_proto_find(pum_proto message, uint64_t number);

// The items of a repeated numeric field, whether they are packed, unpacked or some of each.
typedef struct pum_proto_list {
    pum_proto message;
    uint64_t number;
    pum_wire wire;  // Of one item.
    pum_proto packed;
} pum_proto_list;

bool pum_proto_next_item(pum_proto_list *list, uint64_t *out);
size_t pum_proto_count_items(pum_proto_list list);
