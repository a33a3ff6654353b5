"""A short run of the fault suite. bench/faults is the long one."""

import pytest
from storm import Storm


@pytest.mark.parametrize(("seed", "mode"), [(1, ()), (2, ("--exactly-once",))])
def test_nothing_is_lost_or_wrong(crashmill, build, kafka, started, seed, mode):
    if build.name == ("build" if mode else "sanitized"):
        pytest.skip("to save time, the plain and the sanitized build take one mode each")
    audit = Storm(crashmill, kafka, started, seed, 400, mode).run(Storm.FAULTS)
    print(audit)
    assert audit["lost"] == audit["wrong"] == 0 and audit["deferred"] > 0, audit
    assert audit["right"] > 1000 and not (mode and audit["repeated"]), audit
