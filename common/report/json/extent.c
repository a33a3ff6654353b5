// Each mask has a bit for each of sixteen bytes.
#include "report/json/extent.h"

#include "base/chunk.h"

static cm_chunk padded_chunk_at(cm_str text, size_t at) {
    if (at + CM_CHUNK <= text.size)
        return cm_chunk_at(text.data + at);
    char last[CM_CHUNK] = {0};
    memcpy(last, text.data + at, text.size - at);
    return cm_chunk_at(last);
}

// Adds the bytes that follow a backslash, which may be the next chunk's first.
static unsigned add_escaped(unsigned escaped, unsigned backslashes) {
    for (; backslashes; backslashes &= backslashes - 1)
        escaped |= (backslashes & -backslashes & ~escaped) << 1;
    return escaped;
}

// The bytes that have an odd number of quotes up to them.
static unsigned between(unsigned quotes) {
    for (unsigned shift = 1; shift < CM_CHUNK; shift *= 2)
        quotes ^= quotes << shift;
    return quotes & CM_WHOLE_CHUNK;
}

static bool may_start_value(cm_str text, size_t at) {
    while (at && cm_is_space(text.data[at - 1]))
        at--;
    return !at || cm_is_one_of(text.data[at - 1], ",:[");
}

size_t cm_json_extent(cm_str text) {
    size_t depth = 0;
    unsigned escaped = 0, in_string = 0;
    for (size_t start = 0; start < text.size; start += CM_CHUNK) {
        cm_chunk bytes = padded_chunk_at(text, start), folded = bytes | ('{' ^ '[');
        escaped = add_escaped(escaped >> CM_CHUNK, cm_chunk_bits(bytes == '\\'));
        in_string = between((cm_chunk_bits(bytes == '"') & ~escaped) ^ in_string >> (CM_CHUNK - 1));
        unsigned brackets = cm_chunk_bits((folded == '{') | (folded == '}')) & ~in_string;
        unsigned breaks = cm_chunk_bits(bytes == '\n') & in_string & ~escaped;
        for (unsigned marks = brackets | breaks; marks; marks &= marks - 1) {
            size_t at = start + (size_t)__builtin_ctz(marks);
            bool opens = text.data[at] == '{' || text.data[at] == '[';
            if (text.data[at] == '\n' || (opens && !may_start_value(text, at)))
                return 0;
            if (opens)
                depth++;
            else if (--depth == 0)
                return at + 1;
        }
    }
    return 0;
}
