// A compressor to zlib's format for data that is mostly small numbers and stretches of zeros, as a
// PNG's filtered rows are. It searches for nothing, so it is several times as fast as zlib's
// fastest.
#pragma once

#include "system.h"

// Zeroed at the start of a stream.
typedef struct deflater {
    bool started;
    uint32_t checksum;
    uint64_t bits;  // Those that do not fill a byte yet.
    unsigned bit_count;
} deflater;

// The room that deflate_block() needs for `size` bytes.
size_t deflate_room(size_t size);

// Compresses the next part of a stream, which is not empty and is below 2^31 bytes, with a code of
// its own. Returns the number of bytes written.
size_t deflate_block(deflater *state, bytes block, bool last, uint8_t *out);
