// Mach-O programs, libraries and dSYM files, alone or in a fat file.
#include "convert/dwarf/reader.h"
#include "convert/symbol_extents.h"
#include "convert/unwind/readers.h"
#include "demangle/demangle.h"

enum {
    LC_SEGMENT = 0x1,
    LC_SYMTAB = 0x2,
    LC_ID_DYLIB = 0xd,
    LC_SEGMENT_64 = 0x19,
    LC_UUID = 0x1b,
    LC_FUNCTION_STARTS = 0x26,
    MH_OBJECT = 1,
    MH_CORE = 4,
    N_STAB = 0xe0,
    N_TYPE = 0x0e,
    N_SECT = 0x0e,
    N_EXT = 0x01,
    N_OSO = 0x66,
    MOST_SLICES = 32, // Java's class files have the same magic, and then a version of 45 or more.
};
static const uint32_t holds_instructions = 0x80000400;

typedef struct {
    cm_conversion *conversion;
    cm_str bytes, name, uuid, function_starts;
    size_t word;
    cm_cursor symbol_table;
    cm_code_map code;
    cm_dwarf_sections dwarf;
    cm_str compact_unwind;
    cm_cfi_section eh_frame;
    bool is_cut_short;
} image;

static bool is_thin(cm_str bytes) {
    return cm_str_starts(bytes, "\xcf\xfa\xed\xfe") || cm_str_starts(bytes, "\xce\xfa\xed\xfe");
}

static uint32_t slice_count(cm_str bytes) {
    cm_cursor in = {.rest = bytes, .big_endian = true};
    uint32_t magic = cm_cursor_u32(&in), count = cm_cursor_u32(&in);
    return magic >> 1 == 0xcafebabe >> 1 && count <= MOST_SLICES ? count : 0;
}

static const char *cpu_name(uint32_t type, uint32_t subtype) {
    enum { ANY = -1, X86 = 7, ARM = 12, ABI64 = 1 << 24, ABI64_32 = 2 << 24 };
    static const struct {
        uint32_t type;
        int subtype;
        const char *name;
    } cpus[] = {
        {X86 | ABI64, 8, "x86_64h"}, {X86 | ABI64, ANY, "x86_64"},
        {X86, ANY, "x86"},           {ARM | ABI64, 2, "arm64e"},
        {ARM | ABI64, ANY, "arm64"}, {ARM | ABI64_32, ANY, "arm64_32"},
        {ARM, 9, "armv7"},           {ARM, 11, "armv7s"},
        {ARM, 12, "armv7k"},         {ARM, ANY, "arm"},
    };
    for (size_t i = 0; i < CM_COUNT(cpus); i++)
        if (cpus[i].type == type &&
            (cpus[i].subtype == ANY || cpus[i].subtype == (int)(subtype & 0xff)))
            return cpus[i].name;
    return "unknown";
}

static cm_str part_of(image *file, uint64_t offset, uint64_t size) {
    cm_cursor in = cm_cursor_at(file->bytes, offset);
    cm_str part = cm_cursor_take(&in, size);
    file->is_cut_short |= in.failed && size;
    return part;
}

static cm_str take_name(cm_cursor *in) {
    cm_str field = cm_cursor_take(in, 16);
    return cm_str_head(field, field.size ? strnlen(field.data, field.size) : 0);
}

static void read_segment(image *file, cm_cursor in) {
    bool is_text = cm_str_is(take_name(&in), "__TEXT");
    uint64_t address = cm_cursor_uint(&in, file->word);
    if (is_text)
        file->code.base = address;
    cm_cursor_take(&in, 3 * file->word + 8);
    uint32_t count = cm_cursor_u32(&in);
    cm_cursor_u32(&in);
    for (; count && !in.failed; count--) {
        cm_str name = take_name(&in);
        take_name(&in);
        uint64_t start = cm_cursor_uint(&in, file->word), size = cm_cursor_uint(&in, file->word);
        uint32_t offset = cm_cursor_u32(&in);
        cm_cursor_take(&in, 12);
        if (cm_cursor_u32(&in) & holds_instructions)
            cm_code_map_add(&file->code, start, size);
        cm_cursor_take(&in, file->word + 4);
        // A dSYM lists the sections that it leaves out, at offset 0.
        cm_str content = cm_str_slice(file->bytes, offset, offset ? size : 0);
        if (cm_str_is(name, "__unwind_info"))
            file->compact_unwind = content;
        if (cm_str_is(name, "__eh_frame"))
            file->eh_frame = (cm_cfi_section){content, start, .is_eh_frame = true};
        cm_dwarf_section kind = cm_dwarf_section_by_name(name);
        if (kind != CM_DWARF_SECTION_COUNT)
            file->dwarf.bytes[kind] =
                cm_conversion_section(file->conversion, name, part_of(file, offset, size));
    }
}

static void read_command(image *file, uint32_t kind, cm_cursor in) {
    if (kind == LC_SEGMENT || kind == LC_SEGMENT_64) {
        read_segment(file, in);
    } else if (kind == LC_UUID) {
        file->uuid = cm_cursor_take(&in, 16);
    } else if (kind == LC_SYMTAB) {
        file->symbol_table = in;
    } else if (kind == LC_FUNCTION_STARTS) {
        // A dSYM keeps this command, but not always what it points to.
        uint32_t offset = cm_cursor_u32(&in);
        file->function_starts = cm_str_slice(file->bytes, offset, offset ? cm_cursor_u32(&in) : 0);
    } else if (kind == LC_ID_DYLIB) {
        cm_cursor_take(&in, (uint64_t)cm_cursor_u32(&in) - 12);
        file->name = cm_cursor_cstr(&in);
    }
}

static void read_symbols(image *file) {
    cm_conversion *conversion = file->conversion;
    cm_cursor *command = &file->symbol_table;
    uint64_t offset = cm_cursor_u32(command), count = cm_cursor_u32(command);
    uint64_t names_at = cm_cursor_u32(command), names_size = cm_cursor_u32(command);
    cm_cursor table = cm_cursor_over(part_of(file, offset, count * (8 + file->word)));
    cm_str names = part_of(file, names_at, names_size);
    cm_starts starts = {0};
    while (table.rest.size) {
        cm_cursor at_name = cm_cursor_at(names, cm_cursor_u32(&table));
        uint8_t type = cm_cursor_u8(&table);
        cm_cursor_take(&table, 3);
        uint64_t address = cm_cursor_uint(&table, file->word);
        if (type == N_OSO && !file->dwarf.bytes[CM_DWARF_INFO].size)
            cm_conversion_note(conversion, "its lines are in a .dSYM, which dsymutil makes");
        if (type & N_STAB || (type & N_TYPE) != N_SECT || !cm_code_map_find(&file->code, address))
            continue;
        cm_str name = cm_cursor_cstr(&at_name);
        if (cm_str_starts(name, "ltmp") || cm_str_starts(name, "L"))
            continue;
        cm_str_eat(&name, "\1");
        cm_str_eat(&name, "_");
        CM_VEC_PUSH(&starts, address - file->code.base);
        if (!cm_str_is(name, "<redacted>") && !cm_str_holds(name, "_hidden#"))
            cm_builder_add_symbol(&conversion->builder,
                                  (cm_symbol){.start = address - file->code.base,
                                              .name = cm_conversion_name(conversion, name),
                                              .rank = type & N_EXT,
                                              .may_be_alias = !cm_is_mangled(name)});
    }
    // These mark the functions that stripping left without a name.
    cm_cursor steps =
        cm_cursor_over(file->dwarf.bytes[CM_DWARF_INFO].size ? (cm_str){0} : file->function_starts);
    for (uint64_t at = 0, step; (step = cm_cursor_varint(&steps));) {
        at += step;
        CM_VEC_PUSH(&starts, file->word == 4 ? at & ~(uint64_t)1 : at);
    }
    cm_stretch_symbols(&conversion->builder, &file->code, &starts);
}

static void read_unwind(image *file) {
    cm_str cpu = cm_str_of(file->conversion->builder.info.arch);
    cm_arch arch = cm_str_is(cpu, "arm64_32") ? CM_ARCH_UNKNOWN : cm_arch_parse(cpu);
    cm_unwind_builder *builder = &file->conversion->unwind;
    file->eh_frame.arch = arch;
    file->eh_frame.swaps_esp_and_ebp = arch == CM_ARCH_X86;
    file->eh_frame.code = &file->code;
    cm_cfi_read(&file->eh_frame, builder);
    cm_cfi_read(
        &(cm_cfi_section){file->dwarf.bytes[CM_DWARF_FRAME], .arch = arch, .code = &file->code},
        builder);
    cm_compact_unwind_read(file->compact_unwind, file->bytes, arch, builder);
}

static bool read_image(image *file, cm_error *err) {
    cm_cursor in = cm_cursor_over(file->bytes);
    file->word = cm_cursor_u32(&in) & 1 ? 8 : 4;
    uint32_t cpu = cm_cursor_u32(&in), subtype = cm_cursor_u32(&in), type = cm_cursor_u32(&in);
    uint32_t count = cm_cursor_u32(&in);
    cm_cursor_take(&in, file->word + 4);
    if (!is_thin(file->bytes) || type == MH_OBJECT || type == MH_CORE)
        return cm_fail(err, CM_UNSUPPORTED,
                       "not a linked Mach-O image; add the program or its .dSYM");
    for (; count && !in.failed; count--) {
        uint32_t kind = cm_cursor_u32(&in);
        read_command(file, kind, cm_cursor_split(&in, (uint64_t)cm_cursor_u32(&in) - 8));
    }
    cm_code_map_sort(&file->code);
    read_symbols(file);
    if (in.failed || file->is_cut_short)
        return cm_fail(err, CM_MALFORMED, "the Mach-O file is damaged or cut short");
    cm_symmap_info *info = &file->conversion->builder.info;
    info->code_id = cm_id_from_bytes(file->uuid);
    cm_debug_id_from_id(&info->code_id, &info->debug_id);
    cm_conversion_describe(file->conversion, file->name, cm_str_of(cpu_name(cpu, subtype)));
    read_unwind(file);
    cm_dwarf_read(file->conversion,
                  &(cm_dwarf_input){.sections = file->dwarf, .code = &file->code});
    return cm_conversion_emit(file->conversion, err);
}

static bool read_slice(cm_conversion *conversion, cm_str bytes, cm_error *err) {
    image file = {.conversion = conversion, .bytes = bytes};
    bool ok = read_image(&file, err);
    cm_code_map_deinit(&file.code);
    return ok;
}

static bool read_macho(cm_conversion *conversion, cm_error *err) {
    cm_str bytes = conversion->file->bytes;
    if (is_thin(bytes))
        return read_slice(conversion, bytes, err);
    cm_cursor in = {.rest = cm_str_skip(bytes, 8), .big_endian = true};
    size_t word = bytes.data[3] & 1 ? 8 : 4;
    for (uint32_t left = slice_count(bytes); left; left--) {
        cm_cursor_take(&in, 8);
        cm_cursor whole = cm_cursor_at(bytes, cm_cursor_uint(&in, word));
        cm_str slice = cm_cursor_take(&whole, cm_cursor_uint(&in, word));
        cm_cursor_take(&in, word);
        if (in.failed || whole.failed)
            return cm_fail(err, CM_MALFORMED, "the fat Mach-O file is cut short");
        if (!read_slice(conversion, slice, err))
            return false;
    }
    return true;
}

static bool probe(cm_str head) { return is_thin(head) || slice_count(head); }

const cm_debug_format cm_format_macho = {probe, read_macho};
