#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

static cm_log_sink current_sink;

void cm_log_set_sink(cm_log_sink sink) { current_sink = sink; }

void cm_log(cm_log_level level, const char *format, ...) {
    if (!current_sink)
        return;
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    current_sink(level, text);
}
