#include "queue/stamp.h"

#include <stdio.h>

#include "base/log.h"
#include "pipeline/user_hash.h"

cm_stamp cm_stamp_of_words(cm_str rules, cm_str user_key) {
    cm_stamp stamp;
    snprintf(stamp.rules, sizeof stamp.rules, "%.*s", CM_STR_ARG(rules));
    snprintf(stamp.user_key, sizeof stamp.user_key, "%.*s", CM_STR_ARG(user_key));
    return stamp;
}

static cm_stamp stamp_of(cm_str rules, cm_str user_key) {
    if (!user_key.size)
        return cm_stamp_of_words(rules, cm_str_of(CM_NO_USER_KEY));
    cm_user_hasher *hasher = cm_user_hasher_create(user_key);
    cm_stamp stamp = cm_stamp_of_words(rules, cm_hash_user(hasher, cm_str_of("\n which key?")));
    cm_user_hasher_destroy(hasher);
    return stamp;
}

cm_stamp cm_stamp_of_settings(const cm_settings *settings) {
    return stamp_of(cm_rules_name(settings->rules), settings->user_key);
}

cm_stamp cm_stamp_of_user_key(cm_str key) { return stamp_of((cm_str){0}, key); }

bool cm_stamp_has_other_key(const cm_stamp *own, const cm_stamp *other) {
    return *other->user_key && strcmp(own->user_key, other->user_key) != 0;
}

static bool has_other_rules(const cm_stamp *own, const cm_stamp *other) {
    return *other->rules && strcmp(own->rules, other->rules) != 0;
}

bool cm_stamp_differs(const cm_stamp *own, const cm_stamp *other) {
    return cm_stamp_has_other_key(own, other) || has_other_rules(own, other);
}

void cm_stamp_warn(const cm_stamp *own, const cm_stamp *other, const char *whose) {
    if (cm_stamp_has_other_key(own, other))
        cm_log(CM_LOG_WARNING,
               "%s has a different --user-key from this process, and with two keys one person "
               "counts as two users; give every process the same key",
               whose);
    if (has_other_rules(own, other))
        cm_log(CM_LOG_WARNING,
               "%s has different --rules (%s) from this process (%s), and with two sets one bug "
               "can get two groups; give every process the same rules",
               whose, other->rules, own->rules);
}
