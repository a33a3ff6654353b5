"""Run inside gdb: prints the function and line of each frame of the current thread as JSON."""

import json

import gdb

gdb.execute("set backtrace past-main on")
frames, frame = [], gdb.newest_frame()
while frame:
    frames.append([frame.name(), frame.find_sal().line or None])
    frame = frame.older()
print("ANSWER", json.dumps(frames))
