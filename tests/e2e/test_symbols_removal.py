"""`symbols remove` and `symbols prune`, beside a worker."""

import subprocess
import time

import pytest
from support import ENVIRONMENT, wait_for
from test_fleet import add_builds, crash_in, culprits, id_of
from test_sentry_uploads import ELF, build, files_in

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
