#include "base/memory.h"
#include "http/host_check.h"
#include "unit.h"

static void check(const cm_host *own, bool is_allowed, const char *const *headers) {
    for (; *headers; headers++)
        if (cm_host_is_allowed(cm_str_of(*headers), own) != is_allowed)
            fail_msg("'%s' is %s", *headers, is_allowed ? "refused" : "allowed");
}

TEST(only_localhost_and_addresses_are_allowed) {
    check(&(cm_host){0}, true,
          (const char *[]){"localhost", "LocalHost.:8090", "127.0.0.1:1", "192.0.2.7", "[::1]:8090",
                           "", NULL});
    check(&(cm_host){0}, false,
          (const char *[]){"evil.example", "localhost.evil.example", "127.0.0.1.evil.example:80",
                           ":80", ".", "localhost:80@evil.example", "<script>", NULL});
}

TEST(the_host_of_the_page_url_is_allowed) {
    cm_host own = {0};
    assert_true(cm_host_from_url("https://me@Crashes.example:8443/page/", &own));
    check(&own, true,
          (const char *[]){"crashes.example", "crashes.example:8443", "localhost", NULL});
    check(&own, false, (const char *[]){"a.crashes.example", "me", NULL});
    assert_false(cm_host_from_url("crashes.example", &own));
    assert_false(cm_host_from_url("ftp://crashes.example", &own));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_localhost_and_addresses_are_allowed),
        cmocka_unit_test(the_host_of_the_page_url_is_allowed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
