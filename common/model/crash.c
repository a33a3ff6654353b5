#include "model/crash.h"

bool cm_thread_next_call(const cm_thread *thread, cm_call_cursor *at) {
    at->number += at->frame != NULL;
    at->frame_index += at->frame && !at->is_inline;
    at->depth = at->is_inline ? at->depth + 1 : 0;
    if (at->frame_index >= thread->frame_count)
        return false;
    at->frame = &thread->frames[at->frame_index];
    at->chain = &thread->chains[at->frame_index];
    at->location = at->chain->depth ? &at->chain->locations[at->depth] : NULL;
    at->is_inline = at->depth + 1 < at->chain->depth;
    return true;
}

cm_origin cm_origin_or(cm_origin first, cm_origin second) {
    return (cm_origin){cm_str_or(first.id, second.id), cm_str_or(first.project, second.project),
                       cm_str_or(first.release, second.release), cm_str_or(first.user, second.user),
                       cm_str_or(first.received_at, second.received_at)};
}

const char *cm_symbols_state_name(cm_symbols_state state) {
    static const char *const names[] = {"missing", "found", "bad", "unavailable", "awaited"};
    return names[state];
}

const char *cm_trust_name(cm_trust trust) {
    static const char *const names[] = {"prewalked", "context", "cfi",  "cfi-scan",
                                        "fp",        "scan",    "none", "call-site"};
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

const char *cm_kind_name(cm_kind kind) {
    static const char *const names[CM_KIND_COUNT] = {"crash", "hang", "handled", "warning"};
    return names[kind];
}

bool cm_kind_parse(cm_str word, cm_kind *kind) {
    for (cm_kind each = 0; each < CM_KIND_COUNT; each++) {
        if (cm_str_is_nocase(word, cm_kind_name(each))) {
            *kind = each;
            return true;
        }
    }
    return false;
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

static bool holds_letters(cm_str text, const char *letters) {
    for (; text.size; text = cm_str_skip(text, 1))
        if (starts_with_letters(text, letters))
            return true;
    return false;
}

bool cm_crash_overflowed_stack(const cm_crash *crash) {
    return holds_letters(crash->reason, "stackoverflow");
}

// Checks end in a trap or an illegal instruction too, as Swift's and Chromium's do.
bool cm_crash_aborted(const cm_crash *crash) {
    static const char *const words[] = {"ABRT",          "abort",
                                        "panic",         "SIGTRAP",
                                        "BREAKPOINT",    "SIGILL",
                                        "_INSTRUCTION",  "FAIL_FAST",
                                        "FAST_FAIL",     "STACK_BUFFER_OVERRUN",
                                        "CPP_EXCEPTION", NULL};
    return !cm_str_starts(crash->reason, "SIGSEGV") && cm_str_holds_any(crash->reason, words);
}
