#include "intake/raw_report.h"

#include <sys/random.h>

#include "base/clock.h"

bool cm_raw_report_init(cm_raw_report *raw_report, const cm_report *report,
                        const cm_origin *defaults, cm_arena *arena, cm_error *err) {
    *raw_report = (cm_raw_report){report->crash.origin, report->body, .topic = CM_TOPIC_RAW};
    cm_origin *origin = &raw_report->origin;
    if (!report->has_own_id) // Two users' crashes may be alike to the byte, and are still two.
        origin->id = (cm_str){0};
    *origin = cm_origin_or(*origin, *defaults);
    if (!origin->id.size) {
        cm_hash random;
        if (getentropy(&random, sizeof random) != 0)
            return cm_fail_errno(err, "getentropy");
        origin->id = cm_arena_copy(arena, cm_str_of(cm_hash_to_hex(random).text));
    }
    if (!origin->received_at.size)
        origin->received_at =
            cm_arena_copy(arena, cm_str_of(cm_clock_timestamp(cm_clock_wall_us() / 1000000).text));
    return CM_MAX(origin->id.size, origin->project.size) <= CM_MAX_NAME_BYTES ||
           cm_fail(err, CM_TOO_LARGE, "the id or the project is longer than the limit of %d bytes",
                   CM_MAX_NAME_BYTES);
}
