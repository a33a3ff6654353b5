#include "base/json_out.h"

#include "base/text.h"

json_t *cm_json_string(cm_str text) {
    CM_SCOPED(cm_buf) repaired = {0};
    cm_text_add_repaired(&repaired, text);
    const char *bytes = cm_buf_cstr(&repaired);
    return json_stringn_nocheck(bytes, repaired.size);
}

json_t *cm_json_string_if_any(cm_str text) { return text.size ? cm_json_string(text) : NULL; }

cm_str cm_json_member_text(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return (cm_str){json_string_value(value), json_string_length(value)};
}

static int add_bytes(const char *bytes, size_t size, void *out) {
    cm_buf_add_bytes(out, bytes, size);
    return 0;
}

void cm_json_append(cm_buf *out, json_t *value) {
    json_dump_callback(value, add_bytes, out, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
}

void cm_json_append_line(cm_buf *out, json_t *value) {
    cm_json_append(out, value);
    cm_buf_add_char(out, '\n');
}
