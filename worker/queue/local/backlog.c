#include "queue/local/sides.h"
#include "queue/local/tables.h"

typedef struct {
    cm_backlog backlog;
    const cm_stop *stop;
    cm_tables tables;
    int64_t given;   // The last pending turn that the sink has taken.
    int64_t rewound; // Up to this turn, only those are due that wait for one of the images.
    cm_string_set images;
} backlog;

static bool is_due(const backlog *self, int64_t turn, cm_str images) {
    if (turn > self->rewound || !images.size)
        return true;
    while (images.size)
        if (cm_string_set_find(&self->images, cm_str_next_word(&images), &(uint32_t){0}))
            return true;
    return false;
}

// Reads the next batch after `turn`, and moves that past what it has looked at.
static size_t read_batch(backlog *self, cm_topic topic, int64_t *turn, int64_t last,
                         cm_kept_report *due, cm_arena *arena) {
    cm_db *db = self->tables.db;
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT turn, images FROM reports WHERE topic = ? AND turn > ? AND turn <= ? ORDER BY turn",
        CM_INT(topic), CM_INT(*turn), CM_INT(last));
    size_t count = 0, bytes = 0;
    while (count < CM_BATCH_MESSAGES && bytes < CM_LOCAL_BATCH_BYTES && cm_db_next(db, rows)) {
        *turn = cm_db_int(rows, 0);
        if (topic == CM_TOPIC_PENDING && !is_due(self, *turn, cm_db_bytes(rows, 1)))
            continue;
        sqlite3_stmt *row = cm_db_query(db, CM_SELECT_REPORTS " WHERE turn = ?", CM_INT(*turn));
        if (!cm_db_next(db, row))
            break;
        due[count] = cm_tables_report(row, arena);
        bytes += due[count++].message.value.size;
    }
    return count;
}

// What the sink puts back on the topic is left for the next reading.
static bool give(backlog *self, cm_topic topic, int64_t *given, cm_kept_report_sink *sink,
                 void *context, cm_error *err) {
    int64_t last = cm_db_run(self->tables.db, "SELECT turn FROM last_turn");
    for (size_t count = 1; count && !cm_stop_is_requested(self->stop);) {
        CM_SCOPED(cm_arena) arena = {0};
        cm_kept_report due[CM_BATCH_MESSAGES];
        int64_t turn = *given;
        count = read_batch(self, topic, &turn, last, due, &arena);
        if (!cm_tables_end(&self->tables, err) || (count && !sink(due, count, context, err)))
            return false;
        *given = turn;
    }
    return true;
}

static bool read_pending(cm_backlog *side, cm_kept_report_sink *sink, void *context,
                         cm_error *err) {
    backlog *self = (backlog *)side;
    return give(self, CM_TOPIC_PENDING, &self->given, sink, context, err);
}

static bool read_rejected(cm_backlog *side, cm_kept_report_sink *sink, void *context,
                          cm_error *err) {
    return give((backlog *)side, CM_TOPIC_REJECTED, &(int64_t){0}, sink, context, err);
}

// If the last rewinding has not been read to its end, its images still count.
static void rewind_pending(cm_backlog *side, const cm_string_set *images) {
    backlog *self = (backlog *)side;
    if (self->given >= self->rewound)
        cm_string_set_clear(&self->images);
    for (uint32_t i = 1; images && i < cm_string_set_count(images); i++)
        cm_string_set_add(&self->images, cm_string_set_get(images, i));
    self->rewound = images ? CM_MAX(self->rewound, self->given) : 0;
    self->given = 0;
}

static size_t result_limit(cm_backlog *side) {
    (void)side;
    return SIZE_MAX;
}

static bool settle(cm_backlog *side, const cm_outputs *outputs, cm_error *err) {
    CM_SCOPED(cm_settled) settled = {0};
    for (size_t i = 0; i < outputs->count; i++)
        cm_settled_add(&settled, outputs->items[i]);
    return cm_tables_settle(&((backlog *)side)->tables, &settled, err);
}

static void close_backlog(cm_backlog *side) {
    backlog *self = (backlog *)side;
    cm_tables_deinit(&self->tables);
    cm_string_set_deinit(&self->images);
    free(self);
}

cm_backlog *cm_local_open_backlog(cm_queue *queue, const cm_backlog_config *config,
                                  const cm_stop *stop, cm_error *err) {
    (void)config;
    backlog *self = cm_alloc(1, sizeof *self);
    self->backlog = (cm_backlog){.read_pending = read_pending,
                                 .rewind = rewind_pending,
                                 .read_rejected = read_rejected,
                                 .result_limit = result_limit,
                                 .settle = settle,
                                 .close = close_backlog};
    self->stop = stop;
    if (cm_tables_init(&self->tables, queue->location, err))
        return &self->backlog;
    close_backlog(&self->backlog);
    return NULL;
}
