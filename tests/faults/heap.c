// Counts the library's allocations and mappings, and fails them on demand. A driver's do not pass
// through here.
#define _GNU_SOURCE
#include "base/thread.h"
#include "sweep.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

atomic_long live_blocks;
bool threads_allowed;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name
WRAP(malloc);
WRAP(calloc);
WRAP(realloc);
WRAP(free);
WRAP(mmap64);
WRAP(munmap);
WRAP(pum_thread_start);

// Leaks are counted here, and driver.c keeps things for good. Tracing allocations would be slow.
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "detect_leaks=0:malloc_context_size=0:quarantine_size_mb=16";
}

static bool fails(void)
{
    if (!fault_at(POINT_ALLOCATION))
        return false;
    errno = ENOMEM;
    return true;
}

static void *counted(void *block)
{
    live_blocks += block != NULL;
    return block;
}

void *__wrap_malloc(size_t size)
{
    return fails() ? NULL : counted(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size)
{
    return fails() ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_realloc(void *block, size_t size)
{
    if (!block)
        return __wrap_malloc(size);
    return fails() ? NULL : __real_realloc(block, size);
}

void __wrap_free(void *block)
{
    live_blocks -= block != NULL;
    __real_free(block);
}

void *__wrap_mmap64(void *address, size_t size, int protection, int flags, int file, off64_t offset)
{
    void *mapped =
        fails() ? MAP_FAILED : __real_mmap64(address, size, protection, flags, file, offset);
    live_blocks += mapped != MAP_FAILED;
    return mapped;
}

int __wrap_munmap(void *address, size_t size)
{
    live_blocks--;
    return __real_munmap(address, size);
}

// Without threads, the points come in the same order every time.
pum_thread *__wrap_pum_thread_start(void (*function)(void *context), void *context)
{
    return threads_allowed ? __real_pum_thread_start(function, context) : NULL;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
