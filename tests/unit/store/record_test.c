#include "store/record.h"
#include "unit.h"

#define ID "\"0123456789abcdef0123456789abcdef0\""
#define HASH "\"00112233445566778899aabbccddeeff\""
#define NUMBERS                                                                                    \
    "\"size\":5000000000,\"detail\":3,\"functions\":7,\"missing_parts\":0,\"converter\":3"

// A writer compares its text with the store's, so an unchanged record must keep its bytes.
TEST(a_record_is_written_as_it_was_read) {
    static const char *const texts[] = {
        "{\"debug_id\":" ID ",\"lines\":" HASH "," NUMBERS "}\n",
        "{\"debug_id\":" ID
        ",\"code_id\":\"5ab380779000\",\"name\":\"a/\\\"é\\\\\",\"arch\":\"x86\","
        "\"lines\":" HASH "," NUMBERS ",\"unwind\":" HASH
        ",\"unwind_size\":1,\"unwind_coverage\":2,\"unwind_converter\":3}\n",
        "{\"alias_of\":" ID ",\"name\":\"a.pdb\"}\n{\"alias_of\":" ID "}\n",
    };
    for (size_t i = 0; i < CM_COUNT(texts); i++) {
        CM_SCOPED(cm_record) record = {0};
        CM_SCOPED(cm_buf) written = {0};
        assert_true(cm_record_parse(cm_str_of(texts[i]), &record, &(cm_error){0}));
        cm_record_write(&record, &written);
        assert_string_equal(cm_buf_cstr(&written), texts[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_record_is_written_as_it_was_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
