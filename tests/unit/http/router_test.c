#include "http/router.h"
#include "intake/routes/routes.h"
#include "unit.h"

TEST(a_path_matches_part_by_part) {
    static const struct {
        const char *pattern, *path;
        const char *parameter; // NULL where it does not match.
    } cases[] = {
        {"/", "/", ""},
        {"/", "/a", NULL},
        {"/a", "/", NULL},
        {"/a", "/ab", NULL},
        {"/a", "/A", NULL},
        {"/a/b/", "//a//b", ""},
        {"/a/b", "/a/b/", ""},
        {"/a/b", "/a/b/c", NULL},
        {"/a/b", "/c/a/b", NULL},
        {"/a/{name}/c", "/a/b/c", "b"},
        {"/a/{name}", "/a/", NULL},
        {"/a/{name}", "/a/b/c", NULL},
    };
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        cm_str parameter = CM_LITERAL("unset");
        bool matches = cm_route_matches(cases[i].pattern, cm_str_of(cases[i].path), &parameter);
        if (matches != (cases[i].parameter != NULL) ||
            (matches && !cm_str_is(parameter, cases[i].parameter)))
            fail_msg("%s against %s", cases[i].path, cases[i].pattern);
    }
}

TEST(only_sentrys_routes_take_a_prefix_and_hide_failures) {
    static const struct {
        const char *path, *route, *parameter;
        bool hides_failures;
    } cases[] = {
        {"/v1/crashes", "/v1/crashes", "", false},
        {"/v1/crashes/more", "none", "", false},
        {"/proxy/v1/crashes", "none", "", false},
        {"/v1/symbols/", "/v1/symbols", "", false},
        {"/v1/symbols/app", "/v1/symbols/{name}", "app", false},
        {"/api/store/", "/api/store/", "", true},
        {"/api/7/minidump", "/api/{project}/minidump/", "7", true},
        {"/behind/api/proxy/api/1/envelope", "/api/{project}/envelope/", "1", true},
        {"/api/1/other/", "none", "", false},
    };
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        cm_str path = cm_str_of(cases[i].path), parameter = {0};
        const cm_intake_route *route = cm_intake_route_find(path, &parameter);
        assert_string_equal(route ? route->path : "none", cases[i].route);
        assert_true(cm_str_is(parameter, cases[i].parameter));
        assert_int_equal(cm_intake_hides_failures(path), cases[i].hides_failures);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_matches_part_by_part),
        cmocka_unit_test(only_sentrys_routes_take_a_prefix_and_hide_failures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
