#include "report/text/lines.h"

#include "base/memory.h"
#include "report/text/prefix.h"

enum {
    LONGEST_LINE = 32 * 1024,
    LONGEST_PREFIX = 256,
    SHORTEST_CLUE = 5,
    SEARCHED_AT_EACH_END = 2 << 20
};

#define NO_BREAK_SPACE "\xc2\xa0"
#define TIMES_SIGN "\xc3\x97" // Blogs print "0x1" with it.

static void skip_colour(cm_str *rest) {
    while (rest->size && !cm_is_letter(rest->data[0]))
        *rest = cm_str_skip(*rest, 1);
    *rest = cm_str_skip(*rest, 1);
}

static bool holds_byte(cm_str line, char byte) {
    return line.size && memchr(line.data, byte, line.size);
}

static cm_str cleaned(cm_str line, cm_arena *arena) {
    if (!holds_byte(line, '\x1b') && !holds_byte(line, NO_BREAK_SPACE[0]) &&
        !holds_byte(line, TIMES_SIGN[0]))
        return line;
    char *out = cm_arena_take(arena, line.size);
    size_t size = 0;
    while (line.size) {
        if (cm_str_eat(&line, "\x1b[")) {
            skip_colour(&line);
        } else if (cm_str_eat(&line, NO_BREAK_SPACE)) {
            out[size++] = ' ';
        } else if (size && out[size - 1] == '0' && cm_str_eat(&line, TIMES_SIGN)) {
            out[size++] = 'x';
        } else {
            out[size++] = line.data[0];
            line = cm_str_skip(line, 1);
        }
    }
    return (cm_str){out, size};
}

static bool next_whole_line(cm_str *rest, cm_arena *arena, cm_str *line) {
    *rest = cm_str_trim_start(*rest);
    if (!cm_str_next_line(rest, line))
        return false;
    *line = cm_str_trim(cleaned(cm_str_clip(*line, LONGEST_LINE), arena));
    return true;
}

// Every format searches for its clues, so that would take seconds in the largest texts.
static void skip_middle(cm_str text, cm_str *rest) {
    if (text.size - rest->size < SEARCHED_AT_EACH_END || rest->size <= SEARCHED_AT_EACH_END)
        return;
    *rest = cm_str_skip(*rest, rest->size - SEARCHED_AT_EACH_END);
    cm_str_next_line(rest, &(cm_str){0});
}

bool cm_lines_probe(cm_str text, cm_line_clue clue) {
    CM_SCOPED(cm_arena) arena = {0};
    int total = 0;
    size_t column;
    for (cm_str line, rest = text; total < 2 && next_whole_line(&rest, &arena, &line);
         skip_middle(text, &rest))
        total += line.size >= SHORTEST_CLUE ? clue(line, &column) : 0;
    return total >= 2;
}

cm_lines cm_lines_open(cm_str text, cm_line_clue clue, cm_arena *arena) {
    cm_lines lines = {.rest = text, .from_clue = text, .arena = arena};
    for (cm_str line, rest = text, from = text; next_whole_line(&rest, arena, &line); from = rest) {
        size_t column = 0;
        int rank = line.size >= SHORTEST_CLUE ? clue(line, &column) : 0;
        if (rank > lines.rank) {
            lines.rank = rank;
            lines.from_clue = from;
            lines.prefix = cm_str_trim(cm_str_head(line, column <= LONGEST_PREFIX ? column : 0));
        }
        skip_middle(text, &rest);
    }
    return lines;
}

bool cm_lines_next(cm_lines *lines, cm_str *line) {
    while (next_whole_line(&lines->rest, lines->arena, line))
        if ((*line = cm_line_without_prefix(*line, lines->prefix)).size)
            return true;
    return false;
}

size_t cm_line_find_frame_number(cm_str line, uint64_t *number, cm_str *after) {
    for (size_t at = cm_str_find(line, "#"); at < CM_MIN(line.size, LONGEST_PREFIX); at++) {
        if (line.data[at] != '#' || (at && cm_is_letter(line.data[at - 1])))
            continue;
        cm_str rest = cm_str_skip(line, at + 1);
        if (cm_str_to_decimal(cm_line_take_digits(&rest), number) && rest.size &&
            cm_is_space(rest.data[0])) {
            *after = cm_str_trim(rest);
            return at;
        }
    }
    return line.size;
}
