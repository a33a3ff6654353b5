#include <unistd.h>

#include "base/file.h"
#include "groups/groups_fixture.h"

// The users "ann-lee" and "bo" under the key "k" and under the empty key, from Python's hmac.
static const char ann[] = "5958a0b9a053fb12", bo[] = "f19fbc5d3d75ff9a";
static const char keyless_ann[] = "2a4b94f0c04a380b", keyless_bo[] = "76247780e877901b";

static const char *folder;

static void start_on_disk(void) {
    static char name[4096];
    start(); // Closes the last file.
    snprintf(name, sizeof name, "%s/forget-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    folder = mkdtemp(name);
    assert_non_null(folder);
    start_at(text("%s/groups.db", folder));
}

static void remove_from_disk(void) {
    start();
    assert_int_equal(unlink(text("%s/groups.db", folder)), 0);
    assert_int_equal(rmdir(folder), 0);
}

// It reads the write-ahead log too. Closing the files drops SQLite's locks, which nobody contests.
static bool is_on_disk(cm_str trace) {
    bool is_found = false;
    for (int i = 0; i < 2; i++) {
        CM_SCOPED(cm_file) file = {0};
        assert_true(
            cm_file_load(&file, text("%s/groups.db%s", folder, i ? "-wal" : ""), &(cm_error){0}));
        is_found |=
            file.bytes.size && memmem(file.bytes.data, file.bytes.size, trace.data, trace.size);
    }
    return is_found;
}

TEST(a_crash_keeps_a_user_that_any_of_its_results_had) {
    const test_result results[] = {
        {.failure = "missing_symbols", .images = "a.so", .id = "c", .user = ann},
        {"f main", .id = "c"}};
    for (int first = 0; first < 2; first++) {
        start();
        give_result(results[first]);
        give_result(results[!first]);
        ingest();
        assert_string_equal(counts(), "f 1");
        assert_int_equal(group_named("f").figures.users, 1);
        assert_int_equal(forget(ann, NULL), 1);
        assert_string_equal(counts(), "");
    }
}

TEST(a_forgotten_persons_earlier_crashes_are_not_stored) {
    for (int was_known = 0; was_known < 2; was_known++) {
        start_on_disk();
        give("f", .ago = DAY, .user = bo);
        give(.failure = "missing_symbols", .images = "a.so", .ago = HOUR, .id = "3");
        if (was_known)
            give("f", .user = ann, .message = "diary");
        ingest();
        assert_int_equal(is_on_disk(cm_str_of("diary")), was_known);
        assert_int_equal(was_known ? forget(ann, NULL) : forget("ann-lee", "k"), was_known);

        give("f", .id = "0", .ago = DAY, .user = ann, .message = "diary");
        give("f", .id = "1", .user = ann, .message = "diary");
        give("fast clock", .id = "2", .ago = -HOUR / 2, .received_at = stamp(now), .user = ann,
             .message = "diary");
        give("f", .id = "3", .ago = HOUR, .user = ann, .message = "diary");
        assert_int_equal(ingest().forgotten, 4);
        for (int i = 0; i < 4; i++)
            give("f", .id = text("%d", i));
        ingest();
        assert_string_equal(counts(), "f 1");
        assert_int_equal(group_named("f").figures.last_seen, now - DAY);

        CM_SCOPED(cm_buf) raw = {0};
        assert_true(cm_hex_decode(cm_str_of(ann), &raw));
        const cm_str traces[] = {cm_str_of("diary"), cm_str_of("ann-lee"), cm_str_of(ann),
                                 cm_buf_str(&raw)};
        for (size_t i = 0; i < CM_COUNT(traces); i++)
            assert_false(is_on_disk(traces[i]));
        remove_from_disk();
    }
}

TEST(a_forgotten_persons_later_crashes_count) {
    start();
    now -= HOUR;
    forget(ann, NULL);
    give("earlier", .user = ann);
    give("later", .user = ann, .ago = -1);
    ingest();
    assert_string_equal(counts(), "later 1");
    assert_int_equal(group_named("later").figures.users, 1);
}

TEST(nothing_is_kept_that_could_be_guessed_without_the_key) {
    start();
    give(.names = "f");
    ingest();
    assert_int_equal(forget("ann", NULL), 0);
    assert_int_equal(cm_db_run(db, "SELECT count(*) FROM forgotten"), 0);
    assert_int_equal(forget("ann", "k"), 0);
    assert_int_equal(cm_db_run(db, "SELECT count(*) FROM forgotten"), 1);
    cm_db_run(db, "UPDATE forgotten SET until = until - ?", CM_INT(31 * DAY));
    give(.names = "f");
    ingest_keeping(30);
    assert_int_equal(cm_db_run(db, "SELECT count(*) FROM forgotten"), 0);
}

TEST(crashes_from_before_there_was_a_key_are_found) {
    const char *const users[] = {ann, keyless_ann, bo, keyless_bo};
    start();
    for (size_t i = 0; i < CM_COUNT(users); i++)
        give(i < 2 ? "ann" : "bo", .user = users[i]);
    ingest();
    assert_int_equal(forget("ann-lee", "k"), 2);
    assert_string_equal(counts(), "bo 2");
}

TEST(no_reason_or_release_stays_even_in_waiting_alerts) {
    static const char reason[] = "cannot open /home/ann-lee";
    start_on_disk();
    give_release("1", "old", 9);
    give("f", .culprit = "f", .release = "2", .user = ann, .reason = reason, .message = reason,
         .ago = -1);
    give("f", .culprit = "f", .line = 9, .file = "/ann-lee/f.c", .release = "3-ann-lee",
         .user = ann, .reason = reason);
    give("g", .release = "3-ann-lee", .user = ann, .reason = reason);
    give(.failure = "missing_symbols", .images = "app", .release = "ann-lee", .user = ann,
         .reason = reason, .offset = "1", .message = reason, .ago = -1);
    give(.failure = "missing_symbols", .images = "ann-lee.so", .user = ann, .offset = "2");
    give("f", .culprit = "f", .release = "2", .reason = "SIGSEGV");
    give(.failure = "missing_symbols", .images = "app", .offset = "1");
    ingest();
    assert_true(is_on_disk(cm_str_of("ann-lee")));
    assert_int_equal(forget(ann, NULL), 5);
    assert_false(is_on_disk(cm_str_of("ann-lee")));
    assert_string_equal(group_named("f").reason.data, "SIGSEGV");
    assert_string_equal(group_named("old").reason.data, "");
    assert_string_equal(marks(), "new f 2");
    ingest();
    json_t *bodies = take_bodies();
    const char *told = NULL;
    assert_int_equal(json_unpack(bodies, "[{s{ss}}{}!]", "family", "reason", &told), 0);
    assert_string_equal(told, "SIGSEGV");
    json_decref(bodies);
    remove_from_disk();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crash_keeps_a_user_that_any_of_its_results_had),
        cmocka_unit_test(a_forgotten_persons_earlier_crashes_are_not_stored),
        cmocka_unit_test(a_forgotten_persons_later_crashes_count),
        cmocka_unit_test(nothing_is_kept_that_could_be_guessed_without_the_key),
        cmocka_unit_test(crashes_from_before_there_was_a_key_are_found),
        cmocka_unit_test(no_reason_or_release_stays_even_in_waiting_alerts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
