#include "report/json/event_scan.h"

#include "base/chunk.h"

// A read may run this far past `at`, so a scan stops near the text's end.
enum { READ_AHEAD = 32, PREFETCH_AHEAD = 1024, MOST_MEMBERS = 6 };

typedef struct {
    const char *at, *last;
} scanner;

typedef enum { NAME, ID, CODE_ID, DEBUG_FILE, BASE, SIZE } field;

// What stands between two values.
typedef struct {
    cm_chunk text;
    unsigned size, bits;
} gap;

// How an image was written. One program wrote the list, so the next image is nearly always alike.
typedef struct {
    size_t count;
    bool is_usable;
    const char *value_end; // Of the last member, while it is learnt.
    gap gaps[MOST_MEMBERS + 1];
    uint8_t fields[MOST_MEMBERS];
    bool are_quoted[MOST_MEMBERS];
    size_t sizes[MOST_MEMBERS]; // Of the last image's values.
} shape;

CM_INLINE bool eat(scanner *in, char wanted) {
    if (*in->at != wanted) {
        while (in->at < in->last && cm_is_one_of(*in->at, " \t\r\n"))
            in->at++;
        if (*in->at != wanted)
            return false;
    }
    return ++in->at < in->last;
}

// Stops at what should be the closing quote.
CM_INLINE bool take_text(scanner *in, cm_str *text) {
    const char *start = in->at;
    unsigned special;
    while (!(special = cm_chunk_bits(cm_chunk_special(cm_chunk_at(in->at)))))
        if ((in->at += CM_CHUNK) >= in->last)
            return false;
    in->at += __builtin_ctz(special);
    *text = (cm_str){start, (size_t)(in->at - start)};
    return in->at < in->last;
}

CM_INLINE bool end_text(scanner *in) { return *in->at == '"' && ++in->at < in->last; }

CM_INLINE bool take_decimal(scanner *in, uint64_t *number) {
    static const uint64_t powers[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    cm_chunk bytes = cm_chunk_at(in->at);
    size_t count = (size_t)__builtin_ctz(~cm_chunk_bits((bytes > '0' - 1) & (bytes < '9' + 1)));
    *number = 0;
    for (size_t left = count, now; left; left -= now, in->at += now) {
        now = CM_MIN(left, 8);
        uint64_t digits = le64toh(cm_word_at(in->at)) << 8 * (8 - now) & 0x0f0f0f0f0f0f0f0f;
        digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
        digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
        *number = *number * powers[now] + (uint32_t)(digits * 10000 + (digits >> 32));
    }
    return count && count < CM_CHUNK && in->at < in->last;
}

CM_INLINE bool take_number(scanner *in, bool is_quoted, uint64_t *number) {
    cm_str text;
    if (!is_quoted)
        return take_decimal(in, number);
    if (!take_text(in, &text))
        return false;
    bool is_usual = text.size >= 2 + 8 && text.size <= 2 + 16 && cm_str_starts(text, "0x");
    return is_usual ? cm_chunk_read_hex(text.data + 2, text.size - 2, number)
                    : cm_str_to_hex(text, number);
}

CM_INLINE bool take_value(scanner *in, field which, bool is_quoted, cm_listed_image *image) {
    if (which == BASE)
        return image->has_base = take_number(in, is_quoted, &image->base);
    if (which == SIZE)
        return take_number(in, is_quoted, &image->size);
    return is_quoted && take_text(in, which == NAME      ? &image->path
                                      : which == ID      ? &image->id
                                      : which == CODE_ID ? &image->code_id
                                                         : &image->debug_file);
}

static void learn_gap(shape *learnt, const char *end) {
    size_t size = (size_t)(end - learnt->value_end);
    learnt->is_usable &= size <= CM_CHUNK;
    if (learnt->is_usable)
        learnt->gaps[learnt->count] =
            (gap){cm_chunk_at(learnt->value_end), (unsigned)size, (1U << size) - 1};
}

static bool take_member(scanner *in, shape *learnt, cm_listed_image *image) {
    static const cm_str keys[MOST_MEMBERS] = {CM_LITERAL("name"),    CM_LITERAL("id"),
                                              CM_LITERAL("code_id"), CM_LITERAL("debug_file"),
                                              CM_LITERAL("base"),    CM_LITERAL("size")};
    cm_str key;
    if (learnt->count == MOST_MEMBERS || !eat(in, '"') || !take_text(in, &key) || !end_text(in) ||
        !eat(in, ':'))
        return false;
    field which = NAME;
    while (!cm_str_equal(key, keys[which]))
        if (which++ == SIZE)
            return false;
    bool is_quoted = eat(in, '"');
    learn_gap(learnt, in->at);
    learnt->fields[learnt->count] = (uint8_t)which;
    learnt->are_quoted[learnt->count++] = is_quoted;
    if (in->at >= in->last || !take_value(in, which, is_quoted, image))
        return false;
    learnt->value_end = in->at;
    return !is_quoted || end_text(in);
}

static bool take_any_image(scanner *in, bool is_first, shape *learnt, cm_listed_image *image) {
    *image = (cm_listed_image){0};
    learnt->count = 0;
    learnt->is_usable = !is_first;
    learnt->value_end = in->at;
    if ((!is_first && !eat(in, ',')) || !eat(in, '{'))
        return false;
    do {
        if (!take_member(in, learnt, image))
            return false;
    } while (*in->at != '}' && eat(in, ','));
    if (in->at >= in->last || !eat(in, '}'))
        return false;
    learn_gap(learnt, in->at);
    return true;
}

CM_INLINE bool eat_gap(scanner *in, const gap *expected) {
    unsigned same = cm_chunk_bits(cm_chunk_at(in->at) == expected->text);
    in->at += expected->size;
    return !(~same & expected->bits) && in->at < in->last;
}

// Finding a value's end takes many cycles, and all that follows waits for it. But most values are
// as long as the last image's, so the CPU is given that length to run ahead with.
CM_INLINE const char *guess_end(const char *start, const char *end, size_t *last_size) {
    size_t guess = *last_size, size = (size_t)(end - start);
    __asm__("" : "+r"(guess)); // Or the compiler would use `size` where the two are equal.
    if (__builtin_expect(size == *last_size, 1))
        return start + guess;
    __asm__ volatile(""); // A branch, not a conditional move.
    *last_size = size;
    return end;
}

CM_INLINE bool take_alike_image(scanner *in, shape *known, cm_listed_image *image) {
    static const cm_listed_image
        empty; // Copying it is faster than the string instruction for zeros.
    scanner ahead = *in;
    memcpy(image, &empty, sizeof empty);
#pragma GCC unroll 6
    for (size_t i = 0; i < MOST_MEMBERS; i++) {
        if (i == known->count)
            break;
        if (!eat_gap(&ahead, &known->gaps[i]))
            return false;
        const char *start = ahead.at;
        if (!take_value(&ahead, known->fields[i], known->are_quoted[i], image))
            return false;
        ahead.at = guess_end(start, ahead.at, &known->sizes[i]);
    }
    if (!eat_gap(&ahead, &known->gaps[known->count]))
        return false;
    *in = ahead;
    return true;
}

cm_str cm_scan_images(cm_str json, cm_image_list *images) {
    static const char key[] = "\"images\"";
    size_t after_key = cm_str_find(json, key) + strlen(key);
    if (after_key + READ_AHEAD >= json.size)
        return (cm_str){0};
    scanner in = {json.data + after_key, json.data + json.size - READ_AHEAD};
    if (!eat(&in, ':') || !eat(&in, '['))
        return (cm_str){0};
    cm_str taken = {in.at, 0};
    for (shape known = {0}; images->listed.count < CM_MAX_IMAGES; images->listed.count++) {
        __builtin_prefetch(in.at + CM_MIN(in.last - in.at, PREFETCH_AHEAD));
        __builtin_prefetch(in.at + CM_MIN(in.last - in.at, PREFETCH_AHEAD + 64));
        CM_VEC_RESERVE(&images->listed, images->listed.count + 1);
        cm_listed_image *image = &images->listed.items[images->listed.count];
        if (!known.is_usable || !take_alike_image(&in, &known, image)) {
            scanner ahead = in; // So that `in` can stay in registers.
            if (!take_any_image(&ahead, !taken.size, &known, image))
                break;
            in = ahead;
        }
        taken.size = (size_t)(in.at - taken.data);
    }
    return taken;
}

size_t cm_scan_frames(cm_str json, cm_frame *frames, size_t most) {
    scanner in = {json.data, json.data + json.size};
    if (!eat(&in, '['))
        return 0;
    for (size_t count = 0; count < most && in.at < in.last;) {
        cm_frame *frame = &frames[count];
        *frame = (cm_frame){.image = CM_NO_IMAGE, .has_address = true, .exact = !count++};
        bool is_quoted = eat(&in, '"');
        if (in.at >= in.last || !take_number(&in, is_quoted, &frame->address) ||
            (is_quoted && !end_text(&in)))
            return 0;
        if (!eat(&in, ','))
            return *in.at == ']' ? count : 0;
    }
    return 0;
}
