"""seeds.py PROGRAM FOLDER: fills FOLDER/store, and adds to the seeds that record.py kept."""

import gzip
import hashlib
import json
import struct
import subprocess
import sys
from pathlib import Path

import shrink

ROOT = Path(__file__).resolve().parents[2]
CORPUS = ROOT.parent / "shared" / "corpus"
PROGRAM, FOLDER = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
SEEDS, STORE = FOLDER / "seeds", FOLDER / "store"

# It faults in a signal handler, below a frame of no fixed size.
CRASHER = r"""
#include <signal.h>
static void handler(int number) { *(volatile int *)0 = number; }
__attribute__((noinline)) static int descend(int depth) {
    volatile char room[depth + 1];
    room[0] = depth ? descend(depth - 1) : raise(SIGUSR1);
    return room[0];
}
int main(int count, char **words) { return signal(SIGUSR1, handler), descend(count + 2); }
"""
ANNOTATIONS = {
    "prod": b"viewer",
    "sentry[tags][a]": b"b",
    "extra": b'{"ProductName":"viewer","Version":"1"}',
    "sentry": b'{"release":"1","user":{"id":"u"}}',
    "__sentry-event": b"\x83\xa7release\xa11\xa4user\x81\xa2id\xcd\x01\x02\xa1a\x92\xc0\xc3",
}
SESSION = b"""{"sessionId":"a","source":{"psi":{"resource":"PSI_RESOURCE_TYPE_CPU"}},
"metadata":{"pid":1,"labels":{"a":"b"},"kernelMeta":{"buildId":"q83v","textAddr":"16"}},
"captureDuration":"1.5s","captureStartTime":"2026-01-01T00:00:00Z","mappings":[{"buildId":"abcd"}],
"traces":[{"onCpuCount":2,"trace":{"kernelFrames":["17"],"userFrames":[{"resolved":{"fileOffset":9}}]}}]}"""
# Expressions give the CFA, and the place of the return address.
RULE = b"\0\x21\x04\x0b\xee\x07\x23\x10\x12\x28\0\0\x30\x16\x22" + b"\x22\x05\x02\x38\x1c"
TEXTS = [
    SESSION,
    b'{"threads":[{"called_from":2,"frames":["a!0x1",{"function":"grpc::Server::Run"}]},'
    b'{"id":2,"images":[{"name":"b"}],"frames":["rpcrt4.dll!0x2",{"function":"main"}]}]}',
    b"ChildEBP RetAddr\n0012ff70 00401234 app!draw(\n\tint row = 0n3,\n\tchar * a = 0x0)+0x1a\n",
    b"#0  f () at a.c:1\n#1  0x10 in g () at a.c:2\n\nThread 2 (LWP 1):\n" * 2,
    b"url rediss://user:p%40ss@[::1]:6379/2",
    b"url 127.0.0.1:6379",
    b"url s3://bucket/prefix",
    b"url https://user:secret@127.0.0.1:1/store/",
    b"url dfb8e43a-f242-3d73-a453-aeb6a777ef75-a 5AB380779000 C:\\bin\\app.exe",
    b"rules noise log*\nkeep app!f?ee # why\nstop main\n[project p]\nnoise-unmapped\ndepth 3\n",
    b"rules noise-module libx*\nstart-after a::*\nqualify *\nmiddleware rpc_*\nfamily-depth 1\n",
]


def keep(data):
    (SEEDS / hashlib.sha1(data).hexdigest()).write_bytes(data)


def run(*words):
    subprocess.run(words, cwd=FOLDER, check=True, capture_output=True)


def make_core():
    (FOLDER / "crasher.c").write_text(CRASHER)
    run("gcc", "-g", "-O1", "-static", "-Wl,--build-id", "crasher.c", "-o", "crasher")
    run(PROGRAM, "symbols", "add", "--store", STORE, "crasher")
    steps = ["handle SIGUSR1 nostop", "run", "generate-core-file crasher.core"]
    run("env", "-i", "gdb", "-batch", "-nx", *(f"-ex={step}" for step in steps), "./crasher")
    return shrink.core((FOLDER / "crasher.core").read_bytes())


def form(report):
    parts = [(f'"{name}"', value) for name, value in ANNOTATIONS.items()]
    parts.append(('"upload_file_minidump"; filename="a.dmp"', report))
    head = b"--fuzz\r\nContent-Disposition: form-data; name=%s\r\n\r\n%s\r\n"
    body = b"".join(head % (name.encode(), value) for name, value in parts)
    return body + b'--fuzz--\r\nmultipart/form-data; boundary="fuzz"'


def tombstone():
    def field(number, content):
        return shrink.varint(number << 3 | 2) + shrink.sized(content)

    frame = b"\x08\x10" + field(4, b"abort") + field(6, b"/a.apk!libc.so") + field(8, b"0a1b")
    thread = b"\x08\x07" + field(2, b"main") + field(4, frame) * 2
    cause = field(14, b"why") + field(15, field(1, b"stack overflow"))
    signal = field(10, field(2, b"SIGSEGV") + b"\x40\x01\x48\x08")
    return b"\x08\x01\x30\x07" + signal + cause + field(16, b"\x08\x07" + field(2, thread))


def add_stored_files():
    for path in [*FOLDER.glob("made/*/store/*/*/*"), *STORE.glob("ids/*/*")]:
        data = path.read_bytes() if path.is_file() and path.stat().st_size < 4096 else b""
        if data.startswith(b"{"):
            keep(b"record " + data)
        elif data.startswith((b"\x89SYMMAP", b"\x89UNWIND")):
            try:
                keep(shrink.blob(data))
            except (subprocess.CalledProcessError, StopIteration, struct.error):
                keep(data)  # A test has damaged it.


def add_variants(path):
    data = path.read_bytes()
    if data.startswith(shrink.PDB_MAGIC) and data[32:36] == struct.pack("<I", 4096):
        try:
            path.write_bytes(shrink.pdb(data))
        except (ValueError, StopIteration, struct.error):
            pass  # A test has damaged it.
    elif data.startswith(b"\n") and len(data) < 2048:  # A profile session's first field.
        for flag, message in enumerate([data, gzip.compress(data, mtime=0)]):
            keep(struct.pack(">BI", flag, len(message)) + message)


def main():
    # The tests' dumps need their programs' rules. Some of the files are damaged on purpose.
    subprocess.run([PROGRAM, "symbols", "add", "--store", STORE, SEEDS], capture_output=True)
    for path in list(SEEDS.iterdir()):
        add_variants(path)
    for path in [*CORPUS.glob("*/report.*"), *ROOT.glob("tests/field/*/report.*")]:
        keep(path.read_bytes())
        if (path.parent / "symbols").is_dir():
            run(PROGRAM, "symbols", "add", "--store", STORE, path.parent / "symbols")
    for path in CORPUS.glob("*/symbols/*.sym"):
        lines = path.read_bytes().splitlines(keepends=True)
        keep(b"".join(lines[:20] + lines[20 :: len(lines) // 40] + lines[-20:]))
    core = make_core()
    event = b'{"threads":[{"frames":["app!0x1010",{"function":"main"}]}]}'
    for data in [core, b"walk " + shrink.sized(RULE) + core, tombstone(), form(event), *TEXTS]:
        keep(data)
    for level in b"tfw":
        keep(b"cache %c\0" % level + shrink.sized(bytes(120)) + core)
    for line in (ROOT / "tests/signature-vectors.jsonl").read_text().splitlines():
        keep(b"name " + json.loads(line).get("function", "main").encode())
    add_stored_files()


main()
