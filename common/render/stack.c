#include "render/stack.h"

enum { LONGEST_CYCLE = 256, LEAST_ROUNDS = 3, LEAST_HIDDEN_ROWS = 4 };
enum { WIDEST_PLACE = 40, NARROWEST_PLACE = 18, NARROWEST_IMAGE = 6, NUMBER_WIDTH = 7 };
static const cm_str ellipsis = CM_LITERAL("...");

typedef struct {
    cm_call_cursor at;
    bool is_guess, is_culprit;
} row;

typedef struct {
    const cm_crash *crash;
    const cm_text_style *style;
    CM_VEC(row) rows;
    size_t place_width;
    cm_buf text;
} table;

typedef struct {
    size_t period, rounds;
} cycle;

static void table_deinit(table *self) {
    free(self->rows.items);
    cm_buf_deinit(&self->text);
}

static bool is_same_location(const cm_location *a, const cm_location *b) {
    if (!a || !b)
        return a == b;
    return a->line == b->line && cm_str_equal(a->function, b->function) &&
           cm_str_equal(a->file, b->file);
}

static bool is_same_call(const row *a, const row *b) {
    return a->at.frame->address == b->at.frame->address &&
           a->at.frame->image == b->at.frame->image && a->at.depth == b->at.depth &&
           a->is_guess == b->is_guess && is_same_location(a->at.location, b->at.location);
}

// The cycle that starts at `first` and hides the most rows. With none, it is one round of one row.
static cycle find_cycle(const table *self, size_t first) {
    const row *rows = self->rows.items + first;
    size_t count = self->rows.count - first, most_hidden = LEAST_HIDDEN_ROWS - 1;
    cycle best = {1, 1};
    for (size_t period = 1; period <= LONGEST_CYCLE && period * LEAST_ROUNDS <= count; period++) {
        size_t end = period;
        while (end < count && is_same_call(&rows[end], &rows[end - period]))
            end++;
        size_t rounds = end / period, hidden = (rounds - 1) * period;
        if (rounds < LEAST_ROUNDS || hidden <= most_hidden)
            continue;
        best = (cycle){period, rounds};
        most_hidden = hidden;
        if (end >= (size_t)2 * LONGEST_CYCLE)
            break; // Any longer cycle here is this one, taken several times.
    }
    return best;
}

// On a terminal, a long name loses its end so that the offset keeps its column.
static void write_place(table *self, const cm_frame *frame, size_t widest) {
    const cm_image *image = cm_frame_image(self->crash, frame);
    CM_SCOPED(cm_buf) offset = {0};
    if (frame->has_address) {
        cm_buf_add(&offset, image ? "+" : "");
        cm_buf_add_hex(&offset, frame->address);
    }
    cm_str name = image ? image->name : (cm_str){0};
    size_t room = CM_MAX(widest, offset.size + NARROWEST_IMAGE) - offset.size;
    bool is_cut = self->style->columns && name.size > room;
    self->text.size = 0;
    cm_buf_add_str(&self->text, is_cut ? cm_str_clip(name, room - 1) : name);
    cm_buf_add(&self->text, is_cut ? "~" : "");
    cm_buf_add_str(&self->text, cm_buf_str(&offset));
}

static void gather_rows(table *self, const cm_result *result, size_t index) {
    const cm_crash *crash = self->crash;
    const cm_culprit *culprit = &result->verdict.culprit;
    const size_t columns = self->style->columns;
    const size_t widest =
        columns ? CM_MIN(CM_MAX(columns / 4, NARROWEST_PLACE), WIDEST_PLACE) : WIDEST_PLACE;
    bool seeks_culprit =
        index == crash->crashed && !result->verdict.failure && culprit->location.function.size;
    for (row each = {0}; cm_thread_next_call(&crash->threads[index], &each.at);) {
        // In our own walks, all that follows a guess rests on it.
        cm_trust trust = each.at.frame->trust;
        each.is_guess = trust == CM_TRUST_SCAN ||
                        (crash->is_walked && (each.is_guess || trust == CM_TRUST_CFI_SCAN));
        each.is_culprit = seeks_culprit && each.at.frame_index == culprit->frame &&
                          is_same_location(each.at.location, &culprit->location);
        seeks_culprit &= !each.is_culprit;
        CM_VEC_PUSH(&self->rows, each);
        write_place(self, each.at.frame, SIZE_MAX);
        self->place_width = CM_MIN(CM_MAX(self->place_width, self->text.size), widest);
    }
}

// Leaves out the outer folders: the build's own, which end at a "." or "..", and then as few more
// as it must.
static cm_str shorten_folder(cm_str folder, size_t room) {
    if (folder.size <= room)
        return folder;
    size_t dot = cm_str_find_last(folder, "./");
    size_t at = dot < folder.size ? dot + 1 : 0;
    for (at = CM_MAX(at, ellipsis.size + 1); at < folder.size; at++)
        if (cm_is_one_of(folder.data[at], "/\\") &&
            (ellipsis.size + folder.size - at <= room || at + 1 == folder.size))
            return cm_str_skip(folder, at);
    return folder;
}

// `taken` is the width of all else in the row.
static void add_source(const table *self, const cm_location *location, size_t taken, cm_buf *out) {
    const cm_text_style *style = self->style;
    cm_str name = cm_str_base_name(location->file);
    cm_str folder = cm_str_head(location->file, location->file.size - name.size);
    CM_SCOPED(cm_buf) line = {0};
    if (location->line)
        cm_buf_printf(&line, ":%u", location->line);
    taken += strlen(" at ") + name.size + line.size;
    cm_str shown = style->columns
                       ? shorten_folder(folder, style->columns - CM_MIN(taken, style->columns))
                       : folder;
    cm_buf_add(out, " at ");
    cm_style_add(style, CM_INK_FAINT, shown.size < folder.size ? ellipsis : (cm_str){0}, out);
    cm_style_add(style, CM_INK_FAINT, shown, out);
    cm_style_add(style, CM_INK_FILE, name, out);
    cm_buf_add_str(out, cm_buf_str(&line));
}

const char *cm_render_chain_remark(const cm_inline_chain *chain, uint32_t depth) {
    return depth + 1 < chain->depth ? " (inlined)"
           : chain->ambiguous       ? " (or a function with the same code)"
                                    : "";
}

static void add_row(table *self, const row *each, cm_buf *out) {
    const cm_text_style *style = self->style;
    const cm_call_cursor *at = &each->at;
    cm_buf *text = &self->text;
    text->size = 0;
    cm_buf_printf(text, "  #%-3zu ", at->number);
    cm_style_add(style, each->is_culprit ? CM_INK_ALERT : CM_INK_PLAIN, cm_buf_str(text), out);
    write_place(self, at->frame, self->place_width);
    cm_style_add(style, CM_INK_FAINT, cm_buf_str(text), out);
    size_t place_width = CM_MAX(self->place_width, text->size);
    cm_buf_printf(out, "%*s  ", (int)(place_width - text->size), "");

    text->size = 0;
    cm_buf_add(text, at->location ? cm_render_chain_remark(at->chain, at->depth) : "");
    cm_buf_add(text, at->frame->is_tail_call && !at->is_inline ? " (tail call)" : "");
    cm_buf_add(text, each->is_guess ? " (a guess)" : "");
    cm_str mark = cm_str_of(each->is_culprit ? "  <- culprit" : "");
    cm_str function = at->location ? at->location->function : cm_str_of("??");
    cm_ink ink = each->is_culprit ? CM_INK_ALERT : at->location ? CM_INK_FUNCTION : CM_INK_PLAIN;
    cm_style_add(style, ink, function, out);
    if (at->location && at->location->file.size)
        add_source(self, at->location,
                   NUMBER_WIDTH + place_width + 2 + function.size + text->size + mark.size, out);
    cm_style_add(style, CM_INK_FAINT, cm_buf_str(text), out);
    cm_style_add(style, CM_INK_ALERT, mark, out);
    cm_buf_add_char(out, '\n');
}

static void add_fold(table *self, size_t first, cycle found, bool is_cut, cm_buf *out) {
    cm_buf *text = &self->text;
    text->size = 0;
    cm_buf_printf(text, "  ...  #%zu ", first);
    if (found.period > 1)
        cm_buf_printf(text, "to #%zu ", first + found.period - 1);
    cm_buf_printf(text, "%s %s%zu times, down to #%zu", found.period > 1 ? "repeat" : "repeats",
                  is_cut ? "at least " : "", found.rounds, first + found.period * found.rounds - 1);
    cm_style_add(self->style, CM_INK_NOTE, cm_buf_str(text), out);
    cm_buf_add_char(out, '\n');
}

void cm_render_stack_text(const cm_result *result, size_t thread_index, const cm_text_style *style,
                          cm_buf *out) {
    CM_SCOPED(table) self = {.crash = result->crash, .style = style};
    gather_rows(&self, result, thread_index);
    for (size_t first = 0; first < self.rows.count;) {
        cycle found = find_cycle(&self, first);
        row *rows = self.rows.items + first;
        size_t count = found.period * found.rounds;
        for (size_t i = found.period; i < count; i++)
            rows[i % found.period].is_culprit |= rows[i].is_culprit;
        for (size_t i = 0; i < found.period; i++)
            add_row(&self, &rows[i], out);
        bool is_cut = result->crash->threads[thread_index].truncated &&
                      first + count + found.period > self.rows.count;
        if (found.rounds > 1)
            add_fold(&self, first, found, is_cut, out);
        first += count;
    }
}
