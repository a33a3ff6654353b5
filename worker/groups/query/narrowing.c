#include "groups/query/narrowing.h"

#include "base/clock.h"

// An age, seconds since 1970, a date, or a date and a time.
static bool read_since(cm_str text, int64_t *since) {
    static const char units[] = "mhdw";
    static const int64_t seconds[] = {60, CM_HOUR, CM_DAY, 7 * CM_DAY};
    uint64_t number;
    char last = text.data[text.size - 1];
    if (cm_is_one_of(last, units) && cm_str_to_decimal(cm_str_head(text, text.size - 1), &number)) {
        *since = cm_db_now() -
                 (int64_t)CM_MIN(number, UINT32_MAX) * seconds[strchr(units, last) - units];
        return true;
    }
    if (cm_str_to_decimal(text, &number)) {
        *since = (int64_t)CM_MIN(number, UINT32_MAX);
        return true;
    }
    CM_SCOPED(cm_buf) whole = {0};
    cm_buf_add_str(&whole, text);
    cm_buf_add(&whole, text.size == strlen("2026-12-01") ? "T00:00:00Z" : "");
    if (text.size > strlen("2026-12-01T09:30:00") &&
        whole.data[text.size - strlen("+01:00")] == ' ')
        whole.data[text.size - strlen("+01:00")] = '+'; // In a URL, a plus stands for a space.
    return cm_clock_parse(cm_buf_str(&whole), since);
}

static void find_releases(cm_narrowing *by, cm_db *db, const cm_filter *filter, cm_arena *arena) {
    CM_VEC(int64_t) ids = {0};
    sqlite3_stmt *rows = cm_db_query(
        db, "SELECT id FROM releases WHERE name = ?1 AND (?2 = '' OR project = ?2) ORDER BY id",
        CM_TEXT(filter->release), CM_TEXT(filter->project));
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(arena, &ids, cm_db_int(rows, 0));
    by->releases = ids.items;
    by->release_count = ids.count;
    by->is_empty |= !ids.count;
}

// Both a key and a value may hold colons.
static bool find_tag(cm_db *db, cm_str text, cm_tag_number *found, cm_error *err) {
    cm_str value = text, key = cm_str_cut(&value, ":");
    if (!key.size || !value.size)
        return cm_fail(err, CM_USAGE, "tag takes KEY:VALUE, such as environment:production");
    bool ok = cm_tag_find(db, (cm_tag){key, value}, found, err);
    while (!found->number && key.size < CM_LONGEST_TAG && cm_str_holds(value, ":")) {
        key.size += 1 + cm_str_cut(&value, ":").size;
        cm_tag_number other;
        if (cm_tag_find(db, (cm_tag){key, value}, &other, &(cm_error){0}) && other.number) {
            *found = other;
            return true;
        }
    }
    return ok;
}

bool cm_narrowing_init(cm_narrowing *by, cm_db *db, const cm_filter *filter, cm_arena *arena,
                       cm_error *err) {
    cm_tag_number *tags = CM_ARENA_NEW(arena, cm_tag_number, filter->tag_count);
    *by = (cm_narrowing){.tags = tags, .tag_count = filter->tag_count};
    if (filter->since.size && !read_since(filter->since, &by->since))
        return cm_fail(
            err, CM_USAGE,
            "since takes an age such as 90m, 24h or 7d, or a time such as 2026-12-01T09:30:00Z");
    by->since = CM_MAX(by->since, 0);
    if (filter->release.size)
        find_releases(by, db, filter, arena);
    for (size_t i = 0; i < filter->tag_count; i++) {
        if (!find_tag(db, filter->tags[i], &tags[i], err))
            return false;
        by->is_empty |= !tags[i].number;
    }
    return true;
}
