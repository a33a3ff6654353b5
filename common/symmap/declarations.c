#include "symmap/declarations.h"

#include "base/cursor.h"

cm_declarations cm_declarations_start(const cm_builder *builder) {
    size_t file_count = cm_string_set_count(&builder->files);
    cm_declarations table = {
        .builder = builder,
        .by_scope = cm_alloc(builder->scopes.count + 1, sizeof(uint32_t)),
        .by_name = cm_alloc(cm_string_set_count(&builder->names), sizeof(uint32_t)),
        .base_names = cm_alloc(file_count, sizeof(uint32_t)),
    };
    CM_SCOPED(cm_string_set) base_names = {0};
    for (uint32_t file = 1; file < file_count; file++)
        table.base_names[file] = cm_string_set_add(
            &base_names, cm_str_base_name(cm_string_set_get(&builder->files, file)));
    return table;
}

void cm_declarations_deinit(cm_declarations *table) {
    free(table->all.items);
    free(table->by_scope);
    free(table->by_name);
    free(table->base_names);
    cm_string_map_deinit(&table->by_key);
}

// Most names belong to one function, which is then found without hashing.
static uint32_t *place_of(cm_declarations *table, const cm_scope *scope, cm_declaration wanted) {
    uint32_t *first = &table->by_name[scope->name];
    const cm_declaration *known = *first ? &table->all.items[*first - 1] : NULL;
    if (wanted.is_declared &&
        (!known || (known->line == wanted.line && known->base_name == wanted.base_name)))
        return first;
    const uint32_t key[] = {wanted.name, wanted.line, wanted.base_name,
                            wanted.is_declared ? 0 : scope->origin};
    return cm_string_map_at(&table->by_key, CM_BYTES_OF(key));
}

uint32_t cm_declarations_number(cm_declarations *table, uint32_t scope, cm_position first) {
    const cm_scope *self = cm_builder_scope(table->builder, scope);
    if (table->by_scope[scope] || !self->name)
        return table->by_scope[scope];
    cm_declaration wanted = {.name = self->name,
                             .line = self->declaration.line,
                             .is_declared = self->declaration.line != 0,
                             .has_no_parameters = self->has_no_parameters};
    bool has_file = wanted.is_declared && self->declaration.file;
    wanted.base_name = table->base_names[has_file ? self->declaration.file : first.file];
    uint32_t *number = place_of(table, self, wanted);
    // Without a declaration, a second body may be another function.
    bool is_another = *number && !wanted.is_declared && !self->parent &&
                      table->all.items[*number - 1].has_own_code;
    if (!*number || is_another) {
        CM_VEC_PUSH(&table->all, wanted);
        *number = (uint32_t)table->all.count;
    }
    table->all.items[*number - 1].has_own_code |= !self->parent;
    table->by_scope[scope] = *number;
    return *number;
}

void cm_declarations_add_line(cm_declarations *table, uint32_t number, cm_position position) {
    if (!number || !position.file)
        return;
    cm_declaration *function = &table->all.items[number - 1];
    if (!function->base_name)
        function->base_name = table->base_names[position.file];
    if (function->base_name != table->base_names[position.file]) {
        function->has_other_files = true;
        return;
    }
    function->file = position.file;
    if (function->is_declared || !position.line)
        return;
    function->has_several_lines |= function->line && function->line != position.line;
    function->line = function->line ? CM_MIN(function->line, position.line) : position.line;
}

// Coarse symbol files give a whole function one line, which says nothing of where it starts.
static uint32_t line_of(const cm_declaration *function) {
    bool is_coarse =
        !function->is_declared && function->has_own_code && !function->has_several_lines;
    return function->file && !is_coarse ? function->line : 0;
}

void cm_declaration_page_encode(const cm_declaration *items, size_t count,
                                const uint32_t *file_numbers, cm_buf *out) {
    uint32_t previous = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t line = line_of(&items[i]), step = line - previous;
        bool has_file = line && items[i].has_other_files;
        uint64_t zigzag = step << 1 ^ -(step >> 31);
        cm_buf_add_varint(out, line ? 1 + (zigzag << 2 | items[i].has_no_parameters << 1 | has_file)
                                    : 0);
        if (has_file)
            cm_buf_add_varint(out, file_numbers[items[i].file]);
        previous = line ? line : previous;
    }
}

cm_page_declaration *cm_declaration_page_decode(cm_str bytes, size_t count) {
    cm_page_declaration *items = cm_alloc(count, sizeof *items);
    cm_cursor in = cm_cursor_over(bytes);
    uint32_t line = 0;
    for (size_t i = 0; i < count && in.rest.size; i++) {
        uint64_t code = cm_cursor_varint(&in);
        if (code-- == 0)
            continue;
        line += (uint32_t)(code >> 3) ^ -(uint32_t)(code >> 2 & 1);
        items[i] = (cm_page_declaration){code & 1 ? (uint32_t)cm_cursor_varint(&in) : 0,
                                         line & INT32_MAX, code & 2};
    }
    if (!in.failed)
        return items;
    free(items);
    return NULL;
}
