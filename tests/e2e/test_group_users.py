"""Crashes that have no user, and forgetting a person."""

import hashlib
import hmac

from counting import expected_groups, failure, result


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


def test_forget_fails_when_it_finds_no_one(groups):
    results = [result("f", user=hashed("ann"))]
    groups.ingest(results)
    said = groups.run("forget", "--user", "ann", "--user-key", "other", status=1).stderr
    assert "found no crash" in said and "another --user-key" in said
    assert "needs the workers' --user-key" in groups.run("forget", "--user", "ann", status=1).stderr
    assert groups.counted() == expected_groups(results)


def test_only_crashes_that_follow_forget_are_counted(groups):
    groups.ingest([failure("a.so")])
    earlier = result("f", user=hashed("ann"))
    groups.run("forget", "--user", "ann", "--user-key", "k", status=1)
    later = result("f", user=hashed("ann"))
    assert "1 of forgotten people" in groups.ingest([earlier, later]).stderr
    assert groups.counted() == expected_groups([later])
