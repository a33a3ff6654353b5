"""Rewrites files so that a changed byte is likely to be one that a parser reads."""

import struct
import subprocess

PDB_MAGIC = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def take_varint(data):
    size = next(i for i, byte in enumerate(data) if byte < 128) + 1
    return sum((byte & 127) << 7 * i for i, byte in enumerate(data[:size])), data[size:]


def sized(data):
    return varint(len(data)) + data


def plain_frame(frame):
    """The same zstd frame, with its content stored as it is."""
    content = subprocess.run(["zstd", "-d"], input=frame, capture_output=True, check=True).stdout
    size = len(content)
    return (
        b"\x28\xb5\x2f\xfd\xa0"
        + struct.pack("<I", size)
        + (size << 3 | 1).to_bytes(3, "little")
        + content
    )


def plain_pages(table, entry, count_at):
    """`table` is two varints, an index of (key, end) entries, and the pages."""
    first, rest = take_varint(table)
    second, rest = take_varint(rest)
    index_size = (first, second)[count_at] * struct.calcsize(entry)
    index, pages, start = b"", b"", 0
    for key, end in struct.iter_unpack(entry, rest[:index_size]):
        pages += plain_frame(rest[index_size:][start:end])
        index += struct.pack(entry, key, len(pages))
        start = end
    return varint(first) + varint(second) + index + pages


def blob(data):
    """A mapping or an unwind file without compression. The target mends its hash."""
    out, rest = data[:28], data[28:]
    if data.startswith(b"\x89UNWIND"):
        return out + plain_pages(rest, "<II", 1)
    while rest:
        kind, rest = take_varint(rest)
        size, rest = take_varint(rest)
        section, rest = rest[:size], rest[size:]
        out += varint(kind) + sized(plain_pages(section, "<QQ", 0) if 2 <= kind <= 4 else section)
    return out


def words(data):
    return [word for (word,) in struct.iter_unpack("<I", data)]


def pdb(data, new_size=512):
    """The same streams in smaller blocks."""
    size, _, _, directory_size, _, map_block = words(data[32:56])

    def read(blocks, length):
        return b"".join(data[block * size :][:size] for block in blocks)[:length]

    out = bytearray(3 * new_size)

    def write(content):
        first = len(out) // new_size
        out.extend(content + bytes(-len(content) % new_size))
        return b"".join(struct.pack("<I", n) for n in range(first, len(out) // new_size))

    map_words = words(read([map_block], -(-directory_size // size) * 4))
    count, *rest = words(read(map_words, directory_size))
    directory, blocks = struct.pack(f"<{count + 1}I", count, *rest[:count]), iter(rest[count:])
    for length in (length for length in rest[:count] if length != 0xFFFFFFFF):
        directory += write(read([next(blocks) for _ in range(-(-length // size))], length))
    last = write(write(directory))
    out[:56] = (
        PDB_MAGIC + struct.pack("<5I", new_size, 1, len(out) // new_size, len(directory), 0) + last
    )
    return bytes(out)


def core(data):
    """A 64-bit core file without the zeros that start and end its segments."""
    (table,), (count,) = struct.unpack_from("<Q", data, 32), struct.unpack_from("<H", data, 56)
    out = bytearray(data[: table + count * 56])
    for at in range(table, len(out), 56):
        kind, flags, offset, address, _, size, span, _ = struct.unpack_from("<II6Q", data, at)
        content, skipped = data[offset : offset + size], 0
        if kind == 1:
            skipped = (size - len(content.lstrip(b"\0"))) & ~63
            content = content[skipped:][:2048]
        fields = len(out), address + skipped, 0, len(content), span - skipped, 1
        struct.pack_into("<II6Q", out, at, kind, flags, *fields)
        out += content
    return bytes(out)
