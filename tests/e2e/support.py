"""Running crashmill as a user would, and making small inputs for it."""

import hashlib
import json
import os
import subprocess
import time
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).resolve().parents[2]
CORPUS = ROOT.parent / "shared" / "corpus"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="../shared/corpus is absent")

# A sanitizer's own exit status would otherwise pass for "some input was refused".
ENVIRONMENT = {
    **{
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("CRASHMILL_", "AWS_"))
    },
    "ASAN_OPTIONS": "exitcode=99",
    "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1",
    "DEBUGINFOD_URLS": "",
    "no_proxy": "127.0.0.1",
}


def schema(name):
    return jsonschema.Draft202012Validator(
        json.loads((ROOT / f"schemas/{name}.schema.json").read_text())
    )


RESULT_SCHEMA = schema("result")


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def json_lines(values):
    return "".join(json.dumps(value) + "\n" for value in values).encode()


def signature_id(names):
    return hashlib.sha1("|".join(names).encode()).hexdigest()[:16]


def event(frames, ids=None, **fields):
    """An event of one thread. `ids` maps image names to ids."""
    images = [{"name": name, "id": id} for name, id in (ids or {}).items()]
    return {"images": images, "threads": [{"frames": frames}], **fields}


def breakpad(id, functions, name="app", arch="x86_64", start=0x1000):
    """A symbol file. Function N covers 0x100 bytes from start + N * 0x100, at line N + 1."""
    lines = [f"MODULE Linux {arch} {id} {name}", "FILE 0 /src/app.cc"]
    for number, function in enumerate(functions):
        at = start + number * 0x100
        lines += [f"FUNC {at:x} 100 0 {function}", f"{at:x} 100 {number + 1} 0"]
    return "\n".join(lines) + "\n"


def report_of(case):
    (path,) = (CORPUS / case).glob("report.*")
    return path.read_bytes()


def functions_of(result, thread=0):
    return [frame.get("function") for frame in result["threads"][thread]["frames"]]


class Crashmill:
    def __init__(self, build, folder):
        self.program = build / "crashmill"
        self.folder = folder
        self.store = folder / "store"
        self.own_cache = {"XDG_CACHE_HOME": str(folder / "user-cache")}
        self.variables = {}

    def run(self, *words, stdin=b"", status=0, env=None):
        done = subprocess.run(
            [self.program, *map(str, words)],
            input=stdin,
            capture_output=True,
            env=ENVIRONMENT | self.own_cache | self.variables | (env or {}),
            cwd=self.folder,
            timeout=300,
        )
        done.stderr = done.stderr.decode()
        assert status in (None, done.returncode), done.stderr
        return done

    def json(self, *words, **options):
        return [
            json.loads(line) for line in self.run(*words, "--json", **options).stdout.splitlines()
        ]

    def add(self, *words, **options):
        return self.json("symbols", "add", "--store", self.store, *words, **options)

    def add_text(self, text):
        path = self.folder / "added.sym"
        path.write_text(text)
        return self.add(path)

    def list(self, **options):
        return self.json("symbols", "list", "--store", self.store, **options)

    def lookup(self, target, offsets, *words):
        stdin = "".join(f"{offset:#x}\n" for offset in offsets).encode()
        lines = self.json("lookup", "--store", self.store, target, *words, stdin=stdin)
        return [line["frames"] for line in lines]

    def result_bytes(self, events, *words, **options):
        stdin = events if isinstance(events, bytes) else json_lines(events)
        done = self.run(
            "symbolicate", "--store", self.store, "--json", "-", *words, stdin=stdin, **options
        )
        return done.stdout.splitlines()

    def results(self, events, *words, **options):
        results = [json.loads(line) for line in self.result_bytes(events, *words, **options)]
        for result in results:
            if "error" not in result:
                RESULT_SCHEMA.validate(result)
        return results

    def result(self, one, *words, **options):
        (result,) = self.results(one if isinstance(one, bytes) else [one], *words, **options)
        return result
