#include "report/text/prefix.h"

#include "base/memory.h"
#include "base/pasted.h"
#include "report/text/row.h"

enum { LONGEST_LINE = 32 * 1024, LONGEST_WRITER_PREFIX = 128 };

cm_str cm_text_as_printed(cm_str text, cm_arena *arena) {
    // Blogs print "0x1" with a times sign.
    static const char *const typeset[][2] = {{"0×", "0x"}, {"‘", "'"}, {"’", "'"},  {"“", "\""},
                                             {"”", "\""},  {"–", "-"}, {"—", "--"}, {"…", "..."}};
    if (cm_pasted_mark(text))
        text = cm_pasted_clean(text, arena);
    if (!cm_str_holds_any(text, CM_TEXTS("\xe2\x80", "×")))
        return text;
    char *out = cm_arena_take(arena, text.size), *end = out;
    while (text.size) {
        size_t i = 0;
        while (i < CM_COUNT(typeset) &&
               !(text.data[0] == typeset[i][0][0] && cm_str_eat(&text, typeset[i][0])))
            i++;
        if (i < CM_COUNT(typeset)) {
            end = mempcpy(end, typeset[i][1], strlen(typeset[i][1]));
        } else {
            *end++ = text.data[0];
            text = cm_str_skip(text, 1);
        }
    }
    return (cm_str){out, (size_t)(end - out)};
}

bool cm_take_line(cm_str *rest, cm_str *line) {
    *rest = cm_str_trim_start(*rest);
    if (!cm_str_next_line(rest, line))
        return false;
    *line = cm_str_trim(cm_str_clip(*line, LONGEST_LINE));
    return true;
}

// A run of letters and digits, or one other character.
static cm_str take_token(cm_str *rest, bool *has_digit) {
    *rest = cm_str_trim_start(*rest);
    size_t size = 0;
    *has_digit = false;
    for (; size < rest->size && (cm_is_digit(rest->data[size]) || cm_is_letter(rest->data[size]));
         size++)
        *has_digit |= cm_is_digit(rest->data[size]);
    cm_str token = cm_str_head(*rest, CM_MAX(size, 1));
    *rest = cm_str_skip(*rest, token.size);
    return token;
}

// Times, process ids and levels differ from line to line, and the punctuation stays.
cm_str cm_line_without_prefix(cm_str line, cm_str prefix) {
    bool is_a_log = false, words_differ = false;
    cm_str rest = line;
    while (prefix.size) {
        bool wants_digit, has_digit;
        cm_str wanted = take_token(&prefix, &wants_digit), found = take_token(&rest, &has_digit);
        is_a_log |= wants_digit || cm_str_is(wanted, "/") || cm_str_is(wanted, "[");
        if (cm_str_equal(wanted, found) || (wants_digit && has_digit))
            continue;
        if (!found.size || !cm_is_letter(wanted.data[0]) || !cm_is_letter(found.data[0]))
            return line;
        words_differ = true;
    }
    return words_differ && !is_a_log ? line : cm_str_trim_start(rest);
}

static bool is_number(cm_str text) { return cm_line_take_digits(&text).size && !text.size; }

// The number that stands right before the first `mark`, and after `opening`.
static cm_str number_before(cm_str head, char opening, const char *mark) {
    size_t end = cm_str_find(head, mark), start = end;
    while (start && (cm_is_digit(head.data[start - 1]) || head.data[start - 1] == ' '))
        start--;
    bool is_found = end < head.size && start && head.data[start - 1] == opening;
    return is_found ? cm_str_trim(cm_str_slice(head, start, end - start)) : (cm_str){0};
}

// "12-30 10:00:01.120  812  815 F DEBUG", or Android Studio's "… 812-815".
static cm_str logcat_writer(cm_str head) {
    cm_str date = cm_str_next_word(&head), time = cm_str_next_word(&head);
    if (!cm_str_holds(date, "-") || !cm_str_holds(time, ":") || !cm_is_digit(time.data[0]))
        return (cm_str){0};
    if (cm_str_starts_any(head, CM_TEXTS("+", "-"))) // A time zone.
        cm_str_next_word(&head);
    cm_str first = cm_str_next_word(&head), pid = cm_line_take_digits(&first);
    if (cm_str_eat(&first, "-") && cm_line_take_digits(&first).size)
        return pid;
    return !first.size && is_number(cm_str_next_word(&head)) ? pid : (cm_str){0};
}

cm_str cm_line_writer(cm_str line) {
    cm_str head = cm_str_head(line, LONGEST_WRITER_PREFIX), rest = head;
    cm_str word = cm_str_next_word(&rest);
    if (cm_str_starts(word, "==") && cm_str_ends(word, "==") &&
        is_number(cm_str_slice(word, 2, word.size - 4))) // Valgrind's.
        return word;
    if (cm_str_is(cm_str_next_word(&rest), "|") && word.size &&
        cm_is_letter(word.data[0])) // Compose's.
        return word;
    if (cm_str_holds(head, "IAOQ[")) // A register of PA-RISC, and no process.
        return (cm_str){0};
    cm_str writer = cm_str_or(logcat_writer(head), number_before(head, '[', "]: "));
    return cm_str_starts(cm_str_skip(word, 1), "/") || cm_str_holds(head, " F/")
               ? cm_str_or(writer, number_before(head, '(', "): "))
               : writer;
}
