#include "process/refusal.h"

json_t *cm_refusal_to_json(const char *code, const char *message, bool no_response,
                           const char *source) {
    json_t *error = json_pack("{s:s, s:o*, s:o*}", "code", code, "message",
                              cm_json_string_if_any(cm_str_of(message)), "no_answer",
                              no_response ? json_true() : NULL);
    return json_pack("{s:o, s:o*}", "error", error, "source",
                     cm_json_string_if_any(cm_str_of(source)));
}

bool cm_refusal_read(cm_str text, cm_error *err) {
    json_auto_t *refusal = json_loadb(text.data, text.size, JSON_DISABLE_EOF_CHECK, NULL);
    const char *name, *message = "";
    int no_response = false;
    if (json_unpack(refusal, "{s:{s:s, s?s, s?b}}", "error", "code", &name, "message", &message,
                    "no_answer", &no_response) != 0)
        return false;
    cm_code code = CM_USAGE;
    while (code > CM_MALFORMED && strcmp(name, cm_code_name(code)) != 0)
        code--;
    cm_error_set(err, code, "%s", message);
    err->no_response = no_response;
    return true;
}
