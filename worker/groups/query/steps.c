#include "groups/query/steps.h"

#include "base/string_map.h"
#include "db/packed.h"
#include "groups/columns/tags.h"

enum { LAST_STEPS = 30, LAST_STEPS_ALONE = 10, MOST_TELLING = 5 };

void cm_step_add_text(const cm_breadcrumb *crumb, cm_buf *out) {
    cm_buf_add_str(out, crumb->category);
    cm_buf_add(out, crumb->category.size ? ": " : "");
    cm_message_add_pattern(out, crumb->message);
}

typedef struct {
    cm_db *db;
    cm_arena *arena;
    cm_json *json;
    cm_string_map numbers; // Of the steps in `all`, from 1.
    CM_VEC(cm_step) all;
    bool is_alone; // With nothing to compare with, a step that repeats is taken for routine.
} tally;

static cm_step *step_at(tally *self, cm_str text) {
    uint32_t *number = cm_string_map_at(&self->numbers, text);
    if (!*number) {
        CM_ROWS_PUSH(self->arena, &self->all, (cm_step){.text = cm_arena_copy(self->arena, text)});
        *number = (uint32_t)self->all.count;
    }
    return &self->all.items[*number - 1];
}

// A step counts once for a crash, so that a repeated one does not crowd the others out.
static void count_steps(tally *self, const cm_crash *crash, size_t most, bool is_own) {
    CM_SCOPED(cm_string_map) seen = {0};
    CM_SCOPED(cm_buf) text = {0};
    CM_SCOPED(cm_string_map) times = {0};
    for (size_t i = 0; self->is_alone && i < crash->breadcrumb_count; i++, text.size = 0) {
        cm_step_add_text(&crash->breadcrumbs[i], &text);
        if (text.size)
            ++*cm_string_map_at(&times, cm_buf_str(&text));
    }
    for (size_t i = crash->breadcrumb_count; i-- && most; text.size = 0) {
        cm_step_add_text(&crash->breadcrumbs[i], &text);
        if (!text.size || (*cm_string_map_at(&seen, cm_buf_str(&text)))++ ||
            cm_string_map_get(&times, cm_buf_str(&text)) > 1)
            continue;
        cm_step *step = step_at(self, cm_buf_str(&text));
        ++*(is_own ? &step->count : &step->others);
        most--;
    }
}

// Returns how many had breadcrumbs.
static int64_t count_crashes(tally *self, const cm_recent_crashes *crashes, size_t most_steps,
                             bool is_own) {
    int64_t count = 0;
    for (size_t i = 0; i < CM_MIN(crashes->noted, CM_COMPARED_CRASHES); i++) {
        CM_SCOPED(cm_arena) arena = {0};
        sqlite3_stmt *row = cm_db_query(self->db, "SELECT bytes FROM results WHERE slot = ?",
                                        CM_INT(crashes->slots[i]));
        cm_str text = cm_unpack(cm_db_first_text(self->db, row, &arena), &arena);
        cm_result result;
        if (!cm_str_holds(text, "\"breadcrumbs\"") ||
            !cm_result_read(self->json, text, CM_RESULT_NO_STACKS, &arena, &result, &(cm_error){0}))
            continue;
        count_steps(self, result.crash, most_steps, is_own);
        count += result.crash->breadcrumb_count > 0;
    }
    return count;
}

static int by_lead(const void *left, const void *right) {
    const cm_step *a = left, *b = right;
    int order = CM_COMPARE(b->lead, a->lead);
    return order ? order : cm_str_compare(a->text, b->text);
}

cm_steps cm_steps_compare(cm_db *db, const cm_recent_crashes *own, const cm_recent_crashes *others,
                          cm_arena *arena) {
    CM_AUTO(cm_json) json = cm_json_create();
    tally self = {db, arena, .json = json};
    cm_steps steps = {.others = count_crashes(&self, others, SIZE_MAX, false)};
    self.is_alone = !steps.others;
    steps.count = count_crashes(&self, own, self.is_alone ? LAST_STEPS_ALONE : LAST_STEPS, true);
    cm_string_map_deinit(&self.numbers);
    for (size_t i = 0; i < self.all.count; i++) {
        cm_step step = self.all.items[i];
        step.lead = (double)step.count / (double)CM_MAX(steps.count, 1) -
                    (double)step.others / (double)CM_MAX(steps.others, 1);
        if (step.count >= 3 && 2 * step.count > steps.count && step.lead >= 0.3)
            CM_ROWS_PUSH(arena, &steps.telling, step);
    }
    CM_VEC_SORT(&steps.telling, by_lead);
    steps.telling.count = CM_MIN(steps.telling.count, MOST_TELLING);
    return steps;
}
