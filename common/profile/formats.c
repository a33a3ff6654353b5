// A session's two rows in the table of report formats.
#include "profile/session.h"
#include "report/format.h"

static bool read_binary(cm_report_reader *reader, cm_str bytes, cm_arena *arena, cm_crash *crash,
                        cm_error *err) {
    (void)reader;
    return cm_session_read(bytes, arena, crash, err);
}

static bool read_json(cm_report_reader *reader, cm_str text, cm_arena *arena, cm_crash *crash,
                      cm_error *err) {
    cm_str bytes;
    return cm_session_from_json(reader->json, text, arena, &bytes, err) &&
           cm_session_read(bytes, arena, crash, err);
}

const cm_report_format cm_format_session = {.probe = cm_session_probe, .read = read_binary};
const cm_report_format cm_format_session_json = {.probe = cm_session_probe_json, .read = read_json};
