#include "groups/web/html.h"

#include "unit.h"

TEST(every_kind_of_text_is_escaped_and_markup_is_not) {
    CM_SCOPED(cm_buf) out = {0};
    char changeable[] = "<i>";
    const char *constant = "a&b";
    cm_html(&out, "<p>", cm_str_of("\"\n"), "|", changeable, "|", constant, "|", "<b>", "</p>");
    assert_string_equal(cm_buf_cstr(&out), "<p>&quot;\\n|&lt;i&gt;|a&amp;b|&lt;b&gt;</p>");
}

TEST(counts_have_commas_and_other_numbers_do_not) {
    CM_SCOPED(cm_buf) out = {0};
    cm_html(&out, "", INT64_C(999), " ", INT64_C(1002030), " ", 3600, "");
    assert_string_equal(cm_buf_cstr(&out), "999 1,002,030 3600");
}

TEST(a_link_holds_what_differs_from_the_defaults) {
    CM_SCOPED(cm_buf) out = {0};
    const cm_filter filter = {cm_str_of("a&\"b"), .limit = CM_DEFAULT_ROWS, .offset = 1000};
    cm_html(&out, "./", filter, "");
    assert_string_equal(cm_buf_cstr(&out), "./?project=a%26%22b&amp;offset=1000");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_text_is_escaped_and_markup_is_not),
        cmocka_unit_test(counts_have_commas_and_other_numbers_do_not),
        cmocka_unit_test(a_link_holds_what_differs_from_the_defaults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
