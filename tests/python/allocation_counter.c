// Preloaded, this counts the allocations that libpumice itself asks for, and not its driver's.
// Every buffer and pipeline on a device has a struct on the host, so those are counted too.
#define _GNU_SOURCE

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's own names.
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_realloc(void *ptr, size_t size);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

// Finding the caller is slow, so nothing is counted until the test sets this to 0.
__attribute__((visibility("default"))) atomic_long allocations = -1;

static void *counted(void *memory, void *caller)
{
    Dl_info info;
    if (allocations >= 0 && dladdr(caller, &info) && strstr(info.dli_fname, "libpumice"))
        allocations++;
    return memory;
}

void *malloc(size_t size)
{
    return counted(__libc_malloc(size), __builtin_return_address(0));
}

void *calloc(size_t nmemb, size_t size)
{
    return counted(__libc_calloc(nmemb, size), __builtin_return_address(0));
}

void *realloc(void *ptr, size_t size)
{
    return counted(__libc_realloc(ptr, size), __builtin_return_address(0));
}
