// The flags of the groups database: what it keeps, its alerts, and who may change it.
#pragma once

#include "cli/arguments.h"
#include "groups/ingest/settings.h"
#include "groups/web/access.h"

extern const cm_flag cm_flag_db, cm_flag_retention, cm_flag_results_size, cm_flag_page_url,
    cm_flag_spike_least, cm_flag_spike_factor;
extern const cm_flag cm_flag_webhook, cm_flag_webhook_format, cm_flag_routing_key, cm_flag_smtp,
    cm_flag_mail_from, cm_flag_mail_to, cm_flag_alert_kind;
extern const cm_flag cm_flag_write_token, cm_flag_user_header;

#define CM_COUNTING_FLAGS                                                                          \
    &cm_flag_retention, &cm_flag_results_size, &cm_flag_webhook, &cm_flag_webhook_format,          \
        &cm_flag_routing_key, &cm_flag_smtp, &cm_flag_mail_from, &cm_flag_mail_to,                 \
        &cm_flag_alert_kind, &cm_flag_page_url, &cm_flag_spike_least, &cm_flag_spike_factor
#define CM_ACCESS_FLAGS &cm_flag_write_token, &cm_flag_user_header

/** True also if the flag is not given. */
bool cm_flag_is_web_address(const cm_arguments *args, const cm_flag *flag, cm_error *err);
/** Set `results_mib` to its default first. It borrows `args`, and its list lives in the arena. */
bool cm_counting_from_flags(const cm_arguments *args, cm_counting_settings *settings,
                            cm_arena *arena, cm_error *err);
/** The caller deinitialises it, also after a failure. */
bool cm_access_from_flags(const cm_arguments *args, cm_access *access, cm_error *err);
