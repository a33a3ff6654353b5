// libFuzzer's way in. $FUZZ_TARGET names the target.
#include "base/memory.h"
#include "targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const fuzz_target *chosen_target(void) {
    static const fuzz_target *const targets[] = {FUZZ_TARGETS};
    for (size_t i = 0; i < CM_COUNT(targets); i++)
        if (cm_str_is(cm_str_of(getenv("FUZZ_TARGET")), targets[i]->name))
            return targets[i];
    fuzz_require(false, "FUZZ_TARGET names a target");
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const fuzz_target *target;
    target = target ? target : chosen_target();
    cm_str bytes = {(const char *)data, size};
    if (!target->takes(bytes))
        return -1; // Keeps it out of this target's corpus.
    target->run(bytes);
    return 0;
}
