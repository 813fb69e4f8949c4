// The VkFormat values whose components are all alike, and of a type that a tensor can have.
#include "base/numbers.h"
#include "import/vgf/file.h"

#include <inttypes.h>

// Vulkan numbers the formats of one size in a row. For 8 and 16 bits these are UNORM, SNORM,
// USCALED, SSCALED, UINT and SINT, and then SRGB or SFLOAT.
static const pum_dtype bytes[] = {PUM_UINT8, PUM_INT8, PUM_UINT8, PUM_INT8,
                                  PUM_UINT8, PUM_INT8, PUM_UINT8};
static const pum_dtype shorts[] = {PUM_UINT16, PUM_INT16, PUM_UINT16, PUM_INT16,
                                   PUM_UINT16, PUM_INT16, PUM_FLOAT16};
static const pum_dtype words[] = {PUM_UINT32, PUM_INT32, PUM_FLOAT32};
static const pum_dtype longs[] = {PUM_UINT64, PUM_INT64};
static const pum_dtype for_tensors[] = {PUM_BOOL, PUM_BFLOAT16};

#define ROW(first, components, dtypes)                                                             \
    {                                                                                              \
        first, components, dtypes, PUM_COUNT_OF(dtypes)                                            \
    }

static const struct {
    uint32_t first;
    int components;
    const pum_dtype *dtypes;
    uint32_t count;
} rows[] = {
    ROW(9, 1, bytes),
    ROW(16, 2, bytes),
    ROW(37, 4, bytes),
    ROW(70, 1, shorts),
    ROW(77, 2, shorts),
    ROW(91, 4, shorts),
    ROW(98, 1, words),
    ROW(101, 2, words),
    ROW(107, 4, words),
    ROW(110, 1, longs),
    ROW(1000460000, 1, for_tensors),
};

enum { FLOAT8_E4M3 = 1000460002, FLOAT8_E5M2 };

bool pum_vgf_decode_format(vgf_loader *loader, vgf_resource *resource)
{
    uint32_t format = resource->format;
    for (size_t i = 0; i < PUM_COUNT_OF(rows); i++) {
        if (format - rows[i].first < rows[i].count) {
            resource->dtype = rows[i].dtypes[format - rows[i].first];
            resource->components = rows[i].components;
            return loader->status == PUM_OK;
        }
    }
    if (format == FLOAT8_E4M3 || format == FLOAT8_E5M2)
        return pum_vgf_fail(loader, PUM_UNSUPPORTED,
                            "Pumice lacks the type fp8 %s. Convert the model with fp16 or int8",
                            format == FLOAT8_E4M3 ? "e4m3" : "e5m2");
    return pum_vgf_fail(loader, PUM_UNSUPPORTED,
                        "Pumice lacks the VkFormat %" PRIu32 ". It reads those with one, two or "
                        "four equal components of 8, 16 or 32 bits",
                        format);
}
