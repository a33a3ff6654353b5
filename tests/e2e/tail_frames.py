"""Run inside gdb: prints the addresses of each thread's frames of tail calls as JSON."""

import json
import re

import gdb

bases, mappings = {}, []
text = gdb.execute("info proc mappings", to_string=True)
for start, end, path in re.findall(r"^ *(0x\w+) +(0x\w+) .* (/\S+)$", text, re.M):
    mappings.append((int(start, 16), int(end, 16), bases.setdefault(path, int(start, 16)), path))


def tail_frames(thread):
    thread.switch()
    frame = gdb.newest_frame()
    while frame:
        if frame.type() == gdb.TAILCALL_FRAME:
            pc = frame.pc()
            yield from (
                (path.rsplit("/")[-1], pc - base) for a, b, base, path in mappings if a <= pc < b
            )
        frame = frame.older()


first, threads = gdb.selected_thread(), gdb.selected_inferior().threads()
print("ANSWER", json.dumps({each.name: list(tail_frames(each)) for each in threads}))
first.switch()
