"""Nothing that Kafka has acknowledged is lost when topics, limits or the store change."""

import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import TopicPartition
from counting import publish, result
from services import IMPATIENT, Topics, WebServer
from support import breakpad, event, json_lines, wait_for

APP = "a1" * 20
MODES = pytest.mark.parametrize("mode", [(), ("--exactly-once",)], ids=["default", "exactly once"])


@pytest.fixture(autouse=True)
def symbols(crashmill):
    crashmill.add_text(breakpad(APP, ["main"]))


def reports(name, count, **fields):
    noise = random.Random(name)
    events = (
        event(["app!0x1010"], {"app": APP}, id=f"{name}{n}", release=noise.randbytes(40).hex())
        for n in range(count)
    )
    return [json.dumps(each | fields).encode() for each in events]


def ids_of(values):
    return sorted(json.loads(each)["id"] for each in values)


def await_results(topics, values):
    wait_for(lambda: set(ids_of(topics.results())) >= set(ids_of(values)), 30)


@MODES
def test_an_input_topic_that_is_made_anew(topics, start_worker, mode):
    topics.create("raw", partitions=2)
    worker = start_worker(*mode)
    sent = []
    # The new topic is longer than the old, then shorter, and then has fewer partitions.
    for name, count, partitions in [("a", 100, 2), ("b", 300, 2), ("c", 20, 2), ("d", 90, 1)]:
        with worker.frozen():
            if sent:
                topics.replace("raw", partitions)
            topics.produce(values := reports(name, count))
        sent += values
        await_results(topics, sent)
    assert worker.metric("topic_replaced_total") >= 3
    worker.stop()
    assert ids_of(topics.results()) == ids_of(sent)
    assert "raw was deleted and made anew" in worker.log.read_text()


def test_an_offset_of_the_old_topic_is_not_trusted_by_the_next_worker(topics, start_worker):
    topics.create("raw", partitions=1)
    topics.produce(old := reports("old", 10))
    start_worker().await_events(10).stop()
    committed = topics.committed()
    topics.replace("raw", 1)
    topics.produce(new := reports("new", 30))
    topics.commit(committed)  # As a worker does that has not noticed yet.
    start_worker().await_events(20)
    await_results(topics, old + new)


def test_an_offset_that_an_operator_set_is_not_trusted_in_a_new_topic(topics, start_worker):
    topics.create("raw", partitions=1)
    topics.produce(reports("old", 10))
    topics.commit([TopicPartition(f"{topics.prefix}.raw", 0, 10)])
    worker = start_worker()
    wait_for(lambda: topics.committed()[0].metadata)
    with worker.frozen():
        topics.replace("raw", 1)
        topics.produce(new := reports("new", 30))
    await_results(topics, new)


def test_a_broker_that_loses_power(groups, kafka, topics, start_worker, started):
    """It ends no process, what comes later is read, and no other partition is read again."""

    def send(partition, values):
        producer = topics.producer()
        for each in values:
            producer.produce(f"{topics.prefix}.raw", each, partition=partition)
        producer.flush()

    def send_results(count):
        publish(others.producer(), others, [result("f main") for _ in range(count)])

    def counted():
        return sum(each["count"] for each in groups.top())

    others = Topics(kafka)
    topics.create("raw", partitions=2)
    others.create("grouped", partitions=1)
    worker, ingester = start_worker(*IMPATIENT), started(groups.start("ingest", *others.flags))
    send(0, reports("kept", 5))
    send(1, whole := reports("whole", 5))
    send_results(5)
    names = (f"{topics.prefix}.raw", f"{others.prefix}.grouped")
    logs = [kafka.folder / f"kafka/data/{name}-0/{0:020}.log" for name in names]
    flushed = [log.stat().st_size for log in logs]
    send(0, reports("cut", 5))
    send_results(5)
    worker.await_events(15)
    wait_for(lambda: counted() == 10 and sum(each.offset for each in topics.committed()) == 15)
    kafka.kill()
    for log, size in zip(logs, flushed, strict=True):
        os.truncate(log, size)
    # They run for 8 seconds with no broker, as workers ask for each other's settings every 5.
    # The broker needs more than 4 to come back.
    time.sleep(4)
    restart = ThreadPoolExecutor(1).submit(kafka.start)
    time.sleep(4)
    with ingester.frozen(), worker.frozen():
        restart.result()
        send(1, later := reports("later", 1))
        send(0, refill := reports("refill", 8))
        send_results(8)
    await_results(topics, later + refill)
    wait_for(lambda: counted() == 18, 30)
    worker.stop()
    kept = [each for each in ids_of(topics.results()) if each.startswith(("whole", "later"))]
    assert kept == ids_of(whole + later)


def test_an_output_topic_that_is_made_anew(groups, topics, started):
    def send(count):
        publish(topics.producer(), topics, [result("f main") for _ in range(count)])

    def total():
        return sum(each["count"] for each in groups.top())

    topics.create("grouped", partitions=1)
    send(10)
    groups.run("ingest", *topics.flags, "--exit-when-idle", 0)
    topics.replace("grouped", 1)
    send(30)
    ingester = started(groups.start("ingest", *topics.flags))
    wait_for(lambda: total() == 40, 30)
    with ingester.frozen():
        topics.replace("grouped", 1)
        send(30)  # To the very offset that it had reached.
    wait_for(lambda: total() == 70, 30)
    ingester.stop()
    assert ingester.log.read_text().count("was deleted and made anew") == 2


@MODES
def test_a_limit_that_is_lowered_rejects_only_what_is_too_large(topics, start_worker, mode):
    topics.create("grouped", partitions=1)
    worker = start_worker(*mode).await_ready()
    topics.set_config("grouped", "max.message.bytes", 20_000)
    small, large = reports("r", 3000), reports("big", 1, message=random.randbytes(30_000).hex())
    topics.produce(small[:1500] + large + small[1500:])
    worker.await_events(3001).stop()
    assert ids_of(topics.results()) == ids_of(small)
    assert [each.value() for each in topics.read("rejected")] == large


def send_by_store(crashmill, topics):
    (large,) = reports("large", 1, unused=random.randbytes(600_000).hex())
    crashmill.run("send", *topics.flags, "--store", crashmill.store, "-", stdin=large)
    return large


def test_a_store_that_is_an_empty_mount_point_rejects_nothing(crashmill, topics, start_worker):
    large = send_by_store(crashmill, topics)
    away = crashmill.store.rename(crashmill.folder / "away")
    crashmill.store.mkdir()
    worker = start_worker().await_ready()
    wait_for(lambda: worker.metric("events_total") or "waiting to try" in worker.log.read_text())
    assert not topics.read("rejected")
    wait_for(lambda: worker.metric("reports_waiting_for_store") == 1)
    away.replace(crashmill.store)
    await_results(topics, [large])
    wait_for(lambda: worker.metric("reports_waiting_for_store") == 0)


def test_a_slow_store_is_no_hang(crashmill, topics, start_worker, started):
    web = started(WebServer(crashmill.store))
    web.usual_delay = 0.6
    libraries = {f"lib{n}": f"{n:02x}" * 20 for n in range(1, 31)}
    topics.produce(
        json_lines([event([f"{name}!0x10" for name in libraries], libraries)]).split(b"\n")[:1]
    )
    worker = start_worker("--store", web.url, "--hang-timeout", 1, *IMPATIENT)
    wait_for(
        lambda: worker.process.poll() is not None
        or topics.exists("pending")
        and topics.read("pending")
    )
    worker.stop()
    (failed,) = map(json.loads, topics.results())
    assert failed["failure"]["reason"] == "missing_symbols"


def test_writing_with_no_acknowledgement_is_refused(crashmill, topics):
    done = crashmill.run("send", *topics.flags, "-Xacks=0", "-", status=2)
    assert "crashes could be lost" in done.stderr


def test_every_new_topic_gets_the_partitions(kafka, topics, start_worker):
    start_worker("--partitions", 3).await_ready()
    made = kafka.admin.list_topics(timeout=30).topics
    counts = [len(each.partitions) for name, each in made.items() if name.startswith(topics.prefix)]
    assert counts == [3] * 6


def test_the_newer_group_protocol(crashmill, topics, start_worker):
    words = ("-X", "group.protocol=consumer")
    topics.create("raw")
    topics.produce(values := reports("r", 10))
    flags = (*topics.flags, "--group", topics.prefix, "--store", crashmill.store, *words)
    done = crashmill.run("worker", *flags, "--exit-when-idle", 1, status=None)
    if "No such configuration property" in done.stderr:
        pytest.skip("this librdkafka lacks the protocol; scripts/test-current has it")
    assert done.returncode == 0 and ids_of(topics.results()) == ids_of(values), done.stderr
    crashmill.run("reprocess", *flags)


def test_workers_say_when_their_settings_differ(topics, start_worker):
    first = start_worker("--user-key", "one").await_ready()
    second = start_worker("--user-key", "two", "--rules", "strict")
    for worker in (first, second):
        wait_for(lambda log=worker.log: "different --user-key" in log.read_text(), 20)
        assert "different --rules" in worker.log.read_text()
        wait_for(lambda each=worker: each.metric("settings_differ") == 1)
    second.stop()
    wait_for(lambda: first.metric("settings_differ") == 0)
