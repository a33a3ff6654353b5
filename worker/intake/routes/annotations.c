#include "intake/routes/annotations.h"

#include <msgpack.h>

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
    cm_str text;      // Of a string.
    uint64_t members; // Of a container. They follow it, each after its key in a map.
    bool is_map;
} packed_value;

// libmsgpack would allocate for as many members as a container claims to have, which is gigabytes
// for five bytes. So it reads only the other values.
static packed_value next_packed(cm_cursor *in) {
    cm_str start = in->rest;
    unsigned tag = cm_cursor_u8(in);
    if ((tag >= 0x80 && tag <= 0x9f) || (tag >= 0xdc && tag <= 0xdf))
        return (packed_value){.members =
                                  tag < 0xdc ? tag & 15 : cm_cursor_uint(in, tag & 1 ? 4 : 2),
                              .is_map = tag <= 0x8f || tag >= 0xde};
    msgpack_object value;
    size_t size = 0;
    if (msgpack_unpack(start.data, start.size, &size, &(msgpack_zone){0}, &value) <=
        MSGPACK_UNPACK_CONTINUE)
        cm_cursor_fail(in);
    in->rest = cm_str_skip(in->rest, size - 1);
    if (in->failed || value.type != MSGPACK_OBJECT_STR)
        return (packed_value){0};
    return (packed_value){.text = {value.via.str.ptr, value.via.str.size}};
}

static void note_message_pack(notes *self, cm_cursor *in, int depth) {
    packed_value value = next_packed(in);
    note(self, cm_buf_str(&self->name), value.text);
    if (depth == DEEPEST)
        cm_cursor_fail(in);
    for (uint64_t i = 0; i < value.members && !in->failed; i++) {
        size_t outer = enter(self, value.is_map ? next_packed(in).text : (cm_str){0});
        note_message_pack(self, in, depth + 1);
        self->name.size = outer;
    }
}

static void note_part(notes *self, const cm_form_part *part, cm_arena *arena) {
    bool is_packed = cm_str_is(part->name, "__sentry-event");
    bool is_sentrys = is_packed || cm_str_is(part->name, "sentry");
    cm_str document = cm_str_head(part->content, LARGEST_DOCUMENT);
    cm_cursor in = {.rest = document, .big_endian = true};
    self->name.size = 0;
    cm_buf_add(&self->name, is_sentrys ? "sentry" : "");
    if (is_packed)
        note_message_pack(self, &in, 0);
    else if (is_sentrys || cm_str_is(part->name, "extra"))
        (void)cm_json_read_object(self->json, document, arena, note_json, self, &(cm_error){0});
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
