#include "base/buf.h"
#include "mask/names.h"
#include "mask/text.h"
#include "unit.h"

static void check(const char *text, const char *wanted) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_str masked = cm_mask_text(cm_str_of(text), &arena);
    if (!cm_str_is(masked, wanted))
        fail_msg("'%s' gave '%.*s', not '%s'", text, CM_STR_ARG(masked), wanted);
}

TEST(personal_data_and_secrets_are_masked) {
    static const char *const cases[][2] = {
        {"ann@example.com", "[email]"},
        {"no mail for 'Ann.O'Lee+x@mail.example.co.uk'.", "no mail for '[email]'."},
        {"<a@b.io>, <c@163.com>.", "<[email]>, <[email]>."},
        {"jürgen@müller.de failed", "[email] failed"},
        {"GET /?to=ann%40example.com&n=1", "GET /?to=[email]&n=1"},
        {"/tmp/ann@example.com.db/x", "/tmp/[email]/x"},
        {"/home/ann/app/a.cc:3", "/home/[user]/app/a.cc:3"},
        {"cannot open /home/ann for writing /tmp/x", "cannot open /home/[user] for writing /tmp/x"},
        {"'/home/ann.lee' and /home/bob.", "'/home/[user]' and /home/[user]."},
        {"/home/ann:/home/bob/bin", "/home/[user]:/home/[user]/bin"},
        {"file:///Users/ann/x", "file:///Users/[user]/x"},
        {"C:\\Users\\Ann van der Lee\\a.txt", "C:\\Users\\[user]\\a.txt"},
        {"c:/USERS/o'lee (work)/a", "c:/USERS/[user]/a"},
        {"C:\\\\users\\\\ann lee\\\\a", "C:\\\\users\\\\[user]\\\\a"},
        {"C:\\Users\\Ann Lee is full", "C:\\Users\\[user] is full"},
        {"\"C:\\Users\\ann lee\"", "\"C:\\Users\\[user]\""},
        {"C:\\Users\\田中 太郎\\a", "C:\\Users\\[user]\\a"},
        {"D:\\Documents and Settings\\ann\\a", "D:\\Documents and Settings\\[user]\\a"},
        {"/mnt/c/Users/ann/a /var/home/bob /run/media/eve/disk",
         "/mnt/c/Users/[user]/a /var/home/[user] /run/media/[user]/disk"},
        {"/home/ann/Users/bob/x", "/home/[user]/Users/[user]/x"},
        {"sent Bearer abc.DEF-1+/= twice", "sent Bearer [secret] twice"},
        {"bearer token abc123", "bearer token [secret]"},
        {"Authorization: Basic YTpi failed", "Authorization: Basic [secret] failed"},
        {"{\"authorization\":\"Bearer a b\",\"n\":1}", "{\"authorization\":\"[secret]\",\"n\":1}"},
        {"{\\\"apiKey\\\": \\\"k\\\"}", "{\\\"apiKey\\\": \\\"[secret]\\\"}"},
        {"/a?access_token=k1&page=2", "/a?access_token=[secret]&page=2"},
        {"DB_PASSWORD = 'a \\' b' set", "DB_PASSWORD = '[secret]' set"},
        {"ran 'x --password=a'b'", "ran 'x --password=[secret]'"},
        {"token: 0123456789", "token: [secret]"},
        {"Cookie: a=1; b=2\nHost: h", "Cookie: [secret]\nHost: h"},
        {"char * password = 0x00a1 \"hunter2\"", "char * password = 0x00a1 \"[secret]\""},
        {"postgres://ann:p@ss@db:5432/x", "postgres://[secret]@db:5432/x"},
        {"bad eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln here", "bad [secret] here"},
        {"-----BEGIN EC PRIVATE KEY-----\nAAAA\n-----END EC PRIVATE KEY-----",
         "-----BEGIN EC PRIVATE KEY-----[secret]-----END EC PRIVATE KEY-----"},
    };
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        check(cases[i][0], cases[i][1]);
        check(cases[i][1], cases[i][1]);
    }
}

TEST(other_text_stays) {
    static const char *const cases[] = {
        "",
        "app@2.0.1 com.example.app@2.0.1+45 app@2.0.1-beta.rc lib@v1.2.3-pre.final/a.go",
        "memcpy@GLIBC_2.14 memcpy@@GLIBC_2.2.5 foo@plt _f@8 ?f@Grid@@QEAAXXZ",
        "android.hardware.audio@2.0-impl.so system@framework@boot.oat icon@2x.png",
        "getty@tty1.service java.lang.Object@1b2c3d @example.com 100%40",
        "/usr/lib/libc.so.6 /homework/a /myhome/a src/home/view.cc /home/ home/a",
        "Token::parse: assertion token == nullptr || secret != 0 failed",
        "unexpected token: } in auth.c:12, tokenizer=fast, auth: failed",
        "https://example.com:8080/a@b 2026-12-01T09:30:00Z keyJar.eyJ",
    };
    for (size_t i = 0; i < CM_COUNT(cases); i++)
        check(cases[i], cases[i]);
}

TEST(names_tell_of_private_values) {
    static const char *const private[] = {
        "password",   "DB_PASSWD", "X-Api-Key",  "apiKey",      "accesstoken", "token_id",
        "Set-Cookie", "oauth",     "user.email", "credentials", "mysql_pwd",   "private_key",
        "User",       "user_id",   "ip_address", "secretValue", "two-factor",  "Authorization"};
    static const char *const harmless[] = {"",           "author",   "tokenizer", "user_agent",
                                           "microphone", "gpu",      "key",       "os.version",
                                           "s",          "secretary"};
    for (size_t i = 0; i < CM_COUNT(private); i++)
        if (!cm_name_is_private(cm_str_of(private[i])))
            fail_msg("%s", private[i]);
    for (size_t i = 0; i < CM_COUNT(harmless); i++)
        if (cm_name_is_private(cm_str_of(harmless[i])))
            fail_msg("%s", harmless[i]);
}

TEST(an_address_is_masked_amid_any_text) {
    static const char *const pieces[] = {"/home/", "\\", "Users", " ",  "@",  "a",   ".com", "%40",
                                         "token",  "=",  ":",     "\"", "//", "eyJ", "0x",   ";",
                                         "Bearer", "'",  "\xc3",  "\n", "A",  "\\\""};
    for (int round = 0; round < 20000; round++) {
        CM_SCOPED(cm_buf) text = {0};
        CM_SCOPED(cm_arena) arena = {0};
        for (uint64_t left = 1 + random_below(12), at = random_below(left); left--;) {
            cm_buf_add(&text, pieces[random_below(CM_COUNT(pieces))]);
            cm_buf_add(&text, left == at ? " zed@example.org " : "");
        }
        // An exact copy, so that a read past the end shows.
        char *exact = memcpy(cm_alloc(text.size, 1), text.data, text.size);
        bool is_left = cm_str_holds(cm_mask_text((cm_str){exact, text.size}, &arena), "zed");
        free(exact);
        if (is_left)
            fail_msg("%s", cm_buf_cstr(&text));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(personal_data_and_secrets_are_masked),
                                       cmocka_unit_test(other_text_stays),
                                       cmocka_unit_test(names_tell_of_private_values),
                                       cmocka_unit_test(an_address_is_masked_amid_any_text)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
