"""Each format of unwind rules, on code that runs in an emulator.

The emulator stops at every instruction. What was called and has not returned is the true stack.
"""

import re
import struct
import subprocess

import oracle
import pytest
import unicorn
from dumps import CONTEXTS, Minidump, crashed_thread, physical, results_of
from test_platforms import id_in, instructions
from unicorn import arm64_const, arm_const, x86_const

SOURCE = """
#define APART __attribute__((noinline))
typedef volatile int cell;
APART int leaf(cell *p, int n) { *p = n; return *p + 1; }
APART int local(cell *p) { cell room[9]; room[*p & 7] = 1; return room[*p & 7] + *p; }
APART int small(cell *p, int n) { return leaf(p, n) + local(p); }
APART int saving(cell *p, int a, int b, int c) {
    int d = *p, e = *p, f = *p, g = *p, h = *p, i = *p, sum = small(p, a);
    *p = a; *p = b; *p = c; *p = d; *p = e; *p = f; *p = g; *p = h; *p = i;
    return sum;
}
APART int large(cell *p) { cell room[900]; room[0] = *p; return saving(room, *p, 2, 3) + room[0]; }
APART int floating(cell *p) { double x = *p, y = *p; int n = large(p); return n + (int)(x * y + n); }
APART int growing(int size) { cell *p = __builtin_alloca(size); *p = 1; return floating(p) + *p; }
APART int aligned(int n) { _Alignas(64) cell x = n; return growing(x) + leaf(&x, 2); }
APART int early(cell *p) { if (*p == 5) return 0; return aligned(*p) * *p; }
int _fltused;
int main(void) { cell size = 48; return early(&size) + 1; }
"""
COMPILE = "clang-19 -O2 -fno-stack-protector -mno-stack-arg-probe -c app.c --target="
OMIT = " -fomit-frame-pointer"
ELF = " && ld.lld-19 --build-id -e main app.o -o app --unresolved-symbols=ignore-all"
PE = " -g -gcodeview && lld-link-19 app.o /entry:main /subsystem:console /debug /out:app.exe /safeseh:no"
MINGW = " && lld-link-19 -lldmingw app.o /entry:main /subsystem:console /build-id /debug:symtab /out:app.exe /safeseh:no"


def apple(cpu, flags=""):
    return f"{cpu}-apple-macos11 {flags} && ld64.lld-19 -arch {cpu} -platform_version macos 11 11 app.o -o app"


# Where the walk claims to be right.
EVERYWHERE, PAST_PROLOGUES, IN_BODIES = range(3)
FORMATS = {
    "eh_frame x86_64": ("x86_64", "linux", f"x86_64-linux-gnu{OMIT}{ELF}", EVERYWHERE),
    "eh_frame x86": ("x86", "linux", f"i686-linux-gnu -fno-pic{OMIT}{ELF}", EVERYWHERE),
    "eh_frame arm64": ("arm64", "android", f"aarch64-linux-gnu{OMIT}{ELF}", EVERYWHERE),
    "debug_frame": (
        "x86_64",
        "linux",
        f"x86_64-linux-gnu -g -gz -fno-asynchronous-unwind-tables -fno-unwind-tables{OMIT}{ELF}",
        IN_BODIES,
    ),
    "exidx": ("arm", "android", f"armv7a-linux-gnueabihf -funwind-tables{OMIT}{ELF}", IN_BODIES),
    "exidx thumb": (
        "arm",
        "android",
        f"armv7a-linux-gnueabihf -mthumb -funwind-tables{ELF}",
        IN_BODIES,
    ),
    "compact x86_64": ("x86_64", "macos", apple("x86_64"), PAST_PROLOGUES),
    "compact x86_64 frameless": ("x86_64", "macos", apple("x86_64", OMIT), PAST_PROLOGUES),
    "compact arm64": ("arm64", "ios", apple("arm64"), PAST_PROLOGUES),
    "compact arm64 frameless": ("arm64", "ios", apple("arm64", OMIT), PAST_PROLOGUES),
    "pe x64": ("x86_64", "windows", f"x86_64-pc-windows-msvc{PE}", EVERYWHERE),
    "pe arm64": ("arm64", "windows", f"aarch64-pc-windows-msvc{PE}", EVERYWHERE),
    "pe arm64 with records": (
        "arm64",
        "windows",
        f"aarch64-pc-windows-msvc -fno-omit-frame-pointer{PE}",
        EVERYWHERE,
    ),
    "pdb frame data": (
        "x86",
        "windows",
        f"i686-pc-windows-msvc -fno-omit-frame-pointer{PE}",
        IN_BODIES,
    ),
    "mingw x86": (
        "x86",
        "windows",
        f"i686-w64-windows-gnu -funwind-tables{OMIT}{MINGW}",
        IN_BODIES,
    ),
}
MACHINES = {
    "x86": (
        unicorn.UC_ARCH_X86,
        unicorn.UC_MODE_32,
        x86_const,
        "X86",
        {"fp": "ebp", "sp": "esp", "pc": "eip", "flags": "eflags"},
    ),
    "x86_64": (
        unicorn.UC_ARCH_X86,
        unicorn.UC_MODE_64,
        x86_const,
        "X86",
        {"fp": "rbp", "sp": "rsp", "pc": "rip"},
    ),
    "arm": (unicorn.UC_ARCH_ARM, unicorn.UC_MODE_ARM, arm_const, "ARM", {"fp": "r7"}),
    "arm64": (unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM, arm64_const, "ARM64", {}),
}
STACK, STACK_SIZE, IMAGE_SIZE = 0x70000000, 0x2000, 0x40000
CALL = re.compile(r"(call[lq]?|blx?)\s")
RETURN = re.compile(r"ret|pop(\.w)?\s.*pc|bx\s+lr")
UNDOES_FRAME = re.compile(
    r"pop|vpop|(add|sub|lea|mov)[lq]?\s.*%[er]sp$|ld[pr]\s.*\[sp|(add|sub|mov)(\.w|w)?\s+sp,"
)
BODY = re.compile(r"call|bl|mov[lq]\s.*, .*\(%(?![er]sp)|str(\.w)?\s+[wr]\d+, \[[xr]")


def image_base(path):
    if path.suffix == ".exe":
        return int(
            re.search(r"ImageBase: (\w+)", oracle.output("llvm-readobj-19", "-h", path)).group(1),
            16,
        )
    return oracle.load_base(path) if path.read_bytes().startswith(b"\x7fELF") else 1 << 32


def load(machine, path):
    text = oracle.output("llvm-objdump-19", "-s", path)
    for address, digits in re.findall(r"^ ([0-9a-f]{5,}) ((?:[0-9a-f]+ ){1,4})", text, re.M):
        machine.mem_write(int(address, 16), bytes.fromhex(digits))


def epilogues(listing):
    found, is_epilogue = set(), False
    for address in sorted(listing, reverse=True):
        is_epilogue = RETURN.match(listing[address]) or (
            is_epilogue and UNDOES_FRAME.match(listing[address])
        )
        found |= {address} if is_epilogue else set()
    return found


def snapshots(cpu, path, base, is_thumb):
    """For each instruction that runs: its address, the registers, the stack, the code and the callers."""
    arch, mode, constants, prefix, aliases = MACHINES[cpu]
    numbers = {
        name: getattr(constants, f"UC_{prefix}_REG_{aliases.get(name, name).upper()}")
        for name in CONTEXTS[cpu][3].split()
    }
    machine = unicorn.Uc(arch, mode)
    machine.mem_map(base, IMAGE_SIZE)
    machine.mem_map(STACK, STACK_SIZE)
    load(machine, path)
    # Leftovers that would lead a scan astray.
    listing = instructions(path)
    form = CONTEXTS[cpu][0]
    machine.mem_write(
        STACK, struct.pack(form, sorted(listing)[2]) * (STACK_SIZE // 2 // struct.calcsize(form))
    )
    machine.reg_write(
        numbers["sp"], STACK + STACK_SIZE - (72 if cpu == "x86_64" else 68 if cpu == "x86" else 64)
    )
    if cpu == "arm":
        machine.reg_write(arm_const.UC_ARM_REG_FPEXC, 1 << 30)
    callers, found = [], []

    def step(_, address, size, __):
        if callers and callers[0] == address:
            callers.pop(0)
        registers = {name: machine.reg_read(number) for name, number in numbers.items()}
        stack = bytes(machine.mem_read(registers["sp"], STACK + STACK_SIZE - registers["sp"]))
        code = bytes(machine.mem_read(address, 128))
        found.append((address, registers, stack, code, list(callers)))
        if CALL.match(listing[address]):
            callers.insert(0, address + size)
        elif not callers and RETURN.match(listing[address]):
            machine.emu_stop()

    machine.hook_add(unicorn.UC_HOOK_CODE, step)
    entry = re.search(r"^(\w+) <_?main>", oracle.output("llvm-objdump-19", "-d", path), re.M)
    start = (
        int(entry.group(1), 16)
        if entry
        else base
        + int(
            re.search(
                r"AddressOfEntryPoint: (\w+)", oracle.output("llvm-readobj-19", "-h", path)
            ).group(1),
            16,
        )
    )
    machine.emu_start(start | is_thumb, 1)
    return found


@pytest.mark.parametrize("name", FORMATS)
def test_every_instruction(crashmill, tmp_path, name):
    cpu, system, recipe, reach = FORMATS[name]
    (tmp_path / "app.c").write_text(SOURCE + ("void __main(void) {}" if "mingw" in name else ""))
    subprocess.run(COMPILE + recipe, shell=True, check=True, cwd=tmp_path)
    path = tmp_path / ("app.exe" if system == "windows" else "app")
    (added,) = crashmill.add("app.pdb" if "pdb" in name else path)
    assert "unwind" in added["detail"]
    base, listing, id = image_base(path), instructions(path), id_in(path)
    outside_bodies = {at for at, text in listing.items() if not BODY.match(text)}
    left_out = {
        EVERYWHERE: set(),
        PAST_PROLOGUES: outside_bodies - epilogues(listing),
        IN_BODIES: outside_bodies,
    }[reach]
    if (
        "compact" in name or "exidx" in name
    ):  # The walker knows a function's first instruction by its symbol.
        left_out -= {
            int(at, 16)
            for at in re.findall(r"^(\w+) <", oracle.output("llvm-objdump-19", "-d", path), re.M)
        }
    stops = [
        each for each in snapshots(cpu, path, base, "thumb" in name) if each[0] not in left_out
    ]
    assert max(len(callers) for *_, callers in stops) == 8 and len(stops) > 15
    dumps = [
        Minidump(cpu, system)
        .module("app", base, id, IMAGE_SIZE)
        .thread(stack, **registers)
        .memory(address, code)
        for address, registers, stack, code, _ in stops
    ]
    for (address, *_, callers), result in zip(stops, results_of(crashmill, dumps), strict=True):
        ours = [
            (offset & ~(cpu == "arm"), trust)
            for _, offset, trust in physical(crashed_thread(result))
        ]
        true = [(address - base, "context")] + [(each - base, "cfi") for each in callers]
        assert ours[: len(true)] == true, listing[address]
