#include "base/buf.h"
#include "http/multipart.h"
#include "unit.h"

#define TYPE "multipart/form-data; boundary=b"
#define HEAD "Content-Disposition: form-data; name="

TEST(forms_are_read_or_refused_with_the_cause) {
    static const struct {
        const char *type, *body;
        const char *expected; // Each part as [name file:content], or the error.
    } cases[] = {
        {TYPE,
         "--b\r\n" HEAD "\"a\"\r\n\r\n1\r\n--b\r\n" HEAD
         "\"f\"; filename=\"x; y\"\r\n\r\n\r\n--b--\r\n",
         "[a -:1][f x; y:]"},
        {TYPE, "preamble\n--b \n" HEAD "a\n\n1\r\n--b--", "[a -:1\r]"},
        {TYPE, "--b\r\n" HEAD "a\r\n\r\n\r\n--bb\r\n--\r\n--b--", "[a -:\r\n--bb\r\n--]"},
        {"Multipart/Form-Data; Boundary=\"b c\"",
         "--b c\r\n" HEAD "a; filename=\"\"\r\n\r\n1\r\n--b c--", "[a :1]"},
        {"", "--own\r\n" HEAD "a\r\n\r\n1\r\n--own--", "[a -:1]"},
        {TYPE, "--b--\r\n", ""},
        {TYPE, "--b\r\n" HEAD "a\r\n\r\n1", "the form is cut short"},
        {TYPE, "text", "the form does not hold its boundary"},
        {"multipart/form-data", "text", "the form has no boundary"},
    };
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        CM_SCOPED(cm_form) form = {0};
        CM_SCOPED(cm_buf) found = {0};
        cm_error err;
        if (!cm_form_read(&form, cm_str_of(cases[i].type), cm_str_of(cases[i].body), &err))
            cm_buf_add(&found, err.text);
        for (size_t n = 0; n < form.count; n++) {
            const cm_form_part *part = &form.items[n];
            cm_str file = part->is_file ? part->file_name : cm_str_of("-");
            cm_buf_printf(&found, "[%.*s %.*s:%.*s]", CM_STR_ARG(part->name), CM_STR_ARG(file),
                          CM_STR_ARG(part->content));
        }
        assert_string_equal(cm_buf_cstr(&found), cases[i].expected);
    }
}

TEST(any_bytes_come_through_a_form) {
    for (int round = 0; round < 2000; round++) {
        char bytes[24];
        cm_str content = {bytes, random_below(sizeof bytes)};
        for (size_t i = 0; i < content.size; i++)
            bytes[i] = "\r\n-a \0"[random_below(6)];
        CM_SCOPED(cm_buf) body = {0};
        cm_buf_add(&body, "--b\r\n" HEAD "a\r\n\r\n");
        cm_buf_add_str(&body, content);
        cm_buf_add(&body, "\r\n--b--\r\n");
        CM_SCOPED(cm_form) form = {0};
        assert_true(cm_form_read(&form, cm_str_of(TYPE), cm_buf_str(&body), &(cm_error){0}));
        assert_true(cm_str_equal(cm_form_find(&form, "a")->content, content));
    }
}

TEST(a_form_has_a_limit_on_parts) {
    CM_SCOPED(cm_buf) body = {0};
    for (int i = 0; i < 10001; i++)
        cm_buf_add(&body, "--b\n\n\n");
    cm_buf_add(&body, "--b--");
    CM_SCOPED(cm_form) form = {0};
    cm_error err;
    assert_false(cm_form_read(&form, cm_str_of(TYPE), cm_buf_str(&body), &err));
    assert_int_equal(err.code, CM_TOO_LARGE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(forms_are_read_or_refused_with_the_cause),
        cmocka_unit_test(any_bytes_come_through_a_form),
        cmocka_unit_test(a_form_has_a_limit_on_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
