#include "report/text/crashlytics.h"

void cm_crashlytics_read_field(cm_listing *in) {
    cm_draft *draft = &in->draft;
    cm_str value = in->line;
    if (cm_str_eat(&value, "# Version: ")) {
        draft->crash->origin.release = value;
    } else if (cm_str_eat(&value, "# Date: ")) {
        cm_draft_set_time(draft, value);
    } else if (cm_str_starts(value, "# Session")) {
        draft->distinguishing_text = value;
    } else if (!draft->crash->reason.size) { // "SIGSEGV 0x8", or "EXC_BAD_ACCESS KERN_… 0x8"
        value = cm_str_skip(value, cm_line_find_any(value, CM_TEXTS("SIG", "EXC_")));
        cm_str name = cm_str_next_word(&value), address = value;
        if (cm_str_starts(address, "KERN_"))
            cm_str_next_word(&address);
        if (!cm_str_starts(address, "0x"))
            return;
        draft->crash->reason = name;
        cm_listing_set_fault_address(in, address);
    }
}
