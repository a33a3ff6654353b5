#include "base/buf.h"
#include "intake/routes/annotations.h"
#include "intake/routes/sentry_parts.h"
#include "unit.h"

#define FIELD(name, value) {CM_LITERAL(name), .content = CM_LITERAL(value)}
#define PACKED(value) {CM_LITERAL("__sentry-event"), .content = CM_LITERAL(value), .is_file = true}
#define RELEASE "\247release\241r"

// `expected` is ID|PROJECT|RELEASE|USER.
static void check(const cm_form_part *parts, const char *expected) {
    cm_form form = {.items = (cm_form_part *)parts};
    while (parts[form.count].name.size)
        form.count++;
    CM_SCOPED(cm_arena) arena = {0};
    CM_SCOPED(cm_buf) found = {0};
    cm_origin origin = cm_annotations_read(&form, cm_sentry_parts_read(&form, &arena), &arena);
    cm_buf_printf(&found, "%.*s|%.*s|%.*s|%.*s", CM_STR_ARG(origin.id), CM_STR_ARG(origin.project),
                  CM_STR_ARG(origin.release), CM_STR_ARG(origin.user));
    assert_string_equal(cm_buf_cstr(&found), expected);
}

TEST(each_uploaders_words_are_read) {
    static const struct {
        cm_form_part parts[6];
        const char *expected;
    } cases[] = {
        {{FIELD("prod", "Electron"), FIELD("ver", "33"), FIELD("guid", "u")}, "|Electron|33|u"},
        {{FIELD("prod", "Electron"), FIELD("ver", "33"), FIELD("guid", "u"),
          FIELD("_productName", "A"), FIELD("_version", "1")},
         "|A|1|u"},
        {{FIELD("extra", "{\"ProductName\": \"Fox\", \"Version\": \"9\"}")}, "|Fox|9|"},
        {{FIELD("sentry[release]", "r@1"), FIELD("sentry[user][id]", "u1")}, "||r@1|u1"},
        {{FIELD("sentry", "{\"release\":\"r@2\",\"user\":{\"id\":2}}")}, "||r@2|2"},
        {{FIELD("sentry", "{"), FIELD("ver", " 3\n")}, "||3|"},
        {{{CM_LITERAL("prod"), .content = CM_LITERAL("a file"), .is_file = true}}, "|||"},
    };
    for (size_t i = 0; i < CM_COUNT(cases); i++)
        check(cases[i].parts, cases[i].expected);
}

TEST(sentrys_packed_event_is_read_as_far_as_it_is_sound) {
    static const struct {
        cm_form_part parts[2];
        const char *expected;
    } cases[] = {
        // {"event_id": "e1", "level": 1.5, "tags": [256, nil], "release": "r@3", "user": {"id":
        // "u3"}}
        {{PACKED("\x85\250event_id\242e1\245level\xcb\x3f\xf8\0\0\0\0\0\0\244tags\x92\xcd\x01\0\xc0"
                 "\247release\xd9\003r@3\244user\xde\0\x01\242id\242u3")},
         "e1||r@3|u3"},
        // A text and an array with lengths of two bytes, which are big-endian.
        {{PACKED("\x83\241a\xda\0\1x\241b\xdc\0\1\xc0" RELEASE)}, "||r|"},
        // Bytes, an extension, and containers with long headers.
        {{PACKED("\xdf\0\0\0\2\241a\xdc\0\3\xc4\1\xdd\xd4\1\xdf\xdd\0\0\0\1\xff" RELEASE)}, "||r|"},
        {{PACKED("\x82" RELEASE "\244user\x81\242id\245cut")}, "||r|"},
        {{PACKED("\x82" RELEASE "\241a\xdd\xff\xff\xff\xff")}, "||r|"},
        {{PACKED("\x82\241a\xc1" RELEASE)}, "|||"},
        {{PACKED("\xdb\xff\xff\xff\xff")}, "|||"},
        {{PACKED("")}, "|||"},
    };
    for (size_t i = 0; i < CM_COUNT(cases); i++)
        check(cases[i].parts, cases[i].expected);
}

TEST(endless_nesting_says_nothing) {
    static char arrays[99999];
    memset(arrays, 0x91, sizeof arrays);
    check((cm_form_part[]){{CM_LITERAL("__sentry-event"), .content = {arrays, sizeof arrays}},
                           {.is_file = false}},
          "|||");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_uploaders_words_are_read),
        cmocka_unit_test(sentrys_packed_event_is_read_as_far_as_it_is_sound),
        cmocka_unit_test(endless_nesting_says_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
