"""Writable copies of a Debian tree, and programs run inside them at native speed."""
import contextlib
import tempfile
from pathlib import Path
from typing import Callable, Iterable, Iterator

from . import cache, host
from .base import PRUNING_FILE, REPOSITORY_MOUNT, base_tree, kernel_release, source_line
from .debian import BOOKWORM, Debian, debian_of
from .mounts import mounted
from .repository import repository

NO_DAEMONS_FILE = "usr/sbin/policy-rc.d"
APT_INSTALL = ("apt-get", "install", "--yes", "--no-install-recommends")
TOOLCHAIN = ("gcc", "make", "dkms", "linux-headers-amd64")
# A /proc for DKMS, which needs /dev/fd, that does not show the host's kernel as the running one.
PROCESSES_ONLY = ("-t", "proc", "-o", "subset=pid", "proc")
AS_IMAGE = f"mount {' '.join(PROCESSES_ONLY)} /proc"


class Tree:
    """A root file system at `path`, which this process and the programs it starts can use."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __truediv__(self, name: str) -> Path:
        return self.path / name.lstrip("/")

    @property
    def kernel(self) -> str:
        return kernel_release(self.path)

    @property
    def debian(self) -> Debian:
        return debian_of(self.path)

    def command(self, command: host.Command, network: bool = False) -> list[str]:
        """Runs in a chroot with /proc. No process outlives the command.

        `network` is for reaching a mirror.
        """
        return ["unshare", *([] if network else ["--net"]), "--pid", "--fork", "--kill-child",
                "--mount-proc", f"--root={self.path}", *host.to_argv(command)]

    def run(self, command: host.Command, stdin: str = "", timeout: float = 3600) -> host.Result:
        return host.run(self.command(command), stdin, env=host.CLEAN_ENVIRONMENT, timeout=timeout)

    def output(self, command: host.Command, stdin: str = "") -> str:
        return self.run(command, stdin).check().stdout

    def install_packages(self, *packages: str) -> None:
        self.output([*APT_INSTALL, *packages])

    def list_suite(self, suite: str) -> None:
        """Adds BACKPORTS or EXPERIMENTAL to apt's sources."""
        (self / f"etc/apt/sources.list.d/{suite}.list").write_text(source_line(suite))
        self.output(["apt-get", "update"])

    def install_files(self, source: Path, destination: str = "/") -> None:
        """Merges a folder in, leaving existing folders and the links /lib and /sbin as they are."""
        with tempfile.NamedTemporaryFile(dir=cache.folder("scratch")) as archive:
            host.output(*PACK, source, "--file", archive.name, ".")
            (self / destination).mkdir(parents=True, exist_ok=True)
            host.output(*UNPACK, self / destination, "--file", archive.name)


PACK = ("tar", "--create", "--owner=0", "--group=0", "--mode=go-w", "--directory")
UNPACK = ("tar", "--extract", "--keep-directory-symlink", "--no-overwrite-dir", "--directory")


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Tree]:
    tree = Tree(path)
    (tree / NO_DAEMONS_FILE).write_text("#!/bin/sh\nexit 101\n")
    (tree / NO_DAEMONS_FILE).chmod(0o755)
    with mounted(tree / REPOSITORY_MOUNT, "--bind", "--read-only", repository(tree.debian)):
        if not any((tree / "var/lib/apt/lists").glob("*Release")):
            tree.output(["apt-get", "update"])
        yield tree


@contextlib.contextmanager
def overlay_of(original: Path) -> Iterator[Path]:
    """A throwaway copy of a folder."""
    with tempfile.TemporaryDirectory(dir=cache.folder("scratch"), prefix="tree-") as scratch:
        root, upper, work = (Path(scratch, name) for name in ("root", "upper", "work"))
        for folder in (root, upper, work):
            folder.mkdir(mode=0o755)
        options = f"lowerdir={original},upperdir={upper},workdir={work},redirect_dir=on,volatile"
        with mounted(root, "-t", "overlay", "-o", options, "overlay"):
            yield root


@contextlib.contextmanager
def copy_of(original: Path) -> Iterator[Tree]:
    """A throwaway overlay. The original may be the path of another copy, one level deep."""
    with overlay_of(original) as root, _opened(root) as tree:
        yield tree


def derived_tree(name: str, parent: Path, recipe: Iterable[object],
                 change: Callable[[Tree], None]) -> Path:
    """A cached tree: `parent` after `change`. The recipe must cover all that `change` uses."""
    def build(path: Path) -> None:
        host.output("cp", "--archive", "--one-file-system", "--reflink=auto", "-T", parent, path)
        with _opened(path) as tree:
            change(tree)

    return cache.artifact(name, (parent, repository(debian_of(parent)), *recipe), build)


def toolchain_tree(debian: Debian = BOOKWORM) -> Path:
    """The base tree with compiler, DKMS and headers."""
    return derived_tree(debian.named("toolchain"), base_tree(debian), TOOLCHAIN,
                        lambda tree: tree.install_packages(*TOOLCHAIN))


def unpruned_tree(debian: Debian = BOOKWORM, tools: bool = True) -> Path:
    """The toolchain or base tree with every kernel module and a stock initramfs, for benchmarks."""
    tuning = (PRUNING_FILE, "etc/initramfs-tools/conf.d/small")

    def restore(tree: Tree) -> None:
        for name in (*tuning, "etc/initramfs-tools/hooks/guest-drivers"):
            (tree / name).unlink()
        tree.install_packages("--reinstall", f"linux-image-{tree.kernel}")

    name, parent = ("unpruned", toolchain_tree) if tools else ("unpruned-base", base_tree)
    return derived_tree(debian.named(name), parent(debian), tuning, restore)


def dracut_tree(parent: Path) -> Path:
    """`parent` with dracut in the place of initramfs-tools, and nouveau in its image."""
    settings = cache.FILES / "dracut"

    def switch(tree: Tree) -> None:
        tree.install_files(settings)
        tree.install_packages("--purge", "dracut", "initramfs-tools-")
        tree.output(["dracut", "--force", f"/boot/initrd.img-{tree.kernel}", tree.kernel])

    return derived_tree(debian_of(parent).named("dracut"), parent, [cache.content_of(settings)],
                        switch)
