#include "report/dump/annotations.h"

#include "base/string_map.h"
#include "model/id.h"

enum { MOST_ANNOTATIONS = 1000, TEXT_ANNOTATION = 1, LONGEST_VALUE = 20 * 1024, GUID_SIZE = 16 };

typedef struct {
    cm_dump_draft *draft;
    cm_string_map seen;
    size_t left;
} reader;

static bool is_any(cm_str key, const char *names) {
    for (cm_str rest = cm_str_of(names); rest.size;)
        if (cm_str_equal(key, cm_str_next_word(&rest)))
            return true;
    return false;
}

static cm_str clip(const reader *from, cm_str value) {
    from->draft->crash->truncated |= value.size > LONGEST_VALUE;
    return cm_str_clip(value, LONGEST_VALUE);
}

static void add(reader *from, cm_str key, cm_str value) {
    cm_crash *crash = from->draft->crash;
    crash->truncated |= key.size > CM_MAX_NAME_BYTES;
    if (!key.size || key.size > CM_MAX_NAME_BYTES || (*cm_string_map_at(&from->seen, key))++)
        return;
    value = clip(from, value);
    cm_str *field = is_any(key, "release ver _version version sentry[release]")
                        ? &crash->origin.release
                    : is_any(key, "abort_message LOG_FATAL MozCrashReason") ? &crash->message
                                                                            : NULL;
    if (field && !field->size)
        *field = value;
    // A result holds no user id but as a hash.
    if (is_any(key, "guid user"))
        crash->origin.user = value;
    else
        CM_VEC_PUSH(&from->draft->tags, (cm_tag){key, value});
}

static cm_str take_text(const reader *from, cm_cursor *in) {
    return cm_minidump_sized_at(from->draft, cm_cursor_u32(in));
}

// Gives the entries of a list that starts with their count.
static cm_cursor take_list(reader *from, cm_cursor *in, size_t entry_size) {
    cm_cursor list = cm_cursor_over(cm_minidump_take_part(from->draft, in));
    size_t count = cm_cursor_u32(&list);
    count = CM_MIN(count, list.rest.size / entry_size);
    from->draft->crash->truncated |= count > from->left;
    count = CM_MIN(count, from->left);
    from->left -= count;
    return cm_cursor_split(&list, count * entry_size);
}

static void read_dictionary(reader *from, cm_cursor *in) {
    for (cm_cursor entries = take_list(from, in, 8); entries.rest.size;) {
        cm_str key = take_text(from, &entries);
        add(from, key, take_text(from, &entries));
    }
}

static void read_module(reader *from, cm_cursor in) {
    cm_cursor_u32(&in);
    // Apple's libraries leave their last words here.
    for (cm_cursor texts = take_list(from, &in, 4); texts.rest.size;) {
        cm_str text = cm_str_trim(clip(from, take_text(from, &texts)));
        if (!from->draft->crash->message.size)
            from->draft->crash->message = text;
    }
    read_dictionary(from, &in);
    for (cm_cursor objects = take_list(from, &in, 12); objects.rest.size;) {
        cm_str key = take_text(from, &objects);
        bool is_text = (cm_cursor_u32(&objects) & UINT16_MAX) == TEXT_ANNOTATION;
        cm_str value = take_text(from, &objects);
        if (is_text)
            add(from, key, value);
    }
}

static cm_str take_guid(const reader *from, cm_cursor *in) {
    cm_id bytes = cm_id_from_bytes(cm_cursor_take(in, GUID_SIZE));
    if (!bytes.hex[0])
        return (cm_str){0};
    cm_debug_id guid = cm_debug_id_from_build_id(&bytes); // Both swap the same three fields.
    return cm_arena_copy(from->draft->arena, cm_str_of(cm_debug_id_dashed(&guid).hex));
}

void cm_minidump_read_annotations(cm_dump_draft *draft, cm_cursor stream) {
    reader from = {.draft = draft, .left = MOST_ANNOTATIONS};
    cm_cursor_u32(&stream);
    draft->crash->origin.id = take_guid(&from, &stream);
    draft->crash->origin.user = take_guid(&from, &stream);
    read_dictionary(&from, &stream);
    from.left += CM_MAX_IMAGES;
    cm_cursor modules = take_list(&from, &stream, 12);
    from.left = CM_MIN(from.left, MOST_ANNOTATIONS);
    while (modules.rest.size) {
        cm_cursor_u32(&modules);
        read_module(&from, cm_cursor_over(cm_minidump_take_part(draft, &modules)));
    }
    cm_string_map_deinit(&from.seen);
}
