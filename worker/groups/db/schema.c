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

// A crash belongs to one variant, and is also summed in that variant's signature and family. A
// failure has its reason in place of a signature, and its unresolved id in place of a family. Each
// group of version 1 becomes a variant with the same id, so no row of a crash is written again.
static const char second[] =
    "ALTER TABLE crashes RENAME grp TO variant;"
    "ALTER TABLE members RENAME grp TO variant;"
    "ALTER TABLE samples RENAME grp TO variant;"
    "ALTER TABLE crashes ADD culprit INTEGER DEFAULT 0;"
    "ALTER TABLE crashes ADD tags INTEGER DEFAULT 0;"

    "CREATE TEMP TABLE old AS SELECT * FROM groups;"
    "INSERT INTO old(id, project, name, is_failure, family, count, users, new_in, back_in,"
    " spiking_until, is_regrouped, is_stale, known_since) SELECT id, project, name, 0, name, 0, 0,"
    " 0, 0, 0, is_regrouped, 0, known_since FROM expired_groups;"
    "DROP TABLE groups; DROP TABLE expired_groups; DROP TABLE hours;"

    // `type` is 'variant', 'signature', 'reason', 'family' or 'unresolved'. A variant has no name.
    // `head` is a signature's first name, which its old variants have too, or a family's function.
    // A family that a fingerprint made has a # and its id in place of that.
    // A row whose crashes expired stays, with a count of 0, so that it does not return as new. So
    // does a family id whose crashes another family counts.
    "CREATE TABLE groups(id INTEGER PRIMARY KEY AUTOINCREMENT, type TEXT, project TEXT, name TEXT,"
    " count INTEGER DEFAULT 0, users INTEGER DEFAULT 0, first_seen INTEGER, last_seen INTEGER,"
    " known_since INTEGER, new_in INTEGER DEFAULT 0, back_in INTEGER DEFAULT 0,"
    " spiking_until INTEGER DEFAULT 0, is_regrouped INTEGER DEFAULT 0, is_stale INTEGER DEFAULT 0,"
    " lists_users INTEGER DEFAULT 0, kind TEXT DEFAULT 'crash', rules TEXT, head TEXT,"
    " reason TEXT, reason_from INTEGER, signature TEXT);"
    "CREATE UNIQUE INDEX groups_by_name ON groups(name, project, type) WHERE name IS NOT NULL;"
    "CREATE INDEX groups_by_head ON groups(project, head, type, rules);"
    "CREATE INDEX counted_groups ON groups(type, project) WHERE count > 0;"
    "CREATE INDEX stale_groups ON groups(id) WHERE is_stale;"

    // All of these ids are those of `groups`. `place` is the family id that the results state, and
    // never changes. `family` counts the crashes now. It is the one that `owner` is joined to, and
    // `owner` is `place` unless the variant is old: its results have no culprit. `caller` follows
    // the culprit in the signature. A failure without an unresolved id has 0 for all three.
    // `batch` is the same for variants that were first arranged together, and rises.
    "CREATE TABLE variants(id INTEGER PRIMARY KEY, signature INTEGER, place INTEGER, owner INTEGER,"
    " family INTEGER, is_old INTEGER, caller TEXT, is_new INTEGER, batch INTEGER,"
    " UNIQUE(signature, place, is_old));"
    "CREATE INDEX variants_by_place ON variants(place, is_old, caller);"
    "CREATE INDEX variants_by_owner ON variants(owner, family);"
    "CREATE INDEX variants_by_family ON variants(family, signature);"
    "CREATE INDEX old_variants ON variants(id) WHERE is_old;"
    "CREATE INDEX new_variants ON variants(id) WHERE is_new;"

    // The culprits of a family id, or the frames that an unresolved id fails at. `build` is a hash
    // of the image's id, or else of the release. `distance` is from the function's first line.
    "CREATE TABLE culprits(id INTEGER PRIMARY KEY, place INTEGER, line INTEGER, build INTEGER,"
    " release INTEGER,"
    " count INTEGER DEFAULT 0, has_expired INTEGER DEFAULT 0, last_day INTEGER DEFAULT 0,"
    " distance INTEGER, function TEXT, image TEXT, image_id TEXT, file TEXT, offset TEXT,"
    " UNIQUE(place, line, build, release));"

    // Where an old variant's samples were in a function that is blamed now. See old_crashes.c.
    "CREATE TABLE old_lines(project TEXT, function TEXT, release INTEGER, line INTEGER,"
    " variant INTEGER, caller TEXT, place INTEGER DEFAULT 0, score INTEGER DEFAULT 0,"
    " PRIMARY KEY(project, function, release, line, variant)) WITHOUT ROWID;"
    "CREATE INDEX old_lines_by_variant ON old_lines(variant);"
    "CREATE INDEX old_lines_by_place ON old_lines(place, release);"

    // Those whose families must be arranged again.
    "CREATE TABLE stale_functions(project TEXT, function TEXT, PRIMARY KEY(project, function))"
    " WITHOUT ROWID;"

    // In how many of a group's variants each user is. A group `lists_users` from its second variant
    // on. Until then it has the users of its only one.
    "CREATE TABLE group_users(grp INTEGER, user INTEGER, variants INTEGER, PRIMARY KEY(grp, user))"
    " WITHOUT ROWID;"

    "CREATE TABLE hours(grp INTEGER, hour INTEGER, release INTEGER, count INTEGER,"
    " PRIMARY KEY(grp, hour, release)) WITHOUT ROWID;"

    // The rest carries version 1 over.
    "INSERT INTO groups(id, type, project, count, users, first_seen, last_seen, known_since, rules,"
    " head) SELECT id, 'variant', project, count, users, first_seen, last_seen, known_since, rules,"
    " iif(is_failure, NULL, head) FROM old;"
    "INSERT INTO groups(type, project, name, count, users, first_seen, last_seen, known_since,"
    " new_in, back_in, spiking_until, is_regrouped, is_stale, rules, head, reason, reason_from,"
    " signature) SELECT iif(is_failure, 'reason', 'signature'), project, name, count, users,"
    " first_seen, last_seen, known_since, new_in, back_in, spiking_until, is_regrouped, is_stale,"
    " rules, head, reason, reason_from, signature FROM old ORDER BY id;"
    "INSERT INTO groups(type, project, name, count, users, first_seen, last_seen, known_since,"
    " new_in, back_in, spiking_until, is_regrouped, is_stale, lists_users)"
    " SELECT 'family', project, family, sum(count), sum(users), min(first_seen), max(last_seen),"
    " min(known_since), iif(min(new_in) = max(new_in), min(new_in), 0),"
    " iif(min(back_in) = max(back_in), min(back_in), 0), max(spiking_until), max(is_regrouped), 1,"
    " count(*) > 1 FROM old WHERE NOT is_failure GROUP BY project, family ORDER BY min(id);"
    "UPDATE groups SET (rules, reason, reason_from) = (first.rules, first.reason, "
    "first.reason_from)"
    " FROM (SELECT min(id), project, family, rules, reason, reason_from FROM old"
    " WHERE NOT is_failure AND count > 0 GROUP BY project, family) first"
    " WHERE (name, groups.project, type) = (first.family, first.project, 'family');"
    "INSERT INTO variants SELECT old.id, s.id, ifnull(f.id, 0), ifnull(f.id, 0), ifnull(f.id, 0),"
    " NOT is_failure, '', 0, 0 FROM old CROSS JOIN groups s ON s.name = old.name"
    " AND s.project = old.project AND s.type = iif(is_failure, 'reason', 'signature')"
    " LEFT JOIN groups f ON f.name = old.family AND f.project = old.project AND f.type = 'family'"
    " AND NOT is_failure;"
    "DROP TABLE old;"
    "CREATE TEMP TABLE parts AS SELECT signature whole, id part FROM variants"
    " UNION ALL SELECT family, id FROM variants WHERE family;"
    "INSERT INTO group_releases SELECT whole, release, sum(count), min(first_seen), max(last_seen),"
    " max(has_expired) FROM parts CROSS JOIN group_releases ON grp = part GROUP BY 1, 2;"
    "INSERT INTO hours SELECT variant, time / 3600, release, count(*) FROM members GROUP BY 1, 2, "
    "3;"
    "INSERT INTO hours SELECT whole, hour, release, sum(count)"
    " FROM parts CROSS JOIN hours ON grp = part GROUP BY 1, 2, 3;"
    "INSERT INTO group_users SELECT whole, user, count(DISTINCT part) FROM parts CROSS JOIN groups"
    " ON id = whole AND lists_users CROSS JOIN members ON variant = part AND user GROUP BY 1, 2;"
    "UPDATE groups SET users = (SELECT count(*) FROM group_users WHERE grp = groups.id)"
    " WHERE lists_users;"
    "DROP TABLE parts;";

// Version 3 adds what filters, search and triage need. upgrade.c fills the first two.
static const char third[] =
    // What the message before each offset looked like, to tell a topic that was made anew.
    "CREATE TABLE IF NOT EXISTS bookmarks(cluster TEXT, topic TEXT, part INTEGER, mark TEXT,"
    " PRIMARY KEY(cluster, topic, part)) WITHOUT ROWID;"
    // See forgotten.h and confirmed_time.h.
    "CREATE TABLE IF NOT EXISTS forgotten(hash TEXT PRIMARY KEY, until INTEGER) WITHOUT ROWID;"
    "CREATE TABLE IF NOT EXISTS confirmed_time(id INTEGER PRIMARY KEY, time INTEGER);"

    // One row. `oldest_result` and the bytes are those of ingest/kept_results.h, and the joins have
    // seen the culprits up to `last_culprit`.
    "CREATE TABLE state(next_slot INTEGER, refuses_keys INTEGER, oldest_result INTEGER,"
    " result_bytes INTEGER, sample_bytes INTEGER, spike_least INTEGER, spike_factor INTEGER, "
    "last_culprit INTEGER);"
    "INSERT INTO state SELECT 1, 0, 0, 0, 0, 10, 5, ifnull(max(id), 0) FROM culprits;"

    // See columns/. A block's row has the bounds of its crashes' times and releases.
    "ALTER TABLE crashes RENAME tags TO slot;"
    "CREATE TABLE blocks(id INTEGER PRIMARY KEY, first_time INTEGER, last_time INTEGER,"
    " first_release INTEGER, last_release INTEGER);"
    "CREATE TABLE columns(id INTEGER PRIMARY KEY, bytes BLOB);"
    "CREATE TABLE tag_keys(id INTEGER PRIMARY KEY, name TEXT UNIQUE);"
    "CREATE TABLE tag_values(col INTEGER, number INTEGER, value TEXT, count INTEGER,"
    " PRIMARY KEY(col, number), UNIQUE(col, value)) WITHOUT ROWID;"

    // A variant lists its users too, and its `parts` are their crashes.
    "ALTER TABLE group_users RENAME variants TO parts;"
    "INSERT INTO group_users SELECT variant, user, count(*) FROM members WHERE user GROUP BY 1, 2;"
    "DROP TABLE members;"
    "ALTER TABLE hours RENAME TO old_hours;"
    "CREATE TABLE hours(grp INTEGER, hour INTEGER, count INTEGER, PRIMARY KEY(grp, hour))"
    " WITHOUT ROWID;"
    "INSERT INTO hours SELECT grp, hour, sum(count) FROM old_hours GROUP BY 1, 2;"
    "DROP TABLE old_hours;"

    // Whole results, packed. A sample's own `result` is NULL while its whole one is here. A sample
    // that shows a spike has that family as `spike_of`.
    "CREATE TABLE results(slot INTEGER PRIMARY KEY, crash INTEGER, bytes BLOB);"
    "ALTER TABLE samples ADD release INTEGER;"
    "ALTER TABLE samples ADD slot INTEGER;"
    "ALTER TABLE samples ADD spike_of INTEGER;"
    "CREATE INDEX spike_samples ON samples(spike_of) WHERE spike_of IS NOT NULL;"
    // See search_text.h.
    "CREATE TABLE search(variant INTEGER PRIMARY KEY, crash INTEGER, text TEXT);"

    // Each kind has groups of its own. A family id `is_announced` once its first crash was judged.
    "DROP INDEX groups_by_name;"
    "CREATE UNIQUE INDEX groups_by_name ON groups(name, project, type, kind) WHERE name IS NOT "
    "NULL;"
    "DROP INDEX counted_groups;"
    "ALTER TABLE groups ADD spiking_since INTEGER DEFAULT 0;"
    "ALTER TABLE groups ADD is_announced INTEGER DEFAULT 0;"
    "UPDATE groups SET is_announced = 1, spiking_since = max(spiking_until - 7200, 0);"
    "CREATE TABLE projects(name TEXT PRIMARY KEY, title TEXT, source_url TEXT, source_root TEXT, "
    "known_since INTEGER, rules TEXT, "
    "has_several_rules INTEGER) WITHOUT ROWID;"
    "INSERT INTO projects(name, known_since, rules, has_several_rules) SELECT project, "
    "min(known_since), min(rules), min(rules) <> "
    "max(rules) FROM groups GROUP BY project;"
    "CREATE INDEX releases_by_name ON releases(name);"
    "CREATE INDEX releases_in_order ON releases(project, position);"

    "CREATE INDEX culprits_by_place ON culprits(place);"
    "CREATE INDEX culprits_by_build ON culprits(place, build);"
    // See families/meetings.h.
    "CREATE TABLE meetings(place INTEGER, other INTEGER, how INTEGER,"
    " PRIMARY KEY(place, other, how)) WITHOUT ROWID;"

    // See triage/. Families are named by their ids, so that these outlast the rows of `groups`.
    "CREATE TABLE triage(project TEXT, family TEXT, status TEXT DEFAULT 'open', fixed_in TEXT,"
    " changed_at INTEGER, link TEXT, note TEXT, assignee TEXT, merge_into TEXT, successor TEXT,"
    " PRIMARY KEY(project, family)) WITHOUT ROWID;"
    "CREATE TABLE history(id INTEGER PRIMARY KEY, project TEXT, family TEXT, time INTEGER,"
    " who TEXT, field TEXT, value TEXT);"
    "CREATE INDEX history_by_family ON history(project, family);"
    // What the marks have yet to judge, while any family is triaged: where crashes came, and which
    // variants took crashes over from others.
    "CREATE TABLE arrivals(variant INTEGER, release INTEGER, time INTEGER,"
    " PRIMARY KEY(variant, release)) WITHOUT ROWID;"
    "CREATE TABLE takeovers(variant INTEGER, place TEXT, family TEXT,"
    " PRIMARY KEY(variant, place)) WITHOUT ROWID;"

    // See ingest/session_counts.h. `hour` is in seconds.
    "CREATE TABLE sessions(id INTEGER PRIMARY KEY, release INTEGER, environment TEXT, hour INTEGER,"
    " count INTEGER DEFAULT 0, crashed INTEGER DEFAULT 0, heard_at INTEGER DEFAULT 0,"
    " closed_at INTEGER DEFAULT 0, UNIQUE(release, hour, environment));"
    "CREATE TABLE session_ids(sum INTEGER, id INTEGER, crashed INTEGER, PRIMARY KEY(sum, id)) "
    "WITHOUT ROWID;"

    // A bit for each destination that has it.
    "ALTER TABLE alerts ADD sent_to INTEGER DEFAULT 0;";

const char *const cm_schema_steps[CM_SCHEMA_VERSION] = {first, second, third};
