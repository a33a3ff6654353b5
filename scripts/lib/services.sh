# shellcheck shell=bash
# Throwaway services on loopback. Source it after common.sh: it makes the folder WORK, and on exit
# it stops what it started and removes that folder.

WORK=$(mktemp -d)
STARTED=()

stop_services() {
    if ((${#STARTED[@]})); then
        kill "${STARTED[@]}" 2>/dev/null || true
        wait "${STARTED[@]}" 2>/dev/null || true
    fi
    rm -rf "$WORK"
}
trap stop_services EXIT

# start_service NAME CHECK COMMAND...: runs COMMAND in the background until CHECK succeeds.
start_service() {
    local name=$1 check=$2 pid tries
    shift 2
    "$@" >"$WORK/$name.log" 2>&1 &
    pid=$!
    STARTED+=("$pid")
    for ((tries = 0; tries < 1200; tries++)); do
        "$check" && return
        kill -0 "$pid" 2>/dev/null || break
        sleep 0.1
    done
    cat "$WORK/$name.log" >&2
    die "$name did not start"
}

redis_is_up() { port_is_open "${REDIS##*:}"; }
kafka_is_up() { port_is_open "${BROKERS##*:}"; }
embedded_broker_is_up() {
    BROKERS=$(grep -o -m1 '127\.0\.0\.1:[0-9]*' "$WORK/broker.log" 2>/dev/null)
}

# Sets REDIS.
start_redis() {
    REDIS=127.0.0.1:$(free_port)
    start_service redis redis_is_up redis-server --bind 127.0.0.1 --port "${REDIS##*:}" \
        --dir "$WORK" --save '' --maxmemory 2gb --maxmemory-policy allkeys-lru
}

# Sets BROKERS to a real Apache Kafka node.
start_kafka() {
    "$ROOT/scripts/kafka" --install
    BROKERS=127.0.0.1:$(free_port)
    start_service kafka kafka_is_up "$ROOT/scripts/kafka" --port "${BROKERS##*:}" --dir "$WORK/kafka"
}

# Sets BROKERS to librdkafka's embedded broker.
start_embedded_broker() {
    start_service broker embedded_broker_is_up "$ROOT/build/embedded-broker" \
        crashes.{raw,grouped,unsymbolicated,rejected,pending}
}
