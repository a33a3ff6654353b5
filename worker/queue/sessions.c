#include "queue/sessions.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/json_out.h"

#define SCHEMA "crashmill.sessions/1"

void cm_sessions_write(const cm_sessions *sessions, cm_buf *out) {
    cm_json_append(out, json_pack("{ss so so so ss so sI sI}", "schema", SCHEMA, "project",
                                  cm_json_string(sessions->project), "release",
                                  cm_json_string(sessions->release), "environment",
                                  cm_json_string(sessions->environment), "hour",
                                  cm_clock_timestamp(sessions->hour).text, "id",
                                  json_sprintf("%016" PRIx64, sessions->id), "sessions",
                                  sessions->count, "crashed", sessions->crashed));
}

bool cm_sessions_probe(cm_str message) {
    return cm_str_holds(cm_str_head(message, 40), "\"" SCHEMA "\"");
}

bool cm_sessions_read(cm_json *json, cm_str message, cm_arena *arena, cm_sessions *sessions,
                      cm_error *err) {
    *sessions = (cm_sessions){0};
    cm_str hour = {0}, id = {0}, count = {0}, crashed = {0};
    const cm_json_field fields[] = {{"project", &sessions->project},
                                    {"release", &sessions->release},
                                    {"environment", &sessions->environment},
                                    {"hour", &hour},
                                    {"id", &id},
                                    {"sessions", &count},
                                    {"crashed", &crashed},
                                    {0}};
    if (!cm_json_read_fields(json, message, arena, fields, err))
        return false;
    if (!sessions->release.size || !cm_clock_parse(hour, &sessions->hour) ||
        !cm_str_to_hex(id, &sessions->id))
        return cm_fail(err, CM_MALFORMED, "a count of sessions needs a release, an hour and an id");
    uint64_t all, lost;
    if (!cm_str_to_decimal(count, &all) || !cm_str_to_decimal(crashed, &lost) || lost > all ||
        all > CM_MOST_SESSIONS)
        return cm_fail(err, CM_MALFORMED, "%.*s of %.*s sessions cannot have crashed",
                       CM_STR_ARG(crashed), CM_STR_ARG(count));
    sessions->count = (int64_t)all;
    sessions->crashed = (int64_t)lost;
    return true;
}
