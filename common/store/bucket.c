#include "store/bucket.h"

#include <curl/curl.h>
#include <stdatomic.h>

#include "base/libraries.h"

typedef struct {
    char *region, *endpoint, *credentials;
} bucket_options;

static void bucket_options_deinit(bucket_options *options) {
    curl_free(options->region);
    curl_free(options->endpoint);
    curl_free(options->credentials);
}

static bool parse_options(cm_str text, bucket_options *options, cm_error *err) {
    while (text.size) {
        cm_str value = cm_str_cut(&text, "&"), name = cm_str_cut(&value, "=");
        char **field = cm_str_is(name, "region")        ? &options->region
                       : cm_str_is(name, "endpoint")    ? &options->endpoint
                       : cm_str_is(name, "credentials") ? &options->credentials
                                                        : NULL;
        if (!field || *field || !value.size) // The text is not shown, as it may be a secret.
            return cm_fail(err, CM_USAGE,
                           "an s3:// URL takes region=NAME, endpoint=URL and credentials=NAME, "
                           "each at most once");
        *field = curl_easy_unescape(NULL, value.data, (int)value.size, NULL);
    }
    return true;
}

static const char *variable(const char *prefix, const char *ending, const char *otherwise) {
    char *name = cm_format("%s_%s", prefix, ending);
    const char *value = getenv(name);
    free(name);
    return value && *value ? value : otherwise;
}

// It becomes a part of a host's name.
static bool is_region(const char *text) {
    return *text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-")];
}

static bool choose_key(cm_bucket *bucket, const char *named, bool is_usual_endpoint,
                       cm_error *err) {
    const char *prefix = named ? named : is_usual_endpoint ? "AWS" : "none";
    if (strcmp(prefix, "none") == 0)
        return true;
    if (strcmp(prefix, "AWS") == 0 && !is_usual_endpoint)
        return cm_fail(err, CM_USAGE,
                       "the AWS_ key is only for AWS_ENDPOINT_URL; give this endpoint its own");
    if (cm_str_starts(cm_str_of(prefix), "CRASHMILL")) // Children do not inherit those.
        return cm_fail(err, CM_USAGE, "credentials=NAME must not start with CRASHMILL");
    bucket->key = variable(prefix, "ACCESS_KEY_ID", NULL);
    bucket->secret = variable(prefix, "SECRET_ACCESS_KEY", "");
    bucket->token = variable(prefix, "SESSION_TOKEN", NULL);
    if (named && (!bucket->key || !*bucket->secret))
        return cm_fail(err, CM_USAGE,
                       "credentials=NAME needs the variables NAME_ACCESS_KEY_ID and "
                       "NAME_SECRET_ACCESS_KEY");
    return true;
}

bool cm_bucket_init(cm_bucket *bucket, cm_str name, cm_str options, cm_error *err) {
    cm_libraries_load();
    CM_SCOPED(bucket_options) given = {0};
    if (!parse_options(options, &given, err))
        return false;
    const char *usual_url = variable("AWS", "ENDPOINT_URL_S3", variable("AWS", "ENDPOINT_URL", ""));
    cm_str usual = cm_str_trim_end(cm_str_of(usual_url), "/");
    cm_str endpoint = given.endpoint ? cm_str_trim_end(cm_str_of(given.endpoint), "/") : usual;
    if (given.endpoint && !cm_str_starts(endpoint, "https://") &&
        !cm_str_starts(endpoint, "http://"))
        return cm_fail(err, CM_USAGE, "endpoint= takes a URL that starts with https:// or http://");
    if (given.region && !is_region(given.region))
        return cm_fail(err, CM_USAGE, "region= takes a name such as eu-west-1");
    if (!choose_key(bucket, given.credentials, cm_str_equal(endpoint, usual), err))
        return false;
    const char *region = variable("AWS", "REGION", variable("AWS", "DEFAULT_REGION", "us-east-1"));
    bucket->first_region = cm_strdup(given.region ? given.region : region);
    bucket->name = cm_format("%.*s", (int)name.size, name.data);
    bucket->endpoint = endpoint.size ? cm_format("%.*s", (int)endpoint.size, endpoint.data) : NULL;
    return true;
}

void cm_bucket_deinit(cm_bucket *bucket) {
    free(bucket->name);
    free(bucket->endpoint);
    free(bucket->first_region);
    free(bucket->learned_region);
}

const char *cm_bucket_region(const cm_bucket *bucket) {
    const char *learned = bucket->learned_region;
    return learned ? learned : bucket->first_region;
}

void cm_bucket_learn_region(cm_bucket *bucket, const char *region) {
    if (!is_region(region) || strcmp(region, bucket->first_region) == 0)
        return;
    char *copy = cm_strdup(region), *none = NULL;
    if (!atomic_compare_exchange_strong(&bucket->learned_region, &none, copy))
        free(copy);
}

char *cm_bucket_url(const cm_bucket *bucket, const char *region, const char *rest) {
    if (bucket->endpoint)
        return cm_format("%s/%s%s", bucket->endpoint, bucket->name, rest);
    if (strchr(bucket->name, '.')) // No certificate covers such a host name.
        return cm_format("https://s3.%s.amazonaws.com/%s%s", region, bucket->name, rest);
    return cm_format("https://%s.s3.%s.amazonaws.com%s", bucket->name, region, rest);
}
