#include "model/id.h"

#include <stdio.h>

#include "base/buf.h"
#include "base/chunk.h"

enum { GUID_DIGITS = 32, AGE_DIGITS = 8, MOST_DIGITS = sizeof(cm_id){0}.hex - 1 };

bool cm_id_parse(cm_str text, cm_id *id) {
    text = cm_str_trim(text);
    if (!cm_str_eat(&text, "0x"))
        cm_str_eat(&text, "0X");
    size_t size = 0;
    bool valid = true, nonzero = false;
    for (size_t i = 0; i < text.size && valid; i++) {
        char c = text.data[i];
        if (c == '-' || c == '{' || c == '}')
            continue;
        valid = cm_hex_value(c) >= 0;
        nonzero |= c != '0';
        // Longer ids are cut alike wherever they are read, so they still match.
        if (size < MOST_DIGITS)
            id->hex[size++] = cm_lower(c);
    }
    id->hex[valid && nonzero ? size : 0] = '\0';
    return valid && nonzero;
}

bool cm_id_is_valid(cm_str text) {
    unsigned usual = text.size >= CM_CHUNK ? CM_WHOLE_CHUNK : 0, nonzero = 0;
    for (size_t at = 0; usual && at < text.size; at += CM_CHUNK) {
        cm_chunk bytes = cm_chunk_at(text.data + CM_MIN(at, text.size - CM_CHUNK));
        usual &= cm_chunk_bits(cm_chunk_hex_digits(bytes) | (bytes == '-'));
        nonzero |= cm_chunk_bits(bytes > '0');
    }
    return usual == CM_WHOLE_CHUNK ? nonzero != 0 : cm_id_parse(text, &(cm_id){0});
}

cm_id cm_id_from_bytes(cm_str bytes) {
    cm_id id;
    cm_hex_encode(bytes.data, CM_MIN(bytes.size, MOST_DIGITS / 2), id.hex);
    if (id.hex[strspn(id.hex, "0")] == '\0')
        id.hex[0] = '\0';
    return id;
}

bool cm_debug_id_from_id(const cm_id *id, cm_debug_id *debug_id) {
    size_t size = strlen(id->hex);
    if (size < GUID_DIGITS || size > GUID_DIGITS + AGE_DIGITS)
        return false;
    const char *age = id->hex + GUID_DIGITS;
    age += strspn(age, "0");
    snprintf(debug_id->hex, sizeof debug_id->hex, "%.32s%.8s", id->hex, *age ? age : "0");
    return true;
}

cm_debug_id cm_debug_id_from_build_id(const cm_id *build_id) {
    // A GUID's first three fields are little-endian numbers.
    static const uint8_t order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    size_t size = strlen(build_id->hex);
    cm_debug_id debug_id = {0};
    for (size_t i = 0; i < GUID_DIGITS; i++) {
        size_t from = (size_t)order[i / 2] * 2 + i % 2;
        debug_id.hex[i] = (char)(from < size ? build_id->hex[from] : '0');
    }
    debug_id.hex[GUID_DIGITS] = '0';
    return debug_id;
}

bool cm_debug_id_is_from_build_id(const cm_debug_id *debug_id, const cm_id *code_id) {
    cm_debug_id derived = cm_debug_id_from_build_id(code_id);
    return code_id->hex[0] && strcmp(derived.hex, debug_id->hex) == 0;
}

cm_id cm_debug_id_dashed(const cm_debug_id *debug_id) {
    const char *hex = debug_id->hex, *age = hex + GUID_DIGITS;
    bool has_age = strcmp(age, "0") != 0;
    cm_id dashed;
    snprintf(dashed.hex, sizeof dashed.hex, "%.8s-%.4s-%.4s-%.4s-%.12s%s%s", hex, hex + 8, hex + 12,
             hex + 16, hex + 20, has_age ? "-" : "", has_age ? age : "");
    return dashed;
}

cm_id cm_id_for_display(const cm_debug_id *debug_id, const cm_id *code_id) {
    return cm_debug_id_is_from_build_id(debug_id, code_id) ? *code_id
                                                           : cm_debug_id_dashed(debug_id);
}
