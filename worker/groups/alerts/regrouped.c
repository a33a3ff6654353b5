// Old rules are not at hand, so the samples are compared. An older group is the source of a new one
// if its signature runs through the new stack, and whatever the new signature adds along the way
// was in the old stacks too, where the old rules dropped it.
#include "groups/alerts/regrouped.h"

#include "groups/db/sample.h"
#include "groups/ingest/result_summary.h"
#include "signature/normalise.h"

// A group's names, spelled so that those of signatures and of stacks compare. They live in an
// arena.
typedef struct {
    cm_names signature, stack;
} group_names;

static size_t place_of(const cm_names *list, cm_str name, size_t from) {
    while (from < list->count && !cm_str_equal(list->items[from], name))
        from++;
    return from;
}

static bool holds(const cm_names *list, cm_str name) {
    return place_of(list, name, 0) < list->count;
}

static cm_names signature_of(cm_db *db, int64_t group, cm_arena *arena) {
    sqlite3_stmt *rows =
        cm_db_query(db, "SELECT signature FROM groups WHERE id = ?", CM_INT(group));
    cm_names names = cm_signature_names(cm_db_first_text(db, rows, arena), arena);
    for (size_t i = 0; i < names.count; i++)
        names.items[i] = cm_result_summary_bare_name(names.items[i]);
    return names;
}

// The functions of the group's oldest samples, one stack after another.
static cm_names stacks_of(cm_db *db, int64_t group, size_t most, cm_arena *arena) {
    CM_SCOPED(cm_buf) name = {0};
    cm_names names = {0};
    cm_samples samples = cm_query_samples(db, group, arena);
    for (size_t i = samples.count - CM_MIN(most, samples.count); i < samples.count; i++) {
        const cm_thread *thread = samples.items[i].result.crash->threads;
        for (cm_call_cursor at = {0}; cm_thread_next_call(thread, &at); name.size = 0) {
            if (!at.location || !at.location->function.size)
                continue;
            cm_normalise(at.location->function, &name);
            CM_ROWS_PUSH(arena, &names, cm_arena_copy(arena, cm_buf_str(&name)));
        }
    }
    return names;
}

static bool is_source(cm_db *db, int64_t old, const group_names *new) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_names signature = signature_of(db, old, &arena);
    size_t end = 0;
    for (size_t i = 0; i < signature.count; i++)
        end = place_of(&new->stack, signature.items[i], end) + 1;
    if (end > new->stack.count)
        return false;
    cm_names stacks = stacks_of(db, old, SIZE_MAX, &arena);
    for (size_t i = 0; i < new->signature.count; i++) {
        cm_str name = new->signature.items[i];
        if (place_of(&new->stack, name, 0) < end && !holds(&signature, name) &&
            !holds(&stacks, name))
            return false;
    }
    return true;
}

bool cm_group_is_regrouped(cm_db *db, int64_t group) {
    CM_SCOPED(cm_arena) arena = {0};
    group_names new = {signature_of(db, group, &arena), stacks_of(db, group, 1, &arena)};
    if (!new.stack.count)
        new.stack = new.signature;
    bool is_found = false;
    for (size_t i = 0; i < new.stack.count && !is_found; i++) {
        if (place_of(&new.stack, new.stack.items[i], 0) < i)
            continue;
        sqlite3_stmt *olds = cm_db_query(
            db,
            "SELECT old.id FROM groups new CROSS JOIN groups old INDEXED BY groups_by_head"
            " WHERE new.id = ? AND old.project = new.project AND old.head = ?"
            " AND old.rules <> new.rules AND (old.known_since, old.id) < (new.known_since, new.id)",
            CM_INT(group), CM_TEXT(new.stack.items[i]));
        while (!is_found && cm_db_next(db, olds))
            is_found = is_source(db, cm_db_int(olds, 0), &new);
        sqlite3_reset(olds);
    }
    return is_found;
}
