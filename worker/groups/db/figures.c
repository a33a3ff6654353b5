#include "groups/db/figures.h"

enum { LONGEST_MESSAGE_LINE = 200 };

cm_names cm_query_names(cm_db *db, sqlite3_stmt *rows, cm_arena *arena) {
    cm_names names = {0};
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(arena, &names, cm_db_text(rows, 0, arena));
    return names;
}

static cm_group read_row(cm_db *db, int64_t id, cm_arena *arena) {
    cm_group group = {0};
    sqlite3_stmt *rows =
        cm_db_query(db,
                    "SELECT name, project, reason, rules,"
                    " (SELECT name FROM releases WHERE id = new_in AND current_until > ?1),"
                    " (SELECT name FROM releases WHERE id = back_in AND current_until > ?1),"
                    " spiking_until > ?1, is_regrouped, signature FROM groups WHERE id = ?2",
                    CM_INT(cm_db_now()), CM_INT(id));
    while (cm_db_next(db, rows))
        group = (cm_group){.id = id,
                           .name = cm_db_text(rows, 0, arena),
                           .project = cm_db_text(rows, 1, arena),
                           .reason = cm_db_text(rows, 2, arena),
                           .rules = cm_db_text(rows, 3, arena),
                           .new_in = cm_db_text(rows, 4, arena),
                           .back_in = cm_db_text(rows, 5, arena),
                           .is_spiking = cm_db_int(rows, 6),
                           .is_regrouped = cm_db_int(rows, 7),
                           .signature = cm_signature_names(cm_db_bytes(rows, 8), arena)};
    return group;
}

// In this part of queries, ?1 is a group, and ?2 is 0 for all of it or a family for its share.
#define PARTS                                                                                      \
    " (SELECT ?1 id WHERE ?2 = 0"                                                                  \
    " UNION ALL SELECT id FROM variants WHERE signature = ?1 AND family = ?2 AND ?2) parts"

static cm_trend trend_of(cm_db *db, int64_t group, int64_t family, cm_trend trend,
                         cm_arena *arena) {
    int64_t first = trend.start / CM_HOUR;
    trend.counts = CM_ARENA_NEW(arena, int64_t, (size_t)trend.steps);
    sqlite3_stmt *rows = cm_db_query(db,
                                     "SELECT hour, count FROM" PARTS
                                     " CROSS JOIN hours ON grp = id AND hour >= ?3 AND hour < ?4",
                                     CM_INT(group), CM_INT(family), CM_INT(first),
                                     CM_INT(first + trend.steps * trend.step_hours));
    while (cm_db_next(db, rows))
        trend.counts[(cm_db_int(rows, 0) - first) / trend.step_hours] += cm_db_int(rows, 1);
    return trend;
}

static void add_figures(cm_db *db, cm_group *group, int64_t family, const cm_view *view,
                        cm_arena *arena) {
    cm_db_value id = CM_INT(group->id), share = CM_INT(family);
    bool has_parts = false;
    sqlite3_stmt *rows =
        cm_db_query(db,
                    "SELECT sum(count), sum(users), min(first_seen), max(last_seen), count(*) > 1"
                    " FROM" PARTS " CROSS JOIN groups USING (id) WHERE count > 0",
                    id, share);
    while (cm_db_next(db, rows)) {
        group->figures = (cm_figures){cm_db_int(rows, 0), cm_db_int(rows, 1), cm_db_int(rows, 2),
                                      .last_seen = cm_db_int(rows, 3)};
        has_parts = cm_db_int(rows, 4);
    }
    // No sum is kept for a signature that has several ids of this family, and another family too.
    if (has_parts)
        group->figures.users = cm_db_run(db,
                                         "SELECT count(DISTINCT user) FROM" PARTS
                                         " CROSS JOIN members ON variant = id AND user",
                                         id, share);
    if (view->span.steps)
        group->figures.trend = trend_of(db, group->id, family, view->span, arena);
    group->count_in_release = view->release.size ? 0 : group->figures.count;
    rows = cm_db_query(db,
                       "SELECT name, sum(seen.count) FROM" PARTS " CROSS JOIN group_releases seen"
                       " ON grp = parts.id CROSS JOIN releases ON releases.id = release"
                       " WHERE seen.count > 0 GROUP BY position, name ORDER BY position, name",
                       id, share);
    while (cm_db_next(db, rows)) {
        CM_ROWS_PUSH(arena, &group->releases, cm_db_text(rows, 0, arena));
        if (cm_str_equal(CM_VEC_LAST(&group->releases), view->release))
            group->count_in_release = cm_db_int(rows, 1);
    }
}

cm_group cm_query_group(cm_db *db, int64_t id, const cm_view *view, cm_arena *arena) {
    cm_group group = read_row(db, id, arena);
    add_figures(db, &group, 0, view, arena);
    if (!group.signature.count)
        return group;
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT f.name FROM variants v CROSS JOIN groups own ON own.id = v.id CROSS JOIN groups f"
        " ON f.id = family WHERE v.signature = ? GROUP BY f.name ORDER BY sum(own.count) DESC, 1",
        CM_INT(id));
    group.family = cm_db_first_text(db, rows, arena);
    return group;
}

static void add_variant(cm_db *db, cm_family *family, int64_t signature, const cm_view *view,
                        cm_arena *arena) {
    cm_group variant = read_row(db, signature, arena);
    bool is_shared = cm_db_run(db,
                               "SELECT 1 FROM variants v CROSS JOIN groups USING (id)"
                               " WHERE v.signature = ? AND family <> ? AND count > 0 LIMIT 1",
                               CM_INT(signature), CM_INT(family->group.id));
    add_figures(db, &variant, is_shared ? family->group.id : 0, view, arena);
    variant.family = family->group.name;
    CM_ROWS_PUSH(arena, &family->variants, variant);
}

// Returns the id of the largest, or 0.
static int64_t add_variants(cm_db *db, cm_family *family, const cm_view *view, cm_arena *arena) {
    int64_t largest = 0;
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT signature, id, max(crashes), sum(crashes) total FROM (SELECT v.signature, id,"
        " iif(?2 = '', (SELECT count FROM groups WHERE id = v.id), (SELECT count FROM"
        " group_releases WHERE grp = v.id AND release = (SELECT id FROM releases WHERE project = ?3"
        " AND name = ?2))) crashes FROM variants v WHERE family = ?1 LIMIT -1) WHERE crashes"
        " GROUP BY signature ORDER BY total DESC, signature",
        CM_INT(family->group.id), CM_TEXT(view->release), CM_TEXT(family->group.project));
    for (int64_t at = -view->skipped_variants; cm_db_next(db, rows); at++) {
        if (!family->variant_count++)
            largest = cm_db_int(rows, 1);
        if (at >= 0 && at < view->most_variants)
            add_variant(db, family, cm_db_int(rows, 0), view, arena);
    }
    return largest;
}

// In this part of queries, ?1 is a family. An id that it counts has an old variant only by chance.
#define PLACES                                                                                     \
    " (SELECT ?1 UNION SELECT p.id FROM groups own CROSS JOIN groups p ON (p.project, p.head,"     \
    " p.type) = (own.project, own.head, 'family') WHERE own.id = ?1"                               \
    " AND EXISTS (SELECT 1 FROM variants WHERE owner = p.id AND family = ?1))"

// The line moves from build to build, so this is the commonest of the family's last day.
static void add_culprit(cm_db *db, cm_family *family, cm_arena *arena) {
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT function, file, line, image, image_id, offset FROM culprits WHERE place IN" PLACES
        " AND count > 0 ORDER BY last_day DESC, count DESC, id DESC LIMIT 1",
        CM_INT(family->group.id));
    while (cm_db_next(db, rows)) {
        family->culprit =
            (cm_culprit){.location = {cm_db_text(rows, 0, arena), cm_db_text(rows, 1, arena),
                                      .line = (uint32_t)cm_db_int(rows, 2)},
                         .image = cm_db_text(rows, 3, arena),
                         .image_id = cm_db_text(rows, 4, arena)};
        family->offset = cm_db_text(rows, 5, arena);
    }
}

// Where no result named a culprit, the signature's first name stands for it.
static cm_culprit first_frame_of(cm_db *db, int64_t variant, const cm_samples *samples,
                                 cm_arena *arena) {
    sqlite3_stmt *rows = cm_db_query(db, "SELECT head FROM groups WHERE id = ?", CM_INT(variant));
    cm_str head = cm_db_first_text(db, rows, arena);
    cm_culprit culprit =
        samples->count && head.size ? cm_sample_find(samples->items, head, arena) : (cm_culprit){0};
    culprit.location.function = cm_str_or(culprit.location.function, head);
    return culprit;
}

cm_family cm_query_family(cm_db *db, int64_t id, const cm_view *view, cm_arena *arena) {
    cm_family family = {.group = cm_query_group(db, id, view, arena)};
    family.is_unresolved =
        cm_db_run(db, "SELECT type = 'unresolved' FROM groups WHERE id = ?", CM_INT(id));
    sqlite3_stmt *rows =
        cm_db_query(db, "SELECT name FROM groups WHERE id IN" PLACES " ORDER BY id", CM_INT(id));
    family.ids = cm_query_names(db, rows, arena);
    int64_t largest = add_variants(db, &family, view, arena);
    cm_samples samples = largest ? cm_query_samples(db, largest, 1, arena) : (cm_samples){0};
    if (samples.count)
        family.message = samples.items[0].result.crash->message;
    add_culprit(db, &family, arena);
    if (!family.is_unresolved && !family.culprit.location.function.size)
        family.culprit = first_frame_of(db, largest, &samples, arena);
    return family;
}

cm_str cm_family_title(const cm_family *family, cm_arena *arena) {
    const cm_culprit *culprit = &family->culprit;
    if (culprit->location.function.size)
        return culprit->location.function;
    CM_SCOPED(cm_buf) text = {0};
    cm_buf_add_str(&text, culprit->image);
    cm_buf_add(&text, text.size && family->offset.size ? "+" : "");
    cm_buf_add_str(&text, family->offset);
    return cm_str_or(cm_arena_copy(arena, cm_buf_str(&text)), family->group.name);
}

cm_str cm_family_place(const cm_family *family, cm_arena *arena) {
    const cm_location *at = &family->culprit.location;
    CM_SCOPED(cm_buf) text = {0};
    cm_buf_add_str(&text, cm_str_base_name(at->file));
    if (text.size && at->line)
        cm_buf_printf(&text, ":%u", at->line);
    return cm_arena_copy(arena, cm_buf_str(&text));
}

cm_str cm_family_message_line(const cm_family *family, cm_arena *arena) {
    CM_SCOPED(cm_buf) text = {0};
    for (cm_str rest = cm_str_trim(family->message), line; cm_str_next_line(&rest, &line);) {
        cm_buf_add(&text, text.size ? " " : "");
        cm_buf_add_str(&text, cm_str_trim(line));
    }
    return cm_arena_copy(arena, cm_str_clip(cm_buf_str(&text), LONGEST_MESSAGE_LINE));
}
