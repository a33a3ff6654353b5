#include "cli/settings.h"
#include "cli/signals.h"
#include "cli/source_flags.h"
#include "commands/commands.h"
#include "queue/kafka/commit_note.h"
#include "queue/kafka/consumer.h"
#include "reprocess/pending.h"
#include "reprocess/rejected.h"

static const cm_flag flag_watch = {"watch", .help = "go on, and run again whenever symbols arrive"};
static const cm_flag flag_rejected = {"rejected",
                                      .help = "run the reports on the rejected topic again"};

enum { CONNECT_MS = 30000 };

typedef struct {
    cm_setup setup;
    cm_topics topics;
    cm_reprocess_session session;
} command;

static void command_deinit(command *self) {
    cm_pipeline_destroy(self->session.pipeline);
    cm_engine_destroy(self->session.engine);
    cm_reprocess_producer_destroy(self->session.corrections);
    cm_pending_destroy(self->session.pending);
    cm_downloads_destroy(self->session.downloads);
    cm_setup_deinit(&self->setup);
}

static void compare_with_workers(cm_reprocess_session *session, const cm_arguments *args,
                                 const char *group) {
    cm_error err;
    CM_AUTO(cm_topic_reader) reader = cm_topic_reader_create(args, CM_READ_SINGLE_MESSAGE, &err);
    if (reader)
        (void)cm_commit_notes_find_other_stamp(cm_topic_reader_client(reader), group,
                                               session->topics->names[CM_TOPIC_RAW],
                                               &session->stamp, &session->workers_stamp);
    session->has_warned = cm_stamp_differs(&session->stamp, &session->workers_stamp);
    cm_stamp_warn(&session->stamp, &session->workers_stamp, "a worker");
}

static bool start(command *self, const cm_arguments *args, cm_error *err) {
    unsigned wanted = CM_TOPIC_BIT(CM_TOPIC_PENDING) | CM_TOPIC_BIT(CM_TOPIC_GROUPED) |
                      CM_TOPIC_BIT(CM_TOPIC_UNSYMBOLICATED);
    if (cm_flag_is_set(args, &flag_rejected))
        wanted |= CM_TOPIC_BIT(CM_TOPIC_REJECTED) | CM_TOPIC_BIT(CM_TOPIC_PROFILES);
    const char *group = cm_flag_text(args, &cm_flag_group, CM_DEFAULT_GROUP);
    cm_reprocess_session *session = &self->session;
    if (!cm_topics_from_flags(args, &self->topics, err) ||
        !cm_setup_init(&self->setup, args, err) ||
        !cm_downloads_from_flags(args, cm_process_stop(), &session->downloads, err) ||
        !cm_topics_prepare(args, &self->topics, wanted, CONNECT_MS, err))
        return false;
    session->settings = &self->setup.settings;
    session->topics = &self->topics;
    session->stamp = cm_stamp_of_settings(session->settings);
    session->pending = cm_pending_create(args, self->topics.names[CM_TOPIC_PENDING], err);
    if (!session->pending)
        return false;
    session->corrections = cm_reprocess_producer_create(
        args, &self->topics, session->settings->store, session->pending, group);
    compare_with_workers(session, args, group);
    return true;
}

static int reprocess(const cm_arguments *args) {
    CM_SCOPED(command) self = {0};
    cm_error err;
    bool watches = cm_flag_is_set(args, &flag_watch);
    bool recovers = cm_flag_is_set(args, &flag_rejected);
    cm_stop_on_signals(CM_STOP_CUTS_KAFKA);
    bool ok = start(&self, args, &err);
    if (ok && recovers)
        ok = cm_reprocess_rejected(&self.session, args, &err);
    if (ok && (watches || !recovers))
        ok = cm_reprocess_pending(&self.session, watches, &err);
    return ok ? CM_EXIT_DONE : cm_exit_with(&err);
}

const cm_command cm_command_reprocess = {
    .name = "reprocess",
    .summary = "Run failed and provisional crashes again, now that their symbols exist.\n"
               "Give it the same --group, --rules and --user-key as the workers.",
    .flags = (const cm_flag *const[]){CM_KAFKA_FLAGS, &cm_flag_group, &flag_watch, &flag_rejected,
                                      CM_REDIS_FLAGS, CM_PIPELINE_FLAGS, CM_SOURCE_FLAGS, NULL},
    .run = reprocess,
};
