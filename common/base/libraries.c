#include "base/libraries.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"

enum { LOADERS_EXIT_STATUS = 127 };

static void load_all(void) {
    static const char *const names[] = {CM_LATE_LIBRARIES};
    for (size_t i = 0; i < CM_COUNT(names); i++) {
        if (!dlopen(names[i], RTLD_LAZY | RTLD_GLOBAL)) {
            cm_log(CM_LOG_ERROR, "cannot load a library: %s", dlerror());
            _exit(LOADERS_EXIT_STATUS);
        }
    }
}

void cm_libraries_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_all);
}
