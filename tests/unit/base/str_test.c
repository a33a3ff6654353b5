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
            (ok && value != strtoull(text, NULL, 16)))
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

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(hex_agrees_with_strtoull),
                                       cmocka_unit_test(decimal_stops_at_64_bits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
