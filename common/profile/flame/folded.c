#include "base/text.h"
#include "profile/flame/stacks.h"

typedef struct {
    cm_str names;
    uint64_t count;
} line;

static int compare_lines(const void *left, const void *right) {
    return cm_str_compare(((const line *)left)->names, ((const line *)right)->names);
}

// The format has no way to escape its separator, which Rust's `[u8; 4]` holds.
static void add_name(cm_buf *out, cm_str name) {
    size_t start = out->size;
    cm_text_add_printable(out, name);
    for (size_t i = start; i < out->size; i++)
        if (out->data[i] == ';')
            out->data[i] = ':';
}

void cm_stacks_write_folded(const cm_stacks *stacks, cm_buf *out) {
    CM_SCOPED(cm_string_set) distinct = {0};
    CM_SCOPED(cm_buf) names = {0};
    line *lines = cm_alloc(stacks->counts.count, sizeof *lines);
    for (size_t i = 0; i < stacks->counts.count; i++, names.size = 0) {
        size_t depth;
        const uint32_t *frames = cm_stacks_get(stacks, i, &depth);
        while (depth--) {
            uint32_t function = cm_stacks_frame(stacks, frames[depth])->function;
            add_name(&names, cm_string_set_get(&stacks->texts, function));
            cm_buf_add_char(&names, depth ? ';' : ' ');
        }
        uint32_t number = cm_string_set_add(&distinct, cm_buf_str(&names));
        lines[number - 1].names = cm_string_set_get(&distinct, number);
        lines[number - 1].count += stacks->counts.items[i].on_cpu + stacks->counts.items[i].off_cpu;
    }
    size_t count = cm_string_set_count(&distinct) - 1;
    cm_sort(lines, count, sizeof *lines, compare_lines);
    for (size_t i = 0; i < count; i++) {
        cm_buf_add_str(out, lines[i].names);
        cm_buf_add_decimal(out, lines[i].count);
        cm_buf_add_char(out, '\n');
    }
    free(lines);
}
