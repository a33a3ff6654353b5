#include "report/text/kernel_row.h"

enum { ADDRESS_DIGITS = 8 };

static const char *const pc_labels[] = {
    "RIP: ", "EIP: ",    "EIP is at ", "IP: ",      "PC is at ", "pc is at ",
    "PC: ",  "pc : ",    "epc : ",     "epc   : ",  "NIP ",      "Krnl PSW : ",
    "ERA: ", "era   : ", "TPC: <",     "IAOQ[0]: ", "ERET: ",    NULL};

cm_str cm_kernel_find_symbol(cm_str line) {
    size_t start = cm_str_find(line, "+0x");
    cm_str rest = cm_str_skip(line, start + 1);
    uint64_t number;
    if (!cm_line_take_hex(&rest, &number) || !cm_str_eat(&rest, "/") ||
        !cm_line_take_hex(&rest, &number))
        return (cm_str){0};
    while (start && !cm_is_one_of(line.data[start - 1], " \t:(<]"))
        start--;
    return cm_str_skip(cm_str_head(line, line.size - rest.size), start);
}

cm_str cm_kernel_without_stamp(cm_str line) {
    for (;; line = cm_str_trim_start(line)) {
        if (cm_str_starts(line, "<") && line.size > 1 && cm_is_digit(line.data[1]))
            cm_str_cut(&line, ">");
        else if (cm_str_starts(line, "[") && !cm_str_starts(line, "[<") &&
                 cm_str_find(line, "]") + 1 < line.size)
            cm_str_cut(&line, "]");
        else if (!cm_str_eat(&line, "kernel:"))
            return line;
    }
}

// Takes what may stand before a frame's name: "[<ffffffff810a7c71>] ? ", "<IRQ>" or "(".
static void take_marks(cm_str *rest, cm_draft_frame *frame) {
    for (cm_str after;; *rest = cm_str_trim_start(*rest)) {
        after = *rest;
        cm_str word = cm_str_next_word(&after);
        if (cm_str_starts(word, "?") || cm_str_starts(word, "([<")) { // The second is s390's way.
            frame->trust = CM_TRUST_SCAN;
            *rest = cm_str_skip(*rest, 1);
        } else if (cm_str_eat(rest, "[<")) {
            frame->has_address = cm_line_take_hex(rest, &frame->address) && frame->address;
            cm_str_cut(rest, "]");
        } else if (cm_str_starts(word, "<")) {
            cm_str_cut(rest, ">");
        } else if (after.size && word.size >= ADDRESS_DIGITS &&
                   cm_str_to_hex(word, &(uint64_t){0})) {
            *rest = after;
        } else if (!cm_str_eat(rest, "(")) {
            return;
        }
    }
}

// What may follow the name: "[module]", and from decode_stacktrace.sh "fs/a.c:12" or "[inline]".
static void parse_tail(cm_str rest, cm_draft_frame *frame) {
    for (cm_str word; (word = cm_str_next_word(&rest)).size;) {
        if (cm_str_is(word, "[inline]"))
            frame->is_inline = true;
        else if (cm_str_is(word, "(unreliable)"))
            frame->trust = CM_TRUST_SCAN;
        else if (cm_str_eat(&word, "["))
            frame->image = cm_str_cut(&word, "]");
        else
            cm_line_to_source(cm_str_trim_end(cm_str_skip(word, word.data[0] == '('), ")"),
                              &frame->name.file, &frame->name.line);
    }
}

static bool parse_frame(cm_str rest, cm_draft_frame *frame) {
    take_marks(&rest, frame);
    cm_str symbol = cm_kernel_find_symbol(rest);
    if (symbol.size && symbol.data != rest.data)
        return false;
    cm_str name = symbol.size ? symbol : cm_str_next_word(&rest);
    parse_tail(cm_str_skip(rest, symbol.size), frame);
    if (cm_str_starts(name, "0x") && !symbol.size)
        return cm_row_take_address(&name, frame) && (!rest.size || frame->trust == CM_TRUST_SCAN);
    cm_str_eat(&name, "."); // Big-endian ppc64 has one before each function.
    frame->name.function = cm_str_cut(&name, "+");
    return frame->name.function.size &&
           (symbol.size || (frame->name.line && (frame->is_inline || cm_str_starts(rest, "("))));
}

cm_row_fit cm_kernel_parse_row(cm_str text, cm_row *row) {
    cm_str line = cm_kernel_without_stamp(text), caller;
    if (cm_str_is_nocase(line, "Call Trace:"))
        return CM_ROW_SURE;
    for (const char *const *label = pc_labels; *label && !row->frame.exact; label++)
        row->frame.exact = cm_str_eat(&line, *label);
    if (row->frame.exact) // x86 has a segment before the name, and PowerPC an address.
        line = cm_kernel_without_stamp(cm_str_skip(line, cm_str_find(line, ":") == 4 ? 5 : 0));
    else if (cm_line_after(line, " from ", &caller) && cm_kernel_find_symbol(caller).size)
        line = caller; // 32-bit ARM: "callee from caller+0x8/0x20".
    if (!parse_frame(line, &row->frame))
        return CM_ROW_NONE;
    bool is_marked = row->frame.exact || cm_str_starts_any(text, CM_TEXTS("[", "? ", "kernel:"));
    return is_marked && cm_kernel_find_symbol(line).size ? CM_ROW_SURE : CM_ROW_MAYBE;
}
