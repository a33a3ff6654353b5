#include "cli/groups_flags.h"

const cm_flag cm_flag_db = {"db", "FILE", "the SQLite database of groups", .is_required = true};
const cm_flag cm_flag_retention = {"retention", "DAYS",
                                   .help = "remove older crashes; 0 keeps them all (0)"};
const cm_flag cm_flag_webhook = {
    "webhook", "URL", .help = "POST an alert for each family that is new, spiking or back"};
const cm_flag cm_flag_page_url = {
    "page-url", "URL", .help = "where people open the page, if not at localhost or an IP address"};
const cm_flag cm_flag_spike_least = {
    "spike-count", "N", .help = "a spike has at least this many crashes in an hour (10)"};
const cm_flag cm_flag_spike_factor = {"spike-factor", "N",
                                      .help = "and this many times the family's usual hour (5)"};
const cm_flag cm_flag_write_token = {"write-token", "SECRET",
                                     "allow changes on the page with this token; may repeat",
                                     .repeats = true};

bool cm_flag_is_web_address(const cm_arguments *args, const cm_flag *flag, cm_error *err) {
    cm_str rest = cm_str_of(cm_flag_text(args, flag, "http://")), scheme = cm_str_cut(&rest, "://");
    return cm_str_is_nocase(scheme, "http") || cm_str_is_nocase(scheme, "https") ||
           cm_fail(err, CM_USAGE, "--%s takes an http:// or https:// URL", flag->name);
}

bool cm_counting_from_flags(const cm_arguments *args, cm_mark_settings *marks,
                            uint64_t *retention_days, cm_error *err) {
    *marks = (cm_mark_settings){10, 5, cm_flag_is_set(args, &cm_flag_webhook),
                                cm_flag_text(args, &cm_flag_page_url, NULL)};
    return cm_flag_number(args, &cm_flag_retention, 0, 36500, retention_days, err) &&
           cm_flag_number(args, &cm_flag_spike_least, 1, 1000000000, &marks->spike_least, err) &&
           cm_flag_number(args, &cm_flag_spike_factor, 2, 1000000, &marks->spike_factor, err) &&
           cm_flag_is_web_address(args, &cm_flag_webhook, err) &&
           cm_flag_is_web_address(args, &cm_flag_page_url, err);
}
