#include "report/report.h"

#include "base/inflate.h"
#include "base/text.h"
#include "demangle/demangle.h"
#include "report/dump/dump.h"
#include "report/format.h"
#include "report/text/excerpt.h"
#include "report/wrapper.h"

// In the order of probing. Each list ends with NULL.
static const cm_report_format *const json_formats[] = {
    &cm_format_session_json, &cm_format_ips, &cm_format_envelope, &cm_format_sentry, NULL};
static const cm_report_format *const binary_formats[] = {&cm_format_dump, &cm_format_session,
                                                         &cm_format_android_proto, NULL};
static const cm_report_format *const text_formats[] = {&cm_format_android,
                                                       &cm_format_apple,
                                                       &cm_format_sanitizer,
                                                       &cm_format_gdb,
                                                       &cm_format_windbg,
                                                       &cm_format_kernel,
                                                       NULL};

cm_report_reader *cm_report_reader_create(void) {
    cm_report_reader *reader = cm_alloc(1, sizeof *reader);
    reader->json = cm_json_create();
    return reader;
}

void cm_report_reader_destroy(cm_report_reader *reader) {
    if (!reader)
        return;
    cm_json_destroy(reader->json);
    cm_image_list_deinit(&reader->images);
    free(reader);
}

// Of the report that this thread is reading. Each name may grow a thousandfold.
static _Thread_local size_t demangled_bytes;
enum { MOST_DEMANGLED_BYTES = 32 << 20 };

const cm_location *cm_report_location(cm_arena *arena, cm_location given) {
    static const char *const placeholders[] = {
        "", "?", "??", "???", "<redacted>", "<unknown>", "[unknown]", "<null>", "<name omitted>"};
    given.function = cm_str_trim(given.function);
    for (size_t i = 0; i < CM_COUNT(placeholders); i++)
        if (cm_str_is_nocase(given.function, placeholders[i]))
            return NULL;
    CM_SCOPED(cm_buf) readable = {0};
    if (demangled_bytes < MOST_DEMANGLED_BYTES && cm_is_mangled(given.function) &&
        cm_demangle(given.function, &readable))
        given.function = cm_arena_copy(arena, cm_buf_str(&readable));
    demangled_bytes += readable.size;
    return cm_arena_duplicate(arena, &given, sizeof given);
}

bool cm_report_unpack(cm_str *bytes, cm_arena *arena, cm_error *err) {
    if (cm_inflate_probe(*bytes)) {
        CM_SCOPED(cm_buf) inflated = {0};
        if (!cm_inflate(*bytes, CM_MAX_REPORT_BYTES, &inflated, err))
            return false;
        *bytes = cm_arena_copy(arena, cm_buf_str(&inflated));
    }
    *bytes = cm_text_decode(*bytes, arena);
    return true;
}

static bool check_size(cm_str bytes, cm_error *err) {
    return bytes.size <= CM_MAX_REPORT_BYTES ||
           cm_fail(err, CM_TOO_LARGE, "the report is larger than the limit of %d MiB",
                   CM_MAX_REPORT_BYTES >> 20);
}

// Without the white space between tokens, so that saving a file differently keeps its id.
static cm_hash hash_tokens(cm_str json) {
    CM_SCOPED(cm_buf) tight = {0};
    char *out = cm_buf_room(&tight, json.size);
    bool in_string = false, escaped = false;
    for (size_t i = 0; i < json.size; i++) {
        char c = out[tight.size] = json.data[i];
        tight.size += in_string || !cm_is_space(c);
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
    }
    return cm_hash_str(cm_buf_str(&tight));
}

static bool load_referred(cm_store *store, cm_str ref, cm_arena *arena, cm_str *body,
                          cm_error *err) {
    CM_SCOPED(cm_file) stored = {0};
    if (!store)
        return cm_fail(err, CM_NOT_FOUND, "the report is in a store, and no --store is given");
    if (!cm_store_get_report(store, ref, &stored, err) || !check_size(stored.bytes, err))
        return false;
    *body = cm_arena_copy(arena, stored.bytes);
    return true;
}

static const cm_report_format *detect(const cm_report_format *const *formats, cm_str bytes) {
    while (*formats && !(*formats)->probe(bytes))
        formats++;
    return *formats;
}

bool cm_report_opens_object(cm_str text) {
    text = cm_str_trim_start(text);
    return cm_str_eat(&text, "{") && cm_str_starts(cm_str_trim_start(text), "\"");
}

// Enough random bytes hold anything, even a line that reads as a frame.
bool cm_report_is_text(cm_str bytes) {
    enum { SAMPLE = 64 * 1024, BYTES_FOR_EACH_STRAY = 25 };
    size_t strays = 0, seen = 0;
    for (size_t i = 0; i < CM_MIN(bytes.size, SAMPLE); i++) {
        char c = bytes.data[i];
        if (!c && i && !bytes.data[i - 1]) // A power cut leaves a run of zeros in a log.
            continue;
        seen++;
        strays += (uint8_t)c < ' ' && !cm_is_space(c) && c != '\x1b';
    }
    return strays * BYTES_FOR_EACH_STRAY <= seen;
}

bool cm_report_is_plain(cm_str bytes) {
    CM_SCOPED(cm_arena) arena = {0};
    return detect(binary_formats, bytes) ||
           (cm_report_is_text(bytes) && detect(text_formats, cm_excerpt_of(bytes, &arena)));
}

static bool read_as(const cm_report_format *format, cm_report_reader *reader, cm_str text,
                    cm_arena *arena, cm_crash *crash, cm_error *err) {
    cm_image_list_clear(&reader->images);
    reader->content_hash = (cm_hash){0};
    demangled_bytes = 0;
    *crash = (cm_crash){0};
    if (format)
        return format->read(reader, text, arena, crash, err);
    if (!cm_str_trim(text).size)
        return cm_fail(err, CM_MALFORMED, "the report is empty");
    return cm_fail(err, CM_UNSUPPORTED,
                   "not a crash report: expected a JSON object with \"threads\", a dump, a Sentry "
                   "event, or a stack from Apple, Android, Linux, WinDbg, gdb or a sanitizer");
}

static bool has_frames(const cm_crash *crash) {
    for (size_t i = 0; i < crash->thread_count; i++)
        if (crash->threads[i].frame_count)
            return true;
    return false;
}

// A log may hold one format's heading and another's stack, so a reading with frames counts first.
static bool read_text(cm_report_reader *reader, cm_str text, cm_arena *arena, cm_crash *crash,
                      cm_error *err) {
    const cm_report_format *first = NULL;
    cm_str excerpt = cm_excerpt_of(text, arena);
    for (const cm_report_format *const *format = text_formats; *format; format++) {
        if (!(*format)->probe(excerpt))
            continue;
        bool ok = read_as(*format, reader, excerpt, arena, crash, err);
        if (ok ? has_frames(crash) : err->code == CM_TOO_LARGE)
            return ok;
        first = first ? first : *format;
    }
    return read_as(first, reader, first ? excerpt : text, arena, crash, err);
}

bool cm_report_read_attachment(cm_report_reader *reader, cm_str bytes, cm_arena *arena,
                               cm_crash *crash, cm_error *err) {
    const cm_report_format *format = detect(binary_formats, bytes);
    return format || !cm_report_is_text(bytes) ? read_as(format, reader, bytes, arena, crash, err)
                                               : read_text(reader, bytes, arena, crash, err);
}

static bool has_first_frame(const cm_crash *crash) {
    const cm_thread *thread = crash->thread_count ? &crash->threads[crash->crashed] : NULL;
    return crash->dump || crash->profile ||
           (thread && thread->frame_count &&
            (thread->frames->has_address || thread->frames->reported));
}

// Native events are the hot path, so other formats are probed only once that reading has failed.
static bool read_body(cm_report_reader *reader, cm_str text, cm_arena *arena, cm_crash *crash,
                      cm_error *err) {
    if (!cm_format_native.probe(text))
        return cm_report_read_attachment(reader, text, arena, crash, err);
    bool is_native = read_as(&cm_format_native, reader, text, arena, crash, err);
    if (is_native && has_first_frame(crash))
        return true;
    const cm_report_format *format = detect(json_formats, text);
    if (!format) // A log's prefix may start with a brace too.
        return is_native || (!cm_report_opens_object(text) && cm_report_is_plain(text) &&
                             cm_report_read_attachment(reader, text, arena, crash, err));
    cm_crash native = *crash;
    bool ok = read_as(format, reader, text, arena, crash, err);
    if (is_native && !(ok && has_first_frame(crash))) {
        *crash = native;
        reader->content_hash = (cm_hash){0};
    }
    return ok || is_native;
}

static void override(cm_str *field, cm_str value) { *field = cm_str_or(value, *field); }

bool cm_report_read(cm_report_reader *reader, cm_str bytes, cm_store *store, cm_arena *arena,
                    cm_report *report, cm_error *err) {
    *report = (cm_report){.body = bytes};
    cm_wrapper wrapper = {0};
    cm_str text = bytes;
    if (!cm_wrapper_probe(text) && !(check_size(text, err) && cm_report_unpack(&text, arena, err)))
        return false;
    if (cm_wrapper_probe(text) && !cm_wrapper_take(reader->json, &text, arena, &wrapper, err))
        return false;
    if (wrapper.ref.size && !load_referred(store, wrapper.ref, arena, &text, err))
        return false;
    if (wrapper.is_present)
        report->body = text;
    if (!check_size(text, err) || (wrapper.is_present && !cm_report_unpack(&text, arena, err)) ||
        !read_body(reader, text, arena, &report->crash, err))
        return false;

    cm_origin *origin = &report->crash.origin;
    override(&origin->id, wrapper.origin.id);
    override(&origin->project, wrapper.origin.project);
    override(&origin->release, wrapper.origin.release);
    override(&origin->user, wrapper.origin.user);
    override(&origin->received_at, wrapper.origin.received_at);
    report->has_own_id = origin->id.size > 0;
    if (!report->has_own_id) {
        cm_hash hash = reader->content_hash.low  ? reader->content_hash
                       : cm_dump_is_binary(text) ? cm_hash_str(text)
                                                 : hash_tokens(text);
        origin->id = cm_arena_copy(arena, cm_str_of(cm_hash_to_hex(hash).text));
    }
    return CM_MAX(origin->id.size, origin->project.size) <= CM_MAX_NAME_BYTES ||
           cm_fail(err, CM_TOO_LARGE, "\"id\" or \"project\" is longer than the limit of %d bytes",
                   CM_MAX_NAME_BYTES);
}
