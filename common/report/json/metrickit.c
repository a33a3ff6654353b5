// MetricKit's JSON: a diagnostic payload, or one crash diagnostic of it.
#include "base/json_tree.h"
#include "report/text/apple.h"

static cm_draft_frame frame_of(const cm_json_node *node) {
    enum { PAGE_BYTES = 4096 };
    cm_draft_frame frame = {.image = cm_json_text_at(node, "binaryName"),
                            .image_id = cm_json_text_at(node, "binaryUUID")};
    frame.has_address = cm_json_number_at(node, "address", &frame.address);
    frame.has_offset = cm_json_number_at(node, "offsetIntoBinaryTextSegment", &frame.offset);
    // Some versions of iOS put the image's load address there. No image is that large.
    if (frame.offset > UINT32_MAX) {
        frame.has_offset = frame.offset % PAGE_BYTES == 0 && frame.offset <= frame.address;
        frame.offset = frame.address - frame.offset;
    }
    return frame;
}

// A crash's root frame is its innermost, and each frame holds its caller.
static void add_thread(cm_draft *draft, const cm_json_node *stack) {
    size_t index = cm_draft_add_thread(draft, (cm_str){0}, (cm_str){0});
    if (cm_json_true_at(stack, "threadAttributed"))
        draft->crash->crashed = index;
    for (const cm_json_node *list = cm_json_at(stack, "callStackRootFrames"); list->count;
         list = cm_json_at(list->items, "subFrames"))
        cm_draft_add_frame(draft, frame_of(list->items));
}

static void read_cause(cm_draft *draft, const cm_json_node *about) {
    static const char *const exceptions[] = {
        [1] = "EXC_BAD_ACCESS", "EXC_BAD_INSTRUCTION", "EXC_ARITHMETIC",
        "EXC_EMULATION",        "EXC_SOFTWARE",        "EXC_BREAKPOINT",
        [10] = "EXC_CRASH",     "EXC_RESOURCE",        "EXC_GUARD"};
    static const char *const signals[] = {
        [4] = "SIGILL", "SIGTRAP", "SIGABRT", [8] = "SIGFPE", "SIGKILL",
        "SIGBUS",       "SIGSEGV", "SIGSYS",  "SIGPIPE",      [15] = "SIGTERM"};
    uint64_t exception = 0, signal = 0;
    cm_json_number_at(about, "exceptionType", &exception);
    cm_json_number_at(about, "signal", &signal);
    draft->crash->reason = cm_draft_pair(
        draft, cm_str_of(exceptions[exception < CM_COUNT(exceptions) ? exception : 0]),
        cm_str_of(signals[signal < CM_COUNT(signals) ? signal : 0]));
    cm_apple_read_detail(draft, cm_json_text_at(about, "virtualMemoryRegionInfo"));
    cm_draft_add_message(
        draft,
        cm_json_text_at(
            about, "objectiveCexceptionReason.composedMessage|exceptionReason.composedMessage"));
    cm_draft_add_message(draft, cm_json_text_at(about, "terminationReason"));
}

static bool read_metrickit(cm_report_reader *reader, cm_str bytes, cm_arena *arena, cm_crash *crash,
                           cm_error *err) {
    static const char *const unwanted[] = {"hangDiagnostics", "cpuExceptionDiagnostics",
                                           "diskWriteExceptionDiagnostics", "appLaunchDiagnostics",
                                           NULL};
    const cm_json_node *root = cm_json_tree_read(reader->json, bytes, unwanted, arena, err);
    if (!root)
        return false;
    const cm_json_node *list = cm_json_at(root, "crashDiagnostics");
    const cm_json_node *diagnostic = list->count ? list->items : root;
    const cm_json_node *about = cm_json_at(diagnostic, "diagnosticMetaData");
    const cm_json_node *stacks = cm_json_at(diagnostic, "callStackTree.callStacks");
    if (!list->count && !cm_json_text_at(about, "exceptionType|signal").size)
        return cm_fail(err, CM_NO_CRASH, "the MetricKit payload holds no crash diagnostic");
    CM_SCOPED(cm_draft) draft = cm_draft_start(reader, arena, crash, CM_DIALECT_TOOL);
    crash->truncated = list->count > 1;
    crash->origin.release = cm_draft_pair(&draft, cm_json_text_at(about, "appVersion"),
                                          cm_json_text_at(about, "appBuildVersion"));
    crash->arch = cm_json_text_at(about, "platformArchitecture");
    crash->os = cm_json_text_at(about, "osVersion");
    draft.distinguishing_text =
        cm_draft_pair(&draft, cm_json_text_at(about, "pid"), cm_json_text_at(root, "place"));
    cm_draft_set_time(&draft, cm_json_text_at(root, "timeStampEnd|timeStampBegin"));
    cm_draft_add_tag(&draft, "device", cm_json_text_at(about, "deviceType"));
    cm_draft_add_tag(&draft, "app", cm_json_text_at(about, "bundleIdentifier"));
    read_cause(&draft, about);
    for (size_t i = 0; i < stacks->count; i++)
        add_thread(&draft, &stacks->items[i]);
    cm_apple_check_frames(&draft);
    return cm_draft_finish(&draft, err);
}

static bool probe(cm_str bytes) { return cm_str_holds(bytes, "\"callStackTree\""); }

const cm_report_format cm_format_metrickit = {probe, read_metrickit};
