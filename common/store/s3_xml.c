#include "store/s3_xml.h"

cm_str cm_s3_take_element(cm_str *rest, const char *opening) {
    *rest = cm_str_skip(*rest, cm_str_find(*rest, opening) + strlen(opening));
    return cm_str_head(*rest, cm_str_find(*rest, "<"));
}

// Servers escape only ASCII.
static char character_of(cm_str entity) {
    static const char *const names[] = {"amp", "lt", "gt", "quot", "apos"};
    for (size_t i = 0; i < CM_COUNT(names); i++)
        if (cm_str_is(entity, names[i]))
            return "&<>\"'"[i];
    uint64_t code = '?';
    if (cm_str_eat(&entity, "#x"))
        cm_str_to_hex(entity, &code);
    else if (cm_str_eat(&entity, "#"))
        cm_str_to_decimal(entity, &code);
    return (char)code;
}

void cm_s3_unescape(cm_str text, cm_buf *out) {
    out->size = 0;
    while (text.size) {
        cm_buf_add_str(out, cm_str_cut(&text, "&"));
        if (text.size)
            cm_buf_add_char(out, character_of(cm_str_cut(&text, ";")));
    }
}
