#include "symmap/record_page.h"

#include "base/cursor.h"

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

bool cm_record_page_decode(cm_str bytes, uint64_t key, cm_record_ranges *ranges) {
    cm_cursor in = cm_cursor_over(bytes);
    uint64_t count = cm_cursor_varint(&in);
    if (!count || count > bytes.size / CM_RECORD_COLUMNS)
        return false;
    CM_VEC_RESERVE(ranges, ranges->count + count);
    cm_record_range *first = ranges->items + ranges->count, *end = first + count;
    ranges->count += count;
    for (cm_record_range *each = first; each < end; each++)
        each->start = key += cm_cursor_varint(&in);
    for (cm_record_range *each = first; each < end; each++)
        each->size = (uint32_t)cm_cursor_varint(&in);
    uint32_t highest = 0;
    for (cm_record_range *each = first; each < end; each++) {
        uint32_t number = (uint32_t)cm_cursor_varint(&in);
        each->record = number ? number : highest + 1;
        highest = CM_MAX(highest, each->record);
    }
    return !in.failed;
}
