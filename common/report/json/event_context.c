#include "report/json/event_context.h"

#include "base/buf.h"
#include "base/clock.h"

enum {
    MOST_BREADCRUMBS = 100,
    MOST_FINGERPRINT_PARTS = 100,
    LONGEST_TEXT = 1024,
    LONGEST_WORD = 200
};

cm_str cm_event_time_of(const cm_json_node *node, cm_arena *arena) {
    cm_str text = cm_json_text_at(node, "timestamp"), fraction = text;
    uint64_t count;
    int64_t seconds;
    if (cm_str_to_decimal(cm_str_cut(&fraction, "."), &count) && count <= INT64_MAX)
        seconds = (int64_t)count;
    else if (cm_str_ends(text, "Z") || !cm_clock_parse(text, &seconds))
        return text;
    return cm_arena_copy(arena, cm_str_of(cm_clock_timestamp(seconds).text));
}

// Those of requests and of navigation have no message. A URL's query is often private.
static cm_str message_of(const cm_json_node *crumb, cm_arena *arena) {
    cm_str message = cm_json_text_at(crumb, "message"),
           url = cm_json_text_at(crumb, "data.url|data.to|data.screen");
    if (message.size)
        return message;
    const cm_str parts[] = {cm_json_text_at(crumb, "data.method|data.action"),
                            cm_str_cut(&url, "?"),
                            cm_json_text_at(crumb, "data.status_code|data.state")};
    CM_SCOPED(cm_buf) text = {0};
    for (size_t i = 0; i < CM_COUNT(parts); i++) {
        cm_buf_add(&text, text.size && parts[i].size ? " " : "");
        cm_buf_add_str(&text, parts[i]);
    }
    return cm_arena_copy(arena, cm_buf_str(&text));
}

static void read_breadcrumbs(const cm_json_node *list, cm_arena *arena, cm_crash *crash) {
    size_t count = crash->breadcrumb_count = CM_MIN(list->count, MOST_BREADCRUMBS);
    crash->breadcrumbs = CM_ARENA_NEW(arena, cm_breadcrumb, count);
    for (size_t i = 0; i < count; i++) {
        const cm_json_node *crumb = &list->items[list->count - count + i];
        crash->breadcrumbs[i] =
            (cm_breadcrumb){cm_str_clip(cm_event_time_of(crumb, arena), LONGEST_WORD),
                            cm_str_clip(cm_json_text_at(crumb, "category|type"), LONGEST_WORD),
                            cm_str_clip(cm_json_text_at(crumb, "level"), LONGEST_WORD),
                            cm_str_clip(message_of(crumb, arena), LONGEST_TEXT)};
    }
}

static bool is_default(cm_str part) {
    return cm_str_eat(&part, "{{") && cm_str_is(cm_str_trim(cm_str_trim_end(part, "}")), "default");
}

static void read_fingerprint(const cm_json_node *list, cm_arena *arena, cm_crash *crash) {
    if (list->count == 1 && is_default(list->items[0].text))
        return;
    crash->fingerprint_count = CM_MIN(list->count, MOST_FINGERPRINT_PARTS);
    crash->fingerprint = CM_ARENA_NEW(arena, cm_str, crash->fingerprint_count);
    for (size_t i = 0; i < crash->fingerprint_count; i++)
        crash->fingerprint[i] = is_default(list->items[i].text) ? cm_str_of(CM_DEFAULT_FINGERPRINT)
                                                                : list->items[i].text;
}

void cm_event_context_read(const cm_json_node *event, cm_arena *arena, cm_crash *crash) {
    const cm_json_node *breadcrumbs = cm_event_list_at(event, "breadcrumbs"),
                       *fingerprint = cm_json_at(event, "fingerprint");
    if (breadcrumbs->count)
        read_breadcrumbs(breadcrumbs, arena, crash);
    if (fingerprint->type == CM_JSON_ARRAY && fingerprint->count)
        read_fingerprint(fingerprint, arena, crash);
}
