"""Run inside gdb: prints each thread's physical frames as JSON, as offsets from their images."""

import json
import re

import gdb


def images():
    """The start, the end and the load base of each mapping of a file. None under qemu."""
    try:
        text = gdb.execute("info proc mappings", to_string=True)
    except gdb.error:
        return []
    bases, found = {}, []
    for start, end, path in re.findall(r"^ *(0x\w+) +(0x\w+) .* (/\S+)$", text, re.M):
        found.append((int(start, 16), int(end, 16), bases.setdefault(path, int(start, 16))))
    return found


def frames_of(thread, mappings):
    thread.switch()
    frame, found = gdb.newest_frame(), []
    while frame and len(found) < 100:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            pc = frame.pc()
            found.append(pc - next((base for a, b, base in mappings if a <= pc < b), 0))
        frame = frame.older()
    return found


gdb.execute("set backtrace past-main on")
crashed, mappings = gdb.selected_thread(), images()
threads = [crashed] + [each for each in gdb.selected_inferior().threads() if each != crashed]
print("ANSWER", json.dumps([(each.ptid[1], frames_of(each, mappings)) for each in threads]))
crashed.switch()
