// WinDbg's and cdb's stacks: the k commands, ~*k and !analyze -v, alone or within a session.
#include "report/text/listing.h"
#include "report/text/windbg_row.h"

// A session may show several stacks. The one that is closest to the fault counts.
enum { BY_NAME = 1, BY_ROW, BY_COLUMNS, BY_THREAD, BY_CONTEXT, BY_ANALYSIS };
// Without symbols, WinDbg counts from the nearest export, however far away that is.
enum { FURTHEST_FROM_NAME = 0x10000, FURTHEST_FROM_EXPORT = 0x400, LONGEST_MODULE = 64 };

typedef struct {
    cm_listing *in;
    cm_string_map export_marks;
    cm_windbg_row first;
    cm_buf parameters; // Of the last row.
    uint64_t return_address;
    bool is_closed, awaits_parameters, has_return_address, is_faulting;
} reader;

static bool is_column_title(cm_str line) {
    return cm_str_ends(line, "Call Site") ||
           (cm_str_holds(line, "ChildEBP") && cm_str_holds(line, "RetAddr"));
}

// ".  0  Id: 1a2c.1b30 Suspend: 1 Teb: …"
static bool is_thread_title(cm_str line) {
    return cm_str_holds(line, " Id: ") && cm_str_holds(line, " Suspend: ");
}

// Rows with no columns are sure only where they cannot be prose, or another tool's.
static cm_row_fit parse_row(cm_str text, cm_row *row) {
    cm_windbg_row own;
    if (!cm_windbg_parse_row(text, &own))
        return CM_ROW_NONE;
    *row = (cm_row){own.frame, own.number, own.has_number};
    cm_str name = own.frame.name.function;
    if (own.has_columns)
        return CM_ROW_SURE;
    if (!name.size || cm_str_holds_any(name, CM_TEXTS(" ", "+")))
        return CM_ROW_NONE;
    bool is_sure = own.distance || cm_str_holds(name, "::") || (own.has_number && !own.number);
    return is_sure && !own.has_parameters && !cm_str_holds(own.frame.image, ".") ? CM_ROW_SURE
                                                                                 : CM_ROW_MAYBE;
}

// Set if WinDbg has only the module's exports. It spells the file "a-b.dll" as the module "a_b".
static uint32_t *export_mark(reader *from, cm_str module) {
    char key[LONGEST_MODULE];
    size_t size = 0;
    for (size_t i = 0; i < module.size && size < sizeof key; i++)
        if (cm_is_letter(module.data[i]) || cm_is_digit(module.data[i]))
            key[size++] = cm_lower(module.data[i]);
    return cm_string_map_at(&from->export_marks, (cm_str){key, size});
}

static void note_exports(reader *from, cm_str line, const cm_windbg_row *row, cm_str line_before) {
    cm_str value;
    if (cm_line_after(line, "export symbols for ", &value)) {
        value = cm_str_base_name(value);
        *export_mark(from, cm_str_head(value, cm_str_find_last(value, "."))) = true;
    } else if (cm_str_holds(line, "(export symbols)")) {
        value = cm_str_trim(cm_str_head(line, cm_str_find(line, "(export symbols)")));
        *export_mark(from, cm_str_skip(value, cm_str_find_last(value, " "))) = true;
    } else if (row->distance >= FURTHEST_FROM_EXPORT && !row->frame.name.line &&
               (row->distance >= FURTHEST_FROM_NAME ||
                cm_str_holds(line_before, "Stack unwind information not available") ||
                cm_str_starts_any(row->frame.name.function,
                                  CM_TEXTS("Ordinal", "DllCanUnloadNow", "DllGetClassObject",
                                           "DllRegisterServer", "DllUnregisterServer")))) {
        *export_mark(from, row->frame.image) = true;
    }
}

static void read_thread_title(reader *from, cm_str line) {
    bool is_faulting = cm_str_eat(&line, "#"), is_current = cm_str_eat(&line, ".");
    size_t index = cm_listing_add_thread(from->in, cm_str_next_word(&line), (cm_str){0});
    if (is_faulting || (is_current && !from->is_faulting))
        from->in->draft.crash->crashed = index;
    from->is_faulting |= is_faulting;
    from->is_closed = from->has_return_address = false;
}

static void read_row(reader *from, cm_windbg_row row) {
    cm_listing *in = from->in;
    cm_draft *draft = &in->draft;
    // A stack that starts further down is only a part, and gives way to a whole one.
    if (draft->threads.count == 1 && from->first.number && row.has_number && !row.number) {
        cm_draft_keep_frames(draft, in->next_number = 0);
        from->is_closed = from->has_return_address = false;
    }
    if (!cm_draft_frame_count(draft)) {
        from->first = row;
    } else if (!row.has_number &&
               (from->first.has_number || from->first.has_columns > row.has_columns)) {
        return; // Other output that looks like a row.
    } else if (row.has_number && from->first.has_number && row.number < in->next_number) {
        from->is_closed |= row.number + 1 < in->next_number;
        return;
    }
    if (from->is_closed)
        return;
    bool is_next = row.has_number ? row.number == in->next_number : in->unread_lines == 1;
    from->has_return_address &= is_next;
    if (from->has_return_address && !row.frame.has_address) {
        row.frame.address = from->return_address;
        row.frame.has_address = true;
    }
    if (row.distance >= FURTHEST_FROM_EXPORT && !row.frame.name.line &&
        *export_mark(from, row.frame.image))
        row.frame.name.function.size = 0;
    in->row = (cm_row){row.frame, row.number, row.has_number};
    cm_listing_add_row(in);
    if (row.has_parameters)
        cm_windbg_add_parameters(&from->parameters, row.parameters);
    from->awaits_parameters = row.has_parameters && !cm_str_trim(row.parameters).size;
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

static void close_parameters(reader *from) {
    cm_draft *draft = &from->in->draft;
    if (from->parameters.size && cm_draft_last_frame(draft) &&
        !CM_VEC_LAST(&draft->threads).thread.truncated)
        cm_draft_last_frame(draft)->parameters =
            cm_arena_copy(draft->arena, cm_buf_str(&from->parameters));
    from->parameters.size = from->awaits_parameters = false;
}

static void read_stack_line(reader *from, cm_str line, bool has_threads) {
    cm_windbg_row row;
    cm_draft_frame *last = cm_draft_last_frame(&from->in->draft);
    // A string's text may look like anything, so an open list has the first claim on a line.
    if (last && from->awaits_parameters && cm_str_find(line, " = ") < cm_str_find(line, "!")) {
        cm_windbg_take_source(&line, &last->name);
        from->awaits_parameters = cm_windbg_add_parameter_line(&from->parameters, line);
        cm_listing_skip(from->in);
        return;
    }
    close_parameters(from);
    if (is_thread_title(line) && has_threads)
        read_thread_title(from, line);
    else if (cm_windbg_parse_row(line, &row))
        read_row(from, row);
    else if (last && ends_stack(line))
        from->is_closed = true;
    else if (is_column_title(line))
        cm_listing_expect_row(from->in);
    else if (cm_str_starts_any(line, CM_TEXTS("WARNING: ", "*** ", "Unable to load image")))
        cm_listing_skip(from->in);
    else if (last && !from->is_closed && cm_str_holds(line, ")+0x")) // The end of kP's row.
        cm_windbg_take_source(&line, &last->name);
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

static int rank_of(cm_str line, const cm_windbg_row *row, cm_row_fit fit) {
    if (cm_str_starts(line, "STACK_TEXT:"))
        return BY_ANALYSIS;
    if (cm_str_starts(line, "*** Stack trace for last set context"))
        return BY_CONTEXT;
    if (is_thread_title(line) || is_column_title(line))
        return is_thread_title(line) ? BY_THREAD : BY_COLUMNS;
    return !fit ? 0 : row->has_columns || (row->has_number && !row->number) ? BY_ROW : BY_NAME;
}

static void read_windbg(cm_listing *in) {
    reader from = {.in = in};
    const cm_str text = in->rest;
    size_t start = 0; // How much is left after the line that starts the stacks.
    int best = 0;
    for (cm_str before = {0}; cm_listing_next(in); before = in->line) {
        cm_windbg_row row;
        bool is_row = cm_windbg_parse_row(in->line, &row);
        int rank = rank_of(in->line, &row, is_row ? in->fit : CM_ROW_NONE);
        start = rank > best ? in->rest.size : start;
        best = CM_MAX(best, rank);
        note_exports(&from, in->line, &row, before);
    }
    for (in->rest = text; cm_listing_next(in);) {
        if (in->rest.size <= start)
            read_stack_line(&from, in->line, best == BY_THREAD);
        read_remark(&in->draft, in->line, in->rest.size > start);
    }
    in->draft.crash->os = cm_str_of("Windows");
    in->is_declined = in->draft.frames.count < (best > BY_NAME ? 1U : 2U);
    close_parameters(&from);
    cm_buf_deinit(&from.parameters);
    cm_string_map_deinit(&from.export_marks);
}

// A session may stop again at one exception, or analyse the crash that it has shown.
static bool continues(cm_str before, cm_str line) {
    if (cm_str_holds(line, " Analysis  "))
        return !cm_str_holds(cm_line_head(before), " Analysis  ");
    return cm_str_holds_any(line, CM_TEXTS("! second chance !", "Last event: ")) &&
           !cm_str_holds(cm_line_head(before), "! second chance !");
}

const cm_text_format cm_text_windbg = {
    .name = "WinDbg",
    .row_signs = CM_TEXTS("!", "+0x"),
    .parse_row = parse_row,
    .openings = CM_TEXTS("Windows Debugger Version", "Loading Dump File", " - code ",
                         "Bugcheck Analysis  ", "Exception Analysis  "),
    .continues = continues,
    .read = read_windbg,
};
