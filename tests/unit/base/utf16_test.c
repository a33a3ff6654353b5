#include "base/memory.h"
#include "base/text.h"
#include "unit.h"

TEST(utf16_becomes_utf8_and_a_lone_surrogate_is_replaced) {
    static const struct {
        const char *name;
        cm_str bytes, expected;
    } cases[] = {
        {"nothing", CM_LITERAL("\xff\xfe"), CM_LITERAL("")},
        {"little-endian", CM_LITERAL("\xff\xfez\0\xe9\0\xac\x20"), CM_LITERAL("zé€")},
        {"big-endian", CM_LITERAL("\xfe\xff\0z\x20\xac"), CM_LITERAL("z€")},
        {"a pair", CM_LITERAL("\xff\xfe\x3d\xd8\x00\xde"), CM_LITERAL("😀")},
        {"a lone first half", CM_LITERAL("\xff\xfe\x3d\xd8z\0"), CM_LITERAL("\ufffdz")},
        {"a lone second half", CM_LITERAL("\xff\xfe\x00\xdez\0"), CM_LITERAL("\ufffdz")},
        {"two second halves", CM_LITERAL("\xff\xfe\x00\xde\x00\xde"), CM_LITERAL("\ufffd\ufffd")},
        {"a half before a pair", CM_LITERAL("\xff\xfe\x3d\xd8\x3d\xd8\x00\xde"),
         CM_LITERAL("\ufffd😀")},
        {"cut within a pair", CM_LITERAL("\xff\xfez\0\x3d\xd8\x00"), CM_LITERAL("z\ufffd")},
        {"an odd last byte", CM_LITERAL("\xff\xfez\0y"), CM_LITERAL("z")},
        {"a NUL and a second mark", CM_LITERAL("\xff\xfe\xff\xfe\0\0"), CM_LITERAL("\ufeff\0")},
        {"UTF-8 with its mark", CM_LITERAL("\xef\xbb\xbfzé"), CM_LITERAL("zé")},
    };
    CM_SCOPED(cm_arena) arena = {0};
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        cm_str text = cm_text_decode(cases[i].bytes, &arena);
        if (!cm_str_equal(text, cases[i].expected))
            fail_msg("%s: %.*s", cases[i].name, CM_STR_ARG(text));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(utf16_becomes_utf8_and_a_lone_surrogate_is_replaced)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
