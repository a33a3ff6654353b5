#include "groups/query/rows.h"

#include "base/intmap.h"
#include "groups/query/lookup.h"
#include "groups/query/shown_samples.h"

enum { LONGEST_MESSAGE_LINE = 200, LONGEST_REASON = 80, LATEST_CULPRITS = 100 };

// A variant's search text has the functions of one of its crashes.
static cm_names as_written(const cm_selection *selection, uint32_t signature, cm_names names) {
    cm_arena *arena = selection->arena;
    cm_names written = {CM_ARENA_COPY_VEC(arena, &names), names.count, 0};
    cm_str text =
        cm_db_first_text(selection->db,
                         cm_db_query(selection->db, "SELECT text FROM search WHERE variant = ?",
                                     CM_INT(cm_selection_next(selection, signature, 0))),
                         arena);
    for (cm_str line; cm_str_next_line(&text, &line);) {
        cm_str name = cm_name_of_function(line, arena);
        for (size_t i = 0; i < names.count; i++)
            if (written.items[i].data == names.items[i].data &&
                cm_str_equal(cm_bare_name(names.items[i]), name))
                written.items[i] = line;
    }
    return written;
}

static cm_group read_row(const cm_selection *selection, uint32_t id) {
    cm_db *db = selection->db;
    cm_arena *arena = selection->arena;
    const cm_entry *entry = &selection->entries[id];
    cm_group group = {0};
    sqlite3_stmt *rows =
        cm_db_query(db,
                    "SELECT name, project, kind, reason, rules, (SELECT name FROM releases WHERE "
                    "id = new_in AND ?),"
                    " (SELECT name FROM releases WHERE id = back_in AND ?), max(spiking_since, 1), "
                    "is_regrouped, signature FROM groups WHERE id = ?",
                    CM_INT(entry->is_new), CM_INT(entry->is_back), CM_INT(id));
    while (cm_db_next(db, rows))
        group = (cm_group){.id = id,
                           .name = cm_db_text(rows, 0, arena),
                           .project = cm_db_text(rows, 1, arena),
                           .kind = cm_db_text(rows, 2, arena),
                           .reason = cm_db_text(rows, 3, arena),
                           .rules = cm_db_text(rows, 4, arena),
                           .new_in = cm_db_text(rows, 5, arena),
                           .back_in = cm_db_text(rows, 6, arena),
                           .spiking_since = entry->is_spiking ? cm_db_int(rows, 7) : 0,
                           .is_regrouped = cm_db_int(rows, 8),
                           .signature = cm_signature_names(cm_db_bytes(rows, 9), arena)};
    group.project_title = cm_lookup_project_title(db, group.project, arena);
    if (selection->filter.is_for_page && group.signature.count)
        group.written = as_written(selection, id, group.signature);
    return group;
}

// A family's signatures, or a signature's families.
static cm_parts parts_of(const cm_selection *selection, uint32_t group) {
    CM_SCOPED(cm_intmap) numbers = {0};
    cm_parts all = {0};
    for (uint32_t id = 0; (id = cm_selection_next(selection, group, id));) {
        const cm_entry *variant = &selection->entries[id];
        uint32_t other = variant->family == group ? variant->signature : variant->family;
        uint32_t *number = cm_intmap_at(&numbers, other);
        if (!*number) {
            CM_ROWS_PUSH(selection->arena, &all, (cm_part){other, 0});
            *number = (uint32_t)all.count;
        }
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a number has its row.
        all.items[*number - 1].count += variant->count;
    }
    CM_VEC_SORT(&all, cm_part_largest_first);
    return all;
}

void cm_group_start(cm_group *group, cm_figuring *figuring, uint32_t id) {
    const cm_selection *selection = figuring->selection;
    *group = read_row(selection, id);
    cm_figuring_add(figuring, id, 0, &group->figures);
    cm_parts families =
        selection->entries[id].type == CM_SIGNATURE ? parts_of(selection, id) : (cm_parts){0};
    if (families.count)
        group->family =
            cm_db_first_text(selection->db,
                             cm_db_query(selection->db, "SELECT name FROM groups WHERE id = ?",
                                         CM_INT(families.items->id)),
                             selection->arena);
}

void cm_family_start(cm_family *family, cm_figuring *figuring, uint32_t id, int64_t most_variants,
                     int64_t skipped_variants) {
    const cm_selection *selection = figuring->selection;
    cm_parts signatures = parts_of(selection, id);
    *family = (cm_family){.is_unresolved = selection->entries[id].type == CM_UNRESOLVED,
                          .variant_count = (int64_t)signatures.count};
    cm_group_start(&family->group, figuring, id);
    family->variants.count =
        (size_t)CM_MAX(CM_MIN(family->variant_count - skipped_variants, most_variants), 0);
    family->variants.items = CM_ARENA_NEW(selection->arena, cm_group, family->variants.count);
    for (size_t i = 0; i < family->variants.count; i++) {
        cm_group *variant = &family->variants.items[i];
        *variant = read_row(selection, signatures.items[skipped_variants + (int64_t)i].id);
        variant->family = family->group.name;
        cm_figuring_add(figuring, (uint32_t)variant->id, id, &variant->figures);
    }
}

#define CULPRIT "function, file, line, image, image_id, offset"

static void read_culprit(cm_family *family, const cm_selection *selection, sqlite3_stmt *rows) {
    cm_arena *arena = selection->arena;
    while (cm_db_next(selection->db, rows)) {
        family->culprit =
            (cm_culprit){.location = {cm_db_text(rows, 0, arena), cm_db_text(rows, 1, arena),
                                      .line = (uint32_t)cm_db_int(rows, 2)},
                         .image = cm_db_text(rows, 3, arena),
                         .image_id = cm_db_text(rows, 4, arena)};
        family->offset = cm_db_text(rows, 5, arena);
    }
}

// The line moves from build to build, so this is the commonest of the last day. An id that was
// merged in from another function does not name the family.
static void add_culprit(cm_family *family, const cm_selection *selection) {
    sqlite3_stmt *rows = cm_db_query(
        selection->db,
        "SELECT " CULPRIT
        " FROM (SELECT ?1 id UNION SELECT p.id FROM groups own CROSS JOIN groups p"
        " ON (p.project, p.head, p.type) = (own.project, own.head, 'family') WHERE own.id = ?1"
        " AND EXISTS (SELECT 1 FROM variants WHERE owner = p.id AND family = ?1)) places CROSS "
        "JOIN culprits c ON c.id IN"
        " (SELECT id FROM culprits INDEXED BY culprits_by_place WHERE place = places.id AND count "
        "> 0 ORDER BY id DESC LIMIT ?2)"
        " ORDER BY last_day DESC, count DESC, c.id DESC LIMIT 1",
        CM_INT(family->group.id), CM_INT(LATEST_CULPRITS));
    read_culprit(family, selection, rows);
}

// Where no result named a culprit, the first name of the largest variant stands for it.
static cm_culprit first_frame_of(const cm_selection *selection, int64_t family,
                                 const cm_samples *samples) {
    sqlite3_stmt *rows = cm_db_query(selection->db,
                                     "SELECT head FROM variants CROSS JOIN groups USING (id) WHERE "
                                     "family = ? ORDER BY count DESC, id",
                                     CM_INT(family));
    cm_str head = cm_db_first_text(selection->db, rows, selection->arena);
    cm_culprit culprit = samples->count && head.size
                             ? cm_sample_find(samples->items, head, selection->arena)
                             : (cm_culprit){0};
    culprit.location.function = cm_str_or(culprit.location.function, head);
    return culprit;
}

// Under a filter, and in a spike, the row describes the crash that it would show.
static void follow_sample(cm_family *family, const cm_sample *sample,
                          const cm_selection *selection) {
    family->group.reason = cm_str_clip(sample->result.crash->reason, LONGEST_REASON);
    read_culprit(family, selection,
                 cm_db_query(selection->db,
                             "SELECT " CULPRIT
                             " FROM crashes CROSS JOIN culprits c ON c.id = culprit WHERE key = ?",
                             CM_INT(sample->crash)));
}

static bool follows_sample(const cm_group *group, const cm_selection *selection) {
    return group->spiking_since || cm_narrows(&selection->by);
}

static cm_samples first_sample(const cm_group *group, const cm_selection *selection) {
    return cm_shown_samples(selection, group->id, group->spiking_since, group->figures.latest_slot,
                            1);
}

void cm_group_finish(cm_group *group, const cm_selection *selection) {
    cm_samples samples =
        follows_sample(group, selection) ? first_sample(group, selection) : (cm_samples){0};
    if (samples.count)
        group->reason = cm_str_clip(samples.items->result.crash->reason, LONGEST_REASON);
}

void cm_family_finish(cm_family *family, const cm_selection *selection) {
    cm_db *db = selection->db;
    cm_group *group = &family->group;
    sqlite3_stmt *rows = cm_db_query(db,
                                     "SELECT name FROM groups WHERE id IN (SELECT ?1 UNION SELECT "
                                     "owner FROM variants WHERE family = ?1) ORDER BY id <> ?1, id",
                                     CM_INT(group->id));
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(selection->arena, &family->ids, cm_db_text(rows, 0, selection->arena));
    family->triage = cm_triage_read(db, group->project, group->name, selection->arena);
    cm_samples samples = first_sample(group, selection);
    add_culprit(family, selection);
    if (!family->is_unresolved && !family->culprit.location.function.size)
        family->culprit = first_frame_of(selection, group->id, &samples);
    if (samples.count)
        family->message = samples.items->result.crash->message;
    if (samples.count && follows_sample(group, selection))
        follow_sample(family, samples.items, selection);
}

cm_family cm_family_describe(const cm_selection *selection, uint32_t id) {
    cm_family family = {.group = read_row(selection, id)};
    cm_family_finish(&family, selection);
    return family;
}

cm_str cm_family_title(const cm_family *family, cm_arena *arena) {
    const cm_culprit *culprit = &family->culprit;
    if (culprit->location.function.size)
        return culprit->location.function;
    CM_SCOPED(cm_buf) text = {0};
    cm_buf_add_str(&text, culprit->image);
    cm_buf_add(&text, text.size && family->offset.size ? "+" : "");
    cm_buf_add_str(&text, family->offset);
    return cm_str_or(cm_arena_copy(arena, cm_buf_str(&text)), family->group.name);
}

cm_str cm_family_place(const cm_family *family, cm_arena *arena) {
    const cm_location *at = &family->culprit.location;
    CM_SCOPED(cm_buf) text = {0};
    cm_buf_add_str(&text, cm_str_base_name(at->file));
    if (text.size && at->line)
        cm_buf_printf(&text, ":%u", at->line);
    return cm_arena_copy(arena, cm_buf_str(&text));
}

cm_str cm_family_message_line(const cm_family *family, cm_arena *arena) {
    CM_SCOPED(cm_buf) text = {0};
    for (cm_str rest = cm_str_trim(family->message), line; cm_str_next_line(&rest, &line);) {
        cm_buf_add(&text, text.size ? " " : "");
        cm_buf_add_str(&text, cm_str_trim(line));
    }
    return cm_arena_copy(arena, cm_str_clip(cm_buf_str(&text), LONGEST_MESSAGE_LINE));
}
