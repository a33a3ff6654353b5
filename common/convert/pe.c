// Windows programs and libraries: their exports, and MinGW's symbols and DWARF.
#include <stdio.h>

#include "base/hash.h"
#include "convert/dwarf/reader.h"
#include "convert/symbol_extents.h"
#include "convert/unwind/readers.h"
#include "convert/windows.h"

enum { EXPORTS = 0, UNWIND_TABLE = 3, DEBUG_ENTRIES = 6, SYMBOL_SIZE = 18 };

typedef struct {
    cm_conversion *conversion;
    cm_str bytes, directories, symbols, strings, pdb_name;
    uint16_t machine;
    uint32_t timestamp, size;
    cm_coff_sections sections;
    cm_code_map code;
    cm_intmap function_ends; // By start, from the unwind table.
    cm_starts starts;
} image;

static void image_deinit(image *file) {
    free(file->sections.items);
    free(file->starts.items);
    cm_code_map_deinit(&file->code);
    cm_intmap_deinit(&file->function_ends);
}

static cm_cursor at_header(cm_str bytes) {
    cm_cursor stub = cm_cursor_at(bytes, 0x3c), in = cm_cursor_at(bytes, cm_cursor_u32(&stub));
    if (!cm_str_starts(bytes, "MZ") || cm_cursor_u32(&in) != ('P' | 'E' << 8))
        cm_cursor_fail(&in);
    return in;
}

static cm_str content_of(const image *file, const cm_coff_section *section) {
    return cm_str_slice(file->bytes, section->file_offset,
                        CM_MIN(section->size, section->file_size));
}

static cm_cursor at_address(const image *file, uint64_t address) {
    for (size_t i = 0; i < file->sections.count; i++) {
        const cm_coff_section *section = &file->sections.items[i];
        if (address - section->address < section->size)
            return cm_cursor_at(content_of(file, section), address - section->address);
    }
    return (cm_cursor){.failed = true};
}

static cm_cursor directory(const image *file, size_t index) {
    cm_cursor entry = cm_cursor_at(file->directories, index * 8),
              in = at_address(file, cm_cursor_u32(&entry));
    in.rest = cm_str_head(in.rest, cm_cursor_u32(&entry));
    return in;
}

static cm_str long_name(const image *file, uint64_t offset) {
    cm_cursor in = cm_cursor_at(file->strings, offset);
    return cm_cursor_cstr(&in);
}

static bool read_headers(image *file) {
    enum { PE32_PLUS = 0x20b, SECTION_SIZE = 40 };
    cm_cursor in = at_header(file->bytes);
    file->machine = cm_cursor_u16(&in);
    uint64_t section_count = cm_cursor_u16(&in);
    file->timestamp = cm_cursor_u32(&in);
    uint32_t symbols_at = cm_cursor_u32(&in);
    cm_cursor symbols = cm_cursor_at(file->bytes, symbols_at);
    file->symbols =
        cm_cursor_take(&symbols, (uint64_t)cm_cursor_u32(&in) * (symbols_at ? SYMBOL_SIZE : 0));
    file->strings = symbols.rest;
    cm_cursor optional = cm_cursor_split(&in, cm_cursor_u32(&in) & UINT16_MAX);
    cm_coff_read_sections(cm_cursor_take(&in, section_count * SECTION_SIZE), &file->sections);
    bool is_wide = cm_cursor_u16(&optional) == PE32_PLUS;
    cm_cursor_take(&optional, is_wide ? 22 : 26);
    file->code.base = cm_cursor_uint(&optional, is_wide ? 8 : 4);
    cm_cursor_take(&optional, 24);
    file->size = cm_cursor_u32(&optional);
    cm_cursor_take(&optional, is_wide ? 52 : 36);
    file->directories = optional.rest;
    bool ok = !in.failed && !optional.failed;
    for (size_t i = 0; i < file->sections.count; i++) {
        const cm_coff_section *section = &file->sections.items[i];
        ok &= content_of(file, section).size == CM_MIN(section->size, section->file_size);
        if (section->is_code)
            cm_code_map_add(&file->code, file->code.base + section->address, section->size);
    }
    cm_code_map_sort(&file->code);
    return ok;
}

static void read_ids(image *file) {
    enum { ENTRY_SIZE = 28, CODEVIEW = 2 };
    cm_symmap_info *info = &file->conversion->builder.info;
    snprintf(info->code_id.hex, sizeof info->code_id.hex, "%08x%x", file->timestamp, file->size);
    for (cm_cursor entries = directory(file, DEBUG_ENTRIES); entries.rest.size >= ENTRY_SIZE;) {
        cm_cursor_take(&entries, 12);
        uint32_t type = cm_cursor_u32(&entries);
        cm_cursor_take(&entries, 8);
        cm_cursor record = cm_cursor_at(file->bytes, cm_cursor_u32(&entries));
        if (type == CODEVIEW && cm_str_eat(&record.rest, "RSDS")) {
            cm_str guid = cm_cursor_take(&record, 16);
            info->debug_id = cm_coff_debug_id(guid, cm_cursor_u32(&record));
            file->pdb_name = cm_str_base_name(cm_cursor_cstr(&record));
        }
    }
    if (!file->timestamp) // With no time, the code id is only a size.
        info->code_id.hex[0] = '\0';
    if (info->debug_id.hex[0] || !file->timestamp)
        return;
    CM_SCOPED(cm_buf) identity = {0};
    cm_buf_add(&identity, info->code_id.hex);
    cm_buf_add_lower(&identity, cm_str_of(info->name));
    snprintf(info->debug_id.hex, sizeof info->debug_id.hex, "%s0",
             cm_hash_to_hex(cm_hash_str(cm_buf_str(&identity))).text);
    cm_conversion_note(file->conversion,
                       "no debug id, so reports must give its name and its code id %s; "
                       "link with -Wl,--build-id",
                       info->code_id.hex);
}

static void add_symbol(image *file, cm_str name, uint64_t start, uint16_t machine) {
    if (cm_code_map_find(&file->code, file->code.base + start))
        cm_builder_add_symbol(&file->conversion->builder,
                              cm_coff_symbol(file->conversion, machine, name, start));
}

static void read_symbol_table(image *file) {
    enum { FUNCTION = 0x20, EXTERNAL = 2, STATIC = 3 };
    for (cm_cursor in = cm_cursor_over(file->symbols); in.rest.size >= SYMBOL_SIZE;) {
        cm_cursor field = cm_cursor_split(&in, 8);
        cm_str name = {field.rest.data, strnlen(field.rest.data, field.rest.size)};
        if (!name.size)
            name = long_name(file, cm_cursor_u64(&field) >> 32);
        uint64_t value = cm_cursor_u32(&in);
        size_t section = (size_t)cm_cursor_u16(&in) - 1;
        uint16_t type = cm_cursor_u16(&in);
        uint8_t storage = cm_cursor_u8(&in);
        cm_cursor_take(&in, (uint64_t)cm_cursor_u8(&in) * SYMBOL_SIZE);
        if (section < file->sections.count &&
            (storage == EXTERNAL || (storage == STATIC && type == FUNCTION)))
            add_symbol(file, name, file->sections.items[section].address + value, file->machine);
    }
}

static void read_exports(image *file) {
    cm_cursor in = directory(file, EXPORTS);
    cm_cursor_take(&in, 24);
    uint32_t count = cm_cursor_u32(&in);
    cm_cursor addresses = at_address(file, cm_cursor_u32(&in)),
              names = at_address(file, cm_cursor_u32(&in));
    cm_cursor ordinals = at_address(file, cm_cursor_u32(&in));
    for (; count && !in.failed && !names.failed; count--) {
        cm_cursor name = at_address(file, cm_cursor_u32(&names));
        cm_cursor address = cm_cursor_at(addresses.rest, (uint64_t)cm_cursor_u16(&ordinals) * 4);
        cm_str text = cm_cursor_cstr(&name);
        // An export has x86's decoration only where it has the size of its arguments too.
        add_symbol(file, text, cm_cursor_u32(&address),
                   cm_str_holds(text, "@") ? file->machine : 0);
    }
}

static void read_unwind_table(image *file) {
    bool is_arm64 = file->machine == CM_MACHINE_ARM64;
    for (cm_cursor in = directory(file, UNWIND_TABLE);
         in.rest.size && (is_arm64 || file->machine == CM_MACHINE_X64);) {
        uint32_t start = cm_cursor_u32(&in), end = cm_cursor_u32(&in);
        if (is_arm64) {
            // The length is packed into the entry, or starts the record that it points to.
            cm_cursor record = at_address(file, end);
            end = start + 4 * (end & 3 ? end >> 2 & 0x7ff : cm_cursor_u32(&record) & 0x3ffff);
        } else {
            cm_cursor_u32(&in);
        }
        CM_VEC_PUSH(&file->starts, start);
        *cm_intmap_at(&file->function_ends, start) = end;
    }
}

// Where a function without unwind data may end. Stopping early loses a name; going on could lend
// it to a function that is not exported.
static uint32_t size_by_code(const image *file, const cm_symbol *symbol) {
    cm_str code = cm_str_head(at_address(file, symbol->start).rest, symbol->size);
    cm_cursor in = cm_cursor_over(code);
    while (in.rest.size) {
        if (file->machine == CM_MACHINE_ARM64) {
            uint32_t instruction = cm_cursor_u32(&in);
            // b, br or ret
            if (instruction >> 26 == 0x05 || (instruction & 0xffbffc1f) == 0xd61f0000)
                break;
        } else {
            uint8_t last = cm_cursor_u8(&in); // ret, or padding, before a 16-byte boundary
            if ((symbol->start + code.size - in.rest.size) % 16 == 0 &&
                (last == 0xc3 || last == 0xcc || last == 0x90 || last == 0x00))
                break;
        }
    }
    return (uint32_t)CM_MAX(code.size - in.rest.size, 1);
}

static void read_symbols(image *file) {
    cm_builder *builder = &file->conversion->builder;
    read_symbol_table(file);
    bool names_every_function = builder->symbols.count > 0;
    read_exports(file);
    read_unwind_table(file);
    cm_stretch_symbols(builder, &file->code, &file->starts);
    for (size_t i = 0; i < builder->symbols.count && !names_every_function; i++) {
        cm_symbol *symbol = &builder->symbols.items[i];
        uint32_t end = cm_intmap_get(&file->function_ends, symbol->start);
        symbol->size =
            end > symbol->start ? end - (uint32_t)symbol->start : size_by_code(file, symbol);
    }
}

static cm_cursor at_image_address(const void *file, uint64_t address) {
    return at_address(file, address);
}

// 32-bit MinGW has DWARF's rules instead of Windows' own.
static void read_unwind(image *file, cm_cfi_section eh_frame, cm_str debug_frame) {
    cm_unwind_builder *builder = &file->conversion->unwind;
    cm_pe_unwind data = {directory(file, UNWIND_TABLE).rest, at_image_address, file};
    if (file->machine == CM_MACHINE_X64)
        cm_pe_unwind_read_x64(&data, builder);
    else if (file->machine == CM_MACHINE_ARM64)
        cm_pe_unwind_read_arm64(&data, builder);
    eh_frame.arch = cm_arch_parse(cm_str_of(cm_coff_cpu_name(file->machine)));
    eh_frame.code = &file->code;
    cm_cfi_read(&eh_frame, builder);
    cm_cfi_read(&(cm_cfi_section){debug_frame, .arch = eh_frame.arch, .code = &file->code},
                builder);
}

static bool read_pe(cm_conversion *conversion, cm_error *err) {
    CM_SCOPED(image) file = {.conversion = conversion, .bytes = conversion->file->bytes};
    if (!read_headers(&file))
        return cm_fail(err, CM_MALFORMED, "the PE file is damaged or cut short");
    if (!file.code.ranges.count)
        return cm_fail(err, CM_UNSUPPORTED, "the PE file holds no code");
    cm_conversion_describe(conversion, (cm_str){0}, cm_str_of(cm_coff_cpu_name(file.machine)));
    read_ids(&file);
    read_symbols(&file);
    cm_dwarf_input input = {.code = &file.code};
    cm_cfi_section eh_frame = {0};
    for (size_t i = 0; i < file.sections.count; i++) {
        cm_str name = file.sections.items[i].name;
        uint64_t offset;
        if (cm_str_eat(&name, "/") && cm_str_to_decimal(name, &offset))
            name = long_name(&file, offset);
        if (cm_str_starts(name, ".eh_fram")) // A name with no string table has 8 bytes.
            eh_frame = (cm_cfi_section){content_of(&file, &file.sections.items[i]),
                                        file.code.base + file.sections.items[i].address,
                                        .is_eh_frame = true};
        cm_dwarf_section kind = cm_dwarf_section_by_name(name);
        if (kind != CM_DWARF_SECTION_COUNT)
            input.sections.bytes[kind] =
                cm_conversion_section(conversion, name, content_of(&file, &file.sections.items[i]));
    }
    read_unwind(&file, eh_frame, input.sections.bytes[CM_DWARF_FRAME]);
    cm_dwarf_read(conversion, &input);
    if (file.pdb_name.size && !input.sections.bytes[CM_DWARF_INFO].size)
        cm_conversion_note(conversion, "its lines are in %.*s", CM_STR_ARG(file.pdb_name));
    return cm_conversion_emit(conversion, err);
}

static bool probe(cm_str head) { return !at_header(head).failed; }

const cm_debug_format cm_format_pe = {probe, read_pe};
