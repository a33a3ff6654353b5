// What the reader of a report format is given, and the table row that it fills in.
#pragma once

#include "base/json.h"
#include "report/images.h"

/** Scratch space, which is kept from one report to the next. */
typedef struct cm_report_reader {
    cm_json *json;
    cm_image_list images;
    cm_hash content_hash; // Of what was read, where a reader sets it. It stands in for an id.
} cm_report_reader;

typedef struct {
    bool (*probe)(cm_str bytes);
    bool (*read)(cm_report_reader *reader, cm_str bytes, cm_arena *arena, cm_crash *crash,
                 cm_error *err);
} cm_report_format;

extern const cm_report_format cm_format_native, cm_format_sentry, cm_format_envelope, cm_format_ips,
    cm_format_apple, cm_format_android, cm_format_android_proto, cm_format_sanitizer, cm_format_gdb,
    cm_format_windbg, cm_format_kernel, cm_format_session, cm_format_session_json;

/** Reads a report that came inside another: a dump, or text. */
bool cm_report_read_attachment(cm_report_reader *reader, cm_str bytes, cm_arena *arena,
                               cm_crash *crash, cm_error *err);
/** Whether the text starts as only JSON does. */
bool cm_report_opens_object(cm_str text);
bool cm_report_is_text(cm_str bytes);
/** Whether the bytes are one report of a format that is not JSON. */
bool cm_report_is_plain(cm_str bytes);

/** The name that a report gives for a frame, demangled. NULL for none, or for a placeholder. */
const cm_location *cm_report_location(cm_arena *arena, cm_location given);
