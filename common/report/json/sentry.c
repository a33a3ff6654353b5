// A Sentry event. Its frames run outermost first.
#include "report/json/sentry.h"

#include "base/string_set.h"
#include "report/json/event_context.h"
#include "report/json/sentry_stack.h"

#define WINDOWS_STACK_OVERFLOW 0xc00000fd

enum { FURTHEST_FROM_NAME = 0x10000 };

const cm_json_node *cm_sentry_parse(cm_json *json, cm_str text, cm_arena *arena, cm_error *err) {
    static const char *const unwanted[] = {"extra",        "vars",    "pre_context",
                                           "post_context", "modules", NULL};
    static const cm_json_bound bounds[] = {{"threads", "threads", CM_MAX_THREADS},
                                           {"threads.values", "threads", CM_MAX_THREADS},
                                           {"debug_meta.images", "images", CM_MAX_IMAGES},
                                           {0}};
    return cm_json_tree_read_within(json, text, unwanted, bounds, arena, err);
}

// Of two tags with one key, the first stays.
static void add_tag(cm_tag *tags, cm_string_set *keys, cm_tag tag) {
    size_t count = keys->all.count;
    if (tag.value.size && cm_string_set_add(keys, tag.key) > count)
        tags[count] = tag;
}

static void merge_tags(const cm_json_node *event, cm_arena *arena, cm_crash *crash) {
    static const char *const places[][2] = {{"environment", "environment"},
                                            {"dist", "dist"},
                                            {"os.version", "contexts.os.version"},
                                            {"device.model", "contexts.device.model"},
                                            {"gpu.name", "contexts.gpu.name"}};
    const cm_json_node *given = cm_json_at(event, "tags");
    cm_tag *tags = CM_ARENA_NEW(arena, cm_tag, given->count + CM_COUNT(places) + crash->tag_count);
    CM_SCOPED(cm_string_set) keys = {0};
    for (size_t i = 0; i < given->count; i++) {
        const cm_json_node *tag = &given->items[i];
        add_tag(tags, &keys,
                tag->type == CM_JSON_ARRAY && tag->count == 2
                    ? (cm_tag){tag->items[0].text, tag->items[1].text}
                    : (cm_tag){tag->key, tag->text});
    }
    for (size_t i = 0; i < CM_COUNT(places); i++)
        add_tag(tags, &keys,
                (cm_tag){cm_str_of(places[i][0]), cm_json_text_at(event, places[i][1])});
    for (size_t i = 0; i < crash->tag_count; i++)
        add_tag(tags, &keys, crash->tags[i]);
    crash->tags = tags;
    crash->tag_count = keys.all.count;
}

void cm_sentry_describe(const cm_json_node *event, cm_arena *arena, cm_crash *crash) {
    cm_origin *origin = &crash->origin;
    origin->id = cm_str_or(cm_json_text_at(event, "event_id"), origin->id);
    origin->release = cm_str_or(cm_json_text_at(event, "release"), origin->release);
    origin->user =
        cm_str_or(cm_json_text_at(event, "user.id|user.email|user.username"), origin->user);
    crash->timestamp = cm_str_or(cm_event_time_of(event, arena), crash->timestamp);
    merge_tags(event, arena, crash);
    cm_event_context_read(event, arena, crash);
}

static cm_listed_image image_of(const cm_json_node *node) {
    cm_listed_image image = {.path = cm_json_text_at(node, "code_file|name"),
                             .id = cm_json_text_at(node, "debug_id|id|uuid"),
                             .code_id = cm_json_text_at(node, "code_id"),
                             .debug_file = cm_json_text_at(node, "debug_file")};
    image.has_base = cm_json_number_at(node, "image_addr", &image.base);
    cm_json_number_at(node, "image_size", &image.size);
    return image;
}

// An image with no size runs up to the next one.
static void fill_in_sizes(cm_image_list *images) {
    for (size_t i = 0; i < images->listed.count; i++) {
        cm_listed_image *image = &images->listed.items[i];
        if (image->size || !image->has_base)
            continue;
        image->size = CM_MIN(UINT32_MAX, UINT64_MAX - image->base);
        for (size_t other = 0; other < images->listed.count; other++)
            if (images->listed.items[other].base > image->base)
                image->size = CM_MIN(image->size, images->listed.items[other].base - image->base);
    }
}

// `which` is an index into the event's images, or a debug id.
static void make_relative(const cm_image_list *images, cm_str which, cm_draft_frame *frame) {
    uint64_t index;
    frame->offset = frame->address;
    frame->has_offset = frame->has_address;
    frame->has_address = false;
    if (which.size > 8 || !cm_str_to_decimal(which, &index)) {
        frame->image_id = which;
    } else if (index < images->listed.count) {
        const cm_listed_image *image = &images->listed.items[index];
        frame->image = image->path;
        frame->image_id = cm_str_or(image->id, image->code_id);
    }
}

// An SDK names a frame by the symbols in the shipped file. Where those are only exports, it takes
// the nearest. It also looks a return address up as it is, and after a call that never returns that
// is the start of the next function.
static bool may_be_misnamed(const cm_json_node *node, const cm_draft_frame *frame, bool is_first) {
    uint64_t start;
    if (frame->name.line || !frame->has_address || cm_handler_entry_by_name(frame->name.function))
        return false;
    bool is_exact = frame->exact || (is_first && !frame->is_return);
    if (cm_json_number_at(node, "symbol_addr", &start) && start && start <= frame->address)
        return frame->address - start >= FURTHEST_FROM_NAME ||
               (!is_exact && frame->address == start);
    // Only the `native` backend gives a trust and no more. Sentry's own results have a `symbol`.
    return (frame->trust == CM_TRUST_CFI || frame->trust == CM_TRUST_FP) &&
           !cm_json_text_at(node, "symbol").size;
}

// The SDKs of Go, Java and the like give a function's package or class apart from its name.
static cm_str with_module(const cm_draft *draft, cm_str function, cm_str module) {
    module = cm_str_clip(module, CM_MAX_NAME_BYTES);
    bool has_it = cm_str_equal(cm_str_head(function, module.size), module) &&
                  cm_str_starts(cm_str_skip(function, module.size), ".");
    if (!function.size || !module.size || has_it || cm_str_holds(function, "::"))
        return function;
    CM_SCOPED(cm_buf) name = {0};
    cm_buf_add_str(&name, module);
    cm_buf_add(&name, cm_str_holds(module, "::") ? "::" : ".");
    cm_buf_add_str(&name, function);
    return cm_arena_copy(draft->arena, cm_buf_str(&name));
}

static cm_draft_frame frame_of(const cm_draft *draft, const cm_json_node *node) {
    cm_draft_frame frame = {.name.function = cm_json_text_at(node, "function|raw_function|symbol"),
                            .name.file = cm_json_text_at(node, "abs_path|filename"),
                            .image = cm_json_text_at(node, "package")};
    uint64_t number;
    if (cm_json_number_at(node, "lineno", &number) && number <= INT32_MAX)
        frame.name.line = (uint32_t)number;
    cm_str trust = cm_json_text_at(node, "trust"), mode = cm_json_text_at(node, "addr_mode");
    frame.trust = trust.size ? cm_trust_parse(trust) : CM_TRUST_PREWALKED;
    frame.has_address = cm_json_number_at(node, "instruction_addr", &frame.address);
    if (cm_str_eat(&mode, "rel:")) {
        make_relative(&draft->reader->images, mode, &frame);
    } else if (frame.has_address && cm_json_number_at(node, "image_addr", &number) && number &&
               number <= frame.address) {
        frame.offset = frame.address - number;
        frame.has_offset = true;
    }
    if (!frame.has_address)
        frame.name.function =
            with_module(draft, frame.name.function, cm_json_text_at(node, "module"));
    return frame;
}

static const cm_json_node *frames_of(const cm_json_node *owner) {
    return cm_json_at(owner, "stacktrace.frames");
}

static void add_frames(cm_draft *draft, const cm_json_node *owner) {
    const cm_json_node *frames = frames_of(owner);
    cm_str adjusted = cm_json_text_at(owner, "stacktrace.instruction_addr_adjustment");
    for (size_t i = frames->count; i--;) {
        cm_draft_frame frame = frame_of(draft, &frames->items[i]);
        // A null address marks the stack's end.
        if (!i && frames->count > 1 && frame.has_address && !frame.address)
            break;
        cm_str own = cm_json_text_at(&frames->items[i], "adjust_instruction_addr");
        frame.exact = own.size ? cm_str_is(own, "false") : cm_str_is(adjusted, "none");
        frame.is_return = own.size ? cm_str_is(own, "true") : cm_str_is(adjusted, "all");
        if (may_be_misnamed(&frames->items[i], &frame, i + 1 == frames->count))
            frame.name = (cm_location){0};
        cm_draft_add_frame_or_holder(draft, frame);
    }
}

// Of a chain, the last is the one that ended the program.
static const cm_json_node *exception_of(const cm_json_node *event) {
    const cm_json_node *chain = cm_event_list_at(event, "exception");
    for (size_t i = chain->count; i--;)
        if (frames_of(&chain->items[i])->count)
            return &chain->items[i];
    return chain->count ? &chain->items[chain->count - 1] : cm_json_at(event, "exception");
}

static size_t first_flagged(const cm_json_node *threads, const char *flag) {
    size_t at = 0;
    while (at < threads->count && !cm_json_true_at(&threads->items[at], flag))
        at++;
    return at;
}

// `threads->count` where none is told apart.
static size_t find_crashed(const cm_json_node *threads, cm_str id) {
    for (size_t i = 0; i < threads->count && id.size; i++)
        if (cm_str_equal(cm_json_text_at(&threads->items[i], "id"), id))
            return i;
    size_t crashed = first_flagged(threads, "crashed");
    return crashed < threads->count ? crashed : first_flagged(threads, "current");
}

// Where an event keeps its stacks.
typedef struct {
    const cm_json_node *threads;
    const cm_json_node *owner; // Of the crashed thread's stack, where that is not the thread.
    size_t crashed;            // `threads->count` where it is not among them.
    cm_str crashed_id;
} stacks;

static stacks find_stacks(const cm_json_node *event) {
    const cm_json_node *exception = exception_of(event);
    stacks found = {cm_event_list_at(event, "threads"),
                    .crashed_id = cm_json_text_at(exception, "thread_id")};
    if (frames_of(exception)->count)
        found.owner = exception;
    else if (frames_of(event)->count)
        found.owner = event;
    found.crashed = find_crashed(found.threads, found.crashed_id);
    return found;
}

static size_t count_stacks(const stacks *all) {
    return all->threads->count + (all->owner && all->crashed == all->threads->count);
}

static const cm_json_node *owner_of(const stacks *all, size_t index) {
    return index == all->crashed && all->owner ? all->owner : &all->threads->items[index];
}

static cm_str thread_id_of(const stacks *all, size_t index) {
    return index < all->threads->count ? cm_json_text_at(&all->threads->items[index], "id")
                                       : all->crashed_id;
}

// Frames with addresses are left to our own rules, which know their images.
static uint32_t count_foreign_frames(const cm_json_node *frames) {
    for (uint32_t count = 0; count < CM_MIN(frames->count, CM_MAX_FRAMES); count++) {
        const cm_json_node *frame = &frames->items[frames->count - 1 - count];
        if (cm_json_text_at(frame, "instruction_addr").size)
            return 0;
        if (cm_json_true_at(frame, "in_app"))
            return count;
    }
    return 0;
}

static void add_threads(cm_draft *draft, const cm_json_node *event) {
    const stacks all = find_stacks(event);
    draft->crash->crashed = all.crashed;
    for (size_t i = 0; i < count_stacks(&all); i++) {
        cm_str name =
            i < all.threads->count ? cm_json_text_at(&all.threads->items[i], "name") : (cm_str){0};
        cm_draft_add_thread(draft, thread_id_of(&all, i), name);
        add_frames(draft, owner_of(&all, i));
        if (i != all.crashed)
            continue;
        cm_sentry_mend_stack(draft, event, owner_of(&all, i));
        draft->crash->foreign_frames = count_foreign_frames(frames_of(owner_of(&all, i)));
    }
}

static void read_unwound_frames(const cm_json_node *frames, cm_arena *arena,
                                cm_client_stack *stack) {
    size_t most = CM_MIN(frames->count, CM_MAX_FRAMES);
    uint64_t *addresses = CM_ARENA_NEW(arena, uint64_t, most);
    stack->addresses = addresses;
    for (; stack->count < most; stack->count++) {
        const cm_json_node *frame = &frames->items[frames->count - 1 - stack->count];
        cm_str trust = cm_json_text_at(frame, "trust");
        if (!cm_str_is(trust, stack->count ? "cfi" : "context") ||
            !cm_json_number_at(frame, "instruction_addr", &addresses[stack->count]))
            return;
    }
}

cm_client_stacks cm_sentry_read_client_stacks(const cm_json_node *event, cm_arena *arena) {
    const stacks all = find_stacks(event);
    cm_client_stack *items = CM_ARENA_NEW(arena, cm_client_stack, count_stacks(&all));
    for (size_t i = 0; i < count_stacks(&all); i++) {
        items[i] = (cm_client_stack){thread_id_of(&all, i), .has_crashed = i == all.crashed};
        read_unwound_frames(frames_of(owner_of(&all, i)), arena, &items[i]);
    }
    return (cm_client_stacks){items, count_stacks(&all)};
}

static bool tells_of_crash(const cm_json_node *event, const cm_json_node *exception) {
    const cm_json_node *threads = cm_event_list_at(event, "threads");
    cm_str level = cm_json_text_at(event, "level");
    if (cm_str_is(cm_json_text_at(event, "type"), "transaction"))
        return false;
    if (cm_json_text_at(exception, "type|value").size || frames_of(exception)->count ||
        cm_str_is(level, "fatal") || first_flagged(threads, "crashed") < threads->count)
        return true;
    return (threads->count || frames_of(event)->count) &&
           (!level.size || cm_str_is(level, "error"));
}

// An SDK says that nothing handled a crash, and often says nothing of an error that a program gave
// it. An event that names no SDK may be anyone's, and is taken for a crash.
static cm_kind kind_of(const cm_json_node *event, const cm_json_node *exception) {
    static const char *const hangs[] = {
        "AppHang", "App Hang", "ANR", "ApplicationNotResponding", "Fatal App Hang", NULL};
    const cm_json_node *threads = cm_event_list_at(event, "threads");
    cm_str mechanism = cm_json_text_at(exception, "mechanism.type"),
           type = cm_json_text_at(exception, "type");
    cm_str handled = cm_json_text_at(exception, "mechanism.handled"),
           level = cm_json_text_at(event, "level");
    if (cm_str_starts_any(mechanism, hangs) || cm_str_starts_any(type, hangs))
        return CM_KIND_HANG;
    if (cm_str_is(handled, "true") || cm_str_is(type, "HTTPClientError"))
        return CM_KIND_HANDLED;
    if (cm_str_is(handled, "false") || cm_str_is(level, "fatal") || cm_str_starts(type, "SIG") ||
        cm_json_at(exception, "mechanism.meta")->count ||
        first_flagged(threads, "crashed") < threads->count)
        return CM_KIND_CRASH;
    if (level.size && !cm_str_is(level, "error"))
        return CM_KIND_WARNING;
    return cm_json_text_at(event, "sdk.name").size || cm_str_is(mechanism, "generic")
               ? CM_KIND_HANDLED
               : CM_KIND_CRASH;
}

// The text of a synthetic exception only repeats the signal, and so does a tombstone's.
static cm_str message_of(const cm_json_node *event, const cm_json_node *exception, cm_str better) {
    cm_str value = cm_json_text_at(exception, "value");
    cm_str logged = cm_json_text_at(
        event, "logentry.formatted|logentry.message|message.formatted|message.message|message");
    bool is_synthetic = cm_json_true_at(exception, "mechanism.synthetic") ||
                        cm_str_is_nocase(cm_json_text_at(exception, "mechanism.type"), "tombstone");
    if (is_synthetic && (logged.size || better.size))
        return logged;
    return cm_str_or(value, logged);
}

// The chain has the earliest cause first.
static void add_causes(cm_draft *draft, const cm_json_node *event, const cm_json_node *exception) {
    const cm_json_node *chain = cm_event_list_at(event, "exception");
    for (size_t i = chain->count; i--;) {
        const cm_json_node *other = &chain->items[i];
        cm_str type = cm_json_text_at(other, "type"), value = cm_json_text_at(other, "value");
        if (other == exception || !(type.size || value.size))
            continue;
        CM_SCOPED(cm_buf) line = {0};
        cm_buf_printf(&line, "%s %.*s%s", other < exception ? "Caused by" : "Thrown on as",
                      CM_STR_ARG(type), type.size && value.size ? ": " : "");
        cm_buf_add_str(&line, value);
        cm_draft_add_message(draft, cm_buf_str(&line));
    }
}

void cm_sentry_add_message(cm_report_reader *reader, const cm_json_node *event, cm_arena *arena,
                           cm_crash *crash) {
    cm_str message = message_of(event, exception_of(event), crash->message);
    if (!message.size || cm_str_equal(message, crash->message))
        return;
    CM_SCOPED(cm_draft) draft = cm_draft_start(reader, arena, crash, crash->dialect);
    cm_draft_add_message(&draft, crash->message);
    cm_draft_add_message(&draft, message);
    crash->message = cm_arena_copy(arena, cm_buf_str(&draft.message));
}

static void read_cause(cm_draft *draft, const cm_json_node *event, const cm_json_node *exception) {
    cm_crash *crash = draft->crash;
    cm_str message = message_of(event, exception, (cm_str){0});
    cm_draft_add_message(draft, message);
    add_causes(draft, event, exception);
    crash->reason = cm_json_text_at(exception, "type|mechanism.meta.signal.name");
    crash->has_fault_address =
        cm_json_number_at(exception, "mechanism.data.relevant_address|mechanism.relevant_address",
                          &crash->fault_address);
    uint64_t code = 0;
    cm_json_number_at(exception, "mechanism.meta.signal.number", &code);
    draft->overflowed_stack =
        code == WINDOWS_STACK_OVERFLOW || cm_str_starts(message, "Stack overflow");
}

// sentry-native and the Rust SDK may not name the CPU. Its registers or its loader show it.
static cm_str arch_of(const cm_json_node *event, const cm_json_node *exception) {
    static const struct {
        const char *name, *own_register, *in_paths[4];
    } arches[] = {
        {"x86_64", "rip", {"/x86_64-linux-", "/ld-linux-x86-64.", "/ld-musl-x86_64."}},
        {"arm64", "x0", {"/aarch64-linux-", "/ld-linux-aarch64.", "/ld-musl-aarch64."}},
        {"x86", "eip", {"/i386-linux-"}},
    };
    const cm_json_node *images = cm_json_at(event, "debug_meta.images");
    const cm_json_node *registers = cm_json_at(exception, "stacktrace.registers");
    cm_str arch = cm_json_text_at(event, "contexts.device.arch");
    for (size_t i = 0; i < images->count && !arch.size; i++)
        arch = cm_json_text_at(&images->items[i], "arch");
    for (size_t each = 0; each < CM_COUNT(arches) && !arch.size; each++)
        if (cm_json_text_at(registers, arches[each].own_register).size)
            arch = cm_str_of(arches[each].name);
    for (size_t i = 0; i < images->count && !arch.size; i++)
        for (size_t each = 0; each < CM_COUNT(arches); each++)
            if (cm_str_holds_any(cm_json_text_at(&images->items[i], "code_file|name"),
                                 arches[each].in_paths))
                arch = cm_str_of(arches[each].name);
    return arch;
}

bool cm_sentry_read_event(cm_report_reader *reader, const cm_json_node *event, cm_arena *arena,
                          cm_crash *crash, cm_error *err) {
    const cm_json_node *exception = exception_of(event);
    if (!tells_of_crash(event, exception))
        return cm_fail(
            err, CM_NO_CRASH,
            "the Sentry event holds no crash: it has no exception and no crashed thread");
    CM_SCOPED(cm_draft) draft = cm_draft_start(reader, arena, crash, CM_DIALECT_TOOL);
    crash->kind = kind_of(event, exception);
    crash->arch = arch_of(event, exception);
    crash->os = cm_json_text_at(event, "contexts.os.name");
    const cm_json_node *images = cm_json_at(event, "debug_meta.images");
    for (size_t i = 0; i < images->count; i++)
        cm_draft_add_image(&draft, image_of(&images->items[i]));
    fill_in_sizes(&reader->images);
    read_cause(&draft, event, exception);
    add_threads(&draft, event);
    if (!cm_draft_finish(&draft, err))
        return false;
    cm_sentry_describe(event, arena, crash);
    return true;
}

static bool read_sentry(cm_report_reader *reader, cm_str bytes, cm_arena *arena, cm_crash *crash,
                        cm_error *err) {
    const cm_json_node *event = cm_sentry_parse(reader->json, bytes, arena, err);
    return event && cm_sentry_read_event(reader, event, arena, crash, err);
}

static bool probe(cm_str bytes) {
    static const char *const own_keys[] = {"\"event_id\"",
                                           "\"exception\"",
                                           "\"logentry\"",
                                           "\"platform\"",
                                           "\"level\"",
                                           "\"sdk\"",
                                           NULL};
    return cm_report_starts_with_brace(bytes) &&
           (cm_str_holds(bytes, "\"stacktrace\"") || cm_str_holds(bytes, "\"debug_meta\"") ||
            (!cm_str_holds(bytes, "\"frames\"") && cm_str_holds_any(bytes, own_keys)));
}

const cm_report_format cm_format_sentry = {probe, read_sentry};
