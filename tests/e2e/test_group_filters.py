"""Every figure under every filter, against a plain count of the same crashes."""

import collections
import datetime
import itertools
import random
import time
from urllib.parse import urlencode

import pytest
from counting import DAY, HOUR, TOKEN, Groups, blaming, failure, stamp
from support import signature_id

RELEASES = ["1.0", "1.1", "2.0"]
TAGS = {"environment": ["production", "beta"], "gpu.name": ["Adreno: 740", "Mali", "Xe"]}


def make_history(pick):
    for number in range(2500):
        bug, ago = min(pick.randrange(12), pick.randrange(12)), pick.randrange(20 * DAY)
        fields = {"id": f"h{number}", "project": pick.choice(["viewer", "viewer", "player"])}
        fields["kind"] = {9: "hang", 10: "handled"}.get(bug, "crash")
        fields["tags"] = {k: pick.choice(v) for k, v in TAGS.items() if pick.random() < 0.9}
        if pick.random() < 0.9:
            fields["release"] = pick.choice(RELEASES)
        if pick.random() < 0.9:
            fields["user"] = f"{pick.randrange(300):016x}"
        if number % 10 == 0:  # Half of them get their symbols later.
            yield failure("lib.so", ago=ago, unresolved_id=f"{bug:016x}", **fields)
        if number % 20:
            yield blaming(f"bug{bug} caller{pick.randrange(3)} main", 7, ago, **fields)


def family_id(bug):
    return signature_id([f"bug{bug}", "7"])


def matches(one, query, statuses):
    status = statuses.get((one["project"], one["family_id"]), "open")
    return (
        query.get("project", one["project"]) == one["project"]
        and query.get("release", one.get("release")) == one.get("release")
        and query.get("kind", "crash") in (one["kind"], "all")
        and one["timestamp"] >= query.get("since", "")
        and all(one["tags"].get(k) == v for k, v in (t.split(":", 1) for t in query.get("tag", [])))
        and ("failure" in one or query.get("status", status) == status)
    )


def split(crashes, key):
    parts = collections.defaultdict(list)
    for one in crashes:
        parts[one["project"], one.get(key)].append(one)
    return parts


def users_of(crashes):
    return len({one["user"] for one in crashes if "user" in one})


def figures_of(crashes, reply):
    start = datetime.datetime.fromisoformat(reply["trend_start"]).timestamp()
    times = [datetime.datetime.fromisoformat(one["timestamp"]).timestamp() for one in crashes]
    steps = [int((each - start) // (reply["trend_step_hours"] * HOUR)) for each in times]
    trend = collections.Counter(step for step in steps if step >= 0)
    releases = sorted({one["release"] for one in crashes if "release" in one})
    return len(crashes), users_of(crashes), stamp(min(times)), stamp(max(times)), releases, trend


def shown(row):
    trend = {step: count for step, count in enumerate(row["trend"]) if count}
    return row["count"], row["users"], row["first_seen"], row["last_seen"], row["releases"], trend


def check_rows(rows, crashes, key, reply):
    expected = {name: figures_of(part, reply) for name, part in split(crashes, key).items()}
    assert {(row["project"], row[key]): shown(row) for row in rows} == expected


def check_lists(ask, grouped, failed):
    for fold, rows, key in ("family", "families", "family_id"), ("none", "groups", "signature_id"):
        sort = ["count", "users", "last_seen", "first_seen"][len(grouped) % 4]
        reply = ask("groups", fold=fold, sort=sort)
        check_rows(reply[rows], grouped, key, reply)
        order = [row[sort] for row in reply[rows]]
        assert order == sorted(order, reverse=True)
        totals = reply["totals"]
        assert (totals["crashes"], totals["failures"]) == (len(grouped), len(failed))
        assert totals[rows] == len(reply[rows])
    reply = ask("failures")
    check_rows(reply["unresolved"], failed, "unresolved_id", reply)
    listed = {
        (row["project"], row["release"]): (row["crashes"], row["users"])
        for row in ask("releases")["releases"]
        if row["crashes"]
    }
    by_release = split([one for one in grouped if "release" in one], "release")
    assert listed == {name: (len(part), users_of(part)) for name, part in by_release.items()}


def check_family(ask, own, project):
    family = ask("family", project=own[0]["project"], id=own[0]["family_id"])
    assert shown(family) == figures_of(own, family)
    variants = {row["signature_id"]: shown(row)[:4] for row in family["variants"]}
    assert variants == {
        k[1]: figures_of(v, family)[:4] for k, v in split(own, "signature_id").items()
    }
    here, there = (
        collections.Counter(one.get("release") for one in each) for each in (own, project)
    )
    assert {row["release"]: (row["count"], row["share"]) for row in family["by_release"]} == {
        name: (count, pytest.approx(count / there[name])) for name, count in here.items()
    }
    here, there = (
        collections.Counter(t for one in each for t in one["tags"].items())
        for each in (own, project)
    )
    assert {(t["key"], t["value"]): (t["count"], t["project_share"]) for t in family["tags"]} == {
        tag: (count, pytest.approx(there[tag] / len(project))) for tag, count in here.items()
    }
    samples = {sample["id"] for sample in family["samples"]}
    assert samples and samples <= {one["id"] for one in own}


def test_every_figure_follows_every_filter(crashmill, started):
    groups, history = Groups(crashmill), list(make_history(random.Random(18)))
    groups.ingest(history)
    started(groups.serve("--write-token", TOKEN))
    statuses = {("viewer", family_id(1)): "ignored", ("player", family_id(2)): "ignored"}
    for (project, family), status in statuses.items():
        groups.change(family, project, status=status)
    crashes = {(one["project"], one["id"]): one for one in history}.values()
    choices = {
        "project": ["viewer"],
        "release": ["1.1"],
        "since": [stamp(time.time() - 5.3 * DAY)],
        "status": ["open", "ignored"],
        "kind": ["hang", "all"],
        "tag": [["gpu.name:Adreno: 740"], ["gpu.name:Mali", "environment:beta"]],
    }
    for values in itertools.product(*([None, *each] for each in choices.values())):
        query = {name: value for name, value in zip(choices, values, strict=True) if value}

        def ask(route, query=query, **more):
            return groups.get(f"{route}?{urlencode(query | {'limit': 1000} | more, doseq=True)}")

        left = [one for one in crashes if matches(one, query, statuses)]
        grouped = [one for one in left if "failure" not in one]
        check_lists(ask, grouped, [one for one in left if "failure" in one])
        if grouped and "status" not in query:
            own = next(iter(split(grouped, "family_id").values()))
            peers = [x for x in grouped if all(x[k] == own[0][k] for k in ("project", "kind"))]
            check_family(ask, own, peers)


def test_search_takes_what_people_paste(crashmill, started):
    parse = blaming("parser::parse load main", 7, function="Parser::parse(unsigned int)")
    parse["message"] = "called `Option::unwrap()` on a `None` value"
    parse["id"] = "0b5e1c1e-7f0a-4a8e-9c55-3d2f6a1b9e77"
    deep = blaming("step query main", 9)
    frames = deep["threads"][0]["frames"]
    frames += [frames[1] | {"function": f"f{n}"} for n in range(20)]
    frames.append(frames[1] | {"function": "exec", "file": "db/sqlite3.c", "image": "libsql.so"})
    deep["images"] = [{"name": name, "symbols": "found"} for name in ("app", "libsql.so")]
    groups = Groups(crashmill)
    groups.ingest([parse, deep, blaming("other main", 3)])
    started(groups.serve())
    for words, (one, match) in {
        "Parser::parse(unsigned int)": (parse, "Parser::parse"),
        "Option::unwrap()` on a `None`": (parse, "unwrap"),
        "sqlite3.c": (deep, "sqlite3.c"),
        "LIBSQL.so": (deep, "libsql.so"),
        deep["family_id"]: (deep, deep["family_id"]),
        parse["id"].replace("-", "").upper(): (parse, ""),
    }.items():
        (row,) = groups.get(f"groups?{urlencode({'fold': 'family', 'q': words})}")["families"]
        assert row["family_id"] == one["family_id"] and match in row.get("match", ""), words
    crash = groups.get(f"crash?project=viewer&id={parse['id']}")
    assert (crash["family_id"], crash["result"]) == (parse["family_id"], parse)


def test_a_spike_lasts_and_shows_its_own_crashes(crashmill, started):
    def crashes(caller, hours, each_hour, **fields):
        ages = [hour * HOUR for hour in hours for _ in range(each_hour)]
        return [blaming(f"draw {caller}", 7, ago, **fields) for ago in ages]

    groups, gpu = Groups(crashmill), {"gpu.name": "Mali"}
    groups.ingest(crashes("old", range(9, 60), 2, reason="SIGABRT", release="1"))
    groups.ingest(crashes("new", range(8), 40, reason="SIGSEGV", release="1", tags=gpu))
    groups.ingest([blaming("calm", 1, n * 600, tags={"gpu.name": "Xe"}) for n in range(300)])
    started(groups.serve())
    family = groups.get(f"family?id={signature_id(['draw', '7'])}")
    assert family["spiking"] and family["spiking_since"] == stamp((time.time() // HOUR - 7) * HOUR)
    assert family["reason"] == family["samples"][0]["reason"] == "SIGSEGV"
    assert [(t["key"], t["value"]) for t in family["tags"] if t["stands_out"]] == [*gpu.items()]
    assert groups.get("groups?fold=family&tag=gpu.name:Xe")["totals"]["spiking"] == 0


def test_releases_are_compared_by_share(crashmill, started):
    counts = {"same": (400, 100), "worse": (80, 90), "better": (300, 10), "gone": (20, 0)}
    counts["new"] = (0, 5)
    groups = Groups(crashmill)
    for index, release in enumerate(["1.0", "1.1"]):
        names = [name for name, count in counts.items() for _ in range(count[index])]
        groups.ingest([blaming(name, 1, (2 - index) * DAY, release=release) for name in names])
    started(groups.serve())
    changes = groups.get("releases?project=viewer&release=1.1&against=1.0")
    for change in ("new", "worse", "better", "gone"):
        (row,) = changes[change]["families"]
        assert (row["culprit"]["function"], row["count_before"], row["count"]) == (
            change,
            *counts[change],
        )
