"""Run inside gdb: prints each frame's integers, pointers and enums, and its registers, as JSON."""

import json

import gdb


def spelled(symbol, frame):
    kind = symbol.type.strip_typedefs().code
    if kind not in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ENUM):
        return None
    try:
        value = symbol.value(frame)
    except gdb.error:  # gdb 13 refuses some of clang's typed expressions.
        return "no answer"
    if value.is_optimized_out:
        return "optimised_out"
    if kind == gdb.TYPE_CODE_PTR:
        return hex(int(value))
    return str(int(value)) if kind == gdb.TYPE_CODE_INT else str(value)


def variables_of(frame):
    block, seen = frame.block(), set()
    while True:
        for symbol in block:
            # gdb lists a variable again from an inlined call's abstract origin.
            is_data = symbol.is_argument or symbol.is_variable or symbol.is_constant
            if is_data and symbol.name not in seen and (value := spelled(symbol, frame)):
                seen.add(symbol.name)
                yield [
                    frame.name(),
                    "parameter" if symbol.is_argument else "local",
                    symbol.name,
                    value,
                ]
        if block.function:
            return
        block = block.superblock


frame, variables, registers = gdb.newest_frame(), [], []
while frame:
    if frame.type() != gdb.TAILCALL_FRAME:
        variables += variables_of(frame)
    if frame.type() == gdb.NORMAL_FRAME:
        names = ("rbx", "rbp", "rsp", "r12", "r13", "r14", "r15", "rip")
        registers.append({name: hex(int(frame.read_register(name)) % 2**64) for name in names})
    frame = frame.older()
print("ANSWER", json.dumps({"variables": variables, "registers": registers}))
