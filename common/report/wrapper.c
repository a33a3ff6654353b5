#include "report/wrapper.h"

#include "base/text.h"

#define SCHEMA_FAMILY "crashmill.report/"

// Five fields of CM_MAX_NAME_BYTES fit, even if every byte is escaped.
enum { LONGEST_LINE = 32 * 1024 };

static cm_str first_line(cm_str bytes) {
    return cm_str_head(bytes, cm_str_find(cm_str_head(bytes, LONGEST_LINE + 1), "\n"));
}

bool cm_wrapper_probe(cm_str bytes) {
    cm_str line = first_line(bytes);
    return line.size <= LONGEST_LINE && cm_str_starts(cm_str_trim(line), "{") &&
           (cm_str_holds(line, "\"" SCHEMA_FAMILY) || cm_str_holds(line, "\"crashmill.report\\/"));
}

bool cm_wrapper_take(cm_json *json, cm_str *bytes, cm_arena *arena, cm_wrapper *wrapper,
                     cm_error *err) {
    cm_str line = first_line(*bytes), schema = {0};
    cm_wrapper found = {.is_present = true};
    cm_origin *origin = &found.origin;
    const cm_json_field fields[] = {
        {"schema", &schema},           {"id", &origin->id},
        {"project", &origin->project}, {"release", &origin->release},
        {"user", &origin->user},       {"received_at", &origin->received_at},
        {"ref", &found.ref},           {0},
    };
    bool is_json = cm_json_read_fields(json, line, arena, fields, err);
    if (!is_json && cm_str_holds(line, "\"reports/")) // The parser's error may quote the key.
        return cm_fail(err, CM_MALFORMED, "the reference to a stored report is not valid JSON");
    if (!is_json || !cm_str_starts(schema, SCHEMA_FAMILY))
        return true;
    if (!cm_str_is(schema, SCHEMA_FAMILY "1"))
        return cm_fail(err, CM_UNSUPPORTED, "the wrapper is %.*s; this crashmill reads %s",
                       CM_STR_ARG(schema), SCHEMA_FAMILY "1");
    *wrapper = found;
    *bytes = cm_str_skip(*bytes, line.size + 1);
    return true;
}

static void add_field(cm_buf *out, const char *key, cm_str text) {
    if (text.size <= CM_MAX_NAME_BYTES)
        cm_text_add_json_field(out, key, text);
}

// Not through Jansson, because the intake writes one for every report.
void cm_wrapper_write(const cm_origin *origin, cm_str ref, cm_buf *out) {
    cm_buf_add(out, "{\"schema\":\"" SCHEMA_FAMILY "1\"");
    add_field(out, "id", origin->id);
    add_field(out, "project", origin->project);
    add_field(out, "release", origin->release);
    add_field(out, "user", origin->user);
    add_field(out, "received_at", origin->received_at);
    add_field(out, "ref", ref);
    cm_buf_add(out, "}\n");
}
