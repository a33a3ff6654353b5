// The built-in rules, and what rules files add to them. Once read, any thread may use them.
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "model/crash.h"
#include "signature/globs.h"

typedef enum {
    CM_RULE_NOISE,
    CM_RULE_SYSTEM_IMAGE,
    CM_RULE_KEEP,
    CM_RULE_STOP,
    CM_RULE_START_AFTER,
    CM_RULE_QUALIFY,
    CM_RULE_MIDDLEWARE,
    CM_RULE_HELPER,
    CM_RULE_STARTER,
    CM_RULE_PLAIN_STARTER,
    CM_RULE_SYSTEM_SOURCE,
    CM_RULE_SYSTEM_FUNCTION,
    CM_RULE_SDK_HELPER,
    CM_RULE_DISPATCHER,
    CM_RULE_DISTRIBUTION_FOLDER,
    CM_RULE_COMMON_LIBRARY,
    CM_RULE_EVENT_LOOP,
    CM_RULE_CALLS_HANDLER,
    CM_RULE_HANDLER_NAME,
    CM_RULE_LIBRARY_NAME,
    CM_RULE_FATAL_NAME,
    CM_RULE_KIND_COUNT,
} cm_rule_kind;

/** The rules for one project. They add to those of `outer`. */
typedef struct cm_project_rules {
    const struct cm_project_rules *outer;
    const struct cm_project_rules *dialects; // What holds besides, for each cm_dialect.
    cm_str project;                          // Empty for the rules that hold everywhere.
    cm_glob_set globs[CM_RULE_KIND_COUNT];
    size_t depth, family_depth; // 0 where `outer` decides.
    bool unmapped_is_noise;
    bool names_folders; // A rule for functions depends on where an image lies.
} cm_project_rules;

typedef struct cm_rules cm_rules;

/** Each choice is a rules file, or a built-in name such as "strict" or "default/2". */
cm_rules *cm_rules_create(const char *const *choices, size_t count, cm_error *err);
void cm_rules_destroy(cm_rules *rules);
CM_DEFINE_DROP(cm_rules)

/** Adds the directives in a rules file's bytes. */
bool cm_rules_add(cm_rules *rules, cm_str bytes, const char *source, cm_error *err);

/** Such as "default/2" or "default/2+5c1f09e2a7b4d630". */
cm_str cm_rules_name(const cm_rules *rules);
const cm_project_rules *cm_rules_for_project(const cm_rules *rules, cm_str project);

/** A rule that fits, or NULL. */
const cm_glob *cm_rules_match(const cm_project_rules *rules, cm_rule_kind kind,
                              const cm_match_target *target);
/** Appends the rule as a file would spell it, and where it comes from. */
void cm_glob_describe(const cm_glob *rule, cm_buf *out);
