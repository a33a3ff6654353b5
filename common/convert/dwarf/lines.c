#include "convert/dwarf/lines.h"

#include <dwarf.h>

typedef struct {
    size_t offset_size;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    cm_str operand_counts;
} header;

typedef struct {
    uint64_t address, file, line;
    bool started, live;
} machine;

void cm_line_table_deinit(cm_line_table *table) {
    free(table->folders.items);
    free(table->files.items);
    cm_buf_deinit(&table->path);
}

void cm_line_table_clear(cm_line_table *table) { table->folders.count = table->files.count = 0; }

static bool has_drive(cm_str path) {
    return path.size > 2 && cm_is_letter(path.data[0]) && path.data[1] == ':';
}

static void join(cm_buf *path, cm_str part) {
    if (!part.size)
        return;
    cm_str so_far = cm_buf_str(path);
    if (part.data[0] == '/' || part.data[0] == '\\' || has_drive(part))
        path->size = 0;
    else if (so_far.size && !cm_str_ends(so_far, "/") && !cm_str_ends(so_far, "\\"))
        cm_buf_add_char(path, has_drive(so_far) && so_far.data[2] == '\\' ? '\\' : '/');
    cm_buf_add_str(path, part);
}

static uint32_t file_number(cm_line_table *table, uint64_t index) {
    if (index >= table->files.count)
        return 0;
    cm_line_file *file = &table->files.items[index];
    if (!file->number && file->name.size) {
        table->path.size = 0;
        // From version 5 on, folder 0 is the unit's own.
        if (table->version < 5 || file->folder != 0)
            join(&table->path, table->unit_folder);
        if (file->folder < table->folders.count)
            join(&table->path, table->folders.items[file->folder].name);
        join(&table->path, file->name);
        file->number = cm_dwarf_strings_add_file(table->strings, cm_buf_str(&table->path));
    }
    return file->number;
}

cm_position cm_line_table_position(cm_line_table *table, uint64_t file, uint64_t line) {
    return (cm_position){file_number(table, file), line > INT32_MAX ? 0 : (uint32_t)line};
}

static cm_str string_at(cm_str section, uint64_t offset) {
    cm_cursor cursor = cm_cursor_at(section, offset);
    return cm_cursor_cstr(&cursor);
}

static void read_form(const cm_line_table *table, const header *head, cm_cursor *in, uint64_t form,
                      cm_line_file *value) {
    switch (form) {
    case DW_FORM_string:
        value->name = cm_cursor_cstr(in);
        break;
    case DW_FORM_line_strp:
    case DW_FORM_strp:
        value->name = string_at(
            table->sections->bytes[form == DW_FORM_strp ? CM_DWARF_STR : CM_DWARF_LINE_STR],
            cm_cursor_uint(in, head->offset_size));
        break;
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        value->name = string_at(table->shared_strings, cm_cursor_uint(in, head->offset_size));
        break;
    case DW_FORM_udata:
        value->folder = cm_cursor_varint(in);
        break;
    case DW_FORM_data1:
    case DW_FORM_data2:
        value->folder = cm_cursor_uint(in, form == DW_FORM_data1 ? 1 : 2);
        break;
    case DW_FORM_data4:
    case DW_FORM_data8:
        value->folder = cm_cursor_uint(in, form == DW_FORM_data4 ? 4 : 8);
        break;
    case DW_FORM_data16:
    case DW_FORM_block:
        cm_cursor_take(in, form == DW_FORM_block ? cm_cursor_varint(in) : 16);
        break;
    default:
        cm_cursor_fail(in);
    }
}

static void read_entries(cm_line_table *table, const header *head, cm_cursor *in, bool are_files) {
    uint8_t field_count = cm_cursor_u8(in);
    cm_cursor layout = *in;
    for (int i = 0; i < field_count * 2; i++)
        cm_cursor_varint(in);
    for (uint64_t left = cm_cursor_varint(in); left && field_count && !in->failed; left--) {
        cm_line_file entry = {0};
        cm_cursor fields = layout;
        for (int i = 0; i < field_count; i++) {
            uint64_t content = cm_cursor_varint(&fields);
            cm_line_file value = {0};
            read_form(table, head, in, cm_cursor_varint(&fields), &value);
            if (content == DW_LNCT_path)
                entry.name = value.name;
            else if (content == DW_LNCT_directory_index)
                entry.folder = value.folder;
        }
        CM_VEC_PUSH(are_files ? &table->files : &table->folders, entry);
    }
}

static bool read_old_file(cm_line_table *table, cm_cursor *in) {
    cm_line_file file = {.name = cm_cursor_cstr(in)};
    if (!file.name.size)
        return false;
    file.folder = cm_cursor_varint(in);
    cm_cursor_varint(in); // The time and the size.
    cm_cursor_varint(in);
    CM_VEC_PUSH(&table->files, file);
    return true;
}

// Before version 5, both lists count from 1.
static void read_old_entries(cm_line_table *table, cm_cursor *in) {
    cm_line_file folder = {0};
    CM_VEC_PUSH(&table->files, folder);
    do
        CM_VEC_PUSH(&table->folders, folder);
    while ((folder.name = cm_cursor_cstr(in)).size);
    while (read_old_file(table, in))
        continue;
}

static bool read_header(cm_line_table *table, cm_cursor *program, header *head) {
    uint64_t size = cm_cursor_u32(program);
    head->offset_size = size == UINT32_MAX ? 8 : 4;
    *program = cm_cursor_split(program, size == UINT32_MAX ? cm_cursor_u64(program) : size);
    table->version = cm_cursor_u16(program);
    if (table->version < 2 || table->version > 5)
        return false;
    cm_cursor_take(program, table->version >= 5 ? 2 : 0); // The address and segment sizes.
    cm_cursor in = cm_cursor_split(program, cm_cursor_uint(program, head->offset_size));
    head->instruction_size = cm_cursor_u8(&in);
    cm_cursor_take(&in, table->version >= 4 ? 2 : 1); // VLIW and statement settings.
    head->line_base = (int8_t)cm_cursor_u8(&in);
    head->line_range = cm_cursor_u8(&in);
    head->opcode_base = cm_cursor_u8(&in);
    head->operand_counts = cm_cursor_take(&in, (uint64_t)head->opcode_base - 1);
    if (table->version >= 5) {
        read_entries(table, head, &in, false);
        read_entries(table, head, &in, true);
    } else {
        read_old_entries(table, &in);
    }
    return !in.failed && head->line_range;
}

static void add_row(cm_line_table *table, machine *state, uint32_t unit) {
    uint64_t offset = state->address - table->code->base;
    if (!state->started) {
        state->started = true;
        state->live = cm_code_map_find(table->code, state->address) != NULL;
        if (state->live)
            cm_builder_begin_lines(table->builder, unit, offset);
    }
    if (state->live)
        cm_builder_add_line(table->builder, offset,
                            cm_line_table_position(table, state->file, state->line));
}

static void run_extended(cm_line_table *table, machine *state, cm_cursor operation) {
    uint8_t opcode = cm_cursor_u8(&operation);
    if (opcode == DW_LNE_end_sequence) {
        if (state->live)
            cm_builder_end_lines(table->builder, state->address - table->code->base);
        *state = (machine){.file = 1, .line = 1};
    } else if (opcode == DW_LNE_set_address) {
        state->address = cm_cursor_uint(&operation, CM_MIN(operation.rest.size, 8));
    } else if (opcode == DW_LNE_define_file) {
        read_old_file(table, &operation);
    }
}

static void run_standard(const header *head, machine *state, cm_cursor *program, uint8_t opcode) {
    switch (opcode) {
    case DW_LNS_advance_pc:
        state->address += cm_cursor_varint(program) * head->instruction_size;
        break;
    case DW_LNS_advance_line:
        state->line = (uint32_t)(state->line + (uint64_t)cm_cursor_signed_varint(program));
        break;
    case DW_LNS_set_file:
        state->file = cm_cursor_varint(program);
        break;
    case DW_LNS_const_add_pc:
        state->address +=
            (uint64_t)((255 - head->opcode_base) / head->line_range) * head->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        state->address += cm_cursor_u16(program);
        break;
    default:
        for (uint8_t left = (uint8_t)head->operand_counts.data[opcode - 1]; left; left--)
            cm_cursor_varint(program);
    }
}

void cm_line_table_read_files(cm_line_table *table, uint64_t offset, cm_str unit_folder) {
    cm_line_table_clear(table);
    table->unit_folder = unit_folder;
    cm_cursor program = cm_dwarf_cursor(table->sections, CM_DWARF_LINE, offset);
    read_header(table, &program, &(header){0});
}

bool cm_line_table_read(cm_line_table *table, uint64_t offset, cm_str unit_folder, uint32_t unit) {
    cm_line_table_clear(table);
    table->unit_folder = unit_folder;
    cm_cursor program = cm_dwarf_cursor(table->sections, CM_DWARF_LINE, offset);
    header head;
    if (!read_header(table, &program, &head))
        return false;
    for (machine state = {.file = 1, .line = 1}; program.rest.size;) {
        uint8_t opcode = cm_cursor_u8(&program);
        if (opcode >= head.opcode_base) {
            unsigned step = opcode - head.opcode_base;
            state.address += (uint64_t)(step / head.line_range) * head.instruction_size;
            state.line = (uint32_t)state.line + (uint32_t)head.line_base + step % head.line_range;
            add_row(table, &state, unit);
        } else if (opcode == DW_LNS_copy) {
            add_row(table, &state, unit);
        } else if (opcode == 0) {
            run_extended(table, &state, cm_cursor_split(&program, cm_cursor_varint(&program)));
        } else {
            run_standard(&head, &state, &program, opcode);
        }
    }
    return !program.failed;
}
