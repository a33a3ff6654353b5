#include "store/bucket.h"
#include "unit.h"

static void a_bucket_at_amazon_is_followed_only_to_a_region(void **state) {
    (void)state;
    static const struct {
        const char *name, *options, *told, *url;
    } cases[] = {
        {"b", "region=eu-west-1", "", "https://b.s3.eu-west-1.amazonaws.com/k"},
        {"b", "region=eu-west-1", "ap-south-1", "https://b.s3.ap-south-1.amazonaws.com/k"},
        {"a.b", "region=eu-west-1", "ap-south-1", "https://s3.ap-south-1.amazonaws.com/a.b/k"},
        {"b", "region=eu-west-1", "x.example/", "https://b.s3.eu-west-1.amazonaws.com/k"},
        {"b", "endpoint=https%3A%2F%2Fs3.example/", "ap-south-1", "https://s3.example/b/k"},
    };
    unsetenv("AWS_ENDPOINT_URL");
    unsetenv("AWS_ENDPOINT_URL_S3");
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        CM_SCOPED(cm_bucket) bucket = {0};
        assert_true(cm_bucket_init(&bucket, cm_str_of(cases[i].name), cm_str_of(cases[i].options),
                                   &(cm_error){0}));
        cm_bucket_learn_region(&bucket, cases[i].told);
        char *url = cm_bucket_url(&bucket, cm_bucket_region(&bucket), "/k");
        assert_string_equal(url, cases[i].url);
        free(url);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bucket_at_amazon_is_followed_only_to_a_region),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
