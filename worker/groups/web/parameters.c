#include "groups/web/parameters.h"

#include "base/json_out.h"

enum { MOST_ROWS = 1000, MOST_HOURS = 366 * 24 };

// Unlike cm_request_query, it keeps a NUL, which a project's name may hold.
static cm_str parameter(const cm_request *request, const char *name) {
    cm_str value = {0};
    MHD_lookup_connection_value_n(request->connection, MHD_GET_ARGUMENT_KIND, name, strlen(name),
                                  &value.data, &value.size);
    return value;
}

static bool read_number(const cm_request *request, const char *name, int least, int most,
                        int64_t *number, cm_error *err) {
    cm_str text = parameter(request, name);
    uint64_t given;
    if (!text.size)
        return true;
    if (!cm_str_to_decimal(text, &given) || given < (uint64_t)least || given > (uint64_t)most)
        return cm_fail(err, CM_USAGE, "%s takes a whole number from %d to %d", name, least, most);
    *number = (int64_t)given;
    return true;
}

typedef struct {
    cm_filter *filter;
    cm_error *err;
    bool ok;
} tag_reader;

static enum MHD_Result take_tag(void *reader, enum MHD_ValueKind kind, const char *key,
                                size_t key_size, const char *value, size_t size) {
    (void)kind;
    tag_reader *self = reader;
    if (cm_str_is((cm_str){key, key_size}, "tag"))
        self->ok = cm_filter_add_tag(self->filter, (cm_str){value, size}, self->err);
    return self->ok ? MHD_YES : MHD_NO;
}

bool cm_parameters_read_filter(const cm_request *request, cm_filter *filter, cm_error *err) {
    *filter = (cm_filter){.project = parameter(request, "project"),
                          .release = parameter(request, "release"),
                          .family = parameter(request, "family"),
                          .words = cm_str_trim(parameter(request, "q")),
                          .kind = parameter(request, "kind"),
                          .status = parameter(request, "status"),
                          .since = parameter(request, "since"),
                          .mark = parameter(request, "mark"),
                          .sort = parameter(request, "sort"),
                          .id = parameter(request, "id"),
                          .category = parameter(request, "category"),
                          .against = parameter(request, "against"),
                          .fold = parameter(request, "fold"),
                          .limit = CM_DEFAULT_ROWS};
    tag_reader tags = {filter, err, true};
    MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, take_tag, &tags);
    return tags.ok && read_number(request, "hours", 1, MOST_HOURS, &filter->trend_hours, err) &&
           read_number(request, "limit", 1, MOST_ROWS, &filter->limit, err) &&
           read_number(request, "offset", 0, INT32_MAX, &filter->offset, err);
}

cm_str cm_form_unescape(cm_str text, cm_arena *arena) {
    char *plain = CM_ARENA_NEW(arena, char, text.size + 1);
    size_t size = 0;
    for (; text.size; text = cm_str_skip(text, 1)) {
        if (cm_str_starts(text, "%0D%0A")) // A browser sends each line's end so.
            text = cm_str_skip(text, strlen("%0D"));
        plain[size++] = (char)(*text.data == '+' ? ' ' : *text.data);
    }
    return (cm_str){plain, MHD_http_unescape(plain)};
}

typedef struct {
    const char *const *names;
    size_t count;
    cm_str *values;
} fields;

static bool set_field(const fields *all, cm_str name, cm_str value, cm_error *err) {
    CM_SCOPED(cm_buf) known = {0};
    for (size_t i = 0; i < all->count; i++) {
        if (cm_str_is(name, all->names[i])) {
            all->values[i] = cm_str_or(value, cm_str_of(""));
            return true;
        }
        cm_buf_printf(&known, "%s%s", i ? ", " : "", all->names[i]);
    }
    return cm_fail(err, CM_USAGE, "there is no field '%.*s'; there are: %s",
                   CM_STR_ARG(cm_str_clip(name, 50)), cm_buf_cstr(&known));
}

static bool read_json(cm_request *request, const fields *all, cm_error *err) {
    json_error_t fault;
    json_auto_t *object =
        json_loadb(cm_buf_cstr(&request->body), request->body.size, JSON_REJECT_DUPLICATES, &fault);
    if (!json_is_object(object))
        return cm_fail(err, CM_USAGE, "the body is no JSON object: %s",
                       object ? "it is a list" : fault.text);
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value) {
        if (!set_field(all, cm_str_of(name),
                       cm_arena_copy(&request->arena, cm_str_of(json_string_value(value))), err))
            return false;
        if (!json_is_string(value) && !json_is_null(value))
            return cm_fail(err, CM_USAGE, "%s takes a text, or null", name);
    }
    return true;
}

bool cm_parameters_read_fields(cm_request *request, bool is_json, const char *const *names,
                               size_t count, cm_str *values, cm_error *err) {
    const fields all = {names, count, values};
    if (is_json)
        return read_json(request, &all, err);
    for (cm_str rest = cm_buf_str(&request->body); rest.size;) {
        cm_str value = cm_str_cut(&rest, "&"), name = cm_str_cut(&value, "=");
        if (!set_field(&all, name, cm_form_unescape(value, &request->arena), err))
            return false;
    }
    return true;
}
