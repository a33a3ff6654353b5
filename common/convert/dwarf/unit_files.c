#include "convert/dwarf/unit_files.h"

#include <dwarf.h>

enum { MOST_TABLES = 1024 };

static void forget_others(cm_unit_files *files) {
    while (files->others.count)
        cm_line_table_deinit(&files->others.items[--files->others.count]);
    cm_string_map_clear(&files->numbers);
}

void cm_unit_files_deinit(cm_unit_files *files) {
    forget_others(files);
    free(files->others.items);
    cm_string_map_deinit(&files->numbers);
}

// Many units may share one table, so it is known by where it lies.
static cm_line_table *table_of(cm_unit_files *files, const cm_dwarf_handle *holder, Dwarf_CU *cu) {
    Dwarf_Die unit;
    Dwarf_Attribute place;
    if (!dwarf_cu_die(cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        !dwarf_attr(&unit, DW_AT_stmt_list, &place))
        return NULL;
    const uint64_t key[] = {(uintptr_t)holder, cm_attribute_number(&place)};
    cm_str folder = cm_attribute_text(dwarf_attr(&unit, DW_AT_comp_dir, &place));
    if (files->others.count == MOST_TABLES)
        forget_others(files);
    uint32_t *number = cm_string_map_at_pair(&files->numbers, CM_BYTES_OF(key), folder);
    if (!*number) {
        cm_line_table table = {.strings = files->lines->strings,
                               .sections = &holder->sections,
                               .shared_strings = files->lines->shared_strings};
        cm_line_table_read_files(&table, key[1], folder);
        CM_VEC_PUSH(&files->others, table);
        *number = (uint32_t)files->others.count;
    }
    return &files->others.items[*number - 1];
}

cm_position cm_unit_files_position(cm_unit_files *files, const cm_dwarf_handle *holder,
                                   Dwarf_Attribute *file, Dwarf_Attribute *line) {
    cm_line_table *table = NULL;
    if (file->code)
        table = file->cu == files->unit ? files->lines : table_of(files, holder, file->cu);
    return cm_line_table_position(table ? table : files->lines,
                                  table ? cm_attribute_number(file) : UINT64_MAX,
                                  cm_attribute_number(line));
}
