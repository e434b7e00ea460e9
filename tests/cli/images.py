"""Initramfs images with links of both kinds, in every compression that the kernel has."""
import bz2
import lzma
import stat
from typing import Mapping, NamedTuple, Union

import formats
from formats import Content

METHODS = ["", "gz", "bz2", "lzma", "xz", "lz4", "zst"]


class Link(NamedTuple):
    target: str


class HardLink(NamedTuple):
    """One name of a file that has several. Only one of them comes with the data."""
    inode: int
    data: str = ""


Entries = Mapping[str, Union[Content, Link, HardLink]]


def header(name: str, size: int, mode: int = stat.S_IFREG, inode: int = 0, links: int = 1) -> bytes:
    path = name.encode() + b"\0"
    fields = [inode, mode | 0o644, 0, 0, links, 0, size, 0, 0, 0, 0, len(path), 0]
    return padded(b"070701" + b"".join(b"%08x" % field for field in fields) + path)


def entry(name: str, content: Union[Content, Link, HardLink]) -> bytes:
    if isinstance(content, Link):
        data = content.target.encode()
        return header(name, len(data), stat.S_IFLNK) + padded(data)
    if isinstance(content, HardLink):
        data = content.data.encode()
        return header(name, len(data), inode=content.inode, links=2) + padded(data)
    data = formats.as_bytes(content)
    return header(name, len(data)) + padded(data)


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def archive(entries: Entries, method: str = "") -> bytes:
    data = b"".join(entry(*each) for each in entries.items()) + header("TRAILER!!!", 0)
    if method == "bz2":
        return bz2.compress(data, 1)
    if method == "lzma":
        return lzma.compress(data, lzma.FORMAT_ALONE, preset=0)
    return formats.compress(data, method)
