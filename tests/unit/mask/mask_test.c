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
        {"git ghp_"
         "0123456789abcdefghij failed.",
         "git [secret] failed."},
        {"(sk_live_"
         "0123456789abcdef, xoxb-"
         "0123456789-abcdefg)",
         "([secret], [secret])"},
        {"as AKIA"
         "0123456789ABCDEF.",
         "as [secret]."},
        {"ghp_init and my_api_call_with_a_long_name", "ghp_init and my_api_call_with_a_long_name"},
        {"GET /a?key=5f2c&n=1&sig=77 with key=left",
         "GET /a?key=[secret]&n=1&sig=[secret] with key=left"},
        {"~ann/a.txt in ~Widget() at ~5/s", "~[user]/a.txt in ~Widget() at ~5/s"},
        {"sent Bearer abc.DEF-1+/= twice", "sent Bearer [secret] twice"},
        {"bearer token abc123", "bearer token [secret]"},
        {"Authorization: Basic YTpi\r\nHost: h", "Authorization: [secret]\r\nHost: h"},
        {"{\"authorization\":\"Bearer a b\",\"n\":1}", "{\"authorization\":\"[secret]\",\"n\":1}"},
        {"{\\\"apiKey\\\": \\\"k\\\"}", "{\\\"apiKey\\\": \\\"[secret]\\\"}"},
        {"/a?access_token=k1&page=2", "/a?access_token=[secret]&page=2"},
        {"DB_PASSWORD = 'a \\' b' set", "DB_PASSWORD = '[secret]' set"},
        {"ran 'x --password=a'b'", "ran 'x --password=[secret]'"},
        {"token: 0123456789", "token: [secret]"},
        {"Cookie: a=1; b=2\nHost: h", "Cookie: [secret]\nHost: h"},
        {"char * password = 0x00a1 \"hunter2\"", "char * password = 0x00a1 \"[secret]\""},
        {"open /mnt/c/Users/john.doe failed", "open /mnt/c/Users/[user] failed"},
        {"HOME=/var/home/john.doe", "HOME=/var/home/[user]"},
        {"chdir /usr/home/j.smith: denied", "chdir /usr/home/[user]: denied"},
        {"../../home/ann/a.cc -I/home/ann/include mnt/c/Users/ann.lee",
         "../../home/[user]/a.cc -I/home/[user]/include mnt/c/Users/[user]"},
        {"/usr/src/home/ann/a.cc /var/home/ann.c/x",
         "/usr/src/home/[user]/a.cc /var/home/[user]/x"},
        {"file%3A%2F%2F%2Fhome%2Fjdoe%2Fa.txt", "file%3A%2F%2F%2Fhome%2F[user]%2Fa.txt"},
        {"C%3a%5cUsers%5cAnn%20Lee%5ca 100%", "C%3a%5cUsers%5c[user]%5ca 100%"},
        {"Authorization: ApiKey k123456", "Authorization: [secret]"},
        {"Authorization: AWS4-HMAC-SHA256 Credential=a/b, Signature=c", "Authorization: [secret]"},
        {"Proxy-Authorization: Digest username=\"ann\", response=\"5f\"",
         "Proxy-Authorization: [secret]"},
        {"curl -H 'Cookie: a=1; b=\"2\"' -v", "curl -H 'Cookie: [secret]' -v"},
        {"/a?X-Amz-Signature=5f&n=1", "/a?X-Amz-Signature=[secret]&n=1"},
        {"SECRET_KEY_BASE=5f password_confirmation=1234 password1=a",
         "SECRET_KEY_BASE=[secret] password_confirmation=[secret] password1=[secret]"},
        {"app.secret_key_base: 5f2c and \"passwordAgain\": \"a b\"",
         "app.secret_key_base: [secret] and \"passwordAgain\": \"[secret]\""},
        {"db_pass=a pass=b JSESSIONID=c password_for_account=d",
         "db_pass=[secret] pass=[secret] JSESSIONID=[secret] password_for_account=[secret]"},
        {"run --password hunter2 -v -api-key 'a b' --pass c",
         "run --password [secret] -v -api-key '[secret]' --pass [secret]"},
        {"['--token', 'a', '-v']", "['--token', '[secret]', '-v']"},
        {"<a><password>a b</password><x:Token id=\"1\">c</x:Token></a>",
         "<a><password>[secret]</password><x:Token id=\"1\">[secret]</x:Token></a>"},
        {"<secret><![CDATA[a<b]]></secret>", "<secret><![CDATA[[secret]]]></secret>"},
        {"Bearer\u00a05f2c", "Bearer\u00a0[secret]"},
        {"h=Bearer%205f2c&i=Bearer+5f2c", "h=Bearer%20[secret]&i=Bearer+[secret]"},
        {"next=%2F%3Fpassword%3Da%26n%3D1&token=a%20b",
         "next=%2F%3Fpassword%3D[secret]%26n%3D1&token=[secret]"},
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
        "src/users/list.cc, src/home/ui/a.cc ../lib/home/ui/a.cc /ci/ui/users/list.cc, b/c",
        "token_count=3 tokenType=comma render_pass=shadow bypass=1 --token-file a --password -v",
        "cookie_jar.cc:12: TokenStream: out of range, libsecret-1.so.0: not found",
        "std::vector<Token> parse(Box<Secret>, int) <b>a%20b</b> 5%2",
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
        "User",       "user_id",   "ip_address", "secretValue", "two-factor",  "Authorization",
        "pass",       "db_pass",   "session_id", "user.ip"};
    static const char *const harmless[] = {
        "",        "author",        "tokenizer", "user_agent", "microphone",  "gpu",
        "key",     "os.version",    "s",         "secretary",  "render_pass", "bypass",
        "tooltip", "session_length"};
    for (size_t i = 0; i < CM_COUNT(private); i++)
        if (!cm_name_is_private(cm_str_of(private[i])))
            fail_msg("%s", private[i]);
    for (size_t i = 0; i < CM_COUNT(harmless); i++)
        if (cm_name_is_private(cm_str_of(harmless[i])))
            fail_msg("%s", harmless[i]);
}

TEST(an_address_is_masked_amid_any_text) {
    static const char *const pieces[] = {
        "/home/", "\\",   "Users", " ",   "@",  "a", ".com",   "%40", "token",  "=",
        ":",      "\"",   "//",    "eyJ", "0x", ";", "Bearer", "'",   "\xc3",   "\n",
        "A",      "\\\"", "%2F",   "%",   "<",  ">", "</",     "--",  "cookie", "src"};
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
