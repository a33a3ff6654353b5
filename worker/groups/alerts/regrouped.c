// Old rules are not at hand, so the samples are compared. An older group is the source of a new one
// if its signature runs through the new stack, and whatever the new signature adds along the way
// was in the old stacks too, where the old rules dropped it.
#include "groups/alerts/regrouped.h"

#include "groups/db/sample.h"

enum { MOST_VARIANTS = 20 };

// A group's names, spelled so that those of signatures and of stacks compare. They live in an
// arena.
typedef struct {
    cm_names signature, stack;
} group_names;

// The functions of the group's oldest samples, one stack after another.
static cm_names stacks_of(cm_db *db, int64_t group, size_t most, cm_arena *arena) {
    cm_names names = {0};
    cm_samples samples = cm_query_samples(db, group, CM_SAMPLES, arena);
    for (size_t i = samples.count - CM_MIN(most, samples.count); i < samples.count; i++)
        cm_sample_add_names(&samples.items[i], &names, arena);
    return names;
}

static bool is_source(cm_db *db, int64_t old, const group_names *new) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_names signature = cm_query_bare_names(db, old, &arena);
    size_t end = 0;
    for (size_t i = 0; i < signature.count; i++)
        end = cm_names_find(&new->stack, signature.items[i], end) + 1;
    if (end > new->stack.count)
        return false;
    cm_names stacks = stacks_of(db, old, SIZE_MAX, &arena);
    for (size_t i = 0; i < new->signature.count; i++) {
        cm_str name = new->signature.items[i];
        if (cm_names_find(&new->stack, name, 0) < end && !cm_names_hold(&signature, name) &&
            !cm_names_hold(&stacks, name))
            return false;
    }
    return true;
}

static bool has_several_rules(cm_db *db, int64_t group) {
    return cm_db_run(db,
                     "SELECT has_several_rules FROM projects WHERE name = (SELECT project FROM "
                     "groups WHERE id = ?)",
                     CM_INT(group));
}

// The older signature that other rules gave its crashes, or 0.
static int64_t find_source(cm_db *db, int64_t group) {
    if (!has_several_rules(db, group))
        return 0;
    CM_SCOPED(cm_arena) arena = {0};
    group_names new = {cm_query_bare_names(db, group, &arena), stacks_of(db, group, 1, &arena)};
    if (!new.stack.count)
        new.stack = new.signature;
    int64_t source = 0;
    for (size_t i = 0; i < new.stack.count && !source; i++) {
        if (cm_names_find(&new.stack, new.stack.items[i], 0) < i)
            continue;
        sqlite3_stmt *olds = cm_db_query(
            db,
            "SELECT old.id FROM groups new CROSS JOIN groups old INDEXED BY groups_by_head"
            " WHERE new.id = ? AND old.project = new.project AND old.head = ?"
            " AND old.type = 'signature' AND old.rules <> new.rules"
            " AND (old.known_since, old.id) < (new.known_since, new.id)",
            CM_INT(group), CM_TEXT(new.stack.items[i]));
        while (!source && cm_db_next(db, olds))
            source = is_source(db, cm_db_int(olds, 0), &new) ? cm_db_int(olds, 0) : 0;
        sqlite3_reset(olds);
    }
    return source;
}

bool cm_signature_is_regrouped(cm_db *db, int64_t group) { return find_source(db, group); }

// An old variant goes to one family, though its samples may show several bugs.
static bool was_in_old_samples(cm_db *db, int64_t family) {
    return cm_db_run(db,
                     "SELECT 1 FROM old_lines JOIN variants ON id = variant WHERE family <> ?1"
                     " AND old_lines.place IN (SELECT place FROM variants WHERE family = ?1)",
                     CM_INT(family));
}

// In these parts of queries, ?1 is a variant, and `old` is each older one of its signature.
#define OLDER                                                                                      \
    " FROM variants new CROSS JOIN variants old"                                                   \
    " ON new.id = ?1 AND old.signature = new.signature AND old.id < new.id"

// Better symbols or another `family-depth` give one line of one build a second id.
static bool has_known_line(cm_db *db, int64_t variant) {
    return cm_db_run(db,
                     "SELECT 1" OLDER " CROSS JOIN culprits a ON a.place = new.place AND a.line"
                     " CROSS JOIN culprits b ON (b.place, b.line, b.build, b.function) ="
                     " (old.place, a.line, a.build, a.function) WHERE old.family <> new.family"
                     " LIMIT 1",
                     CM_INT(variant));
}

static bool has_changed_signature(cm_db *db, int64_t signature) {
    return cm_db_run(db, "SELECT is_regrouped FROM groups WHERE id = ?", CM_INT(signature)) ||
           cm_signature_is_regrouped(db, signature);
}

// Only those of a signature's variants that came first under their rules can be due to the rules. A
// later one is a second bug.
static bool is_due_to_rules(cm_db *db, int64_t variant, int64_t signature) {
#define WITH_RULES OLDER " CROSS JOIN groups a ON a.id = old.id CROSS JOIN groups b ON b.id = ?1"
    if (cm_db_run(db, "SELECT 1" WITH_RULES " WHERE a.rules = b.rules AND old.batch < new.batch",
                  CM_INT(variant)))
        return false;
    // Where another variant has the old crashes, only one that is no sample can be of this bug.
#define TAKEN_OVER                                                                                 \
    " FROM variants other CROSS JOIN old_lines USING (place) WHERE other.signature = ?1"           \
    " AND other.id <> ?2"
    if (cm_db_run(db, "SELECT 1" TAKEN_OVER " LIMIT 1", CM_INT(signature), CM_INT(variant))) {
        bool is_known = cm_db_run(db, "SELECT 1 FROM variants WHERE signature = ? AND +is_old",
                                  CM_INT(signature)) ||
                        has_changed_signature(db, signature);
        return is_known &&
               cm_db_run(db,
                         "SELECT 1" TAKEN_OVER " AND (SELECT count FROM groups WHERE id = variant)"
                         " > (SELECT count(*) FROM samples WHERE variant = old_lines.variant)"
                         " LIMIT 1",
                         CM_INT(signature), CM_INT(variant));
    }
    bool blames_another =
        cm_db_run(db,
                  "SELECT 1" WITH_RULES " CROSS JOIN groups x ON x.id = old.place"
                  " CROSS JOIN groups y ON y.id = new.place WHERE a.rules IS NOT b.rules"
                  " AND old.is_old = new.is_old AND (new.is_old OR x.head <> y.head)",
                  CM_INT(variant));
    return blames_another || has_changed_signature(db, signature);
#undef TAKEN_OVER
#undef WITH_RULES
}

bool cm_family_is_regrouped(cm_db *db, int64_t family) {
    if (cm_db_run(db, "SELECT head LIKE '#%' FROM groups WHERE id = ?", CM_INT(family)))
        return false; // A fingerprint parts crashes that have one stack.
    bool is_found = was_in_old_samples(db, family) ||
                    cm_db_run(db,
                              "SELECT 1 FROM variants v CROSS JOIN groups s ON s.id = v.signature"
                              " WHERE family = ? AND owner <> place AND is_regrouped LIMIT 1",
                              CM_INT(family));
    // A family that has taken old crashes over is judged by those.
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT id, signature FROM variants WHERE family = ?1 AND NOT EXISTS"
        " (SELECT 1 FROM variants WHERE family = ?1 AND owner <> place) ORDER BY id LIMIT ?2",
        CM_INT(family), CM_INT(MOST_VARIANTS));
    while (!is_found && cm_db_next(db, rows))
        is_found = has_known_line(db, cm_db_int(rows, 0)) ||
                   is_due_to_rules(db, cm_db_int(rows, 0), cm_db_int(rows, 1));
    sqlite3_reset(rows);
    return is_found;
}

// The signature's largest variant that is older, and in another family.
static int64_t largest_older(cm_db *db, int64_t signature, int64_t variant) {
    return cm_db_run(db,
                     "SELECT old.id FROM variants new CROSS JOIN variants old ON old.signature = "
                     "?1 AND old.id < new.id"
                     " AND old.family <> new.family CROSS JOIN groups g ON g.id = old.id WHERE "
                     "new.id = ?2 ORDER BY count DESC LIMIT 1",
                     CM_INT(signature), CM_INT(variant));
}

int64_t cm_family_source(cm_db *db, int64_t family) {
    int64_t source = 0;
    sqlite3_stmt *rows =
        cm_db_query(db, "SELECT id, signature FROM variants WHERE family = ? ORDER BY id LIMIT ?",
                    CM_INT(family), CM_INT(MOST_VARIANTS));
    while (!source && cm_db_next(db, rows)) {
        source = largest_older(db, cm_db_int(rows, 1), cm_db_int(rows, 0));
        if (!source)
            source = largest_older(db, find_source(db, cm_db_int(rows, 1)), cm_db_int(rows, 0));
    }
    sqlite3_reset(rows);
    return source;
}
