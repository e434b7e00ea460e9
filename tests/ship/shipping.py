"""What the tests of packages, manuals and fleets have in common."""
import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

import product
import rig
from machine import GPUMOD, REPOSITORY, gpumod
from rig import cache, host
from rig.tree import AS_IMAGE
from systems import tree_with

VERSION = (REPOSITORY / "VERSION").read_text().strip()
CONTRIB = REPOSITORY / "contrib"
GPU_ID = "10de:2236"
CACHE = "var/cache/gpumod"


def make(*arguments: host.Word) -> None:
    """The workers share one build folder, so they take turns."""
    with cache.locked("make"):
        host.output("make", "-s", *arguments, cwd=REPOSITORY)


def made(target: str, pattern: str) -> Path:
    make(target)
    (result,) = (REPOSITORY / "build").glob(pattern)
    return result


def commands() -> list[str]:
    return re.findall(r"^  ([a-z]+) ", gpumod("--help").stdout, re.MULTILINE)


def options_of(command: str) -> list[str]:
    return re.findall(r"^  (--[a-z0-9-]+)", gpumod(command, "--help").stdout, re.MULTILINE)


def lazy_libraries() -> set[str]:
    use = re.compile(r'GM_(?:LAZY|SYSTEM)_LIBRARY\(\w+, "(.*?)"')
    return {"libcrypto.so.3"} | {soname for source in (REPOSITORY / "src").rglob("*.[ch]")
                                 for soname in use.findall(source.read_text())}


def write_script(path: Path, body: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def install_deb(tree: rig.Tree, deb: Path) -> None:
    shutil.copy(deb, tree / "tmp/gpumod.deb")
    tree.install_packages("--reinstall", "/tmp/gpumod.deb")


def give_built_modules(tree: rig.Tree) -> None:
    """Fills a tree's cache from one real build, or from the cache that GPUMOD_CACHE names."""
    def build(into: Path) -> None:
        with rig.copy_of(rig.base_tree()) as builder:
            host.output(GPUMOD, "build", "--root", builder.path, "--gpu", GPU_ID)
            shutil.copytree(builder / CACHE / "modules", into / "modules")

    recipe = [rig.repository(), product.program()]
    source = os.environ.get("GPUMOD_CACHE") or rig.artifact("modules", recipe, build)
    tree.install_files(Path(source), CACHE)


def as_image(tree: rig.Tree, script: str) -> str:
    return tree.output(f"{AS_IMAGE}\n{script}")


def with_network(tree: rig.Tree, script: str) -> host.Result:
    """As in an image too, but it can reach a mirror."""
    return host.run(tree.command(["sh", "-ec", f"{AS_IMAGE}\n{script}"], network=True),
                    env=host.CLEAN_ENVIRONMENT, timeout=1800)


def set_up(tree: rig.Tree) -> dict[str, Any]:
    return json.loads(as_image(tree, f"gpumod setup --json --gpu {GPU_ID}"))


def status_of(tree: rig.Tree, program: str = "gpumod") -> dict[str, Any]:
    return json.loads(as_image(tree, f"{program} status --json"))


def managed_tree() -> Path:
    """A system that Ansible and cloud-init can manage."""
    return tree_with("managed", "python3", "python3-apt", "cloud-init")
