#include "groups/columns/columns.h"

#include "base/memory.h"

bool cm_column_read(cm_db *db, int column, int64_t block, cm_column *into) {
    sqlite3_stmt *row =
        cm_db_query(db, "SELECT bytes FROM columns WHERE id = ?", cm_column_key(column, block));
    size_t size = CM_BLOCK_SLOTS * cm_column_width(column);
    cm_str stored = cm_db_next(db, row) ? cm_str_head(cm_db_bytes(row, 0), size) : (cm_str){0};
    if (stored.size)
        memcpy(into, stored.data, stored.size);
    memset((char *)into + stored.size, 0, size - stored.size);
    sqlite3_reset(row);
    return stored.size > 0;
}
