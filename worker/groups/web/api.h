// The queries' rows as JSON, for the API, `groups top --json` and alerts. The caller owns each
// value.
#pragma once

#include "base/json_out.h"
#include "groups/query/details.h"
#include "groups/query/helpers.h"
#include "groups/query/queries.h"
#include "groups/query/releases.h"

json_t *cm_api_group(const cm_group *group);
json_t *cm_api_family(const cm_family *family);
/** The members of an alert that say what it is about. */
json_t *cm_api_alert_subject(const cm_family *family);

/** `filter` is the one that the list was asked for with. */
json_t *cm_api_group_list(const cm_group_list *list, const cm_choices *choices,
                          const cm_filter *filter);
json_t *cm_api_group_details(const cm_details *details);
json_t *cm_api_family_details(const cm_details *details, const cm_filter *filter);
json_t *cm_api_crash(const cm_crash_details *crash);
json_t *cm_api_release_list(const cm_release_list *list);
json_t *cm_api_comparison(const cm_comparison *all);
json_t *cm_api_failure_list(const cm_failure_list *list, const cm_choices *choices);
json_t *cm_api_helpers(const cm_helpers *helpers);
