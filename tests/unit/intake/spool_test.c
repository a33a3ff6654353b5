// The spool, and the choice of its folder. Each test runs in a new folder.
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "intake/spool.h"
#include "intake/spool_folders.h"
#include "unit.h"

enum { BLOCK = 4096 };

static bool was_told_to_drain;

static void note_warning(cm_log_level level, const char *text) {
    was_told_to_drain |= level == CM_LOG_WARNING && strstr(text, "drain them with --spool");
}

static int enter_new_folder(void **state) {
    cm_log_set_sink(note_warning);
    clearenv();
    setenv("XDG_STATE_HOME", "state", true);
    *state = cm_strdup("/tmp/crashmill-test-XXXXXX");
    return !mkdtemp(*state) || chdir(*state);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int remove_folder(void **state) {
    int status = nftw(*state, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return status;
}

// The report's body is its id.
static bool put(cm_spool *spool, const char *id) {
    const cm_raw_report report = {{.id = cm_str_of(id)}, cm_str_of(id), .topic = CM_TOPIC_RAW};
    return cm_spool_put(spool, &report, &(cm_error){0});
}

// Notes ID:BODY of each report, and delivers all but those that start with '!'.
static bool take(const cm_raw_report *reports, size_t count, bool *delivered, void *taken) {
    for (size_t i = 0; i < count; i++) {
        delivered[i] = !cm_str_starts(reports[i].body, "!");
        cm_buf_printf(taken, "%.*s:%.*s ", CM_STR_ARG(reports[i].origin.id),
                      CM_STR_ARG(reports[i].body));
    }
    return true;
}

static void check_drain(cm_spool *spool, bool succeeds, const char *offered) {
    CM_SCOPED(cm_buf) taken = {0};
    assert_int_equal(cm_spool_drain(spool, take, &taken), succeeds);
    assert_string_equal(cm_buf_cstr(&taken), offered);
}

static void write_file(const char *path, const char *text) {
    assert_true(cm_file_replace(path, cm_str_of(text), &(cm_error){0}));
}

TEST(a_report_stays_until_it_is_delivered) {
    CM_AUTO(cm_spool) first = cm_spool_create("spool", 100 * BLOCK);
    assert_true(put(first, "c") && put(first, "!b") && put(first, "a"));
    CM_AUTO(cm_spool) next = cm_spool_create("spool", 100 * BLOCK);
    assert_int_equal(cm_spool_measure(next).reports, 3);
    check_drain(next, false, "c:c !b:!b a:a ");
    assert_int_equal(cm_spool_measure(next).bytes, BLOCK);
    check_drain(next, false, "!b:!b ");
    cm_spool_remove_if_empty(next);
    check_drain(first, false, "!b:!b ");
}

TEST(a_full_spool_refuses_until_it_is_drained) {
    CM_AUTO(cm_spool) spool = cm_spool_create("spool", 2 * BLOCK);
    assert_true(put(spool, "a") && !cm_spool_measure(spool).is_full);
    assert_true(put(spool, "b") && cm_spool_measure(spool).is_full);
    assert_false(put(spool, "c"));
    check_drain(spool, true, "a:a b:b ");
    assert_true(!cm_spool_measure(spool).is_full && put(spool, "c"));
}

TEST(a_spool_that_cannot_be_written_is_broken_until_it_can) {
    write_file("above", "in the folder's way");
    CM_AUTO(cm_spool) spool = cm_spool_create("above/spool", BLOCK);
    assert_true(!put(spool, "a") && cm_spool_measure(spool).is_broken);
    assert_int_equal(cm_spool_measure(spool).bytes, 0);
    unlink("above");
    assert_true(cm_spool_check(spool, &(cm_error){0}) && !cm_spool_measure(spool).is_broken);
    check_drain(spool, true, "");
}

TEST(a_file_with_no_wrapper_goes_as_it_is_and_half_a_file_does_not) {
    write_file("spool/1.report", "bare");
    write_file("spool/" CM_FILE_TEMPORARY_PREFIX "1", "half");
    CM_AUTO(cm_spool) spool = cm_spool_create("spool", 0);
    check_drain(spool, true, ":bare ");
}

TEST(one_process_drains_at_a_time) {
    CM_AUTO(cm_spool) spool = cm_spool_create("spool", BLOCK);
    assert_true(put(spool, "a"));
    int lock = open("spool/.lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(flock(lock, LOCK_EX), 0);
    check_drain(spool, true, "");
    close(lock);
    check_drain(spool, true, "a:a ");
}

static size_t private_reports;

static int check_is_private(const char *path, const struct stat *status, int kind,
                            struct FTW *place) {
    (void)place;
    assert_int_equal(status->st_mode & 0777, kind == FTW_D ? 0700 : 0600);
    private_reports += cm_str_ends(cm_str_of(path), ".report");
    return 0;
}

static void put_by_default(void) {
    CM_SCOPED(cm_spool_folders) folders = {0};
    const cm_spool_config config = {.store = "store", .brokers = "a:1", .topic = "t"};
    assert_true(cm_spool_folders_init(&folders, &config, &(cm_error){0}));
    CM_AUTO(cm_spool) spool = cm_spool_create(folders.current.items[0], BLOCK);
    assert_true(put(spool, "a"));
}

TEST(the_spool_is_private_and_outside_the_store) {
    static const char *const cases[][4] = {
        // XDG_STATE_HOME, STATE_DIRECTORY, HOME, and the one that is used.
        {"xdg", "unit", "home", "xdg"},
        {"", "unit:other", "home", "unit"},
        {"", "", "home", "home"},
    };
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        setenv("XDG_STATE_HOME", cases[i][0], true);
        setenv("STATE_DIRECTORY", cases[i][1], true);
        setenv("HOME", cases[i][2], true);
        put_by_default();
        private_reports = 0;
        assert_int_equal(nftw(cases[i][3], check_is_private, 8, FTW_PHYS), 0);
        assert_int_equal(private_reports, 1);
    }
    assert_int_not_equal(access("store", F_OK), 0);
}

TEST(only_the_same_deployment_counts_a_spool_as_its_own) {
    static const struct {
        const char *store, *brokers;
        uint64_t reports;
    } cases[] = {{"store", "b:1", 0},
                 {"another", "a:1", 0},
                 {"./store/", "a:1", 1},
                 {"store", "b:1,a:1", 1}};
    put_by_default();
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        CM_SCOPED(cm_spool_folders) folders = {0};
        const cm_spool_config config = {NULL, cases[i].store, cases[i].brokers, "t"};
        was_told_to_drain = false;
        assert_true(cm_spool_folders_init(&folders, &config, &(cm_error){0}));
        uint64_t reports = 0;
        for (size_t n = 0; n < folders.current.count; n++) {
            CM_AUTO(cm_spool) spool = cm_spool_create(folders.current.items[n], 0);
            reports += cm_spool_measure(spool).reports;
        }
        assert_int_equal(reports, cases[i].reports);
        assert_int_equal(was_told_to_drain, !reports);
    }
}

TEST(a_spool_inside_the_store_is_refused) {
    static const struct {
        const char *chosen;
        bool is_inside;
    } cases[] = {{"s", true},
                 {"new/../s/./spool/", true},
                 {"here/s/spool", true},
                 {"s2", false},
                 {"s/..", false}};
    assert_int_equal(symlink(".", "here"), 0);
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        CM_SCOPED(cm_spool_folders) folders = {0};
        cm_error err = {0};
        const cm_spool_config config = {cases[i].chosen, "s", "a:1", "t"};
        assert_int_equal(cm_spool_folders_init(&folders, &config, &err), !cases[i].is_inside);
        assert_int_equal(err.code == CM_USAGE && strstr(err.text, "outside the store"),
                         cases[i].is_inside);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_report_stays_until_it_is_delivered, enter_new_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(a_full_spool_refuses_until_it_is_drained, enter_new_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(a_spool_that_cannot_be_written_is_broken_until_it_can,
                                        enter_new_folder, remove_folder),
        cmocka_unit_test_setup_teardown(
            a_file_with_no_wrapper_goes_as_it_is_and_half_a_file_does_not, enter_new_folder,
            remove_folder),
        cmocka_unit_test_setup_teardown(one_process_drains_at_a_time, enter_new_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(the_spool_is_private_and_outside_the_store,
                                        enter_new_folder, remove_folder),
        cmocka_unit_test_setup_teardown(only_the_same_deployment_counts_a_spool_as_its_own,
                                        enter_new_folder, remove_folder),
        cmocka_unit_test_setup_teardown(a_spool_inside_the_store_is_refused, enter_new_folder,
                                        remove_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
