// The local queue's tables, and a connection to them. It is for one thread at a time.
#pragma once

#include "db/db.h"
#include "db/packed.h"
#include "queue/queue.h"

/** All zero is closed. */
typedef struct {
    cm_db *db;
    int lock_fd;
} cm_tables;

bool cm_tables_init(cm_tables *tables, const char *folder, cm_error *err);
void cm_tables_deinit(cm_tables *tables);

/** Waits for the other writers. */
void cm_tables_begin(cm_tables *tables);
/** Ends a transaction, or any reading. After a failure nothing was written, and the connection can
 *  be used again. */
bool cm_tables_end(cm_tables *tables, cm_error *err);

/** A query's start, for cm_tables_report. */
#define CM_SELECT_REPORTS                                                                          \
    "SELECT turn, key, time, images, rules, user_key, user, signature, failure,"                   \
    " (SELECT bytes FROM bodies WHERE id = body) FROM reports"
/** Its offset is its turn. */
cm_kept_report cm_tables_report(sqlite3_stmt *row, cm_arena *arena);

enum { CM_LOCAL_BATCH_BYTES = 8 << 20 };

int64_t cm_tables_next_turn(cm_tables *tables);
/** Moves a report to the end of a topic, and returns its new turn. Returns 0 if it has moved or
 *  gone already. */
int64_t cm_tables_move(cm_tables *tables, int64_t turn, cm_topic topic);

/** Outputs on their way to the tables. An input's outputs follow each other. All zero is empty. */
typedef struct {
    cm_outputs outputs;
    CM_VEC(cm_buf) results; // For each output, its packed result, if it is one.
} cm_settled;

/** Borrows the output. Call it outside a transaction, because it compresses. */
void cm_settled_add(cm_settled *settled, cm_output *output);
void cm_settled_deinit(cm_settled *settled);
/** Moves the inputs and adds their results, in one transaction. An input that has moved or gone
 *  since it was read gets no result. */
bool cm_tables_settle(cm_tables *tables, const cm_settled *settled, cm_error *err);

// The numbers of cm_topic are stored. A report whose last result is final stands on the grouped
// one.
#define CM_SQL_RAW "0"
#define CM_SQL_DONE "1"
#define CM_SQL_REJECTED "3"
#define CM_SQL_PENDING "4"
#define CM_SQL_WAITING "5"
_Static_assert(CM_TOPIC_RAW == 0 && CM_TOPIC_GROUPED == 1 && CM_TOPIC_REJECTED == 3 &&
                   CM_TOPIC_PENDING == 4 && CM_TOPIC_WAITING == 5,
               "stored numbers");
/** The turn of the oldest result that has not been counted, or a larger one than any. */
#define CM_SQL_UNCOUNTED "(SELECT ifnull(min(turn), 1 << 62) FROM results)"
