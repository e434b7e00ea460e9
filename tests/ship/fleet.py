"""Chroots that the real ansible-playbook manages."""
import contextlib
import json
import re
from pathlib import Path
from typing import Iterator

import rig
from rig import host
from rig.tree import PROCESSES_ONLY
from shipping import CONTRIB, GPU_ID

NAMES = ("one", "two", "three")


class Fleet:
    def __init__(self, trees: list[rig.Tree], deb: Path, home: Path) -> None:
        self.trees, self.home, self.said = trees, home, ""
        hosts = {name: {"ansible_host": str(tree.path)} for name, tree in zip(NAMES, trees)}
        (home / "hosts.json").write_text(json.dumps({"gpu": {"hosts": hosts, "vars": {
            "ansible_connection": "community.general.chroot",
            "ansible_become": False,
            "ansible_python_interpreter": "/usr/bin/python3",
            "gpumod_package_file": str(deb),
            "gpumod_settings": {"modules": "headless"},
            "gpumod_setup_arguments": ["--gpu", GPU_ID],
            "gpumod_reboot_command": "/sbin/pretend-reboot",
        }}}))

    def play(self, batches: list[int], *options: str) -> dict[str, tuple[int, int]]:
        """How many tasks changed and failed, for each host that was reached."""
        done = host.run(
            ["ansible-playbook", "-i", self.home / "hosts.json", CONTRIB / "ansible/rollout.yml",
             "-e", json.dumps({"gpumod_batches": batches}), *options],
            env={**host.CLEAN_ENVIRONMENT, "HOME": str(self.home), "ANSIBLE_PIPELINING": "1",
                 "ANSIBLE_REMOTE_TMP": "/tmp"})
        print(done.stdout, done.stderr)
        self.said = done.stdout
        recap = {name: (int(changed), int(failed)) for name, changed, failed in re.findall(
            r"^(\w+) +: ok=\d+ +changed=(\d+) .* failed=(\d+)", done.stdout, re.MULTILINE)}
        assert (done.returncode != 0) == any(failed for _, failed in recap.values())
        return recap

    def having(self, pattern: str) -> list[str]:
        return [name for name, tree in zip(NAMES, self.trees) if any(tree.path.glob(pattern))]


@contextlib.contextmanager
def fleet_of(original: Path, deb: Path, home: Path) -> Iterator[Fleet]:
    with contextlib.ExitStack() as stack:
        trees = [stack.enter_context(rig.copy_of(original)) for _ in NAMES]
        for tree in trees:
            # A chroot shares the host's kernel, so nothing in it may be able to reboot.
            (tree / "sbin/shutdown").unlink()
        yield Fleet(trees, deb, home)


@contextlib.contextmanager
def with_proc(fleet: Fleet) -> Iterator[Fleet]:
    with contextlib.ExitStack() as stack:
        for tree in fleet.trees:
            stack.enter_context(rig.mounts.mounted(tree / "proc", *PROCESSES_ONLY))
        yield fleet
