#include "groups/ingest/row_ids.h"

// One bug whose every message differs must not use up the numbers of all causes.
enum { CAUSES_OF_A_VARIANT = 20 };

void cm_row_ids_deinit(cm_row_ids *ids) {
    cm_string_set_deinit(&ids->names);
    free((void *)ids->known.items);
    cm_buf_deinit(&ids->key);
    cm_buf_deinit(&ids->images);
    *ids = (cm_row_ids){0};
}

static cm_known_row *known_as(cm_row_ids *ids, char kind, const cm_str *parts, size_t count) {
    ids->key.size = 0;
    cm_buf_add_char(&ids->key, kind);
    for (size_t i = 0; i < count; i++)
        cm_buf_add_sized(&ids->key, parts[i]);
    uint32_t number = cm_string_set_add(&ids->names, cm_buf_str(&ids->key));
    if (ids->known.count < number) {
        CM_VEC_PUSH(&ids->known, CM_ARENA_NEW(&ids->names.arena, cm_known_row, 1));
        CM_VEC_LAST(&ids->known)->room_for_causes = CAUSES_OF_A_VARIANT;
    }
    return ids->known.items[number - 1];
}

cm_known_row *cm_row_ids_variant(cm_row_ids *ids, const cm_result_summary *summary) {
    const cm_str names[] = {summary->project, summary->name, summary->family,
                            CM_BYTES_OF(summary->kind)};
    if (summary->rank == CM_RANK_FAILURE)
        return known_as(ids, 'f', names, CM_COUNT(names));
    return known_as(ids, cm_result_summary_is_old(summary) ? 'o' : 'v', names, CM_COUNT(names));
}

cm_known_row *cm_row_ids_culprit(cm_row_ids *ids, const cm_result_summary *summary) {
    const uint32_t *line = &summary->culprit.location.line;
    const cm_str names[] = {summary->project,           summary->family,
                            summary->culprit.image_id,  summary->release,
                            CM_BYTES_OF(summary->kind), {(const char *)line, sizeof *line}};
    return known_as(ids, summary->rank == CM_RANK_FAILURE ? 'u' : 'c', names, CM_COUNT(names));
}

int64_t cm_row_ids_release(cm_row_ids *ids, cm_db *db, cm_str project, cm_str name) {
    cm_known_row *release = known_as(ids, 'r', (cm_str[]){project, name}, 2);
    if (!release->id && name.size)
        release->id = cm_db_run(db,
                                "INSERT INTO releases(project, name) VALUES(?, ?)"
                                " ON CONFLICT DO UPDATE SET count = count RETURNING id",
                                CM_TEXT(project), CM_TEXT(name));
    return release->id;
}

cm_str cm_row_ids_images(cm_row_ids *ids, cm_db *db, const cm_result_summary *summary) {
    ids->images.size = 0;
    for (size_t i = 0; i < summary->image_count; i++) {
        const cm_result_summary_image *each = &summary->images[i];
        const cm_str names[] = {summary->project, each->name, each->id, each->symbols};
        cm_known_row *image = known_as(ids, 'i', names, CM_COUNT(names));
        if (!image->id)
            image->id = cm_db_run(
                db,
                "INSERT INTO images(project, name, build, symbols) VALUES(?, ?, ?, ?)"
                " ON CONFLICT DO UPDATE SET count = count RETURNING id",
                CM_TEXT(names[0]), CM_TEXT(names[1]), CM_TEXT(names[2]), CM_TEXT(names[3]));
        cm_buf_add_varint(&ids->images, (uint64_t)image->id * 2 + each->is_blamed);
    }
    return cm_buf_str(&ids->images);
}
