"""Sentry's events and envelopes, written here from its published protocol."""

import json

import pytest
from support import breakpad, functions_of

ID = "9ec79c33ec9942ab8353589fcb2e04dc"
DEBUG_ID = "c0bcc3f1-9827-fe65-3058-404b2831d9e6"
IMAGE = {"type": "elf", "code_file": "/opt/app", "debug_id": DEBUG_ID, "image_addr": "0x50000"}
STACK = {"frames": [{"instruction_addr": "0x51210"}, {"instruction_addr": "0x51100"}]}
EVENT = {
    "event_id": ID,
    "release": "viewer@2.4.1",
    "timestamp": 1796117400.25,
    "user": {"id": "u-17"},
    "tags": [["gpu", "none"]],
    "debug_meta": {"images": [IMAGE]},
}
CRASH = EVENT | {"exception": [{"type": "SIGSEGV", "value": "Segfault", "stacktrace": STACK}]}


@pytest.fixture(autouse=True)
def symbols(crashmill):
    crashmill.add_text(breakpad(DEBUG_ID.replace("-", "") + "0", ["before", "draw", "main"]))


def envelope(*items, header=b"{}"):
    return header + b"".join(
        b"\n" + json.dumps(head).encode() + b"\n" + body for head, body in items
    )


def sized(body, **head):
    return head | {"length": len(body)}, body


def test_an_event_keeps_its_metadata(crashmill):
    crashmill.variables = {"CRASHMILL_USER_KEY": "k"}
    result = crashmill.result(CRASH)
    wanted = {
        "id": ID,
        "release": "viewer@2.4.1",
        "timestamp": "2026-12-01T09:30:00Z",
        "reason": "SIGSEGV",
        "message": "Segfault",
        "tags": {"gpu": "none"},
        "signature": ["draw", "main"],
        "user": crashmill.result({"threads": [], "user": "u-17"})["user"],
    }
    assert {key: result[key] for key in wanted} == wanted


def test_tags_are_all_kept_and_a_clipped_message_is_marked(crashmill):
    tags = {f"t{n}": "v" for n in range(1500)}
    result = crashmill.result(CRASH | {"tags": tags})
    assert result["tags"] == tags and "truncated" not in result
    exception = CRASH["exception"][0] | {"value": "v" * 20000}
    assert crashmill.result(CRASH | {"exception": [exception]})["truncated"]


def relative(mode):
    return {"frames": [{"instruction_addr": at, "addr_mode": mode} for at in ("0x1210", "0x1100")]}


@pytest.mark.parametrize(
    ("fields", "top"),
    [
        ({"stacktrace": STACK}, "draw"),
        ({"threads": [{"id": 1}, {"id": 2, "crashed": True, "stacktrace": STACK}]}, "draw"),
        (
            {
                "exception": {"values": [{"type": "SIGBUS", "thread_id": 2}]},
                "threads": {"values": [{"id": 1, "current": True}, {"id": 2, "stacktrace": STACK}]},
            },
            "draw",
        ),
        ({"stacktrace": relative("rel:0")}, "draw"),
        ({"stacktrace": relative(f"rel:{DEBUG_ID}")}, "draw"),
        ({"stacktrace": STACK | {"instruction_addr_adjustment": "all"}}, "before"),
    ],
)
def test_where_a_stack_may_stand(crashmill, fields, top):
    bare = {"debug_meta": EVENT["debug_meta"]}
    assert crashmill.result(bare | fields)["signature"] == [top, "main"]


def test_inlined_calls_are_not_doubled_by_a_mapping(crashmill):
    frames = [{"instruction_addr": "0x51100", "function": name} for name in ("outer", "inner")]
    assert functions_of(crashmill.result(EVENT | {"stacktrace": {"frames": frames}})) == ["draw"]
    (thread,) = crashmill.result({"stacktrace": {"frames": frames}})["threads"]
    assert [frame.get("inline") for frame in thread["frames"]] == [True, None]


BODY = json.dumps(CRASH).encode()
ENVELOPE = envelope(sized(BODY, type="event"))


@pytest.mark.parametrize(
    "saved",
    [
        ENVELOPE,
        ENVELOPE.replace(b"\n", b"\r\n") + b"\r\n",
        b"  " + ENVELOPE.replace(b"\n", b"\n  "),
        ENVELOPE.replace(b"\n", b"  \n") + b"  \n",
        b"From the device:\n" + ENVELOPE,
        envelope(({"type": "event"}, BODY)),
        envelope(sized(b'\xff\n{"type":"event"}\n', type="new"), ({"type": "event"}, BODY)),
        envelope(({"type": "attachment"}, b""), sized(BODY, type="event"), sized(b"}", type="x")),
    ],
    ids=["plain", "CRLF", "indented", "padded", "title", "no length", "unknown item", "empty item"],
)
def test_an_envelope_gives_its_event(crashmill, saved):
    assert crashmill.result(saved) == crashmill.result(CRASH)


def test_an_apple_attachment_takes_the_events_metadata(crashmill):
    report = b"Version: 1\nThread 0 Crashed:\n0 app 0x10 draw + 4\n1 app 0x20 main + 8\n"
    attached = sized(report, type="attachment", attachment_type="event.applecrashreport")
    result = crashmill.result(envelope(attached, sized(json.dumps(EVENT).encode(), type="event")))
    assert (result["id"], result["release"]) == (ID, "viewer@2.4.1")
    assert result["signature"] == ["draw", "main"]


def test_a_broken_minidump_leaves_the_events_own_stack(crashmill):
    attached = sized(b"MDMP\x93\xa7", type="attachment", attachment_type="event.minidump")
    assert crashmill.result(envelope(attached, sized(BODY, type="event"))) == crashmill.result(
        CRASH
    )


@pytest.mark.parametrize(
    ("report", "code", "cause"),
    [
        (envelope(({"type": "session"}, b'{"sid":"1"}')), "no_crash", "no event"),
        (b'{"dsn":"http://key@localhost/1"}\n', "no_crash", "no event"),
        (envelope(({"type": "event"}, b'{"message":"hi"}')), "no_crash", "no exception"),
        (json.dumps({"level": "info", "stacktrace": STACK}).encode(), "no_crash", "no exception"),
        (ENVELOPE[:-9], "malformed", "cut short"),
        (ENVELOPE + b"x", "malformed", "does not end at"),
        (envelope(({"type": "event", "length": -1}, BODY)), "malformed", "not a size"),
        (json.dumps(EVENT | {"threads": {"values": [{}] * 10_001}}).encode(), "too_large", "10000"),
        (
            json.dumps(CRASH | {"debug_meta": {"images": [{}] * 10_001}}).encode(),
            "too_large",
            "10000",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_refused(crashmill, report, code, cause):
    error = crashmill.result(report, status=1)["error"]
    assert error["code"] == code and cause in error["message"]


def test_a_deep_stack_keeps_its_innermost_frames(crashmill):
    frames = [{"function": f"f{number}"} for number in range(5000)]
    (thread,) = crashmill.result({"stacktrace": {"frames": frames}})["threads"]
    assert thread["truncated"] and len(thread["frames"]) == 1024
    assert thread["frames"][0]["function"] == "f4999"


@pytest.mark.parametrize(
    "handler",
    [
        ["sentry_unwind_stack", "make_signal_event", "handle_ucontext", "handle_signal"],
        ["sentry_core::Hub::with", "std::thread::LocalKey::with", "sentry_panic::panic_handler"],
    ],
    ids=["sentry-native", "Rust"],
)
def test_the_sdks_own_frames_do_not_count(crashmill, handler):
    frames = [{"function": name} for name in reversed([*handler, "draw", "main"])]
    assert crashmill.result({"stacktrace": {"frames": frames}})["signature"] == ["draw", "main"]


def test_a_stack_walked_in_the_sdks_handler_starts_at_the_fault(crashmill):
    images = [
        IMAGE,
        {"code_file": "/opt/libsentry.so", "image_addr": "0x60000"},
        {"code_file": "/lib/libc.so.6", "image_addr": "0x70000"},
    ]
    handler = [{"instruction_addr": at} for at in ("0x70010", "0x60020", "0x60010")]
    event = {"debug_meta": {"images": images}, "stacktrace": {"frames": STACK["frames"] + handler}}
    assert crashmill.result(event)["signature"] == ["draw", "main"]
