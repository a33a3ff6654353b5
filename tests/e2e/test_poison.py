"""Reports that kill or hang a worker. The faults come from mishaps.c."""

import json

import pytest
from services import IMPATIENT, WebServer, with_mishaps
from support import breakpad, event, wait_for

APP = "a1" * 20


def reports(*users):
    return [
        json.dumps(event(["app!0x1010"], {"app": APP}, id=f"r{n}", user=user)).encode()
        for n, user in enumerate(users)
    ]


@pytest.fixture
def start(crashmill, topics, start_worker, tmp_path):
    crashmill.add_text(breakpad(APP, ["main"]))
    topics.create("raw", partitions=1)
    variables = with_mishaps(tmp_path)
    return lambda *words, env=None: start_worker(*IMPATIENT, *words, env=variables | (env or {}))


@pytest.mark.parametrize(
    ("first", "status", "mode"), [("abort", -6, ()), ("hang", 1, ("--exactly-once",))]
)
def test_only_the_guilty_are_rejected(crashmill, topics, start, tmp_path, first, status, mode):
    words = ("--hang-timeout", 2, "--threads", 1, *mode)
    users = ["u"] * 70 + [first, "u", "kill four times", "abort twice", "kill", "abort", "u"]
    values = reports(*users)
    worker = start(*words).await_ready()
    (tmp_path / "aborted1").mkdir()  # Once is left, and once is not enough.
    topics.produce(values)
    assert worker.process.wait(60) == status

    worker = start(*words, env={"CRASHMILL_CRASHED_THREAD_ONLY": "1"}).await_ready()
    wait_for(lambda: worker.metric("rejections_total", reason="poison") == 3)
    topics.produce(values[-2:])  # While it is wary, another does not bring it down.
    wait_for(lambda: worker.metric("rejections_total", reason="poison") == 4)
    worker.stop()
    guilty = [
        each for each, user in zip(values, users, strict=True) if user in (first, "abort", "kill")
    ]
    rejected = topics.read("rejected")
    assert sorted(each.value() for each in rejected) == sorted([*guilty, values[-2]])
    causes = {each.value(): dict(each.headers()) for each in rejected}
    assert {each["error-code"] for each in causes.values()} == {b"poison"}
    assert (b"hangs" if first == "hang" else b"Aborted") in causes[guilty[0]]["error-message"]
    innocent = b"\n".join(each for each in values if each not in guilty)
    assert set(topics.results()) == set(crashmill.result_bytes(innocent, "--user-key", "mishaps"))
    assert (tmp_path / "killed4").exists() and (tmp_path / "aborted2").exists()


def test_only_an_unclean_exit_makes_suspects(topics, start):
    def suspects():
        topics.produce(reports("u", "u"))
        worker = start().await_events(2)
        return worker, worker.metric("suspects_total")

    worker, count = suspects()
    worker.stop()
    worker, count_after_stop = suspects()
    worker.kill()
    worker, count_after_kill = suspects()
    assert (count, count_after_stop) == (0, 0) and count_after_kill >= 2
    assert not topics.read("rejected")


def test_a_slow_store_is_no_hang(crashmill, topics, start, started):
    web = started(WebServer(crashmill.store))
    (blob,) = crashmill.store.glob("blobs/*/*")
    web.delays[f"/{blob.relative_to(crashmill.store)}"] = 2.5
    words = ("--hang-timeout", 1, "--store", web.url, "--store-cache-size", 0)
    topics.produce([json.dumps(event([])).encode()])
    start(*words).await_events(1).kill()
    topics.produce(reports("u"))
    worker = start(*words).await_ready()
    wait_for(lambda: worker.metric("events_total", outcome="cluster"))
    assert worker.metric("suspects_total") and not topics.read("rejected")


def test_a_password_in_a_variable_is_not_cut(crashmill):
    for text in ("sasl.password=a;hunter2== no.such=1", "sasl.password=a hunter.2=b\nno.such=1"):
        command = ("send", "--brokers", "127.0.0.1:1", "-")
        said = crashmill.run(*command, env={"CRASHMILL_X": text}, status=2).stderr
        assert "no.such" in said and "hunter" not in said
