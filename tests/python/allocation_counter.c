// Preloaded, this counts the allocations that libpumice itself asks for, and not its driver's.
// Every buffer and pipeline on a device has a struct on the host, so those are counted too.
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's own names.
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_realloc(void *ptr, size_t size);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

// The test says where the library's code lies, and reads the count.
__attribute__((visibility("default"))) uintptr_t code_start, code_end;
__attribute__((visibility("default"))) atomic_long allocations;

static void *counted(void *memory, void *caller)
{
    if ((uintptr_t)caller >= code_start && (uintptr_t)caller < code_end)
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
