// The flags that choose a queue, and the intake's spool in front of it.
#pragma once

#include "cli/arguments.h"
#include "intake/report_sink.h"

extern const cm_flag cm_flag_brokers, cm_flag_topic_prefix, cm_flag_partitions, cm_flag_property;
extern const cm_flag cm_flag_group, cm_flag_exactly_once;
extern const cm_flag cm_flag_optional_brokers, cm_flag_spool, cm_flag_spool_size;
extern const cm_flag cm_flag_data;

#define CM_KAFKA_FLAGS                                                                             \
    &cm_flag_brokers, &cm_flag_topic_prefix, &cm_flag_partitions, &cm_flag_property
#define CM_REPORT_SINK_FLAGS                                                                       \
    &cm_flag_optional_brokers, &cm_flag_topic_prefix, &cm_flag_partitions, &cm_flag_property,      \
        &cm_flag_spool, &cm_flag_spool_size

/** Borrows both arguments. It does not connect. */
cm_queue *cm_queue_from_flags(const cm_arguments *args, cm_store *store, cm_error *err);
/** Borrows all. Without --brokers it makes a sink that refuses everything. */
cm_report_sink *cm_report_sink_from_flags(const cm_arguments *args, cm_store *store,
                                          const cm_stop *stop, cm_error *err);

/** The environment for a child process that is to have the same flags. It lives in the arena. */
static inline char *const *cm_child_environment(const cm_arguments *args, cm_arena *arena) {
    cm_texts all = cm_arguments_as_environment(args, arena);
    char *const *copy =
        cm_arena_duplicate(arena, (const void *)all.items, all.count * sizeof *all.items);
    free((void *)all.items);
    return copy;
}
