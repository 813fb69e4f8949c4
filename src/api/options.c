// What keeps programs and libraries of different versions working together.

#include "api/objects.h"

#include <string.h>

const char *pum_version(void)
{
    return PUM_VERSION;
}

pum_status pum_read_options(const void *given, const char *type, size_t size, pum_error *error,
                            void *out)
{
    memset(out, 0, size);
    if (!given)
        return PUM_OK;
    size_t given_size;
    memcpy(&given_size, given, sizeof given_size);
    if (given_size < sizeof given_size)
        return pum_fail(error, PUM_BAD_ARGUMENT, "set `size` of %s to sizeof(%s)", type, type);
    for (size_t i = size; i < given_size; i++)
        if (((const unsigned char *)given)[i] != 0)
            return pum_fail(error, PUM_UNSUPPORTED,
                            "%s has a field that Pumice " PUM_VERSION " does not know; update the "
                            "library or leave the field zero",
                            type);
    memcpy(out, given, given_size < size ? given_size : size);
    return PUM_OK;
}

pum_status pum_check_precision(pum_precision precision, pum_error *error)
{
    if ((unsigned)precision > PUM_PRECISION_FP16)
        return pum_fail(error, PUM_BAD_ARGUMENT, "there is no precision %d", (int)precision);
    return PUM_OK;
}
