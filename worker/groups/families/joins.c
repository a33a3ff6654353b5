// Two ids of one function are one bug whose line moved if they share a caller and occur in no
// common build. Where several bugs of a function move at once, each id fits several others. The
// likeliest pairs are then joined first, and no family ever gets two ids of one build.
#include "groups/families/joins.h"

#include "base/intmap.h"

// Every pair is compared, so a function's later ids stay as they are.
enum { MOST_PLACES = 1000 };

// What one id is to another.
enum { SHARES_CALLER = 1, SHARES_SIGNATURE = 2, SHARES_BUILD = 4, LIES_BELOW = 8 };

typedef struct {
    int64_t id, position; // Its line, counted from the function's first where that is known.
    cm_str file;
    size_t rivals, rivals_above; // The ids that share a build with it.
    size_t leader;               // The index of the id that stands for its family so far.
} place;

typedef struct {
    cm_db *db;
    CM_VEC(place) places; // In the order of their names, which arrival does not affect.
    cm_intmap numbers;    // From a row's id to one more than its index.
    uint8_t *relations;
} function_places;

typedef struct {
    size_t a, b;
    bool shares_signature, changes_order;
    int64_t shift;
} pair;

// In this part of queries, ?1 is the project and ?2 the function.
#define PLACES                                                                                     \
    " (SELECT id FROM groups WHERE project = ?1 AND head = ?2 AND type = 'family'"                 \
    " ORDER BY id LIMIT ?3)"

static uint8_t *relation(const function_places *all, size_t a, size_t b) {
    return &all->relations[a * all->places.count + b];
}

// The rows are a key and a place, sorted by key. Those with the same key get the relation, and each
// gets `to_earlier` towards those before it.
static void relate(function_places *all, sqlite3_stmt *rows, int both_ways, int to_earlier,
                   cm_arena *arena) {
    size_t *run = CM_ARENA_NEW(arena, size_t, all->places.count), count = 0;
    cm_str key = {0};
    while (cm_db_next(all->db, rows)) {
        if (!cm_str_equal(key, cm_db_bytes(rows, 0))) {
            key = cm_db_text(rows, 0, arena);
            count = 0;
        }
        size_t at = cm_intmap_get(&all->numbers, (uint64_t)cm_db_int(rows, 1)) - 1;
        for (size_t i = 0; i < count; i++) {
            *relation(all, at, run[i]) |= (uint8_t)(both_ways | to_earlier);
            *relation(all, run[i], at) |= (uint8_t)both_ways;
        }
        run[count++] = at;
    }
}

static void read_relations(function_places *all, cm_str project, cm_str function, cm_arena *arena) {
#define OF_PLACES(sql)                                                                             \
    cm_db_query(all->db, sql, CM_TEXT(project), CM_TEXT(function), CM_INT(MOST_PLACES))
    size_t count = all->places.count;
    all->relations = CM_ARENA_NEW(arena, uint8_t, count *count);
    sqlite3_stmt *rows = OF_PLACES("SELECT build, place FROM culprits WHERE place IN" PLACES
                                   " GROUP BY build, place ORDER BY build, min(line)");
    relate(all, rows, SHARES_BUILD, LIES_BELOW, arena);
    rows = OF_PLACES("SELECT DISTINCT caller, place FROM variants WHERE place IN" PLACES
                     " AND is_old = 0 ORDER BY caller");
    relate(all, rows, SHARES_CALLER, 0, arena);
    rows = OF_PLACES("SELECT signature, place FROM variants WHERE place IN" PLACES
                     " AND is_old = 0 ORDER BY signature");
    relate(all, rows, SHARES_SIGNATURE, 0, arena);
    for (size_t a = 0; a < count; a++) {
        for (size_t b = 0; b < count; b++) {
            all->places.items[a].rivals += (*relation(all, a, b) & SHARES_BUILD) != 0;
            all->places.items[a].rivals_above += (*relation(all, a, b) & LIES_BELOW) != 0;
        }
    }
#undef OF_PLACES
}

// An edit shifts a function's bugs by any number of lines, but seldom changes their order.
static int likeliest_first(const void *left, const void *right) {
    const pair *x = left, *y = right;
    if (x->shares_signature != y->shares_signature)
        return y->shares_signature - x->shares_signature;
    if (x->changes_order != y->changes_order)
        return x->changes_order - y->changes_order;
    if (x->shift != y->shift)
        return CM_COMPARE(x->shift, y->shift);
    return x->a != y->a ? CM_COMPARE(x->a, y->a) : CM_COMPARE(x->b, y->b);
}

static void join(function_places *all, size_t a, size_t b) {
    place *places = all->places.items;
    if (a == b || *relation(all, a, b) & SHARES_BUILD)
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
            if (!(shared & SHARES_CALLER) || shared & SHARES_BUILD || is_namesake)
                continue;
            CM_ROWS_PUSH(arena, &pairs,
                         (pair){a, b, shared & SHARES_SIGNATURE,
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
    sqlite3_stmt *rows = cm_db_query(
        all.db,
        "SELECT groups.id, ifnull(min(distance), min(line)), max(file) FROM groups LEFT JOIN"
        " culprits ON place = groups.id WHERE groups.id IN" PLACES " GROUP BY name ORDER BY name",
        CM_TEXT(project), CM_TEXT(function), CM_INT(MOST_PLACES));
    while (cm_db_next(all.db, rows)) {
        size_t index = all.places.count;
        CM_ROWS_PUSH(arena, &all.places,
                     (place){cm_db_int(rows, 0), cm_db_int(rows, 1),
                             cm_str_base_name(cm_db_text(rows, 2, arena)), .leader = index});
        *cm_intmap_at(&all.numbers, (uint64_t)cm_db_int(rows, 0)) = (uint32_t)index + 1;
    }
    if (all.places.count > 1) {
        read_relations(&all, project, function, arena);
        join_pairs(&all, arena);
    }
    const place *places = all.places.items;
    for (size_t i = 0; i < all.places.count; i++)
        cm_moves_set_family(moves, places[i].id, places[places[i].leader].id);
    cm_intmap_deinit(&all.numbers);
}
