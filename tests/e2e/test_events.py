"""The native event in, the result out."""

import gzip
import hashlib
import hmac
import json
import subprocess

import pytest
from support import breakpad, event, functions_of, json_lines, schema

APP = "a1" * 20
CRASH = event(["app!0x1010", "app!0x1110"], {"app": APP}, release="2.4.1 é")


@pytest.fixture(autouse=True)
def symbols(crashmill):
    crashmill.add_text(breakpad(APP, ["f()", "main"]))


def placed(frames, base, **fields):
    images = [{"name": "/opt/app", "id": APP, "base": base, "size": 0x1200}]
    return {"images": images, "threads": [{"frames": frames}], **fields}


def test_a_whole_result(crashmill):
    about = {
        "id": "r1",
        "project": "viewer",
        "release": "2.4.1",
        "timestamp": "2026-12-01T09:30:00Z",
        "arch": "x86_64",
        "os": "linux",
        "reason": "SIGSEGV",
        "message": 'say "no"\n',
        "tags": {"gpu": "a"},
    }
    crash = {
        "threads": [
            {"id": "idle", "name": "io", "frames": [0x10]},
            {
                "id": 7,
                "crashed": True,
                "frames": [{"address": "0x5010", "trust": "context"}, "app+0x1110"],
            },
        ],
        "images": [
            {"name": "unused.so", "id": "bb"},
            {"name": "C:\\opt\\app", "id": APP.upper(), "base": 0x4000, "size": "2000"},
        ],
        "user": "u-17",
        "fault_address": 0,
        "unknown": [{"a": None}],
        **about,
    }
    schema("event").validate(crash)
    here = {"image": "app", "status": "resolved", "file": "/src/app.cc"}
    assert crashmill.result(crash, env={"CRASHMILL_USER_KEY": "k"}) == about | {
        "schema": "crashmill.result/1",
        "kind": "crash",
        "fault_address": "0x0",
        "user": hmac.new(b"k", b"u-17", "sha256").hexdigest()[:16],
        "bucket": "cluster",
        "signature_id": hashlib.sha1(b"f|main").hexdigest()[:16],
        "family_id": hashlib.sha1(b"f").hexdigest()[:16],
        "culprit": {
            "function": "f()",
            "image": "app",
            "image_id": APP,
            "file": "/src/app.cc",
            "line": 1,
        },
        "signature": ["f", "main"],
        "rules": "default/2",
        "images": [{"name": "app", "id": APP, "symbols": "found"}],
        "threads": [
            {
                "id": "idle",
                "name": "io",
                "crashed": False,
                "frames": [{"address": "0x10", "status": "unknown", "trust": "prewalked"}],
            },
            {
                "id": 7,
                "crashed": True,
                "frames": [
                    here | {"offset": "0x1010", "function": "f()", "line": 1, "trust": "context"},
                    here
                    | {"offset": "0x1110", "function": "main", "line": 2, "trust": "prewalked"},
                ],
            },
        ],
    }


def test_addresses(crashmill):
    high = 0xFFFFFFFF81000000
    results = crashmill.results(
        [
            placed(
                [
                    high + 0x1100,
                    high + 0x1100,
                    {"address": high + 0x1100, "exact": True},
                    high + 0x1200,
                ],
                high,
            ),
            placed(["0x3c51000100001010", "0xb4ff800100001110"], "0x100000000", arch="arm64e"),
            placed([0x12D5FFFF81001010], high, arch="aarch64"),
            placed(["0x3c51000100001010"], "0x100000000", arch="x86_64"),
        ]
    )
    assert [functions_of(each) for each in results] == [
        ["main", "f()", "main", "main"],
        ["f()", "main"],
        ["f()"],
        [None],
    ]
    assert results[1]["threads"][0]["frames"][0]["offset"] == "0x1010"


def test_a_signature_in_the_low_bits(crashmill):
    crash = placed(["0x347000001010"], "0x7000000000", arch="arm64")
    assert functions_of(crashmill.result(crash)) == ["f()"]


def test_a_field_that_looks_like_a_wrapper(crashmill):
    result = crashmill.result(b'{"project": "crashmill.report/1",\n"threads": []}')
    assert result["failure"]["reason"] == "no_frames"


def test_the_thumb_bit_is_ignored_but_kept(crashmill):
    crashmill.add_text(breakpad("b2" * 20, ["f", "g"], arch="arm"))
    result = crashmill.result(event(["app!0x1101", "app!0x1101"], {"app": "b2" * 20}, arch="arm"))
    assert [(each["function"], each["offset"]) for each in result["threads"][0]["frames"]] == [
        ("g", "0x1101"),
        ("f", "0x1101"),
    ]


def test_a_name_alone_selects_no_mapping(crashmill):
    twins = {"/a/app": APP, "/b/app": "b2" * 20}
    results = crashmill.results(
        [
            event(["app!0x1010"]),
            event(["app!0x1010", "/a/app!0x1010"], twins),
            event(["app!0x1010"], {"app": "../" + APP}),
        ]
    )
    assert [functions_of(each) for each in results] == [[None], [None, "f()"], [None]]


def test_the_reports_own_names_fill_gaps(crashmill):
    frames = [
        {"address": "lib!0x10", "function": "_ZN3Foo3barEi", "file": "foo.cc", "line": 3},
        {"address": "app!0x1010", "function": "stale"},
        {"function": "main"},
        {"address": "lib!0x20", "function": "<redacted>"},
    ]
    result = crashmill.result(event(frames, {"app": APP, "lib": "cc"}))
    assert functions_of(result) == ["Foo::bar(int)", "f()", "main", None]
    assert result["provisional"] and result["threads"][0]["frames"][0]["line"] == 3


LINES = json_lines([CRASH, CRASH | {"id": "b"}]).decode()
PRETTY = json.dumps([CRASH, CRASH | {"id": "b"}], indent=2)


@pytest.mark.parametrize(
    "saved",
    [
        PRETTY.encode(),
        b"\xef\xbb\xbf" + PRETTY.replace("\n", "\r\n").encode(),
        LINES.encode("utf-16"),
        b"\xfe\xff" + LINES.encode("utf-16-be"),
        ("Crashes from Monday\n\n" + LINES).encode(),
        ("    " + LINES.replace("\n", "\n\n    ")).encode(),
        gzip.compress(LINES.encode(), mtime=0),
        f"```json\n{LINES}```\n".encode(),
    ],
    ids=["array", "BOM and CRLF", "UTF-16", "UTF-16BE", "title", "indented", "gzip", "fenced"],
)
def test_a_file_as_people_save_it(crashmill, saved):
    assert crashmill.result_bytes(saved) == crashmill.result_bytes(LINES.encode())


@pytest.mark.parametrize(
    ("bad", "code", "cause"),
    [
        ('{"threads": [', "malformed", "cut short"),
        ('{"threads": [{"frames": ["0x1"', "malformed", "cut short"),
        ("not json", "unsupported", "not a crash report"),
        ('{"id": "x"}', "malformed", 'no "threads"'),
        ('{"threads": 5}', "malformed", '"threads": expected an array'),
        (
            '{"threads": [{"frames": ["0x1", "zz"]}]}',
            "malformed",
            "thread 0: frame 1: expected a hex",
        ),
        ('{"threads": [{"frames": [-1]}]}', "malformed", "not '-1'"),
        ('{"threads": [{"frames": [18446744073709551616]}]}', "malformed", "64 bits"),
        ('{"images": [{"base": 1.5}], "threads": []}', "malformed", 'image 0: "base"'),
        ('{"x": [1 2], "threads": []}', "malformed", "invalid JSON"),
        ('{"x": ' + "[" * 1100 + "]" * 1100 + ', "threads": []}', "too_large", "limit of 1100"),
        (json.dumps({"threads": [{}] * 10_001}), "too_large", "limit of 10000"),
        (json.dumps({"images": [{}] * 10_001, "threads": []}), "too_large", "limit of 10000"),
        ('{"schema":"crashmill.report/1","ref":"../../etc/hosts"}', "malformed", "not a reference"),
    ],
    ids=lambda value: value[:30],
)
def test_a_refused_report_leaves_its_neighbours_alone(crashmill, bad, code, cause):
    good = json.dumps(CRASH)
    before, refusal, after = crashmill.results(f"{good}\n{bad}\n{good}\n".encode(), status=1)
    assert before == after and before["bucket"] == "cluster"
    assert (refusal["error"]["code"], refusal["source"]) == (code, "-")
    assert cause in refusal["error"]["message"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b" \r\n", "empty"),
        (b"[]", "no events"),
        (b"\x00\xff", "not a crash report"),
        (gzip.compress(b" " * (65 << 20), 1, mtime=0), "limit of 64 MiB"),
    ],
    ids=lambda value: value[:12],
)
def test_a_refused_file(crashmill, content, cause):
    assert cause in crashmill.result(content, status=1)["error"]["message"]


def test_a_deep_thread_is_cut(crashmill):
    (thread,) = crashmill.result(event(["app!0x1010"] * 1500, {"app": APP}))["threads"]
    assert (len(thread["frames"]), thread["truncated"]) == (1024, True)


@pytest.mark.parametrize("most", [1000, 3000, 20_000, 100_000])
def test_a_large_result_keeps_the_crashed_thread_longest(crashmill, most):
    threads = [
        {"id": n, "crashed": n == 30, "frames": ["app!0x1010"] * 50 + ["app!0x1110"]}
        for n in range(40)
    ]
    crash = CRASH | {"threads": threads}
    (line,) = crashmill.result_bytes([crash], "--max-result-bytes", most)
    assert most - 7000 < len(line) <= most
    result = crashmill.result(crash, "--max-result-bytes", most)
    assert result["signature"] == ["f", "main"] and result["truncated"]
    (crashed,) = [each for each in result["threads"] if each["crashed"]]
    assert len(crashed["frames"]) == 51 if most > 10_000 else 0 < len(crashed["frames"]) < 51
    assert all(
        each.get("truncated", False) == (len(each["frames"]) < 51) for each in result["threads"]
    )
    assert [each["id"] for each in crashmill.result(crash, "--crashed-thread-only")["threads"]] == [
        30
    ]


def test_a_huge_message_does_not_push_the_frames_out(crashmill):
    result = crashmill.result(CRASH | {"message": "é" * 1_000_000})
    assert functions_of(result) == ["f()", "main"] and result["truncated"]


def test_text_stays_text(crashmill):
    odd = 'a\x1b[2J"\\\u202e\U0001f600\x00'
    crash = event([{"function": odd}], id=odd, message=odd)
    assert crashmill.result(crash)["message"] == odd
    text = crashmill.run(
        "symbolicate", "--store", crashmill.store, "-", stdin=json_lines([crash])
    ).stdout.decode()
    assert "\\x1b[2J" in text and not set(text) & set("\x1b\u202e\x00")
    assert crashmill.result(b'{"os": "caf\xe9 \\ud800", "threads": []}')["os"] == "caf\ufffd \ufffd"


def test_a_name_finds_only_its_own_image(crashmill):
    crashmill.add_text(breakpad("ab" * 20, ["of_liba"]))
    names = [f"lib{letter}.so" for letter in "abcdefgh"]
    result = crashmill.result(event([f"{name}!0x1004" for name in names], {"liba.so": "ab" * 20}))
    assert [(each["image"], each.get("function")) for each in result["threads"][0]["frames"]] == [
        (name, "of_liba" if name == "liba.so" else None) for name in names
    ]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "usage: crashmill COMMAND"),
        ("symbols", "incomplete command"),
        ("symbols list", "--store DIR|URL is required"),
        ("symbolicate --store s", "expected FILE"),
        ("symbolicate --store s --nope=secret x", "unknown flag --nope\n"),
        ("worker --brokers 127.0.0.1:1 --store s --threads 0", "--threads takes a whole number"),
        ("worker --brokers 127.0.0.1:1 --store s -X nope=secret", "-X nope"),
        ("worker --brokers 127.0.0.1:1 --store s --redis redis://:secret@h:x", "--redis: expected"),
    ],
)
def test_wrong_usage(crashmill, words, cause):
    done = crashmill.run(*words.split(), status=2)
    assert cause in done.stderr and "secret" not in done.stderr and not done.stdout


def test_a_full_disk_is_an_error(crashmill):
    with open("/dev/full", "w") as full:
        command = [crashmill.program, "symbols", "list", "--store", crashmill.store]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "No space left" in done.stderr
