// xxHash is compiled in from its header, so that there is nothing to link.
#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

pum_hash pum_hash_bytes(pum_hash seed, const void *data, size_t size)
{
    // XXH3's own seed has only 64 bits, so a chain hashes the two hashes.
    XXH128_hash_t content = XXH3_128bits(size ? data : "", size);
    const uint64_t link[] = {seed.low, seed.high, content.low64, content.high64};
    XXH128_hash_t chained = XXH3_128bits(link, sizeof link);
    return (pum_hash){chained.low64, chained.high64};
}
