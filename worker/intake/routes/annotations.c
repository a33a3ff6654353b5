#include "intake/routes/annotations.h"

#include "base/buf.h"
#include "base/json.h"

typedef enum { ID, PROJECT, RELEASE, USER, FIELD_COUNT } field;

// The first that is given wins. Electron's own `prod` and `ver` describe Electron, not the app.
static const struct {
    const char *name;
    field meaning;
} spellings[] = {
    {"sentry[event_id]", ID},
    {"project", PROJECT},
    {"_productName", PROJECT},
    {"prod", PROJECT},
    {"product", PROJECT},
    {"ProductName", PROJECT},
    {"sentry[release]", RELEASE},
    {"release", RELEASE},
    {"_version", RELEASE},
    {"ver", RELEASE},
    {"version", RELEASE},
    {"Version", RELEASE},
    {"sentry[user][id]", USER},
    {"user", USER},
    {"guid", USER},
};

enum { LARGEST_DOCUMENT = 8 << 20 };

// Nested members are named as in a form: sentry[user][id].
typedef struct {
    cm_str values[CM_COUNT(spellings)];
    cm_buf name;
    cm_json *json;
} notes;

static void note(notes *self, cm_str name, cm_str value) {
    for (size_t i = 0; i < CM_COUNT(spellings); i++)
        if (!self->values[i].size && value.size <= CM_MAX_NAME_BYTES &&
            cm_str_is(name, spellings[i].name))
            self->values[i] = cm_str_trim(value);
}

// Returns the name's size before.
static size_t enter(notes *self, cm_str key) {
    size_t outer = self->name.size;
    cm_buf_printf(&self->name, outer ? "[%.*s]" : "%.*s", CM_STR_ARG(key));
    return outer;
}

static bool note_json(const cm_json_value *value, void *context) {
    notes *self = context;
    size_t outer = enter(self, value->key);
    if (value->type == CM_JSON_STRING || value->type == CM_JSON_NUMBER)
        note(self, cm_buf_str(&self->name), value->text);
    bool ok = value->type != CM_JSON_OBJECT || cm_json_enter(self->json, value, note_json, self);
    self->name.size = outer;
    return ok;
}

static void note_document(notes *self, const char *name, cm_str json, cm_arena *arena) {
    self->name.size = 0;
    cm_buf_add(&self->name, name);
    (void)cm_json_read_object(self->json, cm_str_head(json, LARGEST_DOCUMENT), arena, note_json,
                              self, &(cm_error){0});
}

cm_origin cm_annotations_read(const cm_form *form, cm_str sentry_event, cm_arena *arena) {
    notes self = {.json = cm_json_create()};
    note_document(&self, "sentry", sentry_event, arena);
    for (const cm_form_part *part = form->items; part < form->items + form->count; part++) {
        if (cm_str_is(part->name, "extra"))
            note_document(&self, "", part->content, arena);
        else if (!part->is_file)
            note(&self, part->name, part->content);
    }
    cm_json_destroy(self.json);
    cm_buf_deinit(&self.name);
    cm_str found[FIELD_COUNT] = {0};
    for (size_t i = CM_COUNT(spellings); i-- > 0;)
        if (self.values[i].size)
            found[spellings[i].meaning] = self.values[i];
    return (cm_origin){
        .id = found[ID], .project = found[PROJECT], .release = found[RELEASE], .user = found[USER]};
}
