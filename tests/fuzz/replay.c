// replay FILE...: runs each file through the targets that take it, without libFuzzer.
#include <stdio.h>

#include "targets.h"

static bool replay(const char *path) {
    static const fuzz_target *const targets[] = {FUZZ_TARGETS};
    CM_SCOPED(cm_file) file = {0};
    cm_error err;
    fuzz_require(cm_file_load(&file, path, &err), err.text);
    // In a block of its exact size, so that ASan sees a read past the end.
    char *copy = memcpy(cm_alloc(file.bytes.size, 1), file.bytes.data, file.bytes.size);
    cm_str bytes = {copy, file.bytes.size};
    bool is_taken = false;
    for (size_t i = 0; i < CM_COUNT(targets); i++) {
        if (!targets[i]->takes(bytes))
            continue;
        fprintf(stderr, "%s: %s\n", targets[i]->name, path);
        targets[i]->run(bytes);
        is_taken = true;
    }
    free(copy);
    return is_taken;
}

int main(int count, char **words) {
    fuzz_require(count > 1, "a file is given");
    for (int i = 1; i < count; i++)
        fuzz_require(replay(words[i]), "a target takes each file");
    return 0;
}
