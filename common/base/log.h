// Messages for the operator. The library prints nothing itself: the program sets a sink.
#pragma once

typedef enum { CM_LOG_INFO, CM_LOG_WARNING, CM_LOG_ERROR } cm_log_level;

/** Any thread may call a sink. The text may hold anything that a report held. */
typedef void (*cm_log_sink)(cm_log_level level, const char *text);

/** Call before starting threads. */
void cm_log_set_sink(cm_log_sink sink);

__attribute__((format(printf, 2, 3))) void cm_log(cm_log_level level, const char *format, ...);
