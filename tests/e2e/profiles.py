"""Profile sessions as an eBPF agent builds them, from real programs and kernels."""

import collections
import os
import random
import subprocess
import tempfile
from pathlib import Path

import oracle
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from grpc_tools import protoc
from support import ROOT, schema

PROFILE_SCHEMA = schema("profile")
METHOD = "/bistouri.v1.CaptureService/ReportSession"
# A distribution's vmlinux is too large to install for every run.
REAL_KERNEL = os.environ.get("TEST_VMLINUX")


def compile_session_class(edit=lambda text: text):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "capture.proto").write_text(edit((ROOT / "schemas/capture.proto").read_text()))
        words = [f"-I{folder}", f"-I{Path(protoc.__file__).parent}/_proto", "--include_imports"]
        assert protoc.main(["protoc", *words, f"-o{folder}/set", "capture.proto"]) == 0
        files = descriptor_pb2.FileDescriptorSet.FromString(Path(folder, "set").read_bytes())
    pool = descriptor_pool.DescriptorPool()
    for file in files.file:
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("bistouri.v1.SessionPayload"))


Session = compile_session_class()
EarlierSession = compile_session_class(
    lambda text: text.replace("fixed64 text_addr = 3", "uint64 kaslr_offset = 3")
    .replace("reserved 2;", "string comm = 2;")
    .replace("kernel_frames = 1;", "kernel_frames = 1 [packed = false];")
)

PROGRAM = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) static void sample(void) {
    void *frames[32];
    for (int i = 0, count = backtrace(frames, 32); i < count; i++) {
        Dl_info info;
        struct link_map *image;
        dladdr1(frames[i], &info, (void **)&image, RTLD_DL_LINKMAP);
        printf("%lx:%lx ", (long)frames[i], (long)frames[i] - image->l_addr);
    }
    puts("");
}
static volatile int sink;
static inline __attribute__((always_inline)) void checksum(void) {
    sample();
    sink++;
}
__attribute__((noinline)) static void parse(void) {
    checksum();
    sink += 2;
}
static int compare(const void *a, const void *b) {
    sample();
    return *(const int *)a - *(const int *)b;
}
__attribute__((noinline, noreturn)) static void leave(void) {
    sample();
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = getc(maps)) != EOF;)
        fputc(c, stderr);
    exit(0);
}
int main(void) {
    parse();
    qsort((int[]){2, 1}, 2, sizeof(int), compare);
    leave();
}
"""

KERNEL = """
static volatile int per_cpu __attribute__((section(".data..percpu"))) = 1, jiffies;
static inline __attribute__((always_inline)) int account(int n) { return jiffies += n * per_cpu; }
""" + "".join(
    f"int sys_call{n}(int n) {{\n  while (n--)\n    account(n + {n});\n  return jiffies;\n}}\n"
    for n in range(40)
)

# As x86's is, but with `_text` away from the load base, so that confusing the two shows.
KERNEL_SCRIPT = """
PHDRS { text PT_LOAD FLAGS(5); data PT_LOAD FLAGS(6); percpu PT_LOAD FLAGS(6); note PT_NOTE; }
SECTIONS {
  . = 0xffffffff80200000;
  .notes : { *(.note.gnu.build-id) } :text :note
  .text ALIGN(0x100) : { _text = .; *(.text*) } :text
  .data ALIGN(0x1000) : { *(.data) *(.bss) } :data
  .data..percpu 0 : { *(.data..percpu) } :percpu
  /DISCARD/ : { *(.eh_frame) }
}
"""

# `address` is the linker's, and `file_offset` is what the kernel reports of a user frame.
Frame = collections.namedtuple("Frame", "path address file_offset", defaults=[None])


def shell(folder, command):
    return subprocess.run(
        command, shell=True, cwd=folder, check=True, capture_output=True, text=True
    )


def build_kernel(folder):
    (folder / "kernel.c").write_text(KERNEL)
    (folder / "kernel.lds").write_text(KERNEL_SCRIPT)
    shell(
        folder,
        "clang-19 --target=x86_64-linux -g -O2 -fno-pic -mcmodel=kernel -nostdlib -static "
        "-fuse-ld=lld -Wl,--build-id=sha1,-T,kernel.lds,-e,_text kernel.c -o vmlinux",
    )
    return folder / "vmlinux"


def kernel_stacks(path, count, depth=4):
    chance = random.Random(1)
    functions = [each for each in oracle.symbols(path) if each.size > 1]
    return [
        [
            Frame(path, each.start + chance.randrange(level > 0, each.size))
            for level, each in enumerate(chance.choices(functions, k=depth))
        ]
        for _ in range(count)
    ]


def build_program(folder, compiler="clang-19 -fuse-ld=lld -Wl,--build-id"):
    (folder / "app.c").write_text(PROGRAM)
    shell(folder, f"{compiler} -g -O2 app.c -o app")
    return folder / "app"


def user_stacks(program):
    """Runs the program, and finds its frames' file offsets as the kernel does: from its maps."""
    done = shell(program.parent, f"./{program.name}")
    maps = [line.split() for line in done.stderr.splitlines()]

    def frame(word):
        ip, address = (int(part, 16) for part in word.split(":"))
        for span, _, offset, _, _, *path in maps:
            start, end = (int(part, 16) for part in span.split("-"))
            if start <= ip < end:
                return Frame(Path(path[0]), address, ip - start + int(offset, 16))
        raise LookupError(word)

    return [[frame(word) for word in line.split()] for line in done.stdout.splitlines()]


def session(traces, slide=0, id="0b9f6c1e-52a7-4d0c-9f43-6f1d2a8c7e55", kind=Session):
    """`traces` holds (kernel frames, user frames). Trace N has N + 1 on-CPU and N % 2 off-CPU."""
    made = kind(session_id=id, sample_period_nanos=1_000_000)
    kernels = {frame.path for stack, _ in traces for frame in stack}
    for kernel in kernels:
        meta = made.metadata.kernel_meta
        meta.build_id = bytes.fromhex(oracle.build_id(kernel))
        if kind is EarlierSession:
            meta.kaslr_offset = slide
        else:
            meta.text_addr = oracle.symbol(kernel, "_text").start + slide
    paths = sorted({frame.path for _, stack in traces for frame in stack})
    for path in paths:
        made.mappings.add(build_id=bytes.fromhex(oracle.build_id(path)).ljust(20, b"\0"))
    for number, (kernel, user) in enumerate(traces):
        trace = made.traces.add(on_cpu_count=number + 1, off_cpu_count=number % 2).trace
        trace.kernel_frames.extend(frame.address + slide for frame in kernel)
        for frame in user:
            resolved = trace.user_frames.add().resolved
            resolved.mapping_index, resolved.file_offset = (
                paths.index(frame.path),
                frame.file_offset,
            )
    made.total_samples = sum(each.on_cpu_count + each.off_cpu_count for each in made.traces)
    return made


def labelled(stacks, id="labelled"):
    """A session that needs no symbols. `stacks` maps names, outermost first, to counts."""
    made = Session(session_id=id)
    for names, count in stacks.items():
        trace = made.traces.add(on_cpu_count=count).trace
        for name in reversed(names):
            trace.user_frames.add().placeholder.label = name
    return made


def chains_of(result, trace):
    """The trace's frames, as one list of inlined calls for each address."""
    chains = [[]]
    for number in trace["frames"]:
        chains[-1].append(result["frames"][number])
        if not result["frames"][number].get("inline"):
            chains.append([])
    return chains[:-1]


def compare_with_llvm(result, traces):
    """For each image, how the result's names and lines relate to llvm-symbolizer's."""
    PROFILE_SCHEMA.validate(result)
    asked = collections.defaultdict(list)
    for (kernel, user), trace in zip(traces, result["traces"], strict=True):
        wanted = [
            (frame, level > 0) for stack in (kernel, user) for level, frame in enumerate(stack)
        ]
        for (frame, is_return), chain in zip(wanted, chains_of(result, trace), strict=True):
            named = [each for each in chain if "function" in each]
            asked[frame.path].append((frame.address - is_return, named))
    libc = oracle.real_debug_files()["libc"]
    return {
        path.name: oracle.Comparison(
            libc if "libc.so" in path.name else path, *zip(*pairs, strict=True)
        )
        for path, pairs in asked.items()
    }
