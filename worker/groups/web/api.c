#include "groups/web/api.h"

#include "base/clock.h"

// Returns `object`, with the members of `more` after its own.
static json_t *joined(json_t *object, json_t *more) {
    json_object_update_new(object, more);
    return object;
}

static json_t *time_of(int64_t seconds) { return json_string(cm_clock_timestamp(seconds).text); }

static json_t *time_if_any(int64_t seconds) { return seconds ? time_of(seconds) : json_null(); }

static json_t *names_of(const cm_names *names) {
    json_t *array = json_array();
    for (size_t i = 0; i < names->count; i++)
        json_array_append_new(array, cm_json_string(names->items[i]));
    return array;
}

static json_t *span_of(const cm_trend *trend) {
    return json_pack("{so sI}", "trend_start", time_of(trend->start), "trend_step_hours",
                     trend->step_hours);
}

static json_t *with_trend(json_t *object, const cm_trend *trend) {
    json_t *counts = json_array();
    for (int64_t i = 0; i < trend->steps; i++)
        json_array_append_new(counts, json_integer(trend->counts[i]));
    return joined(object, json_pack("{so}", "trend", counts));
}

static json_t *with_figures(json_t *object, const cm_figures *figures) {
    return joined(object, json_pack("{sI sI sb so so}", "count", figures->count, "users",
                                    figures->users, "users_known", figures->users > 0, "first_seen",
                                    time_if_any(figures->first_seen), "last_seen",
                                    time_if_any(figures->last_seen)));
}

static json_t *json_of(cm_str text) {
    return text.size ? json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL) : NULL;
}

// A sample is given as it was stored, with its time.
static json_t *with_samples(json_t *object, const cm_samples *samples) {
    json_t *array = json_array();
    for (size_t i = 0; i < samples->count; i++) {
        const cm_sample *each = &samples->items[i];
        json_t *sample = json_of(each->stored);
        json_array_append_new(array,
                              joined(sample, json_pack("{so}", "time", time_of(each->time))));
    }
    return joined(object, json_pack("{so}", "samples", array));
}

static json_t *with_common_state(json_t *object, const cm_group *group) {
    return joined(
        with_figures(object, &group->figures),
        json_pack("{so so so sb so so*}", "project_name", cm_json_string(group->project_title),
                  "kind", cm_json_string(group->kind), "releases",
                  names_of(&group->figures.releases), "spiking", group->spiking_since != 0,
                  "spiking_since", time_if_any(group->spiking_since), "match",
                  cm_json_string_if_any(group->match)));
}

static json_t *with_state(json_t *object, const cm_group *group) {
    return joined(with_common_state(object, group),
                  json_pack("{so so so? so? sb}", "reason", cm_json_string(group->reason), "rules",
                            cm_json_string(group->rules), "new_in",
                            cm_json_string_if_any(group->new_in), "back_in",
                            cm_json_string_if_any(group->back_in), "regrouped",
                            group->is_regrouped));
}

static json_t *group_as(const cm_group *group, cm_str signature_id) {
    json_t *object =
        json_pack("{so so? so? so}", "project", cm_json_string(group->project), "signature_id",
                  cm_json_string_if_any(signature_id), "family_id",
                  cm_json_string_if_any(group->family), "signature", names_of(&group->signature));
    return with_state(object, group);
}

json_t *cm_api_group(const cm_group *group) { return group_as(group, group->name); }

static json_t *culprit_of(const cm_culprit *culprit) {
    const cm_location *at = &culprit->location;
    return json_pack(
        "{so so* so* so* so*}", "function", cm_json_string(at->function), "image",
        cm_json_string_if_any(culprit->image), "image_id", cm_json_string_if_any(culprit->image_id),
        "file", cm_json_string_if_any(at->file), "line", at->line ? json_integer(at->line) : NULL);
}

json_t *cm_api_family(const cm_family *family) {
    const cm_triage *triage = &family->triage;
    const cm_group *group = &family->group;
    json_t *object =
        json_pack("{so so so so so? sI ss}", "project", cm_json_string(group->project), "family_id",
                  cm_json_string(group->name), "family_ids", names_of(&family->ids), "culprit",
                  culprit_of(&family->culprit), "message", cm_json_string_if_any(family->message),
                  "group_count", family->variant_count, "status", cm_status_name(triage->status));
    joined(object,
           json_pack("{so? so? so? so?}", "fixed_in", cm_json_string_if_any(triage->fixed_in),
                     "link", cm_json_string_if_any(triage->link), "note",
                     cm_json_string_if_any(triage->note), "assignee",
                     cm_json_string_if_any(triage->assignee)));
    return with_state(object, group);
}

static json_t *unresolved_of(const cm_family *each) {
    const cm_group *group = &each->group;
    cm_str failure = each->variants.count ? each->variants.items[0].name : (cm_str){0};
    json_t *object = json_pack(
        "{so so so so? so? so? so?}", "project", cm_json_string(group->project), "unresolved_id",
        cm_json_string(group->name), "reason", cm_json_string(failure), "image",
        cm_json_string_if_any(each->culprit.image), "image_id",
        cm_json_string_if_any(each->culprit.image_id), "offset",
        cm_json_string_if_any(each->offset), "message", cm_json_string_if_any(each->message));
    return with_common_state(object, group);
}

json_t *cm_api_alert_subject(const cm_family *family) {
    json_t *id = cm_json_string(family->group.name);
    json_t *message = cm_json_string_if_any(family->message);
    if (family->is_unresolved)
        return json_pack("{so so? so so}", "unresolved_id", id, "message", message, "unresolved",
                         unresolved_of(family), "group", group_as(&family->group, (cm_str){0}));
    return json_pack("{so so so? so so*}", "family_id", id, "culprit", culprit_of(&family->culprit),
                     "message", message, "family", cm_api_family(family), "group",
                     family->variants.count ? cm_api_group(family->variants.items) : NULL);
}

static json_t *groups_of(const cm_groups *groups, size_t most) {
    json_t *array = json_array();
    for (size_t i = 0; i < CM_MIN(groups->count, most); i++)
        json_array_append_new(
            array, with_trend(cm_api_group(&groups->items[i]), &groups->items[i].figures.trend));
    return array;
}

static json_t *family_of(const cm_family *family) {
    json_t *object =
        joined(cm_api_family(family),
               json_pack("{so}", "groups", groups_of(&family->variants, CM_LISTED_VARIANTS)));
    return with_trend(object, &family->group.figures.trend);
}

static json_t *overview_of(const cm_overview *all, const cm_choices *choices) {
    json_t *projects = json_array();
    for (size_t i = 0; i < choices->projects.count; i++)
        json_array_append_new(projects, cm_json_string(choices->projects.items[i].key));
    json_t *object = json_pack(
        "{s{sI sI sI sI sI sI sI sI} so so}", "totals", "crashes", all->crashes, "failures",
        all->failures, "groups", all->groups, "families", all->families, "new", all->new_groups,
        "back", all->back_groups, "spiking", all->spiking_groups, "regressed", all->regressed,
        "projects", projects, "releases", names_of(&choices->releases));
    return joined(object, span_of(&all->span));
}

json_t *cm_api_group_list(const cm_group_list *list, const cm_choices *choices,
                          const cm_filter *filter) {
    json_t *rows = groups_of(&list->groups, SIZE_MAX);
    for (size_t i = 0; i < list->families.count; i++)
        json_array_append_new(rows, family_of(&list->families.items[i]));
    json_t *crash = list->crash.key
                        ? json_pack("{so so}", "project", cm_json_string(list->crash.project), "id",
                                    cm_json_string(list->crash.id))
                        : NULL;
    return joined(overview_of(&list->overview, choices),
                  json_pack("{so sb so*}", filter->folds ? "families" : "groups", rows, "more",
                            list->has_more, "crash", crash));
}

static double share_of(int64_t part, int64_t whole) {
    return (double)part / (double)CM_MAX(whole, 1);
}

static json_t *breakdown_of(const cm_breakdown *all) {
    json_t *releases = json_array(), *tags = json_array(), *messages = json_array();
    for (size_t i = 0; i < all->releases.count; i++) {
        const cm_group_release *each = &all->releases.items[i];
        json_array_append_new(
            releases,
            json_pack("{so? sI sf so so}", "release", cm_json_string_if_any(each->name), "count",
                      each->count, "share", share_of(each->count, each->all), "first_seen",
                      time_of(each->first_seen), "last_seen", time_of(each->last_seen)));
    }
    for (size_t i = 0; i < all->tags.count; i++) {
        const cm_tag_share *each = &all->tags.items[i];
        json_array_append_new(
            tags, json_pack("{so so sI sf sf sb}", "key", cm_json_string(each->key), "value",
                            cm_json_string(each->value), "count", each->count, "share",
                            share_of(each->count, all->count), "project_share",
                            share_of(each->all, all->all), "stands_out", each->stands_out));
    }
    for (size_t i = 0; i < all->causes.count; i++) {
        const cm_cause *each = &all->causes.items[i];
        json_array_append_new(
            messages, json_pack("{so so? sI}", "reason", cm_json_string(each->reason), "message",
                                cm_json_string_if_any(each->message), "count", each->count));
    }
    json_t *steps = json_array();
    for (size_t i = 0; i < all->steps.telling.count; i++) {
        const cm_step *each = &all->steps.telling.items[i];
        json_array_append_new(steps,
                              json_pack("{so sf sf}", "step", cm_json_string(each->text), "share",
                                        share_of(each->count, all->steps.count), "others_share",
                                        share_of(each->others, all->steps.others)));
    }
    return json_pack("{so so so so}", "by_release", releases, "tags", tags, "messages", messages,
                     "steps", steps);
}

static json_t *with_details(json_t *object, const cm_details *details) {
    const cm_group *group = &details->family.group;
    with_trend(joined(object, span_of(&group->figures.trend)), &group->figures.trend);
    return with_samples(joined(object, breakdown_of(&details->breakdown)), &group->samples);
}

json_t *cm_api_group_details(const cm_details *details) {
    return with_details(cm_api_group(&details->family.group), details);
}

json_t *cm_api_family_details(const cm_details *details, const cm_filter *filter) {
    const cm_family *family = &details->family;
    json_t *history = json_array();
    for (size_t i = 0; i < details->history.count; i++) {
        const cm_history_entry *each = &details->history.items[i];
        json_array_append_new(history, json_pack("{so so? so so}", "time", time_of(each->time),
                                                 "who", cm_json_string_if_any(each->who), "field",
                                                 cm_json_string(each->field), "value",
                                                 cm_json_string(each->value)));
    }
    json_t *rest = json_pack("{so sb so so}", "variants", groups_of(&family->variants, SIZE_MAX),
                             "more", filter->offset + filter->limit < family->variant_count,
                             "merged", names_of(&details->merged), "history", history);
    return with_details(joined(family_of(family), rest), details);
}

json_t *cm_api_crash(const cm_crash_details *crash) {
    json_t *object =
        json_pack("{so so so so? so}", "project", cm_json_string(crash->place.project), "id",
                  cm_json_string(crash->place.id), "kind", cm_json_string(crash->kind), "release",
                  cm_json_string_if_any(crash->release), "timestamp", time_of(crash->time));
    json_t *signature = cm_json_string(crash->signature),
           *family = cm_json_string_if_any(crash->family);
    joined(object, crash->is_failure
                       ? json_pack("{sn sn so so?}", "signature_id", "family_id", "failure",
                                   signature, "unresolved_id", family)
                       : json_pack("{so so?}", "signature_id", signature, "family_id", family));
    const cm_sample *sample = &crash->sample;
    return joined(object, json_pack("{so? so*}", "result", json_of(sample->whole), "sample",
                                    sample->whole.size ? NULL : json_of(sample->stored)));
}

json_t *cm_api_release_list(const cm_release_list *list) {
    json_t *array = json_array();
    for (size_t i = 0; i < list->releases.count; i++) {
        const cm_release *each = &list->releases.items[i];
        cm_session_sum sessions = each->sessions;
        json_array_append_new(
            array,
            json_pack("{so so sI sI sI so? so? so sb}", "project", cm_json_string(each->project),
                      "release", cm_json_string(each->name), "crashes", each->crashes, "users",
                      each->users, "failures", each->failures, "sessions",
                      sessions.count ? json_integer(sessions.count) : NULL, "crash_free",
                      sessions.count ? json_real((double)(sessions.count - sessions.crashed) /
                                                 (double)sessions.count)
                                     : NULL,
                      "first_seen", time_if_any(each->first_seen), "current", each->is_current));
    }
    return json_pack("{so sb}", "releases", array, "more", list->has_more);
}

json_t *cm_api_comparison(const cm_comparison *all) {
    json_t *object =
        json_pack("{sI sI}", "crashes", all->crashes, "crashes_before", all->crashes_before);
    for (cm_release_change change = 0; change < CM_CHANGE_COUNT; change++) {
        json_t *largest = json_array();
        for (size_t i = 0; i < all->changes[change].largest.count; i++) {
            const cm_changed_family *each = &all->changes[change].largest.items[i];
            json_array_append_new(largest,
                                  json_pack("{so so so sI sI}", "project",
                                            cm_json_string(each->family.group.project), "family_id",
                                            cm_json_string(each->family.group.name), "culprit",
                                            culprit_of(&each->family.culprit), "count", each->count,
                                            "count_before", each->count_before));
        }
        json_object_set_new(
            object, cm_release_change_name(change),
            json_pack("{sI so}", "count", all->changes[change].count, "families", largest));
    }
    return object;
}

static json_t *reason_of(const cm_group *reason) {
    json_t *object = json_pack("{so so}", "project", cm_json_string(reason->project), "reason",
                               cm_json_string(reason->name));
    with_trend(with_figures(object, &reason->figures), &reason->figures.trend);
    return with_samples(object, &reason->samples);
}

static json_t *image_of(const cm_missing_image *image) {
    return json_pack("{so so so so sI sI}", "project", cm_json_string(image->project), "name",
                     cm_json_string(image->name), "id", cm_json_string(image->id), "symbols",
                     cm_json_string(image->symbols), "blocks", image->blocks, "count",
                     image->count);
}

json_t *cm_api_failure_list(const cm_failure_list *list, const cm_choices *choices) {
    json_t *reasons = json_array(), *images = json_array(), *unresolved = json_array();
    for (size_t i = 0; i < list->unresolved.count; i++) {
        const cm_family *each = &list->unresolved.items[i];
        json_t *object = with_trend(unresolved_of(each), &each->group.figures.trend);
        json_array_append_new(unresolved, with_samples(object, &each->group.samples));
    }
    for (size_t i = 0; i < list->reasons.count; i++)
        json_array_append_new(reasons, reason_of(&list->reasons.items[i]));
    for (size_t i = 0; i < list->images.count; i++)
        json_array_append_new(images, image_of(&list->images.items[i]));
    return joined(overview_of(&list->overview, choices),
                  json_pack("{so sb so so}", "unresolved", unresolved, "more", list->has_more,
                            "reasons", reasons, "images", images));
}

json_t *cm_api_helpers(const cm_helpers *helpers) {
    json_t *array = json_array();
    for (size_t i = 0; i < helpers->count; i++) {
        const cm_helper *each = &helpers->items[i];
        json_array_append_new(array, json_pack("{so so so sI sI}", "project",
                                               cm_json_string(each->project), "function",
                                               cm_json_string(each->function), "rule",
                                               cm_json_string(each->rule), "callers", each->callers,
                                               "count", each->count));
    }
    return json_pack("{so}", "helpers", array);
}
