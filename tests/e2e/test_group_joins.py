"""The database's joins, on crashes whose bugs are known."""

import pytest
from labelled import LABELLED, score


@pytest.mark.skipif(not LABELLED.is_dir(), reason="../shared/grouping is absent")
@pytest.mark.parametrize(("name", "floor"), [("mixed", 0.93), ("crowded", 0.78)])
def test_joins_bring_families_nearer_to_the_bugs(crashmill, name, floor):
    stateless, joined, _ = score(crashmill, LABELLED, name)
    assert joined >= max(floor, stateless + 0.01)
