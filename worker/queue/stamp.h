// The settings on which all processes of a deployment must agree, in a form that may be shown.
#pragma once

#include "pipeline/pipeline.h"

#define CM_NO_USER_KEY "none"

/** All zero is unknown. Each is one word. */
typedef struct {
    char rules[96];
    char user_key[17]; // What the key makes of a fixed text, or CM_NO_USER_KEY.
} cm_stamp;

cm_stamp cm_stamp_of_settings(const cm_settings *settings);
/** Its rules are unknown. */
cm_stamp cm_stamp_of_user_key(cm_str key);
cm_stamp cm_stamp_of_words(cm_str rules, cm_str user_key);

/** An unknown stamp differs in nothing. */
bool cm_stamp_has_other_key(const cm_stamp *own, const cm_stamp *other);
bool cm_stamp_differs(const cm_stamp *own, const cm_stamp *other);
/** Logs how they differ. `whose` is the subject of the sentence. */
void cm_stamp_warn(const cm_stamp *own, const cm_stamp *other, const char *whose);
