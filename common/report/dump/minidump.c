// Minidumps, as Windows, Breakpad and Crashpad write them. A stream that is damaged or cut short
// gives what it still holds. The environment and the command line are never read.
#include <inttypes.h>

#include "base/clock.h"
#include "base/intmap.h"
#include "base/utf16.h"
#include "model/id.h"
#include "report/dump/annotations.h"
#include "report/dump/context.h"
#include "report/dump/readers.h"
#include "report/dump/reason.h"

enum {
    THREADS = 3,
    MODULES = 4,
    MEMORY = 5,
    EXCEPTION = 6,
    SYSTEM = 7,
    LARGE_MEMORY = 9,
    UNLOADED = 14,
    MEMORY_INFO = 16,
    THREAD_NAMES = 24,
    BREAKPAD_INFO = 0x47670001,
    LINUX_MAPS = 0x47670009,
    CRASHPAD_INFO = 0x43500001,
};
enum {
    THREAD_SIZE = 48,
    MODULE_SIZE = 108,
    UNLOADED_SIZE = 24,
    CONTEXT_AT = 40,
    LONGEST_PATH = 4096,
    LONGEST_ID = 128
};
enum { MOST_RANGES = 1 << 20 };

typedef struct {
    cm_dump_draft *draft;
    cm_str directory;
    cm_cursor breakpad_info;
    cm_intmap thread_numbers; // One more than the index, by id.
    cm_utf16 decoder;
    cm_buf text;
} reader;

static void reader_deinit(reader *from) {
    cm_intmap_deinit(&from->thread_numbers);
    cm_utf16_deinit(&from->decoder);
    cm_buf_deinit(&from->text);
}

static cm_cursor stream(const reader *from, uint32_t wanted) {
    for (cm_cursor in = cm_cursor_over(from->directory); in.rest.size;) {
        uint32_t type = cm_cursor_u32(&in);
        cm_str part = cm_minidump_take_part(from->draft, &in);
        if (type == wanted)
            return cm_cursor_over(part);
    }
    return (cm_cursor){0};
}

// The whole entries of a stream that starts with their count. Some writers pad that to 8 bytes.
static cm_cursor entries_of(const reader *from, uint32_t type, size_t size) {
    cm_cursor in = stream(from, type);
    uint64_t count = cm_cursor_u32(&in);
    cm_cursor_take(&in, in.rest.size == count * size + 4 ? 4 : 0);
    return cm_cursor_split(&in, CM_MIN(count, in.rest.size / size) * size);
}

static cm_str text_at(reader *from, uint64_t offset) {
    cm_str units = cm_minidump_sized_at(from->draft, offset);
    cm_str kept = cm_str_head(units, (size_t)2 * LONGEST_PATH);
    from->draft->crash->truncated |= kept.size < units.size;
    if (!cm_dump_may_keep_text(from->draft, kept.size / 2))
        return (cm_str){0};
    from->text.size = 0;
    cm_utf16_decode(&from->decoder, kept, &from->text);
    return cm_arena_copy(from->draft->arena, cm_str_of(cm_buf_cstr(&from->text))); // Up to a NUL.
}

static bool read_system(reader *from, cm_error *err) {
    static const struct {
        uint32_t platform;
        cm_system system;
        const char *name;
    } systems[] = {{1, CM_SYSTEM_WINDOWS, "Windows"},   {2, CM_SYSTEM_WINDOWS, "Windows"},
                   {0x8101, CM_SYSTEM_APPLE, "macOS"},  {0x8102, CM_SYSTEM_APPLE, "iOS"},
                   {0x8201, CM_SYSTEM_LINUX, "Linux"},  {0x8203, CM_SYSTEM_LINUX, "Android"},
                   {0x8206, CM_SYSTEM_OTHER, "Fuchsia"}};
    cm_dump_draft *draft = from->draft;
    cm_cursor in = stream(from, SYSTEM);
    uint16_t cpu = (uint16_t)cm_cursor_u64(&in);
    uint32_t major = cm_cursor_u32(&in), minor = cm_cursor_u32(&in), build = cm_cursor_u32(&in),
             platform = cm_cursor_u32(&in);
    for (size_t i = 0; i < CM_COUNT(systems); i++) {
        if (systems[i].platform != platform)
            continue;
        draft->system = systems[i].system;
        draft->crash->os = major ? cm_dump_format(draft, "%s %" PRIu32 ".%" PRIu32 ".%" PRIu32,
                                                  systems[i].name, major, minor, build)
                                 : cm_str_of(systems[i].name);
    }
    if (in.failed) {
        cm_cursor thread = cm_cursor_at(entries_of(from, THREADS, THREAD_SIZE).rest, CONTEXT_AT);
        draft->arch = cm_context_arch(cm_minidump_take_part(draft, &thread));
        return draft->arch || cm_fail(err, CM_MALFORMED,
                                      "the minidump is cut short or damaged: it has no system "
                                      "information and no thread");
    }
    draft->arch = cpu == 0 || cpu == 10        ? CM_ARCH_X86
                  : cpu == 9                   ? CM_ARCH_X86_64
                  : cpu == 5                   ? CM_ARCH_ARM
                  : cpu == 12 || cpu == 0x8003 ? CM_ARCH_ARM64
                                               : CM_ARCH_UNKNOWN;
    return draft->arch ||
           cm_fail(err, CM_UNSUPPORTED,
                   "the minidump is of CPU type %#x; x86, x86-64, ARM and arm64 are read", cpu);
}

static cm_str keep_id(reader *from, cm_id id) {
    return id.hex[0] ? cm_arena_copy(from->draft->arena, cm_str_of(id.hex)) : (cm_str){0};
}

static void read_ids(reader *from, cm_str record, cm_image *image) {
    cm_cursor in = cm_cursor_at(record, 4);
    cm_id bytes;
    if (cm_str_starts(record, "LEpB")) {
        image->id = keep_id(from, cm_id_from_bytes(cm_str_head(in.rest, LONGEST_ID)));
    } else if (cm_str_starts(record, "RSDS") &&
               (bytes = cm_id_from_bytes(cm_cursor_take(&in, 16))).hex[0]) {
        // A GUID has the same three fields swapped as a build id that is made a debug id.
        cm_debug_id guid = cm_debug_id_from_build_id(&bytes);
        uint32_t age = cm_cursor_u32(&in);
        cm_id dashed = cm_debug_id_dashed(&guid);
        image->id = age ? cm_dump_format(from->draft, "%s-%" PRIx32, dashed.hex, age)
                        : keep_id(from, dashed);
        in.rest = cm_str_head(in.rest, LONGEST_PATH);
        image->debug_file = cm_cursor_cstr(&in);
    }
}

// Loaded and unloaded modules start alike.
static cm_module take_module(reader *from, cm_cursor *in) {
    cm_dump_draft *draft = from->draft;
    cm_module module = {.span.start = cm_cursor_u64(in)};
    module.span.size = (uint32_t)cm_cursor_u64(in);
    uint32_t timestamp = cm_cursor_u32(in);
    module.image.path = text_at(from, cm_cursor_u32(in));
    if (cm_cpu_of(draft->arch)->word == 4) // Windows extends the sign.
        module.span.start &= UINT32_MAX;
    if (cm_str_ends(module.image.path, " (deleted)"))
        module.image.path.size -= strlen(" (deleted)");
    if (draft->system == CM_SYSTEM_WINDOWS && timestamp)
        module.image.code_id =
            cm_dump_format(draft, "%08" PRIx32 "%" PRIx64, timestamp, module.span.size);
    return module;
}

static bool read_modules(reader *from, cm_error *err) {
    cm_dump_draft *draft = from->draft;
    cm_cursor loaded = entries_of(from, MODULES, MODULE_SIZE), head = stream(from, UNLOADED);
    if (!cm_report_check_counts(loaded.rest.size / MODULE_SIZE, 0, err))
        return false;
    while (loaded.rest.size) {
        cm_cursor entry = cm_cursor_split(&loaded, MODULE_SIZE);
        cm_module module = take_module(from, &entry);
        cm_cursor_take(&entry, 52); // The version.
        read_ids(from, cm_minidump_take_part(draft, &entry), &module.image);
        CM_VEC_PUSH(&draft->modules, module);
    }
    cm_cursor unloaded = head;
    cm_cursor_take(&unloaded, cm_cursor_u32(&head));
    uint32_t size = cm_cursor_u32(&head), count = cm_cursor_u32(&head);
    for (; count && size >= UNLOADED_SIZE && unloaded.rest.size >= size; count--) {
        if (draft->modules.count == CM_MAX_IMAGES) {
            draft->crash->truncated = true;
            break;
        }
        cm_cursor entry = cm_cursor_split(&unloaded, size);
        CM_VEC_PUSH(&draft->modules, take_module(from, &entry));
        CM_VEC_LAST(&draft->modules).image.is_unloaded = true;
    }
    return true;
}

static void add_memory(reader *from, uint64_t start, cm_str bytes) {
    if (from->draft->regions.count == MOST_RANGES)
        from->draft->crash->truncated = true;
    else
        cm_dump_add_memory(
            from->draft, cm_cpu_of(from->draft->arch)->word == 4 ? (uint32_t)start : start, bytes);
}

static void take_memory(reader *from, cm_cursor *in) {
    uint64_t start = cm_cursor_u64(in);
    add_memory(from, start, cm_minidump_take_part(from->draft, in));
}

static void read_memory(reader *from) {
    for (cm_cursor in = entries_of(from, MEMORY, 16); in.rest.size;)
        take_memory(from, &in);
    cm_cursor in = stream(from, LARGE_MEMORY);
    uint64_t count = cm_cursor_u64(&in);
    for (cm_str rest = cm_str_skip(from->draft->bytes, cm_cursor_u64(&in)); count && in.rest.size;
         count--) {
        uint64_t start = cm_cursor_u64(&in), size = cm_cursor_u64(&in);
        add_memory(from, start, cm_str_head(rest, size));
        rest = cm_str_skip(rest, size);
    }
}

static void read_protections(reader *from) {
    enum { INFO_SIZE = 48, COMMITTED = 0x1000, EXECUTABLE = 0xf0 };
    cm_dump_draft *draft = from->draft;
    cm_str maps = stream(from, LINUX_MAPS).rest;
    for (cm_str line; cm_str_next_line(&maps, &line) && draft->data.count < MOST_RANGES;) {
        cm_str range = cm_str_next_word(&line), first = cm_str_head(range, cm_str_find(range, "-"));
        uint64_t start, end;
        if (cm_str_to_hex(first, &start) &&
            cm_str_to_hex(cm_str_skip(range, first.size + 1), &end) && start < end &&
            !cm_str_holds(cm_str_next_word(&line), "x"))
            CM_VEC_PUSH(&draft->data, (cm_span){start, end - start});
    }
    cm_cursor head = stream(from, MEMORY_INFO), in = head;
    cm_cursor_take(&in, cm_cursor_u32(&head));
    for (uint32_t size = cm_cursor_u32(&head);
         draft->system == CM_SYSTEM_WINDOWS && size >= INFO_SIZE && in.rest.size >= size;) {
        cm_cursor entry = cm_cursor_split(&in, size);
        cm_span span = {cm_cursor_u64(&entry), 0};
        cm_cursor_take(&entry, 16);
        span.size = cm_cursor_u64(&entry);
        if (cm_cursor_u32(&entry) == COMMITTED && !(cm_cursor_u32(&entry) & EXECUTABLE))
            CM_VEC_PUSH(&draft->data, span);
    }
}

static size_t add_thread(reader *from, uint32_t id, cm_registers registers) {
    uint32_t *number = cm_intmap_at(&from->thread_numbers, id);
    cm_dump_add_thread(from->draft, id, registers);
    *number = *number ? *number : (uint32_t)from->draft->threads.count;
    return *number - 1;
}

// Breakpad's thread that wrote the dump is no part of the program.
static bool is_writer(const reader *from, uint32_t id) {
    cm_cursor in = from->breakpad_info;
    return cm_cursor_u32(&in) & 1 && cm_cursor_u32(&in) == id && cm_cursor_u32(&in) != id;
}

static bool read_threads(reader *from, cm_error *err) {
    cm_cursor in = entries_of(from, THREADS, THREAD_SIZE);
    if (!cm_report_check_counts(0, in.rest.size / THREAD_SIZE, err))
        return false;
    while (in.rest.size) {
        uint32_t id = cm_cursor_u32(&in);
        cm_cursor_take(&in, 20);
        take_memory(from, &in);
        cm_str context = cm_minidump_take_part(from->draft, &in);
        if (!is_writer(from, id))
            add_thread(from, id, cm_context_read(from->draft->arch, context));
    }
    return true;
}

static void read_thread_names(reader *from) {
    for (cm_cursor in = entries_of(from, THREAD_NAMES, 12); in.rest.size;) {
        uint32_t number = cm_intmap_get(&from->thread_numbers, cm_cursor_u32(&in));
        uint64_t offset = cm_cursor_u64(&in);
        if (number && !from->draft->threads.items[number - 1].name.data)
            from->draft->threads.items[number - 1].name = text_at(from, offset);
    }
}

// A dump that was asked for has no exception. Breakpad then says which thread asked.
static void find_requesting_thread(reader *from) {
    cm_cursor in = from->breakpad_info;
    bool is_valid = cm_cursor_u64(&in) & 2;
    uint32_t number = cm_intmap_get(&from->thread_numbers, cm_cursor_u32(&in));
    from->draft->crash->crashed = is_valid && number ? number - 1 : 0;
}

static void read_exception(reader *from) {
    enum { PARAMETER_ROOM = 15 };
    cm_dump_draft *draft = from->draft;
    cm_cursor in = stream(from, EXCEPTION);
    uint32_t id = (uint32_t)cm_cursor_u64(&in);
    cm_exception exception = {.code = cm_cursor_u32(&in)};
    exception.detail = cm_cursor_u32(&in);
    cm_cursor_u64(&in);
    exception.address = cm_cursor_u64(&in);
    exception.parameter_count = (uint32_t)cm_cursor_u64(&in);
    if (in.failed) {
        find_requesting_thread(from);
        return;
    }
    cm_cursor parameters = cm_cursor_split(&in, (uint64_t)8 * PARAMETER_ROOM);
    for (size_t i = 0; i < CM_COUNT(exception.parameters); i++)
        exception.parameters[i] = cm_cursor_u64(&parameters);
    cm_dump_set_reason(draft, &exception);
    // The thread's own context is the crash handler's.
    cm_registers registers = cm_context_read(draft->arch, cm_minidump_take_part(draft, &in));
    uint32_t number = cm_intmap_get(&from->thread_numbers, id);
    draft->crash->crashed = number ? number - 1 : add_thread(from, id, registers);
    if (registers.known)
        draft->registers.items[draft->crash->crashed] = registers;
}

bool cm_minidump_read(cm_dump_draft *draft, cm_error *err) {
    if (!cm_str_starts(draft->bytes, "MDMP"))
        return cm_fail(err, CM_UNSUPPORTED,
                       "the minidump is of a big-endian CPU; x86, x86-64, ARM and arm64 are read");
    cm_cursor header = cm_cursor_at(draft->bytes, 8);
    uint64_t count = cm_cursor_u32(&header);
    CM_SCOPED(reader)
    from = {draft, .directory = cm_str_slice(draft->bytes, cm_cursor_u32(&header), count * 12)};
    uint32_t time = (uint32_t)(cm_cursor_u64(&header) >> 32);
    if (time)
        draft->crash->timestamp =
            cm_arena_copy(draft->arena, cm_str_of(cm_clock_timestamp(time).text));
    from.breakpad_info = stream(&from, BREAKPAD_INFO);
    if (!read_system(&from, err) || !read_modules(&from, err) || !read_threads(&from, err))
        return false;
    read_exception(&from);
    read_thread_names(&from);
    read_memory(&from);
    read_protections(&from);
    cm_minidump_read_annotations(draft, stream(&from, CRASHPAD_INFO));
    return draft->threads.count ||
           cm_fail(err, CM_MALFORMED, "the minidump is cut short or damaged: it has no threads");
}
