"""Kernel, WinDbg, sanitizer and gdb text, written here in the layouts that those tools print."""

import random

import pytest
from support import breakpad, functions_of

X86_OOPS = """[    9.1] BUG: kernel NULL pointer dereference, address: 0000000000000008
[    9.1] Oops: 0002 [#1] PREEMPT SMP NOPTI
[    9.1] CPU: 2 UID: 0 PID: 77 Comm: kworker/2:1 Not tainted 6.12.3-amd64 #1
[    9.1] Workqueue: events drv_work [drv]
[    9.1] RIP: 0010:f+0x1a/0x90 [drv]
[    9.1] Code: 48 89 e5
[    9.1] Call Trace:
[    9.1]  <TASK>
[    9.1]  ? stale+0x5/0x20
[    9.1]  drv_work.cold+0x31/0x70 [drv]
[   10.0]  process_one_work+0x174/0x330
[   10.0]  kthread+0xcf/0x100
[   10.0]  ret_from_fork+0x31/0x50
[   10.0]  </TASK>
[   10.0] RIP: 0010:f+0x1a/0x90 [drv]
"""
KERNEL = {
    "x86": (X86_OOPS, ["f", "drv_work", "process_one_work"]),
    "arm": (
        """<1>[ 9.1] Internal error: Oops: 17 [#1] SMP ARM
<4>[ 9.1] PC is at f+0x1c/0x380 [drv]
<4>[ 9.1] LR is at g+0xe4/0x258
<4>[ 9.1] pc : [<c019d604>]    lr : [<c018dcc8>]    psr: 000f0193
<4>[ 9.1] [<c019d604>] (f [drv]) from [<c018dcc8>] (g+0xe4/0x258)
<4>[ 9.1] [<c018dcc8>] (g) from [<c0100060>] (ret_fast_syscall+0x0/0x54)
""",
        ["f", "g"],
    ),
    "new arm": (
        "PC is at f+0x1c/0x380\n f from g+0xe4/0x258\n g from kthread+0x10/0x54\n",
        ["f", "g"],
    ),
    "old x86": (
        """BUG: unable to handle kernel NULL pointer dereference at 0000000000000010
IP: [<ffffffffa0001010>] f+0x10/0x30 [drv]
RIP: 0010:[<ffffffffa0001010>]  [<ffffffffa0001010>] f+0x10/0x30 [drv]
Call Trace:
 <IRQ>  [<ffffffff81001020>] g+0x20/0x40
 [<ffffffff81001120>] system_call_fastpath+0x16/0x1b
""",
        ["f", "g"],
    ),
    "atomic": (
        """BUG: scheduling while atomic: sh/17/0x00000000
Preemption disabled at:
[<ffffffff8106e944>] elsewhere+0x774/0x1e24
Call Trace:
 __schedule_bug.cold+0xce/0xf4
 f+0x1c/0x20
 g+0x8c/0x1a0
 kthread+0x20/0x60
""",
        ["f", "g"],
    ),
    "panic": (
        """Kernel panic - not syncing: sysrq triggered crash
Call trace:
 dump_backtrace+0x0/0x1a0
 show_stack+0x18/0x30
 dump_stack_lvl+0x68/0x84
 panic+0x15c/0x32c
 f+0x1c/0x20
 g+0x8c/0x1a0
 el0_svc+0x20/0x60
""",
        ["f", "g"],
    ),
    "decoded": (
        """general protection fault, probably for non-canonical address 0xdffffc0000000001
RIP: 0010:inner include/linux/a.h:3 [inline]
RIP: 0010:f+0x1a/0x90 net/a.c:12
Call Trace:
 h net/b.c:7 [inline]
 g+0x31/0x70 net/b.c:40
 do_syscall_64+0x39/0xb0 arch/x86/entry/common.c:80
""",
        ["inner", "f", "h", "g"],
    ),
}


@pytest.mark.parametrize("layout", KERNEL)
def test_kernel_layouts(crashmill, layout):
    report, signature = KERNEL[layout]
    assert crashmill.result(report.encode())["signature"] == signature


def test_a_kernel_guess_is_kept_and_does_not_count(crashmill):
    result = crashmill.result(X86_OOPS.encode())
    (thread,) = result["threads"]
    assert [(frame.get("image"), frame["trust"]) for frame in thread["frames"][:2]] == [
        ("drv", "prewalked"),
        (None, "scan"),
    ]
    assert functions_of(result)[1] == "stale" and len(thread["frames"]) == 6
    assert (thread["id"], thread["name"], result["release"]) == (77, "kworker/2:1", "6.12.3-amd64")
    assert result["reason"].startswith("BUG: kernel NULL") and result["fault_address"] == "0x8"


WINDBG = {
    "kb x86": """ChildEBP RetAddr  Args to Child
0012ff30 00401050 00000001 00000002 00000003 app!Grid<int>::operator()+0x10
0012ff80 7c816fd7 00000001 00000002 00000003 app!main+0x20
""",
    "kb x64": """ # RetAddr           : Args to Child                       : Call Site
00 00007ff6`00001050 : 00000000`00000001 00000000`00000002 : app!Grid<int>::operator()+0x10
01 00007ffe`00002000 : 00000000`00000001 00000000`00000002 : app!main+0x20
""",
    "kv": """0012ff30 00401050 00000001 00000002 00000003 app!Grid<int>::operator()+0x10 (FPO: [0,0,0])
0012ff80 7c816fd7 00000001 00000002 00000003 app!main+0x20 (CONV: cdecl) [c:\\a b\\m.cc @ 9]
""",
    "shortened": """STACK_TEXT:
... : nt!KeBugCheckEx+0x104 ...
... : nt! ?? ::FNODOBFM::`string'+0x4518f ...
... : app!Grid<int>::operator() ...
... : app!main+0x20 ...
""",
    "kc": "app!Grid<int>::operator()\napp!main\nkernel32!BaseThreadInitThunk\n",
    "kp": """00 0012ff30 00401050 app!Grid<int>::operator()(char * s = 0x0012 "a!b")+0x10
01 0012ff80 7c816fd7 app!main(void)+0x20
""",
    "all threads": """0:001> ~*k
   0  Id: 1a2c.1b30 Suspend: 1 Teb: 7ffdf000 Unfrozen
ChildEBP RetAddr
0012fe00 00401000 app!idle+0x4
#  1  Id: 1a2c.1b34 Suspend: 1 Teb: 7ffde000 Unfrozen
ChildEBP RetAddr
0012ff30 00401050 app!Grid<int>::operator()+0x10
0012ff80 7c816fd7 app!main+0x20
""",
}
ANALYSIS = """Debug session time: Tue Dec  1 10:30:00.000 2026 (UTC + 1:00)
0:000> k
 # Child-SP          RetAddr           Call Site
00 000000e4`c0afe488 00007ffe`cc888037 ntdll!NtGetContextThread+0x14
0:000> !analyze -v
FAULTING_IP:
app!Grid<int>::operator()+10
   ExceptionCode: c0000005 (Access violation)
Attempt to write to address 0000000000000020
STACK_TEXT:
000000e4`c0aff950 00007ff6`00001050 : 00000000`00000001 : app!Grid<int>::operator()+0x10
000000e4`c0aff9b0 00007ffe`00002000 : 00000000`00000001 : app!main+0x20

SYMBOL_NAME:  app!Grid<int>::operator()+10
000000e4`c0afe928  00007ffe`cc9300b8 app!residue+0x3b8
"""


@pytest.mark.parametrize("report", [*WINDBG.values(), ANALYSIS], ids=[*WINDBG, "analysis"])
def test_windbg_layouts(crashmill, report):
    logged = "".join(f"09:30:00.120 [cdb] {line}\n" for line in report.splitlines())
    result = crashmill.result(report.encode())
    assert result["signature"] == ["grid::operator()", "main"]
    assert crashmill.result(logged.encode()) == result


def test_an_analysis_keeps_the_cause(crashmill):
    result = crashmill.result(ANALYSIS.encode())
    assert (result["reason"], result["fault_address"]) == ("Access violation (c0000005)", "0x20")
    assert result["timestamp"] == "2026-12-01T09:30:00Z" and len(functions_of(result)) == 2


def test_windbg_return_addresses_belong_to_the_next_row(crashmill):
    result = crashmill.result(b"""ChildEBP RetAddr
WARNING: Frame IP not in any known module. Following frames may be wrong.
0012ff2c 00401050 0x41414141
0012ff30 00401150 app!draw+0x10
0012ff80 7c816fd7 app!Ordinal7+0x5a3c1
0012ffc0 00000000 plugin+0x6fd7
0:000> lm
00400000 00480000   app        (export symbols)       app.exe
""")
    top, draw, far, plugin = result["threads"][0]["frames"]
    assert (top["address"], top["status"]) == ("0x41414141", "unknown")
    assert (draw["offset"], draw["function"]) == ("0x1050", "draw")
    assert (far["offset"], far["status"]) == ("0x1150", "unknown")
    assert (plugin["image"], plugin["offset"]) == ("plugin", "0x6fd7")
    assert result["failure"]["reason"] == "unmapped_address"


def test_a_sanitizer_frames_parts_stay_apart(crashmill):
    line = b"#0 0x55d0c0 in ns::f(int, char const*) (/opt/a+0x10c0) (BuildId: 0a1b2c3d)\n"
    result = crashmill.result(line)
    (frame,) = result["threads"][0]["frames"]
    assert (frame["function"], frame["image"]) == ("ns::f(int, char const*)", "a")
    assert (frame["offset"], result["images"][0]["id"]) == ("0x10c0", "0a1b2c3d")


def test_a_fixed_address_is_not_looked_up_as_an_offset(crashmill):
    crashmill.add_text(breakpad("A" * 32 + "0", ["wrong"], start=0x401000))
    line = f"#0 0x401010 in right (/opt/app+0x401010) (BuildId: {'a' * 32})\n"
    assert functions_of(crashmill.result(line.encode())) == ["right"]


def test_hwasan(crashmill):
    result = crashmill.result(b"""==9==ERROR: HWAddressSanitizer: tag-mismatch on address 0x4a20 at pc 0x5a
WRITE of size 4 at 0x4a20 tags: 5b/83 (ptr/mem) in thread T0
    #0 0x5a in Grid::set(int) const /my src/grid.cc:7:3
    #1 0x7b in main C:\\my src\\main.cc:12

freed by thread T0 here:
    #0 0x9c in free (/system/lib64/libclang_rt.hwasan-aarch64-android.so+0x2c)
""")
    assert (result["reason"], result["signature"]) == ("tag-mismatch", ["grid::set", "main"])
    used, freed = result["threads"]
    assert [frame["file"] for frame in used["frames"]] == ["/my src/grid.cc", "C:\\my src\\main.cc"]
    assert freed["name"] == "freed by thread T0 here"


def test_a_core_files_backtrace_starts_under_its_handler(crashmill):
    result = crashmill.result(b"""Program terminated with signal SIGSEGV, Segmentation fault.
#0  0x00007f10 in raise () from /lib/libc.so.6
(gdb) bt
#0  0x00007f10 in raise () from /lib/libc.so.6
#1  0x00005510 in on_crash (number=11) at a.cc:3
#2  <signal handler called>
#3  inner (text=0x55 "x) at y.c:1") at a.h:5
#4  std::function<void ()>::operator()() const (this=0x7ffc) at f.h:9
#5  0x00005530 in (anonymous namespace)::less<int (*)(int)> (a=..., b@entry=2)
    at a.cc:20
#6  0x00007f20 in ??? () at /lib/libstdc++.so.6
#7  0x00005540 in main () at a.cc:30
""")
    assert (result["reason"], result["signature"]) == ("SIGSEGV", ["inner", "less", "main"])
    frames = result["threads"][0]["frames"]
    assert [frame.get("line") for frame in frames] == [None, 3, None, 5, 9, 20, None, 30]
    assert [number for number, frame in enumerate(frames) if frame.get("inline")] == [3]


def test_a_tools_noise_leaves_native_events_alone(crashmill):
    names = ["panic", "fuzzer::run", "printf", "<signal handler called>", "kthread", "main"]
    result = crashmill.result({"threads": [{"frames": [{"function": name} for name in names]}]})
    assert result["signature"][:3] == names[:3] and result["signature"][-2:] == names[-2:]


def test_two_crashes_of_one_bug_have_two_ids(crashmill):
    first, second = (crashmill.result(X86_OOPS.replace("77", pid).encode()) for pid in ("7", "8"))
    assert first["id"] != second["id"] and first["signature_id"] == second["signature_id"]


def test_limits(crashmill):
    deep = "".join(f"#{number} 0x{number + 1:x} in f{number} a.c:1\n" for number in range(5000))
    (thread,) = crashmill.result(deep.encode())["threads"]
    assert (len(thread["frames"]), thread["truncated"]) == (1024, True)
    many = b"Thread 1 (LWP 1):\n#0  0x1 in f ()\n" * 10_001
    assert "limit of 10000" in crashmill.result(many, status=1)["error"]["message"]


def test_no_signature_spans_missing_frames(crashmill):
    for row in ("#{0}  0x1{0} in {1} () at a.c:1\n", "#{0} 0x1{0} in {1} a.c:1\n"):
        result = crashmill.result((row.format(0, "f") + "...\n" + row.format(9, "main")).encode())
        assert functions_of(result) == ["f", None, "main"]
        assert result["bucket"] == "symbolication_failure"


@pytest.mark.parametrize(
    "content",
    [
        random.Random(1).randbytes(1 << 20) + b"\napp!draw\napp!main\n",
        b"Hello!This is no crash.\nReally!It is not.\n#1 on my list (today)\n",
    ],
    ids=["binary", "prose"],
)
def test_what_only_looks_like_a_stack_is_refused(crashmill, content):
    assert crashmill.result(content, status=1)["error"]["code"] == "unsupported"
