#include "groups/db/search_text.h"

#include "base/string_set.h"
#include "groups/db/sample.h"

enum { LONGEST_LINE = 1024, LONGEST_TEXT = 32 << 10 };

typedef struct {
    cm_string_set lines;
    cm_buf text;
} search_text;

static void add_line(search_text *self, cm_str line) {
    size_t count = self->lines.all.count;
    line = cm_str_clip(line, LONGEST_LINE);
    if (self->text.size < LONGEST_TEXT && cm_string_set_add(&self->lines, line) > count) {
        cm_buf_add_str(&self->text, line);
        cm_buf_add_char(&self->text, '\n');
    }
}

static void add_stack(search_text *self, const cm_crash *crash) {
    CM_SCOPED(cm_buf) place = {0};
    for (cm_call_cursor at = {0}; cm_thread_next_call(&crash->threads[crash->crashed], &at);) {
        const cm_image *image = cm_frame_image(crash, at.frame);
        const cm_location where = at.location ? *at.location : (cm_location){0};
        add_line(self, where.function);
        place.size = 0;
        cm_buf_add_str(&place, where.file);
        if (where.file.size && where.line)
            cm_buf_printf(&place, ":%u", where.line);
        add_line(self, cm_buf_str(&place));
        add_line(self, image ? image->name : (cm_str){0});
    }
}

void cm_search_text_set(cm_db *db, int64_t variant, int64_t key, const cm_crash *crash) {
    CM_SCOPED(cm_arena) arena = {0};
    search_text self = {0};
    if (crash && crash->thread_count)
        add_stack(&self, crash);
    add_line(&self, crash ? crash->reason : (cm_str){0});
    add_line(&self, crash ? crash->message : (cm_str){0});
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT s.name, (SELECT name FROM groups WHERE id = place), s.signature FROM variants v"
        " CROSS JOIN groups s ON s.id = v.signature WHERE v.id = ?",
        CM_INT(variant));
    while (cm_db_next(db, rows)) {
        add_line(&self, cm_db_bytes(rows, 0));
        add_line(&self, cm_db_bytes(rows, 1));
        cm_names names = cm_signature_names(cm_db_bytes(rows, 2), &arena);
        for (size_t i = 0; i < names.count; i++)
            if (!self.text.size || !strcasestr(cm_buf_cstr(&self.text), names.items[i].data))
                add_line(&self, names.items[i]);
        cm_db_run(db, "INSERT OR REPLACE INTO search VALUES(?, ?, ?)", CM_INT(variant), CM_INT(key),
                  CM_TEXT(cm_buf_str(&self.text)));
    }
    cm_string_set_deinit(&self.lines);
    cm_buf_deinit(&self.text);
}

void cm_search_text_renew(cm_db *db, int64_t variant) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_samples samples = cm_query_samples(db, variant, 1, &arena);
    const cm_sample *sample = samples.count ? samples.items : &(cm_sample){0};
    cm_search_text_set(db, variant, sample->crash, sample->result.crash);
}

void cm_search_text_add_place(cm_db *db, int64_t variant, const cm_location *culprit) {
    if (culprit->file.size && culprit->line)
        cm_db_run(
            db,
            "UPDATE search SET text = text || line FROM (SELECT ? || ':' || ? || char(10) line)"
            " WHERE variant = ? AND length(text) < ? AND NOT instr(text, line)",
            CM_TEXT(cm_str_clip(culprit->file, LONGEST_LINE)), CM_INT(culprit->line),
            CM_INT(variant), CM_INT(2 * LONGEST_TEXT));
}
