"""The commands of the quick start and of the README's first screen, run as they are written.

`make` runs in this checkout. The rest runs in a chroot, whose only GPU is a made-up entry of sysfs.
"""
import re
from pathlib import Path
from typing import Callable

import pytest

import rig
import trixie
import witness
from machine import REPOSITORY
from models import apt, apt_ubuntu, dnf, payload
from models.apt_debs import index, offer
from models.dnf_hosts import Dnf
from models.dnf_rpms import Package, place
from product import add_settings
from rig import host
from shipping import VERSION, made, with_network
from signed_mirror import new_key, serving
from test_add_repository import add_curl, trust

PAGE = "docs/quick-start.md"
CHECKOUT = "srv/gpumod"
AS_USER = "setpriv --reuid=65534 --regid=65534 --clear-groups"
MODEL_DRIVER = "595.58.03"
# A chroot can load no module, so setup asks for a reboot, and status misses the loaded driver.
EXIT_CODES = {"sudo gpumod setup": 3, "gpumod status": 1}
A10 = {"vendor": "0x10de", "device": "0x2236", "class": "0x030200"}


def commands(page: str, heading: str) -> list[str]:
    """The lines of the first `sh` block under a heading, without their comments."""
    section = (REPOSITORY / page).read_text().split(f"# {heading}\n")[1]
    block = section.split("```sh\n")[1].split("```")[0]
    return [line.partition(" #")[0].strip() for line in block.splitlines()]


def package(target: str) -> Path:
    return made(target, f"gpumod[-_]{VERSION}[-_]*.{target}")


def follow(tree: rig.Tree, heading: str) -> None:
    """Runs each line: as root if it begins with sudo, and else as an ordinary user."""
    def carry_out(line: str) -> host.Result:
        program, _, rest = line.partition(" ")
        if program == "make":
            return host.run(["install", "-Dt", tree / CHECKOUT / "build", package(rest)])
        return run(tree, rest if program == "sudo" else f"{AS_USER} {line}")

    (tree / CHECKOUT).mkdir(parents=True)
    follow_with(tree.path, heading, carry_out)


def follow_with(root: Path, heading: str, carry_out: Callable[[str], host.Result]) -> None:
    place(root, {f"sys/bus/pci/devices/0000:00:04.0/{name}": f"{value}\n"
                 for name, value in A10.items()})
    for line in commands(PAGE, heading):
        done = carry_out(line)
        print(f"$ {line}\n{done.stdout[-6000:]}")
        assert done.returncode == EXIT_CODES.get(line.partition(" --add-repository")[0], 0), line
    assert re.findall(r"^✗ .*\[(.*)\]$", done.stdout, re.M) == ["module-not-loaded"]
    assert "Reboot  safe" in done.stdout


def run(tree: rig.Tree, line: str) -> host.Result:
    return with_network(tree, f"cd /{CHECKOUT}; {line} 2>&1")


def offer_libyaml(tree: rig.Tree) -> None:
    """The package depends on it, and the rig's repositories lack it."""
    def download(into: Path) -> None:
        host.output("apt-get", "download", "libyaml-0-2", cwd=into)
        index(into)

    offer(tree, "libyaml", rig.artifact("debs-libyaml", [rig.base_tree()], download))


def assert_driver(tree: rig.Tree, release: str, module: str, version: str) -> None:
    assert tree.output(["modinfo", "-k", release, "-F", "version", module]) == f"{version}\n"
    assert f"libcuda.so.{version}" in tree.output(
        "readlink -f $(ldconfig -p | sed -n 's/.*libcuda.so.1 .*=> //p')")
    assert "blacklist nouveau" in tree.output(["modprobe", "-S", release, "--showconfig"])


def test_the_readme_has_the_quick_starts_commands() -> None:
    assert commands("README.md", "gpumod") == commands(PAGE, "Debian and Ubuntu")


@pytest.mark.full
def test_ubuntus_commands_on_the_model_of_its_archive() -> None:
    driver = apt_ubuntu.packages(apt_ubuntu.Series(payload.small(MODEL_DRIVER)))
    with rig.copy_of(apt.debian_tree()) as tree:
        apt.as_ubuntu(tree)
        offer(tree, "driver", driver)
        offer_libyaml(tree)
        follow(tree, "Debian and Ubuntu")
        assert_driver(tree, tree.kernel, "nvidia", MODEL_DRIVER)
        assert witness.image_blacklists_nouveau(tree, tree.kernel)


@pytest.mark.full
def test_debians_commands_on_debian_13_with_only_main() -> None:
    with rig.copy_of(trixie.stock_tree()) as tree:
        sources = tree / "etc/apt/sources.list"
        sources.write_text(re.sub(r" main .*", " main", sources.read_text()))
        offer_libyaml(tree)
        follow(tree, "Debian and Ubuntu")
        assert "non-free" in sources.read_text()
        assert_driver(tree, tree.kernel, "nvidia-current", trixie.own())
        assert witness.image_blacklists_nouveau(tree, tree.kernel)


def offer_epel_and_libraries(tree: rig.Tree) -> None:
    """EPEL is off until its package is installed. The libraries are Debian's, unknown to rpm."""
    rpm = package("rpm")
    needs = re.findall(r"^(?:lib|ld-|rtld|/|kmod|systemd)\S*",
                       host.output("rpm", "--query", "--requires", "--package", rpm), re.M)
    epel = tree / "etc/yum.repos.d/epel.repo"
    dnf.publish(tree, "extras", dnf.repository("extras", [
        Package("epel-release", "9", files={f"/{epel.relative_to(tree.path)}": epel.read_text()}),
        Package("model-libraries", "1", relations=[f"Provides: {name}" for name in needs])]))
    epel.unlink()


@pytest.mark.full
def test_rhels_commands_on_the_model_of_nvidias_repository(tmp_path: Path) -> None:
    original = dnf.chroot_tree(Dnf.DNF4, [payload.small("570.124.06"), payload.small("580.65.06")])
    with rig.copy_of(original) as tree, serving(tmp_path, "rhel9") as mirror, new_key() as key:
        (tree / f"etc/yum.repos.d/{dnf.NVIDIA}.repo").unlink()
        offer_epel_and_libraries(tree)
        add_curl(tree)
        mirror.publish_dnf(dnf.nvidia_repository([payload.small(MODEL_DRIVER)]), key)
        add_settings(tree, f"repository_mirror = {mirror.url}")
        trust(tree, mirror, key)
        follow(tree, "RHEL")
        assert_driver(tree, dnf.KERNEL.release, "nvidia", MODEL_DRIVER)
