// WinDbg's and cdb's stacks: the k commands, ~*k and !analyze -v, alone or within a session.
#include "report/text/lines.h"
#include "report/text/windbg_parameters.h"
#include "report/text/windbg_row.h"

// A session may show several stacks. The one that is closest to the fault counts.
enum { BY_NAME = 1, BY_ROW, BY_COLUMNS, BY_THREAD, BY_CONTEXT, BY_ANALYSIS };
enum { MOST_PREFIX_WORDS = 12 };

typedef struct {
    cm_draft draft;
    cm_windbg_row first, last;
    cm_windbg_parameters parameters;
    uint64_t return_address;
    bool is_closed, has_return_address, is_faulting;
} reader;

static bool is_column_title(cm_str line) {
    return cm_str_ends(line, "Call Site") ||
           (cm_str_holds(line, "ChildEBP") && cm_str_holds(line, "RetAddr"));
}

// ".  0  Id: 1a2c.1b30 Suspend: 1 Teb: …"
static bool is_thread_title(cm_str line) {
    return cm_str_holds(line, " Id: ") && cm_str_holds(line, " Suspend: ");
}

static void read_thread_title(reader *from, cm_str line) {
    bool is_faulting = cm_str_eat(&line, "#"), is_current = cm_str_eat(&line, ".");
    size_t index = cm_draft_add_thread(&from->draft, cm_str_next_word(&line), (cm_str){0});
    if (is_faulting || (is_current && !from->is_faulting))
        from->draft.crash->crashed = index;
    from->is_faulting |= is_faulting;
    from->is_closed = from->has_return_address = false;
}

static void read_row(reader *from, cm_windbg_row row) {
    cm_draft *draft = &from->draft;
    // A stack that starts further down is only a part, and gives way to a whole one.
    if (draft->threads.count == 1 && from->first.number && row.has_number && !row.number) {
        draft->frames.count = from->parameters.of_calls.count = 0;
        from->is_closed = from->has_return_address = false;
    }
    if (!cm_draft_frame_count(draft)) {
        from->first = row;
    } else if (!row.has_number &&
               (from->first.has_number || row.has_columns != from->first.has_columns)) {
        return; // Other output that looks like a row.
    } else if (row.has_number && from->first.has_number && !from->first.number &&
               row.number <= from->last.number) {
        from->is_closed |= row.number < from->last.number;
        return;
    }
    if (from->is_closed)
        return;
    if (from->has_return_address && !row.frame.has_address) {
        row.frame.address = from->return_address;
        row.frame.has_address = true;
    }
    size_t call = draft->frames.count;
    cm_draft_add_frame(draft, row.frame);
    if (row.has_parameters && call < draft->frames.count)
        cm_windbg_parameters_open(&from->parameters, call, row.parameters);
    from->last = row;
    if (!row.frame.is_inline) {
        from->return_address = row.return_address;
        from->has_return_address = row.has_return_address;
    }
}

// A prompt, another stack's columns, or the next "LABEL:" of an analysis.
static bool ends_stack(cm_str line) {
    cm_str rest = line, word = cm_str_next_word(&rest);
    bool is_label = cm_str_ends(word, ":") && cm_str_holds(word, "_") && !cm_str_holds(word, "!");
    return is_label || is_column_title(line) || cm_str_is(word, "kd>") ||
           cm_str_starts(rest, "kd>") || (cm_is_digit(word.data[0]) && cm_str_ends(word, ">"));
}

static void read_stacks(reader *from, cm_lines lines) {
    bool has_threads = lines.rank == BY_THREAD;
    lines.rest = lines.from_clue;
    for (cm_str line; !cm_draft_is_past_limit(&from->draft) && cm_lines_next(&lines, &line);) {
        cm_windbg_row row;
        cm_draft_frame *last = cm_draft_last_frame(&from->draft);
        // A string's text may look like anything, so an open list has the first claim on a line.
        if (last && from->parameters.is_open && cm_windbg_is_parameter(line)) {
            cm_windbg_take_source(&line, &last->name);
            cm_windbg_parameters_add(&from->parameters, line);
            continue;
        }
        from->parameters.is_open = false;
        if (is_thread_title(line) && has_threads)
            read_thread_title(from, line);
        else if (cm_windbg_parse_row(line, &row))
            read_row(from, row);
        else if (last && ends_stack(line))
            from->is_closed = true;
        else if (last && !from->is_closed && cm_str_holds(line, ")+0x")) // The end of kP's row.
            cm_windbg_take_source(&line, &last->name);
    }
}

// lm's "00007ff6`c8ab0000 00007ff6`c8ab8000   viewer   (deferred)"
static void read_module(cm_draft *draft, cm_str line) {
    cm_listed_image image = {.has_base = true};
    uint64_t end;
    if (!cm_str_ends(line, "(deferred)") && !cm_str_holds(line, " symbols)"))
        return;
    if (!cm_windbg_parse_address(cm_str_next_word(&line), &image.base) ||
        !cm_windbg_parse_address(cm_str_next_word(&line), &end) || end <= image.base)
        return;
    image.size = end - image.base;
    image.path = cm_str_next_word(&line);
    cm_draft_add_image(draft, image);
}

// "DRIVER_IRQL_NOT_LESS_OR_EQUAL (d1)"
static bool is_bug_check(cm_str line) {
    cm_str name = cm_str_next_word(&line);
    for (size_t i = 0; i < name.size; i++)
        if (cm_lower(name.data[i]) == name.data[i] && name.data[i] != '_')
            return false;
    return cm_str_holds(name, "_") && cm_str_eat(&line, "(") &&
           cm_line_take_hex(&line, &(uint64_t){0}) && cm_str_is(line, ")");
}

static void read_remark(cm_draft *draft, cm_str line, bool before_stack) {
    cm_crash *crash = draft->crash;
    cm_str value;
    if (cm_line_after(line, "ExceptionCode: ", &value)) {
        cm_str code = cm_str_next_word(&value), name = {0};
        cm_line_take_group(&value, "(", &name);
        if (before_stack || !crash->reason.size)
            crash->reason = cm_draft_pair(draft, name, code);
    } else if (cm_str_holds(line, " - code ") && cm_line_after(line, "): ", &value)) {
        cm_str name = cm_str_cut(&value, " - code ");
        if (before_stack || !crash->reason.size) {
            crash->reason = cm_draft_pair(draft, name, cm_str_next_word(&value));
            draft->distinguishing_text = line;
        }
    } else if (is_bug_check(line) ||
               (cm_str_starts(line, "Breakpoint ") && cm_str_ends(line, " hit"))) {
        crash->reason = cm_str_or(crash->reason, line);
    } else if (cm_str_starts(line, "Attempt to ") && cm_line_after(line, " address ", &value)) {
        crash->has_fault_address = cm_windbg_parse_address(value, &crash->fault_address);
        cm_draft_add_message(draft, line);
    } else if (cm_str_eat(&line, "EXCEPTION_CODE: (NTSTATUS) 0x")) {
        crash->reason = cm_str_or(crash->reason, cm_str_next_word(&line));
        draft->overflowed_stack |= cm_str_is(crash->reason, "c00000fd");
    } else if (cm_str_eat(&line, "READ_ADDRESS:") || cm_str_eat(&line, "WRITE_ADDRESS:")) {
        crash->has_fault_address |=
            cm_windbg_parse_address(cm_str_next_word(&line), &crash->fault_address);
    } else if (cm_str_eat(&line, "PROCESS_NAME:")) {
        cm_draft_add_tag(draft, "app", cm_str_trim(line));
    } else if (cm_str_eat(&line, "Debug session time:")) {
        cm_draft_set_time(draft, line);
    } else if (cm_str_holds(line, "ChildEBP")) {
        crash->arch = cm_str_of("x86");
    } else {
        read_module(draft, line);
    }
}

static int rank_of_row(cm_str line, size_t *column) {
    if (!cm_str_holds(line, "!") && !cm_str_holds(line, "0x"))
        return 0;
    cm_str rest = line;
    for (int words = 0; words < MOST_PREFIX_WORDS && rest.size; words++) {
        cm_windbg_row row;
        *column = line.size - rest.size;
        if (cm_windbg_parse_row(rest, &row))
            return row.has_columns ? BY_ROW
                   : !row.frame.name.function.size || cm_str_holds(row.frame.name.function, " ") ? 0
                   : row.has_number && !row.number && !words ? BY_ROW
                                                             : BY_NAME;
        cm_str_next_word(&rest);
    }
    return 0;
}

// Where the line starts, counting a mark and a number that stand before `column`.
static size_t widen(cm_str line, size_t column, bool over_number) {
    cm_str before = cm_str_trim(cm_str_head(line, column));
    while (over_number && before.size && cm_is_digit(before.data[before.size - 1]))
        before.size--;
    before = cm_str_trim(before);
    return before.size - (cm_str_ends(before, "#") || (over_number && cm_str_ends(before, ".")));
}

static int clue(cm_str line, size_t *column) {
    static const char *const columns[] = {"Child-SP", "ChildEBP",  "RetAddr",
                                          "Memory",   "Call Site", NULL};
    if ((*column = cm_str_find(line, "STACK_TEXT:")) < line.size)
        return BY_ANALYSIS;
    if ((*column = cm_str_find(line, "*** Stack trace for last set context")) < line.size)
        return BY_CONTEXT;
    if (is_thread_title(line)) {
        *column = widen(line, cm_str_find(line, " Id: "), true);
        return BY_THREAD;
    }
    if (!is_column_title(line))
        return rank_of_row(line, column);
    *column = widen(line, cm_line_find_any(line, columns), false);
    return BY_COLUMNS;
}

static bool read_windbg(cm_report_reader *shared, cm_str bytes, cm_arena *arena, cm_crash *crash,
                        cm_error *err) {
    reader from = {.draft = cm_draft_start(shared, arena, crash, CM_DIALECT_TOOL)};
    cm_lines lines = cm_lines_open(bytes, clue, arena);
    crash->os = cm_str_of("Windows");
    read_stacks(&from, lines);
    for (cm_str line; !cm_draft_is_past_limit(&from.draft) && cm_lines_next(&lines, &line);)
        read_remark(&from.draft, line, lines.rest.size >= lines.from_clue.size);
    bool ok = cm_draft_finish(&from.draft, err);
    if (ok)
        cm_windbg_parameters_finish(&from.parameters, &from.draft);
    cm_windbg_parameters_deinit(&from.parameters);
    cm_draft_deinit(&from.draft);
    return ok;
}

static bool probe(cm_str bytes) { return cm_lines_probe(bytes, clue); }

const cm_report_format cm_format_windbg = {probe, read_windbg};
