#include "intake/routes/sentry_parts.h"

#include <stdio.h>

#include "intake/routes/message_pack.h"

enum { LARGEST_PART = 1 << 20 };

static cm_str part_named(const cm_form *form, const char *name) {
    const cm_form_part *part = cm_form_find(form, name);
    return part ? cm_str_head(part->content, LARGEST_PART) : (cm_str){0};
}

static json_t *parse(cm_str text) {
    return text.size ? json_loadb(text.data, text.size, 0, NULL) : NULL;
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
    for (cm_cursor in = {.rest = packed, .big_endian = true}; in.rest.size && !in.failed;)
        json_array_append_new(list, cm_message_pack_read(&in));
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
    json_t *const layers[] = {parse(part_named(form, "sentry___initialScope")), read_pieces(form),
                              parse(part_named(form, "sentry")),
                              cm_message_pack_read(&(cm_cursor){
                                  .rest = part_named(form, "__sentry-event"), .big_endian = true})};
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
