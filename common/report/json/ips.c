// Apple's .ips file: a line of JSON, then the report. That is JSON since iOS 15 and macOS 12, and
// text before.
#include "base/json_tree.h"
#include "report/text/apple.h"
#include "report/text/text.h"

static const cm_json_node *parse(cm_json *json, cm_str text, cm_arena *arena, cm_error *err) {
    static const char *const unwanted[] = {"threadState", NULL};
    static const cm_json_bound bounds[] = {
        {"threads", "threads", CM_MAX_THREADS}, {"usedImages", "images", CM_MAX_IMAGES}, {0}};
    return cm_json_tree_read_within(json, text, unwanted, bounds, arena, err);
}

static cm_draft_frame frame_of(const cm_draft *draft, const cm_json_node *node) {
    cm_draft_frame frame = {.name.function = cm_json_text_at(node, "symbol"),
                            .name.file = cm_json_text_at(node, "sourceFile"),
                            .is_inline = cm_json_true_at(node, "inline")};
    const cm_image_list *images = &draft->reader->images;
    uint64_t number;
    if (cm_json_number_at(node, "sourceLine", &number) && number <= INT32_MAX)
        frame.name.line = (uint32_t)number;
    if (cm_json_number_at(node, "symbolLocation", &number))
        frame.distance = number;
    if (!cm_json_number_at(node, "imageIndex", &number) || number >= images->listed.count)
        return frame;
    const cm_listed_image *image = &images->listed.items[number];
    frame.image = image->path;
    // Code in no image is given as an offset from a nameless one at 0.
    frame.image_id = image->path.size || image->base ? image->id : (cm_str){0};
    frame.has_address = frame.has_offset = cm_json_number_at(node, "imageOffset", &frame.offset);
    frame.address = image->base + frame.offset;
    return frame;
}

static void add_images(cm_draft *draft, const cm_json_node *images) {
    for (size_t i = 0; i < images->count; i++) {
        const cm_json_node *node = &images->items[i];
        cm_listed_image image = {.path = cm_json_text_at(node, "path|name"),
                                 .id = cm_json_text_at(node, "uuid")};
        image.has_base = cm_json_number_at(node, "base", &image.base) && image.base &&
                         cm_json_number_at(node, "size", &image.size);
        cm_draft_add_image(draft, image);
    }
}

static void add_threads(cm_draft *draft, const cm_json_node *body) {
    const cm_json_node *threads = cm_json_at(body, "threads");
    uint64_t faulting;
    if (cm_json_number_at(body, "faultingThread", &faulting))
        draft->crash->crashed = faulting;
    for (size_t i = 0; i < threads->count; i++) {
        const cm_json_node *thread = &threads->items[i], *frames = cm_json_at(thread, "frames");
        cm_draft_add_thread(draft, cm_json_text_at(thread, "id"),
                            cm_json_text_at(thread, "name|queue"));
        if (cm_json_true_at(thread, "triggered"))
            draft->crash->crashed = i;
        for (size_t at = 0; at < frames->count; at++)
            cm_draft_add_frame(draft, frame_of(draft, &frames->items[at]));
    }
}

static void add_exception_frame(cm_draft *draft, cm_draft_frame frame, bool *is_started) {
    if (!*is_started)
        draft->crash->crashed = cm_apple_add_exception_thread(draft);
    *is_started = frame.is_return = true;
    cm_draft_add_frame(draft, frame);
}

static void add_exception(cm_draft *draft, const cm_json_node *body) {
    const cm_json_node *frames = cm_json_at(body, "lastExceptionBacktrace");
    const cm_json_node *texts = cm_json_at(body, "asiBacktraces");
    bool is_started = false;
    for (size_t i = 0; i < frames->count; i++)
        add_exception_frame(draft, frame_of(draft, &frames->items[i]), &is_started);
    cm_str addresses = frames->type == CM_JSON_STRING ? frames->text : (cm_str){0}; // "(0x1 0x2)"
    cm_str_eat(&addresses, "(");
    for (cm_str word; (word = cm_str_next_word(&addresses)).size;) {
        cm_draft_frame frame = {0};
        if ((frame.has_address = cm_str_to_hex(cm_str_cut(&word, ")"), &frame.address)))
            add_exception_frame(draft, frame, &is_started);
    }
    cm_str rest = texts->count && !is_started ? texts->items[0].text : (cm_str){0}, line;
    for (cm_row row = {0}; cm_str_next_line(&rest, &line); row = (cm_row){0}) {
        if (cm_apple_parse_row(cm_str_trim(line), &row))
            add_exception_frame(draft, row.frame, &is_started);
        else if (is_started && cm_str_trim(line).size)
            cm_draft_add_gap(draft);
    }
}

// Why the system ended the process, unless that only repeats the signal.
static void read_termination(cm_draft *draft, const cm_json_node *termination) {
    cm_str scope = cm_json_text_at(termination, "namespace");
    if (cm_str_is(scope, "SIGNAL"))
        return;
    cm_draft_add_message(draft,
                         cm_draft_pair(draft, scope, cm_json_text_at(termination, "indicator")));
    const cm_json_node *lists[] = {cm_json_at(termination, "reasons"),
                                   cm_json_at(termination, "details")};
    for (size_t i = 0; i < CM_COUNT(lists); i++)
        for (size_t line = 0; line < lists[i]->count; line++)
            cm_draft_add_message(draft, lists[i]->items[line].text);
}

static void read_cause(cm_draft *draft, const cm_json_node *body) {
    draft->crash->reason = cm_draft_pair(draft, cm_json_text_at(body, "exception.type"),
                                         cm_json_text_at(body, "exception.signal"));
    cm_apple_read_detail(draft, cm_json_text_at(body, "exception.subtype"));
    cm_apple_read_detail(draft, cm_json_text_at(body, "exception.message"));
    cm_apple_read_detail(draft, cm_json_text_at(body, "vmregioninfo|vmRegionInfo"));
    cm_draft_add_message(draft, cm_json_text_at(body, "exceptionReason.composed_message"));
    cm_draft_add_message(draft, cm_json_text_at(body, "exception.message"));
    const cm_json_node *by_image = cm_json_at(body, "asi");
    for (size_t i = 0; i < by_image->count; i++)
        for (size_t line = 0; line < by_image->items[i].count; line++)
            cm_draft_add_message(draft, by_image->items[i].items[line].text);
}

static bool read_document(cm_report_reader *reader, const cm_json_node *body, cm_arena *arena,
                          cm_crash *crash, cm_error *err) {
    if (cm_json_at(body, "threads")->type != CM_JSON_ARRAY)
        return cm_fail(err, CM_UNSUPPORTED,
                       "the .ips file has no \"threads\": only crashes (bug_type 309) are read");
    CM_SCOPED(cm_draft) draft = cm_draft_start(reader, arena, crash, CM_DIALECT_TOOL);
    crash->origin.id = cm_json_text_at(body, "incident");
    crash->origin.release =
        cm_draft_pair(&draft, cm_json_text_at(body, "bundleInfo.CFBundleShortVersionString"),
                      cm_json_text_at(body, "bundleInfo.CFBundleVersion"));
    crash->arch = cm_json_text_at(body, "cpuType");
    crash->os = cm_draft_pair(&draft, cm_json_text_at(body, "osVersion.train"),
                              cm_json_text_at(body, "osVersion.build"));
    draft.distinguishing_text = cm_json_text_at(body, "pid");
    cm_draft_set_time(&draft, cm_json_text_at(body, "captureTime"));
    cm_draft_add_tag(&draft, "device", cm_json_text_at(body, "modelCode"));
    cm_draft_add_tag(&draft, "app",
                     cm_json_text_at(body, "bundleInfo.CFBundleIdentifier|procName"));
    read_cause(&draft, body);
    read_termination(&draft, cm_json_at(body, "termination"));
    add_images(&draft, cm_json_at(body, "usedImages"));
    add_threads(&draft, body);
    add_exception(&draft, body);
    cm_apple_check_frames(&draft);
    return cm_draft_finish(&draft, err);
}

// Empty where the report stands alone, as it does when copied from Console.
static cm_str take_header(cm_str *rest) {
    cm_str after = cm_str_trim(*rest), line = {0};
    cm_str_next_line(&after, &line);
    if (!cm_str_ends(cm_str_trim(line), "}") || !cm_str_holds(line, "\"bug_type\"") ||
        cm_str_holds(line, "\"threads\""))
        return (cm_str){0};
    *rest = cm_str_trim(after);
    return line;
}

static void fill_in_from_header(const cm_json_node *header, cm_draft *draft) {
    cm_crash *crash = draft->crash;
    crash->origin.id = cm_str_or(crash->origin.id, cm_json_text_at(header, "incident_id"));
    crash->os = cm_str_or(crash->os, cm_json_text_at(header, "os_version"));
    if (!crash->origin.release.size)
        crash->origin.release = cm_draft_pair(draft, cm_json_text_at(header, "app_version"),
                                              cm_json_text_at(header, "build_version"));
    if (!crash->timestamp.size)
        cm_draft_set_time(draft, cm_json_text_at(header, "timestamp"));
}

static bool read_ips(cm_report_reader *reader, cm_str bytes, cm_arena *arena, cm_crash *crash,
                     cm_error *err) {
    cm_str first_line = take_header(&bytes);
    const cm_json_node *header = NULL, *body;
    if (first_line.size && !(header = parse(reader->json, first_line, arena, err)))
        return cm_fail_in(err, "the .ips header");
    if (cm_report_starts_with_brace(bytes)) {
        if (!(body = parse(reader->json, bytes, arena, err)))
            return cm_fail_in(err, "the .ips report");
        if (!read_document(reader, body, arena, crash, err))
            return false;
    } else if (!cm_text_read(reader, bytes, arena, crash, err)) {
        if (err->code != CM_UNSUPPORTED)
            return false;
        return cm_fail(err, CM_UNSUPPORTED, "no crash report follows the .ips header");
    }
    if (header)
        fill_in_from_header(header, &(cm_draft){.arena = arena, .crash = crash});
    return true;
}

static bool probe(cm_str bytes) {
    return cm_report_starts_with_brace(bytes) &&
           (take_header(&bytes).size || cm_str_holds(bytes, "\"usedImages\""));
}

const cm_report_format cm_format_ips = {probe, read_ips};
