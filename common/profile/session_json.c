// Protobuf's JSON form of a session. It is turned into the binary form, so that one reader serves.
#include "base/clock.h"
#include "base/protobuf.h"
#include "profile/session.h"
#include "profile/session_fields.h"

typedef struct {
    cm_json *json;
    cm_error *err;
    const cm_session_field *fields; // A message's, or the one field of a list or a map.
    cm_buf *out;
    size_t count; // Of the messages so far, in a list.
} target;

// Both "session_id" and "sessionId" name a field.
static bool is_name(cm_str key, const char *name) {
    for (size_t i = 0; i < key.size; i++) {
        name += *name == '_';
        if (key.data[i] != '_' && (!*name || cm_lower(key.data[i]) != *name++))
            return false;
    }
    return !*name;
}

static const cm_session_field *find_field(const cm_session_field *fields, cm_str key) {
    while (fields->name && !is_name(key, fields->name))
        fields++;
    return fields->name ? fields : NULL;
}

static bool read_number(cm_str text, uint64_t *value) {
    text.size -= cm_str_ends(text, ".0") ? 2 : 0;
    return cm_str_starts(text, "0x") || cm_str_starts(text, "0X") ? cm_str_to_hex(text, value)
                                                                  : cm_str_to_decimal(text, value);
}

static bool read_resource(cm_str text, uint64_t *value) {
    cm_str_eat(&text, "PSI_RESOURCE_TYPE_");
    for (*value = 1; cm_resource_name(*value); ++*value)
        if (cm_str_is_nocase(text, cm_resource_name(*value)))
            return true;
    if (!read_number(text, value))
        *value = 0;
    return true;
}

// People paste build ids as readelf prints them. As base64, these lengths would be no linker's.
static bool read_hex_id(cm_str text, cm_buf *out) {
    size_t start = out->size;
    bool is_hex =
        (text.size == 16 || text.size == 32 || text.size == 40) && cm_hex_decode(text, out);
    out->size = is_hex ? out->size : start;
    return is_hex;
}

static bool read_base64(cm_str text, cm_buf *out) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint32_t bits = 0, count = 0;
    for (size_t i = 0; i < text.size && text.data[i] != '='; i++) {
        char c = text.data[i];
        const char *digit = memchr(digits, c == '-' ? '+' : c == '_' ? '/' : c, sizeof digits - 1);
        if (!digit)
            return false;
        bits = bits << 6 | (uint32_t)(digit - digits);
        count += 6;
        if (count >= 8) {
            count -= 8;
            cm_buf_add_char(out, (char)(bits >> count));
        }
    }
    return true;
}

// Takes ".25" from the front, if it is there.
static uint64_t take_nanos(cm_str *text) {
    uint64_t nanos = 0, unit = 100000000;
    if (cm_str_eat(text, "."))
        for (; text->size && cm_is_digit(text->data[0]); unit /= 10, *text = cm_str_skip(*text, 1))
            nanos += (uint64_t)(text->data[0] - '0') * unit;
    return nanos;
}

static bool read_duration(cm_str text, cm_buf *out) {
    size_t whole = CM_MIN(cm_str_find(text, "."), cm_str_find(text, "s"));
    cm_str rest = cm_str_skip(text, whole);
    uint64_t seconds = 0, nanos = take_nanos(&rest);
    bool ok = cm_str_to_decimal(cm_str_head(text, whole), &seconds) && cm_str_is(rest, "s");
    cm_protobuf_add_varint(out, CM_TIME_SECONDS, seconds);
    cm_protobuf_add_varint(out, CM_TIME_NANOS, nanos);
    return ok;
}

static bool read_timestamp(cm_str text, cm_buf *out) {
    int64_t seconds = 0;
    bool ok = cm_clock_parse(text, &seconds);
    cm_protobuf_add_varint(out, CM_TIME_SECONDS, (uint64_t)seconds);
    return ok;
}

static bool add_scalar(const cm_session_field *field, cm_str text, cm_buf *out) {
    CM_SCOPED(cm_buf) body = {0};
    uint64_t number = 0;
    bool ok = false;
    switch (field->type) {
    case CM_FIELD_VARINT:
    case CM_FIELD_RESOURCE:
        ok = (field->type == CM_FIELD_VARINT ? read_number : read_resource)(text, &number);
        cm_protobuf_add_varint(out, field->number, number);
        return ok;
    case CM_FIELD_FIXED64:
    case CM_FIELD_FIXED64_LIST:
        ok = read_number(text, &number);
        cm_protobuf_add_fixed64(out, field->number, number);
        return ok;
    case CM_FIELD_STRING:
        cm_protobuf_add_bytes(out, field->number, text);
        return true;
    case CM_FIELD_BYTES:
        ok = read_hex_id(text, &body) || read_base64(text, &body);
        break;
    case CM_FIELD_DURATION:
        ok = read_duration(text, &body);
        break;
    case CM_FIELD_TIMESTAMP:
        ok = read_timestamp(text, &body);
        break;
    default:
        break;
    }
    cm_protobuf_add_bytes(out, field->number, cm_buf_str(&body));
    return ok;
}

static bool add_map_entry(const cm_json_value *value, void *context) {
    const target *to = context;
    CM_SCOPED(cm_buf) entry = {0};
    cm_protobuf_add_bytes(&entry, CM_LABEL_KEY, value->key);
    cm_protobuf_add_bytes(&entry, CM_LABEL_VALUE, value->text);
    cm_protobuf_add_bytes(to->out, to->fields->number, cm_buf_str(&entry));
    return true;
}

static size_t most_in_list(const cm_session_field *field) {
    return strcmp(field->name, "traces") == 0     ? CM_MAX_TRACES
           : strcmp(field->name, "mappings") == 0 ? CM_MAX_IMAGES
                                                  : SIZE_MAX;
}

static bool add_member(const cm_json_value *value, void *context);

static bool add_value(const cm_json_value *value, void *context) {
    target *to = context;
    const cm_session_field *field = to->fields;
    if (value->type == CM_JSON_NULL)
        return true;
    if (cm_json_is_scalar(value))
        return add_scalar(field, value->text, to->out) ||
               cm_fail(to->err, CM_MALFORMED, "the session's %s cannot be '%.*s'", field->name,
                       CM_STR_ARG(value->text));
    if (value->type == CM_JSON_ARRAY)
        return cm_json_enter(to->json, value, add_value, context);
    if (field->type == CM_FIELD_MAP)
        return cm_json_enter(to->json, value, add_map_entry, context);
    if (!field->message)
        return cm_fail(to->err, CM_MALFORMED, "the session's %s cannot be an object", field->name);
    if (++to->count > most_in_list(field))
        return cm_fail(to->err, CM_TOO_LARGE, "the session has more than the limit of %zu %s",
                       most_in_list(field), field->name);
    CM_SCOPED(cm_buf) body = {0};
    bool ok = cm_json_enter(to->json, value, add_member,
                            &(target){to->json, to->err, field->message, &body, 0});
    cm_protobuf_add_bytes(to->out, field->number, cm_buf_str(&body));
    return ok;
}

static bool add_member(const cm_json_value *value, void *context) {
    target inner = *(const target *)context;
    inner.fields = find_field(inner.fields, value->key);
    return !inner.fields || add_value(value, &inner);
}

static bool read_session(cm_report_reader *reader, cm_str text, cm_arena *arena, cm_crash *crash,
                         cm_error *err) {
    CM_SCOPED(cm_buf) binary = {0};
    target to = {reader->json, err, cm_session_fields, &binary, 0};
    return cm_json_read_object(reader->json, text, arena, add_member, &to, err) &&
           cm_session_read(reader, cm_arena_copy(arena, cm_buf_str(&binary)), arena, crash, err);
}

// Crashes pass here too, so only the first key is read unless it is a session's.
static bool probe(cm_str text) {
    enum { LONGEST_KEY = 32 };
    cm_str rest = cm_str_trim(text);
    if (!cm_str_eat(&rest, "{"))
        return false;
    rest = cm_str_head(cm_str_trim(rest), LONGEST_KEY);
    if (!cm_str_eat(&rest, "\""))
        return false;
    const cm_session_field *first = find_field(cm_session_fields, cm_str_cut(&rest, "\""));
    if (!first)
        return false;
    if (cm_str_holds(text, "\"threads\"") || cm_str_holds(text, "\"stacktrace\""))
        return cm_str_holds(text, "\"traces\"") && cm_str_holds(text, "\"trace\"");
    return first->number == CM_SESSION_ID || cm_str_holds(text, "\"traces\"") ||
           cm_str_holds(text, "\"sessionId\"");
}

const cm_report_format cm_format_session_json = {.probe = probe, .read = read_session};
