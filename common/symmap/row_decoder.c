#include "base/cursor.h"
#include "symmap/format.h"
#include "symmap/row_model.h"
#include "symmap/row_page.h"

typedef struct {
    cm_cursor columns[CM_COLUMN_COUNT];
    cm_row_model model;
    cm_page_row *rows;
    cm_page_scope *scopes;
    size_t row_count, scope_count;
    uint32_t last_fresh_name;
} decoder;

static uint64_t take(decoder *from, cm_column column) {
    return cm_cursor_varint(&from->columns[column]);
}

static cm_position take_position(decoder *from, cm_column column, uint32_t scope) {
    cm_position position = from->model.scopes.items[scope].last;
    uint64_t code = take(from, column), zigzag = code >> 1;
    position.line += (uint32_t)(zigzag & 1 ? ~(zigzag >> 1) : zigzag >> 1);
    if (code & 1)
        position.file = (uint32_t)take(from, CM_COLUMN_FILES);
    cm_row_model_move(&from->model, scope, position);
    return position;
}

static bool enter_scope(decoder *from) {
    cm_row_model *model = &from->model;
    cm_page_scope scope = {.parent = model->current};
    if (scope.parent)
        scope.call = take_position(from, CM_COLUMN_CALL_LINES, scope.parent);
    uint64_t code = take(from, CM_COLUMN_NAMES);
    scope.ambiguous = code & 1;
    code >>= 1;
    uint64_t slot = code - CM_NAME_THIS_PAGE;
    if (code < CM_NAME_THIS_PAGE) {
        slot = model->names.count;
        uint32_t name =
            code == CM_NAME_FRESH ? ++from->last_fresh_name : (uint32_t)take(from, CM_COLUMN_NAMES);
        CM_VEC_PUSH(&model->names, (cm_model_name){.name = name});
    }
    if (slot >= model->names.count || model->scopes.count > from->scope_count)
        return false;
    scope.name = model->names.items[slot].name;
    model->current = cm_row_model_add_scope(model, scope.parent, (uint32_t)slot);
    from->scopes[model->current] = scope;
    return true;
}

static bool take_scope(decoder *from) {
    cm_row_model *model = &from->model;
    uint64_t code = take(from, CM_COLUMN_SCOPES), reference = code >> 1, steps = reference >> 1;
    if (reference & 1) {
        if (steps > CM_MAX_ANCESTOR_HOPS)
            return false;
        while (steps--)
            model->current = model->scopes.items[model->current].parent;
    } else {
        if (steps >= model->scopes.count)
            return false;
        model->current = steps ? (uint32_t)(model->scopes.count - steps) : 0;
    }
    for (uint64_t left = code & 1 ? take(from, CM_COLUMN_SCOPES) + 1 : 0; left; left--)
        if (!enter_scope(from))
            return false;
    return true;
}

static bool take_rows(decoder *from) {
    uint64_t offset = 0;
    for (size_t i = 0; i < from->row_count; i++) {
        uint64_t step = take(from, CM_COLUMN_ADDRESSES);
        if (step > UINT32_MAX - offset || !take_scope(from))
            return false;
        offset += step;
        from->rows[i].offset = (uint32_t)offset;
        from->rows[i].scope = from->model.current;
        if (from->model.current)
            from->rows[i].position = take_position(from, CM_COLUMN_LINES, from->model.current);
    }
    for (int i = 0; i < CM_COLUMN_COUNT; i++)
        if (from->columns[i].failed)
            return false;
    return true;
}

bool cm_row_page_decode(cm_str bytes, cm_page_rows *page) {
    cm_cursor cursor = cm_cursor_over(bytes);
    uint64_t row_count = cm_cursor_varint(&cursor), sizes[CM_COLUMN_COUNT];
    decoder from = {.scope_count = cm_cursor_varint(&cursor)};
    from.last_fresh_name = (uint32_t)cm_cursor_varint(&cursor);
    for (int i = 0; i < CM_COLUMN_COUNT; i++)
        sizes[i] = cm_cursor_varint(&cursor);
    for (int i = 0; i < CM_COLUMN_COUNT; i++)
        from.columns[i] = cm_cursor_split(&cursor, sizes[i]);
    if (cursor.failed || row_count == 0 || row_count > CM_SYMMAP_PAGE_ROWS ||
        from.scope_count > sizes[CM_COLUMN_NAMES])
        return false;

    page->row_count = from.row_count = row_count;
    page->scope_count = from.scope_count;
    page->rows = from.rows = cm_alloc(row_count, sizeof *from.rows);
    page->scopes = from.scopes = cm_alloc(from.scope_count + 1, sizeof *from.scopes);
    cm_row_model_reset(&from.model);
    bool ok = take_rows(&from);
    cm_row_model_deinit(&from.model);
    return ok;
}
