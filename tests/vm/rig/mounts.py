"""Mounts that only this process and its children see, and that end with them."""
import contextlib
import ctypes
import functools
import os
from pathlib import Path
from typing import Iterator

from . import host

CLONE_NEWNS = 0x20000


@functools.cache
def _enter_private_namespace() -> int:
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS) != 0:
        raise host.RigError(f"the rig needs root, to mount: {os.strerror(ctypes.get_errno())}")
    host.output("mount", "--make-rprivate", "/")
    return _namespace()


def _namespace() -> int:
    return os.stat("/proc/thread-self/ns/mnt").st_ino


@contextlib.contextmanager
def mounted(target: Path, *arguments: host.Word) -> Iterator[None]:
    # A namespace belongs to the thread that made it, and to threads started from it later.
    if _enter_private_namespace() != _namespace():
        raise host.RigError("open the first Tree before starting threads that open others")
    host.output("mount", "--no-mtab", *arguments, target)
    try:
        yield
    finally:
        host.output("umount", "--no-mtab", "--lazy", target)
