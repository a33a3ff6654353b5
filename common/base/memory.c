#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/log.h"

void *cm_allocated(void *memory) {
    if (!memory) {
        cm_log(CM_LOG_ERROR, "out of memory");
        abort();
    }
    return memory;
}

void *cm_alloc(size_t count, size_t each) { return cm_allocated(calloc(CM_MAX(count, 1), each)); }

void *cm_realloc(void *items, size_t count, size_t each) {
    return cm_allocated(reallocarray(items, CM_MAX(count, 1), each));
}

void *cm_alloc_table(size_t size) {
    void *table = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(cm_allocated(table == MAP_FAILED ? NULL : table), size, MADV_HUGEPAGE);
    return table;
}

void cm_free_table(void *table, size_t size) { munmap(table, size); }

char *cm_strdup(const char *text) { return cm_allocated(strdup(text)); }

char *cm_format(const char *format, ...) {
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    return cm_allocated(size < 0 ? NULL : text);
}

void cm_sort(void *items, size_t count, size_t each, int (*compare)(const void *, const void *)) {
    if (count > 1)
        qsort(items, count, each, compare);
}
