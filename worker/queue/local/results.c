// The results of all topics lie in one table, so only the first cursor moves.
#include "base/clock.h"
#include "base/log.h"
#include "queue/local/sides.h"
#include "queue/local/tables.h"

enum { MOST_BYTES = 4 << 20 };

typedef struct {
    cm_results results;
    const cm_stop *stop;
    cm_tables reader, remover;
    int64_t read_at_ms;
} results;

static bool read_results(cm_results *side, cm_messages *messages, cm_error *err) {
    results *self = (results *)side;
    if (side->is_drained)
        cm_stop_wait(self->stop, cm_local_pause_ms(cm_clock_ms() - self->read_at_ms));
    cm_result_cursor *cursor = &side->cursors[0];
    if (!cursor->places.count)
        CM_VEC_PUSH(&cursor->places, (cm_result_place){0});
    int64_t *next = &cursor->places.items[0].next;
    sqlite3_stmt *rows = cm_db_query(
        self->reader.db, "SELECT turn, key, time, bytes FROM results WHERE turn >= ? ORDER BY turn",
        CM_INT(*next));
    cm_arena *arena = NULL;
    size_t bytes = 0;
    while (bytes < MOST_BYTES && cm_db_next(self->reader.db, rows)) {
        cm_message message = {.time_ms = cm_db_int(rows, 2),
                              .topic = CM_LOCAL_QUEUE_FILE,
                              .offset = cm_db_int(rows, 0),
                              .is_from_worker = true};
        if (!arena) // The first message owns the memory of all.
            message.handle = arena = cm_alloc(1, sizeof *arena);
        message.key = cm_db_text(rows, 1, arena);
        message.packed = cm_db_text(rows, 3, arena);
        message.value = cm_unpack(message.packed, arena);
        CM_VEC_PUSH(messages, message);
        bytes += message.value.size;
        *next = message.offset + 1;
    }
    if (arena)
        self->read_at_ms = cm_clock_ms();
    side->is_drained = side->has_caught_up = bytes < MOST_BYTES;
    return cm_tables_end(&self->reader, err);
}

static void discard(cm_results *side, cm_messages *messages) {
    (void)side;
    for (size_t i = 0; i < messages->count; i++) {
        if (messages->items[i].handle)
            cm_arena_deinit(messages->items[i].handle);
        free(messages->items[i].handle);
    }
    messages->count = 0;
}

// After a failure they go with the next ones. Until then they only take room.
static void confirm(cm_results *side, const cm_result_cursor cursors[CM_RESULT_TOPICS]) {
    cm_tables *tables = &((results *)side)->remover;
    if (!cursors[0].places.count)
        return;
    cm_tables_begin(tables);
    cm_db_run(tables->db, "DELETE FROM results WHERE turn < ?",
              CM_INT(cursors[0].places.items[0].next));
    cm_error err;
    if (!cm_tables_end(tables, &err))
        cm_log(CM_LOG_WARNING, "counted results were not removed: %s", err.text);
}

static void close_results(cm_results *side) {
    results *self = (results *)side;
    for (size_t i = 0; i < CM_RESULT_TOPICS; i++)
        free(side->cursors[i].places.items);
    cm_tables_deinit(&self->reader);
    cm_tables_deinit(&self->remover);
    free(self);
}

cm_results *cm_local_open_results(cm_queue *queue, int64_t timeout_ms, const cm_stop *stop,
                                  cm_error *err) {
    (void)timeout_ms;
    results *self = cm_alloc(1, sizeof *self);
    self->results = (cm_results){.cursors = {{.queue_id = "local", .topic = "results"},
                                             {.queue_id = "local", .topic = "unused"},
                                             {.queue_id = "local", .topic = "unused"}},
                                 .read = read_results,
                                 .discard = discard,
                                 .confirm = confirm,
                                 .close = close_results};
    self->stop = stop;
    if (cm_tables_init(&self->reader, queue->location, err) &&
        cm_tables_init(&self->remover, queue->location, err))
        return &self->results;
    close_results(&self->results);
    return NULL;
}
