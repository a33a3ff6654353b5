#include "groups/query/filter.h"

#include "base/memory.h"
#include "http/client.h"

bool cm_filter_add_tag(cm_filter *filter, cm_str tag, cm_error *err) {
    for (size_t i = 0; i < filter->tag_count; i++)
        tag.size *= !cm_str_equal(tag, filter->tags[i]);
    if (tag.size && filter->tag_count == CM_MOST_FILTER_TAGS)
        return cm_fail(err, CM_USAGE, "a filter takes at most %d tags", CM_MOST_FILTER_TAGS);
    if (tag.size)
        filter->tags[filter->tag_count++] = tag;
    return true;
}

static bool check_choice(const char *name, cm_str value, const char *choices, cm_error *err) {
    for (cm_str rest = cm_str_of(choices); rest.size;)
        if (cm_str_equal(cm_str_cut(&rest, ", "), value))
            return true;
    return !value.size || cm_fail(err, CM_USAGE, "%s takes one of: %s", name, choices);
}

bool cm_filter_check(const cm_filter *filter, cm_error *err) {
    return check_choice("kind", filter->kind, CM_KIND_NAMES ", all", err) &&
           check_choice("status", filter->status, "open, regressed, fixed, ignored, active, all",
                        err) &&
           check_choice("mark", filter->mark, "new, spiking, back", err) &&
           check_choice("sort", filter->sort, "count, users, last_seen, first_seen", err) &&
           check_choice("fold", filter->fold, "family, none", err);
}

static void add_text(const char *name, cm_str text, size_t start, cm_buf *out) {
    if (text.size)
        cm_buf_printf(out, "%c%s=", out->size > start ? '&' : '?', name);
    cm_url_add_escaped(out, text, false);
}

static void add_number(const char *name, int64_t number, size_t start, cm_buf *out) {
    if (number)
        cm_buf_printf(out, "%c%s=%lld", out->size > start ? '&' : '?', name, (long long)number);
}

void cm_filter_write(const cm_filter *filter, cm_buf *out) {
    const struct {
        const char *name;
        cm_str text;
    } parts[] = {
        {"project", filter->project},  {"id", filter->id},         {"release", filter->release},
        {"against", filter->against},  {"since", filter->since},   {"status", filter->status},
        {"kind", filter->kind},        {"family", filter->family}, {"q", filter->words},
        {"mark", filter->mark},        {"sort", filter->sort},     {"fold", filter->fold},
        {"category", filter->category}};
    size_t start = out->size;
    for (size_t i = 0; i < CM_COUNT(parts); i++)
        add_text(parts[i].name, parts[i].text, start, out);
    for (size_t i = 0; i < filter->tag_count; i++)
        add_text("tag", filter->tags[i], start, out);
    add_number("hours", filter->trend_hours, start, out);
    add_number("limit", filter->limit == CM_DEFAULT_ROWS ? 0 : filter->limit, start, out);
    add_number("offset", filter->offset, start, out);
}
