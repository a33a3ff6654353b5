#include "groups/web/api.h"

#include "base/clock.h"

// Returns `object`, with the members of `more` after its own.
static json_t *joined(json_t *object, json_t *more) {
    json_object_update_new(object, more);
    return object;
}

static json_t *time_of(int64_t seconds) { return json_string(cm_clock_timestamp(seconds).text); }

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
                                    time_of(figures->first_seen), "last_seen",
                                    time_of(figures->last_seen)));
}

// A sample is given as it was stored, with its time.
static json_t *with_samples(json_t *object, const cm_samples *samples) {
    json_t *array = json_array();
    for (size_t i = 0; i < samples->count; i++) {
        const cm_sample *each = &samples->items[i];
        json_t *sample = json_loadb(each->stored.data, each->stored.size, JSON_ALLOW_NUL, NULL);
        json_array_append_new(array,
                              joined(sample, json_pack("{so}", "time", time_of(each->time))));
    }
    return joined(object, json_pack("{so}", "samples", array));
}

static json_t *with_state(json_t *object, const cm_group *group) {
    json_t *rest = json_pack(
        "{so so so so? so? sb sb}", "releases", names_of(&group->releases), "reason",
        cm_json_string(group->reason), "rules", cm_json_string(group->rules), "new_in",
        cm_json_string_if_any(group->new_in), "back_in", cm_json_string_if_any(group->back_in),
        "spiking", group->is_spiking, "regrouped", group->is_regrouped);
    return joined(with_figures(object, &group->figures), rest);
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
    const cm_group *group = &family->group;
    json_t *object =
        json_pack("{so so so so so? sI ss}", "project", cm_json_string(group->project), "family_id",
                  cm_json_string(group->name), "family_ids", names_of(&family->ids), "culprit",
                  culprit_of(&family->culprit), "message", cm_json_string_if_any(family->message),
                  "group_count", family->variant_count, "status", "open");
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
    return joined(
        with_figures(object, &group->figures),
        json_pack("{so sb}", "releases", names_of(&group->releases), "spiking", group->is_spiking));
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

static json_t *groups_of(const cm_groups *groups, size_t most, const cm_filter *filter) {
    json_t *array = json_array();
    for (size_t i = 0; i < CM_MIN(groups->count, most); i++) {
        const cm_group *group = &groups->items[i];
        json_t *object = cm_api_group(group);
        if (filter->release.size)
            json_object_set_new(object, "count_in_release", json_integer(group->count_in_release));
        json_array_append_new(array, with_trend(object, &group->figures.trend));
    }
    return array;
}

static json_t *family_of(const cm_family *family, const cm_filter *filter) {
    json_t *object = joined(cm_api_family(family),
                            json_pack("{sI so}", "count", family->group.count_in_release, "groups",
                                      groups_of(&family->variants, CM_LISTED_VARIANTS, filter)));
    return with_trend(object, &family->group.figures.trend);
}

static json_t *overview_of(const cm_overview *all) {
    json_t *object =
        json_pack("{s{sI sI sI sI sI sI sI} so so}", "totals", "crashes", all->crashes, "failures",
                  all->failures, "groups", all->groups, "families", all->families, "new",
                  all->new_groups, "back", all->back_groups, "spiking", all->spiking_groups,
                  "projects", names_of(&all->projects), "releases", names_of(&all->releases));
    return joined(object, span_of(&all->span));
}

json_t *cm_api_group_list(const cm_group_list *list, const cm_filter *filter) {
    json_t *rows = filter->folds ? json_array() : groups_of(&list->groups, SIZE_MAX, filter);
    for (size_t i = 0; i < list->families.count; i++)
        json_array_append_new(rows, family_of(&list->families.items[i], filter));
    const char *key = filter->folds ? "families" : "groups";
    return joined(overview_of(&list->overview),
                  json_pack("{so sb}", key, rows, "more", list->has_more));
}

static json_t *release_of(const cm_group_release *release) {
    return json_pack("{so? sI so so}", "release", cm_json_string_if_any(release->name), "count",
                     release->count, "first_seen", time_of(release->first_seen), "last_seen",
                     time_of(release->last_seen));
}

static json_t *with_details(json_t *object, const cm_group *group,
                            const cm_group_releases *releases) {
    const cm_trend *trend = &group->figures.trend;
    with_trend(joined(object, span_of(trend)), trend);
    json_t *array = json_array();
    for (size_t i = 0; i < releases->count; i++)
        json_array_append_new(array, release_of(&releases->items[i]));
    json_object_set_new(object, "by_release", array);
    return with_samples(object, &group->samples);
}

json_t *cm_api_group_details(const cm_group_details *details) {
    return with_details(cm_api_group(&details->group), &details->group, &details->releases);
}

json_t *cm_api_family_details(const cm_family_details *details, const cm_filter *filter) {
    const cm_family *family = &details->family;
    json_t *variants =
        json_pack("{so sb}", "variants", groups_of(&family->variants, SIZE_MAX, filter), "more",
                  filter->offset + filter->limit < family->variant_count);
    return with_details(joined(family_of(family, filter), variants), &family->group,
                        &details->releases);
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

json_t *cm_api_failure_list(const cm_failure_list *list) {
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
    return joined(overview_of(&list->overview),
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
