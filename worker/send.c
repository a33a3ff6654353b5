#include "base/log.h"
#include "cli/inputs.h"
#include "cli/settings.h"
#include "commands.h"
#include "intake/parcel.h"

static const cm_flag flag_project = {"project", "NAME",
                                     .help = "the project of reports that name none"};
static const cm_flag flag_release = {"release", "NAME",
                                     .help = "the release of reports that name none"};

enum { CONNECT_MS = 10000, DELIVER_MS = 60000 };

typedef struct {
    const cm_arguments *args;
    cm_topics topics;
    cm_store *store;
    cm_report_reader *reader;
    rd_kafka_t *producer;
    cm_arena arena;
    size_t delivered, undelivered;
} sender;

typedef struct {
    const char *source;
    size_t line;
} receipt;

static void sender_deinit(sender *self) {
    if (self->producer)
        rd_kafka_destroy(self->producer);
    cm_report_reader_destroy(self->reader);
    cm_store_destroy(self->store);
    cm_arena_deinit(&self->arena);
}

static void on_delivery(rd_kafka_t *producer, const rd_kafka_message_t *message, void *context) {
    (void)producer;
    sender *self = context;
    receipt *sent = message->_private;
    if (message->err) {
        cm_error err;
        cm_error_set(&err, CM_UNAVAILABLE, "not delivered: %s", rd_kafka_err2str(message->err));
        cm_print_refusal(sent->source, sent->line, &err, false);
    }
    *(message->err ? &self->undelivered : &self->delivered) += 1;
    free(sent);
}

static bool send_report(sender *self, cm_str bytes, receipt *sent, cm_error *err) {
    const cm_origin defaults = {.project = cm_str_of(cm_flag_text(self->args, &flag_project, NULL)),
                                .release =
                                    cm_str_of(cm_flag_text(self->args, &flag_release, NULL))};
    const cm_parcel_route route = {self->producer, self->topics.names[CM_TOPIC_RAW], self->store};
    cm_report report;
    cm_parcel parcel;
    return cm_report_read(self->reader, bytes, self->store, &self->arena, &report, err) &&
           cm_parcel_init(&parcel, &report, &defaults, &self->arena, err) &&
           cm_parcel_produce(&parcel, &route, sent, err);
}

static bool send_batch(const cm_input_batch *batch, void *context) {
    sender *self = context;
    bool ok = true;
    for (size_t i = 0; i < batch->count; i++) {
        receipt *sent = cm_alloc(1, sizeof *sent);
        *sent = (receipt){batch->source, batch->lines[i]};
        cm_error err;
        if (!send_report(self, batch->reports[i], sent, &err)) {
            cm_print_refusal(sent->source, sent->line, &err, false);
            free(sent);
            ok = false;
        }
        cm_arena_reset(&self->arena);
    }
    rd_kafka_poll(self->producer, 0);
    return ok;
}

static int send_reports(const cm_arguments *args) {
    CM_SCOPED(sender) self = {.args = args, .reader = cm_report_reader_create()};
    cm_error err;
    if (!cm_topics_from_flags(args, &self.topics, &err) ||
        (cm_flag_is_set(args, &cm_flag_store) && !(self.store = cm_store_from_flags(args, &err))) ||
        !cm_topics_prepare(args, &self.topics, CM_TOPIC_BIT(CM_TOPIC_RAW), CONNECT_MS, &err) ||
        !(self.producer =
              cm_kafka_create_producer(args,
                                       &(cm_producer_plan){self.topics.largest_message, DELIVER_MS,
                                                           on_delivery, .context = &self},
                                       &err)))
        return cm_exit_with(&err);
    bool ok = cm_read_inputs(&args->operands, false, send_batch, &self);
    rd_kafka_flush(self.producer, -1);
    cm_log(CM_LOG_INFO, "sent %zu report%s to %s", self.delivered, self.delivered == 1 ? "" : "s",
           self.topics.names[CM_TOPIC_RAW]);
    return ok && !self.undelivered ? CM_EXIT_DONE : CM_EXIT_FAILED;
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
