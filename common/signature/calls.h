// The crashed thread as the signer sees it, and what it decided for each call.
#pragma once

#include "base/buf.h"
#include "base/string_map.h"
#include "signature/rules.h"

typedef enum {
    CM_DECISION_COUNTS, // It is no noise. A call ends so only where there is no signature.
    CM_DECISION_SIGNED,
    CM_DECISION_IN_HANDLER,
    CM_DECISION_ENTERS_HANDLER,
    CM_DECISION_LIKELY_ENTERS_HANDLER,
    CM_DECISION_CALLS_HANDLER,
    CM_DECISION_BAD_CALL,
    CM_DECISION_BEFORE_START,
    CM_DECISION_STARTER,
    CM_DECISION_BELOW_ENTRY,
    CM_DECISION_GUESS,
    CM_DECISION_SYSTEM,
    CM_DECISION_UNMAPPED,
    CM_DECISION_NOISE,
    CM_DECISION_UNTRUSTED, // It is unresolved, and so near the top that there is no signature.
    CM_DECISION_SKIPPED,
    CM_DECISION_REPEAT,
    CM_DECISION_OUTSIDE_CYCLE,
    CM_DECISION_TOO_DEEP,
    CM_DECISION_COUNT,
} cm_decision;

/** What blame made of a call. */
typedef enum {
    CM_BLAME_NONE,
    CM_BLAME_CULPRIT,
    CM_BLAME_IN_FAMILY,
    CM_BLAME_HELPER, // By a rule.
    CM_BLAME_LIBRARY,
    CM_BLAME_FATAL_HELPER,
    CM_BLAME_SHORT_IN_HEADER,
    CM_BLAME_FIRST_USE,
    CM_BLAME_COUNT,
} cm_blame_role;

/** A frame, or a call that was inlined into one. */
typedef struct {
    cm_match_target target;
    const cm_location *location; // NULL where it is unresolved.
    const cm_glob *rule;         // What decided, where a pattern did.
    const cm_glob *system_rule;  // Set where it belongs to the system.
    const cm_glob *blame_rule;   // Set where a rule makes it a helper.
    uint64_t identity;           // The same for calls with one name in images with one name.
    uint32_t frame;
    uint8_t decision; // A cm_decision.
    uint8_t place;    // In the signature, from 1.
    uint8_t blame;    // A cm_blame_role.
    bool enters_handler, is_guess, is_unmapped, is_inline, is_rust_library;
    bool awaits_symbols; // Its image has an id and no mapping.
} cm_call;

/** What the signer made of each call of the crashed thread, innermost first. */
typedef struct {
    const cm_call *calls;
    size_t count;
    size_t sure_frames; // It was not shown the frames after these.
} cm_decisions;

/** What one project's rules make of an image's path. */
typedef struct {
    const cm_project_rules *rules;
    const cm_glob *rule; // What makes the owner other than the app.
    uint8_t owner;       // A cm_owner.
    uint32_t earlier;    // One more than the index of other rules' answer for the path, or 0.
} cm_known_path;

/** It remembers names and images from one crash to the next. All zero is empty. */
typedef struct {
    CM_VEC(cm_call) calls;
    cm_buf text;
    cm_arena scratch;
    cm_string_map paths; // One more than an index into `known_paths`.
    CM_VEC(cm_known_path) known_paths;
    cm_string_map normalised; // A number in `names`, by function.
    cm_string_set names;      // Of functions and images.
} cm_call_list;

void cm_call_list_deinit(cm_call_list *list);
/** Replaces the calls with those of the crashed thread, whose chains must be set. */
void cm_call_list_fill(cm_call_list *list, const cm_project_rules *rules, const cm_crash *crash);
cm_owner cm_call_list_owner(cm_call_list *list, const cm_project_rules *rules,
                            const cm_image *image);
/** Sets the `owner` of each of the crashed thread's images. */
void cm_call_list_set_owners(cm_call_list *list, const cm_project_rules *rules, cm_crash *crash);

static inline bool cm_call_is_in_cpp_runtime(const cm_call *call) {
    static const char *const runtimes[] = {"libstdc++", "libc++", "msvcp", NULL};
    return cm_str_starts_any(call->target.image_stem, runtimes);
}

/** Whose rules hold for the crash. */
static inline cm_dialect cm_dialect_of_rules(const cm_crash *crash) {
    return crash->dialect == CM_DIALECT_TRACER ? CM_DIALECT_TOOL : crash->dialect;
}
