"""--exactly-once. The fault suite runs it too."""

import json
import time

import confluent_kafka
from services import IMPATIENT, WebServer
from support import breakpad, event, wait_for

IDS = {"known": "a1" * 20, "slow": "b2" * 20, "stuck": "c3" * 20}


def reports(name, count):
    events = (event([f"{name}!0x1010"], IDS, id=f"{name}{n}") for n in range(count))
    return [json.dumps(each).encode() for each in events]


def test_a_worker_that_wakes_after_its_eviction_adds_nothing(crashmill, topics, start_worker):
    crashmill.add_text(breakpad(IDS["known"], ["main"]))
    values = reports("known", 30_000)
    topics.produce(values)
    words = (
        "--exactly-once",
        *IMPATIENT,
        "-Xtransaction.timeout.ms=2000",
        "-Xsession.timeout.ms=3000",
    )

    def is_all_committed():
        time.sleep(0.5)  # Each answer costs the broker CPU time.
        return sum(each.offset for each in topics.committed()) == len(values)

    first = start_worker(*words).await_events(1)
    with first.frozen():
        second = start_worker(*words).await_ready()
        wait_for(is_all_committed)
    wait_for(lambda: "may be read again" in first.log.read_text())
    first.await_ready().stop()
    second.stop()
    assert topics.results() == sorted(crashmill.result_bytes(b"\n".join(values)))


def test_the_waiting_topic(crashmill, topics, start_worker, started, tmp_path):
    web = started(WebServer(tmp_path / "web"))
    for name, delay in (("slow", 1), ("stuck", 600)):
        path = f"{name}/{IDS[name][:32].upper()}0/{name}.sym"
        web.put(path, breakpad(IDS[name], ["main"]))
        web.delays[f"/{path}"] = delay
    words = ("--exactly-once", *IMPATIENT, "--source", f"breakpad={web.url}")
    worker = start_worker(*words, "--source-timeout", 600).await_ready()
    topics.produce(reports("stuck", 20))
    wait_for(lambda: len(topics.read("waiting")) >= 20)
    topics.produce(reports("slow", 20))
    worker.await_events(20).kill()  # The download that hangs has not held these up.

    crashmill.add_text(breakpad(IDS["stuck"], ["main"]))
    start_worker(*words).await_events(20).stop()
    values = reports("stuck", 20) + reports("slow", 20)
    assert topics.results() == sorted(crashmill.result_bytes(b"\n".join(values)))
    assert not topics.read("unsymbolicated")


def test_a_transaction_left_open_is_waited_for(crashmill, kafka, topics):
    crashmill.add_text(breakpad(IDS["known"], ["main"]))
    topics.create("raw", partitions=1)
    topics.produce(reports("known", 5))
    shared = {"bootstrap.servers": kafka.brokers, "log_level": 0}
    dead = confluent_kafka.Producer(
        shared | {"transactional.id": topics.prefix, "transaction.timeout.ms": 3000}
    )
    member = confluent_kafka.Consumer(shared | {"group.id": topics.prefix})
    dead.init_transactions()
    dead.begin_transaction()
    offsets = [confluent_kafka.TopicPartition(f"{topics.prefix}.raw", 0, 5)]
    dead.send_offsets_to_transaction(offsets, member.consumer_group_metadata())
    member.close()
    words = (*topics.flags, "--group", topics.prefix, "--store", crashmill.store)
    crashmill.run("worker", *words, "--exactly-once", "--exit-when-idle", 0.2)
    assert len(topics.results()) == 5


def test_a_refusal_for_good_commits_nothing(crashmill, topics, start_worker):
    crashmill.add_text(breakpad(IDS["known"], ["main"]))
    topics.create("rejected", config={"cleanup.policy": "compact"})  # It refuses what has no key.
    topics.create("raw", partitions=1)
    topics.produce([b"{", *reports("known", 5)], keys=[None] * 6)
    words = (*topics.flags, "--group", topics.prefix, "--store", crashmill.store, "--exactly-once")
    done = crashmill.run("worker", *words, status=1)
    assert "Kafka refuses the transaction" in done.stderr and not topics.results()
    topics.set_config("rejected", "cleanup.policy", "delete")
    start_worker("--exactly-once").await_events(6).stop()
    assert (len(topics.results()), len(topics.read("rejected"))) == (5, 1)
