// Sticky failure, and memory in proportion to the size of the file.
#include "base/numbers.h"
#include "import/vgf/file.h"

#define BYTES_FOR_ANY_FILE (64 << 20)
#define BYTES_FOR_A_BYTE 64

vgf_loader pum_vgf_start_loading(pum_bytes file, pum_policy *policy, pum_arena *arena,
                                 pum_error *error)
{
    return (vgf_loader){arena, error,
                        .budget = BYTES_FOR_ANY_FILE + BYTES_FOR_A_BYTE * (int64_t)file.size,
                        .policy = policy};
}

bool pum_vgf_count_node(vgf_loader *loader)
{
    if (loader->status == PUM_OK)
        loader->status = pum_policy_spend(loader->policy, PUM_QUOTA_NODES, 1, loader->error);
    return loader->status == PUM_OK;
}

bool pum_vgf_fail(vgf_loader *loader, pum_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pum_error_vset_first(&loader->status, loader->error, status, format, arguments);
    va_end(arguments);
    return false;
}

bool pum_vgf_spend(vgf_loader *loader, int64_t count, size_t size)
{
    int64_t bytes = 0;
    bool modest = pum_checked_mul(count, (int64_t)size, &bytes) && bytes <= loader->budget;
    loader->budget -= modest ? bytes : 0;
    return pum_vgf_expect(loader, modest, "it describes far more than a file of its size can hold");
}

void *pum_vgf_check_memory(vgf_loader *loader, void *memory)
{
    if (!memory)
        pum_vgf_fail(loader, PUM_NO_MEMORY, "out of host memory");
    return memory;
}

void *pum_vgf_alloc(vgf_loader *loader, int64_t count, size_t size)
{
    if (!pum_vgf_spend(loader, count, size))
        return NULL;
    return pum_vgf_check_memory(loader, pum_arena_alloc(loader->arena, (uint64_t)count, size));
}
