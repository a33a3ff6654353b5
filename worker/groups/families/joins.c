// Two ids of one function are one bug whose line moved if they share a caller and occur in no
// common build. They are also one if they blame the same line of a build, and differ because only
// one knew where the function starts. Where several bugs of a function move at once, each id fits
// several others. The likeliest pairs are then joined first, and no family ever gets two rivals:
// ids that occur in one build in any other way.
#include "groups/families/joins.h"

#include "base/intmap.h"
#include "groups/families/merges.h"

// Every pair is compared, so a function's later ids stay as they are.
enum { MOST_PLACES = 1000 };

// What one id is to another.
enum { SHARES_CALLER = 1, SHARES_SIGNATURE = 2, SHARES_LINE = 4, IS_RIVAL = 8, LIES_BELOW = 16 };

typedef struct {
    int64_t id, position; // Its line, counted from the function's first where that is known.
    cm_str file, kind;
    size_t rivals, rivals_above;
    size_t leader;  // The index of the id that stands for its family so far.
    int64_t target; // Of a leader: the family that a person has merged it into, or 0.
} place;

typedef struct {
    cm_db *db;
    CM_VEC(place) places; // In the order of their names, which arrival does not affect.
    cm_intmap numbers;    // From a row's id to one more than its index.
    uint8_t *relations;
} function_places;

typedef struct {
    size_t a, b;
    bool shares_line, shares_signature, shares_caller, changes_order;
    int64_t shift;
} pair;

// In this part of queries, ?1 is the project and ?2 the function.
#define PLACES                                                                                     \
    " (SELECT id FROM groups WHERE project = ?1 AND head = ?2 AND type = 'family'"                 \
    " ORDER BY id LIMIT ?3)"

static uint8_t *relation(const function_places *all, size_t a, size_t b) {
    return &all->relations[a * all->places.count + b];
}

typedef struct {
    size_t place;
    int64_t line;
    bool has_distance, has_image_id;
} sighting;

typedef int comparison(const sighting *a, const sighting *b);

static int by_caller(const sighting *a, const sighting *b) {
    return a->place != b->place ? SHARES_CALLER : 0;
}

static int by_signature(const sighting *a, const sighting *b) {
    return a->place != b->place ? SHARES_SIGNATURE : 0;
}

static int in_one_build(const sighting *a, const sighting *b) {
    if (a->place == b->place)
        return 0;
    if (a->line && a->line == b->line && a->has_distance != b->has_distance)
        return SHARES_LINE;
    return a->line > b->line ? IS_RIVAL | LIES_BELOW : IS_RIVAL;
}

static int in_one_release(const sighting *a, const sighting *b) {
    return a->has_image_id && b->has_image_id ? 0 : in_one_build(a, b);
}

// Each row is a key and a sighting, sorted by key. Those with the same key are compared.
static void relate(function_places *all, sqlite3_stmt *rows, comparison *compare, cm_arena *arena) {
    CM_VEC(sighting) run = {0};
    cm_str key = {0};
    while (cm_db_next(all->db, rows)) {
        if (!cm_str_equal(key, cm_db_bytes(rows, 0))) {
            key = cm_db_text(rows, 0, arena);
            run.count = 0;
        }
        sighting new = {cm_intmap_get(&all->numbers, (uint64_t)cm_db_int(rows, 1)) - 1,
                        cm_db_int(rows, 2), cm_db_int(rows, 3) != 0, cm_db_int(rows, 4) != 0};
        for (size_t i = 0; i < run.count; i++) {
            const sighting *old = &run.items[i];
            *relation(all, new.place, old->place) |= (uint8_t)compare(&new, old);
            *relation(all, old->place, new.place) |= (uint8_t)compare(old, &new);
        }
        CM_VEC_PUSH(&run, new);
    }
    free(run.items);
}

static void read_relations(function_places *all, cm_str project, cm_str function, cm_arena *arena) {
#define OF_PLACES(sql)                                                                             \
    cm_db_query(all->db, sql, CM_TEXT(project), CM_TEXT(function), CM_INT(MOST_PLACES))
    size_t count = all->places.count;
    all->relations = CM_ARENA_NEW(arena, uint8_t, count *count);
#define CULPRITS                                                                                   \
    " place, line, distance NOTNULL, image_id <> '' FROM culprits WHERE place IN" PLACES
#define VARIANTS " place, 0, 0, 0 FROM variants WHERE is_old = 0 AND place IN" PLACES
    relate(all, OF_PLACES("SELECT DISTINCT build," CULPRITS " ORDER BY 1"), in_one_build, arena);
    relate(all, OF_PLACES("SELECT DISTINCT release," CULPRITS " ORDER BY 1"), in_one_release,
           arena);
    relate(all, OF_PLACES("SELECT DISTINCT caller," VARIANTS " ORDER BY 1"), by_caller, arena);
    relate(all, OF_PLACES("SELECT signature," VARIANTS " ORDER BY 1"), by_signature, arena);
    for (size_t a = 0; a < count; a++) {
        for (size_t b = 0; b < count; b++) {
            all->places.items[a].rivals += (*relation(all, a, b) & IS_RIVAL) != 0;
            all->places.items[a].rivals_above += (*relation(all, a, b) & LIES_BELOW) != 0;
        }
    }
#undef VARIANTS
#undef CULPRITS
#undef OF_PLACES
}

// An edit shifts a function's bugs by any number of lines, but seldom changes their order.
static int likeliest_first(const void *left, const void *right) {
    const pair *x = left, *y = right;
    if (x->shares_line != y->shares_line)
        return y->shares_line - x->shares_line;
    if (x->shares_signature != y->shares_signature)
        return y->shares_signature - x->shares_signature;
    if (x->shares_caller != y->shares_caller)
        return y->shares_caller - x->shares_caller;
    if (x->changes_order != y->changes_order)
        return x->changes_order - y->changes_order;
    if (x->shift != y->shift)
        return CM_COMPARE(x->shift, y->shift);
    return x->a != y->a ? CM_COMPARE(x->a, y->a) : CM_COMPARE(x->b, y->b);
}

static void join(function_places *all, size_t a, size_t b) {
    place *places = all->places.items;
    if (a == b || *relation(all, a, b) & IS_RIVAL)
        return;
    size_t leader = places[a].id < places[b].id ? a : b, other = a + b - leader;
    for (size_t i = 0; i < all->places.count; i++) {
        *relation(all, leader, i) |= *relation(all, other, i);
        *relation(all, i, leader) |= *relation(all, i, other);
        if (places[i].leader == other)
            places[i].leader = leader;
    }
}

static void join_pairs(function_places *all, cm_arena *arena) {
    CM_VEC(pair) pairs = {0};
    const place *places = all->places.items;
    for (size_t a = 0; a < all->places.count; a++) {
        for (size_t b = 0; b < a; b++) {
            const place *x = &places[a], *y = &places[b];
            uint8_t shared = *relation(all, a, b);
            bool is_namesake = x->file.size && y->file.size && !cm_str_equal(x->file, y->file);
            if (!(shared & (SHARES_CALLER | SHARES_LINE)) || shared & IS_RIVAL || is_namesake ||
                !cm_str_equal(x->kind, y->kind))
                continue;
            CM_ROWS_PUSH(arena, &pairs,
                         (pair){a, b, shared & SHARES_LINE, shared & SHARES_SIGNATURE,
                                shared & SHARES_CALLER,
                                x->rivals == y->rivals && x->rivals_above != y->rivals_above,
                                llabs(x->position - y->position)});
        }
    }
    CM_VEC_SORT(&pairs, likeliest_first);
    for (size_t i = 0; i < pairs.count; i++)
        join(all, places[pairs.items[i].a].leader, places[pairs.items[i].b].leader);
}

void cm_joins_arrange(cm_moves *moves, cm_str project, cm_str function, cm_arena *arena) {
    function_places all = {.db = moves->db};
    bool has_several = cm_db_run(all.db, "SELECT count(*) > 1 FROM" PLACES, CM_TEXT(project),
                                 CM_TEXT(function), CM_INT(2));
    sqlite3_stmt *rows = cm_db_query(
        all.db,
        "SELECT groups.id, ifnull(min(distance), min(line)), max(file), kind FROM groups LEFT JOIN"
        " culprits ON place = groups.id AND ?4 WHERE groups.id IN" PLACES
        " GROUP BY name, kind ORDER BY name",
        CM_TEXT(project), CM_TEXT(function), CM_INT(MOST_PLACES), CM_INT(has_several));
    while (cm_db_next(all.db, rows)) {
        size_t index = all.places.count;
        CM_ROWS_PUSH(arena, &all.places,
                     (place){cm_db_int(rows, 0), cm_db_int(rows, 1),
                             cm_str_base_name(cm_db_text(rows, 2, arena)),
                             cm_db_text(rows, 3, arena), .leader = index});
        *cm_intmap_at(&all.numbers, (uint64_t)cm_db_int(rows, 0)) = (uint32_t)index + 1;
    }
    if (all.places.count > 1) {
        read_relations(&all, project, function, arena);
        join_pairs(&all, arena);
    }
    place *places = all.places.items;
    for (size_t i = 0; i < all.places.count; i++) {
        place *leader = &places[places[i].leader];
        leader->target = leader->target ? leader->target : cm_merges_target(all.db, places[i].id);
    }
    for (size_t i = 0; i < all.places.count; i++) {
        const place *leader = &places[places[i].leader];
        cm_moves_set_family(moves, places[i].id, leader->target ? leader->target : leader->id);
    }
    cm_intmap_deinit(&all.numbers);
}
