// clang says that it lists all of a function's calls, but leaves out those that it makes up, as to
// memcpy, and those through a table at a fixed address. Where the file has the code, that shows
// them.
#include "convert/elf/readers.h"

#include "convert/unwind/instruction.h"

typedef struct {
    cm_conversion *conversion;
    const cm_elf *file;
    bool is_arm64;
    CM_VEC(const cm_elf_section *) loaded;
    cm_intmap listed; // From a tail call's `offset << 1 | exact` to one more than its index.
    cm_intmap slots;  // By address, the number of a dynamic symbol.
    const cm_scope_range *first, *end; // The function's.
} reader;

enum { MOST_SECTIONS = 256 };

static void reader_deinit(reader *from) {
    free((void *)from->loaded.items);
    cm_intmap_deinit(&from->listed);
    cm_intmap_deinit(&from->slots);
}

static cm_str bytes_at(const reader *from, uint64_t address) {
    for (size_t i = 0; i < from->loaded.count; i++) {
        const cm_elf_section *section = from->loaded.items[i];
        if (address - section->header.sh_addr < section->header.sh_size)
            return cm_str_skip(cm_elf_raw_bytes(from->file, section),
                               address - section->header.sh_addr);
    }
    return (cm_str){0};
}

static void read_slots(reader *from, const cm_elf_section *relocations) {
    Elf_Data *data = relocations ? elf_getdata(relocations->handle, NULL) : NULL;
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(data, i, &entry); i++) {
        uint64_t type = GELF_R_TYPE(entry.r_info);
        if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT)
            *cm_intmap_at(&from->slots, entry.r_offset) = (uint32_t)GELF_R_SYM(entry.r_info);
    }
}

// 0 unless the jump goes through an import's stub or slot.
static uint32_t name_of_target(reader *from, const cm_instruction *jump) {
    uint64_t slot = jump->operand_kind == CM_OPERAND_SLOT ? jump->operand : 0;
    if (jump->operand_kind == CM_OPERAND_ADDRESS)
        slot = (from->is_arm64 ? cm_stub_slot_arm64
                               : cm_stub_slot_x86_64)(bytes_at(from, jump->operand), jump->operand);
    uint32_t number = cm_intmap_get(&from->slots, slot);
    const cm_elf_section *table = number ? cm_elf_find(from->file, ".dynsym") : NULL;
    GElf_Sym symbol;
    if (!table || !gelf_getsym(elf_getdata(table->handle, NULL), (int)number, &symbol))
        return 0;
    return cm_conversion_name(
        from->conversion,
        cm_str_of(elf_strptr(from->file->elf, table->header.sh_link, symbol.st_name)));
}

static bool is_inside(const reader *from, uint64_t address) {
    enum { MOST_RANGES = 64 };
    for (const cm_scope_range *range = from->first;
         range < from->end && range - from->first < MOST_RANGES; range++)
        if (address - from->file->code.base - range->start < range->size)
            return true;
    return false;
}

// A jump through a register is a `switch` unless it is listed. So is `jmp *table(,%rax,8)`, if the
// table leads into the function.
static bool leaves_function(const reader *from, const cm_instruction *jump, cm_str code) {
    enum { TABLE_JUMP_SIZE = 7, NO_BASE = 5 };
    if (jump->operand_kind != CM_OPERAND_NONE)
        return jump->operand_kind == CM_OPERAND_SLOT || !is_inside(from, jump->operand);
    if (jump->size < TABLE_JUMP_SIZE)
        return false;
    cm_cursor in = cm_cursor_at(code, jump->size - TABLE_JUMP_SIZE);
    if (cm_cursor_u16(&in) != 0x24ff || cm_cursor_u8(&in) % 8 != NO_BASE)
        return false;
    cm_cursor table = cm_cursor_over(bytes_at(from, (uint64_t)(int32_t)cm_cursor_u32(&in)));
    return !is_inside(from, cm_cursor_u64(&table));
}

static void add_jump(reader *from, uint32_t function, uint64_t at, const cm_instruction *jump) {
    cm_builder *builder = &from->conversion->builder;
    uint32_t number = cm_intmap_get(&from->listed, at << 1 | 1);
    if (!number)
        number = cm_intmap_get(&from->listed, (at + jump->size) << 1);
    if (!number) {
        CM_VEC_PUSH(&builder->calls,
                    (cm_call_record){at + jump->size, .function = function, .is_tail = true});
        number = (uint32_t)builder->calls.count;
    }
    // With -fno-plt, a listed jump to an import may pass for one through a pointer.
    if (!builder->calls.items[number - 1].target_id)
        builder->calls.items[number - 1].target_name = name_of_target(from, jump);
}

static bool read_range(reader *from, const cm_scope_range *range) {
    uint64_t base = from->file->code.base, end = range->start + range->size;
    cm_str code = bytes_at(from, base + range->start);
    if (code.size < range->size)
        return false;
    for (uint64_t at = range->start, next; at < end; at = next) {
        cm_str rest = cm_str_skip(code, at - range->start);
        cm_instruction each = from->is_arm64 ? cm_instruction_arm64(rest, base + at)
                                             : cm_instruction_x86_64(rest, base + at);
        next = at + each.size;
        if (each.flow >= CM_FLOW_JUMP && leaves_function(from, &each, rest))
            add_jump(from, range->scope, at, &each);
    }
    return true;
}

static bool may_hide_jumps(const cm_callable *function) {
    return function->lists_tail_calls && !function->lists_made_up_calls;
}

static void prepare(reader *from) {
    const cm_builder *builder = &from->conversion->builder;
    for (size_t i = 0; i < from->file->section_count && from->loaded.count < MOST_SECTIONS; i++) {
        const cm_elf_section *section = &from->file->sections[i];
        if (section->header.sh_flags & SHF_ALLOC && section->header.sh_type != SHT_NOBITS)
            CM_VEC_PUSH(&from->loaded, section);
    }
    for (size_t i = 0; i < builder->calls.count; i++) {
        const cm_call_record *call = &builder->calls.items[i];
        if (call->is_tail)
            *cm_intmap_at(&from->listed, call->address << 1 | call->exact) = (uint32_t)i + 1;
    }
    read_slots(from, cm_elf_find(from->file, ".rela.dyn"));
    read_slots(from, cm_elf_find(from->file, ".rela.plt"));
}

void cm_elf_read_unlisted_jumps(cm_conversion *conversion, const cm_elf *file) {
    const cm_builder *builder = &conversion->builder;
    CM_SCOPED(reader) from = {conversion, file, .is_arm64 = file->header.e_machine == EM_AARCH64};
    size_t next = 0;
    while (next < builder->callables.count && !may_hide_jumps(&builder->callables.items[next]))
        next++;
    if (next == builder->callables.count || file->header.e_type == ET_REL ||
        cm_elf_is_big_endian(file) || (!from.is_arm64 && file->header.e_machine != EM_X86_64) ||
        !cm_elf_find(file, ".text"))
        return;
    if (!builder->ranges.count)
        return;
    prepare(&from);
    // Both lists are in the order of their scopes.
    const cm_scope_range *stop = builder->ranges.items + builder->ranges.count;
    for (from.end = builder->ranges.items; next < builder->callables.count; next++) {
        cm_callable *function = &builder->callables.items[next];
        for (from.first = from.end; from.first < stop && from.first->scope < function->scope;)
            from.first++;
        for (from.end = from.first; from.end < stop && from.end->scope == function->scope;)
            from.end++;
        if (!may_hide_jumps(function))
            continue;
        function->lists_made_up_calls = true;
        for (const cm_scope_range *range = from.first; range < from.end; range++)
            function->lists_made_up_calls &= read_range(&from, range);
    }
}
