"""What `reprocess` publishes, beside other runs and under other settings."""

import hashlib
import hmac
import json
import random

import pytest
from confluent_kafka import Producer
from services import IMPATIENT, Service, with_mishaps
from support import breakpad, event, json_lines, wait_for

APP, LATE, LATER = "a1" * 20, "b2" * 20, "c3" * 20
IDS = {"app": APP, "late": LATE, "later": LATER}


@pytest.fixture(autouse=True)
def symbols(crashmill):
    crashmill.add_text(breakpad(APP, ["main"]))


@pytest.fixture
def work(topics, start_worker):
    def run(events, *words):
        topics.produce(json_lines(events).splitlines())
        start_worker(*words).await_events(len(events)).stop()

    return run


@pytest.fixture
def reprocess(crashmill, topics):
    flags = (*topics.flags, "--store", crashmill.store)
    return lambda *words, **options: crashmill.run("reprocess", *flags, *words, **options).stderr


def values(topics, ending):
    return [json.loads(each.value()) for each in topics.read(ending)]


def hashed(user, key):
    return hmac.new(key.encode(), user.encode(), hashlib.sha256).hexdigest()[:16]


def test_keys_that_a_seeded_hash_confuses(crashmill, topics, work, reprocess):
    topics.create("pending", partitions=12)
    work([event(["late!0x1010"], IDS, project="ab", id=str(n)) for n in range(1000, 10000)])
    crashmill.add_text(breakpad(LATE, ["main"]))
    reprocess()
    assert sorted(int(each["id"]) for each in values(topics, "grouped")) == [*range(1000, 10000)]


def test_a_failure_that_becomes_another_is_published(crashmill, groups, topics, work, reprocess):
    crash = event(["late!0x1010", "later!0x1010", "app!0x1010"], IDS, id="r")
    work([crash])
    reprocess()
    assert len(values(topics, "unsymbolicated")) == 1
    crashmill.add_text(breakpad(LATE, ["f"]))
    reprocess()
    reprocess()
    _, second = values(topics, "unsymbolicated")
    assert second == crashmill.result(crash) and LATER in second["failure"]["message"]
    groups.run("ingest", *topics.flags, "--exit-when-idle", 0)
    assert groups.ask("SELECT name FROM images WHERE count > 0") == [("later",)]


def test_a_second_run_leaves_the_watcher_working(crashmill, topics, work, reprocess, started):
    def crashes(name):
        return [event([f"{name}!0x1010"], IDS, id=f"{name}{n}") for n in range(500)]

    work(crashes("late") + crashes("later"))
    command = [crashmill.program, "reprocess", *topics.flags, "--store", crashmill.store, "--watch"]
    watchers = [started(Service(command, crashmill.folder / f"watch{n}.log")) for n in range(2)]
    for each in watchers:
        wait_for(lambda log=each.log: "published 0" in log.read_text())
    crashmill.add_text(breakpad(LATE, ["main"]))
    reprocess()
    crashmill.add_text(breakpad(LATER, ["main"]))
    wait_for(lambda: len(topics.read("grouped")) >= 1000, 40)
    for each in watchers:
        each.stop()
    assert len({each["id"] for each in values(topics, "grouped")}) == 1000
    assert len(topics.read("grouped")) == 1000


def test_an_open_transaction_does_not_hide_an_earlier_run(
    crashmill, kafka, topics, work, reprocess
):
    topics.create("pending", partitions=1)
    work([event(["late!0x1010"], IDS, id=str(n)) for n in range(20)])
    crashmill.add_text(breakpad(LATE, ["main"]))
    settings = {"transactional.id": topics.prefix, "transaction.timeout.ms": 3000}
    dead_worker = Producer(settings | {"bootstrap.servers": kafka.brokers})
    dead_worker.init_transactions()
    dead_worker.begin_transaction()
    dead_worker.produce(f"{topics.prefix}.pending", b"{}", b"never committed")
    dead_worker.flush()
    reprocess()
    reprocess()
    assert len(topics.read("grouped")) == 20


def test_a_crash_keeps_the_user_that_its_worker_gave_it(crashmill, topics, work, reprocess):
    for key in ("one", "two", ""):
        words = ("--user-key", key) if key else ()
        work([event(["late!0x1010"], IDS, id=f"under {key}", user="ada")], *words)
    crashmill.add_text(breakpad(LATE, ["main"]))
    log = reprocess("--user-key", "two", "--rules", "strict")
    assert {each["id"]: each.get("user") for each in values(topics, "grouped")} == {
        "under one": hashed("ada", "one"),
        "under two": hashed("ada", "two"),
        "under ": None,
    }
    assert "different --rules" in log


def test_rejected_reports_are_run_again_once(crashmill, topics, work, reprocess):
    topics.create("grouped", config={"max.message.bytes": "20000"})
    topics.create("unsymbolicated", config={"max.message.bytes": "20000"})
    wordy = {"message": random.randbytes(30_000).hex(), "user": "ada"}
    crashes = [event([f"{name}!0x1010"], IDS, id=name, **wordy) for name in ("app", "late")]
    work([*crashes, {"no": "threads"}], "--user-key", "one")
    assert len(topics.read("rejected")) == 3
    for ending in ("grouped", "unsymbolicated"):
        topics.set_config(ending, "max.message.bytes", 1_000_000)

    expected = crashmill.result_bytes(crashes, "--user-key", "one")
    for published, key in (2, "two"), (0, "one"):  # They keep the user that their worker gave them.
        log = reprocess("--rejected", "--user-key", key)
        assert f"published {published} of the rejected reports; 1 are still refused" in log
        assert topics.results() == sorted(expected) and len(topics.read("rejected")) == 3
    crashmill.add_text(breakpad(LATE, ["main"]))
    assert "stays pending" not in reprocess("--user-key", "one")
    assert sorted(each["id"] for each in values(topics, "grouped")) == ["app", "late"]


def test_a_rejected_report_that_kills_stays_rejected(crashmill, topics, reprocess, tmp_path):
    crashes = [event(["app!0x1010"], IDS, id=user, user=user) for user in ("a", "abort", "b")]
    topics.create("rejected", partitions=1)
    topics.produce(json_lines(crashes).splitlines(), ending="rejected")
    log = reprocess("--rejected", *IMPATIENT, env=with_mishaps(tmp_path))
    assert "1 are still refused" in log
    assert sorted(each["id"] for each in values(topics, "grouped")) == ["a", "b"]
