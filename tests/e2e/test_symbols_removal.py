"""`symbols remove` and `symbols prune`, beside a worker."""

import contextlib
import json
import os
import subprocess
import time

import pytest
from services import Service
from serving import TOKEN, Server
from support import ENVIRONMENT, breakpad, functions_of, wait_for
from test_fleet import add_builds, crash_in, culprits, id_of
from test_sentry_uploads import ELF, SOURCE, build, files_in, sentry_cli

DAY = 86400


def prune(crashmill, *words, **options):
    return crashmill.run("symbols", "prune", "--store", crashmill.store, *words, **options)


def ids(entries):
    return sorted(int(each["debug_id"].replace("-", "")[:32], 16) - 1 for each in entries)


def note_use(crashmill, days_ago, *numbers):
    (crashmill.store / "used").mkdir(exist_ok=True)
    path = crashmill.store / f"used/{int(time.time()) - days_ago * DAY:012}-0"
    path.write_text("".join(f"{id_of(number)}\n" for number in numbers))


def age_uploads(crashmill):
    for each in files_in(crashmill.store, "uploaded"):
        each.write_text(f"{int(time.time()) - 200 * DAY}\n")


def test_prune_keeps_what_crashes_and_uploads_had(crashmill, topics, start_worker):
    add_builds(crashmill, range(6))
    age_uploads(crashmill)
    assert "no worker has written" in prune(crashmill, status=1).stderr
    worker = start_worker()
    topics.produce([crash_in(0)])
    wait_for(lambda: files_in(crashmill.store, "used"))
    assert "only since" in prune(crashmill, status=1).stderr
    note_use(crashmill, 150, 3)
    note_use(crashmill, 120, 4)
    note_use(crashmill, 80, 1)
    crashmill.add(crashmill.folder / "builds-0/2.sym")
    before = sorted(files_in(crashmill.store))
    words = ["symbols", "prune", "--store", crashmill.store]
    assert ids(crashmill.json(*words, "--dry-run")) == [3, 4, 5]
    assert sorted(files_in(crashmill.store)) == before

    pruning = subprocess.Popen([crashmill.program, *words], env=ENVIRONMENT)
    wait_for(lambda: ids(crashmill.list(status=None)) == [0, 1, 2])
    note_use(crashmill, 0, 5)  # As a worker does that found it a moment earlier.
    assert pruning.wait() == 0
    assert ids(crashmill.list()) == [0, 1, 2, 5] and len(files_in(crashmill.store, "blobs")) == 4
    assert len(files_in(crashmill.store, "used")) == 4
    topics.produce([crash_in(number, "later") for number in (1, 3)])
    worker.await_events(3)
    assert culprits(topics) == ["draw_0", "draw_1"]
    (failed,) = topics.read("unsymbolicated")
    assert b'"symbols":"missing"' in failed.value()


def test_remove_takes_all_of_an_image_and_it_can_come_back(crashmill, tmp_path):
    build(tmp_path, ELF)
    library, _ = crashmill.add("--sources", tmp_path / "draw.so")
    add_builds(crashmill, [0])
    note_use(crashmill, 20, 0)
    remove = ["symbols", "remove", "--store", crashmill.store]
    assert "--force" in crashmill.run(*remove, library["code_id"], id_of(0), status=1).stderr
    assert "no symbols for" in crashmill.run(*remove, id_of(9), status=1).stderr
    assert len(crashmill.list()) == 2
    assert (
        "removed 2 images" in crashmill.run(*remove, "--force", library["code_id"], id_of(0)).stderr
    )
    assert not any(
        files_in(crashmill.store, each) for each in ("ids", "blobs", "sources", "uploaded")
    )
    assert [each["change"] for each in crashmill.add(tmp_path / "draw.so")] == ["added"]


@pytest.mark.parametrize("damage", ["crashmill-store", "ids/00/" + id_of(1)])
def test_nothing_is_pruned_from_a_store_in_doubt(crashmill, damage):
    add_builds(crashmill, range(2))
    age_uploads(crashmill)
    note_use(crashmill, 120, 9)
    note_use(crashmill, 0, 9)
    (crashmill.store / damage).write_text("nonsense")
    assert damage in prune(crashmill, status=1).stderr
    assert len(files_in(crashmill.store, "blobs")) == 2


def start_pruning(crashmill, started):
    command = [crashmill.program, "symbols", "prune", "--store", crashmill.store]
    return started(Service(command, crashmill.folder / "prune.log"))


def test_the_next_prune_finishes_one_that_was_killed_and_takes_replaced_files(crashmill, started):
    add_builds(crashmill, range(3))
    better = "INLINE_ORIGIN 0 a\nFUNC 9000 10 0 b\nINLINE 0 1 0 0 9000 10\n9000 10 1 0\n"
    (added,) = crashmill.add_text(breakpad(id_of(0), ["better"]) + better)
    assert added["change"] == "replaced" and len(files_in(crashmill.store, "blobs")) == 4
    age_uploads(crashmill)
    note_use(crashmill, 120, 9)
    note_use(crashmill, 1, 0)
    pruning = start_pruning(crashmill, started)
    wait_for(lambda: ids(crashmill.list(status=None)) == [0])
    pruning.kill()
    note_use(crashmill, 0, 1)
    prune(crashmill)
    assert ids(crashmill.list()) == [0, 1] and not files_in(crashmill.store, "retired")
    assert len(files_in(crashmill.store, "blobs")) == 2
    results = crashmill.results([json.loads(crash_in(number)) for number in (0, 1)])
    assert [functions_of(each)[0] for each in results] == ["better", "draw_1"]


def test_an_upload_while_the_files_are_deleted_keeps_its_mapping(crashmill, started):
    add_builds(crashmill, [0])
    age_uploads(crashmill)
    note_use(crashmill, 120, 9)
    note_use(crashmill, 0, 9)
    (blob,) = files_in(crashmill.store, "blobs")
    content = blob.read_bytes()
    blob.unlink()
    os.mkfifo(blob)  # It holds `prune` up after that has listed the store.
    pruning = start_pruning(crashmill, started)

    def open_once_it_is_read():
        with contextlib.suppress(OSError):
            return open(os.open(blob, os.O_WRONLY | os.O_NONBLOCK), "wb")

    with wait_for(open_once_it_is_read) as pipe:
        assert crashmill.add(crashmill.folder / "builds-0")[0]["change"] == "added"
        pipe.write(content)
    assert pruning.process.wait() == 0
    assert functions_of(crashmill.result(json.loads(crash_in(0))))[0] == "draw_0"


def test_a_removed_image_comes_back_with_its_source_and_its_waiting_crashes(
    crashmill, topics, start_worker, started, tmp_path
):
    build(tmp_path, ELF)
    server = started(Server(crashmill, "--upload-token", TOKEN))
    upload = [server.url, "debug-files", "upload", "--include-sources", tmp_path / "draw.so"]
    assert sentry_cli(*upload)[0] == 0
    (library,) = crashmill.list()
    topics.produce([crash_in(0)])
    start_worker().await_events(1)
    command = [crashmill.program, "reprocess", "--watch", *topics.flags, "--store", crashmill.store]
    watcher = started(Service([*command, "--group", topics.prefix], tmp_path / "watch.log"))
    wait_for(lambda: "1 of the crashes that were run" in watcher.log.read_text())
    add_builds(crashmill, [0])
    wait_for(lambda: culprits(topics) == ["draw_0"])

    remove = ["symbols", "remove", "--store", crashmill.store, "--force"]
    crashmill.run(*remove, library["code_id"], id_of(0))
    assert not files_in(crashmill.store, "sources")
    topics.produce([crash_in(0, "later")])
    wait_for(lambda: len(topics.read("unsymbolicated")) == 2)
    assert sentry_cli(*upload)[0] == 0
    assert [each.read_text() for each in files_in(crashmill.store, "sources")] == [SOURCE]
    crashmill.add(crashmill.folder / "builds-0")
    wait_for(lambda: culprits(topics) == ["draw_0"] * 2)
