"""Many builds: mappings beyond memory, downloads, the log of changes, and what Redis spares."""

import json
import time

import oracle
import pytest
from services import Service, WebServer
from support import breakpad, event, functions_of, json_lines, wait_for


def id_of(number):
    return f"{number + 1:032x}0"


def add_builds(crashmill, numbers):
    folder = crashmill.folder / f"builds-{numbers[0]}"
    folder.mkdir()
    for number in numbers:
        (folder / f"{number}.sym").write_text(breakpad(id_of(number), [f"draw_{number}", "main"]))
    return crashmill.add(folder)


def crash_in(number, name="c"):
    crash = event(["app!0x1010", "app!0x1110"], {"app": id_of(number)}, id=f"{name}{number}")
    return json.dumps(crash)


def culprits(topics):
    return sorted(functions_of(json.loads(each.value()))[0] for each in topics.read("grouped"))


@pytest.fixture
def web(crashmill, started):
    return started(WebServer(crashmill.store))


@pytest.mark.parametrize("folder", ["/var/tmp", "/dev/shm", "/proc"])
def test_mappings_beyond_memory_give_the_same_results(crashmill, folder):
    files = oracle.real_debug_files()
    crashmill.add(*files.values())
    ids = {name: oracle.build_id(path) for name, path in files.items()}
    bases = {name: oracle.load_base(path) for name, path in files.items()}
    frames = [
        f"{name}!{address - bases[name]:#x}"
        for name, path in files.items()
        for address in oracle.random_addresses(path, 600)
    ]
    events = [event(frames[first::300], ids) for first in range(300)]
    words = ["symbolicate", "--store", crashmill.store, "--json", "--cache-memory", 0, "-"]
    done = crashmill.run(*words, stdin=json_lines(events), env={"TMPDIR": folder})
    assert done.stdout.splitlines() == crashmill.result_bytes(events)
    assert ("set TMPDIR to a local disk" in done.stderr) == (folder != "/var/tmp")


@pytest.mark.parametrize(("disk", "opens"), [(100, 5), (0, 10)])
def test_a_spilled_mapping_is_not_opened_again(crashmill, topics, start_worker, disk, opens):
    for number in range(5):
        crashmill.add_text(breakpad(id_of(number), [f"{n}_{'x' * 2000}" for n in range(400)]))
    worker = start_worker("--cache-memory", 1, "--cache-disk", disk, env={"TMPDIR": "/var/tmp"})
    for turn in range(2):
        frames = [f"app!{0x1010 + turn + n * 0x100:#x}" for n in range(0, 400, 10)]
        topics.produce([json.dumps(event(frames, {"app": id_of(n)})) for n in range(5)])
        worker.await_events(5 + 5 * turn)
    assert worker.metric("mapping_opens_total") == opens
    assert (worker.metric("mapping_disk_bytes") > 0) == (disk > 0)


@pytest.mark.parametrize("mode", [[], ["--exactly-once"]], ids=["plain", "exactly-once"])
def test_a_slow_download_holds_up_only_its_own_crashes(crashmill, topics, start_worker, web, mode):
    add_builds(crashmill, range(4))
    slow = [f"/{each.relative_to(crashmill.store)}" for each in crashmill.store.glob("blobs/*/*")]
    web.delays |= dict.fromkeys(slow, 60)
    add_builds(crashmill, [4])
    topics.create("raw", 1)
    others = 9000  # More than a worker holds at once.
    topics.produce([*map(crash_in, range(4)), *(crash_in(4, f"{n}-") for n in range(others))])
    worker = start_worker("--store", web.url, "--threads", 1, "--store-cache-size", 0, *mode)
    wait_for(lambda: worker.metric("events_total", outcome="cluster") == others)
    assert set(web.requests) >= set(slow), "all have begun, and the slow ones still run"
    web.ended.set()
    wait_for(lambda: worker.metric("events_total", outcome="cluster") == others + 4)
    assert culprits(topics)[:5] == [f"draw_{number}" for number in range(5)]
    assert not topics.read("unsymbolicated")


def test_a_slow_mapping_that_fits_nowhere_is_used(crashmill, topics, start_worker, web):
    add_builds(crashmill, [0])
    web.usual_delay = 0.15
    topics.produce([crash_in(0)])
    words = ["--store-cache-size", 0, "--cache-memory", 0, "--cache-disk", 0]
    start_worker("--store", web.url, *words).await_events(1)
    assert culprits(topics) == ["draw_0"]


def test_waiting_costs_the_store_little(crashmill, topics, start_worker, web, started):
    add_builds(crashmill, [1000])
    worker = start_worker("--store", web.url, "--store-cache-size", 0)
    topics.produce([crash_in(number) for number in range(200)])
    worker.await_events(200)
    command = [crashmill.program, "reprocess", "--watch", *topics.flags, "--store", web.url]
    command += ["--group", topics.prefix, "--store-cache-size", 0]
    watcher = started(Service(command, crashmill.folder / "watch.log"))
    wait_for(lambda: "200 of the crashes that were run" in watcher.log.read_text())
    web.requests.clear()
    wait_for(lambda: web.requests[-2:] == ["/changes"] * 2)
    web.requests.clear()
    began = time.monotonic()
    time.sleep(4)
    assert len(web.requests) <= 2 * (time.monotonic() - began)

    add_builds(crashmill, [7])
    wait_for(lambda: culprits(topics) == ["draw_7"])
    wait_for(lambda: "published 1 new results; 0 of the crashes" in watcher.log.read_text())
    topics.produce([crash_in(7, "late")])
    wait_for(lambda: culprits(topics) == ["draw_7"] * 2)
    assert len(topics.read("unsymbolicated")) == 200


def test_a_new_worker_needs_no_mapping_that_redis_can_spare(
    crashmill, topics, start_worker, web, redis
):
    add_builds(crashmill, range(30))
    words = ["--store", web.url, "--store-cache-size", 0, "--redis", redis.address]
    topics.produce([crash_in(number) for number in range(30)])
    start_worker(*words).await_events(30).stop()
    crashmill.add_text(
        breakpad(id_of(3), ["better", "main"])
        + "INLINE_ORIGIN 0 a\nFUNC 9000 10 0 b\nINLINE 0 1 0 0 9000 10\n9000 10 1 0\n"
    )
    web.requests.clear()
    crashes = [
        event(["app!0x1010", "app!0x1110", "app!0x1110"], {"app": id_of(n)}, id=f"top{n}")
        for n in range(30)
    ]
    topics.produce(map(json.dumps, crashes))
    worker = start_worker(*words).await_events(30)
    assert worker.metric("mapping_opens_total") == 1
    assert {path for path in web.requests if path.startswith("/ids")} == {f"/ids/00/{id_of(3)}"}
    assert culprits(topics).count("better") == 1 and culprits(topics).count("draw_4") == 2
