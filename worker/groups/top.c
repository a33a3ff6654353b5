#include "groups/top.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "groups/web/api.h"

enum { MOST_RELEASES = 5 };

static void add_list(const cm_names *list, size_t from, const char *separator, cm_buf *out) {
    for (size_t i = from; i < list->count; i++) {
        cm_buf_add(out, i > from ? separator : "");
        cm_text_add_printable(out, list->items[i]);
    }
}

static void add_remark(const char *words, cm_str text, cm_buf *out) {
    cm_buf_add(out, text.size ? words : "");
    cm_text_add_printable(out, text);
}

static void start_row(const cm_group *group, cm_buf *out) {
    if (group->figures.users)
        cm_buf_printf(out, "%8" PRId64 " %7" PRId64, group->figures.count, group->figures.users);
    else
        cm_buf_printf(out, "%8" PRId64 " unknown", group->figures.count);
    add_remark("  ", group->name, out);
    cm_buf_add(out, "  ");
}

static void end_row(const cm_group *group, cm_buf *out) {
    size_t older =
        group->figures.releases.count - CM_MIN(group->figures.releases.count, MOST_RELEASES);
    cm_buf_printf(out, "\n%36slast %s", "", cm_clock_timestamp(group->figures.last_seen).text);
    add_remark(" in ", group->project_title, out);
    cm_buf_add(out, older                           ? "; releases ..., "
                    : group->figures.releases.count ? "; releases "
                                                    : "");
    add_list(&group->figures.releases, older, ", ", out);
    add_remark("; NEW in ", group->new_in, out);
    add_remark("; BACK in ", group->back_in, out);
    cm_buf_add(out, group->spiking_since ? "; SPIKING\n" : "\n");
}

static void add_signature(const cm_group *group, cm_buf *out) {
    start_row(group, out);
    add_list(&group->signature, 0, " | ", out);
    end_row(group, out);
}

static void add_family(const cm_family *family, cm_buf *out) {
    CM_SCOPED(cm_arena) arena = {0};
    start_row(&family->group, out);
    cm_text_add_printable(out, cm_family_title(family, &arena));
    add_remark(" at ", cm_family_place(family, &arena), out);
    if (family->variant_count > 1)
        cm_buf_printf(out, " (%" PRId64 " variants)", family->variant_count);
    if (family->triage.status != CM_STATUS_OPEN)
        cm_buf_printf(out, " [%s]", cm_status_name(family->triage.status));
    cm_str message = cm_family_message_line(family, &arena);
    if (message.size)
        cm_buf_printf(out, "\n%36s", "");
    cm_text_add_printable(out, message);
    end_row(&family->group, out);
}

static void add_families(cm_selection *selection, const cm_top_config *config, cm_buf *out) {
    cm_families families = cm_query_families(selection);
    cm_buf_add(out, config->as_json ? "" : " CRASHES   USERS  FAMILY\n");
    for (size_t i = 0; i < families.count; i++)
        if (config->as_json)
            cm_json_append_line(out, cm_api_family(&families.items[i]));
        else
            add_family(&families.items[i], out);
}

static void add_signatures(cm_selection *selection, const cm_top_config *config, cm_buf *out) {
    cm_groups groups = cm_query_groups(selection);
    cm_buf_add(out, config->as_json ? "" : " CRASHES   USERS  SIGNATURE\n");
    for (size_t i = 0; i < groups.count; i++)
        if (config->as_json)
            cm_json_append_line(out, cm_api_group(&groups.items[i]));
        else
            add_signature(&groups.items[i], out);
}

bool cm_top_list(const cm_top_config *config, cm_buf *out, cm_error *err) {
    CM_AUTO(cm_db) db = cm_db_create(config->db_path, CM_DB_READ, err);
    CM_SCOPED(cm_arena) arena = {0};
    cm_selection selection;
    if (!db || !cm_selection_init(&selection, db, &config->filter, &arena, err))
        return false;
    if (config->filter.folds)
        add_families(&selection, config, out);
    else
        add_signatures(&selection, config, out);
    return cm_db_check(db, err);
}
