"""Small made-up reports in the shapes that people really have. The right results are model-labelled.

Each folder of tests/field has a report, any symbols that it needs, and `expected.json`.
"""

import json

import pytest
from support import ROOT

CASES = sorted(each.parent for each in (ROOT / "tests/field").glob("*/expected.json"))


def names_of(frame):
    name = frame.get("function", "")
    return {name, name.split("(")[0], frame.get("image"), frame.get("address")}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_report_from_the_field(crashmill, case):
    expected = json.loads((case / "expected.json").read_text())
    if (case / "symbols").is_dir():
        crashmill.add(case / "symbols")
    (report,) = case.glob("report.*")
    result = crashmill.result(report.read_bytes())
    assert result["bucket"] == expected["bucket"]

    (frames,) = (iter(each["frames"]) for each in result["threads"] if each["crashed"])
    for name in expected.get("frames", []):
        assert any(name in names_of(frame) for frame in frames), name

    signature, start = result["signature"], expected.get("signature_starts", [])
    assert signature[: len(start)] == start
    assert set(signature) >= set(expected.get("signature_has", []))
    assert not set(signature) & set(expected.get("signature_lacks", []))
    assert expected.get("reason_has", "") in result.get("reason", "") + result.get("message", "")
    if "same_signature_as" in expected:
        twin = crashmill.result((case / expected["same_signature_as"]).read_bytes())
        assert (twin["signature"], twin["family_id"]) == (signature, result["family_id"])
