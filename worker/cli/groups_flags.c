#include "cli/groups_flags.h"

#include "http/client.h"
#include "model/crash.h"

const cm_flag cm_flag_db = {"db", "FILE", "the SQLite database of groups", .is_required = true};
const cm_flag cm_flag_retention = {"retention", "DAYS",
                                   .help = "remove older crashes; 0 keeps them all (0)"};
const cm_flag cm_flag_webhook = {
    "webhook", "URL", .help = "POST an alert for each family that is new, spiking or has returned"};
const cm_flag cm_flag_page_url = {
    "page-url", "URL", .help = "where people open the page, if not at localhost or an IP address"};
const cm_flag cm_flag_spike_least = {
    "spike-count", "N", .help = "a spike has at least this many crashes in an hour (10)"};
const cm_flag cm_flag_spike_factor = {"spike-factor", "N",
                                      .help = "and this many times the family's usual hour (5)"};
const cm_flag cm_flag_write_token = {"write-token", "SECRET",
                                     "allow changes on the page with this token; may repeat",
                                     .repeats = true};
const cm_flag cm_flag_user_header = {
    "user-header", "NAME", .help = "allow changes by whoever a login proxy names in this header"};
const cm_flag cm_flag_results_size = {
    "results-size", "MIB", .help = "the most that whole results take in the database (1024)"};
const cm_flag cm_flag_webhook_format = {"webhook-format", "FORMAT",
                                        .help = "json, slack, discord, teams or pagerduty (json)"};
const cm_flag cm_flag_routing_key = {"routing-key", "SECRET",
                                     .help = "PagerDuty's integration key"};
const cm_flag cm_flag_smtp = {
    "smtp", "URL", .help = "mail alerts through this server: smtp[s]://USER:PASSWORD@HOST:PORT"};
const cm_flag cm_flag_mail_from = {"mail-from", "ADDRESS", .help = "their sender"};
const cm_flag cm_flag_mail_to = {"mail-to", "ADDRESS", "who gets them; may repeat",
                                 .repeats = true};
const cm_flag cm_flag_alert_kind = {"alert-kind", "KIND",
                                    "alert for crash, hang, handled or warning; may repeat (crash)",
                                    .repeats = true};

bool cm_flag_is_web_address(const cm_arguments *args, const cm_flag *flag, cm_error *err) {
    return !cm_flag_is_set(args, flag) || cm_url_is_web(cm_str_of(cm_flag_text(args, flag, ""))) ||
           cm_fail(err, CM_USAGE, "--%s takes an http:// or https:// URL", flag->name);
}

// A flag's values, which commas may part too.
static cm_texts read_list(const cm_arguments *args, const cm_flag *flag, cm_arena *arena) {
    cm_texts given = cm_flag_texts(args, flag), list = {0};
    for (size_t i = 0; i < given.count; i++)
        for (cm_str rest = cm_str_of(given.items[i]); rest.size;)
            CM_ROWS_PUSH(arena, &list,
                         cm_arena_copy(arena, cm_str_trim(cm_str_cut(&rest, ","))).data);
    free((void *)given.items);
    return list;
}

static bool read_webhook(const cm_arguments *args, cm_delivery_config *config, cm_error *err) {
    config->webhook = cm_flag_text(args, &cm_flag_webhook, NULL);
    config->routing_key = cm_flag_text(args, &cm_flag_routing_key, NULL);
    cm_str given = cm_str_of(cm_flag_text(args, &cm_flag_webhook_format, "json")),
           names = cm_str_of(CM_ALERT_FORMAT_NAMES);
    while (config->format < CM_ALERT_FORMAT_COUNT &&
           !cm_str_equal_nocase(given, cm_str_cut(&names, "|")))
        config->format++;
    if (config->format == CM_ALERT_FORMAT_COUNT)
        return cm_fail(err, CM_USAGE, "--webhook-format takes " CM_ALERT_FORMAT_NAMES);
    if (config->format == CM_ALERT_PAGERDUTY && !config->routing_key)
        return cm_fail(err, CM_USAGE, "--webhook-format pagerduty needs --routing-key");
    return cm_flag_is_web_address(args, &cm_flag_webhook, err);
}

static bool read_mail(const cm_arguments *args, cm_mail_config *config, cm_arena *arena,
                      cm_error *err) {
    *config = (cm_mail_config){cm_flag_text(args, &cm_flag_smtp, NULL),
                               cm_flag_text(args, &cm_flag_mail_from, NULL),
                               read_list(args, &cm_flag_mail_to, arena)};
    if (!config->server && !config->from && !config->to.count)
        return true;
    if (!config->server || !config->from || !config->to.count)
        return cm_fail(err, CM_USAGE, "mail needs all of --smtp, --mail-from and --mail-to");
    if (!cm_str_starts_any(cm_str_of(config->server),
                           (const char *[]){"smtp://", "smtps://", NULL}))
        return cm_fail(err, CM_USAGE, "--smtp takes an smtp:// or smtps:// URL");
    bool ok = cm_mail_is_address(config->from);
    for (size_t i = 0; i < config->to.count; i++)
        ok &= cm_mail_is_address(config->to.items[i]);
    return ok || cm_fail(err, CM_USAGE,
                         "--mail-from and --mail-to take plain addresses, such as ada@example.com");
}

static bool read_alert_kinds(const cm_arguments *args, unsigned *kinds, cm_arena *arena,
                             cm_error *err) {
    cm_texts words = read_list(args, &cm_flag_alert_kind, arena);
    *kinds = words.count ? 0 : 1U << CM_KIND_CRASH;
    for (size_t i = 0; i < words.count; i++) {
        cm_kind kind;
        if (!cm_kind_parse(cm_str_of(words.items[i]), &kind))
            return cm_fail(err, CM_USAGE, "--alert-kind takes one of: " CM_KIND_NAMES);
        *kinds |= 1U << kind;
    }
    return true;
}

bool cm_counting_from_flags(const cm_arguments *args, cm_counting_settings *settings,
                            cm_arena *arena, cm_error *err) {
    cm_mark_settings *marks = &settings->marks;
    cm_delivery_config *delivery = &settings->delivery;
    *marks = (cm_mark_settings){{10, 5}, .page_url = cm_flag_text(args, &cm_flag_page_url, NULL)};
    delivery->page_url = marks->page_url;
    if (!read_webhook(args, delivery, err) || !read_mail(args, &delivery->mail, arena, err) ||
        !read_alert_kinds(args, &marks->alert_kinds, arena, err))
        return false;
    if (!delivery->webhook && !delivery->mail.server)
        marks->alert_kinds = 0;
    return cm_flag_number(args, &cm_flag_retention, 0, 36500, &settings->retention_days, err) &&
           cm_flag_number(args, &cm_flag_results_size, 0, 1 << 30, &settings->results_mib, err) &&
           cm_flag_number(args, &cm_flag_spike_least, 1, 1000000000, &marks->spike.least, err) &&
           cm_flag_number(args, &cm_flag_spike_factor, 2, 1000000, &marks->spike.factor, err) &&
           cm_flag_is_web_address(args, &cm_flag_page_url, err);
}

bool cm_access_from_flags(const cm_arguments *args, cm_access *access, cm_error *err) {
    cm_texts tokens = cm_flag_texts(args, &cm_flag_write_token);
    for (size_t i = 0; i < tokens.count; i++)
        cm_keys_add(&access->tokens, tokens.items[i]);
    free((void *)tokens.items);
    access->user_header = cm_flag_text(args, &cm_flag_user_header, NULL);
    return access->tokens.count || !tokens.count ||
           cm_fail(err, CM_USAGE, "--write-token is blank");
}
