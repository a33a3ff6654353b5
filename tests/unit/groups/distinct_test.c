#include "groups/columns/distinct.h"

#include "base/hash.h"
#include "unit.h"

// Each user comes twice. `most` is the bound that the caller knows, which may be far too high.
static int64_t count_of(int64_t users, int64_t most) {
    cm_distinct all = {.most = most};
    for (int64_t i = 0; i < 2 * users; i++) {
        int64_t number = i % users;
        cm_distinct_add(
            &all, cm_hash64((cm_str){(const char *)&number, sizeof number}, (uint64_t)most) | 1);
    }
    return cm_distinct_finish(&all);
}

TEST(users_are_exact_up_to_the_limit) {
    for (int64_t users = 1; users <= 16000; users = users * 3 + 1) {
        assert_int_equal(count_of(users, users), users);
        assert_int_equal(count_of(users, 10000000), users);
    }
    assert_int_equal(count_of(16000, 20000), 16000);
}

TEST(users_are_within_a_hundredth_above_it) {
    for (int64_t users = 16001; users < 3000000; users *= 3) {
        assert_in_range(count_of(users, users + 1), users - users / 100, users + users / 100);
        assert_in_range(count_of(users, 20 * users), users - users / 100, users + users / 100);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(users_are_exact_up_to_the_limit),
        cmocka_unit_test(users_are_within_a_hundredth_above_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
