#include "model/crash.h"

const char *cm_symbols_state_name(cm_symbols_state state) {
    static const char *const names[] = {"missing", "found", "bad", "unavailable", "awaited"};
    return names[state];
}

const char *cm_trust_name(cm_trust trust) {
    static const char *const names[] = {"prewalked", "context", "cfi", "cfi-scan",
                                        "fp",        "scan",    "none"};
    return names[trust];
}

cm_trust cm_trust_parse(cm_str name) {
    for (int trust = 0; trust < CM_TRUST_COUNT; trust++)
        if (cm_str_is_nocase(name, cm_trust_name((cm_trust)trust)))
            return (cm_trust)trust;
    if (cm_str_is_nocase(name, "cfi_scan"))
        return CM_TRUST_CFI_SCAN;
    return cm_str_is_nocase(name, "frame_pointer") ? CM_TRUST_FP : CM_TRUST_NONE;
}

static bool starts_with_letters(cm_str text, const char *letters) {
    for (size_t i = 0; i < text.size && *letters; i++) {
        if (cm_lower(text.data[i]) == *letters)
            letters++;
        else if (i == 0 || cm_is_letter(text.data[i]))
            return false;
    }
    return *letters == '\0';
}

bool cm_crash_overflowed_stack(const cm_crash *crash) {
    for (cm_str rest = crash->reason; rest.size; rest = cm_str_skip(rest, 1))
        if (starts_with_letters(rest, "stackoverflow"))
            return true;
    return false;
}
