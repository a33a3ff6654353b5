#include "groups/query/search.h"

#include "groups/query/crash.h"

enum { MOST_WORDS = 32 };

static bool is_number(cm_str word) {
    word = cm_str_trim_end(word, ":,.)]");
    while (word.size && cm_is_one_of(word.data[0], "#(["))
        word = cm_str_skip(word, 1);
    return cm_str_to_decimal(word, &(uint64_t){0}) ||
           (cm_str_starts(word, "0x") && cm_str_to_hex(word, &(uint64_t){0}));
}

// A row of a stack has a number, an address and some small words that no other crash's has.
static bool is_filler(cm_str word) {
    return is_number(word) || cm_str_is(word, "in") || cm_str_is(word, "at") ||
           cm_str_is(word, "from") || cm_str_is(word, "()");
}

static void read_words(cm_search *search, cm_str text, cm_arena *arena) {
    CM_SCOPED(cm_buf) lower = {0};
    cm_buf_add_lower(&lower, text);
    text = cm_str_trim(cm_arena_copy(arena, cm_buf_str(&lower)));
    for (int keeps_all = 0; keeps_all < 2 && !search->words.count; keeps_all++) {
        for (cm_str rest = text; rest.size && search->words.count < MOST_WORDS;) {
            cm_str word = cm_str_next_word(&rest);
            if (keeps_all || !is_filler(word))
                CM_ROWS_PUSH(arena, &search->words, cm_arena_copy(arena, word));
        }
    }
}

static cm_str lowered(cm_str text, cm_buf *scratch) {
    scratch->size = 0;
    char *out = cm_buf_room(scratch, text.size);
    for (size_t i = 0; i < text.size; i++)
        out[i] = cm_lower(text.data[i]);
    return (cm_str){out, text.size};
}

static size_t count_words_in(const cm_search *search, cm_str lower, bool stops_early) {
    size_t count = 0;
    for (size_t i = 0; i < search->words.count && (count == i || !stops_early); i++)
        count += cm_str_holds(lower, search->words.items[i].data);
    return count;
}

static void search_texts(cm_search *search, const cm_selection *selection,
                         const cm_wanted *wanted) {
    CM_SCOPED(cm_buf) scratch = {0};
    sqlite3_stmt *rows = cm_db_query(
        selection->db, "SELECT variant, text FROM search WHERE variant < ?", CM_INT(wanted->count));
    while (cm_db_next(selection->db, rows)) {
        int64_t variant = cm_db_int(rows, 0);
        if (wanted->numbers[variant])
            search->is_found[variant] =
                count_words_in(search, lowered(cm_db_bytes(rows, 1), &scratch), true) ==
                search->words.count;
    }
}

// Every crash has its cause in a column, so a message is found even if no sample has it.
static void search_causes(cm_search *search, const cm_selection *selection,
                          const cm_wanted *wanted) {
    CM_SCOPED(cm_buf) scratch = {0};
    cm_search patterns = {0};
    cm_message_add_pattern(&scratch, selection->filter.words);
    read_words(&patterns, cm_buf_str(&scratch), selection->arena);
    if (!strpbrk(cm_buf_cstr(&scratch), "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") &&
        cm_str_holds(cm_buf_str(&scratch), "#"))
        return; // A number alone would match every other.
    cm_str *found = NULL;
    sqlite3_stmt *rows =
        cm_db_query(selection->db, "SELECT number, value FROM tag_values WHERE col = ?",
                    CM_INT(CM_COLUMN_CAUSE));
    while (cm_db_next(selection->db, rows)) {
        if (count_words_in(&patterns, lowered(cm_db_bytes(rows, 1), &scratch), true) <
            patterns.words.count)
            continue;
        found = found ? found : CM_ARENA_NEW(selection->arena, cm_str, CM_OTHER_VALUE + 1);
        found[(uint16_t)cm_db_int(rows, 0)] = cm_db_text(rows, 1, selection->arena);
    }
    CM_SCOPED(cm_scan) scan = {selection->db, selection->by, .wanted = *wanted};
    while (found && cm_scan_next(&scan)) {
        const cm_column *causes = cm_scan_column(&scan, CM_COLUMN_CAUSE);
        for (size_t i = 0; i < scan.count; i++) {
            const cm_str *cause = &found[cm_scan_tag(&scan, causes, i)];
            if (!cause->size)
                continue;
            search->is_found[scan.numbers[i]] = true;
            search->matches[scan.numbers[i]] = *cause;
            wanted->numbers[scan.numbers[i]] = 0;
        }
    }
}

static uint32_t row_of(const cm_selection *selection, uint32_t variant) {
    return selection->filter.folds ? selection->entries[variant].family
                                   : selection->entries[variant].signature;
}

// A row is found if one of its variants is, and then has all of its crashes.
static void keep_found(cm_selection *selection, const cm_search *search) {
    bool *is_kept = CM_ARENA_NEW(selection->arena, bool, selection->entry_count);
    const uint32_t *variants = selection->variants.items;
    for (size_t i = 0; i < selection->variants.count; i++)
        is_kept[row_of(selection, variants[i])] |= search->is_found[variants[i]];
    is_kept[0] = false;
    for (size_t i = 0; i < selection->variants.count; i++)
        is_kept[variants[i]] =
            search->is_found[variants[i]] || is_kept[row_of(selection, variants[i])];
    cm_selection_keep(selection, is_kept);
}

cm_search cm_search_narrow(cm_selection *selection) {
    if (!selection->filter.words.size)
        return (cm_search){0};
    cm_search search = {.matches = CM_ARENA_NEW(selection->arena, cm_str, selection->entry_count),
                        .is_found = CM_ARENA_NEW(selection->arena, bool, selection->entry_count)};
    read_words(&search, selection->filter.words, selection->arena);
    cm_wanted wanted = cm_selection_wanted(selection);
    search_texts(&search, selection, &wanted);
    for (size_t i = 0; i < wanted.count; i++)
        wanted.numbers[i] *= !search.is_found[i];
    search_causes(&search, selection, &wanted);
    cm_crash_place crash = cm_crash_find(selection->db, selection->filter.project,
                                         selection->filter.words, selection->arena);
    if (crash.key && (size_t)crash.variant < selection->entry_count) {
        search.is_found[crash.variant] = true;
        search.matches[crash.variant] = crash.id;
    }
    keep_found(selection, &search);
    return search;
}

cm_str cm_search_match(const cm_search *search, const cm_selection *selection, uint32_t group) {
    uint32_t variant = cm_selection_next(selection, group, 0);
    while (variant && !search->is_found[variant])
        variant = cm_selection_next(selection, group, variant);
    cm_str text = search->matches[variant], best = {0};
    if (!text.size)
        text =
            cm_db_first_text(selection->db,
                             cm_db_query(selection->db, "SELECT text FROM search WHERE variant = ?",
                                         CM_INT(variant)),
                             selection->arena);
    CM_SCOPED(cm_buf) scratch = {0};
    size_t most = 0;
    for (cm_str line; cm_str_next_line(&text, &line);) {
        size_t count = count_words_in(search, lowered(line, &scratch), false);
        best = count > most || (!most && line.size) ? line : best;
        most = CM_MAX(most, count);
    }
    return best;
}
