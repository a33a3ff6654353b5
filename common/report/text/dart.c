// The stack traces of Dart and Flutter, with names or, from an obfuscated build, with offsets.
#include "report/text/listing.h"

enum { MOST_UNITS = 256 }; // A deferred component is a unit, in a library of its own.

// "#00 abs 7a00002010 unit 2 virt 2010 _kDart…+0x1010", where the unit and "virt" may be absent, or
// "#0 Basket.total (package:shop/basket.dart:12:5)".
static cm_row_fit parse_row(cm_str text, cm_row *row) {
    cm_draft_frame *frame = &row->frame;
    cm_str source, offset;
    if (!cm_row_take_number(&text, "#", "", row))
        return CM_ROW_NONE;
    frame->exact = true; // Dart has moved it into its call.
    if (cm_str_eat(&text, "abs ")) {
        frame->has_offset =
            cm_line_after(text, " virt ", &offset) && cm_line_take_hex(&offset, &frame->offset);
        frame->has_address = cm_line_take_hex(&text, &frame->address);
        return frame->has_address ? CM_ROW_SURE : CM_ROW_NONE;
    }
    if (!cm_line_take_group(&text, "(", &source) || !cm_str_holds(source, ".dart") ||
        cm_str_starts(text, "0x"))
        return CM_ROW_NONE;
    frame->name = (cm_location){.function = text, .file = source};
    cm_line_to_source(source, &frame->name.file, &frame->name.line);
    return CM_ROW_SURE;
}

static size_t unit_of(cm_str line, const char *label) {
    uint64_t unit = 1;
    if (cm_line_after(line, label, &line))
        cm_str_to_decimal(cm_line_take_digits(&line), &unit);
    return unit < MOST_UNITS ? unit : 0;
}

static void read_dart(cm_listing *in) {
    cm_listed_image units[MOST_UNITS] = {0};
    cm_draft *draft = &in->draft;
    draft->crash->dialect = CM_DIALECT_TRACER;
    for (cm_str value, before = {0}; cm_listing_next(in); before = in->line) {
        cm_draft_frame *frame = &in->row.frame;
        size_t number = unit_of(in->line, in->fit ? " unit " : "loading_unit: ");
        cm_listed_image *unit = &units[number];
        if (in->fit && frame->has_address) {
            frame->image = cm_str_of("libapp.so");
            frame->image_id = number ? unit->id : (cm_str){0};
            frame->offset = frame->has_offset ? frame->offset : frame->address - unit->base;
            frame->has_offset |= unit->has_base;
        }
        if (in->fit)
            cm_listing_add_row(in);
        if (cm_line_after(in->line, "build_id: '", &value))
            unit->id = cm_str_cut(&value, "'");
        if (cm_line_after(in->line, "dso_base: ", &value))
            unit->has_base = cm_line_take_hex(&value, &unit->base);
        if (cm_str_starts(in->line, "pid: "))
            draft->distinguishing_text = in->line;
        if (cm_line_after(in->line, "Unhandled Exception: ", &value) ||
            cm_str_ends(before, "Unhandled exception:")) {
            draft->crash->reason = cm_str_of("Unhandled exception");
            cm_draft_add_message(draft, cm_str_ends(before, "exception:") ? in->line : value);
        }
    }
}

const cm_text_format cm_text_dart = {
    .name = "Dart",
    .row_signs = CM_TEXTS(" abs ", ".dart"),
    .parse_row = parse_row,
    .openings = CM_TEXTS("Unhandled Exception: ", "Unhandled exception:", "*** *** ***"),
    .read = read_dart,
};
