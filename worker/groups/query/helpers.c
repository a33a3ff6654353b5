#include "groups/query/helpers.h"

#include <inttypes.h>

#include "base/text.h"

// A name comes from a report. One that a rules file would read as more than a name gets no rule.
static bool is_plain(cm_str name, const char *special) {
    CM_SCOPED(cm_buf) printable = {0};
    cm_text_add_printable(&printable, name);
    for (size_t i = 0; i < name.size; i++)
        if (cm_is_one_of(name.data[i], special))
            return false;
    return cm_str_equal(cm_buf_str(&printable), name) && !cm_str_holds(name, " #") &&
           !cm_str_starts(name, "#");
}

static bool can_be_a_rule(const cm_helper *helper) {
    // The symbols of an operator are no wildcards.
    cm_str name = cm_str_head(helper->function, cm_str_find(helper->function, "operator"));
    return helper->function.size && is_plain(name, "*?!\"'") && is_plain(helper->function, "?") &&
           is_plain(helper->project, "");
}

// Once a rule is in use, a known signature blames another function under other rules.
static bool is_accepted(cm_db *db, const cm_helper *helper) {
    return cm_db_run(
        db,
        "SELECT 1 FROM groups p CROSS JOIN variants old ON old.place = p.id AND old.is_old = 0"
        " CROSS JOIN variants new ON new.signature = old.signature AND new.id > old.id"
        " AND new.is_old = 0 WHERE (p.project, p.head, p.type) = (?1, ?2, 'family')"
        " AND (SELECT head FROM groups WHERE id = new.place) <> ?2"
        " AND (SELECT rules FROM groups WHERE id = new.id)"
        " <> (SELECT rules FROM groups WHERE id = old.id)"
        " AND (SELECT last_seen FROM groups WHERE id = new.id)"
        " >= (SELECT last_seen FROM groups WHERE id = old.id) LIMIT 1",
        CM_TEXT(helper->project), CM_TEXT(helper->function));
}

cm_helpers cm_query_helpers(cm_db *db, cm_str project, cm_arena *arena) {
    cm_helpers helpers = {0};
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT p.project, p.head, count(DISTINCT nullif(nullif(caller, ''), p.head)) callers,"
        " sum(own.count) FROM variants v CROSS JOIN groups own ON own.id = v.id AND own.count > 0"
        " CROSS JOIN groups p ON p.id = place WHERE NOT is_old AND p.type = 'family'"
        " AND p.head NOT LIKE '#%' AND (?1 = '' OR p.project = ?1) GROUP BY 1, 2 HAVING callers >= "
        "?2"
        " ORDER BY 1, callers DESC, 2",
        CM_TEXT(project), CM_INT(CM_HELPER_CALLERS));
    while (cm_db_next(db, rows)) {
        cm_helper helper = {cm_db_text(rows, 0, arena), cm_db_text(rows, 1, arena),
                            .callers = cm_db_int(rows, 2), .count = cm_db_int(rows, 3)};
        if (!can_be_a_rule(&helper) || is_accepted(db, &helper))
            continue;
        CM_SCOPED(cm_buf) rule = {0};
        cm_buf_add(&rule, "helper ");
        cm_buf_add_str(&rule, helper.function);
        helper.rule = cm_arena_copy(arena, cm_buf_str(&rule));
        CM_ROWS_PUSH(arena, &helpers, helper);
    }
    return helpers;
}

void cm_helpers_write(const cm_helpers *helpers, cm_buf *out) {
    cm_str project = {0};
    for (size_t i = 0; i < helpers->count; i++) {
        const cm_helper *each = &helpers->items[i];
        if (!cm_str_equal(each->project, project))
            cm_buf_printf(out, "%s[project %s]\n", i ? "\n" : "", each->project.data);
        project = each->project;
        cm_buf_printf(out, "%-48s # %" PRId64 " callers, %" PRId64 " crashes\n", each->rule.data,
                      each->callers, each->count);
    }
}
