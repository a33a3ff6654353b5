// A batch of reports in, a batch of results out. It knows nothing of Kafka or HTTP.
//
// A process has one engine, which holds the caches and the open mappings, and each of its threads
// has a pipeline. A pipeline reads the reports, walks the stacks of dumps (walks.h), looks the
// images up in the store, resolves and signs each thread (threads.h), and writes the results. Each
// stage takes many reports at once, so that they share their round trips to Redis and the store.
#pragma once

#include "cache/redis_address.h"
#include "result/result.h"
#include "store/store.h"

enum {
    CM_DEFAULT_MAX_RESULT_BYTES = 900000,
    CM_DEFAULT_MEMORY_MIB = 256,
    CM_DEFAULT_DISK_MIB = 8192,
    CM_DEFAULT_REDIS_TTL_SECONDS = 24 * 60 * 60,
};

/** The engine borrows what these point to. */
typedef struct {
    cm_store *store;
    /** Called before the store is asked. Only a command at the user's own terminal may set it, as
     *  it opens the paths that reports name. */
    cm_fill_store fill_store;
    void *fill_context;
    const cm_rules *rules;
    const cm_redis_address *redis; // May be NULL.
    unsigned redis_ttl_seconds;
    size_t memory_bytes; // For the in-process caches and the open mappings together.
    uint64_t disk_bytes; // For the open mappings that do not fit there.
    bool without_memory_caches;
    bool without_thread_cache, without_frame_cache; // In Redis too. They show what a level saves.
    cm_str user_key;                                // Without one, results have no user.
    size_t max_result_bytes;
    bool crashed_thread_only;
    bool as_text; // For a terminal. A crash's outcome is then only `typed`, for render/text.h.
    /** For commands that look into a result. A crash's outcome is then only `typed`, with its
     *  threads' chains, its decisions and its walks. It needs `without_memory_caches`. */
    bool keeps_details;
} cm_settings;

/** What the pipelines of one process share. */
typedef struct cm_engine cm_engine;

cm_engine *cm_engine_create(const cm_settings *settings);
void cm_engine_destroy(cm_engine *engine);
CM_DEFINE_DROP(cm_engine)

/** For one thread at a time. It must be destroyed before its engine. */
typedef struct cm_pipeline cm_pipeline;

cm_pipeline *cm_pipeline_create(cm_engine *engine);
void cm_pipeline_destroy(cm_pipeline *pipeline);
CM_DEFINE_DROP(cm_pipeline)

typedef struct {
    const cm_error *refusal; // If set, the report could not be read and nothing else is.
    const cm_crash *crash;
    bool is_waiting;           // Its symbols are being downloaded, so the rest is not set.
    bool waits_for_store;      // The download may be from the store itself, and not from a source.
    const cm_verdict *verdict; // All zero for a profile.
    cm_str result, user_hash;
    cm_buf *holder;         // Of `result`. The sink may take the bytes with cm_buf_move.
    const cm_result *typed; // NULL for a profile.
} cm_outcome;

/** `ask` must not wait. It is NULL at first. */
void cm_pipeline_set_sources(cm_pipeline *pipeline, cm_ask_sources ask, void *context);

/** A report then waits, once a remote store has taken this long over a mapping that it needs. */
void cm_pipeline_set_patience(cm_pipeline *pipeline, int64_t ms);
/** It grows whenever such a download ends. */
uint64_t cm_engine_progress(const cm_engine *engine);

/** Results then have this hash, or no user if it is empty, until it is set to NULL. */
void cm_pipeline_set_user(cm_pipeline *pipeline, const cm_str *hash);

/** Reports then get from `origin` what they do not say themselves, or with `overrides` all that it
 *  has, until it is set to NULL. Those come from a request, so they may not refer to the store. */
void cm_pipeline_set_origin(cm_pipeline *pipeline, const cm_origin *origin, bool overrides);

/** Takes the outcome for `reports[index]`, which lasts only for the call. */
typedef void (*cm_outcome_sink)(size_t index, const cm_outcome *outcome, void *context);

/** Passes on one outcome for each report, in order. */
void cm_pipeline_run(cm_pipeline *pipeline, const cm_str *reports, size_t count,
                     cm_outcome_sink sink, void *context);
