// librdkafka's embedded broker, for the demo. It keeps only 5 MiB a partition, in memory.
// Makes the topics that it is given, prints its address, and runs until it is killed.
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    char cause[256] = "";
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "log_level", "3", cause, sizeof cause);
    rd_kafka_t *client = rd_kafka_new(RD_KAFKA_PRODUCER, conf, cause, sizeof cause);
    rd_kafka_mock_cluster_t *cluster = client ? rd_kafka_mock_cluster_new(client, 1) : NULL;
    if (!cluster) {
        fprintf(stderr, "the embedded broker did not start: %s\n", cause);
        return 1;
    }
    for (int i = 1; i < argc; i++)
        rd_kafka_mock_topic_create(cluster, argv[i], 2, 1);
    puts(rd_kafka_mock_cluster_bootstraps(cluster));
    fflush(stdout);
    pause();
}
