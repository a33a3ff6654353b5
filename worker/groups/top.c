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

static void add_row(const cm_group *group, cm_buf *out) {
    size_t older = group->releases.count - CM_MIN(group->releases.count, MOST_RELEASES);
    if (group->figures.users)
        cm_buf_printf(out, "%8" PRId64 " %7" PRId64, group->figures.count, group->figures.users);
    else
        cm_buf_printf(out, "%8" PRId64 " unknown", group->figures.count);
    add_remark("  ", group->name, out);
    cm_buf_add(out, "  ");
    add_list(&group->signature, 0, " | ", out);
    cm_buf_printf(out, "\n%36slast %s", "", cm_clock_timestamp(group->figures.last_seen).text);
    add_remark(" in ", group->project, out);
    cm_buf_add(out, older ? "; releases ..., " : group->releases.count ? "; releases " : "");
    add_list(&group->releases, older, ", ", out);
    add_remark("; NEW in ", group->new_in, out);
    add_remark("; BACK in ", group->back_in, out);
    cm_buf_add(out, group->is_spiking ? "; SPIKING\n" : "\n");
}

bool cm_top_list(const cm_top_config *config, cm_buf *out, cm_error *err) {
    CM_AUTO(cm_db) db = cm_db_create(config->db_path, CM_DB_READ, err);
    if (!db)
        return false;
    CM_SCOPED(cm_arena) arena = {0};
    cm_groups groups = cm_query_groups(db, &config->filter, &arena);
    cm_buf_add(out, config->as_json ? "" : " CRASHES   USERS  SIGNATURE\n");
    for (size_t i = 0; i < groups.count; i++)
        if (config->as_json)
            cm_json_append_line(out, cm_api_group(&groups.items[i]));
        else
            add_row(&groups.items[i], out);
    return cm_db_check(db, err);
}
