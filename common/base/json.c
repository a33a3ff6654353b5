#include "base/json.h"

#include "base/json_shim.h"
#include "base/text.h"

// After a larger document, the parser's buffers are given back.
enum { MOST_KEPT_BYTES = 2 << 20 };

struct cm_json {
    cm_simdjson *parser;
    cm_buf padded, unescaped;
    const char *source; // Texts point here, because `padded` is reused.
    bool has_escapes;
    const void *entered; // The container that was last read to its end.
    int depth;
    cm_arena *arena;
    cm_error *err;
};

typedef struct {
    cm_json *json;
    cm_json_visit visit;
    void *context;
} visitor;

cm_json *cm_json_create(void) { return cm_alloc(1, sizeof(cm_json)); }

static void release_buffers(cm_json *json) {
    cm_simdjson_destroy(json->parser);
    json->parser = NULL;
    cm_buf_deinit(&json->padded);
    cm_buf_deinit(&json->unescaped);
}

void cm_json_destroy(cm_json *json) {
    if (json)
        release_buffers(json);
    free(json);
}

static bool eat_utf16_unit(cm_str *text, uint32_t *unit) {
    if (text->size < 6 || !cm_str_starts(*text, "\\u"))
        return false;
    uint64_t value;
    if (cm_lower(text->data[3]) == 'x' || !cm_str_to_hex((cm_str){text->data + 2, 4}, &value))
        return false;
    *unit = (uint32_t)value;
    *text = cm_str_skip(*text, 6);
    return true;
}

// Ours rather than simdjson's, which refuses the lone surrogates that Windows paths can hold.
__attribute__((noinline)) static bool unescape(cm_json *json, cm_str *text) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    cm_buf *out = &json->unescaped;
    out->size = 0;
    for (cm_str rest = *text; rest.size;) {
        uint32_t unit, low;
        const char *letter;
        if (rest.data[0] != '\\') {
            size_t plain = cm_str_find(rest, "\\");
            cm_buf_add_bytes(out, rest.data, plain);
            rest = cm_str_skip(rest, plain);
        } else if (eat_utf16_unit(&rest, &unit)) {
            cm_str ahead = rest;
            if (unit >> 10 == 0x36 && eat_utf16_unit(&ahead, &low) && low >> 10 == 0x37) {
                unit = 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
                rest = ahead;
            }
            cm_text_add_code_point(out, unit);
        } else if (rest.size > 1 && (letter = memchr(letters, rest.data[1], sizeof letters - 1))) {
            cm_buf_add_char(out, meanings[letter - letters]);
            rest = cm_str_skip(rest, 2);
        } else {
            return cm_fail(json->err, CM_MALFORMED,
                           "invalid JSON: a backslash in \"%.*s\" must be written as \\\\",
                           CM_STR_ARG(*text));
        }
    }
    *text = cm_arena_copy(json->arena, cm_buf_str(out));
    return true;
}

static cm_str in_source(const cm_json *json, const char *data, size_t size) {
    return (cm_str){json->source + (data - json->padded.data), size};
}

static inline bool read_string(cm_json *json, cm_str *text) {
    return !json->has_escapes || !text->size || !memchr(text->data, '\\', text->size) ||
           unescape(json, text);
}

static bool is_number(cm_str token) {
    cm_str_eat(&token, "-");
    for (size_t i = 0; i < token.size; i++)
        if (!cm_is_digit(token.data[i]) && (i == 0 || !cm_is_one_of(token.data[i], ".eE+-")))
            return false;
    return token.size > 0;
}

CM_INLINE bool read_scalar(cm_json *json, cm_str token, cm_json_value *value) {
    while (token.size && (uint8_t)token.data[token.size - 1] <= ' ')
        token.size--;
    value->text = token;
    if (token.size >= 2 && token.data[0] == '"' && token.data[token.size - 1] == '"') {
        value->type = CM_JSON_STRING;
        value->text = (cm_str){token.data + 1, token.size - 2};
        return read_string(json, &value->text);
    }
    if (is_number(token))
        value->type = CM_JSON_NUMBER;
    else if (cm_str_is(token, "true") || cm_str_is(token, "false"))
        value->type = CM_JSON_BOOL;
    else if (cm_str_is(token, "null"))
        value->text.size = 0;
    else
        return cm_fail(json->err, CM_MALFORMED, "invalid JSON at byte %td: '%.*s' is not a value",
                       token.data - json->source, CM_STR_ARG(token));
    return true;
}

static bool ignore(const cm_json_value *value, void *context) {
    (void)value;
    (void)context;
    return true;
}

static bool visit_member(const cm_simdjson_value *member, void *context) {
    const visitor *outer = context;
    cm_json *json = outer->json;
    cm_json_value value = {0};
    if (member->key) {
        value.key = in_source(json, member->key, member->key_size);
        if (!read_string(json, &value.key))
            return false;
    }
    if (!member->container)
        return read_scalar(json, in_source(json, member->token, member->token_size), &value) &&
               outer->visit(&value, outer->context);
    value.type = member->token[0] == '{' ? CM_JSON_OBJECT : CM_JSON_ARRAY;
    value.container = member;
    json->entered = NULL;
    return outer->visit(&value, outer->context) &&
           (json->entered == member || cm_json_enter(json, &value, ignore, NULL));
}

static bool check_status(cm_json *json, cm_simdjson_status status) {
    if (status == CM_SIMDJSON_TRAILING)
        return cm_fail(json->err, CM_MALFORMED,
                       "invalid JSON: more follows the object; one message holds one event");
    if (status != CM_SIMDJSON_OK && status != CM_SIMDJSON_STOPPED)
        return cm_fail(json->err, CM_MALFORMED, "invalid JSON: %s",
                       cm_simdjson_fault(json->parser));
    return status == CM_SIMDJSON_OK;
}

static bool go_down(cm_json *json) {
    return ++json->depth <= CM_JSON_MAX_DEPTH ||
           cm_fail(json->err, CM_TOO_LARGE, "JSON is nested deeper than the limit of %d",
                   CM_JSON_MAX_DEPTH);
}

static bool come_up(cm_json *json, const cm_json_value *container, cm_simdjson_status status) {
    json->depth--;
    json->entered = container->container;
    return check_status(json, status);
}

bool cm_json_enter(cm_json *json, const cm_json_value *container, cm_json_visit visit,
                   void *context) {
    visitor inner = {json, visit, context};
    return go_down(json) &&
           come_up(json, container,
                   cm_simdjson_each(json->parser, container->container, visit_member, &inner));
}

cm_str cm_json_text_from(const cm_json *json, const cm_json_value *container) {
    const cm_simdjson_value *bracket = container->container;
    return cm_str_skip(cm_buf_str(&json->padded), (size_t)(bracket->token - json->padded.data));
}

void cm_json_skip(cm_json *json, const cm_json_value *container) {
    json->entered = container->container;
}

bool cm_json_pick(cm_json *json, const cm_json_value *object, const cm_str *keys,
                  cm_json_value *picked, size_t count, cm_json_visit visit, void *context) {
    visitor inner = {json, visit, context};
    cm_simdjson_text names[CM_JSON_MOST_PICKED], tokens[CM_JSON_MOST_PICKED];
    for (size_t i = 0; i < count; i++) {
        names[i] = (cm_simdjson_text){keys[i].data, keys[i].size};
        tokens[i].data = NULL;
    }
    if (!go_down(json) || !come_up(json, object,
                                   cm_simdjson_pick(json->parser, object->container, names, tokens,
                                                    count, visit_member, &inner)))
        return false;
    for (size_t i = 0; i < count; i++) {
        picked[i] = (cm_json_value){.key = keys[i]};
        if (tokens[i].data &&
            !read_scalar(json, in_source(json, tokens[i].data, tokens[i].size), &picked[i]))
            return false;
    }
    return true;
}

static bool enter_root(const cm_json_value *root, void *context) {
    const visitor *members = context;
    return cm_json_enter(members->json, root, members->visit, members->context);
}

static cm_simdjson_status parse(cm_json *json, cm_str text, visitor *members) {
    if (!json->parser)
        json->parser = cm_allocated(cm_simdjson_create());
    json->padded.size = 0;
    char *copy = cm_buf_room(&json->padded, text.size + CM_SIMDJSON_PADDING);
    json->padded.size = text.size;
    memcpy(copy, text.data, text.size);
    memset(copy + text.size, ' ', CM_SIMDJSON_PADDING);
    json->source = text.data;
    json->has_escapes = memchr(copy, '\\', text.size) != NULL;
    json->depth = 0;
    return cm_simdjson_parse(json->parser, copy, text.size, visit_member,
                             &(visitor){json, enter_root, members});
}

bool cm_json_read_object(cm_json *json, cm_str text, cm_arena *arena, cm_json_visit visit,
                         void *context, cm_error *err) {
    text = cm_str_trim(text);
    if (!cm_str_starts(text, "{"))
        return cm_fail(err, CM_MALFORMED, "expected a JSON object");
    if (!cm_str_ends(text, "}"))
        return cm_fail(err, CM_MALFORMED, "invalid JSON: it does not end in '}'; is it cut short?");
    json->arena = arena;
    json->err = err;
    visitor members = {json, visit, context};
    cm_simdjson_status status = parse(json, text, &members);
    if (status == CM_SIMDJSON_NOT_UTF8) {
        CM_SCOPED(cm_buf) repaired = {0};
        cm_text_add_repaired(&repaired, text);
        status = parse(json, cm_arena_copy(arena, cm_buf_str(&repaired)), &members);
    }
    bool ok = check_status(json, status);
    if (text.size > MOST_KEPT_BYTES)
        release_buffers(json);
    return ok;
}

bool cm_json_pick_field(const cm_json_value *value, void *fields) {
    for (const cm_json_field *field = fields; field->key; field++)
        if (cm_json_key_is(value, field->key))
            *field->text = value->text;
    return true;
}

bool cm_json_read_fields(cm_json *json, cm_str text, cm_arena *arena, const cm_json_field *fields,
                         cm_error *err) {
    return cm_json_read_object(json, text, arena, cm_json_pick_field, (void *)fields, err);
}
