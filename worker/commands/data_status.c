#include <inttypes.h>

#include "base/clock.h"
#include "base/json_out.h"
#include "base/text.h"
#include "cli/queue_flags.h"
#include "cli/settings.h"
#include "commands/commands.h"
#include "queue/local/kept.h"

static void add_json(const cm_kept_summary *kept, int64_t unhandled, cm_buf *out) {
    json_t *listed = json_array();
    for (size_t i = 0; i < kept->rejected.count; i++) {
        const cm_rejected_report *each = &kept->rejected.items[i];
        json_array_append_new(listed, json_pack("{so ss so so}", "key", cm_json_string(each->key),
                                                "received_at", cm_clock_timestamp(each->time).text,
                                                "code", cm_json_string(each->code), "message",
                                                cm_json_string(each->message)));
    }
    cm_json_append_line(out,
                        json_pack("{sI sI sI sI ss? so}", "unhandled", (json_int_t)unhandled,
                                  "handled", (json_int_t)kept->counts[CM_TOPIC_GROUPED], "pending",
                                  (json_int_t)kept->counts[CM_TOPIC_PENDING], "rejected",
                                  (json_int_t)kept->counts[CM_TOPIC_REJECTED], "oldest",
                                  kept->oldest ? cm_clock_timestamp(kept->oldest).text : NULL,
                                  "latest_rejected", listed));
}

static void add_text(const cm_kept_summary *kept, int64_t unhandled, cm_buf *out) {
    cm_buf_printf(out,
                  "%8" PRId64 "  not handled yet\n%8" PRId64 "  handled\n%8" PRId64
                  "  counted, and waiting for symbols\n%8" PRId64 "  set aside\n",
                  unhandled, kept->counts[CM_TOPIC_GROUPED], kept->counts[CM_TOPIC_PENDING],
                  kept->counts[CM_TOPIC_REJECTED]);
    if (kept->oldest)
        cm_buf_printf(out, "The oldest report came at %s.\n",
                      cm_clock_timestamp(kept->oldest).text);
    for (size_t i = 0; i < kept->rejected.count; i++) {
        const cm_rejected_report *each = &kept->rejected.items[i];
        cm_buf_printf(out, "%s%s  ", i ? "" : "\nThe latest that were set aside:\n",
                      cm_clock_timestamp(each->time).text);
        cm_text_add_printable(out, each->key);
        cm_buf_add(out, "  ");
        cm_text_add_printable(out, each->message);
        cm_buf_add_char(out, '\n');
    }
}

static int show_status(const cm_arguments *args) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_kept_summary kept;
    cm_error err;
    if (!cm_kept_summarise(cm_flag_text(args, &cm_flag_data, ""), &kept, &arena, &err))
        return cm_exit_with(&err);
    CM_SCOPED(cm_buf) out = {0};
    int64_t unhandled = kept.counts[CM_TOPIC_RAW] + kept.counts[CM_TOPIC_WAITING];
    (cm_flag_is_set(args, &cm_flag_json) ? add_json : add_text)(&kept, unhandled, &out);
    cm_print(cm_buf_str(&out));
    return CM_EXIT_DONE;
}

const cm_command cm_command_data_status = {
    .name = "data status",
    .summary = "Count the reports that 'run' keeps, and list those that it set aside.",
    .flags = (const cm_flag *const[]){&cm_flag_data, &cm_flag_json, NULL},
    .run = show_status,
};
