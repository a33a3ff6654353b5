#include "groups/columns/tags.h"

// A program with very many tags must not crowd these out.
static const char *const standard_keys[] = {"environment", "os",   "os.version", "device.model",
                                            "gpu.name",    "arch", "dist"};

enum { FIRST_FREE_COLUMN = CM_COLUMN_FIRST_KEY + CM_COUNT(standard_keys) };

void cm_tag_numbers_deinit(cm_tag_numbers *self) {
    cm_string_map_deinit(&self->columns);
    cm_string_map_deinit(&self->refused_causes);
    for (int i = 0; i < CM_COLUMN_COUNT; i++)
        cm_string_map_deinit(&self->keys[i].numbers);
    *self = (cm_tag_numbers){0};
}

static int standard_column(cm_str key) {
    for (int i = 0; i < (int)CM_COUNT(standard_keys); i++)
        if (cm_str_is(key, standard_keys[i]))
            return CM_COLUMN_FIRST_KEY + i;
    return 0;
}

static int find_column(cm_db *db, cm_str key) {
    return (int)cm_db_run(db, "SELECT id FROM tag_keys WHERE name = ?", CM_TEXT(key));
}

static bool has_refused_keys(cm_db *db) { return cm_db_run(db, "SELECT refuses_keys FROM state"); }

// Once a key was refused, no new one is taken: it could be that one, with its first crashes
// missing.
static int add_column(cm_db *db, cm_str key) {
    int column = standard_column(key);
    if (!column && has_refused_keys(db))
        return 0;
    for (int each = FIRST_FREE_COLUMN; !column && each < CM_COLUMN_COUNT; each++)
        if (!cm_db_run(db, "SELECT 1 FROM tag_keys WHERE id = ?", CM_INT(each)))
            column = each;
    if (column)
        cm_db_run(db, "INSERT INTO tag_keys VALUES(?, ?)", CM_INT(column), CM_TEXT(key));
    else
        cm_db_run(db, "UPDATE state SET refuses_keys = 1");
    return column;
}

static bool has_number(cm_db *db, int column, int number) {
    return cm_db_run(db, "SELECT 1 FROM tag_values WHERE col = ? AND number = ?", CM_INT(column),
                     CM_INT(number));
}

static uint16_t find_number(cm_db *db, int column, cm_str value) {
    return (uint16_t)cm_db_run(db, "SELECT number FROM tag_values WHERE col = ? AND value = ?",
                               CM_INT(column), CM_TEXT(value));
}

// For the same reason, a key that has crashes with another value takes no new one. No filter relies
// on the causes.
static uint16_t add_number(cm_tag_numbers *self, cm_db *db, int column, cm_str value) {
    __auto_type key = &self->keys[column];
    if (!key->is_loaded) {
        key->is_loaded = true;
        key->is_full = column != CM_COLUMN_CAUSE && has_number(db, column, CM_OTHER_VALUE);
        int64_t highest =
            cm_db_run(db, "SELECT max(number) FROM tag_values WHERE col = ? AND number <= ?",
                      CM_INT(column), CM_INT(CM_MOST_TAG_VALUES));
        key->last_tried = highest < CM_MOST_TAG_VALUES ? (uint16_t)highest : 0;
    }
    while (!key->is_full) {
        key->is_full = ++key->last_tried > CM_MOST_TAG_VALUES;
        if (!key->is_full && !has_number(db, column, key->last_tried)) {
            cm_db_run(db, "INSERT INTO tag_values VALUES(?, ?, ?, 0)", CM_INT(column),
                      CM_INT(key->last_tried), CM_TEXT(value));
            return key->last_tried;
        }
    }
    return CM_OTHER_VALUE;
}

static cm_tag_number number_of(cm_tag_numbers *self, cm_db *db, int column, cm_str value,
                               int *room) {
    cm_string_map *known = &self->keys[column].numbers;
    uint16_t number = (uint16_t)cm_string_map_get(known, value);
    if (number)
        return (cm_tag_number){column, number};
    number = find_number(db, column, value);
    if (!number && *room > 0) {
        --*room;
        number = add_number(self, db, column, value);
    }
    if (number && number != CM_OTHER_VALUE)
        *cm_string_map_at(known, value) = number;
    return (cm_tag_number){column, number ? number : CM_OTHER_VALUE};
}

cm_tag_number cm_tag_numbers_add(cm_tag_numbers *self, cm_db *db, cm_tag tag,
                                 const bool *is_taken) {
    cm_str key = cm_str_clip(tag.key, CM_LONGEST_TAG);
    if (!key.size || !tag.value.size)
        return (cm_tag_number){0};
    int column = (int)cm_string_map_get(&self->columns, key);
    if (!column) {
        column = find_column(db, key);
        column = column ? column : add_column(db, key);
        if (!column)
            return (cm_tag_number){0};
        *cm_string_map_at(&self->columns, key) = (uint32_t)column;
    }
    if (is_taken[column])
        return (cm_tag_number){0};
    return number_of(self, db, column, cm_str_clip(tag.value, CM_LONGEST_TAG), &(int){1});
}

cm_tag_number cm_tag_numbers_add_cause(cm_tag_numbers *self, cm_db *db, cm_str cause, int *room) {
    enum { MOST_REFUSED = 20000 };
    int for_a_repeat = cm_string_map_get(&self->refused_causes, cause) > 0;
    cm_tag_number number =
        number_of(self, db, CM_COLUMN_CAUSE, cause, for_a_repeat ? &for_a_repeat : room);
    if (number.number != CM_OTHER_VALUE)
        return number;
    if (++self->refused_count % MOST_REFUSED == 0)
        cm_string_map_clear(&self->refused_causes);
    *cm_string_map_at(&self->refused_causes, cause) = 1;
    return number;
}

bool cm_tag_find(cm_db *db, cm_tag tag, cm_tag_number *found, cm_error *err) {
    cm_str key = cm_str_clip(tag.key, CM_LONGEST_TAG);
    int column = find_column(db, key);
    *found = (cm_tag_number){
        column, column ? find_number(db, column, cm_str_clip(tag.value, CM_LONGEST_TAG)) : 0};
    if (!column && !standard_column(key) && has_refused_keys(db))
        return cm_fail(
            err, CM_USAGE,
            "the tag '%.*s' cannot be filtered by: crashes have had more than %d different keys",
            CM_STR_ARG(key), CM_COLUMN_COUNT - CM_COLUMN_FIRST_KEY);
    if (column && !found->number && has_number(db, column, CM_OTHER_VALUE))
        return cm_fail(
            err, CM_USAGE,
            "the tag '%.*s' has more than %d values, and only the first ones can be filtered by",
            CM_STR_ARG(key), CM_MOST_TAG_VALUES);
    return true;
}

static bool is_in_word(char c) { return cm_is_letter(c) || cm_is_digit(c) || c == '_'; }

// "7", "0x1f" and "250ms" are numbers, and so is "a3f09b". "utf8" is a word.
static bool is_number(cm_str word) {
    bool has_digit = false, is_hex = true;
    for (size_t i = 0; i < word.size; i++) {
        has_digit |= cm_is_digit(word.data[i]);
        is_hex &= cm_hex_value(word.data[i]) >= 0;
    }
    return cm_is_digit(word.data[0]) || (has_digit && is_hex && word.size >= 4);
}

void cm_message_add_pattern(cm_buf *out, cm_str message) {
    enum { LONGEST = 400 };
    for (cm_str rest = cm_str_trim(cm_str_clip(message, LONGEST)); rest.size;) {
        cm_str word = {rest.data, 0};
        while (word.size < rest.size && is_in_word(rest.data[word.size]))
            word.size++;
        if (word.size) {
            cm_buf_add_str(out, is_number(word) ? cm_str_of("#") : word);
            rest = cm_str_skip(rest, word.size);
        } else if (cm_is_space(rest.data[0])) {
            cm_buf_add_char(out, ' ');
            rest = cm_str_trim_start(rest);
        } else {
            cm_buf_add_char(out, rest.data[0]);
            rest = cm_str_skip(rest, 1);
        }
    }
}
