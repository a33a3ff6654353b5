"""A store in a folder that comes and goes, and the reports that it holds."""

import datetime
import json
import os

import pytest
from services import WebServer, preloading
from stored_reports import path_of, stored_report
from support import ENVIRONMENT, breakpad, event, json_lines, schema, wait_for

APP = "a1" * 20
CRASH = event(["app!0x1010"], {"app": APP})


def test_a_stored_report_through_an_outage_and_past_its_retention(crashmill, topics, start_worker):
    def send(days_ago):
        report = json_lines([CRASH | {"id": str(days_ago), "unused": os.urandom(20_000).hex()}])
        crashmill.run("send", *topics.flags, "--store", crashmill.store, "-", stdin=report)
        today = max((crashmill.store / "report-days").iterdir())
        day = datetime.date.fromisoformat(today.name) - datetime.timedelta(days_ago)
        today.rename(today.with_name(str(day)))
        return report.strip()

    def error_of(wrapper):
        return crashmill.result(wrapper, status=1)["error"]

    topics.create("raw", partitions=1, config={"max.message.bytes": "20000"})
    sent = [send(9), send(5)]
    old, young = wrappers = [json.loads(each.value()) for each in topics.read("raw")]

    share = crashmill.store.rename(crashmill.folder / "share")
    crashmill.store.mkdir()
    assert error_of(old)["code"] == "unavailable"
    crashmill.store.rmdir()
    share.rename(crashmill.store)
    schema("report").validate(old)
    assert [stored_report(crashmill.store, each["ref"]).strip() for each in wrappers] == sent

    worker = start_worker("--report-retention", 7)
    wait_for(lambda: "removed 1 stored report" in worker.log.read_text())
    assert list(crashmill.store.glob("reports/*/*")) == [crashmill.store / path_of(young["ref"])]
    error = error_of(old)
    assert error["code"] == "not_found" and "--report-retention" in error["message"]
    assert old["ref"][-64:] not in error["message"] + worker.log.read_text()


def test_a_worker_downloads_nothing_into_an_empty_mount_point(
    crashmill, topics, start_worker, started, tmp_path
):
    crashmill.add_text(breakpad("b2" * 20, ["main"]))
    web = started(WebServer(tmp_path / "web"))
    web.put(f"app/{'A1' * 16}0/app.sym", breakpad(APP, ["main"]))
    worker = start_worker("--source", f"breakpad={web.url}").await_ready()
    crashmill.store.rename(tmp_path / "share")
    crashmill.store.mkdir()
    topics.produce(json_lines([CRASH]).splitlines())
    worker.await_events(1).stop()
    assert not list(crashmill.store.iterdir())
    assert json.loads(topics.results()[0])["images"][0]["symbols"] == "unavailable"


def test_a_download_or_an_upload_can_insist_on_its_store(crashmill, started, tmp_path):
    web = started(WebServer(tmp_path / "web"))
    web.put(f"app/{'A1' * 16}0/app.sym", breakpad(APP, ["main"]))
    crashmill.store.mkdir()
    fetch = ["fetch", APP, "--name", "app", "--source", f"breakpad={web.url}"]
    for words in (fetch, ["add", tmp_path / "web"]):
        (line,) = crashmill.json(
            "symbols", *words, "--store", crashmill.store, "--existing-store", status=1
        )
        assert line["error"]["code"] == "unavailable" and "mounted" in line["error"]["message"]
    assert not list(crashmill.store.iterdir())


@pytest.mark.parametrize("synced", ["*/.new-*", "*/ids/b2", "*/ids"])
def test_a_sync_that_fails_fails_the_write(crashmill, tmp_path, synced):
    crashmill.add_text(breakpad(APP, ["main"]))
    (tmp_path / "new.sym").write_text(breakpad("b2" * 20, ["main"]))
    (tmp_path / "failing").write_text(synced)
    variables = preloading("failing_sync", tmp_path) | {
        "FAILING_SYNC": tmp_path / "failing",
        "ASAN_OPTIONS": ENVIRONMENT["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
    }
    (line,) = crashmill.add("new.sym", status=1, env=variables)
    assert "Input/output error" in line["error"]["message"]


def test_a_broken_reference_does_not_show_its_key(crashmill):
    line = f'{{"schema":"crashmill.report/1","ref":"reports/00/{"0" * 32}:1:{"ab" * 32}\\q"}}'
    error = crashmill.result(line.encode(), status=1)["error"]
    assert error["code"] == "malformed" and "abab" not in error["message"]
