#include "intake/routes/sentry_parts.h"

#include <stdio.h>

#include "base/json_tree.h"
#include "intake/routes/message_pack.h"

// One byte may be a value, and Jansson takes over 200 for it.
enum { LARGEST_PART = 1 << 20, MOST_VALUES_OF_A_PART = 20000 };

static cm_str part_named(const cm_form *form, const char *name) {
    const cm_form_part *part = cm_form_find(form, name);
    return part ? cm_str_head(part->content, LARGEST_PART) : (cm_str){0};
}

// Numbers become texts, which is how the event's reader takes them.
static json_t *copy_of(const cm_json_node *node, size_t *room) {
    --*room;
    if (node->type == CM_JSON_NULL)
        return json_null();
    if (node->type != CM_JSON_ARRAY && node->type != CM_JSON_OBJECT)
        return node->type == CM_JSON_BOOL ? json_boolean(cm_str_is(node->text, "true"))
                                          : cm_json_string(node->text);
    json_t *copy = node->type == CM_JSON_ARRAY ? json_array() : json_object();
    for (const cm_json_node *item = node->items; *room && item < node->items + node->count;
         item++) {
        if (json_is_array(copy))
            json_array_append_new(copy, copy_of(item, room));
        else
            json_object_setn_new(copy, item->key.data, item->key.size, copy_of(item, room));
    }
    return copy;
}

// Jansson's own reader refuses a whole text for one string that was cut inside an emoji.
static json_t *parse(cm_str text) {
    if (!text.size)
        return NULL;
    CM_SCOPED(cm_arena) arena = {0};
    CM_AUTO(cm_json) json = cm_json_create();
    const cm_json_node *node =
        cm_json_tree_read(json, text, (const char *const[]){NULL}, &arena, &(cm_error){0});
    return node ? copy_of(node, &(size_t){MOST_VALUES_OF_A_PART}) : NULL;
}

// Crashpad limits an annotation's size, so Electron's SDK cuts the event into numbered ones.
static json_t *read_pieces(const cm_form *form) {
    CM_SCOPED(cm_buf) whole = {0};
    for (int number = 1; whole.size < LARGEST_PART; number++) {
        char name[32];
        snprintf(name, sizeof name, "sentry__%d", number);
        cm_str piece = part_named(form, name);
        if (!piece.size)
            break;
        cm_buf_add_str(&whole, piece);
    }
    return parse(cm_buf_str(&whole));
}

static json_t *read_breadcrumbs(cm_str packed) {
    json_t *list = json_array();
    size_t room = MOST_VALUES_OF_A_PART;
    for (cm_cursor in = {.rest = packed, .big_endian = true}; in.rest.size && !in.failed;)
        json_array_append_new(list, cm_message_pack_read(&in, &room));
    return list;
}

static cm_str time_at(const json_t *list, size_t index) {
    return cm_json_member_text(json_array_get(list, index), "timestamp");
}

// sentry-native fills two files in turn.
static void add_breadcrumbs(const cm_form *form, json_t *event) {
    json_auto_t *first = read_breadcrumbs(part_named(form, "__sentry-breadcrumb1")),
                *second = read_breadcrumbs(part_named(form, "__sentry-breadcrumb2"));
    bool is_first_older = cm_str_compare(time_at(first, 0), time_at(second, 0)) <= 0;
    json_t *all = is_first_older ? first : second;
    json_array_extend(all, is_first_older ? second : first);
    if (json_array_size(all))
        json_object_set(event, "breadcrumbs", all);
}

cm_str cm_sentry_parts_read(const cm_form *form, cm_arena *arena) {
    json_auto_t *event = json_object();
    json_t *const layers[] = {
        parse(part_named(form, "sentry___initialScope")), read_pieces(form),
        parse(part_named(form, "sentry")),
        cm_message_pack_read(
            &(cm_cursor){.rest = part_named(form, "__sentry-event"), .big_endian = true},
            &(size_t){MOST_VALUES_OF_A_PART})};
    for (size_t i = 0; i < CM_COUNT(layers); i++) {
        json_object_update_recursive(event, layers[i]);
        json_decref(layers[i]);
    }
    add_breadcrumbs(form, event);
    CM_SCOPED(cm_buf) text = {0};
    if (json_object_size(event))
        cm_json_append(&text, json_incref(event));
    return cm_arena_copy(arena, cm_buf_str(&text));
}

cm_str cm_sentry_envelope_of(cm_str event, cm_str minidump, cm_arena *arena) {
    CM_SCOPED(cm_buf) envelope = {0};
    cm_buf_printf(&envelope, "{}\n{\"type\":\"event\",\"length\":%zu}\n", event.size);
    cm_buf_add_str(&envelope, event);
    cm_buf_printf(
        &envelope,
        "\n{\"type\":\"attachment\",\"attachment_type\":\"event.minidump\",\"length\":%zu}\n",
        minidump.size);
    cm_buf_add_str(&envelope, minidump);
    return cm_arena_copy(arena, cm_buf_str(&envelope));
}
