#include "cli/queue_flags.h"

#include "cli/settings.h"
#include "queue/kafka/kafka.h"

const cm_flag cm_flag_brokers = {
    "brokers", "HOST:PORT", "Kafka's bootstrap servers, parted by commas", .is_required = true};
const cm_flag cm_flag_optional_brokers = {
    "brokers", "HOST:PORT", .help = "Kafka's bootstrap servers; without them no report is taken"};
const cm_flag cm_flag_topic_prefix = {"topic-prefix", "PREFIX",
                                      .help = "how topic names start (crashes)"};
const cm_flag cm_flag_partitions = {"partitions", "N",
                                    .help = "of each topic that is created (12)"};
const cm_flag cm_flag_property = {"X", "KEY=VALUE", "any librdkafka property; may repeat",
                                  .repeats = true};
const cm_flag cm_flag_group = {"group", "NAME", .help = "the workers' consumer group (crashmill)"};
const cm_flag cm_flag_exactly_once = {
    "exactly-once", .help = "publish results and commit offsets in Kafka transactions"};
const cm_flag cm_flag_spool = {
    "spool", "DIR",
    .help = "where reports wait while Kafka is down (~/.local/state/crashmill/spool)"};
const cm_flag cm_flag_spool_size = {"spool-size", "MIB", .help = "the most that they take (1024)"};
const cm_flag cm_flag_data = {"data", "DIR", "the folder in which 'run' keeps everything",
                              .is_required = true};

static bool check_prefix(const char *prefix, cm_error *err) {
    size_t size = 0;
    while (cm_is_letter(prefix[size]) || cm_is_digit(prefix[size]) ||
           cm_is_one_of(prefix[size], "._-"))
        size++;
    return (!prefix[size] && size <= 200) ||
           cm_fail(err, CM_USAGE,
                   "--topic-prefix takes at most 200 letters, digits, '.', '_' and '-'");
}

cm_queue *cm_queue_from_flags(const cm_arguments *args, cm_store *store, cm_error *err) {
    const char *prefix = cm_flag_text(args, &cm_flag_topic_prefix, "crashes");
    uint64_t partitions = 12;
    if (!check_prefix(prefix, err) ||
        !cm_flag_number(args, &cm_flag_partitions, 1, 10000, &partitions, err))
        return NULL;
    const cm_kafka_config config = {.brokers = cm_flag_text(args, &cm_flag_brokers, ""),
                                    .topic_prefix = prefix,
                                    .group = cm_flag_text(args, &cm_flag_group, "crashmill"),
                                    .properties = cm_flag_texts(args, &cm_flag_property),
                                    .partitions = (int)partitions,
                                    .is_exactly_once = cm_flag_is_set(args, &cm_flag_exactly_once),
                                    .store = store};
    cm_queue *queue = cm_kafka_queue_create(&config);
    free((void *)config.properties.items);
    return queue;
}

cm_report_sink *cm_report_sink_from_flags(const cm_arguments *args, cm_store *store,
                                          const cm_stop *stop, cm_error *err) {
    cm_report_sink_config config = {.spool = cm_flag_text(args, &cm_flag_spool, NULL),
                                    .store_location = cm_flag_text(args, &cm_flag_store, ""),
                                    .spool_mib = 1024};
    if (!cm_flag_number(args, &cm_flag_spool_size, 0, 1 << 30, &config.spool_mib, err))
        return NULL;
    if (cm_flag_is_set(args, &cm_flag_brokers)) {
        config.queue = cm_queue_from_flags(args, store, err);
        if (!config.queue)
            return NULL;
    }
    return cm_report_sink_create(&config, stop, err);
}
