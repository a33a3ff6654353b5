// A core file is mostly heap. Its notes, stacks and images' first pages make a small one that gives
// the same result.
#include <elf.h>
#include <endian.h>

#include "base/buf.h"
#include "report/dump/abort_message.h"
#include "report/dump/dump.h"
#include "report/dump/elf_view.h"
#include "report/dump/readers.h"

enum { PAGE_SIZE = 4096, RED_ZONE = 128, SIGNAL_FRAMES_WITHIN = 32 * 1024 };
enum {
    FIRST_STACK = 8 << 20,
    OTHER_STACKS = 32 << 20,
    INTERRUPTED_STACK = 1 << 20,
    MOST_INTERRUPTED = 16
};

typedef CM_VEC(cm_span) spans;

static void want_stacks(const cm_dump_draft *core, spans *wanted) {
    for (size_t i = 0; i < core->registers.count; i++)
        CM_VEC_PUSH(
            wanted,
            (cm_span){core->registers.items[i].values[cm_cpu_of(core->arch)->sp] - RED_ZONE,
                      i ? CM_MIN(OTHER_STACKS / core->registers.count, FIRST_STACK) : FIRST_STACK});
}

// A handler may run on a stack of its own. The interrupted one is among those that it points to.
static void want_interrupted_stacks(const cm_dump *memory, uint64_t sp, spans *wanted) {
    cm_cursor in = cm_cursor_over(cm_str_head(cm_dump_memory(memory, sp), SIGNAL_FRAMES_WITHIN));
    for (size_t first = wanted->count; in.rest.size && wanted->count - first < MOST_INTERRUPTED;) {
        uint64_t word = cm_cursor_uint(&in, cm_cpu_of(memory->arch)->word);
        cm_span region = cm_dump_stack(memory, word).span;
        if (!cm_span_holds(region, word) || cm_span_holds(region, sp))
            continue;
        size_t known = first;
        while (known < wanted->count && !cm_span_holds(region, wanted->items[known].start))
            known++;
        if (known == wanted->count)
            CM_VEC_PUSH(wanted, (cm_span){word, INTERRUPTED_STACK});
        wanted->items[known].start = CM_MIN(wanted->items[known].start, word);
    }
}

// The one part of a segment that is kept, as an offset and a size. The first wish that meets it
// wins.
static cm_span part_to_keep(const cm_elf_segment *segment, cm_str content, const spans *wanted) {
    if (segment->type != PT_LOAD)
        return (cm_span){0, content.size};
    if (cm_str_starts(content, ELFMAG))
        return (cm_span){0, CM_MIN(content.size, PAGE_SIZE)};
    cm_span kept = {0};
    for (const cm_span *each = wanted->items; each < wanted->items + wanted->count; each++) {
        uint64_t start = CM_MAX(each->start, segment->address) - segment->address;
        uint64_t end = CM_MIN(CM_MAX(each->start + each->size, segment->address) - segment->address,
                              content.size);
        bool is_near =
            each->start >= segment->address || segment->address - each->start <= INTERRUPTED_STACK;
        if (start >= end || !is_near)
            continue;
        // Threads' stacks may share a segment, where no guard page parts them.
        uint64_t low = kept.size ? CM_MIN(kept.start, start) : start,
                 high = CM_MAX(kept.start + kept.size, end);
        if (!kept.size || high - low <= (uint64_t)2 * FIRST_STACK)
            kept = (cm_span){low, high - low};
    }
    return kept;
}

static void set_field(cm_buf *out, size_t entry, size_t word, size_t index, uint64_t value) {
    memcpy(out->data + entry + index * word, &(uint64_t){htole64(value)}, word);
}

static void write_trimmed(cm_str bytes, const spans *wanted, cm_buf *out) {
    enum { OFFSET = 1, ADDRESS = 2, FILE_SIZE = 4, SIZE = 5 }; // In words, in both classes.
    cm_elf_view core = cm_elf_view_of(bytes);
    size_t entry = (size_t)(core.segments.rest.data - bytes.data),
           table_end = entry + core.segments.rest.size;
    if (table_end > CM_MAX_REPORT_BYTES)
        return;
    cm_buf_add_str(out, cm_str_head(bytes, table_end));
    for (cm_elf_segment segment;
         out->size <= CM_MAX_REPORT_BYTES && cm_elf_view_next_segment(&core, &segment);
         entry = table_end - core.segments.rest.size) {
        cm_str content = cm_str_slice(
            bytes, segment.offset,
            CM_MIN(segment.file_size, segment.type == PT_LOAD ? SIZE_MAX : CM_MAX_REPORT_BYTES));
        cm_span kept = part_to_keep(&segment, content, wanted);
        set_field(out, entry, core.word, OFFSET, out->size);
        set_field(out, entry, core.word, ADDRESS, segment.address + kept.start);
        set_field(out, entry, core.word, FILE_SIZE, kept.size);
        set_field(out, entry, core.word, SIZE, segment.size - kept.start);
        cm_buf_add_bytes(out, content.data + kept.start, kept.size);
    }
}

cm_str cm_core_trim(cm_str bytes, cm_arena *arena) {
    if (bytes.size <= CM_MAX_REPORT_BYTES || !cm_str_starts(bytes, ELFMAG))
        return bytes;
    cm_crash crash = {0};
    CM_SCOPED(cm_dump_draft) core = {.bytes = bytes, .arena = arena, .crash = &crash};
    cm_error ignored; // The whole file is then refused for its size.
    if (!cm_core_read(&core, &ignored))
        return bytes;
    spans wanted = {0};
    CM_SCOPED(cm_buf) trimmed = {0};
    want_stacks(&core, &wanted);
    const cm_dump memory = {
        .arch = core.arch, .regions = core.regions.items, .region_count = core.regions.count};
    uint64_t sp = wanted.items[0].start + RED_ZONE;
    want_interrupted_stacks(&memory, sp, &wanted);
    cm_abort_message message = cm_abort_message_find(&memory, sp);
    for (size_t i = 0; i < CM_COUNT(message.sources); i++)
        CM_VEC_PUSH(&wanted, message.sources[i]);
    write_trimmed(bytes, &wanted, &trimmed);
    free(wanted.items);
    return trimmed.size ? cm_arena_copy(arena, cm_buf_str(&trimmed)) : bytes;
}
