#include "convert/pdb/lines.h"

enum { LINES = 0xf2, FILE_CHECKSUMS = 0xf4, INLINEE_LINES = 0xf6, FIRST_MARKER_LINE = 0xf00000 };

typedef enum {
    SET_OFFSET = 1,
    SET_CHUNK,
    STEP_OFFSET,
    END_AFTER,
    SET_FILE,
    STEP_LINE,
    STEP_OFFSET_AND_LINE = 11,
    STEP_OFFSET_WITH_LENGTH,
} annotation;

void cm_pdb_lines_deinit(cm_pdb_lines *lines) {
    free(lines->tables.items);
    free(lines->rows.items);
    free(lines->inlinee_starts.items);
    cm_intmap_deinit(&lines->inlinee_numbers);
    cm_intmap_deinit(&lines->file_numbers);
}

// `place.file` is an offset into the module's list of files.
static cm_position position_of(cm_pdb_lines *lines, cm_position place) {
    uint32_t *number = cm_intmap_at(&lines->file_numbers, place.file);
    if (!*number) {
        cm_cursor entry = cm_cursor_at(lines->files, place.file),
                  name = cm_cursor_at(lines->names, cm_cursor_u32(&entry));
        *number = cm_string_set_add(&lines->overlay->builder->files, cm_cursor_cstr(&name));
    }
    return (cm_position){*number, place.line < FIRST_MARKER_LINE ? place.line : 0};
}

static void read_table(cm_pdb_lines *lines, cm_cursor in) {
    uint32_t offset = cm_cursor_u32(&in);
    cm_pdb_line_table table = {
        .range.start = cm_pdb_address(lines->overlay->layout, cm_cursor_u16(&in), offset)};
    table.has_columns = cm_cursor_u16(&in) & 1;
    table.range.end = table.range.start + cm_cursor_u32(&in);
    table.blocks = in;
    if (table.range.start)
        CM_VEC_PUSH(&lines->tables, table);
}

static void read_inlinees(cm_pdb_lines *lines, cm_cursor in) {
    for (bool has_more_files = cm_cursor_u32(&in) == 1; in.rest.size;) {
        uint32_t id = cm_cursor_u32(&in), file = cm_cursor_u32(&in), line = cm_cursor_u32(&in);
        cm_cursor_take(&in, has_more_files ? (uint64_t)cm_cursor_u32(&in) * 4 : 0);
        CM_VEC_PUSH(&lines->inlinee_starts, (cm_position){file, line});
        *cm_intmap_at(&lines->inlinee_numbers, id) = (uint32_t)lines->inlinee_starts.count;
    }
}

static int compare_tables(const void *left, const void *right) {
    const cm_pdb_line_table *a = left, *b = right;
    return a->range.start != b->range.start ? CM_COMPARE(a->range.start, b->range.start)
                                            : CM_COMPARE(a->blocks.rest.data, b->blocks.rest.data);
}

uint32_t cm_pdb_take_subsection(cm_cursor *in, cm_cursor *body) {
    uint32_t kind = cm_cursor_u32(in), size = cm_cursor_u32(in);
    *body = cm_cursor_split(in, size);
    cm_cursor_take(in, -size & 3);
    return kind;
}

void cm_pdb_lines_read(cm_pdb_lines *lines, cm_str subsections) {
    lines->files = lines->imports = (cm_str){0};
    lines->tables.count = lines->inlinee_starts.count = 0;
    cm_intmap_clear(&lines->inlinee_numbers);
    cm_intmap_clear(&lines->file_numbers);
    for (cm_cursor in = cm_cursor_over(subsections); in.rest.size;) {
        cm_cursor body;
        uint32_t kind = cm_pdb_take_subsection(&in, &body);
        if (kind == CM_PDB_IMPORTS)
            lines->imports = body.rest;
        else if (kind == FILE_CHECKSUMS)
            lines->files = body.rest;
        else if (kind == LINES)
            read_table(lines, body);
        else if (kind == INLINEE_LINES)
            read_inlinees(lines, body);
    }
    CM_VEC_SORT(&lines->tables, compare_tables);
}

static int compare_rows(const void *left, const void *right) {
    const cm_pdb_line *a = left, *b = right;
    return a->offset != b->offset ? CM_COMPARE(a->offset, b->offset)
                                  : CM_COMPARE(a->order, b->order);
}

// Of several rows at one address, the last wins: the others cover nothing.
static void paint_table(cm_pdb_lines *lines, cm_pdb_line_table *table) {
    table->is_used = true;
    lines->rows.count = 0;
    for (cm_cursor in = table->blocks; in.rest.size;) {
        uint32_t file = cm_cursor_u32(&in), count = (uint32_t)cm_cursor_u64(&in);
        for (cm_cursor rows = cm_cursor_split(&in, (uint64_t)count * 8); rows.rest.size;) {
            uint32_t offset = cm_cursor_u32(&rows), line = cm_cursor_u32(&rows) & 0xffffff;
            CM_VEC_PUSH(&lines->rows, (cm_pdb_line){offset, (uint32_t)lines->rows.count,
                                                    position_of(lines, (cm_position){file, line})});
        }
        cm_cursor_take(&in, table->has_columns ? (uint64_t)count * 4 : 0);
    }
    CM_VEC_SORT(&lines->rows, compare_rows);
    for (size_t i = 0; i < lines->rows.count; i++) {
        const cm_pdb_line *row = &lines->rows.items[i];
        uint64_t start = table->range.start,
                 end = i + 1 < lines->rows.count ? start + row[1].offset : table->range.end;
        cm_line_overlay_paint_line(lines->overlay, (cm_address_range){start + row->offset, end},
                                   row->position);
    }
}

void cm_pdb_paint_function(cm_pdb_lines *lines) {
    cm_pdb_line_table *tables = lines->tables.items;
    uint64_t start = lines->overlay->start, end = start + lines->overlay->bytes.count;
    size_t at = 0, count = lines->tables.count;
    for (size_t high = count; at < high;) {
        size_t middle = at + (high - at) / 2;
        if (tables[middle].range.start < start)
            at = middle + 1;
        else
            high = middle;
    }
    if (at && tables[at - 1].range.end > start) // Assembly may have one table for many functions.
        paint_table(lines, &tables[at - 1]);
    // Folded functions share an address, and their tables come in the same order as they do.
    for (uint64_t painted_to = start; at < count && tables[at].range.start < end; at++) {
        if (!tables[at].is_used && tables[at].range.start >= painted_to) {
            paint_table(lines, &tables[at]);
            painted_to = tables[at].range.start + 1;
        }
    }
}

static uint32_t take_operand(cm_cursor *in) {
    uint32_t value = cm_cursor_u8(in);
    int more = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;
    for (value &= more ? 0x3f : 0x7f; more; more--)
        value = value << 8 | cm_cursor_u8(in);
    return value;
}

static uint32_t signed_step(uint32_t operand) {
    return operand & 1 ? -(operand >> 1) : operand >> 1;
}

void cm_pdb_paint_site(cm_pdb_lines *lines, cm_inline_site *site, uint32_t inlinee,
                       cm_cursor annotations) {
    uint32_t number = cm_intmap_get(&lines->inlinee_numbers, inlinee);
    cm_position place = number ? lines->inlinee_starts.items[number - 1] : (cm_position){0},
                open_position = {0};
    site->declaration = number ? position_of(lines, place) : (cm_position){0};
    uint64_t address = lines->overlay->start,
             open_start = 0; // A row is open until its end is known.
    for (uint32_t kind; (kind = take_operand(&annotations));) {
        uint32_t operand = take_operand(&annotations);
        if (kind == SET_CHUNK && operand)
            return; // The rest lies in another piece of the function.
        if (kind == SET_OFFSET)
            address = lines->overlay->start + operand;
        else if (kind == SET_FILE)
            place.file = operand;
        else if (kind == STEP_LINE || kind == STEP_OFFSET_AND_LINE)
            place.line += signed_step(kind == STEP_LINE ? operand : operand >> 4);
        if (kind != STEP_OFFSET && kind != END_AFTER && kind != STEP_OFFSET_AND_LINE &&
            kind != STEP_OFFSET_WITH_LENGTH)
            continue;
        address += kind == STEP_OFFSET_WITH_LENGTH ? take_operand(&annotations)
                   : kind == STEP_OFFSET_AND_LINE  ? operand & 15
                                                   : operand;
        if (open_start)
            cm_line_overlay_paint_call(lines->overlay, site,
                                       (cm_address_range){open_start, address}, open_position);
        open_position = number ? position_of(lines, place) : (cm_position){0};
        open_start = kind == STEP_OFFSET || kind == STEP_OFFSET_AND_LINE ? address : 0;
        if (kind == STEP_OFFSET_WITH_LENGTH)
            cm_line_overlay_paint_call(lines->overlay, site,
                                       (cm_address_range){address, address + operand},
                                       open_position);
    }
}
