// Removing one person from the database.
#pragma once

#include "groups/db/db.h"

typedef struct {
    cm_str user;   // A plain id, or its hash as results show it.
    cm_str key;    // The workers' key for hashing users, or empty.
    int64_t until; // The person's crashes from before this time are not stored if they come later.
} cm_forget_config;

/** Removes the person's crashes, also from waiting alerts, and rewrites the file so that no byte of
 *  them remains. Other writers wait meanwhile. Finding no crash is no error. */
bool cm_forget_user(cm_db *db, const cm_forget_config *config, int64_t *removed, cm_error *err);

/** Whether the text has the form of a user in results. */
static inline bool cm_forget_is_hash(cm_str text) {
    return text.size == 16 && cm_str_to_hex(text, &(uint64_t){0});
}
