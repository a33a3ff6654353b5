#include "intake/routes/annotations.h"

#include "base/buf.h"
#include "base/cursor.h"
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

enum { DEEPEST = 32, LARGEST_DOCUMENT = 1 << 20 };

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

typedef struct {
    cm_str text;       // Of a string.
    uint64_t children; // The values that follow as its own. A map's keys count.
    bool is_map;
} packed_value;

static packed_value next_packed(cm_cursor *in) {
    static const uint8_t fixed_sizes[] = {4, 8, 1, 2, 4, 8, 1, 2, 4, 8, 2, 3, 5, 9, 17};
    unsigned tag = cm_cursor_u8(in);
    if (tag >= 0x80 && tag <= 0x8f)
        return (packed_value){.children = 2 * (tag & 15), .is_map = true};
    if (tag >= 0x90 && tag <= 0x9f)
        return (packed_value){.children = tag & 15};
    if (tag >= 0xa0 && tag <= 0xbf)
        return (packed_value){.text = cm_cursor_take(in, tag & 31)};
    if (tag >= 0xd9 && tag <= 0xdb)
        return (packed_value){.text = cm_cursor_take(in, cm_cursor_uint(in, 1U << (tag - 0xd9)))};
    if (tag == 0xdc || tag == 0xdd)
        return (packed_value){.children = cm_cursor_uint(in, tag == 0xdc ? 2 : 4)};
    if (tag == 0xde || tag == 0xdf)
        return (packed_value){.children = 2 * cm_cursor_uint(in, tag == 0xde ? 2 : 4),
                              .is_map = true};
    if (tag >= 0xc4 && tag <= 0xc9) // Bytes, and then extensions, which have a type too.
        cm_cursor_take(in, cm_cursor_uint(in, 1U << (tag - 0xc4) % 3) + (tag >= 0xc7));
    else if (tag >= 0xca && tag <= 0xd8)
        cm_cursor_take(in, fixed_sizes[tag - 0xca]);
    return (packed_value){0};
}

static void note_message_pack(notes *self, cm_cursor *in, int depth) {
    packed_value value = next_packed(in);
    note(self, cm_buf_str(&self->name), value.text);
    if (depth == DEEPEST)
        cm_cursor_fail(in);
    for (uint64_t i = 0; i < value.children && !in->failed; i += 1 + value.is_map) {
        size_t outer = enter(self, value.is_map ? next_packed(in).text : (cm_str){0});
        note_message_pack(self, in, depth + 1);
        self->name.size = outer;
    }
}

static void note_part(notes *self, const cm_form_part *part, cm_arena *arena) {
    bool is_packed = cm_str_is(part->name, "__sentry-event");
    bool is_sentrys = is_packed || cm_str_is(part->name, "sentry");
    cm_str document = cm_str_head(part->content, LARGEST_DOCUMENT);
    cm_cursor in = cm_cursor_over(document);
    cm_error ignored;
    self->name.size = 0;
    cm_buf_add(&self->name, is_sentrys ? "sentry" : "");
    if (is_packed)
        note_message_pack(self, &in, 0);
    else if (is_sentrys || cm_str_is(part->name, "extra"))
        (void)cm_json_read_object(self->json, document, arena, note_json, self, &ignored);
    else if (!part->is_file)
        note(self, part->name, part->content);
}

cm_origin cm_annotations_read(const cm_form *form, cm_arena *arena) {
    notes self = {.json = cm_json_create()};
    for (size_t i = 0; i < form->count; i++)
        note_part(&self, &form->items[i], arena);
    cm_json_destroy(self.json);
    cm_buf_deinit(&self.name);
    cm_str found[FIELD_COUNT] = {0};
    for (size_t i = CM_COUNT(spellings); i-- > 0;)
        if (self.values[i].size)
            found[spellings[i].meaning] = self.values[i];
    return (cm_origin){
        .id = found[ID], .project = found[PROJECT], .release = found[RELEASE], .user = found[USER]};
}
