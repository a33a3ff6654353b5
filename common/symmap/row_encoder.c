#include "symmap/row_model.h"
#include "symmap/row_page.h"

struct cm_row_encoder {
    const cm_builder *builder;
    cm_declarations *functions;
    cm_renumbering *files;
    cm_row_model model;
    cm_intmap page_scopes; // By the builder's numbers.
    cm_intmap name_slots;  // By the function's number.
    CM_VEC(uint32_t) entered;
    cm_buf header, columns[CM_COLUMN_COUNT];
    size_t row_count, names_before;
    uint64_t address;
};

cm_row_encoder *cm_row_encoder_create(const cm_builder *builder, cm_declarations *functions,
                                      cm_renumbering *files) {
    cm_row_encoder *encoder = cm_alloc(1, sizeof *encoder);
    *encoder = (cm_row_encoder){.builder = builder, .functions = functions, .files = files};
    return encoder;
}

void cm_row_encoder_destroy(cm_row_encoder *encoder) {
    cm_row_model_deinit(&encoder->model);
    cm_intmap_deinit(&encoder->page_scopes);
    cm_intmap_deinit(&encoder->name_slots);
    free(encoder->entered.items);
    cm_buf_deinit(&encoder->header);
    for (int i = 0; i < CM_COLUMN_COUNT; i++)
        cm_buf_deinit(&encoder->columns[i]);
    free(encoder);
}

static void put(cm_row_encoder *encoder, cm_column column, uint64_t value) {
    cm_buf_add_varint(&encoder->columns[column], value);
}

static uint32_t renumber(cm_renumbering *renumbering, uint32_t number) {
    if (number && !renumbering->numbers[number]) {
        CM_VEC_PUSH(&renumbering->in_use, number);
        renumbering->numbers[number] = (uint32_t)renumbering->in_use.count;
    }
    return renumbering->numbers[number];
}

static void put_position(cm_row_encoder *encoder, cm_column column, uint32_t scope,
                         cm_position position) {
    const cm_row_model *model = &encoder->model;
    cm_position guess = model->scopes.items[scope].last;
    cm_declarations_add_line(encoder->functions,
                             model->names.items[model->scopes.items[scope].name_slot].name,
                             position);
    position.file = renumber(encoder->files, position.file);
    int64_t distance = (int64_t)position.line - guess.line;
    uint64_t zigzag = distance < 0 ? (uint64_t)-distance * 2 - 1 : (uint64_t)distance * 2;
    put(encoder, column, zigzag << 1 | (position.file != guess.file));
    if (position.file != guess.file)
        put(encoder, CM_COLUMN_FILES, position.file);
    cm_row_model_move(&encoder->model, scope, position);
}

static uint32_t put_name(cm_row_encoder *encoder, uint32_t scope, cm_position first) {
    cm_row_model *model = &encoder->model;
    size_t used = encoder->functions->all.count;
    uint32_t name = cm_declarations_number(encoder->functions, scope, first);
    uint32_t *slot = cm_intmap_at(&encoder->name_slots, name);
    uint64_t code = CM_NAME_THIS_PAGE + (uint64_t)*slot - 1;
    if (!*slot) {
        code = name > used ? CM_NAME_FRESH : CM_NAME_EARLIER_PAGE;
        CM_VEC_PUSH(&model->names, (cm_model_name){.name = name});
        *slot = (uint32_t)model->names.count;
    }
    put(encoder, CM_COLUMN_NAMES, code << 1 | cm_builder_scope(encoder->builder, scope)->ambiguous);
    if (code == CM_NAME_EARLIER_PAGE)
        put(encoder, CM_COLUMN_NAMES, name);
    return *slot - 1;
}

// 0 is no scope, an odd code climbs from the current scope, and an even one counts back from the
// newest.
static uint64_t scope_reference(const cm_row_model *model, uint32_t scope) {
    if (!scope)
        return 0;
    uint32_t at = model->current;
    for (uint64_t hops = 0; at && hops <= CM_MAX_ANCESTOR_HOPS; hops++) {
        if (at == scope)
            return hops * 2 + 1;
        at = model->scopes.items[at].parent;
    }
    return (model->scopes.count - scope) * 2;
}

static void put_scope(cm_row_encoder *encoder, uint32_t wanted, cm_position position) {
    cm_row_model *model = &encoder->model;
    uint32_t known = 0;
    encoder->entered.count = 0;
    for (; wanted && !(known = cm_intmap_get(&encoder->page_scopes, wanted));
         wanted = cm_builder_scope(encoder->builder, wanted)->parent)
        CM_VEC_PUSH(&encoder->entered, wanted);

    put(encoder, CM_COLUMN_SCOPES, scope_reference(model, known) << 1 | !!encoder->entered.count);
    if (encoder->entered.count)
        put(encoder, CM_COLUMN_SCOPES, encoder->entered.count - 1);
    while (encoder->entered.count) {
        uint32_t number = encoder->entered.items[--encoder->entered.count];
        const cm_scope *scope = cm_builder_scope(encoder->builder, number);
        if (known)
            put_position(encoder, CM_COLUMN_CALL_LINES, known, scope->position);
        cm_position first =
            encoder->entered.count
                ? cm_builder_scope(encoder->builder, CM_VEC_LAST(&encoder->entered))->position
                : position;
        known = cm_row_model_add_scope(model, known, put_name(encoder, number, first));
        *cm_intmap_at(&encoder->page_scopes, number) = known;
    }
    model->current = known;
}

static void start_page(cm_row_encoder *encoder, uint64_t address) {
    cm_row_model_reset(&encoder->model);
    cm_intmap_clear(&encoder->page_scopes);
    cm_intmap_clear(&encoder->name_slots);
    for (int i = 0; i < CM_COLUMN_COUNT; i++)
        encoder->columns[i].size = 0;
    encoder->names_before = encoder->functions->all.count;
    encoder->address = address;
}

void cm_row_encoder_add(cm_row_encoder *encoder, const cm_flat_row *row) {
    if (encoder->row_count++ == 0)
        start_page(encoder, row->address);
    put(encoder, CM_COLUMN_ADDRESSES, row->address - encoder->address);
    encoder->address = row->address;
    put_scope(encoder, row->scope, row->position);
    if (row->scope)
        put_position(encoder, CM_COLUMN_LINES, encoder->model.current, row->position);
}

void cm_row_encoder_finish(cm_row_encoder *encoder, cm_str parts[CM_COLUMN_COUNT + 1]) {
    cm_buf *header = &encoder->header;
    header->size = 0;
    cm_buf_add_varint(header, encoder->row_count);
    cm_buf_add_varint(header, encoder->model.scopes.count - 1);
    cm_buf_add_varint(header, encoder->names_before);
    for (int i = 0; i < CM_COLUMN_COUNT; i++) {
        cm_buf_add_varint(header, encoder->columns[i].size);
        parts[i + 1] = cm_buf_str(&encoder->columns[i]);
    }
    parts[0] = cm_buf_str(header);
    encoder->row_count = 0;
}
