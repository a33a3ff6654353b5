#include "report/image_scan.h"

#include <endian.h>

typedef int8_t chunk __attribute__((vector_size(16)));

// A read may run this far past `at`, so the scan stops near the text's end.
typedef struct {
    const char *at, *last;
} scanner;

enum { READ_AHEAD = 32, PREFETCH_AHEAD = 1024 };

CM_INLINE bool eat(scanner *in, char wanted) {
    if (*in->at != wanted) {
        while (in->at < in->last && cm_is_one_of(*in->at, " \t\r\n"))
            in->at++;
        if (*in->at != wanted)
            return false;
    }
    return ++in->at < in->last;
}

// How many of the next 16 bytes stand for themselves in a string.
CM_INLINE size_t count_plain(const char *at) {
    chunk bytes;
    memcpy(&bytes, at, sizeof bytes);
    chunk special = (bytes < 0x20) | (bytes == '"') | (bytes == '\\');
    uint64_t halves[2];
    memcpy(halves, &special, sizeof halves);
    if (halves[0])
        return (size_t)__builtin_ctzll(le64toh(halves[0])) / 8;
    return halves[1] ? 8 + (size_t)__builtin_ctzll(le64toh(halves[1])) / 8 : sizeof bytes;
}

// After the opening quote.
CM_INLINE bool take_rest_of_string(scanner *in, cm_str *text) {
    const char *start = in->at;
    size_t plain;
    while ((plain = count_plain(in->at)) == sizeof(chunk))
        if ((in->at += sizeof(chunk)) >= in->last)
            return false;
    in->at += plain;
    *text = (cm_str){start, (size_t)(in->at - start)};
    return *in->at++ == '"' && in->at < in->last;
}

CM_INLINE bool take_string(scanner *in, cm_str *text) {
    return eat(in, '"') && take_rest_of_string(in, text);
}

CM_INLINE bool take_decimal(scanner *in, uint64_t *number) {
    enum { MOST_SAFE_DIGITS = 19 };
    size_t count = 0;
    uint64_t sum = 0;
    for (; count < MOST_SAFE_DIGITS && cm_is_digit(in->at[count]); count++)
        sum = sum * 10 + (uint64_t)(in->at[count] - '0');
    *number = sum;
    in->at += count;
    return count && in->at < in->last;
}

CM_INLINE bool take_number(scanner *in, uint64_t *number) {
    cm_str text;
    if (cm_is_digit(*in->at) || !eat(in, '"'))
        return take_decimal(in, number);
    return take_rest_of_string(in, &text) && cm_str_to_hex(text, number);
}

CM_INLINE bool eat_key(scanner *in, const char *key_and_quote) {
    size_t size = strlen(key_and_quote);
    if (memcmp(in->at, key_and_quote, size) != 0)
        return false;
    in->at += size;
    return true;
}

CM_INLINE bool eat_colon(scanner *in) { return in->at < in->last && eat(in, ':'); }

CM_INLINE bool take_member(scanner *in, cm_listed_image *image) {
    if (!eat(in, '"'))
        return false;
    if (eat_key(in, "name\""))
        return eat_colon(in) && take_string(in, &image->path);
    if (eat_key(in, "id\""))
        return eat_colon(in) && take_string(in, &image->id);
    if (eat_key(in, "base\""))
        return image->has_base = eat_colon(in) && take_number(in, &image->base);
    if (eat_key(in, "size\""))
        return eat_colon(in) && take_number(in, &image->size);
    if (eat_key(in, "code_id\""))
        return eat_colon(in) && take_string(in, &image->code_id);
    return eat_key(in, "debug_file\"") && eat_colon(in) && take_string(in, &image->debug_file);
}

CM_INLINE bool take_image(scanner *in, cm_listed_image *image) {
    if (!eat(in, '{'))
        return false;
    do {
        if (!take_member(in, image))
            return false;
    } while (*in->at != '}' && eat(in, ','));
    return in->at < in->last && eat(in, '}');
}

cm_str cm_image_scan(cm_str json, cm_image_list *images) {
    static const char key[] = "\"images\"";
    size_t after_key = cm_str_find(json, key) + strlen(key);
    if (after_key + READ_AHEAD >= json.size)
        return (cm_str){0};
    scanner in = {json.data + after_key, json.data + json.size - READ_AHEAD};
    if (!eat(&in, ':') || !eat(&in, '['))
        return (cm_str){0};
    cm_str taken = {in.at, 0};
    do {
        __builtin_prefetch(in.at + CM_MIN(in.last - in.at, PREFETCH_AHEAD));
        CM_VEC_PUSH(&images->listed, (cm_listed_image){0});
        if (images->listed.count > CM_MAX_IMAGES ||
            !take_image(&in, &CM_VEC_LAST(&images->listed))) {
            images->listed.count--;
            break;
        }
        taken.size = (size_t)(in.at - taken.data);
    } while (eat(&in, ','));
    return taken;
}
