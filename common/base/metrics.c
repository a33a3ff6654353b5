#include "base/metrics.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

typedef struct series {
    struct series *next;
    const char *help;
    char name[160];
    cm_counter value;
} series;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static series *all_series; // Sorted, so that a family's series stand together.

cm_counter *cm_metrics_counter(const char *help, const char *format, ...) {
    series wanted = {.help = help};
    va_list args;
    va_start(args, format);
    vsnprintf(wanted.name, sizeof wanted.name, format, args);
    va_end(args);

    pthread_mutex_lock(&lock);
    series **place = &all_series;
    while (*place && strcmp((*place)->name, wanted.name) < 0)
        place = &(*place)->next;
    if (!*place || strcmp((*place)->name, wanted.name) != 0) {
        wanted.next = *place;
        *place = memcpy(cm_alloc(1, sizeof wanted), &wanted, sizeof wanted);
    }
    cm_counter *counter = &(*place)->value;
    pthread_mutex_unlock(&lock);
    return counter;
}

void cm_metrics_render(cm_buf *out) {
    cm_str previous = {0};
    pthread_mutex_lock(&lock);
    for (const series *each = all_series; each; each = each->next) {
        cm_str family = {each->name, strcspn(each->name, "{")};
        if (!cm_str_equal(family, previous))
            cm_buf_printf(out, "# HELP %.*s %s\n# TYPE %.*s counter\n", CM_STR_ARG(family),
                          each->help, CM_STR_ARG(family));
        cm_buf_printf(out, "%s %" PRIu64 "\n", each->name, (uint64_t)each->value);
        previous = family;
    }
    pthread_mutex_unlock(&lock);
}
