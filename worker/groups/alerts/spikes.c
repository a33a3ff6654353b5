#include "groups/alerts/spikes.h"

#include "base/intmap.h"
#include "groups/columns/scan.h"

cm_spike_rule cm_spike_rule_load(cm_db *db) {
    return (cm_spike_rule){(uint64_t)cm_db_run(db, "SELECT spike_least FROM state"),
                           (uint64_t)cm_db_run(db, "SELECT spike_factor FROM state")};
}

typedef struct {
    uint64_t crashes, hours;
} usual;

static bool is_high(uint64_t count, usual before, cm_spike_rule rule) {
    return count >= rule.least && before.hours &&
           count * before.hours >= rule.factor * before.crashes;
}

// What is usual is not known for the hours before the project's first crash.
static usual usual_before(const cm_spike_hours *hours, int64_t hour, int64_t first_known) {
    usual before = {0};
    for (int64_t each = CM_MAX(hour - CM_USUAL_HOURS, first_known); each < hour; each++)
        before = (usual){before.crashes + hours->counts[each], before.hours + 1};
    return before;
}

cm_spike cm_spike_find(cm_db *db, int64_t group, const cm_spike_hours *hours, cm_spike_rule rule,
                       int64_t now) {
    int64_t first_hour = cm_spike_first_hour(now);
    int64_t known_since = cm_db_run(
        db,
        "SELECT known_since FROM projects WHERE name = (SELECT project FROM groups WHERE id = ?)",
        CM_INT(group));
    int64_t first_known = (known_since + CM_HOUR - 1) / CM_HOUR - first_hour, start = 0, last = 0;
    usual before = {0};
    for (int64_t hour = CM_USUAL_HOURS; hour < CM_SPIKE_HOURS; hour++) {
        if (hours->counts[hour] < rule.least)
            continue;
        bool goes_on = start && hour <= last + 2;
        if (!goes_on)
            before = usual_before(hours, hour, first_known);
        if (is_high(hours->counts[hour], before, rule)) {
            start = goes_on ? start : hour;
            last = hour;
        }
    }
    if (last < CM_SPIKE_HOURS - 2)
        return (cm_spike){0};
    return (cm_spike){(first_hour + start) * CM_HOUR, (first_hour + last + 2) * CM_HOUR};
}

cm_spike cm_spike_of_group(cm_db *db, int64_t group, cm_spike_rule rule, int64_t now) {
    int64_t first_hour = cm_spike_first_hour(now), hour = now / CM_HOUR;
    if (!cm_db_run(
            db, "SELECT 1 FROM hours WHERE grp = ?1 AND hour BETWEEN ?2 - 1 AND ?2 AND count >= ?3",
            CM_INT(group), CM_INT(hour), CM_INT(rule.least)))
        return (cm_spike){0};
    cm_spike_hours hours = {0};
    sqlite3_stmt *rows =
        cm_db_query(db, "SELECT hour, count FROM hours WHERE grp = ? AND hour BETWEEN ? AND ?",
                    CM_INT(group), CM_INT(first_hour), CM_INT(hour));
    while (cm_db_next(db, rows))
        hours.counts[cm_db_int(rows, 0) - first_hour] = (uint32_t)cm_db_int(rows, 1);
    return cm_spike_find(db, group, &hours, rule, now);
}

// The latest crash of the commonest variant and cause.
static int64_t find_typical_slot(cm_db *db, int64_t family, int64_t since) {
    CM_SCOPED(cm_arena) arena = {0};
    CM_SCOPED(cm_intmap) counts = {0};
    CM_SCOPED(cm_scan) scan = {db, {.since = since}, .wanted = cm_wanted_create(db, &arena)};
    sqlite3_stmt *rows =
        cm_db_query(db, "SELECT id FROM variants WHERE family = ?", CM_INT(family));
    while (cm_db_next(db, rows))
        scan.wanted.numbers[cm_db_int(rows, 0)] = (uint32_t)cm_db_int(rows, 0);
    int64_t slot = 0;
    for (uint32_t most = 0; cm_scan_next(&scan);) {
        const cm_column *causes = cm_scan_column(&scan, CM_COLUMN_CAUSE);
        for (size_t i = 0; i < scan.count; i++) {
            uint32_t count = ++*cm_intmap_at(&counts, (uint64_t)scan.numbers[i] << 16 |
                                                          cm_scan_tag(&scan, causes, i));
            slot = count >= most ? cm_scan_slot(&scan, i) : slot;
            most = CM_MAX(most, count);
        }
    }
    return slot;
}

// The last spike's sample becomes an ordinary one, which a later crash then replaces.
void cm_spike_keep_sample(cm_db *db, int64_t family, int64_t since) {
    cm_db_run(db, "UPDATE samples SET spike_of = NULL WHERE spike_of = ?", CM_INT(family));
    cm_db_run(db,
              "INSERT INTO samples(crash, variant, time, release, slot, spike_of) SELECT key, "
              "variant, time, release, crashes.slot, ?1"
              " FROM results CROSS JOIN crashes ON key = crash WHERE results.slot = ?2 ON CONFLICT "
              "DO UPDATE SET spike_of = ?1",
              CM_INT(family), CM_INT(find_typical_slot(db, family, since)));
}
