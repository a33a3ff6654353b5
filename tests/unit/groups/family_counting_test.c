// A model of the database that shares no code with it: an array of crashes, which is counted anew
// for each question. It takes from the database only which ids are joined, and checks that by the
// rule.
#include "groups/groups_fixture.h"

enum { CRASHES = 120, LINES = 5, PATHS = 4, USERS = 10, RELEASES = 4, DAYS = 6 };

// A crash without a line is old, and a user of 0 is none. A failure's line is its place, and its
// path its reason.
typedef struct {
    bool is_stored, is_forgotten, fails;
    int line, path, user, release;
    int64_t time;
} model_crash;

static model_crash crashes[CRASHES];
static bool is_forgotten[USERS];

static const char *user_name(int user) { return user ? text("%016x", user) : NULL; }
static const char *names_of(int path) { return text("f g%d main%d", path / 2, path % 2); }

// Most lines keep to one release, so that joins come and go.
static void give_random_result(void) {
    int number = (int)random_below(CRASHES);
    model_crash new = {.is_stored = true, .fails = !random_below(4)};
    new.line = (int)random_below(LINES);
    new.path = (int)random_below(PATHS);
    new.user = (int)random_below(USERS);
    new.release = random_below(25) ? new.line % RELEASES : (int)random_below(RELEASES);
    new.time = now - (int64_t)random_below(DAYS) * DAY - DAY / 2 + (int64_t)random_below(3 * HOUR);
    test_result result = {.id = text("%d", number),
                          .user = user_name(new.user),
                          .release = text("1.%d", new.release),
                          .ago = now - new.time};
    if (new.fails) {
        result.failure = text("reason%d", new.path);
        result.offset = new.line ? text("%d", new.line) : NULL;
    } else {
        result.names = names_of(new.path);
        result.culprit = new.line ? "f" : NULL;
        result.line = new.line;
    }
    give_result(result);
    model_crash *old = &crashes[number];
    if (old->is_forgotten || is_forgotten[new.user]) {
        *old = (model_crash){.is_forgotten = true};
    } else if (!old->is_stored || old->fails || !new.fails) {
        new.user = new.user ? new.user : old->user;
        *old = new;
    } else if (!old->user) {
        old->user = new.user;
    }
}

static void forget_random_user(void) {
    int user = 1 + (int)random_below(USERS - 1);
    is_forgotten[user] = true;
    for (int i = 0; i < CRASHES; i++)
        if (crashes[i].user == user)
            crashes[i] = (model_crash){.is_forgotten = true};
    forget(user_name(user), NULL);
}

// The id of the family that shows the crash. An old crash's own id is that of its signature.
static cm_str family_of(const model_crash *crash) {
    if (crash->fails)
        return cm_str_of(crash->line ? id_of(cm_str_of(text("%d", crash->line))) : "");
    cm_filter filter = {.trend_hours = 1};
    filter.id = cm_str_of(crash->line ? family_id_of("f", crash->line)
                                      : id_of(cm_str_of(names_of(crash->path))));
    return cm_query_family_details(selecting(&filter)).family.group.name;
}

static cm_str family_names[CRASHES];

// An empty family or signature stands for any. Returns the count.
static int64_t check_group(const cm_group *group, cm_str family, cm_str signature) {
    const cm_figures *figures = &group->figures;
    int64_t count = 0, users = 0, first = INT64_MAX, last = 0, trend[64] = {0};
    bool has_user[USERS] = {true}, has_release[RELEASES] = {false};
    for (int i = 0; i < CRASHES; i++) {
        const model_crash *crash = &crashes[i];
        const char *own =
            crash->fails ? text("reason%d", crash->path) : id_of(cm_str_of(names_of(crash->path)));
        if (!crash->is_stored || (family.size && !cm_str_equal(family, family_names[i])) ||
            (signature.size && !cm_str_is(signature, own)))
            continue;
        count++;
        users += !has_user[crash->user];
        has_user[crash->user] = has_release[crash->release] = true;
        first = CM_MIN(first, crash->time);
        last = CM_MAX(last, crash->time);
        trend[(crash->time - figures->trend.start) / HOUR / figures->trend.step_hours]++;
    }
    cm_names releases = {0};
    for (int i = 0; i < RELEASES; i++)
        if (has_release[i])
            PUSH_TEXT(&releases, "1.%d", i);
    assert_int_equal(figures->count, count);
    assert_int_equal(figures->users, users);
    assert_int_equal(figures->first_seen, first);
    assert_int_equal(figures->last_seen, last);
    assert_memory_equal(figures->trend.counts, trend, (size_t)figures->trend.steps * sizeof *trend);
    assert_string_equal(sorted(group->figures.releases), sorted(releases));
    return count;
}

static int64_t crashes_in(cm_str family, int path) {
    int64_t count = 0;
    for (int i = 0; i < CRASHES; i++)
        count += crashes[i].is_stored && !crashes[i].fails && crashes[i].path == path &&
                 cm_str_equal(family_names[i], family);
    return count;
}

static void check_signatures(int64_t grouped) {
    cm_groups groups = cm_query_group_list(selecting(&everything)).groups;
    for (size_t i = 0; i < groups.count; i++) {
        const cm_group *group = &groups.items[i];
        grouped -= check_group(group, (cm_str){0}, group->name);
        for (int path = 0; path < PATHS; path++)
            for (int at = 0;
                 at < CRASHES && cm_str_is(group->name, id_of(cm_str_of(names_of(path)))); at++)
                assert_true(crashes_in(group->family, path) >= crashes_in(family_names[at], path));
    }
    assert_int_equal(grouped, 0);
}

static void check_failures(int64_t failed, int64_t placed) {
    cm_failure_list list = cm_query_failure_list(selecting(&everything));
    for (size_t i = 0; i < list.reasons.count; i++)
        failed -= check_group(&list.reasons.items[i], (cm_str){0}, list.reasons.items[i].name);
    for (size_t i = 0; i < list.unresolved.count; i++) {
        const cm_group *group = &list.unresolved.items[i].group;
        placed -= check_group(group, group->name, (cm_str){0});
    }
    assert_int_equal(failed, 0);
    assert_int_equal(placed, 0);
}

// Returns how many families have several ids.
static int check(void) {
    int64_t grouped = 0, failed = 0, placed = 0;
    for (int i = 0; i < CRASHES; i++) {
        const model_crash *a = &crashes[i];
        family_names[i] = a->is_stored ? family_of(a) : (cm_str){0};
        grouped += a->is_stored && !a->fails;
        failed += a->fails;
        placed += a->fails && a->line;
        for (const model_crash *b = crashes; b < a; b++)
            if (a->line && b->line && a->line != b->line && a->release == b->release)
                assert_false(cm_str_equal(family_names[i], family_names[b - crashes]));
    }
    check_signatures(grouped);
    check_failures(failed, placed);
    cm_filter folded = everything;
    folded.folds = true;
    cm_families all = cm_query_group_list(selecting(&folded)).families;
    int joined_families = 0;
    for (const cm_family *each = all.items; each != all.items + all.count; each++) {
        int64_t count = check_group(&each->group, each->group.name, (cm_str){0});
        grouped -= count;
        for (size_t i = 0; i < each->variants.count; i++)
            count -= check_group(&each->variants.items[i], each->group.name,
                                 each->variants.items[i].name);
        assert_int_equal(count, 0);
        joined_families += each->ids.count > 1;
    }
    assert_int_equal(grouped, 0);
    return joined_families;
}

TEST(every_figure_matches_a_simple_count_through_joins_replacing_forgetting_and_expiry) {
    int joined_families = 0;
    for (int round = 0; round < 4; round++) {
        memset(crashes, 0, sizeof crashes);
        memset(is_forgotten, 0, sizeof is_forgotten);
        start();
        for (int run = 0; run < 8; run++) {
            for (uint64_t i = run == 4 ? 300 : random_below(40); i; i--)
                give_random_result();
            ingest();
            if (run % 3 == 2)
                forget_random_user();
            joined_families += check();
        }
        uint64_t days = 1 + random_below(DAYS - 1);
        ingest_keeping(days);
        for (int i = 0; i < CRASHES; i++)
            if (crashes[i].time < now - (int64_t)days * DAY)
                crashes[i] = (model_crash){0};
        check();
    }
    assert_true(joined_families > 0);
}

TEST(forgetting_everyone_leaves_no_row) {
    start();
    for (int i = 0; i < 40; i++) {
        int line = (int)random_below(LINES);
        give(names_of((int)random_below(PATHS)), .culprit = line ? "f" : NULL, .line = line,
             .user = user_name(1 + i % 3), .release = text("1.%d", line));
        give(.failure = "no_frames", .offset = text("%d", line), .user = user_name(1 + i % 3));
        if (i % 8 == 7)
            ingest();
    }
    for (int user = 1; user <= 3; user++)
        forget(user_name(user), NULL);
    assert_int_equal(
        cm_db_run(db, "SELECT count(*) FROM (SELECT 1 FROM groups UNION ALL SELECT 1 FROM variants"
                      " UNION ALL SELECT 1 FROM culprits UNION ALL SELECT 1 FROM old_lines"
                      " UNION ALL SELECT 1 FROM group_users UNION ALL SELECT 1 FROM hours"
                      " UNION ALL SELECT 1 FROM group_releases UNION ALL SELECT 1 FROM releases"
                      " UNION ALL SELECT 1 FROM alerts UNION ALL SELECT 1 FROM stale_functions)"),
        0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            every_figure_matches_a_simple_count_through_joins_replacing_forgetting_and_expiry),
        cmocka_unit_test(forgetting_everyone_leaves_no_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
