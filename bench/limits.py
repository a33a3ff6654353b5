"""limits.py PROGRAM [WORD]...: what it costs to refuse a report of 60 MB that is past a limit.

The words pick the cases whose names hold them. Exits with 1 if one is not refused within a second.
"""

import gzip
import json
import os
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

SIZE = 60_000_000


def fill(piece: bytes, size: int = SIZE) -> bytes:
    return piece * (size // len(piece))


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, content: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(content)) + content


def minidump(kind: int, entry_size: int) -> bytes:
    entries = struct.pack("<I", SIZE // entry_size) + fill(b"\1" * entry_size)
    header = struct.pack("<4sIII16x", b"MDMP", 0xA793, 2, 32)
    return header + struct.pack("<6IH54x", 7, 56, 56, kind, len(entries), 112, 9) + entries


def elf(kind: int, segments: list[tuple[int, int, int, int]]) -> bytes:
    fields = kind, 62, 1, 0, 64, 0, 0, 64, 56, len(segments), 0, 0, 0
    return struct.pack("<16sHHI3QI6H", b"\x7fELF\2\1\1", *fields) + b"".join(
        struct.pack("<II6Q", what, 5, offset, address, 0, size, size, 1)
        for what, offset, address, size in segments
    )


def core_with_threads() -> bytes:
    notes = fill(struct.pack("<3I8s336x", 5, 336, 1, b"CORE"))
    return elf(4, [(4, 120, 0, len(notes))]) + notes


def core_with_images(count: int = 60_000) -> bytes:
    segments = [(1, 64 + 56 * count, number << 20, 4096) for number in range(count)]
    return elf(4, segments) + elf(3, [(1, 0, 0, 4096)]) + bytes(SIZE)


def stacks(title: bytes, frame: bytes) -> bytes:
    return fill(title + b"".join(frame % number for number in range(20)))


def sentry(key: bytes, inner: bytes, item: bytes) -> bytes:
    return b'{"platform":"native","level":"fatal","%s":{"%s":[%s{}]}}' % (
        key,
        inner,
        fill(item + b","),
    )


def ips(key: bytes, item: bytes) -> bytes:
    head = b'{"bug_type":"309"}\n{"exception":{"type":"EXC_CRASH"},"faultingThread":0,'
    return head + b'"%s":[%s{}]}' % (key, fill(item + b","))


def session(rest: bytes) -> bytes:
    return field(1, b"id") + field(3, b"\x08\x01") + rest


THREAD = b'{"id":1,"stacktrace":{"frames":[{"instruction_addr":"0x1010"}]}}'
IMAGE = b'{"type":"elf","code_file":"/lib/a.so","image_addr":"0x1000","image_size":9}'
APPLE_IMAGE = b"0x8000 - 0x4cfff +A armv7 <99e112d2> /var/A.app/A\n"
CASES: dict[str, Callable[[], bytes]] = {
    "size": lambda: b"MDMP" + bytes(65 << 20),
    "size, gzipped": lambda: fill(gzip.compress(bytes(1 << 24)), 1 << 20),
    "size, gzipped in an envelope": lambda: (
        lambda bomb: b'{}\n{"type":"attachment","attachment_type":"event.minidump","length":%d}\n%s'
        % (len(bomb), bomb)
    )(fill(gzip.compress(bytes(1 << 24)), 1 << 20)),
    "native threads": lambda: b'{"threads":[%s{}]}' % fill(b'{"frames":["0x1"]},'),
    "native nesting": lambda: b'{"a":%s%s}' % (b"[" * (SIZE // 2), b"]" * (SIZE // 2)),
    "sentry threads": lambda: sentry(b"threads", b"values", THREAD),
    "sentry images": lambda: sentry(b"debug_meta", b"images", IMAGE),
    "sentry values": lambda: sentry(b"stacktrace", b"frames", b'{"lineno":1}'),
    "envelope threads": lambda: b'{}\n{"type":"event"}\n' + sentry(b"threads", b"values", THREAD),
    "ips threads": lambda: ips(
        b"threads", b'{"id":1,"frames":[{"imageOffset":16,"imageIndex":0}]}'
    ),
    "ips images": lambda: ips(
        b"usedImages", b'{"base":4096,"size":9,"path":"/usr/lib/libsystem.dylib"}'
    ),
    "minidump threads": lambda: minidump(3, 48),
    "minidump images": lambda: minidump(4, 108),
    "microdump images": lambda: b"-----BEGIN BREAKPAD MICRODUMP-----\n" + fill(b"M 1000 0 9 0 a\n"),
    "core threads": core_with_threads,
    "core images": core_with_images,
    "protobuf tombstone threads": lambda: fill(field(16, field(2, b"\x08\x01"))),
    "session mappings": lambda: session(fill(field(8, field(1, b"id")))),
    "session traces": lambda: session(fill(field(4, b"\x18\x01"))),
    "session as JSON, traces": lambda: b'{"sessionId":"a","metadata":{},"traces":[%s{}]}'
    % fill(b'{"onCpuCount":1},'),
    "tombstone threads": lambda: stacks(
        b"pid: 1, tid: 2, name: a\nbacktrace:\n", b" #%02d pc 00001650  /lib/libc.so (abort+4)\n"
    ),
    "apple threads": lambda: stacks(b"Thread 1 Crashed:\n", b"%d  libc.dylib  0x7fff6c2a f + 10\n"),
    "apple images": lambda: b"Thread 1 Crashed:\nBinary Images:\n" + fill(APPLE_IMAGE),
    "sanitizer threads": lambda: stacks(b"", b"  #%d 0x55d0c0 in f(int) /src/a.cc:3:1\n"),
    "gdb threads": lambda: stacks(b"Thread 2 (LWP 1):\n", b"#%d  0x5131 in f (a=3) at a.cc:12\n"),
    "windbg threads": lambda: stacks(
        b"   0  Id: 1a.1b Suspend: 1\n", b"%02x 0012ff70 00401234 app!main+0x1a\n"
    ),
}


def measure(program: str, folder: Path) -> tuple[float, int, str]:
    """CPU seconds, peak MB, and the error. A fresh process starts it, so our memory is not counted."""
    words = ["/usr/bin/time", "-qo", "cost", "-f", "%U %S %M", program, "symbolicate", "--json"]
    done = subprocess.run([*words, "--store=.", "report"], cwd=folder, capture_output=True)
    user, system, kilobytes = (folder / "cost").read_text().split()
    error = json.loads(done.stdout.splitlines()[0]).get("error", {"code": "none", "message": ""})
    return float(user) + float(system), int(kilobytes) // 1000, "{code}: {message}".format(**error)


def main() -> int:
    status = 0
    with tempfile.TemporaryDirectory() as folder:
        for name, make in CASES.items():
            if sys.argv[2:] and not any(word in name for word in sys.argv[2:]):
                continue
            Path(folder, "report").write_bytes(make())
            seconds, megabytes, error = measure(os.path.abspath(sys.argv[1]), Path(folder))
            print(f"{name:30} {seconds:5.2f} s {megabytes:4} MB  {error[:90]}", flush=True)
            status |= seconds >= 1 or not error.startswith("too_large")
    return status


if __name__ == "__main__":
    sys.exit(main())
