"""Sessions, from Sentry's envelopes to the crash-free rate of a release."""

import collections
import json
import random
import re
import time
import uuid
from pathlib import Path

import jsonschema
import pytest
from counting import stamp
from running import Run
from services import http_get
from serving import NoKafka, Server, crash
from support import ROOT, json_lines, wait_for

SCHEMA = json.loads((ROOT / "schemas/sessions.schema.json").read_text())
NOW = int(time.time())


def envelope(kind, payload, **header):
    return json_lines([header, {"type": kind}, payload])


def session(sid, status, release="1.0", environment="production", ago=0):
    attrs = {"release": release, "environment": environment}
    payload = {"sid": str(sid), "status": status, "started": stamp(NOW - ago), "attrs": attrs}
    return envelope("session", payload | {"did": "ann@example.com"})


def sums(*rows, **header):
    rows = [{"started": stamp(NOW)} | row for row in rows]
    return envelope("sessions", {"aggregates": rows, "attrs": {"release": "1.0"}}, **header)


def rates(answer):
    return {row["release"]: (row["sessions"], row["crash_free"]) for row in answer["releases"]}


def expected(sessions):
    by_release = collections.defaultdict(list)
    for each in sessions:
        by_release[each["release"]].append(each["end"] != "crashed")
    return {name: (len(ok), pytest.approx(sum(ok) / len(ok))) for name, ok in by_release.items()}


def test_each_session_counts_once_through_two_servers_and_the_spool(
    crashmill, topics, groups, started
):
    chance = random.Random(5)
    sessions = [
        {
            "sid": uuid.UUID(int=chance.getrandbits(128)),
            "end": chance.choice(["exited", "exited", "abnormal", "crashed", "ok"]),
            "release": chance.choice(["1.0", "1.1", "<b>2</b>"]),
            "environment": chance.choice(["production", "beta"]),
            "ago": chance.choice([0, 3 * 86400]),
        }
        for _ in range(80)
    ]
    bodies = [
        session(sid, status, each["release"], each["environment"], each["ago"])
        for each in sessions
        for sid, status in [
            (each["sid"], "ok"),
            (each["sid"], each["end"]),
            (each["sid"].hex.upper(), each["end"]),
        ]
    ]
    chance.shuffle(bodies)
    cut_off = started(Server(crashmill, *started(NoKafka()).flags, "--spool", "spool"))
    assert all(cut_off.post("/api/7/envelope/", each).status == 200 for each in bodies[:20])
    cut_off.stop()
    servers = [started(Server(crashmill, *topics.flags, "--spool", "spool")) for _ in range(2)]
    waiting = list((crashmill.folder / "spool").rglob("*.sessions"))
    folder = Path(re.search("the spool is (.+)", servers[0].log.read_text())[1])
    for each in waiting:  # Each cluster has a folder of its own.
        each.rename(crashmill.folder / folder / each.name)
    assert len(waiting) == 20
    for each in bodies[20:]:
        assert chance.choice(servers).post("/api/7/envelope/", each).status == 200
    wait_for(lambda: not list((crashmill.folder / "spool").rglob("*.sessions")))
    assert not topics.read("raw")
    for message in topics.read("sessions"):
        jsonschema.validate(json.loads(message.value()), SCHEMA)
        assert b"ann@" not in message.value()

    for again in [], ["--from-start"]:
        groups.run("ingest", *topics.flags, "--exit-when-idle", 0, *again)
    started(groups.serve())
    for query, is_chosen in {
        "": lambda each: True,
        "since=24h": lambda each: not each["ago"],
        "release=1.1": lambda each: each["release"] == "1.1",
        "tag=environment:beta": lambda each: each["environment"] == "beta",
        "tag=gpu.name:any": lambda each: False,
    }.items():
        answer = groups.get(f"releases?project=7&{query}")
        assert rates(answer) == expected(filter(is_chosen, sessions)), query
    assert "&lt;b&gt;2" in http_get(f"{groups.url}/releases")[1]


def test_sums_and_releases_without_sessions(crashmill, started):
    run = started(Run(crashmill))
    timed = sums(
        {"exited": 90, "errored": 4},
        {"crashed": 2, "unhandled": 1},
        sent_at="2026-12-01T09:30:00.123Z",
    )
    untimed = sums({"exited": 1}, {"abnormal": 1, "crashed": -1}, {"started": "never", "exited": 9})
    unusable = [envelope("session", each) for each in ({}, [], {"attrs": {"release": "1.0"}})]
    for body in timed, timed, untimed, untimed, *unusable:  # Two processes may send the same sums.
        assert run.request("POST", f"/api/7/envelope/?sentry_key={run.key}", body).status == 200
    assert run.post(crash(project="7", release="0.9")).status == 200
    wanted = {"1.0": (101, pytest.approx(99 / 101)), "0.9": (None, None)}
    wait_for(lambda: rates(run.api("releases?project=7")) == wanted)


def test_ids_go_after_a_quiet_week_and_a_replay_still_counts_nothing(topics, groups):
    def publish(number, ago, hour_ago):
        count = {
            "schema": "crashmill.sessions/1",
            "project": "7",
            "release": "1.0",
            "environment": "",
        }
        count |= {
            "hour": stamp((NOW - hour_ago) // 3600 * 3600),
            "id": f"{number:016x}",
            "sessions": 1,
            "crashed": 1,
        }
        producer.produce(
            f"{topics.prefix}.sessions", json.dumps(count), timestamp=(NOW - ago) * 1000
        )
        producer.flush()

    topics.create("sessions", 1, {"retention.ms": "-1"})
    producer = topics.producer()
    publish(1, 9 * 86400, 9 * 86400)
    publish(2, 0, 0)
    for again in [], ["--from-start"]:
        groups.run("ingest", *topics.flags, "--exit-when-idle", 0, *again)
        assert groups.ask("SELECT id FROM session_ids") == [(2,)]
        assert groups.ask("SELECT sum(count), sum(crashed) FROM sessions") == [(2, 2)]
    publish(3, 0, 9 * 86400)
    groups.run("ingest", *topics.flags, "--exit-when-idle", 0)
    assert groups.ask("SELECT sum(count) FROM sessions") == [(3,)]


def test_a_session_counts_although_its_event_is_refused(crashmill, started):
    run = started(Run(crashmill))
    item = json_lines([{"type": "attachment", "attachment_type": "event.minidump"}]) + b"MDMP"
    path = f"/api/7/envelope/?sentry_key={run.key}"
    assert run.request("POST", path, session(uuid.uuid4(), "crashed") + item).status == 400
    wait_for(lambda: rates(run.api("releases")) == {"1.0": (1, 0)})


def test_sessions_leave_the_spool_to_crashes(crashmill, started):
    server = started(Server(crashmill, *started(NoKafka()).flags, "--spool-size", 1))
    with pytest.raises(ConnectionError):
        for _ in range(100):
            server.post("/api/7/envelope/", session(uuid.uuid4(), "exited"))
    assert server.get("/readyz")[0] == 200 and server.post("/v1/crashes", crash()).id
    item = json_lines([{"type": "event"}, {"event_id": "a" * 32, "exception": [{"type": "Fault"}]}])
    assert server.post("/api/7/envelope/", session(uuid.uuid4(), "crashed") + item).id == "a" * 32
