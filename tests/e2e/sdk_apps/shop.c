// One session with sentry-native. The argument is "fine", "handled" or "crash".
#include <sentry.h>
#include <stdlib.h>
#include <string.h>

static int *volatile no_cart;

__attribute__((noinline)) static void charge(void) {
    *no_cart = 1; // bug: crash
}

__attribute__((noinline)) static void load_coupon(void) {
    sentry_value_t event = sentry_value_new_event(), error = sentry_value_new_object(),
                   mechanism = sentry_value_new_object();
    sentry_value_set_by_key(mechanism, "type", sentry_value_new_string("generic"));
    sentry_value_set_by_key(mechanism, "handled", sentry_value_new_bool(1));
    sentry_value_set_by_key(error, "mechanism", mechanism);
    sentry_value_set_by_key(error, "type", sentry_value_new_string("NoCoupon"));
    sentry_value_t stack = sentry_value_new_stacktrace(NULL, 0); // bug: handled
    sentry_value_set_by_key(error, "stacktrace", stack);
    sentry_event_add_exception(event, error);
    sentry_capture_event(event);
}

int main(int argc, char **argv) {
    sentry_options_t *options = sentry_options_new();
    sentry_options_set_release(options, "shop@1.0");
    sentry_options_set_environment(options, "beta");
    if (getenv("CRASH_HANDLER"))
        sentry_options_set_handler_path(options, getenv("CRASH_HANDLER"));
#ifdef WITH_RETRIES
    sentry_options_set_http_retry(options, 1);
#endif
    sentry_init(options);
    sentry_set_tag("edition", "home");
    sentry_add_breadcrumb(sentry_value_new_breadcrumb("default", "opened the cart"));
    if (argc > 1 && strcmp(argv[1], "handled") == 0)
        load_coupon();
    if (argc > 1 && strcmp(argv[1], "crash") == 0)
        charge();
    return sentry_close();
}
