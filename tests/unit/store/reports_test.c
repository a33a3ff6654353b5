// A store in a folder, whose share comes and goes.
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include "http/server.h"
#include "store/damage.h"
#include "store/store.h"
#include "unit.h"
#include "wrong_clock.h"

static const cm_str report = CM_LITERAL("a report of ada@example.com");
static const cm_str absent = CM_LITERAL("reports/00/00000000000000000000000000000000");

static int enter_new_folder(void **state) {
    *state = cm_strdup("/tmp/crashmill-test-XXXXXX");
    return !mkdtemp(*state) || chdir(*state);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void remove_all(const char *path) {
    assert_int_equal(nftw(path, remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static int remove_folder(void **state) {
    remove_all(*state);
    free(*state);
    return 0;
}

static cm_store *open_store(void) { return cm_store_create("store", &(cm_error){0}); }

static void write_file(const char *path, cm_str bytes) {
    assert_true(cm_file_replace(path, bytes, &(cm_error){0}));
}

static void unmount(void) {
    assert_int_equal(rename("store", "share"), 0);
    assert_int_equal(mkdir("store", 0777), 0);
}

static void mount_again(void) {
    remove_all("store");
    assert_int_equal(rename("share", "store"), 0);
}

static cm_code put(cm_store *store, cm_store_key *ref) {
    cm_error err;
    return cm_store_put_report(store, report, ref, &err) ? CM_OK : err.code;
}

static cm_code get(cm_store *store, cm_str ref) {
    CM_SCOPED(cm_file) file = {0};
    cm_error err;
    if (!cm_store_get_report(store, ref, &file, &err))
        return err.code;
    assert_true(cm_str_equal(file.bytes, report));
    return CM_OK;
}

static cm_code find(cm_store *store) {
    cm_store_query query = {.id = CM_LITERAL("a1a1a1a1")};
    cm_store_find(store, &query, 1);
    return query.error.code;
}

static cm_store_key file_of(const cm_store_key *ref) {
    cm_store_key path;
    snprintf(path.text, sizeof path.text, "store/%.43s", ref->text);
    return path;
}

static void an_empty_mount_point_is_an_outage_and_stays_empty(void **state) {
    (void)state;
    CM_AUTO(cm_store) writer = open_store();
    assert_int_equal(find(writer), CM_NOT_FOUND);
    cm_store_key ref, other;
    assert_int_equal(put(writer, &ref), CM_OK);
    CM_AUTO(cm_store) idle = open_store();
    unmount();
    CM_AUTO(cm_store) newcomer = open_store();
    assert_int_equal(get(newcomer, cm_str_of(ref.text)), CM_UNAVAILABLE);
    assert_int_equal(get(newcomer, absent), CM_UNAVAILABLE);
    assert_int_equal(put(writer, &other), CM_UNAVAILABLE);
    assert_int_equal(put(idle, &other), CM_UNAVAILABLE);
    assert_int_equal(find(idle), CM_UNAVAILABLE);
    cm_error err;
    assert_false(cm_store_open_mapping(idle, (cm_hash){1, 2}, &(cm_mapping){0}, &err));
    assert_int_equal(err.code, CM_UNAVAILABLE);
    assert_int_equal(rmdir("store"), 0);
    assert_int_equal(rename("share", "store"), 0);
    assert_int_equal(get(newcomer, cm_str_of(ref.text)), CM_OK);
    assert_int_equal(get(newcomer, absent), CM_NOT_FOUND);
    assert_int_equal(find(idle), CM_NOT_FOUND);
}

static void a_store_made_in_the_mount_point_proves_nothing(void **state) {
    (void)state;
    CM_AUTO(cm_store) writer = open_store();
    cm_store_key ref, hidden;
    assert_int_equal(put(writer, &ref), CM_OK);
    unmount();
    CM_AUTO(cm_store) newcomer = open_store();
    assert_int_equal(put(newcomer, &hidden), CM_OK);
    assert_int_equal(get(newcomer, cm_str_of(ref.text)), CM_UNAVAILABLE);
    assert_int_equal(put(writer, &(cm_store_key){0}), CM_UNAVAILABLE);
    write_file("store/crashmill-store", (cm_str){0}); // The operator gives the earlier one up.
    assert_int_equal(get(newcomer, cm_str_of(ref.text)), CM_NOT_FOUND);
    assert_int_equal(get(writer, cm_str_of(ref.text)), CM_NOT_FOUND);
}

static void the_share_is_trusted_again_when_it_returns(void **state) {
    (void)state;
    CM_AUTO(cm_store) writer = open_store();
    cm_store_key ref, hidden;
    assert_int_equal(put(writer, &ref), CM_OK);
    unmount();
    CM_AUTO(cm_store) newcomer = open_store();
    assert_int_equal(put(newcomer, &hidden), CM_OK);
    mount_again();
    assert_int_equal(get(newcomer, cm_str_of(ref.text)), CM_OK);
    assert_int_equal(get(writer, cm_str_of(hidden.text)), CM_NOT_FOUND);
    assert_int_equal(put(newcomer, &hidden), CM_OK);
}

static void a_store_with_no_marker_and_reports_in_clear_opens(void **state) {
    (void)state;
    cm_hash_hex name = cm_hash_to_hex(cm_hash_str(report));
    cm_store_key ref;
    snprintf(ref.text, sizeof ref.text, "reports/%.2s/%s", name.text, name.text);
    write_file(file_of(&ref).text, report);
    CM_AUTO(cm_store) store = open_store();
    assert_int_equal(get(store, cm_str_of(ref.text)), CM_OK);
    assert_int_equal(get(store, absent), CM_NOT_FOUND);
    unmount();
    assert_int_equal(get(store, cm_str_of(ref.text)), CM_UNAVAILABLE);
    assert_int_equal(put(store, &ref), CM_UNAVAILABLE);
    mount_again();
    assert_int_equal(put(store, &ref), CM_OK);
    assert_int_equal(access("store/crashmill-store", F_OK), 0);
}

static void a_report_is_not_told_by_its_file_or_an_error(void **state) {
    (void)state;
    CM_AUTO(cm_store) store = open_store();
    cm_store_key ref, again;
    assert_int_equal(put(store, &ref), CM_OK);
    assert_int_equal(put(store, &again), CM_OK);
    assert_string_not_equal(file_of(&ref).text, file_of(&again).text);
    CM_SCOPED(cm_file) file = {0};
    cm_error err;
    assert_true(cm_file_load(&file, file_of(&ref).text, &err));
    assert_false(cm_str_holds(file.bytes, "example"));
    cm_str whole = cm_str_of(ref.text), key = cm_str_skip(whole, whole.size - 64);
    cm_store_key start_of_key;
    snprintf(start_of_key.text, sizeof start_of_key.text, "%.16s", key.data);
    assert_int_equal(unlink(file_of(&ref).text), 0);
    for (size_t size = 1; size <= whole.size; size++) {
        assert_false(cm_store_get_report(store, cm_str_head(whole, size), &(cm_file){0}, &err));
        assert_null(strstr(err.text, start_of_key.text));
    }
}

static void a_report_that_is_cut_short_for_a_moment_is_not_lost(void **state) {
    (void)state;
    CM_AUTO(cm_store) store = open_store();
    cm_store_key ref;
    assert_int_equal(put(store, &ref), CM_OK);
    CM_SCOPED(cm_file) file = {0};
    assert_true(cm_file_load(&file, file_of(&ref).text, &(cm_error){0}));
    for (size_t size = 0; size <= file.bytes.size; size++) {
        assert_int_equal(truncate(file_of(&ref).text, 0), 0);
        int fd = open(file_of(&ref).text, O_WRONLY);
        assert_true(cm_file_write_all(fd, cm_str_head(file.bytes, size)));
        close(fd);
        assert_int_equal(get(store, cm_str_of(ref.text)),
                         size < file.bytes.size ? CM_UNAVAILABLE : CM_OK);
    }
}

static void damage_counts_once_the_same_bytes_have_lasted(void **state) {
    (void)state;
    CM_SCOPED(cm_damage) damage;
    cm_damage_init(&damage);
    assert_false(cm_damage_lasts(&damage, "a", cm_str_of("x"), 1000));
    assert_false(cm_damage_lasts(&damage, "a", cm_str_of("x"), 30999));
    assert_false(cm_damage_lasts(&damage, "a", cm_str_of("xy"), 31000));
    assert_false(cm_damage_lasts(&damage, "b", cm_str_of("x"), 31000));
    assert_true(cm_damage_lasts(&damage, "a", cm_str_of("x"), 31000));
}

static void a_store_that_is_only_read_denies_a_report(void **state) {
    (void)state;
    cm_store_key ref;
    CM_AUTO(cm_store) web = cm_store_create("https://127.0.0.1:1/store", &(cm_error){0});
    assert_int_equal(put(web, &ref), CM_DENIED);
    CM_AUTO(cm_store) store = open_store();
    assert_true(cm_store_prepare(store, &(cm_error){0}));
    assert_int_equal(chmod(".", 0755) | chmod("store", 0555), 0);
    setfsuid(65534); // Root may write anywhere.
    cm_code code = put(store, &ref);
    setfsuid(geteuid());
    assert_int_equal(chmod("store", 0755), 0);
    assert_int_equal(code, CM_DENIED);
}

typedef struct {
    const char *name;
    unsigned status;
    cm_code code;
} refusal;

// A bucket that has its marker, and refuses every write.
static void answer_as_bucket(void *context, cm_request *request) {
    const refusal *given = context;
    cm_buf *reply = cm_request_succeed(request, "application/xml");
    if (strcmp(request->method, "GET") == 0) {
        cm_buf_add(reply, "1\n");
        return;
    }
    request->status = given->status;
    cm_buf_printf(reply, "<Error><Code>%s</Code></Error>", given->name);
}

static void a_bucket_denies_a_report_only_where_a_retry_cannot_help(void **state) {
    (void)state;
    static refusal cases[] = {
        {"AccessDenied", 403, CM_DENIED},      {"EntityTooLarge", 400, CM_DENIED},
        {"ExpiredToken", 400, CM_UNAVAILABLE}, {"RequestTimeTooSkewed", 403, CM_UNAVAILABLE},
        {"NoSuchBucket", 404, CM_UNAVAILABLE},
    };
    setenv("no_proxy", "*", true);
    for (refusal *each = cases; each < cases + CM_COUNT(cases); each++) {
        const cm_http_config config = {"127.0.0.1:0",
                                       "listen",
                                       {.answer = answer_as_bucket},
                                       each,
                                       .most_connections = 8,
                                       .timeout_ms = CM_HTTP_TIMEOUT_MS};
        cm_http_server *server = cm_http_server_create(&config, &(cm_error){0});
        char *url = cm_format("s3://b?credentials=none&endpoint=http://127.0.0.1:%d",
                              cm_http_server_port(server));
        CM_AUTO(cm_store) store = cm_store_create(url, &(cm_error){0});
        cm_error err;
        assert_false(cm_store_put_report(store, report, &(cm_store_key){0}, &err));
        cm_http_server_destroy(server);
        free(url);
        assert_non_null(strstr(err.text, each->name));
        assert_int_equal(err.code, each->code);
    }
}

static bool never(void *context) {
    (void)context;
    return false;
}

static void a_wrong_clock_does_not_make_a_report_old(void **state) {
    (void)state;
    CM_AUTO(cm_store) store = open_store();
    cm_store_key ref;
    size_t removed;
    seconds_ahead = -400 * 86400L;
    assert_int_equal(put(store, &ref), CM_OK);
    seconds_ahead = 400 * 86400L;
    assert_false(cm_store_remove_old_reports(store, 30, never, NULL, &removed, &(cm_error){0}));
    seconds_ahead = 0;
    assert_true(cm_store_remove_old_reports(store, 30, never, NULL, &removed, &(cm_error){0}));
    assert_int_equal(get(store, cm_str_of(ref.text)), CM_OK);
}

#define IN_NEW_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_new_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_NEW_FOLDER(an_empty_mount_point_is_an_outage_and_stays_empty),
        IN_NEW_FOLDER(a_store_made_in_the_mount_point_proves_nothing),
        IN_NEW_FOLDER(the_share_is_trusted_again_when_it_returns),
        IN_NEW_FOLDER(a_store_with_no_marker_and_reports_in_clear_opens),
        IN_NEW_FOLDER(a_report_is_not_told_by_its_file_or_an_error),
        IN_NEW_FOLDER(a_report_that_is_cut_short_for_a_moment_is_not_lost),
        cmocka_unit_test(damage_counts_once_the_same_bytes_have_lasted),
        IN_NEW_FOLDER(a_store_that_is_only_read_denies_a_report),
        cmocka_unit_test(a_bucket_denies_a_report_only_where_a_retry_cannot_help),
        IN_NEW_FOLDER(a_wrong_clock_does_not_make_a_report_old),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
