#include "rules/changes.h"

#include "base/json_out.h"
#include "base/text.h"
#include "render/text.h"

typedef enum { MERGE, SPLIT, RENAME, LOST, GAINED } kind;

static const struct {
    const char *word, *title;
} kinds[2][5] = {{{"merge", "Merge"},
                  {"split", "Split"},
                  {"rename", "New id"},
                  {"lost", "To the failure bucket"},
                  {"gained", "Out of the failure bucket"}},
                 {{"family_merge", "Families merge"},
                  {"family_split", "A family splits"},
                  {"family_rename", "New family"}}};

// Moves that share one end: their target for a merge, and else their source.
typedef struct {
    kind kind;
    const cm_move *moves;
    size_t move_count, crashes, order;
} change;

typedef CM_VEC(change) change_list;

void cm_changes_deinit(cm_changes *changes) {
    free(changes->moves.items);
    free(changes->groups.items);
    cm_string_map_deinit(&changes->by_crash);
    cm_string_map_deinit(&changes->by_group);
    cm_string_set_deinit(&changes->texts);
}

static uint32_t group_of(cm_changes *changes, cm_str project, const cm_verdict *verdict) {
    if (verdict->failure)
        return 0;
    cm_str id = cm_str_of(changes->is_of_families ? verdict->family_id : verdict->signature_id);
    uint32_t *number = cm_string_map_at_pair(&changes->by_group, project, id);
    if (*number)
        return *number;
    CM_SCOPED(cm_buf) names = {0};
    for (size_t i = 0; i < verdict->name_count; i++) {
        cm_buf_add_str(&names, verdict->names[i]);
        cm_buf_add_char(&names, '\0');
    }
    cm_string_set *texts = &changes->texts;
    cm_changed_group group = {.line = verdict->culprit.location.line};
    group.project = cm_string_set_add(texts, project);
    group.signature_id = cm_string_set_add(texts, cm_str_of(verdict->signature_id));
    group.names = cm_string_set_add(texts, cm_buf_str(&names));
    group.family_id = cm_string_set_add(texts, cm_str_of(verdict->family_id));
    group.function = cm_string_set_add(texts, verdict->culprit.location.function);
    group.file = cm_string_set_add(texts, verdict->culprit.location.file);
    CM_VEC_PUSH(&changes->groups, group);
    return *number = (uint32_t)changes->groups.count;
}

void cm_changes_add(cm_changes *changes, const cm_origin *crash, const cm_verdict *before,
                    const cm_verdict *after) {
    cm_move move = {.from = group_of(changes, crash->project, before),
                    .count = 1,
                    .rank = before->failure ? 0 : 2 - before->provisional,
                    .changes_family = !before->failure && !after->failure &&
                                      strcmp(before->family_id, after->family_id) != 0};
    move.to = group_of(changes, crash->project, after);
    uint32_t *number = cm_string_map_at_pair(&changes->by_crash, crash->project, crash->id);
    if (!*number) {
        CM_VEC_PUSH(&changes->moves, move);
        *number = (uint32_t)changes->moves.count;
    } else if (move.rank >= changes->moves.items[*number - 1].rank) {
        changes->moves.items[*number - 1] = move;
    }
}

static int by_source(const void *left, const void *right) {
    const cm_move *a = left, *b = right;
    return a->from != b->from ? CM_COMPARE(a->from, b->from) : CM_COMPARE(a->to, b->to);
}

static int by_target(const void *left, const void *right) {
    const cm_move *a = left, *b = right;
    return a->to != b->to ? CM_COMPARE(a->to, b->to) : CM_COMPARE(a->from, b->from);
}

static int by_weight(const void *left, const void *right) {
    const change *a = left, *b = right;
    return a->kind != b->kind         ? CM_COMPARE(a->kind, b->kind)
           : a->crashes != b->crashes ? CM_COMPARE(b->crashes, a->crashes)
                                      : CM_COMPARE(a->order, b->order);
}

static void add_up_equal_moves(cm_changes *changes) {
    CM_VEC_SORT(&changes->moves, by_source);
    cm_move *moves = changes->moves.items;
    size_t kept = 0;
    for (size_t i = 0; i < changes->moves.count; i++) {
        if (kept && !by_source(&moves[kept - 1], &moves[i]))
            moves[kept - 1].count += moves[i].count;
        else
            moves[kept++] = moves[i];
    }
    changes->moves.count = kept;
}

static void note(change_list *found, kind what, const cm_move *moves, size_t count) {
    change added = {what, moves, count, 0, found->count};
    for (size_t i = 0; i < count; i++)
        added.crashes += moves[i].count;
    CM_VEC_PUSH(found, added);
}

static change_list find_changes(const cm_changes *changes, cm_arena *arena) {
    change_list found = {0};
    size_t count = changes->moves.count;
    const cm_move *moves = changes->moves.items;
    cm_move *inward = CM_ARENA_COPY_VEC(arena, &changes->moves);
    bool *is_merged = CM_ARENA_NEW(arena, bool, changes->groups.count + 1);
    cm_sort(inward, count, sizeof *inward, by_target);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && inward[end].to == inward[first].to)
            end++;
        if (inward[first].to && !inward[first].from)
            note(&found, GAINED, &inward[first++], 1);
        if (end - first > 1 && inward[first].to) {
            note(&found, MERGE, &inward[first], end - first);
            is_merged[inward[first].to] = true;
        }
    }
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && moves[end].from == moves[first].from)
            end++;
        if (!moves[first].from)
            continue;
        if (!moves[first].to)
            note(&found, LOST, &moves[first++], 1);
        if (end - first > 1)
            note(&found, SPLIT, &moves[first], end - first);
        else if (end > first && moves[first].to != moves[first].from && !is_merged[moves[first].to])
            note(&found, RENAME, &moves[first], 1);
    }
    CM_VEC_SORT(&found, by_weight);
    return found;
}

static json_t *group_json(const cm_changes *changes, const cm_changed_group *group,
                          size_t crashes) {
    json_t *names = json_array();
    for (cm_str rest = cm_string_set_get(&changes->texts, group->names); rest.size;
         rest = cm_str_skip(rest, strlen(rest.data) + 1))
        json_array_append_new(names, cm_json_string(cm_str_of(rest.data)));
    const cm_string_set *texts = &changes->texts;
    json_t *culprit = json_pack("{so so* so*}", "function",
                                cm_json_string(cm_string_set_get(texts, group->function)), "file",
                                cm_json_string_if_any(cm_string_set_get(texts, group->file)),
                                "line", group->line ? json_integer(group->line) : NULL);
    return json_pack("{ss sI so ss so}", "signature_id",
                     cm_string_set_get(texts, group->signature_id).data, "count",
                     (json_int_t)crashes, "signature", names, "family_id",
                     cm_string_set_get(texts, group->family_id).data, "culprit", culprit);
}

static void add_signature_text(const cm_string_set *texts, const cm_changed_group *group,
                               cm_buf *out) {
    for (cm_str rest = cm_string_set_get(texts, group->names); rest.size;) {
        cm_text_add_printable(out, cm_str_of(rest.data));
        rest = cm_str_skip(rest, strlen(rest.data) + 1);
        cm_buf_add(out, rest.size ? " | " : "");
    }
}

static void add_group_text(const cm_changes *changes, const cm_changed_group *group, size_t crashes,
                           cm_buf *out) {
    const cm_string_set *texts = &changes->texts;
    uint32_t id = changes->is_of_families ? group->family_id : group->signature_id;
    cm_buf_printf(out, "%s %7zu  ", cm_string_set_get(texts, id).data, crashes);
    const cm_location culprit = {cm_string_set_get(texts, group->function),
                                 cm_string_set_get(texts, group->file), .line = group->line};
    if (changes->is_of_families && culprit.function.size)
        cm_render_location_text(&(cm_inline_chain){&culprit, .depth = 1}, 0, out);
    else
        add_signature_text(texts, group, out);
    cm_buf_add_char(out, '\n');
}

// Adds the groups that the crashes come from or go to: to `list`, or as text if that is NULL.
static void add_side(const cm_changes *changes, const change *each, bool is_source, json_t *list,
                     cm_buf *out) {
    bool is_shared = is_source != (each->kind == MERGE);
    for (size_t i = 0; i < (is_shared ? 1 : each->move_count); i++) {
        uint32_t number = is_source ? each->moves[i].from : each->moves[i].to;
        size_t crashes = is_shared ? each->crashes : each->moves[i].count;
        if (number && list) {
            json_array_append_new(list,
                                  group_json(changes, &changes->groups.items[number - 1], crashes));
        } else if (number) {
            cm_buf_add(out, is_source ? "  from " : "  to   ");
            add_group_text(changes, &changes->groups.items[number - 1], crashes, out);
        }
    }
}

static void add_change(const cm_changes *changes, const change *each, bool as_json, cm_buf *out) {
    uint32_t group = each->moves->to ? each->moves->to : each->moves->from;
    cm_str project = cm_string_set_get(&changes->texts, changes->groups.items[group - 1].project);
    json_t *from = as_json ? json_array() : NULL, *to = as_json ? json_array() : NULL;
    if (!as_json) {
        cm_buf_printf(out, "%s%s", kinds[changes->is_of_families][each->kind].title,
                      project.size ? ", in " : "");
        cm_text_add_printable(out, project);
        cm_buf_add_char(out, '\n');
    }
    add_side(changes, each, true, from, out);
    add_side(changes, each, false, to, out);
    if (as_json)
        cm_json_append(out, json_pack("{ssso*soso}", "change",
                                      kinds[changes->is_of_families][each->kind].word, "project",
                                      cm_json_string_if_any(project), "from", from, "to", to));
    cm_buf_add_char(out, '\n');
}

void cm_changes_summarise(const cm_changes *changes, cm_buf *out) {
    size_t crashes = changes->moves.count, moved = 0, new_families = 0;
    for (size_t i = 0; i < crashes; i++) {
        moved += changes->moves.items[i].from != changes->moves.items[i].to;
        new_families += changes->moves.items[i].changes_family;
    }
    cm_buf_printf(out, "Of %zu crash%s, %zu would change group and %zu would change family.\n",
                  crashes, crashes == 1 ? "" : "es", moved, new_families);
}

void cm_changes_render(cm_changes *changes, bool as_json, cm_buf *out) {
    add_up_equal_moves(changes);
    CM_SCOPED(cm_arena) arena = {0};
    change_list found = find_changes(changes, &arena);
    for (size_t i = 0; i < found.count; i++)
        add_change(changes, &found.items[i], as_json, out);
    free(found.items);
}
