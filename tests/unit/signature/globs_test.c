#include <fnmatch.h>

#include "signature/globs.h"
#include "unit.h"

static void make_up(char *text, size_t size, const char *letters) {
    for (size_t i = 0; i < size; i++)
        text[i] = letters[random_below(strlen(letters))];
}

TEST(patterns_agree_with_fnmatch) {
    size_t matches = 0;
    for (int round = 0; round < 100000; round++) {
        char name[24] = {0}, pattern[24] = {0};
        size_t size = 1 + random_below(20);
        make_up(name, size, "_ab");
        memcpy(pattern, name, size);
        for (size_t changes = random_below(3); changes; changes--)
            make_up(pattern + random_below(size + 1), 1, "**?ab");
        cm_glob_set set = {0};
        cm_glob_set_add(&set, (cm_glob){.name = cm_str_of(pattern)});
        bool fits = cm_glob_set_find(&set, &(cm_match_target){.name = cm_str_of(name)});
        cm_glob_set_deinit(&set);
        if (fits != !fnmatch(pattern, name, 0))
            fail_msg("%s and %s", pattern, name);
        matches += fits;
    }
    assert_in_range(matches, 10000, 90000);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(patterns_agree_with_fnmatch)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
