// What the database takes from a result.
#pragma once

#include "result/reader.h"

/** A result never replaces one of a higher rank. These numbers are stored. */
typedef enum { CM_RANK_FAILURE, CM_RANK_PROVISIONAL, CM_RANK_FINAL, CM_RANK_FORGOTTEN } cm_rank;

typedef struct {
    cm_str name, id, symbols;
    bool is_blamed; // The failure is due to it.
} cm_result_summary_image;

typedef struct {
    cm_str id, project, release, user, reason, message, rules;
    cm_kind kind;
    const cm_tag *tags; // With `os` and `arch`.
    size_t tag_count;
    const cm_str *names; // Of the signature.
    size_t name_count;
    cm_str packed;      // The whole result. It may be empty until it is needed.
    cm_str name;        // The signature's id, or the failure's reason.
    cm_str family;      // Its id, or the failure's unresolved id. Only the latter may be empty.
    cm_culprit culprit; // It may have no function. A failure's has only the blamed image.
    bool has_fingerprint;
    cm_rank rank;
    int64_t timestamp, received_at; // As the result states them. 0 if it cannot be so.
    int64_t seen_at;                // When the result is known to have existed.
    size_t image_count;
    cm_result_summary_image *images; // Those of a failure that lack symbols.
} cm_result_summary;

/** The summary borrows `text` and lives in the arena. `seen_at` is the time of its message, or
 *  else of reading its file. The code is CM_NO_CRASH for the line of a refused report. */
bool cm_result_summary_read(cm_json *json, cm_str text, int64_t seen_at, cm_arena *arena,
                            cm_result_summary *summary, cm_error *err);
/** The same for a result as a worker wrote it, in a time that does not depend on its stacks. */
bool cm_result_summary_read_head(cm_json *json, cm_str text, int64_t seen_at, cm_arena *arena,
                                 cm_result_summary *summary, cm_error *err);

/** Whether it is grouped and yet has no culprit, as the results of `default/1` are. */
static inline bool cm_result_summary_is_old(const cm_result_summary *summary) {
    return summary->rank != CM_RANK_FAILURE && !summary->culprit.location.function.size;
}
