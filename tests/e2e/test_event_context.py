"""What an event says beside its stack: fingerprints, breadcrumbs, causes and `in_app`."""

import gzip
import json
import random
import time
import uuid

import pytest
from counting import Groups, stamp
from running import Run
from services import http_get
from serving import FORM, form
from test_dumps import plain
from webhooks import Hook


def sentry(names="main load", **fields):
    frames = [{"function": name, "in_app": "lib" not in name} for name in names.split()]
    exception = {"type": "Error", "value": "no", "stacktrace": {"frames": frames}}
    event = {"event_id": uuid.uuid4().hex, "platform": "python", "level": "fatal"}
    return event | {"exception": {"values": [exception]}} | fields


def test_a_fingerprint_decides_the_family(crashmill, started):
    def family(names, *parts):
        return crashmill.result(sentry(names, fingerprint=parts))["family_id"]

    default = "{{default}}"
    assert family("main load", default) == family("main load") != family("main load", "db")
    assert family("main load", "db") == family("main save", "db") != family("main save", "d", "b")
    assert family("main load", default, "a") == family("main timer load", "{{ default }}", "a")
    assert family("main load", default, "a") != family("main save", default, "a")

    groups, hook = Groups(crashmill), started(Hook())
    for release in "12":  # With no fingerprint, these would pass for one bug that moved.
        groups.ingest(
            [crashmill.result(sentry(fingerprint=[release], release=release))], *hook.flags
        )
    assert len(groups.top("--by", "family")) == len(hook.alerts) == 2


def test_a_fingerprint_parts_errors_that_have_no_stack(crashmill):
    def place(*parts):
        event = sentry(fingerprint=parts, exception=[{"type": "ValueError"}])
        return crashmill.result(event)["unresolved_id"]

    assert place("db") == place("db") != place("net") != place() == place("{{ default }}")


def test_a_source_root_in_a_home_folder_gives_links(crashmill, started):
    event = sentry(release="1")
    event["exception"]["values"][0]["stacktrace"]["frames"][1] |= {
        "abs_path": "/home/ci/viewer/x.py",
        "lineno": 4,
    }
    groups, result = Groups(crashmill), crashmill.result(event)
    groups.ingest([result | {"project": "p"}])
    settings = [
        "--source-root",
        "/home/ci/viewer",
        "--source-url",
        "https://git.test/{file}#{line}",
    ]
    groups.run("set", "--project", "p", *settings)
    started(groups.serve())
    assert "https://git.test/x.py#4" in http_get(f"{groups.url}/family?id={result['family_id']}")[1]


def test_the_culprit_is_in_the_app(crashmill):
    assert crashmill.result(sentry("main load lib_get lib_send"))["culprit"]["function"] == "load"
    assert (
        crashmill.result(sentry("lib_a lib_b lib_c lib_d lib_e lib_f lib_run lib_send"))["culprit"][
            "function"
        ]
        == "lib_send"
    )


def test_causes_and_abort_texts_are_in_the_message(crashmill):
    chained = sentry()
    chained["exception"]["values"].insert(0, {"type": "OSError", "value": "ann@example.com"})
    first, cause = crashmill.result(chained)["message"].splitlines()
    assert first == "no" and cause.startswith("Caused by OSError: ") and "ann@" not in cause
    tombstone = sentry(message="bad fd")
    tombstone["exception"]["values"][0] |= {"value": "Abort", "mechanism": {"type": "Tombstone"}}
    assert crashmill.result(tombstone)["message"] == "bad fd"


def test_the_last_breadcrumbs_are_kept_and_masked(crashmill):
    crumbs = [{"timestamp": 1796117400.5, "message": f"step {n}"} for n in range(150)]
    crumbs.append({"category": "auth", "level": "error", "message": "for ann@example.com"})
    crumbs.append(
        {"type": "http", "data": {"method": "GET", "url": "/a?sid=1", "status_code": 404}}
    )
    own = {"threads": [{"frames": [{"function": "main"}]}], "breadcrumbs": crumbs}
    for report in own, sentry(breadcrumbs={"values": crumbs}):
        kept = crashmill.result(report)["breadcrumbs"]
        assert len(kept) == 100 and "ann@" not in json.dumps(kept)
        assert kept[0] == {"timestamp": "2026-12-01T09:30:00Z", "message": "step 52"}
        assert kept[-1] == {"category": "http", "message": "GET /a 404"}


def packed(value):
    """MessagePack, for small maps of short texts."""
    if isinstance(value, str):
        return b"\xd9" + bytes([len(value)]) + value.encode()
    return bytes([0x80 + len(value)]) + b"".join(packed(k) + packed(v) for k, v in value.items())


def crumb(second):
    return {"timestamp": f"2026-12-01T09:30:0{second}Z", "message": f"at {second}"}


EVENT = {"release": "2.0", "environment": "beta", "tags": {"mode": "vr"}}
PIECES = json.dumps(EVENT | {"breadcrumbs": [crumb(1), crumb(2), crumb(3)]})
UPLOADS = {
    "sentry-native": form(
        {},
        {
            "__sentry-event": packed(EVENT),
            "__sentry-breadcrumb1": packed(crumb(3)),
            "__sentry-breadcrumb2": packed(crumb(1)) + packed(crumb(2)),
            "upload_file_minidump": bytes(plain()),
        },
    ),
    "electron, with odd values and a compressed dump": form(
        {"sentry__1": PIECES[:-1] + ',"extra":["\\ud83d","\\u0000",18446744073709551616]}'},
        {"upload_file_minidump": gzip.compress(bytes(plain()))},
    ),
    "electron": form(
        {"sentry__2": PIECES[50:], "sentry__1": PIECES[:50]},
        {"upload_file_minidump": bytes(plain())},
    ),
}


@pytest.mark.parametrize("client", UPLOADS)
def test_the_event_beside_a_crashpad_upload(crashmill, started, client):
    run = started(Run(crashmill))
    id = run.request("POST", f"/api/7/minidump/?sentry_key={run.key}", UPLOADS[client], FORM).id
    run.await_totals(0, 1)
    result = run.api(f"crash?id={id}")["result"]
    assert result["release"] == "2.0" and result["breadcrumbs"] == [crumb(1), crumb(2), crumb(3)]
    assert result["tags"].items() >= {"environment": "beta", "mode": "vr"}.items()


def test_the_page_names_the_step_that_was_planted(crashmill, started, browser):
    pick, now = random.Random(19), time.time()

    def trail(planted):
        noise = [
            "frame {} took {} ms",
            "GET /tiles/{}/{}",
            "gc freed {} of {}",
            "scrolled to {},{}",
        ]
        texts = [pick.choice(noise).format(pick.randrange(999), pick.random()) for _ in range(60)]
        if planted:
            texts.insert(pick.randrange(40, 60), f"opened font {pick.randrange(9999)}")
        return [{"category": "app", "message": text} for text in texts]

    events = [sentry("main load", breadcrumbs=trail(n % 5)) for n in range(50)]
    events += [sentry("main save", breadcrumbs=trail(n == 0)) for n in range(50)]
    log = [
        (-200, "net", "retry 1"),
        (-199, "net", "retry 2"),
        (-198, "ui", "<b>tap"),
        (-1, "net", "gone"),
    ]
    crumbs = [{"timestamp": stamp(now + at), "category": c, "message": m} for at, c, m in log]
    events.append(sentry("main other", event_id="e" * 32, timestamp=stamp(now), breadcrumbs=crumbs))
    groups, results = Groups(crashmill), crashmill.results(events)
    groups.ingest(results[:50])
    started(groups.serve())
    browser.open(f"{groups.url}/family?id={results[0]['family_id']}")
    assert browser.texts(".before td")[:2] == ["app: opened font #", "80%"], "also with no others"
    groups.ingest(results[50:])
    browser.open(f"{groups.url}/family?id={results[0]['family_id']}")
    assert browser.texts(".before td") == ["app: opened font #", "80%", "2.0%"]

    browser.open(f"{groups.url}/crash?id={'e' * 32}")
    assert browser.texts(".step") == ["retry 2", "<b>tap", "gone"]
    assert browser.texts(".repeats, .silence") == ["2 like this", "Nothing for 3 minutes"]
    browser.follow("#breadcrumbs td a")
    assert browser.texts(".step") == ["retry 2", "gone"]
