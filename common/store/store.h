// The store leads from an image's id to its mapping and its unwind rules, as docs/symbols.md
// describes. Those are blobs, which are named by their hash and never change. A small record for
// each id names the best of them (record.h). The store also holds reports that are too large for a
// topic.
//
// The files lie in a folder, a bucket or on a web server (backend.h), and a marker file tells an
// absent file from a store that is away (marker.h). Any thread may call.
#pragma once

#include "base/file.h"
#include "store/change_log.h"
#include "store/key.h"
#include "store/record.h"
#include "symmap/reader.h"
#include "symmap/unwind_reader.h"

typedef struct cm_store cm_store;

/** `location` is a folder, `s3://BUCKET/PREFIX`, or an `https` URL, which can only be read. */
cm_store *cm_store_create(const char *location, cm_error *err);
/** For a remote store that is read. Call it before starting threads. */
void cm_store_keep_copies(cm_store *store, const char *folder, uint64_t most_bytes);
void cm_store_destroy(cm_store *store);
CM_DEFINE_DROP(cm_store)

/** No store is then made where there is none. Call it before starting threads. */
void cm_store_must_exist(cm_store *store);
/** Makes the store if it is new. Fails with CM_UNAVAILABLE if one that this process has seen is
 *  away. The calls that write do this themselves. Call it before starting a child that writes. */
bool cm_store_prepare(cm_store *store, cm_error *err);

typedef enum {
    CM_STORE_ADDED,
    CM_STORE_REPLACED,
    CM_STORE_UNCHANGED,
    CM_STORE_KEPT_BETTER,
} cm_store_change;

/** A poorer mapping never replaces a richer one, unless that one is damaged. `entry` describes the
 *  mapping that was offered. Unwind rules that it carries are ranked apart, and `change` omits
 * them. */
bool cm_store_add(cm_store *store, cm_str mapping, cm_store_entry *entry, cm_store_change *change,
                  cm_error *err);

/** Notes which images the debug file with this hash gave. */
bool cm_store_remember_input(cm_store *store, cm_hash input, const cm_record *images,
                             cm_error *err);
/** Whether the file was converted by at least this converter, and the store still has all of it.
 *  That counts as an upload of its images. An alias among them stands for an image's sources. */
bool cm_store_recall_input(cm_store *store, cm_hash input, uint64_t converter, cm_record *images);

/** Afterwards `error.code` is CM_OK, CM_NOT_FOUND, CM_MALFORMED or CM_UNAVAILABLE. A store
 *  that was never seen has no symbols, and one that was seen and is away is unavailable. */
typedef struct {
    cm_str id, code_id, name; // The id is in any spelling. The others may be empty.
    cm_store_entry entry;
    cm_error error;
    cm_basis basis;
} cm_store_query;

/** Answers all the queries, with as few round trips as it can. */
void cm_store_find(cm_store *store, cm_store_query *queries, size_t count);

/** Call it before cm_store_find, to make its answers last. It asks the store at most once a second,
 *  and returns false while the changes cannot be read. */
bool cm_store_follow_changes(cm_store *store);
/** Whether an answer still holds, by the changes that have been read. */
bool cm_store_answer_holds(const cm_store *store, const cm_basis *basis);
/** The name of a bucket or a web server, or NULL for a folder. */
const char *cm_store_remote_name(const cm_store *store);

/** Notes that a crash has the image, so that it is not removed. */
void cm_store_note_use(cm_store *store, const cm_debug_id *image);
/** Writes down the uses that were noted, if any are new. For one thread at a time. */
bool cm_store_save_uses(cm_store *store, cm_error *err);

/** An open blob: a mapping, or unwind rules. All zero is closed. */
typedef struct {
    cm_file file;
    cm_symmap *map;
    cm_unwind_table *unwind;
} cm_mapping;

/** The caller calls cm_mapping_deinit. Fails with CM_MALFORMED if the blob is absent or damaged,
 * and with CM_UNAVAILABLE if the store is away. */
bool cm_store_open_mapping(cm_store *store, cm_hash blob, cm_mapping *mapping, cm_error *err);

/** A place that answers sooner than a remote store. What it gives is checked. */
typedef struct cm_blob_cache {
    bool (*load)(struct cm_blob_cache *self, cm_hash blob, cm_file *file);
    void (*keep)(struct cm_blob_cache *self, cm_hash blob, cm_str bytes);
} cm_blob_cache;

/** The same for a blob of either kind. `cache` may be NULL, and a folder needs none. */
bool cm_store_open_blob(cm_store *store, cm_blob_cache *cache, cm_hash blob, cm_mapping *mapping,
                        cm_error *err);
void cm_mapping_deinit(cm_mapping *mapping);

/** `fault` is set instead of `entry` for a record that cannot be read. */
typedef void (*cm_store_visit)(const cm_store_entry *entry, const cm_error *fault, void *context);
bool cm_store_list(cm_store *store, cm_store_visit visit, void *context, cm_error *err);

/** Keeps a report that is too large for a topic, encrypted. `ref` names it and holds its key, so
 *  it must not be logged. Fails with CM_UNAVAILABLE if a retry may help, or else CM_DENIED. */
bool cm_store_put_report(cm_store *store, cm_str bytes, cm_store_key *ref, cm_error *err);
/** Fails with CM_NOT_FOUND or CM_MALFORMED only while the store shows that it is there, and for
 *  damage only once that has lasted. Otherwise it fails with CM_UNAVAILABLE. */
bool cm_store_get_report(cm_store *store, cm_str ref, cm_file *report, cm_error *err);

typedef bool (*cm_should_stop)(void *context);
/** Removes the reports that were last put more than `days` whole days ago. It asks `should_stop`
 *  before each, and stopping early is no failure. */
bool cm_store_remove_old_reports(cm_store *store, unsigned days, cm_should_stop should_stop,
                                 void *context, size_t *removed, cm_error *err);
