# For `promtool test rules`. Each value is one minute, and each answer counts the alerts that fire.
rule_files: [../helm/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a release comes without its symbols
    interval: 1m
    input_series:
      - {series: 'crashmill_events_total{job="crashmill", outcome="cluster"}', values: 0+98x120 11830+70x40}
      - {series: 'crashmill_events_total{job="crashmill", outcome="symbolication_failure"}', values: 0+2x120 270+30x40}
    promql_expr_test:
      - expr: &a1 count(ALERTS{alertname="CrashmillFailuresJumped", alertstate="firing"})
        eval_time: 2h
        exp_samples: []
      - {expr: *a1, eval_time: 135m, exp_samples: [{value: 1}]}

  - name: failures are many, as they always were, and traffic grows tenfold
    interval: 1m
    input_series:
      - {series: 'crashmill_events_total{job="crashmill", outcome="cluster"}', values: 0+60x120 7800+600x40}
      - {series: 'crashmill_events_total{job="crashmill", outcome="symbolication_failure"}', values: 0+40x120 5200+400x40}
    promql_expr_test:
      - expr: &a2 count(ALERTS{alertname="CrashmillFailuresJumped", alertstate="firing"})
        eval_time: 2h
        exp_samples: []
      - {expr: *a2, eval_time: 135m, exp_samples: []}

  - name: a few failures in a quiet hour
    interval: 1m
    input_series:
      - {series: 'crashmill_events_total{job="crashmill", outcome="cluster"}', values: 0+1x160}
      - {series: 'crashmill_events_total{job="crashmill", outcome="symbolication_failure"}', values: 0x120 1+1x40}
    promql_expr_test:
      - expr: &a3 count(ALERTS{alertname="CrashmillFailuresJumped", alertstate="firing"})
        eval_time: 150m
        exp_samples: []

  - name: a new installation has no symbols
    interval: 1m
    input_series:
      - {series: 'crashmill_events_total{job="crashmill", outcome="cluster"}', values: 0x30}
      - {series: 'crashmill_events_total{job="crashmill", outcome="symbolication_failure"}', values: 0+10x30}
    promql_expr_test:
      - expr: &a4 count(ALERTS{alertname="CrashmillFailuresJumped", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: reports expire
    interval: 1m
    input_series:
      - {series: 'crashmill_expired_total{job="crashmill"}', values: 0x70 5x80}
    promql_expr_test:
      - expr: &a5 count(ALERTS{alertname="CrashmillCrashesExpired", alertstate="firing"})
        eval_time: 65m
        exp_samples: []
      - {expr: *a5, eval_time: 75m, exp_samples: [{value: 1}]}
      - {expr: *a5, eval_time: 140m, exp_samples: []}

  - name: reports expired before the first scrape
    interval: 1m
    input_series:
      - {series: 'crashmill_expired_total{job="crashmill"}', values: 5x80}
    promql_expr_test:
      - expr: &a6 count(ALERTS{alertname="CrashmillCrashesExpired", alertstate="firing"})
        eval_time: 2m
        exp_samples: [{value: 1}]
      - {expr: *a6, eval_time: 70m, exp_samples: []}

  - name: the store refuses a large report
    interval: 1m
    input_series:
      - {series: 'crashmill_reports_not_kept_total{job="crashmill"}', values: 0x10 1x30}
    promql_expr_test:
      - expr: &a7 count(ALERTS{alertname="CrashmillReportsNotKept", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - {expr: *a7, eval_time: 12m, exp_samples: [{value: 1}]}
      - {expr: *a7, eval_time: 35m, exp_samples: []}

  - name: the spool is full
    interval: 1m
    input_series:
      - {series: 'crashmill_intake_reports_total{job="crashmill", outcome="turned_away"}', values: 0x10 1+1x5}
      - {series: 'crashmill_intake_reports_total{job="crashmill", outcome="spooled"}', values: 0+9x15}
    promql_expr_test:
      - expr: &a8 count(ALERTS{alertname="CrashmillReportsTurnedAway", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - {expr: *a8, eval_time: 12m, exp_samples: [{value: 1}]}

  - name: one fleet of two loses its workers
    interval: 1m
    input_series:
      - {series: 'crashmill_kafka_up{job="crashmill"}', values: 1x10 stale}
      - {series: 'crashmill_kafka_up{job="crashmill-other"}', values: 1x30}
    promql_expr_test:
      - expr: &a9 count(ALERTS{alertname="CrashmillNoWorkers", alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - {expr: *a9, eval_time: 20m, exp_samples: [{value: 1}]}

  - name: Kafka blinks, and later stays away
    interval: 1m
    input_series:
      - {series: 'crashmill_kafka_up{job="crashmill"}', values: 1x5 0 0 1x5 0x10}
    promql_expr_test:
      - expr: &a10 count(ALERTS{alertname="CrashmillKafkaUnreachable", alertstate="firing"})
        eval_time: 7m
        exp_samples: []
      - {expr: *a10, eval_time: 21m, exp_samples: [{value: 1}]}

  - name: a process is slow to start, and later keeps dying
    interval: 1m
    input_series:
      - {series: 'up{job="crashmill"}', values: 0x3 1x20 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0}
    promql_expr_test:
      - expr: &a11 count(ALERTS{alertname="CrashmillInstanceDown", alertstate="firing"})
        eval_time: 6m
        exp_samples: []
      - {expr: *a11, eval_time: 12m, exp_samples: []}
      - {expr: *a11, eval_time: 45m, exp_samples: [{value: 1}]}

  - name: a large backlog that is soon worked off, until the workers stall
    interval: 1m
    input_series:
      - {series: 'crashmill_consumer_lag{job="crashmill"}', values: 50000x60}
      - {series: 'crashmill_events_total{job="crashmill", outcome="cluster"}', values: 0+60000x25 1500000x35}
    promql_expr_test:
      - expr: &a12 count(ALERTS{alertname="CrashmillBacklog", alertstate="firing"})
        eval_time: 25m
        exp_samples: []
      - {expr: *a12, eval_time: 50m, exp_samples: [{value: 1}]}

  - name: results turn slow
    interval: 1m
    input_series:
      - {series: 'crashmill_latency_seconds_bucket{job="crashmill", le="60"}', values: 0+100x20 2090+90x30}
      - {series: 'crashmill_latency_seconds_bucket{job="crashmill", le="300"}', values: 0+100x51}
      - {series: 'crashmill_latency_seconds_bucket{job="crashmill", le="+Inf"}', values: 0+100x51}
    promql_expr_test:
      - expr: &a13 count(ALERTS{alertname="CrashmillSlow", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - {expr: *a13, eval_time: 45m, exp_samples: [{value: 1}]}

  - name: the spool drains once, and then does not
    interval: 1m
    input_series:
      - {series: 'crashmill_spool_reports{job="crashmill"}', values: 9x10 0x5 9x20}
    promql_expr_test:
      - expr: &a14 count(ALERTS{alertname="CrashmillSpoolNotDraining", alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - {expr: *a14, eval_time: 35m, exp_samples: [{value: 1}]}

  - name: a client starts to send rubbish
    interval: 1m
    input_series:
      - {series: 'crashmill_events_total{job="crashmill", outcome="cluster"}', values: 0+1000x50}
      - {series: 'crashmill_events_total{job="crashmill", outcome="rejected"}', values: 0+10x25 450+200x25}
    promql_expr_test:
      - expr: &a15 count(ALERTS{alertname="CrashmillRejectionsHigh", alertstate="firing"})
        eval_time: 25m
        exp_samples: []
      - {expr: *a15, eval_time: 45m, exp_samples: [{value: 1}]}

  - name: a report kills a worker
    interval: 1m
    input_series:
      - {series: 'crashmill_rejections_total{job="crashmill", reason="poison"}', values: 0x10 1x10}
      - {series: 'crashmill_rejections_total{job="crashmill", reason="malformed"}', values: 0+1x20}
    promql_expr_test:
      - expr: &a16 count(ALERTS{alertname="CrashmillPoisonReport", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - {expr: *a16, eval_time: 12m, exp_samples: [{value: 1}]}

  - name: one transaction fails, and later all do
    interval: 1m
    input_series:
      - {series: 'crashmill_transactions_total{job="crashmill", result="failed"}', values: 0 1x20 2+1x20}
    promql_expr_test:
      - expr: &a17 count(ALERTS{alertname="CrashmillTransactionsFailing", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - {expr: *a17, eval_time: 40m, exp_samples: [{value: 1}]}

  - name: Redis fails once, and later is full
    interval: 1m
    input_series:
      - {series: 'crashmill_redis_failures_total{job="crashmill"}', values: 0 1x41}
      - {series: 'crashmill_redis_refused_writes_total{job="crashmill"}', values: 0x21 1+1x20}
    promql_expr_test:
      - expr: &a18 count(ALERTS{alertname="CrashmillRedisFailing", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - {expr: *a18, eval_time: 40m, exp_samples: [{value: 1}]}

  - name: a server lacks files, and later is down
    interval: 1m
    input_series:
      - {series: 'crashmill_downloads_total{job="crashmill", result="missing"}', values: 0+5x42}
      - {series: 'crashmill_downloads_total{job="crashmill", result="unavailable"}', values: 0x21 1+1x20}
    promql_expr_test:
      - expr: &a19 count(ALERTS{alertname="CrashmillSymbolServerFailing", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - {expr: *a19, eval_time: 40m, exp_samples: [{value: 1}]}

  - name: a topic is made anew
    interval: 1m
    input_series:
      - {series: 'crashmill_topic_replaced_total{job="crashmill", topic="crashes.raw"}', values: 0x70 1x80}
    promql_expr_test:
      - expr: &a20 count(ALERTS{alertname="CrashmillTopicReplaced", alertstate="firing", severity="critical"})
        eval_time: 65m
        exp_samples: []
      - {expr: *a20, eval_time: 75m, exp_samples: [{value: 1}]}
      - {expr: *a20, eval_time: 140m, exp_samples: []}

  - name: a topic was made anew before the first scrape
    interval: 1m
    input_series:
      - {series: 'crashmill_topic_replaced_total{job="crashmill", topic="crashes.raw"}', values: 1x80}
    promql_expr_test:
      - {expr: *a20, eval_time: 2m, exp_samples: [{value: 1}]}
      - {expr: *a20, eval_time: 70m, exp_samples: []}

  - name: the store blinks, and later stays away
    interval: 1m
    input_series:
      - {series: 'crashmill_reports_waiting_for_store{job="crashmill"}', values: 3x10 0x5 3x20}
    promql_expr_test:
      - expr: &a21 count(ALERTS{alertname="CrashmillStoreUnreachable", alertstate="firing", severity="warning"})
        eval_time: 10m
        exp_samples: []
      - {expr: *a21, eval_time: 30m, exp_samples: []}
      - {expr: *a21, eval_time: 35m, exp_samples: [{value: 1}]}

  - name: new rules are rolled out, and later one worker has another key
    interval: 1m
    input_series:
      - {series: 'crashmill_settings_differ{job="crashmill", instance="a"}', values: 1x5 0x10 1x20}
      - {series: 'crashmill_settings_differ{job="crashmill", instance="b"}', values: 0x37}
    promql_expr_test:
      - expr: &a22 count(ALERTS{alertname="CrashmillSettingsDiffer", alertstate="firing", severity="warning"})
        eval_time: 5m
        exp_samples: []
      - {expr: *a22, eval_time: 35m, exp_samples: [{value: 1}]}
