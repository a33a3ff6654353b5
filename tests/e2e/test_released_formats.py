"""What release dee3064 stored opens whole. tests/released/dee3064/README.md lists it."""

import datetime
import gzip
import hashlib
import hmac
import json
import shutil

import confluent_kafka
import pytest
from counting import Groups, blaming, publish, result
from dumps import Minidump, results_of
from services import Worker
from serving import Server
from support import ROOT, event, functions_of, wait_for
from webhooks import Hook

RELEASED = ROOT / "tests/released/dee3064"
MESSAGES = json.loads((RELEASED / "messages.json").read_text())
SETTINGS = ["--user-key", "released", "--rules", RELEASED / "rules.txt"]
ANN = hmac.new(b"released", b"ann", hashlib.sha256).hexdigest()[:16]
APP_STACK, LATE_STACK = ["clip", "draw", "trace::enter", "main"], ["decode", "main"]


@pytest.fixture(autouse=True)
def store(crashmill):
    """The large report's day becomes today, or a worker would in time remove it as too old."""
    shutil.copytree(RELEASED / "store", crashmill.store)
    (day,) = (crashmill.store / "report-days").iterdir()
    day.rename(day.with_name(str(datetime.datetime.now(datetime.UTC).date())))


@pytest.fixture
def groups(groups):
    groups.db.write_bytes(gzip.decompress((RELEASED / "groups.db.gz").read_bytes()))
    return groups


def put_back(topics, *names):
    """Each gets today's timestamp, so that Kafka keeps it."""
    producer = confluent_kafka.Producer({"bootstrap.servers": topics.kafka.brokers})
    for name in names:
        ending = name.removesuffix("-ref")
        if f"{topics.prefix}.{ending}" not in topics.kafka.admin.list_topics(timeout=30).topics:
            topics.create(
                ending, 1, {"cleanup.policy": "compact,delete"} if name == "pending" else {}
            )
        producer.produce(f"{topics.prefix}.{ending}", **MESSAGES[name])
    assert producer.flush(60) == 0


def places(frames):
    return [(frame["function"], frame["file"], frame["line"]) for frame in frames]


def counts(groups):
    return {" ".join(each["signature"]): (each["count"], each["users"]) for each in groups.top()}


def test_mappings_give_the_same_frames(crashmill):
    ids = {"app": "A1" * 16 + "0", "plugin.dll": "5AB380779000", "tool": "d4" * 20}
    for frame, expected in {
        "app!0x1010": [("clip", "/src/app.cc", 3), ("draw", "/src/app.cc", 12)],
        "plugin.dll!0x1010": [("load", "c:\\src\\plugin.cc", 7)],
        "tool!0x1000": [("twice", "/src/tool.c", 1), ("spin", "/src/tool.c", 2)],
    }.items():
        assert places(crashmill.result(event([frame], ids))["threads"][0]["frames"]) == expected
    assert sorted(each["name"] for each in crashmill.list()) == ["app", "plugin.pdb", "tool"]
    (again,) = crashmill.add(RELEASED / "sources/app.sym")
    assert again["change"] in ("unchanged", "replaced")  # A newer converter replaces it.


def test_unwind_rules_walk_a_dump(crashmill):
    dump = Minidump().module("/opt/app", 0x400000, "a1" * 16).module("/tool", 0x500000, "d4" * 20)
    dump.thread([0x401030, 0, 0, 0x401210, 0, 0, 0], sp=0x7000, pc=0x501000)
    (walked,) = results_of(crashmill, [dump.exception(11, sp=0x7000, pc=0x501000)])
    assert functions_of(walked) == ["twice", "spin", "draw", "main"]
    assert [frame["trust"] for frame in walked["threads"][0]["frames"][2:]] == ["cfi", "cfi"]


def test_the_rules_file_applies(crashmill):
    report = json.loads(MESSAGES["raw"]["value"].splitlines()[1])
    results = crashmill.results([report, report | {"project": "shallow"}], *SETTINGS)
    assert [each["signature"] for each in results] == [["clip", "draw", "main"], ["clip"]]


def test_a_profile_makes_a_flame_graph(crashmill):
    done = crashmill.run(
        "flamegraph", "--folded", "-", stdin=MESSAGES["profiles"]["value"].encode()
    )
    assert done.stdout == b"spin;twice 1\n"


@pytest.mark.parametrize("has_own_spool", [False, True])
def test_spools_drain(crashmill, topics, started, has_own_spool):
    own = shutil.copytree(RELEASED / "spool", crashmill.folder / "own")
    folders = [crashmill.store / "spool", *[own] * has_own_spool]
    files = [file for folder in folders for file in folder.glob("*/*.report")]
    expected = sorted(file.read_bytes() for file in files)
    for folder in folders:
        (folder / "crashes.raw").rename(folder / f"{topics.prefix}.raw")
    words = [*topics.flags, *["--spool", own] * has_own_spool]
    started(Server(crashmill, *words))
    wait_for(lambda: not any(any(folder.glob("*/*.report")) for folder in folders))
    assert sorted(each.value() for each in topics.read("raw")) == expected


def test_messages_are_worked(crashmill, topics, started):
    put_back(
        topics, "raw", "raw-ref", "pending", "waiting", "rejected", "grouped", "unsymbolicated"
    )
    fresh = Groups(crashmill)
    fresh.run("ingest", *topics.flags, "--exit-when-idle", 0)
    assert counts(fresh) == {"clip draw main": (1, 1)}
    assert fresh.ask("SELECT name, count FROM groups WHERE type = 'reason'") == [
        ("missing_symbols", 1)
    ]

    crashmill.add(RELEASED / "sources/late.sym")
    flags = [*topics.flags, "--store", crashmill.store, *SETTINGS]
    worker = started(Worker(crashmill, topics, *SETTINGS)).await_events(3)
    worker.stop()
    crashmill.run("reprocess", *flags)
    crashmill.run("reprocess", "--rejected", *flags)
    results = [json.loads(each.value()) for each in topics.read("grouped")[1:]]
    assert {each["id"]: functions_of(each) for each in results} == (
        dict.fromkeys(["small", "large", "rejected"], APP_STACK)
        | dict.fromkeys(["pending", "waiting"], LATE_STACK)
    )
    assert {each["user"] for each in results} == {ANN}
    fresh.run("ingest", *topics.flags, "--exit-when-idle", 0)
    assert counts(fresh) == {"clip draw main": (3, 1), "decode main": (2, 1)}


def test_the_database_shows_the_same_and_takes_more(groups, started):
    before = {"clip draw main": (2, 1), "main": (1, 1)}
    assert counts(groups) == before
    started(groups.serve())
    top = groups.top()[0]
    assert (top["first_seen"], top["releases"]) == ("2025-03-01T10:00:00Z", ["1.0"])
    samples = groups.get(f"group?id={top['signature_id']}")["samples"]
    assert {each["id"]: [frame["function"] for frame in each["frames"]] for each in samples} == (
        dict.fromkeys(["small", "large"], APP_STACK)
    )
    assert [(each["name"], each["blocks"]) for each in groups.get("failures")["images"]] == [
        ("late", 1)
    ]

    hook, known = started(Hook()), json.loads(MESSAGES["grouped"]["value"])
    groups.ingest([known, known | {"id": "gone"}], *hook.flags)
    assert counts(groups) == before
    assert hook.take() == [("new", "clip", "1.0")]

    groups.ingest([known | {"id": "again"}, known | {"id": "pending", "user": "another"}])
    assert counts(groups) == before | {"clip draw main": (4, 2)}
    assert groups.get("failures")["reasons"] == []
    groups.run("forget", "--user", "ann", "--user-key", "released")
    assert counts(groups) == before | {"clip draw main": (1, 1)}


def test_a_known_bug_keeps_its_crashes_and_is_no_news(crashmill, groups, started):
    hook, report = started(Hook()), json.loads(MESSAGES["raw"]["value"].splitlines()[1])
    report |= {"id": "now", "project": "viewer", "release": "2.0"}
    (now,) = crashmill.results([report], *SETTINGS)
    groups.ingest([now], *hook.flags)
    assert hook.take() == [("new", "clip", "1.0")]  # It was waiting in the file.
    family, other = groups.top("--by", "family")
    assert (family["family_id"], family["culprit"]) == (now["family_id"], now["culprit"])
    assert (family["count"], family["users"], family["releases"]) == (3, 1, ["1.0", "2.0"])
    assert (other["culprit"]["function"], other["count"]) == ("main", 1)


@pytest.mark.parametrize("users", [1, 2])
def test_an_old_family_of_two_groups_counts_each_user_once(groups, started, users):
    groups.ask("UPDATE groups SET family = 'both' WHERE NOT is_failure")
    groups.ask(f"UPDATE members SET user = 1 + grp % {users}")
    started(groups.serve())
    family = groups.get("family?id=both")
    assert (family["count"], family["users"]) == (3, users)
    assert groups.get("family?id=both&release=1.0")["count"] == sum(family["trend"]) == 2
    assert [each["count"] for each in family["variants"]] == [2, 1]
    assert (family["releases"], family["reason"]) == (["0.9", "1.0"], "SIGSEGV")


def test_a_group_that_had_expired_is_still_known(groups, started):
    hook, back = started(Hook()), blaming("gone main", 7, release="2.0")
    groups.ask(f"INSERT INTO expired_groups VALUES('{back['signature_id']}', 'viewer', 90, 0, 1)")
    groups.ask("INSERT INTO group_releases VALUES(90, 2, 0, NULL, NULL, 1)")
    groups.ingest([back, blaming("fresh main", 7, release="2.0")], *hook.flags)
    assert hook.take() == [("new", "clip", "1.0"), ("new", "fresh", "2.0")]
    assert counts(groups)["gone main"] == (1, 0)


def test_an_upgrade_that_fails_leaves_version_1(groups):
    groups.ask("CREATE TABLE group_users(in_the_way)")
    before = groups.ask("SELECT * FROM sqlite_master"), groups.ask("SELECT * FROM groups")
    assert "already exists" in groups.run("top", status=1).stderr
    assert (groups.ask("SELECT * FROM sqlite_master"), groups.ask("SELECT * FROM groups")) == before
    groups.ask("DROP TABLE group_users")
    assert groups.ask("PRAGMA user_version") == [(1,)]
    assert "upgrading" in groups.run("top").stderr and groups.ask("PRAGMA user_version") == [(3,)]


def test_the_databases_offsets_hold(groups, topics):
    """Two results and one failure were read, so the third result alone is news."""
    put_back(topics, "grouped", "grouped", "unsymbolicated")
    cluster = topics.kafka.admin.list_topics(timeout=30).cluster_id
    groups.ask(
        f"UPDATE offsets SET cluster = '{cluster}',"
        f" topic = replace(topic, 'crashes', '{topics.prefix}')"
    )
    publish(
        confluent_kafka.Producer({"bootstrap.servers": topics.kafka.brokers}),
        topics,
        [result("news")],
    )
    said = groups.run("ingest", *topics.flags, "--exit-when-idle", 0).stderr
    assert "1 added, 0 replaced, 0 seen before" in said
