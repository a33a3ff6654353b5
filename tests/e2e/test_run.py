"""`crashmill run`, and the commands for its folder."""

import concurrent.futures
import contextlib
import html
import json
import os
import pty
import random
import re
import shutil
import signal
import sqlite3
import stat
import subprocess
import time

import pytest
from counting import DAY, Groups, stamp
from running import Run, families_of, numbered, with_arrival
from services import http_get, with_mishaps
from serving import APP_SYMBOLS
from support import ENVIRONMENT, ROOT, breakpad, event, wait_for

OTHER_ID = "b2" * 16 + "0"


@pytest.fixture
def start(crashmill, started):
    crashmill.store = crashmill.folder / "data/store"
    return lambda *words, **options: started(Run(crashmill, *words, **options))


@pytest.fixture
def run(crashmill, start):
    crashmill.add_text(APP_SYMBOLS)
    return start()


def padded(number, **fields):
    return numbered(number, unused=random.Random(number).randbytes(200_000).hex(), **fields)


def test_the_logged_steps_work_when_pasted_and_hold_no_secret(crashmill, start, tmp_path):
    run = start()
    wait_for(lambda: "See the crashes" in run.log.read_text())
    page = html.unescape(http_get(run.page_url)[1])
    assert sorted(run.secrets) == ["CLIENT_KEY", "UPLOAD_TOKEN", "USER_KEY", "WRITE_TOKEN"]
    assert not any(each in page + run.log.read_text() for each in run.secrets.values())
    for name, mode in {
        "": 0o700,
        "secrets.env": 0o600,
        "queue.db": 0o600,
        "queue.db-wal": 0o600,
    }.items():
        assert stat.S_IMODE((run.folder / name).stat().st_mode) == mode, name
    load, dsn, upload, curl, address = re.findall("^  (.*)", run.log.read_text(), re.M)
    assert all(each in page for each in (load, dsn, upload, curl)) and address == run.page_url
    assert run.request("POST", "/v1/crashes", json.dumps(numbered(1))).status == 403

    run.send([numbered(1), event(["other+0x1010", "other+0x1110"], {"other": OTHER_ID})])
    run.await_totals(0, failed=2)
    (tmp_path / "build").mkdir()
    (tmp_path / "build/app.sym").write_text(APP_SYMBOLS)
    variables = ENVIRONMENT | {"PATH": f"{crashmill.program.parent}:{os.environ['PATH']}"}
    script = f"{load}\n{upload}\n{curl} --fail"
    subprocess.run(["sh", "-ec", script], cwd=tmp_path / "build", env=variables, check=True)
    run.await_totals(2, failed=1)
    assert run.families() == {"draw": (1, 1), "hello": (1, 0)}
    crashmill.add_text(breakpad(OTHER_ID, ["late", "main"], name="other"))
    run.await_totals(3)
    log = wait_for(
        lambda: re.findall(r"published 1 new results; (\d+) of", run.log.read_text())[1:]
    )
    assert set(log) == {"0"}  # The first upload did not run the other image's crash.


def test_a_terminal_gets_the_secrets(crashmill):
    ours, theirs = pty.openpty()
    command = [crashmill.program, "run", "--data", "a b", "--listen", ":0", "--page-listen", ":0"]
    process = subprocess.Popen(command, stdout=theirs, cwd=crashmill.folder, env=ENVIRONMENT)
    shown = b""
    while b"See the crashes" not in shown:
        shown += os.read(ours, 4096)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
    secrets = dict(re.findall(r"_(\w+)=(.*)", (crashmill.folder / "a b/secrets.env").read_text()))
    assert re.search(rf"http://{secrets['CLIENT_KEY']}@127.0.0.1:[1-9]\d+/1", shown.decode())
    assert secrets["UPLOAD_TOKEN"] in shown.decode() and secrets["USER_KEY"] not in shown.decode()
    os.close(ours)
    os.close(theirs)


def test_secrets_last_and_a_second_run_is_refused(crashmill, run):
    words = ["run", "--data", run.folder, "--listen", ":0", "--page-listen", ":0"]
    assert "in use by another" in crashmill.run(*words, status=1).stderr
    run.send([numbered(1)])
    run.stop()
    file, secrets = run.folder / "secrets.env", run.secrets
    saved = file.read_text()
    file.write_text(saved + "CRASHMILL_USERKEY=hunter2\n")
    refusal = crashmill.run(*words, status=2).stderr
    assert "secrets.env:5: expected NAME=value" in refusal and "hunter2" not in refusal
    edited = re.sub(r"(.*)=(.*)", r"export \1 = '\2'  # ours", saved)
    file.write_text(edited, encoding="utf-16", newline="\r\n")
    forgotten = Groups(crashmill, "data/groups.db").run("forget", "--user", "u1")
    assert "removed 1 kept report" in forgotten.stderr
    file.write_text(re.sub(".*CLIENT_KEY.*", "", saved))
    run.start()
    assert {name for name in secrets if secrets[name] != run.secrets[name]} == {"CLIENT_KEY"}


def test_both_queues_give_the_same_bytes(crashmill, start, topics, start_worker):
    crashmill.add_text(APP_SYMBOLS)
    events = [numbered(1), numbered(3, message="é\0"), event(["x+0x1"], {"x": OTHER_ID}, id="x")]
    bodies = [with_arrival(json.dumps(each).encode()) for each in events]
    local = start("--user-key", "k").results_of(bodies)
    topics.produce(bodies)
    start_worker("--user-key", "k").await_events(3).stop()
    assert sorted(local) == sorted(topics.results())


def test_no_acknowledged_report_is_lost_to_kills_or_a_full_disk(crashmill, start, tmp_path):
    crashmill.add_text(APP_SYMBOLS)
    run, count = start(env=with_mishaps(tmp_path)), 3000
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        for first in range(0, count, 500):
            batches = [list(map(numbered, range(n, n + 20))) for n in range(first, first + 500, 20)]
            sending = [pool.submit(run.send_until_taken, each) for each in batches]
            sending[10].result()
            if first == 1000:
                (tmp_path / "full").touch()
                reply = run.post(json.dumps(numbered(0)))
                assert reply.status == 503 and "disk is full" in reply.message
                assert http_get(run.url + "/readyz")[0] == 503
                time.sleep(1)
                (tmp_path / "full").unlink()
            elif first == 2000:
                os.kill(wait_for(run.children)[0], signal.SIGKILL)
            else:
                run.die()
                run.start()
            concurrent.futures.wait(sending)
    run.await_totals(count)
    assert run.families() == families_of(range(count))
    wait_for(lambda: not run.ask("SELECT 1 FROM results"))


@pytest.mark.parametrize("user", ["abort", "hang", "abort later", "hang later"])
def test_poison_is_set_aside_and_the_intake_goes_on(crashmill, start, tmp_path, user):
    """Those that strike later do so when their symbols arrive."""
    run = start("--hang-timeout", 1, env=with_mishaps(tmp_path))
    run.send([numbered(0), numbered(1, user=user), numbered(2)])
    was_counted = user.endswith("later")
    run.await_totals(0, failed=2 + was_counted)
    (tmp_path / "later").touch()
    run.upload(APP_SYMBOLS)
    run.send([numbered(3)])
    run.await_totals(3, failed=was_counted)
    (listed,) = run.kept()["latest_rejected"]
    assert (listed["key"], listed["code"]) == ("p/c1", "poison")
    assert ("hangs" if "hang" in user else "Aborted") in run.data("status").stdout.decode()
    assert json.loads(run.data("get", "p/c1").stdout) == numbered(1, user=user)
    if user == "abort later":
        (tmp_path / "later").unlink()
        run.data("rerun", "--rejected")
        run.await_totals(4)


def test_the_oldest_handled_reports_make_room_and_waiting_ones_stay(crashmill, start):
    run = start("--data-size", 64)
    taken = 0
    while (reply := run.post(json.dumps(padded(taken)))).status == 200:
        taken += 1
    assert reply.status == 503 and "--data-size, 64 MiB" in reply.message and taken > 40
    crashmill.add_text(APP_SYMBOLS)
    run.await_totals(taken)
    for number in range(taken, 2 * taken):
        run.send_until_taken([padded(number)])
    run.await_totals(2 * taken)
    assert run.families() == families_of(range(2 * taken))
    assert "is not kept" in run.data("get", "p/c0", status=1).stderr
    run.data("get", f"p/c{2 * taken - 1}")
    assert sum(each.stat().st_size for each in run.folder.rglob("*")) < 65 << 20


def test_retention_reaches_the_kept_reports(run, start):
    run.send([numbered(1), numbered(2)])
    run.await_totals(2)
    run.stop()
    with contextlib.closing(sqlite3.connect(run.folder / "queue.db")) as db, db:
        db.execute("UPDATE reports SET time = time - ? WHERE key = ?", (8000 * DAY, b"p/c1"))
    run = start("--retention", 7)
    wait_for(lambda: run.ask("SELECT key FROM reports") == [(b"p/c2",)])


def test_changed_rules_apply_to_the_kept_reports(run, start, tmp_path):
    run.send(map(numbered, range(9)))
    run.await_totals(9)
    run.stop()
    (tmp_path / "rules").write_text("helper draw\n")
    run = start("--rules", tmp_path / "rules")
    assert run.families() == families_of(range(9))
    assert "handle 9 reports again" in run.data("rerun").stderr
    wait_for(
        lambda: sum(
            row["count"]
            for row in run.api("groups?fold=family")["families"]
            if row["culprit"]["function"] == "main"
        )
        == 9
    )


def test_forgetting_reaches_handled_waiting_and_unhandled_reports(crashmill, run):
    def theirs(number, **fields):
        return numbered(number, user="ada@example.org", id=f"hers{number}") | fields

    run.send([numbered(0), theirs(1), theirs(2, images=[{"name": "app", "id": OTHER_ID}])])
    run.await_totals(2, failed=1)
    (child,) = run.children()
    wait_for(lambda: not run.ask("SELECT 1 FROM results"))
    os.kill(child, signal.SIGSTOP)
    run.send([theirs(3), numbered(4)])
    said = Groups(crashmill, "data/groups.db").run("forget", "--user", "ada@example.org").stderr
    os.kill(child, signal.SIGCONT)
    assert "removed 3 kept reports" in said and "removed 2 crashes" in said
    assert not [each for each in run.folder.glob("*.db*") if b"hers" in each.read_bytes()]
    run.data("rerun")
    wait_for(lambda: run.kept()["handled"] == 2)
    run.await_totals(2)


def manual_block(heading):
    text = (ROOT / "docs/run.md").read_text().split(f"## {heading}\n")[1]
    return re.search("```sh\n(.*?)```", text, re.S)[1]


def test_the_manuals_backup_restores(run, start, tmp_path):
    run.send(
        [*map(numbered, range(6)), event(["other+0x1010", "other+0x1110"], {"other": OTHER_ID})]
    )
    run.await_totals(6, failed=1)
    subprocess.run(["sh", "-ec", manual_block("Backup and restore")], cwd=tmp_path, check=True)
    run.stop()
    shutil.rmtree(run.folder)
    shutil.copytree(tmp_path / "backup", run.folder)
    restored = start()
    restored.upload(breakpad(OTHER_ID, ["late", "main"], name="other"))
    restored.send([numbered(7, user="u1")])
    restored.await_totals(8)
    assert restored.secrets == run.secrets
    assert restored.families() == {"draw": (5, 4), "main": (2, 2), "late": (1, 0)}


def test_growing_to_kafka_keeps_the_store_the_counts_and_what_waits(
    crashmill, run, topics, start_worker
):
    run.send(
        [
            numbered(1),
            event(
                ["other+0x1010", "other+0x1110"], {"other": OTHER_ID}, timestamp=stamp(time.time())
            ),
        ]
    )
    run.await_totals(1, failed=1)
    wait_for(lambda: not run.ask("SELECT 1 FROM results"))
    os.kill(run.children()[0], signal.SIGSTOP)
    run.send([numbered(2, user="u1"), numbered(3, unused="x" * 2_000_000)])
    assert "in use" in run.data("send", *topics.flags, status=1).stderr
    run.die()
    assert "sent 3 reports" in run.data("send", *topics.flags).stderr
    assert "sent 0 reports" in run.data("send", *topics.flags).stderr
    crashmill.add_text(breakpad(OTHER_ID, ["late", "main"], name="other"))
    start_worker("--user-key", run.secrets["USER_KEY"]).await_events(3).stop()
    groups = Groups(crashmill, "data/groups.db")
    groups.run("ingest", *topics.flags, "--exit-when-idle", 0.5)
    counts = {each["signature"][0]: (each["count"], each["users"]) for each in groups.top()}
    assert counts == {"draw": (2, 1), "main": (1, 1), "late": (1, 0)}
