"""Finding a family by what its row shows, and the filters of the releases' page."""

import html
import re

import pytest
from counting import DAY, Groups, blaming
from services import http_get


@pytest.fixture
def served(crashmill, started):
    def serve(results):
        groups = Groups(crashmill)
        groups.ingest(results)
        started(groups.serve())
        return groups

    return serve


def count(groups, query):
    return groups.get(f"groups?{query}")["totals"]["crashes"]


def test_a_line_that_has_moved_is_found(served):
    first = blaming("draw main", 88, DAY, release="1")
    groups = served(
        [first, blaming("draw main", 91, release="2") | {"family_id": first["family_id"]}]
    )
    assert [count(groups, f"q=app.cc:{line}") for line in (88, 91, 92)] == [2, 2, 0]


def test_a_common_message_is_found_after_many_rare_ones(served):
    rare = [blaming("open main", 7, message=f"no file {'x' * n}") for n in range(1, 40)]
    groups = served(rare + [blaming("open main", 7, message="disk is gone") for _ in range(30)])
    assert count(groups, "q=disk+is+gone") == 69


def test_keys_and_values_may_hold_colons(served):
    tags = [{"app:flavor": "pro"}, {"app": "a:b"}, {"app": "a:b"}]
    groups = served([blaming("draw main", 7, tags=each) for each in tags])
    assert [count(groups, f"tag={each}") for each in ("app:flavor:pro", "app:a:b", "app:a")] == [
        1,
        2,
        0,
    ]


def test_releases_follow_a_family_a_search_and_a_tag(served):
    old = blaming("draw main", 7, 3 * DAY, release="1.0")
    new = blaming("paint main", 7, DAY, release="1.0", tags={"environment": "beta"})
    groups = served([old, new, blaming("draw main", 7, release="1.1")])
    for query in f"family={new['family_id']}", "q=paint", "tag=environment:beta":
        (row,) = groups.get(f"releases?{query}")["releases"]
        assert (row["release"], row["crashes"], row["first_seen"]) == ("1.0", 1, new["timestamp"])

    page = html.unescape(http_get(f"{groups.url}/releases?project=viewer&release=1.1")[1])
    menu = re.search(r"id=release>.*?</details>", page)[0]
    assert "against=1.0" in page and "release=1.0" in menu and "against" not in menu
