// Breakpad's microdumps: one thread's registers and stack, as lines in Android's log.
#include "base/buf.h"
#include "model/id.h"
#include "report/dump/context.h"
#include "report/dump/readers.h"
#include "report/dump/reason.h"

enum { LARGEST_STACK = 1 << 20 };

typedef struct {
    cm_dump_draft *draft;
    cm_str context;
    uint64_t stack_start;
    cm_buf stack;
    cm_exception exception;
} reader;

static uint64_t take_hex(cm_str *rest) {
    uint64_t value;
    return cm_str_to_hex(cm_str_next_word(rest), &value) ? value : 0;
}

static void read_stack(reader *from, cm_str rest) {
    uint64_t address = take_hex(&rest);
    if (!address) // The first record only says where the stack is.
        return;
    from->stack_start = from->stack.size ? from->stack_start : address;
    uint64_t offset = address - from->stack_start;
    from->draft->crash->truncated |= address > from->stack_start && offset > LARGEST_STACK;
    if (offset < from->stack.size || offset > LARGEST_STACK)
        return;
    size_t gap = offset - from->stack.size; // The log drops lines when it is busy.
    memset(cm_buf_room(&from->stack, gap), 0, gap);
    from->stack.size = offset;
    cm_hex_decode(rest, &from->stack);
}

static void read_module(reader *from, cm_str rest) {
    cm_module module = {.span.start = take_hex(&rest)};
    take_hex(&rest);
    module.span.size = take_hex(&rest);
    cm_id id;
    cm_debug_id debug_id;
    if (cm_id_parse(cm_str_next_word(&rest), &id) && cm_debug_id_from_id(&id, &debug_id))
        module.image.id =
            cm_arena_copy(from->draft->arena, cm_str_of(cm_debug_id_dashed(&debug_id).hex));
    module.image.path = cm_str_trim(rest);
    CM_VEC_PUSH(&from->draft->modules, module);
}

static void read_record(reader *from, char kind, cm_str rest) {
    cm_crash *crash = from->draft->crash;
    if (kind == 'O') {
        crash->os = cm_str_of(cm_str_is(cm_str_next_word(&rest), "A") ? "Android" : "Linux");
        from->draft->arch = cm_arch_parse(cm_str_next_word(&rest));
        cm_str_next_word(&rest); // The number of CPUs,
        cm_str_next_word(&rest); // and their kind.
        if (cm_str_is(crash->os, "Android") && rest.size)
            CM_VEC_PUSH(&from->draft->tags, (cm_tag){CM_LITERAL("fingerprint"), cm_str_trim(rest)});
    } else if (kind == 'G') { // "version|vendor|renderer"
        cm_str renderer = cm_str_trim(cm_str_skip(rest, cm_str_find_last(rest, "|") + 1));
        if (renderer.size)
            CM_VEC_PUSH(&from->draft->tags, (cm_tag){CM_LITERAL("gpu.name"), renderer});
    } else if (kind == 'V') { // "product:version"
        crash->origin.release = cm_str_trim(cm_str_skip(rest, cm_str_find(rest, ":") + 1));
        crash->origin.release.size *= !cm_str_is(crash->origin.release, "0.0.0.0");
    } else if (kind == 'R') {
        from->exception.code = (uint32_t)take_hex(&rest);
        cm_str_next_word(&rest);
        from->exception.address = take_hex(&rest);
    } else if (kind == 'C') {
        from->context = rest;
    } else if (kind == 'S') {
        read_stack(from, rest);
    } else if (kind == 'M') {
        read_module(from, rest);
    }
}

// What follows the log's prefix. With no tag, the line is a record or is someone else's.
static cm_str content_of(cm_str line) {
    cm_str tagged = cm_str_skip(line, cm_str_find(line, "google-breakpad"));
    return tagged.size ? cm_str_skip(tagged, cm_str_find(tagged, ":") + 1) : line;
}

bool cm_microdump_read(cm_dump_draft *draft, cm_error *err) {
    reader from = {.draft = draft};
    size_t begin = cm_str_find(draft->bytes, CM_MICRODUMP_BEGIN), prefix_size = 0;
    while (prefix_size < begin && !cm_is_one_of(draft->bytes.data[begin - prefix_size - 1], "\r\n"))
        prefix_size++;
    cm_str rest = cm_str_skip(draft->bytes, begin), line;
    while (cm_str_next_line(&rest, &line) &&
           !cm_str_holds(line, "-----END BREAKPAD MICRODUMP-----") &&
           draft->modules.count <= CM_MAX_IMAGES) {
        cm_str content = content_of(line), kind = cm_str_next_word(&content);
        // Another log's prefix is as wide as on the first line.
        if (kind.size != 1 || !cm_is_letter(kind.data[0])) {
            content = cm_str_skip(line, prefix_size);
            kind = cm_str_next_word(&content);
        }
        if (kind.size == 1)
            read_record(&from, kind.data[0], content);
    }
    CM_SCOPED(cm_buf) stack = from.stack;
    CM_SCOPED(cm_buf) context = {0};
    if (!cm_report_check_counts(draft->modules.count, 0, err))
        return false;
    if (!draft->arch)
        return cm_fail(err, draft->crash->os.size ? CM_UNSUPPORTED : CM_MALFORMED,
                       "the microdump's O record names none of x86, x86-64, ARM and arm64");
    cm_hex_decode(from.context, &context);
    cm_registers registers = cm_context_read(draft->arch, cm_buf_str(&context));
    if (!registers.known)
        return cm_fail(err, CM_MALFORMED,
                       "the microdump is cut short: it has no whole C record with the registers");
    draft->system = CM_SYSTEM_LINUX;
    if (from.exception.code)
        cm_dump_set_reason(draft, &from.exception);
    cm_dump_add_memory(draft, from.stack_start, cm_arena_copy(draft->arena, cm_buf_str(&stack)));
    cm_buf_add_str(&context, cm_buf_str(&stack));
    draft->content_hash = cm_hash_str(cm_buf_str(&context));
    CM_VEC_PUSH(&draft->threads, (cm_thread){0});
    CM_VEC_PUSH(&draft->registers, registers);
    return true;
}
