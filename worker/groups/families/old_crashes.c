// Old crashes cannot be signed again, because only their signatures and samples are left. But a new
// crash shows which frames today's rules pass over on their way to its culprit. An old signature
// that reaches the same function through such frames alone would blame it too. Its samples then
// give lines in that function, which `old_lines` keeps. Each line of a release stands for one known
// bug.
#include "groups/families/old_crashes.h"

#include "groups/db/sample.h"

typedef struct {
    cm_db *db;
    cm_arena *arena;
    cm_str project, function;
    cm_names signature, stack;
} new_variant;

// A name that the new signature drops is no caller in it either.
static cm_str caller_in(const new_variant *new, const cm_names *old) {
    size_t at = cm_names_find(old, new->function, 0) + 1;
    while (at < old->count && cm_names_hold(&new->stack, old->items[at]) &&
           !cm_names_hold(&new->signature, old->items[at]))
        at++;
    return at < old->count ? old->items[at] : (cm_str){0};
}

static void add_line(const new_variant *new, int64_t variant, cm_str release, int64_t line,
                     cm_str caller) {
    cm_db_run(new->db,
              "INSERT OR IGNORE INTO old_lines(project, function, release, line, variant, caller)"
              " VALUES(?1, ?2, ifnull((SELECT id FROM releases WHERE project = ?1 AND name = ?3),"
              " 0), ?4, ?5, ?6)",
              CM_TEXT(new->project), CM_TEXT(new->function), CM_TEXT(release), CM_INT(line),
              CM_INT(variant), CM_TEXT(caller));
}

// A variant whose samples give no line gets a negative one of its own.
static void add_lines(const new_variant *new, int64_t variant, const cm_names *names) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_str caller = caller_in(new, names);
    cm_samples samples = cm_query_samples(new->db, variant, CM_SAMPLES, &arena);
    bool has_line = false;
    for (size_t i = 0; i < samples.count; i++) {
        const cm_sample *sample = &samples.items[i];
        uint32_t line = cm_sample_find(sample, new->function, &arena).location.line;
        if (line)
            add_line(new, variant, sample->result.crash->origin.release, line, caller);
        has_line |= line != 0;
    }
    if (!has_line)
        add_line(new, variant, (cm_str){0}, -variant, caller);
}

static bool leads_to_culprit(const new_variant *new, const cm_names *old) {
    size_t end = cm_names_find(old, new->function, 0);
    size_t culprit = cm_names_find(&new->stack, new->function, 0);
    for (size_t i = 0; i < end; i++)
        if (cm_names_find(&new->stack, old->items[i], 0) >= culprit)
            return false;
    return end < old->count;
}

// In this part of queries, `v` is a variant and ?1 the function.
#define IS_NOT_NOTED " NOT EXISTS (SELECT 1 FROM old_lines WHERE variant = v.id AND function = ?1)"

static void note_with_head(const new_variant *new, cm_str head) {
    sqlite3_stmt *rows = cm_db_query(
        new->db,
        "SELECT v.id, v.signature FROM groups old INDEXED BY groups_by_head"
        " CROSS JOIN variants v USING (id) WHERE project = ?2 AND head = ?3 AND type = 'variant'"
        " AND" IS_NOT_NOTED " AND (?1 = ?3"
        " OR (SELECT instr(signature, ?1) FROM groups WHERE id = v.signature))",
        CM_TEXT(new->function), CM_TEXT(new->project), CM_TEXT(head));
    while (cm_db_next(new->db, rows)) {
        cm_names names = cm_query_bare_names(new->db, cm_db_int(rows, 1), new->arena);
        if (leads_to_culprit(new, &names))
            add_lines(new, cm_db_int(rows, 0), &names);
    }
}

static void note(new_variant *new, int64_t variant, int64_t signature) {
    new->signature = cm_query_bare_names(new->db, signature, new->arena);
    cm_samples samples = cm_query_samples(new->db, variant, 1, new->arena);
    if (samples.count)
        cm_sample_add_names(samples.items, &new->stack, new->arena);
    if (!cm_names_hold(&new->stack, new->function))
        new->stack = new->signature;
    sqlite3_stmt *rows = cm_db_query(
        new->db, "SELECT id FROM variants v WHERE signature = ?2 AND +is_old AND" IS_NOT_NOTED,
        CM_TEXT(new->function), CM_INT(signature));
    while (cm_db_next(new->db, rows))
        add_lines(new, cm_db_int(rows, 0), &new->signature);
    size_t culprit = cm_names_find(&new->stack, new->function, 0);
    for (size_t i = 0; i <= culprit && i < new->stack.count; i++)
        if (cm_names_find(&new->stack, new->stack.items[i], 0) == i)
            note_with_head(new, new->stack.items[i]);
}

// An old result may come after the new ones. Those that it may belong to are then looked at again.
static void renew_others(cm_db *db, cm_arena *arena) {
    sqlite3_stmt *rows = cm_db_query(db, "SELECT project, v.signature FROM variants v INDEXED BY"
                                         " new_variants CROSS JOIN groups USING (id)"
                                         " WHERE is_new AND is_old");
    for (; cm_db_next(db, rows); cm_arena_reset(arena)) {
        cm_db_value project = CM_TEXT(cm_db_text(rows, 0, arena));
        cm_db_value signature = CM_INT(cm_db_int(rows, 1));
        cm_db_run(db, "UPDATE variants SET is_new = 1 WHERE signature = ? AND NOT is_old",
                  signature);
        cm_names names = cm_query_bare_names(db, signature.number, arena);
        for (size_t i = 0; i < names.count; i++)
            cm_db_run(db,
                      "UPDATE variants SET is_new = 1 WHERE id IN (SELECT (SELECT id FROM variants"
                      " WHERE place = groups.id AND is_old = 0) FROM groups"
                      " WHERE project = ? AND head = ? AND type = 'family')",
                      project, CM_TEXT(names.items[i]));
    }
}

void cm_old_crashes_note(cm_db *db) {
    if (!cm_db_run(db, "SELECT 1 FROM variants INDEXED BY old_variants WHERE is_old LIMIT 1"))
        return;
    CM_SCOPED(cm_arena) arena = {0};
    renew_others(db, &arena);
    sqlite3_stmt *rows =
        cm_db_query(db, "SELECT project, head, v.id, v.signature FROM variants v CROSS JOIN groups"
                        " ON groups.id = place WHERE is_new AND NOT is_old");
    for (; cm_db_next(db, rows); cm_arena_reset(&arena)) {
        new_variant new = {db, &arena, cm_db_text(rows, 0, &arena),
                           .function = cm_db_text(rows, 1, &arena)};
        note(&new, cm_db_int(rows, 2), cm_db_int(rows, 3));
    }
}

typedef struct {
    int64_t release, line, place, score;
    bool is_same_line;
} fit;

typedef CM_VEC(fit) fits;

// The same line under the same caller is the best sign of the same bug, and the same signature the
// next. A caller alone counts only if the line may have moved, which takes another release. Among
// equals the id that came first wins, so a bug that comes later is news.
static fits fits_of(cm_db *db, cm_db_value project, cm_db_value function, cm_arena *arena) {
    fits all = {0};
    sqlite3_stmt *rows = cm_db_query(
        db,
        "WITH pairs AS MATERIALIZED (SELECT release, line, p.id place,"
        " max(EXISTS (SELECT 1 FROM variants WHERE (signature, place, is_old) ="
        " (old.signature, p.id, 0))) has_signature,"
        " max(EXISTS (SELECT 1 FROM variants WHERE (place, is_old, caller) = (p.id, 0, o.caller)))"
        " has_caller,"
        " EXISTS (SELECT 1 FROM culprits WHERE place = p.id AND line = o.line) has_line"
        " FROM old_lines o CROSS JOIN variants old ON old.id = variant CROSS JOIN groups p"
        " ON (p.project, p.head, p.type) = (?1, ?2, 'family') WHERE o.project = ?1"
        " AND function = ?2 GROUP BY 1, 2, 3)"
        " SELECT release, line, place, CASE WHEN has_line AND has_caller THEN 4"
        " WHEN has_signature THEN 3 WHEN has_line THEN 2 WHEN has_caller THEN NOT EXISTS"
        " (SELECT 1 FROM variants CROSS JOIN group_releases seen ON grp = id"
        " WHERE place = pairs.place AND is_old = 0 AND seen.release = pairs.release) END score,"
        " has_line FROM pairs WHERE score ORDER BY score DESC, line, place",
        project, function);
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(arena, &all,
                     (fit){cm_db_int(rows, 0), cm_db_int(rows, 1), cm_db_int(rows, 2),
                           cm_db_int(rows, 3), cm_db_int(rows, 4) != 0});
    return all;
}

// Two lines of one release are two bugs, so they share a family id only if one is left over.
static void assign_lines(cm_db *db, cm_db_value project, cm_db_value function, cm_arena *arena) {
    fits all = fits_of(db, project, function, arena);
    cm_db_run(db, "UPDATE old_lines SET place = 0 WHERE project = ? AND function = ?", project,
              function);
    for (int round = 0; round < 2; round++) {
        for (const fit *each = all.items; each != all.items + all.count; each++) {
            bool may_share = round || each->is_same_line || each->line < 0;
            if (!may_share &&
                cm_db_run(db, "SELECT 1 FROM old_lines WHERE place = ? AND release = ? LIMIT 1",
                          CM_INT(each->place), CM_INT(each->release)))
                continue;
            cm_db_run(db,
                      "UPDATE old_lines SET place = ?, score = ?"
                      " WHERE (project, function, release, line) = (?, ?, ?, ?) AND +place = 0",
                      CM_INT(each->place), CM_INT(each->score), project, function,
                      CM_INT(each->release), CM_INT(each->line));
        }
    }
}

void cm_old_crashes_arrange(cm_moves *moves, cm_str project, cm_str function, cm_arena *arena) {
    cm_db *db = moves->db;
    if (!cm_db_run(db, "SELECT 1 FROM old_lines WHERE project = ? AND function = ? LIMIT 1",
                   CM_TEXT(project), CM_TEXT(function)))
        return;
    assign_lines(db, CM_TEXT(project), CM_TEXT(function), arena);
    sqlite3_stmt *rows =
        cm_db_query(db, "SELECT DISTINCT variant FROM old_lines WHERE project = ? AND function = ?",
                    CM_TEXT(project), CM_TEXT(function));
    while (cm_db_next(db, rows)) {
        int64_t variant = cm_db_int(rows, 0);
        int64_t owner = cm_db_run(
            db,
            "SELECT nullif(ifnull((SELECT place FROM old_lines WHERE variant = ?1 AND place"
            " ORDER BY score DESC, place), place), owner) FROM variants WHERE id = ?1",
            CM_INT(variant));
        if (owner)
            cm_moves_set_owner(moves, variant, owner);
    }
}
