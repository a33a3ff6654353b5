#include "queue/local/tables.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "queue/local/local.h"
#include "queue/routing.h"

static const char *const steps[] = {
    "CREATE TABLE bodies(id INTEGER PRIMARY KEY, bytes BLOB);"

    // A report gets a new `turn` whenever it moves, so a reader needs only the last that it saw.
    // `time` is that of its arrival, in milliseconds. The rest is what cm_output says of it.
    "CREATE TABLE reports(turn INTEGER PRIMARY KEY, topic INTEGER, body INTEGER,"
    " key BLOB, time INTEGER, user TEXT, signature TEXT, failure TEXT, images TEXT, rules TEXT,"
    " user_key TEXT, error_code TEXT, error_message TEXT);"
    "CREATE INDEX reports_by_topic ON reports(topic, turn, time);"
    // In the order in which room.c may remove them: one with a signature at any age.
    "CREATE INDEX waiting_reports ON reports((signature = '') * time, turn)"
    " WHERE topic IN (" CM_SQL_REJECTED ", " CM_SQL_PENDING ");"
    "CREATE TRIGGER drop_body AFTER DELETE ON reports"
    " BEGIN DELETE FROM bodies WHERE id = old.body; END;"

    // A result has the turn that its report got with it.
    "CREATE TABLE results(turn INTEGER PRIMARY KEY, key BLOB, time INTEGER, user TEXT, bytes BLOB);"
    "CREATE TABLE last_turn(turn INTEGER); INSERT INTO last_turn VALUES(0);",
};
static const cm_db_schema schema = {0x636d7175, CM_COUNT(steps), steps, NULL};

// Raw reports hold personal data, and SQLite would make the file readable to all. It is made under
// another name, because closing it would drop the locks of this process's other connections.
static void make_private(const char *path) {
    char *draft = cm_format("%s.XXXXXX", path);
    int fd = access(path, F_OK) == 0 ? -1 : mkostemp(draft, O_CLOEXEC);
    if (fd >= 0) {
        close(fd);
        renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE);
        unlink(draft);
    }
    free(draft);
}

bool cm_tables_init(cm_tables *tables, const char *folder, cm_error *err) {
    CM_SCOPED(cm_buf) path = {0};
    cm_buf_printf(&path, "%s/queue.lock", folder);
    tables->lock_fd = open(cm_buf_cstr(&path), O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    if (tables->lock_fd < 0)
        return cm_fail_errno(err, path.data);
    path.size = 0;
    cm_buf_printf(&path, "%s/" CM_LOCAL_QUEUE_FILE, folder);
    TEMP_FAILURE_RETRY(flock(tables->lock_fd, LOCK_EX));
    make_private(cm_buf_cstr(&path));
    cm_db *db = tables->db = cm_db_open(path.data, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    if (!cm_db_version(db, &schema))
        cm_db_script(db, "PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL");
    cm_db_script(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                     "PRAGMA secure_delete = FAST; PRAGMA temp_store = MEMORY;"
                     "PRAGMA wal_autocheckpoint = 1000; PRAGMA journal_size_limit = 67108864");
    cm_db_upgrade(db, &schema);
    return cm_tables_end(tables, err);
}

void cm_tables_deinit(cm_tables *tables) {
    if (tables->db)
        close(tables->lock_fd);
    cm_db_destroy(tables->db);
}

// SQLite's own lock can only be polled, and a busy intake would hold it at every try. This one also
// covers the checkpoint after a commit, so that the log can start again.
void cm_tables_begin(cm_tables *tables) {
    TEMP_FAILURE_RETRY(flock(tables->lock_fd, LOCK_EX));
    cm_db_begin(tables->db);
}

bool cm_tables_end(cm_tables *tables, cm_error *err) {
    bool ok = cm_db_commit(tables->db, err);
    cm_db_recover(tables->db);
    flock(tables->lock_fd, LOCK_UN);
    return ok;
}

static void copy_column(sqlite3_stmt *row, int column, char *to, size_t size) {
    cm_str text = cm_db_bytes(row, column);
    snprintf(to, size, "%.*s", CM_STR_ARG(text));
}

cm_kept_report cm_tables_report(sqlite3_stmt *row, cm_arena *arena) {
    cm_kept_report report = {
        .message = {cm_db_text(row, 1, arena), cm_unpack(cm_db_bytes(row, 9), arena),
                    cm_db_int(row, 2), CM_LOCAL_QUEUE_FILE, .offset = cm_db_int(row, 0)},
        .labels.stamp = cm_stamp_of_words(cm_db_bytes(row, 4), cm_db_bytes(row, 5)),
        .images = cm_db_text(row, 3, arena),
    };
    cm_labels *labels = &report.labels;
    copy_column(row, 6, labels->user_hash, sizeof labels->user_hash);
    copy_column(row, 7, labels->signature_id, sizeof labels->signature_id);
    copy_column(row, 8, labels->failure, sizeof labels->failure);
    return report;
}

int64_t cm_tables_next_turn(cm_tables *tables) {
    cm_db_run(tables->db, "UPDATE last_turn SET turn = turn + 1");
    return cm_db_run(tables->db, "SELECT turn FROM last_turn");
}

int64_t cm_tables_move(cm_tables *tables, int64_t turn, cm_topic topic) {
    int64_t next = cm_tables_next_turn(tables);
    cm_db_run(tables->db, "UPDATE reports SET turn = ?, topic = ? WHERE turn = ?", CM_INT(next),
              CM_INT(topic), CM_INT(turn));
    return cm_db_changes(tables->db) ? next : 0;
}

static bool is_result(const cm_output *output) {
    return output->topic == CM_TOPIC_GROUPED || output->topic == CM_TOPIC_UNSYMBOLICATED;
}

void cm_settled_add(cm_settled *settled, cm_output *output) {
    CM_VEC_PUSH(&settled->outputs, output);
    CM_VEC_PUSH(&settled->results, (cm_buf){0});
    if (is_result(output))
        cm_pack(output->value, &CM_VEC_LAST(&settled->results));
}

void cm_settled_deinit(cm_settled *settled) {
    for (size_t i = 0; i < settled->results.count; i++)
        cm_buf_deinit(&settled->results.items[i]);
    free(settled->results.items);
    free((void *)settled->outputs.items);
}

// An input's first output says where it goes.
static int64_t move_input(cm_tables *tables, const cm_output *output) {
    bool is_done = is_result(output) || output->topic == CM_TOPIC_PROFILES;
    int64_t turn =
        cm_tables_move(tables, output->input->offset, is_done ? CM_TOPIC_GROUPED : output->topic);
    const cm_labels *labels = &output->labels;
    const cm_error *refusal = output->refusal;
    cm_db_run(tables->db,
              "UPDATE reports SET user = ?, signature = ?, failure = ?, images = ?, rules = ?,"
              " user_key = ?, error_code = ?, error_message = ? WHERE turn = ?",
              CM_C_TEXT(labels->user_hash), CM_C_TEXT(labels->signature_id),
              CM_C_TEXT(labels->failure), CM_TEXT(cm_buf_str(&output->images)),
              CM_C_TEXT(labels->stamp.rules), CM_C_TEXT(labels->stamp.user_key),
              CM_C_TEXT(refusal ? cm_output_refusal_code(output) : ""),
              CM_C_TEXT(refusal ? refusal->text : ""), CM_INT(turn));
    return turn;
}

bool cm_tables_settle(cm_tables *tables, const cm_settled *settled, cm_error *err) {
    if (!settled->outputs.count)
        return true;
    cm_tables_begin(tables);
    int64_t turn = 0, now_ms = cm_clock_wall_us() / 1000;
    for (size_t i = 0; i < settled->outputs.count; i++) {
        const cm_output *output = settled->outputs.items[i];
        if (!i || output->input != settled->outputs.items[i - 1]->input)
            turn = move_input(tables, output);
        if (turn && is_result(output))
            cm_db_run(tables->db, "INSERT INTO results VALUES(?, ?, ?, ?, ?)", CM_INT(turn),
                      CM_BLOB(output->key), CM_INT(now_ms), CM_C_TEXT(output->labels.user_hash),
                      CM_BLOB(cm_buf_str(&settled->results.items[i])));
    }
    return cm_tables_end(tables, err);
}
