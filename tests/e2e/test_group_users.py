"""Crashes that have no user, and forgetting a person."""

import hashlib
import hmac
import itertools
import time

import pytest
from counting import DAY, HOUR, expected_groups, failure, result, stamp


def hashed(user, key="k"):
    return hmac.new(key.encode(), user.encode(), hashlib.sha256).hexdigest()[:16]


def test_users_are_unknown_where_no_crash_has_one(groups, started):
    groups.ingest([result("some"), result("some", user="a"), result("none"), failure("a.so")])
    assert [(g["users"], g["users_known"]) for g in groups.top()] == [(1, True), (0, False)]
    lines = groups.run("top").stdout.decode().splitlines()
    assert [line.split()[:2] for line in lines[1::2]] == [["2", "1"], ["1", "unknown"]]
    started(groups.serve())
    families = groups.get("groups?fold=family")["families"]
    assert [family["users_known"] for family in families] == [True, False]
    assert groups.get("failures")["reasons"][0]["users_known"] is False


@pytest.mark.parametrize("is_better_first", [False, True])
def test_a_crash_keeps_a_user_that_any_of_its_results_had(groups, is_better_first):
    results = [failure("a.so", id="c", user=hashed("ann")), result("f main", id="c")]
    groups.ingest(results[::-1] if is_better_first else results)
    assert [(group["count"], group["users"]) for group in groups.top()] == [(1, 1)]
    assert "removed 1 crash" in groups.run("forget", "--user", hashed("ann")).stderr
    assert groups.top() == []


def test_forget_fails_when_it_finds_no_one(groups):
    results = [result("f", user=hashed("ann"))]
    groups.ingest(results)
    said = groups.run("forget", "--user", "ann", "--user-key", "other", status=1).stderr
    assert "found no crash" in said and "another --user-key" in said
    assert "needs the workers' --user-key" in groups.run("forget", "--user", "ann", status=1).stderr
    assert groups.counted() == expected_groups(results)


@pytest.mark.parametrize(
    ("words", "was_known"), [(["ann-lee", "--user-key", "k"], False), ([hashed("ann-lee")], True)]
)
def test_a_forgotten_persons_earlier_crashes_are_not_stored(groups, words, was_known):
    ann = {"user": hashed("ann-lee"), "message": "diary"}
    others, nameless = [result("f", DAY, user=hashed("bo"))], failure("a.so", ago=HOUR)
    groups.ingest([*others, nameless] + [result("f", **ann)] * was_known)
    earlier = [
        result("f", DAY, **ann),
        result("f", **ann),
        result("fast clock", -HOUR / 2, received_at=stamp(time.time()), **ann),
        result("f", HOUR, id=nameless["id"], **ann),
    ]
    groups.run("forget", "--user", *words, status=0 if was_known else 1)
    later = result("f", user=ann["user"])
    said = groups.ingest([*earlier, later]).stderr
    groups.ingest([result("f", id=one["id"]) for one in earlier])
    assert groups.counted() == expected_groups([*others, later])
    assert "4 of forgotten people" in said
    on_disk = b"".join(file.read_bytes() for file in groups.db.parent.glob("groups.db*"))
    for trace in (b"diary", b"ann-lee", ann["user"].encode(), bytes.fromhex(ann["user"])):
        assert trace not in on_disk


def test_forget_keeps_nothing_that_could_be_guessed_without_the_key(groups):
    groups.ingest([result("f")])
    groups.run("forget", "--user", "ann", status=1)
    assert groups.ask("SELECT count(*) FROM forgotten") == [(0,)]
    groups.run("forget", "--user", "ann", "--user-key", "k", status=1)
    assert groups.ask("SELECT count(*) FROM forgotten") == [(1,)]
    groups.ask(f"UPDATE forgotten SET until = until - {31 * DAY}")
    groups.ingest([result("f")], "--retention", 30)
    assert groups.ask("SELECT count(*) FROM forgotten") == [(0,)]


def test_forget_finds_crashes_from_before_there_was_a_key(groups):
    groups.ingest(
        result("f", user=hashed(user, key))
        for user, key in itertools.product(["ann", "bo"], ["", "k"])
    )
    assert "removed 2" in groups.run("forget", "--user", "ann", "--user-key", "k").stderr
    assert [group["count"] for group in groups.top()] == [2]
