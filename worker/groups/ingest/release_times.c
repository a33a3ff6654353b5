#include "groups/ingest/release_times.h"

#include "base/intmap.h"
#include "groups/columns/scan.h"
#include "groups/db/schema.h"

typedef struct {
    int64_t variant, release, first, last;
} span;

// In this part of queries, ?1 is a group and ?2 a release. ?3 and ?4 bound the crashes that went.
#define HAS_LOST_AN_END " WHERE grp = ?1 AND release = ?2 AND (?3 <= first_seen OR ?4 >= last_seen)"
#define BOUNDS(sum)                                                                                \
    CM_INT((sum)->group), CM_INT((sum)->within), CM_INT((sum)->first_gone), CM_INT((sum)->last_gone)

static void find_spans(cm_db *db, span *spans, size_t count, int64_t since) {
    CM_SCOPED(cm_arena) arena = {0};
    CM_SCOPED(cm_scan) scan = {db, {.since = since}, .wanted = cm_wanted_create(db, &arena)};
    CM_SCOPED(cm_intmap) numbers = {0};
    for (size_t i = 0; i < count; i++) {
        scan.wanted.numbers[spans[i].variant] = (uint32_t)spans[i].variant;
        *cm_intmap_at(&numbers, (uint64_t)spans[i].variant << 32 | (uint64_t)spans[i].release) =
            (uint32_t)i + 1;
    }
    while (cm_scan_next(&scan)) {
        const cm_column *times = cm_scan_column(&scan, CM_COLUMN_TIME),
                        *releases = cm_scan_column(&scan, CM_COLUMN_RELEASE);
        for (size_t i = 0; i < scan.count; i++) {
            uint32_t number = cm_intmap_get(&numbers, (uint64_t)scan.numbers[i] << 32 |
                                                          cm_scan_number(&scan, releases, i));
            if (!number)
                continue;
            spans[number - 1].first =
                CM_MIN(spans[number - 1].first, cm_scan_number(&scan, times, i));
            spans[number - 1].last =
                CM_MAX(spans[number - 1].last, cm_scan_number(&scan, times, i));
        }
    }
}

static void mend_variants(cm_db *db, const cm_sum *sums, size_t count) {
    CM_VEC(span) spans = {0};
    int64_t since = INT64_MAX;
    for (const cm_sum *sum = sums; sum < sums + count && sum->is_variant; sum++) {
        int64_t first = sum->last_gone
                            ? cm_db_run(db,
                                        "SELECT first_seen FROM group_releases" HAS_LOST_AN_END
                                        " AND count > 0",
                                        BOUNDS(sum))
                            : 0;
        if (first) {
            CM_VEC_PUSH(&spans, (span){sum->group, sum->within, INT64_MAX, 0});
            since = CM_MIN(since, first);
        } else if (sum->last_gone) {
            cm_db_run(
                db, "UPDATE group_releases SET first_seen = NULL, last_seen = NULL" HAS_LOST_AN_END,
                BOUNDS(sum));
        }
    }
    if (spans.count && cm_db_check(db, &(cm_error){0}))
        find_spans(db, spans.items, spans.count, since);
    for (const span *each = spans.items; each != spans.items + spans.count; each++)
        cm_db_run(
            db,
            "UPDATE group_releases SET first_seen = ?, last_seen = ? WHERE grp = ? AND release = ?",
            CM_INT(each->first), CM_INT(each->last), CM_INT(each->variant), CM_INT(each->release));
    free(spans.items);
}

void cm_release_times_mend(cm_db *db, const cm_sum *sums, size_t count) {
    mend_variants(db, sums, count);
    for (const cm_sum *sum = sums; sum < sums + count; sum++) {
        if (sum->last_gone && !sum->is_variant)
            cm_db_run(db,
                      "UPDATE group_releases SET (first_seen, last_seen) = (SELECT "
                      "min(first_seen), max(last_seen)"
                      " FROM group_releases WHERE release = ?2 AND grp IN" CM_VARIANTS_OF(
                          "?1") ")" HAS_LOST_AN_END,
                      BOUNDS(sum));
        if (sum->last_gone)
            cm_db_run(db,
                      "DELETE FROM group_releases WHERE grp = ? AND release = ? AND count = 0 AND "
                      "NOT has_expired",
                      CM_INT(sum->group), CM_INT(sum->within));
    }
}
