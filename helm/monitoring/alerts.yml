# docs/operations.md has each alert's remedy. Give the scrape jobs names that hold "crashmill".
groups:
  - name: crashmill
    rules:
      - record: job:crashmill_failure_share:ratio_rate15m
        expr: |
          sum by (namespace, job) (rate(crashmill_events_total{outcome="symbolication_failure"}[15m]))
            / (sum by (namespace, job) (rate(crashmill_events_total[15m])) > 0)

      # It ends an hour ago, so that a jump does not at once become the usual.
      - record: job:crashmill_usual_failure_share:ratio_rate1d
        expr: |
          sum by (namespace, job) (rate(crashmill_events_total{outcome="symbolication_failure"}[1d] offset 1h))
            / (sum by (namespace, job) (rate(crashmill_events_total[1d] offset 1h)) > 0)
          or job:crashmill_failure_share:ratio_rate15m * 0

      - alert: CrashmillFailuresJumped
        expr: |
          job:crashmill_failure_share:ratio_rate15m > job:crashmill_usual_failure_share:ratio_rate1d * 1.2 + 0.05
          and sum by (namespace, job) (increase(crashmill_events_total{outcome="symbolication_failure"}[15m])) >= 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of crashes get no signature, well above the usual share."

      # A new worker may count them before it is first scraped.
      - alert: CrashmillCrashesExpired
        expr: |
          sum by (namespace, job) (
            increase(crashmill_expired_total[1h]) > 0
            or (crashmill_expired_total > 0 unless crashmill_expired_total offset 1h)
          )
        labels: {severity: critical}
        annotations:
          summary: Kafka's retention deleted reports before a worker read them.

      - alert: CrashmillTopicReplaced
        expr: |
          sum by (namespace, job, topic) (
            increase(crashmill_topic_replaced_total[1h]) > 0
            or (crashmill_topic_replaced_total > 0 unless crashmill_topic_replaced_total offset 1h)
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topic }} was deleted and made anew, and what was unread on it is lost."

      - alert: CrashmillReportsNotKept
        expr: sum by (namespace, job) (increase(crashmill_reports_not_kept_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Neither a topic nor the store took some large reports.

      - alert: CrashmillReportsTurnedAway
        expr: sum by (namespace, job) (increase(crashmill_intake_reports_total{outcome="turned_away"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The intake is refusing reports, because it has nowhere to keep them.

      - alert: CrashmillNoWorkers
        expr: |
          absent(crashmill_kafka_up)
          or (
            count by (namespace, job) (last_over_time(crashmill_kafka_up[1h]))
            unless count by (namespace, job) (crashmill_kafka_up)
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker is running.

      - alert: CrashmillKafkaUnreachable
        expr: count by (namespace, job) (crashmill_kafka_up == 0 or crashmill_intake_connected == 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Processes that cannot reach Kafka: {{ $value }}."

      - alert: CrashmillInstanceDown
        expr: avg_over_time(up{job=~".*crashmill.*"}[10m]) < 0.7 and up{job=~".*crashmill.*"} offset 10m >= 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is down, or keeps restarting."

      - alert: CrashmillBacklog
        expr: |
          sum by (namespace, job) (crashmill_consumer_lag) > 100
            > 600 * sum by (namespace, job) (rate(crashmill_events_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} reports wait, which is more than ten minutes of work."

      - alert: CrashmillSlow
        expr: histogram_quantile(0.99, sum by (namespace, job, le) (rate(crashmill_latency_seconds_bucket[10m]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than one report in a hundred waits over a minute for its result.

      - alert: CrashmillSpoolNotDraining
        expr: max by (namespace, job) (crashmill_spool_reports) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Reports have been waiting on an intake's disk for 15 minutes.

      - alert: CrashmillStoreUnreachable
        expr: sum by (namespace, job) (crashmill_reports_waiting_for_store) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Reports have been waiting for the store for 15 minutes.

      # Workers differ for a while whenever new settings are rolled out.
      - alert: CrashmillSettingsDiffer
        expr: max by (namespace, job) (crashmill_settings_differ) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Workers have different rules or user keys, so crashes or users are counted apart.

      - alert: CrashmillRejectionsHigh
        expr: |
          sum by (namespace, job) (increase(crashmill_events_total{outcome="rejected"}[15m])) >= 30
            > 0.05 * sum by (namespace, job) (increase(crashmill_events_total[15m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than 5% of reports cannot be read.

      - alert: CrashmillPoisonReport
        expr: |
          sum by (namespace, job) (
            increase(crashmill_rejections_total{reason="poison"}[1h]) > 0
            or (crashmill_rejections_total{reason="poison"} > 0 unless crashmill_rejections_total offset 1h)
          )
        labels: {severity: warning}
        annotations:
          summary: A report crashed or hung a worker, and was set aside.

      - alert: CrashmillTransactionsFailing
        expr: sum by (namespace, job) (rate(crashmill_transactions_total{result="failed"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Kafka transactions keep failing.

      - alert: CrashmillRedisFailing
        expr: |
          sum by (namespace, job) (
            rate(crashmill_redis_failures_total[5m]) + rate(crashmill_redis_refused_writes_total[5m])
          ) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Redis is down, slow or full. Results are still right, but cost more.

      - alert: CrashmillSymbolServerFailing
        expr: sum by (namespace, job) (rate(crashmill_downloads_total{result=~"bad|unavailable"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A symbol server does not answer, or sends the wrong files.
