# crashmill on one machine: `docker compose up --build --scale worker=4`. See docs/operations.md.
name: crashmill

x-crashmill: &crashmill
  build: .
  restart: unless-stopped
  stop_grace_period: 60s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits: {core: 0, nofile: 65536}
  volumes:
    - {type: volume, source: data, target: /var/lib/crashmill, volume: {nocopy: true}}
  logging: &logging
    driver: local
  depends_on:
    prepare: {condition: service_completed_successfully}
    kafka: {condition: service_healthy}
    redis: {condition: service_started}
  environment:
    CRASHMILL_BROKERS: kafka:19092
    CRASHMILL_REDIS: redis:6379
    CRASHMILL_STORE: /var/lib/crashmill/store
    CRASHMILL_SPOOL: /var/lib/crashmill/spool
    CRASHMILL_DB: /var/lib/crashmill/groups.db
    CRASHMILL_LOG_FORMAT: json
    TMPDIR: /var/lib/crashmill
    # These come from your shell or a .env file.
    CRASHMILL_USER_KEY: ${CRASHMILL_USER_KEY:?make one with `openssl rand -hex 24`, and keep it in .env}
    CRASHMILL_UPLOAD_TOKEN: ${CRASHMILL_UPLOAD_TOKEN:-}
    CRASHMILL_CLIENT_KEY: ${CRASHMILL_CLIENT_KEY:-}
    CRASHMILL_SOURCE: ${CRASHMILL_SOURCE:-}
    CRASHMILL_RETENTION: ${CRASHMILL_RETENTION:-}
    CRASHMILL_WEBHOOK: ${CRASHMILL_WEBHOOK:-}
    CRASHMILL_PAGE_URL: ${CRASHMILL_PAGE_URL:-}

services:
  # Docker fills a new volume from the image, and containers that do so together fail.
  prepare:
    <<: *crashmill
    command: [--version]
    restart: "no"
    volumes: ["data:/var/lib/crashmill"]
    depends_on: {}
    environment: {}

  intake:
    <<: *crashmill
    command: [serve, "--listen=0.0.0.0:8080"]
    ports: ["127.0.0.1:8080:8080"]

  worker:
    <<: *crashmill
    command: [worker, "--metrics=0.0.0.0:9400"]
    deploy: {replicas: 2}

  reprocess:
    <<: *crashmill
    command: [reprocess, --watch]

  groups:
    <<: *crashmill
    command: [groups, ingest]

  page:
    <<: *crashmill
    command: [groups, serve, "--listen=0.0.0.0:8090"]
    ports: ["127.0.0.1:8090:8090"]

  kafka:
    image: apache/kafka:4.1.2
    restart: unless-stopped
    logging: *logging
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 4
      # A topic made on first use would lack the settings that crashmill gives it.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/kafka/19092"]
      interval: 5s
      start_period: 2m

  redis:
    image: redis:7.2-alpine
    restart: unless-stopped
    logging: *logging
    command: [redis-server, --save, "", --maxmemory, 512mb, --maxmemory-policy, allkeys-lru]

volumes:
  data:
  kafka:
