#include "base/log.h"
#include "cli/inputs.h"
#include "cli/settings.h"
#include "commands/commands.h"
#include "intake/raw_report.h"
#include "queue/kafka/output.h"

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
    cm_producer *producer;
    cm_arena arena;
    size_t delivered, undelivered;
} sender;

typedef struct {
    const char *source;
    size_t line;
    bool is_reference;
} receipt;

static void sender_deinit(sender *self) {
    cm_producer_destroy(self->producer);
    cm_report_reader_destroy(self->reader);
    cm_store_destroy(self->store);
    cm_arena_deinit(&self->arena);
}

// The topic takes less than we knew.
static bool send_reference(sender *self, const rd_kafka_message_t *message, receipt *sent,
                           cm_error *err) {
    const char *topic = self->topics.names[CM_TOPIC_RAW];
    CM_SCOPED(cm_buf) reference = {0};
    if (!self->store)
        return cm_fail(
            err, CM_TOO_LARGE,
            "the report is too large for %s; give --store to send it by way of the store", topic);
    if (!cm_refer_to_store(self->store, cm_kafka_value(message), &reference, err))
        return false;
    sent->is_reference = true;
    rd_kafka_resp_err_t error =
        cm_producer_send(self->producer, &(cm_outgoing){topic, cm_kafka_key(message),
                                                        cm_buf_str(&reference), .token = sent});
    return !error || cm_fail(err, CM_UNAVAILABLE, "not sent: %s", rd_kafka_err2str(error));
}

static void on_delivery(rd_kafka_t *producer, const rd_kafka_message_t *message, void *context) {
    (void)producer;
    sender *self = context;
    receipt *sent = message->_private;
    cm_error err;
    if (message->err) {
        cm_error_set(&err, CM_UNAVAILABLE, "not delivered: %s", rd_kafka_err2str(message->err));
        if (cm_kafka_is_too_large(message->err) && !sent->is_reference &&
            send_reference(self, message, sent, &err))
            return;
        cm_print_refusal(sent->source, sent->line, &err, false);
    }
    *(message->err ? &self->undelivered : &self->delivered) += 1;
    free(sent);
}

static bool send_report(sender *self, cm_str bytes, receipt *sent, cm_error *err) {
    const cm_origin defaults = {.project = cm_str_of(cm_flag_text(self->args, &flag_project, NULL)),
                                .release =
                                    cm_str_of(cm_flag_text(self->args, &flag_release, NULL))};
    const cm_raw_report_route route = {self->producer, self->topics.names[CM_TOPIC_RAW],
                                       self->store};
    cm_report report;
    cm_raw_report raw_report;
    return cm_report_read(self->reader, bytes, self->store, &self->arena, &report, err) &&
           cm_raw_report_init(&raw_report, &report, &defaults, &self->arena, err) &&
           cm_raw_report_produce(&raw_report, &route, sent, err);
}

static bool send_batch(const cm_input_batch *batch, void *context) {
    sender *self = context;
    bool ok = true;
    for (size_t i = 0; i < batch->count; i++) {
        receipt *sent = cm_alloc(1, sizeof *sent);
        *sent = (receipt){batch->source, .line = batch->lines[i]};
        cm_error err;
        if (!send_report(self, batch->reports[i], sent, &err)) {
            cm_print_refusal(sent->source, sent->line, &err, false);
            free(sent);
            ok = false;
        }
        cm_arena_reset(&self->arena);
    }
    cm_producer_poll(self->producer, 0);
    return ok;
}

static int send_reports(const cm_arguments *args) {
    CM_SCOPED(sender) self = {.args = args, .reader = cm_report_reader_create()};
    cm_error err;
    if (!cm_topics_from_flags(args, &self.topics, &err) ||
        (cm_flag_is_set(args, &cm_flag_store) && !(self.store = cm_store_from_flags(args, &err))) ||
        !cm_topics_prepare(args, &self.topics, CM_TOPIC_BIT(CM_TOPIC_RAW), CONNECT_MS, &err) ||
        !(self.producer =
              cm_producer_create(args,
                                 &(cm_producer_plan){self.topics.largest_message, DELIVER_MS,
                                                     on_delivery, .context = &self},
                                 &err)))
        return cm_exit_with(&err);
    bool ok = cm_read_inputs(&args->operands, false, send_batch, &self);
    cm_producer_flush(self.producer);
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
