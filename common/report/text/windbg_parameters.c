#include "report/text/windbg_parameters.h"

#include "report/text/lines.h"

// Blogs print quotes with these.
#define LEFT_QUOTE "\xe2\x80\x9c"
#define RIGHT_QUOTE "\xe2\x80\x9d"

void cm_windbg_parameters_deinit(cm_windbg_parameters *all) {
    free(all->of_calls.items);
    cm_buf_deinit(&all->text);
}

// Where the list's closing bracket is, or the line's size. Strings may hold brackets, and their
// quotes are not escaped, so it is found from the end.
static size_t find_end(cm_str line) {
    size_t at = cm_str_find_last(line, ")+0x");
    cm_str after = cm_str_skip(line, at + 2);
    if (at < line.size && cm_line_take_hex(&after, &(uint64_t){0}) &&
        (!after.size || (cm_is_space(after.data[0]) && !cm_str_holds(after, "\""))))
        return at;
    return cm_str_ends(line, ")") ? line.size - 1 : line.size;
}

// Where the first parameter ends: at a comma outside strings and brackets.
static size_t parameter_size(cm_str text) {
    int depth = 0;
    bool in_string = false;
    for (size_t i = 0; i < text.size; i++) {
        cm_str rest = cm_str_skip(text, i);
        if (cm_str_starts(rest, "\"") || cm_str_starts(rest, LEFT_QUOTE) ||
            cm_str_starts(rest, RIGHT_QUOTE))
            in_string = !in_string;
        else if (in_string)
            continue;
        else if (rest.size > 2 && rest.data[0] == '\'' && rest.data[2] == '\'')
            i += 2; // A character, such as ','.
        else if (depth <= 0 && cm_str_starts(rest, ", "))
            return i;
        else
            depth += cm_is_one_of(rest.data[0], "<({") - cm_is_one_of(rest.data[0], ">)}");
    }
    return text.size;
}

static void add_parameter(cm_windbg_parameters *all, cm_str text) {
    cm_windbg_list *list = &CM_VEC_LAST(&all->of_calls);
    text = cm_str_trim(text);
    if (!text.size || cm_str_is(text, "void"))
        return;
    cm_buf_add(&all->text, list->end > list->start ? "\n" : "");
    cm_buf_add_str(&all->text, text);
    list->end = all->text.size;
}

void cm_windbg_parameters_open(cm_windbg_parameters *all, size_t call, cm_str text) {
    CM_VEC_PUSH(&all->of_calls, (cm_windbg_list){call, all->text.size, all->text.size});
    all->is_open = !cm_str_trim(text).size;
    for (text = cm_str_head(text, find_end(text)); text.size;) {
        size_t size = parameter_size(text);
        add_parameter(all, cm_str_head(text, size));
        text = cm_str_skip(text, size + 1);
    }
}

bool cm_windbg_is_parameter(cm_str line) {
    cm_str declaration = cm_str_head(line, cm_str_find(line, " = "));
    return declaration.size < line.size && !cm_str_holds(declaration, "!");
}

void cm_windbg_parameters_add(cm_windbg_parameters *all, cm_str line) {
    size_t end = cm_str_ends(line, ",") ? line.size - 1 : find_end(line);
    all->is_open = cm_str_ends(line, ",") || end == line.size;
    add_parameter(all, cm_str_head(line, end));
}

void cm_windbg_parameters_finish(const cm_windbg_parameters *all, const cm_draft *draft) {
    if (!all->text.size)
        return;
    cm_str text = cm_arena_copy(draft->arena, cm_buf_str(&all->text));
    size_t next = 0;
    for (size_t i = 0; i < draft->crash->thread_count; i++) {
        cm_thread *thread = &draft->crash->threads[i];
        cm_str *parameters = CM_ARENA_NEW(draft->arena, cm_str, thread->frame_count);
        size_t call = draft->threads.items[i].first_frame;
        for (size_t frame = 0; frame < thread->frame_count; frame++, call++) {
            call += thread->frames[frame].reported_inlines;
            while (next < all->of_calls.count && all->of_calls.items[next].call < call)
                next++;
            const cm_windbg_list *list = &all->of_calls.items[next];
            if (next < all->of_calls.count && list->call == call)
                parameters[frame] = cm_str_skip(cm_str_head(text, list->end), list->start);
        }
        thread->parameters = parameters;
    }
}
