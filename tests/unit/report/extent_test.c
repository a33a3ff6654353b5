#include "report/json/extent.h"

#include <jansson.h>

#include "base/buf.h"
#include "unit.h"

static json_t *random_text(void) {
    static const char awkward[] = "\\\\\"\n{}[],: a";
    char text[40];
    size_t size = random_below(sizeof text);
    for (size_t i = 0; i < size; i++)
        text[i] = awkward[random_below(sizeof awkward - 1)];
    return json_stringn(text, size);
}

// NOLINTNEXTLINE(misc-no-recursion)
static json_t *random_container(int depth) {
    json_t *made = random_below(2) ? json_array() : json_object();
    for (uint64_t left = random_below(4); left; left--) {
        json_t *value = depth && random_below(2) ? random_container(depth - 1) : random_text();
        json_auto_t *key = random_text();
        if (json_is_array(made))
            json_array_append_new(made, value);
        else
            json_object_set_new(made, json_string_value(key), value);
    }
    return made;
}

TEST(a_value_ends_where_jansson_ended_it) {
    for (int round = 0; round < 3000; round++) {
        json_auto_t *value = random_container(3);
        char *written = json_dumps(value, JSON_INDENT(random_below(3)));
        CM_SCOPED(cm_buf) text = {0};
        cm_buf_printf(&text, "%s{\"next\":[]}]", written);
        assert_int_equal(cm_json_extent(cm_buf_str(&text)), strlen(written));
        assert_int_equal(cm_json_extent((cm_str){written, random_below(strlen(written))}), 0);
        free(written);
    }
}

TEST(a_value_that_was_cut_does_not_swallow_the_next) {
    static const char *const cases[] = {"{\"a\":\"cut\n{\"b\":\"\"}}", "{\"a\":1\n{\"b\":2}}",
                                        "{\"a\":[\"x\" \n [1]]}"};
    for (size_t i = 0; i < CM_COUNT(cases); i++)
        assert_int_equal(cm_json_extent(cm_str_of(cases[i])), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_ends_where_jansson_ended_it),
        cmocka_unit_test(a_value_that_was_cut_does_not_swallow_the_next)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
