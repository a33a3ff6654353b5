#include "demangle/swift.h"

#include <dlfcn.h>
#include <pthread.h>

#include "base/memory.h"
#include "demangle/shims.h"

static size_t (*from_toolchain)(const char *name, char *out, size_t room);

bool cm_is_swift_name(cm_str name) {
    bool has_underscore = cm_str_eat(&name, "_");
    return name.size > 3 &&
           (cm_str_starts(name, "$s") || cm_str_starts(name, "$S") || cm_str_starts(name, "$e") ||
            (has_underscore && name.data[0] == 'T' && cm_is_one_of(name.data[1], "0FTZ")));
}

// A toolchain's demangler knows manglings that are newer than the built-in one.
static void look_for_toolchain(void) {
    void *library = dlopen("libswiftDemangle.so", RTLD_NOW | RTLD_LOCAL);
    if (library)
        *(void **)&from_toolchain = dlsym(library, "swift_demangle_getSimplifiedDemangledName");
}

char *cm_swift_demangle(const char *name) {
    enum { ROOM = 16 * 1024 };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, look_for_toolchain);
    char text[ROOM];
    size_t size = from_toolchain ? from_toolchain(name, text, sizeof text) : 0;
    char *result = size && size < sizeof text ? cm_strdup(text) : cm_swift_demangle_built_in(name);
    if (result && *result && strcmp(result, name) != 0)
        return result;
    free(result);
    return NULL;
}
