// A Bloom filter that keeps each key's bits in one word. Keys are hashes already.
#include "groups/ingest/key_filter.h"

enum {
    KEYS_IN_A_WORD = 6,
    MOST_ROWS = 64 << 20, // A filter for more would take too much memory.
    SPARE_ROOM = 1 << 21,
    ROWS_READ_FOR_A_SEARCH = 16, // In about the same time.
    FEWEST_SEARCHES = 256,
};

void cm_key_filter_deinit(cm_key_filter *filter) {
    free(filter->words);
    *filter = (cm_key_filter){0};
}

static uint64_t *word_of(const cm_key_filter *filter, int64_t key) {
    return &filter->words[(uint64_t)(uint32_t)(key >> 30) * filter->word_count >> 32];
}

static uint64_t bits_of(int64_t key) {
    uint64_t bits = 0;
    for (int shift = 0; shift < 24; shift += 6)
        bits |= UINT64_C(1) << (key >> shift & 63);
    return bits;
}

bool cm_key_filter_is_due(cm_key_filter *filter, cm_db *db) {
    if (filter->words || ++filter->searches < FEWEST_SEARCHES)
        return false;
    if (!filter->rows_plus_one)
        filter->rows_plus_one =
            cm_db_run(db, "SELECT sum(count) FROM groups WHERE type = 'variant' AND count > 0") + 1;
    return filter->rows_plus_one <= CM_MIN(filter->searches * ROWS_READ_FOR_A_SEARCH, MOST_ROWS);
}

void cm_key_filter_fill(cm_key_filter *filter, cm_db *db) {
    int64_t room = cm_db_run(db, "SELECT count(*) FROM crashes") * 3 / 2 + SPARE_ROOM;
    size_t word_count = (size_t)room / KEYS_IN_A_WORD;
    *filter = (cm_key_filter){cm_alloc(word_count, sizeof(uint64_t)), word_count, .room = room};
    sqlite3_stmt *rows = cm_db_query(db, "SELECT key FROM crashes");
    while (cm_db_next(db, rows))
        cm_key_filter_add(filter, cm_db_int(rows, 0));
}

void cm_key_filter_add(cm_key_filter *filter, int64_t key) {
    if (filter->words && filter->room-- > 0)
        *word_of(filter, key) |= bits_of(key);
    else if (filter->words)
        cm_key_filter_deinit(filter);
}

bool cm_key_filter_may_hold(const cm_key_filter *filter, int64_t key) {
    return !filter->words || (*word_of(filter, key) & bits_of(key)) == bits_of(key);
}
