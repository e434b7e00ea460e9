"""Artifacts that are built once, on first need, and shared between test runs."""
import contextlib
import fcntl
import hashlib
import os
import shutil
import sys
import time
from pathlib import Path
from typing import Callable, Iterable, Iterator

FILES = Path(__file__).resolve().parent / "files"
PROJECT = Path(__file__).resolve().parents[3]
RIG = Path(os.environ.get("GPUMOD_RIG", PROJECT / "build/rig")).resolve()


def folder(name: str) -> Path:
    path = RIG / name
    path.mkdir(parents=True, exist_ok=True)
    return path


@contextlib.contextmanager
def locked(name: str) -> Iterator[None]:
    with open(folder("locks") / name, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def content_of(path: Path) -> str:
    """A recipe ingredient that stands for all that is in a file or folder."""
    digest = hashlib.sha256()
    for member in [path, *sorted(path.rglob("*"))]:
        digest.update(bytes(member.relative_to(path)) + b"\0")
        if member.is_symlink():
            digest.update(bytes(member.readlink()))
        elif member.is_file():
            digest.update(member.read_bytes())
    return digest.hexdigest()


def artifact(name: str, recipe: Iterable[object], build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills, unless one was already made from the same recipe.

    RIG/NAME links to the latest, for people; code uses the returned path.
    """
    key = hashlib.sha256("\0".join(map(str, recipe)).encode()).hexdigest()[:12]
    path = folder("store") / f"{name}-{key}"
    with locked(path.name):
        if not path.exists():
            print(f"rig: making {name}", file=sys.stderr, flush=True)
            started = time.monotonic()
            partial = path.with_name(path.name + ".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(mode=0o755)
            build(partial)
            partial.rename(path)
            (RIG / name).unlink(missing_ok=True)
            (RIG / name).symlink_to(path.relative_to(RIG))
            print(f"rig: made {name} in {time.monotonic() - started:.0f} s", file=sys.stderr)
    return path
