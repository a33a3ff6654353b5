// The two things that are stored as JSON: a group's samples, and its signature.
#pragma once

#include "db/db.h"
#include "result/reader.h"

typedef CM_VEC(cm_str) cm_names;

typedef struct {
    int64_t crash, time;
    cm_str stored;    // Its short form.
    cm_result result; // What that says. Its crash has one thread.
    cm_str whole;     // The result's text, where it is still kept.
} cm_sample;

typedef CM_VEC(cm_sample) cm_samples;

enum { CM_SAMPLES = 3 }; // That a variant keeps, unless it is in more releases.

// All that these return lives in the arena.

/** The newest of any type of group, newest first, without any that cannot be read. */
cm_samples cm_query_samples(cm_db *db, int64_t group, int most, cm_arena *arena);
/** Reads any crash whose result is kept, in either form. */
bool cm_sample_read(cm_db *db, int64_t crash, cm_sample *sample, cm_arena *arena);
/** The same for the crash in a slot, if its whole result is kept. */
bool cm_sample_read_slot(cm_db *db, int64_t slot, cm_sample *sample, cm_arena *arena);
/** Appends the short form of a packed result. */
void cm_sample_shorten(cm_str packed, cm_buf *out);
int cm_sample_newest_first(const void *left, const void *right);
/** Reads the column `signature`. */
cm_names cm_signature_names(cm_str stored, cm_arena *arena);

// These spell names so that those of signatures and of stacks compare.

/** A signature's name without its image prefix. */
cm_str cm_bare_name(cm_str name);
cm_names cm_query_bare_names(cm_db *db, int64_t signature, cm_arena *arena);
cm_str cm_name_of_function(cm_str function, cm_arena *arena);
/** Appends the names of the sample's stack, innermost first. */
void cm_sample_add_names(const cm_sample *sample, cm_names *names, cm_arena *arena);
/** The innermost call of that name, or all zero. */
cm_culprit cm_sample_find(const cm_sample *sample, cm_str name, cm_arena *arena);

/** The name's index, from `from` on. It is at least the count if the name is not there. */
size_t cm_names_find(const cm_names *names, cm_str name, size_t from);

static inline bool cm_names_hold(const cm_names *names, cm_str name) {
    return cm_names_find(names, name, 0) < names->count;
}
