#include "convert/unwind/readers.h"

#include "convert/unwind/frame_data.h"
#include "convert/unwind/postfix.h"

enum { WIN_FPO = 0, WIN_FRAME_DATA = 4 };

typedef struct {
    cm_arch arch;
    cm_unwind_builder *builder;
    cm_unwind_rule rule;
    uint64_t at, end;
    cm_arena expressions;
    cm_buf scratch;
    CM_VEC(cm_str) older; // FPO records, which give way to all others.
} reader;

static bool find_meaning(cm_str name, cm_step *meaning, void *context) {
    const reader *from = context;
    if (cm_str_is_nocase(name, ".ra")) // "As it was", which is in the link register.
        name = cm_str_of("lr");
    *meaning = cm_step_value(
        cm_str_is_nocase(name, ".cfa") ? CM_SOURCE_CFA : cm_register_by_name(from->arch, name), 0);
    return meaning->source != CM_NO_REGISTER;
}

static bool assign(reader *from, cm_str name, cm_str text) {
    uint8_t number = cm_register_by_name(from->arch, name);
    cm_step *step = cm_str_is_nocase(name, ".cfa")  ? &from->rule.cfa
                    : cm_str_is_nocase(name, ".ra") ? &from->rule.return_address
                    : number != CM_NO_REGISTER      ? &from->rule.registers[number]
                                                    : NULL;
    if (!step)
        return name.size > 0;
    *step = cm_str_is_nocase(cm_str_trim(text), ".undef")
                ? (cm_step){.kind = CM_STEP_UNDEFINED}
                : cm_postfix_compile(text, find_meaning, from, &from->scratch);
    if (step->expression.size)
        step->expression = cm_arena_copy(&from->expressions, step->expression);
    return step->kind != CM_STEP_NONE;
}

// "NAME: EXPRESSION", any number of times.
static bool read_assignments(reader *from, cm_str rest) {
    bool ok = true;
    while (rest.size) {
        cm_str name = cm_str_next_word(&rest), text = rest;
        for (cm_str ahead = rest; ahead.size && !cm_str_ends(cm_str_next_word(&ahead), ":");)
            rest = ahead;
        ok &= cm_str_ends(name, ":") && assign(from, cm_str_head(name, name.size - 1),
                                               cm_str_head(text, text.size - rest.size));
    }
    return ok;
}

static void advance_to(reader *from, uint64_t address) {
    cm_unwind_builder_add(from->builder, from->at, CM_MIN(address, from->end), &from->rule);
    from->at = CM_MAX(from->at, address);
}

static bool read_cfi(reader *from, cm_str rest) {
    cm_str word = cm_str_next_word(&rest);
    uint64_t address, size;
    if (cm_str_is_nocase(word, "INIT")) {
        advance_to(from, from->end);
        cm_arena_reset(&from->expressions);
        // Dumpers leave out a return address that is still in the link register, or is undefined.
        uint8_t lr = cm_cpu_of(from->arch)->lr;
        from->rule = (cm_unwind_rule){.return_address = lr == CM_NO_REGISTER
                                                            ? (cm_step){.kind = CM_STEP_UNDEFINED}
                                                            : cm_step_value(lr, 0)};
        if (!cm_str_to_hex(cm_str_next_word(&rest), &address) ||
            !cm_str_to_hex(cm_str_next_word(&rest), &size))
            return false;
        from->at = address - (from->arch == CM_ARCH_ARM ? address & 1 : 0);
        from->end = from->at + size;
    } else if (cm_str_to_hex(word, &address)) {
        advance_to(from, address);
    } else {
        return false;
    }
    bool ok = read_assignments(from, rest);
    // No function has set its frame pointer at its first byte, so this came from compact unwind.
    if (cm_str_is_nocase(word, "INIT"))
        from->rule.head.is_for_body = from->rule.cfa.source == cm_cpu_of(from->arch)->fp;
    return ok;
}

static bool read_win(reader *from, cm_str line, bool is_turn_of_older) {
    enum {
        TYPE,
        START,
        SIZE,
        PROLOGUE,
        EPILOGUE,
        PARAMETERS,
        SAVED,
        LOCALS,
        MOST_STACK,
        HAS_PROGRAM,
        FIELD_COUNT
    };
    uint64_t fields[FIELD_COUNT];
    cm_str rest = line;
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (!cm_str_to_hex(cm_str_next_word(&rest), &fields[i]))
            return false;
    if (fields[TYPE] == WIN_FPO && !is_turn_of_older)
        CM_VEC_PUSH(&from->older, line);
    if (fields[TYPE] != (is_turn_of_older ? WIN_FPO : WIN_FRAME_DATA))
        return true;
    cm_frame_data_compile(&(cm_frame_data){(uint32_t)fields[PARAMETERS], (uint32_t)fields[SAVED],
                                           (uint32_t)fields[LOCALS],
                                           .program = fields[HAS_PROGRAM] ? rest : (cm_str){0},
                                           .saves_ebp = cm_str_is(rest, "1")},
                          &from->scratch);
    cm_unwind_builder_add_bytes(from->builder, fields[START], fields[START] + fields[SIZE],
                                cm_buf_str(&from->scratch));
    return from->scratch.size > 0;
}

size_t cm_stack_records_read(cm_str text, cm_arch arch, cm_unwind_builder *builder) {
    reader from = {.arch = arch, .builder = builder};
    size_t faults = 0;
    for (cm_str line; arch && cm_str_next_line(&text, &line);) {
        if (!cm_str_is_nocase(cm_str_next_word(&line), "STACK"))
            continue;
        cm_str kind = cm_str_next_word(&line);
        if (cm_str_is_nocase(kind, "CFI"))
            faults += !read_cfi(&from, line);
        else if (cm_str_is_nocase(kind, "WIN") && arch == CM_ARCH_X86)
            faults += !read_win(&from, line, false);
    }
    advance_to(&from, from.end);
    cm_unwind_builder_settle(builder);
    for (size_t i = 0; i < from.older.count; i++)
        faults += !read_win(&from, from.older.items[i], true);
    cm_arena_deinit(&from.expressions);
    cm_buf_deinit(&from.scratch);
    free(from.older.items);
    return faults;
}
