// Tells of nearly every new crash that `crashes` lacks it, which spares a search of that table.
// Without it, counting 300,000 small results took about 13% more CPU time.
#pragma once

#include "groups/db/db.h"

/** All zero knows nothing. */
typedef struct {
    uint64_t *words;
    size_t word_count;
    int64_t room;                    // For more keys.
    int64_t searches, rows_plus_one; // While there are no words. The second is 0 until it is known.
} cm_key_filter;

/** Also for when another connection may have added keys. */
void cm_key_filter_deinit(cm_key_filter *filter);

/** Call it before each search. True once those have cost about what reading every key would. */
bool cm_key_filter_is_due(cm_key_filter *filter, cm_db *db);
/** No crash may be waiting to be written. */
void cm_key_filter_fill(cm_key_filter *filter, cm_db *db);

void cm_key_filter_add(cm_key_filter *filter, int64_t key);
bool cm_key_filter_may_hold(const cm_key_filter *filter, int64_t key);
