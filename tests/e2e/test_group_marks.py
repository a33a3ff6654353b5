"""Groups that are new, spiking or back, and the webhook."""

import json
import time

import confluent_kafka
import pytest
from counting import DAY, HOUR, failure, result, stamp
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


def test_what_is_no_evidence(groups, hook):
    failed = [failure("app", release="0.9", ago=40 * DAY)]
    beta = release("1.0", "common " * 30, 30) + release("1.1-beta", "other", 20)
    groups.ingest(failed + beta + release("1.1", "common") + release("dev", "trial"), *hook.flags)
    assert hook.take() == []


def test_expired_crashes_do_not_make_a_group_new(groups, hook):
    groups.ingest(release("1", "old", 40) + release("1", "other", 20) + release("2", "old"))
    groups.ingest(release("2", "old"), "--retention", 30, *hook.flags)
    assert (hook.take(), groups.top()[0]["releases"]) == ([], ["2"])


def test_a_group_that_expired_whole_is_not_new_again(groups, hook):
    groups.ingest(release("1", "old", 40) + release("1", "other", 20), *hook.flags)
    groups.ingest(release("2", "brief", 10), *hook.flags)
    assert hook.take() == [("new", "brief", "2")]
    groups.ingest(release("1", "other", 2), "--retention", 5, *hook.flags)
    assert [group["signature"][0] for group in groups.top()] == ["other"]
    groups.ingest(release("2", "old brief fresh"), "--retention", 5, *hook.flags)
    assert hook.take() == [("new", "fresh", "2")]
    assert [group["count"] for group in groups.top()] == [1] * 4


@pytest.mark.parametrize("days, is_received", [(7300, True), (25, True), (7300, False)])
def test_a_slow_clock_moves_no_release(groups, hook, days, is_received):
    groups.ingest(release("aaaf", "a", 20) + release("bbbf", "a b", 10) + release("cccf", "a", 1))
    received = {"received_at": stamp(time.time())} if is_received else {}
    groups.ingest([result("a main", days * DAY, release="cccf", **received)], *hook.flags)
    groups.ingest(release("cccf", "fresh"), *hook.flags)
    assert hook.take() == [("new", "fresh", "cccf")]
    assert groups.top()[0]["releases"] == ["aaaf", "bbbf", "cccf"]


def test_a_slow_clock_gives_a_project_no_history(groups, hook):
    slow = result("a main", 7300 * DAY, received_at=stamp(time.time()))
    groups.ingest([*release("1", "a " * 12), slow], *hook.flags)
    assert hook.take() == []


@pytest.mark.parametrize("stray", ["3.0-beta", "9999"])
def test_a_stray_version_hides_nothing_and_brings_nothing_back(groups, hook, stray):
    groups.ingest(release("1.0", "a", 30) + release(stray, "a", 20), *hook.flags)
    groups.ingest(release("1.5", "b", 15) + release("2.0", "b", 9), *hook.flags)
    groups.ingest(release("2.0", "b fresh") + release("1.5", "rare"), *hook.flags)
    assert hook.take() == [("new", "fresh", "2.0")]
    assert (marked(groups, "new_in"), marked(groups, "back_in")) == ({"fresh": "2.0"}, {})


ORDERS = {
    "versions": ["v1.9", "v1.10-beta2", "v1.10-rc1", "v1.10", "v1.10+4", "v1.10.1", "app@2.0"],
    "builds": ["98", "99", "100"],
}


def test_the_order_of_releases(groups):
    for name, order in ORDERS.items():
        groups.ingest(result("f", n * DAY, project=name, release=r) for n, r in enumerate(order))
    commits = ["f00d", "0bad", "9abc"]
    groups.ingest(result("f", (9 - n) * DAY, release=r) for n, r in enumerate(commits))
    assert {g["project"]: g["releases"] for g in groups.top()} == ORDERS | {"viewer": commits}


def hourly(function, usual, now):
    """The test may run into the next hour, where the hour before still counts."""
    times = [now - hours * HOUR for hours in range(1, 27) for _ in range(usual)]
    return [result([function], timestamp=stamp(each)) for each in times]


def test_spikes(groups, hook):
    now = time.time()

    def burst(function, count, ago=0, **fields):
        return [result([function], timestamp=stamp(now - ago), **fields) for _ in range(count)]

    history = hourly("leaps", 3, now) + hourly("grows", 3, now) + hourly("busy", 20, now)
    bursts = burst("leaps", 15) + burst("grows", 14) + burst("busy", 30) + burst("few", 9)
    bursts += burst("past", 50, 5 * HOUR) + burst("first", 50, project="just set up")
    groups.ingest(history + bursts, *hook.flags)
    assert (hook.take(), marked(groups, "spiking")) == ([("spiking", "leaps", None)], {"leaps": 1})
    groups.ingest(burst("leaps", 40) + burst("few", 1), *hook.flags)
    assert hook.take() == [("spiking", "few", None)]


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
    crashmill.add_text(breakpad(ID, functions))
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


def test_a_crash_that_other_rules_move_raises_no_alert(groups, hook):
    crash = result("f main", release="2")
    groups.ingest([*release("1", "other", 9), crash])
    groups.ingest([result("g", id=crash["id"], release="2", rules="strict/1")], *hook.flags)
    assert (hook.take(), marked(groups, "regrouped")) == ([], {"g": True})


def test_rules_whose_names_hash_alike_are_still_other_rules(groups):
    crash = result("f", release="2", rules="ours/15905")  # XXH3's low 32 bits are the same.
    groups.ingest([*release("1", "other", 9), crash])
    groups.ingest([result("g", id=crash["id"], release="2", rules="ours/24478")])
    assert marked(groups, "regrouped") == {"g": True}


@pytest.mark.parametrize("earlier", [failure("app"), result("other main", provisional=True)])
def test_a_new_bug_alerts_when_it_resolves_under_other_rules(groups, hook, earlier):
    groups.ingest([*release("1", "other", 9), earlier | {"release": "2"}])
    groups.ingest([result("g", id=earlier["id"], release="2", rules="strict/1")], *hook.flags)
    assert (hook.take(), marked(groups, "regrouped")) == ([("new", "g", "2")], {})


def test_forget_leaves_no_reason_or_release_even_in_waiting_alerts(groups, hook):
    ann = {"user": "a" * 16, "reason": "cannot open /home/ann-lee"}
    own = [result("f", release=name, **ann) for name in ("2", "3-ann-lee")]
    own += [result("g", release="3-ann-lee", **ann), failure("app", release="ann-lee") | ann]
    others = [result("f", release="2", reason="SIGSEGV"), failure("app")]
    hook.status = 500
    groups.ingest(release("1", "old", 9) + own + others, *hook.flags, status=1)
    assert b"ann-lee" in groups.db.read_bytes()
    groups.run("forget", "--user", ann["user"])
    assert b"ann-lee" not in groups.db.read_bytes()
    assert (marked(groups, "reason"), marked(groups, "new_in")) == ({"f": "SIGSEGV"}, {"f": "2"})
    hook.status = 200
    groups.ingest(others, *hook.flags)
    assert [alert["group"]["reason"] for alert in hook.alerts] == ["SIGSEGV"]


def test_an_alert_says_that_users_are_unknown(groups, hook):
    groups.ingest(release("1", "old", 9) + release("2", "fresh"), *hook.flags)
    assert [alert["group"]["users_known"] for alert in hook.alerts] == [False]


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
    results = release("1", "old", 9) + release("2", "<!channel>")
    hook.status = 500
    said = groups.ingest(results, *hook.flags, "--page-url", "http://page", status=1).stderr
    assert "answered 500" in said and "s3cret" not in said
    hook.status = 200
    groups.ingest(results, *hook.flags)
    groups.ingest(results, *hook.flags)
    (alert,) = hook.alerts
    url = f"http://page/group?project=viewer&id={results[1]['signature_id']}"
    assert (alert["url"], alert["text"]) == (url, f"viewer: new in 2: &lt;!channel&gt; {url}")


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
