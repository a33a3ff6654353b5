// Breakpad's text symbol files.
#include "base/pasted.h"
#include "base/text.h"
#include "convert/conversion.h"
#include "convert/inline_list.h"
#include "convert/unwind/readers.h"

// A PUBLIC record has no size. It lasts until the next thing starts; the last one lasts this long.
enum { LAST_PUBLIC_SIZE = 64 * 1024, MOST_LINES_BEFORE_MODULE = 8 };

typedef struct {
    uint64_t start, size;
    cm_position position;
} line_record;

typedef struct {
    uint64_t start;
    bool is_function;
} boundary;

typedef struct {
    cm_conversion *conversion;
    cm_builder *builder;
    cm_intmap files, origins;
    uint32_t function;
    CM_VEC(line_record) lines; // The function's.
    cm_inline_list calls;
    CM_VEC(boundary) boundaries;
} reader;

static bool take_hex(cm_str *rest, uint64_t *value) {
    return cm_str_to_hex(cm_str_next_word(rest), value);
}

static bool take_decimal(cm_str *rest, uint64_t *value) {
    cm_str word = cm_str_next_word(rest);
    if (!cm_str_eat(&word, "-"))
        return cm_str_to_decimal(word, value);
    // Some dumpers write -1 for "unknown".
    bool ok = cm_str_to_decimal(word, value);
    *value = UINT64_MAX;
    return ok;
}

static bool take_multiple_flag(cm_str *rest) {
    cm_str ahead = *rest;
    if (!cm_str_is_nocase(cm_str_next_word(&ahead), "m"))
        return false;
    *rest = ahead;
    return true;
}

static cm_position position_of(const reader *from, uint64_t file, uint64_t line) {
    return (cm_position){cm_intmap_get(&from->files, file), line > INT32_MAX ? 0 : (uint32_t)line};
}

static uint32_t name_of(reader *from, cm_str name) {
    bool is_placeholder = cm_str_is(name, "<name omitted>") || cm_str_starts(name, "<unknown");
    return is_placeholder ? 0 : cm_conversion_name(from->conversion, name);
}

static int compare_lines(const void *left, const void *right) {
    const line_record *a = left, *b = right;
    return a->start != b->start ? CM_COMPARE(a->start, b->start) : CM_COMPARE(a->size, b->size);
}

static void end_function(reader *from) {
    if (from->lines.count) {
        CM_VEC_SORT(&from->lines, compare_lines);
        uint64_t end = from->lines.items[0].start;
        cm_builder_begin_lines(from->builder, from->function, end);
        for (size_t i = 0; i < from->lines.count; i++) {
            const line_record *line = &from->lines.items[i];
            if (line->start > end)
                cm_builder_add_line(from->builder, end, (cm_position){0});
            cm_builder_add_line(from->builder, line->start, line->position);
            end = line->start + line->size;
        }
        cm_builder_end_lines(from->builder, end);
    }
    cm_inline_list_flush(&from->calls, from->builder, from->function);
    from->lines.count = from->function = 0;
}

static bool read_file(reader *from, cm_str rest) {
    uint64_t number;
    if (!take_decimal(&rest, &number))
        return false;
    *cm_intmap_at(&from->files, number) = cm_string_set_add(&from->builder->files, rest);
    return true;
}

static bool read_origin(reader *from, cm_str rest) {
    uint64_t number, file;
    if (!take_decimal(&rest, &number))
        return false;
    cm_str ahead = rest; // The first version of this record has a file number before the name.
    if (take_decimal(&ahead, &file) && ahead.size)
        rest = ahead;
    uint32_t name = name_of(from, rest);
    *cm_intmap_at(&from->origins, number) = name;
    return true;
}

static bool read_info(reader *from, cm_str rest) {
    if (cm_str_is_nocase(cm_str_next_word(&rest), "CODE_ID"))
        cm_id_parse(cm_str_next_word(&rest), &from->builder->info.code_id);
    return true;
}

static bool read_function(reader *from, cm_str rest) {
    end_function(from);
    cm_scope scope = {.ambiguous = take_multiple_flag(&rest)};
    uint64_t start, size, parameter_size;
    if (!take_hex(&rest, &start) || !take_hex(&rest, &size) || !take_hex(&rest, &parameter_size))
        return false;
    scope.name = name_of(from, rest);
    scope.may_be_alias = !scope.name;
    scope.unit = (uint32_t)from->builder->scopes.count + 1;
    from->function = cm_builder_add_scope(from->builder, scope);
    cm_builder_add_range(from->builder, scope.unit, start, CM_MAX(size, 1));
    CM_VEC_PUSH(&from->boundaries, (boundary){start, true});
    return true;
}

static size_t count_words(cm_str rest) {
    size_t count = 0;
    while (cm_str_next_word(&rest).size)
        count++;
    return count;
}

static bool read_inline(reader *from, cm_str rest) {
    bool has_file = count_words(rest) % 2 == 0; // The first version of this record has none.
    uint64_t depth, line, file = UINT64_MAX, origin, start, size;
    if (!take_decimal(&rest, &depth) || !take_decimal(&rest, &line) ||
        (has_file && !take_decimal(&rest, &file)) || !take_decimal(&rest, &origin) ||
        !from->function)
        return false;
    cm_inlined_range range = {.depth = depth,
                              .name = cm_intmap_get(&from->origins, origin),
                              .call = position_of(from, file, line)};
    do {
        if (!take_hex(&rest, &start) || !take_hex(&rest, &size))
            return false;
        range.start = start;
        range.end = start + size;
        CM_VEC_PUSH(&from->calls, range);
    } while (rest.size);
    return true;
}

static bool read_line(reader *from, cm_str rest) {
    uint64_t start, size, line, file;
    if (!take_hex(&rest, &start) || !take_hex(&rest, &size) || !take_decimal(&rest, &line) ||
        !take_decimal(&rest, &file) || !from->function)
        return false;
    if (size)
        CM_VEC_PUSH(&from->lines, (line_record){start, size, position_of(from, file, line)});
    return true;
}

static bool read_public(reader *from, cm_str rest) {
    cm_symbol symbol = {.ambiguous = take_multiple_flag(&rest), .may_be_alias = true};
    uint64_t parameter_size;
    if (!take_hex(&rest, &symbol.start) || !take_hex(&rest, &parameter_size))
        return false;
    symbol.name = name_of(from, rest);
    cm_builder_add_symbol(from->builder, symbol);
    CM_VEC_PUSH(&from->boundaries, (boundary){symbol.start, false});
    return true;
}

typedef struct {
    const char *keyword;
    bool (*read)(reader *from, cm_str rest); // NULL for one that is read elsewhere.
    bool is_table;            // Other records refer to it, and it may stand after them.
    size_t words_before_name; // 0 for one that has no name and no path.
} record_kind;

static const record_kind *kind_of(cm_str keyword) {
    static const record_kind kinds[] = {
        {"STACK", NULL, false, 0},         {"INLINE", read_inline, false, 0},
        {"FUNC", read_function, false, 4}, {"PUBLIC", read_public, false, 3},
        {"FILE", read_file, true, 2},      {"INLINE_ORIGIN", read_origin, true, 2},
        {"INFO", read_info, true, 3},      {"MODULE", NULL, false, 4},
    };
    for (size_t i = 0; i < CM_COUNT(kinds); i++)
        if (cm_str_is_nocase(keyword, kinds[i].keyword))
            return &kinds[i];
    return NULL;
}

static bool read_record(reader *from, cm_str line, bool tables, cm_error *err) {
    cm_str rest = line, keyword = cm_str_next_word(&rest);
    uint64_t address;
    if (cm_str_to_hex(keyword, &address))
        return tables || read_line(from, line) ||
               cm_fail(err, CM_MALFORMED, "expected 'address size line file' after a FUNC record");
    const record_kind *kind = kind_of(keyword);
    if (kind && kind->read && kind->is_table == tables && !kind->read(from, rest))
        return cm_fail(err, CM_MALFORMED, "malformed %s record", kind->keyword);
    if (cm_str_is_nocase(keyword, "MODULE"))
        return cm_fail(err, CM_MALFORMED, "a second MODULE record; a file holds one module");
    if (!kind && keyword.size && !tables)
        cm_conversion_note(from->conversion, "lines of an unknown kind were skipped");
    return true;
}

// How many words start the line before its name or path, if it has one.
static size_t count_fields(cm_str line) {
    const record_kind *kind = kind_of(cm_str_next_word(&line));
    return kind && kind->words_before_name ? kind->words_before_name + take_multiple_flag(&line)
                                           : SIZE_MAX;
}

// A path may really hold such a mark, and a lambda's name holds a path, so there it is only noted.
static bool check_marks(cm_conversion *conversion, cm_str text, cm_error *err) {
    size_t number = 0;
    for (cm_str line; cm_str_next_line(&text, &line);) {
        number++;
        const char *mark = cm_pasted_mark(line);
        if (!mark)
            continue;
        cm_str name = line;
        for (size_t left = count_fields(line); left && name.size; left--)
            cm_str_next_word(&name);
        if (!cm_pasted_only_within(name) ||
            cm_pasted_mark(cm_str_head(line, (size_t)(name.data - line.data))))
            return cm_fail(err, CM_MALFORMED, "line %zu has %s; " CM_PASTED_FIX, number, mark);
        cm_conversion_note(conversion, "a name or a path has %s", mark);
    }
    return true;
}

static bool read_records(reader *from, cm_str text, size_t line_number, bool tables,
                         cm_error *err) {
    for (cm_str line; cm_str_next_line(&text, &line);) {
        line_number++;
        if (!read_record(from, line, tables, err))
            return cm_fail_in(err, "line %zu", line_number);
    }
    end_function(from);
    return true;
}

static int compare_boundaries(const void *left, const void *right) {
    return CM_COMPARE(((const boundary *)left)->start, ((const boundary *)right)->start);
}

static void size_publics(reader *from) {
    CM_VEC_SORT(&from->boundaries, compare_boundaries);
    CM_SCOPED(cm_intmap) sizes = {0};
    for (size_t first = 0, end = 0, count = from->boundaries.count; first < count; first = end) {
        uint64_t start = from->boundaries.items[first].start;
        bool has_function = false;
        for (; end < count && from->boundaries.items[end].start == start; end++)
            has_function |= from->boundaries.items[end].is_function;
        uint64_t size = end < count ? from->boundaries.items[end].start - start
                                    : CM_MIN(LAST_PUBLIC_SIZE, UINT64_MAX - start);
        // A FUNC record knows where the code ends, so its PUBLIC must not reach past that.
        *cm_intmap_at(&sizes, start) = has_function ? 1 : (uint32_t)CM_MIN(size, UINT32_MAX);
    }
    for (size_t i = 0; i < from->builder->symbols.count; i++) {
        cm_symbol *symbol = &from->builder->symbols.items[i];
        symbol->size = cm_intmap_get(&sizes, symbol->start);
    }
}

// Leaves `text` after the MODULE line, and returns that line's number, or 0.
static size_t find_module(cm_str *text, cm_str *fields) {
    for (size_t number = 1; number <= MOST_LINES_BEFORE_MODULE && cm_str_next_line(text, fields);
         number++) {
        if (!cm_str_is_nocase(cm_str_next_word(fields), "MODULE"))
            continue;
        // Source files start with "module" too: Fortran's, Go's go.mod.
        cm_str rest = *fields;
        cm_str_next_word(&rest);
        cm_str_next_word(&rest);
        if (cm_hex_value((char)(rest.size ? rest.data[0] : ' ')) >= 0)
            return number;
    }
    return 0;
}

static bool read_module(cm_conversion *conversion, cm_str fields, cm_error *err) {
    bool is_for_windows = cm_str_is_nocase(cm_str_next_word(&fields), "windows");
    cm_str arch = cm_str_next_word(&fields), id_text = cm_str_next_word(&fields);
    cm_symmap_info *info = &conversion->builder.info;
    cm_id id;
    if (!cm_id_parse(id_text, &id))
        return cm_fail(err, CM_MALFORMED, "the MODULE id '%.*s' is not hex, or is all zeros",
                       CM_STR_ARG(id_text));
    // Only Windows has ages of eight digits, so elsewhere 40 digits are a build id.
    if ((!is_for_windows && strlen(id.hex) == 40) || !cm_debug_id_from_id(&id, &info->debug_id)) {
        info->code_id = id;
        info->debug_id = cm_debug_id_from_build_id(&id);
    }
    cm_arch known = cm_arch_parse(arch);
    cm_conversion_describe(conversion, fields, known ? cm_str_of(cm_arch_name(known)) : arch);
    return true;
}

static bool probe(cm_str head) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_str text = cm_text_decode(head, &arena), fields;
    if (find_module(&text, &fields))
        return true;
    // Such a file is refused with the cause, and not skipped as some other text.
    text = cm_pasted_clean(cm_text_decode(head, &arena), &arena);
    return find_module(&text, &fields) != 0;
}

static bool read_breakpad(cm_conversion *conversion, cm_error *err) {
    cm_str text = cm_text_decode(conversion->file->bytes, &conversion->arena), fields = {0};
    if (!check_marks(conversion, text, err))
        return false;
    size_t line_number = find_module(&text, &fields);
    reader from = {.conversion = conversion, .builder = &conversion->builder};
    bool ok = read_module(conversion, fields, err) &&
              read_records(&from, text, line_number, true, err) &&
              read_records(&from, text, line_number, false, err);
    if (ok)
        size_publics(&from);
    cm_arch arch = cm_arch_parse(cm_str_of(conversion->builder.info.arch));
    size_t faults = ok ? cm_stack_records_read(text, arch, &conversion->unwind) : 0;
    if (faults)
        cm_conversion_note(conversion, "%zu STACK records could not be read in full", faults);
    cm_intmap_deinit(&from.files);
    cm_intmap_deinit(&from.origins);
    free(from.calls.items);
    free(from.lines.items);
    free(from.boundaries.items);
    return ok && cm_conversion_emit(conversion, err);
}

const cm_debug_format cm_format_breakpad = {probe, read_breakpad};
