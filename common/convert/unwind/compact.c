#include "convert/unwind/readers.h"

enum { REGULAR_PAGE = 2, COMPRESSED_PAGE = 3, INDEX_ENTRY_SIZE = 12, X86_SAVED = 6 };
enum {
    X86_FRAME = 1,
    X86_SMALL = 2,
    X86_LARGE = 3,
    ARM64_LEAF = 2,
    ARM64_FRAME = 4,
    ARM_FRAME = 1,
    ARM_VECTOR_FRAME = 2
};

typedef struct {
    cm_str section, text;
    cm_arch arch;
    const cm_cpu *cpu;
    cm_unwind_builder *builder;
    uint32_t start, encoding; // Of the entry that the next one ends.
    size_t entries_left;      // Pages may overlap in a damaged file.
} reader;

static uint32_t word_at(cm_str bytes, uint64_t offset) {
    cm_cursor in = cm_cursor_at(bytes, offset);
    return cm_cursor_u32(&in);
}

static cm_step below_cfa(int64_t bytes) {
    return cm_step_at(cm_step_value(CM_SOURCE_CFA, 0), -bytes);
}

static void set_frame_record(const cm_cpu *cpu, int64_t above, cm_unwind_rule *rule) {
    int64_t word = cpu->word;
    rule->cfa = cm_step_value(cpu->fp, 2 * word + above);
    rule->return_address = below_cfa(word + above);
    rule->registers[cpu->fp] = below_cfa(2 * word + above);
}

static void set_x86_saved(const reader *from, unsigned number, int64_t words_below,
                          cm_unwind_rule *rule) {
    static const uint8_t narrow[X86_SAVED] = {3, 1, 2, 7, 6, 5},
                         wide[X86_SAVED] = {3, 12, 13, 14, 15, 6};
    if (number >= 1 && number <= X86_SAVED)
        rule->registers[(from->arch == CM_ARCH_X86 ? narrow : wide)[number - 1]] =
            below_cfa(words_below * from->cpu->word);
}

// The order of the pushes is a permutation's number, with each digit counted among those left.
static void set_x86_pushed(const reader *from, unsigned count, unsigned permutation,
                           cm_unwind_rule *rule) {
    unsigned digits[X86_SAVED], left[X86_SAVED + 1] = {1, 2, 3, 4, 5, 6};
    for (unsigned i = count; i--; permutation /= X86_SAVED - i)
        digits[i] = permutation % (X86_SAVED - i);
    for (unsigned i = 0; i < count; i++) {
        set_x86_saved(from, left[digits[i]], 1 + count - i, rule);
        memmove(left + digits[i], left + digits[i] + 1, (X86_SAVED - digits[i]) * sizeof *left);
    }
}

static void make_x86_rule(const reader *from, unsigned mode, cm_unwind_rule *rule) {
    uint32_t encoding = from->encoding;
    int64_t word = from->cpu->word, number = encoding >> 16 & 0xff;
    if (mode == X86_FRAME) {
        for (int i = 0; i < 5; i++)
            set_x86_saved(from, encoding >> 3 * i & 7, 2 + number - i, rule);
        set_frame_record(from->cpu, 0, rule);
    } else if (mode == X86_SMALL || mode == X86_LARGE) {
        int64_t size = mode == X86_SMALL ? number * word
                                         : word_at(from->text, from->start + (uint64_t)number) +
                                               (encoding >> 13 & 7) * word;
        rule->cfa = cm_step_value(from->cpu->sp, size);
        rule->return_address = below_cfa(word);
        set_x86_pushed(from, CM_MIN(encoding >> 10 & 7, X86_SAVED), encoding & 0x3ff, rule);
    }
}

static void make_arm64_rule(const reader *from, unsigned mode, cm_unwind_rule *rule) {
    int64_t below = mode == ARM64_FRAME ? 16 : 0;
    if (mode == ARM64_FRAME) {
        set_frame_record(from->cpu, 0, rule);
    } else if (mode == ARM64_LEAF) {
        rule->cfa = cm_step_value(from->cpu->sp, (int64_t)(from->encoding >> 12 & 0xfff) * 16);
        rule->return_address = cm_step_value(from->cpu->lr, 0);
    }
    for (int i = 0; i < 10; i++) // x19 to x28, in pairs.
        if (from->encoding >> i / 2 & 1)
            rule->registers[19 + i] = below_cfa(below += 8);
}

static void take_entry(reader *from, uint32_t start, uint32_t encoding) {
    cm_unwind_rule rule = {.head.is_for_body = true};
    unsigned mode = from->encoding >> 24 & 0xf;
    if (from->arch == CM_ARCH_ARM64)
        make_arm64_rule(from, mode, &rule);
    else if (from->arch != CM_ARCH_ARM)
        make_x86_rule(from, mode, &rule);
    else if (mode == ARM_FRAME || mode == ARM_VECTOR_FRAME)
        set_frame_record(from->cpu, (int64_t)(from->encoding >> 22 & 3) * 4, &rule);
    start -= from->arch == CM_ARCH_ARM ? start & 1 : 0;
    cm_unwind_builder_add(from->builder, from->start, start, &rule);
    from->start = start;
    from->encoding = encoding;
}

static void read_page(reader *from, cm_str page, uint32_t first) {
    cm_cursor head = cm_cursor_over(page);
    uint32_t kind = cm_cursor_u32(&head), common_count = word_at(from->section, 8);
    cm_cursor entries = cm_cursor_at(page, cm_cursor_u16(&head));
    uint16_t count = cm_cursor_u16(&head), own_at = cm_cursor_u16(&head);
    for (; count && entries.rest.size && from->entries_left; count--, from->entries_left--) {
        uint32_t entry = cm_cursor_u32(&entries);
        uint64_t number = entry >> 24;
        if (kind == REGULAR_PAGE)
            take_entry(from, entry, cm_cursor_u32(&entries));
        else if (kind == COMPRESSED_PAGE)
            take_entry(from, first + (entry & 0xffffff),
                       number < common_count
                           ? word_at(from->section, word_at(from->section, 4) + 4 * number)
                           : word_at(page, own_at + 4 * (number - common_count)));
    }
}

void cm_compact_unwind_read(cm_str section, cm_str text, cm_arch arch, cm_unwind_builder *builder) {
    if (!arch || word_at(section, 0) != 1)
        return;
    reader from = {section, text, arch, cm_cpu_of(arch), builder, .entries_left = section.size};
    cm_cursor index = cm_cursor_at(section, word_at(section, 20));
    for (uint32_t count = word_at(section, 24); count && index.rest.size >= INDEX_ENTRY_SIZE;
         count--) {
        uint32_t first = cm_cursor_u32(&index), page_at = cm_cursor_u32(&index);
        cm_cursor_u32(&index);
        if (page_at)
            read_page(&from, cm_str_skip(section, page_at), first);
        else // The last entry only says where the code ends.
            take_entry(&from, first, 0);
    }
    cm_unwind_builder_settle(builder);
}
