"""Results hold no personal data and no secrets from a report's text."""

import json

import pytest
from dumps import Minidump
from profiles import labelled
from support import breakpad, event, json_lines, signature_id

ID = "aa" * 20
PRIVATE = "zed@example.com in C:\\Users\\Zed Lee\\a with Bearer zed123"
MASKED = "[email] in C:\\Users\\[user]\\a with Bearer [secret]"


def test_all_text_is_masked_and_names_and_ids_are_not(crashmill):
    crashmill.add_text(breakpad(ID, ["main"]).replace("/src/", "/home/ci/"))
    image = "android.hardware.audio@2.0-impl.so"
    own = {"function": "ann@example.com", "file": "/home/zed/a.c"}
    kept = {"id": "a@b.example", "project": "p@q.example", "release": "com.example.app@2.0.1+45"}
    crash = event([own, f"{image}!0x1010"], {f"/home/zed/{image}": ID}, **kept)
    crash |= {"reason": PRIVATE, "message": PRIVATE, "os": PRIVATE}
    crash["tags"] = {"gpu": "none", "note": PRIVATE, "zed@example.com": "1", "DB_Password": "zed"}
    crash["threads"][0] |= {"name": PRIVATE, "called_from": 2}
    crash["threads"].append({"id": 2, "frames": [own]})

    result = crashmill.result(crash)
    assert {key: result[key] for key in kept} == kept
    assert [result[key] for key in ("reason", "message", "os")] == [MASKED] * 3
    assert result["tags"] == {
        "gpu": "none",
        "note": MASKED,
        "[email]": "1",
        "DB_Password": "[secret]",
    }
    assert result["threads"][0]["name"] == MASKED
    assert [(each["function"], each["file"]) for each in result["threads"][0]["frames"]] == [
        ("ann@example.com", "/home/[user]/a.c"),
        ("main", "/home/ci/app.cc"),
    ]
    assert result["images"][0]["name"] == image

    words = ("--store", crashmill.store, "-")
    for command in (["symbolicate", "--frame-trace"], ["explain"], ["chain"]):
        done = crashmill.run(*command, *words, "--json", stdin=json_lines([crash]))
        assert b"[user]" in done.stdout and b"zed" not in done.stdout.lower(), command
    text = crashmill.run("symbolicate", *words, stdin=json_lines([crash])).stdout.decode()
    assert PRIVATE in text and "/home/zed/a.c" in text and result["signature_id"] in text


def test_the_signature_is_made_from_the_unmasked_report(crashmill):
    frames = [{"function": name} for name in ["leaf", "b", "a", "b", "a", "main"]]
    result = crashmill.result(event(frames, reason="in /home/stackoverflow/a"))
    assert result["reason"] == "in /home/[user]/a"
    assert result["signature_id"] == signature_id(["a", "b"])


def test_a_threads_id_is_masked(crashmill):
    crash = event([{"function": "f"}])
    crash["threads"][0] |= {"id": "zed@example.com", "called_from": "zed@example.org"}
    crash["threads"].append({"id": "zed@example.org", "frames": [{"function": "g"}]})
    assert [each["id"] for each in crashmill.result(crash)["threads"]] == ["[email]"] * 2
    words = ("--store", crashmill.store, "--json", "-")
    for command in (["symbolicate", "--frame-trace"], ["explain"], ["chain"]):
        assert b"zed" not in crashmill.run(*command, *words, stdin=json_lines([crash])).stdout


def test_the_tag_ip_is_masked_unless_it_is_an_instruction_pointer(crashmill):
    result = crashmill.result(event([], tags={"ip": "192.0.2.1", "IP": "0x1000"}))
    assert result["tags"] == {"ip": "[secret]", "IP": "0x1000"}


def test_a_refusal_masks_what_it_quotes(crashmill):
    result = crashmill.result(event(["/home/zed/app"]), status=1)
    assert "/home/[user]/app" in result["error"]["message"]


def test_annotations_that_hold_sentrys_event_are_no_tags(crashmill):
    user = json.dumps({"user": {"id": "zed"}})
    hidden = ["sentry", "sentry__1", "sentry___initialScope", "__sentry-event", "sentry[user][id]"]
    kept = {"prod": "viewer", "sentry[release]": "viewer@2.0.1", "sentry[tags][gpu]": "none"}
    dump = Minidump().thread([0], pc=0x1000, sp=0x8000)
    dump.annotate("1" * 32, "2" * 32, dict.fromkeys(hidden, user) | kept, {}, {"sentry__2": "zed"})
    result = crashmill.result(bytes(dump))
    assert (result["tags"], result["release"]) == (
        kept | {"os.version": "10.0.19041"},
        "viewer@2.0.1",
    )


def test_a_profiles_labels_are_masked(crashmill):
    made = labelled({("/home/zed/jit",): 1})
    made.metadata.labels.update({"cmdline": PRIVATE, "api_key": "zed"})
    (line,) = crashmill.result_bytes(made.SerializeToString())
    result = json.loads(line)
    assert result["labels"] == {"cmdline": MASKED, "api_key": "[secret]"}
    assert result["frames"][0]["label"] == "/home/[user]/jit"


def test_printed_parameters_are_masked(crashmill):
    stack = (
        b"0:000> kP\n # Child-SP          RetAddr               Call Site\n"
        b"00 00000000`0014fe00 00000001`40001020     app!login(\n"
        b'\t\t\tchar * who = 0x00000001`40002000 "zed@example.com",\n'
        b'\t\t\tchar * password = 0x00000001`40002020 "zed")+0x10\n'
        b"01 00000000`0014fe40 00000000`00000000     app!main(void)+0x20\n"
    )
    (line,) = crashmill.result_bytes(stack, "--frame-trace")
    assert json.loads(line)["frame_trace"][0]["frames"][0]["parameters"].splitlines() == [
        'char * who = 0x00000001`40002000 "[email]"',
        'char * password = 0x00000001`40002020 "[secret]"',
    ]


@pytest.mark.parametrize("env", [{}, {"CRASHMILL_USER_KEY": ""}])
def test_without_a_key_a_result_has_no_user(crashmill, env):
    assert "user" not in crashmill.result(event([], user="zed"), env=env)
