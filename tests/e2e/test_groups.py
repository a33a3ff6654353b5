"""Counting results: identity, replacement, retention, forgetting, and Kafka."""

import collections
import contextlib
import gzip
import json
import random
import sqlite3
import time

import confluent_kafka
import pytest
from counting import (
    DAY,
    HOUR,
    Groups,
    blaming,
    expected_groups,
    failure,
    publish,
    rank,
    result,
    stamp,
)
from support import breakpad, event, json_lines, signature_id, wait_for

ID = "AB" * 16 + "0"


def jumble(count, seed=1):
    """Each crash comes up to four times: failed, provisional and final, and in any order."""
    pick, results = random.Random(seed), []
    for number in range(count):
        crash = {"id": f"r{number // 2}", "project": ["viewer", "player"][number % 2]}
        crash["timestamp"] = result([], ago=pick.randrange(6 * DAY))["timestamp"]
        crash |= {"user": signature_id([str(pick.randrange(40))])} if number % 7 else {}
        crash |= {"release": f"1.{pick.randrange(4)}"} if number % 5 else {}
        forms = [
            failure(*pick.sample(["a.so", "b.so", "c.so"], 2), **crash),
            result(f"guess{pick.randrange(9)} main", provisional=True, **crash),
            result(f"f{int(pick.paretovariate(0.7))} main", **crash),
        ]
        results += pick.choices(forms, k=pick.randint(1, 4))
    pick.shuffle(results)
    return results


def test_every_figure_matches_an_independent_count(groups, started):
    results = jumble(1500)
    for start in range(0, len(results), 900):
        groups.ingest(results[start : start + 900])
        assert groups.counted() == expected_groups(results[: start + 900])
    assert "0 added, 0 replaced" in groups.ingest(results).stderr
    assert groups.counted() == expected_groups(results)
    counts = [group["count"] for group in groups.top()]
    assert counts == sorted(counts, reverse=True)
    assert {group["project"] for group in groups.top("--project", "player")} == {"player"}

    started(groups.serve())
    best = {(one["project"], one["id"]): one for one in sorted(results, key=rank)}.values()
    for group in groups.top("--limit", 4):
        page = groups.get(f"group?project={group['project']}&id={group['signature_id']}")
        own = [one for one in best if one["signature_id"] == group["signature_id"]]
        own = [one for one in own if one["project"] == group["project"]]
        hours = collections.Counter(one["timestamp"][:13] for one in own)
        assert [n for n in page["trend"] if n] == [hours[hour] for hour in sorted(hours)]
        assert {each["release"]: each["count"] for each in page["by_release"]} == (
            collections.Counter(one.get("release") for one in own)
        )
        assert page["samples"] and {s["id"] for s in page["samples"]} <= {c["id"] for c in own}
    failed = [one for one in best if not rank(one) and one["project"] == "player"]
    page = groups.get("failures?project=player")
    assert [(each["reason"], each["count"]) for each in page["reasons"]] == [
        ("missing_symbols", len(failed))
    ]
    blocks = collections.Counter(one["images"][-1]["name"] for one in failed)
    seen = collections.Counter(image["name"] for one in failed for image in one["images"])
    assert [(each["blocks"], each["count"], each["name"]) for each in page["images"]] == sorted(
        ((blocks[name], seen[name], name) for name in seen), key=lambda r: (-r[0], -r[1], r[2])
    )


def test_retention(groups):
    old = [result("kept main", 40 * DAY, release="1", user="a"), result("gone main", 31 * DAY)]
    young = [result("kept main", ago, release="2", user="b") for ago in (29 * DAY, HOUR)]
    groups.ingest(old + young)
    assert groups.counted() == expected_groups(old + young)
    groups.ingest(young, "--retention", 30)
    assert groups.counted() == expected_groups(young)
    assert "2 past retention" in groups.ingest(old, "--retention", 30).stderr
    assert groups.counted() == expected_groups(young)
    with contextlib.closing(sqlite3.connect(groups.db)) as db:
        for table, rows in {"crashes": 2, "samples": 2, "hours": 2 * 3}.items():
            assert db.execute(f"SELECT count(*) FROM {table}").fetchone() == (rows,)


@pytest.mark.parametrize("spelling", ["plain", "hash"])
def test_forget(crashmill, groups, started, topics, spelling):
    crashmill.add_text(breakpad(ID, ["shared", "own", "main"]))
    crashes = [("ann", "app!0x1010"), ("ann", "app!0x1110"), ("ann", "0x5"), ("bo", "app!0x1010")]
    events = [
        event([frame, "app!0x1210"], {"app": ID}, id=f"{user}{n}", user=user)
        | {"message": f"diary-of-{user}", "timestamp": stamp(1e9 + n)}
        for n, (user, frame) in enumerate(crashes)
    ]
    results = crashmill.results(events, "--user-key", "k")
    groups.ingest(results)
    started(groups.start("ingest", *topics.flags))  # It keeps the write-ahead log in being.

    def on_disk():
        return b"".join(file.read_bytes() for file in crashmill.folder.glob("groups.db*"))

    assert "found no crash" in groups.run("forget", "--user", "ann", status=1).stderr
    assert b"diary-of-ann" in on_disk()
    words = ["ann", "--user-key", "k"] if spelling == "plain" else [results[0]["user"].upper()]
    assert "removed 3 crashes" in groups.run("forget", "--user", *words).stderr
    assert b"diary-of-ann" not in on_disk() and b"diary-of-bo" in on_disk()
    assert groups.counted() == expected_groups(results[3:])
    groups.ingest(results)
    assert groups.counted() == expected_groups(results[3:])


def test_files_as_people_save_them(crashmill):
    results = [result("f main", release="1.0"), result("g main", user="u"), failure("a.so")]
    clean = json_lines(results)
    variants = {
        "windows": b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n\r\n"),
        "utf-16": clean.decode().encode("utf-16"),
        "array": b"Results of today\n" + json.dumps(results, indent=2).encode(),
        "sorted": "".join(json.dumps(one, sort_keys=True) + "\n" for one in results).encode(),
        "gzip": gzip.compress(clean),
    }
    for name, content in variants.items():
        groups = Groups(crashmill, f"new folder/{name}.db")
        (crashmill.folder / "results").write_bytes(content)
        assert "3 added" in groups.run("ingest", "results").stderr, name
        assert groups.counted() == expected_groups(results), name


def test_bad_lines_are_named_and_the_rest_counts(groups):
    good, refused = result("f main"), {"error": {"code": "malformed"}, "source": "x"}
    bad = [event(["0x1"]), result("f", id=None), result("f", schema="crashmill.result/2")]
    stdin = json_lines(bad) + b'{"id":\n' + json_lines([refused, good])
    said = groups.run("ingest", "-", "absent", stdin=stdin, status=1).stderr
    for words in ("-:1: not a result", "-:2: the result has no id", "result/2", "-:4: ", "absent"):
        assert words in said
    assert "1 skipped as refused reports" in said
    assert groups.counted() == expected_groups([good])


def test_only_lines_above_the_first_result_are_a_title(groups):
    lines = json_lines([result("f main")])
    said = groups.run("ingest", "-", stdin=b"Crashes\nof today\n" + lines).stderr
    assert "skipped as a title: Crashes" in said and "1 added" in said
    for damaged in (lines + b"Crashes\n", lines[40:] + lines):
        assert "1 seen before" in groups.run("ingest", "-", stdin=damaged, status=1).stderr


def test_wrong_databases_and_flags(groups):
    assert "there is no database" in groups.run("top", status=1).stderr
    assert "either --brokers or files" in groups.run("ingest", status=2).stderr
    assert "http://" in groups.run("ingest", "-", "--webhook", "hook", status=2).stderr
    assert not groups.db.exists()
    groups.ingest([result("f")])
    for change, words in (("user_version=4", "version 4"), ("application_id=7", "another program")):
        with contextlib.closing(sqlite3.connect(groups.db)) as db:
            db.execute(f"PRAGMA {change}")
        before = groups.db.read_bytes()
        assert words in groups.ingest([result("f")], status=1).stderr
        assert words in groups.run("top", status=1).stderr
        assert groups.db.read_bytes() == before
    groups.db.write_text("a shopping list\n" * 100)
    assert "not a database" in groups.ingest([result("f")], status=1).stderr


def test_top_cannot_steer_a_terminal(groups):
    fields = {"release": "1\n2", "project": "\x07", "message": "a\n\x1b[0m"}
    groups.ingest([blaming(["\x1b[2Jf", "main"], 7, **fields)])
    text = groups.run("top").stdout.decode()
    assert "\\x1b[2Jf at app.cc:7\n" in text and " a \\x1b[0m\n" in text
    assert "'family' or 'signature'" in groups.run("top", "--by", "user", status=2).stderr
    text = groups.run("top", "--by", "signature").stdout.decode()
    assert "\\x1b[2Jf | main" in text and "in \\x07; releases 1\\n2" in text


def test_counts_are_exact_after_kills(groups, topics, started):
    topics.create("grouped")
    topics.create("unsymbolicated", 2)
    settings = {"bootstrap.servers": topics.kafka.brokers, "transactional.id": topics.prefix}
    producer = confluent_kafka.Producer(settings | {"log_level": 0})
    producer.init_transactions(60)
    producer.begin_transaction()
    publish(producer, topics, [result("aborted main")])
    producer.abort_transaction(60)

    def send(results):
        producer.begin_transaction()
        producer.produce(f"{topics.prefix}.grouped", b"not JSON")
        publish(producer, topics, results)
        producer.commit_transaction(60)

    results = jumble(3000)
    third = len(results) // 3
    for start in (0, third):
        ingester = started(groups.start("ingest", *topics.flags))
        send(results[start : start + third // 2])
        expected = expected_groups(results[: start + third // 2])
        wait_for(lambda expected=expected: groups.db.exists() and groups.counted() == expected)
        send(results[start + third // 2 : start + third])
        ingester.kill()
    send(results[2 * third :])
    done = groups.run("ingest", *topics.flags, "--exit-when-idle", 0)
    assert groups.counted() == expected_groups(results)
    assert "skipped: expected a JSON object" in done.stderr
    again = groups.run("ingest", *topics.flags, "--exit-when-idle", 0)
    assert "0 added, 0 replaced, 0 seen before" in again.stderr
    again = groups.run("ingest", *topics.flags, "--exit-when-idle", 0, "--from-start")
    assert f"0 added, 0 replaced, {len(results)} seen before" in again.stderr


def test_waiting_for_another_writer_is_not_being_idle(groups, topics, started):
    groups.run("ingest", *topics.flags, "--exit-when-idle", 0)
    producer = confluent_kafka.Producer({"bootstrap.servers": topics.kafka.brokers})
    results = [result("late main") for _ in range(10)]
    with contextlib.closing(sqlite3.connect(groups.db, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        flags = ["--exit-when-idle", 2, "--retention", 36000]
        ingester = started(groups.start("ingest", *topics.flags, *flags))
        time.sleep(1.5)
        publish(producer, topics, results)
        producer.flush(60)
        time.sleep(2.5)
    assert ingester.process.wait(60) == 0
    assert groups.counted() == expected_groups(results)


def test_what_a_worker_publishes(crashmill, groups, topics, started):
    crashmill.add_text(breakpad(ID, ["draw", "main"]))
    decoy = ',"threads":['
    fields = {"message": decoy, "tags": {"threads": "["}, "user": "u"}
    fields["timestamp"] = stamp(time.time() - DAY)
    stacks = [["app!0x1010", "app!0x1110"], ["gone!0x10"]]
    events = [event(frames, {"app": ID, "gone": "cd" * 16}, **fields) for frames in stacks]
    topics.produce([json.dumps(one) for one in events])
    crashmill.run("worker", *topics.flags, "--store", crashmill.store, "--exit-when-idle", 0.2)
    groups.run("ingest", *topics.flags, "--exit-when-idle", 0)
    assert groups.counted() == expected_groups(map(json.loads, topics.results()))
    started(groups.serve())
    (sample,) = groups.get(f"group?id={signature_id(['draw', 'main'])}")["samples"]
    assert sample["message"] == decoy
    assert [frame["function"] for frame in sample["frames"]] == ["draw", "main"]
    assert [(each["name"], each["blocks"]) for each in groups.get("failures")["images"]] == [
        ("gone", 1)
    ]


def test_the_failures_page_stops_asking_for_added_symbols(crashmill, groups, topics, started):
    ids, flags = {"one": ID, "two": "CD" * 16 + "0"}, [*topics.flags, "--store", crashmill.store]
    crashmill.add_text(breakpad("EF" * 16 + "0", ["unrelated"]))
    topics.produce([json.dumps(event(["one!0x1010", "two!0x1010"], ids, id="c"))])
    crashmill.run("worker", *flags, "--group", topics.prefix, "--exit-when-idle", 0.2)
    crashmill.add_text(breakpad(ID, ["draw"], "one"))
    crashmill.run("reprocess", *flags)
    groups.run("ingest", *topics.flags, "--exit-when-idle", 0)
    started(groups.serve())
    page = groups.get("failures")
    assert [(each["name"], each["blocks"]) for each in page["images"]] == [("two", 1)]
    assert page["totals"]["failures"] == 1
