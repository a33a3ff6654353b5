#include <unistd.h>

#include "cli/arguments.h"
#include "unit.h"

static const cm_flag store = {"store", "DIR", .help = ""}, json = {"json", .help = ""};
static const cm_flag key = {"client-key", "KEY", "", .repeats = true};
static const cm_flag property = {"X", "KEY=VALUE", "", .repeats = true};
static const cm_flag *const flags[] = {&store, &json, &key, &property, NULL};

typedef struct {
    const char *words[6];
    const char *variable; // NAME=value
    const char *expected; // Each flag as [name value] and each operand as (text), or the error.
} parse_case;

static int count_of(const char *const *words) {
    int count = 0;
    while (words[count])
        count++;
    return count;
}

static void describe(const char *const *words, cm_buf *out) {
    CM_SCOPED(cm_arguments) args = {0};
    cm_error err;
    if (!cm_arguments_parse(&args, flags, count_of(words), (char **)words, &err)) {
        assert_int_equal(err.code, CM_USAGE);
        cm_buf_add(out, err.text);
        return;
    }
    for (const cm_given_flag *each = args.given.items; each != args.given.items + args.given.count;
         each++)
        cm_buf_printf(out, "[%s %s]", each->flag->name, each->flag->value ? each->value : "on");
    for (size_t i = 0; i < args.operands.count; i++)
        cm_buf_printf(out, "(%s)", args.operands.items[i]);
    cm_buf_add(out, args.wants_help ? "help" : "");
}

static void check(const parse_case *cases, size_t count) {
    for (const parse_case *each = cases; each < cases + count; each++) {
        clearenv();
        if (each->variable)
            putenv((char *)each->variable);
        CM_SCOPED(cm_buf) found = {0};
        describe(each->words, &found);
        assert_string_equal(cm_buf_cstr(&found), each->expected);
    }
}

TEST(flags_and_operands_are_read) {
    static const parse_case cases[] = {
        {{"a", "--store", "s", "-", "--json"}, NULL, "[store s][json on](a)(-)"},
        {{"--store=a=b", "-Xa=1", "-X", "b=2 c=3"}, NULL, "[store a=b][X a=1][X b=2 c=3]"},
        {{"--", "--json", "-h"}, NULL, "(--json)(-h)"},
        {{"-h", "--unknown"}, NULL, "help"},
        {{"--token=secret"}, NULL, "unknown flag --token"},
        {{"--json=1"}, NULL, "--json takes no value"},
        {{"--store", "--json"}, NULL, "--store needs a value: DIR"},
        {{"--store="}, NULL, "--store needs a value: DIR"},
        {{"-X"}, NULL, "-X needs a value: KEY=VALUE"},
    };
    check(cases, CM_COUNT(cases));
}

TEST(each_flag_is_a_variable) {
    static const parse_case cases[] = {
        {{0}, "CRASHMILL_STORE= a b=c\r\n", "[store a b=c]"},
        {{0}, "CRASHMILL_STORE=", ""},
        {{"--store", "s"}, "CRASHMILL_STORE=hidden", "[store s]"},
        {{"-Xa=1"}, "CRASHMILL_X=b=2 c=3", "[X a=1]"},
        {{0}, "CRASHMILL_JSON=Yes", "[json on]"},
        {{0}, "CRASHMILL_JSON=1", "[json on]"},
        {{0}, "CRASHMILL_JSON=OFF", ""},
        {{0}, "CRASHMILL_JSON=0", ""},
        {{0}, "CRASHMILL_JSON=maybe", "CRASHMILL_JSON must be true or false"},
    };
    check(cases, CM_COUNT(cases));
}

TEST(values_in_a_variable_go_one_to_a_line) {
    static const parse_case cases[] = {
        {{0}, "CRASHMILL_X=a=1\r\n\n  b=2 \n", "[X a=1][X b=2]"},
        {{0},
         "CRASHMILL_X=debug=broker,topic\nclient.id=a b;",
         "[X debug=broker,topic][X client.id=a b;]"},
        {{0},
         "CRASHMILL_CLIENT_KEY=first, abc=\nthird",
         "[client-key first, abc=][client-key third]"},
        {{0}, "CRASHMILL_X=sasl.password=a;b== c=d", "[X sasl.password=a;b== c=d]"},
        {{0}, "CRASHMILL_X=sasl.password=a b.c=d\ne=1", "[X sasl.password=a b.c=d][X e=1]"},
        {{0}, "CRASHMILL_X=sasl.oauthbearer.config=a=1 b=2", "[X sasl.oauthbearer.config=a=1 b=2]"},
    };
    check(cases, CM_COUNT(cases));
}

#define NEW_LINE_AT "CRASHMILL_X takes one setting to a line: start a new line at "

TEST(several_settings_on_a_line_are_refused) {
    static const parse_case cases[] = {
        {{0}, "CRASHMILL_X=a=1 b=2", NEW_LINE_AT "b="},
        {{0}, "CRASHMILL_X=a=1\tb=2", NEW_LINE_AT "b="},
        {{0}, "CRASHMILL_X=client.id=w,linger.ms=1", NEW_LINE_AT "linger.ms="},
        {{0}, "CRASHMILL_X=a=1\nb=2; acks=all\n", NEW_LINE_AT "acks="},
        {{0}, "CRASHMILL_X=sasl.password=a;b== sasl.username=c", NEW_LINE_AT "sasl.username="},
    };
    check(cases, CM_COUNT(cases));
}

TEST(a_child_gets_the_same_flags) {
    const char *words[] = {"--store=old", "--store=a b", "--json", "-Xa=1,b=2", "-Xc=3"};
    CM_SCOPED(cm_arguments) args = {0};
    CM_SCOPED(cm_arena) arena = {0};
    CM_SCOPED(cm_buf) found = {0};
    clearenv();
    assert_true(cm_arguments_parse(&args, flags, CM_COUNT(words), (char **)words, &(cm_error){0}));
    setenv("CRASHMILL_CLIENT_KEY", "not given", true);
    cm_texts variables = cm_arguments_as_environment(&args, &arena);
    clearenv();
    for (const char **each = variables.items; *each; each++)
        putenv((char *)*each);
    describe((const char *[]){NULL}, &found);
    clearenv();
    free((void *)variables.items);
    assert_string_equal(cm_buf_cstr(&found), "[store a b][json on][X a=1,b=2][X c=3]");
}

TEST(a_required_flag_names_its_variable) {
    const cm_flag *const required[] = {&(cm_flag){"page-url", "URL", "", .is_required = true},
                                       NULL};
    CM_SCOPED(cm_arguments) args = {0};
    cm_error err;
    clearenv();
    assert_false(cm_arguments_parse(&args, required, 0, (char *[]){NULL}, &err));
    assert_string_equal(err.text, "--page-url URL is required, or the variable CRASHMILL_PAGE_URL");
}

TEST(numbers_and_seconds_are_checked) {
    enum { REFUSED = -1 };
    static const struct {
        const char *text;
        int64_t from_1_to_10, milliseconds;
    } cases[] = {
        {"1", 1, 1000},
        {"10", 10, 10000},
        {"0", REFUSED, 0},
        {"11", REFUSED, 11000},
        {"1.5", REFUSED, 1500},
        {"2s", REFUSED, 2000},
        {"2m", REFUSED, REFUSED},
        {"-1", REFUSED, REFUSED},
        {"nan", REFUSED, REFUSED},
        {"18446744073709551617", REFUSED, REFUSED},
    };
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        const cm_arguments args = {.given = {&(cm_given_flag){&store, cases[i].text}, 1, 1}};
        uint64_t number;
        int64_t ms;
        cm_error err;
        assert_int_equal(cm_flag_number(&args, &store, 1, 10, &number, &err) ? (int64_t)number
                                                                             : REFUSED,
                         cases[i].from_1_to_10);
        assert_int_equal(cm_flag_milliseconds(&args, &store, &ms, &err) ? ms : REFUSED,
                         cases[i].milliseconds);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_and_operands_are_read),
        cmocka_unit_test(each_flag_is_a_variable),
        cmocka_unit_test(values_in_a_variable_go_one_to_a_line),
        cmocka_unit_test(several_settings_on_a_line_are_refused),
        cmocka_unit_test(a_child_gets_the_same_flags),
        cmocka_unit_test(a_required_flag_names_its_variable),
        cmocka_unit_test(numbers_and_seconds_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
