// KSCrash's own JSON report.
#include "base/clock.h"
#include "base/json_tree.h"
#include "report/text/apple.h"

static void add_frames(cm_draft *draft, const cm_json_node *backtrace, bool is_return) {
    const cm_json_node *frames = cm_json_at(backtrace, "contents");
    for (const cm_json_node *node = frames->items; node && node < frames->items + frames->count;
         node++) {
        cm_draft_frame frame = {.name.function = cm_json_text_at(node, "symbol_name"),
                                .image = cm_json_text_at(node, "object_name"),
                                .is_return = is_return};
        uint64_t start;
        frame.has_address = cm_json_number_at(node, "instruction_addr", &frame.address);
        if (cm_json_number_at(node, "object_addr", &start) && start && start <= frame.address) {
            frame.offset = frame.address - start;
            frame.has_offset = true;
        }
        if (cm_json_number_at(node, "symbol_addr", &start) && start && start <= frame.address)
            frame.distance = frame.address - start;
        cm_draft_add_frame(draft, frame);
    }
}

static void add_threads(cm_draft *draft, const cm_json_node *crash) {
    const cm_json_node *threads = cm_json_at(crash, "threads"),
                       *only = cm_json_at(crash, "crashed_thread");
    // A thrown exception's thread has its backtrace, so the first frame is a return address too.
    bool is_thrown = cm_str_holds(cm_json_text_at(crash, "error.type"), "exception");
    for (size_t i = 0; i < CM_MAX(threads->count, only->count > 0); i++) {
        const cm_json_node *thread = threads->count ? &threads->items[i] : only;
        size_t index = cm_draft_add_thread(draft, cm_json_text_at(thread, "index"),
                                           cm_json_text_at(thread, "name|dispatch_queue"));
        bool has_crashed = cm_json_true_at(thread, "crashed");
        if (has_crashed) {
            draft->crash->crashed = index;
            draft->overflowed_stack = cm_json_true_at(thread, "stack.overflow");
        }
        add_frames(draft, cm_json_at(thread, "backtrace"), has_crashed && is_thrown);
    }
    if (cm_json_at(crash, "last_exception_backtrace.contents")->count) {
        draft->crash->crashed = cm_apple_add_exception_thread(draft);
        add_frames(draft, cm_json_at(crash, "last_exception_backtrace"), true);
    }
}

static void add_images(cm_draft *draft, const cm_json_node *images) {
    for (const cm_json_node *node = images->items; node && node < images->items + images->count;
         node++) {
        cm_listed_image image = {.path = cm_json_text_at(node, "name"),
                                 .id = cm_json_text_at(node, "uuid")};
        image.has_base = cm_json_number_at(node, "image_addr", &image.base) &&
                         cm_json_number_at(node, "image_size", &image.size);
        cm_draft_add_image(draft, image);
        cm_draft_add_message(draft,
                             cm_json_text_at(node, "crash_info_message")); // Swift's fatal errors.
    }
}

static void read_cause(cm_draft *draft, const cm_json_node *error) {
    cm_crash *crash = draft->crash;
    crash->reason = cm_draft_pair(draft, cm_json_text_at(error, "mach.exception_name"),
                                  cm_json_text_at(error, "signal.name"));
    crash->reason = cm_str_or(crash->reason, cm_json_text_at(error, "type"));
    cm_str type = cm_json_text_at(error, "type");
    crash->kind = cm_str_is(type, "user")       ? CM_KIND_HANDLED
                  : cm_str_is(type, "deadlock") ? CM_KIND_HANG
                                                : CM_KIND_CRASH;
    crash->has_fault_address = cm_str_holds(crash->reason, "BAD_ACCESS") &&
                               cm_json_number_at(error, "address", &crash->fault_address);
    cm_draft_add_message(
        draft, cm_json_text_at(error, "nsexception.name|cpp_exception.name|user_reported.name"));
    cm_draft_add_message(draft, cm_json_text_at(error, "reason|nsexception.reason"));
}

static bool read_kscrash(cm_report_reader *reader, cm_str bytes, cm_arena *arena, cm_crash *crash,
                         cm_error *err) {
    static const char *const unwanted[] = {"registers", "notable_addresses", "user", "debug", NULL};
    static const cm_json_bound bounds[] = {{"crash.threads", "threads", CM_MAX_THREADS},
                                           {"binary_images", "images", CM_MAX_IMAGES},
                                           {0}};
    const cm_json_node *root =
        cm_json_tree_read_within(reader->json, bytes, unwanted, bounds, arena, err);
    if (!root)
        return false;
    if (cm_json_at(root, "recrash_report.crash.threads")->count) // KSCrash itself crashed after it.
        root = cm_json_at(root, "recrash_report");
    if (!cm_json_at(root, "crash")->count)
        return cm_fail(err, CM_MALFORMED, "the KSCrash report has no \"crash\"");
    CM_SCOPED(cm_draft) draft = cm_draft_start(reader, arena, crash, CM_DIALECT_TOOL);
    const cm_json_node *system = cm_json_at(root, "system");
    crash->origin.id = cm_json_text_at(root, "report.id");
    crash->origin.release =
        cm_draft_pair(&draft, cm_json_text_at(system, "CFBundleShortVersionString"),
                      cm_json_text_at(system, "CFBundleVersion"));
    crash->arch = cm_json_text_at(system, "cpu_arch");
    crash->os = cm_draft_pair(&draft, cm_json_text_at(system, "system_name"),
                              cm_json_text_at(system, "system_version"));
    uint64_t time; // In microseconds, or in seconds in old versions.
    if (cm_json_number_at(root, "report.timestamp", &time))
        crash->timestamp = cm_arena_copy(
            arena,
            cm_str_of(cm_clock_timestamp((int64_t)(time >> 40 ? time / 1000000 : time)).text));
    else
        cm_draft_set_time(&draft, cm_json_text_at(root, "report.timestamp"));
    cm_draft_add_tag(&draft, "device", cm_json_text_at(system, "machine"));
    cm_draft_add_tag(&draft, "app", cm_json_text_at(system, "CFBundleIdentifier"));
    read_cause(&draft, cm_json_at(root, "crash.error"));
    add_images(&draft, cm_json_at(root, "binary_images"));
    add_threads(&draft, cm_json_at(root, "crash"));
    cm_apple_check_frames(&draft);
    return cm_draft_finish(&draft, err);
}

static bool probe(cm_str bytes) {
    return cm_str_holds(bytes, "\"crash\"") && cm_str_holds(bytes, "\"backtrace\"") &&
           cm_str_holds(bytes, "\"contents\"") && !cm_str_holds(bytes, "\"stacktrace\"");
}

const cm_report_format cm_format_kscrash = {probe, read_kscrash};
