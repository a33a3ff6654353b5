"""Core files of programs on this machine, with gdb's frames for them."""

import json
import os
import re
import subprocess
from pathlib import Path

PYTHON = Path("/usr/bin/python3.11")
NULL_READ = """
import ctypes
def read(_): return ctypes.string_at(0)
def each(): return list(map(read, [1]))
each()
"""


def gdb(*words):
    command = ["gdb", "-batch", "-nx", *map(str, words)]
    env = os.environ | {"DEBUGINFOD_URLS": ""}
    return subprocess.run(command, capture_output=True, text=True, env=env, timeout=120).stdout


def write_core(core, *command):
    gdb("-readnever", "-ex", "run", "-ex", f"gcore {core}", "--args", *command)
    assert core.exists()


def frames_by_gdb(program, core):
    said = gdb("-x", Path(__file__).parent / "named_frames.py", program, core)
    return [tuple(each) for each in json.loads(re.search(r"^ANSWER (.*)", said, re.M).group(1))]


def frames_of(result):
    (thread,) = [each for each in result["threads"] if each["crashed"]]
    return thread["frames"]


def names_and_lines(frames):
    return [(each.get("function"), each.get("line")) for each in frames]
