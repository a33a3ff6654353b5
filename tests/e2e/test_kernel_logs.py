"""Kernel logs, made up in the shapes that kernels print. The signatures are model-labelled."""

import pytest
from support import functions_of


def trace(*names):
    return "Call Trace:\n" + "".join(f" {name}+0x10/0x90\n" for name in [*names, "kthread"])


def at(seconds, text):
    lines = enumerate(text.splitlines())
    return "".join(f"[{seconds + number / 1e5:12.6f}] {line}\n" for number, line in lines)


def oops(name):
    title = "BUG: kernel NULL pointer dereference, address: 0000000000000008\nOops: 0002 [#1] SMP\n"
    return f"{title}RIP: 0010:{name}+0x1a/0x90\n{trace('work')}---[ end trace 0 ]---\n"


def warning(name):
    return f"WARNING: CPU: 0 PID: 1 at a.c:9 {name}+0x1/0x9\nRIP: 0010:{name}+0x1/0x9\n{trace()}"


def hung(name):
    return f"INFO: task {name}:8 blocked for more than 120 seconds.\n{trace('schedule', name)}"


def panic(message, name):
    return f"Kernel panic - not syncing: {message}\n{trace('dump_stack', 'panic', name)}"


LOGS = {
    "a warning, then an oops": ([(3, warning("a")), (3.5, oops("b"))], "a b"),
    "two warnings": ([(3, warning("a")), (3.1, warning("b"))], "a b"),
    "two oopses": ([(3, oops("a")), (900, oops("b"))], "a b"),
    "a second CPU's echo": ([(3, oops("a")), (3.2, oops("b")), (3.3, warning("c"))], "a"),
    "the panic after an oops": ([(3, oops("a")), (9, panic("Fatal exception", "b"))], "a"),
    "panic_on_warn": ([(3, warning("a")), (4, panic("panic_on_warn set ...", "b"))], "a"),
    "a panic of its own": ([(3, warning("a")), (90, panic("bad table", "b"))], "a b"),
    "later hung tasks": ([(3, oops("a")), (240, hung("b")), (360, hung("c"))], "a"),
    "hung tasks alone": ([(3, warning("a")), (240, hung("b")), (241, hung("c"))], "a b"),
    "a hung task in the next boot": ([(900, oops("a")), (240, hung("b"))], "a b"),
}


@pytest.mark.parametrize("name", LOGS)
def test_what_follows_from_a_fault_is_no_second_bug(crashmill, name):
    parts, culprits = LOGS[name]
    results = crashmill.results("".join(at(*part) for part in parts).encode())
    assert [each["signature"][0] for each in results] == culprits.split()


PC_LINES = {
    "MIPS": "epc   : 8012abcd f+0x1c/0x40 [drv]\nra    : 8012ab00 g+0x10/0x90",
    "RISC-V": "epc : f+0x1c/0x40 [drv]\n ra : g+0x10/0x90",
    "LoongArch": "   ra: 9000000000223b00 g+0x10/0x90\n  ERA: 9000000000223bcd f+0x1c/0x40",
    "SPARC": "TPC: <f+0x1c/0x40 [drv]>\nRPC: <g+0x10/0x90>",
    "PA-RISC": " IAOQ[0]: f+0x1c/0x40\n IAOQ[1]: f+0x20/0x40\n RP(r2): g+0x10/0x90",
    "PowerPC": "NIP:  c000000000431a8e LR: c000000000431a00\nNIP [c000000000431a8e] .f+0x1c/0x40\n"
    "LR [c000000000431a00] .g+0x10/0x90",
    "s390": "Krnl PSW : 0704c00180000000 000003ff80431a8e (f+0x1c/0x40 [drv])",
    "m68k": "PC: [<0002abcd>] f+0x1c/0x40",
    "i386": "EIP: 0060:[<c012abcd>] EFLAGS: 00010246 CPU: 0\nEIP is at f+0x1c/0x40",
}


@pytest.mark.parametrize("cpu", PC_LINES)
def test_the_faulting_frame_comes_first(crashmill, cpu):
    report = at(5, f"kernel BUG at a.c:3!\n{PC_LINES[cpu]}\n{trace('g')}")
    assert functions_of(crashmill.result(report.encode())) == ["f", "g", "kthread"]


STALL = "rcu: INFO: rcu_preempt self-detected stall on CPU\n"
DETECTOR = ["dump_stack", "rcu_dump_cpu_stacks", "rcu_sched_clock_irq", "update_process_times"]
ALONE = {
    "a stall on arm64": STALL + trace(*DETECTOR, "el1h_64_irq_handler", "el1h_64_irq", "f", "g"),
    "a stall on old x86": STALL + trace(*DETECTOR, "apic_timer_interrupt", "<EOI> f", "g"),
    "a stall on PowerPC": STALL
    + trace(*DETECTOR, "decrementer_common_virt").removesuffix(" kthread+0x10/0x90\n")
    + "--- interrupt: 900 at f+0x1c/0x40\nNIP:  c000000000431a8e LR: c000000000431a00\n"
    + "NIP [c000000000431a8e] f+0x1c/0x40\nLR [c000000000431a00] g+0x10/0x90\n--- interrupt: 900\n"
    + trace("g").removeprefix("Call Trace:\n"),
    "a lock's state": "WARNING: inconsistent lock state\n{SOFTIRQ-ON-W} state was registered at:\n"
    + "  lock_acquire+0x1/0x9\n  elsewhere+0x1/0x9\nstack backtrace:\n"
    + trace("dump_stack_lvl", "print_usage_bug.part.0", "mark_lock", "__lock_acquire", "f", "g"),
    "Lustre's assert": "LustreError: 71:0:(a.c:3:f()) ASSERTION( n > 0 ) failed:\n"
    + trace("libcfs_call_trace", "lbug_with_loc", "f", "g")
    + panic("LBUG", "lbug_with_loc"),
}


@pytest.mark.parametrize("name", ALONE)
def test_the_kernels_own_machinery_is_not_blamed(crashmill, name):
    result = crashmill.result(at(5, ALONE[name]).encode())
    assert (result["signature"], result["reason"]) == (["f", "g"], ALONE[name].split("\n")[0])
