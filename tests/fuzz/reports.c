// The three targets for reports. They differ only in what they take.
#include "base/inflate.h"
#include "report/format.h"
#include "report/text/find.h"
#include "targets.h"

extern const cm_report_format cm_format_dump, cm_format_session, cm_format_android_proto;

static bool is_form(cm_str bytes) { return cm_str_starts(bytes, "--fuzz"); }
static bool is_grpc(cm_str bytes) {
    return bytes.size > 1 && !(bytes.data[0] & ~1) && !bytes.data[1];
}

static bool takes_json(cm_str bytes) {
    bytes = cm_str_head(bytes, 100);
    return is_form(bytes) || cm_inflate_probe(bytes) || cm_str_holds(bytes, "{\"") ||
           cm_str_starts(bytes, "{") || cm_str_starts(bytes, "\xff\xfe");
}

static void run_json(cm_str bytes) { (is_form(bytes) ? fuzz_form : fuzz_symbolicate)(bytes); }

static bool takes_binary(cm_str bytes) {
    enum { ELF_TYPE_AT = 16, ELF_CORE = 4 };
    if (cm_str_starts(bytes, "\177ELF"))
        return bytes.size > ELF_TYPE_AT && bytes.data[ELF_TYPE_AT] == ELF_CORE;
    return is_grpc(bytes) || cm_format_dump.probe(bytes) || cm_format_session.probe(bytes) ||
           cm_format_android_proto.probe(bytes);
}

static void run_binary(cm_str bytes) {
    (is_grpc(bytes) ? fuzz_grpc_call : fuzz_symbolicate)(bytes);
}

// With $FUZZ_FORMAT, one reader gets all of the time.
static bool is_of_chosen_format(cm_str bytes) {
    const char *chosen = getenv("FUZZ_FORMAT");
    if (!chosen)
        return true;
    CM_SCOPED(cm_arena) arena = {0};
    cm_found_reports found = cm_text_find_reports(bytes, &arena);
    const char *name = found.count ? found.items->format->name : "";
    return strstr(name ? name : "Sentry", chosen);
}

static bool takes_text(cm_str bytes) {
    cm_str head = cm_str_head(bytes, 16);
    return head.size && !memchr(head.data, 0, head.size) && !takes_json(bytes) &&
           !takes_binary(bytes) && !fuzz_debug_files.takes(bytes) && !fuzz_own_files.takes(bytes) &&
           is_of_chosen_format(bytes);
}

const fuzz_target fuzz_json_reports = {"json_reports", takes_json, run_json};
const fuzz_target fuzz_text_reports = {"text_reports", takes_text, fuzz_symbolicate};
const fuzz_target fuzz_binary_reports = {"binary_reports", takes_binary, run_binary};
