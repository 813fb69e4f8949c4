// Log messages are worded, and cut, like errors.
#include "base/log.h"

void pum_log(const pum_logger *logger, pum_log_level level, const char *format, ...)
{
    if (!logger || !logger->function)
        return;
    pum_error line;
    va_list arguments;
    va_start(arguments, format);
    pum_error_vset(&line, PUM_OK, format, arguments);
    va_end(arguments);
    logger->function(logger->user, level, line.message);
}
