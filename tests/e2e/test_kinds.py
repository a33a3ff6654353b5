"""What kind of trouble a report tells of, and the tags that every format shares."""

import pytest

FRAMES = [{"function": name} for name in ("main", "load")]


def sentry(level="error", type="Error", **mechanism):
    exception = {"type": type, "stacktrace": {"frames": FRAMES}, "mechanism": mechanism}
    event = {"event_id": "1" * 32, "platform": "native", "sdk": {"name": "sentry.cocoa"}}
    return event | {"level": level, "exception": {"values": [exception]}}


REPORTS = [
    ("crash", sentry("fatal", "SIGSEGV", handled=False)),
    ("crash", sentry(handled=False)),
    ("handled", sentry(handled=True)),
    ("handled", sentry(type="HTTPClientError")),
    ("hang", sentry(type="App Hanging")),
    ("hang", sentry(type="ApplicationNotResponding", handled=False)),
    ("warning", sentry("warning")),
    ("crash", {"threads": [{"frames": FRAMES[::-1]}]}),
    ("hang", {"kind": "hang", "threads": [{"frames": FRAMES[::-1]}]}),
]


def test_one_stack_has_a_family_for_each_kind(crashmill):
    results = [crashmill.result(report) for _, report in REPORTS]
    assert [each["kind"] for each in results] == [kind for kind, _ in REPORTS]
    families = {(each["kind"], each["family_id"]) for each in results}
    assert len(families) == len({family for _, family in families}) == 4


CONTEXTS = {"os": {"version": "18.4"}, "device": {"model": "iPhone16,1"}, "gpu": {"name": "A17"}}


@pytest.mark.parametrize(
    "report",
    [
        sentry() | {"environment": "beta", "contexts": CONTEXTS},
        {
            "os": "iPhone OS 18.4 (22E240)",
            "tags": {"environment": "beta", "device": "iPhone16,1", "AdapterDescription": "A17"},
            "threads": [{"frames": FRAMES}],
        },
    ],
)
def test_tags_have_one_name_in_every_format(crashmill, report):
    shared = {
        "environment": "beta",
        "os.version": "18.4",
        "device.model": "iPhone16,1",
        "gpu.name": "A17",
    }
    assert crashmill.result(report)["tags"].items() >= shared.items()
