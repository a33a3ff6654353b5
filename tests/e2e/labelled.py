"""How well families match the known bugs of labelled crashes, with and without the database."""

import json
from collections import Counter

from counting import Groups
from support import ROOT

LABELLED = ROOT.parent / "shared" / "grouping"


def bcubed_f1(pairs):
    """Of (bug, group) for each crash."""
    of_bug, of_group = Counter(bug for bug, _ in pairs), Counter(group for _, group in pairs)
    both = Counter(pairs).items()
    precision = sum(n * n / of_group[group] for (_, group), n in both) / len(pairs)
    recall = sum(n * n / of_bug[bug] for (bug, _), n in both) / len(pairs)
    return 2 * precision * recall / (precision + recall)


def score(crashmill, folder, name, *words):
    """The F1 of `family_id`, the F1 after the joins, and the database."""
    events = (folder / f"{name}.jsonl.zst").read_bytes()
    rows = (folder / f"{name}.labels.tsv").read_text().splitlines()[1:]
    bugs = dict(row.split("\t")[:2] for row in rows)
    lines = crashmill.result_bytes(events, *words)
    groups = Groups(crashmill, f"{name}-{len(words)}.db")
    groups.run("ingest", "-", stdin=b"\n".join(lines))
    joined = {
        (family["project"], each): family["family_id"]
        for family in groups.top("--by", "family")
        for each in family["family_ids"]
    }
    before, after = [], []
    for one in map(json.loads, lines):
        own = one["project"], one["family_id"] or one.get("unresolved_id") or one["id"]
        before.append((bugs[one["id"]], own))
        after.append((bugs[one["id"]], (one["project"], joined.get(own, own[1]))))
    assert len(before) == len(bugs)
    return bcubed_f1(before), bcubed_f1(after), groups


def scores(crashmill, folder, name):
    """The last two are with every suggested rule accepted."""
    stateless, joined, groups = score(crashmill, folder, name)
    rules = crashmill.folder / f"{name}.rules"
    rules.write_bytes(groups.run("helpers").stdout)
    return stateless, joined, *score(crashmill, folder, name, "--rules", rules)[:2]
