#include "report/text/android.h"
#include "report/text/row.h"

cm_draft_frame cm_android_frame(uint64_t pc, cm_str path, cm_str build_id) {
    if (!path.size || cm_str_is(path, "<unknown>"))
        return (cm_draft_frame){.address = pc, .has_address = true, .exact = true};
    return (cm_draft_frame){
        .image = path, .image_id = build_id, .offset = pc, .has_offset = true, .exact = true};
}

void cm_android_name_library(cm_arena *arena, cm_draft_frame *frame) {
    size_t mark = cm_str_find_last(frame->image, "!");
    if (mark == frame->image.size)
        return;
    frame->image = cm_arena_copy(arena, frame->image);
    ((char *)frame->image.data)[mark] = '/';
}

void cm_android_add_cause(cm_draft *draft, cm_str cause) {
    cm_draft_add_message(draft, cause);
    draft->overflowed_stack |= cm_str_holds(cause, "stack overflow");
}

// Without the word "pc", only this tells the row from those of other tools.
static bool starts_with_mapping(cm_str text) {
    cm_str word = cm_str_next_word(&text);
    return !cm_str_holds(word, "+0x") &&
           (cm_str_ends(word, ".so") ||
            cm_str_starts_any(word, CM_TEXTS("/data/", "/system", "/apex/", "/vendor/", "/product/",
                                             "/mnt/", "/memfd:", "/dev/", "<unknown>", "<anonymous",
                                             "[anon:", "[vdso]")));
}

// "(offset 0x8000) (draw(int)+12)", or Crashlytics' "(draw(int) [view.cc:3])".
static void parse_function(cm_str text, cm_draft_frame *frame) {
    while (cm_str_starts_any(text, CM_TEXTS("(deleted)", "(offset 0x"))) {
        cm_str_cut(&text, ")");
        text = cm_str_trim(text);
    }
    if (!cm_str_eat(&text, "(") || !cm_str_ends(text, ")"))
        return;
    text.size--;
    cm_row_cut_source(&text, "[]", frame);
    cm_row_cut_offset(&text, &(uint64_t){0}); // The unwinder has checked the function's size.
    frame->name.function = text;
}

// "#01 pc 00001650  /data/app/x/base.apk!libone.so (draw(int)+12) (BuildId: 0a1b)". ndk-stack
// leaves out "pc", and the Play Console may leave out its value too.
cm_row_fit cm_android_parse_row(cm_str text, cm_row *row) {
    cm_str build_id = {0};
    uint64_t pc = 0;
    if (!cm_str_eat(&text, "native: "))
        cm_str_eat(&text, "Stack frame ");
    bool has_two_digits = text.size > 2 && cm_is_digit(text.data[2]);
    if (!cm_row_take_number(&text, "#", "", row))
        return CM_ROW_NONE;
    bool is_labelled = cm_str_eat(&text, "pc ");
    text = cm_str_trim(text);
    bool has_pc = (is_labelled || cm_str_starts(text, "0x")) && cm_line_take_hex(&text, &pc);
    if (has_pc && text.size && !cm_is_space(text.data[0]))
        return CM_ROW_NONE;
    if (!(is_labelled && has_pc) && !(has_two_digits && starts_with_mapping(text)))
        return CM_ROW_NONE;
    cm_str routine = text; // ndk-stack before r19 adds to the row.
    text = cm_str_head(text, cm_line_find_any(text, CM_TEXTS(": Routine ", ": Unable to ")));
    if (!cm_line_take_group(&text, "(BuildId:", &build_id))
        cm_line_take_group(&text, "(Missing BuildId", &build_id);
    size_t size = cm_str_find(text, " (");
    row->frame = cm_android_frame(pc, cm_str_trim(cm_str_head(text, size)), build_id);
    row->frame.has_offset &= has_pc;
    row->frame.has_address &= has_pc;
    parse_function(cm_str_skip(text, size + 1), &row->frame);
    if (cm_line_after(routine, ": Routine ", &routine) &&
        (cm_row_cut_source_after(&routine, " at ", &row->frame) ||
         cm_row_cut_source_after(&routine, " in ", &row->frame)) &&
        !cm_str_is(routine, "??"))
        row->frame.name.function = routine;
    return CM_ROW_SURE;
}
