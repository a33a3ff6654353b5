#include "report/formats.h"

#include "report/text/text.h"

// Each is defined by its reader's file.
extern const cm_report_format cm_format_native, cm_format_sentry, cm_format_envelope, cm_format_ips,
    cm_format_kscrash, cm_format_metrickit, cm_format_android_proto, cm_format_dump,
    cm_format_session, cm_format_session_json;

enum { USUAL_HEADER_BYTES = 1024 };

// In the order of probing. Each list ends with NULL.
static const cm_report_format *const json_formats[] = {&cm_format_session_json,
                                                       &cm_format_ips,
                                                       &cm_format_envelope,
                                                       &cm_format_metrickit,
                                                       &cm_format_kscrash,
                                                       &cm_format_sentry,
                                                       NULL};
static const cm_report_format *const binary_formats[] = {&cm_format_dump, &cm_format_session,
                                                         &cm_format_android_proto, NULL};

static const cm_report_format *detect(const cm_report_format *const *formats, cm_str bytes) {
    while (*formats && !(*formats)->probe(bytes))
        formats++;
    return *formats;
}

bool cm_formats_is_text(cm_str bytes) {
    return !detect(binary_formats, bytes) && cm_report_is_text(bytes);
}

bool cm_formats_probe_plain(cm_str bytes) {
    CM_SCOPED(cm_arena) arena = {0};
    return detect(binary_formats, bytes) ||
           (cm_report_is_text(bytes) && cm_text_find_reports(bytes, &arena).count);
}

static bool read_as(const cm_report_format *format, cm_report_reader *reader, cm_str text,
                    cm_arena *arena, cm_crash *crash, cm_error *err) {
    cm_report_reader_reset(reader, crash);
    return format->read(reader, text, arena, crash, err);
}

bool cm_formats_read_plain(cm_report_reader *reader, cm_str bytes, cm_arena *arena, cm_crash *crash,
                           cm_error *err) {
    const cm_report_format *format = detect(binary_formats, bytes);
    if (format)
        return read_as(format, reader, bytes, arena, crash, err);
    cm_report_reader_reset(reader, crash);
    if (!cm_str_trim(bytes).size)
        return cm_fail(err, CM_MALFORMED, "the report is empty");
    return cm_report_is_text(bytes) ? cm_text_read(reader, bytes, arena, crash, err)
                                    : cm_text_refuse(bytes, err);
}

static bool has_first_frame(const cm_crash *crash) {
    const cm_thread *thread = crash->thread_count ? &crash->threads[crash->crashed] : NULL;
    return crash->dump || crash->profile ||
           (thread && thread->frame_count &&
            (thread->frames->has_address || thread->frames->reported));
}

// Native events are the hot path, so other formats are probed only once that reading has failed.
bool cm_formats_read(cm_report_reader *reader, cm_str text, cm_arena *arena, cm_crash *crash,
                     cm_error *err) {
    if (!cm_format_native.probe(text))
        return cm_formats_read_plain(reader, text, arena, crash, err);
    // An envelope's first line is short, and all of it would be parsed in vain.
    bool is_envelope = memchr(text.data, '\n', CM_MIN(text.size, USUAL_HEADER_BYTES)) &&
                       cm_format_envelope.probe(text);
    bool is_native = !is_envelope && read_as(&cm_format_native, reader, text, arena, crash, err);
    if (is_native && has_first_frame(crash))
        return true;
    const cm_report_format *format = detect(json_formats, text);
    if (!format) // A log's prefix may start with a brace too.
        return is_native || (!cm_report_opens_object(text) && cm_formats_probe_plain(text) &&
                             cm_formats_read_plain(reader, text, arena, crash, err));
    cm_crash native = *crash;
    bool ok = read_as(format, reader, text, arena, crash, err);
    if (is_native && !(ok && has_first_frame(crash))) {
        *crash = native;
        reader->content_hash = (cm_hash){0};
    }
    return ok || is_native;
}
