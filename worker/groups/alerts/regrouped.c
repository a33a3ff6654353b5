// Old rules are not at hand, so the samples are compared. An older group is the source of a new one
// if its signature runs through the new stack, and whatever the new signature adds along the way
// was in the old stacks too, where the old rules dropped it.
#include "groups/alerts/regrouped.h"

#include "base/string_set.h"
#include "groups/ingest/result_summary.h"
#include "signature/normalise.h"

// Numbers in the comparison's set of names.
typedef CM_VEC(uint32_t) names;

typedef struct {
    cm_db *db;
    cm_string_set texts;
    names signature, stack, old_signature, old_stacks;
} comparison;

static void comparison_deinit(comparison *self) {
    cm_string_set_deinit(&self->texts);
    free(self->signature.items);
    free(self->stack.items);
    free(self->old_signature.items);
    free(self->old_stacks.items);
}

static size_t place_of(const names *list, uint32_t name, size_t from) {
    while (from < list->count && list->items[from] != name)
        from++;
    return from;
}

static bool holds(const names *list, uint32_t name) {
    return place_of(list, name, 0) < list->count;
}

static void read_signature(comparison *self, int64_t group, names *out) {
    sqlite3_stmt *rows = cm_db_query(
        self->db, "SELECT value FROM json_each((SELECT signature FROM groups WHERE id = ?))",
        CM_INT(group));
    for (out->count = 0; cm_db_next(self->db, rows);)
        CM_VEC_PUSH(out, cm_string_set_add(&self->texts,
                                           cm_result_summary_bare_name(cm_db_bytes(rows, 0))));
}

static void read_stacks(comparison *self, int64_t group, int most, names *out) {
    CM_SCOPED(cm_buf) name = {0};
    sqlite3_stmt *rows = cm_db_query(
        self->db,
        "SELECT value ->> 'function' FROM (SELECT result FROM samples WHERE grp = ? ORDER BY time"
        " LIMIT ?), json_each(result, '$.frames') WHERE value ->> 'function' <> ''",
        CM_INT(group), CM_INT(most));
    for (out->count = 0; cm_db_next(self->db, rows); name.size = 0) {
        cm_normalise(cm_db_bytes(rows, 0), &name);
        CM_VEC_PUSH(out, cm_string_set_add(&self->texts, cm_buf_str(&name)));
    }
}

static bool is_source(comparison *self, int64_t old) {
    read_signature(self, old, &self->old_signature);
    size_t end = 0;
    for (size_t i = 0; i < self->old_signature.count; i++)
        if ((end = place_of(&self->stack, self->old_signature.items[i], end) + 1) >
            self->stack.count)
            return false;
    read_stacks(self, old, -1, &self->old_stacks);
    for (size_t i = 0; i < self->signature.count; i++) {
        uint32_t name = self->signature.items[i];
        if (place_of(&self->stack, name, 0) < end && !holds(&self->old_signature, name) &&
            !holds(&self->old_stacks, name))
            return false;
    }
    return true;
}

bool cm_group_is_regrouped(cm_db *db, int64_t group) {
    CM_SCOPED(comparison) self = {.db = db};
    read_signature(&self, group, &self.signature);
    read_stacks(&self, group, 1, &self.stack);
    for (size_t i = 0, count = self.stack.count; !count && i < self.signature.count; i++)
        CM_VEC_PUSH(&self.stack, self.signature.items[i]);
    for (size_t i = 0; i < self.stack.count; i++) {
        if (place_of(&self.stack, self.stack.items[i], 0) < i)
            continue;
        sqlite3_stmt *olds = cm_db_query(
            db,
            "SELECT old.id FROM groups new CROSS JOIN groups old INDEXED BY groups_by_head"
            " WHERE new.id = ? AND old.project = new.project AND old.head = ?"
            " AND old.rules <> new.rules AND (old.known_since, old.id) < (new.known_since, new.id)",
            CM_INT(group), CM_TEXT(cm_string_set_get(&self.texts, self.stack.items[i])));
        while (cm_db_next(db, olds)) {
            if (is_source(&self, cm_db_int(olds, 0))) {
                sqlite3_reset(olds);
                return true;
            }
        }
    }
    return false;
}
