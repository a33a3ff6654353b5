#include "groups/groups_fixture.h"

static cm_failure_list failures(void) { return cm_query_failure_list(selecting(&everything)); }

// Each image without symbols, and how many crashes it blocks.
static const char *blocks(void) {
    cm_names list = {0};
    cm_failure_list all = failures();
    for (size_t i = 0; i < all.images.count; i++)
        PUSH_TEXT(&list, "%s %" PRId64, all.images.items[i].name.data, all.images.items[i].blocks);
    return sorted(list);
}

TEST(the_best_result_wins_in_any_order) {
    static const test_result forms[] = {{.failure = "missing_symbols", .images = "a.so"},
                                        {"guess main", .provisional = true},
                                        {.names = "real main"}};
    static const char *const orders[] = {"012", "021", "102", "120", "201", "210"};
    start();
    for (int step = 0; step < 3; step++) {
        for (size_t i = 0; i < CM_COUNT(orders); i++) {
            test_result result = forms[orders[i][step] - '0'];
            result.id = orders[i];
            give_result(result);
        }
        ingest();
    }
    assert_string_equal(counts(), "real 6");
    assert_int_equal(failures().reasons.count, 0);
}

TEST(a_failure_that_became_another_moves) {
    start();
    const struct {
        const char *reason, *images, *blocks, *message;
    } steps[] = {
        {"missing_symbols", "a.so b.so", "a.so 1, b.so 0", id_of(cm_str_of("a.so"))},
        {"missing_symbols", "b.so", "b.so 1", id_of(cm_str_of("b.so"))},
        {"no_frames", NULL, "", "no image"},
    };
    for (size_t i = 0; i < CM_COUNT(steps); i++) {
        give(.failure = steps[i].reason, .images = steps[i].images, .id = "c");
        ingest();
        cm_groups reasons = failures().reasons;
        assert_int_equal(reasons.count, 1);
        assert_string_equal(reasons.items[0].name.data, steps[i].reason);
        assert_int_equal(reasons.items[0].figures.count, 1);
        assert_int_equal(reasons.items[0].samples.count, 1);
        assert_true(cm_str_holds(reasons.items[0].samples.items[0].stored, steps[i].message));
        assert_string_equal(blocks(), steps[i].blocks);
    }
}

TEST(a_crash_is_its_project_and_id) {
    static const char *const pairs[][2] = {
        {"a/b", "c"}, {"a", "b/c"}, {"a", "c"}, {"", "c"}, {"a", "c"}};
    start();
    for (size_t i = 0; i < CM_COUNT(pairs); i++)
        give("f main", .project = pairs[i][0], .id = pairs[i][1]);
    cm_writer_totals totals = ingest();
    assert_int_equal(totals.added, 4);
    assert_int_equal(totals.repeated, 1);
    cm_names list = {0};
    cm_groups groups = all_groups();
    for (size_t i = 0; i < groups.count; i++)
        PUSH_TEXT(&list, "%s=%" PRId64, groups.items[i].project.data,
                  groups.items[i].figures.count);
    assert_string_equal(sorted(list), "=1, a/b=1, a=2");
    groups = cm_query_groups(selecting(&(cm_filter){cm_str_of("a/b"), .limit = 9}));
    assert_int_equal(groups.count, 1);
    assert_string_equal(groups.items[0].project.data, "a/b");
}

// A model of the database that shares no code with it: an array of crashes, which is counted anew
// for each question. A user, release or image of 0 means none.
enum { CRASHES = 300, NAMES = 5, USERS = 12, RELEASES = 4, IMAGES = 3, DAYS = 6 };

typedef struct {
    bool is_stored, is_forgotten;
    int rank; // A failure, a provisional result or a final one.
    int name, user, release, image;
    int64_t time;
} model_crash;

typedef struct {
    model_crash crashes[CRASHES];
    bool is_forgotten[USERS];
} model;

static const char *project_of(int crash) { return crash % 2 ? "viewer" : "player"; }
static const char *user_name(int user) { return user ? text("%016x", user) : NULL; }

static void give_random_result(model *all) {
    int number = (int)random_below(CRASHES);
    // Half a day from every limit of retention.
    model_crash new = {.is_stored = true,
                       .time = now - (int64_t)random_below(DAYS) * DAY - DAY / 2};
    new.time += (int64_t)random_below(3 * HOUR);
    new.rank = (int)random_below(3);
    new.name = new.rank ? 1 + (int)random_below(NAMES - 1) : 0;
    new.image = new.rank ? 0 : (int)random_below(IMAGES);
    new.user = random_below(3) ? (int)random_below(USERS) : 0;
    new.release = (int)random_below(RELEASES);
    give(new.rank ? text("f%d", new.name) : NULL, .failure = new.rank ? NULL : "f0",
         .images = new.image ? text("lib%d", new.image) : NULL, .provisional = new.rank == 1,
         .id = text("%d", number / 2), .project = project_of(number), .user = user_name(new.user),
         .release = new.release ? text("1.%d", new.release) : NULL, .ago = now - new.time);

    model_crash *old = &all->crashes[number];
    if (old->is_forgotten || all->is_forgotten[new.user]) {
        *old = (model_crash){.is_forgotten = true};
    } else if (new.rank >= old->rank) {
        new.user = new.user ? new.user : old->user;
        *old = new;
    } else if (!old->user) {
        old->user = new.user;
    }
}

static void forget_random_user(model *all) {
    int user = 1 + (int)random_below(USERS - 1), removed = 0;
    all->is_forgotten[user] = true;
    for (int i = 0; i < CRASHES; i++) {
        if (all->crashes[i].user == user) {
            all->crashes[i] = (model_crash){.is_forgotten = true};
            removed++;
        }
    }
    assert_int_equal(forget(user_name(user), NULL), removed);
}

static void check_group(const model *all, const cm_group *group) {
    const cm_figures *figures = &group->figures;
    int64_t count = 0, users = 0, first = INT64_MAX, last = 0, trend[64] = {0};
    bool has_user[USERS] = {true}, has_release[RELEASES] = {false};
    size_t samples = 0;
    for (int i = 0; i < CRASHES; i++) {
        const model_crash *crash = &all->crashes[i];
        if (!crash->is_stored || !cm_str_is(group->project, project_of(i)))
            continue;
        const char *name = text("f%d", crash->name);
        if (!cm_str_is(group->name, crash->rank ? id_of(cm_str_of(name)) : name))
            continue;
        count++;
        users += !has_user[crash->user];
        has_user[crash->user] = has_release[crash->release] = true;
        first = CM_MIN(first, crash->time);
        last = CM_MAX(last, crash->time);
        trend[(crash->time - figures->trend.start) / HOUR / figures->trend.step_hours]++;
        for (size_t at = 0; at < group->samples.count; at++)
            samples += cm_str_holds(group->samples.items[at].stored, text("\"id\":\"%d\"", i / 2));
    }
    cm_names releases = {0};
    for (int i = 1; i < RELEASES; i++)
        if (has_release[i])
            PUSH_TEXT(&releases, "1.%d", i);
    assert_true(count > 0);
    assert_int_equal(figures->count, count);
    assert_int_equal(figures->users, users);
    assert_int_equal(figures->first_seen, first);
    assert_int_equal(figures->last_seen, last);
    assert_memory_equal(figures->trend.counts, trend, (size_t)figures->trend.steps * sizeof *trend);
    assert_string_equal(sorted(group->figures.releases), sorted(releases));
    assert_int_equal(group->samples.count, samples);
    assert_true(samples <= RELEASES);
}

static void check(const model *all) {
    cm_group_list list = cm_query_group_list(selecting(&everything));
    cm_failure_list failed = failures();
    for (size_t i = 0; i < list.groups.count; i++) {
        list.groups.items[i].samples = cm_query_samples(db, list.groups.items[i].id, 9, &arena);
        check_group(all, &list.groups.items[i]);
    }
    for (size_t i = 0; i < failed.reasons.count; i++)
        check_group(all, &failed.reasons.items[i]);
    int64_t stored[2] = {0}, blocked[2][IMAGES] = {0};
    for (int i = 0; i < CRASHES; i++) {
        stored[all->crashes[i].rank > 0] += all->crashes[i].is_stored;
        blocked[i % 2][all->crashes[i].image]++;
    }
    assert_int_equal(list.overview.failures, stored[0]);
    assert_int_equal(list.overview.crashes, stored[1]);
    cm_names images = {0};
    for (int project = 0; project < 2; project++)
        for (int image = 1; image < IMAGES; image++)
            if (blocked[project][image])
                PUSH_TEXT(&images, "lib%d %" PRId64, image, blocked[project][image]);
    assert_string_equal(blocks(), sorted(images));
}

TEST(every_figure_matches_a_simple_count_through_replacing_forgetting_and_expiry) {
    for (int round = 0; round < 3; round++) {
        model all = {0};
        start();
        for (int run = 0; run < 6; run++) {
            // One run is long enough for the writer to fill its filter of keys.
            for (uint64_t i = run == 2 ? 400 : random_below(80); i; i--)
                give_random_result(&all);
            ingest();
            if (run % 2)
                forget_random_user(&all);
            check(&all);
        }
        uint64_t days = 1 + random_below(DAYS - 1);
        ingest_keeping(days);
        for (int i = 0; i < CRASHES; i++)
            if (all.crashes[i].time < now - (int64_t)days * DAY)
                all.crashes[i] = (model_crash){0};
        check(&all);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_best_result_wins_in_any_order),
        cmocka_unit_test(a_failure_that_became_another_moves),
        cmocka_unit_test(a_crash_is_its_project_and_id),
        cmocka_unit_test(
            every_figure_matches_a_simple_count_through_replacing_forgetting_and_expiry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
