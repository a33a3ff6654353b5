// systemd's stack traces, from `coredumpctl info` or the journal.
#include "report/text/listing.h"

// "#0  0x55d0 draw (app + 0x1104)". Older versions print no offset, and "n/a" is no name.
static cm_row_fit parse_row(cm_str text, cm_row *row) {
    cm_draft_frame *frame = &row->frame;
    cm_str module;
    if (!cm_row_take_number(&text, "#", "", row) || !cm_row_take_address(&text, frame) ||
        cm_str_starts(text, "in ") || !cm_line_take_group(&text, "(", &module) || !text.size)
        return CM_ROW_NONE;
    bool has_offset = cm_str_holds(module, " + ") && cm_row_set_image_offset(module, frame);
    frame->image = has_offset ? frame->image : module;
    if (cm_str_is(frame->image, "n/a"))
        frame->image.size = frame->has_offset = 0;
    if (!cm_str_is(text, "n/a"))
        frame->name.function = text;
    return has_offset ? CM_ROW_SURE : CM_ROW_MAYBE;
}

static void read_coredumpctl(cm_listing *in) {
    cm_draft *draft = &in->draft;
    for (cm_str value; cm_listing_next(in);) {
        cm_str line = in->line;
        if (in->fit) {
            cm_listing_add_row(in);
        } else if (cm_line_after(line, "Stack trace of thread ",
                                 &value)) { // The first one crashed.
            cm_listing_add_thread(in, cm_line_take_digits(&value), (cm_str){0});
        } else if (cm_line_after(line, " with build-id", &value) &&
                   cm_line_after(line, "odule ", &line)) {
            cm_str_eat(&value, ":");
            cm_draft_add_image(draft, (cm_listed_image){.path = cm_str_cut(&line, " with build-id"),
                                                        .id = cm_str_trim(value)});
        } else if (cm_str_eat(&line, "Signal: ")) {
            cm_listing_set_signal(in, line);
        } else if (cm_str_eat(&line, "Timestamp: ")) {
            draft->distinguishing_text = cm_str_cut(&line, " (");
        } else if (cm_str_ends(line, "architecture: AMD x86-64")) {
            draft->crash->arch = cm_str_of("x86_64");
        }
    }
}

const cm_text_format cm_text_coredumpctl = {
    .name = "coredumpctl",
    .row_signs = CM_TEXTS(CM_HASH_AND_DIGIT),
    .parse_row = parse_row,
    .openings = CM_TEXTS("PID: ", " dumped core."),
    .is_observer = true,
    .repeats_address_of_inlines = true,
    .read = read_coredumpctl,
};
