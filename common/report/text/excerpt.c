#include "report/text/excerpt.h"

#include "base/memory.h"

enum { SHORT_TEXT = 1 << 20, BLOCK_SIZE = 64 * 1024 };

static bool holds_frame_number(cm_str text) {
    while (cm_str_cut(&text, "#"), text.size)
        if (cm_is_digit(text.data[0]))
            return true;
    return false;
}

static bool holds_sign(cm_str text) {
    static const char *const signs[] = {
        "+0x",       " + ",      "> /",       "(BuildId: ",        "(deferred)",  " symbols)",
        "Call Site", "ChildEBP", " Crashed:", ": runtime error: ", "Sanitizer: ", NULL};
    return holds_frame_number(text) || cm_str_holds_any(text, signs);
}

static cm_str take_block(cm_str *rest) {
    cm_str start = *rest, line;
    *rest = cm_str_skip(*rest, BLOCK_SIZE);
    cm_str_next_line(rest, &line);
    return cm_str_head(start, start.size - rest->size);
}

cm_str cm_excerpt_of(cm_str text, cm_arena *arena) {
    if (text.size <= SHORT_TEXT)
        return text;
    CM_VEC(cm_str) passages = {0};
    size_t size = 0;
    cm_str rest = text, block = take_block(&rest);
    for (bool before = false, here = holds_sign(block); block.size;) {
        cm_str next = take_block(&rest);
        bool after = holds_sign(next);
        if (before || here || after) {
            CM_VEC_PUSH(&passages, block);
            size += block.size;
        }
        before = here;
        here = after;
        block = next;
    }
    if (size < text.size) {
        char *out = cm_arena_take(arena, size);
        text = (cm_str){out, size};
        for (size_t i = 0; i < passages.count; i++)
            out = mempcpy(out, passages.items[i].data, passages.items[i].size);
    }
    free(passages.items);
    return text;
}
