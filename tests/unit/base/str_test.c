#include <inttypes.h>

#include "base/buf.h"
#include "unit.h"

TEST(hex_agrees_with_strtoull) {
    static const char alphabet[] =
        "0123456789abcdefABCDEF0123456789abcdefABCDEF/:@G`g \x10\xb1\xe1";
    for (int round = 0; round < 100000; round++) {
        char text[17] = {0};
        size_t size = 1 + random_below(16), choices = round % 2 ? 22 : sizeof alphabet - 1;
        for (size_t i = 0; i < size; i++)
            text[i] = alphabet[random_below(choices)];
        uint64_t value = 0;
        bool ok = cm_str_to_hex(cm_str_of(text), &value);
        if (ok != (strspn(text, "0123456789abcdefABCDEF") == size) ||
            value != (ok ? strtoull(text, NULL, 16) : 0))
            fail_msg("%s", text);
    }
}

TEST(decimal_stops_at_64_bits) {
    uint64_t value;
    assert_true(cm_str_to_decimal(cm_str_of("18446744073709551615"), &value) &&
                value == UINT64_MAX);
    assert_false(cm_str_to_decimal(cm_str_of("18446744073709551616"), &value));
    assert_false(cm_str_to_decimal(cm_str_of(""), &value));
}

TEST(written_numbers_agree_with_printf) {
    CM_SCOPED(cm_buf) ours = {0}, theirs = {0};
    for (uint64_t round = 0, power = 1; round < 200000; round++) {
        power = power > UINT64_MAX / 10 ? 1 : power * 10;
        uint64_t value = round < 2000 ? power - round % 3 : ~random_below(UINT64_MAX) >> round % 64;
        ours.size = theirs.size = 0;
        cm_buf_add_decimal(&ours, value);
        cm_buf_add_hex(&ours, value);
        cm_buf_printf(&theirs, "%" PRIu64 "0x%" PRIx64, value, value);
        assert_string_equal(cm_buf_cstr(&ours), cm_buf_cstr(&theirs));
    }
}

TEST(searches_agree_with_the_c_library) {
    for (int round = 0; round < 20000; round++) {
        size_t size = random_below(80);
        char *text = cm_alloc(size + 1, 1), needle[6] = {0};
        for (size_t i = 0; i < size; i++)
            text[i] = "aabbb\xe1\xe1\xe1\r\n"[random_below(random_below(9) ? 8 : 10)];
        for (size_t i = random_below(sizeof needle); i--;)
            needle[i] = "ab\xe1"[random_below(3)];
        const char *at = strstr(text, needle);
        cm_str rest = {text, size}, line = {0};
        assert_int_equal(cm_str_find(rest, needle), at ? (size_t)(at - text) : size);
        cm_str_next_line(&rest, &line);
        assert_int_equal(line.size, strcspn(text, "\r\n"));
        free(text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(hex_agrees_with_strtoull),
                                       cmocka_unit_test(searches_agree_with_the_c_library),
                                       cmocka_unit_test(written_numbers_agree_with_printf),
                                       cmocka_unit_test(decimal_stops_at_64_bits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
