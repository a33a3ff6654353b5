#include "http/multipart.h"

#include "base/buf.h"
#include "http/request.h"

enum { MOST_PARTS = 10000, LONGEST_BOUNDARY = 200 };

bool cm_form_is_type(cm_str content_type) {
    return cm_str_is_nocase(cm_str_head(content_type, strlen("multipart/")), "multipart/");
}

static cm_str after_blanks(cm_str text) {
    while (cm_str_eat(&text, " ") || cm_str_eat(&text, "\t"))
        ;
    return text;
}

static bool ends_delimiter(cm_str rest) {
    cm_str end = after_blanks(rest);
    return cm_str_starts(rest, "--") || cm_str_starts(end, "\r\n") || cm_str_starts(end, "\n");
}

// Takes what stands before the next delimiter, which starts with a line feed, and that too.
static bool take_to_delimiter(cm_str *rest, const char *delimiter, cm_str *before) {
    for (cm_str unsearched = *rest;;) {
        size_t at = cm_str_find(unsearched, delimiter);
        if (at == unsearched.size)
            return false;
        size_t size = rest->size - unsearched.size + at;
        unsearched = cm_str_skip(unsearched, at + strlen(delimiter));
        if (ends_delimiter(unsearched)) {
            *before = cm_str_head(*rest, size);
            *rest = unsearched;
            return true;
        }
    }
}

static cm_form_part read_part(cm_str text) {
    cm_form_part part = {0};
    cm_str line;
    cm_str_next_line(&text, &line); // The rest of the delimiter's.
    while (cm_str_next_line(&text, &line) && line.size) {
        if (!cm_str_is_nocase(cm_str_head(line, cm_str_find(line, ":")), "Content-Disposition"))
            continue;
        part.name = cm_header_parameter(line, "name");
        part.file_name = cm_header_parameter(line, "filename");
        part.is_file = part.file_name.data != NULL;
    }
    part.content = text;
    return part;
}

bool cm_form_read(cm_form *form, cm_str content_type, cm_str body, cm_error *err) {
    cm_str boundary = cm_header_parameter(content_type, "boundary"), rest = body, text;
    if (!boundary.size && cm_str_eat(&rest, "--"))
        cm_str_next_line(&rest, &boundary);
    if (!boundary.size || boundary.size > LONGEST_BOUNDARY)
        return cm_fail(err, CM_MALFORMED, "the form has no boundary");
    CM_SCOPED(cm_buf) spelled = {0};
    cm_buf_printf(&spelled, "\n--%.*s", CM_STR_ARG(boundary));
    const char *delimiter = cm_buf_cstr(&spelled);
    if (!cm_str_eat(&body, delimiter + 1) && !take_to_delimiter(&body, delimiter, &text))
        return cm_fail(err, CM_MALFORMED, "the form does not hold its boundary");
    while (!cm_str_starts(body, "--") && cm_str_trim(body).size) {
        bool has_returns = cm_str_starts(after_blanks(body), "\r");
        if (!take_to_delimiter(&body, delimiter, &text))
            return cm_fail(err, CM_MALFORMED, "the form is cut short");
        if (form->count == MOST_PARTS)
            return cm_fail(err, CM_TOO_LARGE, "the form has more than %d parts", MOST_PARTS);
        text.size -= has_returns && cm_str_ends(text, "\r");
        CM_VEC_PUSH(form, read_part(text));
    }
    return true;
}

const cm_form_part *cm_form_find(const cm_form *form, const char *name) {
    for (size_t i = 0; i < form->count; i++)
        if (cm_str_is(form->items[i].name, name))
            return &form->items[i];
    return NULL;
}
