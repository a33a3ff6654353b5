#include "base/json_out.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/queue_flags.h"
#include "cli/settings.h"
#include "commands/commands.h"
#include "reprocess/missing.h"

static int compare_images(const void *left, const void *right) {
    const cm_counted_image *a = left, *b = right;
    return a->crashes != b->crashes ? CM_COMPARE(b->crashes, a->crashes)
                                    : cm_str_compare(a->id, b->id);
}

static void print_images(cm_image_counts *counts, bool as_json) {
    CM_SCOPED(cm_buf) out = {0};
    CM_VEC_SORT(&counts->images, compare_images);
    if (!as_json && counts->images.count)
        cm_buf_printf(&out, "CRASHES  %-11s  %-40s  NAME\n", "SYMBOLS", "ID");
    else if (!as_json)
        cm_log(CM_LOG_INFO, "no crash is waiting for symbols");
    for (size_t i = 0; i < counts->images.count; i++) {
        const cm_counted_image *image = &counts->images.items[i];
        const char *state =
            image->state == CM_SYMBOLS_FOUND ? "no_unwind" : cm_symbols_state_name(image->state);
        if (as_json) {
            CM_SCOPED(cm_buf) id = {0};
            cm_buf_add_lower(&id, image->id);
            cm_json_append_line(&out,
                                json_pack("{sI ss so so*}", "crashes", (json_int_t)image->crashes,
                                          "symbols", state, "id", cm_json_string(cm_buf_str(&id)),
                                          "name", cm_json_string_if_any(image->name)));
        } else {
            cm_buf_printf(&out, "%7zu  %-11s  %-40s  ", image->crashes, state, image->id.data);
            cm_text_add_printable(&out, image->name);
            cm_buf_add_char(&out, '\n');
        }
    }
    cm_print(cm_buf_str(&out));
}

static int list_missing(const cm_arguments *args) {
    CM_SCOPED(cm_setup) setup = {0};
    CM_SCOPED(cm_image_counts) counts = {0};
    cm_error err;
    if (!cm_setup_init(&setup, args, &err))
        return cm_exit_with(&err);
    CM_AUTO(cm_queue) queue = cm_queue_from_flags(args, setup.settings.store, &err);
    if (!queue || !cm_count_missing_images(queue, &setup.settings, &counts, &err))
        return cm_exit_with(&err);
    print_images(&counts, cm_flag_is_set(args, &cm_flag_json));
    return CM_EXIT_DONE;
}

const cm_command cm_command_symbols_missing = {
    .name = "symbols missing",
    .summary = "List the absent images by the number of crashes that they hold up.",
    .flags = (const cm_flag *const[]){CM_KAFKA_FLAGS, CM_STORE_FLAGS, &cm_flag_rules, &cm_flag_json,
                                      NULL},
    .run = list_missing,
};
