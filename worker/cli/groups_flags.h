// The flags of the groups database: what it keeps, and its alerts.
#pragma once

#include "cli/arguments.h"
#include "groups/alerts/marks.h"

extern const cm_flag cm_flag_db, cm_flag_retention, cm_flag_webhook, cm_flag_page_url,
    cm_flag_spike_least, cm_flag_spike_factor, cm_flag_write_token;
#define CM_COUNTING_FLAGS                                                                          \
    &cm_flag_retention, &cm_flag_webhook, &cm_flag_page_url, &cm_flag_spike_least,                 \
        &cm_flag_spike_factor

/** True also if the flag is not given. */
bool cm_flag_is_web_address(const cm_arguments *args, const cm_flag *flag, cm_error *err);
bool cm_counting_from_flags(const cm_arguments *args, cm_mark_settings *marks,
                            uint64_t *retention_days, cm_error *err);
