"""Groups that are new, spiking or back, and the webhook."""

import json
import re
import time

import confluent_kafka
import pytest
from counting import DAY, blaming, result, stamp
from support import breakpad, event, wait_for
from webhooks import Hook

ID = "AB" * 16 + "0"


@pytest.fixture
def hook(started):
    return started(Hook())


def release(name, functions, days_ago=0):
    return [result([each, "main"], days_ago * DAY, release=name) for each in functions.split()]


def marked(groups, field):
    return {group["signature"][0]: group[field] for group in groups.top() if group[field]}


def test_new_and_back(groups, hook):
    groups.ingest(release("1.8", "steady fixed", 30), *hook.flags)
    groups.ingest(release("1.9", "steady", 20), *hook.flags)
    assert hook.take() == []
    for _ in range(2):
        groups.ingest(release("1.10", "steady fixed fresh"), *hook.flags)
    assert hook.take() == [("back", "fixed", "1.10"), ("new", "fresh", "1.10")]
    assert marked(groups, "new_in") == {"fresh": "1.10"}
    assert marked(groups, "back_in") == {"fixed": "1.10"}
    # Late crashes of old releases take the marks back, and raise nothing themselves.
    groups.ingest(release("1.9", "fixed fresh rare"), *hook.flags)
    assert (hook.take(), marked(groups, "new_in"), marked(groups, "back_in")) == ([], {}, {})


def test_a_spike_needs_the_count_that_the_flag_gives(groups, hook):
    history = [result("few", 2 * DAY), *(result("leaps") for _ in range(3))]
    groups.ingest([*history, result("few")], *hook.flags, "--spike-count", 3)
    assert hook.take() == [("new", "leaps", None), ("spiking", "leaps", None)]
    assert marked(groups, "spiking") == {"leaps": 1}


STACKS = {
    "one": "check draw paint flush main",
    "two": "check save paint flush main",
    "deep": "a b c d e f g h i j main",
    "freed": "free close paint flush main",
    "callee": "bug check draw paint flush main",
    "caller": "paint flush main",
}


@pytest.mark.parametrize(
    "rules", ["noise check", "noise paint", "depth 3", "depth 12", "keep free", "stop paint"]
)
def test_changed_rules_raise_no_alert_but_new_bugs_still_do(crashmill, groups, hook, rules):
    functions = sorted({name for stack in STACKS.values() for name in stack.split()})
    # Each function starts well above the line that crashes, so that it takes the blame itself.
    symbols = re.sub(
        r"(?m)^(\w+)0 100 (\d+) 0$", r"\g<1>0 1 1 0\n\g<1>1 ff 5\2 0", breakpad(ID, functions)
    )
    crashmill.add_text(symbols)
    (crashmill.folder / "rules").write_text(rules)

    def crashes(names, version, ago, *words):
        events = [
            event([f"app!{0x1010 + functions.index(f) * 0x100:#x}" for f in STACKS[name].split()])
            | {"images": [{"name": "app", "id": ID}], "id": f"{version} {name} {n}"}
            | {"release": version, "timestamp": stamp(time.time() - ago)}
            for name in names
            for n in range(20 if name in known else 1)
        ]
        return crashmill.results(events, *words)

    known = ["one", "two", "deep", "freed"]
    before = crashes(known, "1", 3 * DAY)
    after = crashes([*known, "callee", "caller"], "2", 0, "--rules", "rules")
    old, bugs = {one["signature_id"] for one in before}, {one["signature_id"] for one in after[-2:]}
    changed = {one["signature_id"] for one in after} - old - bugs
    groups.ingest(before)
    groups.ingest(after, *hook.flags)
    assert changed and {g["signature_id"] for g in groups.top() if g["regrouped"]} == changed
    assert not changed & {alert["group"]["signature_id"] for alert in hook.alerts}
    assert {a["group"]["signature_id"] for a in hook.alerts if a["mark"] == "new"} == bugs


def test_an_alert_is_given_up_after_three_days(groups, hook):
    hook.status = 500
    groups.ingest(release("1", "old", 9) + release("2", "fresh"), *hook.flags, status=1)
    groups.ask(f"UPDATE alerts SET time = time - {4 * DAY}")
    (groups.db.parent / "more").write_text(json.dumps(result("old main")))
    ingester = groups.start("ingest", "more", *hook.flags)
    ingester.process.wait(60)
    assert "gave up on an alert" in ingester.log.read_text()
    assert groups.ask("SELECT body FROM alerts") == [(None,)]


def test_alerts_outlast_a_broken_webhook(groups, hook):
    fresh = blaming("draw main", 88, function="Draw<T>()", release="2", message="<!channel>\nnow")
    results = [*release("1", "old", 9), fresh]
    hook.status = 500
    said = groups.ingest(results, *hook.flags, "--page-url", "http://page", status=1).stderr
    assert "answered 500" in said and "s3cret" not in said
    hook.status = 200
    groups.ingest(results, *hook.flags)
    groups.ingest(results, *hook.flags)
    (alert,) = hook.alerts
    url = f"http://page/family?project=viewer&id={fresh['family_id']}"
    text = f"viewer: new in 2: Draw&lt;T&gt;() at app.cc:88: &lt;!channel&gt; now {url}"
    assert (alert["url"], alert["text"]) == (url, text)
    assert all(alert[key] == fresh[key] for key in ("family_id", "culprit", "message"))
    assert alert["family"] in groups.top("--by", "family") and alert["group"] in groups.top()


def test_a_crash_without_symbols_alerts_and_then_its_family_does(crashmill, groups, hook, started):
    groups.ingest(release("1", "old", 9))
    fields = {"project": "viewer", "release": "2", "user": "u", "message": "for ann@example.com"}
    events = [event(["app!0x1010", "app!0x1110"], {"app": ID}, id=n, **fields) for n in "ab"]
    crashmill.add_text(breakpad("EF" * 16 + "0", ["unrelated"], "other"))
    failed = crashmill.results(events, "--user-key", "k")
    groups.ingest(failed, *hook.flags, "--page-url", "http://page/")
    (alert,) = hook.alerts
    assert alert["text"].startswith("viewer: unresolved in 2: app+0x1010 (missing_symbols): for ")
    assert "ann@" not in json.dumps(alert)
    started(groups.serve())
    (row,) = groups.get(alert["url"].removeprefix("http://page/"))["unresolved"]
    assert row["unresolved_id"] == alert["unresolved_id"] == failed[0]["unresolved_id"]
    assert (alert["mark"], row["count"], row["users"]) == ("unresolved", 2, 1)
    assert (row["image"], row["offset"], len(row["samples"])) == ("app", "0x1010", 2)

    hook.alerts.clear()
    crashmill.add_text(breakpad(ID, ["draw", "main"]))
    groups.ingest(crashmill.results(events), *hook.flags)
    assert hook.take() == [("new", "draw", "2")] and groups.get("failures")["unresolved"] == []


def test_a_backlog_is_judged_whole_and_live_results_at_once(groups, hook, topics, started):
    producer = confluent_kafka.Producer({"bootstrap.servers": topics.kafka.brokers})
    topics.create("grouped", 2)

    def publish(partition, results):
        for one in results:
            producer.produce(f"{topics.prefix}.grouped", json.dumps(one), partition=partition)
        assert producer.flush(60) == 0

    publish(0, release("1", "a", 9) + release("2", "b"))
    publish(1, release("1", "a " * 500 + "b", 9))
    hook.status = 503
    ingester = started(groups.start("ingest", *topics.flags, *hook.flags))
    publish(0, release("2", "c"))
    wait_for(lambda: hook.refused)
    hook.status = 200
    wait_for(lambda: hook.alerts)
    ingester.stop()
    assert hook.take() == [("new", "c", "2")]
