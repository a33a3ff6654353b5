#include "groups/db/schema.h"

// Times are seconds since 1970. A user, release or mark of 0 means none.
static const char first[] =
    // `key` and `proof` are the halves of a hash of the project and id. `proof` tells apart two
    // crashes that have the same first half. `rank` is a cm_rank.
    "CREATE TABLE crashes(key INTEGER PRIMARY KEY, proof INTEGER, rank INTEGER, grp INTEGER,"
    " user INTEGER, release INTEGER, time INTEGER, rules INTEGER, images BLOB);"
    // An index of `crashes`. As a table of its own, it can be filled in its own order.
    "CREATE TABLE members(grp INTEGER, user INTEGER, release INTEGER, time INTEGER, crash INTEGER,"
    " PRIMARY KEY(grp, user, release, time, crash)) WITHOUT ROWID;"

    // The failures of one reason are kept as a group too: `name` is a signature id or a reason.
    // `head` is the signature's first name, and `rules` are those of the group's first crash.
    // `reason` is that of the crash `reason_from`, and goes with it. `known_since` is like
    // `first_seen`, but leaves out times that a wrong clock gave, and outlasts retention.
    "CREATE TABLE groups(id INTEGER PRIMARY KEY AUTOINCREMENT, project TEXT, name TEXT,"
    " is_failure INTEGER, family TEXT, signature TEXT, head TEXT, reason TEXT, rules TEXT,"
    " count INTEGER DEFAULT 0, users INTEGER DEFAULT 0, first_seen INTEGER, last_seen INTEGER,"
    " new_in INTEGER DEFAULT 0, back_in INTEGER DEFAULT 0, spiking_until INTEGER DEFAULT 0,"
    " is_regrouped INTEGER DEFAULT 0, is_stale INTEGER DEFAULT 1, reason_from INTEGER,"
    " known_since INTEGER);"
    "CREATE UNIQUE INDEX groups_by_name ON groups(name, project, is_failure);"
    "CREATE INDEX groups_by_family ON groups(project, family);"
    "CREATE INDEX groups_by_head ON groups(project, head, rules);"
    "CREATE INDEX stale_groups ON groups(id) WHERE is_stale;"

    // Groups whose crashes all expired. One that returns gets its id, and so its releases, back.
    "CREATE TABLE expired_groups(name TEXT, project TEXT, id INTEGER, is_regrouped INTEGER,"
    " known_since INTEGER, PRIMARY KEY(name, project)) WITHOUT ROWID;"

    // `count` and the times leave failures out. `position` is 0 until it has been put in order.
    "CREATE TABLE releases(id INTEGER PRIMARY KEY AUTOINCREMENT, project TEXT, name TEXT,"
    " count INTEGER DEFAULT 0, first_seen INTEGER, arrived_at INTEGER, position INTEGER DEFAULT 0,"
    " fresh_until INTEGER DEFAULT 0, busiest_until INTEGER DEFAULT 0,"
    " current_until INTEGER AS (max(fresh_until, busiest_until)), UNIQUE(project, name));"

    // The grouped crashes of about the last day.
    "CREATE TABLE release_hours(hour INTEGER, release INTEGER, count INTEGER,"
    " PRIMARY KEY(hour, release)) WITHOUT ROWID;"

    // A row whose crashes expired stays, so that the group does not seem new.
    "CREATE TABLE group_releases(grp INTEGER, release INTEGER, count INTEGER, first_seen INTEGER,"
    " last_seen INTEGER, has_expired INTEGER, PRIMARY KEY(grp, release)) WITHOUT ROWID;"

    "CREATE TABLE hours(grp INTEGER, hour INTEGER, count INTEGER, PRIMARY KEY(grp, hour))"
    " WITHOUT ROWID;"

    "CREATE TABLE samples(crash INTEGER UNIQUE, grp INTEGER, time INTEGER, result TEXT);"
    "CREATE INDEX samples_by_group ON samples(grp, time);"

    // Images without symbols. A failure's `images` are varints: twice the id, plus 1 if blamed.
    "CREATE TABLE images(id INTEGER PRIMARY KEY, project TEXT, name TEXT, build TEXT, symbols TEXT,"
    " count INTEGER DEFAULT 0, blamed INTEGER DEFAULT 0, UNIQUE(project, name, build, symbols));"

    // `body` is NULL once it has been delivered.
    "CREATE TABLE alerts(id INTEGER PRIMARY KEY, grp INTEGER, mark TEXT, occasion INTEGER,"
    " time INTEGER, tries INTEGER DEFAULT 0, body TEXT, UNIQUE(grp, mark, occasion));"
    "CREATE INDEX waiting_alerts ON alerts(tries, id) WHERE body IS NOT NULL;"

    "CREATE TABLE offsets(cluster TEXT, topic TEXT, part INTEGER, next INTEGER,"
    " PRIMARY KEY(cluster, topic, part)) WITHOUT ROWID;";

const char *const cm_schema_steps[CM_SCHEMA_VERSION] = {first};

const char cm_schema_additions[] =
    // What the message before each offset looked like, to tell a topic that was made anew.
    "CREATE TABLE IF NOT EXISTS bookmarks(cluster TEXT, topic TEXT, part INTEGER, mark TEXT,"
    " PRIMARY KEY(cluster, topic, part)) WITHOUT ROWID;"
    // See forgotten.h and confirmed_time.h.
    "CREATE TABLE IF NOT EXISTS forgotten(hash TEXT PRIMARY KEY, until INTEGER) WITHOUT ROWID;"
    "CREATE TABLE IF NOT EXISTS confirmed_time(id INTEGER PRIMARY KEY, time INTEGER);";
