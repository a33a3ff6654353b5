"""Minidumps that are put together here, from Microsoft's and Breakpad's descriptions."""

import struct
import uuid

CPU_TYPES = {"x86": 0, "arm": 5, "x86_64": 9, "arm64": 12}
PLATFORMS = {"windows": 2, "macos": 0x8101, "ios": 0x8102, "linux": 0x8201, "android": 0x8203}
# For each CPU: a word's format, the size of a CONTEXT, and where its registers lie.
CONTEXTS = {
    "x86": ("I", 716, 156, "edi esi ebx edx ecx eax fp pc cs flags sp"),
    "x86_64": ("Q", 1232, 120, "rax rcx rdx rbx sp fp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15 pc"),
    "arm": ("I", 368, 4, "r0 r1 r2 r3 r4 r5 r6 fp r8 r9 r10 r11 r12 sp lr pc"),
    "arm64": ("Q", 912, 8, " ".join(f"x{n}" for n in range(29)) + " fp lr sp pc"),
}


def word_size(cpu):
    return struct.calcsize(CONTEXTS[cpu][0])


class Minidump:
    def __init__(self, cpu="x86_64", system="linux"):
        self.cpu, self.system = cpu, system
        self.body = bytearray(32)
        self.threads, self.modules, self.unloaded, self.names = [], [], [], []
        platform = PLATFORMS[system]
        self.streams = {7: struct.pack("<H6x4I32x", CPU_TYPES[cpu], 10, 0, 19041, platform)}

    def put(self, content):
        """Returns its size and offset, packed."""
        self.body += content
        return struct.pack("<II", len(content), len(self.body) - len(content))

    def text(self, text, encoding="utf-16-le"):
        encoded = text.encode(encoding)
        return self.put(struct.pack("<I", len(encoded)) + encoded + b"\0\0")[4:]

    def context(self, registers):
        form, size, at, names = CONTEXTS[self.cpu]
        values = [registers.get(name, 0) for name in names.split()]
        return self.put(
            (bytes(at) + struct.pack(f"<{len(values)}{form}", *values)).ljust(size, b"\0")
        )

    def module(self, name, base, id, size=0x10000):
        """The id is a build id, or a GUID with dashes and perhaps an age."""
        if "-" in id:
            age = struct.pack("<I", int(id[37:] or "0", 16))
            record = b"RSDS" + uuid.UUID(id[:36]).bytes_le + age + b"app.pdb\0"
        else:
            record = b"LEpB" + bytes.fromhex(id)
        head = struct.pack("<QIII", base, size, 0, 0x5AB38077) + self.text(name)
        self.modules.append(head + bytes(52) + self.put(record) + bytes(24))
        return self

    def unloaded_module(self, name, base, size=0x10000, time=0x5AB38077):
        self.unloaded.append(struct.pack("<QIII", base, size, 0, time) + self.text(name))
        return self

    def thread(self, stack, id=1, name=None, stack_at=None, **registers):
        """The stack is bytes or words, and starts at `sp` unless `stack_at` says otherwise."""
        if not isinstance(stack, bytes):
            stack = struct.pack(f"<{len(stack)}{CONTEXTS[self.cpu][0]}", *stack)
        start = struct.pack("<Q", registers["sp"] if stack_at is None else stack_at)
        self.threads.append(
            struct.pack("<I20x", id) + start + self.put(stack) + self.context(registers)
        )
        if name:
            self.names.append(struct.pack("<I", id) + self.text(name) + bytes(4))
        return self

    def memory(self, address, content):
        self.streams[5] = self.listed([struct.pack("<Q", address) + self.put(content)])
        return self

    def exception(self, code, detail=0, address=0, parameters=(), thread=1, **registers):
        head = struct.pack("<I4xII8xQI4x", thread, code, detail, address, len(parameters))
        context = self.context(registers) if registers else bytes(8)
        self.streams[6] = (
            head + struct.pack("<15Q", *parameters, *[0] * (15 - len(parameters))) + context
        )
        return self

    def listed(self, entries):
        return struct.pack("<I", len(entries)) + b"".join(entries)

    def annotate(self, report, client, process, module, objects):
        def pairs(texts):
            return self.put(
                self.listed(
                    [self.text(k, "utf-8") + self.text(v, "utf-8") for k, v in texts.items()]
                )
            )

        typed = [
            self.text(k, "utf-8") + struct.pack("<I", 1) + self.text(v, "utf-8")
            for k, v in objects.items()
        ]
        info = struct.pack("<I", 1) + bytes(8) + pairs(module) + self.put(self.listed(typed))
        links = self.put(self.listed([bytes(4) + self.put(info)]))
        ids = uuid.UUID(report).bytes_le + uuid.UUID(client).bytes_le
        self.streams[0x43500001] = struct.pack("<I", 1) + ids + pairs(process) + links
        return self

    def __bytes__(self):
        streams = self.streams | {
            3: self.listed(self.threads),
            4: self.listed(self.modules),
            14: struct.pack("<II", 12, 24) + self.listed(self.unloaded),
            24: self.listed(self.names),
        }
        body, directory = bytearray(self.body), b""
        for kind, content in streams.items():
            directory += struct.pack("<III", kind, len(content), len(body))
            body += content
        body[:32] = b"MDMP" + struct.pack(
            "<IIIIIQ", 0xA793, len(streams), len(body), 0, 1_790_000_000, 0
        )
        return bytes(body + directory)


def saved(crashmill, dumps):
    paths = [crashmill.folder / f"{number}.dmp" for number in range(len(dumps))]
    for path, dump in zip(paths, dumps, strict=True):
        path.write_bytes(bytes(dump))
    return paths


def results_of(crashmill, dumps, *words):
    return crashmill.json(
        "symbolicate", "--store", crashmill.store, *saved(crashmill, dumps), *words
    )


def crashed_thread(result):
    (thread,) = [each for each in result["threads"] if each["crashed"]]
    return thread


def physical(thread):
    """Each frame that is on the stack, as its image, its offset and its trust."""
    return [
        (each.get("image"), int(each.get("offset") or each["address"], 16), each["trust"])
        for each in thread["frames"]
        if not each.get("inline") and not each.get("tail_call")
    ]
