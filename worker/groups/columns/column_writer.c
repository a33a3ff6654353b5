#include "groups/columns/column_writer.h"

enum { NUMBERS = CM_OTHER_VALUE + 1 };

void cm_column_writer_deinit(cm_column_writer *self) {
    for (int i = 0; i < CM_COLUMN_COUNT; i++) {
        free(self->columns[i]);
        free(self->tag_counts[i]);
    }
    free(self->changes.items);
}

static cm_column *column_of(cm_column_writer *self, int column, int64_t block) {
    if (!self->columns[column]) {
        self->columns[column] = cm_alloc(1, sizeof(cm_column));
        cm_column_read(self->db, column, block, self->columns[column]);
    }
    return self->columns[column];
}

static void count_tag(cm_column_writer *self, int column, uint16_t number, int by) {
    if (!self->tag_counts[column])
        self->tag_counts[column] = cm_alloc(NUMBERS, sizeof(int32_t));
    self->tag_counts[column][number] += by;
}

static void write_bounds(cm_column_writer *self, int64_t block) {
    const uint32_t *variants = column_of(self, CM_COLUMN_VARIANT, block)->numbers;
    const uint32_t *times = column_of(self, CM_COLUMN_TIME, block)->numbers;
    const uint32_t *releases = column_of(self, CM_COLUMN_RELEASE, block)->numbers;
    uint32_t first_time = UINT32_MAX, last_time = 0, first_release = UINT32_MAX, last_release = 0;
    for (size_t i = 0; i < CM_BLOCK_SLOTS; i++) {
        if (!variants[i])
            continue;
        first_time = CM_MIN(first_time, le32toh(times[i]));
        last_time = CM_MAX(last_time, le32toh(times[i]));
        first_release = CM_MIN(first_release, le32toh(releases[i]));
        last_release = CM_MAX(last_release, le32toh(releases[i]));
    }
    if (first_time > last_time)
        cm_db_run(self->db, "DELETE FROM blocks WHERE id = ?", CM_INT(block));
    else
        cm_db_run(self->db, "INSERT OR REPLACE INTO blocks VALUES(?, ?, ?, ?, ?)", CM_INT(block),
                  CM_INT(first_time), CM_INT(last_time), CM_INT(first_release),
                  CM_INT(last_release));
}

// The zeros at a column's end are left out.
static void write_block(cm_column_writer *self, int64_t block) {
    write_bounds(self, block);
    for (int i = 0; i < CM_COLUMN_COUNT; i++) {
        cm_str bytes = {(const char *)self->columns[i],
                        self->columns[i] ? CM_BLOCK_SLOTS * cm_column_width(i) : 0};
        while (bytes.size && !bytes.data[bytes.size - 1])
            bytes.size--;
        if (bytes.size)
            cm_db_run(self->db, "INSERT OR REPLACE INTO columns VALUES(?, ?)",
                      cm_column_key(i, block), CM_BLOB(bytes));
        else if (bytes.data)
            cm_db_run(self->db, "DELETE FROM columns WHERE id = ?", cm_column_key(i, block));
        free(self->columns[i]);
        self->columns[i] = NULL;
    }
}

int64_t cm_column_writer_add(cm_column_writer *self, const cm_slot_values *values) {
    if (!self->next_slot)
        self->next_slot = cm_db_run(self->db, "SELECT next_slot FROM state");
    int64_t slot = self->next_slot++, block = slot / CM_BLOCK_SLOTS, at = slot % CM_BLOCK_SLOTS;
    column_of(self, CM_COLUMN_USER, block)->users[at] = htole64((uint64_t)values->user);
    column_of(self, CM_COLUMN_VARIANT, block)->numbers[at] = htole32((uint32_t)values->variant);
    column_of(self, CM_COLUMN_TIME, block)->numbers[at] = htole32((uint32_t)values->time);
    column_of(self, CM_COLUMN_RELEASE, block)->numbers[at] = htole32((uint32_t)values->release);
    for (const cm_tag_number *tag = values->tags; tag != values->tags + values->tag_count; tag++) {
        column_of(self, tag->column, block)->tags[at] = htole16(tag->number);
        count_tag(self, tag->column, tag->number, 1);
    }
    if (at == CM_BLOCK_SLOTS - 1)
        write_block(self, block);
    return slot;
}

void cm_column_writer_erase(cm_column_writer *self, int64_t slot) {
    CM_VEC_PUSH(&self->changes, (cm_slot_change){slot, 0});
}

void cm_column_writer_set_user(cm_column_writer *self, int64_t slot, int64_t user) {
    CM_VEC_PUSH(&self->changes, (cm_slot_change){slot, user});
}

static void apply(cm_column_writer *self, const cm_slot_change *change, const bool *is_in_use) {
    int64_t block = change->slot / CM_BLOCK_SLOTS, at = change->slot % CM_BLOCK_SLOTS;
    column_of(self, CM_COLUMN_USER, block)->users[at] = htole64((uint64_t)change->user);
    if (change->user)
        return;
    for (int i = CM_COLUMN_VARIANT; i < CM_COLUMN_CAUSE; i++)
        column_of(self, i, block)->numbers[at] = 0;
    for (int i = CM_COLUMN_CAUSE; i < CM_COLUMN_COUNT; i++) {
        uint16_t *tag = is_in_use[i] ? &column_of(self, i, block)->tags[at] : NULL;
        if (tag && *tag) {
            count_tag(self, i, le16toh(*tag), -1);
            *tag = 0;
        }
    }
}

// A slot is emptied last.
static int by_slot(const void *left, const void *right) {
    const cm_slot_change *a = left, *b = right;
    return a->slot != b->slot ? CM_COMPARE(a->slot, b->slot) : !a->user - !b->user;
}

static void apply_changes(cm_column_writer *self) {
    bool is_in_use[CM_COLUMN_COUNT] = {[CM_COLUMN_CAUSE] = true};
    sqlite3_stmt *rows = cm_db_query(self->db, "SELECT id FROM tag_keys");
    while (cm_db_next(self->db, rows))
        is_in_use[(uint64_t)cm_db_int(rows, 0) % CM_COLUMN_COUNT] = true;
    CM_VEC_SORT(&self->changes, by_slot);
    const cm_slot_change *changes = self->changes.items;
    for (size_t i = 0, count = self->changes.count; i < count; i++) {
        int64_t block = changes[i].slot / CM_BLOCK_SLOTS;
        apply(self, &changes[i], is_in_use);
        if (i + 1 == count || changes[i + 1].slot / CM_BLOCK_SLOTS != block)
            write_block(self, block);
    }
}

static void write_tag_counts(cm_column_writer *self, int column) {
    for (int number = 0; number < NUMBERS; number++)
        if (self->tag_counts[column][number])
            cm_db_run(self->db,
                      "INSERT INTO tag_values VALUES(?1, ?2, NULL, ?3) ON CONFLICT DO UPDATE SET "
                      "count = count + ?3",
                      CM_INT(column), CM_INT(number), CM_INT(self->tag_counts[column][number]));
    free(self->tag_counts[column]);
    self->tag_counts[column] = NULL;
}

void cm_column_writer_flush(cm_column_writer *self) {
    if (self->columns[CM_COLUMN_VARIANT])
        write_block(self, self->next_slot / CM_BLOCK_SLOTS);
    if (self->next_slot)
        cm_db_run(self->db, "UPDATE state SET next_slot = ?", CM_INT(self->next_slot));
    self->next_slot = 0;
    if (self->changes.count)
        apply_changes(self);
    for (int i = 0; i < CM_COLUMN_COUNT; i++)
        if (self->tag_counts[i])
            write_tag_counts(self, i);
    if (self->changes.count) {
        cm_db_run(self->db, "DELETE FROM tag_values WHERE count = 0");
        cm_db_run(
            self->db,
            "DELETE FROM tag_keys WHERE NOT EXISTS (SELECT 1 FROM tag_values WHERE col = id)");
    }
    self->changes.count = 0;
}
