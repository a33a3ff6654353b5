"""Crashes that arrive before their symbols."""

import json

import pytest
from services import Service
from support import breakpad, event, json_lines, wait_for

APP, LATE, LATER = "a1" * 20, "b2" * 20, "c3" * 20
IDS = {"app": APP, "late": LATE, "later": LATER, "libc.so.6": "d4" * 20}
FOUR = [f"app!0x1{n}10" for n in (1, 2, 3, 4)]
CRASHES = [
    *(
        event(["libc.so.6!0x10", "late!0x1010", "app!0x1010"], IDS, id=f"failed{n}")
        for n in range(150)
    ),
    event([*FOUR, "late!0x1010", "app!0x1010"], IDS, id="provisional"),
    event(["late!0x1010", *FOUR, "later!0x1010", "app!0x1010"], IDS, id="twice"),
    event([], id="hopeless"),
]


@pytest.fixture(autouse=True)
def worker(crashmill, topics, start_worker):
    crashmill.add_text(breakpad(APP, ["main", "a", "b", "c", "d"]))
    topics.produce(json_lines(CRASHES + CRASHES[:5]).splitlines())  # Some are delivered twice.
    return start_worker().await_events(len(CRASHES) + 5)


def grouped(topics):
    return sorted(each.value() for each in topics.read("grouped"))


def test_each_crash_is_published_once(crashmill, topics):
    def reprocess():
        crashmill.run("reprocess", *topics.flags, "--store", crashmill.store)
        return grouped(topics)

    def missing():
        lines = crashmill.json("symbols", "missing", *topics.flags, "--store", crashmill.store)
        return [(each["name"], each["id"], each["crashes"]) for each in lines]

    expected = grouped(topics)
    assert len(expected) == 1 and reprocess() == expected
    assert missing() == [("late", LATE, 152), ("later", LATER, 1)]

    crashmill.add_text(breakpad(LATE, ["f"]))
    expected = sorted(expected + crashmill.result_bytes(CRASHES[:-1]))
    assert reprocess() == expected and reprocess() == expected
    assert missing() == [("later", LATER, 1)]

    crashmill.add_text(breakpad(LATER, ["g"]))
    expected = sorted(expected + crashmill.result_bytes(CRASHES[-2:-1]))
    assert reprocess() == expected and missing() == []
    last = {each.key(): each.value() for each in topics.read("pending")}
    assert [key for key, value in last.items() if value] == [b"/hopeless"]


def test_watch(crashmill, topics, started, tmp_path):
    command = [crashmill.program, "reprocess", *topics.flags, "--store", crashmill.store, "--watch"]
    watcher = started(Service(command, tmp_path / "watch.log"))
    wait_for(lambda: "published 0" in watcher.log.read_text())
    crashmill.add_text(breakpad(LATE, ["f"]))
    wait_for(lambda: len(grouped(topics)) >= 153)
    crashmill.add_text(breakpad(LATER, ["g"]))
    wait_for(lambda: len(grouped(topics)) >= 154)
    watcher.stop()
    results = [json.loads(each) for each in grouped(topics)]
    final = [each["id"] for each in results if "provisional" not in each]
    assert len(results) == 154 and sorted(final) == sorted(each["id"] for each in CRASHES[:-1])
