"""The worker and `send`, through real Kafka and Redis."""

import json
import random
import time

import pytest
from confluent_kafka.admin import ConfigResource
from services import Kafka, Redis, Topics, WebServer, free_port
from stored_reports import stored_report
from support import breakpad, event, json_lines, schema, wait_for

APP, LATE = "a1" * 20, "b2" * 20


@pytest.fixture(autouse=True)
def symbols(crashmill):
    crashmill.add_text(breakpad(APP, ["main"] + [f"f{n}(int)" for n in range(200)]))


def crashes(count, base=0x7F0000000000, seed=1):
    """A mix of repeated and new threads, with and without symbols."""
    chance = random.Random(seed)

    def stack():
        inner = random.Random(seed * count + chance.randrange(count))
        offsets = [
            inner.choice([0x1100, 0x101100, *[0x1100] * 9]) + inner.randrange(200) * 0x100
            for _ in range(6)
        ]
        return [hex(base + offset) for offset in [*offsets, 0x1010]]

    images = [
        {"name": "app", "id": APP, "base": base, "size": 0x100000},
        {"name": "late", "id": LATE, "base": base + 0x100000, "size": 0x100000},
    ]
    return [
        {
            "id": f"r{n}",
            "project": "p",
            "user": "u",
            "images": images,
            "threads": [{"frames": stack()} for _ in range(3)],
        }
        for n in range(count)
    ]


def encoded(events):
    return [json.dumps(each).encode() for each in events]


@pytest.fixture
def run_through(crashmill, topics, start_worker):
    """Runs a fresh worker on the events, and holds all results so far against `symbolicate`."""
    expected = []

    def run(events, *words, flags=()):
        topics.produce(encoded(events))
        worker = start_worker(*words, *flags).await_events(len(events))
        counts = {
            "lookups": worker.metric("mapping_lookups_total"),
            "opens": worker.metric("mapping_opens_total"),
            **{
                level: worker.metric("cache_lookups_total", level=level, tier="redis", result="hit")
                for level in ("thread", "frame")
            },
        }
        worker.stop()
        expected.extend(crashmill.result_bytes(events, *flags))
        assert topics.results() == sorted(expected)
        return counts

    return run


def test_the_same_bytes_with_no_cold_and_warm_redis(run_through, redis):
    assert run_through(crashes(200))["lookups"] > 0
    assert run_through(crashes(200), "--redis", redis.address)["lookups"] > 0
    fresh = run_through(crashes(200, base=0x5500000000), "--redis", f"redis://{redis.address}")
    assert (fresh["lookups"], fresh["opens"]) == (0, 0) and fresh["thread"] > 0
    assert all(redis.client.ttl(key) > 0 for key in redis.client.keys())


def test_new_threads_of_known_frames_need_no_mapping(run_through, redis):
    known = crashes(50)
    run_through(known, "--redis", redis.address)
    for each in known:
        for thread in each["threads"]:
            del thread["frames"][2]
    fresh = run_through(known, "--redis", redis.address)
    assert (fresh["lookups"], fresh["opens"]) == (0, 0) and fresh["frame"] > 0


def test_workers_share_a_remote_stores_mappings(crashmill, run_through, redis, started):
    noise = random.Random(1)  # It makes a mapping that Redis holds in several parts.
    crashmill.add_text(breakpad(LATE, [f"g{noise.getrandbits(800):x}" for _ in range(8000)]))
    web = started(WebServer(crashmill.store))
    flags = ["--store", web.url, "--store-cache-size", 0, "--redis", redis.address]

    def count_downloads(seed):
        web.requests.clear()
        assert run_through(crashes(20, seed=seed), *flags)["opens"] == 2
        return sum(path.startswith("/blobs/") for path in web.requests)

    assert (count_downloads(1), count_downloads(2)) == (2, 0)
    parts = sorted(redis.client.keys("cm1:m:*"), key=redis.client.strlen)
    assert len(parts) == 3
    redis.client.delete(parts[-1])
    redis.client.setrange(parts[0], 100, "damage")
    assert (count_downloads(3), count_downloads(4)) == (2, 0)


def test_a_warm_worker_stops_asking_for_threads_that_redis_lacks(topics, start_worker, redis):
    def new_threads(first, count):
        stacks = [[n // 40000, n // 200 % 200, n % 200] for n in range(first, first + count)]
        threads = [{"frames": [f"app!{0x1110 + n * 0x100:#x}" for n in each]} for each in stacks]
        return {"images": [{"name": "app", "id": APP}], "threads": threads}

    worker = start_worker("--redis", redis.address, "--threads", 1)
    topics.produce(encoded([new_threads(0, 1)]))
    worker.await_events(1)
    topics.produce(encoded(new_threads(1 + n * 500, 500) for n in range(80)))
    worker.await_events(81)
    assert worker.metric("cache_lookups_total", level="thread", tier="memory") == 40001
    assert 4000 < worker.metric("cache_lookups_total", level="thread", tier="redis") < 20000


def test_all_that_a_result_depends_on_is_in_the_key(run_through, redis, tmp_path):
    def variant(
        name="app",
        frames=("0x1100", "0x1200", "0x1300", "0x1200", "0x1300", "0x1010"),
        first=None,
        id=APP,
        **fields,
    ):
        frames = [{"address": f"{name}!{offset}"} for offset in frames]
        frames[2] |= first or {}
        return event(frames, {name: id}, **fields)

    events = [
        variant(),
        variant("other"),
        variant("/system/lib64/app"),
        variant(first={"exact": True}),
        variant(first={"trust": "cfi"}),
        variant(reason="stack overflow"),
        variant(project="q"),
        variant(id=LATE),
        variant(id=LATE[:-1]),
        variant(id=None),
        variant(id=LATE, first={"function": "named"}),
        variant(id=LATE, first={"function": "renamed"}),
    ]
    (tmp_path / "rules").write_text("noise f1\n[project q]\nnoise f0")
    run_through(events * 2, "--redis", redis.address)
    run_through(events, "--redis", redis.address, flags=("--rules", "rules"))


def test_wrong_values_in_redis_change_nothing(run_through, redis):
    run_through(crashes(50), "--redis", redis.address)
    keys = sorted(redis.client.keys())
    values = redis.client.mget(keys)
    for number, key in enumerate(keys):
        redis.client.set(key, [values[number - 1], values[number][:-1] + b"?", b""][number % 3])
    redis.client.delete(keys[0])
    redis.client.lpush(keys[0], "a list")
    counts = run_through(crashes(50), "--redis", redis.address, "--threads", 1)
    assert counts["thread"] == counts["frame"] == 0


def test_redis_frozen_and_gone_and_back(crashmill, topics, start_worker, started, tmp_path):
    redis = started(Redis(tmp_path, password="p@ss/word"))
    worker = start_worker("--redis", f"redis://:p%40ss%2Fword@{redis.address}/0")
    sent = []

    def send():
        events = crashes(20, seed=len(sent))
        sent.extend(events)
        topics.produce(encoded(events))
        worker.await_events(len(sent))

    send()
    assert redis.client.dbsize() > 0
    with redis.frozen():
        send()
    redis.kill()
    send()
    redis = started(Redis(tmp_path, redis.port, "p@ss/word"))
    wait_for(lambda: send() or redis.client.dbsize())
    worker.stop()
    assert topics.results() == sorted(crashmill.result_bytes(sent))
    assert "goes on without it" in worker.log.read_text() and "word" not in worker.log.read_text()


def test_topics_keys_and_headers(crashmill, kafka, topics, start_worker):
    good = event(["app!0x1110", "app!0x1010"], {"app": APP}, id="good", project="a/b")
    failed = event(["late!0x1110"], {"late": LATE}, id="failed", project="p")
    provisional = event(
        [f"app!0x1{n}10" for n in (1, 2, 3, 4)] + ["late!0x1"],
        {"app": APP, "late": LATE},
        id="maybe",
    )
    worker = start_worker().await_ready()
    values = [
        *encoded([good]),
        b'{"threads": [',
        *encoded([failed]),
        b"\x00\xff",
        None,
        *encoded([provisional]),
    ]
    topics.produce(values, keys=["same"] * 6)
    worker.await_events(6)
    assert [
        worker.metric("events_total", outcome=each)
        for each in ("cluster", "symbolication_failure", "rejected")
    ] == [2, 1, 3]
    assert worker.metric("failures_total", reason="missing_symbols") == 1
    assert (worker.get("/healthz")[0], worker.get("/nope")[0]) == (200, 404)
    worker.stop()

    grouped = {each.key(): each for each in topics.read("grouped")}
    assert set(grouped) == {b"a%2Fb/good", b"/maybe"}
    assert all(
        dict(each.headers())["signature-id"].decode() == json.loads(each.value())["signature_id"]
        for each in grouped.values()
    )
    assert [each.key() for each in topics.read("unsymbolicated")] == [b"p/failed"]
    assert {each.key(): each.value() for each in topics.read("pending")} == {
        b"p/failed": values[2],
        b"/maybe": values[5],
    }
    rejected = {each.value(): each for each in topics.read("rejected")}
    for value, code, cause in [
        (values[1], b"malformed", b"cut short"),
        (values[3], b"unsupported", b"not a crash report"),
        (None, b"malformed", b"empty"),
    ]:
        headers = dict(rejected[value].headers())
        assert (rejected[value].key(), headers["error-code"]) == (
            b"same",
            code,
        ) and cause in headers["error-message"]
    pending = ConfigResource("topic", f"{topics.prefix}.pending")
    settings = kafka.admin.describe_configs([pending])[pending].result()
    assert (
        "compact" in settings["cleanup.policy"].value
        and int(settings["retention.ms"].value) == 30 * 86_400_000
    )


def test_two_workers_share_the_partitions_and_hand_over_cleanly(crashmill, topics, start_worker):
    first, second = start_worker().await_ready(), start_worker().await_ready()
    wait_for(
        lambda: all("assigned 6 partitions" in each.log.read_text() for each in (first, second))
    )
    events = crashes(3000)
    topics.produce(encoded(events[:500]))
    wait_for(lambda: first.metric("events_total") + second.metric("events_total") == 500)
    assert min(first.metric("events_total"), second.metric("events_total")) > 100
    topics.produce(encoded(events[500:]))
    first.stop()
    expected = sorted(crashmill.result_bytes(events))
    wait_for(lambda: len(topics.results()) >= len(events))
    second.stop()
    assert topics.results() == expected


def test_no_offset_is_stored_before_its_result_is_delivered(crashmill, topics, start_worker):
    events = crashes(300)
    topics.produce(encoded(events))
    worker = start_worker(
        "-X",
        "linger.ms=600000",
        "-X",
        "auto.commit.interval.ms=50",
        "-X",
        "session.timeout.ms=6000",
    )
    wait_for(lambda: worker.await_ready().metric("mapping_lookups_total"))
    time.sleep(1)  # Long enough for many commits.
    assert worker.metric("events_total") == 0
    worker.kill()
    start_worker().await_events(len(events)).stop()
    assert topics.results() == sorted(crashmill.result_bytes(events))


def test_late_symbols_take_effect_with_no_flush(crashmill, topics, start_worker, redis):
    worker = start_worker("--redis", redis.address)
    crash = encoded([event(["late!0x1010"], {"late": LATE})])
    topics.produce(crash)
    worker.await_events(1)
    crashmill.add_text(breakpad(LATE, ["main"]))
    time.sleep(6)
    topics.produce(crash)
    assert worker.await_events(2).metric("events_total", outcome="cluster") == 1


def test_send(crashmill, topics, tmp_path):
    plain = event(["app!0x1010"], {"app": APP})
    large = plain | {
        "id": "large",
        "project": "p",
        "unused": random.Random(1).randbytes(1_000_000).hex(),
    }
    (tmp_path / "in.jsonl").write_bytes(json_lines([plain, plain, {"no": "threads"}, large]))
    done = crashmill.run("send", *topics.flags, "--project", "q", "in.jsonl", status=1)
    assert 'in.jsonl:3: the event has no "threads"' in done.stderr and "give --store" in done.stderr
    crashmill.run("send", *topics.flags, "--store", crashmill.store, "-", stdin=json_lines([large]))
    messages = [each.value() for each in topics.read("raw")]
    for each in messages:
        schema("report").validate(json.loads(each.splitlines()[0]))
    assert max(map(len, messages)) < 1000

    variables = {
        "CRASHMILL_BROKERS": topics.kafka.brokers,
        "CRASHMILL_TOPIC_PREFIX": topics.prefix,
        "CRASHMILL_X": "linger.ms=1\nclient.id=w",
    }
    crashmill.run(
        "worker",
        "--store",
        crashmill.store,
        "--group",
        topics.prefix,
        "--exit-when-idle",
        1.5,
        env=variables,
    )
    assert topics.results() == sorted(crashmill.result_bytes(b"\n".join(messages)))
    results = [json.loads(each) for each in topics.results()]
    assert sorted(each["project"] for each in results) == ["p", "q", "q"]
    assert len({each["id"] for each in results}) == 3 and all(
        "received_at" in each for each in results
    )


def test_what_is_too_large_for_a_topic_goes_by_way_of_the_store(crashmill, topics, start_worker):
    for ending in ("grouped", "rejected", "pending"):
        topics.create(ending, config={"max.message.bytes": "20000"})
    noise = random.Random(1).randbytes(50_000).hex()
    failed = event(["late!0x1"], {"late": LATE}, id="failed", unused=noise)
    wordy = event(["app!0x1010"], {"app": APP}, message=noise)
    values = [noise.encode(), *encoded([failed, wordy, *crashes(100)])]
    topics.produce(values)
    start_worker().await_events(len(values)).stop()
    assert len(topics.results()) == 101

    def stored(message):
        return stored_report(crashmill.store, json.loads(message.value())["ref"])

    assert {
        stored(each): dict(each.headers())["error-code"] for each in topics.read("rejected")
    } == {values[0]: b"unsupported", values[2]: b"too_large"}
    assert [stored(each) for each in topics.read("pending") if each.key() == b"/failed"] == [
        values[1]
    ]


def test_a_topic_that_cannot_be_made_is_named(crashmill, started, tmp_path):
    strict = Topics(
        started(Kafka(tmp_path, "auto.create.topics.enable=false", "default.replication.factor=3"))
    )
    done = crashmill.run("worker", *strict.flags, "--store", crashmill.store, status=1)
    assert f"the topic {strict.prefix}.raw is missing" in done.stderr


def test_without_kafka(crashmill, topics, start_worker):
    nowhere = f"127.0.0.1:{free_port()}"
    worker = start_worker("--brokers", nowhere)
    assert (
        f"{nowhere}: cannot reach Kafka"
        in crashmill.run("send", "--brokers", nowhere, "-", status=1).stderr
    )
    assert (worker.get("/healthz")[0], worker.get("/readyz")[0]) == (200, 503)
    worker.stop()
