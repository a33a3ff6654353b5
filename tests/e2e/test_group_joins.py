"""The database's joins, on crashes whose bugs are known."""

import pytest
from labelled import LABELLED, score


@pytest.mark.skipif(not LABELLED.is_dir(), reason="../shared/grouping is absent")
@pytest.mark.parametrize(
    ("name", "alone", "floor"), [("mixed", 0.91, 0.93), ("crowded", 0.73, 0.78)]
)
def test_joins_bring_families_nearer_to_the_bugs(crashmill, name, alone, floor):
    stateless, joined, _ = score(crashmill, LABELLED, name)
    assert stateless >= alone
    assert joined >= max(floor, stateless + 0.01)
