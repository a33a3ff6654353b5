#include "groups/columns/scan.h"

bool cm_narrowing_has_release(const cm_narrowing *by, int64_t release) {
    bool has_it = !by->release_count;
    for (size_t i = 0; i < by->release_count; i++)
        has_it |= by->releases[i] == release;
    return has_it;
}

bool cm_narrowing_takes(const cm_narrowing *by, cm_db *db, int64_t slot, int64_t time,
                        int64_t release) {
    bool takes = !by->is_empty && time >= by->since && cm_narrowing_has_release(by, release);
    for (size_t i = 0; takes && i < by->tag_count; i++) {
        cm_column column;
        cm_column_read(db, by->tags[i].column, slot / CM_BLOCK_SLOTS, &column);
        takes = le16toh(column.tags[slot % CM_BLOCK_SLOTS]) == by->tags[i].number;
    }
    return takes;
}

cm_wanted cm_wanted_create(cm_db *db, cm_arena *arena) {
    size_t count = (size_t)cm_db_run(db, "SELECT max(id) FROM groups") + 1;
    return (cm_wanted){CM_ARENA_NEW(arena, uint32_t, count), count};
}

void cm_scan_deinit(cm_scan *scan) {
    sqlite3_reset(scan->blocks);
    for (int i = 0; i < CM_COLUMN_COUNT; i++)
        free(scan->columns[i]);
}

const cm_column *cm_scan_column(cm_scan *scan, int column) {
    if (!scan->columns[column])
        scan->columns[column] = cm_alloc(1, sizeof(cm_column));
    if (!scan->is_read[column])
        cm_column_read(scan->db, column, scan->block, scan->columns[column]);
    scan->is_read[column] = true;
    return scan->columns[column];
}

// Each of these loops has no branch, since half of the crashes may match.
static void keep_tag(cm_scan *scan, cm_tag_number tag) {
    const cm_column *column = cm_scan_column(scan, tag.column);
    size_t kept = 0;
    for (size_t i = 0, count = scan->count; i < count; i++) {
        uint16_t place = scan->places[kept] = scan->places[i];
        kept += le16toh(column->tags[place]) == tag.number;
    }
    scan->count = kept;
}

static void keep_since(cm_scan *scan) {
    const cm_column *column = cm_scan_column(scan, CM_COLUMN_TIME);
    size_t kept = 0;
    for (size_t i = 0, count = scan->count; i < count; i++) {
        uint16_t place = scan->places[kept] = scan->places[i];
        kept += le32toh(column->numbers[place]) >= scan->by.since;
    }
    scan->count = kept;
}

static void keep_releases(cm_scan *scan) {
    const cm_column *column = cm_scan_column(scan, CM_COLUMN_RELEASE);
    size_t kept = 0;
    for (size_t i = 0, count = scan->count; i < count; i++) {
        uint16_t place = scan->places[kept] = scan->places[i];
        kept += cm_narrowing_has_release(&scan->by, le32toh(column->numbers[place]));
    }
    scan->count = kept;
}

static void keep_wanted(cm_scan *scan) {
    const cm_column *column = cm_scan_column(scan, CM_COLUMN_VARIANT);
    const cm_wanted wanted = scan->wanted;
    size_t kept = 0;
    for (size_t i = 0, count = scan->count; i < count; i++) {
        uint16_t place = scan->places[kept] = scan->places[i];
        uint32_t variant = le32toh(column->numbers[place]);
        uint32_t number = scan->numbers[kept] =
            wanted.numbers[variant < wanted.count ? variant : 0];
        kept += number != 0;
    }
    scan->count = kept;
}

static void match_block(cm_scan *scan) {
    const cm_narrowing *by = &scan->by;
    sqlite3_stmt *bounds = scan->blocks;
    memset(scan->is_read, 0, sizeof scan->is_read);
    scan->block = cm_db_int(bounds, 0);
    scan->count = CM_BLOCK_SLOTS;
    for (size_t i = 0; i < CM_BLOCK_SLOTS; i++)
        scan->places[i] = (uint16_t)i;
    for (size_t i = 0; i < by->tag_count && scan->count; i++)
        keep_tag(scan, by->tags[i]);
    if (by->release_count && scan->count)
        keep_releases(scan);
    if (by->since > cm_db_int(bounds, 1) && scan->count)
        keep_since(scan);
    if (scan->count)
        keep_wanted(scan);
}

bool cm_scan_next(cm_scan *scan) {
    const cm_narrowing *by = &scan->by;
    if (by->is_empty)
        return false;
    if (!scan->blocks)
        scan->blocks = cm_db_query(
            scan->db,
            "SELECT id, first_time FROM blocks WHERE last_time >= ? AND last_release >= ? AND "
            "first_release <= ?",
            CM_INT(by->since), CM_INT(by->release_count ? by->releases[0] : scan->first_release),
            CM_INT(by->release_count    ? by->releases[by->release_count - 1]
                   : scan->last_release ? scan->last_release
                                        : INT64_MAX));
    while (cm_db_next(scan->db, scan->blocks)) {
        match_block(scan);
        if (scan->count)
            return true;
    }
    return false;
}
