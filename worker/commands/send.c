#include "base/log.h"
#include "cli/inputs.h"
#include "cli/queue_flags.h"
#include "cli/settings.h"
#include "commands/commands.h"
#include "intake/raw_report.h"

static const cm_flag flag_project = {"project", "NAME",
                                     .help = "the project of reports that name none"};
static const cm_flag flag_release = {"release", "NAME",
                                     .help = "the release of reports that name none"};

// Each submission waits for the queue's answer, so it should hold many reports.
enum { MOST_REPORTS = 4096, MOST_BYTES = 16 << 20 };

typedef struct {
    cm_origin defaults;
    cm_store *store;
    cm_queue *queue;
    cm_submitter *submitter;
    cm_report_reader *reader;
    cm_arena arena;
    size_t count, sent, failed;
    cm_raw_report reports[MOST_REPORTS];
    struct {
        const char *source;
        size_t line;
    } places[MOST_REPORTS];
} sender;

static void sender_deinit(sender *self) {
    if (self->submitter)
        self->submitter->close(self->submitter);
    cm_queue_destroy(self->queue);
    cm_report_reader_destroy(self->reader);
    cm_store_destroy(self->store);
    cm_arena_deinit(&self->arena);
}

static void submit(sender *self) {
    cm_error *errors = CM_ARENA_NEW(&self->arena, cm_error, self->count);
    self->submitter->submit(self->submitter, self->reports, self->count, errors);
    for (size_t i = 0; i < self->count; i++) {
        if (errors[i].code)
            cm_print_refusal(self->places[i].source, self->places[i].line, &errors[i], false);
        ++*(errors[i].code ? &self->failed : &self->sent);
    }
    self->count = 0;
    cm_arena_reset(&self->arena);
}

static bool take_batch(const cm_input_batch *batch, void *context) {
    sender *self = context;
    for (size_t i = 0; i < batch->count; i++) {
        cm_str bytes = cm_arena_copy(&self->arena, batch->reports[i]);
        cm_report report;
        cm_error err;
        if (cm_report_read(self->reader, bytes, self->store, &self->arena, &report, &err) &&
            cm_raw_report_init(&self->reports[self->count], &report, &self->defaults, &self->arena,
                               &err)) {
            self->places[self->count].source = batch->source;
            self->places[self->count++].line = batch->lines[i];
        } else {
            cm_print_refusal(batch->source, batch->lines[i], &err, false);
            self->failed++;
        }
        if (self->count == MOST_REPORTS || self->arena.size >= MOST_BYTES)
            submit(self);
    }
    return true;
}

static int send_reports(const cm_arguments *args) {
    CM_SCOPED(sender) self = {.reader = cm_report_reader_create()};
    self.defaults.project = cm_str_of(cm_flag_text(args, &flag_project, NULL));
    self.defaults.release = cm_str_of(cm_flag_text(args, &flag_release, NULL));
    cm_error err;
    if (cm_flag_is_set(args, &cm_flag_store) && !(self.store = cm_store_from_flags(args, &err)))
        return cm_exit_with(&err);
    self.queue = cm_queue_from_flags(args, self.store, &err);
    self.submitter = self.queue ? self.queue->open_submitter(self.queue, true, &err) : NULL;
    if (!self.submitter)
        return cm_exit_with(&err);
    bool ok = cm_read_inputs(&args->operands, false, take_batch, &self);
    submit(&self);
    cm_log(CM_LOG_INFO, "sent %zu report%s to %s", self.sent, self.sent == 1 ? "" : "s",
           self.queue->input_name);
    return ok && !self.failed ? CM_EXIT_DONE : CM_EXIT_FAILED;
}

const cm_command cm_command_send = {
    .name = "send",
    .operands = "FILE...",
    .summary = "Put reports on the input topic.\n"
               "'-' is stdin. A report that is too large for the topic goes by way of --store.",
    .flags = (const cm_flag *const[]){CM_KAFKA_FLAGS, &cm_flag_optional_store, &flag_project,
                                      &flag_release, NULL},
    .run = send_reports,
};
