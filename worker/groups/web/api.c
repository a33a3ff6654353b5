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

json_t *cm_api_group(const cm_group *group) {
    json_t *object =
        json_pack("{so so so so}", "project", cm_json_string(group->project), "signature_id",
                  cm_json_string(group->name), "family_id", cm_json_string(group->family),
                  "signature", names_of(&group->signature));
    json_t *rest = json_pack(
        "{so so so so? so? sb sb}", "releases", names_of(&group->releases), "reason",
        cm_json_string(group->reason), "rules", cm_json_string(group->rules), "new_in",
        cm_json_string_if_any(group->new_in), "back_in", cm_json_string_if_any(group->back_in),
        "spiking", group->is_spiking, "regrouped", group->is_regrouped);
    return joined(with_figures(object, &group->figures), rest);
}

static json_t *groups_of(const cm_groups *groups, const cm_filter *filter) {
    json_t *array = json_array();
    for (size_t i = 0; i < groups->count; i++) {
        const cm_group *group = &groups->items[i];
        json_t *object = cm_api_group(group);
        if (filter->release.size)
            json_object_set_new(object, "count_in_release", json_integer(group->count_in_release));
        json_array_append_new(array, with_trend(object, &group->figures.trend));
    }
    return array;
}

static json_t *family_of(const cm_family *family, const cm_filter *filter) {
    const cm_figures *sum = &family->figures;
    json_t *object = json_pack(
        "{so so so sI sI sI sb so}", "project", cm_json_string(family->project), "family_id",
        cm_json_string(family->id), "groups", groups_of(&family->groups, filter), "group_count",
        family->group_count, "count", sum->count, "users_at_least", sum->users, "users_known",
        sum->users > 0, "last_seen", time_of(sum->last_seen));
    return with_trend(object, &sum->trend);
}

static json_t *overview_of(const cm_overview *all) {
    json_t *object =
        json_pack("{s{sI sI sI sI sI sI} so so}", "totals", "crashes", all->crashes, "failures",
                  all->failures, "groups", all->groups, "new", all->new_groups, "back",
                  all->back_groups, "spiking", all->spiking_groups, "projects",
                  names_of(&all->projects), "releases", names_of(&all->releases));
    return joined(object, span_of(&all->span));
}

json_t *cm_api_group_list(const cm_group_list *list, const cm_filter *filter) {
    json_t *rows = filter->folds ? json_array() : groups_of(&list->groups, filter);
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

json_t *cm_api_group_details(const cm_group_details *details) {
    const cm_trend *trend = &details->group.figures.trend;
    json_t *object = with_trend(joined(cm_api_group(&details->group), span_of(trend)), trend);
    json_t *releases = json_array();
    for (size_t i = 0; i < details->releases.count; i++)
        json_array_append_new(releases, release_of(&details->releases.items[i]));
    json_object_set_new(object, "by_release", releases);
    return with_samples(object, &details->group.samples);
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
    json_t *reasons = json_array(), *images = json_array();
    for (size_t i = 0; i < list->reasons.count; i++)
        json_array_append_new(reasons, reason_of(&list->reasons.items[i]));
    for (size_t i = 0; i < list->images.count; i++)
        json_array_append_new(images, image_of(&list->images.items[i]));
    return joined(overview_of(&list->overview),
                  json_pack("{so so}", "reasons", reasons, "images", images));
}
