#include "symmap/record_page.h"

#include "base/cursor.h"

struct cm_record_page {
    size_t count;
    uint32_t starts[]; // Then the sizes, and then the records.
};

void cm_record_page_encode(const cm_record_range *ranges, size_t count,
                           cm_buf columns[CM_RECORD_COLUMNS]) {
    uint32_t highest = 0;
    cm_buf_add_varint(&columns[0], count);
    for (size_t i = 0; i < count; i++) {
        cm_buf_add_varint(&columns[0], i ? ranges[i].start - ranges[i - 1].start : 0);
        cm_buf_add_varint(&columns[1], ranges[i].size);
        cm_buf_add_varint(&columns[2], ranges[i].record == highest + 1 ? 0 : ranges[i].record);
        highest = CM_MAX(highest, ranges[i].record);
    }
}

cm_record_page *cm_record_page_decode(cm_str bytes, size_t *memory) {
    cm_cursor in = cm_cursor_over(bytes);
    uint64_t count = cm_cursor_varint(&in);
    if (!count || count > bytes.size / CM_RECORD_COLUMNS)
        return NULL;
    *memory = sizeof(cm_record_page) + CM_RECORD_COLUMNS * count * sizeof(uint32_t);
    cm_record_page *page = cm_alloc(1, *memory);
    page->count = count;
    for (size_t i = 0; i < CM_RECORD_COLUMNS * count; i++)
        page->starts[i] = (uint32_t)cm_cursor_varint(&in);
    uint32_t *records = page->starts + 2 * count, highest = 0;
    for (size_t i = 0; i < count; i++) {
        page->starts[i] += i ? page->starts[i - 1] : 0;
        records[i] = records[i] ? records[i] : highest + 1;
        highest = CM_MAX(highest, records[i]);
    }
    if (!in.failed)
        return page;
    free(page);
    return NULL;
}

uint32_t cm_record_page_find(const cm_record_page *page, uint64_t offset) {
    size_t found = 0;
    for (size_t left = page->count; left > 1; left -= left / 2)
        found += page->starts[found + left / 2] <= offset ? left / 2 : 0;
    const uint32_t *at = page->starts + found;
    return offset - at[0] < at[page->count] ? at[2 * page->count] : 0;
}
