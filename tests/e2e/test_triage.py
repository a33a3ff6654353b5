"""What people decide about a family, and who may decide it."""

import json

import pytest
from counting import BEARER, DAY, TOKEN, Groups, blaming
from support import signature_id
from webhooks import Hook

DRAW, PAINT = signature_id(["draw", "7"]), signature_id(["paint", "7"])
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture
def groups(crashmill, started):
    served = Groups(crashmill)
    old = [blaming(f"{name} main", 7, 9 * DAY, release="1.9") for name in ("draw", "paint")]
    served.ingest([*old, blaming("draw main", 7, 8 * DAY, release="1.10", user="a" * 16)])
    server = started(served.serve("--write-token", TOKEN))
    yield served
    server.stop()


def statuses(groups):
    rows = groups.get("groups?fold=family")["families"]
    return {row["culprit"]["function"]: (row["status"], row["count"]) for row in rows}


@pytest.mark.parametrize("release", ["1.11", "2.0"])
def test_only_the_fixed_release_or_a_later_one_reopens(groups, started, release):
    hook = started(Hook())
    assert groups.change(DRAW, status="fixed", fixed_in="1.11")["fixed_in"] == "1.11"
    groups.ingest([blaming("draw main", 7, release=old) for old in ("1.9", "1.10")], *hook.flags)
    assert statuses(groups)["draw"] == ("fixed", 4) and hook.take() == []
    for _ in range(2):
        groups.ingest([blaming("draw timer", 7, release=release)], *hook.flags)
    assert statuses(groups)["draw"] == ("regressed", 6)
    assert hook.take() == [("regressed", "draw", release)]
    history = groups.get(f"family?id={DRAW}")["history"]
    assert [(each["field"], each["value"]) for each in history] == [
        ("regressed", release),
        ("fixed_in", "1.11"),
        ("status", "fixed"),
    ]


def test_an_ignored_family_stays_quiet(groups, started):
    hook = started(Hook())
    groups.run("set", "--project", "viewer", "--family", DRAW, "--status", "ignored")
    groups.ingest(
        [blaming(f"{f} main", 7, release="1.10") for f in ("draw", "paint") * 30], *hook.flags
    )
    assert {function for _, function, _ in hook.take()} == {"paint"}


def test_a_merge_can_be_undone(groups):
    groups.change(PAINT, note="mine")
    merged = groups.change(PAINT, merge_into=DRAW)
    assert (merged["family_id"], merged["count"], merged["merged"]) == (DRAW, 3, [PAINT])
    groups.ingest([blaming("paint timer", 7, release="1.10")])
    assert statuses(groups) == {"draw": ("open", 4)}
    parted = groups.change(PAINT, merge_into=None)
    assert (parted["family_id"], parted["count"], parted["note"]) == (PAINT, 2, "mine")
    assert statuses(groups) == {"draw": ("open", 2), "paint": ("open", 2)}


@pytest.mark.parametrize("is_reprocessed", [True, False])
def test_triage_follows_its_crashes_under_other_rules(groups, is_reprocessed):
    before = blaming("check load main", 7, DAY, release="1.10")
    groups.ingest([before])
    groups.change(before["family_id"], status="ignored", assignee="Ada")
    after = before | {"rules": "ours", "family_id": "5" * 16, "culprit": {"function": "load"}}
    groups.ingest([after if is_reprocessed else after | {"id": "later"}])
    family = groups.get(f"family?id={'5' * 16}")
    assert (family["status"], family["assignee"]) == ("ignored", "Ada")


def test_triage_comes_back_with_rules_that_are_taken_back(groups):
    before = blaming("check load main", 7, DAY, release="1.10")
    groups.ingest([before])
    groups.change(before["family_id"], assignee="Ada")
    groups.ingest(
        [before | {"rules": "ours", "family_id": "5" * 16, "culprit": {"function": "load"}}]
    )
    groups.change("5" * 16, status="fixed", note="see the lock")
    groups.ingest([before])
    family = groups.get(f"family?id={before['family_id']}")
    assert [family[each] for each in ("status", "assignee", "note")] == [
        "fixed",
        "Ada",
        "see the lock",
    ]
    assert [each["field"] for each in family["history"]].count("assignee") == 1


def test_one_crash_that_late_symbols_move_takes_no_triage_along(groups):
    stray = blaming("draw main", 7, release="1.10", provisional=True)
    groups.ingest([stray])
    groups.change(PAINT, merge_into=DRAW)
    groups.change(DRAW, status="ignored")
    groups.ingest([blaming("decode draw main", 9, release="1.10", id=stray["id"])])
    assert statuses(groups) == {"draw": ("ignored", 3), "decode": ("open", 1)}


def test_a_crash_that_late_symbols_bring_reopens_a_fix(groups):
    groups.change(DRAW, status="fixed", fixed_in="2.0")
    early = blaming("paint main", 7, release="2.0", provisional=True)
    groups.ingest([early])
    groups.ingest([blaming("draw main", 7, release="2.0", id=early["id"])])
    assert statuses(groups)["draw"] == ("regressed", 3)


def test_a_fix_in_a_commit_that_never_crashed_is_reopened_by_a_later_one(groups):
    def crash(release, ago=0):
        groups.ingest([blaming("draw main", 7, ago, project="tool", release=release)])
        return groups.get(f"family?project=tool&id={DRAW}")["status"]

    crash("aaa111", DAY)
    groups.run("set", "--project", "tool", "--family", DRAW, "--fixed-in", "bbb222")
    assert [crash("aaa111"), crash("ccc333")] == ["fixed", "regressed"]


def test_a_wrong_change_names_its_cause_and_changes_nothing(groups):
    for body, cause in {
        "{": "no JSON object",
        '{"state": "fixed"}': "no field 'state'",
        '{"note": 3}': "note takes a text",
        '{"note": "x", "status": "done"}': "open, fixed, ignored",
        '{"note": "x", "link": "javascript:alert(1)"}': "https://",
        '{"note": "x", "merge_into": "0"}': "names no family",
        json.dumps({"merge_into": DRAW}): "one family already",
        json.dumps({"note": "x" * 20000}): "longer than the limit",
    }.items():
        status, _, text = groups.post(f"api/family?project=viewer&id={DRAW}", body, BEARER)
        assert status == 400 and cause in text, body
    assert groups.post("api/family?project=viewer&id=0", "{}", BEARER)[0] == 404
    assert groups.post(f"api/family?id={DRAW}", "x" * 200_000, BEARER)[0] == 413
    assert groups.get(f"family?id={DRAW}")["history"] == []


def test_writes_are_guarded(groups, started):
    def ignore(headers):
        return groups.post(f"family?id={DRAW}", "status=ignored", FORM | headers)[0]

    assert groups.post("login", "token=guess", FORM)[0] == 403
    status, reply, _ = groups.post("login", "name=Ada+L&token=wr1te%2Ft0ken%2B&then=//x", FORM)
    assert (status, reply["Location"]) == (303, "./") and "HttpOnly" in reply["Set-Cookie"]
    cookie = {"Cookie": reply["Set-Cookie"].split(";")[0]}
    for headers in (
        {},
        {"Authorization": "Bearer guess"},
        {"X-User": "eve"},
        {"Cookie": "crashmill_login=:"},
    ):
        assert ignore(headers) == 401
    foreign = [
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ]
    assert [ignore(cookie | each) for each in foreign] == [403] * 3
    assert statuses(groups)["draw"][0] == "open"
    assert ignore(cookie | {"Origin": groups.url}) == 303
    assert groups.get(f"family?id={DRAW}")["history"][0]["who"] == "Ada L"

    started(groups.serve())
    assert ignore(BEARER) == ignore(cookie) == 403
    started(groups.serve("--user-header", "X-User"))
    assert ignore({}) == ignore({"X-User": "bo", "Sec-Fetch-Site": "cross-site"}) == 403
    assert groups.post(f"api/family?id={DRAW}", '{"status": "open"}', {"X-User": "bo"})[0] == 200
    assert groups.get(f"family?id={DRAW}")["history"][0]["who"] == "bo"


def test_forget_removes_tags_results_and_what_search_knew(groups):
    user, secret = "b" * 16, "tell-tale"
    texts = {"message": secret, "tags": {"seat": secret, f"{secret}-key": "x"}, "id": secret}
    own = [blaming(f"{f} main", 7, user=user, **texts | {"id": secret + f}) for f in ("draw", "x")]
    others = [blaming(f"{f} main", 7, tags={"seat": "shared"}) for f in ("draw", "x")]
    groups.ingest([*own, *others])
    assert groups.get(f"groups?q={secret}")["groups"]
    groups.run("forget", "--user", user)
    assert groups.get(f"groups?q={secret}")["groups"] == []
    assert groups.get("groups?tag=seat:shared")["totals"]["crashes"] == 2
    assert groups.ask("SELECT count(*) FROM results") == [(5,)]
    assert not any(
        secret.encode() in file.read_bytes() for file in groups.db.parent.glob("groups.db*")
    )
